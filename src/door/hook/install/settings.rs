//! The hook's entries in an agent's JSON settings.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Map, Value, json};

use super::Agent;
use crate::door::line::without_bom;
use crate::model::UsageError;

/// The seconds that the agent gives the hook, which gives up well before.
const TIMEOUT: u64 = 600;

/// Each event that is hooked, the one for shell calls first.
fn entries(agent: Agent, command: &str) -> Vec<(&'static str, Value)> {
    let grouped = |event, matcher: &str, hook: Value| {
        let start = json!({"hooks": [{"type": "command", "command": command}]});
        vec![(event, json!({"matcher": matcher, "hooks": [hook]})), ("SessionStart", start)]
    };
    match agent {
        Agent::Claude => grouped(
            "PreToolUse",
            "Bash|Monitor|Write|Edit|MultiEdit|NotebookEdit",
            json!({"type": "command", "command": command, "timeout": TIMEOUT, "onFailure": "block"}),
        ),
        Agent::Codex => grouped(
            "PreToolUse",
            "Bash|apply_patch",
            json!({"type": "command", "command": command, "timeout": TIMEOUT}),
        ),
        Agent::Gemini => grouped(
            "BeforeTool",
            "run_shell_command|write_file|replace",
            json!({"type": "command", "command": command, "timeout": TIMEOUT * 1000}),
        ),
        Agent::Cursor => vec![
            ("beforeShellExecution", json!({"command": command, "timeout": TIMEOUT, "failClosed": true})),
            (
                "preToolUse",
                json!({"command": command, "matcher": "Write|Delete", "timeout": TIMEOUT, "failClosed": true}),
            ),
            ("sessionStart", json!({"command": command})),
        ],
        Agent::Copilot => vec![
            ("preToolUse", json!({"type": "command", "bash": command, "timeoutSec": TIMEOUT})),
            ("sessionStart", json!({"type": "command", "bash": command})),
        ],
        Agent::Opencode => Vec::new(),
    }
}

/// Settings with nothing but the hook, for the start of a session and for some tools.
pub fn only_for(tools: &str, agent: Agent, command: &str) -> Value {
    let mut entries = entries(agent, command);
    if let Some((_, entry)) = entries.first_mut() {
        entry["matcher"] = json!(tools);
    }
    let hooks: Map<_, _> = entries.into_iter().map(|(event, entry)| (event.to_owned(), json!([entry]))).collect();
    if agent == Agent::Copilot { json!({"version": 1, "hooks": hooks}) } else { json!({"hooks": hooks}) }
}

pub fn parse(text: &str, file: &Path) -> Result<Map<String, Value>> {
    let text = without_bom(text.as_bytes());
    let parsed = if text.trim_ascii().is_empty() { Ok(Map::new()) } else { serde_json::from_slice(text) };
    parsed.map_err(|error| {
        let hint = if text.windows(2).any(|pair| pair == b"//" || pair == b"/*") { ", without comments" } else { "" };
        UsageError(format!("{} was left alone: it must be a JSON object{hint}: {error}", file.display())).into()
    })
}

/// The command of an entry, or of one in its group, that calls askfirst's hook.
fn our_command(entry: &Value, agent: Agent) -> Option<&str> {
    let is_ours = |command: &&str| {
        let words = shell_words::split(command).unwrap_or_default();
        matches!(&words[..], [binary, hook, name, ..] if binary.contains("askfirst") && hook == "hook" && name == agent.name())
    };
    let direct = entry["command"].as_str().or(entry["bash"].as_str()).filter(is_ours);
    direct.or_else(|| entry["hooks"].as_array()?.iter().find_map(|hook| our_command(hook, agent)))
}

fn listed<'a>(settings: &'a Map<String, Value>, event: &str) -> &'a [Value] {
    settings.get("hooks").and_then(|hooks| hooks[event].as_array()).map_or(&[], Vec::as_slice)
}

pub fn command(settings: &Map<String, Value>, agent: Agent) -> Option<String> {
    let (event, _) = entries(agent, "").into_iter().next()?;
    listed(settings, event).iter().find_map(|entry| our_command(entry, agent)).map(str::to_owned)
}

pub fn flaw(settings: &Map<String, Value>, agent: Agent) -> Option<&'static str> {
    let command = command(settings, agent)?;
    let all = Value::Object(settings.clone());
    if all["disableAllHooks"] == true || all["hooksConfig"]["enabled"] == false {
        return Some("the settings switch all hooks off");
    }
    let is_missing = |(event, entry): &(&str, Value)| !listed(settings, event).contains(entry);
    entries(agent, &command)
        .iter()
        .any(is_missing)
        .then_some("its events, matcher or timeout are not as `init` writes them")
}

/// The file's new text, with the hook set to `command` or taken out. None if nothing is left in it.
pub fn with_hook(text: Option<&str>, file: &Path, agent: Agent, command: Option<&str>) -> Result<Option<String>> {
    let old = parse(text.unwrap_or_default(), file)?;
    let mut settings = old.clone();
    let misshapen = || UsageError(format!("{} was left alone: its `hooks` are not lists by event", file.display()));
    if command.is_some() && matches!(agent, Agent::Cursor | Agent::Copilot) {
        settings.entry("version").or_insert(json!(1));
    }
    let hooks = settings.entry("hooks").or_insert(json!({})).as_object_mut().ok_or_else(misshapen)?;
    let mut had_ours = false;
    for (event, entry) in entries(agent, command.unwrap_or_default()) {
        let list = hooks.entry(event).or_insert(json!([])).as_array_mut().ok_or_else(misshapen)?;
        let place = list.iter().position(|entry| our_command(entry, agent).is_some());
        had_ours |= place.is_some();
        // A group may hold the person's own hooks beside ours.
        list.retain_mut(|entry| {
            let is_ours = our_command(entry, agent).is_some();
            let others = entry.get_mut("hooks").and_then(Value::as_array_mut).map(|group| {
                group.retain(|hook| our_command(hook, agent).is_none());
                group.len()
            });
            !is_ours || others > Some(0)
        });
        if command.is_some() {
            list.insert(place.unwrap_or(list.len()), entry);
        } else if list.is_empty() {
            hooks.shift_remove(event);
        }
    }
    if hooks.is_empty() {
        settings.shift_remove("hooks");
    }
    if settings == old || (command.is_none() && !had_ours) {
        return Ok(text.map(str::to_owned));
    }
    Ok(Some(in_style_of(text.unwrap_or("\n"), &settings)?).filter(|_| settings.keys().any(|key| key != "version")))
}

/// With the old text's indentation and line ends.
fn in_style_of(old: &str, settings: &Map<String, Value>) -> Result<String> {
    let indent = old.lines().filter_map(|line| line.strip_suffix(line.trim_start())).find(|indent| !indent.is_empty());
    let mut bytes = Vec::new();
    let formatter = PrettyFormatter::with_indent(indent.unwrap_or("  ").as_bytes());
    settings.serialize(&mut Serializer::with_formatter(&mut bytes, formatter))?;
    let text = String::from_utf8(bytes)? + if old.ends_with('\n') { "\n" } else { "" };
    Ok(if old.contains("\r\n") { text.replace('\n', "\r\n") } else { text })
}
