//! Reads a script up to the next place where its client has something to decide.

use memchr::{memchr, memchr2};

use super::source::BYTE_ORDER_MARK;
use super::tokens::Token;
use super::{Dialect, Kind, Source, Statement};

/// Past this many bytes, the contents of strings and rows of plain values are not kept.
const ROOMY: usize = 1 << 20;
const MOST_BYTES: usize = 16 << 20;
const MOST_TOKENS: usize = 1 << 20;
const DEEPEST: u16 = 200;
/// Every MySQL and MariaDB in use runs the comments that name a version below this.
const OLD_VERSION: u32 = 50_700;
/// MariaDB's dumps start with one of these, which no server runs.
const SANDBOX_NOTES: [&str; 2] =
    [r"/*M!999999\- enable the sandbox mode */", r"/*!999999\- enable the sandbox mode */"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// The statement's terminator was passed.
    Terminator,
    /// A newline was passed.
    Newline,
    /// A backslash or, in PostgreSQL, a single colon is next.
    Mark(u8),
    End,
}

#[derive(Clone, Default)]
pub struct Lexer {
    pub statement: Statement,
    /// What ends a statement besides a semicolon.
    pub delimiter: Option<Vec<u8>>,
    depth: u16,
    /// Open BEGIN and CASE blocks in the body of a routine or trigger.
    blocks: u32,
    is_routine: bool,
    spaced: bool,
    /// Where the last outermost bracket opened.
    group: usize,
    /// Inside a MySQL comment that the server runs: whether some servers skip its first word.
    runnable_comment: Option<bool>,
    head_may_vanish: bool,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

impl Lexer {
    pub fn new(dialect: Dialect) -> Self {
        Self { statement: Statement { dialect, ..Statement::default() }, ..Self::default() }
    }

    /// Text that a server gets whole, with no client to look at it first.
    pub fn statements(dialect: Dialect, text: &[u8]) -> Vec<Statement> {
        let (mut lexer, mut source, mut statements) = (Self::new(dialect), Source::text(text), Vec::new());
        loop {
            match lexer.next(&mut source) {
                Event::Newline => {}
                Event::Mark(_) => lexer.symbol(&mut source),
                event => {
                    statements.extend(Some(lexer.finish().clone()).filter(|statement| !statement.is_empty()));
                    lexer.clear();
                    if event == Event::End {
                        return statements;
                    }
                }
            }
        }
    }

    pub fn doubt(&mut self, why: &'static str) {
        self.statement.doubt.get_or_insert(why);
    }

    pub fn finish(&mut self) -> &Statement {
        if self.depth > 0 || self.blocks > 0 {
            self.doubt("a bracket or block is not closed");
        }
        &self.statement
    }

    /// Makes ready for the next statement.
    pub fn clear(&mut self) {
        self.statement.text.clear();
        self.statement.tokens.clear();
        (self.statement.doubt, self.statement.inexact) = (None, None);
        (self.depth, self.blocks, self.is_routine, self.head_may_vanish) = (0, 0, false, false);
    }

