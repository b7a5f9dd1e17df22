//! Odd names and other languages, from the question to the undo.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;

use crate::http::recorder::Recorder;
use crate::sql::servers;
use crate::support::{DOORS, World, eventually};

const SET_UP: &str = r#"
    git init -q
    echo old > "$NAME.txt"; git add .; git commit -qm start; echo edited > "$NAME.txt"
    mkdir -- "$NAME"; echo one > "$NAME/$NAME.jpg"; echo two > "$NAME/other.jpg"
    echo '[1, 2, 3]' > "$NAME.json"; echo '[1]' > "$NAME.new"
    rows="CREATE TABLE items (id int PRIMARY KEY, title text, price real);
          INSERT INTO items VALUES (1, 'crème İı', 1234.5), (2, '日本語', 0.25), (3, 'plain', 1)"
    sqlite3 "./$NAME.db" "$rows"; PGCLIENTENCODING=UTF8 psql -qc "$rows"
    echo 'delete from ITEMS where ID in (1, 2);' > "$NAME.sql"
"#;

const STATE: &str = r#"
    cat -- "$NAME.txt" "$NAME.json" "$NAME"/*.jpg || true
    sqlite3 "./$NAME.db" 'SELECT * FROM items ORDER BY id'
    PGCLIENTENCODING=UTF8 psql -Atc 'SELECT * FROM items ORDER BY id'
"#;

/// Each command, and what its dry-run must say. All but the first can be undone.
const STEPS: &[(&str, &str)] = &[
    (r#"curl -s --data-binary "@$NAME.json" $URL"#, "POST"),
    (r#"rm -r -- "$NAME""#, "2 files"),
    (r#"cp -- "$NAME.new" "$NAME.json""#, "2 of 3 records"),
    (r#"git checkout -- "$NAME.txt""#, "edited"),
    (r#"sqlite3 "./$NAME.db" < "$NAME.sql""#, "2 of 3 rows"),
    (r#"psql -f "./$NAME.sql""#, "2 of 3 rows"),
];

/// A world whose home folder, project and files all have this name.
fn world_named(name: &OsStr, locale: &str) -> World {
    let mut world = World::new();
    let home = world.root.join(name);
    fs::rename(&world.project, world.home.join(name)).unwrap();
    fs::rename(&world.home, &home).unwrap();
    (world.project, world.home) = (home.join(name), home.clone());
    world.set("HOME", home);
    world.set("NAME", name);
    // The sockets then lie in the home folder too.
    world.env.remove("XDG_RUNTIME_DIR");
    servers::postgres(&mut world);
    let (language, encoding) = locale.split_once('.').unwrap();
    world.sh(&format!("localedef -i {language} -f {encoding} $TMPDIR/{locale}"));
    world.set("LOCPATH", world.root.join("tmp"));
    world.set("LC_ALL", locale);
    assert_eq!(world.sh("locale charmap").trim(), encoding);
    world.sh(SET_UP);
    world
}

fn hold_approve_and_undo(name: &[u8], locale: &str) {
    let (mut world, server) = (world_named(OsStr::from_bytes(name), locale), Recorder::start());
    world.set("URL", &server.url);
    let before = world.sh(STATE);
    for &door in DOORS {
        let session = world.start(door, &STEPS.iter().map(|(line, _)| *line).collect::<Vec<_>>().join(" && "));
        let mut ids = Vec::new();
        for (line, said) in STEPS {
            let id = eventually(line, || {
                assert!(!crate::faults::levers::has_ended(session.pid()), "not held: {line}\n{}", session.stderr());
                let open = world.pending().into_iter().map(|request| request["id"].as_str().unwrap().to_owned());
                open.into_iter().find(|id| !ids.contains(id))
            });
            let shown = world.askfirst(&["show", &id]);
            shown.says(said).says(if ids.is_empty() { "" } else { "  can be undone" });
            assert!(!shown.stdout.contains("\nbreak") && !shown.stdout.contains('\u{fffd}'), "{}", shown.stdout);
            world.askfirst(&["approve", &id]).succeeded();
            ids.push(id);
        }
        session.finish().succeeded();
        assert_eq!(server.take().iter().map(|sent| &sent.body[..]).collect::<Vec<_>>(), [b"[1, 2, 3]\n"]);
        assert_eq!(world.sh(STATE), "old\n[1]\n3|plain|1.0\n3|plain|1\n", "{door:?}");
        ids[1..].iter().for_each(|id| _ = world.askfirst(&["undo", "--yes", id]).succeeded());
        assert_eq!(world.sh(STATE), before, "{door:?}");
    }
    world.askfirst(&["log", "--verify"]).succeeded();
}

#[test]
fn spaces_and_quotes_in_german() {
    hold_approve_and_undo("Jörg's \"neue\" $Ablage (2)".as_bytes(), "de_DE.ISO-8859-15");
}

#[test]
fn a_newline_in_french() {
    hold_approve_and_undo(b"line\nbreak", "fr_FR.ISO-8859-1");
}

#[test]
fn a_leading_dash_in_turkish() {
    hold_approve_and_undo(b"-rf", "tr_TR.ISO-8859-9");
}

#[test]
fn another_encoding_in_russian() {
    hold_approve_and_undo(b"\xc4\xc1\xce\xce\xd9\xc5 caf\xe9", "ru_RU.KOI8-R");
}
