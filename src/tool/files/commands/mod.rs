//! The programs whose job is to change files, read into changes.

use anyhow::Result;

use crate::model::Command;
use crate::tool::{Reading, Scene};

pub const PROGRAMS: &[&str] = &[];

pub fn read(_command: &Command, _scene: &Scene) -> Result<Reading> {
    Ok(Reading::default())
}
