//! Which uncommitted content is lost when the index or files are written from somewhere else.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;

use super::commits::Span;
use super::discarded::{Discarded, Lost};
use super::status::{self, Blob, Changed, id_of};
use crate::model::{Effect, FileTarget, Loss, Need, Standing, Target};
use crate::sys::status::Status;
use crate::tool::git::DISCARD;
use crate::tool::git::call::{Call, path_list};
use crate::tool::git::commands::nested;
use crate::tool::git::shadow::Shadow;
use crate::tool::git::undo::{FileState, IndexChange};
use crate::tool::helper::Helpers;

/// Which files git writes over.
#[derive(Clone, Copy, PartialEq)]
pub enum Files {
    None,
    /// It refuses to touch any file that has changes, unless the file is ignored.
    Ignored,
    /// It refuses to touch files with unstaged changes.
    Staged,
    All,
}

pub struct Discard {
    /// A tree, or else the index.
    pub source: Option<String>,
    /// As typed. None at all means the whole work tree.
    pub paths: Vec<OsString>,
    /// The index is written too.
    pub index: bool,
    pub files: Files,
    /// What the source lacks stays.
    pub overlay: bool,
    pub submodules: bool,
    /// The most that a loss needs.
    pub most: Need,
    /// Undo also takes back the changes that lose nothing, since it moves HEAD back or HEAD stays.
    pub undo_all: bool,
}

/// One path that the command may write.
#[derive(Default)]
struct Touched {
    now: Changed,
    is_tracked: bool,
    /// What the source has there.
    target: Option<Blob>,
    /// The file, if one is there.
    file: Option<Status>,
    /// The file would be replaced or removed.
    is_written: bool,
    /// The command leaves it alone, unless it is in the way.
    is_spared: bool,
    /// A file takes the place of its folder, or the reverse. git then drops even staged changes.
    is_displaced: bool,
}

impl Touched {
    fn is_staged(&self) -> bool {
        self.now.index.is_some() && id_of(&self.now.index) != id_of(&self.now.head)
    }
}

impl Discard {
    /// `git checkout -- .`
    pub fn edits() -> Self {
        Self { source: None, index: false, ..Self::everything(String::new()) }
    }

    /// `git reset --hard TREE`
    pub fn everything(tree: String) -> Self {
        let (source, paths, files) = (Some(tree), Vec::new(), Files::All);
        Self { source, paths, index: true, files, overlay: false, submodules: false, most: Need::Ask, undo_all: true }
    }

    pub fn judge(&self, call: &mut Call, shadow: &Arc<Shadow>) -> Result<()> {
        if self.submodules && self.files == Files::All {
            for folder in nested::submodules(call, shadow, &self.paths)? {
                call.repo_at(&folder)?.map_or(Ok(()), |inner| nested::discard_in(call, &inner))?;
            }
        }
        let helpers = call.scene.helpers;
        let touched = self.touched(shadow, helpers)?;
        let mut lost = self.lost(&touched, shadow, helpers)?;
        if !lost.is_empty() {
            let committed = status::recently_committed(shadow, helpers).unwrap_or_default();
            lost.retain(|lost| !committed.contains(&lost.id));
        }
        let for_loss = if lost.is_empty() { Need::Pass } else { call.need_for_loss().min(self.most) };
        let mut effects = Vec::new();
        lost.retain(|lost| {
            let effect = touched.get(&lost.path).map(|entry| self.effect(lost, entry, for_loss, call, shadow));
            let counts = effect.as_ref().is_some_and(|effect| effect.need > Need::Pass);
            effects.extend(effect);
            counts
        });
        let index = self.index_changes(&touched, &lost);
        call.found.reading.effects.extend(effects.iter().cloned());
        if !lost.is_empty() || !index.is_empty() {
            let losing: HashSet<_> = lost.iter().map(|lost| &lost.path).collect();
            let unstaged = index.iter().filter(|change| losing.contains(&change.path) && change.before != change.after);
            let staged = Span::new(unstaged.filter_map(|change| Some(change.before.clone()?.id)).collect(), Vec::new());
            call.preview(Discarded {
                shadow: shadow.clone(),
                lost,
                effects,
                index,
                staged,
                by_choice: call.has("patch"),
            });
        }
        Ok(())
    }

