//! The procedure's limits, on more answers than are worth giving through sessions.

use askfirst::model::Scope;
use askfirst::policy::lessons;
use askfirst::store::log::{Event, Log, Record};

use super::{logged, texts};
use crate::log::dirs;
use crate::support::{Door, World};

/// Logs a session's answers to deletions, and ends it.
pub fn answered(world: &World, answers: impl IntoIterator<Item = (String, Event)>) {
    let (dirs, project) = (dirs(world), world.project.display().to_string());
    let log = Log::open(&dirs).unwrap();
    for (name, event) in answers {
        let (id, path) = (askfirst::store::ids::next(&dirs).unwrap(), format!("{project}/{name}"));
        let scope =
            Scope { kind: "files.delete".into(), text: format!("delete {path}"), path: Some(path), ..Scope::default() };
        let (time, command, note) = (jiff::Timestamp::now(), format!("rm {name}"), Some("keep it".into()));
        let (project, scopes) = (project.clone(), vec![scope]);
        log.append(&Record { time, event, id, command, project, scopes, note, ..Record::default() }).unwrap();
    }
    lessons::distil(&dirs, &log, "s2s").unwrap();
}

#[test]
fn a_session_makes_at_most_three_and_the_set_is_capped() {
    let world = World::new();
    answered(&world, vec![("strong.csv".to_owned(), Event::Denied); 5]);
    for day in 0..10 {
        answered(&world, (0..5).map(|number| (format!("{day}-{number}.csv"), Event::Denied)));
        assert_eq!(logged(&world, "learned").len(), 1 + 3 * (day + 1));
    }
    assert_eq!((texts(&world).len(), logged(&world, "retired").len()), (20, 11));
    assert_eq!(texts(&world)[0], "deleting strong.csv was refused: 'keep it'");
}

#[test]
fn the_same_answers_give_the_same_lessons_and_none_outlives_its_harm() {
    let outcome = |seed| {
        let (world, mut random) = (World::new(), fastrand::Rng::with_seed(seed));
        for _ in 0..12 {
            let mut answer = |_| {
                let name = format!("{}/{}/{}.csv", random.char('a'..='c'), random.u8(..2), random.u8(..3));
                (name, if random.u8(..4) == 0 { Event::Denied } else { Event::Approved })
            };
            answered(&world, (0..6).map(&mut answer).collect::<Vec<_>>());
        }
        let active = lessons::stored(&dirs(&world)).unwrap();
        assert!(active.iter().all(|lesson| lesson.harmful < lesson.helpful));
        assert!(active.iter().enumerate().all(|(at, one)| active[..at].iter().all(|it| one.joint_scope(it).is_none())));
        let [learned, merged, retired] = ["learned", "merged", "retired"].map(|event| logged(&world, event).len());
        assert_eq!(learned - merged - retired, active.len());
        texts(&world)
    };
    (0..3).for_each(|seed| assert_eq!(outcome(seed), outcome(seed)));
}

#[test]
fn files_at_the_root_never_merge_into_the_whole_project() {
    let world = World::new();
    answered(&world, (0..6).map(|number| (format!("{number}.csv"), Event::Approved)));
    assert_eq!(texts(&world), [""; 0]);
}

#[test]
fn a_session_without_answers_leaves_the_lessons_alone() {
    let world = World::new();
    world.run(Door::Shims, "true").passed();
    assert!(!dirs(&world).state.join("lessons").exists());
}

#[test]
fn the_stored_sample_is_read_and_a_newer_or_broken_file_is_named() {
    let (world, sample) = (World::new(), include_str!("format-1.json"));
    let file = dirs(&world).state.join("lessons/lessons.json");
    world.write(&file, sample);
    world.askfirst(&["rules", "lessons", "--all"]).says("POST to localhost:3000 was approved 6 times of 7");
    for (text, complaint) in [(sample.replace(r#""v":1"#, r#""v":2"#), "format 2"), ("{".into(), "lessons.json")] {
        world.write(&file, &text);
        assert_eq!(world.askfirst(&["rules", "lessons"]).says(complaint).status, Some(125));
        assert_eq!(world.read(&file), text);
    }
}
