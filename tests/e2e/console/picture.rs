//! The README's picture: the real console over real sessions, as SVG. `docs/console-picture.sh` keeps it.

use std::fmt::Write;

use vt100::{Cell, Color, Screen};

use crate::support::pty::Terminal;
use crate::support::{BINARY, Running, World};

const COLUMNS: u16 = 92;
const ROWS: u16 = 26;
const WIDTH: f32 = 8.4;
const HEIGHT: f32 = 19.0;
const MARGIN: f32 = 14.0;
const GROUND: &str = "#161b22";
const PALETTE: [&str; 8] = [GROUND, "#ff7b72", "#56d364", "#e3b341", "#79c0ff", "#d2a8ff", "#56d4dd", "#e6edf3"];

fn colour(cell: &Cell) -> &'static str {
    match cell.fgcolor() {
        Color::Idx(index) => PALETTE[usize::from(index % 8)],
        _ if cell.dim() => "#8b949e",
        _ => PALETTE[7],
    }
}

/// Box lines are drawn, since fonts leave gaps between them.
fn stroke(symbol: &str, x: f32, y: f32) -> Option<String> {
    let (middle, centre, right, bottom) = (x + WIDTH / 2.0, y + HEIGHT / 2.0, x + WIDTH, y + HEIGHT);
    let corner =
        |from_x: f32, to_y: f32| format!("M{from_x:.1} {centre:.1}Q{middle:.1} {centre:.1} {middle:.1} {to_y:.1}");
    Some(match symbol {
        "─" => format!("M{x:.1} {centre:.1}H{right:.1}"),
        "│" => format!("M{middle:.1} {y:.1}V{bottom:.1}"),
        "╭" => corner(right, bottom),
        "╮" => corner(x, bottom),
        "╰" => corner(right, y),
        "╯" => corner(x, y),
        _ => return None,
    })
}

fn svg(screen: &Screen) -> Result<String, std::fmt::Error> {
    let (width, height) = (f32::from(COLUMNS) * WIDTH + 2.0 * MARGIN, f32::from(ROWS) * HEIGHT + MARGIN);
    let mut svg = format!(r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0}" height="{height:.0}" "#);
    writeln!(svg, r#"font-family="DejaVu Sans Mono, Menlo, Consolas, monospace" font-size="14">"#)?;
    writeln!(svg, r#"<rect width="{width:.0}" height="{height:.0}" rx="8" fill="{GROUND}"/>"#)?;
    let mut lines = String::new();
    for row in 0..ROWS {
        let cells: Vec<(u16, &Cell)> = (0..COLUMNS).filter_map(|at| Some((at, screen.cell(row, at)?))).collect();
        let look = |cell: &Cell| (colour(cell), cell.bold(), cell.inverse(), cell.contents().trim().is_empty());
        let is_line = |cell: &Cell| stroke(cell.contents(), 0.0, 0.0).is_some();
        for word in cells.chunk_by(|(_, one), (_, next)| look(one) == look(next) && !is_line(one) && !is_line(next)) {
            let (column, cell) = word[0];
            let (x, y) = (MARGIN + f32::from(column) * WIDTH, MARGIN + f32::from(row) * HEIGHT);
            let text: String = word.iter().map(|(_, cell)| cell.contents()).collect();
            if cell.inverse() {
                let length = word.len() as f32 * WIDTH + 0.5;
                writeln!(
                    svg,
                    r#"<rect x="{x:.1}" y="{y}" width="{length:.1}" height="{HEIGHT}" fill="{}"/>"#,
                    colour(cell)
                )?;
            }
            if let Some(stroke) = stroke(&text, x, y) {
                lines += &stroke;
            } else if !text.trim().is_empty() {
                let fill = if cell.inverse() { GROUND } else { colour(cell) };
                let weight = if cell.bold() { r#" font-weight="bold""# } else { "" };
                let text = text.replace('&', "&amp;").replace('<', "&lt;");
                writeln!(svg, r#"<text x="{x:.1}" y="{}" fill="{fill}"{weight}>{text}</text>"#, y + 14.0)?;
            }
        }
    }
    Ok(svg + &format!("<path d=\"{lines}\" fill=\"none\" stroke=\"#57606a\"/>\n</svg>\n"))
}

#[test]
fn the_picture_shows_real_requests() {
    let world = World::new();
    world.sh(r#"
        sqlite3 shop.db "CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT, last_login TEXT, active INTEGER);
            WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200)
            INSERT INTO users SELECT i, 'u' || i || '@example.invalid', date('2026-01-01', i || ' days'), i > 48 FROM n"
        mkdir -p ../billing/exports; for month in 1 2 3; do seq 9 > ../billing/exports/$month.csv; done
        git init -q --bare ../site.git; git clone -q ../site.git ../site; cd ../site; git commit -q --allow-empty -m Start
    "#);
    let console = Terminal::start(world.command(BINARY).arg("watch"), COLUMNS, ROWS);
    let mut sessions = Vec::new();
    for (agent, folder, line) in [
        ("coder", ".", "sqlite3 shop.db 'DELETE FROM users WHERE NOT active'"),
        ("janitor", "../billing", "rm -r exports"),
        ("writer", "../site", "git push origin main"),
    ] {
        let agent = world.home.join("bin").join(agent);
        world.write(&agent, format!("#!/bin/sh\n{line}\n"));
        let mut session = world.session(crate::support::Door::Shims, "2m");
        sessions.push(Running::start(session.arg(agent).current_dir(world.path(folder))));
        console.shows(&format!("now  {line}"));
    }
    console.shows("48 of 200 rows");
    let picture = svg(console.parser.lock().unwrap().screen()).unwrap();
    assert!(picture.contains(">u1@example.invalid<"));
    std::fs::write(concat!(env!("CARGO_TARGET_TMPDIR"), "/console.svg"), picture).unwrap();
}
