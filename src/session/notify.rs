//! Getting a person's attention for a request.

use crate::model::Request;
use crate::policy::Settings;

/// Called for each new version of a request. Returns at once.
pub fn announce(_request: &Request, _settings: &Settings) {}

/// Called when `askfirst run` starts, from outside the session.
pub fn open_console(_dirs: &crate::sys::dirs::Dirs, _settings: &Settings) {}
