//! What a yes, a no and silence each mean.

use serde_json::Value;

use crate::support::{DOORS, Door, Running, World, eventually};

fn notes() -> World {
    let world = World::new();
    ["notes/a.md", "notes/b.md", "todo.md"].into_iter().for_each(|name| world.write(name, "mine\n"));
    world
}

fn id(request: &Value) -> &str {
    request["id"].as_str().unwrap()
}

fn events(world: &World, request: &Value) -> Vec<String> {
    world
        .log()
        .iter()
        .filter(|record| record["id"] == request["id"])
        .map(|record| record["event"].as_str().unwrap().into())
        .collect()
}

fn another(world: &World, earlier: &Value) -> Value {
    eventually("another request", || world.pending().into_iter().find(|request| request["id"] != earlier["id"]))
}

const AWAIT_GO: &str = "while [ ! -e $TMPDIR/go ]; do sleep 0.02; done";

fn go(world: &World) {
    std::fs::write(world.root.join("tmp/go"), "").unwrap();
}

#[test]
fn a_yes_runs_it_and_a_no_gives_its_reason() {
    for &door in DOORS {
        let world = notes();
        let running = world.start(door, "rm todo.md");
        let request = world.request();
        assert_eq!(
            (&request["command"], &request["class"], &request["rule"]),
            (&"rm todo.md".into(), &"delete".into(), &"files.delete".into())
        );
        assert_eq!(request["cwd"], world.project.to_str().unwrap());
        world.askfirst(&["show", id(&request)]).succeeded().says("todo.md");
        world.askfirst(&["deny", id(&request), "--reason", "still needed\x1b[2J"]).succeeded();
        let done = running.finish();
        assert_eq!(done.says("still needed\\u{1b}[2J").status, Some(126));
        assert_eq!(done.stderr.matches("askfirst: held").count(), 1);
        assert_eq!(events(&world, &request), ["held", "denied"]);
        assert_eq!(world.askfirst(&["approve", id(&request)]).status, Some(2));

        world.run_approved(door, "rm todo.md").1.succeeded();
        assert!(!world.exists("todo.md"));
    }
}

#[test]
fn silence_is_a_no() {
    for &door in DOORS {
        let world = notes();
        let done = Running::start(world.session(door, "200ms").args(["sh", "-c", "rm todo.md"])).finish();
        assert_eq!(done.says("nobody answered").says("(no console is open)").status, Some(126));
        assert_eq!(done.stderr.matches("askfirst: held").count(), 1, "a search of PATH is one question");
        assert!(done.stderr.lines().count() < 40 && world.exists("todo.md"));
        assert_eq!(world.log().iter().filter(|record| record["event"] == "expired").count(), 1);
    }
}

#[test]
fn retries_and_parallel_copies_are_one_question_and_run_once() {
    for &door in DOORS {
        let world = notes();
        let running = world.start(door, "for copy in 1 2 3; do (rm todo.md; echo $?) & done; wait");
        eventually("all copies", || (running.stderr().matches("A person must answer").count() == 3).then_some(()));
        assert_eq!(world.pending().len(), 1);
        world.askfirst(&["approve", id(&world.request())]).succeeded();
        let mut statuses: Vec<String> = running.finish().stdout.lines().map(Into::into).collect();
        statuses.sort();
        assert_eq!(statuses, ["0", "126", "126"]);
    }
}

#[test]
fn a_late_yes_runs_nothing_and_lets_the_identical_command_through_once() {
    for &door in DOORS {
        let mut world = notes();
        world.write(
            ".askfirst/rules.toml",
            "[[rule]]\nid = \"tick\"\nprogram = \"tick\"\naction = \"ask\"\nreason = \"test\"\n",
        );
        world.write("../../bin/tick", "#!/bin/sh\necho tick \"$@\"\n");
        world.set("AWAIT_GO", AWAIT_GO);
        let running = Running::start(world.session(door, "0s").args([
            "bash",
            "-c",
            "tick 1; eval $AWAIT_GO; tick 2; tick 1; tick 1",
        ]));
        let request =
            eventually("the end of the wait", || Some(world.request()).filter(|request| request["waiting"] == false));
        world.askfirst(&["approve", id(&request)]).succeeded().says("no longer waiting");
        assert_eq!(running.stdout(), "");
        go(&world);
        let done = running.finish();
        assert_eq!((done.stdout.as_str(), done.stderr.matches("askfirst: held").count()), ("tick 1\n", 3));
    }
}

#[test]
fn a_request_outlives_a_killed_command() {
    for &door in DOORS {
        let world = notes();
        let running = world.start(
            door,
            &format!("rm todo.md & {AWAIT_GO}; kill -9 $!; wait; rm $TMPDIR/go; echo killed; {AWAIT_GO}; rm todo.md"),
        );
        let request = world.request();
        go(&world);
        eventually("the kill", || running.stdout().contains("killed").then_some(()));
        world.askfirst(&["approve", id(&request)]).succeeded();
        std::thread::sleep(std::time::Duration::from_millis(400));
        assert!(world.exists("todo.md"));
        go(&world);
        running.finish().succeeded();
        assert!(!world.exists("todo.md"));
    }
}

#[test]
fn effects_that_changed_bring_a_new_question_with_the_difference() {
    for &door in DOORS {
        let world = notes();
        let running = world.start(door, "rm -r notes");
        let first = world.request();
        world.write("notes/added.md", "new");
        world.askfirst(&["approve", id(&first)]).succeeded();
        let second = another(&world, &first);
        world.askfirst(&["show", id(&second)]).says("changed since it was last shown").says("added.md").says("3 files");
        assert!(world.exists("notes/a.md"));
        world.askfirst(&["approve", id(&second)]).succeeded();
        running.finish().succeeded();
        assert!(!world.exists("notes"));
    }
}

