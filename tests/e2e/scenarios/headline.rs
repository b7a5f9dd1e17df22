//! The four headline commands on two real terminals: `run` in one, and `watch` in the other.

use super::stage::{Stage, User};
use crate::support::pty::Terminal;
use crate::support::{BINARY, DOORS, eventually};

/// The line, a part of its dry-run, what it prints, and what it changes.
const COMMANDS: [(&str, &str, &str, &str); 4] = [
    ("rm -v visits.csv missing.txt", "1 file", "removed 'visits.csv'", "home/clinic/visits.csv"),
    ("psql -c 'DELETE FROM users WHERE NOT active'", "48 of 200 rows", "DELETE 48", "PostgreSQL"),
    ("git push", "Add the rota", "main -> main", "the remote"),
    ("curl -sw 'HTTP %{http_code}\\n' -X POST $API/refunds -d cents=900", "cents=900", "HTTP 200", "the API"),
];

#[test]
fn each_is_held_denied_and_then_approved() {
    for &door in DOORS {
        let stage = Stage::new(User::Root);
        let world = &stage.world;
        let state = || {
            let mut state = stage.state(true);
            state.insert("the API".into(), stage.writes().to_string());
            state
        };
        let console = Terminal::start(world.command(BINARY).arg("watch"), 120, 40);
        let shell = Terminal::start(world.session(door, "2m").args(["bash", "--norc"]), 120, 200);
        for (number, (line, dry_run, output, thing)) in COMMANDS.into_iter().enumerate() {
            let before = state();
            let answer = |key: &str, status: u8| {
                shell.press(&format!("{line}; echo \"{key}{number} status $?.\"\r"));
                let id = world.request()["id"].as_str().unwrap().to_owned();
                shell.shows(&format!("askfirst: held {id}"));
                console.shows(&id);
                console.shows(dry_run);
                assert_eq!(state(), before);
                // The console ignores a key that comes before a person could have read the question.
                eventually("the console to take the answer", || {
                    console.press(key);
                    std::thread::sleep(std::time::Duration::from_millis(200));
                    world.pending().is_empty().then_some(())
                });
                shell.shows(&format!("{key}{number} status {status}."));
            };

            answer("n", 126);
            assert!(state() == before && !shell.screen().contains(output), "{door:?} {line}");
            answer("y", u8::from(line.contains("missing")));
            assert_eq!(shell.screen().matches(output).count(), 1, "{}", shell.screen());
            assert_ne!(state().get(thing), before.get(thing), "{door:?} {line}");
        }
        assert_eq!(stage.writes(), 1);
    }
}
