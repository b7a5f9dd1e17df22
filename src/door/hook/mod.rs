//! The hook door.

use std::io;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use super::wire::Frame;
use crate::session::Gate;
use crate::sys::process::Pid;

pub const TAG: &[u8] = b"hook 1";

/// The supervisor's side of a call.
pub fn answer(_call: Frame, _pid: Pid, _stream: &UnixStream, _gate: &Arc<Gate>) -> io::Result<()> {
    Ok(())
}

/// Answers `askfirst hook AGENT` before the argument parser is built. None for any other command.
pub fn main() -> Option<u8> {
    None
}
