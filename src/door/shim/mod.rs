//! The shim door.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use super::wire::Frame;
use crate::session::Gate;
use crate::sys::process::Pid;

pub const TAG: &[u8] = b"shim 1";

/// The supervisor's side of a call.
pub fn answer(_call: Frame, _pid: Pid, _stream: &UnixStream, _gate: &Arc<Gate>) -> io::Result<()> {
    Ok(())
}

/// Acts as the program that this binary was called by. None if it was called as itself.
pub fn main() -> Option<u8> {
    None
}

/// Lays the shims in the session's folder, and sets `command` up to start behind them.
pub fn lay(
    _judge: &crate::session::Judge,
    _folder: &std::path::Path,
    _command: &mut std::process::Command,
) -> anyhow::Result<()> {
    Ok(())
}

/// Makes the gate's helpers run behind the shims, and keeps the shims in step with the rules.
pub fn attach(_gate: &Arc<Gate>) {}
