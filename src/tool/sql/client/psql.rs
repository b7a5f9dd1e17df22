//! psql's command line and scripts.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use rustc_hash::FxHashMap;

use super::{Feed, libpq, lossy};
use crate::model::Write;
use crate::tool::args::{Arg, Args, Syntax};
use crate::tool::sql::script::Script;
use crate::tool::sql::syntax::{Dialect, Event, Kind, Lexer, Source, Statement, is_among};

const SYNTAX: Syntax = Syntax::gnu(
    "a|echo-all A|no-align b|echo-errors c|command= csv d|dbname= e|echo-queries E|echo-hidden f|file= \
     F|field-separator= z|field-separator-zero h|host= H|html l|list L|log-file= n|no-readline o|output= p|port= \
     P|pset= q|quiet R|record-separator= 0|record-separator-zero s|single-step S|single-line t|tuples-only \
     T|table-attr= U|username= v|set|variable= V|version w|no-password W|password x|expanded X|no-psqlrc \
     1|single-transaction cluster= ?|help=?",
);

/// psql sets these itself, some of them to text that a script can choose.
const OWN_VARIABLES: &str = "DBNAME USER HOST PORT ENCODING ERROR SQLSTATE ROW_COUNT LASTOID LAST_ERROR_MESSAGE \
    LAST_ERROR_SQLSTATE VERSION SERVER_VERSION_NAME SERVER_VERSION_NUM";

pub(super) struct Psql<'s, 'a> {
    pub script: &'s mut Script<'a>,
    /// None where only running the script would tell the value.
    pub variables: FxHashMap<String, Option<String>>,
    /// After `\gset`, any name may be a variable.
    pub has_unknown_variables: bool,
    /// How many `\if` are open. All their branches are judged.
    pub branches: u32,
    /// What `\g` would run again.
    pub previous: Statement,
}

pub fn read(script: &mut Script) -> Result<()> {
    let args = SYNTAX.parse(&script.command.args);
    if let Some(word) = args.unknown() {
        bail!("psql's option {} is not understood", word.display());
    }
    if args.has("help") || args.has("version") {
        return Ok(());
    }
    script.database = Arc::new(libpq::database(script, parameters(&args)?));
    for (option, how) in [("output", Write::InPlace), ("log-file", Write::Append)] {
        args.value(option).into_iter().for_each(|name| script.outputs(&name.to_string_lossy(), how));
    }
    if args.has("list") {
        return Ok(());
    }
    let variables = FxHashMap::default();
    let mut psql =
        Psql { script, variables, has_unknown_variables: false, branches: 0, previous: Statement::default() };
    for setting in args.values("variable").map(OsStr::to_string_lossy) {
        psql.variables.extend(setting.split_once('=').map(|(name, value)| (name.into(), Some(value.into()))));
    }
    if args.has("single-line") {
        psql.variables.insert("SINGLELINE".into(), None);
    }
    for path in startup_files(psql.script).iter().filter(|_| !args.has("no-psqlrc")) {
        let feed = Feed::startup(psql.script, path)?;
        psql.run(feed)?;
    }
    for arg in &args.0 {
        match arg {
            Arg::Option("command", Some(text)) => psql.command(text.as_bytes())?,
            Arg::Option("file", Some(name)) => psql.include(name.into(), 0)?,
            _ => {}
        }
    }
    if !args.has("command") && !args.has("file") {
        psql.include("-".into(), 0)?;
    }
    Ok(())
}

fn parameters(args: &Args) -> Result<libpq::Parameters> {
    let mut operands = args.operands();
    let database = args.value("dbname").or_else(|| operands.next());
    let user = args.value("username").or_else(|| operands.next());
    let named = [
        ("dbname", database),
        ("user", user),
        ("host", args.value("host")),
        ("port", args.value("port")),
        ("cluster", args.value("cluster")),
    ];
    let mut parameters: libpq::Parameters =
        named.into_iter().filter_map(|(key, value)| Some((key.into(), value?.to_string_lossy().into()))).collect();
    if let Some(more) = libpq::parse(parameters.get("dbname").map_or("", String::as_str))? {
        parameters.remove("dbname");
        parameters.extend(more);
    }
    Ok(parameters)
}

/// Each of psql's two start-up files, and those that take its place for one version of psql.
fn startup_files(script: &Script) -> Vec<PathBuf> {
    let own = script.var("PSQLRC").unwrap_or("~/.psqlrc".into());
    let mut files = Vec::new();
    for name in [format!("{}/psqlrc", libpq::system_folder(script)), own] {
        let (folder, file) = name.rsplit_once('/').unwrap_or((".", &name));
        let folder = script.path(format!("{folder}/"));
        let is_meant = |found: &OsStr| match found.as_bytes().strip_prefix(file.as_bytes()) {
            Some([] | [b'-', b'0'..=b'9', ..]) => true,
            Some(_) | None => false,
        };
        let found = folder.read_dir().into_iter().flatten().flatten().filter(|entry| is_meant(&entry.file_name()));
        let mut found: Vec<_> = found.map(|entry| entry.path()).chain([folder.join(file)]).collect();
        found.sort();
        found.dedup();
        files.extend(found);
    }
    files
}

