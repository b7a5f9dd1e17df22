//! Text that is wrapped to a pane, scrolled and searched.

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use regex::Regex;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::model::text::escape;

#[derive(Default)]
pub struct Page {
    pub title: Line<'static>,
    paragraphs: Vec<Paragraph>,
    /// Each row's paragraph, and the part of its text.
    rows: Vec<(usize, std::ops::Range<usize>)>,
    width: usize,
    height: usize,
    top: usize,
    search: Option<Regex>,
    /// The row of the match that was found last.
    found: Option<usize>,
}

struct Paragraph {
    indent: usize,
    style: Style,
    text: String,
    most_rows: usize,
}

/// How much further the rows after a paragraph's first are indented.
const HANG: usize = 2;

/// Where the first row of a text ends: after a space, if one comes late enough.
fn row_end(text: &str, width: usize) -> usize {
    let (mut used, mut after_space) = (0, None);
    for (at, character) in text.char_indices() {
        used += character.width().unwrap_or(0);
        if used > width && at > 0 {
            return after_space.unwrap_or(at);
        }
        if character == ' ' && used > width / 2 {
            after_space = Some(at + 1);
        }
    }
    text.len()
}

/// The text in rows of this width.
pub fn wrapped(mut text: &str, width: usize) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (row, rest) = text.split_at(row_end(text, width));
        text = rest;
        Some(row).filter(|row| !row.is_empty())
    })
}

/// Exactly so many columns, ending in an ellipsis if the text was cut.
pub fn fitted(text: &str, width: usize) -> String {
    let mut fitted = escape(text.chars().take(width * 4 + 1).collect::<String>());
    if fitted.width() > width {
        while fitted.width() >= width && fitted.pop().is_some() {}
        fitted.extend((width > 0).then_some('…'));
    }
    let padding = width.saturating_sub(fitted.width());
    fitted + &" ".repeat(padding)
}

impl Page {
    pub fn new(title: impl Into<Line<'static>>) -> Self {
        Self { title: title.into(), ..Self::default() }
    }

    pub fn add(&mut self, indent: usize, style: Style, text: impl AsRef<str>) {
        self.add_start(indent, style, text, usize::MAX);
    }

    /// Adds no more of the text than fills so many rows.
    pub fn add_start(&mut self, indent: usize, style: Style, text: impl AsRef<str>, most_rows: usize) {
        self.paragraphs.push(Paragraph { indent, style, text: escape(text.as_ref()), most_rows });
    }

    pub fn gap(&mut self) {
        self.add(0, Style::new(), "");
    }

    /// Stays at the place that was being read in an earlier state of the same page.
    pub fn continue_from(&mut self, earlier: Self) {
        (self.top, self.search) = (earlier.top, earlier.search);
    }

    pub fn scroll(&mut self, rows: isize) {
        self.top = self.top.saturating_add_signed(rows).min(self.rows.len().saturating_sub(self.height));
    }

    pub fn turn(&mut self, pages: isize) {
        self.scroll(pages * self.height.saturating_sub(1).max(1) as isize);
    }

    /// Looks for plain text in any letter case, from the top of the pane on.
    pub fn search(&mut self, text: &str) -> Option<String> {
        let pattern = (!text.is_empty()).then(|| format!("(?i){}", regex::escape(text)));
        (self.search, self.found) = (pattern.and_then(|pattern| Regex::new(&pattern).ok()), None);
        self.find(true)
    }

    /// Goes to the next or the previous row with a match, and says which it is.
    pub fn find(&mut self, forwards: bool) -> Option<String> {
        let rows = self.matching_rows(self.search.as_ref()?);
        let Some(last) = rows.len().checked_sub(1) else { return Some("No match.".into()) };
        let next = match (forwards, self.found) {
            (true, found) => rows.iter().position(|row| *row >= found.map_or(self.top, |found| found + 1)).unwrap_or(0),
            (false, found) => rows.iter().rposition(|row| *row < found.unwrap_or(self.top)).unwrap_or(last),
        };
        self.found = Some(rows[next]);
        if !(self.top..self.top + self.height).contains(&rows[next]) {
            self.top = rows[next].saturating_sub(self.height / 2);
        }
        Some(format!("Match {} of {}.  . next  , previous", next + 1, rows.len()))
    }

