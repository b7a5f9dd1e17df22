//! A shell line parsed into actions.
