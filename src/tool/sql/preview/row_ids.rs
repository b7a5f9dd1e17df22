//! Counts and checksums of many SQLite rows, where each step of work on a row costs as much as finding it.

use std::ops::RangeInclusive;

use anyhow::Result;

use super::rows::{Measure, Rows};
use crate::tool::sql::database::Link;
use crate::tool::sql::syntax::Dialect;

/// A row's checksum is the square of its id, modulo this prime.
const PRIME: i64 = 1_000_003;
/// Up to here, a square fits in an integer.
const SQUARABLE: u64 = 3_000_000_000;
/// So many rows tell whether most of a table matches.
const PROBED: i64 = 1000;

/// The sum of the checksums of these ids.
fn checksum(ids: RangeInclusive<i64>) -> u64 {
    let first = ids.start().rem_euclid(PRIME) as u64;
    let (length, prime) = (ids.end().abs_diff(*ids.start()) + 1, PRIME as u64);
    let sum = |length: u64| (first..first + length).map(|id| id * id % prime).sum::<u64>();
    sum(length % prime) + if length < prime { 0 } else { length / prime * sum(prime) }
}

/// Fills in the count, the total and the digest. False if the table has no row ids.
pub fn measure(rows: &Rows, link: &mut Link, measure: &mut Measure) -> Result<bool> {
    let table = &rows.table;
    let [id] = table.row_id.as_slice() else { return Ok(false) };
    if link.dialect() != Dialect::Sqlite || table.column(id).is_some_and(|column| !column.is_row_id) {
        return Ok(false);
    }
    let [low, high, total] = [format!("min({id})"), format!("max({id})"), "count(*)".into()]
        .map(|cell| format!("(SELECT {cell} FROM {})", table.sql));
    let [low, high, total] = link.rows(&format!("SELECT {low}, {high}, {total}"))?.pop().unwrap_or_default();
    let (low, high, total): (i64, i64, u64) = (low.parse()?, high.parse()?, total.parse()?);
    let is_small = low.unsigned_abs().max(high.unsigned_abs()) < SQUARABLE;
    let root = if is_small { id.clone() } else { format!("({id} % {PRIME})") };
    let mut tally = |filter: String| -> Result<(u64, u64)> {
        let cells = format!("count(*), coalesce(sum({root} * {root} % {PRIME}), 0)");
        let [count, sum] = link.rows(&Rows { filter, ..rows.clone() }.select(&cells))?.pop().unwrap_or_default();
        Ok((count.parse()?, sum.parse()?))
    };
    // Where no id is missing, the rows that stay tell exactly which go, and there may be far fewer of them.
    let has_no_gaps = Some(high.abs_diff(low)) == total.checked_sub(1);
    let probe = format!("{id} < {} AND ({})", low.saturating_add(PROBED), rows.filter);
    let (count, sum) = if has_no_gaps && tally(probe)?.0 > PROBED as u64 / 2 {
        let (count, sum) = tally(format!("({}) IS NOT TRUE", rows.filter))?;
        (total.saturating_sub(count), checksum(low..=high).wrapping_sub(sum))
    } else {
        tally(rows.filter.clone())?
    };
    (measure.count, measure.total, measure.digest) = (count, total, sum.to_string());
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_has_the_checksum_of_its_ids() {
        for ids in [1..=1, -5..=1200, 7..=2_100_000, i64::MAX - 9..=i64::MAX] {
            let one_by_one: i64 = ids.clone().map(|id| (id % PRIME) * (id % PRIME) % PRIME).sum();
            assert_eq!(checksum(ids), one_by_one as u64);
        }
    }
}
