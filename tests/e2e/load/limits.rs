//! Past each of the main limits in docs/limits.md, the refusal names its cause.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use nix::sys::signal::{Signal, kill};

use crate::faults::levers::{self, state_folder};
use crate::support::{DOORS, Door, World};

fn sparse(world: &World, name: &str, bytes: u64) {
    world.write(name, "");
    std::fs::File::create(world.path(name)).unwrap().set_len(bytes).unwrap();
}

#[test]
fn a_rules_file_that_is_too_large_starts_no_session() {
    let world = World::new();
    sparse(&world, ".askfirst/rules.toml", 1 << 36);
    assert_eq!(world.run(Door::Kernel, "touch ran").says("at most 16 MiB").status, Some(2));
    assert!(!world.exists("ran"));
}

#[test]
fn a_line_that_is_too_deep_is_denied() {
    let line = format!("{}true{}", "echo $(".repeat(5_000), ")".repeat(5_000));
    assert_eq!(World::new().askfirst(&["check", &line]).says("deeper than 64").status, Some(11));
}

#[test]
fn what_is_too_much_to_read_is_asked_about() {
    let (world, server) = (World::new(), crate::http::recorder::Recorder::start());
    world.sh("sqlite3 shop.db 'CREATE TABLE users (id int)'");
    world.write("again.sql", ".read again.sql\n");
    world.write("deep.sql", format!("SELECT {}1{};\n", "(".repeat(100_000), ")".repeat(100_000)));
    sparse(&world, "huge.bin", 1 << 36);
    let cases = [
        (format!("curl -X DELETE '{}/[1-999999999]'", server.url), "over 10000 requests"),
        ("sqlite3 shop.db '.read again.sql'".into(), "more than 16 deep"),
        ("sqlite3 shop.db '.read deep.sql'".into(), "more than 200 deep"),
        ("rm huge.bin".into(), "the undo store has no room"),
    ];
    for &door in DOORS {
        for (line, cause) in &cases {
            assert_eq!(world.run(door, line).held().says(cause).status, Some(126), "{line}");
        }
    }
    assert!(server.take().is_empty());
}

#[test]
fn a_call_that_is_too_long_leaves_the_session_at_work() {
    let world = World::new();
    world.write("users.json", "[1]");
    let session = world.start(Door::Kernel, "rm users.json");
    let request = world.request();
    let folder = std::fs::read_dir(state_folder(&world).join("sessions")).unwrap().next().unwrap().unwrap().path();
    let (mut socket, mut reply) = (UnixStream::connect(folder.join("socket")).unwrap(), String::new());
    socket.write_all(&[b' '; 1 << 16]).unwrap();
    socket.read_to_string(&mut reply).unwrap();
    assert!(reply.contains("longer than 65536 bytes"), "{reply}");
    world.askfirst(&["approve", request["id"].as_str().unwrap()]).succeeded();
    session.finish().succeeded();
}

#[test]
fn a_stopped_supervisor_holds_up_no_answer_for_ever() {
    let world = World::new();
    world.write("users.json", "[1]");
    let session = world.start(Door::Kernel, "rm users.json");
    let (request, supervisor) = (world.request(), levers::supervisor(&world).unwrap());
    let id = request["id"].as_str().unwrap();
    kill(supervisor, Signal::SIGSTOP).unwrap();
    let approval = world.askfirst(&["approve", id]);
    kill(supervisor, Signal::SIGCONT).unwrap();
    assert_ne!(approval.says("reply").status, Some(0));
    world.askfirst(&["deny", id]).succeeded();
    session.finish().says("denied");
    assert!(world.exists("users.json"));
}
