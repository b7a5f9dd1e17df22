//! Refs before and after a command, and the commits and stashes that fall between.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;

use super::commits::{self, Commit, Span, abbreviated};
use super::status;
use crate::model::text::count;
use crate::model::{DryRun, Need, Style};
use crate::store::saved::Saving;
use crate::tool::git::call::Call;
use crate::tool::git::repo::{Repo, described};
use crate::tool::git::shadow::{Purpose, Shadow};
use crate::tool::git::undo::{Move, Saved, Stash};
use crate::tool::git::{DROP_COMMITS, DROP_STASH};
use crate::tool::helper::Helpers;
use crate::tool::{Preview, Scene};

pub const STASH: &str = "refs/stash";
const MOST_DESCRIBED: usize = 20;

#[derive(Clone)]
pub struct Refs {
    /// Without the stash and symbolic refs. `HEAD` is here while it is detached.
    pub named: BTreeMap<String, String>,
    pub checked_out: Option<String>,
    /// Newest first.
    pub stashes: Vec<Stash>,
}

/// Lets `change` work on a copy of the refs, and judges the difference in those that matter.
pub fn rehearse(
    call: &mut Call,
    repo: &Repo,
    matters: fn(&str) -> bool,
    change: impl FnOnce(&Shadow) -> Result<()>,
) -> Result<()> {
    let shadow = Shadow::new(repo, Purpose::Rehearsal)?;
    let mut before = Refs::read(&shadow, call.scene.helpers)?;
    change(&shadow)?;
    let after = Refs::read(&shadow, call.scene.helpers)?;
    before.named.retain(|name, _| matters(name));
    before.judge(&after, Need::Ask, call, &shadow)
}

impl Refs {
    pub fn read(shadow: &Shadow, helpers: &Helpers) -> Result<Self> {
        let listing =
            shadow.git(helpers, "for-each-ref --format=%(HEAD):%(symref):%(objectname):%(refname)")?.lines()?;
        let mut refs = Self { named: BTreeMap::new(), checked_out: None, stashes: Vec::new() };
        for line in &listing {
            if let [mark, "", id, name] = line.splitn(4, ':').collect::<Vec<_>>()[..] {
                refs.named.insert(name.to_owned(), id.to_owned());
                refs.checked_out = refs.checked_out.or((mark == "*").then(|| name.to_owned()));
            }
        }
        if refs.checked_out.is_none() {
            refs.named.extend(shadow.resolve(helpers, "HEAD".as_ref(), "commit")?.map(|id| ("HEAD".to_owned(), id)));
        }
        if let Some(top) = refs.named.remove(STASH) {
            let entries = shadow.git(helpers, "log --walk-reflogs --format=%H:%gs refs/stash --")?.lines()?;
            let entries = entries.iter().filter_map(|line| line.split_once(':'));
            refs.stashes = entries.map(|(id, message)| Stash { id: id.into(), message: message.into() }).collect();
            // The ref outlives its reflog, although `git stash list` then shows nothing.
            if refs.stashes.is_empty() {
                refs.stashes.push(Stash { id: top, message: STASH.into() });
            }
        }
        Ok(refs)
    }

    pub fn with(&self, name: &str, id: Option<String>) -> Self {
        let mut changed = self.clone();
        changed.named.remove(name);
        changed.named.extend(id.map(|id| (name.to_owned(), id)));
        changed
    }

    pub fn ids(&self) -> impl Iterator<Item = &String> {
        self.named.values()
    }

    /// Reports what going from here to `after` loses, as needing at `most` so much.
    pub fn judge(&self, after: &Self, most: Need, call: &mut Call, shadow: &Arc<Shadow>) -> Result<()> {
        let helpers = call.scene.helpers;
        let mut dropped = Dropped::new(shadow, Span::new(Vec::new(), after.ids().cloned().collect()));
        let changed: Vec<_> = self.named.iter().filter(|(name, id)| after.named.get(*name) != Some(id)).collect();
        let olds: Vec<_> = changed.iter().map(|(_, id)| (*id).clone()).collect();
        let all_lost = commits::between(shadow, helpers, &olds, &dropped.span.kept)?;
        let mut need_for_loss = None;
        for (name, old) in changed {
            let is_tag = name.starts_with("refs/tags/");
            let lost = match olds.len() {
                _ if all_lost.is_empty() => Vec::new(),
                1 => all_lost.clone(),
                _ if !is_tag && !all_lost.iter().any(|commit| commit.id == *old) => Vec::new(),
                _ => commits::between(shadow, helpers, std::slice::from_ref(old), &dropped.span.kept)?,
            };
            let need = match lost.is_empty() {
                false => most.min(*need_for_loss.get_or_insert_with(|| call.need_for_loss())),
                true if is_tag => Need::Save,
                true => Need::Pass,
            };
            call.effect(&DROP_COMMITS, need, shadow.repo.target(name));
            if name != "HEAD" || need > Need::Pass {
                dropped.span.tips.push(old.clone());
                dropped
                    .moves
                    .push((Move { name: name.clone(), old: old.clone(), new: after.named.get(name).cloned() }, lost));
            }
        }
        for (position, stash) in self.stashes.iter().enumerate() {
            if !after.stashes.contains(stash) && !after.ids().any(|id| *id == stash.id) {
                let is_applied =
                    position < MOST_DESCRIBED && status::holds_stash(shadow, helpers, &stash.id).unwrap_or(false);
                let need =
                    if is_applied { Need::Save } else { *need_for_loss.get_or_insert_with(|| call.need_for_loss()) };
                call.effect(&DROP_STASH, need, shadow.repo.target(STASH));
                dropped.span.tips.push(stash.id.clone());
                dropped.stashes.push((position, stash.clone()));
            }
        }
        if !dropped.span.tips.is_empty() {
            call.preview(dropped);
        }
        Ok(())
    }
}