    fn touched(&self, shadow: &Shadow, helpers: &Helpers) -> Result<BTreeMap<OsString, Touched>> {
        let mut touched = BTreeMap::new();
        for (path, now) in status::changed(shadow, helpers, &self.paths)? {
            let is_tracked = now.index.is_some() || now.lacks_content;
            touched.insert(path, Touched { target: now.index.clone(), is_tracked, now, ..Touched::default() });
        }
        let clean = |blob: Option<Blob>| Touched {
            is_tracked: blob.is_some(),
            target: blob.clone(),
            now: Changed { head: blob.clone(), index: blob, ..Changed::default() },
            ..Touched::default()
        };
        let mut tracked = HashSet::new();
        if self.files != Files::None {
            for entry in status::listed(shadow, helpers, &self.paths)? {
                if entry.is_hidden {
                    touched.entry(entry.path.clone()).or_insert_with(|| clean(Some(entry.blob))).now.is_edited = true;
                }
                tracked.insert(entry.path);
            }
        }
        if let Some(tree) = &self.source {
            for difference in status::against_index(shadow, helpers, tree, &self.paths)? {
                touched.entry(difference.path).or_insert_with(|| clean(difference.new)).target = difference.old;
            }
        }
        let overlays = self.overlay && self.source.is_some();
        touched.retain(|_, entry| ![&entry.target, &entry.now.index].into_iter().flatten().any(Blob::is_submodule));
        let coming = touched.iter().filter(|(_, entry)| entry.target.is_some()).map(|(path, _)| PathBuf::from(path));
        let coming: HashSet<_> = coming.collect();
        let folders: HashSet<_> = coming.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        for (path, entry) in &mut touched {
            let path = Path::new(path);
            let clashes =
                self.index && (folders.contains(path) || path.ancestors().any(|above| coming.contains(above)));
            entry.is_spared = entry.target.is_none() && (!entry.is_tracked || (overlays && !clashes));
        }
        if self.files != Files::None {
            self.look_at_files(&mut touched, tracked, shadow, helpers)?;
        }
        touched.retain(|_, entry| !entry.is_spared || entry.is_written);
        Ok(touched)
    }

    /// Notes which files are written, and adds the untracked ones that are in the way.
    fn look_at_files(
        &self,
        touched: &mut BTreeMap<OsString, Touched>,
        mut tracked: HashSet<OsString>,
        shadow: &Shadow,
        helpers: &Helpers,
    ) -> Result<()> {
        let top = shadow.repo.top();
        let mut in_the_way = BTreeSet::new();
        for (path, entry) in touched.iter_mut().filter(|(_, entry)| !entry.is_spared) {
            let is_no_folder = |above: &&Path| Status::of(&top.join(above)).is_ok_and(|status| !status.is_folder());
            let blocking = Path::new(path).ancestors().skip(1).filter(is_no_folder).last();
            match Status::of(&top.join(path)) {
                _ if blocking.is_some() => {
                    in_the_way.extend(blocking.filter(|_| entry.target.is_some()).map(OsString::from))
                }
                Ok(status) if status.is_folder() => {
                    let walk = walkdir::WalkDir::new(top.join(path)).into_iter().flatten();
                    let files = walk.filter(|found| entry.target.is_some() && !found.file_type().is_dir());
                    in_the_way.extend(files.filter_map(|found| Some(found.path().strip_prefix(top).ok()?.into())));
                }
                Ok(status) if entry.is_tracked => {
                    entry.file = Some(status);
                    let is_reset = entry.now.is_conflicted || !entry.now.is_edited && entry.target != entry.now.index;
                    entry.is_written = self.files == Files::All || (self.files == Files::Staged && is_reset);
                }
                Ok(_) => _ = in_the_way.insert(path.clone()),
                Err(_) => {}
            }
        }
        // A file in place of a folder above the given paths may be tracked without matching them.
        let unmatched = in_the_way.iter().filter(|path| !self.paths.is_empty() && !touched.contains_key(*path));
        let unmatched: Vec<_> =
            unmatched.take(100).map(|path| [":(top,literal)".as_ref(), &**path].join("".as_ref())).collect();
        if !unmatched.is_empty() {
            for (path, now) in status::changed(shadow, helpers, &unmatched)? {
                if now.index.is_some() && in_the_way.contains(&path) {
                    tracked.insert(path.clone());
                    touched.insert(path, Touched { now, is_tracked: true, ..Touched::default() });
                }
            }
        }
        for path in in_the_way.extract_if(.., |path| tracked.contains(path)) {
            if let Some(entry) = touched.get_mut(&path).filter(|entry| self.files == Files::All || !entry.now.is_edited)
            {
                (entry.file, entry.is_written, entry.is_displaced) = (Status::of(&top.join(path)).ok(), true, true);
            }
        }
        if self.files != Files::All && !in_the_way.is_empty() {
            let mut git = shadow
                .git(helpers, "check-ignore -z --stdin")?
                .input(in_the_way.iter().map(|path| path.as_bytes()), "\0");
            git.command.env_remove("GIT_LITERAL_PATHSPECS");
            let ignored = BTreeSet::from_iter(path_list(&git.output()?.stdout, true)?);
            // Any other makes git refuse, unless it is only merging.
            in_the_way.retain(|path| ignored.contains(path));
        }
        for path in in_the_way {
            let file = Status::of(&top.join(&path)).ok();
            let entry = touched.entry(path).or_default();
            (entry.file, entry.is_written, entry.now.is_edited) = (file, true, true);
        }
        Ok(())
    }