impl Psql<'_, '_> {
    /// `-c` takes one command of psql's, or text that the server gets as it is.
    fn command(&mut self, text: &[u8]) -> Result<()> {
        if text.starts_with(b"\\") {
            return self.run(Some(Feed::text(text)));
        }
        Lexer::statements(Dialect::Postgres, text).iter().for_each(|statement| self.script.statement(statement));
        Ok(())
    }

    pub fn include(&mut self, name: PathBuf, depth: usize) -> Result<()> {
        let path = self.script.path(if name.as_os_str() == "-" { "/dev/stdin".into() } else { name });
        let feed = Feed::file(self.script, &path, depth)?;
        self.run(feed)
    }

    fn run(&mut self, feed: Option<Feed>) -> Result<()> {
        let Some(mut feed) = feed else { return Ok(()) };
        let mut lexer = Lexer::new(Dialect::Postgres);
        // The data of a COPY starts on the next line.
        let mut copies = 0;
        loop {
            match feed.next(&mut lexer, self.script)? {
                Event::Terminator => copies += u32::from(self.send(&mut lexer)),
                Event::Mark(b':') => self.variable(&mut lexer, &mut feed.source),
                Event::Mark(_) => copies += u32::from(self.backslash(&mut lexer, &mut feed)?),
                Event::Newline => {
                    if self.variables.contains_key("SINGLELINE") && !lexer.statement.is_empty() {
                        copies += u32::from(self.send(&mut lexer));
                    }
                    (0..std::mem::take(&mut copies)).for_each(|_| self.skip_data(&mut feed));
                }
                Event::End => return Ok(()),
            }
        }
    }

    /// Returns whether rows for a COPY follow.
    pub fn send(&mut self, lexer: &mut Lexer) -> bool {
        let statement = lexer.finish();
        self.script.statement(statement);
        let tokens = statement.tokens();
        let copies = tokens.is(0, "copy") && tokens.cut("from").1.is(1, "stdin stdout");
        if !statement.is_empty() {
            std::mem::swap(&mut self.previous, &mut lexer.statement);
            lexer.statement.dialect = Dialect::Postgres;
        }
        lexer.clear();
        copies && self.branches == 0
    }

    fn skip_data(&mut self, feed: &mut Feed) {
        self.script.is_stirred = true;
        loop {
            feed.hurry(self.script, true);
            let line = feed.source.glance();
            let is_last = matches!(line, b"\\." | b"\\.\r");
            let is_suspect = !line.first().is_some_and(u8::is_ascii_digit) && could_do_harm(line);
            let has_end = feed.source.skip_line();
            if is_suspect {
                feed.heed(self.script);
                self.script.doubt("a line of COPY data would run as a command if the COPY failed");
            }
            if is_last || !has_end {
                self.script.is_stirred = true;
                return feed.settle(self.script);
            }
        }
    }

    /// Puts in a variable's value where that is one known word, and doubts the statement otherwise.
    fn variable(&mut self, lexer: &mut Lexer, source: &mut Source) {
        let Some((length, quote, value)) = self.reference(source) else { return lexer.symbol(source) };
        source.skip(length);
        let is_word = |value: &str| value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let stands_alone = !source.peek(0).is_some_and(|next| b"'\":$".contains(&next)) && lexer.is_between_words();
        match (quote, value) {
            (Some(b'\''), Some(value)) => lexer.insert(Kind::String, &Dialect::Postgres.string(&value)),
            (Some(_), Some(value)) => lexer.insert(Kind::Quoted, &Dialect::Postgres.identifier(&value)),
            (None, Some(value)) if !value.is_empty() && is_word(&value) && stands_alone => {
                lexer.next(&mut Source::text(value.as_bytes()));
            }
            _ => {
                lexer.insert(Kind::Word, ":variable");
                lexer.doubt("a psql variable makes up a part of it");
            }
        }
    }

    /// If a variable is named next: the length of that, its quote and the variable's value.
    pub fn reference(&self, source: &mut Source) -> Option<(usize, Option<u8>, Option<String>)> {
        let ahead = source.glance().strip_prefix(b":")?;
        let quote = ahead.first().copied().filter(|byte| b"'\"".contains(byte));
        let name = ahead.iter().skip(usize::from(quote.is_some())).copied();
        let name = lossy(
            name.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | 0x80..)).collect::<Vec<_>>(),
        );
        if name.is_empty() || (quote.is_some() && ahead.get(name.len() + 1).copied() != quote) {
            return None;
        }
        let length = name.len() + if quote.is_some() { 3 } else { 1 };
        match self.variables.get(&name) {
            Some(value) => Some((length, quote, value.clone().filter(|_| !self.has_unknown_variables))),
            None if self.has_unknown_variables || name.len() > 150 => Some((length, quote, None)),
            None => OWN_VARIABLES.split(' ').any(|own| own == name).then_some((length, quote, None)),
        }
    }
}

fn could_do_harm(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    let first = line.split(|byte| *byte == b' ').next().unwrap_or(line);
    let is_statement = line.ends_with(b";") || line.iter().all(|byte| !b",\t".contains(byte));
    line.starts_with(b"\\!")
        || (first.len() < line.len() && is_statement && is_among(first, "delete update drop truncate alter \\i \\ir"))
}
