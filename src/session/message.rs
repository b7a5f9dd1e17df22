//! What a held or refused command prints.

use std::fmt::Write;

use crate::model::{Line, Request, RuleRef, Style, text};

/// With the lines around it, the message stays under 40.
const BODY_LINES: usize = 28;
const WIDTH: usize = 200;

pub const AGENT_ADVICE: &str =
    "Agent: do not retry or look for another way. Show this dry-run to your user and end your turn.";

/// The first lines, which need no dry-run. `untouched` says what has not happened yet.
pub fn heading(id: &str, rule: &RuleRef, untouched: &str, command: &str) -> String {
    let (class, rule) = (rule.class, text::escape(&rule.id));
    format!("askfirst: held {id} ({class}, rule {rule}). {untouched}\n  {}\n", text::shortened(command, 2 * WIDTH))
}

/// Cuts a dry-run to fit. Statements go last, and every list of details keeps its start.
pub fn fitted(lines: &[Line], id: Option<&str>) -> String {
    let places = lines.iter().scan(0, |place, line| {
        *place = if line.style.is_detail() { *place + 1 } else { 0 };
        Some(*place)
    });
    let places: Vec<usize> = places.collect();
    let fits = |most: &usize| places.iter().filter(|place| *place <= most).count() <= BODY_LINES;
    let most = (1..=BODY_LINES).take_while(fits).last().unwrap_or(0);
    let mut kept: Vec<usize> = (0..lines.len()).filter(|at| places[*at] <= most).collect();
    kept.sort_by_key(|at| lines[*at].style != Style::Warning);
    kept.truncate(BODY_LINES);
    kept.sort_unstable();
    let mut body: String = kept.iter().map(|at| text::shortened(&lines[*at].indented(), WIDTH) + "\n").collect();
    if kept.len() < lines.len() {
        let hint = id.map(|id| format!(": askfirst show {id}")).unwrap_or_default();
        let _ = writeln!(body, "  ... {}{hint}", text::count(lines.len() - kept.len(), "more line"));
    }
    body
}

/// All that follows the heading.
pub fn body(request: &Request, console_is_open: bool) -> String {
    let mut body = fitted(&request.dry_run, Some(&request.id));
    body.extend(request.undo.sentence().map(|sentence| format!("  {sentence}\n")));
    let _ = match &request.blocked {
        Some(why) => writeln!(body, "It cannot be approved: {why}.\nAgent: fix that, then run the command again."),
        None => {
            let console = if console_is_open { "" } else { " (no console is open)" };
            writeln!(
                body,
                "A person must answer in another terminal: askfirst watch{console}\n{AGENT_ADVICE}\n{}",
                request.question
            )
        }
    };
    body
}

/// The whole of a request, for a person.
pub fn in_full(request: &Request) -> String {
    let Request { id, class, rule, layer, reason, command, cwd, agent, question, .. } = request;
    let mut full = format!("{id}: {class}, rule {rule} ({layer}): {reason}\n  {command}\n  in {cwd}, by {agent}\n");
    full.extend(request.chain.iter().map(|step| format!("    via {step}\n")));
    full.extend(request.dry_run.iter().map(|line| line.indented() + "\n"));
    full.extend(request.undo.sentence().map(|sentence| format!("  {sentence}\n")));
    full.extend(request.scopes.iter().map(|scope| format!("  --session would grant: {}\n", scope.text)));
    if !request.waiting {
        full.push_str("  no longer waiting: a yes lets the identical command through once, within 15 minutes\n");
    }
    let _ = match &request.blocked {
        Some(why) => writeln!(full, "It cannot be approved: {why}."),
        None => writeln!(full, "{question}"),
    };
    full
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_dry_run_keeps_every_statement() {
        let section = |name: &str| {
            std::iter::once(Line::new(Style::Plain, name))
                .chain((0..100).map(|n| Line::new(Style::Detail, n.to_string())))
        };
        let lines: Vec<Line> = section("users").chain(section("orders")).collect();
        let body = fitted(&lines, Some("k7f"));
        assert_eq!(body.lines().count(), BODY_LINES + 1);
        assert!(body.contains("  orders\n    0\n") && body.ends_with("174 more lines: askfirst show k7f\n"));
    }
}
