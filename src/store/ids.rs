//! Short ids that are never used twice.

use std::fs::OpenOptions;
use std::io::{Seek, Write};
use std::os::unix::fs::OpenOptionsExt;

use anyhow::{Context, Result};

use crate::sys::dirs::{Dirs, make_private};

/// Without letters and digits that look alike.
const ALPHABET: &[u8; 31] = b"23456789abcdefghjkmnpqrstuvwxyz";

/// The next id of this user's.
pub fn next(dirs: &Dirs) -> Result<String> {
    make_private(&dirs.state)?;
    let path = dirs.state.join("ids");
    let taken = || -> std::io::Result<u64> {
        // The count is the file's length: an append is atomic, and a crash cannot tear it.
        let mut counter = OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
        counter.write_all(b".")?;
        counter.stream_position()
    };
    Ok(spell(taken().with_context(|| format!("cannot write to {}", path.display()))?))
}

/// Scatters the numbers, so that a slip of one key is unlikely to name another open request.
fn spell(mut number: u64) -> String {
    let base = ALPHABET.len() as u64;
    let mut length = 3;
    while number >= base.pow(length) {
        number -= base.pow(length);
        length += 1;
    }
    let scattered = (u128::from(number) * 18_413 + 9_001) % u128::from(base.pow(length));
    (0..length).map(|place| char::from(ALPHABET[(scattered as u64 / base.pow(place) % base) as usize])).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn ids_are_short_and_distinct() {
        let ids: std::collections::HashSet<String> = (0..100_000).map(super::spell).collect();
        assert_eq!(ids.len(), 100_000);
        assert!(ids.iter().all(|id| id.len() <= 4));
    }
}
