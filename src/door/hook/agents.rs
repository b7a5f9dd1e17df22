//! What differs from agent to agent: its replies, its patience and its daemons.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::ValueEnum;
use serde_json::{Value, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Cursor,
    Copilot,
    Opencode,
}

impl Agent {
    pub fn name(self) -> &'static str {
        match self {
            Self::Claude => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cursor => "cursor",
            Self::Copilot => "copilot",
            Self::Opencode => "opencode",
        }
    }

    /// How long a hook waits where nothing says otherwise: well short of the agent's default
    /// timeout, after which it would run the command.
    pub(super) fn hook_wait(self) -> Duration {
        Duration::from_secs(match self {
            Self::Claude | Self::Codex | Self::Opencode => 90,
            Self::Gemini => 45,
            Self::Cursor | Self::Copilot => 15,
        })
    }

    /// Says nothing where it can, since an `allow` would skip the agent's own prompt. Cursor's does not.
    pub(super) fn pass(self) -> Option<Value> {
        (self == Self::Cursor).then(|| json!({"permission": "allow"}))
    }

    pub(super) fn refusal(self, why: &str) -> Value {
        match self {
            Self::Claude | Self::Codex => json!({"hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": why}}),
            Self::Gemini | Self::Opencode => json!({"decision": "deny", "reason": why}),
            Self::Cursor => json!({"permission": "deny", "user_message": why, "agent_message": why}),
            Self::Copilot => json!({"permissionDecision": "deny", "permissionDecisionReason": why}),
        }
    }

    /// Whether a refusal needs exit status 2 as well: Cursor can lose the output of a quick hook.
    pub(super) fn refuses_by_status(self) -> bool {
        matches!(self, Self::Cursor | Self::Opencode)
    }

    pub(super) fn briefing(self, page: &str) -> Value {
        match self {
            Self::Claude | Self::Codex | Self::Gemini => {
                json!({"hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": page}})
            }
            Self::Cursor => json!({"additional_context": page}),
            Self::Copilot | Self::Opencode => json!({"additionalContext": page}),
        }
    }
}

/// Keeps an agent that `run` wraps from handing its commands to a daemon outside the session.
/// Returns the default wait, where the agent would otherwise never show its model the dry-run.
///
/// The command may be built anew, so nothing but its program and arguments may be set yet.
pub fn prepare(program: &str, command: &mut Command) -> Option<Duration> {
    match Agent::from_str(program.rsplit('/').next()?.trim_end_matches('2'), false).ok()? {
        Agent::Claude => {
            command.env("CLAUDE_CODE_DISABLE_AGENT_VIEW", "1");
            // After 120 s it moves a command to the background and shows only the name of a file.
            return Some(Duration::from_secs(100));
        }
        Agent::Codex => add_if_known(command, "--no-daemon", 0),
        Agent::Opencode => {
            let has_subcommand = command.get_args().next().is_some_and(|first| !first.as_bytes().starts_with(b"-"));
            add_if_known(command, "--standalone", has_subcommand.into());
        }
        Agent::Gemini | Agent::Cursor | Agent::Copilot => {}
    }
    None
}

/// Puts the option after so many arguments. Releases from before the daemon refuse it, so the help is asked first.
fn add_if_known(command: &mut Command, option: &str, place: usize) {
    let mut args: Vec<OsString> = command.get_args().map(Into::into).collect();
    let help = || Command::new(command.get_program()).args(&args[..place]).arg("--help").stdin(Stdio::null()).output();
    let lists = |text: &[u8]| String::from_utf8_lossy(text).split([' ', ',', '\n']).any(|word| word == option);
    if !args.iter().any(|arg| arg == option) && help().is_ok_and(|help| lists(&help.stdout) || lists(&help.stderr)) {
        args.insert(place, option.into());
        *command = Command::new(command.get_program());
        command.args(args);
    }
}
