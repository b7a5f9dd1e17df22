use std::io::{Write, stdout};

use anyhow::Result;

use crate::model::Answer;
use crate::session::client;
use crate::sys::dirs::Dirs;

/// Say no to an open request
#[derive(clap::Args)]
pub struct Args {
    /// The request, as `pending` lists it
    id: String,
    /// What to tell the agent
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let request = client::answer(&Dirs::from_env()?, &self.id, Answer::No { reason: self.reason })?;
        writeln!(stdout(), "denied {}: {}", request.id, request.summary)?;
        Ok(0)
    }
}
