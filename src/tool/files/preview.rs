//! The dry-run of file changes.

use crate::model::{Change, DryRun, Effect};
use crate::tool::Scene;

/// `effects` are those of `changes`, with the needs that the policy gave them.
pub fn dry_run(_changes: &[Change], _effects: &[Effect], _scene: &Scene) -> DryRun {
    DryRun::default()
}
