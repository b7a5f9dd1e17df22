//! Whether one rule's conditions hold of a command and of each thing that it would do.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::pattern::{Bias, PathPattern, Pattern, any_matches};
use super::rule::{Conditions, Rule, bias_of};
use super::targets::{self, Targets};
use super::words::{Program, Words};
use crate::model::{Command, Door, Effect, Need, Target};
use crate::tool::launcher;

/// A command's arguments as text.
pub struct Typed<'a> {
    pub command: &'a Command,
    pub args: Vec<String>,
    /// As its tool read them.
    pub normal: Option<&'a [String]>,
}

impl<'a> Typed<'a> {
    pub fn new(command: &'a Command, normal: Option<&'a [String]>) -> Self {
        Self { command, args: command.args.iter().map(|arg| arg.to_string_lossy().into_owned()).collect(), normal }
    }
}

/// A command as one `[[program]]` table reads it. Nothing is worked out until a rule needs it.
pub struct View<'a> {
    pub typed: &'a Typed<'a>,
    pub program: &'a Program,
    words: OnceCell<Words<'a>>,
    lines: OnceCell<Vec<String>>,
    targets: OnceCell<Targets>,
    paths: OnceCell<Vec<PathBuf>>,
}

impl<'a> View<'a> {
    pub fn new(typed: &'a Typed<'a>, program: &'a Program) -> Self {
        let (words, lines, targets, paths) = Default::default();
        Self { typed, program, words, lines, targets, paths }
    }

    pub fn words(&self) -> &Words<'a> {
        let Typed { args, normal, .. } = self.typed;
        self.words.get_or_init(|| Words::read(normal.unwrap_or(args), self.program, normal.is_some()))
    }

    pub fn targets(&self) -> &Targets {
        self.targets.get_or_init(|| Targets::of(self.typed.command, self.words()))
    }

    fn lines(&self) -> &[String] {
        let spellings = || [Some(&*self.typed.args), self.typed.normal].into_iter().flatten();
        self.lines.get_or_init(|| spellings().map(|words| words.join(" ")).collect())
    }

    fn paths(&self) -> &[PathBuf] {
        self.paths.get_or_init(|| targets::paths(self.typed.command, self.words(), self.targets()))
    }

    pub fn is_harmless(&self) -> bool {
        self.program.harmless.iter().any(|flag| self.words().has(flag, Bias::Narrow))
    }
}

pub fn names_program(patterns: &[Pattern], program: &str, bias: Bias) -> bool {
    launcher::names(program).any(|name| any_matches(patterns, name, bias))
}

/// An empty condition holds; otherwise one of its entries must.
fn holds<T>(entries: &[T], test: impl FnMut(&T) -> bool) -> bool {
    entries.is_empty() || entries.iter().any(test)
}

fn in_paths(patterns: &[PathPattern], path: &Path, bias: Bias) -> bool {
    patterns.iter().any(|pattern| pattern.matches(path, bias))
}

impl Conditions {
    fn hold_of_command(&self, view: Option<&View>, door: Door, bias: Bias) -> bool {
        if !holds(&self.doors, |wanted| *wanted == door) {
            return false;
        }
        let Some(view) = view else { return !self.need_command() };
        let command = view.typed.command;
        let is_set = |(name, globs): &(String, Vec<Pattern>)| {
            command.var(name).is_some_and(|value| any_matches(globs, value.as_encoded_bytes(), bias))
        };
        let is_target = |(wanted, globs): &(String, Vec<Pattern>)| {
            let named = view.targets().named.iter().filter(|it| it.name == *wanted);
            bias.over(named, |it| any_matches(globs, &it.value, bias))
        };
        (self.program.is_empty() || names_program(&self.program, &command.program, bias))
            && self.args.as_ref().is_none_or(|args| view.words().start_with(std::slice::from_ref(args), bias))
            && self.args_flags.iter().all(|flag| view.words().has(flag, bias))
            && (self.subcommands.is_empty() || view.words().start_with(&self.subcommands, bias))
            && holds(&self.flags, |flag| view.words().has(flag, bias))
            && self.env.iter().all(is_set)
            && holds(&self.regex, |regex| view.lines().iter().any(|line| regex.matches(line, bias)))
            && self.targets.iter().all(is_target)
    }

    fn is_host(&self, name: &str, port: Option<u16>, bias: Bias) -> bool {
        let name = name.trim_end_matches('.').to_lowercase();
        any_matches(&self.hosts, name.trim_matches(['[', ']']), bias)
            || any_matches(&self.hosts, &name, bias)
            || port.is_some_and(|port| any_matches(&self.hosts, format!("{name}:{port}"), bias))
            // Where the port is not known, it may be the one that the rule names.
            || port.is_none()
                && bias == Bias::Wide
                && self.hosts.iter().any(|host| host.text.rsplit_once(':').is_some_and(|(host, _)| host == name))
    }

    fn is_table(&self, table: &str, bias: Bias) -> bool {
        let table = table.to_lowercase();
        any_matches(&self.tables, &table, bias)
            || match table.rsplit_once('.') {
                Some((schema, name)) => {
                    (bias == Bias::Wide || matches!(schema, "public" | "main")) && any_matches(&self.tables, name, bias)
                }
                None => {
                    let in_some_schema = |known: &Pattern| known.text.rsplit('.').next() == Some(&table);
                    bias == Bias::Wide
                        && (self.tables.iter().any(in_some_schema)
                            || any_matches(&self.tables, format!("public.{table}"), bias))
                }
            }
    }

