use std::io::{Write, stdout};

use anyhow::Result;

use crate::policy::Sources;
use crate::policy::lessons::brief;
use crate::sys::dirs::Dirs;

/// Print the agent's briefing: the invariants, this project's rules, refusals and last decisions
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<u8> {
        let sources = Sources::find(&Dirs::from_env()?, &std::env::current_dir()?, None);
        stdout().write_all(brief::page(&sources)?.as_bytes())?;
        Ok(0)
    }
}
