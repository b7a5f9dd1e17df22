//! A program that has started before all of its input was judged.
//!
//! Once it sees the end of its input it acts on what it has: half a statement, or an empty body.
//! So it must be dead before that, even if it is the supervisor that dies.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};

use super::Hearing;
use crate::model::{Input, Spool};
use crate::session::{Caller, Pass};
use crate::sys::process::Process;
use crate::sys::pty::family;

/// Holds the client's input open, and kills the client unless it is dismissed with a line.
const WATCHDOG: &str = r#"trap '' HUP INT TERM; read -r _ || kill -s KILL "$1""#;

pub struct Client {
    pub hearing: Hearing,
    pub process: Process,
    pub stderr: Option<File>,
    wait: Option<Duration>,
    watchdog: Child,
}

impl Client {
    /// `feed` is our end of the client's input.
    pub fn new(hearing: Hearing, caller: &Caller, feed: &File) -> Result<Self> {
        let process = Process::of(caller.pid).context("cannot watch over a process in another namespace")?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "askfirst-watchdog", &caller.pid.to_string()]).env_clear().current_dir("/");
        watchdog.stdin(Stdio::piped()).stdout(feed.try_clone()?).stderr(Stdio::null()).process_group(0);
        let watchdog = watchdog.spawn().context("cannot start /bin/sh to watch over its input")?;
        Ok(Self { hearing, process, stderr: (caller.stderr)(), wait: caller.wait, watchdog })
    }

    pub fn decide(&self, spool: Spool, is_waiting: &(dyn Fn() -> bool + Sync)) -> Option<Pass> {
        let stderr = || self.stderr.as_ref()?.try_clone().ok();
        let caller = Caller { pid: self.process.pid, stderr: &stderr, is_waiting, wait: self.wait };
        self.hearing.decide(Input::Spooled(spool), &caller)
    }

    /// Signals it and all below it, since a launcher's child may be the one that reads.
    pub fn signal(&self, signal: Signal) {
        if self.process.is_alive() {
            for pid in family(self.process.pid) {
                let _ = kill(pid, signal);
            }
        }
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        if let Some(mut leash) = self.watchdog.stdin.take() {
            let _ = leash.write_all(b"\n");
        }
        let _ = self.watchdog.wait();
    }
}
