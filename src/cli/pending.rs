use std::io::{Write, stdout};

use anyhow::Result;

use crate::model::Request;
use crate::session::client;
use crate::sys::dirs::Dirs;

/// List the open requests of all your sessions
#[derive(clap::Args)]
pub struct Args {
    /// Print a JSON array
    #[arg(long)]
    json: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let mut requests: Vec<Request> = Vec::new();
        for session in client::replies(&Dirs::from_env()?) {
            match session {
                Ok(session) => requests.extend(session.requests),
                Err(error) => writeln!(std::io::stderr(), "askfirst: {error}")?,
            }
        }
        requests.sort_by_key(|request| request.time);
        let mut out = stdout().lock();
        if self.json {
            writeln!(out, "{}", serde_json::to_string(&requests)?)?;
            return Ok(0);
        }
        if requests.is_empty() {
            writeln!(out, "No request is open.")?;
        }
        for Request { id, class, command, summary, cwd, .. } in &requests {
            writeln!(out, "{id}  {class}  {command}\n     {summary} (in {cwd})")?;
        }
        Ok(0)
    }
}
