//! Lessons drawn from the log.

/// Called when a session has logged its end.
pub fn distil(_dirs: &crate::sys::dirs::Dirs, _log: &crate::store::log::Log, _session: &str) -> anyhow::Result<()> {
    Ok(())
}
