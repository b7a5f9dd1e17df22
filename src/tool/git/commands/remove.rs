//! Subcommands that delete files or whole checkouts.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use gix::bstr::ByteSlice;

use super::checkout::head_tree;
use crate::model::{Change, Effect, Need, Standing};
use crate::sys::path::{resolve, resolve_through};
use crate::sys::status::Status;
use crate::tool::Cover;
use crate::tool::args::Arg;
use crate::tool::git::call::{Call, path_list, unquoted};
use crate::tool::git::loss::discard::{Discard, Files};
use crate::tool::git::loss::refs::Refs;
use crate::tool::git::loss::status;
use crate::tool::git::repo::{Repo, pointer};
use crate::tool::git::shadow::{Purpose, Shadow};

/// git ends a folder's name with a slash, which must not lead through a link.
fn named(path: &Path) -> PathBuf {
    resolve(&path.components().collect::<PathBuf>())
}

fn removal(path: &Path) -> Change {
    Change::Remove { path: named(path), recursive: true }
}

pub fn clean(call: &mut Call) -> Result<()> {
    call.understand_all_options()?;
    if call.has("dry-run") {
        return Ok(());
    }
    let Some(repo) = call.repo()?.filter(|repo| repo.work_tree.is_some()) else { return Ok(()) };
    let may_delete =
        call.has("force") || call.has("interactive") || repo.config.flag("clean.requireforce") == Some(false);
    if !may_delete || (call.has("x") && call.has("X")) {
        return Ok(());
    }
    let shadow = Shadow::new(&repo, Purpose::Reading)?;
    let mut trial = shadow.git(call.scene.helpers, "clean --dry-run")?.at(&repo.cwd);
    for arg in &call.args.0 {
        trial = match arg {
            Arg::Option("force", _) => trial.arg("-f"),
            Arg::Option(letter @ ("d" | "x" | "X"), _) => trial.arg(format!("-{letter}")),
            Arg::Option("exclude", Some(pattern)) => trial.arg("-e").arg(pattern),
            _ => trial,
        };
    }
    let listing = trial.arg("--").args(call.operands()).bytes()?;
    let base = if resolve_through(&repo.cwd).starts_with(repo.top()) { &repo.cwd } else { repo.top() };
    for name in listing.lines().filter_map(|line| line.strip_prefix(b"Would remove ")) {
        call.found.reading.changes.push(removal(&base.join(unquoted(name)?)));
    }
    Ok(())
}

pub fn rm(call: &mut Call) -> Result<()> {
    call.understand_all_options()?;
    let (forced, cached) = (call.has("force"), call.has("cached"));
    if call.has("dry-run") || cached && !forced {
        return Ok(());
    }
    let Some(repo) = call.repo()?.filter(|repo| repo.work_tree.is_some()) else { return Ok(()) };
    let Some(paths) = call.pathspec(&call.operands())?.filter(|paths| !paths.is_empty()) else { return Ok(()) };
    let shadow = Shadow::new(&repo, Purpose::Reading)?;
    // Without `--force`, git itself refuses to lose what no commit holds.
    if forced {
        let files = if cached { Files::None } else { Files::All };
        Discard { paths: paths.clone(), files, ..Discard::everything(shadow.empty_tree()) }.judge(call, &shadow)?;
    }
    if cached {
        return Ok(());
    }
    for folder in super::nested::submodules(call, &shadow, &paths)? {
        call.repo_at(&folder)?.map_or(Ok(()), |inner| remove_checkout(call, &inner, forced))?;
    }
    remove_tracked(call, &shadow, &paths)
}