    /// None where they ask about something that this kind of effect does not have.
    fn hold_of_effect(&self, effect: &Effect, bias: Bias) -> Option<bool> {
        let (mut path, mut host, mut method, mut branch, mut query) = (None, None, None, None, None);
        match &effect.target {
            Target::Other(_) => {}
            Target::File(file) => path = Some(file.path.as_path()),
            Target::Branch { host: at, name, .. } => (host, branch) = (Some((at.as_deref(), None)), Some(name)),
            Target::Url { method: verb, host: at, port, url } => {
                let usual =
                    || if url.starts_with("https:") { Some(443) } else { url.starts_with("http:").then_some(80) };
                (host, method) = (Some((Some(at.as_str()), port.or_else(usual))), Some(verb));
            }
            Target::Table { host: at, database, statement, table } => {
                path = at.is_none().then(|| Path::new(database));
                (host, query) = (Some((at.as_deref(), None)), Some((database, *statement, table)));
            }
        }
        let is_host = |(name, port): (Option<&str>, _)| {
            // A socket's folder is this machine.
            let is_local = |name: &str| name.starts_with('/') && self.is_host("localhost", port, bias);
            name.is_some_and(|name| self.is_host(name, port, bias) || is_local(name))
        };
        let is_database = |name: &str| {
            any_matches(&self.databases, name, bias) || in_paths(&self.database_files, Path::new(name), bias)
        };
        let answers = [
            self.paths.is_empty() || in_paths(&self.paths, path?, bias),
            self.hosts.is_empty() || is_host(host?),
            self.methods.is_empty() || any_matches(&self.methods, method?.to_lowercase(), bias),
            self.branches.is_empty() || any_matches(&self.branches, branch?, bias),
            self.databases.is_empty() || is_database(query?.0),
            self.sql.is_empty() || any_matches(&self.sql, query?.1, bias),
            self.tables.is_empty() || query?.2.as_ref().is_some_and(|table| self.is_table(table, bias)),
            holds(&self.effects, |id| id.matches(effect.kind.id, bias)),
        ];
        Some(!answers.contains(&false))
    }

    /// `kind` is the id of the built-in rule that the command matches.
    fn hold_of_arguments(&self, view: &View, kind: Option<&str>, bias: Bias) -> bool {
        let is_database = |name| any_matches(&self.databases, name, bias);
        [&self.methods, &self.branches, &self.sql, &self.tables].iter().all(|list| list.is_empty())
            && holds(&self.effects, |id| kind.is_some_and(|kind| id.matches(kind, bias)))
            && (self.hosts.is_empty() || bias.over(&view.targets().hosts, |it| self.is_host(&it.name, it.port, bias)))
            && (self.databases.is_empty() || bias.over(&view.targets().databases, is_database))
            && (self.paths.is_empty() || bias.over(view.paths(), |path| in_paths(&self.paths, path, bias)))
    }
}

/// A rule whose conditions on the command hold.
pub struct Candidate<'a> {
    pub rule: &'a Rule,
    /// The exceptions that are still open, each with whether it holds of the effects that it can speak of.
    exceptions: Vec<(&'a Conditions, OnceCell<bool>)>,
}

impl<'a> Candidate<'a> {
    pub fn new(rule: &'a Rule, view: Option<&View>, door: Door) -> Option<Self> {
        let bias = bias_of(rule.action);
        rule.when.hold_of_command(view, door, bias).then(|| {
            let open = rule.except.iter().filter(|except| except.hold_of_command(view, door, bias.opposite()));
            Self { rule, exceptions: open.map(|except| (except, OnceCell::new())).collect() }
        })
    }

    pub fn matches_effect(&self, effect: &Effect, all: &[Effect]) -> bool {
        let bias = bias_of(self.rule.action);
        let doubt = bias.opposite();
        let is_unknown =
            effect.need >= Need::Ask && matches!(effect.target, Target::Other(_) | Target::Table { table: None, .. });
        let is_excepted = |(except, of_the_rest): &(&Conditions, OnceCell<bool>)| {
            let may_be = is_unknown && doubt == Bias::Wide;
            match except.hold_of_effect(effect, doubt) {
                Some(holds) => holds || may_be && !except.tables.is_empty(),
                // `except.hosts` spares the file that a request to that host is saved in.
                None => {
                    let answers = all.iter().filter_map(|other| except.hold_of_effect(other, doubt));
                    may_be || *of_the_rest.get_or_init(|| doubt.over(answers, |holds| holds))
                }
            }
        };
        self.rule.when.hold_of_effect(effect, bias) == Some(true) && !self.exceptions.iter().any(is_excepted)
    }

    /// For a command whose tool found that it does nothing.
    pub fn matches_idle(&self) -> bool {
        !self.rule.when.need_effect() && self.exceptions.is_empty()
    }

    /// For a command whose effects no tool knows.
    pub fn matches_arguments(&self, view: &View, kind: Option<&str>) -> bool {
        let (when, bias) = (&self.rule.when, bias_of(self.rule.action));
        // A rule about paths alone is about changing them, and most programs that name one only read it.
        (when.paths.is_empty() || !when.program.is_empty() || kind.is_some())
            && when.hold_of_arguments(view, kind, bias)
            && !self.exceptions.iter().any(|(except, _)| except.hold_of_arguments(view, kind, bias.opposite()))
    }
}
