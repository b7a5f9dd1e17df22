//! The supervisor's end of the approval socket.

use std::io::{BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::protocol::{self, Call, LONGEST_CALL, Message};
use super::requests::Board;
use super::{Gate, registry};
use crate::model::{Answer, Grant, mask, text};
use crate::store::log::{Event, Record};
use crate::sys::socket;

/// A client that is silent or does not read for this long is dropped. Subscribers may be silent.
const PATIENCE: Duration = Duration::from_secs(30);
const BACKLOG: usize = 4_096;

pub fn serve(listener: UnixListener, gate: Arc<Gate>) {
    thread::spawn(move || {
        for stream in listener.incoming() {
            let gate = gate.clone();
            let served = stream.and_then(|stream| thread::Builder::new().spawn(move || converse(&stream, &gate)));
            if served.is_err() {
                // Out of descriptors or threads; some will come back.
                thread::sleep(Duration::from_millis(50));
            }
        }
    });
}

fn converse(stream: &UnixStream, gate: &Gate) -> Result<()> {
    let peer = socket::peer(stream)?;
    stream.set_read_timeout(Some(PATIENCE))?;
    stream.set_write_timeout(Some(PATIENCE))?;
    let (queue, queued) = mpsc::sync_channel::<Arc<[u8]>>(BACKLOG);
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut stream = stream;
            let _ = queued.iter().try_for_each(|line| stream.write_all(&line));
            let _ = stream.shutdown(Shutdown::Both);
        });
        let reply = |queue: &mpsc::SyncSender<Arc<[u8]>>, message: &Message| {
            anyhow::Ok(queue.try_send(protocol::encode(message)?.into())?)
        };
        let mut subscription = None;
        let mut calls = BufReader::new(stream);
        let mut serve = || -> Result<()> {
            while let Some(call) = protocol::receive(&mut calls, LONGEST_CALL)? {
                let done: Arc<[u8]> = protocol::encode(&Message::Ok)?.into();
                let outcome = match call {
                    Call::List | Call::Subscribe => {
                        // Under the lock, so that no change slips in between the state and the first event.
                        let mut board = gate.board.lock();
                        let (requests, grants) = (board.open_requests(), board.grants.clone());
                        reply(&queue, &Message::State { session: gate.about.clone(), requests, grants })?;
                        if call == Call::Subscribe && subscription.is_none() {
                            subscription = Some(board.subscribe(queue.clone()));
                            stream.set_read_timeout(None)?;
                        }
                        continue;
                    }
                    Call::Answer { id, version, answer } => {
                        gate.board.lock().owe(&done);
                        registry::require_person(&gate.judge.sources.dirs, peer, "answer")
                            .and_then(|()| gate.answer(&id, version, answer))
                    }
                    Call::Revoke { id } => registry::require_person(&gate.judge.sources.dirs, peer, "revoke")
                        .and_then(|()| gate.revoke(&id)),
                };
                outcome.map_or_else(|error| reply(&queue, &refusal(error)), |()| Ok(queue.try_send(done)?))?;
            }
            Ok(())
        };
        let ending = serve().or_else(|error| reply(&queue, &refusal(error)));
        subscription.into_iter().for_each(|serial| gate.board.lock().unsubscribe(serial));
        drop(queue);
        ending
    })
}

fn refusal(error: anyhow::Error) -> Message {
    Message::Error { error: text::escape(format!("{error:#}")) }
}

fn publish_grants(board: &mut Board) {
    board.broadcast(&Message::Grants { grants: board.grants.clone() });
}

impl Gate {
    fn answer(&self, id: &str, version: u32, mut answer: Answer) -> Result<()> {
        let mut board = self.board.lock();
        let found = board.questions.iter().find(|(_, question)| question.is_open() && question.request.id == id);
        let (serial, request) = found
            .map(|(serial, question)| (*serial, question.request.clone()))
            .with_context(|| format!("request {id} is no longer open"))?;
        if let Answer::No { reason } = &mut answer {
            *reason = reason.as_deref().map(|reason| text::shortened(&text::escape(mask::secrets(reason)), 1_000));
            // A no counts even if it cannot be logged.
            let _ = self.log.append(&Record { note: reason.clone(), ..self.record_of(Event::Denied, &request) });
            board.close(serial, Some(answer));
            return Ok(());
        }
        ensure!(
            version == request.version,
            "request {id} is at version {}, not {version}; look at it again",
            request.version
        );
        ensure!(request.blocked.is_none(), "request {id} cannot be approved: {}", request.blocked.unwrap_or_default());
        let for_session = answer == Answer::Session;
        ensure!(!for_session || !request.scopes.is_empty(), "request {id} can only be approved once");
        let note = Some(if for_session { "session" } else { "once" }.to_owned());
        self.log
            .append(&Record { note, ..self.record_of(Event::Approved, &request) })
            .context("the answer cannot be logged")?;
        board.close(serial, Some(answer));
        if for_session {
            let crate::model::Request { id, session, project, command, class, scopes, .. } = request;
            board.grants.push(Grant { id, session, project, command, class, scopes });
            publish_grants(&mut board);
            // The grant may cover what others wait for.
            board.questions.values().for_each(|question| _ = question.changed.notify_all());
        }
        Ok(())
    }

    fn revoke(&self, id: &str) -> Result<()> {
        let mut board = self.board.lock();
        let at =
            board.grants.iter().position(|grant| grant.id == id).with_context(|| format!("there is no grant {id}"))?;
        let Grant { id, command, scopes, .. } = board.grants.remove(at);
        board
            .questions
            .values_mut()
            .filter(|question| question.request.id == id)
            .for_each(|question| question.spent = true);
        publish_grants(&mut board);
        self.log.append(&Record { scopes, ..self.record(Event::Revoked, &id, command) })
    }
}
