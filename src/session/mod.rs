//! A session: the gate that doors call, its requests and grants, and the approval socket.

pub mod client;
mod gate;
pub mod notify;
pub mod protocol;
pub mod registry;

pub use gate::{Assessment, Caller, Gate, Intent, Judge, Outcome, Part, Pass, Setup};
