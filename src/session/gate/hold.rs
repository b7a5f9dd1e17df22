//! Holding an action: the question, the wait, and the check before release.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{Gate, Leave, Outcome, Voice};
use crate::model::{Action, Answer, Change, Decision, Input, Line, Need, Request, Style, Undo, mask, text};
use crate::session::assessment::{hash, hash_path};
use crate::session::judge::Audience;
use crate::session::protocol::Message;
use crate::session::requests::Question;
use crate::session::shown::Shown;
use crate::session::{Assessment, Intent, message, registry, scope};
use crate::store::ids;
use crate::store::log::{Event, Record};
use crate::sys::process::{self, Process};
use crate::sys::turn;

/// How often a waiting caller is checked for still being there.
const PULSE: Duration = Duration::from_millis(250);

/// A yes that one caller has taken.
struct Yes {
    id: String,
    version: u32,
    shown: Shown,
}

enum Waited {
    Yes(Box<Yes>),
    /// A grant has come that may cover it.
    Reconsider,
    /// What to tell the caller.
    Refused(String),
}

/// One caller's way through a question.
struct Hold<'a> {
    gate: &'a Gate,
    intent: &'a Intent,
    voice: &'a Voice<'a>,
    audience: Audience<'a>,
    /// Why a silent save failed, if that is what brought the question.
    unsaved: Option<String>,
}

impl Gate {
    pub(super) fn hold(
        &self,
        intent: &Intent,
        mut assessment: Assessment,
        voice: &Voice,
        unsaved: Option<String>,
    ) -> Outcome {
        turn::step_aside();
        let pid = voice.caller.pid;
        let hold = Hold {
            gate: self,
            intent,
            voice,
            audience: Audience { pid: Some(pid), progress: &|news| voice.progress(news) },
            unsaved,
        };
        hold.tighten(&mut assessment);
        // A script that shrugs off a refusal and goes on to the folder's next file, or to another
        // way of writing the same one, has been told.
        let topic = match &intent.actions[..] {
            [Action::Change(Change::Remove { path, recursive: true })] if intent.is_call() => hash_path(path),
            [Action::Change(Change::Remove { path, .. })] if intent.is_call() => {
                hash_path(path.parent().unwrap_or(path))
            }
            [Action::Change(_)] if intent.is_call() => hash(assessment.named()),
            _ => assessment.key(),
        };
        let outcome = match self.covers.was_just_refused(pid, topic) && !self.board.lock().has_any_yes() {
            true => Ok(voice.refuse()),
            false => hold.run(assessment),
        };
        let outcome = outcome.unwrap_or_else(|error| {
            let why = intent.clean(&format!("{error:#}"));
            voice.say(&format!("askfirst: refused: {why}. It has not run.\n"));
            let _ = self.log.append(&Record { note: Some(why), ..self.record(Event::Refused, "", intent.display()) });
            voice.refuse()
        });
        if matches!(outcome, Outcome::Refuse(_)) {
            self.covers.note_refusal(pid, topic);
        }
        outcome
    }

    /// The commands between the session's start and a process, outermost first.
    fn chain(&self, pid: process::Pid, intent: &Intent) -> Vec<String> {
        let lineage = Process::lineage(pid).unwrap_or_default();
        let inside = lineage.iter().take_while(|process| process.pid != self.setup.anchor.pid);
        let display = |process: &Process| {
            let words = process::arguments(process.pid).ok()?;
            let (program, args) = words.split_first()?;
            let program = std::path::Path::new(program).file_name()?.to_string_lossy();
            let words: Vec<String> = mask::arguments(&program, args).iter().map(text::quote).collect();
            Some(text::shortened(&intent.clean(&format!("{program} {}", words.join(" "))), 200).trim_end().to_owned())
        };
        let mut chain: Vec<String> = inside.take(12).filter_map(display).collect();
        // A shell that forks in order to exec shows up twice.
        chain.dedup();
        chain.reverse();
        chain
    }
}

