//! Putting back what a saved entry holds.

use anyhow::{Result, bail};

use super::helper::Helpers;
use crate::model::Line;
use crate::store::saved::{Entry, Store};

/// One tool's part of an entry. Undo runs outside any session, in the person's own environment.
pub trait Restore {
    /// What `restore` would do now, conflicts included. Changes nothing.
    fn describe(&self, helpers: &Helpers) -> Vec<Line>;

    /// Never overwrites newer work: on a conflict it hands the saved content over and says where.
    fn restore(&self, helpers: &Helpers) -> Result<Restored>;
}

#[derive(Default)]
pub struct Restored {
    pub lines: Vec<Line>,
    /// Something could not go back to its place.
    pub conflicts: bool,
}

pub fn describe(_entry: &Entry, _helpers: &Helpers) -> Result<Vec<Line>> {
    bail!("nothing is saved")
}

pub fn restore(_store: &Store, _entry: &Entry, _helpers: &Helpers) -> Result<Restored> {
    bail!("nothing is saved")
}
