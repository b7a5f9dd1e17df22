//! Taking a DELETE or an UPDATE apart.

use anyhow::{Context, Result, ensure};

use crate::tool::sql::database::{Column, Table};
use crate::tool::sql::syntax::{Dialect, Kind, Name, Tokens};

/// The clauses of a DELETE or an UPDATE.
pub struct Clauses<'a> {
    /// The table, with its alias and, in MySQL, what it is joined to.
    pub target: Tokens<'a>,
    pub set: Tokens<'a>,
    /// The further tables of USING or FROM.
    pub others: Tokens<'a>,
    pub condition: Tokens<'a>,
    pub tail: Tokens<'a>,
}

/// A column that is set, and the expression if it is a whole one.
pub type Setting<'a> = (Column, Option<Tokens<'a>>);

pub fn clauses(tokens: Tokens<'_>) -> Result<Clauses<'_>> {
    let mysql = tokens.dialect() == Dialect::MySql;
    let rest = tokens.from(1).past("low_priority quick ignore or rollback abort fail");
    ensure!(!rest.is(0, "replace"), "OR REPLACE also deletes the rows that are in its way");
    let (head, rest) = rest.cut("where returning order limit");
    let (condition, rest) = rest.cut("returning order limit");
    let tail = if rest.is(0, "returning") { rest.cut("order limit").1 } else { rest.cut("returning").0 };
    let (condition, none) = (condition.from(1), head.before(0));
    ensure!(condition.after("current of").is_none(), "it goes by a cursor");
    if tokens.is(0, "update") {
        let (target, set) = head.cut("set");
        let (set, others) = set.from(1).cut("from");
        return Ok(Clauses { target, set, others: others.from(1), condition, tail });
    }
    let (target, others) = match head.after("from") {
        Some(head) => head.cut("using"),
        None => head.cut("from"),
    };
    if mysql && !others.is_empty() {
        ensure!(target.find(",").is_none(), "it deletes from several tables at once");
        return Ok(Clauses { target: others.from(1), set: none, others: none, condition, tail });
    }
    Ok(Clauses { target, set: none, others: others.from(1), condition, tail })
}

/// The queries of a WITH before this change, without those that are changes themselves.
pub fn leading_queries(whole: Tokens, own: Tokens) -> Result<String> {
    let before = whole.before(own.position());
    let Some(start) = before.words().find(|index| before.is(*index, "with")) else { return Ok(String::new()) };
    let list = before.from(start + 1);
    let (mut kept, mut changes) = (Vec::new(), Vec::new());
    for query in list.past("recursive").list() {
        let body = query.cut("as").1.from(1).past("not materialized").from(1);
        let uses_change = |tokens: Tokens| tokens.names().any(|name| changes.contains(&name));
        if body.is_empty() || body.is(0, "insert update delete merge") || uses_change(body) {
            changes.extend(query.names().next());
        } else {
            kept.push(query.text());
        }
    }
    ensure!(!own.names().any(|name| changes.contains(&name)), "it depends on what another part of it changes");
    let with = if list.is(0, "recursive") { "WITH RECURSIVE" } else { "WITH" };
    Ok(if kept.is_empty() { String::new() } else { format!("{with} {}", kept.join(", ")) })
}

/// What the table is called in the statement, if not by its name.
pub fn alias(tokens: Tokens, clauses: &Clauses, name: &Name) -> Option<String> {
    let target = clauses.target;
    let is_joined = target.dialect() == Dialect::MySql && target.find("join straight_join ,").is_some();
    if is_joined && tokens.is(0, "delete") {
        return tokens.from(1).past("low_priority quick ignore from").name().map(|(name, _)| name.name);
    } else if let Some(qualifier) = clauses.set.name().and_then(|(column, _)| column.schema).filter(|_| is_joined) {
        return Some(qualifier);
    }
    let rest = target.past("only").name()?.1.past("* as");
    let is_alias =
        !rest.is(0, "indexed not partition use force ignore join inner left right cross natural straight_join");
    rest.unquoted(0).filter(|alias| is_alias && *alias != name.name)
}

pub fn settings<'a>(set: Tokens<'a>, table: &Table, alias: &str) -> Result<Vec<Setting<'a>>> {
    let mut settings: Vec<Setting> = Vec::new();
    for item in set.list() {
        let (left, right) = item.cut("=");
        let pairs: Vec<_> = match (left.group(), right.from(1).past("row").group()) {
            (None, _) => vec![(left, Some(right.from(1)))],
            (Some((names, _)), Some((values, _))) if !values.is(0, "select with") => {
                names.list().zip(values.list().map(Some)).collect()
            }
            (Some((names, _)), _) => names.list().map(|name| (name, None)).collect(),
        };
        for (left, value) in pairs {
            let (name, rest) = left.name().context("its SET clause cannot be read")?;
            let is_postgres = set.dialect() == Dialect::Postgres;
            ensure!(
                is_postgres || name.schema.as_ref().is_none_or(|schema| schema == alias),
                "it updates several tables at once"
            );
            let column = name.schema.as_ref().filter(|_| is_postgres).unwrap_or(&name.name);
            let found = table.column(&set.dialect().identifier(column));
            let column = found.with_context(|| format!("{} has no column {column}", table.label))?.clone();
            let is_part = is_postgres && (name.schema.is_some() || !rest.is_empty());
            let is_repeated = settings.extract_if(.., |(known, _)| known.sql == column.sql).count() > 0;
            settings.push((column, value.filter(|_| !is_part && !is_repeated)));
        }
    }
    Ok(settings)
}

/// Whether text holds something that a query of ours would take otherwise than the statement does.
pub fn is_alien(tokens: Tokens) -> bool {
    let is_parameter = |index| tokens.is(index, "$") && tokens.kind(index + 1) == Some(Kind::Number);
    let has_variable = tokens.dialect() != Dialect::Postgres && tokens.mentions("@ ? $");
    has_variable || tokens.mentions("; into") || (0..tokens.len()).any(is_parameter)
}
