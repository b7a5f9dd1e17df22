//! Reading a rules file, with errors that say where and why.

use std::ops::Range;
use std::path::Path;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use jiff::civil::Date;
use rustc_hash::FxHashSet;
use serde::de::{DeserializeOwned, IntoDeserializer, value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::pattern::{Bias, Expression, PathPattern, Pattern, Place};
use super::rule::{Conditions, Document, Listed, Rule, bias_of};
use super::words::{FlagPattern, Program, Sequence};
use crate::model::{Decision, UsageError, text};

pub const FILE_KEYS: &[&str] = &["rule", "protect", "disposable", "program"];
pub const SETTING_KEYS: &[&str] = &["require_kernel", "notify", "console_pane", "undo_megabytes", "undo_days"];
pub const RULE_KEYS: &[&str] =
    &["id", "action", "class", "reason", "verify", "preview", "last_verified", "examples", "except"];
#[rustfmt::skip]
pub const CONDITION_KEYS: &[&str] = &[
    "program", "args", "subcommands", "flags", "regex", "env", "targets", "doors", "effects", "paths", "hosts",
    "methods", "branches", "databases", "sql", "tables",
];
#[rustfmt::skip]
pub const PROGRAM_KEYS: &[&str] = &[
    "name", "options", "single_dash", "abbreviations", "ignore_case", "tasks", "options_end", "harmless", "targets",
];

type Value<'a> = Spanned<DeValue<'a>>;
type Key<'a> = Spanned<std::borrow::Cow<'a, str>>;
type Parsed<T> = Result<T, Fault>;

struct Fault {
    span: Range<usize>,
    message: String,
}

fn fault<T>(span: Range<usize>, message: impl Into<String>) -> Parsed<T> {
    Err(Fault { span, message: message.into() })
}

/// Settings are accepted only where `place.is_global`.
pub fn parse(path: &Path, text: &str, place: &Place) -> Result<Document, UsageError> {
    let source = text.trim_start_matches('\u{feff}');
    let table = DeTable::parse(source).or_else(|error| fault(error.span().unwrap_or(0..0), error.message()));
    let reader = Reader { source, line_ends: memchr::memchr_iter(b'\n', source.as_bytes()).collect(), place };
    match table.and_then(|table| reader.document(table.get_ref())) {
        Ok(document) => Ok(Document { path: path.to_owned(), text: text.to_owned(), ..document }),
        Err(fault) => Err(UsageError(fault.render(path, source))),
    }
}

impl Fault {
    fn render(&self, path: &Path, source: &str) -> String {
        let start = source.floor_char_boundary(self.span.start);
        let end = source.ceil_char_boundary(self.span.end.max(start));
        let before = &source[..start];
        let line = before.matches('\n').count() + 1;
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() + 1;
        let title = format!("{}:{line}:{column}: {}", text::escape(path), text::escape(&self.message));
        let snippet = Snippet::source(source).annotation(AnnotationKind::Primary.span(start..end));
        Renderer::plain().render(&[Level::ERROR.no_name().primary_title(title).element(snippet)])
    }
}

fn nearest<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let likeness = |known: &str| strsim::jaro_winkler(&word.to_lowercase(), known);
    known.max_by(|one, other| likeness(one).total_cmp(&likeness(other))).unwrap_or_default()
}

fn unknown<T>(key: &Key, known: &[&[&str]]) -> Parsed<T> {
    let nearest = nearest(key.get_ref(), known.iter().flat_map(|keys| keys.iter().copied()));
    fault(key.span(), format!("unknown key `{}`; the nearest valid key is `{nearest}`", key.get_ref()))
}

fn expected<T>(value: &Value, what: &str) -> Parsed<T> {
    fault(value.span(), format!("expected {what}, found {}", value.get_ref().type_str()))
}

fn string<'a>(value: &'a Value) -> Parsed<&'a str> {
    value.get_ref().as_str().map_or_else(|| expected(value, "a string"), Ok)
}

fn boolean(value: &Value) -> Parsed<bool> {
    value.get_ref().as_bool().map_or_else(|| expected(value, "true or false"), Ok)
}

fn number(value: &Value) -> Parsed<u32> {
    let number = value.get_ref().as_integer().and_then(|it| u32::from_str_radix(it.as_str(), it.radix()).ok());
    number.map_or_else(|| fault(value.span(), "expected a whole number from 0 to 4294967295"), Ok)
}

