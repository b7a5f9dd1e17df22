//! Starting a process that outlives its starter and holds nothing of it.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// Starts the command in a session of its own. Its only inherited descriptor is a pipe on its
/// stderr, which it closes with `let_go` once it is ready.
pub fn spawn(command: &mut Command) -> io::Result<Child> {
    let listed = fs::read_dir("/dev/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse::<i32>().ok());
    for descriptor in listed.filter(|descriptor| *descriptor > 2).collect::<Vec<_>>() {
        // SAFETY: this only sets a flag, and fails harmlessly on the listing's own, now closed, descriptor.
        unsafe { libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC) };
    }
    // SAFETY: `setsid` is safe to call between fork and exec.
    unsafe { command.pre_exec(|| Ok(nix::unistd::setsid().map(drop)?)) };
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()
}

pub fn let_go() -> io::Result<()> {
    std::env::set_current_dir("/")?;
    Ok(nix::unistd::dup2_stderr(File::options().write(true).open("/dev/null")?)?)
}
