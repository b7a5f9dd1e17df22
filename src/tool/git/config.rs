//! git's settings as the command would see them, read without starting git.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use gix::bstr::{BString, ByteSlice};
use gix::config::file::{Metadata, includes, init};
use gix::config::{File, Source};

use super::invocation::Setting;

#[derive(Clone)]
pub struct Entry {
    /// Its section and name are in lower case.
    pub key: String,
    pub value: BString,
    /// The file that holds it, if that is the user's or the system's rather than the repository's.
    pub users_file: Option<Arc<Path>>,
}

/// In the order that git reads them, so the last one counts.
#[derive(Clone, Default)]
pub struct Config(pub Vec<Entry>);

pub struct Folders<'a> {
    pub git_dir: &'a Path,
    pub common: &'a Path,
    pub branch: Option<&'a str>,
}

impl Entry {
    /// The section, the subsection and the name.
    pub fn parts(&self) -> (&str, Option<&str>, &str) {
        split_key(&self.key)
    }

    pub fn text(&self) -> String {
        self.value.to_string()
    }
}

fn split_key(key: &str) -> (&str, Option<&str>, &str) {
    let (section, rest) = key.split_once('.').unwrap_or((key, ""));
    rest.rsplit_once('.').map_or((section, None, rest), |(middle, name)| (section, Some(middle), name))
}

/// One setting as a config file would hold it.
pub fn render(key: &str, value: &[u8]) -> Vec<u8> {
    let quoted = |text: &[u8]| text.replace("\\", r"\\").replace("\"", "\\\"").replace("\n", r"\n");
    let (section, middle, name) = split_key(key);
    let middle = middle.map(|middle| [b" \"", &quoted(middle.as_bytes())[..], b"\""].concat()).unwrap_or_default();
    [b"[", section.as_bytes(), &middle, b"]\n", name.as_bytes(), b" = \"", &quoted(value), b"\"\n"].concat()
}

pub fn is_true(value: &str) -> bool {
    !["", "0", "false", "no", "off"].contains(&value.to_lowercase().as_str())
}

impl Config {
    pub fn load(setting: &Setting, folders: Option<&Folders>) -> Result<Self> {
        let mut files: Vec<_> = users_files(setting).into_iter().map(|path| (path, Source::User)).collect();
        if let Some(folders) = folders {
            files.push((folders.common.join("config"), Source::Local));
            files.push((folders.git_dir.join("config.worktree"), Source::Worktree));
        }
        let texts = files.into_iter().filter(|(path, _)| path.is_file());
        let texts = texts.filter_map(|(path, source)| Some((fs::read(&path).ok()?, Metadata::from(source).at(path))));
        let unreadable = |error| anyhow!("cannot read git's config: {error}");
        let mut whole = File::default();
        for (text, origin) in texts.chain([(command_line(setting)?, Metadata::from(Source::Cli))]) {
            let options = init::Options { lossy: true, ..Default::default() };
            whole
                .append(File::from_bytes_no_includes(&text, origin, options).map_err(unreadable)?)
                .map_err(|error| anyhow!("{error}"))?;
        }
        let home = setting.path("HOME");
        let branch = folders.and_then(|folders| gix::refs::FullName::try_from(folders.branch?).ok());
        let mut includes = includes::Options::follow_without_conditional(home.as_deref());
        includes.err_on_missing_config_path = false;
        includes.conditional.git_dir = folders.map(|folders| folders.git_dir);
        includes.conditional.branch_name = branch.as_ref().map(AsRef::as_ref);
        whole.resolve_includes(init::Options { includes, lossy: true, ignore_io_errors: true }).map_err(unreadable)?;

        let mut entries = Vec::new();
        for section in whole.sections() {
            let (header, origin) = (section.header(), section.meta());
            let middle = header.subsection_name().map(|middle| format!("{middle}.")).unwrap_or_default();
            let users_file = origin.path.as_deref().filter(|_| origin.source == Source::User).map(Arc::from);
            for (name, value) in section.body() {
                let is_bare_name = value.is_empty() && section.value_implicit(&name) == Some(None);
                let key = format!("{}.{middle}{}", header.name().to_string().to_lowercase(), name.to_lowercase());
                let value = if is_bare_name { "true".into() } else { value };
                entries.push(Entry { key, value, users_file: users_file.clone() });
            }
        }
        Ok(Self(entries))
    }

    pub fn last(&self, key: &str) -> Option<&Entry> {
        self.0.iter().rfind(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<String> {
        self.last(key).map(Entry::text)
    }

    pub fn all(&self, key: &str) -> Vec<String> {
        self.0.iter().filter(|entry| entry.key == key).map(Entry::text).collect()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).as_deref().map(is_true)
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.flag(key) == Some(true)
    }
}

/// The system's files, then the user's.
fn users_files(setting: &Setting) -> Vec<PathBuf> {
    let mut files = Vec::new();
    if !setting.var("GIT_CONFIG_NOSYSTEM").is_some_and(|value| is_true(&value.to_string_lossy())) {
        // Where the system's file lies was fixed when git was built.
        let prefix = setting.command.path.as_deref().and_then(|git| git.parent()?.parent());
        let beside = prefix.into_iter().flat_map(|prefix| prefix.to_str().map(|_| prefix.join("etc/gitconfig")));
        let apple = "/Library/Developer/CommandLineTools/usr/share/git-core/gitconfig";
        match setting.path("GIT_CONFIG_SYSTEM") {
            Some(named) => files.push(named),
            None => files.extend([apple.into(), "/etc/gitconfig".into()].into_iter().chain(beside)),
        }
    }
    let home = setting.path("HOME");
    let folder = setting.path("XDG_CONFIG_HOME").or_else(|| Some(home.as_ref()?.join(".config")));
    match setting.path("GIT_CONFIG_GLOBAL") {
        Some(named) => files.push(named),
        None => files.extend(
            folder.map(|folder| folder.join("git/config")).into_iter().chain(home.map(|home| home.join(".gitconfig"))),
        ),
    }
    files
}

/// The settings from the environment and from `-c`, as the text of a file.
fn command_line(setting: &Setting) -> Result<Vec<u8>> {
    let text = |name: &str| setting.var(name).map(|value| value.to_string_lossy());
    let count: usize = text("GIT_CONFIG_COUNT").and_then(|count| count.trim().parse().ok()).unwrap_or(0);
    let numbered = (0..count).map_while(|number| {
        let value = setting.var(&format!("GIT_CONFIG_VALUE_{number}"))?;
        Some(render(&text(&format!("GIT_CONFIG_KEY_{number}"))?, value.as_bytes()))
    });
    // There `'key'=` stands for a key without a value.
    let inherited = format!("{} ", text("GIT_CONFIG_PARAMETERS").unwrap_or_default()).replace("'= ", "' ");
    let inherited = shell_words::split(&inherited)?;
    let pairs = inherited.iter().map(String::as_bytes).chain(setting.config.iter().map(|pair| pair.as_bytes()));
    let pairs = pairs.map(|pair| {
        let (key, value) = pair.split_once_str("=").unwrap_or((pair, b"true"));
        render(&key.to_str_lossy(), value)
    });
    Ok(numbered.chain(pairs).flatten().collect())
}
