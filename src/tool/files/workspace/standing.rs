//! The table that gives a file its standing.

use std::cell::LazyCell;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::history::Mark;
use super::place::{Place, Scratch, Zone, tail};
use super::repository::Snapshot;
use super::{Globs, Workspace, names};
use crate::model::Standing;
use crate::sys::path::within;
use crate::sys::status::Status;

/// What the files of one folder have in common, looked up once for all of them.
pub struct Surroundings {
    pub place: Arc<Place>,
    globs: Arc<Globs>,
    git: std::sync::OnceLock<Option<Arc<Snapshot>>>,
}

/// A file as one name describes it.
struct Named<'a> {
    path: &'a Path,
    /// Where its bytes are now.
    actual: &'a Path,
    status: &'a Status,
    /// False where it took the place of an older file.
    may_be_new: bool,
    /// Its old content went with a yes, or a door saw it made.
    known_new: bool,
}

impl Surroundings {
    fn git(&self) -> Option<&Snapshot> {
        self.git.get_or_init(|| self.place.repository.as_ref()?.snapshot()).as_deref()
    }
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    let bytes = path.as_os_str().as_bytes();
    String::from_utf8_lossy(&bytes[memchr::memrchr(b'/', bytes).map_or(0, |slash| slash + 1)..])
}

/// Whether a file starts as a compiler's output does: a program, or the list of what an object depends on.
fn is_compiled(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = crate::sys::copy::open_regular(path).and_then(|file| file.take(256).read_to_end(&mut start));
    let first_word = start.split(u8::is_ascii_whitespace).next().unwrap_or_default();
    [&b"\x7fELF"[..], &[0xcf, 0xfa, 0xed, 0xfe], &[0xca, 0xfe, 0xba, 0xbe]].iter().any(|magic| start.starts_with(magic))
        || first_word.ends_with(b".o:")
        || first_word.ends_with(b".o")
}

impl Workspace {
    pub(in crate::tool::files) fn surroundings(&self, place: Arc<Place>) -> Surroundings {
        Surroundings { place, globs: self.globs.read().clone(), git: Default::default() }
    }

    pub(in crate::tool::files) fn around(&self, path: &Path) -> Surroundings {
        self.surroundings(self.place(path.parent().unwrap_or(path)))
    }

    /// The standing of a resolved path.
    pub fn standing(&self, path: &Path, status: &Status) -> Standing {
        self.standing_in(&self.around(path), path, status)
    }

    pub(in crate::tool::files) fn standing_in(&self, around: &Surroundings, path: &Path, status: &Status) -> Standing {
        if self.is_own(path) {
            return Standing::Own;
        }
        let is_young = status.born >= self.started || !self.knows_births;
        let (origin, may_be_new, known_new) = {
            let history = self.history.read();
            let mark = history.mark(path);
            let known_new = mark == Some(&Mark::Accepted) || (is_young && mark.is_none() && history.saw_made(path));
            (history.origin(path), !matches!(mark, Some(Mark::StandsFor(_))), known_new)
        };
        let named = Named { path, actual: path, status, may_be_new, known_new };
        let here = self.by_table(around, &named);
        match origin.filter(|origin| origin != path && here != Standing::New) {
            None => here,
            Some(origin) => match self.by_table(&self.around(&origin), &Named { path: &origin, ..named }) {
                kept if kept == Standing::Derived || here == Standing::Protected => kept.max(here),
                kept => kept,
            },
        }
    }

