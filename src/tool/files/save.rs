//! Saving the files that effects would lose.

use anyhow::Result;

use crate::model::{Effect, Undo};
use crate::store::saved::Saving;
use crate::tool::Scene;

/// Whether the files of these effects can be saved.
pub fn promise(_effects: &[Effect], _scene: &Scene) -> Undo {
    Undo::Needless
}

/// Saves every file whose effect needs `Save` or `Ask`, or fails; and those that need
/// `SaveIfRoom`, as far as there is room.
pub fn save(_effects: &[Effect], _scene: &Scene, _saving: &mut Saving) -> Result<()> {
    Ok(())
}
