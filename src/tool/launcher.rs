//! Programs whose job is to run another: `env`, `sudo`, `npx`, `python -m` and their kin.

use crate::model::Command;

pub struct Launched {
    pub command: Command,
    /// It starts by an exec of its own, which the kernel door sees.
    pub by_exec: bool,
}

/// Whether `launched` can have an answer for this program.
pub fn is_launcher(_program: &str) -> bool {
    false
}

/// The command that this one runs, one layer down.
pub fn launched(_command: &Command) -> Option<Launched> {
    None
}
