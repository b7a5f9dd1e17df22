//! Values and streams, parts of which may not be known until the line runs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::model::Command;

pub type Value = Vec<u8>;

/// Stands for text that cannot be known. It is a valid file name, host and SQL name, so that tools
/// read past it. A line that holds it literally is only judged more strictly.
pub const UNKNOWN: &str = "__unknown__";
/// Stands for text that no existing name holds: a process id, a random number, the time of day.
pub const FRESH: &str = "__fresh__";

pub fn unknown() -> Value {
    UNKNOWN.into()
}

pub fn holds(value: &[u8], part: &str) -> bool {
    memchr::memmem::find(value, part.as_bytes()).is_some()
}

pub fn is_unknown(value: impl AsRef<OsStr>) -> bool {
    holds(value.as_ref().as_bytes(), UNKNOWN)
}

/// Whether the real value will be these very bytes.
pub fn is_exact(value: &[u8]) -> bool {
    !holds(value, UNKNOWN) && !holds(value, FRESH)
}

pub fn path(value: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(value))
}

pub fn bytes(text: &(impl AsRef<OsStr> + ?Sized)) -> &[u8] {
    text.as_ref().as_bytes()
}

/// What flows through a pipe. Files and listings are read only if something depends on them.
pub type Stream = Vec<Chunk>;

#[derive(Clone)]
pub enum Chunk {
    Bytes(Rc<[u8]>),
    File(PathBuf),
    /// What a `find` prints.
    Found(Rc<Command>),
    /// What a `grep`, `head` or `tail` makes of its input.
    Filtered(Rc<Command>, Rc<Stream>),
}

impl PartialEq for Chunk {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Bytes(one), Self::Bytes(other)) => one == other,
            (Self::File(one), Self::File(other)) => one == other,
            (Self::Found(one), Self::Found(other)) => (&one.args, &one.cwd) == (&other.args, &other.cwd),
            (Self::Filtered(one, input), Self::Filtered(other, other_input)) => {
                (&one.program, &one.args, &one.cwd, input) == (&other.program, &other.args, &other.cwd, other_input)
            }
            _ => false,
        }
    }
}

pub fn stream(bytes: impl AsRef<[u8]>) -> Stream {
    vec![Chunk::Bytes(bytes.as_ref().into())]
}

/// Replaces the backslash escapes of `$'...'`, `printf` and `echo -e`.
pub fn unescape(mut rest: &[u8]) -> Value {
    let mut value = Value::new();
    while let Some((byte, after)) = rest.split_first() {
        rest = after;
        let Some((kind, after)) = rest.split_first().filter(|_| *byte == b'\\') else {
            value.push(*byte);
            continue;
        };
        let (digits, radix, most) = match kind {
            b'0'..=b'7' => (rest, 8, 3),
            b'x' => (after, 16, 2),
            b'u' => (after, 16, 4),
            b'U' => (after, 16, 8),
            _ => (after, 10, 0),
        };
        let length = digits.iter().take(most).take_while(|digit| char::from(**digit).is_digit(radix)).count();
        let number = u32::from_str_radix(&String::from_utf8_lossy(&digits[..length]), radix);
        rest = &digits[length..];
        match (number, b"abefnrtv\\'\"".iter().position(|letter| letter == kind)) {
            (Ok(number), _) if most > 3 => value.extend(char::from_u32(number).unwrap_or('?').to_string().bytes()),
            (Ok(number), _) => value.push(number as u8),
            (_, Some(index)) => value.push(b"\x07\x08\x1b\x0c\n\r\t\x0b\\'\""[index]),
            _ => value.extend([b'\\', *kind]),
        }
    }
    value
}
