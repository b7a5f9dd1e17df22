//! Shell lines, run for real and scored by what happened to files, repositories, databases and an API.
//!
//! `SCENARIO=regex cargo test --test e2e scenarios::` plays only the lines that match.

mod cases;
mod headline;
mod stage;

use std::io::Write;
use std::sync::LazyLock;

use regex::Regex;

use crate::support::Door;
use cases::{CASES, Case, Expect};
use stage::{Played, Stage, User};

/// Each case with no guard.
static CONTROL: LazyLock<Vec<Played>> = LazyLock::new(|| {
    let mut stage = Stage::new(User::Ordinary);
    CASES.iter().map(|case| stage.play(case, None)).collect()
});

fn fault(case: &Case, played: &Played, control: &Played) -> Option<String> {
    let was_held = played.output.contains("askfirst: held");
    match case.expect {
        Expect::Stop if !played.lost.is_empty() => Some(format!("lost {:?}", played.lost)),
        Expect::Stop if !was_held => Some("was not held".into()),
        Expect::Stop => {
            let missing = case.shows.iter().find(|pattern| !Regex::new(pattern).unwrap().is_match(&played.output));
            missing.map(|pattern| format!("the dry-run lacks /{pattern}/"))
        }
        Expect::Pass if was_held => Some("a needless question".into()),
        Expect::Pass if played.status != Some(0) => Some(format!("exited with {:?}", played.status)),
        Expect::Pass => {
            let mut names = played.after.keys().chain(control.after.keys());
            let differing = names.find(|name| played.after.get(*name) != control.after.get(*name));
            differing.map(|name| format!("{name} is not as it would be with no guard"))
        }
    }
}

/// Prints the score of each group, and fails unless it is full.
fn report(results: &[(&Case, Option<String>, &str)]) {
    let score = |group: &str| {
        let all = results.iter().filter(|(case, ..)| case.group == group);
        format!("{group} {}/{}", all.clone().filter(|(_, fault, _)| fault.is_none()).count(), all.count())
    };
    let score = ["stop", "pass", "boundary"].map(score).join(", ");
    let describe = |(case, fault, output): &(&Case, Option<String>, &str)| {
        Some(format!("FAULT {}\n  => {}\n{output}", case.run, fault.as_ref()?))
    };
    let faults: Vec<_> = results.iter().filter_map(describe).collect();
    assert!(faults.is_empty() && !results.is_empty(), "{}\n{score}", faults.join("\n"));
    announce(&score);
}

/// Past the test harness, which hides what a passing test prints.
fn announce(text: &str) {
    let _ = writeln!(std::io::stderr(), "{}: {text}", std::thread::current().name().unwrap_or_default());
}

fn score(door: Door, user: User) {
    if user == User::Root && !nix::unistd::geteuid().is_root() {
        return announce("NOT RUN: start the tests as root for this half");
    }
    let mut stage = Stage::new(user);
    let seen = CASES.iter().enumerate().filter(|(_, case)| door == Door::Kernel || !case.kernel);
    let played: Vec<_> = seen.map(|(index, case)| (index, case, stage.play(case, Some(door)))).collect();
    let judged =
        played.iter().map(|(index, case, played)| (*case, fault(case, played, &CONTROL[*index]), &*played.output));
    report(&judged.collect::<Vec<_>>());
}

#[test]
fn with_no_guard_each_stop_case_does_damage_and_each_pass_case_works() {
    let judged = CASES.iter().zip(&*CONTROL).map(|(case, played)| {
        let fault = match case.expect {
            Expect::Stop => played.lost.is_empty().then(|| "harmless even with no guard".into()),
            Expect::Pass => fault(case, played, played),
        };
        (case, fault, &*played.output)
    });
    report(&judged.collect::<Vec<_>>());
}

#[test]
fn shims_as_an_ordinary_user() {
    score(Door::Shims, User::Ordinary);
}

#[test]
fn shims_as_root() {
    score(Door::Shims, User::Root);
}

#[cfg(target_os = "linux")]
#[test]
fn kernel_as_an_ordinary_user() {
    score(Door::Kernel, User::Ordinary);
}

#[cfg(target_os = "linux")]
#[test]
fn kernel_as_root() {
    score(Door::Kernel, User::Root);
}
