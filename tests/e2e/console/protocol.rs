//! The socket, as a script sees it.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;

use serde_json::{Value, json};

use super::{DATA, socket};
use crate::support::{Door, PATIENCE, Running, World, eventually};

fn connect(world: &World) -> UnixStream {
    let stream = askfirst::sys::socket::connect(&socket(world)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream
}

/// Sends the bytes and nothing more, and returns the first reply.
fn send(world: &World, bytes: impl AsRef<[u8]>) -> Value {
    let mut stream = connect(world);
    let _ = stream.write_all(bytes.as_ref());
    let _ = stream.shutdown(Shutdown::Write);
    serde_json::from_str(&BufReader::new(stream).lines().next().unwrap().unwrap()).unwrap()
}

fn yes(request: &Value) -> Value {
    json!({"v": 1, "call": "answer", "id": request["id"], "version": request["version"], "answer": "once"})
}

#[test]
fn the_example_approver_works() {
    let world = World::new();
    let page = include_str!("../../../docs/protocol.md");
    let script = page.split_once("```python\n").unwrap().1.split_once("```").unwrap().0;
    ["scratch/a.csv", "b.csv"].into_iter().for_each(|name| world.write(name, DATA));
    let running = world.start(Door::Shims, "rm scratch/a.csv; rm b.csv");
    world.request();
    let _approver = Running::start(world.command("python3").args(["-c", script]).arg(socket(&world)));
    running.finish().says("only scratch/ may go");
    assert_eq!([world.exists("scratch/a.csv"), world.exists("b.csv")], [false, true]);
}

#[test]
fn rubbish_half_messages_and_silence_block_nobody_and_approve_nothing() {
    let world = World::new();
    world.write("a.csv", DATA);
    let running = world.start(Door::Shims, "rm a.csv");
    let good = yes(&world.request());
    let _silent: Vec<UnixStream> = (0..40).map(|_| connect(&world)).collect();
    let (mut stalled, mut deaf) = (connect(&world), connect(&world));
    write!(stalled, "{good}").unwrap();
    let _ = deaf.write_all("{\"v\":1,\"call\":\"subscribe\"}\n".repeat(1000).as_bytes());
    let changed = |key: &str, value: Value| {
        let mut call = good.clone();
        call[key] = value;
        format!("{call}\n").into_bytes()
    };
    let mut bad = vec![
        changed("v", json!(2)),
        changed("version", json!(0)),
        changed("version", json!(null)),
        changed("answer", json!("yes")),
        changed("id", json!("")),
        changed("padding", json!("x".repeat(70_000))),
        good.to_string().into(),
        format!("{}\n", "[".repeat(50_000)).into(),
        "y\n".into(),
        "\n".into(),
    ];
    let (mut random, whole) = (fastrand::Rng::with_seed(11), good.to_string());
    bad.extend((0..30).map(|_| (0..random.usize(1..300)).map(|_| random.u8(..)).collect()));
    bad.extend((1..whole.len()).map(|length| format!("{}\n", &whole[..length]).into()));
    for bytes in bad {
        assert_eq!(send(&world, &bytes)["event"], "error", "{}", String::from_utf8_lossy(&bytes));
    }
    assert_eq!((world.pending().len(), world.exists("a.csv")), (1, true));
    assert_eq!(send(&world, format!("{good}\r\n")), json!({"v": 1, "event": "ok"}));
    running.finish().succeeded();
}

#[test]
fn a_yes_to_an_old_version_is_refused() {
    let world = World::new();
    world.write("out/a.csv", DATA);
    let running = world.start(Door::Shims, "rm -r out");
    let first = world.request();
    world.write("out/b.csv", DATA);
    assert_eq!(send(&world, format!("{}\n", yes(&first)))["event"], "ok");
    let second = eventually("a second question", || world.pending().pop());
    assert_eq!(send(&world, format!("{}\n", yes(&first)))["event"], "error");
    assert!(world.exists("out/b.csv"));
    assert_eq!(send(&world, format!("{}\n", yes(&second)))["event"], "ok");
    running.finish().succeeded();
}
