//! Receiving trapped calls, and answering them.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::calls::{Call, traps};
use super::filter::{ARCHITECTURE, X32};
use crate::sys::process::Pid;

/// `SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP`: caller and supervisor take turns on one processor.
const SYNC_WAKE_UP: libc::c_ulong = 1;

pub struct Listener(OwnedFd);

pub struct Notification {
    pub id: u64,
    pub thread: Pid,
    /// None for a call of another calling convention, such as a 32-bit program's.
    pub call: Option<Call>,
}

impl Listener {
    pub fn new(descriptor: OwnedFd) -> Self {
        // SAFETY: this request takes a number. Kernels before 6.6 refuse it, and are only slower.
        unsafe { libc::ioctl(descriptor.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SET_FLAGS, SYNC_WAKE_UP) };
        Self(descriptor)
    }

    fn control<T>(&self, request: libc::Ioctl, argument: &mut T) -> nix::Result<i32> {
        // SAFETY: each caller passes the structure that its request is defined with.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), request, std::ptr::from_mut(argument)) })
    }

    /// Waits until there is a call. False once no process is left that could make one.
    pub fn has_callers(&self, timeout: PollTimeout) -> bool {
        let mut watched = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        poll(&mut watched, timeout).is_err()
            || !watched[0].revents().is_some_and(|events| events.contains(PollFlags::POLLHUP))
    }

    /// Blocks for the next call. None is normal: its caller was killed first.
    pub fn receive(&self) -> Option<Notification> {
        // SAFETY: the structure is plain data, and the kernel wants it zeroed.
        let mut received: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        self.control(libc::SECCOMP_IOCTL_NOTIF_RECV, &mut received).ok()?;
        let data = received.data;
        let is_native = Some(data.arch) == ARCHITECTURE && data.nr as u32 & X32 == 0;
        let trap = traps().find(|trap| is_native && trap.number == libc::c_long::from(data.nr));
        Some(Notification {
            id: received.id,
            thread: Pid::from_raw(received.pid as i32),
            call: trap.map(|trap| (trap.read)(&data.args)),
        })
    }

    /// Lets the call go on, or fails it.
    pub fn answer(&self, id: u64, outcome: nix::Result<()>) {
        let (error, flags) =
            outcome.map_or_else(|errno| (-(errno as i32), 0), |()| (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32));
        let _ =
            self.control(libc::SECCOMP_IOCTL_NOTIF_SEND, &mut libc::seccomp_notif_resp { id, val: 0, error, flags });
    }

    /// Whether the caller still waits, so that what was read under its number was its own.
    pub fn is_pending(&self, mut id: u64) -> bool {
        self.control(libc::SECCOMP_IOCTL_NOTIF_ID_VALID, &mut id).is_ok()
    }

    /// Whether the kernel has `install`, the newest thing that the door needs.
    pub fn can_install(&self) -> bool {
        self.install(0, self.0.as_fd(), 0) == Err(Errno::ENOENT)
    }

    /// Puts a descriptor into the caller under this number.
    pub fn install(&self, id: u64, descriptor: BorrowedFd, number: u32) -> nix::Result<()> {
        let flags = libc::SECCOMP_ADDFD_FLAG_SETFD as u32;
        let mut request = libc::seccomp_notif_addfd {
            id,
            flags,
            srcfd: descriptor.as_raw_fd() as u32,
            newfd: number,
            newfd_flags: 0,
        };
        self.control(libc::SECCOMP_IOCTL_NOTIF_ADDFD, &mut request).map(drop)
    }
}
