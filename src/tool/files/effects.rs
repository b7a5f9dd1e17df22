//! What a change costs, by the standing of the files that it touches.

use crate::model::{Change, Class, Effect, Kind};
use crate::tool::Scene;

pub static DELETE: Kind = Kind { id: "files.delete", class: Class::Delete, reason: "no commit holds a copy" };
pub static OVERWRITE: Kind = Kind { id: "files.overwrite", class: Class::Overwrite, reason: "no commit holds a copy" };
pub static KINDS: &[&Kind] = &[&DELETE, &OVERWRITE];

/// One effect for each file, link and folder that one command's changes touch.
pub fn effects(_changes: &[Change], _scene: &Scene) -> Vec<Effect> {
    Vec::new()
}
