//! The patches of the `apply_patch` tool.

use std::path::Path;

use anyhow::{Result, ensure};

use super::payload::{read_text, write};
use crate::model::Change;
use crate::sys::path::{resolve, resolve_through};

fn header(line: &str) -> Option<(&str, &str)> {
    let (verb, name) = line.trim().strip_prefix("*** ")?.split_once(" File:")?;
    matches!(verb, "Add" | "Delete" | "Update").then(|| (verb, name.trim()))
}

pub fn changes(patch: &str, cwd: &Path) -> Result<Vec<Change>> {
    let lines: Vec<&str> = patch.lines().collect();
    let mut changes = Vec::new();
    for section in lines.chunk_by(|_, next| header(next).is_none()) {
        let Some(((verb, name), body)) = section.split_first().and_then(|(first, body)| Some((header(first)?, body)))
        else {
            continue;
        };
        let file = cwd.join(name);
        let text = match verb {
            "Delete" => {
                changes.push(Change::Remove { path: resolve(&file), recursive: false });
                continue;
            }
            "Add" => {
                Some(body.iter().filter_map(|line| line.strip_prefix('+')).flat_map(|line| [line, "\n"]).collect())
            }
            _ => read_text(&file).and_then(|old| applied(&old, body)),
        };
        changes.push(write(resolve_through(&file), text));
        if let Some(to) = body.iter().find_map(|line| line.trim().strip_prefix("*** Move to:")) {
            changes.push(Change::Move { from: resolve(&file), to: resolve_through(&cwd.join(to.trim())) });
        }
    }
    ensure!(!changes.is_empty(), "the patch names no file");
    Ok(changes)
}

/// None where the hunks do not fit exactly.
fn applied(old: &str, body: &[&str]) -> Option<String> {
    let old: Vec<&str> = old.lines().collect();
    let (mut new, mut rest, mut appended) = (Vec::new(), &old[..], Vec::new());
    for hunk in body.chunk_by(|_, next| !next.starts_with("@@")) {
        if let Some(landmark) =
            hunk.first().and_then(|line| line.strip_prefix("@@ ")).filter(|it| !it.trim().is_empty())
        {
            new.extend(rest.split_off(..=rest.iter().position(|line| line.trim() == landmark.trim())?)?);
        }
        let side = |sign: char| -> Vec<&str> {
            hunk.iter().filter_map(|line| line.strip_prefix([' ', sign]).or(line.is_empty().then_some(""))).collect()
        };
        let (before, after) = (side('-'), side('+'));
        if before.is_empty() {
            appended.extend(after);
            continue;
        }
        let mut places = rest.windows(before.len());
        let is_at_end = hunk.contains(&"*** End of File");
        let at = if is_at_end { places.rposition(|it| it == before) } else { places.position(|it| it == before) }?;
        new.extend(&rest[..at]);
        new.extend(after);
        rest = &rest[at + before.len()..];
    }
    Some([&new[..], rest, &appended].concat().into_iter().flat_map(|line| [line, "\n"]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hunks_apply_in_order() {
        let body = ["@@", " a", "-b", "+B", "@@ c", "-b", "@@", "+z", "*** End Patch"];
        assert_eq!(applied("a\nb\nc\nb\nd\n", &body).unwrap(), "a\nB\nc\nd\nz\n");
        assert_eq!(applied("x\n", &body), None);
    }
}
