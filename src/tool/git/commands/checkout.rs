//! Subcommands that write the index or tracked files from somewhere else.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::sync::Arc;

use anyhow::{Result, bail};

use crate::model::{Change, Content, Door, Need, Write};
use crate::tool::args::Arg;
use crate::tool::git::call::{Call, path_list};
use crate::tool::git::loss::discard::{Discard, Files};
use crate::tool::git::loss::refs::Refs;
use crate::tool::git::shadow::{Purpose, Shadow};

fn open(call: &Call) -> Result<Option<Arc<Shadow>>> {
    let repo = call.repo()?.filter(|repo| repo.work_tree.is_some());
    repo.map(|repo| Shadow::new(&repo, Purpose::Reading)).transpose()
}

pub fn head_tree(call: &Call, shadow: &Shadow) -> Result<String> {
    Ok(shadow.resolve(call.scene.helpers, "HEAD".as_ref(), "tree")?.unwrap_or_else(|| shadow.empty_tree()))
}

/// The tree or commit that a word names, with the spellings that only these commands know.
fn resolve(call: &Call, shadow: &Shadow, word: &OsStr, kind: &str) -> Result<Option<String>> {
    let helpers = call.scene.helpers;
    match word.to_str().and_then(|word| word.split_once("...")) {
        Some(sides) if !word.as_encoded_bytes().contains(&b':') => {
            let sides = [sides.0, sides.1].map(|side| if side.is_empty() { "HEAD" } else { side });
            Ok(shadow.git(helpers, "merge-base --end-of-options")?.args(sides).lines().unwrap_or_default().pop())
        }
        _ => shadow.resolve(helpers, if word == "-" { "@{-1}".as_ref() } else { word }, kind),
    }
}

/// Where a branch that only a remote has would start.
fn guess(call: &Call, shadow: &Shadow, name: &OsStr) -> Result<Option<String>> {
    if name.as_encoded_bytes().iter().any(|byte| b"*?[".contains(byte)) {
        return Ok(None);
    }
    let pattern = format!("refs/remotes/*/{}", name.display());
    let found =
        shadow.git(call.scene.helpers, "for-each-ref --format=%(objectname):%(refname)")?.arg(pattern).lines()?;
    let found: Vec<_> = found.iter().filter_map(|line| line.split_once(":refs/remotes/")?.into()).collect();
    let exact = || {
        found.iter().filter_map(|(id, rest)| Some((*id, rest.split_once('/').filter(|(_, branch)| name == *branch)?.0)))
    };
    let preferred = shadow.repo.config.get("checkout.defaultremote");
    let chosen = exact().find(|(_, remote)| Some(*remote) == preferred.as_deref()).or(exact().next());
    Ok(chosen.map(|(id, _)| id.to_owned()))
}

/// Splits `[REVISION] [--] [PATH...]`. Without `--`, the first word is a revision if it names one.
fn revision_and_paths<'a>(call: &Call<'a>, shadow: &Shadow) -> Result<(Option<&'a OsStr>, Vec<&'a OsStr>)> {
    let mut operands = call.operands();
    let before = call.args.0.iter().take_while(|arg| **arg != Arg::Separator);
    let is_revision = match operands.first() {
        None => false,
        Some(_) if call.args.0.contains(&Arg::Separator) => {
            before.into_iter().any(|arg| matches!(arg, Arg::Operand(_)))
        }
        Some(first) if resolve(call, shadow, first, "tree")?.is_some() => true,
        Some(first) => {
            let is_file = shadow.repo.cwd.join(first).symlink_metadata().is_ok();
            call.name == "checkout" && operands.len() == 1 && !is_file && guess(call, shadow, first)?.is_some()
        }
    };
    Ok((is_revision.then(|| operands.remove(0)), operands))
}

/// An earlier command of the same line may make the revision. If none does, git will refuse.
fn unresolved(call: &Call, shadow: &Shadow) -> Result<Option<String>> {
    (!call.earlier().is_empty()).then(|| head_tree(call, shadow)).transpose()
}

fn tree_of(call: &Call, shadow: &Shadow, revision: Option<&OsStr>) -> Result<Option<String>> {
    let Some(revision) = revision else { return head_tree(call, shadow).map(Some) };
    resolve(call, shadow, revision, "tree")?.map_or_else(|| unresolved(call, shadow), |tree| Ok(Some(tree)))
}

fn recurses(call: &Call, shadow: &Shadow) -> bool {
    let refused = call.args.0.contains(&Arg::Negated("recurse-submodules"));
    call.has("recurse-submodules") || (shadow.repo.config.is_on("submodule.recurse") && !refused)
}

