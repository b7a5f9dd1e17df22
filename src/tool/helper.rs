//! Running the programs that a dry-run or a save needs, without running anything of the agent's.

use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use crate::sys::path::{resolve_through, search, within};
use crate::sys::status::{Nanos, Status};
use crate::sys::turn;

/// The most that `Helpers::output` keeps of each stream.
const MOST_OUTPUT: u64 = 64 << 20;

/// Starts a process behind a door, where what would be asked about is refused.
pub type Spawn = Box<dyn Fn(&mut Command, Trust) -> io::Result<Child> + Send + Sync>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// A command that askfirst wrote. What it goes on to do is gated; its own start is not.
    Ours,
    /// A rule's `verify` or `preview`.
    Users,
}

pub struct Helpers {
    /// `PATH` as it was when the session started, without folders that the agent works in.
    folders: Vec<PathBuf>,
    started: Nanos,
    spawn: OnceLock<Spawn>,
    /// For a rule's examples, which are judged by their words alone.
    pub starts_nothing: bool,
}

pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    /// The standard output, or the program's own complaint as the error.
    pub fn success(self) -> Result<Vec<u8>> {
        let complaint = String::from_utf8_lossy(&self.stderr);
        ensure!(self.status.success(), "{}", complaint.lines().next().map_or(self.status.to_string(), str::to_owned));
        Ok(self.stdout)
    }
}

impl Helpers {
    pub fn new(project: &Path, started: Nanos) -> Self {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let named = std::env::split_paths(&path).chain(["/usr/bin".into(), "/bin".into()]);
        let is_trusted =
            |folder: &PathBuf| folder.is_absolute() && (project.parent().is_none() || !within(folder, project));
        Self { folders: named.filter(is_trusted).collect(), started, spawn: OnceLock::new(), starts_nothing: false }
    }

    pub fn run_behind(&self, door: Spawn) {
        let _ = self.spawn.set(door);
    }

    pub fn has_door(&self) -> bool {
        self.spawn.get().is_some()
    }

    /// Where a program was installed before the session started.
    pub fn installed(&self, program: &str) -> Option<PathBuf> {
        let is_old =
            |status: io::Result<Status>| status.is_ok_and(|status| status.born.max(status.modified) < self.started);
        let is_shim = |path: &Path| resolve_through(path).ends_with("askfirst");
        search(program, &self.folders)
            .find(|path| is_old(Status::of(path)) && is_old(Status::through(path)) && !is_shim(path))
    }

    /// An installed program, with only `PATH`, `HOME` and a UTF-8 C locale in its environment.
    pub fn command(&self, program: &str) -> Result<Command> {
        let missing = || format!("{program} was not installed on PATH when the session started");
        let mut command = Command::new(self.installed(program).with_context(missing)?);
        command.env_clear().env("PATH", std::env::join_paths(&self.folders)?).env("LC_ALL", "C.UTF-8");
        command.envs(std::env::var_os("HOME").map(|home| ("HOME", home))).current_dir("/");
        Ok(command)
    }

    /// Runs a command to its end, and keeps what it printed.
    pub fn output(&self, command: &mut Command, input: &[u8], limit: Duration) -> Result<Output> {
        self.output_of(command, Trust::Ours, input, limit)
    }

    pub fn output_of(&self, command: &mut Command, trust: Trust, input: &[u8], limit: Duration) -> Result<Output> {
        let mut stdout = Vec::new();
        let output = self.run(command, trust, input, limit, |stream| {
            stream.take(MOST_OUTPUT + 1).read_to_end(&mut stdout)?;
            ensure!(stdout.len() as u64 <= MOST_OUTPUT, "its output is too long");
            Ok(())
        })?;
        Ok(Output { stdout, ..output })
    }

    /// Runs a command while `consume` reads its standard output, which `Output` then lacks.
    /// Helpers cannot write in the store themselves; this is how a save gets there.
    pub fn stream(
        &self,
        command: &mut Command,
        input: impl Read + Send,
        limit: Duration,
        consume: impl FnOnce(&mut dyn Read) -> Result<()>,
    ) -> Result<Output> {
        self.run(command, Trust::Ours, input, limit, consume)
    }

    fn run(
        &self,
        command: &mut Command,
        trust: Trust,
        mut input: impl Read + Send,
        limit: Duration,
        consume: impl FnOnce(&mut dyn Read) -> Result<()>,
    ) -> Result<Output> {
        ensure!(!self.starts_nothing, "an example starts no program");
        turn::step_aside();
        let name = Path::new(command.get_program()).file_name().unwrap_or_default().display().to_string();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let spawned = match self.spawn.get() {
            Some(door) => door(command, trust),
            None => command.spawn(),
        };
        let mut child = spawned.with_context(|| format!("cannot start {name}"))?;
        let group = Pid::from_raw(child.id() as i32);
        let (Some(mut stdin), Some(mut stdout), Some(mut errors)) =
            (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            bail!("cannot talk to {name}");
        };
        let (finished, clock) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || io::copy(&mut input, &mut stdin).and_then(|_| stdin.flush()));
            let timer = scope.spawn(move || {
                let late = clock.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout);
                late && killpg(group, Signal::SIGKILL).is_ok()
            });
            let complaints = scope.spawn(move || {
                let mut kept = Vec::new();
                let _ = errors.by_ref().take(1 << 20).read_to_end(&mut kept);
                let _ = io::copy(&mut errors, &mut io::sink());
                kept
            });
            let consumed = consume(&mut stdout);
            drop(stdout);
            if consumed.is_err() {
                let _ = killpg(group, Signal::SIGKILL);
            }
            let stderr = complaints.join().unwrap_or_default();
            let status = child.wait();
            drop(finished);
            ensure!(!timer.join().unwrap_or(true), "{name} took longer than {} s", limit.as_secs_f32());
            consumed.with_context(|| format!("cannot read from {name}"))?;
            Ok(Output { status: status?, stdout: Vec::new(), stderr })
        })
    }
}
