//! No accidental yes. Each test ends in an answer that is meant, which must be the only one.

use askfirst::model::{Answer, Request};

use super::stand_in::{NO, StandIn, request};
use super::{on, pid, watch, while_stopped};
use crate::support::World;
use crate::support::pty::Terminal;

fn scene(ids: &[&str]) -> (World, Terminal, StandIn) {
    let world = World::new();
    let console = watch(&world);
    let session = StandIn::start(&world);
    for id in ids {
        session.ask(request(id));
        console.shows(&format!("{id}  delete"));
    }
    (world, console, session)
}

/// Waits until the console has dealt with all keys so far.
fn catch_up(console: &Terminal) {
    console.press("?");
    console.shows("Enter alone never approves");
    console.press("\x1b");
    console.shows("? help");
}

#[test]
fn a_request_on_a_quiet_screen_takes_its_yes_at_once() {
    let (_world, console, session) = scene(&["k7f"]);
    console.press("y");
    session.gets(&[("k7f", 1, Answer::Once)]);
}

#[test]
fn enter_pastes_and_prose_approve_nothing() {
    let (_world, console, session) = scene(&["k7f"]);
    for keys in ["\r", "\n", "\x1b[200~y\x1b[201~", "yyyy", "yeah", "\x1by"] {
        on(&console, "of k7f?", keys);
        catch_up(&console);
    }
    on(&console, "of k7f?", "n");
    session.gets(&[("k7f", 1, NO)]);
}

#[test]
fn keys_from_before_the_request_count_for_nothing() {
    let (_world, console, session) = scene(&[]);
    console.press("y");
    catch_up(&console);
    while_stopped(pid(&console), || {
        console.press("y");
        session.ask(request("k7f"));
    });
    on(&console, "of k7f?", "n");
    session.gets(&[("k7f", 1, NO)]);
}

#[test]
fn a_held_key_answers_one_request() {
    let (_world, console, session) = scene(&["k7f", "m2x"]);
    console.press("y");
    on(&console, "of m2x?", "yyy");
    console.shows("too soon");
    on(&console, "of m2x?", "n");
    session.gets(&[("k7f", 1, Answer::Once), ("m2x", 1, NO)]);
}

#[test]
fn a_key_that_comes_with_a_move_is_not_for_the_next_request() {
    let (_world, console, session) = scene(&["k7f", "m2x"]);
    console.press("\x1b[By");
    on(&console, "of m2x?", "n");
    session.gets(&[("m2x", 1, NO)]);
}

#[test]
fn the_selection_stays_when_the_queue_changes() {
    let (_world, console, session) = scene(&["k7f", "m2x"]);
    session.ask(Request { time: jiff::Timestamp::UNIX_EPOCH, ..request("old") });
    console.shows("old  delete");
    console.shows("> k7f");
    session.approve_elsewhere("k7f");
    on(&console, "k7f was approved elsewhere", "y");
    catch_up(&console);
    console.press("j");
    on(&console, "of m2x?", "n");
    session.gets(&[("m2x", 1, NO)]);
}

#[test]
fn a_new_version_is_newly_shown() {
    let (_world, console, session) = scene(&["k7f"]);
    session.ask(Request { version: 2, question: "Delete all 200?".into(), ..request("k7f") });
    console.shows("k7f has changed");
    on(&console, "Delete all 200?", "y");
    session.gets(&[("k7f", 2, Answer::Once)]);
}

#[test]
fn a_grave_request_needs_its_word_and_the_word_is_for_the_version_it_began_on() {
    let (_world, console, session) = scene(&[]);
    let grave = Request { typed_word: Some("shop".into()), ..request("k7f") };
    session.ask(grave.clone());
    on(&console, "of k7f?", "y");
    on(&console, "Type shop to approve", "y\r");
    on(&console, "That is not the word", "\x1b[200~shop\x1b[201~");
    console.shows("must be typed");
    session.ask(Request { version: 2, ..grave });
    on(&console, "k7f has changed", "shop\r");
    session.gets(&[("k7f", 1, Answer::Once)]);
}

#[test]
fn a_grant_is_spelled_out_and_enter_does_not_give_it() {
    let (_world, console, session) = scene(&["k7f"]);
    console.press("s");
    on(&console, "any DELETE on users in shop", "\r");
    on(&console, "Grant this for the session?", "\x1b");
    on(&console, "of k7f?", "n");
    session.gets(&[("k7f", 1, NO)]);
}

#[test]
fn what_is_blocked_or_cannot_be_seen_takes_no_yes() {
    let (_world, console, session) = scene(&[]);
    session.ask(Request { blocked: Some("make test failed".into()), ..request("k7f") });
    on(&console, "cannot be approved: make test failed", "y");
    catch_up(&console);
    session.ask(Request { version: 2, ..request("k7f") });
    console.shows("y yes");
    console.resize(30, 6);
    on(&console, "too small", "y?");
    console.resize(80, 24);
    on(&console, "Enter alone", "\x1b");
    on(&console, "of k7f?", "n");
    session.gets(&[("k7f", 2, NO)]);
}
