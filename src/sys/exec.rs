//! Becoming another program.