/// Reports the files that `git rm` takes as `rm` would, except those whose changes have been judged.
fn remove_tracked(call: &mut Call, shadow: &Shadow, paths: &[OsString]) -> Result<()> {
    let (helpers, workspace) = (call.scene.helpers, call.scene.workspace);
    let changed = status::changed(shadow, helpers, paths)?;
    let stopped = call.found.reading.effects.iter().filter(|effect| effect.need > Need::Pass);
    let judged: BTreeSet<_> = stopped.filter_map(Effect::file).map(|file| &file.path).collect();
    let is_protected =
        |path: &Path| Status::of(path).is_ok_and(|it| workspace.standing(path, &it) >= Standing::Protected);
    let mut files = BTreeSet::new();
    for entry in status::listed(shadow, helpers, paths)?.iter().filter(|entry| !entry.blob.is_submodule()) {
        let path = resolve(&shadow.repo.top().join(&entry.path));
        if !judged.contains(&path) && (!changed.contains_key(&entry.path) || is_protected(&path)) {
            files.insert(path);
        }
    }
    for folder in paths.iter().filter(|_| call.args.has("r")).map(|path| named(&shadow.repo.cwd.join(path))) {
        // A folder stays if anything untracked is in it.
        let goes = |found: walkdir::DirEntry| found.file_type().is_dir() || files.contains(found.path());
        let is_folder = Status::of(&folder).is_ok_and(|status| status.is_folder());
        if is_folder && walkdir::WalkDir::new(&folder).into_iter().all(|found| found.is_ok_and(goes)) {
            files.retain(|file| !file.starts_with(&folder));
            call.found.reading.changes.push(Change::Remove { path: folder, recursive: true });
        }
    }
    call.found.reading.changes.extend(files.into_iter().map(|path| Change::Remove { path, recursive: false }));
    Ok(())
}

pub fn mv(call: &mut Call) -> Result<()> {
    let operands = call.operands();
    if let Some((last, sources)) = operands.split_last().filter(|_| !call.has("dry-run")) {
        let target = call.setting.cwd.join(last);
        for from in sources.iter().map(|source| named(&call.setting.cwd.join(source))) {
            let to =
                named(&from.file_name().filter(|_| target.is_dir()).map_or(target.clone(), |name| target.join(name)));
            if call.has("force") || to.symlink_metadata().is_err() {
                call.found.reading.changes.push(Change::Move { from, to });
            }
        }
    }
    Ok(())
}

/// What goes with a checkout's folder. Without `forced`, git refuses unless only ignored files would.
pub fn remove_checkout(call: &mut Call, repo: &Repo, forced: bool) -> Result<()> {
    let (shadow, helpers) = (Shadow::new(repo, Purpose::Reading)?, call.scene.helpers);
    if !forced && !shadow.git(helpers, "status --porcelain --ignore-submodules=all")?.bytes()?.is_empty() {
        return Ok(());
    }
    let untracked = path_list(&shadow.git(helpers, "ls-files -z --others --directory")?.bytes()?, true)?;
    call.found.reading.changes.extend(untracked.iter().map(|name| removal(&repo.top().join(name))));
    for folder in super::nested::submodules(call, &shadow, &[])? {
        call.repo_at(&folder)?.map_or(Ok(()), |inner| remove_checkout(call, &inner, forced))?;
    }
    Discard { undo_all: false, ..Discard::everything(head_tree(call, &shadow)?) }.judge(call, &shadow)
}

pub fn worktree(call: &mut Call) -> Result<()> {
    let operands = call.operands();
    let replaced = call.args.value("B").filter(|_| call.verb() == "add");
    if replaced.is_none() && call.verb() != "remove" {
        return Ok(());
    }
    let Some(repo) = call.repo()? else { return Ok(()) };
    if let Some(branch) = replaced {
        let start = operands.get(2).copied().unwrap_or("HEAD".as_ref());
        return super::refs::set(call, &repo, &format!("refs/heads/{}", branch.display()), start, "commit");
    }
    let Some(named) = operands.get(1) else { return Ok(()) };
    let linked = fs::read_dir(repo.common.join("worktrees")).into_iter().flatten().flatten();
    let folders = linked.filter_map(|entry| Some(pointer(&entry.path().join("gitdir"), "")?.parent()?.to_owned()));
    // git takes the end of a path too, if only one work tree's ends so.
    let (by_end, others): (Vec<_>, Vec<_>) = folders.partition(|folder| folder.ends_with(named));
    let path = resolve_through(&call.setting.cwd.join(named));
    let folder =
        if by_end.len() == 1 { by_end.first() } else { by_end.iter().chain(&others).find(|folder| **folder == path) };
    let Some(folder) = folder.filter(|folder| folder.exists()) else { return Ok(()) };
    let inner = call.repo_at(folder)?.ok_or_else(|| anyhow!("{} is not a work tree", folder.display()))?;
    ensure!(inner.common == repo.common, "{} belongs to another repository", folder.display());
    if inner.branch.is_none() {
        let shadow = Shadow::new(&inner, Purpose::Reading)?;
        let before = Refs::read(&shadow, call.scene.helpers)?;
        before.judge(&before.with("HEAD", None), Need::Ask, call, &shadow)?;
    }
    call.found.reading.cover = Some(Cover::Folder(folder.clone()));
    remove_checkout(call, &inner, call.has("force"))
}
