//! DROP: what it takes with it.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::dependents::{Address, Dependent, dependents};
use super::rows::{Measure, Rows};
use super::survey::Survey;
use crate::model::text;
use crate::tool::sql::database::{Database, Table};
use crate::tool::sql::judge::object;
use crate::tool::sql::syntax::{Dialect, Name, Tokens};
use crate::tool::sql::undo::{Dump, Part};

pub fn names(list: Tokens) -> Vec<Name> {
    list.list().filter_map(|item| Some(item.past("only").name()?.0)).collect()
}

impl Survey<'_, '_> {
    pub fn drop(&mut self, tokens: Tokens) -> Result<()> {
        let (kind, list) = object(tokens);
        let names = names(list);
        match (kind, tokens.dialect(), names.first()) {
            ("database", _, Some(name)) => self.drop_database(&name.name),
            (
                "table" | "view" | "index" | "sequence" | "schema" | "type" | "domain" | "function" | "procedure",
                Dialect::Postgres,
                _,
            ) => self.drop_in_postgres(kind, &names, tokens),
            ("table", ..) => self.drop_tables(&names, tokens),
            ("view", Dialect::MySql, _) => names.iter().try_for_each(|name| {
                let query = format!("SHOW CREATE VIEW {}", name.sql(Dialect::MySql));
                let [_, mut definition, _, collation] = self.link.rows(&query)?.pop().unwrap_or_default();
                if let Some((set, _)) = collation.split_once('_').filter(|(set, _)| set.starts_with("utf8")) {
                    definition = format!("SET NAMES {set} COLLATE {collation}; {definition}; SET NAMES utf8mb4");
                }
                self.report.would(format!("drop view {name}"));
                self.report.saves(Part::Statement(definition), "what it drops is");
                Ok(())
            }),
            (_, Dialect::Sqlite, Some(name)) => {
                self.report.would(format!("drop {kind} {name}"));
                self.save_definitions(&format!(
                    "{} COLLATE NOCASE IN (name, tbl_name)",
                    Dialect::Sqlite.string(&name.name)
                ))
            }
            _ => self.alter(tokens),
        }
    }

    fn show_table(&mut self, table: &Arc<Table>) -> Result<Measure> {
        let measure = self.rows(table, "true").measure(self.link, false)?;
        self.report.would(format!("drop table {} and its {}", table.label, text::count(measure.count, "row")));
        self.show_rows(table, &measure);
        self.report.digests.push(measure.digest.clone());
        Ok(measure)
    }

    fn missing(&mut self, kind: &str, name: &Name, tokens: Tokens) -> Result<()> {
        self.reads(&name.folded(), true);
        ensure!(tokens.mentions("exists"), "there is no {kind} {name}");
        self.report.would(format!("drop {kind} {name}, which is not there now"));
        Ok(())
    }

    /// Promises a dump, if the program for it is here and can read this server.
    fn save_dump(&mut self, dump: Dump, bytes: u64) -> Result<()> {
        match dump.obstacle(self.link, self.scene.helpers)? {
            Some(why) => self.report.loses(why),
            None => {
                self.report.bytes += bytes + 4096;
                self.report.saves(Part::Dump(dump), "what it drops is");
            }
        }
        Ok(())
    }

    fn save_definitions(&mut self, filter: &str) -> Result<()> {
        let query = format!("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL AND {filter} ORDER BY rowid");
        for [definition] in self.link.rows(&query)? {
            self.report.saves(Part::Statement(definition), "what it drops is");
        }
        Ok(())
    }