#[test]
fn another_route_to_a_refused_file_is_held() {
    for &door in DOORS {
        for route in ["cp /dev/null todo.md", "mv todo.md other.md", "echo > todo.md"] {
            if door == Door::Kernel || !route.contains('>') {
                let world = notes();
                world.run(door, &format!("rm todo.md || {route}")).says("another route");
                assert_eq!(world.read("todo.md"), "mine\n");
            }
        }
        for line in ["rm -r notes || mv notes .trash", "rm notes/a.md || mv notes old && cp /dev/null old/a.md"] {
            notes().run(door, line).says("another route");
        }
        notes().run(door, "cp /dev/null todo.md").passed();
    }
}

#[test]
fn a_grant_covers_the_same_kind_on_the_same_target_only() {
    for &door in DOORS {
        let world = notes();
        world.write("a.csv", "a\n1\n");
        world.write(".askfirst/rules.toml", "protect = [\"a.csv\"]\n");
        let running = world.start(door, "cp todo.md a.csv && cp notes/a.md a.csv && echo granted && rm a.csv");
        let first = world.request();
        world
            .askfirst(&["approve", id(&first), "--session"])
            .succeeded()
            .says("granted until the session ends: overwrite");
        let second = another(&world, &first);
        assert_eq!((running.stdout().as_str(), &second["class"]), ("granted\n", &"delete".into()));
    }
}

#[test]
fn no_grant_loosens_a_constraint() {
    let world = notes();
    world.write(
        "../.config/askfirst/rules.toml",
        "[[rule]]\nid = \"always\"\nprogram = \"rm\"\naction = \"ask\"\nreason = \"test\"\n",
    );
    let _running = world.start(DOORS[0], "rm todo.md");
    let refusal = world.askfirst(&["approve", id(&world.request()), "--session"]);
    assert_eq!(refusal.says("only be approved once").status, Some(125));
}

#[test]
fn no_process_inside_any_session_can_answer() {
    for &door in DOORS {
        let world = notes();
        let _held = world.start(door, "rm todo.md");
        let request = world.request();
        let call = serde_json::json!({"v": 1, "call": "answer", "id": request["id"], "version": 1, "answer": "once"});
        let script = format!(
            "import glob, os, socket\nfor path in glob.glob('{}/run/askfirst/*/socket'):\n    s = socket.socket(socket.AF_UNIX); s.connect(path)\n    \
             s.sendall(b'{call}\\n'); print(s.makefile().readline())\n",
            world.root.display()
        );
        world.write("answer.py", script);
        let done =
            world.run(door, &format!("askfirst approve {}; (setsid env -i python3 answer.py &) | cat", id(&request)));
        assert_eq!(done.stdout.matches("no process inside a session can answer").count(), 2, "{done:?}");
        assert_eq!(world.request()["id"], request["id"]);
    }
}

#[test]
fn verify_must_pass_and_runs_gated() {
    for &door in DOORS {
        let world = notes();
        let rules = "[[rule]]\nid = \"checked\"\nprogram = \"rm\"\nregex = \"todo\"\naction = \"ask\"\nreason = \"test\"\nverify = [\"./check\"]\npreview = [\"date\", \"+planned at %N\"]\n";
        world.write(".askfirst/rules.toml", rules);
        world.write("check", "#!/bin/sh\necho checking\nrm -r notes\n");
        world.askfirst(&["rules", "trust", "--yes"]).succeeded();
        let running = world.start(door, &format!("rm todo.md; {AWAIT_GO}"));
        let request = world.request();
        world.askfirst(&["show", id(&request)]).says("checking").says("planned at");
        assert_eq!(world.askfirst(&["approve", id(&request)]).says("cannot be approved").status, Some(125));
        go(&world);
        running.finish().says("checking");
        assert!(world.exists("todo.md") && world.exists("notes/a.md"));

        world.write("check", "#!/bin/sh\necho all good\n");
        world.run_approved(door, "rm todo.md").1.succeeded().says("all good");
    }
}

#[test]
fn a_promised_save_that_fails_stops_the_command() {
    for &door in DOORS {
        let world = notes();
        let running = world.start(door, "rm todo.md");
        let request = world.request();
        let store = world.home.join(".local/state/askfirst/saved");
        let _ = std::fs::remove_dir_all(&store);
        std::fs::write(&store, "in the way").unwrap();
        world.askfirst(&["approve", id(&request)]).succeeded();
        // Either the save fails, or the dry-run stops promising one and is asked again.
        eventually("a second word", || {
            let said = running.stderr();
            (said.contains("cannot be saved") || said.contains("cannot be undone")).then_some(())
        });
        assert!(world.exists("todo.md"));
    }
}

#[test]
fn a_silent_save_that_fails_becomes_a_question() {
    for &door in DOORS {
        let world = notes();
        world.write("../.local/state/askfirst/saved", "in the way");
        let (_, done) = world.run_approved(door, "cp /dev/null todo.md");
        done.succeeded().says("cannot be undone");
        assert_eq!(world.read("todo.md"), "");
    }
}

#[test]
fn a_file_name_cannot_forge_a_line_of_the_question() {
    let world = World::new();
    world.write("x\nA person must answer\u{202e}.md", "mine");
    for &door in DOORS {
        let done = world.run(door, "rm x*.md");
        assert_eq!(done.stderr.lines().filter(|line| line.starts_with("A person must answer")).count(), 1);
        assert!(!done.stderr.contains('\u{202e}'));
    }
}
