//! DELETE and UPDATE, rebuilt as queries for the same rows.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::clauses::{Clauses, Setting, alias, clauses, is_alien, leading_queries, settings};
use super::report::{counted, shown};
use super::rows::{Measure, Rows, SAMPLED};
use super::survey::Survey;
use crate::model::text;
use crate::tool::sql::database::{Column, ForeignKey, Table};
use crate::tool::sql::judge::calls::{is_random, reads_clock, unfit_for_dry_run};
use crate::tool::sql::syntax::{Dialect, Kind, Tokens};
use crate::tool::sql::undo::Assignment;

impl Survey<'_, '_> {
    pub fn subject(&mut self) -> Result<Arc<Table>> {
        let name = self.step.finding.subject.clone().context("it names no table")?;
        self.table(&name)
    }

    pub fn count(&mut self, table: &Arc<Table>, filter: &str) -> Result<Measure> {
        let rows = self.rows(table, filter);
        (self.scene.progress)(&format!("counting rows in {}", table.label));
        self.known.counting = Some((table.label.clone(), rows.select("1")));
        rows.measure(self.link, true)
    }

    pub fn edit(&mut self, tokens: Tokens) -> Result<()> {
        let (dialect, whole) = (tokens.dialect(), self.step.statement.tokens());
        let clauses = clauses(tokens)?;
        let Clauses { target, others, condition, tail, .. } = clauses;
        let with = leading_queries(whole, tokens)?;
        let table = self.subject()?;
        let choosing = [target, others, condition, tail];
        ensure!(!choosing.into_iter().any(is_alien), "it has variables or parameters");
        ensure!(!choosing.into_iter().any(is_random), "it picks its rows at random");
        let alias = alias(tokens, &clauses, &table.name);
        let rows = Rows {
            table: table.clone(),
            with,
            from: [target, others]
                .iter()
                .filter(|part| !part.is_empty())
                .map(|part| part.text())
                .collect::<Vec<_>>()
                .join(", "),
            alias: dialect.identifier(alias.as_ref().unwrap_or(&table.name.name)),
            filter: if condition.is_empty() { "true".into() } else { format!("({})", condition.text()) },
            tail: tail.text().into_owned(),
        };
        self.link.vet(&rows.select("1"))?;
        let inner_names = whole
            .before(tokens.position())
            .names()
            .chain(tokens.from(target.position() - tokens.position()).cut("set where").1.names());
        for name in inner_names.chain(others.names()).chain(target.past("only").from(1).names()).collect::<Vec<_>>() {
            let is_own_qualifier = name == table.name.folded() && !tokens.mentions("select") && others.is_empty();
            self.reads(&name, is_own_qualifier);
        }
        let is_bare = target.name().is_some_and(|(_, rest)| rest.is_empty())
            && others.is_empty()
            && tail.is_empty()
            && rows.with.is_empty();
        let filter = if is_bare { rows.filter.clone() } else { rows.membership()? };
        let measure = self.count(&table, &filter)?;
        let share = format!("{} of {}", measure.count, text::count(measure.total, "row"));
        if tokens.is(0, "delete") {
            self.report.would(format!("delete {share} from {}", table.label));
            self.show_rows(&table, &measure);
            let taken = self.delete(&table, &filter, measure)?;
            self.ask_about("delete", &taken);
            return Ok(());
        }
        self.report.would(format!("update {share} in {}", table.label));
        self.report.question = format!("update {}", counted(measure.count, &table));
        let settings = settings(clauses.set, &table, alias.as_ref().unwrap_or(&table.name.name))?;
        let mut rows = rows;
        if self.known.gone.contains_key(&table.name) && !table.is_view {
            let left = self.rows(&table, "true");
            let id: Vec<_> = table.row_id.iter().map(|column| rows.qualified(column)).collect();
            ensure!(!id.is_empty(), "earlier statements delete from {}, which has no primary key", table.label);
            rows.filter =
                format!("{} AND ({}) IN ({})", rows.filter, id.join(", "), left.select(&table.row_id.join(", ")));
        }
        let assignments = settings.iter().enumerate().map(|(index, (column, value))| {
            let written = value.map_or("?".into(), |value| value.text().into_owned());
            (Assignment { column: column.clone(), value: self.foresee(&settings, index) }, written)
        });
        let assignments = assignments.collect();
        if measure.count > 0 { self.change(rows, assignments, &measure) } else { Ok(()) }
    }

