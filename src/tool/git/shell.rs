//! Shell text that git would run: `!` aliases, `rebase --exec`, `submodule foreach`, `bisect run`.
//!
//! git puts its own folder first on `PATH` there, so no shim sees a `git` in such text, and a hook
//! sees nothing of it at all. The kernel door sees every exec and needs none of this.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};
use brush_parser::{Token, tokenize_str, unquote_str};

use super::call::Call;
use super::commands;
use super::invocation::{Invocation, Setting};
use crate::model::{Command, Door, Input};
use crate::sys::path::resolve_through;

const MOST_DEPTH: usize = 6;
/// Stands in a word for what only the shell can work out.
const UNKNOWN: char = '\u{fffd}';

/// Programs that never run git.
pub fn is_inert(program: &str) -> bool {
    "cd echo printf true false : test [ ls cat pwd grep head tail wc sleep export set"
        .split(' ')
        .any(|name| name == program)
}

/// Judges what `sh -c 'TEXT "$@"'` would run with these arguments.
pub fn judge(call: &mut Call, setting: &Setting, text: &str, arguments: &[OsString]) -> Result<()> {
    call.found.reading.delegates = false;
    if call.scene.door == Door::Kernel {
        return Ok(());
    }
    ensure!(call.found.depth < MOST_DEPTH, "its shell commands are nested too deeply");
    ensure!(text.len() < 10_000 && text.matches(['(', '{']).count() < 100, "its shell command is too long to read");
    call.found.depth += 1;
    let mut setting = setting.clone();
    let commands = simple_commands(text)?;
    let last = commands.len().saturating_sub(1);
    for (number, raw) in commands.iter().enumerate() {
        let mut words = Vec::new();
        for word in raw {
            if let Some(inner) = substitution(word) {
                judge(call, &setting, inner, &[])?;
            }
            words.extend(expanded(word, arguments));
        }
        words.extend(arguments.iter().filter(|_| number == last).map(|word| word.to_string_lossy().into_owned()));
        judge_command(call, &mut setting, &words)?;
    }
    call.found.depth -= 1;
    Ok(())
}

/// The words of each command, still quoted, without redirections.
fn simple_commands(text: &str) -> Result<Vec<Vec<String>>> {
    let mut tokens = tokenize_str(text).map_err(|error| anyhow!("cannot read `{text}`: {error}"))?.into_iter();
    let (mut commands, mut words) = (Vec::new(), Vec::<String>::new());
    while let Some(token) = tokens.next() {
        match token {
            Token::Word(word, _) => words.push(word),
            Token::Operator(operator, _) if operator.contains(['<', '>']) => {
                words.pop_if(|word| word.len() == 1 && word.parse::<u8>().is_ok());
                tokens.next();
            }
            Token::Operator(..) => commands.push(std::mem::take(&mut words)),
        }
    }
    commands.push(words);
    commands.retain(|words| !words.is_empty());
    Ok(commands)
}

fn substitution(word: &str) -> Option<&str> {
    let within = |open, close| Some(word.split_once(open)?.1.rsplit_once(close)?.0);
    within("$(", ')').or_else(|| within("`", '`')).filter(|_| !word.starts_with('\''))
}

fn expanded(word: &str, arguments: &[OsString]) -> Vec<String> {
    let mut arguments = arguments.iter().map(|word| word.to_string_lossy().into_owned());
    let parameter = word.trim_matches('"').strip_prefix('$').map(|name| name.trim_matches(['{', '}']));
    match (parameter, parameter.and_then(|name| name.parse::<usize>().ok()?.checked_sub(1))) {
        (Some("@" | "*"), _) => arguments.collect(),
        (_, Some(position)) => arguments.nth(position).into_iter().collect(),
        _ if word.contains(['$', '`']) && !word.starts_with('\'') => vec![format!("{}{UNKNOWN}", unquote_str(word))],
        _ => vec![unquote_str(word)],
    }
}

fn judge_command(call: &mut Call, setting: &mut Setting, mut words: &[String]) -> Result<()> {
    let mut own = setting.clone();
    while let [first, rest @ ..] = words {
        match first.split_once('=') {
            Some((name, value)) => own.set(name, value),
            None if "{ } ! if then elif else while until do exec command".split(' ').any(|word| word == first) => {}
            None => break,
        }
        words = rest;
    }
    let [program, arguments @ ..] = words else { return Ok(()) };
    let is_git = |word: &String| Path::new(word).ends_with("git") || word.starts_with("git-");
    match words.iter().position(is_git) {
        _ if program == "cd" => {
            let folder = arguments.first().map_or(UNKNOWN.to_string(), String::clone);
            setting.cwd = resolve_through(&setting.cwd.join(folder));
        }
        _ if is_inert(program) => {}
        // After another program, such as xargs, there may be more arguments than stand here.
        Some(start) => judge_git(call, own, &words[start..], start > 0)?,
        None if program.contains(UNKNOWN) => {
            bail!("which program `{}` would run is not known", program.replace(UNKNOWN, ""))
        }
        None => {
            for script in arguments.iter().filter(|word| word.contains("git ")) {
                judge(call, &own, script, &[])?;
            }
            call.found.before.push(String::new());
            if call.scene.door == Door::Hook {
                judge_other(call, &own, program, arguments)?;
            }
        }
    }
    Ok(())
}

fn judge_git(call: &mut Call, setting: Setting, words: &[String], open_ended: bool) -> Result<()> {
    let text = words.join(" ");
    let is_vague = open_ended || text.contains(UNKNOWN) || setting.cwd.to_string_lossy().contains(UNKNOWN);
    let program = words.first().and_then(|word| word.rsplit('/').next()).unwrap_or_default();
    let arguments: Vec<_> = words.iter().skip(1).map(OsString::from).collect();
    let invocation = Invocation::read(setting, program, &arguments)?;
    if is_vague && (invocation.name.contains(UNKNOWN) || commands::can_lose(&invocation)) {
        bail!("it would run `{}`, whose arguments are not known beforehand", text.replace(UNKNOWN, ""));
    }
    commands::judge(&invocation, call.scene, call.found)?;
    call.found.before.push(invocation.step());
    Ok(())
}

fn judge_other(call: &mut Call, setting: &Setting, program: &str, arguments: &[String]) -> Result<()> {
    let program = program.rsplit('/').next().unwrap_or(program).to_owned();
    if crate::tool::find(&program).is_some() {
        let is_vague = arguments.iter().any(|word| word.contains([UNKNOWN, '*', '?', '~']));
        ensure!(!is_vague, "it would run {program}, whose arguments are not known beforehand");
        let (args, env) = (arguments.iter().map(OsString::from).collect(), setting.command.env.clone());
        let command = Command { program, path: None, args, env, cwd: setting.cwd.clone(), input: Input::Unknown };
        call.found.merge(crate::tool::read(&command, call.scene));
    }
    Ok(())
}