fn table<'a, 'i>(value: &'a Value<'i>) -> Parsed<&'a DeTable<'i>> {
    value.get_ref().as_table().map_or_else(|| expected(value, "a table"), Ok)
}

/// A list, or one item that stands for a list of one.
fn items<'a, 'i>(value: &'a Value<'i>) -> &'a [Value<'i>] {
    value.get_ref().as_array().map_or(std::slice::from_ref(value), |array| array)
}

fn each<T>(value: &Value, make: impl Fn(&str) -> Result<T, String>) -> Parsed<Vec<T>> {
    items(value).iter().map(|item| make(string(item)?).or_else(|message| fault(item.span(), message))).collect()
}

fn strings(value: &Value) -> Parsed<Vec<String>> {
    each(value, |text| Ok(text.to_owned()))
}

fn choice<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    let chosen = T::deserialize(text.to_lowercase().into_deserializer());
    chosen.map_err(|error: value::Error| error.to_string().replace("variant", "value"))
}

fn one<T>(value: &Value, make: impl Fn(&str) -> Result<T, String>) -> Parsed<T> {
    make(string(value)?).or_else(|message| fault(value.span(), message))
}

/// A list of words. It is run without a shell, so one string would be mistaken for a program's name.
fn command(value: &Value) -> Parsed<Vec<String>> {
    match strings(value)? {
        words if value.get_ref().is_array() && !words.is_empty() => Ok(words),
        _ => fault(value.span(), "expected a command as a list of words, such as [\"make\", \"test\"]"),
    }
}

fn date(value: &Value) -> Parsed<Date> {
    let written = value.get_ref().as_datetime().map(ToString::to_string);
    let date = written.as_deref().or(value.get_ref().as_str()).and_then(|text| text.get(..10)?.parse().ok());
    date.map_or_else(|| fault(value.span(), "expected a date, such as 2027-01-02"), Ok)
}

fn sequences(value: &Value) -> Parsed<Vec<Sequence>> {
    each(value, |text| match text.split_whitespace().any(|word| word.starts_with('-')) {
        true => Err("a subcommand holds no options; name them in `flags`".into()),
        false => Sequence::new(text.split_whitespace()),
    })
}

/// `{ NAME = "glob" }`, or `["NAME=glob", "NAME"]`.
fn named_patterns(value: &Value) -> Parsed<Vec<(String, Vec<Pattern>)>> {
    match value.get_ref().as_table() {
        Some(table) => table.iter().map(|(name, globs)| Ok((name.to_string(), each(globs, Pattern::new)?))).collect(),
        None => each(value, |text| {
            let (name, glob) = text.split_once('=').unwrap_or((text, "*"));
            Ok((name.to_owned(), vec![Pattern::new(glob)?]))
        }),
    }
}

fn program(value: &Value) -> Parsed<Program> {
    let mut program = Program::default();
    for (key, value) in table(value)? {
        match key.get_ref().as_ref() {
            "name" => program.names = each(value, Pattern::new)?,
            "options" => program.options = strings(value)?.join(" "),
            "single_dash" => program.single_dash = boolean(value)?,
            "abbreviations" => program.abbreviations = boolean(value)?,
            "ignore_case" => program.ignore_case = boolean(value)?,
            "tasks" => program.tasks = boolean(value)?,
            "options_end" => program.options_end = sequences(value)?,
            "harmless" => program.harmless = each(value, FlagPattern::new)?,
            "targets" => {
                let mut targets: Vec<_> = table(value)?.iter().collect();
                targets.sort_by_key(|(name, _)| name.span().start);
                for (name, places) in targets {
                    program.targets.push((name.to_string(), strings(places)?));
                }
            }
            _ => return unknown(key, &[PROGRAM_KEYS]),
        }
    }
    if program.names.is_empty() { fault(value.span(), "this program has no `name`") } else { Ok(program) }
}

struct Reader<'a> {
    source: &'a str,
    line_ends: Vec<usize>,
    place: &'a Place,
}

