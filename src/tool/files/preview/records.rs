//! JSON, JSON Lines and CSV, compared record by record.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::{Map, Value};

use super::diff::{changed, surplus};
use crate::model::{Line, Style, mask, text};

/// The fields that may tell which record is which, best first.
const KEYS: [&str; 8] = ["id", "_id", "uuid", "pk", "key", "email", "username", "name"];
const MOST_SHOWN: usize = 10;

#[derive(Clone, Copy)]
enum Format {
    Json,
    Lines,
    Table(u8),
}

impl Format {
    fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "json" => Some(Self::Json),
            "jsonl" | "ndjson" => Some(Self::Lines),
            "csv" => Some(Self::Table(b',')),
            "tsv" => Some(Self::Table(b'\t')),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Records {
    /// Each as compact JSON with sorted keys, so that layout makes no difference.
    texts: Vec<String>,
    /// Each as a person is shown it: in the file's own order and form.
    shown: Vec<String>,
    /// A table's first row.
    head: Option<String>,
    /// For each field of `KEYS`, and for the name in an object of records, the values that were found.
    keys: [Vec<String>; KEYS.len() + 1],
    /// What a document holds besides its lists of records.
    rest: String,
}

impl Records {
    pub fn may_be_in(path: &Path) -> bool {
        Format::of(path).is_some()
    }

    pub fn parse(path: &Path, bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let mut records = Self::default();
        match Format::of(path)? {
            Format::Json if !bytes.trim_ascii().is_empty() => {
                records.add_document(serde_json::from_slice(bytes).ok()?)?
            }
            Format::Json | Format::Lines => {
                for value in serde_json::Deserializer::from_slice(bytes).into_iter() {
                    records.add("", value.ok()?);
                }
            }
            Format::Table(delimiter) => {
                let mut table = csv::ReaderBuilder::new().delimiter(delimiter).flexible(true).from_reader(bytes);
                let head = table.byte_headers().ok()?.clone();
                let joined = |fields: Vec<String>| fields.join(if delimiter == b',' { "," } else { "  " });
                records.head = Some(joined(head.iter().map(|name| cell(&String::from_utf8_lossy(name))).collect()));
                // Even a column like `key` is secret if its values look as random as this one.
                let may_be_secret = |name| mask::is_secret(&String::from_utf8_lossy(name), "a1b2c3d4e5f6a7b8");
                let guarded: Vec<bool> = head.iter().map(may_be_secret).collect();
                for row in table.byte_records() {
                    let (mut record, mut cells) = (Map::new(), Vec::new());
                    for (column, field) in row.ok()?.iter().map(String::from_utf8_lossy).enumerate() {
                        let name =
                            head.get(column).map(String::from_utf8_lossy).filter(|name| !record.contains_key(&**name));
                        let name = name.map_or_else(|| column.to_string(), String::from);
                        let is_secret = guarded.get(column) == Some(&true) && mask::is_secret(&name, &field);
                        cells.push(cell(if is_secret { mask::MASK } else { &field }));
                        record.insert(name, field.into());
                    }
                    records.add_shown("", joined(cells), record.into());
                }
            }
        }
        Some(records)
    }

    /// A list, an object of records, or an object with lists of records such as `{"users": [...]}`.
    fn add_document(&mut self, document: Value) -> Option<()> {
        let is_list = |value: &Value| value.as_array().is_some_and(|items| items.iter().all(Value::is_object));
        match document {
            Value::Array(items) => items.into_iter().for_each(|item| self.add("", item)),
            Value::Object(members) if members.values().any(is_list) => {
                let mut rest = Map::new();
                for (name, member) in members {
                    match member {
                        Value::Array(items) if is_list(&member) => {
                            items.into_iter().for_each(|item| self.add(&name, item))
                        }
                        other => drop(rest.insert(name, other)),
                    }
                }
                self.rest = sorted(rest.into());
            }
            Value::Object(members) if members.len() != 1 && members.values().all(Value::is_object) => {
                for (name, member) in members {
                    self.shown.push(format!("{}:{member}", Value::from(name.as_str())));
                    self.texts.push(format!("{}:{}", Value::from(name.as_str()), sorted(member)));
                    self.keys[KEYS.len()].push(name);
                }
            }
            _ => return None,
        }
        Some(())
    }

    fn add(&mut self, list: &str, record: Value) {
        self.add_shown(list, if list.is_empty() { record.to_string() } else { format!("{list}: {record}") }, record);
    }

    fn add_shown(&mut self, list: &str, shown: String, record: Value) {
        self.shown.push(shown);
        for (name, value) in record.as_object().into_iter().flatten() {
            if let Some(place) = KEYS.iter().position(|key| key.eq_ignore_ascii_case(name)) {
                self.keys[place].push(format!("{list} {value}"));
            }
        }
        self.texts.push(format!("{list} {}", sorted(record)));
    }

