//! The procedure: counting answers, and making, merging and retiring lessons. It reads no file.

use std::cmp::Reverse;

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::lesson::{Lesson, Stance, covers};
use crate::model::Scope;
use crate::store::log::{Event, Record};

const MOST_NEW: usize = 3;
const MOST_IN_PROJECT: usize = 20;
const MOST_IN_ALL: usize = 500;
const MOST_TALLIES: usize = 200;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Book {
    /// The log's length when its answers were last counted.
    pub counted: u64,
    pub lessons: Vec<Lesson>,
    /// Answers that are no lesson yet, oldest first.
    tallies: Vec<Lesson>,
    /// What must be logged before the book is written.
    #[serde(skip)]
    pub decisions: Vec<Record>,
}

impl Book {
    /// Counts an answer or an undo.
    pub fn count(&mut self, record: &Record) {
        let stance = match record.event {
            Event::Approved => Stance::Approved,
            Event::Denied => Stance::Refused,
            _ => return self.count_undo(record),
        };
        let answer = |scope: &Scope| Lesson {
            id: String::new(),
            project: record.project.clone(),
            stance,
            scope: scope.clone(),
            class: record.class,
            helpful: 1,
            harmful: 0,
            reason: record.note.clone().filter(|note| stance == Stance::Refused && !note.is_empty()),
            command: record.command.clone(),
            seen: record.time,
            requests: vec![record.id.clone()],
        };
        let is_contrary = |lesson: &Lesson| {
            let overlaps = |scope| covers(&lesson.scope, scope) || covers(scope, &lesson.scope);
            lesson.project == record.project && lesson.stance != stance && record.scopes.iter().any(overlaps)
        };
        self.harm(is_contrary, &record.session);
        for answer in record.scopes.iter().map(answer) {
            let agrees = |lesson: &&mut Lesson| lesson.joint_scope(&answer).as_ref() == Some(&lesson.scope);
            match self.lessons.iter_mut().find(agrees) {
                Some(lesson) => lesson.absorb(answer, lesson.scope.clone()),
                None => self.tally(answer),
            }
        }
    }

    fn count_undo(&mut self, undo: &Record) {
        self.harm(|lesson| lesson.stance == Stance::Approved && lesson.requests.contains(&undo.id), &undo.session);
    }

    fn harm(&mut self, is_harmed: impl Fn(&Lesson) -> bool, session: &str) {
        self.tallies.retain(|tally| !is_harmed(tally));
        self.lessons.iter_mut().filter(|lesson| is_harmed(lesson)).for_each(|lesson| lesson.harmful += 1);
        let spent: Vec<Lesson> = self.lessons.extract_if(.., |lesson| lesson.harmful >= lesson.helpful).collect();
        for lesson in spent {
            let why = format!("harmful {} reached helpful {}", lesson.harmful, lesson.helpful);
            self.decide(Event::Retired, &lesson, session, Some(why));
        }
    }

    fn tally(&mut self, mut answer: Lesson) {
        while let Some((mut earlier, scope)) = take_near(&mut self.tallies, &answer) {
            earlier.absorb(answer, scope);
            answer = earlier;
        }
        self.tallies.push(answer);
        self.tallies.drain(..self.tallies.len().saturating_sub(MOST_TALLIES));
    }

    /// Makes lessons of the project's strongest tallies, refusals first.
    pub fn learn(&mut self, project: &str, session: &str, mut new_id: impl FnMut() -> Result<String>) -> Result<()> {
        for _ in 0..MOST_NEW {
            let ripe = self.tallies.iter().enumerate().filter(|(_, tally)| tally.project == project && tally.is_ripe());
            let best = ripe.min_by_key(|(_, tally)| (tally.stance != Stance::Refused, Reverse(tally.helpful)));
            let Some((place, _)) = best else { break };
            let mut lesson = Lesson { id: new_id()?, ..self.tallies.remove(place) };
            self.decide(Event::Learned, &lesson, session, None);
            while let Some((mut older, scope)) = take_near(&mut self.lessons, &lesson) {
                self.decide(Event::Merged, &lesson, session, Some(format!("into {}", older.id)));
                older.absorb(lesson, scope);
                lesson = older;
            }
            self.lessons.push(lesson);
            self.cap(MOST_IN_PROJECT, |lesson| lesson.project == project, session);
            self.cap(MOST_IN_ALL, |_| true, session);
        }
        Ok(())
    }

    /// Retires the weakest, but never the one just made: it has had no time to prove itself.
    fn cap(&mut self, most: usize, is_counted: impl Fn(&Lesson) -> bool, session: &str) {
        let counted = || self.lessons.iter().enumerate().filter(|(_, lesson)| is_counted(lesson));
        if counted().count() > most
            && let Some((weakest, _)) = counted().take(most).min_by_key(|(_, lesson)| lesson.weight())
        {
            let lesson = self.lessons.remove(weakest);
            self.decide(Event::Retired, &lesson, session, Some(format!("the weakest of more than {most}")));
        }
    }

    /// Forgets what a rule now says.
    pub fn drop_covered(&mut self, project: &str, stance: Stance, scopes: &[Scope]) {
        let stays = |lesson: &Lesson| {
            lesson.project != project || lesson.stance != stance || !scopes.iter().any(|it| covers(it, &lesson.scope))
        };
        self.lessons.retain(stays);
        self.tallies.retain(stays);
    }

    fn decide(&mut self, event: Event, lesson: &Lesson, session: &str, note: Option<String>) {
        self.decisions.push(Record {
            time: Timestamp::now(),
            event,
            id: lesson.id.clone(),
            session: session.to_owned(),
            project: lesson.project.clone(),
            summary: Some(lesson.text()),
            note,
            ..Record::default()
        });
    }
}

/// Takes a near-duplicate out of the list, with the scope that covers both.
fn take_near(list: &mut Vec<Lesson>, lesson: &Lesson) -> Option<(Lesson, Scope)> {
    let (place, scope) = list.iter().enumerate().find_map(|(place, it)| Some((place, it.joint_scope(lesson)?)))?;
    Some((list.remove(place), scope))
}
