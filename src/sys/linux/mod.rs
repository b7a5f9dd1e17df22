//! What the kernel door needs from Linux.

pub mod calls;
pub mod filter;
pub mod listener;
pub mod tracee;
