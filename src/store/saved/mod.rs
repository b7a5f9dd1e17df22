//! The undo store: copies of what commands were about to lose.
//!
//! An entry is a folder with a journal and numbered copies. Only what the journal has committed
//! counts, so a writer may be killed at any point.

mod entry;
mod journal;
mod saving;
mod space;

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::sys::dirs::{Dirs, make_private};
pub use entry::Entry;
pub use journal::{Attachment, Moved, SavedFile};
pub use saving::{Method, Saving};
use space::Space;
pub use space::cost;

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

/// One session's handle on the store that all of a user's sessions share.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    dirs: Dirs,
    space: Space,
    /// Hashes of the paths that have their first copy of this session.
    copied: Mutex<FxHashSet<u64>>,
    hasher: RandomState,
}

impl Store {
    /// Touches no file until it is used.
    pub fn new(dirs: &Dirs, limits: Limits) -> Self {
        let space = Space::new(dirs, limits);
        Self(Arc::new(Shared { dirs: dirs.clone(), space, copied: Mutex::default(), hasher: RandomState::new() }))
    }

    /// Makes nothing on disk until something is saved.
    pub fn begin(&self, label: Label) -> Saving {
        Saving::new(self.clone(), label)
    }

    pub fn dirs(&self) -> &Dirs {
        &self.0.dirs
    }

    /// The bytes that can still be saved, counting what may be evicted and the disk's free space.
    pub fn room(&self) -> u64 {
        self.0.space.room()
    }

    /// Drops what is past the age and size limits. Called when a session ends.
    pub fn tidy(&self) -> Result<()> {
        self.0.space.tidy()
    }

    /// Newest first. Those that cannot be read are left out; `entry` says why.
    pub fn entries(&self) -> Result<Vec<Entry>> {
        self.require_ours()?;
        let mut entries: Vec<Entry> = self.0.space.folders()?.filter_map(|folder| Entry::read(&folder).ok()?).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.label.time));
        Ok(entries)
    }

    pub fn entry(&self, id: &str) -> Result<Option<Entry>> {
        self.require_ours()?;
        self.folder_of(id).map_or(Ok(None), |folder| Entry::read(&folder))
    }

    /// Removes an entry for good.
    pub fn forget(&self, entry: Entry) -> Result<()> {
        fs::remove_dir_all(&entry.folder)?;
        self.0.space.sweep(0)
    }

    /// Undo writes whatever an entry says, so no other user may have made the store.
    fn require_ours(&self) -> Result<()> {
        [&self.0.dirs.state, &self.0.space.folder]
            .into_iter()
            .filter(|it| it.exists())
            .try_for_each(|it| make_private(it))
    }

    fn folder_of(&self, id: &str) -> Option<PathBuf> {
        let is_plain = !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
        is_plain.then(|| self.0.space.folder.join(id))
    }

    fn has_copied(&self, path: &Path) -> bool {
        self.0.copied.lock().contains(&self.0.hasher.hash_one(path))
    }

    fn note_copied(&self, paths: &[Arc<Path>]) {
        self.0.copied.lock().extend(paths.iter().map(|path| self.0.hasher.hash_one(path)));
    }
}
