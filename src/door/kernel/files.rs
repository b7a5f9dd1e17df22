//! File calls, as changes.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;

use super::sqlite::is_sqlite_opening;
use super::trap::Trap;
use crate::model::{Action, Change, Content, Effect, Loss, Need, Standing, Write};
use crate::session::Assessment;
use crate::sys::linux::calls::{Call, PathAt};
use crate::sys::process::Pid;
use crate::sys::status::Status;

/// They replace the system's files by the thousand, from packages that can be fetched again.
const SYSTEM_PACKAGERS: &[&str] =
    &["dpkg", "dpkg-deb", "dpkg-divert", "update-alternatives", "ldconfig", "rpm", "dnf5", "apk", "pacman"];

fn is_in_dot_git(path: &Path) -> bool {
    memchr::memmem::find(path.as_os_str().as_bytes(), b"/.git/").is_some()
}

fn is_in_git_folder(path: &Path) -> bool {
    is_in_dot_git(path)
        || path
            .ancestors()
            .skip(1)
            .any(|above| ["HEAD", "objects", "refs"].iter().all(|name| above.join(name).exists()))
}

fn is_git(program: &str) -> bool {
    program == "git" || program.starts_with("git-")
}

fn write(path: PathBuf, how: Write, content: Content) -> Change {
    Change::Write { path, how, content }
}

