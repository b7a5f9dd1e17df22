//! Changing a rules file for its owner, without trusting more than was trusted before.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Policy, Sources, trust};
use crate::model::Layer;
use crate::sys::path::resolve_through;
use crate::sys::status::Status;

pub struct Appended {
    pub path: PathBuf,
    /// False where the file held something that nobody had trusted; then the rule waits too.
    pub trusted: bool,
}

/// Adds a `[[rule]]` table to the end of the project file.
pub fn append(sources: &Sources, rule: &str) -> Result<Appended> {
    let path = sources.project_file();
    let old = trust::read(&path)?.unwrap_or_default();
    let gap = if old.is_empty() {
        ""
    } else if old.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    let new = old.clone() + &with_line_ends_of(&old, &format!("{gap}{}\n", rule.trim()));
    sources.parse_project(&path, &new)?;
    let trusted = rewrite(sources, &path, &old, &new)?;
    Ok(Appended { path, trusted })
}

fn with_line_ends_of(model: &str, text: &str) -> String {
    if model.contains("\r\n") { text.replace('\n', "\r\n") } else { text.to_owned() }
}

/// Writes the file, and carries over the trust in its old text. Returns whether there was any.
fn rewrite(sources: &Sources, path: &Path, old: &str, new: &str) -> Result<bool> {
    let policy = Policy::load(&Sources { named: None, ..sources.clone() })?;
    // Trust in a file that says nothing gives nothing away, unless that removes rules.
    let says_nothing = || {
        let is_idle = |it: &super::Document| it.rules.is_empty() && it.disposable.is_empty() && it.programs.is_empty();
        let mut files = policy.files.iter().filter(|file| file.layer == Layer::Project);
        files.all(|file| !file.is_former && file.document.text == old && is_idle(&file.document))
    };
    let was_trusted = trust::trusted(&sources.dirs, path)?.is_some_and(|trusted| trusted == old) || says_nothing();
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    trust::replace(&resolve_through(path), new, Status::through(path).map_or(0o644, |status| status.mode & 0o777))?;
    if was_trusted {
        trust::trust(&sources.dirs, path, new)?;
    }
    Ok(was_trusted)
}
