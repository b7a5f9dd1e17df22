//! What a git repository knows about a file, read in this process.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use gix::ObjectId;
use gix::index::entry::Mode;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use crate::sys::status::{Nanos, Status};
use crate::sys::{path, turn};

/// Ignore files and refs can change while the index does not.
const SNAPSHOT_LIFE: Duration = Duration::from_secs(1);
const LARGE_FILE: u64 = 64 << 10;

pub struct Repository {
    pub root: PathBuf,
    /// When its git folder was made.
    pub born: Nanos,
    opened: OnceLock<Option<gix::ThreadSafeRepository>>,
    latest: Mutex<Option<Arc<Snapshot>>>,
}

pub type Listing = FxHashMap<Vec<u8>, ObjectId>;

/// The repository at one moment. Each part is read when it is first needed.
pub struct Snapshot {
    root: PathBuf,
    taken: Instant,
    index_file: Option<Status>,
    git: Mutex<gix::Repository>,
    head: OnceLock<Option<ObjectId>>,
    index: OnceLock<Option<gix::worktree::Index>>,
    listings: Mutex<FxHashMap<Vec<u8>, Arc<Listing>>>,
    excludes: OnceLock<Option<Mutex<gix::worktree::Stack>>>,
}

impl Repository {
    pub fn new(root: PathBuf, born: Nanos) -> Self {
        Self { root, born, opened: OnceLock::new(), latest: Mutex::new(None) }
    }

    pub fn open(&self) -> Option<&gix::ThreadSafeRepository> {
        if self.opened.get().is_none() {
            turn::step_aside();
            // One that is still being made may open later.
            let _ = self.opened.set(Some(gix::ThreadSafeRepository::open(&self.root).ok()?));
        }
        self.opened.get()?.as_ref()
    }

    pub fn snapshot(&self) -> Option<Arc<Snapshot>> {
        let git = self.open()?;
        let index_file = Status::of(&git.git_dir().join("index")).ok();
        let mut latest = self.latest.lock();
        if !latest.as_ref().is_some_and(|known| known.index_file == index_file && known.taken.elapsed() < SNAPSHOT_LIFE)
        {
            *latest = Some(Arc::new(Snapshot {
                root: self.root.clone(),
                taken: Instant::now(),
                index_file,
                git: Mutex::new(git.to_thread_local()),
                head: OnceLock::new(),
                index: OnceLock::new(),
                listings: Mutex::default(),
                excludes: OnceLock::new(),
            }));
        }
        latest.clone()
    }
}

impl Snapshot {
    fn relative<'a>(&self, path: &'a Path) -> &'a [u8] {
        path::below(path, &self.root).unwrap_or_default()
    }

    fn index(&self) -> Option<&gix::worktree::Index> {
        if self.index.get().is_none() && self.index_file.is_some_and(|file| file.size > LARGE_FILE) {
            turn::step_aside();
        }
        self.index.get_or_init(|| self.git.lock().index_or_empty().ok()).as_ref()
    }

    /// What the last commit holds in a folder.
    pub fn listing(&self, folder: &Path) -> Arc<Listing> {
        let relative = self.relative(folder);
        if let Some(known) = self.listings.lock().get(relative) {
            return known.clone();
        }
        let tree = match folder.parent().zip(folder.file_name()).filter(|_| !relative.is_empty()) {
            Some((parent, name)) => self.listing(parent).get(name.as_bytes()).copied(),
            None => *self.head.get_or_init(|| self.git.lock().head_tree_id().ok().map(|id| id.detach())),
        };
        let read = |tree: ObjectId| {
            let git = self.git.lock();
            let tree = git.find_tree(tree).ok()?;
            Some(tree.iter().flatten().map(|entry| (entry.filename().to_vec(), entry.object_id())).collect())
        };
        let listing: Arc<Listing> = Arc::new(tree.and_then(read).unwrap_or_default());
        self.listings.lock().insert(relative.to_vec(), listing.clone());
        listing
    }

    pub fn is_in_index(&self, path: &Path) -> bool {
        self.index().is_some_and(|index| index.entry_by_path(self.relative(path).into()).is_some())
    }

    pub fn ignores(&self, path: &Path, is_folder: bool) -> bool {
        let Some(index) = self.index() else { return false };
        let source = gix::worktree::stack::state::ignore::Source::WorktreeThenIdMappingIfNotSkipped;
        let build = || Some(Mutex::new(self.git.lock().excludes(index, None, source).ok()?.detach()));
        let Some(stack) = self.excludes.get_or_init(build) else { return false };
        let (relative, mode) =
            (Path::new(OsStr::from_bytes(self.relative(path))), if is_folder { Mode::DIR } else { Mode::FILE });
        stack.lock().at_path(relative, Some(mode), &self.git.lock().objects).is_ok_and(|found| found.is_excluded())
    }

    /// Whether the file now at `actual`, which git knows as `known_as`, holds this blob.
    pub fn holds(&self, blob: ObjectId, known_as: &Path, actual: &Path, status: &Status) -> bool {
        let nanos = |time: gix::index::entry::stat::Time| i64::from(time.secs) * 1_000_000_000 + i64::from(time.nsecs);
        let entry = self.index().and_then(|index| index.entry_by_path(self.relative(known_as).into()));
        // A file that is no older than the index may have changed after git looked at it.
        let settled = self.index_file.is_some_and(|index| status.modified < index.modified);
        let untouched = |entry: &gix::index::Entry| {
            (nanos(entry.stat.mtime), entry.stat.size, entry.stat.ino)
                == (status.modified, status.size as u32, status.inode as u32)
        };
        match entry {
            Some(entry) if settled && untouched(entry) => entry.id == blob,
            _ => hash(blob.kind(), actual, status) == Some(blob),
        }
    }
}

fn hash(kind: gix::hash::Kind, file: &Path, status: &Status) -> Option<ObjectId> {
    if status.is_link() {
        let target = std::fs::read_link(file).ok()?;
        return gix::objs::compute_hash(kind, gix::objs::Kind::Blob, target.as_os_str().as_bytes()).ok();
    }
    if status.size > LARGE_FILE {
        turn::step_aside();
    }
    let (mut content, never) = (std::fs::File::open(file).ok()?, std::sync::atomic::AtomicBool::new(false));
    gix::objs::compute_stream_hash(
        kind,
        gix::objs::Kind::Blob,
        &mut content,
        status.size,
        &mut gix::progress::Discard,
        &never,
    )
    .ok()
}
