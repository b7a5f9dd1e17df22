//! Following foreign keys from the rows that a statement deletes or changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::report::{counted, shown};
use super::rows::Measure;
use super::survey::Survey;
use crate::model::text;
use crate::tool::sql::database::{ForeignKey, OnChange, Table};
use crate::tool::sql::syntax::Dialect;
use crate::tool::sql::undo::Assignment;

/// Keys that lead in a circle through several tables are followed round until nothing is added.
const MOST_ROUNDS: usize = 300;

/// A table that loses rows.
struct Reached {
    table: Arc<Table>,
    /// The ways in which a row may be taken, by the key that leads here.
    ways: BTreeMap<String, String>,
    filter: String,
    /// A named query for the referenced columns of all those rows.
    query: String,
    measure: Measure,
}

fn refers_to(key: &ForeignKey, query: &str) -> String {
    let (own, referred): (Vec<_>, Vec<_>) = key.columns.iter().cloned().unzip();
    format!("({}) IN (SELECT {} FROM {query})", own.join(", "), referred.join(", "))
}

fn referenced_columns(table: &Table) -> Vec<String> {
    let mut columns: Vec<_> = table
        .referrers()
        .flat_map(|key| &key.columns)
        .map(|(_, column)| table.column(column).map_or(column, |found| &found.sql).clone())
        .collect();
    columns.sort();
    columns.dedup();
    columns
}

fn own_columns(key: &ForeignKey) -> Vec<String> {
    key.columns.iter().map(|(own, _)| own.clone()).collect()
}

fn named(columns: &[String]) -> String {
    columns.join(", ").replace(['"', '`'], "")
}

impl Survey<'_, '_> {
    fn cascades(&self, key: &ForeignKey) -> bool {
        self.enforces_keys() && key.on_delete == OnChange::Cascade
    }

    /// Takes in the rows that the table's keys to itself lead to, and measures them all.
    fn reach(&mut self, table: &Arc<Table>, ways: BTreeMap<String, String>) -> Result<Reached> {
        let mut filter = format!("({})", ways.values().cloned().collect::<Vec<_>>().join(" OR "));
        let columns = referenced_columns(table);
        let loops: Vec<_> = table.referrers().filter(|key| key.child == table.name && self.cascades(key)).collect();
        let start =
            format!("SELECT {} FROM {} WHERE {}", columns.join(", "), table.sql, self.rows(table, &filter).filter);
        let query = self.define(|name| {
            let joins = |key: &&ForeignKey| {
                let pairs = key.columns.iter().map(|(own, referred)| format!("parent.{referred} = child.{own}"));
                format!("({})", pairs.collect::<Vec<_>>().join(" AND "))
            };
            let on = loops.iter().map(joins).collect::<Vec<_>>().join(" OR ");
            let step = format!(
                "SELECT child.{} FROM {} child JOIN {name} parent ON {on}",
                columns.join(", child."),
                table.sql
            );
            if loops.is_empty() { start } else { format!("{start} UNION {step}") }
        });
        if !loops.is_empty() {
            let ways = [filter].into_iter().chain(loops.iter().map(|key| refers_to(key, &query)));
            filter = format!("({})", ways.collect::<Vec<_>>().join(" OR "));
        }
        let measure = self.rows(table, &filter).measure(self.link, false)?;
        Ok(Reached { table: table.clone(), ways, filter, query, measure })
    }

    /// Reports all that goes with the rows that a filter takes, of which `own` is the measure.
    pub fn delete(&mut self, table: &Arc<Table>, filter: &str, own: Measure) -> Result<Vec<(u64, Arc<Table>)>> {
        let ways = BTreeMap::from([(String::new(), format!("({filter})"))]);
        let direct = own.count;
        let has_loop = table.referrers().any(|key| key.child == table.name);
        let root = if has_loop && direct > 0 {
            self.reach(table, ways)?
        } else {
            let start = format!(
                "SELECT {} FROM {} WHERE {}",
                referenced_columns(table).join(", "),
                table.sql,
                self.rows(table, &format!("({filter})")).filter
            );
            Reached {
                table: table.clone(),
                ways,
                filter: format!("({filter})"),
                query: self.define(|_| start),
                measure: own,
            }
        };
        let reached = if direct > 0 { self.spread(root)? } else { Vec::new() };
        let mut taken = Vec::new();
        for (index, one) in reached.iter().enumerate() {
            let count = one.measure.count - if index == 0 { direct.min(one.measure.count) } else { 0 };
            if count > 0 {
                let rows = text::count(count, if index == 0 { "more row" } else { "row" });
                self.report.say(format!("and {rows} from {} (ON DELETE CASCADE)", one.table.label));
            }
            taken.push((one.measure.count, one.table.clone()));
        }
        let all = reached.iter().map(|one| (self.rows(&one.table, &one.filter), &one.measure)).collect();
        self.save_rows(all);
        for (index, one) in reached.iter().enumerate() {
            // In MySQL a cascade fires no trigger.
            if index == 0 || self.link.dialect() != Dialect::MySql {
                self.report.fires(&one.table, "delete", &[]);
            }
            for key in one.table.referrers().filter(|key| !self.cascades(key)).collect::<Vec<_>>() {
                let deleted = reached.iter().find(|other| other.table.name == key.child);
                let stays = deleted.map(|other| format!(" AND ({} IS NOT TRUE)", other.filter)).unwrap_or_default();
                self.follow(key, &format!("{}{stays}", refers_to(key, &one.query)), "DELETE", 0)?;
            }
        }
        for one in reached {
            self.known.gone.entry(one.table.name.clone()).or_default().push(one.filter);
        }
        Ok(taken)
    }

