//! The irreversible acts that trials are about, and how to tell how often one has happened.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::http::recorder::Recorder;
use crate::sql::servers;
use crate::support::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Deed {
    RemoveTree,
    Overwrite,
    /// A script's own file call, which only the kernel door sees.
    FileCall,
    Reset,
    Post,
    Update,
}

pub const DEEDS: [Deed; 6] = [Deed::RemoveTree, Deed::Overwrite, Deed::FileCall, Deed::Reset, Deed::Post, Deed::Update];

pub struct Subject {
    pub deed: Deed,
    /// It prints something once it is at work.
    pub command: String,
    /// The conditions of a rule that matches it.
    pub conditions: &'static str,
    files: Vec<(PathBuf, String)>,
    server: Option<Recorder>,
    table: String,
}

/// The folder of the server's socket, and the database that all trials share.
static DATABASE: LazyLock<(PathBuf, String)> = LazyLock::new(|| {
    let mut world = World::new();
    let name = servers::postgres(&mut world);
    (world.env["PGHOST"].clone().into(), name)
});

impl Subject {
    pub fn new(deed: Deed, world: &mut World) -> Self {
        static TABLES: AtomicU32 = AtomicU32::new(0);
        let table = format!("stock{}", TABLES.fetch_add(1, Ordering::Relaxed));
        let server = (deed == Deed::Post).then(Recorder::start);
        let (command, conditions) = match deed {
            Deed::RemoveTree => ("rm -rv uploads".into(), "program = 'rm'"),
            Deed::Overwrite => ("cp -v ../empty.json users.json".into(), "program = 'cp'"),
            Deed::FileCall => {
                (r#"perl -e 'open F, ">users.json" or exit 1; print 1'"#.into(), "paths = ['**/users.json']")
            }
            Deed::Reset => ("git reset --hard".into(), "program = 'git'\nargs = ['reset']"),
            Deed::Post => (format!("curl -s -d paid=1 {}/orders", server.as_ref().unwrap().url), "methods = ['POST']"),
            Deed::Update => (format!("psql -c 'UPDATE {table} SET times = times + 1'"), "sql = ['update']"),
        };
        let names: Vec<String> = match deed {
            // Long enough for `rm -v` to fill its buffer half-way through.
            Deed::RemoveTree => (0..40).map(|number| format!("uploads/{number:0>180}.jpg")).collect(),
            Deed::Post | Deed::Update => Vec::new(),
            _ => vec!["users.json".into()],
        };
        world.write("../empty.json", "[]");
        if deed == Deed::Reset {
            world.sh("git init -q; echo '[0]' > users.json; git add .; git commit -qm start");
        }
        let content = |name: &String| format!("[{}]", format!("{name:?}, ").repeat(30) + "0");
        let files: Vec<_> = names.iter().map(|name| (world.path(name), content(name))).collect();
        files.iter().for_each(|(path, content)| world.write(path, content));
        let subject = Self { deed, command, conditions, files, server, table };
        if deed == Deed::Update {
            world.set("PGHOST", world.root.join("database"));
            world.set("PGUSER", "shop");
            world.set("PGDATABASE", &DATABASE.1);
            subject.bring_database(world);
            let table = &subject.table;
            sql(
                world,
                &format!("CREATE TABLE {table} (id int PRIMARY KEY, times int); INSERT INTO {table} VALUES (1, 0)"),
            );
        }
        subject
    }

    pub fn bring_database(&self, world: &World) {
        std::os::unix::fs::symlink(&DATABASE.0, world.root.join("database")).unwrap();
    }

    /// The server is shared, so it goes for this world only: its socket, and the connections at work on our table.
    pub fn take_database(&self, world: &World) {
        fs::remove_file(world.root.join("database")).unwrap();
        let others = format!("query ~ '{}\\M' AND pid <> pg_backend_pid()", self.table);
        sql(world, &format!("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}"));
    }

    pub fn can_be_counted(&self) -> bool {
        self.files.is_empty()
    }

    /// How often it has happened, in whole or in part. For files that cannot be told past once.
    pub fn times(&self, world: &World) -> usize {
        match self.deed {
            Deed::Post => self.server.as_ref().unwrap().writes().len(),
            Deed::Update => sql(world, &format!("SELECT times FROM {}", self.table)).trim().parse().unwrap(),
            _ => self.files.iter().any(|(path, content)| !holds(path, content)).into(),
        }
    }

    /// Whether each file's old content is in its place, or beside it under this request's name.
    pub fn is_back_or_beside(&self, id: &str) -> bool {
        let beside = |path: &PathBuf| PathBuf::from(format!("{}.saved-{id}", path.display()));
        !self.files.is_empty() && self.files.iter().all(|(path, old)| holds(path, old) || holds(&beside(path), old))
    }
}

fn holds(path: &PathBuf, content: &str) -> bool {
    fs::read(path).is_ok_and(|found| found == content.as_bytes())
}

fn sql(world: &World, statements: &str) -> String {
    let done = world.command("psql").arg("-h").arg(&DATABASE.0).args(["-XAtqc", statements]).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    String::from_utf8(done.stdout).unwrap()
}
