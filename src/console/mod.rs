//! The second terminal.
