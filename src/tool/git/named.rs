//! The effects that a command's words name, for trying rules out without a repository.

use super::invocation::{Invocation, Setting};
use super::remote::{NAMELESS, Remote};
use super::repo::short;
use super::{DISCARD, DROP_COMMITS, DROP_STASH, FORCE_PUSH, PUSH, PUSH_DELETE, syntax};
use crate::model::{Command, Effect, Need, Target};

/// The words that rules see, and the effects that the command has if there is something to lose.
pub fn named_effects(command: &Command) -> (Vec<String>, Vec<Effect>) {
    let Ok(git) = Invocation::read(Setting::of(command), &command.program, &command.args) else {
        return Default::default();
    };
    let args = syntax::parse(&git.name, &git.args);
    let words = syntax::words(&git.name, &git.args, args.as_ref());
    let args = args.unwrap_or_default();
    let operands: Vec<_> = args.operands().map(|word| word.to_string_lossy()).collect();
    let has_any = |options: &[&str]| args.last_of(options).is_some();
    let on = |kind, remote: Option<&Remote>, name: &str| {
        let repository = remote.map_or_else(|| command.cwd.display().to_string(), |remote| remote.shown.clone());
        let host = remote.and_then(|remote| remote.host.clone());
        Effect { kind, need: Need::Ask, target: Target::Branch { repository, host, name: short(name).to_owned() } }
    };
    let unnamed = |kind| vec![Effect { kind, need: Need::Ask, target: Target::Other(command.display()) }];
    let effects = match (git.name.as_str(), &operands[..]) {
        _ if args.has("dry-run") => Vec::new(),
        ("push", [remote, refspecs @ ..]) if !refspecs.is_empty() => {
            let remote = Remote::at(NAMELESS, remote, &command.cwd);
            let effect = |refspec: &str| {
                let kind = match refspec {
                    _ if refspec.starts_with(':') || args.has("delete") => &PUSH_DELETE,
                    _ if refspec.starts_with('+') || has_any(&["force", "force-with-lease"]) => &FORCE_PUSH,
                    _ => &PUSH,
                };
                on(kind, Some(&remote), refspec.rsplit(':').next().unwrap_or(refspec).trim_start_matches('+'))
            };
            refspecs.iter().map(|refspec| effect(refspec)).collect()
        }
        ("push", _) => unnamed(if has_any(&["force", "force-with-lease", "mirror"]) { &FORCE_PUSH } else { &PUSH }),
        ("branch", names) if has_any(&["D", "delete"]) => {
            names.iter().map(|name| on(&DROP_COMMITS, None, name)).collect()
        }
        ("tag", names) if args.has("delete") => {
            names.iter().map(|name| on(&DROP_COMMITS, None, &format!("refs/tags/{name}"))).collect()
        }
        ("stash", [verb, ..]) if verb == "drop" || verb == "clear" => vec![on(&DROP_STASH, None, "refs/stash")],
        ("reset", _) if args.has("hard") => unnamed(&DISCARD),
        _ => Vec::new(),
    };
    (words, effects)
}
