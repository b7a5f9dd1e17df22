//! What `run` changes about an agent that it wraps.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;
use serde_json::json;

use super::Agent;
use super::install::{Installation, hook_command, plugin, put, settings};
use crate::sys::dirs::Dirs;
use crate::sys::path::search;
use crate::tool::files::magic::COMPILED;

/// Claude Code moves a command to the background after 120 s, and then shows only a file's name.
const CLAUDE_WAIT: Duration = Duration::from_secs(100);
const PACKAGES: [&str; 2] = ["node_modules/@openai/codex", "node_modules/@github/copilot"];

/// Keeps an agent from handing its commands to a daemon outside the session, and hooks its file tools.
/// Returns the default wait, where the agent would otherwise never show its model the dry-run.
///
/// The command may be built anew, so nothing but its program and arguments may be set yet.
pub fn prepare(program: &str, command: &mut Command) -> Option<Duration> {
    let agent = Agent::from_str(program.rsplit('/').next()?.trim_end_matches('2'), false).ok()?;
    match agent {
        Agent::Codex if has_option(command, 0, "--no-daemon") != Some(false) => {
            add(command, 0, &["--no-daemon".as_ref()])
        }
        Agent::Opencode => {
            let has_subcommand = command.get_args().next().is_some_and(|first| !first.as_bytes().starts_with(b"-"));
            if has_option(command, has_subcommand.into(), "--standalone").unwrap_or(program.ends_with('2')) {
                add(command, has_subcommand.into(), &["--standalone".as_ref()]);
            }
        }
        _ => {}
    }
    // Without the hook an edit is still held by the kernel door.
    let _ = lend_hook(agent, command);
    (agent == Agent::Claude).then(|| {
        command.env("CLAUDE_CODE_DISABLE_AGENT_VIEW", "1");
        CLAUDE_WAIT
    })
}

/// A refused file call of the agent's own process gives its model only an error number. A hook
/// gives it the dry-run. This one lasts for one run, and leaves the person's settings as they are.
fn lend_hook(agent: Agent, command: &mut Command) -> Result<()> {
    let dirs = Dirs::from_env()?;
    // Codex takes only hooks that a person has trusted, and Gemini takes extra settings only from root.
    let takes_one = matches!(agent, Agent::Claude | Agent::Copilot | Agent::Opencode);
    if !takes_one || Installation::of(agent, &dirs).command()?.is_some() {
        return Ok(());
    }
    let (folder, hook) = (dirs.state_folder("agents")?.join(agent.name()), hook_command(agent, "--wait 100s")?);
    let write = |name: &str, text: String| put(&folder.join(name), name, Some(&text)).map(|_| folder.join(name));
    let tools = match agent {
        Agent::Claude => "Write|Edit|MultiEdit|NotebookEdit",
        _ => "create|edit|write|multiedit|patch|apply_patch|str_replace_editor",
    };
    let hooks = || write("hooks.json", settings::only_for(tools, agent, &hook).to_string());
    match agent {
        Agent::Claude => add(command, 0, &["--settings".as_ref(), hooks()?.as_ref()]),
        Agent::Copilot if has_option(command, 0, "--plugin-dir") == Some(true) => {
            write("plugin.json", json!({"name": "askfirst", "hooks": hooks().map(|_| "hooks.json")?}).to_string())?;
            add(command, 0, &["--plugin-dir".as_ref(), folder.as_ref()]);
        }
        Agent::Opencode if std::env::var_os("OPENCODE_CONFIG").is_none() => {
            write("plugin/index.js", plugin(&hook, &format!("^({tools})$")))?;
            // It would write the file to add a missing `$schema`.
            let settings = json!({"$schema": "https://opencode.ai/config.json", "plugin": [folder.join("plugin")]});
            command.env("OPENCODE_CONFIG", write("opencode.json", settings.to_string())?);
        }
        _ => {}
    }
    Ok(())
}

/// Puts an option, with its value, after so many arguments, unless the person has given it.
fn add(command: &mut Command, place: usize, words: &[&OsStr]) {
    let mut args: Vec<OsString> = command.get_args().map(Into::into).collect();
    if !args.iter().any(|arg| arg.as_bytes().split(|byte| *byte == b'=').next() == Some(words[0].as_bytes())) {
        args.splice(place..place, words.iter().map(Into::into));
        *command = Command::new(command.get_program());
        command.args(args);
    }
}

/// Whether the agent has an option, which older releases refuse. Its help is asked outside the
/// session, so only of a compiled program or of npm's copy. None for anyone's script, which might
/// do all its work whatever its arguments.
fn has_option(command: &Command, place: usize, option: &str) -> Option<bool> {
    let name = command.get_program().to_str()?;
    let folders: Vec<_> = std::env::split_paths(&std::env::var_os("PATH")?).collect();
    let file = if name.contains('/') { name.into() } else { search(name, &folders).next()? };
    let (real, mut start) = (file.canonicalize().ok()?, [0; 4]);
    File::open(&real).ok()?.read_exact(&mut start).ok()?;
    let is_packaged = PACKAGES.iter().any(|package| real.ancestors().any(|above| above.ends_with(package)));
    (is_packaged || COMPILED.contains(&&start)).then_some(())?;
    let mut help = Command::new(std::path::absolute(file).ok()?);
    help.args(command.get_args().take(place)).arg("--help").current_dir("/").stdin(Stdio::null());
    let lists = |text: &[u8]| text.split(|byte| b" ,\n".contains(byte)).any(|word| word == option.as_bytes());
    help.output().ok().map(|help| lists(&help.stdout) || lists(&help.stderr))
}
