use std::io::{Write, stdout};

use anyhow::Result;

use crate::session::{client, message};
use crate::sys::dirs::Dirs;

/// Show an open request's whole dry-run
#[derive(clap::Args)]
pub struct Args {
    /// The request, as `pending` lists it
    id: String,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let (_, request) = client::find(&Dirs::from_env()?, &self.id)?;
        stdout().write_all(message::in_full(&request).as_bytes())?;
        Ok(0)
    }
}
