//! The console's terminal.