    fn drop_tables(&mut self, names: &[Name], tokens: Tokens) -> Result<()> {
        let mut tables = Vec::new();
        for name in names {
            match self.find(name)? {
                Some(_) => tables.push(self.table(name)?),
                None => self.missing("table", name, tokens)?,
            }
        }
        self.known.dropped.extend(tables.iter().map(|table| table.name.to_string()));
        for table in tables {
            let measure = self.show_table(&table)?;
            let name = tokens.dialect().string(&table.name.name);
            let parts: Vec<[String; 1]> = self.link.rows(&match tokens.dialect() {
                Dialect::Sqlite => format!("SELECT type || ' ' || name FROM sqlite_master WHERE tbl_name = {name} COLLATE NOCASE AND type = 'index' AND sql IS NOT NULL"),
                _ => format!("SELECT DISTINCT CONCAT('index ', index_name) FROM information_schema.statistics WHERE table_schema = {} AND table_name = {name} AND index_name <> 'PRIMARY' ORDER BY 1", Dialect::MySql.string(table.name.schema.as_deref().unwrap_or_default())),
            })?;
            let parts: Vec<_> =
                parts.into_iter().flatten().chain(table.triggers.iter().map(|trigger| trigger.label.clone())).collect();
            if !parts.is_empty() {
                self.report.say(format!("and its {}", parts.join(", ")));
            }
            if tokens.dialect() == Dialect::Sqlite {
                // SQLite deletes the rows first, and fires none of the table's triggers.
                let quiet =
                    Arc::new(Table { triggers: Vec::new(), ..self.link.table(&table.name)?.unwrap_or_default() });
                self.save_definitions(&format!("name = {name} AND type = 'table'"))?;
                self.delete(&quiet, "true", measure)?;
                self.save_definitions(&format!("tbl_name = {name} COLLATE NOCASE AND type <> 'table'"))?;
                self.save_counter(&name)?;
                continue;
            }
            for key in table.referrers().filter(|key| !self.is_dropped(key)).collect::<Vec<_>>() {
                let outcome = if self.enforces_keys() { "it would fail" } else { "foreign keys are off" };
                self.report.warn(format!("{outcome}: {} refers to {}", key.child.name, table.label));
            }
            self.reads(&table.name.folded(), false);
            self.save_dump(Dump::Relations(vec![table.name.clone()]), measure.bytes)?;
        }
        Ok(())
    }

    /// Promises where SQLite's AUTOINCREMENT stands.
    fn save_counter(&mut self, name: &str) -> Result<()> {
        if self.link.number("SELECT count(*) FROM sqlite_master WHERE name = 'sqlite_sequence'")? > 0 {
            for [next] in self.link.rows(&format!("SELECT seq + 0 FROM sqlite_sequence WHERE name = {name}"))? {
                let reset = format!(
                    "DELETE FROM sqlite_sequence WHERE name = {name}; INSERT INTO sqlite_sequence VALUES ({name}, {next})"
                );
                self.report.parts.push(Part::Statement(reset));
            }
        }
        Ok(())
    }

    fn drop_in_postgres(&mut self, kind: &str, names: &[Name], tokens: Tokens) -> Result<()> {
        let (class, function) = match kind {
            "schema" => ("pg_namespace", "to_regnamespace"),
            "type" | "domain" => ("pg_type", "to_regtype"),
            "function" | "procedure" => ("pg_proc", "to_regproc"),
            _ => ("pg_class", "to_regclass"),
        };
        let (mut roots, mut bytes, mut shown) = (Vec::<Address>::new(), 0, Vec::new());
        for name in names {
            match self.link.resolve(function, name)? {
                // The name may stand for several functions.
                None if class == "pg_proc" => return self.alter(tokens),
                None => self.missing(kind, name, tokens)?,
                Some(oid) => {
                    roots.push((class, oid, 0));
                    if kind == "table" {
                        let table = self.table(name)?;
                        bytes += self.show_table(&table)?.bytes;
                        shown.push(table.name.clone());
                    } else {
                        self.report.would(format!("drop {kind} {name}"));
                    }
                }
            }
        }
        if roots.is_empty() {
            return Ok(());
        }
        let (all, more) = self.show_dependents(&roots, &shown, tokens.mentions("cascade"))?;
        let relations: Vec<_> = all.iter().filter_map(|one| Some(one.relation.clone()?.0)).collect();
        let in_schema = |one: &Dependent| {
            kind == "schema" && (one.schema.is_empty() || names.iter().any(|name| name.name == one.schema))
        };
        let is_dumped = |one: &&Dependent| {
            in_schema(one)
                || (kind != "schema" && (one.relation.is_some() || all.iter().any(|whole| whole.id == one.owner)))
        };
        if kind == "schema" {
            self.report.typed_word = names.first().filter(|_| !relations.is_empty()).map(|name| name.name.clone());
            self.save_dump(Dump::Schemas(names.iter().map(|name| name.name.clone()).collect()), more)?;
        } else if class == "pg_class" && !relations.is_empty() {
            self.save_dump(Dump::Relations(relations.clone()), bytes + more)?;
        } else if !relations.is_empty() {
            self.report.loses("the views and tables that go with it are not saved".into());
        }
        self.save_each(all.iter().filter(|one| !is_dumped(one)));
        relations.iter().for_each(|name| self.reads(&name.folded(), false));
        self.known.dropped.extend(relations.iter().map(Name::to_string));
        Ok(())
    }

