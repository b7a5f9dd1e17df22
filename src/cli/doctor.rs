use anyhow::Result;

use crate::door::hook::doctor;
use crate::sys::dirs::Dirs;

/// Try harmless canary commands through each door and installed hook; exits with 1 if any gets through
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<u8> {
        Ok(u8::from(!doctor::examine(&Dirs::from_env()?, &mut std::io::stdout())?))
    }
}
