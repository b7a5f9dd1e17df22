//! What outlives a session: the audit log and saved copies.

pub mod ids;
pub mod log;
pub mod saved;
