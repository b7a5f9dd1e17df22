//! A question for a person, and the answers to it. All text here is masked and escaped.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Class, Layer, Line, Undo};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    /// Goes up whenever the dry-run changes. An answer names the version that it saw.
    pub version: u32,
    pub session: String,
    pub project: String,
    /// The program that the session wraps, or the agent whose hook asked.
    pub agent: String,
    pub time: Timestamp,
    pub command: String,
    pub cwd: String,
    pub class: Class,
    pub rule: String,
    pub layer: Layer,
    pub reason: String,
    pub summary: String,
    pub question: String,
    pub dry_run: Vec<Line>,
    pub undo: Undo,
    /// The commands that led to it, outermost first.
    pub chain: Vec<String>,
    /// What a yes for the session would grant. Empty where no grant is possible.
    pub scopes: Vec<Scope>,
    pub typed_word: Option<String>,
    /// Why it cannot be approved, such as a failed `verify`.
    pub blocked: Option<String>,
    /// False once no process waits: a yes then lets the identical command through once.
    pub waiting: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "answer", rename_all = "lowercase")]
pub enum Answer {
    Once,
    Session,
    No { reason: Option<String> },
}

/// One kind of action on one target, in terms that a rule can repeat.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Scope {
    /// The id of the effect's kind, or of the rule where the command has no effects.
    pub kind: String,
    /// A file, or a folder and all that is in it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repository: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// With the port, if the URL has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub database: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub table: Option<String>,
    /// The whole command or subject, where no narrower target is known.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// The scope in words, such as `POST to localhost:3000`.
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    /// The id of the request that it answered.
    pub id: String,
    pub session: String,
    pub project: String,
    pub command: String,
    pub class: Class,
    pub scopes: Vec<Scope>,
}
