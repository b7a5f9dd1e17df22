//! Tests of the wrapper and of requests, through every door.

mod requests;
mod standing;
mod wrapper;
