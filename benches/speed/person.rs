//! The person's side: questions, answers and subcommands.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result};
use askfirst::model::Answer;
use askfirst::session::client::{self, Client};
use askfirst::session::protocol::{Call, Message};
use askfirst::store::log::{Event, Log, Record};
use askfirst::sys::dirs::Dirs;

use crate::rig::{KERNEL, Rig, SHIMS, limit, median, ratio, rounds};

pub fn answers(rig: &Rig) -> Result<()> {
    for (name, door) in [("kernel door", KERNEL), ("shims", SHIMS)] {
        rig.sh("for n in $(seq 51); do echo mine > note$n.md; done")?;
        let script = "bash -c 'echo $ASKFIRST_SESSION; while read name; do rm $name; echo ran; done'";
        let mut command = rig.command(&format!("{} {script}", door.replace("0s", "1m")))?;
        let mut session = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (mut input, output) = session.stdin.take().zip(session.stdout.take()).context("no pipes")?;
        let mut output = BufReader::new(output).lines();
        let folder = std::path::PathBuf::from(output.next().context("no session")??);
        let mut console = Client::subscribe(&folder)?;
        let (mut appearing, mut releasing) = (Vec::new(), Vec::new());
        for number in 1..=51 {
            let start = Instant::now();
            writeln!(input, "note{number}.md")?;
            let request = loop {
                if let Message::Request { request } = console.receive()?.context("the session ended")? {
                    break request;
                }
            };
            appearing.push(start.elapsed().as_secs_f64());
            let start = Instant::now();
            client::call(&folder, &Call::Answer { id: request.id, version: request.version, answer: Answer::Once })?;
            output.next().context("it did not run")??;
            releasing.push(start.elapsed().as_secs_f64());
        }
        drop(input);
        session.wait()?;
        limit(&format!("from typing `rm FILE` to the request on the socket, {name}"), median(appearing), 0.010);
        limit("... from the yes to the command's end, with the save", median(releasing), 0.010);
    }
    Ok(())
}

pub fn subcommands(rig: &Rig) -> Result<()> {
    rig.sh("askfirst init; echo mine > notes.md")?;
    let home = rig.root.join("home");
    let log = Log::open(&Dirs {
        state: home.join(".local/state/askfirst"),
        config: home.join(".config/askfirst"),
        runtime: rig.root.join("run"),
        home,
    })?;
    let mut times = Vec::new();
    let lines = ["brief", "log", "log --verify", "rules list"];
    for (from, to) in [(0, 100_000), (100_000, 1_000_000)] {
        for number in from..to {
            let (event, project) =
                ([Event::Held, Event::Approved, Event::Saved][number % 3], rig.project.display().to_string());
            let (id, command, rule) =
                ((number / 3).to_string(), format!("rm note{number}.md"), Some("files.delete".into()));
            log.append(&Record {
                time: jiff::Timestamp::now(),
                event,
                id,
                command,
                project,
                rule,
                ..Record::default()
            })?;
        }
        times.push(rounds::<4>(3, |at| {
            rig.whole(&format!("sh -c 'askfirst {} >/dev/null && echo done'", lines[at]), "done")
        })?);
    }
    for (at, line) in lines.iter().enumerate() {
        ratio(
            &format!("`{line}` on a log of a million lines"),
            times[1][at],
            ("100,000 lines", times[0][at]),
            Some(if at == 0 { 1.5 } else { 11.0 }),
        );
    }
    for line in [
        "check 'ls | wc -l'",
        "check 'rm notes.md'",
        "pending",
        "undo",
        "rules test",
        "rules lessons",
        "completions bash",
        "doctor",
        "demo",
    ] {
        let [unit, ours] = rounds(7, |at| rig.whole(&["true".to_owned(), format!("askfirst {line}")][at], ""))?;
        ratio(&format!("`{}`", line.replace('|', "\\|")), ours, ("`/bin/true`", unit), None);
    }
    Ok(())
}
