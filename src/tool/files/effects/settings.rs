//! Agents rewrite their own settings for a theme or a permission, in the file that holds their hooks.

use std::path::Path;

use serde_json::Value;

/// The keys by which a hook can be changed or switched off.
const GATE_KEYS: &[&str] = &["hooks", "hooksConfig", "disableAllHooks", "features", "env", "tools", "profiles"];
const LARGEST: u64 = 1 << 20;

fn gate_parts(file: &Path, is_toml: bool) -> Option<Vec<Option<Value>>> {
    let settings: Value = match std::fs::metadata(file) {
        Err(_) => Value::Null,
        Ok(found) if !found.is_file() || found.len() > LARGEST => return None,
        Ok(_) if is_toml => toml::from_slice(&std::fs::read(file).ok()?).ok()?,
        Ok(_) => serde_json::from_slice(&std::fs::read(file).ok()?).ok()?,
    };
    Some(GATE_KEYS.iter().map(|key| settings.get(key).cloned()).collect())
}

/// Whether a move is a program saving its settings through a temporary file, with its hooks as they were.
pub fn keeps_hooks(from: &Path, to: &Path) -> bool {
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let is_toml = name(to) == "config.toml";
    from.parent() == to.parent()
        && name(from).contains(".tmp")
        && (is_toml || ["settings.json", "settings.local.json"].contains(&name(to).as_str()))
        && gate_parts(from, is_toml).is_some_and(|new| gate_parts(to, is_toml) == Some(new))
}
