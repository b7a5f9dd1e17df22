//! What a request carries. Files are opened only for a dry-run.

use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use super::address::form_encoded;
use crate::model::{Input, text};
use crate::sys::copy::open_regular;
use crate::sys::path::names_own_descriptor;
use crate::sys::status::Status;
use crate::sys::turn;

/// Nothing larger is held in memory.
const MOST_READ: u64 = 16_000_000;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    File(PathBuf),
    Input,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    AsItIs,
    WithoutLineEnds,
    FormEncoded,
}

#[derive(Clone, Debug)]
pub enum Piece {
    Bytes(Vec<u8>),
    From(Source, Filter),
}

#[derive(Clone, Debug, Default)]
pub enum Body {
    #[default]
    None,
    /// These bytes, one after another.
    Pieces(Vec<Piece>),
    /// A document that the client builds, with the files whose text is in it.
    Json(serde_json::Value, Vec<Source>),
    Multipart(Vec<(String, Piece)>),
}

impl Body {
    pub fn of(source: Source) -> Self {
        Self::Pieces(vec![Piece::From(source, Filter::AsItIs)])
    }

    pub fn sources(&self) -> Vec<&Source> {
        match self {
            Self::None => Vec::new(),
            Self::Pieces(pieces) => pieces.iter().filter_map(Piece::source).collect(),
            Self::Json(_, sources) => sources.iter().collect(),
            Self::Multipart(parts) => parts.iter().filter_map(|(_, piece)| piece.source()).collect(),
        }
    }
}

impl Piece {
    pub fn source(&self) -> Option<&Source> {
        match self {
            Self::Bytes(_) => None,
            Self::From(source, _) => Some(source),
        }
    }
}

/// The bytes of the pieces, with `read` to get at their sources.
pub fn joined(pieces: &[Piece], mut read: impl FnMut(&Source) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Bytes(literal) => bytes.extend(literal),
            Piece::From(source, Filter::AsItIs) => bytes.extend(read(source)?),
            Piece::From(source, Filter::FormEncoded) => bytes.extend(form_encoded(&read(source)?).bytes()),
            Piece::From(source, Filter::WithoutLineEnds) => {
                bytes.extend(read(source)?.into_iter().filter(|byte| !b"\r\n".contains(byte)));
            }
        }
        ensure!(bytes.len() as u64 <= MOST_READ, "it is over {}", text::size(MOST_READ));
    }
    Ok(bytes)
}

impl Source {
    pub fn name(&self) -> String {
        match self {
            Self::File(path) => text::escape(path),
            Self::Input => "its input".into(),
        }
    }

    /// The file and its length; None where there is nothing in it.
    fn open(&self, input: &Input) -> Result<Option<(Arc<std::fs::File>, u64)>> {
        match (self, input) {
            (Self::File(path), _) if path == Path::new("/dev/null") => Ok(None),
            (Self::File(path), _) => {
                let failed = || format!("cannot read {}", self.name());
                ensure!(!names_own_descriptor(path), "{} comes from another command", self.name());
                // Opening a device or a pipe can itself do something.
                let status = Status::of(path).with_context(failed)?;
                ensure!(status.is_file(), "{} is not a regular file", self.name());
                Ok(Some((Arc::new(open_regular(path).with_context(failed)?), status.size)))
            }
            (Self::Input, Input::Empty) => Ok(None),
            (Self::Input, Input::Spooled(spool)) if spool.complete => Ok(Some((spool.file.clone(), spool.length))),
            (Self::Input, Input::Spooled(_)) => bail!("its input has not ended; you are asked again when it has"),
            (Self::Input, _) => bail!("its input comes from another command"),
        }
    }

    pub fn whole(&self, input: &Input) -> Result<Vec<u8>> {
        let Some((file, length)) = self.open(input)? else { return Ok(Vec::new()) };
        ensure!(length <= MOST_READ, "{} is over {}", self.name(), text::size(MOST_READ));
        if length > 1 << 16 {
            turn::step_aside();
        }
        let mut bytes = vec![0; length as usize];
        file.read_exact_at(&mut bytes, 0).with_context(|| format!("cannot read {}", self.name()))?;
        Ok(bytes)
    }

    /// Its length and SHA-256, however large it is.
    pub fn measure(&self, input: &Input) -> Result<(u64, String)> {
        let (mut digest, mut buffer, mut done) = (Sha256::new(), vec![0; 1 << 16], 0);
        if let Some((file, length)) = self.open(input)? {
            while done < length {
                let piece = &mut buffer[..(length - done).min(1 << 16) as usize];
                file.read_exact_at(piece, done).with_context(|| format!("cannot read {}", self.name()))?;
                digest.update(&*piece);
                done += piece.len() as u64;
            }
        }
        Ok((done, hex::encode(digest.finalize())))
    }
}
