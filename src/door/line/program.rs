//! Commands that are programs: reporting them, and noting what they make and move.

use std::ffi::OsString;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::shell::Shell;
use super::value::{self, Chunk, Stream, UNKNOWN, Value, holds, is_exact, is_unknown, stream};
use super::{Walk, hashed};
use crate::model::{Action, Change, Command, Content, Input, Spool, Write};
use crate::sys::path::{resolve, resolve_through};
use crate::tool::args::Syntax;
use crate::tool::{self, launcher};

/// The options of `mv`, `cp` and `ln` that say where files go. The files tool reads the rest.
const TRANSFER: Syntax = Syntax::gnu("t|target-directory= T|no-target-directory S|suffix= s|symbolic n|no-clobber");

impl Walk<'_> {
    pub fn program(&mut self, argv: &[Value], mut shell: Shell) -> Vec<Shell> {
        let Some((name, args)) = argv.split_first() else { return shell.ended(None) };
        let file = name.contains(&b'/').then(|| shell.cwd.join(value::path(name)));
        let known_as = |file: &Path| file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // A link to a program that a tool knows is that program.
        let linked = file.as_ref().map(|file| known_as(&self.disk.opened(file, &shell)));
        let program = linked.filter(|it| tool::find(it).is_some()).unwrap_or_else(|| known_as(value::path(name)));
        let is_idle =
            file.is_none() && shell.stdout.is_none() && !self.judge.concerns(&program) && !Self::follows(&program);
        if is_idle && !is_unknown(&program) {
            return shell.ended(None);
        }
        let outer = Command {
            program,
            path: file,
            args: args.iter().map(|arg| value::path(arg).into()).collect(),
            env: shell.environment(),
            cwd: shell.cwd.clone(),
            input: Input::Empty,
        };
        let mut command = outer.clone();
        for layer in 0.. {
            self.package_script(&command, &shell);
            let Some(launched) = launcher::launched(&command) else { break };
            command = launched.command;
            if layer >= super::syntax::DEEPEST {
                self.refuse(super::Error::TooDeep);
                break;
            }
        }
        if is_unknown(&command.program) {
            self.doubt_code();
        }
        if let Some(shells) = self.runner(&outer, &command, &shell) {
            return shells;
        }
        self.report(outer, &command, &mut shell);
        let args: Vec<Value> = command.args.iter().map(|arg| value::bytes(arg).to_vec()).collect();
        if shell.stdout.is_some() {
            let printed = self.printed(&command, &args, &shell);
            shell.print(printed.unwrap_or_else(|| stream(UNKNOWN)));
        }
        shell.ended(matches!(command.program.as_str(), "pwd" | "mkdir").then_some(true))
    }

    /// Reports a command. `inner` is what its launchers run, or else the command itself.
    pub fn report(&mut self, outer: Command, inner: &Command, shell: &mut Shell) {
        let has_tool = tool::find(&inner.program).is_some();
        let mut stdin = shell.stdin.clone();
        let rewritten = self.disk.rewritten(inner, shell).filter(|_| has_tool);
        let rewritten = self.with_script_as_input(rewritten.as_ref().unwrap_or(inner), &mut stdin).or(rewritten);
        let mut is_certain = rewritten.is_none();
        let (mut command, judged) = (rewritten.clone().unwrap_or(outer), rewritten.as_ref().unwrap_or(inner));
        if self.judge.concerns(&command.program) {
            let input = if has_tool && !stdin.is_empty() { self.read(&stdin) } else { Value::new() };
            command.input = if has_tool || stdin.is_empty() { spooled(&input) } else { Input::Unknown };
            command.cwd = resolve_through(&command.cwd);
            if has_tool {
                self.weigh(&Command { input: command.input.clone(), ..judged.clone() });
            }
            is_certain &= is_exact(&input) && is_exact(value::bytes(&command.cwd));
            is_certain &= command.args.iter().all(|arg| is_exact(value::bytes(arg)));
            let key = hashed((&command.program, &command.args, &command.cwd, &command.env, input));
            self.add(key, Action::Command(command), is_certain);
        }
        self.note(inner, shell);
    }

    /// `psql -f FILE` for a file that the line writes first: it gets that text as its input.
    fn with_script_as_input(&self, command: &Command, stdin: &mut Stream) -> Option<Command> {
        let is_option = |arg: &OsString| arg == "-f" || arg == "--file";
        let at = command.args.iter().position(is_option).filter(|_| command.program == "psql")? + 1;
        *stdin = self.disk.written(&command.resolve_through(command.args.get(at)?))?.clone();
        let mut command = command.clone();
        command.args[at] = "-".into();
        Some(command)
    }

    /// Keeps track of what a command does to names.
    fn note(&mut self, command: &Command, shell: &mut Shell) {
        let args = TRANSFER.parse(&command.args);
        let mut names: Vec<PathBuf> = args.operands().map(PathBuf::from).collect();
        let at = |name: &Path| command.cwd.join(name);
        match command.program.as_str() {
            "mkdir" => names.iter().for_each(|name| self.disk.make_folder(&at(name))),
            "tee" => {
                let appends = command.args.iter().any(|arg| arg == "-a" || arg == "--append");
                for name in names {
                    self.disk.record(&self.disk.opened(&at(&name), shell), shell.stdin.clone(), appends);
                }
            }
            "rm" | "unlink" | "find"
                if command.program != "find" || command.args.iter().any(|arg| arg == "-delete") =>
            {
                self.disk.has_removals = true;
                let inside = |name: &PathBuf| self.disk.moved_into(&resolve(&at(name))).cloned().collect::<Vec<_>>();
                for path in names.iter().flat_map(inside).collect::<Vec<_>>() {
                    self.change(Change::Remove { path, recursive: true }, false);
                }
            }
            "mv" | "cp" | "ln" => {
                let Some(target) = args.value("target-directory").map(PathBuf::from).or_else(|| names.pop()) else {
                    return;
                };
                let is_into = !args.has("no-target-directory") && self.disk.is_folder(&at(&target), shell);
                for name in names {
                    let to = resolve(
                        &at(&target)
                            .join(name.file_name().filter(|_| is_into).unwrap_or_default())
                            .components()
                            .as_path(),
                    );
                    let base = if command.program == "ln" && args.has("symbolic") { to.parent() } else { None };
                    let from = base.unwrap_or(&command.cwd).join(&name);
                    self.transfer(&command.program, &from, to, args.has("no-clobber"), shell);
                }
            }
            _ => {}
        }
    }

    fn transfer(&mut self, program: &str, name: &Path, to: PathBuf, is_careful: bool, shell: &mut Shell) {
        let from = self.disk.present(name, program != "mv", &shell.vacated);
        let target = self.disk.present(&to, program == "cp", &shell.vacated);
        let is_future = from.symlink_metadata().is_err();
        if is_careful && target.exists() {
            return;
        }
        if program == "ln" {
            return self.disk.add_link(to, from);
        }
        // The files tool takes a source that is missing now for a command that will fail.
        if is_future && !target.is_dir() {
            let how = if program == "cp" { Write::InPlace } else { Write::Replace };
            self.write(&target, how, self.disk.content(name));
        } else if program == "cp" {
            self.disk.record(&target, self.disk.content(name), false);
        } else if !to.parent().is_some_and(Path::exists) {
            self.change(Change::Move { from: from.clone(), to: to.clone() }, false);
        }
        if program == "mv" && !is_future {
            shell.vacated.retain(|name| *name != to);
            shell.vacated.push(resolve(name));
            self.disk.add_move(from, to);
        }
    }

    pub fn write(&mut self, file: &Path, how: Write, written: Stream) {
        if is_unknown(file) {
            return self.weigh_write(file, how);
        }
        let content = match &written[..] {
            [Chunk::File(source)] => Content::CopyOf(source.clone()),
            chunks if chunks.iter().all(|chunk| matches!(chunk, Chunk::Bytes(bytes) if is_exact(bytes))) => {
                Content::Bytes(self.read(&written).into())
            }
            _ => Content::Unknown,
        };
        self.disk.record(file, written, how == Write::Append);
        if !crate::sys::path::names_own_descriptor(file) {
            self.change(Change::Write { path: file.to_owned(), how, content }, is_exact(value::bytes(file)));
        }
    }

    fn change(&mut self, change: Change, is_exact: bool) {
        self.add(hashed(&change), Action::Change(change), is_exact);
    }
}

fn spooled(input: &[u8]) -> Input {
    let spool = || {
        let mut file = tempfile::tempfile().ok()?;
        file.write_all(input).ok()?;
        Some(Spool { file: Arc::new(file), length: input.len() as u64, released: 0, complete: true })
    };
    match input {
        [] => Input::Empty,
        _ if input.starts_with(UNKNOWN.as_bytes()) || holds(input, &format!(": {UNKNOWN}")) => Input::Unknown,
        _ => spool().map_or(Input::Unknown, Input::Spooled),
    }
}