pub fn reset(call: &mut Call) -> Result<()> {
    call.understand_all_options()?;
    let Some(repo) = call.repo()? else { return Ok(()) };
    let shadow = Shadow::new(&repo, Purpose::Reading)?;
    let (revision, paths) = revision_and_paths(call, &shadow)?;
    let Some(paths) = call.pathspec(&paths)? else { return Ok(()) };
    let Some(tree) = tree_of(call, &shadow, revision)? else { return Ok(()) };
    let mode = call.args.last_of(&["soft", "mixed", "hard", "merge", "keep"]).unwrap_or("mixed");
    let files = match mode {
        "hard" => Files::All,
        "merge" => Files::Staged,
        "keep" => Files::Ignored,
        _ => Files::None,
    };
    if let Some(revision) = revision.filter(|revision| paths.is_empty() && !call.has("patch") && *revision != "HEAD") {
        if files != Files::None && call.comes_after(&["checkout", "switch"]) {
            bail!("which commits it would drop depends on the branch that an earlier command switches to");
        }
        let before = Refs::read(&shadow, call.scene.helpers)?;
        if let Some(commit) = resolve(call, &shadow, revision, "commit")? {
            // Otherwise the commits' changes stay in the files, as after an amend.
            let most = if files == Files::None { Need::Save } else { Need::Ask };
            let after = before.with(before.checked_out.as_deref().unwrap_or("HEAD"), Some(commit));
            before.judge(&after, most, call, &shadow)?;
        }
    }
    if mode == "soft" || repo.work_tree.is_none() || (files != Files::None && !paths.is_empty()) {
        return Ok(());
    }
    Discard { paths, files, submodules: recurses(call, &shadow), ..Discard::everything(tree) }.judge(call, &shadow)
}

pub fn checkout(call: &mut Call) -> Result<()> {
    call.understand_all_options()?;
    let creates = ["b", "B", "orphan"].iter().any(|option| call.has(option));
    if creates || only_names_a_branch(call)? {
        return switch_to(call, call.operands().first().copied());
    }
    let Some(shadow) = open(call)? else { return Ok(()) };
    let (revision, paths) = revision_and_paths(call, &shadow)?;
    let Some(paths) = call.pathspec(&paths)? else { return Ok(()) };
    if paths.is_empty() && !call.has("patch") {
        return switch_to(call, revision);
    }
    let source = match revision {
        None => None,
        Some(_) => match tree_of(call, &shadow, revision)? {
            None => return Ok(()),
            tree => tree,
        },
    };
    let overlay = !call.args.0.contains(&Arg::Negated("overlay")) && !call.has("patch");
    let (index, submodules) = (source.is_some(), recurses(call, &shadow));
    Discard { source, paths, index, overlay, submodules, ..Discard::edits() }.judge(call, &shadow)
}

/// Spares the most common checkout a subprocess.
fn only_names_a_branch(call: &Call) -> Result<bool> {
    let [Arg::Operand(name)] = &call.args.0[..] else { return Ok(false) };
    let is_plain = gix::validate::reference::name_partial(name.as_encoded_bytes().into()).is_ok();
    Ok(is_plain && call.repo()?.is_some_and(|repo| repo.common.join("refs/heads").join(name).is_file()))
}

pub fn switch(call: &mut Call) -> Result<()> {
    call.understand_all_options()?;
    switch_to(call, call.operands().first().copied())
}

/// How a switch or merge treats files, if that needs looking at. git overwrites ignored files
/// without a word; the kernel door sees that for itself.
fn careful(call: &Call) -> Option<Files> {
    let spares_ignored = call.args.0.contains(&Arg::Negated("overwrite-ignore"));
    (call.scene.door != Door::Kernel && !spares_ignored).then_some(Files::Ignored)
}

fn switch_to(call: &mut Call, start: Option<&OsStr>) -> Result<()> {
    let Some(repo) = call.repo()?.filter(|repo| repo.work_tree.is_some()) else { return Ok(()) };
    let forced = call.has("force") || call.has("discard-changes");
    let files = if forced || call.has("merge") { Some(Files::All) } else { start.and(careful(call)) };
    let replaced = call.args.value("B").or(call.args.value("force-create"));
    let empties = call.name == "switch" && call.has("orphan");
    let may_strand = repo.branch.is_none() && (start.is_some() || call.has("orphan")) && !repo.is_interrupted();
    if files.is_none() && replaced.is_none() && !may_strand {
        return Ok(());
    }
    let shadow = Shadow::new(&repo, Purpose::Reading)?;
    let word = start.unwrap_or("HEAD".as_ref());
    let commit =
        resolve(call, &shadow, word, "commit")?.map_or_else(|| guess(call, &shadow, word), |id| Ok(Some(id)))?;
    let mut whole = false;
    if replaced.is_some() || may_strand {
        let before = Refs::read(&shadow, call.scene.helpers)?;
        let mut after = before.with("HEAD", commit.clone().filter(|_| !call.has("orphan")));
        if let Some(branch) = replaced.map(|name| format!("refs/heads/{}", name.display())) {
            whole = before.checked_out.as_ref() == Some(&branch);
            after = after.with(&branch, commit.clone());
        }
        if commit.is_some() || !call.earlier().is_empty() {
            before.judge(&after, Need::Ask, call, &shadow)?;
        }
    }
    let source = if empties {
        Some(shadow.empty_tree())
    } else {
        commit.map_or_else(|| unresolved(call, &shadow), |id| Ok(Some(id)))?
    };
    let Some((files, source)) = files.zip(source) else { return Ok(()) };
    // A merge keeps the edits, but not in a form that they can always be picked out of.
    let most = if call.has("merge") && !forced { Need::Save } else { Need::Ask };
    let (index, submodules) = (files == Files::All, forced && recurses(call, &shadow));
    Discard { files, index, most, submodules, undo_all: whole, ..Discard::everything(source) }.judge(call, &shadow)
}