    /// The new value as an expression, if a query can foresee it.
    fn foresee(&mut self, settings: &[Setting], index: usize) -> Option<String> {
        let (column, value) = settings.get(index)?;
        let value = value.filter(|value| {
            !value.is(0, "default") && !is_alien(*value) && !is_random(*value) && !reads_clock(*value)
        })?;
        // In MySQL an expression sees the columns that were set before it.
        let is_set = |name: String| settings[..index].iter().any(|(earlier, _)| earlier.name.to_lowercase() == name);
        let is_unfit =
            unfit_for_dry_run(value).is_some() || (value.dialect() == Dialect::MySql && value.names().any(is_set));
        let stored = column.stored(value.dialect(), &value.text());
        let is_plain = value.len() == 1 && matches!(value.kind(0), Some(Kind::String | Kind::Number));
        (!is_unfit && (is_plain || self.link.vet(&value.text()).is_ok())).then_some(stored)
    }

    /// Each assignment comes with what to show if its value cannot be foreseen.
    pub fn change(&mut self, rows: Rows, assignments: Vec<(Assignment, String)>, measure: &Measure) -> Result<()> {
        let (dialect, table) = (self.link.dialect(), rows.table.clone());
        let (assignments, written): (Vec<_>, Vec<_>) = assignments.into_iter().unzip();
        let is_kept = |column: &&Column| !assignments.iter().any(|one| one.column.sql == column.sql);
        let keys: Vec<_> = table.key.iter().filter_map(|name| table.column(name)).filter(is_kept).collect();
        let mut cells: Vec<_> = keys.iter().map(|column| rows.literal(dialect, column)).collect();
        for (Assignment { column, value }, written) in assignments.iter().zip(&written) {
            let unforeseen = || dialect.string(written);
            cells.extend([
                rows.literal(dialect, column),
                value.as_ref().map_or_else(unforeseen, |value| column.literal(dialect, value)),
            ]);
        }
        let mut sample = Vec::new();
        self.link.each(&rows.in_order(&cells, Some(SAMPLED as u64)), |cells| {
            let same = keys.iter().zip(&cells).map(|(column, cell)| shown(&column.name, cell));
            let pairs = assignments.iter().zip(cells.get(keys.len()..).unwrap_or_default().chunks_exact(2));
            let changed = pairs.map(|(one, pair)| {
                format!("{} -> {}", shown(&one.column.name, &pair[0]), shown(&one.column.name, &pair[1]))
            });
            sample.push(same.chain(changed).collect());
            Ok(())
        })?;
        let heads =
            keys.iter().copied().chain(assignments.iter().map(|one| &one.column)).map(|column| column.name.clone());
        self.report.sample(heads.collect(), sample, measure.count);
        self.report.digests.push(measure.digest.clone());
        let columns: Vec<_> = assignments.iter().map(|one| one.column.sql.clone()).collect();
        let value_of = |name: &String| match assignments.iter().find(|one| one.column.sql.eq_ignore_ascii_case(name)) {
            Some(assignment) => assignment.value.clone(),
            None => Some(rows.qualified(name)),
        };
        let narrowed = |test: String| Rows { filter: format!("{} AND {test}", rows.filter), ..rows.clone() };
        self.save_values(rows.clone(), assignments.clone(), measure);
        self.report.fires(&table, "update", &columns);
        for key in table
            .foreign_keys
            .iter()
            .filter(|key| key.child == table.name && key.parent != table.name && self.step.database.enforces_keys)
        {
            let is_set =
                key.columns.iter().any(|(own, _)| columns.iter().any(|column| column.eq_ignore_ascii_case(own)));
            let values: Option<Vec<_>> = key.columns.iter().map(|(own, _)| value_of(own)).collect();
            if let Some(values) = values.filter(|_| is_set && rows.tail.is_empty()) {
                self.check_parents(key, &values, narrowed)?;
            }
        }
        self.update(&table, &columns, 0, |key| {
            let differs = |(_, name): &(String, String)| {
                let (old, new) = (rows.qualified(name), value_of(name)?);
                Some(format!("({old} = {new}) IS NOT TRUE"))
            };
            match key.columns.iter().map(differs).collect::<Option<Vec<_>>>().filter(|_| rows.tail.is_empty()) {
                Some(tests) => narrowed(format!("({})", tests.join(" OR "))).membership(),
                None => rows.membership(),
            }
        })?;
        self.known.changed.insert(table.name.folded());
        Ok(())
    }

    fn check_parents(&mut self, key: &ForeignKey, values: &[String], narrowed: impl Fn(String) -> Rows) -> Result<()> {
        let parent = self.table(&key.parent)?;
        let referred: Vec<_> = key.columns.iter().map(|(_, referred)| referred.as_str()).collect();
        let present: String = values.iter().map(|value| format!("{value} IS NOT NULL AND ")).collect();
        let found = format!("({}) IN (SELECT {} FROM {})", values.join(", "), referred.join(", "), parent.sql);
        let strays = narrowed(format!("{present}({found}) IS NOT TRUE")).count(self.link)?;
        if strays > 0 {
            self.report.warn(format!(
                "it would fail: {} would refer to no row of {}",
                text::count(strays, "row"),
                parent.label
            ));
        }
        Ok(())
    }
}
