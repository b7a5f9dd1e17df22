//! Copying files with their attributes.
