//! Lessons drawn from a person's answers. A lesson changes no verdict until it is promoted to a rule.

mod book;
pub mod brief;
mod draft;
mod examples;
mod lesson;
pub mod promote;
mod shelf;

use anyhow::Result;

use self::book::Book;
pub use self::lesson::{Lesson, Stance};
use crate::store::log::{Event, Log, Reader};
use crate::sys::dirs::Dirs;

/// How far back the log is read for answers and undos that no session has counted yet.
const REACH: u64 = 16 << 20;

/// Called when a session has logged its end. It touches no file unless the session had an answer.
pub fn distil(dirs: &Dirs, log: &Log, session: &str) -> Result<()> {
    let Some(first_answer) = log.first_answer() else { return Ok(()) };
    let reader = Reader::open(dirs)?;
    let Some(answer) = reader.oldest_first(first_answer, &[]).next().transpose()? else { return Ok(()) };
    shelf::change(dirs, |book| {
        catch_up(book, dirs, first_answer)?;
        book.learn(&answer.project, session, || crate::store::ids::next(dirs))
    })
}

/// The active lessons of all projects, with the latest answers and undos counted.
pub fn current(dirs: &Dirs) -> Result<Vec<Lesson>> {
    shelf::change(dirs, |book| catch_up(book, dirs, u64::MAX).map(|()| book.lessons.clone()))
}

/// The lessons as they were last written. This works inside a session too.
pub fn stored(dirs: &Dirs) -> Result<Vec<Lesson>> {
    Ok(shelf::read(dirs)?.lessons)
}

/// Counts what was logged since the last time, going back to `needed` even if that is out of reach.
fn catch_up(book: &mut Book, dirs: &Dirs, needed: u64) -> Result<()> {
    let log = Reader::open(dirs)?;
    // A log that is shorter than before is a new one.
    let counted = if book.counted > log.length { 0 } else { book.counted };
    let from = counted.max(log.length.saturating_sub(REACH).min(needed));
    for record in log.oldest_first(from, &[Event::Approved, Event::Denied, Event::Undone]) {
        book.count(&record?);
    }
    book.counted = log.length;
    Ok(())
}
