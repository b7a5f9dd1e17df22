//! What an action would do, and to what.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::sys::status::Status;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Class {
    Delete,
    Overwrite,
    Send,
    Publish,
    Purchase,
}

/// A kind of effect. Its id names the built-in default that decides where no rule matches.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Kind {
    pub id: &'static str,
    pub class: Class,
    pub reason: &'static str,
}

/// What must happen before an effect may take place, mildest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Pass,
    /// Passes, with a copy as far as the store has room.
    SaveIfRoom,
    /// Passes once a copy is in the store; asks if none can be made.
    Save,
    Ask,
    Deny,
}

#[derive(Clone, Debug)]
pub struct Effect {
    pub kind: &'static Kind,
    /// The default. Harmless effects are listed too, with `Pass`, so that a rule can hold them.
    pub need: Need,
    pub target: Target,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// Nothing more exact is known. The text is what a grant would cover.
    Other(String),
    File(FileTarget),
    Branch {
        /// The remote's URL without credentials, or the local repository's path.
        repository: String,
        host: Option<String>,
        /// Short for a branch (`main`), in full for other refs (`refs/tags/v1`).
        name: String,
    },
    Table {
        /// A host name, or the folder of a socket. None for SQLite.
        host: Option<String>,
        /// A name, or the path of a SQLite file.
        database: String,
        /// The statement's kind in lower case: `select`, `delete`, `drop`...
        statement: &'static str,
        /// As `name` or `schema.name`. None where it is unknown or there is none.
        table: Option<String>,
    },
    Url {
        /// In upper case.
        method: String,
        host: String,
        port: Option<u16>,
        /// Without credentials.
        url: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FileTarget {
    pub path: PathBuf,
    pub standing: Standing,
    pub loss: Loss,
    /// None where the name is still free.
    pub status: Option<Status>,
    /// The effect stands for everything below this disposable folder, which was not walked.
    pub whole_folder: bool,
}

/// How a file's content would go, which decides how it can be saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Loss {
    /// The name goes; the bytes stay as they are, so a hard link saves them.
    Removed,
    /// Another file takes the name; a hard link saves the bytes.
    Replaced,
    /// The bytes themselves change, so only a copy saves them.
    Rewritten,
    /// No content is lost: the file is made, moved, linked or given another mode.
    Nothing,
}

/// How much a file matters, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Disposable,
    Restorable,
    New,
    Derived,
    Work,
    Data,
    Protected,
    Own,
}

impl Effect {
    pub fn file(&self) -> Option<&FileTarget> {
        match &self.target {
            Target::File(file) => Some(file),
            _ => None,
        }
    }
}

super::text::display_as_serialized!(Class, Standing, super::Door, super::Decision, super::Layer);
