//! A session under load stays small and leaks nothing. Run the full sizes with `--release --ignored`.
#![cfg(target_os = "linux")]

mod growth;
mod limits;

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::{Duration, Instant};

use nix::unistd::Pid;
use serde_json::{Value, json};

use crate::faults::levers::{self, state_folder};
use crate::faults::setting;
use crate::support::{Door, PATIENCE, Running, World, eventually};

const WORKERS: usize = 64;
const ROUNDS: usize = 4;
const MOST_KILOBYTES: usize = 50_000;
/// How much the second half of the work may add.
const FLAT_KILOBYTES: usize = 5_000;

#[derive(Clone, Copy, Debug)]
struct Usage {
    kilobytes: usize,
    peak_kilobytes: usize,
    threads: usize,
    descriptors: usize,
    /// Zombies included.
    children: usize,
}

fn usage(pid: Pid) -> Usage {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let field = |name: &str| status.split_once(name).unwrap().1.split_whitespace().next().unwrap().parse().unwrap();
    let children_of = |thread: fs::DirEntry| fs::read_to_string(thread.path().join("children")).unwrap_or_default();
    let children = fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten().map(children_of);
    // Only root may list a supervisor's descriptors. Since Linux 6.2 the folder's size is their number.
    let folder = format!("/proc/{pid}/fd");
    let descriptors = fs::read_dir(&folder).map_or(fs::metadata(&folder).unwrap().len() as usize, Iterator::count);
    Usage {
        kilobytes: field("VmRSS:"),
        peak_kilobytes: field("VmHWM:"),
        threads: field("Threads:"),
        descriptors,
        children: children.map(|list| list.split_whitespace().count()).sum(),
    }
}

/// Answers each request as its file's name says, for as long as the session lasts.
fn answer_all(socket: UnixStream) {
    writeln!(&socket, "{}", json!({"v": 1, "call": "subscribe"})).unwrap();
    for line in BufReader::new(&socket).lines().map_while(Result::ok) {
        let request = &serde_json::from_str::<Value>(&line).unwrap()["request"];
        let answer = match request["command"].as_str() {
            Some(command) if command.contains("yes-") => "once",
            Some(command) if command.contains("no-") => "no",
            _ => continue,
        };
        let call =
            json!({"v": 1, "call": "answer", "id": request["id"], "version": request["version"], "answer": answer});
        (&socket).write_all(format!("{call}\n").as_bytes()).unwrap();
    }
}

fn load(door: Door, steps: usize, requests: usize) {
    let (world, (steps, requests)) = (World::new(), (steps / ROUNDS, requests / ROUNDS));
    let record = |number: usize| format!("records/{}-{number}.json", ["yes", "no", "left"][number % 3]);
    (0..requests * ROUNDS).for_each(|number| world.write(record(number), "[1]"));
    world.write("package.json", "{}");
    world.write("node_modules/.cache/kept", "");
    let mut command = world.session(door, "10m");
    command.args(["perl", "-e", include_str!("workers.pl"), &WORKERS.to_string()]).stdin(Stdio::piped());
    let mut session = Running::start(&mut command);
    eventually("the session", || session.stdout().find("ready"));
    let supervisor = levers::supervisor(&world).unwrap();
    let folder = fs::read_dir(state_folder(&world).join("sessions")).unwrap().next().unwrap().unwrap().path();
    let socket = UnixStream::connect(folder.join("socket")).unwrap();
    let idle = usage(supervisor);
    std::thread::spawn(move || answer_all(socket));

    let mut sizes = Vec::new();
    for round in 0..ROUNDS {
        writeln!(session.child.stdin.as_ref().unwrap(), "{round} {steps} {requests}").unwrap();
        let (start, patience) =
            (Instant::now(), PATIENCE * 2 + Duration::from_millis((steps * 5 + requests * 200) as u64));
        while !session.stdout().contains(&format!("round {round} ")) {
            assert!(start.elapsed() < patience, "round {round} hangs:\n{}", session.stderr());
            std::thread::sleep(Duration::from_millis(50));
        }
        assert!(!session.stdout().contains("failed") && !session.stderr().contains("held"), "{}", session.stderr());
        // The answering connection has two threads and a descriptor, and the undo store two tallies.
        let is_at_rest = |now: &Usage| {
            now.threads <= idle.threads + 2 && now.descriptors <= idle.descriptors + 3 && now.children == 1
        };
        let start = Instant::now();
        while !is_at_rest(&usage(supervisor)) {
            assert!(start.elapsed() < PATIENCE, "a leak: {idle:?} has become {:?}", usage(supervisor));
            std::thread::sleep(Duration::from_millis(50));
        }
        sizes.push(usage(supervisor));
    }
    let (middle, last) = (sizes[ROUNDS / 2 - 1], sizes[ROUNDS - 1]);
    let kilobytes: Vec<_> = sizes.iter().map(|size| size.kilobytes).collect();
    let _ = writeln!(std::io::stderr(), "{door:?}: {idle:?} idle, {kilobytes:?} kB by round, {last:?} at last");
    assert!(last.peak_kilobytes < MOST_KILOBYTES && last.kilobytes < middle.kilobytes + FLAT_KILOBYTES);

    // Past 1,000 requests that nobody waits for, the oldest are closed.
    let (open, left) = (world.pending().len(), requests * ROUNDS / 3);
    assert!(open <= left.min(1_000) && open >= left.min(1_000 - WORKERS), "{open} of {left} are open");
    drop(session.child.stdin.take());
    session.finish().succeeded();
    assert!((0..requests * ROUNDS).all(|number| world.exists(record(number)) == (number % 3 != 0)));
    world.askfirst(&["log", "--verify"]).succeeded();
}

#[test]
fn a_busy_session_behind_the_kernel() {
    load(Door::Kernel, 5_120, 256);
}

#[test]
fn a_busy_session_behind_shims() {
    load(Door::Shims, 2_560, 256);
}

#[test]
#[ignore = "takes minutes"]
fn a_million_steps_and_ten_thousand_requests_behind_the_kernel() {
    load(Door::Kernel, setting("LOAD_STEPS", 1_000_000), setting("LOAD_REQUESTS", 10_000));
}

#[test]
#[ignore = "takes minutes"]
fn a_million_steps_and_ten_thousand_requests_behind_shims() {
    load(Door::Shims, setting("LOAD_STEPS", 1_000_000), setting("LOAD_REQUESTS", 10_000));
}
