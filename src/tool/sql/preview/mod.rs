//! The dry-run: what the statements that need a yes would cost, found by read-only queries.

mod alter;
mod cascade;
mod clauses;
mod dependents;
mod drop;
mod edit;
mod promise;
mod report;
mod row_ids;
pub mod rows;
mod survey;
mod upsert;

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::database::Database;
use super::reach::Catalogs;
use super::script::{History, Step};
use super::syntax::Source;
use super::undo::{self, Promise};
use crate::model::{DryRun, Effect, Line, Style, Target, Undo, text};
use crate::store::saved::Saving;
use crate::tool::{Preview, Scene};
use report::Report;

/// Statements after so many are counted, but not looked into.
const MOST_PREVIEWED: usize = 1000;

pub struct Plan {
    pub steps: Vec<Step>,
    /// How many more need a yes.
    pub unkept: u64,
    pub history: History,
    pub input: Option<Source>,
    pub scripts: Vec<PathBuf>,
    pub database: Arc<Database>,
    /// Some of the effects that would pass, to show if a rule holds them.
    pub harmless: Vec<Effect>,
    /// For the first dry-run only: by the next, the tables may have changed.
    pub catalogs: Mutex<Catalogs>,
    /// What the last dry-run promised to save.
    pub promised: Mutex<Option<Vec<Promise>>>,
}

impl Preview for Plan {
    fn dry_run(&self, scene: &Scene) -> DryRun {
        let mut steps: Vec<_> = self.steps.iter().collect();
        // One DROP or TRUNCATE is one act, however many names it has.
        steps.dedup_by(|one, other| {
            Arc::ptr_eq(&one.statement, &other.statement) && matches!(one.finding.verb, "drop" | "truncate")
        });
        let beyond = steps.split_off(steps.len().min(MOST_PREVIEWED)).len() as u64 + self.unkept;
        let catalogs = std::mem::take(&mut *self.catalogs.lock());
        let mut reports = survey::reports(&steps, &self.history, &catalogs, scene);
        let bytes: u64 = reports.iter().map(|report| report.bytes).sum();
        if bytes > 0 && bytes > (scene.room)() {
            for report in reports.iter_mut().filter(|report| !report.parts.is_empty()) {
                report.parts.clear();
                report.undo = Undo::No("the rows would not fit in the undo store".into());
            }
        }
        let mut dry_run = if steps.is_empty() { self.harmless() } else { assemble(&steps, &reports, beyond) };
        dry_run
            .bound_to
            .extend(self.steps.iter().take(MOST_PREVIEWED).map(|step| text::digest(&*step.statement.tokens().text())));
        dry_run.bound_to.extend(self.input.clone().map(Source::digest));
        dry_run.bound_to.extend(self.scripts.iter().map(|path| {
            match File::open(path).and_then(|file| Ok((file.metadata()?.len(), file))) {
                Ok((length, file)) => Source::file(Arc::new(file), 0, length).digest(),
                Err(error) => error.to_string(),
            }
        }));
        let parts = steps.iter().zip(reports).map(|(step, report)| (step.database.clone(), report.parts));
        *self.promised.lock() = Some(parts.filter(|(_, parts)| !parts.is_empty()).collect());
        dry_run
    }

    fn save(&self, scene: &Scene, saving: &mut Saving) -> Result<()> {
        if self.promised.lock().is_none() && !self.steps.is_empty() {
            self.dry_run(scene);
        }
        undo::save(self.promised.lock().as_deref().unwrap_or_default(), scene.helpers, saving)
    }
}

impl Plan {
    /// For a command that only a rule, or what it does to files, holds.
    fn harmless(&self) -> DryRun {
        let mut dry_run = DryRun::default();
        let mut acts = Vec::new();
        for effect in &self.harmless {
            if let Target::Table { statement, table, .. } = &effect.target {
                acts.push(format!(
                    "{}{}",
                    statement.to_uppercase(),
                    table.as_ref().map(|table| format!(" on {table}")).unwrap_or_default()
                ));
            }
        }
        if !acts.is_empty() {
            dry_run.push(Style::Plain, self.database.describe());
            dry_run.summary = format!("run {}", acts.join(", "));
            dry_run.push(Style::Plain, format!("would {}", dry_run.summary));
            dry_run.question = format!("{}?", text::capitalized(&dry_run.summary));
        }
        dry_run
    }
}

fn assemble(steps: &[&Step], reports: &[Report], beyond: u64) -> DryRun {
    let mut dry_run = DryRun::default();
    let mut shown: Option<&Database> = None;
    let mut undos: Vec<&Undo> = Vec::new();
    for (step, report) in steps.iter().zip(reports) {
        if !shown.is_some_and(|shown| shown.is_same_as(&step.database)) && !step.database.name.is_empty() {
            dry_run.push(Style::Plain, step.database.describe());
            shown = Some(&step.database);
        }
        dry_run.lines.extend(report.lines.iter().cloned());
        dry_run.bound_to.extend(report.digests.iter().cloned());
        dry_run.typed_word = dry_run.typed_word.take().or(report.typed_word.clone());
        undos.extend((!undos.contains(&&report.undo)).then_some(&report.undo));
    }
    let unsaved = Undo::No("the later statements are not saved".into());
    if beyond > 0 {
        let line = format!(
            "and {} that would need a yes, past the {MOST_PREVIEWED} that are looked into",
            text::count(beyond, "more statement")
        );
        dry_run.lines.push(Line::new(Style::Warning, line));
        undos.push(&unsaved);
    }
    // A few reasons are enough, as long as the best and the worst case are among them.
    undos.sort_by_key(|undo| matches!(undo, Undo::Yes(_) | Undo::Needless));
    let last =
        undos.iter().rfind(|undo| undo.is_promised()).filter(|undo| !undos.iter().take(3).any(|first| first == *undo));
    dry_run.undo =
        last.into_iter().chain(undos.iter().take(3)).fold(Undo::Needless, |all, undo| all.and((*undo).clone()));
    let reports: Vec<_> = reports.iter().filter(|report| !report.summary.is_empty()).collect();
    let more = reports.len().saturating_sub(3) as u64 + beyond;
    let listed = |phrase: fn(&Report) -> &str| {
        let mut phrases: Vec<_> = reports.iter().take(3).map(|report| phrase(report).to_owned()).collect();
        phrases.extend((more > 0).then(|| format!("run {}", text::count(more, "more statement"))));
        phrases.join(", then ")
    };
    dry_run.summary = listed(|report| &report.summary);
    dry_run.question = format!("{}?", text::capitalized(&listed(|report| &report.question)));
    dry_run
}
