//! What a statement would lose is saved as a SQL script that puts it back, or stops at the first conflict.

mod dump;
mod restore;
mod write;

use std::io::{BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use dump::Dump;
pub use restore::restorer;

use super::database::{Column, Database};
use super::preview::rows::Rows;
use super::syntax::Dialect;
use crate::store::saved::Saving;
use crate::tool::helper::Helpers;

/// For saving or restoring one database's share.
const LIMIT: Duration = Duration::from_hours(1);

#[derive(Clone)]
pub struct Assignment {
    pub column: Column,
    /// The new value, where a query can foresee it.
    pub value: Option<String>,
}

pub enum Part {
    /// Rows that would be deleted.
    Rows(Rows),
    /// The same, where they refer to each other so that none can go back first.
    Circle(Vec<Rows>),
    /// Rows in which these columns would change.
    Values(Rows, Vec<Assignment>),
    /// A statement that makes a dropped object again.
    Statement(String),
    Dump(Dump),
}

/// What is saved for one statement.
pub type Promise = (Arc<Database>, Vec<Part>);

/// What the store keeps beside the script.
#[derive(Serialize, Deserialize)]
struct Saved {
    database: Database,
    script: String,
    /// Such as `48 rows of users`.
    contents: Vec<String>,
}

/// Saves each statement's parts, the last statement first.
pub fn save(steps: &[Promise], helpers: &Helpers, saving: &mut Saving) -> Result<()> {
    let steps: Vec<_> = steps.iter().rev().collect();
    // PostgreSQL makes no database inside a transaction.
    let stands_alone = |parts: &[Part]| matches!(parts, [Part::Dump(Dump::Database(_))]);
    for share in
        steps.chunk_by(|one, other| one.0.is_same_as(&other.0) && !stands_alone(&one.1) && !stands_alone(&other.1))
    {
        let (database, is_whole) = (&share[0].0, stands_alone(&share[0].1));
        let (script, file) = saving.create()?;
        let (mut out, mut contents) = (BufWriter::new(file), Vec::new());
        if !is_whole {
            out.write_all(opening(database).as_bytes())?;
        }
        for run in share.chunk_by(|one, other| one.0.settings == other.0.settings) {
            run[0].0.talk_for(helpers, LIMIT.as_secs(), LIMIT, |link| {
                if link.dialect() == Dialect::MySql {
                    writeln!(out, "SET time_zone = {};", Dialect::MySql.string(&link.value("SELECT @@time_zone")?))?;
                }
                for (database, parts) in run {
                    if database.dialect == Dialect::MySql {
                        writeln!(out, "SET foreign_key_checks = {};", u8::from(database.enforces_keys))?;
                    }
                    parts.iter().try_for_each(|part| {
                        write::part(part, link, helpers, &mut out).map(|said| contents.extend(said))
                    })?;
                }
                Ok(())
            })?;
        }
        out.write_all(if is_whole { b"" } else { b"COMMIT;\n" })?;
        out.flush()?;
        let database =
            if is_whole && database.dialect == Dialect::MySql { database.server() } else { (**database).clone() };
        saving.attach("sql", serde_json::to_value(Saved { database, script, contents })?)?;
    }
    Ok(())
}

fn opening(database: &Database) -> String {
    let keys = u8::from(database.enforces_keys);
    match database.dialect {
        Dialect::Postgres => {
            "SET client_encoding = 'UTF8'; SET standard_conforming_strings = on; SET lock_timeout = '10s';\n\
                              BEGIN; SET CONSTRAINTS ALL DEFERRED;\n"
                .into()
        }
        Dialect::Sqlite => format!("PRAGMA foreign_keys = {keys};\nBEGIN IMMEDIATE; PRAGMA defer_foreign_keys = ON;\n"),
        Dialect::MySql => {
            "SET NAMES utf8mb4; SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO', autocommit = 0, lock_wait_timeout = 10;\n"
                .into()
        }
    }
}
