//! The hash at the end of each line.
//!
//! It covers the hash before it and every byte since. So it also covers what a crash left of a
//! line in between, which tells such a line from one that was damaged later.

use std::fs::File;
use std::io::{self, BufRead};

use serde::Serialize;
use sha2::{Digest, Sha256};

use super::read::Backwards;
use super::{Record, VERSION};

const OPENING: &[u8] = br#","hash":""#;
const CLOSING: &[u8] = br#""}"#;
const DIGITS: usize = 64;

/// What `--verify` found. Lines count from 1.
#[derive(Debug, Default, PartialEq, Eq, Serialize)]
pub struct Checked {
    pub records: u64,
    /// Lines that a crash cut short.
    pub torn: Vec<u64>,
    /// The first line that is not as it was written, or that follows a removed one.
    pub changed: Option<u64>,
    /// The last good hash.
    pub head: String,
}

/// A line up to its hash.
pub fn body(record: &Record) -> serde_json::Result<Vec<u8>> {
    #[derive(Serialize)]
    struct Versioned<'a> {
        v: u32,
        #[serde(flatten)]
        record: &'a Record,
    }
    let mut body = serde_json::to_vec(&Versioned { v: VERSION, record })?;
    body.pop();
    Ok(body)
}

/// The body and the hash of a whole line, given without its newline.
pub fn split(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let (rest, hash) = line.strip_suffix(CLOSING)?.split_last_chunk::<DIGITS>()?;
    Some((rest.strip_suffix(OPENING)?, hash))
}

/// The bytes to append to a log of this length.
pub fn seal(file: &File, length: u64, body: &[u8]) -> io::Result<Vec<u8>> {
    let mut lines = Backwards::new(file, 0..length);
    // What follows the last newline: nothing, unless a line was torn.
    let unfinished = lines.next().transpose()?.filter(|rest| !rest.is_empty());
    let mut line = if unfinished.is_some() { vec![b'\n'] } else { Vec::new() };
    let mut covered = Vec::new();
    for earlier in unfinished.map(Ok).into_iter().chain(lines) {
        let earlier = earlier?;
        if let Some((_, hash)) = split(&earlier) {
            covered.push(hash.to_vec());
            break;
        }
        covered.extend([vec![b'\n'], earlier]);
    }
    let hasher = covered.iter().rev().fold(Sha256::new(), Sha256::chain_update);
    let hash = hex::encode(hasher.chain_update(body).finalize());
    line.extend([body, OPENING, hash.as_bytes(), CLOSING, b"\n"].concat());
    Ok(line)
}

pub fn verify(mut log: impl BufRead) -> io::Result<Checked> {
    let (mut checked, mut hasher) = (Checked::default(), Sha256::new());
    let (mut line, mut number, mut unsealed, mut ended) = (Vec::new(), 0, Vec::new(), true);
    while log.read_until(b'\n', &mut line)? > 0 {
        number += 1;
        ended = line.ends_with(b"\n");
        if let Some((body, hash)) = split(line.strip_suffix(b"\n").unwrap_or(&line)) {
            let expected = hex::encode(hasher.chain_update(body).finalize());
            if expected.as_bytes() != hash {
                return Ok(Checked { changed: unsealed.first().copied().or(Some(number)), ..checked });
            }
            hasher = Sha256::new_with_prefix(hash);
            checked.records += 1;
            checked.torn.append(&mut unsealed);
            checked.head = expected;
        } else {
            hasher.update(&line);
            unsealed.push(number);
        }
        line.clear();
    }
    match ended {
        true => checked.changed = unsealed.first().copied(),
        false => checked.torn.append(&mut unsealed),
    }
    Ok(checked)
}
