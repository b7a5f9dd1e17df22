//! Listing a tree with each file's standing, on more threads once it turns out large.

use std::ffi::{CString, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use nix::dir::Dir;
use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use parking_lot::{Condvar, Mutex};

use super::Found;
use crate::model::{Standing, text};
use crate::sys::status::Status;
use crate::sys::turn;
use crate::tool::Scene;
use crate::tool::files::workspace::standing::Surroundings;

/// A larger tree is asked about without a count.
const MOST_ENTRIES: usize = 1_000_000;
const BATCH: usize = 512;
const FOLDER: OFlag = OFlag::O_RDONLY.union(OFlag::O_DIRECTORY).union(OFlag::O_NOFOLLOW).union(OFlag::O_CLOEXEC);

struct Folder {
    path: PathBuf,
    around: Surroundings,
}

enum Task {
    List(Arc<Folder>),
    /// Part of a folder too large for one thread.
    Look(Arc<Folder>, Vec<CString>),
}

#[derive(Default)]
struct Shared {
    tasks: Vec<Task>,
    busy: usize,
    batches: Vec<Vec<Found>>,
    count: usize,
    matters: bool,
    trouble: Option<String>,
}

struct Walk<'a> {
    scene: &'a Scene<'a>,
    shared: Mutex<Shared>,
    changed: Condvar,
}

/// How much is below a folder and all of it, folder by folder from the top, or why that cannot be known.
pub fn below(root: &Path, scene: &Scene) -> Result<(usize, impl Iterator<Item = Found> + use<>), String> {
    let around = scene.workspace.surroundings(scene.workspace.place(root));
    let first = Task::List(Arc::new(Folder { path: root.to_owned(), around }));
    let walk =
        Walk { scene, shared: Mutex::new(Shared { tasks: vec![first], ..Shared::default() }), changed: Condvar::new() };
    thread::scope(|scope| {
        let mut alone = true;
        walk.work(&mut || {
            if std::mem::take(&mut alone) {
                turn::step_aside();
                for _ in 1..thread::available_parallelism().map_or(1, |cores| cores.get().min(8)) {
                    scope.spawn(|| walk.work(&mut || {}));
                }
            }
        });
    });
    let Shared { mut batches, count, trouble, .. } = walk.shared.into_inner();
    if let Some(trouble) = trouble {
        return Err(trouble);
    }
    fn key(found: &Found) -> &[u8] {
        found.path.as_os_str().as_bytes()
    }
    batches.sort_unstable_by(|one, other| one.first().map(key).cmp(&other.first().map(key)));
    Ok((count, batches.into_iter().flatten()))
}

impl Walk<'_> {
    fn work(&self, call_help: &mut dyn FnMut()) {
        let mut shared = self.shared.lock();
        while shared.trouble.is_none() && (shared.busy > 0 || !shared.tasks.is_empty()) {
            let Some(task) = shared.tasks.pop() else {
                self.changed.wait(&mut shared);
                continue;
            };
            shared.busy += 1;
            let (count, matters) = (shared.count, shared.matters);
            drop(shared);
            if count > BATCH / 4 {
                call_help();
            }
            if matters {
                (self.scene.progress)(&format!("counting, {} so far", text::count(count, "file")));
            }
            let (Task::List(folder) | Task::Look(folder, _)) = &task;
            let outcome = match &task {
                Task::List(folder) => self.list(folder, call_help),
                Task::Look(folder, names) => {
                    open(&folder.path, FOLDER, Mode::empty()).map(|open| self.look(folder, open, names))
                }
            };
            shared = self.shared.lock();
            shared.busy -= 1;
            match outcome {
                _ if shared.count > MOST_ENTRIES => {
                    shared.trouble = Some(format!("it holds over {MOST_ENTRIES} files, too many to list"))
                }
                Ok(()) | Err(nix::Error::ENOENT) => {}
                Err(_) if self.scene.workspace.is_disposable_name(&folder.path, true) => {}
                Err(error) => {
                    shared.trouble = Some(format!("{} cannot be read: {}", text::escape(&folder.path), error.desc()))
                }
            }
            self.changed.notify_all();
        }
    }

    fn list(&self, folder: &Arc<Folder>, call_help: &mut dyn FnMut()) -> nix::Result<()> {
        let mut directory = Dir::open(&folder.path, FOLDER, Mode::empty())?;
        let mut names = Vec::new();
        for entry in directory.iter() {
            let name = entry?.file_name().to_owned();
            if !matches!(name.to_bytes(), b"." | b"..") {
                names.push(name);
            }
            if names.len() == BATCH {
                self.shared.lock().tasks.push(Task::Look(folder.clone(), std::mem::take(&mut names)));
                self.changed.notify_one();
                call_help();
            }
        }
        self.look(folder, &directory, &names);
        Ok(())
    }

    fn look(&self, folder: &Folder, open: impl std::os::fd::AsFd, names: &[CString]) {
        let workspace = self.scene.workspace;
        let mut names: Vec<&CString> = names.iter().collect();
        names.sort_unstable();
        let (mut batch, mut tasks) = (Vec::with_capacity(names.len()), Vec::new());
        for name in names {
            let Ok(status) = Status::at(&open, name.as_c_str()) else { continue };
            let mut path = PathBuf::with_capacity(folder.path.as_os_str().len() + 1 + name.count_bytes());
            path.extend([folder.path.as_os_str(), OsStr::from_bytes(name.to_bytes())]);
            let mut found = Found::new(workspace, &folder.around, path, status);
            if status.is_folder() {
                let around = workspace.surroundings(workspace.place(&found.path));
                found.whole_folder = workspace.is_wholly_disposable(&around, &found.path);
                tasks.extend(
                    (!found.whole_folder).then(|| Task::List(Arc::new(Folder { path: found.path.clone(), around }))),
                );
            }
            batch.push(found);
        }
        let matters = batch.iter().any(|found| found.standing >= Standing::Work && !found.status.is_folder());
        let mut shared = self.shared.lock();
        shared.matters |= matters;
        shared.count += batch.len();
        shared.batches.push(batch);
        shared.tasks.append(&mut tasks);
    }
}
