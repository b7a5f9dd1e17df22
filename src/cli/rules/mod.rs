use anyhow::Result;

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