    fn save_each<'d>(&mut self, dependents: impl Iterator<Item = &'d Dependent>) {
        for one in dependents.filter(|one| !one.is_internal) {
            match one.definition.is_empty() {
                true => self.report.loses(format!("{} is not saved", one.label)),
                false => self.report.saves(Part::Statement(one.definition.clone()), "what it drops is"),
            }
        }
    }

    /// Returns all that would go, and the size of the rows in it that were not shown before.
    pub fn show_dependents(
        &mut self,
        roots: &[Address],
        shown: &[Name],
        cascades: bool,
    ) -> Result<(Vec<Dependent>, u64)> {
        let mut all = dependents(self.link, roots)?;
        all.retain(|one| !self.known.dropped.contains(&one.id));
        let is_root =
            |one: &Dependent| roots.iter().any(|(_, oid, column)| one.id.ends_with(&format!(".{oid}.{column}")));
        let (mut bytes, mut parts) = (0, Vec::new());
        for one in all.iter().filter(|one| !one.is_internal && !is_root(one)) {
            let mut label = one.label.clone();
            if let Some((name, _)) = one.relation.as_ref().filter(|(name, has_rows)| *has_rows && !shown.contains(name))
            {
                let table = self.table(name)?;
                let measure = Rows::all(&table).measure(self.link, false)?;
                label = format!("{label}, with its {}", text::count(measure.count, "row"));
                bytes += measure.bytes;
                self.report.digests.push(measure.digest);
            }
            match (one.is_foreign, cascades) {
                (true, true) => self.report.say(format!("and {label} (CASCADE)")),
                (true, false) => self.report.warn(format!("it would fail: {label} depends on it")),
                (false, _) if label.starts_with("default value") => {}
                (false, _) => parts.push(label.split(" on table ").next().unwrap_or_default().to_owned()),
            }
        }
        if !parts.is_empty() {
            self.report.say(format!("and its {}", text::shortened(&parts.join(", "), 400)));
        }
        self.known.dropped.extend(all.iter().map(|one| one.id.clone()));
        Ok((all, bytes))
    }

    fn drop_database(&mut self, name: &str) -> Result<()> {
        let dialect = self.link.dialect();
        let doomed = Database { name: name.into(), settings: Vec::new(), ..self.link.database.clone() };
        let measured = doomed.talk(self.scene.helpers, |link| {
            let listed: Vec<[String; 2]> = match dialect {
                Dialect::Postgres => link.catalog("SELECT schemaname, tablename FROM pg_tables JOIN pg_class c ON c.oid = format('%I.%I', schemaname, tablename)::regclass WHERE c.oid >= 16384 AND relkind = 'r' AND relpersistence <> 't' ORDER BY 1, 2")?,
                _ => link.rows("SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type <> 'VIEW' ORDER BY 2")?,
            };
            let mut measured = Vec::new();
            for [schema, name] in listed {
                let table = Arc::new(link.table(&Name { schema: Some(schema), name })?.context("a table has just gone")?);
                link.vet(&table.sql)?;
                measured.push((table.label.clone(), Rows::all(&table).measure(link, false)?));
            }
            Ok(measured)
        })?;
        let rows: u64 = measured.iter().map(|(_, measure)| measure.count).sum();
        let tables = text::count(measured.len(), "table");
        self.report.would(format!("drop database {name}, with {} in {tables}", text::count(rows, "row")));
        self.report.typed_word = Some(name.into());
        for (label, measure) in &measured {
            self.report.detail(format!("{label}: {}", text::count(measure.count, "row")));
            self.report.digests.push(measure.digest.clone());
        }
        self.save_dump(Dump::Database(name.into()), measured.iter().map(|(_, measure)| measure.bytes).sum())
    }
}
