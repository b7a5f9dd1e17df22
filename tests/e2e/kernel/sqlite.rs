//! Scripts read SQLite databases freely, and are held at their first write.

use crate::support::Door::Kernel;
use crate::support::World;

fn database(mode: &str) -> World {
    let world = World::new();
    world.sh(&format!("sqlite3 app.db 'pragma journal_mode={mode}; create table t(a); insert into t values (1), (2)'"));
    world
}

fn script(statements: &str) -> String {
    format!(
        "python3 -c 'import sqlite3, sys; c = sqlite3.connect(\"app.db\", isolation_level=None); [print(c.execute(s).fetchall()) for s in sys.argv[1:]]; c.close()' {statements}"
    )
}

fn rows(world: &World) -> String {
    world.sh("sqlite3 app.db 'select count(*) from t'")
}

#[test]
fn reading_passes_and_writing_is_held_in_every_journal_mode() {
    let modes = [
        ("delete", ""),
        ("wal", ""),
        ("delete", "'pragma journal_mode=off'"),
        ("delete", "'pragma journal_mode=memory'"),
        ("wal", "'pragma locking_mode=exclusive'"),
    ];
    for (mode, setting) in modes {
        let world = database(mode);
        world.run(Kernel, &script("'select count(*) from t'")).passed().says("[(2,)]");
        world.run(Kernel, &script(&format!("{setting} 'delete from t'"))).held().says("app.db");
        assert_eq!(rows(&world), "2\n", "{mode} {setting}");
    }
}

#[test]
fn one_yes_covers_the_process_and_can_be_undone() {
    for mode in ["delete", "wal"] {
        let world = database(mode);
        let (id, done) = world.run_approved(Kernel, &script("'delete from t where a = 1' 'delete from t' vacuum"));
        assert_eq!(done.succeeded().stderr.matches("askfirst: held").count(), 1);
        assert_eq!(rows(&world), "0\n");
        world.askfirst(&["undo", "--yes", &id]).succeeded();
        assert_eq!(rows(&world), "2\n");
    }
}

#[test]
fn a_yes_to_one_write_does_not_make_the_database_disposable() {
    let world = database("delete");
    let running = world.start(Kernel, &format!("{} && rm app.db", script("'insert into t values (3)'")));
    let first = world.request();
    world.askfirst(&["approve", first["id"].as_str().unwrap()]).succeeded();
    crate::support::eventually("the second question", || {
        world.pending().into_iter().find(|request| request["command"] == "rm app.db")
    });
    drop(running);
}

#[test]
fn a_reader_recovers_a_crashed_writers_log_without_a_question() {
    let world = database("wal");
    world.sh("python3 -c 'import os, sqlite3; c = sqlite3.connect(\"app.db\"); c.execute(\"insert into t values (3)\"); c.commit(); os._exit(0)'");
    world.run(Kernel, "rm app.db-wal").held();
    world.run(Kernel, &script("'select count(*) from t'")).passed().says("[(3,)]");
}

#[test]
fn a_database_made_in_the_session_is_free() {
    World::new()
        .run(
            Kernel,
            &format!("{} && rm app.db", script("'create table t(a)' 'insert into t values (1)' 'delete from t'")),
        )
        .passed();
}
