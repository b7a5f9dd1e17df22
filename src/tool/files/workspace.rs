//! The places and times that a file's standing depends on, fixed when a session starts.

use std::path::{Path, PathBuf};

use globset::GlobSet;

use crate::model::Standing;
use crate::sys::status::{Nanos, Status};

/// What the rules say about paths. The globs are absolute.
#[derive(Clone, Default)]
pub struct Globs {
    pub protect: GlobSet,
    pub disposable: GlobSet,
    /// The rules files in force, wherever they lie.
    pub rules_files: Vec<PathBuf>,
    /// A rule has a `paths` condition, so even disposable folders are walked.
    pub paths_matter: bool,
}

pub struct Workspace {
    /// Resolved. Where a session starts in the home folder, a path that holds nothing.
    pub project: PathBuf,
    pub home: PathBuf,
    pub started: Nanos,
}

impl Workspace {
    /// The standing of a resolved path.
    pub fn standing(&self, _path: &Path, _status: &Status) -> Standing {
        Standing::Data
    }

    /// Whether the name says that it holds keys or passwords, so that no dry-run may show its content.
    pub fn is_secret(&self, _path: &Path) -> bool {
        true
    }

    /// The git repository that a folder lies in, opened once for the session.
    pub fn repository(&self, folder: &Path) -> Option<gix::Repository> {
        gix::discover(folder).ok()
    }
}
