//! Putting back what a saved entry holds.

mod files;
mod plan;

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::helper::Helpers;
use super::{git, sql};
use crate::model::{Line, Style, mask, text};
use crate::store::saved::{Attachment, Entry, Store};
use plan::Plan;

/// One tool's part of an entry. Undo runs outside any session, in the person's own environment.
pub trait Restore {
    /// What `restore` would do now, conflicts included. Changes nothing.
    fn describe(&self, helpers: &Helpers) -> Vec<Line>;

    /// Never overwrites newer work: on a conflict it hands the saved content over and says where.
    fn restore(&self, helpers: &Helpers) -> Result<Restored>;
}

#[derive(Default)]
pub struct Restored {
    pub lines: Vec<Line>,
    /// Something could not go back to its place.
    pub conflicts: bool,
}

impl Restored {
    fn fail(&mut self, error: &anyhow::Error) {
        self.lines.push(Line::new(Style::Warning, format!("{error:#}")));
        self.conflicts = true;
    }
}

fn restorer(entry: &Entry, Attachment { tool, data }: &Attachment) -> Result<Box<dyn Restore>> {
    match tool.as_str() {
        "git" => git::restorer(entry, data),
        "sql" => sql::restorer(entry, data),
        _ => bail!("this askfirst cannot restore what {tool} saved; upgrade it"),
    }
}

fn printable(lines: Vec<Line>) -> Vec<Line> {
    lines.into_iter().map(|line| Line::new(line.style, text::escape(mask::secrets(&line.text)))).collect()
}

/// What an entry holds, in a few words.
pub fn contents(entry: &Entry) -> String {
    let files: HashSet<_> = entry.files.iter().filter(|file| file.copy.is_some()).map(|file| &file.path).collect();
    let mut parts = Vec::from_iter(match files.iter().next() {
        Some(only) if files.len() == 1 => Some(text::escape(only)),
        Some(_) => Some(text::count(files.len(), "file")),
        None => None,
    });
    parts.extend((!entry.moves.is_empty()).then(|| text::count(entry.moves.len(), "move")));
    parts.extend(entry.attachments.iter().map(|attachment| format!("{} data", text::escape(&attachment.tool))));
    parts.dedup();
    if parts.is_empty() { text::count(entry.files.len(), "folder") } else { parts.join(", ") }
}

/// Masked and escaped.
pub fn describe(entry: &Entry, helpers: &Helpers) -> Vec<Line> {
    let mut lines = Plan::of(entry).describe();
    for attachment in entry.attachments.iter().rev() {
        match restorer(entry, attachment) {
            Ok(part) => lines.extend(part.describe(helpers)),
            Err(error) => lines.push(Line::new(Style::Warning, format!("{error:#}"))),
        }
    }
    printable(lines)
}

/// One part's failure does not keep the others from being put back. The lines are masked and escaped.
pub fn restore(store: &Store, entry: &Entry, helpers: &Helpers) -> Result<Restored> {
    let mut all = files::restore(store, entry)?;
    for attachment in entry.attachments.iter().rev() {
        match restorer(entry, attachment).and_then(|part| part.restore(helpers)) {
            Ok(Restored { lines, conflicts }) => {
                all.lines.extend(lines);
                all.conflicts |= conflicts;
            }
            Err(error) => all.fail(&error),
        }
    }
    if !all.conflicts {
        entry.mark_undone();
    }
    Ok(Restored { lines: printable(all.lines), ..all })
}
