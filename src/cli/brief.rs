use anyhow::{Result, bail};

/// Not built yet
#[derive(clap::Args)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<u8> {
        bail!("not built yet")
    }
}
