//! One statement's part of the dry-run.

use unicode_width::UnicodeWidthStr;

use crate::model::{Line, Style, Undo, mask, text};
use crate::tool::sql::database::Table;
use crate::tool::sql::undo::Part;

const WIDEST_CELL: usize = 32;
const WIDEST_ROW: usize = 100;

#[derive(Default)]
pub struct Report {
    pub lines: Vec<Line>,
    /// Such as `delete 48 of 200 rows from users`.
    pub summary: String,
    /// Such as `delete 48 users and 144 orders`.
    pub question: String,
    pub undo: Undo,
    pub digests: Vec<String>,
    pub typed_word: Option<String>,
    /// What to save, in the order in which it goes back, and roughly its size.
    pub parts: Vec<Part>,
    pub bytes: u64,
}

impl Report {
    /// Says what the statement would do.
    pub fn would(&mut self, act: String) {
        self.say(format!("would {act}"));
        for phrase in [&mut self.summary, &mut self.question] {
            *phrase = if phrase.is_empty() { act.clone() } else { format!("{phrase} and {act}") };
        }
    }

    pub fn say(&mut self, text: String) {
        self.lines.push(Line::new(Style::Plain, text));
    }

    pub fn detail(&mut self, text: String) {
        self.lines.push(Line::new(Style::Detail, text));
    }

    pub fn warn(&mut self, text: String) {
        let line = Line::new(Style::Warning, text);
        if !self.lines.contains(&line) {
            self.lines.push(line);
        }
    }

    pub fn saves(&mut self, part: Part, what: &str) {
        self.parts.push(part);
        self.undo = match std::mem::take(&mut self.undo) {
            Undo::Needless => Undo::Yes(format!("{what} saved first")),
            Undo::No(why) => Undo::Partly(format!("{what} saved first; {why}")),
            promised => promised,
        };
    }

    /// Says what undo will not bring back.
    pub fn loses(&mut self, why: String) {
        self.undo = match std::mem::take(&mut self.undo) {
            Undo::Needless => Undo::No(why),
            Undo::No(known) if known.contains(&why) => Undo::No(known),
            Undo::Partly(known) if known.contains(&why) => Undo::Partly(known),
            undo => undo.and(Undo::No(why)),
        };
    }

    /// Notes what keeps a table's saved rows from being the whole story. `columns` are those that change.
    pub fn fires(&mut self, table: &Table, event: &str, columns: &[String]) {
        let is_meant = |listed: &String| columns.iter().any(|column| column.eq_ignore_ascii_case(listed));
        for trigger in table.triggers.iter().filter(|trigger| trigger.events.contains(event)) {
            if event != "update" || trigger.columns.is_empty() || trigger.columns.iter().any(is_meant) {
                self.warn(format!("{} on {} would fire, and may change more", trigger.label, table.label));
                self.loses("what triggers change is not saved".into());
            }
        }
    }

    /// Shows the first rows of so many, as far as the columns fit.
    pub fn sample(&mut self, heads: Vec<String>, rows: Vec<Vec<String>>, count: u64) {
        let more = count.saturating_sub(rows.len() as u64);
        if rows.is_empty() {
            return;
        }
        let cell = |cell: String| text::shortened(&text::escape(cell), 2 * WIDEST_CELL + 4);
        let rows: Vec<Vec<_>> =
            [heads].into_iter().chain(rows).map(|row| row.into_iter().map(cell).collect()).collect();
        let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.width()).max();
        let mut widths = Vec::new();
        while let Some(width) =
            width(widths.len()).filter(|width| widths.len() < 2 || widths.iter().sum::<usize>() + width < WIDEST_ROW)
        {
            widths.push(width + 2);
        }
        for (index, row) in rows.iter().enumerate() {
            let cells =
                row.iter().zip(&widths).map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width())));
            let text = cells.chain((row.len() > widths.len()).then(|| "...".into())).collect::<String>();
            self.lines.push(Line::new(if index == 0 { Style::Header } else { Style::Detail }, text.trim_end()));
        }
        if more > 0 {
            self.detail(format!("... {more} more"));
        }
    }
}

/// A literal as a person would read it, unless the column's name says that it is a secret.
pub fn shown(column: &str, literal: &[u8]) -> String {
    let setting = format!("{column}=hunter2");
    let is_secret = mask::secrets(&setting) != setting;
    let literal = String::from_utf8_lossy(literal.get(..400).unwrap_or(literal));
    let text =
        literal.strip_prefix("E'").or(literal.strip_prefix('\'')).map(|text| text.strip_suffix('\'').unwrap_or(text));
    let hexadecimal =
        literal.strip_prefix("CAST(X'").and_then(|rest| hex::decode(rest.get(..rest.find('\'').unwrap_or(200))?).ok());
    match (text, hexadecimal) {
        _ if is_secret && literal != "NULL" => "***".into(),
        (Some(text), _) => {
            text::shortened(&text.replace("''", "'").replace("\\'", "'").replace(r"\\", r"\"), WIDEST_CELL)
        }
        (_, Some(bytes)) => text::shortened(&String::from_utf8_lossy(&bytes), WIDEST_CELL),
        _ => text::shortened(&literal, WIDEST_CELL),
    }
}

/// `48 users` where the table's name is a plural, and `1 row of users` otherwise.
pub fn counted(count: u64, table: &Table) -> String {
    match count != 1 && table.label.ends_with('s') && !table.label.contains('.') {
        true => format!("{count} {}", table.label),
        false => format!("{} of {}", text::count(count, "row"), table.label),
    }
}
