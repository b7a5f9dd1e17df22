//! Sets of rows as queries, and what can be learnt about them cheaply.

use std::sync::Arc;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

use super::row_ids;
use crate::tool::sql::database::{Column, Link, Table};
use crate::tool::sql::syntax::Dialect;

/// Up to so many rows, a yes is bound to their content; past that, to their keys.
const FEW: u64 = 1000;
pub const SAMPLED: usize = 3;

#[derive(Clone)]
pub struct Rows {
    pub table: Arc<Table>,
    /// A WITH clause, or nothing.
    pub with: String,
    /// The FROM list, and what the table is called in it.
    pub from: String,
    pub alias: String,
    pub filter: String,
    /// ORDER BY and LIMIT, or nothing.
    pub tail: String,
}

#[derive(Default)]
pub struct Measure {
    pub count: u64,
    /// How many the table has, where that was asked for.
    pub total: u64,
    pub digest: String,
    pub bytes: u64,
    /// Literals for the stored columns of the first rows.
    pub sample: Vec<Vec<Vec<u8>>>,
}

pub fn count_all(dialect: Dialect) -> &'static str {
    if dialect == Dialect::Postgres { "pg_catalog.count(*)" } else { "count(*)" }
}

impl Rows {
    pub fn all(table: &Arc<Table>) -> Self {
        let (from, alias) = (table.sql.clone(), table.sql.clone());
        Self { table: table.clone(), with: String::new(), from, alias, filter: "true".into(), tail: String::new() }
    }

    pub fn qualified(&self, column: &str) -> String {
        format!("{}.{column}", self.alias)
    }

    pub fn literal(&self, dialect: Dialect, column: &Column) -> String {
        column.literal(dialect, &self.qualified(&column.sql))
    }

    pub fn literals(&self, dialect: Dialect) -> Vec<String> {
        self.table.stored_columns().map(|column| self.literal(dialect, column)).collect()
    }

    pub fn select(&self, cells: &str) -> String {
        let Self { with, from, filter, tail, .. } = self;
        format!("{with} SELECT {cells} FROM {from} WHERE {filter} {tail}")
    }

    /// These cells of each row, in the order of the key if there is one.
    pub fn in_order(&self, cells: &[String], limit: Option<u64>) -> String {
        let names = |prefix: &str, count: usize| {
            (0..count).map(|index| format!("askfirst_{prefix}{index}")).collect::<Vec<_>>()
        };
        let (shown, keys) = (names("c", cells.len()), names("k", self.table.key.len()));
        let values = cells.iter().cloned().chain(self.table.key.iter().map(|column| self.qualified(column)));
        let inner: Vec<_> =
            values.zip(shown.iter().chain(&keys)).map(|(value, name)| format!("{value} AS {name}")).collect();
        let order = if keys.is_empty() { String::new() } else { format!("ORDER BY {}", keys.join(", ")) };
        let limit = limit.map(|limit| format!("LIMIT {limit}")).unwrap_or_default();
        format!("SELECT {} FROM ({}) AS askfirst {order} {limit}", shown.join(", "), self.select(&inner.join(", ")))
    }

    /// A test, on the bare table, for being one of these rows.
    pub fn membership(&self) -> Result<String> {
        let id = &self.table.row_id;
        id.first().with_context(|| format!("{} has no primary key to count its rows by", self.table.label))?;
        let cells: Vec<_> = id.iter().map(|column| self.qualified(column)).collect();
        Ok(format!("({}) IN (SELECT * FROM ({}) AS askfirst)", id.join(", "), self.select(&cells.join(", "))))
    }

    pub fn count(&self, link: &mut Link) -> Result<u64> {
        link.number(&self.select(count_all(link.dialect())))
    }

    /// A number for each row, which depends on its key.
    fn hash(&self, dialect: Dialect) -> String {
        let table = &self.table;
        let all = || table.stored_columns().map(|column| column.sql.clone()).collect();
        let key: Vec<_> = if table.key.is_empty() { all() } else { table.key.clone() };
        let is_integer =
            |name: &String| table.column(name).is_some_and(|column| ["integer", "bigint"].contains(&&*column.kind));
        match (dialect, key.as_slice()) {
            (Dialect::Postgres, [only]) if is_integer(only) => format!("pg_catalog.hashint8({only})"),
            (Dialect::Postgres, ..) => format!("pg_catalog.hashtext(pg_catalog.concat_ws(',', {}))", key.join(", ")),
            (Dialect::MySql, ..) => format!("CRC32(CONCAT_WS(',', {}))", key.join(", ")),
            (Dialect::Sqlite, ..) => format!("unicode(hex(sha3(quote({}))))", key.join(") || quote(")),
        }
    }

    /// For rows of a bare table, with no join and no tail.
    pub fn measure(&self, link: &mut Link, wants_total: bool) -> Result<Measure> {
        let dialect = link.dialect();
        let (mut measure, mut sum) = (Measure::default(), 0u128);
        link.each(&self.in_order(&self.literals(dialect), Some(FEW + 1)), |cells| {
            let line = cells.join(&b',');
            sum = sum.wrapping_add(Sha256::digest(&line).first_chunk().map_or(0, |half| u128::from_le_bytes(*half)));
            measure.count += 1;
            measure.bytes += line.len() as u64 + 4;
            measure.sample.extend((measure.sample.len() < SAMPLED).then_some(cells));
            Ok(())
        })?;
        measure.digest = sum.to_string();
        let wants_total = wants_total && self.filter != "true";
        let mut total = None;
        let row_bytes = (measure.count > FEW).then_some(measure.bytes / FEW);
        if row_bytes.is_some() && row_ids::measure(self, link, &mut measure)? {
            total = Some(measure.total);
        } else if row_bytes.is_some() {
            let adds = if dialect == Dialect::Postgres { "pg_catalog.sum" } else { "sum" };
            let (counted, added) = (count_all(dialect), format!("{adds}({})", self.hash(dialect)));
            // One scan does for all three, unless the filter has a query in it that is better joined.
            let is_plain = dialect != Dialect::MySql && !self.filter.to_lowercase().contains("select");
            let only = format!("FILTER (WHERE {})", self.filter);
            let query = match wants_total && is_plain {
                true => Self::all(&self.table).select(&format!("{counted} {only}, {added} {only}, {counted}")),
                false => self.select(&format!("{counted}, {added}")),
            };
            let [count, digest, all] = link.rows(&query)?.pop().unwrap_or_default();
            (measure.count, measure.digest, total) = (count.parse()?, digest, all.parse().ok());
        }
        measure.bytes = row_bytes.map_or(measure.bytes, |each| each.saturating_mul(measure.count));
        measure.total = match total {
            None if wants_total => Self::all(&self.table).count(link)?,
            total => total.unwrap_or(measure.count),
        };
        Ok(measure)
    }
}
