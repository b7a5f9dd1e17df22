//! What HEAD, the index and the work tree hold, from git's plumbing.

use std::collections::{BTreeMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result};
use gix::bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use crate::tool::git::call::records;
use crate::tool::git::shadow::{Git, Shadow};
use crate::tool::helper::Helpers;

/// How far back a commit is looked for that holds a copy of some content.
const RECENT_COMMITS: usize = 100;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub mode: String,
    pub id: String,
}

pub struct Listed {
    pub path: OsString,
    pub blob: Blob,
    /// git has been told not to look at the file, so `status` may miss an edit.
    pub is_hidden: bool,
}

/// A path that differs somewhere between HEAD, the index and the work tree.
#[derive(Default)]
pub struct Changed {
    pub head: Option<Blob>,
    pub index: Option<Blob>,
    /// The file may differ from the index.
    pub is_edited: bool,
    /// It has a conflict, or was added with `--intent-to-add`.
    pub lacks_content: bool,
    pub is_conflicted: bool,
}

/// A path's content on either side of a diff.
pub struct Difference {
    pub path: OsString,
    pub old: Option<Blob>,
    pub new: Option<Blob>,
}

impl Blob {
    fn new(mode: &[u8], id: &[u8]) -> Option<Self> {
        (mode != b"000000").then(|| Self { mode: mode.to_str_lossy().into(), id: id.to_str_lossy().into() })
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == "160000"
    }
}

pub fn id_of(blob: &Option<Blob>) -> Option<&str> {
    blob.as_ref().map(|blob| blob.id.as_str())
}

fn owned(path: &[u8]) -> OsString {
    OsStr::from_bytes(path).to_owned()
}

/// Limits a command to paths as they were typed. With none, it covers the whole work tree.
fn limited<'a>(git: Git<'a>, shadow: &Shadow, paths: &[OsString]) -> Git<'a> {
    if paths.is_empty() { git } else { git.at(&shadow.repo.cwd).arg("--").args(paths) }
}

pub const LIST_INDEX: &str = "ls-files -z --stage -v --full-name";

pub fn parse_index(output: &[u8]) -> Vec<Listed> {
    let parse = |record: &[u8]| {
        let (fields, path) = record.split_once_str("\t")?;
        let [[tag], mode, id, _stage] = fields.fields().collect::<Vec<_>>()[..] else { return None };
        Some(Listed { path: owned(path), blob: Blob::new(mode, id)?, is_hidden: *tag == b'h' })
    };
    records(output).filter_map(parse).collect()
}

pub fn listed(shadow: &Shadow, helpers: &Helpers, paths: &[OsString]) -> Result<Vec<Listed>> {
    Ok(parse_index(&limited(shadow.git(helpers, LIST_INDEX)?, shadow, paths).bytes()?))
}

pub fn changed(shadow: &Shadow, helpers: &Helpers, paths: &[OsString]) -> Result<BTreeMap<OsString, Changed>> {
    let git =
        shadow.git(helpers, "status --porcelain=v2 -z --untracked-files=no --no-renames --ignore-submodules=all")?;
    let parse = |record: &[u8]| {
        let fields: Vec<_> = record.splitn_str(if record.starts_with(b"u") { 11 } else { 9 }, " ").collect();
        Some(match fields[..] {
            [b"1", [_, edit], _, head_mode, index_mode, _, head, index, path] => {
                let (head, index) = (Blob::new(head_mode, head), Blob::new(index_mode, index));
                (
                    owned(path),
                    Changed {
                        head,
                        index,
                        is_edited: *edit != b'.',
                        lacks_content: *edit == b'A',
                        is_conflicted: false,
                    },
                )
            }
            [b"u", _, _, _, our_mode, _, _, _, ours, _, path] => {
                let head = Blob::new(our_mode, ours);
                (owned(path), Changed { head, index: None, is_edited: true, lacks_content: true, is_conflicted: true })
            }
            _ => return None,
        })
    };
    let output = limited(git, shadow, paths).bytes()?;
    records(&output).map(|record| parse(record).context("cannot read git's status")).collect()
}

