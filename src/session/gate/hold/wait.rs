//! Waiting for an answer, and taking a yes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Hold, Waited, Yes};
use crate::model::{Answer, Request};
use crate::session::requests::Question;
use crate::store::log::Event;

/// How often a waiting caller is checked for still being there.
const PULSE: Duration = Duration::from_millis(250);

impl Hold<'_> {
    pub(super) fn take_late_yes(&self, key: u64) -> Option<Box<Yes>> {
        let mut board = self.gate.board.lock();
        let serial = *board.by_key.get(&key)?;
        let yes = board.questions.get_mut(&serial).filter(|question| question.waiters.is_empty()).and_then(take_yes);
        board.forget_if_done(serial);
        yes
    }

    pub(super) fn wait(&self, serial: u64, waiter: u64, filed: &Request) -> Waited {
        let (gate, caller) = (self.gate, self.voice.caller);
        let patience = if filed.blocked.is_some() { Duration::ZERO } else { caller.wait.unwrap_or(gate.setup.wait) };
        // A hook's time runs from its call; a person's, from the question.
        let deadline = if caller.wait.is_some() { self.voice.began } else { Instant::now() }.checked_add(patience);
        loop {
            gate.stay_reachable();
            let is_there = (caller.is_waiting)();
            let mut board = gate.board.lock();
            let granted: Vec<_> = board.grants.iter().flat_map(|grant| grant.scopes.clone()).collect();
            let Some(question) = board.questions.get_mut(&serial) else { return Waited::Refused(String::new()) };
            let (id, changed) = (question.request.id.clone(), Arc::clone(&question.changed));
            let is_granted = !question.request.scopes.is_empty()
                && question.request.scopes.iter().all(|scope| granted.contains(scope));
            let left = deadline.map_or(PULSE, |deadline| deadline.saturating_duration_since(Instant::now()));
            let waited = match question.answered.clone() {
                _ if !is_there => Waited::Refused(String::new()),
                Some((Answer::No { reason }, _)) => {
                    let reason = reason.map(|reason| format!(": {reason}")).unwrap_or_default();
                    Waited::Refused(format!(
                        "askfirst: a person denied {id}{reason}\nAgent: it has not run. Do not look for another way.\n"
                    ))
                }
                // The newest copy is the one whose outcome the agent is still reading.
                Some(_) if !question.spent && question.waiters.last() != Some(&waiter) => {
                    changed.wait_for(&mut board, PULSE);
                    continue;
                }
                Some((answer, _)) => match take_yes(question) {
                    Some(yes) => Waited::Yes(yes),
                    None if answer == Answer::Session => Waited::Reconsider,
                    None => Waited::Refused(format!(
                        "askfirst: {id} was approved once, and another copy of this command has run.\n"
                    )),
                },
                None if is_granted && self.unsaved.is_none() => Waited::Reconsider,
                None if patience.is_zero() => Waited::Refused(String::new()),
                None if left.is_zero() => {
                    Waited::Refused(format!("askfirst: nobody answered {id} in time, so it has not run.\n"))
                }
                None => {
                    changed.wait_for(&mut board, left.min(PULSE));
                    continue;
                }
            };
            question.waiters.retain(|other| *other != waiter);
            changed.notify_all();
            if question.is_open() && question.waiters.is_empty() {
                question.request.waiting = false;
                let expired = gate.record_of(Event::Expired, &question.request);
                match waited {
                    Waited::Reconsider => board.close(serial, None),
                    _ => drop(gate.log.append(&expired)),
                }
                board.publish(serial);
            }
            board.forget_if_done(serial);
            return waited;
        }
    }
}

fn take_yes(question: &mut Question) -> Option<Box<Yes>> {
    question.has_unspent_yes().then(|| {
        question.spent = true;
        Box::new(Yes {
            id: question.request.id.clone(),
            version: question.request.version,
            shown: std::mem::take(&mut question.shown),
        })
    })
}