impl Hold<'_> {
    fn tighten(&self, assessment: &mut Assessment) {
        if self.unsaved.is_some() {
            assessment
                .parts
                .iter_mut()
                .for_each(|part| part.revise(|effect| if effect.need == Need::Save { Need::Ask } else { effect.need }));
        }
    }

    fn show(&self, assessment: &Assessment) -> Shown {
        let mut shown = std::thread::scope(|scope| {
            let (done, finished) = std::sync::mpsc::channel::<()>();
            scope.spawn(move || {
                while finished.recv_timeout(Duration::from_secs(1)) == Err(std::sync::mpsc::RecvTimeoutError::Timeout) {
                    self.voice.progress("still working out the dry-run");
                }
            });
            let _done = done;
            self.gate.judge.show(self.intent, assessment, self.audience)
        });
        if let Some(why) = &self.unsaved {
            shown.dry_run.undo = Undo::No(self.intent.clean(why));
        }
        shown
    }

    fn run(&self, mut assessment: Assessment) -> Result<Outcome> {
        let (gate, pid) = (self.gate, self.voice.caller.pid);
        if let Some(why) = self.unsaved.as_ref().filter(|_| assessment.decision() != Decision::Ask) {
            anyhow::bail!("{why}");
        }
        anyhow::ensure!(
            !gate.covers.is_in_helper(pid),
            "a check or preview may not do what is asked about: {}",
            self.intent.display()
        );
        let mut yes = self.take_late_yes(assessment.key());
        loop {
            let mut shown = None;
            if let Some(yes) = &yes {
                let now = self.show(&assessment);
                if assessment.decision() == Decision::Allow || self.still_holds(&yes.shown, &now, &assessment) {
                    anyhow::ensure!((self.voice.caller.is_waiting)(), "the command has ended");
                    if self.unsaved.is_some() {
                        assessment.parts.iter_mut().for_each(|part| part.revise(|_| Need::Pass));
                    }
                    return gate
                        .release(self.intent, &assessment, pid, Leave::Approved(&yes.id, &yes.shown.dry_run.undo))
                        .map(Outcome::Run);
                }
                shown = Some(now);
            }
            let is_granted =
                self.unsaved.is_none() && scope::granting(&gate.board.lock().grants, &assessment).is_some();
            let waited = match is_granted {
                true => Waited::Reconsider,
                false => self.ask(&assessment, shown, yes.take())?,
            };
            if let Waited::Refused(why) = &waited {
                self.voice.say(why);
                return Ok(self.voice.refuse());
            }
            assessment = gate.assess_for(self.intent, Audience { pid: Some(pid), ..Audience::NOBODY });
            self.tighten(&mut assessment);
            match waited {
                Waited::Yes(taken) if assessment.decision() != Decision::Deny => yes = Some(taken),
                _ => return Ok(gate.conclude(self.intent, assessment, self.voice)),
            }
        }
    }

    /// Of a rule's own preview, only the lines that come out the same twice over are compared.
    fn still_holds(&self, approved: &Shown, now: &Shown, assessment: &Assessment) -> bool {
        approved.fingerprint == now.fingerprint
            && (approved.plan == now.plan || {
                let again = self.show(assessment).plan;
                again != now.plan && now.plan.iter().all(|line| approved.plan.contains(line) || !again.contains(line))
            })
    }

    fn take_late_yes(&self, key: u64) -> Option<Box<Yes>> {
        let mut board = self.gate.board.lock();
        let serial = *board.by_key.get(&key)?;
        let yes = board.questions.get_mut(&serial).filter(|question| question.waiters.is_empty()).and_then(take_yes);
        board.forget_if_done(serial);
        yes
    }

    /// Prints the question, files it or joins the open one, and waits.
    fn ask(&self, assessment: &Assessment, shown: Option<Shown>, outdated: Option<Box<Yes>>) -> Result<Waited> {
        let (gate, key) = (self.gate, assessment.key());
        let rule = assessment.rule().context("no rule explains the question")?;
        let heading = |id: &str| self.voice.say(&message::heading(id, rule, self.untouched(), &self.command()));
        let announced = {
            let mut board = gate.board.lock();
            let open = board
                .by_key
                .get(&key)
                .and_then(|serial| board.questions.get(serial))
                .filter(|question| question.is_open());
            match open.map(|question| question.request.id.clone()).or_else(|| board.reserved.get(&key).cloned()) {
                Some(id) => id,
                None => board.reserved.entry(key).insert_entry(ids::next(&gate.judge.sources.dirs)?).get().clone(),
            }
        };
        heading(&announced);
        let shown = shown.unwrap_or_else(|| self.show(assessment));
        let mut request = self.request(assessment, &shown)?;
        let (serial, waiter, request, is_new) = {
            let mut board = gate.board.lock();
            let (reserved, waiter) = (board.reserved.remove(&key), board.next_serial());
            let open = board
                .by_key
                .get(&key)
                .copied()
                .filter(|serial| board.questions.get(serial).is_some_and(Question::is_open));
            let mut earlier = outdated.map(|yes| (yes.version, yes.shown));
            let mut joined = None;
            if let Some(question) = open.and_then(|serial| board.questions.get_mut(&serial)) {
                if question.shown.fingerprint == shown.fingerprint && question.request.blocked == request.blocked {
                    question.waiters.push(waiter);
                    question.request.waiting = true;
                    joined = Some(question.request.clone());
                } else {
                    earlier = Some((question.request.version, question.shown.clone()));
                    let id = question.request.id.clone();
                    board.broadcast(&Message::Closed { id, answer: None });
                }
            }
            let (serial, is_new) = (open.unwrap_or(waiter), joined.is_none());
            if is_new {
                // A changed request gets a new id, so that a yes typed for the old one cannot land on it.
                request.id = reserved.map_or_else(|| ids::next(&gate.judge.sources.dirs), Ok)?;
                if let Some((version, earlier)) = earlier
                    .filter(|(_, earlier)| earlier.fingerprint != shown.fingerprint || earlier.plan != shown.plan)
                {
                    request.version = version + 1;
                    request.dry_run.splice(..0, shown.difference_from(&earlier.dry_run.lines));
                }
                gate.log.append(&gate.record_of(Event::Held, &request)).context("the request cannot be logged")?;
                board.tidy();
                let (mut waiters, changed) =
                    board.questions.remove(&serial).map(|old| (old.waiters, old.changed)).unwrap_or_default();
                waiters.push(waiter);
                let question = Question {
                    request: request.clone(),
                    shown,
                    named: assessment.named(),
                    waiters,
                    answered: None,
                    spent: false,
                    changed,
                };
                board.questions.insert(serial, question);
                board.by_key.insert(key, serial);
                board.watch(serial, None);
            }
            board.publish(serial);
            (serial, waiter, joined.unwrap_or(request), is_new)
        };
        let console_is_open = registry::ring_consoles(&gate.judge.sources.dirs) || gate.board.lock().has_subscribers();
        if request.id != announced {
            heading(&request.id);
        }
        self.voice.say(&message::body(&request, console_is_open));
        if is_new {
            gate.notifier.announce(&request, &gate.judge.policy().settings, &gate.judge.helpers);
        }
        Ok(self.wait(serial, waiter, &request))
    }

    fn wait(&self, serial: u64, waiter: u64, filed: &Request) -> Waited {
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

    fn untouched(&self) -> &'static str {
        let has_begun = |action: &Action| matches!(action, Action::Command(command) if matches!(&command.input, Input::Spooled(spool) if spool.released > 0));
        match () {
            () if self.intent.is_call() => "This call has not run.",
            () if self.intent.actions.iter().any(has_begun) => "This part of its input has not run.",
            () => "Nothing has been changed.",
        }
    }

    /// A file call goes by the program that made it.
    fn command(&self) -> String {
        let program =
            self.intent.is_call().then(|| self.gate.chain(self.voice.caller.pid, self.intent).pop()).flatten();
        let command = self.intent.display();
        text::shortened(&program.map_or(command.clone(), |program| format!("{program}: {command}")), 4_000)
    }

    /// The request, but for its id.
    fn request(&self, assessment: &Assessment, shown: &Shown) -> Result<Request> {
        let (gate, intent) = (self.gate, self.intent);
        let rule = assessment.rule().context("no rule explains the question")?;
        let scopes = scope::offered(intent, assessment, &gate.judge.workspace);
        let (verified, blocked) = gate.judge.verify(intent, assessment, self.audience);
        let broken = gate
            .judge
            .broken
            .lock()
            .as_ref()
            .and_then(|why| Some(format!("the last good rules apply: {}", why.lines().next()?)));
        let warnings = assessment.notes.iter().chain(&broken).map(|note| Line::new(Style::Warning, intent.clean(note)));
        let offers = scopes.iter().filter(|_| intent.is_call()).take(1);
        let offers = offers.map(|scope| format!("a yes for the session would grant: {}", scope.text));
        let neighbours = match &intent.actions[..] {
            [Action::Change(Change::Remove { path, recursive: false })] if intent.is_call() => {
                path.parent().and_then(|folder| folder.read_dir().ok())
            }
            _ => None,
        };
        let neighbours = neighbours.map(|entries| {
            entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_dir())).count()
        });
        let neighbours = neighbours
            .map(|count| format!("its folder holds {}, which the program may go on to", text::count(count, "file")));
        let offers = neighbours.into_iter().chain(offers).map(|line| Line::new(Style::Plain, line));
        Ok(Request {
            id: String::new(),
            version: 1,
            session: gate.about.id.clone(),
            project: gate.about.project.clone(),
            agent: gate.about.agent.clone(),
            time: Timestamp::now(),
            command: self.command(),
            cwd: text::escape(&intent.cwd),
            class: rule.class,
            rule: text::escape(&rule.id),
            layer: rule.layer,
            reason: intent.clean(&rule.reason),
            summary: shown.dry_run.summary.clone(),
            question: shown.dry_run.question.clone(),
            dry_run: warnings.chain(shown.dry_run.lines.iter().cloned()).chain(verified).chain(offers).collect(),
            undo: shown.dry_run.undo.clone(),
            chain: gate.chain(self.voice.caller.pid, intent),
            typed_word: shown.dry_run.typed_word.clone(),
            scopes,
            blocked,
            waiting: true,
        })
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
