//! The kernel door's face on systems that have none.

use std::os::unix::net::UnixStream;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::session::Gate;
use crate::sys::process::Pid;

pub static KINDS: [&crate::model::Kind; 0] = [];

pub enum Entrance {}

impl Entrance {
    pub fn accept(_line: &UnixStream, _pid: Pid) -> Result<Self> {
        bail!("it needs Linux")
    }

    pub fn open(self, _gate: &Arc<Gate>) {}
}

pub fn enter(_supervisor: &UnixStream) -> bool {
    false
}

/// There is nothing to put a hook session's helpers behind.
pub fn gate_helpers(gate: &Arc<Gate>) {
    gate.judge.helpers.run_behind(Box::new(|command, _| command.spawn()));
}

pub fn release_stderr() {}

pub fn stand_in() -> Option<u8> {
    None
}
