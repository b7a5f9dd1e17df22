use std::io::{Write, stdout};

use anyhow::{Result, anyhow};

use crate::door::line;
use crate::policy::review::Review;
use crate::session::{Judge, registry};
use crate::sys::process::Pid;

/// Run the rules' examples, and find rules that are shadowed or stale
#[derive(clap::Args)]
pub struct Args {
    /// Give today's date to the rules that pass
    #[arg(long)]
    stamp: bool,
    /// Run the examples of the built-in packs instead
    #[arg(long, conflicts_with = "stamp")]
    built_in: bool,
    #[command(flatten)]
    file: super::File,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let sources = self.file.sources()?;
        if self.stamp {
            registry::require_person(&sources.dirs, Pid::this(), "stamp rules")?;
        }
        let judge = Judge::new(sources.clone(), None)?;
        let (cwd, env) = sources.setting_of_examples();
        let parse = |example: &str| {
            let steps = line::steps(&judge, example.as_bytes(), &cwd, &env).map_err(|limit| anyhow!("{limit}"))?;
            Ok(steps.into_iter().map(|step| step.action).collect())
        };
        let review = Review::new(&sources, &judge.workspace, &parse, jiff::ZonedDateTime::now().date())?;
        let report = if self.built_in { review.built_in() } else { review.written(self.stamp)? };
        report.problems.iter().chain([&report.summary()]).try_for_each(|line| writeln!(stdout(), "{line}"))?;
        Ok(u8::from(!report.problems.is_empty()))
    }
}
