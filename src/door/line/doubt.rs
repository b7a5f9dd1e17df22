//! When something that cannot be known calls for a question.

use std::path::Path;

use super::shell::Shell;
use super::value::{self, UNKNOWN, is_unknown};
use super::{Origin, Walk, pattern};
use crate::model::{Action, Change, Class, Command, Content, Decision, Door, Kind, Layer, Target, Unknown, Write};
use crate::session::{Assessment, Intent};
use crate::sys::path::resolve_through;
use crate::tool::{self, args::Syntax};

static DELETION: Kind =
    Kind { id: "unknown", class: Class::Delete, reason: "what it would delete cannot be worked out" };
static PUSH: Kind = Kind { id: "unknown", class: Class::Publish, reason: "what it would send cannot be worked out" };

const GIT: Syntax = Syntax { permute: false, ..Syntax::gnu("C= c= git-dir= work-tree= namespace=") };
/// The subcommands after which a push may have more to send than it has now.
const MAKE_COMMITS: &str =
    "commit merge rebase cherry-pick revert am pull reset tag branch checkout switch init remote";

impl Walk<'_> {
    pub fn doubt(&mut self, kind: &'static Kind, why: &str) {
        let furthest = if kind.class == Class::Overwrite { Origin::Typed } else { Origin::Script };
        if self.origin <= furthest {
            let unknown = Unknown { kind, subject: self.source.clone(), why: format!("{}: {why}", self.source) };
            self.add(super::hashed(&unknown.why), Action::Unknown(unknown), false);
        }
    }

    pub fn doubt_code(&mut self) {
        self.doubt(&tool::UNKNOWN, "what it runs cannot be known before the line runs");
    }

    pub fn assess(&self, actions: Vec<Action>, cwd: &Path) -> Assessment {
        self.judge.assess(&Intent { actions, door: Door::Hook, cwd: cwd.to_owned(), line: None })
    }

    /// Doubts a tool's command where its verdict may rest on something unknown or out of date.
    pub fn weigh(&mut self, command: &Command) {
        let has_unknown = is_unknown(&command.cwd) || command.args.iter().any(is_unknown);
        let is_unplaced = |arg: &std::ffi::OsString| {
            is_unknown(arg) || (!value::bytes(arg).starts_with(b"-") && is_unknown(command.cwd.join(arg)))
        };
        let deletes = match command.program.as_str() {
            "git" => return self.weigh_git(command),
            "find" => command.args.iter().any(|arg| arg == "-delete"),
            program => matches!(program, "rm" | "unlink" | "shred" | "truncate" | "mv"),
        };
        if deletes {
            let is_rename = command.program == "mv" && command.args.iter().rev().skip(1).all(|arg| !is_unplaced(arg));
            if !is_rename && command.args.iter().any(is_unplaced) {
                self.doubt(&DELETION, "its target cannot be known before the line runs");
            }
            if !is_rename {
                return;
            }
        }
        // An editor's file of unknown name is missing, and so seems to be left alone.
        let edits = |arg: &std::ffi::OsString| {
            matches!(
                value::bytes(arg),
                [b'-', b'-', b'i', ..] | [b'-', b'i', ..] | [b'-', b'a'..=b'z' | b'E', b'i', ..]
            )
        };
        if matches!(command.program.as_str(), "sed" | "gsed" | "perl") && command.args.iter().any(edits) {
            let file = command.args.last().map(|file| command.resolve_through(file)).filter(|file| is_unknown(file));
            file.into_iter().for_each(|file| self.weigh_write(&file, Write::Replace, &command.cwd));
        }
        if !has_unknown && (!self.disk.has_writes() || tool::files::TOOL.programs.contains(&&*command.program)) {
            return;
        }
        for part in std::mem::take(&mut self.assess(vec![Action::Command(command.clone())], &command.cwd).parts) {
            if part.reading.scripts.iter().any(|script| self.disk.written(script).is_some()) {
                self.doubt(&tool::UNKNOWN, "it runs a file that the same line writes first");
            }
            for change in &part.reading.changes {
                match change {
                    Change::Write { path, how, .. } if is_unknown(path) => self.weigh_write(path, *how, &command.cwd),
                    Change::Move { to, .. } if is_unknown(to) => self.weigh_write(to, Write::Replace, &command.cwd),
                    Change::Remove { path, .. } if is_unknown(path) => {
                        self.doubt(&DELETION, "its target cannot be known before the line runs");
                    }
                    _ => {}
                }
            }
            // A database of unknown name is missing, and so looks new.
            let changes_unknown_database = |target: &Target| {
                matches!(target, Target::Table { database, statement, .. }
                    if is_unknown(database) && !matches!(*statement, "select" | "insert" | "create" | "pragma" | "explain"))
            };
            if part.reading.effects.iter().any(|effect| changes_unknown_database(&effect.target)) {
                self.doubt(&DELETION, "its database cannot be known before the line runs");
            }
        }
    }

    /// Writing to `logs/$name.txt` is harmless if writing to every file that it could be is.
    pub fn weigh_write(&mut self, file: &Path, how: Write, cwd: &Path) {
        if how == Write::Append {
            return;
        }
        // A word that starts with something unknown may be an absolute path.
        let is_anywhere = file.parent().is_some_and(is_unknown)
            || value::bytes(file).starts_with(value::bytes(&resolve_through(cwd).join(UNKNOWN)));
        let everything = Shell { options: [b"dotglob".to_vec(), b"nullglob".to_vec()].into(), ..Shell::default() };
        let wild =
            String::from_utf8_lossy(&pattern::quoted(value::bytes(file)).collect::<Vec<_>>()).replace(UNKNOWN, "*");
        let candidates = if is_anywhere { None } else { self.matches(wild.as_bytes(), &everything) };
        let write =
            |name| Action::Change(Change::Write { path: value::path(name).into(), how, content: Content::Unknown });
        let is_harmless = candidates.as_ref().is_some_and(|names| {
            self.assess(names.iter().map(Vec::as_slice).map(write).collect(), Path::new("/")).decision()
                == Decision::Allow
        });
        if !is_harmless {
            self.doubt(&tool::UNKNOWN, "the file that it writes cannot be known before the line runs");
        }
    }

    fn weigh_git(&mut self, command: &Command) {
        let args = GIT.parse(&command.args);
        let words: Vec<_> = args.operands().map(|word| word.to_string_lossy()).collect();
        let Some((subcommand, rest)) = words.split_first() else { return };
        let has = |wanted: &[&str]| rest.iter().any(|word| wanted.contains(&&**word));
        let follows = |earlier: &str| earlier.split(' ').any(|name| self.git_history.contains(name));
        let (destroys, is_outdated) = match &**subcommand {
            "push" => (!has(&["-n", "--dry-run"]), follows(MAKE_COMMITS)),
            "reset" => (has(&["--hard"]), follows("add") && !follows("commit") || follows("commit") && rest.len() > 1),
            "checkout" => (!has(&["-b", "--orphan"]), false),
            "switch" => (has(&["-f", "--force", "--discard-changes", "-C"]), false),
            "restore" => (!has(&["--staged", "-S"]) || has(&["--worktree", "-W"]), false),
            "rm" => (has(&["-f", "-rf", "-fr", "--force"]) && !has(&["--cached"]), false),
            "clean" => (!rest.iter().any(|word| word == "--dry-run" || word.starts_with("-n")), false),
            "branch" => (has(&["-D", "-M", "-f", "--force"]), follows("commit")),
            "stash" => (has(&["drop", "clear"]), follows("stash")),
            "update-ref" => (true, false),
            "tag" => (has(&["-d", "--delete", "-f", "--force"]), false),
            "worktree" => (has(&["remove"]) && has(&["-f", "--force"]), false),
            name => (is_unknown(name), false),
        };
        let kind = if subcommand == "push" { &PUSH } else { &DELETION };
        if destroys && (is_unknown(&command.cwd) || command.args.iter().any(is_unknown)) {
            self.doubt(kind, "its target cannot be known before the line runs");
        } else if destroys && is_outdated {
            let now = self.assess(vec![Action::Command(command.clone())], &command.cwd);
            let is_allowed_by_rule =
                now.decision() == Decision::Allow && now.rule().is_some_and(|rule| rule.layer != Layer::BuiltIn);
            if !is_allowed_by_rule {
                self.doubt(kind, "it also takes in what the git commands before it do, which cannot be shown yet");
            }
        }
        let only_looks = has(&["list", "show", "-v", "-l", "--show-current"]) || rest.is_empty();
        if !(only_looks && matches!(&**subcommand, "branch" | "tag" | "remote")
            || has(&["list", "show", "drop"]) && subcommand == "stash")
        {
            self.git_history.insert(subcommand.to_string());
        }
    }
}