    pub fn next(&mut self, source: &mut Source) -> Event {
        let dialect = self.statement.dialect;
        let (postgres, mysql) = (dialect == Dialect::Postgres, dialect == Dialect::MySql);
        while let Some(byte) = source.peek(0) {
            if self.delimiter.as_ref().is_some_and(|delimiter| source.take(delimiter)) {
                return Event::Terminator;
            }
            match (byte, source.peek(1).unwrap_or(b'\n')) {
                (b' ' | b'\t'..=b'\r', _) => {
                    source.skip(1);
                    self.spaced = true;
                    if byte == b'\n' {
                        return Event::Newline;
                    }
                }
                (0xef, _) if source.take(BYTE_ORDER_MARK) => self.spaced = true,
                (b';', _) if self.ends_here() => {
                    source.skip(1);
                    return Event::Terminator;
                }
                (b':', b':') => (0..2).for_each(|_| self.symbol(source)),
                (b':', _) if postgres => return Event::Mark(byte),
                (b'\\', _) => return Event::Mark(byte),
                (b'-', b'-') if postgres => drop(source.until(|bytes| memchr2(b'\n', b'\r', bytes), |_| ())),
                (b'-', b'-')
                    if !mysql || self.statement.is_empty() || source.peek(2).is_none_or(|next| next <= b' ') =>
                {
                    source.until(|bytes| memchr(b'\n', bytes), |_| ());
                }
                (b'#', _) if mysql => drop(source.until(|bytes| memchr(b'\n', bytes), |_| ())),
                (b'/', b'*') => self.comment(source),
                (b'*', b'/') if self.runnable_comment.is_some() => {
                    source.skip(2);
                    self.head_may_vanish |= self.runnable_comment.take() == Some(true) && !self.statement.is_empty();
                    self.spaced = true;
                }
                (b'\'', _) => self.quoted(source, Kind::String, 1, b'\'', mysql),
                (b'e' | b'E', b'\'') if postgres => self.quoted(source, Kind::String, 2, b'\'', true),
                (b'"', _) => self.quoted(source, if mysql { Kind::String } else { Kind::Quoted }, 1, b'"', mysql),
                (b'`', _) if !postgres => self.quoted(source, Kind::Quoted, 1, b'`', false),
                (b'[', _) if dialect == Dialect::Sqlite => self.quoted(source, Kind::Quoted, 1, b']', false),
                (b'$', _) if postgres => self.dollars(source),
                (b'0'..=b'9', _) if !mysql => self.run(source, Kind::Number, |byte| byte.is_ascii_digit()),
                (b'$', _) if !mysql => self.symbol(source),
                _ if is_word_byte(byte) => self.word(source),
                _ => self.symbol(source),
            }
        }
        Event::End
    }

    fn ends_here(&self) -> bool {
        let tokens = self.statement.tokens();
        match self.statement.dialect {
            Dialect::Postgres => self.depth == 0 && self.blocks == 0,
            Dialect::MySql => self.delimiter.is_none() || self.blocks == 0,
            Dialect::Sqlite => {
                !self.is_routine || (tokens.follows(tokens.len(), "end") && tokens.follows(tokens.len() - 1, ";"))
            }
        }
    }

    #[inline]
    fn begin(&mut self) -> usize {
        if self.statement.text.len() > MOST_BYTES || self.statement.tokens.len() > MOST_TOKENS {
            self.doubt("it is longer than 16 MB or a million words");
            self.statement.tokens.truncate(100);
            self.statement.text.truncate(self.statement.tokens.last().map_or(0, |token| token.end as usize));
        }
        if std::mem::take(&mut self.spaced) && !self.statement.tokens.is_empty() {
            self.statement.text.push(b' ');
        }
        self.statement.text.len()
    }

    #[inline]
    fn end(&mut self, kind: Kind, start: usize) {
        if self.head_may_vanish {
            self.doubt("its first words are in a comment that only some servers run");
        }
        let end = self.statement.text.len() as u32;
        self.statement.tokens.push(Token { kind, depth: self.depth, start: start as u32, end });
    }

    /// Whether a word that came next would not join the token before it.
    pub fn is_between_words(&self) -> bool {
        self.spaced || self.statement.text.last().is_none_or(|byte| !is_word_byte(*byte))
    }

    /// Adds a token that the client puts in the place of something else.
    pub fn insert(&mut self, kind: Kind, text: &str) {
        let start = self.begin();
        self.statement.text.extend_from_slice(text.as_bytes());
        self.end(kind, start);
    }

