//! The audit log.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use askfirst::store::log::{Event, Log, Reader, Record};
use askfirst::sys::dirs::Dirs;

use crate::support::{Door, World};

/// Written by the first release. Every later one must read it and carry its chain on.
const SAMPLE: &str = include_str!("format-1.jsonl");

pub fn dirs(world: &World) -> Dirs {
    let (config, state) = (world.home.join(".config/askfirst"), world.home.join(".local/state/askfirst"));
    Dirs { home: world.home.clone(), config, state, runtime: world.root.join("run/askfirst") }
}

fn path(world: &World) -> PathBuf {
    dirs(world).state.join("log.jsonl")
}

fn with_log(text: impl AsRef<[u8]>) -> World {
    let mut world = World::new();
    world.set("TZ", "UTC");
    world.write(path(&world), text);
    world
}

fn record(command: impl Into<String>) -> Record {
    Record { event: Event::Saved, command: command.into(), ..Record::default() }
}

#[test]
fn the_stored_sample_is_read_and_continued() {
    let world = with_log(SAMPLE);
    let printed = [&["log"][..], &["log", "--summary"]].map(|args| world.askfirst(args).stdout);
    insta::assert_snapshot!("sample", printed.join("\n"));
    world.run(Door::Shims, "true").passed();
    world.askfirst(&["log", "--verify"]).succeeded().says("12 records is intact");
}

#[test]
fn a_newer_format_is_named() {
    let world = with_log(SAMPLE.replace(r#""v":1"#, r#""v":2"#));
    assert_eq!(world.askfirst(&["log"]).says("format 2; upgrade askfirst").status, Some(125));
}

#[test]
fn filters_choose_records() {
    let world = with_log(SAMPLE);
    for (filter, expected) in [
        ("--verdict Approved,denied", "k7f m2x"),
        ("--session T4T --event held", "m2x"),
        ("--session last --verdict held", "m2x"),
        ("--project shop --verdict held", "k7f"),
        ("--project /srv/blog/ --verdict held", "m2x"),
        ("--project hop", ""),
        ("--id k7f", "k7f k7f k7f k7f"),
        ("--since 2027-01-02 --verdict held", "m2x"),
        ("--until 2027-01-01T12:00 --verdict held", "k7f"),
        ("--since 2027-01-02T09:00:00+09:00 --verdict held", "m2x"),
        ("--since 500y --verdict held", "k7f m2x"),
        ("--last 2 --verdict held,denied", "m2x m2x"),
    ] {
        let done = world.askfirst(&["log", "--json"].into_iter().chain(filter.split(' ')).collect::<Vec<_>>());
        let ids = done.succeeded().stdout.lines().map(|line| serde_json::from_str::<Record>(line).unwrap().id);
        assert_eq!(ids.collect::<Vec<_>>().join(" "), expected, "{filter}");
    }
    assert_eq!(world.askfirst(&["log", "--since", "soon"]).says("how long ago").status, Some(2));
}

#[test]
fn verify_names_the_first_line_that_was_touched() {
    let world = with_log(SAMPLE.lines().filter(|line| !line.contains("rm -r")).collect::<Vec<_>>().join("\n"));
    assert_eq!(world.askfirst(&["log", "--verify"]).says("line 7 was changed").status, Some(1));
    let changed = |bytes: &[u8]| {
        fs::write(path(&world), bytes).unwrap();
        Reader::open(&dirs(&world)).unwrap().verify().unwrap().changed
    };
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..300 {
        let (mut bytes, at) = (SAMPLE.as_bytes().to_vec(), random.usize(..SAMPLE.len() - 1));
        let line = 1 + bytes[..at].iter().filter(|byte| **byte == b'\n').count() as u64;
        bytes[at] ^= random.u8(1..);
        assert_eq!(changed(&bytes), Some(line), "byte {at}");
    }
    for at in 0..9 {
        let lines: Vec<&str> = SAMPLE.split_inclusive('\n').collect();
        let [mut removed, mut swapped, mut forged] = [lines.clone(), lines.clone(), lines];
        removed.remove(at);
        swapped.swap(at, at + 1);
        forged.insert(at, "{\"v\":1,\"event\":\"approved\"}\n");
        for lines in [removed, swapped, forged] {
            assert_eq!(changed(lines.concat().as_bytes()), Some(at as u64 + 1));
        }
    }
}

#[test]
fn a_torn_last_line_does_no_harm_wherever_it_was_cut() {
    let world = with_log("");
    let (dirs, last) = (dirs(&world), SAMPLE.trim_end().rfind('\n').unwrap() + 1);
    for length in (1..40).chain(last..SAMPLE.len()) {
        fs::write(path(&world), &SAMPLE[..length]).unwrap();
        let before = Reader::open(&dirs).unwrap().verify().unwrap();
        Log::open(&dirs).unwrap().append(&record("next")).unwrap();
        let log = Reader::open(&dirs).unwrap();
        let after = log.verify().unwrap();
        assert_eq!((before.changed, after.changed, after.records), (None, None, before.records + 1), "at {length}");
        assert_eq!(log.oldest_first(0, &[]).count() as u64, after.records);
    }
}

#[test]
fn many_writers_keep_one_chain_that_reads_the_same_from_both_ends() {
    let world = World::new();
    let dirs = &dirs(&world);
    std::thread::scope(|scope| {
        for seed in 0..8 {
            scope.spawn(move || {
                let (log, mut random) = (Log::open(dirs).unwrap(), fastrand::Rng::with_seed(seed));
                (0..50).for_each(|_| log.append(&record("é\"\n".repeat(1 << random.usize(..11)))).unwrap());
            });
        }
    });
    world.askfirst(&["log", "--verify"]).succeeded().says("400 records is intact");
    let log = Reader::open(dirs).unwrap();
    let mut backwards: Vec<Record> = log.newest_first(u64::MAX, &[]).map(Result::unwrap).collect();
    backwards.reverse();
    assert!(log.oldest_first(0, &[]).map(Result::unwrap).eq(backwards));
    assert_eq!(fs::metadata(path(&world)).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_lock_that_is_never_given_up_is_an_error() {
    let world = with_log("");
    let (log, holder) = (Log::open(&dirs(&world)).unwrap(), fs::File::open(path(&world)).unwrap());
    holder.lock().unwrap();
    assert!(format!("{:#}", log.append(&record("x")).unwrap_err()).contains("holds its lock"));
    holder.unlock().unwrap();
    log.append(&record("x")).unwrap();
}

#[test]
fn a_full_disk_and_a_removed_folder_are_errors() {
    let world = with_log("");
    let log = Log::open(&dirs(&world)).unwrap();
    fs::remove_file(path(&world)).unwrap();
    std::os::unix::fs::symlink("/dev/full", path(&world)).unwrap();
    assert!(format!("{:#}", log.append(&record("x")).unwrap_err()).contains("No space left"));
    fs::remove_dir_all(dirs(&world).state).unwrap();
    assert!(log.append(&record("x")).unwrap_err().to_string().contains("cannot append to the audit log"));
}

#[test]
fn a_real_session_is_logged_and_summed_up() {
    let world = World::new();
    world.askfirst(&["log", "--verify"]).succeeded().says("0 records");
    world.write("a.csv", "1\n");
    world.run_approved(Door::Shims, "rm a.csv");
    let events: Vec<String> = world.log().iter().map(|record| record["event"].as_str().unwrap().into()).collect();
    assert_eq!(events, ["started", "held", "approved", "released", "ended"]);
    world
        .askfirst(&["log", "--summary", "--project", "."])
        .says("1 held, 1 approved")
        .says("files.delete held 1 request");
}
