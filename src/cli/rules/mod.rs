use std::path::PathBuf;

use anyhow::Result;

use crate::policy::Sources;
use crate::sys::dirs::Dirs;

mod lessons;
mod list;
mod promote;
mod test;
mod trust;

subcommands! {
    List => list,
    Test => test,
    Trust => trust,
    Lessons => lessons,
    Promote => promote,
}

/// List, test, trust and grow the rules
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        self.command.run()
    }
}

#[derive(clap::Args)]
struct File {
    /// Use this file in place of the project's
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
}

impl File {
    fn sources(&self) -> Result<Sources> {
        Ok(Sources::find(&Dirs::from_env()?, &std::env::current_dir()?, self.rules.as_deref()))
    }
}
