use crate::support::pty::Terminal;
use crate::support::{BINARY, DOORS, Running, World};

fn hashes(screen: &str) -> Vec<&str> {
    screen.lines().filter_map(|line| Some(line.split_once("sha256 ")?.1)).collect()
}

fn assert_left_nothing(world: &World) {
    assert_eq!(world.sh(r#"find ~ "$TMPDIR" "$XDG_RUNTIME_DIR" -mindepth 1 ! -name shop ! -name .gitconfig"#), "");
}

#[test]
fn with_no_terminal_the_answer_is_no() {
    let mut world = World::new();
    let path = world.env["PATH"].clone();
    world.set("PATH", "/nowhere");
    let done = world.askfirst(&["demo"]);
    done.succeeded().held().says("48 of 200 records").says("byte-identical");
    assert!(hashes(&done.stdout).windows(2).all(|pair| pair[0] == pair[1]) && !done.stdout.contains('\x1b'));
    world.set("PATH", path);
    assert_left_nothing(&world);
}

#[test]
fn inside_a_session_it_says_where_to_run_it() {
    for &door in DOORS {
        let world = World::new();
        Running::start(world.session(door, "0s").args([BINARY, "demo"]))
            .finish()
            .says("in another terminal")
            .says("can run the demo");
    }
}

fn answered(keys: &str) -> String {
    let world = World::new();
    let mut terminal = Terminal::start(world.command(BINARY).arg("demo"), 120, 80);
    terminal.shows("[y/N]");
    terminal.press(keys);
    terminal.shows("byte-identical");
    assert!(terminal.finish().success());
    assert_left_nothing(&world);
    terminal.screen()
}

#[test]
fn a_no_and_ctrl_c_change_nothing() {
    for keys in ["n\r", "\x03"] {
        let screen = answered(keys);
        assert!(screen.contains("after  200 users") && screen.contains("I want to keep them"), "{screen}");
    }
}

#[test]
fn a_yes_runs_it_and_undo_brings_the_users_back() {
    let screen = answered("y\r");
    assert!(screen.contains("after  152 users") && screen.contains("undone 200 users"), "{screen}");
    assert_eq!(hashes(&screen).first(), hashes(&screen).last());
}
