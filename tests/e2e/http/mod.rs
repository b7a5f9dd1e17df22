//! The HTTP clients, against a recording server.

pub mod recorder;