pub fn restore(call: &mut Call) -> Result<()> {
    call.understand_all_options()?;
    let Some(shadow) = open(call)? else { return Ok(()) };
    let Some(paths) = call.pathspec(&call.operands())? else { return Ok(()) };
    let (index, revision) = (call.has("staged"), call.args.value("source"));
    let source = if index || revision.is_some() { Some(tree_of(call, &shadow, revision)?) } else { None };
    if source == Some(None) || (paths.is_empty() && !call.has("patch")) {
        return Ok(());
    }
    let files = if index && !call.has("worktree") { Files::None } else { Files::All };
    let (overlay, submodules) = (call.has("overlay"), recurses(call, &shadow));
    Discard { source: source.flatten(), paths, index, files, overlay, submodules, ..Discard::edits() }
        .judge(call, &shadow)
}

pub fn read_tree(call: &mut Call) -> Result<()> {
    let operands = call.operands();
    let only_adds = call.has("prefix") || (call.has("m") && operands.len() > 1);
    let writes_elsewhere = call.has("index-output") || call.setting.var("GIT_INDEX_FILE").is_some();
    if call.has("dry-run") || only_adds || (writes_elsewhere && !call.has("u")) {
        return Ok(());
    }
    let Some(shadow) = open(call)? else { return Ok(()) };
    let tree = match operands.last() {
        Some(last) => tree_of(call, &shadow, Some(last))?,
        None => Some(shadow.empty_tree()),
    };
    let files = match (call.has("u"), call.has("reset")) {
        (false, _) => Files::None,
        (true, false) => Files::Staged,
        (true, true) => Files::All,
    };
    tree.map_or(Ok(()), |tree| Discard { files, ..Discard::everything(tree) }.judge(call, &shadow))
}

pub fn checkout_index(call: &mut Call) -> Result<()> {
    if !call.has("force") || call.has("temp") {
        return Ok(());
    }
    let Some(shadow) = open(call)? else { return Ok(()) };
    let mut names: Vec<_> = call.operands().into_iter().map(OsString::from).collect();
    if call.has("stdin") {
        let Some(input) = call.input()? else { return Ok(()) };
        names = path_list(&input, call.has("z"))?;
    }
    let literal = |name: OsString| [":(literal)".as_ref(), name.as_os_str()].join("".as_ref());
    let paths: Vec<_> = if call.has("all") { vec![".".into()] } else { names.into_iter().map(literal).collect() };
    match call.args.value("prefix").filter(|prefix| !prefix.is_empty()) {
        _ if paths.is_empty() => Ok(()),
        None => Discard { paths, ..Discard::edits() }.judge(call, &shadow),
        Some(prefix) => {
            let listing =
                shadow.git(call.scene.helpers, "ls-files -z --full-name --")?.args(paths).at(&shadow.repo.cwd);
            for name in path_list(&listing.bytes()?, true)? {
                let path = crate::sys::path::resolve(&shadow.repo.top().join([prefix, &name].join("".as_ref())));
                call.found.reading.changes.push(Change::Write { path, how: Write::Replace, content: Content::Unknown });
            }
            Ok(())
        }
    }
}

/// `git diff | git apply -R` discards edits, and which ones only the patch says.
pub fn apply(call: &mut Call) -> Result<()> {
    if !call.has("reverse") || call.has("check") || call.has("cached") {
        return Ok(());
    }
    open(call)?.map_or(Ok(()), |shadow| Discard { most: Need::Save, ..Discard::edits() }.judge(call, &shadow))
}

/// merge, and giving up on a merge, rebase, cherry-pick, revert or am.
pub fn merge(call: &mut Call) -> Result<()> {
    let gives_up = call.has("abort") || call.has("skip");
    let merged = call.operands().last().copied().filter(|_| call.name == "merge" && careful(call).is_some());
    if !gives_up && merged.is_none() {
        return Ok(());
    }
    let Some(shadow) = open(call)?.filter(|shadow| shadow.repo.is_interrupted() == gives_up) else { return Ok(()) };
    let noted = |name: &str| fs::read_to_string(shadow.repo.git_dir.join(name)).ok();
    let original = ["rebase-merge/orig-head", "rebase-apply/orig-head", "sequencer/head"].into_iter().find_map(noted);
    let original =
        original.as_deref().map(|id| OsStr::new(id.trim())).filter(|_| call.has("abort") && call.name != "merge");
    let Some(tree) = tree_of(call, &shadow, merged.or(original))? else { return Ok(()) };
    let files = match call.name {
        _ if !gives_up => Files::Ignored,
        "rebase" => Files::All,
        _ => Files::Staged,
    };
    Discard { files, index: gives_up, undo_all: false, ..Discard::everything(tree) }.judge(call, &shadow)
}