fn differences(raw: &[u8]) -> Vec<Difference> {
    let mut records = records(raw);
    let parse = std::iter::from_fn(|| {
        let (fields, path) = (records.next()?.trim_ascii_start().strip_prefix(b":")?, records.next()?);
        let [old_mode, new_mode, old, new, _] = fields.fields().collect::<Vec<_>>()[..] else { return None };
        Some(Difference { path: owned(path), old: Blob::new(old_mode, old), new: Blob::new(new_mode, new) })
    });
    parse.collect()
}

/// Where a tree (old) and the index (new) differ.
pub fn against_index(shadow: &Shadow, helpers: &Helpers, tree: &str, paths: &[OsString]) -> Result<Vec<Difference>> {
    let git = shadow.git(helpers, "diff-index --cached -z --ignore-submodules=all --ita-invisible-in-index")?.arg(tree);
    Ok(differences(&limited(git, shadow, paths).bytes()?))
}

/// The ids that these files of the work tree would have. No object is written.
pub fn hashed(shadow: &Shadow, helpers: &Helpers, paths: &[&OsString]) -> Result<BTreeMap<OsString, String>> {
    if paths.is_empty() {
        return Ok(BTreeMap::new());
    }
    let folder = tempfile::tempdir_in(shadow.scratch(""))?;
    let index = folder.path().join("index");
    let git = |words| Ok::<_, anyhow::Error>(shadow.git(helpers, words)?.env("GIT_INDEX_FILE", &index));
    git("update-index --add --replace --info-only -z --stdin")?
        .input(paths.iter().map(|path| path.as_bytes()), "\0")
        .bytes()?;
    Ok(parse_index(&git(LIST_INDEX)?.bytes()?).into_iter().map(|entry| (entry.path, entry.blob.id)).collect())
}

/// The content that the latest commits and stashes added or replaced.
pub fn recently_committed(shadow: &Shadow, helpers: &Helpers) -> Result<HashSet<String>> {
    let git = shadow.git(helpers, "log --all --root --raw -z --no-renames --diff-merges=first-parent --format=")?;
    let changes = differences(&git.arg(format!("-{RECENT_COMMITS}")).bytes()?);
    Ok(changes.into_iter().flat_map(|change| [change.old, change.new]).flatten().map(|blob| blob.id).collect())
}

/// What a stash changes in the work tree, its untracked files included.
pub fn stashed(shadow: &Shadow, helpers: &Helpers, stash: &str) -> Result<Vec<Difference>> {
    let git = shadow.git(helpers, "stash show --include-untracked --raw -z --no-renames")?;
    Ok(differences(&git.arg(stash).bytes()?))
}

/// Whether the work tree has all that a stash holds, as it does after `git stash apply`.
pub fn holds_stash(shadow: &Shadow, helpers: &Helpers, stash: &str) -> Result<bool> {
    let changes = stashed(shadow, helpers, stash)?;
    let exists = |path: &&OsString| shadow.repo.top().join(path).symlink_metadata().is_ok();
    let now = hashed(shadow, helpers, &changes.iter().map(|change| &change.path).filter(exists).collect::<Vec<_>>())?;
    Ok(!changes.is_empty()
        && changes.iter().all(|change| now.get(&change.path).map(String::as_str) == id_of(&change.new)))
}

/// The content of those blobs that are here and have at `most` so many bytes.
pub fn contents(shadow: &Shadow, helpers: &Helpers, ids: &[&str], most: usize) -> Result<BTreeMap<String, Vec<u8>>> {
    let sizes = shadow
        .git(helpers, "cat-file --batch-check=+%(objectsize):%(objectname)")?
        .input(ids, "\n")
        .lines_starting("+")?;
    let sizes =
        sizes.iter().filter_map(|line| line.split_once(':')).filter_map(|(size, id)| Some((size.parse().ok()?, id)));
    let small: Vec<(usize, &str)> = sizes.filter(|(size, _)| *size <= most).collect();
    let output = shadow.git(helpers, "cat-file --batch=")?.input(small.iter().map(|(_, id)| id), "\n").bytes()?;
    let mut rest = &output[..];
    let take = |(size, id): &(usize, &str)| {
        // Each comes between two newlines.
        let content = rest.split_off(..size + 2)?.get(1..=*size).unwrap_or_default();
        Some((id.to_string(), content.to_vec()))
    };
    Ok(small.iter().map_while(take).collect())
}
