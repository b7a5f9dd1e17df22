//! Doors turn something that is about to happen into an action. They hold no policy.

pub mod hook;
pub mod input;
pub mod line;
pub mod shim;
pub mod wire;