    fn matching_rows(&self, search: &Regex) -> Vec<usize> {
        let mut rows = Vec::new();
        for (index, paragraph) in self.paragraphs.iter().enumerate() {
            for found in search.find_iter(&paragraph.text) {
                let row = self.rows.partition_point(|(of, part)| (*of, part.end) <= (index, found.start()));
                rows.extend(self.rows.get(row).filter(|(of, _)| *of == index).map(|_| row));
            }
        }
        rows.dedup();
        rows
    }

    /// The rows in view, and which they are if there are more.
    pub fn view(&mut self, width: usize, height: usize) -> (Vec<Line<'_>>, Option<String>) {
        if width != self.width {
            self.wrap(width);
        }
        self.height = height;
        self.scroll(0);
        let shown = self.top..self.rows.len().min(self.top + height);
        let place = format!(" {}-{} of {} ", shown.start + 1, shown.end, self.rows.len());
        (shown.map(|row| self.row(row)).collect(), (self.rows.len() > height).then_some(place))
    }

    fn wrap(&mut self, width: usize) {
        (self.width, self.found) = (width, None);
        self.rows.clear();
        for (index, Paragraph { indent, text, most_rows, .. }) in self.paragraphs.iter().enumerate() {
            let mut start = 0;
            for row in 0..*most_rows {
                let room = width.saturating_sub(indent + if row == 0 { 0 } else { HANG });
                let mut end = start + row_end(&text[start..], room);
                if row + 1 == *most_rows && end < text.len() {
                    end = start + row_end(&text[start..], room.saturating_sub(1));
                }
                self.rows.push((index, start..end));
                start = end;
                if start == text.len() {
                    break;
                }
            }
        }
    }

    fn row(&self, row: usize) -> Line<'_> {
        let (index, part) = &self.rows[row];
        let Paragraph { indent, style, text, .. } = &self.paragraphs[*index];
        let mut spans = vec![Span::raw(" ".repeat(indent + if part.start == 0 { 0 } else { HANG }))];
        let mut done = part.start;
        let matches = self.search.iter().flat_map(|search| search.find_iter(text));
        for found in matches.skip_while(|found| found.end() <= part.start).take_while(|found| found.start() < part.end)
        {
            let (start, end) = (found.start().max(done), found.end().min(part.end));
            let marked = if self.found == Some(row) { Style::new().yellow().bold() } else { *style };
            spans
                .extend([Span::styled(&text[done..start], *style), Span::styled(&text[start..end], marked.reversed())]);
            done = end;
        }
        spans.push(Span::styled(&text[done..part.end], *style));
        let is_cut = part.end < text.len() && self.rows.get(row + 1).is_none_or(|(next, _)| next != index);
        spans.extend(is_cut.then(|| Span::styled("…", *style)));
        Line::from(spans)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_loses_nothing_and_fits() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..300 {
            let pieces = ["a", "word", " ", "表", "e\u{301}", "/", "É"];
            let text: String = (0..random.usize(..120)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let (mut page, width) = (Page::new(""), random.usize(8..60));
            page.add(2, Style::new(), &text);
            page.search("d表");
            let (rows, _) = page.view(width, 1000);
            assert!(rows.iter().all(|row| row.width() <= width), "{text:?} at {width}");
            let shown: String = rows.iter().flat_map(|row| &row.spans[1..]).map(|span| &*span.content).collect();
            assert_eq!(shown, text);
            assert_eq!(fitted(&text, width).width(), width);
        }
    }
}