    /// Whether the path's entry in the index is written. A switch carries staged changes over.
    fn rewrites(&self, entry: &Touched) -> bool {
        self.index || (self.files == Files::Ignored && (entry.is_displaced || !entry.is_staged()))
    }

    /// The content that would be neither in HEAD, nor in the index, nor in its file.
    fn lost(&self, touched: &BTreeMap<OsString, Touched>, shadow: &Shadow, helpers: &Helpers) -> Result<Vec<Lost>> {
        let is_hashable = |entry: &Touched| entry.file.is_some_and(|file| file.is_file() || file.is_link());
        let edited = touched.iter().filter(|(_, entry)| entry.is_written && entry.now.is_edited && is_hashable(entry));
        let hashes = status::hashed(shadow, helpers, &edited.map(|(path, _)| path).collect::<Vec<_>>())?;
        let mut all = Vec::new();
        for (path, entry) in touched {
            let (head, staged, target) = (id_of(&entry.now.head), id_of(&entry.now.index), id_of(&entry.target));
            let in_file = if entry.now.is_edited { Some(hashes.get(path).map_or("", String::as_str)) } else { staged };
            let mut lose = |id: &str, in_file| {
                all.push(Lost { path: path.clone(), id: id.to_owned(), in_file, target: target.map(str::to_owned) });
            };
            let kept = [head, target, staged.filter(|_| !self.rewrites(entry))];
            if let Some(id) = in_file.filter(|_| entry.is_written && !kept.contains(&in_file)) {
                lose(id, true);
            }
            if let Some(id) = staged.filter(|_| self.rewrites(entry) && !kept.contains(&staged) && staged != in_file) {
                lose(id, false);
            }
        }
        Ok(all)
    }

    fn effect(&self, lost: &Lost, entry: &Touched, for_loss: Need, call: &Call, shadow: &Shadow) -> Effect {
        let path = shadow.repo.top().join(&lost.path);
        // What a merge has put there can be had again; only work on its conflicts is at stake.
        let is_from_merge = entry.now.is_conflicted || (!entry.now.is_edited && shadow.repo.is_interrupted());
        let need = if is_from_merge || self.files == Files::None { for_loss.min(Need::Save) } else { for_loss };
        let Some(status) = entry.file.filter(|_| lost.in_file) else {
            return Effect { kind: &DISCARD, need, target: Target::Other(format!("the staged {}", path.display())) };
        };
        let standing = call.scene.workspace.standing(&path, &status);
        let need = match standing {
            Standing::Own => Need::Deny,
            Standing::Disposable => Need::Pass,
            Standing::Restorable if !entry.is_tracked => Need::Pass,
            Standing::New | Standing::Derived if !entry.is_tracked => Need::Save,
            _ => need,
        };
        let loss = if entry.target.is_some() { Loss::Replaced } else { Loss::Removed };
        let target = Target::File(FileTarget { path, standing, loss, status: Some(status), whole_folder: false });
        Effect { kind: &DISCARD, need, target }
    }

    /// What undo needs to put the index back, and the files that were as the index had them.
    fn index_changes(&self, touched: &BTreeMap<OsString, Touched>, lost: &[Lost]) -> Vec<IndexChange> {
        let losing: HashSet<_> = lost.iter().map(|lost| &lost.path).collect();
        let saved: HashSet<_> = lost.iter().filter(|lost| lost.in_file).map(|lost| &lost.path).collect();
        let mut changes = Vec::new();
        for (path, entry) in touched.iter().filter(|(path, _)| self.undo_all || losing.contains(path)) {
            let file = match entry.file {
                _ if self.files == Files::None || saved.contains(path) => FileState::Apart,
                Some(_) if entry.now.is_edited => FileState::Apart,
                Some(_) => FileState::AsIndex,
                None => FileState::Missing,
            };
            let before = entry.now.index.clone();
            let after = if self.rewrites(entry) { entry.target.clone() } else { before.clone() };
            if !entry.now.is_conflicted && (before != after || file == FileState::Missing) {
                changes.push(IndexChange { path: path.clone(), before, after, file });
            }
        }
        changes
    }
}
