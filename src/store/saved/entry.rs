//! Reading an entry.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::Label;
use super::journal::{self, Attachment, Header, Moved, Record, SavedFile};
use crate::sys::copy::{self, Attributes};

const UNDONE: &str = "undone";

/// An entry as `undo` finds it.
pub struct Entry {
    pub label: Label,
    /// In the order of saving; a file that was changed again and again is there more than once.
    pub files: Vec<SavedFile>,
    pub moves: Vec<Moved>,
    pub attachments: Vec<Attachment>,
    /// How the command left each path, where that was seen.
    pub left: HashMap<PathBuf, Option<Attributes>>,
    pub(super) blobs: Vec<u64>,
    pub(super) folder: PathBuf,
}

impl Entry {
    /// None where nothing has been committed.
    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = folder.join(journal::NAME);
        let unreadable = || format!("cannot read {}", path.display());
        let mut lines = match File::open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => BufReader::new(opened.with_context(unreadable)?).split(b'\n'),
        };
        let first = lines.next().transpose().with_context(unreadable)?.unwrap_or_default();
        let Ok(Versioned { version }) = serde_json::from_slice(&first) else { return Ok(None) };
        ensure!(version == journal::VERSION, "{} has format {version}; upgrade askfirst to read it", path.display());
        let Header { label, .. } = serde_json::from_slice(&first).with_context(unreadable)?;
        let (files, moves, attachments, left, blobs) = Default::default();
        let mut entry = Self { label, files, moves, attachments, left, blobs, folder: folder.to_owned() };
        let (mut batch, mut committed) = (Vec::new(), false);
        for line in lines {
            match serde_json::from_slice(&line.with_context(unreadable)?) {
                Ok(Record::Commit) => {
                    batch.drain(..).for_each(|record| entry.add(record));
                    committed = true;
                }
                Ok(record) => batch.push(record),
                // The writer was killed in the middle of this line.
                Err(_) => break,
            }
        }
        Ok(committed.then_some(entry))
    }

    fn add(&mut self, record: Record) {
        match record {
            Record::File(file) => {
                self.left.remove(&file.path);
                self.files.push(file);
            }
            Record::Moved(moved) => self.moves.push(moved),
            Record::Blob(number) => self.blobs.push(number),
            Record::Attachment(attachment) => self.attachments.push(attachment),
            Record::Settled { path, left } => drop(self.left.insert(path, left)),
            Record::Commit => {}
        }
    }

    /// Opens a file that `Saving::create` made.
    pub fn open(&self, name: &str) -> Result<File> {
        let opened = || anyhow::Ok(copy::open_regular(&self.copy(name.parse()?))?);
        opened().with_context(|| format!("cannot open the saved copy {name} of {}", self.label.id))
    }

    pub fn copy(&self, number: u64) -> PathBuf {
        journal::copy_in(&self.folder, number)
    }

    pub fn is_undone(&self) -> bool {
        self.folder.join(UNDONE).exists()
    }

    pub fn mark_undone(&self) {
        // Only the list of entries looks at this.
        let _ = copy::create_private(&self.folder.join(UNDONE));
    }
}
