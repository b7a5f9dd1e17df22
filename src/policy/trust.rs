//! The copies of project files that a person has trusted.

use std::io::{ErrorKind, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::model::{UsageError, text};
use crate::sys::dirs::Dirs;
use crate::sys::status::Status;

const LARGEST_FILE: u64 = 16 << 20;
const FORMAT: &str = "askfirst trusted rules 1";

/// A file's text, or None if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    let refuse = |why: &dyn std::fmt::Display| UsageError(format!("cannot read {}: {why}", text::escape(path)));
    let status = match Status::through(path) {
        // A link that leads nowhere is a broken file, not a missing one.
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) && !path.is_symlink() => {
            return Ok(None);
        }
        status => status.map_err(|error| refuse(&error))?,
    };
    ensure!(
        !status.is_folder() && (status.is_file() || path == Path::new("/dev/null")),
        refuse(&"it is not a regular file")
    );
    ensure!(status.size <= LARGEST_FILE, refuse(&"a rules file may be at most 16 MiB"));
    let mut text = String::with_capacity(status.size as usize);
    let read = std::fs::File::open(path).and_then(|file| file.take(LARGEST_FILE).read_to_string(&mut text));
    read.map_err(|error| match error.kind() {
        ErrorKind::InvalidData => refuse(&"it is not UTF-8; save it in that encoding"),
        _ => refuse(&error),
    })?;
    Ok(Some(text))
}

pub fn copy_of(dirs: &Dirs, file: &Path) -> PathBuf {
    dirs.state.join("trusted").join(text::digest(file.as_os_str().as_bytes()))
}

/// What the file held when it was last trusted.
pub fn trusted(dirs: &Dirs, file: &Path) -> Result<Option<String>> {
    let copy = copy_of(dirs, file);
    let Some(stored) = read(&copy)? else { return Ok(None) };
    let mut parts = stored.splitn(3, '\n');
    match (parts.next(), parts.nth(1)) {
        (Some(FORMAT), Some(text)) => Ok(Some(text.to_owned())),
        _ => Err(UsageError(format!(
            "{} is damaged or from a newer askfirst; review {} and run `askfirst rules trust`",
            text::escape(&copy),
            text::escape(file)
        )))?,
    }
}

pub fn trust(dirs: &Dirs, file: &Path, text: &str) -> Result<()> {
    dirs.state_folder("trusted")?;
    replace(&copy_of(dirs, file), &format!("{FORMAT}\n{}\n{text}", text::escape(file)), 0o600)
}

/// Writes a file so that a reader sees all of the old or all of the new.
pub fn replace(path: &Path, text: &str, mode: u32) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        new.write_all(text.as_bytes())?;
        new.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
        new.as_file().sync_all()?;
        new.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", text::escape(path)))
}
