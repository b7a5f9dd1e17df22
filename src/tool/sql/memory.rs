//! What is kept between two looks at input that is still arriving.

use std::fs::File;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::fresh::Inventories;

#[derive(Default)]
pub struct Memory {
    /// Stretches that have been let through and set no scene, so need not be read again: their ends,
    /// by their start and by whether they are the data of a COPY.
    pub quiet: FxHashMap<(u64, bool), u64>,
    /// What the databases held before the input made anything in them.
    pub inventories: Inventories,
}

pub type Shared = Arc<Mutex<Memory>>;

/// It lasts as long as the input's private copy does.
pub fn of(file: &Arc<File>) -> Shared {
    static ALL: Mutex<Vec<(Weak<File>, Shared)>> = Mutex::new(Vec::new());
    let mut all = ALL.lock();
    all.retain(|(file, _)| file.strong_count() > 0);
    if let Some((_, memory)) = all.iter().find(|(known, _)| known.as_ptr() == Arc::as_ptr(file)) {
        return memory.clone();
    }
    let memory = Shared::default();
    all.push((Arc::downgrade(file), memory.clone()));
    memory
}
