//! The clients: their command lines, their own commands, and where they find scripts.

mod libpq;
pub mod mysql;
pub mod mysql_options;
pub mod psql;
mod psql_commands;
pub mod sqlite;
mod sqlite_commands;

use std::fs::File;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::script::Script;
use super::syntax::{Event, Lexer, Source};
use crate::model::{Action, Change, Door, Input, Spool};
use crate::sys::status::Status;

const DEEPEST_INCLUDE: usize = 16;
const MOST_SCRIPTS: usize = 10_000;

/// One script that a client is reading.
#[derive(Default)]
struct Feed {
    source: Source,
    /// The script's own folder, if it is a file.
    folder: Option<PathBuf>,
    depth: usize,
    /// For the command's input: how much of it the client has already, and whether more may come.
    input: Option<(u64, bool)>,
}

impl Feed {
    fn text(text: &[u8]) -> Self {
        Self { source: Source::text(text), ..Self::default() }
    }

    fn input(script: &mut Script) -> Result<Option<Self>> {
        match &script.command.input {
            Input::Empty => {}
            Input::Unread => script.reading.wants_input = true,
            Input::Unknown => script.doubt("it runs SQL from its input, which cannot be known beforehand"),
            Input::Spooled(spool) => {
                let length = if spool.complete { spool.length } else { whole_lines(spool)? };
                script.input = Some(Source::file(spool.file.clone(), spool.released.min(length), length));
                script.reading.input_understood = spool.released;
                let source = Source::file(spool.file.clone(), 0, length);
                return Ok(Some(Self { source, input: Some((spool.released, !spool.complete)), ..Self::default() }));
            }
        }
        Ok(None)
    }

    /// A script that the command line or another script names.
    fn file(script: &mut Script, path: &Path, depth: usize) -> Result<Option<Self>> {
        ensure!(depth < DEEPEST_INCLUDE, "its scripts include each other more than {DEEPEST_INCLUDE} deep");
        ensure!(script.reading.scripts.len() < MOST_SCRIPTS, "it includes more than {MOST_SCRIPTS} scripts");
        let is_input = ["/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"].iter().any(|name| path == Path::new(name));
        if is_input && script.input.is_none() {
            return Self::input(script);
        }
        let is_written = |change: &Change| change.paths().any(|written| written == path);
        let status = Status::through(path).ok();
        let is_special = crate::sys::path::names_own_descriptor(path)
            || status.is_some_and(|status| !status.is_file() && !status.is_folder());
        let may_change = script.ran_program
            || script.reading.changes.iter().any(is_written)
            || script.scene.earlier.iter().any(|action| matches!(action, Action::Change(change) if is_written(change)))
            || (status.is_none() && script.scene.door == Door::Hook);
        if path == Path::new("/dev/null") {
            return Ok(None);
        } else if is_special || may_change {
            script.doubt(format!("it runs SQL from {}, which cannot be known beforehand", path.display()));
            return Ok(None);
        }
        // The client says itself that a script is missing.
        let Some(status) = status.filter(Status::is_file) else { return Ok(None) };
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path);
        let source = Source::file(Arc::new(file.with_context(|| path.display().to_string())?), 0, status.size);
        script.reading.scripts.extend((!script.is_past).then(|| path.to_owned()));
        Ok(Some(Self { source, folder: path.parent().map(Path::to_owned), depth: depth + 1, input: None }))
    }

    /// A file that the client runs at its start, if it is there.
    fn startup(script: &mut Script, path: &Path) -> Result<Option<Self>> {
        match path.exists() {
            true => Self::file(script, &script.path(path), 0),
            false => Ok(None),
        }
    }

    /// Call before acting on what has just been read.
    fn locate(&self, script: &mut Script) {
        if let Some((released, _)) = self.input {
            script.is_past = self.source.offset() <= released;
        }
    }

    /// Notes that the client may have all that has been read.
    fn settle(&self, script: &mut Script) {
        if self.input.is_some() {
            script.reading.input_understood = script.reading.input_understood.max(self.source.offset());
        }
    }

    fn may_grow(&self) -> bool {
        self.input.is_some_and(|(_, may_grow)| may_grow)
    }

    /// The next event, where the script's end first ends the statement that is under way.
    fn next(&mut self, lexer: &mut Lexer, script: &mut Script) -> Result<Event> {
        let event = lexer.next(&mut self.source);
        self.source.check()?;
        self.locate(script);
        match event {
            Event::End if !lexer.statement.is_empty() && !self.may_grow() => {
                script.is_past &= self.input.is_none();
                return Ok(Event::Terminator);
            }
            Event::End => script.is_past = self.input.map_or(script.is_past, |(released, _)| released > 0),
            Event::Terminator => self.settle(script),
            Event::Newline if lexer.statement.is_empty() => self.settle(script),
            Event::Newline | Event::Mark(_) => {}
        }
        Ok(event)
    }
}

/// Clients read whole lines, so the rest of unfinished input can wait.
fn whole_lines(spool: &Spool) -> Result<u64> {
    let mut end = spool.length;
    let mut block = [0; 8192];
    while end > 0 {
        let start = end.saturating_sub(block.len() as u64);
        let block = &mut block[..(end - start) as usize];
        spool.file.read_exact_at(block, start)?;
        match memchr::memrchr(b'\n', block) {
            Some(at) => return Ok(start + at as u64 + 1),
            None => end = start,
        }
    }
    Ok(0)
}

fn lossy(bytes: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(bytes.as_ref()).into_owned()
}

/// The settings of a file in the INI format, each with its group. A key alone has no value.
fn ini(text: &str) -> impl Iterator<Item = (&str, &str, Option<&str>)> {
    let mut group = "";
    text.trim_start_matches('\u{feff}').lines().map(str::trim).filter_map(move |line| {
        if let Some(name) = line.strip_prefix('[') {
            group = name.split(']').next().unwrap_or(name).trim();
        }
        let (key, value) = line.split_once('=').map_or((line, None), |(key, value)| (key.trim(), Some(value.trim())));
        (!line.is_empty() && !line.starts_with(['[', '#', ';'])).then_some((group, key, value))
    })
}

/// A small regular file; reading anything else could block.
fn settings_file(path: &Path) -> String {
    let is_plain = Status::through(path).is_ok_and(|status| status.is_file() && status.size < 1 << 20);
    is_plain.then(|| std::fs::read(path).ok()).flatten().map(lossy).unwrap_or_default()
}

fn user_name() -> String {
    nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten().map(|user| user.name).unwrap_or_default()
}
