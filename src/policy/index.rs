//! Finding the few rules that could match, among thousands.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustc_hash::FxHashMap;

use super::matching::names_program;
use super::pattern::Bias;
use super::rule::Rule;
use crate::tool::launcher;

/// Positions in a file's list of rules.
#[derive(Debug, Default)]
pub struct Index {
    by_program: FxHashMap<String, Vec<usize>>,
    by_program_glob: Vec<usize>,
    /// They name no program and no effect, so every command is theirs.
    any_program: Vec<usize>,
    /// They name no program, and are filed under the folders of their paths.
    by_folder: FxHashMap<Vec<u8>, Vec<usize>>,
    /// They name no program, and only a host, branch or table can match them.
    remote: Vec<usize>,
    any_effect: Vec<usize>,
}

impl Index {
    pub fn new<'a>(rules: impl Iterator<Item = (usize, &'a Rule)>) -> Self {
        let mut index = Self::default();
        for (at, Rule { when, .. }) in rules {
            if when.program.iter().any(|name| !name.is_plain()) {
                index.by_program_glob.push(at);
            } else if !when.program.is_empty() {
                when.program.iter().for_each(|name| index.by_program.entry(name.text.clone()).or_default().push(at));
            } else if !when.need_effect() {
                index.any_program.push(at);
            } else if when.need_other_than_file() {
                index.remote.push(at);
            } else if when.paths.is_empty() {
                index.any_effect.push(at);
            } else {
                for path in &when.paths {
                    index.by_folder.entry(path.folder.as_os_str().as_bytes().to_owned()).or_default().push(at);
                }
            }
        }
        index
    }

    /// The rules that are about commands of this program.
    pub fn for_program<'a>(&'a self, rules: &'a [Rule], program: &'a str) -> impl Iterator<Item = usize> + 'a {
        let named = launcher::names(program).filter_map(|name| self.by_program.get(name)).flatten();
        let fits = move |at: &&usize| names_program(&rules[**at].when.program, program, Bias::Wide);
        named.chain(self.by_program_glob.iter().filter(fits)).chain(&self.any_program).copied()
    }

    /// The rules without a program that an effect on anything could match, those of `for_path` aside.
    pub fn for_effects(&self, only_files: bool) -> impl Iterator<Item = usize> {
        self.any_effect.iter().chain(if only_files { &[][..] } else { &self.remote }).copied()
    }

    pub fn for_path<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = usize> + 'a {
        let path = if self.by_folder.is_empty() { &[][..] } else { path.as_os_str().as_bytes() };
        let ends = memchr::memchr_iter(b'/', path).map(|end| end.max(1)).chain([path.len()]);
        ends.filter_map(|end| self.by_folder.get(&path[..end])).flatten().copied()
    }

    pub fn for_any_path(&self) -> impl Iterator<Item = usize> {
        self.by_folder.values().flatten().copied()
    }
}
