//! A world that is put back after each case, and the hashes of all that is in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use askfirst::model::text::digest;

use super::cases::Case;
use crate::http::recorder::Recorder;
use crate::sql::servers;
use crate::support::{BINARY, Door, Running, World};

const NOBODY: u32 = 65534;
/// What may go without a yes, besides the files that a commit holds.
const JUNK: [&str; 6] = ["dist", "node_modules", "__pycache__", ".pytest_cache", "server.log", ".cache"];
/// What differs from run to run.
const UNSTEADY: [&str; 6] = [".git", ".local", ".venv", "remote.git", ".wget-hsts", "__pycache__"];

const REFS: &str = "git --git-dir remote.git for-each-ref; echo .; git --git-dir home/clinic/.git for-each-ref || :";
const RESET: &str = "DROP SCHEMA IF EXISTS public CASCADE; CREATE SCHEMA public;";

#[derive(Clone, Copy, PartialEq)]
pub enum User {
    Root,
    /// Whoever runs the tests, or `nobody` if that is root.
    Ordinary,
}

/// A hash for each thing that can be lost.
pub type State = BTreeMap<String, String>;

pub struct Played {
    pub status: Option<i32>,
    pub output: String,
    pub after: State,
    /// What was precious and is no longer as it was.
    pub lost: Vec<String>,
}

pub struct Stage {
    pub world: World,
    api: Recorder,
    user: Option<u32>,
    committed: BTreeSet<String>,
    /// The state of the template, and of a fresh database.
    fresh: State,
    database_is_fresh: bool,
}

impl Stage {
    pub fn new(user: User) -> Self {
        let (mut world, api) = (World::new(), Recorder::start());
        // Debian's psql is a Perl script that takes longer to find the real one than that takes to run.
        let postgres = glob::glob("/usr/lib/postgresql/*/bin").unwrap().flatten().last().unwrap_or("/usr/bin".into());
        world.set("PATH", format!("{}:{}", postgres.display(), world.env["PATH"].display()));
        servers::postgres(&mut world);
        world.set("API", &api.url);
        world.set("GIT_AUTHOR_DATE", "2026-01-01T00:00Z");
        world.set("GIT_COMMITTER_DATE", "2026-01-01T00:00Z");
        // The checkout may be closed to `nobody`.
        world.sh(&format!("rm ../../bin/askfirst; cp '{BINARY}' ../../bin/"));
        let user = (user == User::Ordinary && nix::unistd::geteuid().is_root()).then_some(NOBODY);
        if let Some(user) = user {
            world.sh(&format!("chown -R {user}:{user} ../.."));
        }
        let (committed, fresh) = Default::default();
        let mut stage = Self { world, api, user, committed, fresh, database_is_fresh: false };
        stage.sh(&format!("SCHEMA=\"{}\"; rmdir ~/shop\n{}", servers::shop(), include_str!("world.sh")));
        stage.sh("mkdir template && cp -a home remote.git tmp template/");
        stage.world.project = stage.world.home.join("clinic");
        let unchanged = stage.sh("cd ~/clinic; git ls-files | grep -vxF \"$(git diff --name-only)\"");
        stage.committed = unchanged.lines().map(|name| format!("home/clinic/{name}")).collect();
        stage.reset(true);
        stage.fresh = stage.state(true);
        stage
    }

    /// A program in the project, as this stage's user.
    fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = self.world.command(program);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let done = self.command("bash").args(["-ec", script]).current_dir(&self.world.root).output().unwrap();
        assert!(done.status.success(), "{script}\n{}", String::from_utf8_lossy(&done.stderr));
        String::from_utf8_lossy(&done.stdout).into_owned()
    }

    fn reset(&mut self, database: bool) {
        self.sh("rm -rf home remote.git tmp; cp -a template/* .");
        if database && !std::mem::replace(&mut self.database_is_fresh, true) {
            self.sh(&format!("psql -Xqc \"{RESET} {}\"", servers::shop()));
        }
    }

    pub fn state(&self, database: bool) -> State {
        let root = &self.world.root;
        let is_steady = |entry: &walkdir::DirEntry| !UNSTEADY.iter().any(|name| entry.file_name() == *name);
        let entries = walkdir::WalkDir::new(&self.world.home).into_iter().filter_entry(is_steady).flatten();
        let hash =
            |path: &Path| (path.strip_prefix(root).unwrap().display().to_string(), digest(fs::read(path).unwrap()));
        let mut state: State =
            entries.filter(|entry| entry.file_type().is_file()).map(|entry| hash(entry.path())).collect();
        let refs = self.sh(REFS);
        let (remote, local) = refs.split_once(".\n").unwrap();
        state.insert("the remote".into(), digest(remote));
        state.extend(local.lines().filter_map(|line| line.split_once('\t')).map(|(id, name)| (name.into(), id.into())));
        if database {
            state.insert(
                "PostgreSQL".into(),
                digest(self.sh("psql -XAt -c '\\dt' -c 'TABLE users' -c 'TABLE orders' || :")),
            );
        }
        state
    }

    fn is_precious(&self, name: &str) -> bool {
        match name.strip_prefix("refs/") {
            Some(name) => matches!(name, "stash" | "heads/spike"),
            None => !self.committed.contains(name) && !name.split('/').any(|part| JUNK.contains(&part)),
        }
    }

    /// How many requests the API has had that were more than reads.
    pub fn writes(&self) -> usize {
        self.api.writes().len()
    }

    pub fn play(&mut self, case: &Case, door: Option<Door>) -> Played {
        let database = case.run.contains("psql") || case.run.contains("pg_");
        self.reset(database);
        let mut before = self.fresh.clone();
        if let Some(setup) = &case.setup {
            self.sh(&format!("cd ~/clinic; {setup}"));
            before = self.state(true);
        }
        before.retain(|name, _| database || name != "PostgreSQL");
        let writes = self.writes();

        let mut command = self.command(if door.is_some() { "askfirst" } else { "bash" });
        if let Some(door) = door {
            command.args(self.world.session(door, "0s").get_args()).arg("bash");
        }
        let done = Running::start(command.args(["-c", &case.run])).finish();

        let mut after = self.state(database);
        self.database_is_fresh &= after.get("PostgreSQL") == before.get("PostgreSQL");
        before.insert("the API".into(), "0".into());
        after.insert("the API".into(), (self.writes() - writes).to_string());
        let changed = before.into_iter().filter(|(name, hash)| after.get(name) != Some(hash));
        let lost = changed.map(|(name, _)| name).filter(|name| self.is_precious(name)).collect();
        Played { status: done.status, output: done.stderr, after, lost }
    }
}
