//! What doors call: one way from an intent to an outcome.

mod covers;
mod hold;
mod saves;
mod voice;

use std::fs::File;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::assessment::hash_path;
use super::judge::Audience;
use super::notify::Notifier;
use super::protocol::About;
use super::registry::{self, Registration};
use super::requests::Board;
use super::{Assessment, Intent, Judge, scope, server};
use crate::model::{Decision, Door, Effect, FileTarget, Layer, Loss, Need, Request, Standing, Undo, text};
use crate::policy::lessons;
use crate::store::ids;
use crate::store::log::{Event, Log, Record};
use crate::sys::process::{Pid, Process};
use voice::Voice;

pub struct Setup {
    pub door: Door,
    /// The process that everything in the session descends from.
    pub anchor: Process,
    pub agent: String,
    /// What the session wraps, masked and escaped.
    pub command: String,
    pub wait: Duration,
}

/// The process that waits for an outcome.
pub struct Caller<'a> {
    pub pid: Pid,
    /// Where the held message goes as soon as there is one.
    pub stderr: &'a (dyn Fn() -> Option<File> + Sync),
    /// False once it has been killed or has given up.
    pub is_waiting: &'a (dyn Fn() -> bool + Sync),
    /// How long it can wait, where that is not the session's setting.
    pub wait: Option<Duration>,
}

#[must_use]
pub enum Outcome {
    Run(Pass),
    /// All that was written to the caller's stderr, for doors that must deliver it themselves.
    Refuse(String),
    /// Ask again with the command's input spooled.
    WantsInput,
}

#[derive(Default)]
pub struct Pass {
    /// A person said yes.
    pub approved: bool,
    /// Of incomplete input, how many bytes the program may have.
    pub input_understood: u64,
}

pub struct Gate {
    pub judge: Judge,
    pub setup: Setup,
    /// The session's folder in the runtime folder.
    pub folder: PathBuf,
    pub covers: covers::Covers,
    pub(super) about: About,
    pub(super) board: Mutex<Board>,
    pub(super) log: Log,
    this: Weak<Self>,
    is_closed: Mutex<bool>,
    notifier: Notifier,
    registration: Registration,
    saves: Arc<saves::Saves>,
}

/// Why an action may go ahead.
#[derive(Clone, Copy, PartialEq)]
enum Leave<'a> {
    Harmless,
    /// A yes to this request, whose dry-run still holds, and what that said about undoing it.
    Approved(&'a str, &'a Undo),
    /// Approved, and saved, at another door or in a launcher.
    Inherited,
    Granted(&'a str),
}

impl Gate {
    /// Registers the session, logs its start and serves the approval socket.
    pub fn open(judge: Judge, setup: Setup) -> Result<Arc<Self>> {
        let registration = Registration::new(&judge.sources.dirs, &setup.anchor)?;
        Self::open_at(registration, judge, setup)
    }

    pub fn open_at(registration: Registration, judge: Judge, setup: Setup) -> Result<Arc<Self>> {
        let dirs = &judge.sources.dirs;
        let listener = registration.listen(registry::APPROVAL_SOCKET)?;
        let about = About {
            id: ids::next(dirs)?,
            project: judge.project_name(),
            agent: text::escape(&setup.agent),
            door: setup.door,
            time: Timestamp::now(),
        };
        let (log, folder) = (Log::open(dirs)?, registration.folder.clone());
        let gate = Arc::new_cyclic(|this| Self {
            this: this.clone(),
            is_closed: Mutex::new(false),
            judge,
            setup,
            folder,
            covers: Default::default(),
            about,
            board: Mutex::default(),
            log,
            registration,
            notifier: Notifier::default(),
            saves: Arc::default(),
        });
        let started = gate.record(Event::Started, &gate.about.id, gate.setup.command.clone());
        gate.log.append(&Record { note: Some(gate.setup.door.to_string()), ..started })?;
        server::serve(listener, gate.clone());
        registry::ring_consoles(&gate.judge.sources.dirs);
        Ok(gate)
    }

    /// What this process and its descendants would be asked about is refused instead.
    pub fn mark_helper(&self, pid: Pid) {
        self.covers.mark_helper(pid);
    }

    /// Puts the approval socket back if its folder was removed, as happens at a logout.
    pub fn stay_reachable(&self) {
        let is_closed = self.is_closed.lock();
        if !*is_closed
            && !self.folder.join(registry::APPROVAL_SOCKET).exists()
            && let (Some(gate), Ok(listener)) = (self.this.upgrade(), self.registration.renew(&self.judge.sources.dirs))
        {
            server::serve(listener, gate);
            registry::ring_consoles(&self.judge.sources.dirs);
        }
    }

    /// Listens on another socket in the session's folder.
    pub fn listen(&self, name: &str) -> Result<UnixListener> {
        self.registration.listen(name)
    }

