//! What both kinds of console say about a request.

use std::path::Path;

use jiff::Timestamp;

use crate::model::{Answer, Request, Scope};

pub const OUTLIVED: &str =
    "Its command no longer waits. A yes lets the same command through once in the next 15 minutes.";

/// Why the request cannot be given this answer.
pub fn obstacle(request: &Request, answer: &Answer) -> Option<String> {
    match (answer, &request.blocked) {
        (Answer::No { .. }, _) => None,
        (_, Some(why)) => Some(format!("This cannot be approved: {why}")),
        (Answer::Session, _) if request.scopes.is_empty() => Some("This can be approved only once at a time.".into()),
        _ => None,
    }
}

/// What stands before the scopes that a yes for the session would grant.
pub fn grant_preamble(request: &Request) -> String {
    format!("Until this session of {} in {} ends, this will run without asking:", request.agent, name(&request.project))
}

pub fn is_word(typed: &str, word: &str) -> bool {
    typed.trim().to_lowercase() == word.to_lowercase()
}

pub fn scopes(scopes: &[Scope]) -> String {
    scopes.iter().map(|scope| scope.text.as_str()).collect::<Vec<_>>().join("; ")
}

/// A project by the last part of its path.
pub fn name(project: &str) -> &str {
    match project {
        "/dev/null" => "~",
        _ => Path::new(project).file_name().and_then(|name| name.to_str()).unwrap_or(project),
    }
}

/// Shortens the paths in a sentence that lie below the home folder.
pub fn with_tilde(sentence: &str) -> String {
    match std::env::var("HOME").as_deref().map(|home| home.trim_end_matches('/')) {
        Ok("") | Err(_) => sentence.to_owned(),
        Ok(home) => sentence.replace(&format!(" {home}/"), " ~/"),
    }
}

pub fn age(time: Timestamp) -> String {
    match Timestamp::now().duration_since(time).as_mins() {
        ..1 => "now".into(),
        minutes @ 1..60 => format!("{minutes}m"),
        minutes @ 60..2880 => format!("{}h", minutes / 60),
        minutes => format!("{}d", minutes / 1440),
    }
}