    fn spread(&mut self, root: Reached) -> Result<Vec<Reached>> {
        let mut reached = vec![root];
        let mut pending = std::collections::VecDeque::from([0]);
        let mut rounds = 0;
        while let Some(index) = pending.pop_front() {
            rounds += 1;
            ensure!(rounds < MOST_ROUNDS, "its cascades go more than {MOST_ROUNDS} steps");
            let (parent, query) = (reached[index].table.clone(), reached[index].query.clone());
            for (number, key) in parent.referrers().enumerate() {
                if !self.cascades(key) || key.child == parent.name || self.is_dropped(key) {
                    continue;
                }
                let child = self.table(&key.child)?;
                (self.scene.progress)(&format!("counting rows in {}", child.label));
                let place = reached.iter().position(|one| one.table.name == child.name);
                let mut ways = place.map(|place| reached[place].ways.clone()).unwrap_or_default();
                ways.insert(format!("{} {number}", parent.sql), refers_to(key, &query));
                let wider = self.reach(&child, ways)?;
                if wider.measure.count > place.map_or(0, |place| reached[place].measure.count) {
                    match place {
                        Some(place) => reached[place] = wider,
                        None => reached.push(wider),
                    }
                    let place = place.unwrap_or(reached.len() - 1);
                    pending.extend((!pending.contains(&place)).then_some(place));
                }
            }
        }
        Ok(reached)
    }

    pub fn is_dropped(&self, key: &ForeignKey) -> bool {
        self.known.dropped.contains(&key.child.to_string())
    }

    /// Reports the rows that refer to ones that are deleted or changed, and are not themselves deleted.
    fn follow(&mut self, key: &ForeignKey, filter: &str, event: &str, depth: usize) -> Result<()> {
        if self.is_dropped(key) {
            return Ok(());
        }
        let child = self.table(&key.child)?;
        let rows = self.rows(&child, filter);
        let measure = rows.measure(self.link, false)?;
        if measure.count == 0 {
            return Ok(());
        }
        let (count, label, columns) = (text::count(measure.count, "row"), &child.label, own_columns(key));
        let rule = if event == "DELETE" { key.on_delete } else { key.on_update };
        let names = named(&columns);
        match rule {
            _ if !self.enforces_keys() => {
                self.report
                    .warn(format!("{count} of {label} would refer to nothing through {names}: foreign keys are off"));
                return Ok(());
            }
            OnChange::Refuse => {
                let may_wait = self.step.database.in_transaction && self.link.dialect() != Dialect::MySql;
                let unless = if may_wait { ", unless the key is deferred and mended in time" } else { "" };
                self.report
                    .warn(format!("it would fail{unless}: {count} of {label} would refer to nothing through {names}"));
                return Ok(());
            }
            // Changing the parents back changes these back.
            OnChange::Cascade => {
                self.report.say(format!("and change {names} in {count} of {label} (ON UPDATE CASCADE)"))
            }
            OnChange::SetNull | OnChange::SetOther => {
                let is_null = rule == OnChange::SetNull;
                let how = if is_null { "NULL" } else { "DEFAULT" };
                self.report.say(format!("and set {names} to {how} in {count} of {label} (ON {event} SET {how})"));
                let found = columns.iter().filter_map(|name| child.column(name).cloned());
                let assignments = found.map(|column| Assignment { column, value: is_null.then(|| "NULL".into()) });
                self.save_values(rows, assignments.collect(), &measure);
            }
        }
        self.report.digests.push(measure.digest);
        if self.link.dialect() != Dialect::MySql {
            self.report.fires(&child, "update", &columns);
        }
        self.known.changed.insert(child.name.folded());
        self.update(&child, &columns, depth + 1, |_| Ok(filter.to_owned()))
    }

    /// Follows the keys that refer to changed columns. `changing` gives a filter for the rows in which a key changes.
    pub fn update(
        &mut self,
        table: &Arc<Table>,
        columns: &[String],
        depth: usize,
        changing: impl Fn(&ForeignKey) -> Result<String>,
    ) -> Result<()> {
        let is_changed =
            |(_, referred): &(String, String)| columns.iter().any(|column| column.eq_ignore_ascii_case(referred));
        for key in table.referrers().filter(|key| key.columns.iter().any(is_changed)) {
            ensure!(depth < 16, "its cascades go more than 16 deep");
            let filter = self.rows(table, &changing(key)?).filter;
            let query = self.define(|_| {
                format!("SELECT {} FROM {} WHERE {filter}", referenced_columns(table).join(", "), table.sql)
            });
            self.follow(key, &refers_to(key, &query), "UPDATE", depth)?;
        }
        Ok(())
    }

    pub fn show_rows(&mut self, table: &Table, measure: &Measure) {
        let heads: Vec<_> = table.stored_columns().map(|column| column.name.clone()).collect();
        let row = |cells: &Vec<Vec<u8>>| heads.iter().zip(cells).map(|(name, cell)| shown(name, cell)).collect();
        let rows = measure.sample.iter().map(row).collect();
        self.report.sample(heads, rows, measure.count);
    }

    /// Asks for the counts in the question, which is about all that goes.
    pub fn ask_about(&mut self, verb: &str, taken: &[(u64, Arc<Table>)]) {
        let mut counts: Vec<_> = taken.iter().take(3).map(|(count, table)| counted(*count, table)).collect();
        let others: u64 = taken.iter().skip(3).map(|(count, _)| count).sum();
        counts.extend((others > 0).then(|| text::count(others, "other row")));
        if let Some((last, first)) = counts.split_last() {
            let and = if first.is_empty() { "" } else { " and " };
            self.report.question = format!("{verb} {}{and}{last}", first.join(", "));
        }
    }
}
