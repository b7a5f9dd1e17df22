//! What doors call.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::model::{Action, Decision, Door, DryRun, RuleRef, Verdict};
use crate::policy::{Policy, Sources};
use crate::sys::process::{Pid, Process};
use crate::tool::Reading;

/// One thing that the agent wants, which gets at most one question.
#[derive(Clone, Debug)]
pub struct Intent {
    /// One action, or all those of a shell line.
    pub actions: Vec<Action>,
    pub door: Door,
    pub cwd: PathBuf,
    /// The shell line or tool call, unmasked. Without it the actions speak for themselves.
    pub line: Option<String>,
}

/// Works out effects and verdicts. It needs no session, so `check` and a cut-off shim use it too.
pub struct Judge {
    pub sources: Sources,
}

pub struct Part {
    pub action: Action,
    /// With the effects of its changes, and the needs that the policy gave them.
    pub reading: Reading,
    pub verdict: Verdict,
}

pub struct Assessment {
    pub parts: Vec<Part>,
}

impl Assessment {
    pub fn decision(&self) -> Decision {
        Decision::Deny
    }

    /// The rule behind the decision.
    pub fn rule(&self) -> Option<&RuleRef> {
        None
    }
}

impl Judge {
    /// `started` is when the session began, in nanoseconds since 1970; None means now.
    pub fn new(sources: Sources, _started: Option<i64>) -> Result<Self> {
        Ok(Self { sources })
    }

    pub fn policy(&self) -> Arc<Policy> {
        unimplemented!()
    }

    /// Whether a tool, a launcher or a rule has anything to say about this program.
    pub fn concerns(&self, _program: &str) -> bool {
        true
    }

    /// Looks through launchers, and changes nothing.
    pub fn assess(&self, _intent: &Intent) -> Assessment {
        Assessment { parts: Vec::new() }
    }

    /// Masked and escaped.
    pub fn dry_run(&self, _assessment: &Assessment) -> DryRun {
        DryRun::default()
    }
}

pub struct Setup {
    pub door: Door,
    /// The process that everything in the session descends from.
    pub anchor: Process,
    pub agent: String,
    /// What the session wraps, masked and escaped.
    pub command: String,
    pub wait: Duration,
}

/// The process that waits for an outcome.
pub struct Caller<'a> {
    pub pid: Pid,
    /// Where the held message goes as soon as there is one.
    pub stderr: &'a (dyn Fn() -> Option<File> + Sync),
    /// False once it has been killed or has given up.
    pub is_waiting: &'a (dyn Fn() -> bool + Sync),
    /// How long it can wait, where that is not the session's setting.
    pub wait: Option<Duration>,
}

#[must_use]
pub enum Outcome {
    Run(Pass),
    /// All that was written to the caller's stderr, for doors that must deliver it themselves.
    Refuse(String),
    /// Ask again with the command's input spooled.
    WantsInput,
}

#[derive(Default)]
pub struct Pass {
    /// A person said yes.
    pub approved: bool,
    /// Of incomplete input, how many bytes the program may have.
    pub input_understood: u64,
}

pub struct Gate {
    pub judge: Judge,
    pub setup: Setup,
    /// The session's folder in the runtime folder.
    pub folder: PathBuf,
}

impl Gate {
    /// Registers the session, logs its start and serves the approval socket.
    pub fn open(_judge: Judge, _setup: Setup) -> Result<Arc<Self>> {
        bail!("no gate")
    }

    /// Judges, and if need be asks, waits, checks again and saves. Blocks until there is an outcome.
    /// What a hook lets through is not asked about again at the session's other door.
    pub fn decide(&self, _intent: &Intent, _caller: &Caller) -> Outcome {
        Outcome::Refuse(String::new())
    }

    /// Expires what is open, settles saves, logs the end and leaves the registry.
    pub fn close(&self) {}
}