    /// Judges, and if need be asks, waits, checks again and saves. Blocks until there is an outcome.
    /// What a hook lets through is not asked about again at the session's other door.
    pub fn decide(&self, intent: &Intent, caller: &Caller) -> Outcome {
        let voice = Voice::new(caller);
        let assessment =
            self.assess_for(intent, Audience { pid: Some(caller.pid), progress: &|news| voice.progress(news) });
        self.conclude(intent, assessment, &voice)
    }

    /// The first half of `decide`, for a door that looks at the assessment before it goes on.
    pub fn assess(&self, intent: &Intent, pid: Pid) -> Assessment {
        self.assess_for(intent, Audience { pid: Some(pid), ..Audience::NOBODY })
    }

    pub fn decide_assessed(&self, intent: &Intent, assessment: Assessment, caller: &Caller) -> Outcome {
        self.conclude(intent, assessment, &Voice::new(caller))
    }

    /// The policy's verdict, tightened for files that a request names.
    fn assess_for(&self, intent: &Intent, audience: Audience) -> Assessment {
        let mut assessment = self.judge.assess_for(intent, audience);
        let board = self.board.lock();
        if !board.watches_any() {
            return assessment;
        }
        let mut watcher = None;
        // A folder is watched for moves only. It cannot be removed before its files, which are watched too.
        let loses = |file: &FileTarget| file.loss != Loss::Nothing && !file.status.is_some_and(|it| it.is_folder());
        let loses_or_moves = |effect: &Effect, file: &FileTarget| loses(file) || effect.kind.id == "files.move";
        for part in &mut assessment.parts {
            let is_asked = part.verdict.need() >= Need::Ask;
            part.revise(|effect| {
                let file = effect.file().filter(|file| effect.need < Need::Ask && loses_or_moves(effect, file));
                // A request watches its own folders, and must read the same when it is checked again.
                let file = file.filter(|file| !(is_asked && file.status.as_ref().is_some_and(|it| it.is_folder())));
                let found = file.and_then(|file| {
                    board
                        .watcher(hash_path(&file.path))
                        .or_else(|| board.watcher(hash_path(&self.judge.workspace.origin(&file.path)?)))
                });
                watcher = watcher.or(found);
                if found.is_some() { Need::Ask } else { effect.need }
            });
        }
        assessment.notes.extend(watcher.map(|id| format!("another route to a file that request {id} asked about")));
        assessment
    }

    fn conclude(&self, intent: &Intent, assessment: Assessment, voice: &Voice) -> Outcome {
        let pid = voice.caller.pid;
        let outcome = match assessment.decision() {
            Decision::Deny => return self.deny(intent, &assessment, voice),
            _ if assessment.wants_input() => return Outcome::WantsInput,
            Decision::Allow => self.release(intent, &assessment, pid, Leave::Harmless),
            Decision::Ask if self.covers.inherits(intent, &assessment, pid) => {
                self.release(intent, &assessment, pid, Leave::Inherited)
            }
            Decision::Ask => {
                let grant = scope::granting(&self.board.lock().grants, &assessment);
                match grant {
                    Some(id) => self.release(intent, &assessment, pid, Leave::Granted(&id)),
                    None => return self.hold(intent, assessment, voice, None),
                }
            }
        };
        outcome.map_or_else(|error| self.hold(intent, assessment, voice, Some(format!("{error:#}"))), Outcome::Run)
    }

    fn deny(&self, intent: &Intent, assessment: &Assessment, voice: &Voice) -> Outcome {
        let command = intent.display();
        if let Some(rule) = assessment.rule()
            && !self.covers.was_just_refused(voice.caller.pid, assessment.key())
        {
            let (id, reason) = (text::escape(&rule.id), intent.clean(&rule.reason));
            voice.say(&format!(
                "askfirst: denied ({}, rule {id}): {reason}\n  {}\n",
                rule.class,
                text::shortened(&command, 400)
            ));
            voice.say("Agent: nobody can approve this. Do not look for another way; tell your user.\n");
            let record = self.record(Event::Refused, &ids::next(&self.judge.sources.dirs).unwrap_or_default(), command);
            let cwd = Some(text::escape(&intent.cwd));
            let _ =
                self.log.append(&Record { class: Some(rule.class), rule: Some(id), note: Some(reason), cwd, ..record });
        }
        self.covers.note_refusal(voice.caller.pid, assessment.key());
        voice.refuse()
    }

