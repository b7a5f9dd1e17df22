//! Starting a process that outlives its caller.
