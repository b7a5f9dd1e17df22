//! End-to-end tests of the real binary. One test program, so that it links once.

mod check;
mod console;
mod faults;
mod files;
mod git;
mod hook;
mod http;
mod install;
mod kernel;
mod lessons;
mod load;
mod log;
mod manual;
mod people;
mod policy;
mod scenarios;
mod session;
mod shims;
mod sql;
mod support;
mod undo;
