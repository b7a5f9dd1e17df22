//! The shims lead on `PATH` whatever the start-up files do, and those files still run.

use super::world;
use crate::support::Door::Shims;
use crate::support::World;
use crate::support::pty::Terminal;

/// Each start-up file resets `PATH` and adds its name to `$READ`.
fn world_with_start_up_files() -> World {
    let mut world = world();
    for file in ["bash_profile", "bashrc", "profile", "shrc", "bash_env", "zshenv", "zprofile", "zshrc", "zlogin"] {
        world.write(format!("../.{file}"), format!("PATH=/usr/bin:/bin\nPROMPT_COMMAND=:\nREAD=\"$READ {file}\"\n"));
    }
    world.write(
        "../.config/fish/config.fish",
        "set -gx PATH /usr/bin /bin\nfish_add_path -gm /bin\nset -g READ ' fish'\n",
    );
    world.sh("mkdir -p ~/.local/share/fish/generated_completions");
    world.set("ENV", "$HOME/.shrc");
    world.set("BASH_ENV", "~/.bash_env");
    world
}

#[test]
fn with_a_command() {
    let world = world_with_start_up_files();
    let by_name = ["bash", "sh", "zsh", "fish", "\"$SHELL\"", "/bin/zsh", "/usr/bin/fish"];
    let starts =
        by_name.iter().flat_map(|shell| ["-c", "-lc", "-ic", "-l -i -c"].map(|flags| format!("{shell} {flags}")));
    let others =
        ["/bin/bash -c", "/bin/bash -lc", "/bin/sh -c", "/bin/sh -ic", "bash --login -o pipefail -euc", "zsh -fc"];
    let starts: Vec<_> = starts.chain(others.map(String::from)).collect();
    let script = |command: &str| -> String {
        starts
            .iter()
            .map(|start| format!("setsid -w {start} 'echo \"$READ\"; {command}'; echo '{start}' $?\n"))
            .collect()
    };
    let native = world.sh(&format!("set +e; {}", script("exit 126")));
    assert_eq!(world.run(Shims, &script("rm users.csv")).stdout, native);
    assert!(world.exists("users.csv") && native.contains(" zshenv zprofile zshrc zlogin\n"));
}

#[test]
fn on_a_terminal() {
    for (start, read) in [
        ("/bin/bash", "bashrc"),
        ("bash -l", "bash_profile"),
        ("bash --rcfile ../.shrc", "shrc"),
        ("/bin/sh", "shrc"),
        ("/bin/sh -l", "profile shrc"),
        ("/bin/zsh -l", "zshenv zprofile zshrc zlogin"),
        ("/usr/bin/fish -l", "fish"),
    ] {
        let world = world_with_start_up_files();
        let terminal = Terminal::start(world.session(Shims, "0s").args(start.split(' ')), 200, 50);
        terminal.press("echo \"read$READ.\"; rm users.csv\r");
        terminal.shows(&format!("read {read}."));
        terminal.shows("askfirst: held");
        assert!(world.exists("users.csv"), "{start}");
    }
}

#[test]
fn a_path_set_at_the_prompt_is_mended_and_the_status_kept() {
    for shell in ["bash", "bash -l", "zsh"] {
        let world = world_with_start_up_files();
        let terminal = Terminal::start(world.session(Shims, "0s").args(shell.split(' ')), 200, 50);
        terminal.press("PATH=/bin; (exit 7)\recho \"status $? ${POSIXLY_CORRECT-plain}\"; rm users.csv\r");
        terminal.shows("status 7 plain");
        terminal.shows("askfirst: held");
    }
}

#[test]
fn zsh_follows_the_users_own_zdotdir() {
    let world = world();
    world.write("../.zshenv", "ZDOTDIR=~/zsh\n");
    world.write("../zsh/.zshrc", "echo \"in ${ZDOTDIR:t}\"; path=(/bin $path)\n");
    assert_eq!(world.run(Shims, "setsid -w zsh -ic 'rm users.csv'").held().stdout, "in zsh\n");
}

#[test]
fn an_odd_state_folder_stays_a_name() {
    let mut world = world_with_start_up_files();
    world.set("XDG_STATE_HOME", world.home.join("it's $(touch ran) `touch ran` \\ @BIN@ [é]*"));
    let done = world.run(Shims, "for shell in /bin/bash sh zsh fish; do $shell -lc 'rm users.csv'; echo $?; done");
    assert_eq!(done.stdout, "126\n".repeat(4), "{}", done.stderr);
    assert!(!world.exists("ran"));
}

#[test]
fn an_interactive_bash_started_by_its_path_is_mended_at_the_prompt() {
    let world = world();
    world.write("../.bashrc", "PATH=/usr/bin:/bin\n");
    let terminal = Terminal::start(world.session(Shims, "0s").args(["sh", "-c", "/bin/bash"]), 200, 50);
    terminal.press("rm users.csv\r");
    terminal.shows("askfirst: held");
}
