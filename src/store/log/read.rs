//! Reading the log from either end. Readers take no lock.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use memchr::memmem::Finder;

use super::{Checked, Event, Record, VERSION, chain};
use crate::sys::dirs::Dirs;

const LARGEST_READ: usize = 128 << 10;

/// The log as it was when this was opened.
pub struct Reader {
    pub path: PathBuf,
    pub length: u64,
    /// None where nothing has been logged yet.
    file: Option<File>,
}

impl Reader {
    /// Makes nothing, so it works in a read-only folder too.
    pub fn open(dirs: &Dirs) -> Result<Self> {
        let path = super::path_in(dirs);
        let (length, file) = match File::open(&path).and_then(|file| Ok((file.metadata()?.len(), Some(file)))) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => (0, None),
            opened => opened.with_context(|| format!("cannot read the audit log {}", path.display()))?,
        };
        Ok(Self { path, length, file })
    }

    /// The records from an offset on. With `events`, only those.
    pub fn oldest_first(&self, from: u64, events: &[Event]) -> impl Iterator<Item = Result<Record>> + use<'_> {
        let lines = self.file.iter().flat_map(move |file| self.forwards(file, from).split(b'\n'));
        lines.filter_map(parser(events))
    }

    /// The records in the last `reach` bytes. With `events`, only those.
    pub fn newest_first(&self, reach: u64, events: &[Event]) -> impl Iterator<Item = Result<Record>> + use<'_> {
        let range = self.length.saturating_sub(reach)..self.length;
        self.file.iter().flat_map(move |file| Backwards::new(file, range.clone())).filter_map(parser(events))
    }

    pub fn verify(&self) -> Result<Checked> {
        Ok(self.file.as_ref().map(|file| chain::verify(self.forwards(file, 0))).transpose()?.unwrap_or_default())
    }

    fn forwards<'a>(&self, file: &'a File, from: u64) -> impl BufRead + use<'a> {
        BufReader::with_capacity(LARGEST_READ, At(file, from).take(self.length.saturating_sub(from)))
    }
}

/// Reads without moving the file's own position.
struct At<'a>(&'a File, u64);

impl Read for At<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(buffer, self.1).inspect(|count| self.1 += *count as u64)
    }
}

/// Turns a line into its record. Lines of other events are passed over without being parsed.
fn parser(events: &[Event]) -> impl Fn(io::Result<Vec<u8>>) -> Option<Result<Record>> + use<> {
    let wanted: Vec<String> = events.iter().map(|event| format!("{event}\"")).collect();
    let (key, ours) = (Finder::new(r#""event":""#), format!(r#"{{"v":{VERSION},"#));
    move |line| {
        let line = match line {
            Ok(line) => line,
            Err(error) => return Some(Err(anyhow!(error).context("cannot read the audit log"))),
        };
        chain::split(line.trim_ascii_end())?;
        if !line.starts_with(ours.as_bytes()) {
            let version = serde_json::from_slice::<serde_json::Value>(&line).ok()?.get("v")?.as_u64()?;
            return Some(Err(anyhow!("the audit log has lines in format {version}; upgrade askfirst to read them")));
        }
        let event = line.get(key.find(&line)? + key.needle().len()..)?;
        let is_wanted = wanted.is_empty() || wanted.iter().any(|name| event.starts_with(name.as_bytes()));
        is_wanted.then(|| serde_json::from_slice(&line).ok().map(Ok))?
    }
}

/// The pieces between a file's newlines, last first.
pub struct Backwards<'a> {
    file: &'a File,
    unread: Range<u64>,
    buffer: Vec<u8>,
    step: usize,
    finished: bool,
}

impl<'a> Backwards<'a> {
    pub fn new(file: &'a File, range: Range<u64>) -> Self {
        Self { file, finished: range.is_empty(), unread: range, buffer: Vec::new(), step: 2048 }
    }
}

impl Iterator for Backwards<'_> {
    type Item = io::Result<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        while !self.finished {
            if let Some(newline) = memchr::memrchr(b'\n', &self.buffer) {
                let line = self.buffer.split_off(newline + 1);
                self.buffer.pop();
                return Some(Ok(line));
            }
            if self.unread.is_empty() {
                self.finished = true;
                return Some(Ok(std::mem::take(&mut self.buffer)));
            }
            // Growing with the line keeps a very long one from being copied again and again.
            let size = (self.unread.end - self.unread.start).min(self.step.max(self.buffer.len()) as u64);
            self.step = (self.step * 2).min(LARGEST_READ);
            self.unread.end -= size;
            let mut earlier = vec![0; size as usize];
            if let Err(error) = self.file.read_exact_at(&mut earlier, self.unread.end) {
                self.finished = true;
                return Some(Err(error));
            }
            earlier.append(&mut self.buffer);
            self.buffer = earlier;
        }
        None
    }
}