pub struct Dropped {
    shadow: Arc<Shadow>,
    span: Span,
    /// Each with the commits that it alone led to.
    moves: Vec<(Move, Vec<Commit>)>,
    stashes: Vec<(usize, Stash)>,
    /// Commits that no ref names, and which they are.
    unnamed: Option<(Vec<Commit>, &'static str)>,
}

impl Dropped {
    fn new(shadow: &Arc<Shadow>, span: Span) -> Self {
        Self { shadow: shadow.clone(), span, moves: Vec::new(), stashes: Vec::new(), unnamed: None }
    }

    pub fn unnamed(shadow: &Arc<Shadow>, lost: Vec<Commit>, span: Span, which: &'static str) -> Self {
        Self { unnamed: Some((lost, which)), ..Self::new(shadow, span) }
    }
}

impl Preview for Dropped {
    fn dry_run(&self, scene: &Scene) -> DryRun {
        let (mut dry_run, mut deeds) = (DryRun { bound_to: self.span.tips.clone(), ..DryRun::default() }, Vec::new());
        for (Move { name, old, new }, lost) in &self.moves {
            let deed = match new {
                _ if name == "HEAD" => format!("leave the detached HEAD at {}", abbreviated(old)),
                Some(new) => format!("move {} from {} to {}", described(name), abbreviated(old), abbreviated(new)),
                None => format!("delete {}", described(name)),
            };
            if lost.is_empty() {
                dry_run.push(Style::Plain, format!("would {deed}, which loses no commit"));
                deeds.push(deed);
            } else {
                let number = count(lost.len(), "commit");
                dry_run.push(Style::Plain, format!("would {deed}, losing {number} that no other ref leads to"));
                commits::list(&mut dry_run, lost);
                deeds.push(format!("{deed} and lose {number}"));
            }
        }
        for (number, (position, stash)) in self.stashes.iter().enumerate() {
            dry_run.push(Style::Plain, format!("would drop stash@{{{position}}}: {}", stash.message));
            if number < MOST_DESCRIBED {
                super::discarded::show_stash(&mut dry_run, &self.shadow, scene, &stash.id);
            }
        }
        deeds.extend((!self.stashes.is_empty()).then(|| format!("drop {}", count(self.stashes.len(), "stash"))));
        if let Some((lost, which)) = &self.unnamed {
            dry_run.push(Style::Plain, format!("would give up {} {which}", count(lost.len(), "commit")));
            commits::list(&mut dry_run, lost);
            deeds.push(format!("give up {} {which}", count(lost.len(), "commit")));
        }
        super::summarize(&mut dry_run, &deeds);
        let what = if self.stashes.is_empty() { "the commits are" } else { "the stashed work is" };
        dry_run.undo = self.span.promise(&self.shadow, scene, &format!("{what} saved first"));
        dry_run
    }

    fn save(&self, scene: &Scene, saving: &mut Saving) -> Result<()> {
        let mut saved = Saved::of(&self.shadow.repo);
        saved.pack = self.span.save(&self.shadow, scene, saving)?;
        saved.moves = self.moves.iter().map(|(moved, _)| moved.clone()).collect();
        saved.stashes = self.stashes.iter().map(|(_, stash)| stash.clone()).collect();
        if self.unnamed.is_some() {
            let tips =
                self.shadow.git(scene.helpers, "merge-base --independent")?.args(self.span.tips.iter().take(5000));
            saved.unnamed = tips.lines()?;
        }
        saved.attach(saving)
    }
}
