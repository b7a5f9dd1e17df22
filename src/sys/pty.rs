//! Pseudo-terminals, and the processes that use a terminal.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::termios::Termios;

use super::process::Pid;

pub struct Pty {
    /// Never blocks.
    pub master: File,
    pub slave: File,
}

impl Pty {
    pub fn open(mode: &Termios) -> io::Result<Self> {
        let pair = openpty(None, mode)?;
        for end in [&pair.master, &pair.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        fcntl(&pair.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        Ok(Self { master: pair.master.into(), slave: pair.slave.into() })
    }

    /// Takes on another terminal's size. Returns whether that was a change.
    pub fn follow_size(&self, terminal: impl AsFd) -> bool {
        let (wanted, now) = (size(terminal), size(&self.slave));
        (wanted.ws_row, wanted.ws_col) != (now.ws_row, now.ws_col)
            // SAFETY: `TIOCSWINSZ` reads one `winsize`.
            && unsafe { libc::ioctl(self.slave.as_raw_fd(), libc::TIOCSWINSZ, &wanted) } == 0
    }
}

fn size(terminal: impl AsFd) -> Winsize {
    let mut size = Winsize { ws_row: 0, ws_col: 0, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: `TIOCGWINSZ` writes one `winsize`.
    unsafe { libc::ioctl(terminal.as_fd().as_raw_fd(), libc::TIOCGWINSZ, &mut size) };
    size
}

/// A process's place in job control. `tcgetpgrp` answers only inside the terminal's own session.
pub struct Job {
    pub group: Pid,
    /// The group that its controlling terminal listens to, if it has one.
    pub foreground: Option<Pid>,
    pub stopped: bool,
}

impl Job {
    /// Whether the kernel would let it read its terminal now.
    pub fn may_read(&self) -> bool {
        !self.stopped && self.foreground.is_none_or(|foreground| foreground == self.group)
    }

    #[cfg(target_os = "linux")]
    pub fn of(pid: Pid) -> Option<Self> {
        let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let pid = |index: usize| fields.get(index)?.parse().ok().filter(|pid| *pid > 0).map(Pid::from_raw);
        Some(Self { group: pid(2)?, foreground: pid(5), stopped: fields.first() == Some(&"T") })
    }

    #[cfg(target_os = "macos")]
    pub fn of(pid: Pid) -> Option<Self> {
        // SAFETY: `proc_bsdinfo` is plain data, for which all zeros are valid.
        let mut info: libc::proc_bsdinfo = unsafe { std::mem::zeroed() };
        let size = size_of_val(&info) as i32;
        // SAFETY: `info` has room for `size` bytes.
        let filled =
            unsafe { libc::proc_pidinfo(pid.as_raw(), libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size) };
        (filled == size).then(|| Self {
            group: Pid::from_raw(info.pbi_pgid as i32),
            foreground: Some(info.e_tpgid as i32).filter(|pid| *pid > 0).map(Pid::from_raw),
            stopped: info.pbi_status == libc::SSTOP,
        })
    }
}

/// A process and all below it, parents first.
pub fn family(pid: Pid) -> Vec<Pid> {
    let mut family = vec![pid];
    let mut next = 0;
    while let Some(&parent) = family.get(next) {
        family.extend(children(parent));
        next += 1;
    }
    family
}

#[cfg(target_os = "linux")]
fn children(pid: Pid) -> Vec<Pid> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|child| child.parse().ok()).map(Pid::from_raw).collect()
}

#[cfg(target_os = "macos")]
fn children(pid: Pid) -> Vec<Pid> {
    let mut pids = [0i32; 1024];
    // SAFETY: the buffer has room for the size that is given.
    unsafe { libc::proc_listchildpids(pid.as_raw(), pids.as_mut_ptr().cast(), size_of_val(&pids) as i32) };
    pids.into_iter().take_while(|pid| *pid > 0).map(Pid::from_raw).collect()
}