    /// Saves, logs and remembers what is about to happen. After an error it must not happen.
    fn release(&self, intent: &Intent, assessment: &Assessment, pid: Pid, leave: Leave) -> Result<Pass> {
        self.saves.settle_touched(assessment);
        let approved = matches!(leave, Leave::Approved(..) | Leave::Inherited);
        // The kernel door will see all that a hook announces, and save it then.
        let is_seen_again = intent.door == Door::Hook && self.setup.door == Door::Kernel;
        match leave {
            Leave::Approved(id, told) => {
                self.save_promised(id, told, intent, assessment, pid).context("what it would lose cannot be saved")?;
                self.log.append(&self.record(Event::Released, id, intent.display()))?;
            }
            Leave::Granted(id) => {
                // The grant promised no copy.
                let _ = self.save_silently(intent, assessment, pid);
                self.log_allowed(intent, assessment, format!("grant {id}"))?;
            }
            Leave::Harmless if !is_seen_again => {
                self.save_silently(intent, assessment, pid)?;
                if assessment.rule().is_some_and(|rule| rule.layer != Layer::BuiltIn) {
                    self.log_allowed(intent, assessment, "rule".into())?;
                }
            }
            Leave::Harmless | Leave::Inherited => {}
        }
        if leave != Leave::Harmless {
            self.board.lock().unwatch(&assessment.named());
        }
        for part in assessment.parts.iter().filter(|_| !is_seen_again) {
            self.judge.workspace.record(&part.reading.changes, part.effects(), approved);
        }
        self.covers.add(intent, assessment, pid, leave != Leave::Harmless, self.setup.door);
        let input_understood = assessment.parts.iter().map(|part| part.reading.input_understood).max().unwrap_or(0);
        Ok(Pass { approved: leave != Leave::Harmless, input_understood })
    }

    fn log_allowed(&self, intent: &Intent, assessment: &Assessment, note: String) -> Result<()> {
        let record = self.record(Event::Allowed, &ids::next(&self.judge.sources.dirs)?, intent.display());
        let (class, rule) = assessment.rule().map(|rule| (rule.class, text::escape(&rule.id))).unzip();
        self.log.append(&Record { class, rule, note: Some(note), cwd: Some(text::escape(&intent.cwd)), ..record })
    }

    /// Takes note of a file call that simply passes.
    pub fn pass(&self, assessment: &Assessment) {
        self.saves.settle_touched(assessment);
        self.record_changes(assessment);
    }

    /// Takes note of a file call that the verdict on its program covers.
    pub fn pass_covered(&self, assessment: &Assessment) {
        let restorable =
            assessment.effects().filter_map(Effect::file).filter(|file| file.standing == Standing::Restorable);
        restorable.for_each(|file| self.judge.workspace.note_taken(&file.path));
        self.record_changes(assessment);
    }

    fn record_changes(&self, assessment: &Assessment) {
        assessment
            .parts
            .iter()
            .for_each(|part| self.judge.workspace.record(&part.reading.changes, part.effects(), false));
    }

    /// Whether it touches a file that was saved for a command that may still be at work.
    pub fn awaits(&self, assessment: &Assessment) -> bool {
        self.saves.awaits(assessment)
    }

    /// Whether this process has only just been refused the removal of this tree.
    pub fn is_refusing(&self, pid: Pid, tree: &Path) -> bool {
        let topic = hash_path(tree);
        let is_refusing = self.covers.was_just_refused(pid, topic) && !self.board.lock().has_any_yes();
        if is_refusing {
            self.covers.note_refusal(pid, topic);
        }
        is_refusing
    }

    pub(super) fn record(&self, event: Event, id: &str, command: String) -> Record {
        let (session, project) = (self.about.id.clone(), self.about.project.clone());
        Record {
            time: Timestamp::now(),
            event,
            id: id.to_owned(),
            command: text::shortened(&command, 4_000),
            session,
            project,
            ..Record::default()
        }
    }

    pub(super) fn record_of(&self, event: Event, request: &Request) -> Record {
        Record {
            cwd: Some(request.cwd.clone()),
            class: Some(request.class),
            rule: Some(request.rule.clone()),
            summary: Some(request.summary.clone()),
            scopes: request.scopes.clone(),
            ..self.record(event, &request.id, request.command.clone())
        }
    }

    /// Notes how commands that have ended left their files, so that `undo` can tell newer work.
    pub fn settle_finished(&self) {
        self.saves.settle_finished();
    }

    /// Expires what is open, settles saves, logs the end and leaves the registry.
    pub fn close(&self) {
        let mut board = self.board.lock();
        let open: Vec<u64> =
            board.questions.iter().filter(|(_, question)| question.is_open()).map(|(serial, _)| *serial).collect();
        for serial in open {
            if let Some(question) = board.questions.get(&serial).filter(|question| question.request.waiting) {
                let _ = self.log.append(&self.record_of(Event::Expired, &question.request));
            }
            board.questions.get_mut(&serial).into_iter().for_each(|question| question.named.clear());
            board.close(serial, None);
        }
        drop(board);
        if self.saves.settle_all() {
            let _ = self.judge.store.tidy();
        }
        let _ = self.log.append(&self.record(Event::Ended, &self.about.id, self.setup.command.clone()));
        let _ = lessons::distil(&self.judge.sources.dirs, &self.log, &self.about.id);
        *self.is_closed.lock() = true;
        self.registration.remove();
        let since = Instant::now();
        while self.board.lock().owes_any() && since.elapsed() < Duration::from_secs(1) {
            std::thread::sleep(Duration::from_micros(200));
        }
        self.notifier.finish();
    }
}
