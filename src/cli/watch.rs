use anyhow::Result;

use crate::console;
use crate::sys::dirs::Dirs;

/// Open the console that answers the requests of all your sessions
#[derive(clap::Args)]
pub struct Args {
    /// Ask line by line, for dumb terminals and screen readers
    #[arg(long)]
    plain: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        console::watch(&Dirs::from_env()?, self.plain)
    }
}