impl Reader<'_> {
    fn document(&self, top: &DeTable) -> Parsed<Document> {
        let mut document = Document::default();
        let listed = |list, bias| {
            let entry = |value| {
                let patterns = one(value, |text| self.path(text, bias))?;
                Ok(Listed { text: string(value)?.to_owned(), line: self.line(value), patterns })
            };
            items(list).iter().map(entry).collect::<Parsed<_>>()
        };
        for (key, value) in top {
            match key.get_ref().as_ref() {
                "rule" => document.rules = self.rules(value)?,
                "program" if !items(value).iter().all(|item| item.get_ref().is_table()) => {
                    return fault(key.span(), "a rule starts with a line that says [[rule]]");
                }
                "program" => {
                    let read = |value| Ok(Program { written: self.as_written(value), ..program(value)? });
                    document.programs = items(value).iter().map(read).collect::<Parsed<_>>()?;
                }
                "protect" => document.protect = listed(value, Bias::Wide)?,
                "disposable" => document.disposable = listed(value, Bias::Narrow)?,
                name if SETTING_KEYS.contains(&name) && !self.place.is_global => {
                    return fault(key.span(), format!("`{name}` can be set only in ~/.config/askfirst/rules.toml"));
                }
                "require_kernel" => document.require_kernel = boolean(value)?,
                "notify" => document.notify = Some(command(value)?),
                "console_pane" => document.console_pane = Some(boolean(value)?),
                "undo_megabytes" => document.undo_megabytes = Some(number(value)?),
                "undo_days" => document.undo_days = Some(number(value)?),
                name if RULE_KEYS.contains(&name) || CONDITION_KEYS.contains(&name) => {
                    return fault(key.span(), format!("`{name}` belongs below a line that says [[rule]]"));
                }
                _ => return unknown(key, &[FILE_KEYS, SETTING_KEYS]),
            }
        }
        Ok(document)
    }

    fn line(&self, value: &Value) -> usize {
        self.line_ends.partition_point(|end| *end < value.span().start) + 1
    }

    fn rules(&self, list: &Value) -> Parsed<Vec<Rule>> {
        let rules = items(list).iter().map(|value| self.rule(value, self.line(value))).collect::<Parsed<Vec<_>>>()?;
        let mut ids = FxHashSet::default();
        match rules.iter().zip(items(list)).find(|(rule, _)| !ids.insert(&rule.id)) {
            Some((rule, value)) => fault(value.span(), format!("an earlier rule has the id `{}` too", rule.id)),
            None => Ok(rules),
        }
    }

    fn rule(&self, whole: &Value, line: usize) -> Parsed<Rule> {
        let keys = table(whole)?;
        let action = keys.get("action").map(|value| one(value, choice)).transpose()?;
        let mut rule = Rule {
            id: String::new(),
            action: action.unwrap_or(Decision::Ask),
            class: None,
            reason: String::new(),
            line,
            last_verified: None,
            verify: Vec::new(),
            preview: Vec::new(),
            matching: Vec::new(),
            skipping: Vec::new(),
            when: Conditions::default(),
            except: Vec::new(),
            stamp_at: 0..0,
            written: String::new(),
        };
        let bias = bias_of(rule.action);
        let mut written = Vec::new();
        for (key, value) in keys {
            match key.get_ref().as_ref() {
                "action" if keys.contains_key("last_verified") => {}
                "action" => rule.stamp_at = key.span().start..key.span().start,
                "id" => rule.id = text::escape(string(value)?),
                "class" => rule.class = Some(one(value, choice)?),
                "reason" => rule.reason = text::escape(string(value)?.split_whitespace().collect::<Vec<_>>().join(" ")),
                "verify" => rule.verify = command(value)?,
                "preview" => rule.preview = command(value)?,
                "last_verified" => (rule.last_verified, rule.stamp_at) = (Some(date(value)?), value.span()),
                "examples" => {
                    for (key, value) in table(value)? {
                        match key.get_ref().as_ref() {
                            "match" => rule.matching = strings(value)?,
                            "skip" => rule.skipping = strings(value)?,
                            _ => return unknown(key, &[&["match", "skip"]]),
                        }
                    }
                }
                "except" => {
                    for exception in items(value) {
                        let mut conditions = Conditions::default();
                        for (index, (key, value)) in table(exception)?.iter().enumerate() {
                            self.condition(&mut conditions, key, value, bias.opposite(), &[])?;
                            let joint = if index == 0 { "except " } else { "and " };
                            written.push((true, 0, format!("{joint}{key} = {}", self.as_written(value))));
                        }
                        if table(exception)?.is_empty() {
                            return fault(exception.span(), "an exception needs a condition");
                        }
                        rule.except.push(conditions);
                    }
                }
                name if FILE_KEYS[1..3].contains(&name) || SETTING_KEYS.contains(&name) => {
                    return fault(key.span(), format!("`{name}` belongs at the top of the file, above every [[rule]]"));
                }
                _ => {
                    self.condition(&mut rule.when, key, value, bias, RULE_KEYS)?;
                    written.push((false, key.span().start, format!("{key} = {}", self.as_written(value))));
                }
            }
        }
        if action.is_none() {
            return fault(whole.span(), "this rule has no `action`; give it \"allow\", \"ask\" or \"deny\"");
        }
        if !rule.when.need_command() && !rule.when.need_effect() {
            return fault(whole.span(), "this rule has no condition; to match every command, say program = \"*\"");
        }
        written.sort_by_key(|(is_exception, at, _)| (*is_exception, *at));
        rule.written = written.into_iter().map(|(.., text)| text).collect::<Vec<_>>().join(", ");
        if rule.id.is_empty() {
            rule.id = format!("line-{line}");
        }
        Ok(rule)
    }

    fn as_written(&self, value: &Value) -> String {
        match value.get_ref().as_table() {
            Some(table) => {
                let entries = table.iter().map(|(key, value)| format!("{key} = {}", self.as_written(value)));
                format!("{{ {} }}", entries.collect::<Vec<_>>().join(", "))
            }
            None => self.source.get(value.span()).unwrap_or_default().to_owned(),
        }
    }

    fn path(&self, text: &str, bias: Bias) -> Result<Vec<PathPattern>, String> {
        match text.chars().next() {
            None => Err("a path cannot be empty".into()),
            Some('!') => Err("`!` does not negate a path; use a rule with `except`".into()),
            Some('/') if self.place.seems_to_hold(text) => Err(format!(
                "a leading `/` means the root of the file system, and this is in the project; write `.{0}` for the \
                 project's, or `/{0}` if you do mean the root",
                text::escape(text)
            )),
            _ => PathPattern::new(text, self.place, bias),
        }
    }

    fn condition(&self, when: &mut Conditions, key: &Key, value: &Value, bias: Bias, others: &[&str]) -> Parsed<()> {
        let lowered = || each(value, |text| Pattern::new(&text.to_lowercase()));
        let paths = || Ok(each(value, |text| self.path(text, bias))?.into_iter().flatten().collect());
        match key.get_ref().as_ref() {
            "program" => {
                when.program = each(value, |text| match text.contains(' ') {
                    true => Err("name only the program here, and its subcommand in `args`".into()),
                    false => Pattern::new(text.rsplit('/').next().unwrap_or(text)),
                })?;
            }
            "args" => {
                let words = strings(value)?;
                let words = || words.iter().flat_map(|word| word.split_whitespace());
                let is_flag = |word: &&str| word.starts_with('-') && *word != "-";
                let here = |message| Fault { span: value.span(), message };
                when.args = Some(Sequence::new(words().filter(|word| !is_flag(word))).map_err(here)?);
                when.args_flags =
                    words().filter(is_flag).map(FlagPattern::new).collect::<Result<_, _>>().map_err(here)?;
            }
            "subcommands" => when.subcommands = sequences(value)?,
            "flags" => when.flags = each(value, FlagPattern::new)?,
            "regex" => when.regex = each(value, Expression::new)?,
            "env" => when.env = named_patterns(value)?,
            "targets" => when.targets = named_patterns(value)?,
            "doors" => when.doors = each(value, choice)?,
            "effects" => when.effects = each(value, Pattern::new)?,
            "paths" => when.paths = paths()?,
            "hosts" => {
                when.hosts = each(value, |text| match text.contains("://") {
                    true => Err("name only the host here, with its port if that matters".into()),
                    // The brackets of an IPv6 address are not a glob's.
                    false if text.starts_with('[') && text.contains("::") => Pattern::new(&globset::escape(text)),
                    false => Pattern::new(&text.to_lowercase()),
                })?;
            }
            "methods" => when.methods = lowered()?,
            "branches" => when.branches = each(value, |text| Pattern::new(text.trim_start_matches("refs/heads/")))?,
            "databases" => (when.databases, when.database_files) = (each(value, Pattern::new)?, paths()?),
            "sql" => when.sql = lowered()?,
            "tables" => when.tables = lowered()?,
            _ => return unknown(key, &[CONDITION_KEYS, others]),
        }
        // An empty list would hold of everything, which is never what its writer meant.
        let is_empty = items(value).is_empty() || value.get_ref().as_table().is_some_and(|table| table.is_empty());
        if is_empty { fault(value.span(), format!("`{key}` is empty; fill it or leave it out")) } else { Ok(()) }
    }
}
