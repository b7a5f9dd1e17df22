//! The approval socket's messages: one JSON object a line, each with `"v": 1`.

use std::io::{BufRead, Read, Write};

use anyhow::{Result, ensure};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::model::{Answer, Door, Grant, Request};

pub const VERSION: u32 = 1;

/// The longest line that a supervisor reads.
pub const LONGEST_CALL: u64 = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "call", rename_all = "lowercase")]
pub enum Call {
    /// Gives one `State`.
    List,
    /// Gives one `State`, then a message for each change.
    Subscribe,
    /// Gives `Ok` or `Error`.
    Answer {
        id: String,
        version: u32,
        #[serde(flatten)]
        answer: Answer,
    },
    /// Takes a grant back. Gives `Ok` or `Error`.
    Revoke { id: String },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "lowercase")]
pub enum Message {
    State {
        session: About,
        requests: Vec<Request>,
        grants: Vec<Grant>,
    },
    /// A new request, or a new state of a known one.
    Request {
        request: Box<Request>,
    },
    /// `answer` is None where the request went away unanswered.
    Closed {
        id: String,
        answer: Option<Answer>,
    },
    /// All grants in force.
    Grants {
        grants: Vec<Grant>,
    },
    Ok,
    Error {
        error: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct About {
    pub id: String,
    pub project: String,
    pub agent: String,
    pub door: Door,
    pub time: Timestamp,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    v: u32,
    #[serde(flatten)]
    body: T,
}

pub fn encode(body: &impl Serialize) -> Result<Vec<u8>> {
    let mut line = serde_json::to_vec(&Versioned { v: VERSION, body })?;
    line.push(b'\n');
    Ok(line)
}

pub fn send(mut stream: impl Write, body: &impl Serialize) -> Result<()> {
    Ok(stream.write_all(&encode(body)?)?)
}

/// The next message, or None at the end. A line that does not end is no message.
pub fn receive<T: DeserializeOwned>(stream: &mut impl BufRead, longest: u64) -> Result<Option<T>> {
    let mut line = Vec::new();
    if stream.take(longest).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    ensure!(line.ends_with(b"\n"), "the message is cut short, or longer than {longest} bytes");
    let Versioned { v, body } = serde_json::from_slice(&line)?;
    ensure!(v == VERSION, "protocol version {v} is not spoken here; use {VERSION}");
    Ok(Some(body))
}
