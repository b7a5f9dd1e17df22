//! Showing and saving uncommitted content that would be lost.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use gix::bstr::ByteSlice;

use super::commits::Span;
use super::status::{self, id_of};
use crate::model::text::{count, escape};
use crate::model::{DryRun, Effect, Style};
use crate::store::saved::Saving;
use crate::tool::git::shadow::Shadow;
use crate::tool::git::undo::{IndexChange, Saved};
use crate::tool::{Preview, Scene, files};

const MOST_DIFFED: usize = 20;
const MOST_LISTED: usize = 200;
const MOST_BYTES: usize = 1 << 20;

pub struct Lost {
    pub path: OsString,
    pub id: String,
    /// Otherwise only the index has it.
    pub in_file: bool,
    /// The content that takes its place.
    pub target: Option<String>,
}

pub struct Discarded {
    pub shadow: Arc<Shadow>,
    pub lost: Vec<Lost>,
    pub effects: Vec<Effect>,
    pub index: Vec<IndexChange>,
    /// The staged content that no commit holds.
    pub staged: Span,
    /// The user picks hunks, so this is the most that can go.
    pub by_choice: bool,
}

/// Content that is None is too large or unreadable.
fn show_diff(dry_run: &mut DryRun, before: Option<&[u8]>, after: Option<&[u8]>) {
    let Some((before, after)) = before.zip(after) else {
        return dry_run.push(Style::Detail, "(too large to show)");
    };
    // git may convert line ends between the two.
    let lines = files::preview::diff::lines(&before.replace("\r\n", "\n"), &after.replace("\r\n", "\n"));
    for line in lines {
        match (line.style, dry_run.lines.last_mut()) {
            (Style::Plain, Some(head)) => head.text = format!("{}: {}", head.text, line.text),
            (Style::Header, _) => dry_run.push(Style::Detail, line.text),
            _ => dry_run.lines.push(line),
        }
    }
}

/// A blob's content, which is empty where there is no blob.
fn side<'a>(blobs: &'a BTreeMap<String, Vec<u8>>, id: Option<&str>) -> Option<&'a [u8]> {
    id.map_or(Some(&[]), |id| blobs.get(id).map(Vec::as_slice))
}

fn read_file(path: &Path) -> Option<Vec<u8>> {
    let metadata = path.symlink_metadata().ok()?;
    match metadata.is_symlink() {
        true => Some(fs::read_link(path).ok()?.into_os_string().into_vec()),
        false => (metadata.is_file() && metadata.len() <= MOST_BYTES as u64).then(|| fs::read(path).ok())?,
    }
}

/// Heads each file, and lets `diff` show the first few that hold no secrets.
fn show_files<T>(
    dry_run: &mut DryRun,
    scene: &Scene,
    top: &Path,
    files: &[T],
    head: impl Fn(&T) -> (&OsString, &str),
    diff: impl Fn(&mut DryRun, &T),
) {
    for (number, file) in files.iter().enumerate().take(MOST_LISTED) {
        let (path, note) = head(file);
        dry_run.push(Style::Header, format!("{}{note}", escape(path)));
        if scene.workspace.is_secret(&top.join(path)) {
            dry_run.push(Style::Detail, "(holds secrets, so not shown)");
        } else if number < MOST_DIFFED {
            diff(dry_run, file);
        }
    }
    if files.len() > MOST_LISTED {
        dry_run.push(Style::Detail, format!("... {}", count(files.len() - MOST_LISTED, "more file")));
    }
}

/// Shows what dropping a stash takes away.
pub fn show_stash(dry_run: &mut DryRun, shadow: &Shadow, scene: &Scene, stash: &str) {
    let changes = status::stashed(shadow, scene.helpers, stash).unwrap_or_default();
    let ids = changes.iter().take(MOST_DIFFED).flat_map(|change| [id_of(&change.old), id_of(&change.new)]).flatten();
    let blobs = status::contents(shadow, scene.helpers, &ids.collect::<Vec<_>>(), MOST_BYTES).unwrap_or_default();
    show_files(
        dry_run,
        scene,
        shadow.repo.top(),
        &changes,
        |change| (&change.path, ""),
        |dry_run, change| {
            show_diff(dry_run, side(&blobs, id_of(&change.new)), side(&blobs, id_of(&change.old)));
        },
    );
}

impl Preview for Discarded {
    fn dry_run(&self, scene: &Scene) -> DryRun {
        let (mut dry_run, top) = (DryRun::default(), self.shadow.repo.top());
        if self.lost.is_empty() {
            return dry_run;
        }
        let number = count(self.lost.iter().map(|lost| &lost.path).collect::<BTreeSet<_>>().len(), "file");
        let deed = format!("discard uncommitted changes in {number}");
        let place = if top == scene.workspace.project { String::new() } else { format!(" of {}", escape(top)) };
        let limit = if self.by_choice { ", as far as hunks are picked" } else { "" };
        dry_run.push(Style::Plain, format!("would {deed}{place}{limit}"));
        let ids = self
            .lost
            .iter()
            .take(MOST_DIFFED)
            .flat_map(|lost| [Some(&*lost.id).filter(|_| !lost.in_file), lost.target.as_deref()]);
        let blobs = status::contents(&self.shadow, scene.helpers, &ids.flatten().collect::<Vec<_>>(), MOST_BYTES)
            .unwrap_or_default();
        fn head(lost: &Lost) -> (&OsString, &str) {
            match (lost.in_file, &lost.target) {
                (false, _) => (&lost.path, " (as staged)"),
                (true, None) => (&lost.path, " (would be deleted)"),
                (true, Some(_)) => (&lost.path, ""),
            }
        }
        show_files(&mut dry_run, scene, top, &self.lost, head, |dry_run, lost| {
            let now = if lost.in_file { read_file(&top.join(&lost.path)) } else { blobs.get(&lost.id).cloned() };
            show_diff(dry_run, now.as_deref(), side(&blobs, lost.target.as_deref()));
        });
        super::summarize(&mut dry_run, &[deed]);
        dry_run.bound_to = self.lost.iter().map(|lost| format!("{} {}", escape(&lost.path), lost.id)).collect();
        dry_run.undo = files::save::promise(&self.effects, scene);
        if self.lost.iter().any(|lost| !lost.in_file) {
            dry_run.undo =
                dry_run.undo.and(self.staged.promise(&self.shadow, scene, "the staged content is saved first"));
        }
        dry_run
    }

    fn save(&self, scene: &Scene, saving: &mut Saving) -> Result<()> {
        if self.index.is_empty() {
            return Ok(());
        }
        let pack = self.staged.save(&self.shadow, scene, saving)?;
        Saved { pack, index: self.index.clone(), ..Saved::of(&self.shadow.repo) }.attach(saving)
    }
}