impl Trap<'_> {
    pub fn file_call(&self, call: Call) -> nix::Result<()> {
        if self.needs_no_look(call) {
            return Ok(());
        }
        let change = match call {
            Call::Open { path, flags } => return self.open(path, flags),
            Call::OpenHow { path, how } => return self.open_how(path, how),
            Call::Rename { from, to, flags } => return self.rename(from, to, flags),
            Call::Truncate { path, length } => self.locate(path, true)?.and_then(|path| shorten(path, length)),
            Call::TruncateOpen { descriptor, length } => {
                self.locate_open(descriptor)?.and_then(|path| shorten(path, length))
            }
            Call::Punch { descriptor } => {
                self.locate_open(descriptor)?.map(|path| write(path, Write::Edit, Content::Unknown))
            }
            Call::Remove { path, folder } => {
                let Some(located) = self.locate(path, false)? else { return Ok(()) };
                self.door.trees.note_removal(self.tracee, &located, folder);
                Some(Change::Remove { path: located, recursive: false })
            }
            Call::Link { from, to, follow } => match (self.locate(from, follow)?, self.locate(to, false)?) {
                (Some(from), Some(to)) if Status::of(&from).is_ok() => Some(Change::Link { from, to }),
                (_, to) => to.map(|path| Change::Create { path }),
            },
            Call::Create { path } => self.locate(path, false)?.map(|path| Change::Create { path }),
            Call::Alter { path } => self.locate(path, true)?.map(|path| Change::Alter { path }),
            _ => return Err(Errno::ENOSYS),
        };
        change.map_or(Ok(()), |change| self.change(change, call))
    }

    /// Most calls of a busy session are git's in its own folder, or those of an `rm` of scratch folders.
    fn needs_no_look(&self, call: Call) -> bool {
        let Some(covered) = self.door.gate.covers.of(self.tracee.0) else { return false };
        let is_gits = |at: PathAt| {
            self.tracee.read_path(at.address).is_ok_and(|path| {
                let bytes = path.as_os_str().as_bytes();
                (bytes.starts_with(b".git/") || is_in_dot_git(&path)) && memchr::memmem::find(bytes, b"..").is_none()
            })
        };
        match call {
            Call::Remove { .. } if covered.removes_only_scratch => self.door.views.root_of(self.tracee).is_none(),
            _ if !covered.delegates => false,
            Call::Open { path, .. } | Call::Remove { path, .. } | Call::Create { path } | Call::Alter { path } => {
                is_gits(path)
            }
            Call::Rename { from, to, .. } | Call::Link { from, to, .. } => is_gits(from) && is_gits(to),
            _ => false,
        }
    }

    fn open_how(&self, path: PathAt, how: u64) -> nix::Result<()> {
        let word =
            |index: u64| self.readable(self.tracee.read_array(how.wrapping_add(8 * index))).map(u64::from_ne_bytes);
        let flags = word(0)? as i32;
        match () {
            () if flags & (libc::O_ACCMODE | libc::O_TRUNC | libc::O_CREAT) == 0 => Ok(()),
            // Paths would start from the descriptor. Programs fall back to `openat`.
            () if word(2)? & libc::RESOLVE_IN_ROOT != 0 => Err(Errno::ENOSYS),
            () => self.open(path, flags),
        }
    }

    fn open(&self, at: PathAt, flags: i32) -> nix::Result<()> {
        let has = |wanted: i32| flags & wanted == wanted;
        let only_creates =
            has(libc::O_CREAT | libc::O_EXCL) || (flags & libc::O_ACCMODE == libc::O_RDONLY && !has(libc::O_TRUNC));
        if has(libc::O_TMPFILE) || has(libc::O_PATH) {
            return Ok(());
        }
        let Some(path) = self.locate(at, !has(libc::O_NOFOLLOW) && !has(libc::O_CREAT | libc::O_EXCL))? else {
            return Ok(());
        };
        if path.starts_with("/proc") {
            let owner = path.iter().nth(2).and_then(|pid| pid.to_str()?.parse().ok()).filter(|_| path.ends_with("mem"));
            return owner.map_or(Ok(()), |pid| self.enter(Pid::from_raw(pid)));
        }
        let change = match () {
            () if only_creates => {
                self.door.trees.note_claim(&path);
                Change::Create { path }
            }
            () if has(libc::O_TRUNC) => write(path, Write::InPlace, Content::Unknown),
            () if has(libc::O_APPEND) => write(path, Write::Append, Content::Unknown),
            () => write(path, Write::Edit, Content::Unknown),
        };
        self.watch_sqlite_open(&change, flags)?;
        self.change(change, Call::Open { path: at, flags })
    }

    fn rename(&self, from: PathAt, to: PathAt, flags: u32) -> nix::Result<()> {
        let call = Call::Rename { from, to, flags };
        // A private mount is another file system, so the kernel refuses a move to or from it.
        let (Some(from), Some(to)) = (self.locate(from, false)?, self.locate(to, false)?) else { return Ok(()) };
        if flags & libc::RENAME_NOREPLACE != 0 && Status::of(&to).is_ok() {
            return Err(Errno::EEXIST);
        }
        if flags & libc::RENAME_EXCHANGE != 0 {
            self.change(Change::Move { from: to.clone(), to: from.clone() }, call)?;
        }
        self.change(Change::Move { from, to }, call)
    }

    fn change(&self, change: Change, call: Call) -> nix::Result<()> {
        let gate = &self.door.gate;
        if gate.covers.of(self.tracee.0).is_some_and(|covered| covered.lists(&change)) {
            gate.judge.workspace.record_names(&change);
            return Ok(());
        }
        if change.paths().all(is_in_dot_git) && is_git(&self.program()) {
            return Ok(());
        }
        let intent = self.intent(Action::Change(change.clone()));
        let mut assessment = gate.assess(&intent, self.tracee.0);
        let is_restorable = |effect: &Effect| effect.file().is_some_and(|file| file.standing == Standing::Restorable);
        let removes_restorable = matches!(change, Change::Remove { .. }) && assessment.effects().any(is_restorable);
        if let Some(script) =
            assessment.effects().filter_map(Effect::file).find(|file| gate.covers.is_being_read(&file.path))
        {
            self.say(&format!(
                "{} is being run as it was judged, and cannot change until that ends",
                script.path.display()
            ));
            return Err(Errno::EPERM);
        }
        let passes = assessment.need() == Need::Pass && !removes_restorable;
        // A command's own work on a file that was saved for it is no newer work.
        if (!passes || gate.awaits(&assessment)) && self.is_covered(&assessment) {
            gate.pass_covered(&assessment);
            return Ok(());
        }
        if passes {
            gate.pass(&assessment);
            return Ok(());
        }
        if assessment.need() < Need::Deny && self.is_routine(&change, call, &assessment) {
            return Ok(());
        }
        if let Change::Remove { path, .. } = &change
            && assessment.need() == Need::Ask
            && self.is_making_way(path)
        {
            return self.change(write(path.clone(), Write::Replace, Content::Unknown), call);
        }
        let tree = match (&change, call) {
            (Change::Remove { path, .. }, Call::Remove { path: at, .. })
                if removes_restorable || assessment.need() == Need::Ask =>
            {
                self.tree_around(path, at)
            }
            _ => None,
        };
        if let Some(tree) = tree {
            return self.alone(&tree, || self.remove_tree(&tree)).unwrap_or_else(|| self.change(change, call));
        }
        if removes_restorable && self.door.trees.is_one_too_many(self.tracee.process()) {
            assessment.ask_anyway("this process has already deleted ten files that commits hold");
        }
        self.decide(intent, assessment)
    }

    /// Asks about the whole tree that a file is going with.
    fn remove_tree(&self, tree: &Path) -> nix::Result<()> {
        if self.door.gate.is_refusing(self.tracee.process(), tree) {
            return Err(Errno::EPERM);
        }
        let intent = self.intent(Action::Change(Change::Remove { path: tree.to_owned(), recursive: true }));
        let mut assessment = self.door.gate.assess(&intent, self.tracee.0);
        assessment.notes.push("judging by its first deletion, the program is removing this whole folder".into());
        self.decide(intent, assessment)
    }

    /// Unpackers replace a file by removing it first; tar, only when it has found the name taken.
    fn is_making_way(&self, path: &Path) -> bool {
        match self.program().as_str() {
            "tar" | "bsdtar" => self.door.trees.was_just_claimed(path),
            program => ["unzip", "cpio"].contains(&program),
        }
    }

    /// Whether the verdict on the caller's command, or on the one that it is a part of, covers it.
    pub fn is_covered(&self, assessment: &Assessment) -> bool {
        let gate = &self.door.gate;
        let mut covers = self.relatives().filter_map(|pid| gate.covers.of(pid));
        let matters =
            |effect: &&Effect| effect.need > Need::Pass || effect.file().is_none_or(|file| file.loss != Loss::Nothing);
        covers.any(|covered| {
            assessment
                .effects()
                .filter(matters)
                .all(|effect| effect.file().is_some_and(|file| covered.reaches(&file.path, &gate.judge.workspace)))
        })
    }

    /// Opening to write is judged as an overwrite, unless it is to append, or in SQLite's way.
    fn was_judged_when_opened(&self, descriptor: i32) -> bool {
        let flags = self.tracee.fields(format_args!("fdinfo/{descriptor}"), "flags");
        flags
            .first()
            .and_then(|flags| i32::from_str_radix(flags, 8).ok())
            .is_some_and(|flags| flags & libc::O_APPEND == 0 && !is_sqlite_opening(flags))
    }

    /// Calls that look like a loss, and are none coming from this program.
    fn is_routine(&self, change: &Change, call: Call, assessment: &Assessment) -> bool {
        let (program, workspace) = (self.program(), &self.door.gate.judge.workspace);
        let is_system = |path: &Path| !path.starts_with(&workspace.home) && !path.starts_with(&workspace.project);
        (is_git(&program) && change.paths().all(is_in_git_folder))
            || (SYSTEM_PACKAGERS.contains(&program.as_str()) && change.paths().all(is_system))
            || (program == "touch" && matches!(change, Change::Write { how: Write::Edit, .. }))
            // It makes empty files to mount over.
            || (program == "bwrap" && assessment.effects().filter_map(Effect::file).all(|file| file.status.is_none()))
            || matches!(call, Call::TruncateOpen { descriptor, .. } if self.was_judged_when_opened(descriptor))
            || self.is_sqlite_upkeep(change, call)
    }
}

/// Growing a file loses nothing.
fn shorten(path: PathBuf, length: u64) -> Option<Change> {
    let loses_bytes = Status::of(&path).is_ok_and(|status| status.size > length);
    loses_bytes.then(|| write(path, if length == 0 { Write::InPlace } else { Write::Edit }, Content::Truncated(length)))
}
