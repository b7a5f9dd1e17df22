//! A session that the test plays, for requests with fixed ids and changes at chosen moments.

use std::io::BufReader;
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};

use askfirst::model::{Answer, Class, Door, Layer, Line, Request, Scope, Style, Undo};
use askfirst::session::protocol::{self, About, Call, Message};
use askfirst::session::registry::{self, Registration};
use askfirst::sys::process::Process;

use crate::support::{Running, World, eventually};

#[derive(Default)]
struct State {
    subscribers: Vec<UnixStream>,
    answers: Vec<(String, u32, Answer)>,
}

pub struct StandIn {
    state: Arc<Mutex<State>>,
    _registration: Registration,
    _anchor: Running,
}

pub fn request(id: &str) -> Request {
    let lines = [
        (Style::Plain, "database shop on db.internal:5432, as app"),
        (Style::Plain, "would delete 48 of 200 rows from users"),
        (Style::Header, "id  email               active"),
        (Style::Detail, "1   u1@example.invalid  f"),
        (Style::Warning, "and 144 rows from orders (ON DELETE CASCADE)"),
    ];
    Request {
        id: id.into(),
        version: 1,
        session: "s2s".into(),
        project: "/srv/shop".into(),
        agent: "agent".into(),
        time: jiff::Timestamp::now(),
        command: "psql -c 'DELETE FROM users WHERE NOT active'".into(),
        cwd: "/srv/shop".into(),
        class: Class::Delete,
        rule: "sql.delete".into(),
        layer: Layer::BuiltIn,
        reason: "it removes rows".into(),
        summary: "delete 48 users".into(),
        question: format!("Delete the users of {id}?"),
        dry_run: lines.map(|(style, text)| Line::new(style, text)).into(),
        undo: Undo::Yes("the rows are saved first".into()),
        chain: vec!["make clean-users".into(), "sh cleanup.sh".into()],
        scopes: vec![Scope { text: "any DELETE on users in shop".into(), ..Scope::default() }],
        typed_word: None,
        blocked: None,
        waiting: true,
    }
}

impl State {
    fn broadcast(&self, message: &Message) {
        self.subscribers.iter().for_each(|stream| drop(protocol::send(stream, message)));
    }

    fn serve(&mut self, stream: UnixStream) {
        match protocol::receive(&mut BufReader::new(&stream), u64::MAX).unwrap() {
            Some(Call::Subscribe) => {
                let Request { session: id, project, agent, time, .. } = request("");
                let session = About { id, project, agent, door: Door::Kernel, time };
                protocol::send(&stream, &Message::State { session, requests: vec![], grants: vec![] }).unwrap();
                self.subscribers.push(stream);
            }
            Some(Call::Answer { id, version, answer }) => {
                self.broadcast(&Message::Closed { id: id.clone(), answer: Some(answer.clone()) });
                self.answers.push((id, version, answer));
                protocol::send(&stream, &Message::Ok).unwrap();
            }
            _ => {}
        }
    }
}

impl StandIn {
    /// Returns once a console follows it.
    pub fn start(world: &World) -> Self {
        let (dirs, anchor) = (crate::log::dirs(world), Running::start(world.command("sleep").arg("600")));
        let registration = Registration::new(&dirs, &Process::of(anchor.pid()).unwrap()).unwrap();
        let listener = registration.listen(registry::APPROVAL_SOCKET).unwrap();
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        std::thread::spawn(move || {
            listener.incoming().for_each(|stream| shared.lock().unwrap().serve(stream.unwrap()))
        });
        registry::ring_consoles(&dirs);
        eventually("a console to subscribe", || state.lock().unwrap().subscribers.first().map(drop));
        Self { state, _registration: registration, _anchor: anchor }
    }

    pub fn ask(&self, request: Request) {
        self.state.lock().unwrap().broadcast(&Message::Request { request: request.into() });
    }

    pub fn approve_elsewhere(&self, id: &str) {
        self.state.lock().unwrap().broadcast(&Message::Closed { id: id.into(), answer: Some(Answer::Once) });
    }

    /// Waits for as many answers, which must be these.
    #[track_caller]
    pub fn gets(&self, expected: &[(&str, u32, Answer)]) {
        let answers = || Some(self.state.lock().unwrap().answers.clone()).filter(|got| got.len() >= expected.len());
        let expected: Vec<_> =
            expected.iter().map(|(id, version, it)| (id.to_string(), *version, it.clone())).collect();
        assert_eq!(eventually("the answers", answers), expected);
    }
}

pub const NO: Answer = Answer::No { reason: None };
