//! Shims that cannot reach their supervisor.

use super::{users_in_sqlite, world_with_sqlite};
use crate::support::Door::Shims;
use crate::support::{Done, Running, World, eventually};

/// Runs a line in a session whose shims have lost the way to the socket.
fn cut_off(world: &World, line: &str) -> Done {
    let line = format!("echo >&2 started; while [ -e \"${{PATH%%:*}}/../door\" ]; do sleep 0.02; done; {line}");
    let running = world.start(Shims, &line);
    eventually("the session", || running.stderr().contains("started").then_some(()));
    world.sh("rm -f ~/.local/state/askfirst/shims/*/door");
    running.finish()
}

#[test]
fn what_would_pass_runs() {
    let world = world_with_sqlite();
    world.write("node_modules/a/index.js", "");
    let done = cut_off(
        &world,
        "rm -r node_modules && touch a.json && rm a.json && echo 'SELECT count(*) FROM users;' | sqlite3 app.db",
    );
    assert_eq!(done.passed().stdout, "200\n");
    assert!(!world.exists("node_modules"));
}

#[test]
fn the_rest_is_refused_with_the_reason() {
    let world = world_with_sqlite();
    for (line, dry_run) in [("rm users.csv", "1 file"), ("echo 'DELETE FROM users;' | sqlite3 app.db", "200 rows")] {
        assert_eq!(cut_off(&world, line).says("supervisor cannot be reached").says(dry_run).status, Some(126));
    }
    assert!(world.exists("users.csv") && users_in_sqlite(&world) == "200");
}

#[test]
fn a_held_command_is_refused_when_the_supervisor_is_killed() {
    let world = world_with_sqlite();
    let line = "rm users.csv; echo $? >> done; rm users.csv; echo $? >> done";
    let _running = Running::start(world.session(Shims, "2m").args(["bash", "-c", &format!("({line}) & wait")]));
    world.request();
    super::kill_supervisor(&world);
    eventually("both refusals", || (world.exists("done") && world.read("done") == "126\n126\n").then_some(()));
    assert!(world.exists("users.csv"));
}

#[test]
fn a_removed_socket_folder_comes_back() {
    let world = super::world();
    let line = r#"echo started; until [ -e go ] && [ -e "${PATH%%:*}/../door" ]; do sleep 0.02; done; rm users.csv"#;
    let running = world.start(Shims, line);
    eventually("the session", || running.stdout().contains("started").then_some(()));
    world.sh(r#"mv "$XDG_RUNTIME_DIR/askfirst" "$TMPDIR/gone"; touch go"#);
    world.askfirst(&["approve", &super::id_of_request(&world)]).succeeded();
    running.finish().succeeded();
    assert!(!world.exists("users.csv"));
}
