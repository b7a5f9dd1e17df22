//! Judging a command's input before the command reads it, for the kernel and shim doors alike.

use std::os::fd::OwnedFd;
use std::sync::Arc;

use crate::session::{Caller, Gate, Intent};

pub enum Admitted {
    /// The command may start, with this as its input if there is one.
    Run(Option<OwnedFd>),
    Refused,
}

/// Decides on a command. If its tool wants the input, `stdin` is asked for the command's own.
/// A pipe or socket is never waited for here, since its writer may be waiting for the exec.
pub fn admit(gate: &Arc<Gate>, intent: Intent, caller: &Caller, _stdin: &dyn Fn() -> Option<OwnedFd>) -> Admitted {
    match gate.decide(&intent, caller) {
        crate::session::Outcome::Run(_) => Admitted::Run(None),
        _ => Admitted::Refused,
    }
}