    pub fn symbol(&mut self, source: &mut Source) {
        let (start, byte) = (self.begin(), source.peek(0).unwrap_or(b' '));
        source.skip(1);
        self.statement.text.push(byte);
        match byte {
            b'\\' => self.doubt("it has a stray backslash"),
            b')' | b']' if self.depth == 0 => self.doubt("it closes a bracket that is not open"),
            b')' | b']' => self.depth -= 1,
            b'(' | b'[' if self.depth >= DEEPEST => self.doubt("its brackets are more than 200 deep"),
            _ => {}
        }
        self.end(Kind::Symbol, start);
        match byte {
            b'(' | b'[' => {
                self.group = if self.depth == 0 { self.statement.tokens.len() - 1 } else { self.group };
                self.depth = self.depth.saturating_add(1);
            }
            b')' if self.depth == 0 && start > ROOMY => self.drop_plain_row(),
            _ => {}
        }
    }

    fn drop_plain_row(&mut self) {
        let Some(before) = self.group.checked_sub(2) else { return };
        let row = self.statement.tokens().from(before);
        let is_plain = |index| !row.is(index, "(") || index == 2;
        if row.after(") , (").is_some()
            && (0..row.len()).all(is_plain)
            && self.statement.tokens().is(0, "insert replace")
        {
            self.statement.tokens.truncate(before + 1);
            self.statement.text.truncate(self.statement.tokens.last().map_or(0, |token| token.end as usize));
            self.statement.inexact = Some("it is longer than 1 MB");
        }
    }

    #[inline]
    fn run(&mut self, source: &mut Source, kind: Kind, belongs: impl Fn(u8) -> bool) {
        let start = self.begin();
        let text = &mut self.statement.text;
        text.extend(source.peek(0));
        source.skip(1);
        source.until(
            |bytes| bytes.iter().position(|byte| !belongs(*byte)),
            |bytes| text.extend_from_slice(if text.len() > MOST_BYTES { &[] } else { bytes }),
        );
        let is_number = text.get(start..).is_some_and(|word| word.iter().all(u8::is_ascii_digit));
        self.end(if is_number { Kind::Number } else { kind }, start);
    }

    fn word(&mut self, source: &mut Source) {
        // In `END$$` the delimiter is no part of the word.
        let stop =
            self.delimiter.as_ref().and_then(|delimiter| delimiter.first().copied()).filter(|byte| *byte == b'$');
        self.run(source, Kind::Word, |byte| is_word_byte(byte) && Some(byte) != stop);
        let tokens = self.statement.tokens();
        if !tokens.is(0, "create") || self.depth > 0 {
            return;
        }
        let last = tokens.len() - 1;
        if !self.is_routine {
            let routines =
                if tokens.dialect() == Dialect::Sqlite { "trigger" } else { "function procedure trigger event" };
            self.is_routine = last < 16 && tokens.is(last, routines) && !tokens.mentions("table view index");
            return;
        }
        let opens = match tokens.dialect() {
            Dialect::Sqlite => false,
            Dialect::Postgres => tokens.is(last, "atomic") && tokens.follows(last, "begin"),
            Dialect::MySql => tokens.is(last, "begin"),
        };
        let goes_on = source.glance().trim_ascii_start().split(|byte| !byte.is_ascii_alphabetic()).next();
        if tokens.follows(last, ". @") {
        } else if opens || (self.blocks > 0 && tokens.is(last, "case") && !tokens.follows(last, "end")) {
            self.blocks += 1;
        } else if tokens.is(last, "end") && !goes_on.is_some_and(|word| super::is_among(word, "if loop while repeat")) {
            self.blocks = self.blocks.saturating_sub(1);
        }
    }

