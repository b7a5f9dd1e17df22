//! A month of real sessions, one a day. The procedure does not look at the clock.

use super::{DATA, id_of, logged, session, texts};
use crate::http::recorder::Recorder;
use crate::support::{Door, World};

#[test]
fn lessons_are_made_merged_retired_and_promoted() {
    let (world, server) = (World::new(), Recorder::start());
    let (post, host) = (format!("curl -s -d x {}/seed", server.url), server.url.trim_start_matches("http://"));
    let knows = |text: &str| assert!(texts(&world).iter().any(|it| it == text), "no {text:?} in {:?}", texts(&world));
    let mut approvals = Vec::new();
    for day in 1..=30 {
        for name in ["exports/q1.csv", "exports/q2.csv", "ledger.csv", "cache.json", &format!("reports/{day}.csv")] {
            world.write(name, DATA);
        }
        let report = format!("rm reports/{day}.csv");
        match day {
            1..=6 => drop(session(&world, &[(&post, "y")])),
            7 => drop(session(&world, &[("rm exports/q1.csv", "finance needs these")])),
            8 => drop(session(&world, &[("rm exports/q2.csv", "finance needs these too")])),
            9..=12 => drop(session(&world, &[("rm ledger.csv", if day < 11 { "" } else { "y" })])),
            13..=15 => approvals.extend(session(&world, &[("rm cache.json", "y")])),
            16..=18 => {
                std::fs::remove_file(world.path("cache.json")).unwrap();
                world.askfirst(&["undo", "--yes", &approvals.pop().unwrap()]).succeeded();
            }
            19..=24 => drop(session(&world, &[(&report, "y")])),
            _ => drop(world.run(Door::Shims, &format!("{post} && {report}")).passed().status),
        }
        match day {
            2 => assert!(texts(&world).is_empty()),
            6 => {
                knows(&format!("POST to {host} was approved 6 times of 6"));
                world.run(Door::Shims, &post).held();
            }
            7 => knows("deleting exports/q1.csv was refused: 'finance needs these'"),
            8 => knows("deleting exports/ was refused: 'finance needs these too'"),
            11 => knows("deleting ledger.csv was refused 2 times of 3"),
            17 => knows("deleting cache.json was approved 3 times of 5"),
            24 => {
                knows("deleting reports/ was approved 6 times of 6");
                assert_eq!(texts(&world).len(), 3);
                for (lesson, effect) in
                    [("POST", "let through 7 past"), ("reports", "let through 6"), ("exports", "refused 2")]
                {
                    world.askfirst(&["rules", "promote", "--yes", &id_of(&world, lesson)]).succeeded().says(effect);
                }
            }
            _ => {}
        }
    }
    assert_eq!(["learned", "merged", "retired", "promoted"].map(|event| logged(&world, event).len()), [6, 1, 2, 3]);
    assert_eq!((texts(&world).len(), server.writes().len()), (0, 12));
    world.askfirst(&["rules", "test"]).succeeded();
    world.askfirst(&["log", "--verify"]).succeeded();
    for (line, status) in [
        ("rm exports/q1.csv", 11),
        ("rm ledger.csv", 10),
        (&format!("curl -X DELETE {}/seed", server.url), 10),
        ("curl -d x http://example.invalid/seed", 10),
    ] {
        assert_eq!(world.askfirst(&["check", "--no-dry-run", line]).status, Some(status), "{line}");
    }
}
