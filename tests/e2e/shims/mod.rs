//! Tests of shims.
