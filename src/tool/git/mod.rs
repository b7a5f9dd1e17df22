//! The git tool.

use anyhow::{Result, bail};

use super::{Reading, Scene, Tool};
use crate::model::Command;

pub static TOOL: Tool = Tool { programs: &[], kinds: &[], read };

fn read(command: &Command, _scene: &Scene) -> Result<Reading> {
    bail!("{} is not understood", command.program)
}

/// Opens something that this tool attached to a saved entry.
pub fn restorer(
    _entry: &crate::store::saved::Entry,
    _data: &serde_json::Value,
) -> Result<Box<dyn super::undo::Restore>> {
    bail!("nothing of this kind is saved")
}
