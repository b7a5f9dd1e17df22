//! The undo store: copies of what commands were about to lose.

use std::fs::File;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::sys::dirs::Dirs;

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bytes: u64,
    pub age: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { bytes: 5_000_000_000, age: Duration::from_hours(30 * 24) }
    }
}

/// What an entry was saved for. All text is masked and escaped already.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Label {
    pub id: String,
    pub time: Timestamp,
    pub session: String,
    pub project: String,
    pub command: String,
    /// A person was promised this copy, so it must be on the disk before the command runs.
    pub promised: bool,
}

pub struct Store;

/// An entry that is being written. One process's silent saves share an entry, so it may be
/// committed many times. What was not committed is dropped with it.
pub struct Saving;

/// An entry as `undo` finds it.
pub struct Entry {
    pub label: Label,
}

impl Store {
    /// Touches no file until it is used.
    pub fn new(_dirs: &Dirs, _limits: Limits) -> Self {
        Self
    }

    /// Makes nothing on disk until something is saved.
    pub fn begin(&self, _label: Label) -> Saving {
        Saving
    }

    /// The bytes that can still be saved, counting what may be evicted and the disk's free space.
    pub fn room(&self) -> u64 {
        0
    }

    /// Drops what is past the age and size limits. Called when a session ends.
    pub fn tidy(&self) -> Result<()> {
        Ok(())
    }

    /// Newest first.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        Ok(Vec::new())
    }
}

impl Saving {
    /// A new private file in the entry, and the name that `Entry::open` finds it by.
    pub fn create(&mut self) -> Result<(String, File)> {
        bail!("there is no store")
    }

    /// Adds what a tool (`git` or `sql`) needs to put something back. It gets it again in its `restorer`.
    pub fn attach(&mut self, _tool: &str, _data: serde_json::Value) -> Result<()> {
        Ok(())
    }

    /// Makes what was added so far count, if it fits in the store. Returns whether there was any.
    pub fn commit(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// Whether this path was saved here and has not been settled.
    pub fn awaits(&self, _path: &Path) -> bool {
        false
    }

    /// Whether every unsettled file has changed since it was saved, and then been left alone this long.
    pub fn has_been_quiet_for(&self, _quiet: Duration) -> bool {
        true
    }

    /// Notes the state that the command left its files in; whatever comes after is newer work.
    /// Turns a hard link to a file that is still in place into a copy.
    pub fn settle(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Entry {
    pub fn open(&self, _name: &str) -> Result<File> {
        bail!("there is no store")
    }
}
