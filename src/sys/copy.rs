//! Copying files with their attributes.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, lchown, symlink};
use std::path::Path;

use nix::fcntl::AT_FDCWD;
use nix::sys::stat::{UtimensatFlags, utimensat};
use nix::sys::time::TimeSpec;
use serde::{Deserialize, Serialize};

use super::status::Nanos;

const SECOND: Nanos = 1_000_000_000;

/// What a file has besides its name and content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    /// With the bits that give the file's type.
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub size: u64,
    pub modified: Nanos,
}

impl From<&Metadata> for Attributes {
    fn from(found: &Metadata) -> Self {
        let modified = found.mtime().saturating_mul(SECOND).saturating_add(found.mtime_nsec());
        Self { mode: found.mode(), user: found.uid(), group: found.gid(), size: found.size(), modified }
    }
}

impl Attributes {
    /// Of the name itself. None where it is free or cannot be reached.
    pub fn of(path: &Path) -> Option<Self> {
        fs::symlink_metadata(path).ok().as_ref().map(Self::from)
    }

    fn format(&self) -> u32 {
        self.mode & 0o170_000
    }

    pub fn is_folder(&self) -> bool {
        self.format() == 0o040_000
    }

    pub fn is_link(&self) -> bool {
        self.format() == 0o120_000
    }

    pub fn is_same_type(&self, other: &Self) -> bool {
        self.format() == other.format()
    }

    /// Whether nothing has been written between the two looks.
    pub fn is_same_version(&self, other: &Self) -> bool {
        self.is_same_type(other) && (self.size, self.modified) == (other.size, other.modified)
    }

    pub fn apply(&self, path: &Path) -> io::Result<()> {
        // Only root can give a file away, and a set-id bit must not pass to another owner.
        let allowed = if lchown(path, Some(self.user), Some(self.group)).is_ok() { 0o7777 } else { 0o1777 };
        if !self.is_link() {
            fs::set_permissions(path, Permissions::from_mode(self.mode & allowed))?;
        }
        let modified = TimeSpec::new(self.modified.div_euclid(SECOND), self.modified.rem_euclid(SECOND));
        Ok(utimensat(AT_FDCWD, path, &TimeSpec::UTIME_OMIT, &modified, UtimensatFlags::NoFollowSymlink)?)
    }
}

/// Opens a regular file, and never follows a link or waits on a pipe that has taken its place.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

pub fn create_private(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

/// Copies a file or a symbolic link to a free name, privately. Blocks are shared where the file system can.
pub fn copy(from: &Path, to: &Path, is_link: bool) -> io::Result<()> {
    if is_link {
        return symlink(fs::read_link(from)?, to);
    }
    let (mut source, mut target) = (open_regular(from)?, create_private(to)?);
    // On Linux `io::copy` clones; elsewhere only `fs::copy` does, and only onto a free name.
    let copied = match cfg!(target_os = "linux") {
        true => io::copy(&mut source, &mut target),
        false => fs::remove_file(to).and_then(|()| fs::copy(from, to)),
    };
    copied.map(drop).inspect_err(|_| drop(fs::remove_file(to)))
}

/// Gives a name a copy of its file, so that what is written under the other names leaves it alone.
pub fn unshare(path: &Path, durably: bool) -> io::Result<()> {
    let fresh = path.with_extension("new");
    // A killed process may have left one.
    let _ = fs::remove_file(&fresh);
    copy(path, &fresh, false)?;
    if durably {
        File::open(&fresh)?.sync_all()?;
    }
    fs::rename(&fresh, path)
}

/// Flushes the whole file system that holds this file, which beats flushing thousands one by one.
pub fn sync_file_system(file: &File) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    nix::unistd::syncfs(file)?;
    #[cfg(not(target_os = "linux"))]
    nix::unistd::sync();
    file.sync_all()
}

/// The bytes that this user can still write on the file system of a path.
pub fn free_space(path: &Path) -> io::Result<u64> {
    let found = nix::sys::statvfs::statvfs(path)?;
    Ok(u64::try_from(u128::from(found.blocks_available()) * u128::from(found.fragment_size())).unwrap_or(u64::MAX))
}

/// Whether a file tool at this path is the BSD kind, which reads options its own way.
pub fn is_bsd_tool(path: Option<&Path>) -> bool {
    !cfg!(target_os = "linux") && path.is_none_or(|path| path.starts_with("/bin") || path.starts_with("/usr/bin"))
}
