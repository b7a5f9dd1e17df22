//! Unix sockets: long paths, who is on the other end, and passing descriptors.

use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::sys::socket::{
    AddressFamily, ControlMessage, ControlMessageOwned, MsgFlags, SockFlag, SockType, UnixAddr, getsockopt, recvmsg,
    sendmsg, socket, sockopt,
};
use nix::unistd::Pid;

/// A shim has `SIGPIPE` at its default, and must not die of a supervisor that hung up.
const SEND_FLAGS: MsgFlags = MsgFlags::from_bits_retain(libc::MSG_NOSIGNAL);

pub fn listen(path: &Path) -> io::Result<UnixListener> {
    by_short_name(path, |path| UnixListener::bind(path))
}

pub fn connect(path: &Path) -> io::Result<UnixStream> {
    by_short_name(path, |path| UnixStream::connect(path))
}

/// Connects and hangs up, without ever waiting for a listener that has stopped accepting.
pub fn knock(path: &Path) -> io::Result<()> {
    let stream = UnixStream::from(socket(AddressFamily::Unix, SockType::Stream, SockFlag::empty(), None)?);
    stream.set_nonblocking(true)?;
    by_short_name(path, |path| Ok(nix::sys::socket::connect(stream.as_raw_fd(), &UnixAddr::new(path)?)?))
}

/// A socket's address holds about 100 bytes. Linux can reach a longer path through its folder.
fn by_short_name<T>(path: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if cfg!(target_os = "linux") && path.as_os_str().len() > 100 => {
            let folder = std::fs::File::open(folder)?;
            open(&Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
        }
        _ => open(path),
    }
}

/// The process on the other end, if it belongs to this user. Zero where it lives in a process
/// namespace that cannot be seen from here.
pub fn peer(stream: &UnixStream) -> io::Result<Pid> {
    let (user, pid) = credentials(stream)?;
    match user == nix::unistd::geteuid().as_raw() {
        true => Ok(Pid::from_raw(pid)),
        false => Err(io::ErrorKind::PermissionDenied.into()),
    }
}

#[cfg(target_os = "linux")]
fn credentials(stream: &UnixStream) -> io::Result<(u32, i32)> {
    let peer = getsockopt(stream, sockopt::PeerCredentials)?;
    Ok((peer.uid(), peer.pid()))
}

#[cfg(not(target_os = "linux"))]
fn credentials(stream: &UnixStream) -> io::Result<(u32, i32)> {
    Ok((getsockopt(stream, sockopt::LocalPeerCred)?.uid(), getsockopt(stream, sockopt::LocalPeerPid)?))
}

/// Sends the start of `bytes`, which must not be empty, with the descriptors. Returns how many went.
pub fn send_with(stream: &UnixStream, bytes: &[u8], descriptors: &[BorrowedFd]) -> io::Result<usize> {
    let raw: Vec<RawFd> = descriptors.iter().map(AsRawFd::as_raw_fd).collect();
    let rights = [ControlMessage::ScmRights(&raw)];
    let control = if raw.is_empty() { &[][..] } else { &rights[..] };
    Ok(sendmsg::<()>(stream.as_raw_fd(), &[IoSlice::new(bytes)], control, SEND_FLAGS, None)?)
}

/// Receives some bytes and the descriptors that came with them.
pub fn receive_with(stream: &UnixStream, buffer: &mut [u8]) -> io::Result<(usize, Vec<OwnedFd>)> {
    #[cfg(target_os = "linux")]
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = MsgFlags::empty();
    let mut control = nix::cmsg_space!([RawFd; 8]);
    let mut parts = [IoSliceMut::new(buffer)];
    let message = recvmsg::<()>(stream.as_raw_fd(), &mut parts, Some(&mut control), flags)?;
    let mut descriptors = Vec::new();
    for part in message.cmsgs()? {
        if let ControlMessageOwned::ScmRights(raw) = part {
            // SAFETY: the kernel has just made these descriptors, and nothing else owns them.
            descriptors.extend(raw.into_iter().map(|raw| unsafe { OwnedFd::from_raw_fd(raw) }));
        }
    }
    if flags.is_empty() {
        for descriptor in &descriptors {
            fcntl(descriptor, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
    }
    Ok((message.bytes, descriptors))
}
