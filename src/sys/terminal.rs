//! The person's terminal: taking it over, giving it back, and reading keys as they come.

use std::io::{self, Write, stdin, stdout};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Once;
use std::time::Duration;

use crossterm::terminal;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::termios::{FlushArg, tcflush};

/// Saves the title, goes to the alternate screen, hides the cursor, has pastes marked, stops wrapping.
const ENTER: &[u8] = b"\x1b[22;0t\x1b[?1049h\x1b[?25l\x1b[?2004h\x1b[?7l";
/// The title is cleared first, for terminals that cannot save one.
const LEAVE: &[u8] = b"\x1b[0m\x1b[?7h\x1b[?2004l\x1b[?25h\x1b[?1049l\x1b]2;\x07\x1b[23;0t";

/// The whole screen in raw mode, until this is dropped or a thread panics.
pub struct FullScreen(());

impl FullScreen {
    pub fn enter() -> io::Result<Self> {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let report = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                leave();
                report(panic);
            }));
        });
        let screen = Self(());
        screen.retake()?;
        Ok(screen)
    }

    /// For after a stop, during which the shell has had the terminal.
    pub fn retake(&self) -> io::Result<()> {
        leave();
        terminal::enable_raw_mode()?;
        discard_input();
        write(ENTER)
    }

    /// Stops as Ctrl-Z would, and returns once continued.
    pub fn suspend(&self) -> io::Result<()> {
        // Under `ssh -t` or `docker exec` there is no shell that could continue it.
        if nix::unistd::getsid(None)? == nix::unistd::getpgrp() {
            return Ok(());
        }
        leave();
        nix::sys::signal::raise(nix::sys::signal::SIGSTOP)?;
        self.retake()
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        leave();
    }
}

fn leave() {
    if terminal::is_raw_mode_enabled().unwrap_or(true) {
        let _ = write(LEAVE);
        let _ = terminal::disable_raw_mode();
    }
}

pub fn write(bytes: &[u8]) -> io::Result<()> {
    let mut out = stdout().lock();
    out.write_all(bytes)?;
    out.flush()
}

/// Columns and rows. A terminal that `docker exec` has just made has no size yet.
pub fn size() -> (u16, u16) {
    let size = terminal::window_size().map(|size| (size.columns, size.rows));
    size.ok().filter(|&(columns, rows)| columns > 0 && rows > 0).unwrap_or((80, 24))
}

/// Drops what was typed and not read, a line that is still being typed included.
pub fn discard_input() {
    let _ = tcflush(stdin(), FlushArg::TCIFLUSH);
}

/// Sleeps until there is input, `other` can be read, or the time is up. Returns whether there is input.
pub fn wait(other: Option<BorrowedFd>, most: Option<Duration>) -> io::Result<bool> {
    let input = stdin();
    let watched = std::iter::once(input.as_fd()).chain(other);
    let mut watched: Vec<PollFd> = watched.map(|descriptor| PollFd::new(descriptor, PollFlags::POLLIN)).collect();
    let timeout = most.and_then(|most| PollTimeout::try_from(most).ok());
    loop {
        match poll(&mut watched, timeout) {
            Err(Errno::EINTR) => {}
            outcome => return Ok(outcome? > 0 && watched[0].any().unwrap_or(true)),
        }
    }
}

/// The input that has come, without waiting for more. None once the terminal or the pipe has closed.
pub fn read() -> io::Result<Option<Vec<u8>>> {
    let (mut bytes, mut buffer) = (Vec::new(), [0; 4096]);
    while bytes.len() < 1 << 16 && wait(None, Some(Duration::ZERO))? {
        match nix::unistd::read(stdin(), &mut buffer) {
            Ok(0) | Err(Errno::EIO) => return Ok(Some(bytes).filter(|bytes| !bytes.is_empty())),
            Err(Errno::EINTR | Errno::EAGAIN) => break,
            count => bytes.extend(&buffer[..count?]),
        }
    }
    Ok(Some(bytes))
}

/// The command that shows a desktop notification, where there is a desktop. The text stays text.
pub fn desktop_notice(title: &str, body: &str) -> Option<Vec<String>> {
    let words = if cfg!(target_os = "macos") {
        let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
        ["osascript", "-e", script, title, body].map(str::to_owned)
    } else {
        let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        ["DISPLAY", "WAYLAND_DISPLAY"].into_iter().find(is_set)?;
        // notify-send expands backslashes in the body, and the desktop then reads it as markup.
        let body = body.replace('\\', r"\\").replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        ["notify-send", "--app-name=askfirst", "--", title, &body].map(str::to_owned)
    };
    Some(words.into())
}

/// Asks a question whose default is no. None where there is no terminal to ask on.
pub fn confirm(question: &str) -> io::Result<Option<bool>> {
    if !io::IsTerminal::is_terminal(&stdin()) {
        return Ok(None);
    }
    write(format!("{question} [y/N] ").as_bytes())?;
    let answer = stdin().lines().next().transpose()?.unwrap_or_default();
    Ok(Some(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}
