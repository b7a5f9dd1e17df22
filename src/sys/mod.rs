//! All `unsafe`, and all differences between platforms.

pub mod copy;
pub mod detach;
pub mod dirs;
pub mod exec;
pub mod path;
pub mod process;
pub mod pty;
pub mod socket;
pub mod status;
pub mod terminal;
pub mod turn;
