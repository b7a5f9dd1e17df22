//! Turning a lesson or a session's grant into project rules. Callers make sure that a person asks.

use std::path::Path;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::draft::Draft;
use super::lesson::{covers, subject};
use super::{Lesson, Stance, shelf};
use crate::model::text::{count, escape, shortened};
use crate::model::{Class, Decision, Grant, Line, Scope, Style, UsageError};
use crate::policy::{self, Policy, Sources};
use crate::store::log::report::local;
use crate::store::log::{Event, Log, Reader, Record};
use crate::sys::dirs::Dirs;

const MOST_LISTED: usize = 20;

pub struct Proposal {
    /// The rules, and the past requests that they would have changed.
    pub lines: Vec<Line>,
    origin: Origin,
    sources: Sources,
    ids: Vec<String>,
    rules: String,
}

/// What a lesson and a grant have in common.
struct Origin {
    id: String,
    project: String,
    stance: Stance,
    scopes: Vec<Scope>,
    class: Option<Class>,
    command: String,
    reason: String,
}

impl Proposal {
    pub fn of_lesson(dirs: &Dirs, lesson: &Lesson) -> Result<Self> {
        let reason = lesson.reason.clone().unwrap_or_else(|| lesson.text());
        let Lesson { id, project, stance, scope, class, command, .. } = lesson.clone();
        Self::new(dirs, Origin { id, project, stance, scopes: vec![scope], class, command, reason })
    }

    pub fn of_grant(dirs: &Dirs, grant: &Grant) -> Result<Self> {
        let Grant { id, project, scopes, class, command, .. } = grant.clone();
        let reason = format!("granted for a session: {}", shortened(&command, 100));
        Self::new(dirs, Origin { id, project, stance: Stance::Approved, scopes, class: Some(class), command, reason })
    }

    fn new(dirs: &Dirs, origin: Origin) -> Result<Self> {
        let project = Path::new(&origin.project);
        let sources = Sources::find(dirs, project, None);
        let homeless = || UsageError(format!("{} belongs to no project that could hold a rule", origin.id));
        ensure!(project.is_dir() && sources.project == project, homeless());
        let policy = Policy::load(&sources)?;
        let action = if origin.stance == Stance::Approved { Decision::Allow } else { Decision::Deny };
        let (class, reason, command) = (origin.class, origin.reason.clone(), &*origin.command);
        let draft = Draft { action, class, reason, command, sources: &sources, policy: &policy };
        let (mut ids, mut rules) = (Vec::new(), Vec::new());
        for scope in &origin.scopes {
            let name = format!("{action} {}", scope.command.clone().unwrap_or_else(|| subject(scope, &origin.project)));
            let id = free_id(&name, |id| ids.iter().any(|it| it == id) || policy.written().any(|it| it.rule.id == id));
            rules.push(draft.rule(&id, scope)?);
            ids.push(id);
        }
        let rules = rules.join("\n");
        let mut lines = vec![Line::new(Style::Plain, format!("would add to {}", escape(sources.project_file())))];
        lines.extend(rules.lines().map(|line| Line::new(Style::Added, format!("+ {}", escape(line)))));
        if origin.scopes.iter().any(|scope| scope.repository.is_some()) {
            lines.push(Line::new(Style::Warning, "a rule names a branch and its host, and cannot name the repository"));
        }
        lines.extend(origin.past(dirs, &policy)?);
        Ok(Self { lines, origin, sources, ids, rules })
    }

    pub fn question(&self) -> String {
        if self.ids.len() == 1 { "Add this rule?".into() } else { format!("Add these {} rules?", self.ids.len()) }
    }

    /// Adds the rules, and says so.
    pub fn adopt(self) -> Result<String> {
        let Self { origin, sources, ids, rules, .. } = self;
        let (log, ids) = (Log::open(&sources.dirs)?, ids.join(", "));
        let appended = policy::append(&sources, &rules)?;
        log.append(&Record {
            time: Timestamp::now(),
            event: Event::Promoted,
            id: origin.id,
            project: origin.project.clone(),
            rule: Some(ids.clone()),
            summary: Some(origin.reason),
            scopes: origin.scopes.clone(),
            ..Record::default()
        })?;
        shelf::change(&sources.dirs, |book| {
            super::catch_up(book, &sources.dirs, u64::MAX)?;
            book.drop_covered(&origin.project, origin.stance, &origin.scopes);
            Ok(())
        })?;
        let path = escape(&appended.path);
        Ok(match appended.trusted || origin.stance == Stance::Refused {
            true => format!("Added {ids} to {path}."),
            false => format!("Added {ids}. It applies after `askfirst rules trust`, since {path} was not trusted."),
        })
    }
}

impl Origin {
    /// An `allow` must cover all of a request, and gives way to any written rule; a `deny` needs only a part.
    fn would_change(&self, record: &Record, policy: &Policy) -> bool {
        let is_covered = |scope: &Scope| self.scopes.iter().any(|ours| covers(ours, scope));
        let is_written = |id: &String| policy.written().any(|written| written.rule.id == *id);
        record.project == self.project
            && record.scopes.iter().any(is_covered)
            && (self.stance == Stance::Refused
                || record.scopes.iter().all(is_covered) && !record.rule.as_ref().is_some_and(is_written))
    }

    /// The past requests that would have gone otherwise. Those that got the opposite answer come first.
    fn past(&self, dirs: &Dirs, policy: &Policy) -> Result<Vec<Line>> {
        let (log, mut seen, mut changed) = (Reader::open(dirs)?, rustc_hash::FxHashSet::default(), Vec::new());
        for record in log.newest_first(u64::MAX, &[Event::Held, Event::Approved, Event::Denied]) {
            let record = record?;
            if self.would_change(&record, policy) && seen.insert(record.id.clone()) {
                changed.push(record);
            }
        }
        let (outcome, contrary) = match self.stance {
            Stance::Approved => ("let through", Event::Denied),
            Stance::Refused => ("refused", Event::Approved),
        };
        changed.sort_by_key(|record| record.event != contrary);
        let total = count(changed.len(), "past request");
        let mut lines = vec![Line::new(Style::Plain, format!("would have {outcome} {total} without asking"))];
        lines.extend(changed.iter().take(MOST_LISTED).map(|Record { id, time, event, command, .. }| {
            let answer = if *event == Event::Held { "unanswered".into() } else { event.to_string() };
            Line::new(
                Style::Detail,
                escape(format!("{id}  {}  {answer:<10}  {}", local(*time, "%F"), shortened(command, 200))),
            )
        }));
        if changed.len() > MOST_LISTED {
            lines.push(Line::new(Style::Detail, format!("... {} more", changed.len() - MOST_LISTED)));
        }
        match changed.iter().filter(|record| record.event == contrary).count() {
            0 if changed.is_empty() => lines.push(Line::new(Style::Warning, "a written rule that asks still wins")),
            0 => {}
            number => lines.push(Line::new(Style::Warning, format!("you {contrary} {number} of them"))),
        }
        Ok(lines)
    }
}

/// Such as `allow-post-to-localhost-3000`.
fn free_id(name: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let words = name.split(|character: char| !character.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let base = words.take(7).collect::<Vec<_>>().join("-").to_ascii_lowercase();
    let numbered = (2u32..).map(|number| format!("{base}-{number}"));
    std::iter::once(base.clone()).chain(numbered).find(|id| !is_taken(id)).unwrap_or(base.clone())
}
