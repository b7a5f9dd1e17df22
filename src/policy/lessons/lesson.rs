//! One lesson: what was answered, and how often later answers agreed.

use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::text::{count, shortened};
use crate::model::{Class, Scope};

/// The most approvals that a later undo can be traced to.
const MOST_REQUESTS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stance {
    Approved,
    Refused,
}

/// All text is masked and escaped, as in the log.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lesson {
    /// Empty while it is only a tally.
    pub id: String,
    pub project: String,
    pub stance: Stance,
    pub scope: Scope,
    pub class: Option<Class>,
    pub helpful: u32,
    pub harmful: u32,
    /// The last reason that was given for a no.
    pub reason: Option<String>,
    /// The last command that got this answer, and when.
    pub command: String,
    pub seen: Timestamp,
    /// The ids of the last requests that counted as helpful.
    pub requests: Vec<String>,
}

/// Whether all that `inner` names lies within `outer`.
pub fn covers(outer: &Scope, inner: &Scope) -> bool {
    match (&outer.path, &inner.path) {
        (Some(folder), Some(path)) => outer.kind == inner.kind && Path::new(path).starts_with(folder),
        _ => outer == inner,
    }
}

impl Lesson {
    /// Such as `POST to localhost:3000 was approved 6 times of 6`.
    pub fn text(&self) -> String {
        let times = format!("{} of {}", count(self.helpful, "time"), self.helpful + self.harmful);
        let subject = shortened(&subject(&self.scope, &self.project), 200);
        match (self.stance, &self.reason) {
            (Stance::Approved, _) => format!("{subject} was approved {times}"),
            (Stance::Refused, None) => format!("{subject} was refused {times}"),
            (Stance::Refused, Some(reason)) => format!("{subject} was refused: '{reason}'"),
        }
    }

    pub fn json(&self) -> serde_json::Value {
        let Self { id, project, stance, scope, helpful, harmful, seen, .. } = self;
        serde_json::json!({
            "id": id, "text": self.text(), "project": project, "stance": stance, "scope": scope,
            "helpful": helpful, "harmful": harmful, "seen": seen,
        })
    }

    pub fn weight(&self) -> (i64, Timestamp) {
        (i64::from(self.helpful) - i64::from(self.harmful), self.seen)
    }

    /// A pattern, rather than a single decision: three times yes, twice no, or a no with its reason.
    pub fn is_ripe(&self) -> bool {
        match self.stance {
            Stance::Approved => self.helpful >= 3,
            Stance::Refused => self.helpful >= 2 || self.reason.is_some(),
        }
    }

    /// The scope that would cover this and a near-duplicate: one that covers the other, or their
    /// folder, where they lie side by side in one below the project's root.
    pub fn joint_scope(&self, other: &Self) -> Option<Scope> {
        if (&self.project, self.stance, &self.scope.kind) != (&other.project, other.stance, &other.scope.kind) {
            return None;
        }
        for (outer, inner) in [(&self.scope, &other.scope), (&other.scope, &self.scope)] {
            if covers(outer, inner) {
                return Some(outer.clone());
            }
        }
        let [ours, theirs] = [self, other].map(|lesson| Path::new(lesson.scope.path.as_ref()?).parent());
        let folder = ours.filter(|_| ours == theirs)?;
        folder.parent().filter(|above| above.starts_with(&self.project))?;
        let (path, kind) = (folder.to_str()?.to_owned(), self.scope.kind.clone());
        Some(Scope { text: format!("{} anything in {path}", verb(&kind)), path: Some(path), kind, ..Scope::default() })
    }

    /// Adds the other's answers to this one's. A request that both counted counts once.
    pub fn absorb(&mut self, other: Self, scope: Scope) {
        let (shared, new): (Vec<_>, Vec<_>) = other.requests.into_iter().partition(|id| self.requests.contains(id));
        self.helpful += other.helpful.saturating_sub(shared.len() as u32);
        self.harmful += other.harmful;
        self.requests.extend(new);
        self.requests.drain(..self.requests.len().saturating_sub(MOST_REQUESTS));
        self.scope = scope;
        if other.seen >= self.seen {
            (self.seen, self.command) = (other.seen, other.command);
            self.reason = other.reason.or(self.reason.take());
        } else {
            self.reason = self.reason.take().or(other.reason);
        }
    }
}

fn verb(kind: &str) -> &str {
    kind.strip_prefix("files.").unwrap_or(kind)
}

/// A scope as the subject of a sentence, such as `deleting exports/`.
pub fn subject(scope: &Scope, project: &str) -> String {
    let Some(path) = &scope.path else { return scope.text.clone() };
    let doing = match verb(&scope.kind) {
        "delete" => "deleting",
        "overwrite" => "overwriting",
        _ => "changing",
    };
    let slash = if is_folder(scope) { "/" } else { "" };
    let inside = Path::new(path).strip_prefix(project).ok().and_then(Path::to_str).filter(|rest| !rest.is_empty());
    format!("{doing} {}{slash}", inside.unwrap_or(path))
}

pub fn is_folder(scope: &Scope) -> bool {
    scope.path.as_ref().is_some_and(|path| scope.text.ends_with(&format!(" anything in {path}")))
}
