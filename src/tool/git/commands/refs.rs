//! Subcommands that move or delete refs. Most are tried out on a copy of the refs.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, bail};

use crate::model::{Door, Need, Standing};
use crate::sys::status::Status;
use crate::tool::Cover;
use crate::tool::args::Arg;
use crate::tool::git::call::{Call, records};
use crate::tool::git::loss::refs::{Refs, rehearse};
use crate::tool::git::repo::Repo;
use crate::tool::git::shadow::{Purpose, Shadow};

/// Runs the command itself in the shadow. It must be one that writes only refs and starts nothing.
fn rehearse_as_typed(call: &mut Call, input: &[u8]) -> Result<()> {
    let Some(repo) = call.repo()? else { return Ok(()) };
    let (helpers, name, typed) = (call.scene.helpers, call.name, call.typed);
    // It may fail for one ref and still change another.
    rehearse(
        call,
        &repo,
        |_| true,
        |shadow| shadow.git(helpers, name)?.args(typed).input([input], "").output().map(drop),
    )
}

/// Judges pointing a ref at what a revision names.
pub fn set(call: &mut Call, repo: &Repo, name: &str, revision: &OsStr, kind: &str) -> Result<()> {
    let shadow = Shadow::new(repo, Purpose::Reading)?;
    let before = Refs::read(&shadow, call.scene.helpers)?;
    match shadow.resolve(call.scene.helpers, revision, kind)? {
        None if call.earlier().is_empty() => Ok(()),
        target => before.judge(&before.with(name, target), Need::Ask, call, &shadow),
    }
}

pub fn branch(call: &mut Call) -> Result<()> {
    if call.args.last_of(&["D", "M", "C", "force", "delete"]).is_none() || call.has("edit-description") {
        return Ok(());
    }
    let Some(repo) = call.repo()? else { return Ok(()) };
    let (helpers, typed) = (call.scene.helpers, call.typed);
    // An earlier command may leave the branch that git would now refuse to touch.
    let leaves = call.comes_after(&["checkout", "switch", "worktree"]);
    let (deletes, operands) = (call.has("D") || call.has("delete"), call.operands());
    let is_from_head = |start: &&OsStr| start.as_encoded_bytes().starts_with(b"HEAD") || *start == "@";
    if let Some(name) = operands.first().filter(|_| leaves && !deletes && operands.get(1).is_none_or(is_from_head)) {
        // Where HEAD will be is not known, so all that only this branch has may go.
        let shadow = Shadow::new(&repo, Purpose::Reading)?;
        let before = Refs::read(&shadow, helpers)?;
        return before.judge(&before.with(&format!("refs/heads/{}", name.display()), None), Need::Ask, call, &shadow);
    }
    rehearse(
        call,
        &repo,
        |_| true,
        |shadow| {
            if leaves {
                shadow.leave_branches(helpers)?;
            }
            shadow.git(helpers, "branch")?.args(typed).output().map(drop)
        },
    )
}

pub fn tag(call: &mut Call) -> Result<()> {
    if call.has("delete") {
        return rehearse_as_typed(call, b"");
    }
    let operands = call.operands();
    let Some(name) = operands.first().filter(|_| call.has("force")) else { return Ok(()) };
    let Some(repo) = call.repo()? else { return Ok(()) };
    let target = operands.get(1).copied().unwrap_or("HEAD".as_ref());
    set(call, &repo, &format!("refs/tags/{}", name.display()), target, "object")
}

pub fn update_ref(call: &mut Call) -> Result<()> {
    let input = if call.has("stdin") { call.input()? } else { Some(Vec::new()) };
    input.map_or(Ok(()), |input| rehearse_as_typed(call, &input))
}

pub fn symbolic_ref(call: &mut Call) -> Result<()> {
    if call.operands().len() < 2 { Ok(()) } else { rehearse_as_typed(call, b"") }
}

pub fn stash(call: &mut Call) -> Result<()> {
    let verb = if matches!(call.args.0.first(), Some(Arg::Operand(_))) { call.verb() } else { "push" };
    match verb {
        "drop" | "clear" => {
            if call.comes_after(&["stash push"]) {
                bail!("it would drop what an earlier command of the same line stashes");
            }
            rehearse_as_typed(call, b"")
        }
        "push" | "save" if call.has("all") => call.cover(Cover::Folder).and_then(|()| note_stashed(call)),
        "push" | "save" if call.scene.door != Door::Kernel => note_stashed(call),
        _ => Ok(()),
    }
}

/// Files that no commit holds come back from a stash newly born. Only the kernel door sees them go,
/// and not in a folder that is covered as a whole.
fn note_stashed(call: &Call) -> Result<()> {
    let Some(repo) = call.repo()?.filter(|repo| repo.work_tree.is_some()) else { return Ok(()) };
    let others: &[&str] = match () {
        () if call.has("all") => &["-uall", "--ignored"],
        () if call.has("include-untracked") => &["-uall"],
        () => &["-uno"],
    };
    let (shadow, workspace) = (Shadow::new(&repo, Purpose::Reading)?, call.scene.workspace);
    let listing = shadow.git(call.scene.helpers, "status --porcelain -z --no-renames --ignore-submodules=all")?;
    for record in records(&listing.args(others).bytes()?) {
        let [b'A' | b'?' | b'!', _, _, name @ ..] = record else { continue };
        let path = repo.top().join(OsStr::from_bytes(name));
        if Status::of(&path)
            .is_ok_and(|it| !matches!(workspace.standing(&path, &it), Standing::New | Standing::Disposable))
        {
            workspace.note_taken(&path);
        }
    }
    Ok(())
}

pub fn remote(call: &mut Call) -> Result<()> {
    match call.verb() {
        "remove" | "rm" => rehearse_as_typed(call, b""),
        "update" | "prune" => super::fetch::fetch(call),
        _ => Ok(()),
    }
}
