//! The people around a session: other users of the machine, whoever reads its records, and those
//! whose files and language are not a programmer's.
#![cfg(target_os = "linux")]

mod names;
mod secrets;
mod users;
