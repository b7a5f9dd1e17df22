//! Many sessions and many requests.

use super::{DATA, on, watch};
use crate::support::{Door, Running, World, eventually};

#[test]
fn fifty_sessions_with_a_thousand_requests() {
    let world = World::new();
    for (session, file) in (0..50).flat_map(|session| (0..20).map(move |file| (session, file))) {
        world.write(format!("{session}/{file}.csv"), DATA);
    }
    let early = watch(&world);
    let start = |session| {
        let line = format!("for file in {session}/*; do rm $file; done; echo filed; exec sleep 600");
        Running::start(world.session(Door::Shims, "0s").args(["bash", "-c", &line]))
    };
    let sessions: Vec<Running> = (0..50).map(start).collect();
    for session in &sessions {
        eventually("a session's requests", || session.stdout().contains("filed").then_some(()));
    }
    let late = watch(&world);
    for console in [&early, &late] {
        console.shows("Requests (1000)");
        console.shows("Sessions (50)");
    }
    on(&late, "of 1000", "n");
    early.shows("Requests (999)");
    assert_eq!(world.pending().len(), 999);
    world.askfirst(&["log", "--verify"]).succeeded();
    drop(sessions);
    early.shows("Requests  History");
}
