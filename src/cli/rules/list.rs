use std::io::{Write, stdout};

use anyhow::Result;

use crate::door::kernel;
use crate::policy::listing;

/// List the rules in force, with their layer, source line, hits and age
#[derive(clap::Args)]
pub struct Args {
    /// Only rules whose id, conditions, layer or source hold this text
    text: Option<String>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    file: super::File,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let mut rows = listing::rows(&self.file.sources()?, &kernel::KINDS, jiff::ZonedDateTime::now().date())?;
        if let Some(text) = &self.text {
            rows.retain(|row| {
                [&row.id, &row.conditions, &row.source, &row.layer.to_string()].iter().any(|it| it.contains(text))
            });
        }
        let text = if self.json { serde_json::to_string(&rows)? } else { listing::table(&rows).join("\n") };
        writeln!(stdout(), "{text}")?;
        Ok(0)
    }
}
