//! Lets a thread that serves many callers hand that job on before it does anything slow.
//!
//! The kernel door decides most calls on the thread that receives them, because a hand-over costs
//! more than the decision. Code that may take long calls `step_aside` first.

use std::cell::Cell;

thread_local! {
    static RELIEF: Cell<Option<Box<dyn FnOnce()>>> = const { Cell::new(None) };
}

/// Names what this thread must do, once, before slow work.
pub fn take_turn(relief: impl FnOnce() + 'static) {
    RELIEF.set(Some(Box::new(relief)));
}

/// Whether this thread has not stepped aside since it took its turn.
pub fn still_has_turn() -> bool {
    let relief = RELIEF.take();
    let has_turn = relief.is_some();
    RELIEF.set(relief);
    has_turn
}

/// Call before a subprocess, a walk, a large read or a wait. Costs nothing on other threads.
pub fn step_aside() {
    if let Some(relief) = RELIEF.take() {
        relief();
    }
}
