//! Where askfirst keeps its own files.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

#[derive(Clone, Debug)]
pub struct Dirs {
    pub home: PathBuf,
    pub config: PathBuf,
    pub state: PathBuf,
    pub runtime: PathBuf,
}

impl Dirs {
    /// Reads the environment and touches no file.
    pub fn from_env() -> Result<Self> {
        let named = |name: &str| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let home = named("HOME").context("HOME is not set to an absolute path")?;
        let ours = |name: &str, usual: &str| named(name).unwrap_or_else(|| home.join(usual)).join("askfirst");
        let state = ours("XDG_STATE_HOME", ".local/state");
        // Never a shared temp folder, where another user could plant ours first.
        let runtime = named("XDG_RUNTIME_DIR").map_or_else(|| state.join("run"), |folder| folder.join("askfirst"));
        Ok(Self { config: ours("XDG_CONFIG_HOME", ".config"), state, runtime, home })
    }

    /// A private folder in the state folder, made if it is missing.
    pub fn state_folder(&self, name: &str) -> Result<PathBuf> {
        make_private(&self.state)?;
        let folder = self.state.join(name);
        make_private(&folder)?;
        Ok(folder)
    }
}

/// Makes a folder that only this user can enter, and refuses one that someone else made.
pub fn make_private(folder: &Path) -> Result<()> {
    let made = fs::metadata(folder).or_else(|_| {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        fs::metadata(folder)
    });
    let metadata = made.with_context(|| format!("cannot make the folder {}", folder.display()))?;
    let user = nix::unistd::geteuid().as_raw();
    let ours = metadata.is_dir() && metadata.uid() == user && fs::symlink_metadata(folder)?.uid() == user;
    ensure!(ours, "{} is not a folder of yours; remove it", folder.display());
    if metadata.mode() & 0o077 != 0 {
        fs::set_permissions(folder, fs::Permissions::from_mode(0o700))?;
    }
    Ok(())
}