    pub fn len(&self) -> usize {
        self.texts.len()
    }

    /// The lines, and their gist. None where the records are the same.
    pub fn compare(&self, new: &Self) -> Option<(Vec<Line>, String)> {
        let (mut removed, mut added) = (surplus(&self.texts, &new.texts), surplus(&new.texts, &self.texts));
        let tells_apart = |records: &Self, place: usize| {
            let keys = &records.keys[place];
            keys.len() == records.len() && keys.iter().collect::<FxHashSet<_>>().len() == keys.len()
        };
        let mut edited = Vec::new();
        if let Some(place) = (0..self.keys.len()).find(|place| tells_apart(self, *place) && tells_apart(new, *place)) {
            let mut arrived: FxHashMap<&String, usize> = added.iter().map(|at| (&new.keys[place][*at], *at)).collect();
            removed.retain(|at| arrived.remove(&self.keys[place][*at]).map(|now| edited.push((*at, now))).is_none());
            added.retain(|at| arrived.contains_key(&new.keys[place][*at]));
        }
        let of_all = |number: usize| format!("{number} of {}", text::count(self.len(), "record"));
        let old_line = |at: &usize| changed(Style::Removed, &self.shown[*at]);
        let new_line = |at: &usize| changed(Style::Added, &new.shown[*at]);
        let (mut lines, mut gist) = (Vec::new(), Vec::new());
        let mut part = |verb: &str, amount: String, total: usize, samples: Vec<Line>| {
            if total > 0 {
                lines.push(Line::new(Style::Plain, format!("would {verb} {amount}")));
                lines.extend(
                    self.head.iter().map(|head| Line::new(Style::Header, format!(" {}", text::shortened(head, 200)))),
                );
                lines.extend(samples);
                lines.extend(
                    (total > MOST_SHOWN).then(|| Line::new(Style::Detail, format!("... {} more", total - MOST_SHOWN))),
                );
                gist.push(format!("{verb} {amount}"));
            }
        };
        part("remove", of_all(removed.len()), removed.len(), removed.iter().take(MOST_SHOWN).map(old_line).collect());
        let pairs = edited.iter().take(MOST_SHOWN).flat_map(|(old, now)| [old_line(old), new_line(now)]);
        part("change", of_all(edited.len()), edited.len(), pairs.collect());
        part(
            "add",
            text::count(added.len(), "record"),
            added.len(),
            added.iter().take(MOST_SHOWN).map(new_line).collect(),
        );
        if self.rest != new.rest {
            let samples = vec![changed(Style::Removed, &self.rest), changed(Style::Added, &new.rest)];
            part("change", "what stands beside the records".into(), usize::from(!new.rest.is_empty()), samples);
        }
        (!gist.is_empty()).then(|| (lines, gist.join(", ")))
    }
}

fn cell(field: &str) -> String {
    match field.contains([',', '"']) {
        true => format!("\"{}\"", field.replace('"', "\"\"")),
        false => field.into(),
    }
}

fn sorted(mut value: Value) -> String {
    value.sort_all_objects();
    value.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn gist(name: &str, old: &str, new: &str) -> Option<String> {
        let parse = |text: &str| Records::parse(Path::new(name), text.as_bytes());
        Some(parse(old)?.compare(&parse(new)?)?.1)
    }

    #[test]
    fn records_are_told_apart_by_their_key() {
        let old = r#"[{"id":1,"a":1},{"id":2,"a":1},{"id":3,"a":1}]"#;
        let new = r#"[{"a":1, "id":1},{"id":2,"a":2},{"id":4,"a":1}]"#;
        let expected = Some("remove 1 of 3 records, change 1 of 3 records, add 1 record");
        assert_eq!(gist("u.json", old, new).as_deref(), expected);
        assert_eq!(
            gist("u.JSON", &format!("\u{feff}{{\"users\":{old}}}"), &format!("{{\"users\":{new}}}")).as_deref(),
            expected
        );
        assert_eq!(
            gist("u.csv", "\u{feff}ID,a\r\n1,1\r\n2,1\r\n3,\"x\r\ny\"\r\n", "ID,a\n1,1\n2,2\n4,1\n").as_deref(),
            expected
        );
        assert_eq!(gist("u.json", r#"{"a":{},"b":{},"c":{}}"#, r#"{"a":{},"b":{"x":1},"d":{}}"#).as_deref(), expected);
    }

    #[test]
    fn records_without_a_key_are_counted_with_their_repeats() {
        assert_eq!(gist("e.jsonl", "[1]\r\n[1]\r\n\r\n[2]", "[1]\n").as_deref(), Some("remove 2 of 3 records"));
        assert_eq!(gist("e.json", "[1,2]", "").as_deref(), Some("remove 2 of 2 records"));
        assert_eq!(gist("e.json", "[1,2]", "[2, 1]"), None);
        assert_eq!(gist("e.json", "[1,2]", "[1,"), None);
    }
}
