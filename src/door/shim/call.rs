//! What a shim and its supervisor say to each other.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;

use super::TAG;
use crate::door::input::Admitted;
use crate::door::wire::{self, Frame};
use crate::model::{Command, Input};

const RUN: &[u8] = b"run";

pub struct Call<In, Errors> {
    pub command: Command,
    /// The program is a wrapper that may call this shim again.
    pub may_come_back: bool,
    pub stdin: Option<In>,
    pub stderr: Option<Errors>,
}

pub type Outgoing = Call<BorrowedFd<'static>, BorrowedFd<'static>>;
pub type Incoming = Call<OwnedFd, File>;

impl Outgoing {
    /// Sends the call, and waits for as long as the command is held.
    pub fn make(&self, stream: &UnixStream) -> io::Result<Admitted> {
        let Command { program, path, args, env, cwd, .. } = &self.command;
        let flags = [self.stdin.is_some(), self.stderr.is_some(), self.may_come_back].map(u8::from);
        let count = args.len().to_le_bytes();
        let texts = [OsStr::new(program), path.as_deref().unwrap_or("".as_ref()).as_os_str(), cwd.as_os_str()];
        let lists = args.iter().chain(env.iter().flat_map(|(name, value)| [name, value])).map(OsString::as_os_str);
        let fields = [TAG, &flags, &count].into_iter().chain(texts.into_iter().chain(lists).map(OsStr::as_bytes));
        wire::send(stream, fields, &self.stdin.into_iter().chain(self.stderr).collect::<Vec<_>>())?;
        wire::linger(stream);
        let Frame { fields, mut descriptors } = wire::receive(stream)?;
        Ok(match fields.as_slice() {
            [word, count] if word == RUN && *count == [descriptors.len() as u8] => Admitted::Run(descriptors.pop()),
            _ => Admitted::Refused,
        })
    }
}

impl Incoming {
    pub fn read(frame: Frame) -> Option<Self> {
        let (mut fields, mut descriptors) = (frame.fields.into_iter().skip(1), frame.descriptors.into_iter());
        let [stdin, stderr, may_come_back] = <[u8; 3]>::try_from(fields.next()?).ok()?.map(|flag| flag == 1);
        let count = usize::from_le_bytes(fields.next()?.try_into().ok()?);
        let mut texts = fields.map(OsString::from_vec);
        let (program, path, cwd) = (texts.next()?.into_string().ok()?, texts.next()?.into(), texts.next()?.into());
        let args = texts.by_ref().take(count).collect();
        let env = std::iter::from_fn(|| texts.next().zip(texts.next())).collect();
        let input = if stdin { Input::Unread } else { Input::Empty };
        Some(Self {
            command: Command { program, path: Some(path), args, env, cwd, input },
            may_come_back,
            stdin: if stdin { Some(descriptors.next()?) } else { None },
            stderr: descriptors.next().filter(|_| stderr).map(File::from),
        })
    }
}

/// The count of descriptors goes along, since the kernel drops those that a shim has no room for.
pub fn reply(stream: &UnixStream, admitted: &Admitted) -> io::Result<()> {
    use std::os::fd::AsFd;
    match admitted {
        Admitted::Run(input) => {
            wire::send(stream, [RUN, &[input.is_some().into()]], input.as_ref().map(AsFd::as_fd).as_slice())
        }
        Admitted::Refused => wire::send(stream, [&b"refuse"[..]], &[]),
    }
}
