use std::io::{Write, stdout};

use anyhow::Result;

use crate::model::Answer;
use crate::session::client;
use crate::sys::dirs::Dirs;

/// Say yes to an open request
#[derive(clap::Args)]
pub struct Args {
    /// The request, as `pending` lists it
    id: String,
    /// Also grant the same kind of action on the same target until the session ends
    #[arg(long)]
    session: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let answer = if self.session { Answer::Session } else { Answer::Once };
        let request = client::answer(&Dirs::from_env()?, &self.id, answer)?;
        writeln!(stdout(), "approved {}: {}", request.id, request.summary)?;
        for scope in request.scopes.iter().filter(|_| self.session) {
            writeln!(stdout(), "granted until the session ends: {}", scope.text)?;
        }
        if !request.waiting {
            writeln!(
                stdout(),
                "It is no longer waiting; the identical command will go through once, within 15 minutes."
            )?;
        }
        Ok(0)
    }
}
