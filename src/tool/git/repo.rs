//! The repository that a command works on, found as git finds it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::config::{Config, Folders};
use super::invocation::Setting;
use crate::model::{Standing, Target};
use crate::sys::path::resolve_through;
use crate::sys::status::Status;
use crate::tool::Scene;

/// They change how git reads paths and which files it ignores, and name no program.
const HARMLESS_VARIABLES: [&str; 8] = [
    "HOME",
    "XDG_CONFIG_HOME",
    "GIT_NAMESPACE",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

#[derive(Clone)]
pub struct Repo {
    pub git_dir: PathBuf,
    /// The git folder that all of its work trees share.
    pub common: PathBuf,
    pub work_tree: Option<PathBuf>,
    pub index: PathBuf,
    pub objects: PathBuf,
    pub cwd: PathBuf,
    /// The full name of the branch that is checked out.
    pub branch: Option<String>,
    pub config: Config,
    pub variables: Vec<(&'static str, OsString)>,
}

/// The path in a one-line file such as `.git` or `commondir`.
pub fn pointer(file: &Path, label: &str) -> Option<PathBuf> {
    let text = file.is_file().then(|| fs::read(file).ok())??;
    let path = text.strip_prefix(label.as_bytes())?.trim_ascii_end();
    Some(resolve_through(&file.parent()?.join(OsStr::from_bytes(path))))
}

fn git_dir_at(path: &Path) -> Option<PathBuf> {
    let folder = pointer(path, "gitdir: ").unwrap_or_else(|| path.to_owned());
    let has = |name: &str| folder.join(name).exists();
    (has("HEAD") && (has("refs") || has("commondir"))).then(|| resolve_through(&folder))
}

/// The git folder, and the work tree unless a setting says otherwise.
fn discover(setting: &Setting) -> Option<(PathBuf, Option<PathBuf>)> {
    if let Some(named) = setting.path("GIT_DIR") {
        return Some((git_dir_at(&named)?, Some(setting.cwd.clone())));
    }
    resolve_through(&setting.cwd).ancestors().find_map(|folder| match git_dir_at(&folder.join(".git")) {
        Some(git_dir) => Some((git_dir, Some(folder.to_owned()))),
        None => Some((git_dir_at(folder)?, None)),
    })
}

impl Repo {
    /// None where git would find no repository either.
    pub fn open(setting: &Setting) -> Result<Option<Self>> {
        let Some((git_dir, found)) = discover(setting) else { return Ok(None) };
        let shared = setting.path("GIT_COMMON_DIR").or_else(|| pointer(&git_dir.join("commondir"), ""));
        let common = shared.unwrap_or_else(|| git_dir.clone());
        let head = fs::read_to_string(git_dir.join("HEAD")).unwrap_or_default();
        let branch = match head.strip_prefix("ref: ").map(str::trim) {
            // The reftable format keeps only this stand-in here.
            Some("refs/heads/.invalid") | None => None,
            Some(name) => Some(name.to_owned()),
        };
        let folders = Folders { git_dir: &git_dir, common: &common, branch: branch.as_deref() };
        let config = Config::load(setting, Some(&folders))?;
        let own = |key: &str| config.last(key).filter(|_| git_dir == common);
        let configured = own("core.worktree").map(|entry| git_dir.join(OsStr::from_bytes(&entry.value)));
        let is_bare = own("core.bare").is_some() && config.is_on("core.bare");
        let work_tree = setting.path("GIT_WORK_TREE").or(configured.or(found).filter(|_| !is_bare));
        let variables = HARMLESS_VARIABLES.iter().filter_map(|name| Some((*name, setting.var(name)?.to_owned())));
        Ok(Some(Self {
            work_tree: work_tree.as_deref().map(resolve_through),
            index: setting.path("GIT_INDEX_FILE").unwrap_or_else(|| git_dir.join("index")),
            objects: setting.path("GIT_OBJECT_DIRECTORY").unwrap_or_else(|| common.join("objects")),
            cwd: setting.cwd.clone(),
            variables: variables.collect(),
            git_dir,
            common,
            branch,
            config,
        }))
    }

    pub fn config_for(setting: &Setting) -> Result<Config> {
        Self::open(setting)?.map_or_else(|| Config::load(setting, None), |repo| Ok(repo.config))
    }

    /// The work tree, or the git folder of a bare repository.
    pub fn top(&self) -> &Path {
        self.work_tree.as_deref().unwrap_or(&self.git_dir)
    }

    /// All of it lies in a temp folder, a cache or the like.
    pub fn is_disposable(&self, scene: &Scene) -> bool {
        is_disposable(&self.common, scene) && is_disposable(self.top(), scene)
    }

    /// A merge, rebase, cherry-pick or revert has stopped halfway.
    pub fn is_interrupted(&self) -> bool {
        let signs = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-merge", "rebase-apply"];
        signs.iter().any(|name| self.git_dir.join(name).exists())
    }

    pub fn target(&self, reference: &str) -> Target {
        Target::Branch { repository: self.top().display().to_string(), host: None, name: short(reference).to_owned() }
    }
}

pub fn is_disposable(path: &Path, scene: &Scene) -> bool {
    Status::of(path).is_ok_and(|status| scene.workspace.standing(path, &status) == Standing::Disposable)
}

/// Short for a branch, in full for other refs.
pub fn short(reference: &str) -> &str {
    reference.strip_prefix("refs/heads/").unwrap_or(reference)
}

/// Such as `branch main` or `tag v1`.
pub fn described(reference: &str) -> String {
    let nouns = [("refs/heads/", "branch"), ("refs/tags/", "tag"), ("refs/remotes/", "remote-tracking branch")];
    let named = nouns.iter().find_map(|(start, noun)| Some(format!("{noun} {}", reference.strip_prefix(start)?)));
    named.unwrap_or_else(|| reference.to_owned())
}
