//! The clients: their command lines, their own commands, and where they find scripts.

mod feed;
mod libpq;
pub mod mysql;
pub mod mysql_options;
pub mod psql;
mod psql_commands;
pub mod sqlite;
mod sqlite_commands;

use std::path::Path;

use crate::sys::status::Status;
use feed::Feed;

fn lossy(bytes: impl AsRef<[u8]>) -> String {
    String::from_utf8_lossy(bytes.as_ref()).into_owned()
}

/// The settings of a file in the INI format, each with its group. A key alone has no value.
fn ini(text: &str) -> impl Iterator<Item = (&str, &str, Option<&str>)> {
    let mut group = "";
    text.trim_start_matches('\u{feff}').lines().map(str::trim).filter_map(move |line| {
        if let Some(name) = line.strip_prefix('[') {
            group = name.split(']').next().unwrap_or(name).trim();
        }
        let (key, value) = line.split_once('=').map_or((line, None), |(key, value)| (key.trim(), Some(value.trim())));
        (!line.is_empty() && !line.starts_with(['[', '#', ';'])).then_some((group, key, value))
    })
}

/// A small regular file; reading anything else could block.
fn settings_file(path: &Path) -> String {
    let is_plain = Status::through(path).is_ok_and(|status| status.is_file() && status.size < 1 << 20);
    is_plain.then(|| std::fs::read(path).ok()).flatten().map(lossy).unwrap_or_default()
}

fn user_name() -> String {
    nix::unistd::User::from_uid(nix::unistd::geteuid()).ok().flatten().map(|user| user.name).unwrap_or_default()
}
