use std::io::{Write, stdout};

use anyhow::Result;

use crate::door::hook::Agent;
use crate::door::hook::install::{Installation, start_rules};
use crate::sys::dirs::Dirs;

/// Write a first .askfirst/rules.toml, or install an agent's hook and skill
#[derive(clap::Args)]
pub struct Args {
    /// Install the hook and the skill in this agent's settings for your user
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
    /// Take them out again
    #[arg(long, alias = "uninstall", requires = "agent")]
    remove: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let dirs = Dirs::from_env()?;
        let said = match self.agent.map(|agent| Installation::of(agent, &dirs)) {
            None => vec![start_rules(&dirs)?],
            Some(installation) if self.remove => installation.remove(&dirs)?,
            Some(installation) => installation.install(&dirs)?,
        };
        writeln!(stdout(), "{}", said.join("\n"))?;
        Ok(0)
    }
}
