//! What one line of the log says.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Class, Scope};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Event {
    /// A session began; `command` is what it wraps, and `note` its door.
    #[default]
    Started,
    Ended,
    /// A question was filed, or filed again because its effects changed.
    Held,
    /// `note` is `once` or `session`.
    Approved,
    /// A person said no; `note` is the reason.
    Denied,
    /// Nobody answered while the command waited.
    Expired,
    /// An approved command was let go.
    Released,
    /// A `deny` rule or a failure refused it; `note` says which.
    Refused,
    /// A written `allow` or a grant let through what would have been asked about.
    Allowed,
    /// It passed after a silent save.
    Saved,
    Revoked,
    Undone,
    Trusted,
    /// A lesson was drawn; `summary` states it.
    Learned,
    /// A lesson was folded into another, which `note` names.
    Merged,
    /// A lesson was dropped; `note` says why.
    Retired,
    /// A lesson or a grant became the project rule that `rule` names.
    Promoted,
}

crate::model::text::display_as_serialized!(Event);

/// All text is masked and escaped already.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Record {
    pub time: Timestamp,
    pub event: Event,
    pub id: String,
    pub command: String,
    pub session: String,
    pub project: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub class: Option<Class>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<Scope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}
