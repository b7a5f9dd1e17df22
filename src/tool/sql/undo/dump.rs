//! Saving whole tables, schemas and databases with the server's own dump program.

use std::io::{self, Write};
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::LIMIT;
use crate::tool::helper::Helpers;
use crate::tool::sql::database::{Database, Link, complaint, mysql, postgres};
use crate::tool::sql::syntax::{Dialect, Name};

pub enum Dump {
    /// In MySQL, all in one database.
    Relations(Vec<Name>),
    Schemas(Vec<String>),
    Database(String),
}

fn program(database: &Database, helpers: &Helpers) -> Result<Command> {
    match database.dialect {
        Dialect::Postgres => postgres::program("pg_dump", database, helpers),
        _ => mysql::program(["mariadb-dump", "mysqldump"], database, helpers),
    }
}

impl Dump {
    /// Why it cannot be made.
    pub fn obstacle(&self, link: &mut Link, helpers: &Helpers) -> Result<Option<String>> {
        if let Err(error) = program(link.database, helpers) {
            return Ok(Some(error.to_string()));
        } else if link.dialect() != Dialect::Postgres {
            return Ok(None);
        }
        let said = helpers
            .output(
                postgres::command("pg_dump", link.database, helpers)?.arg("--version"),
                b"",
                Duration::from_secs(10),
            )?
            .stdout;
        let said = String::from_utf8_lossy(&said);
        let own =
            said.split(|character: char| !character.is_ascii_digit()).find_map(|digits| digits.parse::<u64>().ok());
        let server = link.number("SELECT pg_catalog.current_setting('server_version_num')")? / 10_000;
        Ok(own.is_none_or(|own| own < server).then(|| format!("saving it needs pg_dump {server} or later")))
    }

    /// Returns what it has saved, in words.
    pub fn write(&self, link: &mut Link, helpers: &Helpers, out: &mut dyn Write) -> Result<String> {
        let dialect = link.dialect();
        let mut command = program(link.database, helpers)?;
        match dialect {
            Dialect::Postgres => command.args(["--lock-wait-timeout=10s", "--encoding=UTF8"]),
            _ => command.args([
                "--single-transaction",
                "--skip-add-drop-table",
                "--skip-add-locks",
                "--hex-blob",
                "--no-tablespaces",
            ]),
        };
        match (self, dialect) {
            (Self::Relations(names), Dialect::Postgres) => {
                command.args(names.iter().map(|name| format!("--table={}", name.sql(dialect))));
            }
            (Self::Relations(names), _) => {
                let schema = names.first().and_then(|name| name.schema.as_deref()).unwrap_or_default();
                writeln!(out, "USE {};", dialect.identifier(schema))?;
                command.args(["--", schema]).args(names.iter().map(|name| &name.name));
            }
            (Self::Schemas(names), _) => {
                for name in names.iter().map(|name| dialect.identifier(name)) {
                    // A script often makes the schema again. This drops it only if it is still empty.
                    writeln!(out, "DROP SCHEMA IF EXISTS {name} RESTRICT;")?;
                    command.arg(format!("--schema={name}"));
                }
            }
            (Self::Database(name), Dialect::Postgres) => {
                command.arg("--create").env("PGDATABASE", name);
            }
            (Self::Database(name), _) => {
                let quoted = dialect.identifier(name);
                let [_, definition] = link.rows(&format!("SHOW CREATE DATABASE {quoted}"))?.pop().unwrap_or_default();
                writeln!(out, "{definition};\nUSE {quoted};")?;
                command.args(["--routines", "--events", "--", name]);
            }
        }
        let output = helpers.stream(&mut command, io::empty(), LIMIT, |dump| Ok(io::copy(dump, out).map(drop)?))?;
        ensure!(output.status.success(), "{}", complaint(&output.stderr));
        if dialect == Dialect::MySql && matches!(self, Self::Relations(_)) && !link.database.name.is_empty() {
            writeln!(out, "USE {};", dialect.identifier(&link.database.name))?;
        }
        Ok(match self {
            Self::Relations(names) => names.iter().map(Name::to_string).collect::<Vec<_>>().join(", "),
            Self::Schemas(names) => format!("schema {}", names.join(", ")),
            Self::Database(name) => format!("database {name}"),
        })
    }
}
