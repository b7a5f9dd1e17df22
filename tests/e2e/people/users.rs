//! Another user can neither read nor answer requests, nor plant our folders.
//!
//! Only root can be two users. Anyone else checks the modes and owners that keep others out.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;

use nix::unistd::{User, geteuid};

use crate::faults::levers::state_folder;
use crate::support::{BINARY, DOORS, Done, Running, World, eventually};

struct Machine {
    world: World,
    /// None unless the tests run as root.
    users: Option<[User; 2]>,
}

const OWNER: usize = 0;
const OTHER: usize = 1;

impl Machine {
    /// The home folder is open to all, and so is what the owner makes, so only askfirst's own care counts.
    fn new() -> Self {
        let world = World::new();
        let users =
            geteuid().is_root().then(|| ["nobody", "daemon"].map(|name| User::from_name(name).unwrap().unwrap()));
        // The build folder may be closed to them.
        let binary = world.root.join("bin/askfirst");
        fs::remove_file(&binary).unwrap();
        world.sh(&format!("ln '{BINARY}' ../../bin/askfirst || cp '{BINARY}' ../../bin/askfirst"));
        world.write("users.json", "[1]");
        world.write("orders.json", "[1]");
        world.write("../bait/of-the-owner", "");
        if let Some([owner, _]) = &users {
            world.sh(&format!("chown -R {} $HOME", owner.uid));
        }
        for (folder, mode) in [("", 0o755), ("run", 0o1777), ("tmp", 0o1777)] {
            fs::set_permissions(world.root.join(folder), fs::Permissions::from_mode(mode)).unwrap();
        }
        Self { world, users }
    }

    fn start(&self, who: usize, line: &str) -> Running {
        let mut command = self.world.command("bash");
        if let Some(users) = &self.users {
            command.uid(users[who].uid.as_raw()).gid(users[who].gid.as_raw());
        }
        Running::start(command.args(["-c", &format!("umask 0; {line}")]))
    }

    fn run(&self, who: usize, line: &str) -> Done {
        self.start(who, line).finish()
    }

    fn request(&self, file: &str) -> String {
        let id = |listed: String| Some(listed.lines().find(|line| line.contains(file))?.split(' ').next()?.to_owned());
        eventually("a request", || id(self.run(OWNER, "askfirst pending").stdout))
    }
}

#[test]
fn another_user_can_neither_read_nor_answer() {
    for flag in DOORS.iter().map(|door| if *door == crate::support::Door::Shims { "--shims" } else { "" }) {
        let machine = Machine::new();
        let world = &machine.world;
        let session = machine.start(OWNER, &format!("askfirst run {flag} -- sh -c 'rm orders.json; rm users.json'"));
        let saved = machine.request("orders.json");
        machine.run(OWNER, &format!("askfirst approve {saved}")).succeeded();
        let id = machine.request("users.json");

        let owner = fs::metadata(&world.home).unwrap().uid();
        for folder in [state_folder(world), world.root.join("run/askfirst")] {
            let found = fs::symlink_metadata(&folder).unwrap();
            assert_eq!((found.is_dir(), found.mode() & 0o7777, found.uid()), (true, 0o700, owner), "{folder:?}");
        }
        assert_eq!(fs::metadata(state_folder(world).join("log.jsonl")).unwrap().mode() & 0o777, 0o600);
        if machine.users.is_some() {
            let call = format!(
                r#"{{"v":1,"call":"list"}}\n{{"v":1,"call":"answer","id":"{id}","version":1,"answer":"once"}}\n"#
            );
            let speak = "$s = IO::Socket::UNIX->new(shift) or die; print STDERR qq(connected); print $s <STDIN>; shutdown $s, 1; print <$s>";
            let socket = world.sh("echo -n $XDG_RUNTIME_DIR/askfirst/*/socket");
            let tries = format!(
                "askfirst pending; askfirst log; askfirst undo; askfirst brief; askfirst show {id}; askfirst approve {id}
                 askfirst deny {id}; askfirst undo --yes {saved}; cat ~/.local/state/askfirst/log.jsonl
                 printf '{call}' | perl -MIO::Socket::UNIX -e '{speak}' {socket}"
            );
            let closed = machine.run(OTHER, &tries);
            // The supervisor goes by who is calling, even where a careless `chmod` has opened the way.
            world.sh("chmod -R a+rwX $XDG_RUNTIME_DIR/askfirst");
            let open = machine.run(OTHER, &tries);
            assert!(!closed.stderr.contains("connected") && open.stderr.contains("connected"), "{closed:?} {open:?}");
            let learnt = format!("{closed:?}{open:?}");
            assert!(!learnt.contains("users.json") && !learnt.contains("orders.json"), "{learnt}");
        }
        machine.run(OWNER, &format!("askfirst deny {id}")).succeeded();
        session.finish().says("a person denied");
        assert!(world.exists("users.json") && !world.exists("orders.json"));
    }
}

#[test]
fn a_folder_that_was_there_first_is_made_private_or_refused() {
    for (variable, planted) in [
        ("XDG_RUNTIME_DIR", "mkdir"),
        ("XDG_STATE_HOME", "mkdir"),
        ("XDG_RUNTIME_DIR", "ln -s ~/bait"),
        ("XDG_STATE_HOME", "ln -s ~/bait"),
    ] {
        let mut machine = Machine::new();
        let shared = machine.world.root.join("tmp");
        machine.world.set(variable, &shared);
        machine.run(OTHER, &format!("{planted} $TMPDIR/askfirst")).succeeded();
        let done = machine.run(OWNER, "askfirst run -- touch ran");
        if machine.users.is_some() {
            assert_eq!(
                (done.status, machine.world.exists("ran")),
                (Some(125), false),
                "{variable} {planted}: {done:?}"
            );
            done.says("tmp/askfirst");
            assert!(!["sessions", "log.jsonl"].iter().any(|name| shared.join("askfirst").join(name).exists()));
        } else {
            done.succeeded();
            assert_eq!(fs::metadata(shared.join("askfirst")).unwrap().mode() & 0o777, 0o700);
        }
    }
}

#[test]
fn undo_takes_nothing_from_a_store_that_another_user_made() {
    let mut machine = Machine::new();
    machine.world.set("XDG_STATE_HOME", machine.world.root.join("tmp"));
    let label = r#"{"version":1,"id":"k7f","time":"2027-01-02T10:00:00Z","session":"s","project":"/none","command":"rm","promised":true}"#;
    let was = r#"{"mode":33188,"user":0,"group":0,"size":4,"modified":0}"#;
    let file = format!(r#"{{"file":{{"path":{:?},"was":{was},"copy":0}}}}"#, machine.world.path("planted"));
    let plant = format!(
        r#"mkdir -p $TMPDIR/askfirst/saved/k7f; cd $_; echo bad > 0; printf '%s\n' '{label}' '{file}' '"commit"' > journal.jsonl"#
    );
    machine.run(OTHER, &plant).succeeded();
    let done = machine.run(OWNER, "askfirst undo --yes k7f");
    // Where there is one user, the store is their own, and this shows that the entry is a valid one.
    assert_eq!(machine.world.exists("planted"), machine.users.is_none(), "{done:?}");
}
