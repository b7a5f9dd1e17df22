//! Listing commits, and packing them for the undo store.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use anyhow::Result;

use crate::model::{DryRun, Style, Undo, text};
use crate::store::saved::Saving;
use crate::tool::Scene;
use crate::tool::git::shadow::{Git, Shadow};
use crate::tool::helper::Helpers;

const MOST_SHOWN: usize = 50;

#[derive(Clone)]
pub struct Commit {
    pub id: String,
    /// Seconds since 1970.
    pub time: i64,
    author: String,
    subject: String,
}

impl Commit {
    pub fn is_part_of_a_stash(&self) -> bool {
        ["WIP on ", "On ", "index on ", "untracked files on "].iter().any(|start| self.subject.starts_with(start))
            && self.subject.contains(": ")
    }
}

pub fn abbreviated(id: &str) -> &str {
    id.get(..8).unwrap_or(id)
}

/// The objects that `tips` lead to and `kept` do not.
pub struct Span {
    pub tips: Vec<String>,
    pub kept: Vec<String>,
    /// A dry-run has said that they will not be saved.
    is_given_up: AtomicBool,
}

fn over<'a>(git: Git<'a>, tips: &[String], kept: &[String]) -> Git<'a> {
    git.input(tips, "\n").input(kept.iter().map(|id| format!("^{id}")), "\n")
}

/// The commits that `tips` lead to and `kept` do not, newest first.
pub fn between(shadow: &Shadow, helpers: &Helpers, tips: &[String], kept: &[String]) -> Result<Vec<Commit>> {
    if tips.is_empty() {
        return Ok(Vec::new());
    }
    let git = shadow.git(helpers, "rev-list --format=+%H%x00%ct%x00%an%x00%s --stdin")?;
    let parse = |line: &String| {
        let mut fields = line.splitn(4, '\0').map(str::to_owned);
        Some(Commit {
            id: fields.next()?,
            time: fields.next()?.parse().ok()?,
            author: fields.next()?,
            subject: fields.next()?,
        })
    };
    Ok(over(git, tips, kept).lines_starting("+")?.iter().filter_map(parse).collect())
}

/// Those of the ids that are objects here.
pub fn present(
    shadow: &Shadow,
    helpers: &Helpers,
    ids: impl IntoIterator<Item = impl AsRef<[u8]>>,
) -> Result<Vec<String>> {
    shadow.git(helpers, "cat-file --batch-check=+%(objectname)")?.input(ids, "\n").lines_starting("+")
}

pub fn list(dry_run: &mut DryRun, commits: &[Commit]) {
    for commit in commits.iter().take(MOST_SHOWN) {
        let subject = text::shortened(&commit.subject, 100);
        dry_run.push(Style::Detail, format!("{} {subject} ({})", abbreviated(&commit.id), commit.author));
    }
    if commits.len() > MOST_SHOWN {
        dry_run.push(Style::Detail, format!("... {} more", commits.len() - MOST_SHOWN));
    }
}

impl Span {
    pub fn new(tips: Vec<String>, kept: Vec<String>) -> Self {
        Self { tips, kept, is_given_up: AtomicBool::new(false) }
    }

    /// `note` if the objects fit in the undo store.
    pub fn promise(&self, shadow: &Shadow, scene: &Scene, note: &str) -> Undo {
        let size = || -> Result<u64> {
            let git = shadow.git(scene.helpers, "rev-list --objects --disk-usage --stdin")?;
            Ok(over(git, &self.tips, &self.kept).lines()?.concat().parse()?)
        };
        let promise = match size() {
            Ok(size) if size < (scene.room)() => Undo::Yes(note.to_owned()),
            Ok(size) => Undo::No(format!("{} of git objects do not fit in the undo store", text::size(size))),
            Err(error) => Undo::No(format!("the commits cannot be read ({error:#})")),
        };
        self.is_given_up.store(!promise.is_promised(), Relaxed);
        promise
    }

    /// Returns the pack's name in the entry, or None where `promise` said that there would be none.
    pub fn save(&self, shadow: &Shadow, scene: &Scene, saving: &mut Saving) -> Result<Option<String>> {
        if self.tips.is_empty() || self.is_given_up.load(Relaxed) {
            return Ok(None);
        }
        let (name, mut file) = saving.create()?;
        let git = shadow.git(scene.helpers, "pack-objects --quiet --revs --stdout")?;
        over(git, &self.tips, &self.kept).write_to(&mut file)?;
        Ok(Some(name))
    }
}
