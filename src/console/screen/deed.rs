//! The work that the console hands to other threads, and what comes back.

use std::collections::HashSet;

use anyhow::{Context, Result};

use super::item::{Item, Tab};
use super::page::Page;
use super::pages;
use crate::console::board::Open;
use crate::model::Answer;
use crate::policy::lessons::{self, promote::Proposal};
use crate::policy::{Policy, Sources};
use crate::store::log::{Event, Reader};
use crate::store::saved::{Entry, Store};
use crate::sys::dirs::Dirs;
use crate::tool::helper::Helpers;
use crate::tool::undo;

/// History is what the end of the log holds, however long the log is.
const HISTORY_BYTES: u64 = 4 << 20;
const HISTORY_ITEMS: usize = 200;

/// Something that is done only once the person has confirmed it.
pub enum Deed {
    Answer(Open, Answer),
    Undo(String),
    Promote(Box<Proposal>),
}

pub enum Done {
    Said(String),
    Listed(Tab, Vec<Item>),
    Proposed { deed: Deed, question: String, page: Page },
    Reported(Page),
}

/// The last that happened to each request or silent save, newest first.
pub fn history(dirs: &Dirs) -> Result<Done> {
    use Event::{Allowed, Approved, Denied, Expired, Refused, Saved, Undone};
    let saved: HashSet<String> =
        store(dirs).entries()?.into_iter().filter(|entry| !entry.is_undone()).map(|entry| entry.label.id).collect();
    let (log, mut seen, mut items) = (Reader::open(dirs)?, HashSet::new(), Vec::new());
    for record in log.newest_first(HISTORY_BYTES, &[Approved, Denied, Expired, Refused, Allowed, Saved, Undone]) {
        let record = record?;
        if !record.id.is_empty() && seen.insert(record.id.clone()) {
            let can_undo = saved.contains(&record.id);
            items.push(Item::Past { record: record.into(), can_undo });
        }
        if items.len() == HISTORY_ITEMS {
            break;
        }
    }
    Ok(Done::Listed(Tab::History, items))
}

pub fn lessons(dirs: &Dirs) -> Result<Done> {
    let lessons = lessons::current(dirs)?.into_iter().map(|lesson| Item::Lesson(lesson.into()));
    Ok(Done::Listed(Tab::Lessons, lessons.collect()))
}

fn store(dirs: &Dirs) -> Store {
    let policy = Policy::load(&Sources::find(dirs, &dirs.home, None));
    Store::new(dirs, policy.map(|policy| policy.settings.undo).unwrap_or_default())
}

fn entry(store: &Store, id: &str) -> Result<(Entry, Helpers)> {
    let entry = store.entry(id)?.with_context(|| format!("nothing is saved for {id}"))?;
    let helpers = undo::helpers(&entry);
    Ok((entry, helpers))
}

pub fn propose_undo(dirs: &Dirs, id: String) -> Result<Done> {
    let (entry, helpers) = entry(&store(dirs), &id)?;
    let page = pages::report(format!("undo {id}"), &undo::describe(&entry, &helpers));
    Ok(Done::Proposed { question: format!("Undo {id}?"), deed: Deed::Undo(id), page })
}

pub fn undo(dirs: &Dirs, id: &str) -> Result<Done> {
    let store = store(dirs);
    let (entry, helpers) = entry(&store, id)?;
    let restored = undo::restore(&store, &entry, &helpers)?;
    let outcome = if restored.conflicts { "undone in part" } else { "undone" };
    Ok(Done::Reported(pages::report(format!("{id} {outcome}"), &restored.lines)))
}

pub fn propose_rule(proposal: Proposal) -> Done {
    let page = pages::report("promote to a rule", &proposal.lines);
    Done::Proposed { question: proposal.question(), deed: Deed::Promote(proposal.into()), page }
}
