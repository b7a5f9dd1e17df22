//! The rules: loading their layers, and judging an action by them.

pub mod lessons;

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::model::{Command, Door, Effect, Layer, Need, RuleRef, Verdict};
use crate::store::saved::Limits;
use crate::sys::dirs::Dirs;
use crate::tool::files::Globs;

/// Where a session's rules come from.
#[derive(Clone, Debug)]
pub struct Sources {
    pub dirs: Dirs,
    /// The session's folder, resolved.
    pub folder: PathBuf,
    /// What relative globs start from.
    pub project: PathBuf,
    /// The file named with `--rules`, which takes the project file's place.
    pub named: Option<PathBuf>,
}

/// What only the constraints files may set.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// No session may fall back to shims.
    pub require_kernel: bool,
    /// Gets each new request as JSON on its input.
    pub notify: Option<Vec<String>>,
    /// Inside tmux, `run` opens the console in a pane.
    pub console_pane: bool,
    pub undo: Limits,
}

/// What is judged.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    /// None for a file call, which only rules without conditions on the command can match.
    pub command: Option<&'a Command>,
    /// `Reading::words`.
    pub words: Option<&'a [String]>,
    pub effects: &'a [Effect],
    pub door: Door,
}

pub struct Policy {
    pub settings: Settings,
    pub globs: Globs,
    /// What a session says at its start, such as that an `allow` waits for trust.
    pub notices: Vec<String>,
}

impl Policy {
    /// A broken file is a `UsageError`.
    pub fn load(_sources: &Sources) -> Result<Self> {
        Ok(Self { settings: Settings::default(), globs: Globs::default(), notices: Vec::new() })
    }

    /// Whether a rules file or the trust in one has changed since loading. A few `stat` calls.
    pub fn is_stale(&self) -> bool {
        false
    }

    /// The policy for a running session after a change: tighter at once, looser only once trusted.
    pub fn reload(&self, sources: &Sources) -> Result<Self> {
        Self::load(sources)
    }

    /// Whether any rule could match a command of this program. Asked at every exec.
    pub fn concerns(&self, _program: &str) -> bool {
        false
    }

    /// The names and globs of the programs that rules name.
    pub fn programs(&self) -> Vec<String> {
        Vec::new()
    }

    /// The one place where a verdict is made.
    pub fn judge(&self, case: Case) -> Verdict {
        let strictest = case.effects.iter().max_by_key(|effect| effect.need).filter(|effect| effect.need >= Need::Save);
        let rule = strictest.map(|Effect { kind, .. }| RuleRef {
            id: kind.id.into(),
            layer: Layer::BuiltIn,
            class: kind.class,
            reason: kind.reason.into(),
        });
        Verdict { rule, needs: case.effects.iter().map(|effect| effect.need).collect(), ..Verdict::default() }
    }
}

impl Sources {
    /// Finds the project that a folder belongs to.
    pub fn find(dirs: &Dirs, folder: &Path, named: Option<&Path>) -> Self {
        let folder = crate::sys::path::resolve_through(folder);
        let home = crate::sys::path::resolve_through(&dirs.home);
        let candidates = || folder.ancestors().take_while(|above| !home.starts_with(above));
        let holding = |name: &str| candidates().find(|above| above.join(name).exists());
        let project = holding(".askfirst").or_else(|| holding(".git")).or_else(|| candidates().next());
        // The home folder is never a project; nothing lies below this stand-in.
        let project = project.map_or_else(|| PathBuf::from("/dev/null"), Path::to_owned);
        Self { dirs: dirs.clone(), named: named.map(|named| folder.join(named)), folder, project }
    }
}