    fn comment(&mut self, source: &mut Source) {
        self.spaced = true;
        if self.statement.dialect == Dialect::MySql {
            if SANDBOX_NOTES.iter().any(|note| source.take(note.as_bytes())) {
                return;
            }
            let only_mariadb = source.take(b"/*M!");
            if only_mariadb || source.take(b"/*!") {
                let digits = source.glance().iter().take(6).take_while(|byte| byte.is_ascii_digit());
                let digits = String::from_utf8_lossy(&digits.copied().collect::<Vec<_>>()).into_owned();
                source.skip(if digits.len() < 5 { 0 } else { digits.len() });
                let may_vanish = only_mariadb || digits.parse().is_ok_and(|version: u32| version >= OLD_VERSION);
                if may_vanish && !self.statement.is_empty() {
                    self.statement.inexact = Some("a part of it depends on the server's version");
                }
                self.runnable_comment = Some(may_vanish && self.statement.is_empty());
                return;
            }
        }
        source.skip(2);
        let mut open = 1u64;
        while open > 0 {
            if source.until(|bytes| memchr2(b'*', b'/', bytes), |_| ()).is_none() {
                return self.doubt("a comment is not closed");
            } else if source.take(b"*/") {
                open -= 1;
            } else if self.statement.dialect == Dialect::Postgres && source.take(b"/*") {
                open += 1;
            } else {
                source.skip(1);
            }
        }
    }

    fn keep(&mut self, bytes: &[u8], kind: Kind) {
        match self.statement.text.len() > if kind == Kind::String { ROOMY } else { MOST_BYTES } {
            true => self.statement.inexact = Some("it is longer than 1 MB"),
            false => self.statement.text.extend_from_slice(bytes),
        }
    }

    fn quoted(&mut self, source: &mut Source, kind: Kind, opening: usize, quote: u8, escapes: bool) {
        let tokens = self.statement.tokens();
        let last = tokens.len().wrapping_sub(1);
        if tokens.dialect() == Dialect::Postgres {
            if tokens.kind(last) == Some(Kind::String) && matches!(tokens.bytes(last), [b'e' | b'E', ..]) {
                self.doubt("an E'' string goes on in a second part");
            } else if kind == Kind::Quoted && tokens.is(last, "&") && tokens.follows(last, "u") {
                self.doubt("a name is written in Unicode escapes");
            }
        }
        let start = self.begin();
        self.statement.text.extend(source.ahead(opening).iter().take(opening));
        source.skip(opening);
        let escape = if escapes { b'\\' } else { quote };
        loop {
            let found = source.until(|bytes| memchr2(quote, escape, bytes), |bytes| self.keep(bytes, kind));
            match (found, source.peek(1)) {
                (None, _) => break self.doubt("a quote is not closed"),
                (Some(b']'), _) => break,
                // A doubled quote means the same whether or not the server takes backslashes for escapes.
                (Some(_), Some(next)) if next == quote => self.keep(&[quote, quote], kind),
                (Some(b'\\'), next) => self.keep(&[b'\\', next.unwrap_or(b'\\')], kind),
                _ => break,
            }
            source.skip(2);
        }
        source.skip(1);
        self.statement.text.push(quote);
        self.end(kind, start);
    }

    fn dollars(&mut self, source: &mut Source) {
        let ahead = source.glance();
        let length = ahead.iter().skip(1).take_while(|byte| is_word_byte(**byte) && **byte != b'$').count() + 2;
        let tag = match ahead.get(..length) {
            Some(tag @ [_, first, ..]) if tag.ends_with(b"$") && !first.is_ascii_digit() => tag.to_owned(),
            _ => {
                if length > 100 {
                    self.doubt("a dollar quote's tag is too long");
                }
                return self.symbol(source);
            }
        };
        let start = self.begin();
        source.skip(length);
        self.statement.text.extend(&tag);
        loop {
            if source.until(|bytes| memchr(b'$', bytes), |bytes| self.keep(bytes, Kind::String)).is_none() {
                break self.doubt("a dollar quote is not closed");
            } else if source.take(&tag) {
                break;
            }
            self.keep(b"$", Kind::String);
            source.skip(1);
        }
        self.statement.text.extend(&tag);
        self.end(Kind::String, start);
    }
}
