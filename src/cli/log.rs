use std::io::{BufWriter, Write, stdout};

use anyhow::Result;
use jiff::Timestamp;

use crate::store::log::report::{self, Filter, Summaries};
use crate::store::log::{Event, Reader};
use crate::sys::dirs::Dirs;

/// Show or verify the audit log
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON Lines
    #[arg(long)]
    json: bool,
    /// Check the hash chain of the whole log, and exit 1 if a line was changed
    #[arg(long, conflicts_with_all = ["session", "project", "id", "verdict", "since", "until", "last", "summary"])]
    verify: bool,
    /// Only this session; `last` is the one that started last
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only this project, by its folder or its name
    #[arg(long, value_name = "FOLDER")]
    project: Option<String>,
    /// Only this request
    #[arg(long)]
    id: Option<String>,
    /// Only these events, such as `approved,denied`
    #[arg(long, visible_alias = "event", value_name = "EVENTS", value_delimiter = ',')]
    #[arg(ignore_case = true, hide_possible_values = true)]
    verdict: Vec<Event>,
    /// From this time on: `2027-01-31`, `"2027-01-31 14:00"`, or how long ago (`90m`, `2d`)
    #[arg(long, value_name = "TIME", value_parser = report::moment)]
    since: Option<Timestamp>,
    /// Before this time
    #[arg(long, value_name = "TIME", value_parser = report::moment)]
    until: Option<Timestamp>,
    /// Only the newest N records
    #[arg(long, short = 'n', value_name = "N")]
    last: Option<usize>,
    /// Sum up each session
    #[arg(long)]
    summary: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let Self { json, verify, session, project, id, verdict, since, until, last, summary } = self;
        let (log, mut out) = (Reader::open(&Dirs::from_env()?)?, BufWriter::new(stdout().lock()));
        let filter = Filter { session, project, id, events: verdict, since, until, last };
        let mut status = 0;
        if verify {
            let checked = log.verify()?;
            writeln!(out, "{}", if json { serde_json::to_string(&checked)? } else { checked.text(&log.path) })?;
            status = checked.changed.is_some().into();
        } else if summary {
            let mut summaries = Summaries::default();
            filter.apply(&log, |record| {
                summaries.add(record);
                Ok(())
            })?;
            for summary in summaries.finish() {
                writeln!(out, "{}", if json { serde_json::to_string(&summary)? } else { summary.text() })?;
            }
        } else {
            filter.apply(&log, |record| {
                Ok(writeln!(out, "{}", if json { serde_json::to_string(&record)? } else { report::entry(&record) })?)
            })?;
        }
        out.flush()?;
        Ok(status)
    }
}
