//! What a program without a tool acts on, as far as its arguments, environment and settings tell.

use std::path::{Path, PathBuf};

use url::Url;

use super::words::Words;
use crate::model::{Command, mask, text};
use crate::sys::status::Status;
use crate::tool::launcher::{settings, settings_text};

pub struct Host {
    pub name: String,
    pub port: Option<u16>,
}

#[derive(Default)]
pub struct Targets {
    /// What `[[program]]` calls them, and their values without credentials.
    pub named: Vec<(String, String)>,
    pub hosts: Vec<Host>,
    pub databases: Vec<String>,
}

fn values<'a>(words: &'a Words) -> impl Iterator<Item = &'a str> {
    words.operands.iter().map(|operand| operand.text).chain(words.flags.iter().filter_map(|flag| flag.value))
}

fn url(text: &str) -> Option<Url> {
    text.contains("://").then(|| Url::parse(text.trim_start_matches("jdbc:")).ok())?
}

/// The host in `user@host:path`, as scp and rsync read it.
fn remote(text: &str) -> Option<&str> {
    let (login, _) = text.split_once(':').filter(|(login, _)| !login.is_empty() && !login.contains('/'))?;
    login.rsplit('@').next()
}

/// The arguments that exist or look like paths, resolved.
pub fn paths(command: &Command, words: &Words) -> Vec<PathBuf> {
    let is_path = |word: &&str| {
        let looks = word.contains(['/', '.']) || !word.is_empty() && Status::of(&command.cwd.join(word)).is_ok();
        looks && !word.contains("://")
    };
    values(words).filter(is_path).map(|word| command.resolve_through(word)).collect()
}

impl Targets {
    pub fn of(command: &Command, words: &Words) -> Self {
        let mut targets = Self::default();
        for (name, places) in &words.program.targets {
            let mut found = places.iter().map(|place| look(place, command, words));
            for value in found.find(|values| !values.is_empty()).unwrap_or_default() {
                let shown = targets.note(name, &value);
                targets.named.push((name.clone(), shown));
            }
        }
        if words.program.targets.is_empty() {
            let is_host = |flag: &&super::words::Flag| flag.is_named("host") || flag.is_named("hostname");
            let hosts = words.flags.iter().filter(is_host).filter_map(|flag| flag.value);
            let logins = values(words).filter(|word| word.contains('@') && url(word).is_none()).filter_map(remote);
            for host in hosts.chain(logins).chain(values(words).filter(|word| url(word).is_some())) {
                targets.note("host", host);
            }
        }
        targets
    }

    /// Takes the host and database from a value, and returns it as it may be shown.
    fn note(&mut self, name: &str, value: &str) -> String {
        if let Some(url) = url(value) {
            let host = url.host_str().unwrap_or_default().to_lowercase();
            let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
            let shown = format!("{}://{host}{port}{}", url.scheme(), url.path().split(';').next().unwrap_or_default());
            let database = url.path().trim_start_matches('/');
            if !database.is_empty() && !url.scheme().starts_with("http") {
                self.databases.push(database.to_owned());
            }
            self.hosts.extend((!host.is_empty()).then(|| Host { name: host, port: url.port_or_known_default() }));
            return shown;
        }
        // What is left of a connection string that is no URL may be a password.
        let value = value.rsplit('@').next().filter(|_| name == "host" || value.contains("://")).unwrap_or(value);
        match name {
            "host" => {
                let split = value.split_once(':').and_then(|(name, port)| Some((name, Some(port.parse().ok()?))));
                let (name, port) = split.unwrap_or((value, None));
                self.hosts.push(Host { name: name.to_lowercase(), port });
            }
            "database" => self.databases.push(value.to_owned()),
            _ => {}
        }
        value.to_owned()
    }

    /// One line for each, such as `context prod-eu`.
    pub fn lines(&self) -> Vec<String> {
        let line = |(name, value): &(String, String)| format!("{} {value}", name.replace('_', " "));
        self.named.iter().map(|target| text::shortened(&text::escape(mask::secrets(&line(target))), 200)).collect()
    }
}

/// The values in one place: `--flag`, `$VARIABLE`, `@1`, `@remote`, `@url`, `FILE#KEY` or `=text`.
fn look(place: &str, command: &Command, words: &Words) -> Vec<String> {
    let operands = || words.operands.iter().map(|operand| operand.text);
    let found = if let Some(text) = place.strip_prefix('=') {
        Some(text.to_owned())
    } else if let Some((file, key)) = place.split_once('#') {
        files(file, command, words).iter().find_map(|file| setting(file, key))
    } else if let Some(name) = place.strip_prefix('$') {
        command.var(name).map(|value| value.to_string_lossy().into_owned())
    } else if place == "@remote" {
        let host =
            |word: &str| if url(word).is_some() { Some(word.to_owned()) } else { remote(word).map(str::to_owned) };
        return operands().filter_map(host).collect();
    } else if place == "@url" {
        return operands().filter(|word| url(word).is_some()).map(str::to_owned).collect();
    } else if let Some(position) = place.strip_prefix('@') {
        position.parse::<usize>().ok().and_then(|position| operands().nth(position.checked_sub(1)?)).map(str::to_owned)
    } else {
        let flag = words.flags.iter().rfind(|flag| flag.is_named(place.trim_start_matches('-')));
        flag.and_then(|flag| flag.value).map(str::to_owned)
    };
    found.into_iter().filter(|value| !value.is_empty()).collect()
}

/// A file's name may start with `~`, a variable or a flag, which may hold several as `PATH` does.
fn files(name: &str, command: &Command, words: &Words) -> Vec<PathBuf> {
    let (start, rest) = name.split_once('/').unwrap_or((name, ""));
    let start = if start == "~" { "$HOME" } else { start };
    if !start.starts_with(['$', '-']) {
        return vec![command.cwd.join(name)];
    }
    let file = |start: &str| command.cwd.join(start).join(rest).components().collect();
    look(start, command, words).iter().flat_map(|starts| starts.split(':').map(file)).collect()
}

/// A key's value in a file of the dotenv, INI, TOML, YAML or JSON kind. No key means the first line.
fn setting(file: &Path, key: &str) -> Option<String> {
    if key.is_empty() {
        return settings_text(file)?.lines().next().map(|line| line.trim().to_owned());
    }
    if let Ok(json) = serde_json::from_str::<serde_json::Value>(&settings_text(file)?) {
        return Some(key.split('.').try_fold(&json, |json, key| json.get(key))?.as_str()?.to_owned());
    }
    let mut values = settings(file).into_iter().filter(|(name, _)| name == key).map(|(_, value)| value);
    // In a dotenv file the last assignment counts; elsewhere later ones belong to other sections.
    let is_dotenv = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".env"));
    if is_dotenv { values.next_back() } else { values.next() }
}
