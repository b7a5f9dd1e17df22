//! Telling kinds of file by their first bytes.

use std::io::Read;
use std::path::Path;

use crate::sys::copy::open_regular;

/// How ELF and Mach-O programs start.
pub const COMPILED: [&[u8; 4]; 3] = [b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe"];

pub fn has_sqlite_header(path: &Path) -> bool {
    let mut start = [0; 16];
    open_regular(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"SQLite format 3\0"
}
