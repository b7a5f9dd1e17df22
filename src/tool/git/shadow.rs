//! A scratch git folder that stands in for a repository.
//!
//! git runs whatever a repository's config and hooks name, so it is never started on the real git
//! folder. The shadow has the same refs and borrows the same objects, but it has no hooks and only
//! settings that are known to name no program. Whatever git writes lands here.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, BufRead, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tempfile::TempDir;

use super::config::{Entry, render};
use super::repo::Repo;
use crate::tool::helper::{Helpers, Output};

const LOCAL_LIMIT: Duration = Duration::from_secs(60);
const COPY_LIMIT: Duration = Duration::from_secs(600);

/// Sections, and the names in them that the shadow takes over.
const PLAIN_SETTINGS: &[(&str, &str)] = &[
    (
        "core",
        "repositoryformatversion filemode symlinks ignorecase precomposeunicode autocrlf eol excludesfile \
         attributesfile sparsecheckout sparsecheckoutcone trustctime checkstat",
    ),
    ("extensions", "objectformat refstorage"),
    ("index", "sparse"),
    ("push", "default followtags autosetupremote useforceifincludes"),
    ("fetch", "prune prunetags"),
    ("branch", "remote pushremote merge"),
    ("remote", "fetch push pushdefault mirror tagopt prune prunetags"),
    ("gc", "reflogexpire reflogexpireunreachable"),
];

const OWN_SETTINGS: &str = "[core]\nabbrev = no\nsafecrlf = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n\
    [fetch]\nunpackLimit = 1\nrecurseSubmodules = false\n[user]\nname = askfirst\nemail = askfirst@localhost\n";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The refs are links to the real ones, so only commands that write none may run.
    Reading,
    /// The refs are copies, so a command can be tried out on them.
    Rehearsal,
}

pub struct Shadow {
    pub repo: Repo,
    scratch: TempDir,
    git_dir: PathBuf,
}

/// One run of git.
pub struct Git<'a> {
    pub command: Command,
    helpers: &'a Helpers,
    input: Vec<u8>,
    limit: Duration,
}

impl Shadow {
    pub fn new(repo: &Repo, purpose: Purpose) -> Result<Arc<Self>> {
        Self::build(repo, purpose).map(Arc::new).context("cannot make a scratch copy of the repository's refs")
    }

    fn build(repo: &Repo, purpose: Purpose) -> io::Result<Self> {
        let scratch =
            tempfile::Builder::new().prefix("askfirst-git-").permissions(Permissions::from_mode(0o700)).tempdir()?;
        let common = scratch.path().join("git");
        mirror(&repo.common, &common, purpose)?;
        let mut git_dir = common.clone();
        if repo.git_dir != repo.common {
            git_dir = common.join("worktrees").join(repo.git_dir.file_name().unwrap_or_default());
            mirror(&repo.git_dir, &git_dir, purpose)?;
        }
        // git refuses to move a branch that another work tree has checked out.
        let others = fs::read_dir(repo.common.join("worktrees")).into_iter().flatten().flatten();
        for other in others.filter(|other| purpose == Purpose::Rehearsal && other.path() != repo.git_dir) {
            mirror(&other.path(), &common.join("worktrees").join(other.file_name()), purpose)?;
        }
        let taken_over = repo.config.0.iter().filter(|entry| is_plain(entry));
        let mut config: Vec<u8> = taken_over.flat_map(|entry| render(&entry.key, &entry.value)).collect();
        let is_bare = repo.work_tree.is_none() || (git_dir != common && repo.config.is_on("core.bare"));
        write!(config, "{OWN_SETTINGS}[core]\nbare = {is_bare}\n")?;
        fs::write(common.join("config"), config)?;
        borrow_objects(&common, &repo.objects)?;
        Ok(Self { repo: repo.clone(), scratch, git_dir })
    }

    /// A free name in the scratch folder.
    pub fn scratch(&self, name: &str) -> PathBuf {
        self.scratch.path().join(name)
    }

    /// git at the top of the work tree. `words` are separated by spaces.
    pub fn git<'a>(&self, helpers: &'a Helpers, words: &str) -> Result<Git<'a>> {
        let mut git = Git::new(helpers, words)?.at(self.repo.top());
        git.command.envs(self.repo.variables.iter().cloned());
        git.command.envs(self.repo.work_tree.iter().map(|work_tree| ("GIT_WORK_TREE", work_tree)));
        git.command.env("GIT_DIR", &self.git_dir).env("GIT_INDEX_FILE", &self.repo.index);
        git.command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_CONFIG_GLOBAL", "/dev/null"), ("GIT_EDITOR", ":")]);
        git.command.envs([("GIT_OPTIONAL_LOCKS", "0"), ("GIT_NO_LAZY_FETCH", "1"), ("GIT_ALLOW_PROTOCOL", "")]);
        Ok(git)
    }

    /// The object that a revision names once it is peeled to `kind`, such as `commit` or `tree`.
    pub fn resolve(&self, helpers: &Helpers, revision: &OsStr, kind: &str) -> Result<Option<String>> {
        let verify = |revision: &OsStr| -> Result<Option<String>> {
            let output = self.git(helpers, "rev-parse --quiet --verify --end-of-options")?.arg(revision).output()?;
            Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned()))
        };
        // After a colon, `^{kind}` would be part of a path or of the text to search for.
        let mut peeled = match revision.as_bytes().contains(&b':') {
            true => match verify(revision)? {
                Some(id) => id.into(),
                None => return Ok(None),
            },
            false => revision.to_owned(),
        };
        peeled.push(format!("^{{{kind}}}"));
        verify(&peeled)
    }

    /// In a rehearsal, makes it so that no work tree has a branch checked out.
    pub fn leave_branches(&self, helpers: &Helpers) -> Result<()> {
        let others = fs::read_dir(self.scratch("git/worktrees")).into_iter().flatten().flatten();
        for other in others.filter(|other| other.path() != self.git_dir) {
            fs::remove_dir_all(other.path())?;
        }
        self.git(helpers, "symbolic-ref HEAD refs/heads/askfirst-unborn")?.bytes().map(drop)
    }

    /// The id of the tree that holds nothing.
    pub fn empty_tree(&self) -> String {
        match self.repo.config.get("extensions.objectformat").as_deref() {
            Some("sha256") => crate::model::text::digest("tree 0\0"),
            _ => gix::ObjectId::empty_tree(gix::hash::Kind::Sha1).to_string(),
        }
    }
}

