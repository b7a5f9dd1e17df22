//! Holds irreversible commands until a person has seen the dry-run and said yes.
//!
//! This library is the inside of the `askfirst` binary and has no stable interface.
//! Imports point down the list below, never up.

pub mod cli;

pub mod console;

pub mod door;

pub mod session;

pub mod policy;

pub mod tool;

pub mod store;

pub mod model;

#[allow(unsafe_code)]
pub mod sys;