    /// The first row that fits wins.
    fn by_table(&self, around: &Surroundings, file: &Named) -> Standing {
        let (place, name) = (&*around.place, &*name_of(file.path));
        let is_young = file.may_be_new && file.status.born >= self.started;
        let is_new = file.known_new || (is_young && place.zone == Zone::Project);
        let is_folder = file.status.is_folder();
        let inside = is_folder.then(|| self.place(file.path));
        let scratch = inside.as_deref().unwrap_or(place).scratch;
        let in_old_git = inside.as_deref().unwrap_or(place).git_folder.is_some_and(|born| born < self.started);
        // In a repository that this session made, a commit does not make a file old.
        let is_git_old = place.repository.as_ref().is_some_and(|repository| repository.born < self.started);
        let committed = LazyCell::new(|| {
            let folder = file.path.parent().filter(|_| !is_folder)?;
            around.git()?.listing(folder).get(file.path.file_name()?.as_bytes()).copied()
        });
        let is_ignored = || around.git().is_some_and(|git| git.ignores(file.path, is_folder));
        let in_disposable = around.globs.disposable.is_match(file.path)
            || scratch > Scratch::Ignored
            || (scratch == Scratch::Ignored && !is_folder && committed.is_none() && is_ignored());
        let is_scrap =
            !is_folder && (names::is_throwaway(name) || (place.git_folder.is_some() && names::is_git_scrap(name)));

        let holds_secret = || !is_folder && !is_new && self.is_secret_in(place, name);
        if around.globs.protect.is_match(file.path)
            || self.is_guarded_in(around, file.path)
            || (!in_disposable && !is_scrap && ((in_old_git && !file.known_new && !is_young) || holds_secret()))
        {
            return Standing::Protected;
        }
        let is_agent_state = || place.zone == Zone::Home && self.below_home(file.path).starts_with(".claude.json");
        let is_written_for_agent = scratch == Scratch::Agent(0) && name.ends_with(".md");
        if (in_disposable && !is_written_for_agent) || (is_scrap && committed.is_none()) || is_agent_state() {
            return Standing::Disposable;
        }
        if in_old_git && !is_folder {
            // git replaces its files all the time, so being young says nothing about them.
            return if file.known_new { Standing::New } else { Standing::Protected };
        }
        if is_new && (file.known_new || !is_git_old || committed.is_none()) {
            return Standing::New;
        }
        if is_folder {
            return if place.zone == Zone::Project { Standing::Work } else { Standing::Data };
        }
        if committed.zip(around.git()).is_some_and(|(blob, git)| git.holds(blob, file.path, file.actual, file.status)) {
            return Standing::Restorable;
        }
        let ending = names::ending(name);
        let is_program = file.status.is_executable() && ending.is_empty();
        let is_tracked =
            LazyCell::new(|| committed.is_some() || around.git().is_some_and(|git| git.is_in_index(file.path)));
        let is_code = is_program || names::SOURCE_ENDINGS.has(&ending) || names::OBJECT_ENDINGS.has(&ending);
        let is_built = || {
            place.zone == Zone::Project
                && (ending == "a" || ((file.status.is_executable() || ending == "d") && is_compiled(file.actual)))
        };
        let is_installed = || is_program && place.holds_settings && tail(file.path).starts_with("bin/");
        let is_derived = names::is_backup(name)
            || file.status.is_link()
            || (is_code && is_ignored())
            || is_built()
            || is_installed();
        if is_derived && !*is_tracked {
            return Standing::Derived;
        }
        let is_work = match place.zone {
            Zone::Project => is_program || names::is_work(name) || *is_tracked,
            _ => (place.holds_settings || name.starts_with('.')) && !names::RECORD_ENDINGS.has(&ending),
        };
        if is_work || is_written_for_agent { Standing::Work } else { Standing::Data }
    }

    pub fn is_own(&self, path: &Path) -> bool {
        self.own.iter().any(|own| within(path, own))
    }

    /// Rules, hook settings and start-up files: even making one is asked about.
    pub(in crate::tool::files) fn is_guarded_in(&self, around: &Surroundings, path: &Path) -> bool {
        let is_setting = || {
            names::GATE_SETTINGS.has(tail(path)) || (around.place.holds_guarded && !names::is_throwaway(&name_of(path)))
        };
        (around.place.scratch < Scratch::Output && is_setting())
            || (around.place.scratch == Scratch::Agent(0) && names::AGENT_SETTINGS.has(&name_of(path)))
            || names::START_UP_FILES.has(self.below_home(path))
            || around.globs.rules_files.iter().any(|file| file.as_os_str() == path.as_os_str())
    }

    fn is_secret_in(&self, place: &Place, name: &str) -> bool {
        names::is_secret(name) || (place.holds_secrets && !names::NOT_SECRET.has(name))
    }

    /// Whether the name says that it holds keys or passwords, so that no dry-run may show its content.
    pub fn is_secret(&self, path: &Path) -> bool {
        let by_name = |path: &Path| {
            let name = name_of(path);
            let name = name.trim_end_matches('~').trim_end_matches(".bak");
            self.is_secret_in(&self.around(path).place, name)
                || [".npmrc", "auth.json", ".credentials.json"].contains(&name)
        };
        by_name(path) || self.origin(path).is_some_and(|origin| by_name(&origin))
    }

    /// Whether git neither tracks the file nor shows it as untracked.
    pub fn is_ignored(&self, path: &Path) -> bool {
        self.around(path).git().is_some_and(|git| git.ignores(path, false) && !git.is_in_index(path))
    }

    /// Whether all below a folder is disposable, so that nobody need look.
    pub(in crate::tool::files) fn is_wholly_disposable(&self, around: &Surroundings, folder: &Path) -> bool {
        let kept = [&self.project, &self.home].into_iter().chain(&self.own).chain(&around.globs.rules_files);
        around.place.scratch == Scratch::Wholly
            && around.globs.protect.is_empty()
            && !around.globs.paths_matter
            && !kept.into_iter().any(|kept| within(kept, folder))
            && !self.history.read().has_marks_within(folder)
            && self.origin(folder).is_none()
    }

    /// Whether whatever is put under this name will be thrown away without a question.
    pub(in crate::tool::files) fn is_disposable_name(&self, path: &Path, is_folder: bool) -> bool {
        let around = self.around(path);
        let scratch = if is_folder { self.place(path).scratch } else { around.place.scratch };
        let by_glob =
            around.globs.disposable.is_match(path) || (is_folder && around.globs.disposable.is_match(path.join("-")));
        scratch > Scratch::Ignored || by_glob
    }
}