fn is_plain(entry: &Entry) -> bool {
    let (section, _, name) = entry.parts();
    PLAIN_SETTINGS.iter().any(|(known, names)| *known == section && names.split(' ').any(|known| known == name))
}

pub fn borrow_objects(git_dir: &Path, objects: &Path) -> io::Result<()> {
    fs::create_dir_all(git_dir.join("refs"))?;
    fs::create_dir_all(git_dir.join("objects/info"))?;
    // Quoted, since a newline in the path would end the entry.
    let escaped: String = objects.as_os_str().as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
    fs::write(git_dir.join("objects/info/alternates"), format!("\"{escaped}\"\n"))
}

/// Takes over the refs and what they are read with.
fn mirror(real: &Path, copy: &Path, purpose: Purpose) -> io::Result<()> {
    fs::create_dir_all(copy)?;
    for entry in fs::read_dir(real)? {
        let name = entry?.file_name();
        let (from, to) = (real.join(&name), copy.join(&name));
        match name.to_str().unwrap_or_default() {
            "commondir" => fs::write(to, "../..")?,
            "info" | "rebase-merge" | "rebase-apply" => symlink(from, to)?,
            "refs" | "logs" | "packed-refs" | "reftable" if purpose == Purpose::Reading => symlink(from, to)?,
            "refs" | "logs" | "packed-refs" | "reftable" | "shallow" | "gitdir" => copy_tree(&from, &to)?,
            name if name.ends_with("HEAD") || name.starts_with("sharedindex.") => copy_tree(&from, &to)?,
            _ => {}
        }
    }
    Ok(())
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    // What vanishes meanwhile is a lock, or a ref that is being packed.
    for entry in walkdir::WalkDir::new(from).follow_links(true).into_iter().flatten() {
        let below = entry.path().strip_prefix(from).unwrap_or(entry.path());
        let copy: PathBuf = to.components().chain(below.components()).collect();
        if entry.file_type().is_dir() {
            fs::create_dir_all(copy)?;
        } else if entry.file_type().is_file()
            && entry.path().extension() != Some("lock".as_ref())
            && let Ok(mut original) = File::open(entry.path())
        {
            io::copy(&mut original, &mut File::create(copy)?)?;
        }
    }
    Ok(())
}

impl<'a> Git<'a> {
    pub fn new(helpers: &'a Helpers, words: &str) -> Result<Self> {
        let mut command = helpers.command("git")?;
        command.args(words.split_ascii_whitespace());
        Ok(Self { command, helpers, input: Vec::new(), limit: LOCAL_LIMIT })
    }

    pub fn arg(self, word: impl AsRef<OsStr>) -> Self {
        self.args([word])
    }

    pub fn args(mut self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(words);
        self
    }

    pub fn at(mut self, folder: &Path) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    /// Gives it items on its input, each followed by `end`.
    pub fn input(mut self, items: impl IntoIterator<Item = impl AsRef<[u8]>>, end: &str) -> Self {
        for item in items {
            self.input.extend(item.as_ref().iter().chain(end.as_bytes()));
        }
        self
    }

    pub fn within(self, limit: Duration) -> Self {
        Self { limit, ..self }
    }

    pub fn output(mut self) -> Result<Output> {
        self.helpers.output(&mut self.command, &self.input, self.limit)
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        self.output()?.success()
    }

    pub fn lines(self) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.bytes()?).lines().map(str::to_owned).collect())
    }

    /// The rest of the lines that start so, of output that may be too long to keep.
    pub fn lines_starting(mut self, start: &str) -> Result<Vec<String>> {
        let mut kept = Vec::new();
        let sift = |output: &mut dyn io::Read| {
            for line in io::BufReader::new(output).lines() {
                kept.extend(line?.strip_prefix(start).map(str::to_owned));
            }
            Ok(())
        };
        self.helpers.stream(&mut self.command, &self.input[..], self.limit, sift)?.success()?;
        Ok(kept)
    }

    pub fn write_to(mut self, file: &mut File) -> Result<()> {
        let copy = |output: &mut dyn io::Read| Ok(io::copy(output, file).map(drop)?);
        self.helpers.stream(&mut self.command, &self.input[..], COPY_LIMIT, copy)?.success().map(drop)
    }

    pub fn read_from(mut self, file: File) -> Result<()> {
        let ignore = |output: &mut dyn io::Read| Ok(io::copy(output, &mut io::sink()).map(drop)?);
        self.helpers.stream(&mut self.command, file, COPY_LIMIT, ignore)?.success().map(drop)
    }
}
