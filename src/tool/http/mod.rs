//! The http tool.

pub mod spelling;

use anyhow::{Result, bail};

use super::{Reading, Scene, Tool};
use crate::model::Command;

pub static TOOL: Tool = Tool { programs: &[], kinds: &[], read };

fn read(command: &Command, _scene: &Scene) -> Result<Reading> {
    bail!("{} is not understood", command.program)
}
