//! Reads the one key `state` from an inventory.
//!
//! Every command needs the state folder, and `runs abort` must find it even while the rest of the
//! inventory has a mistake.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::config::source::{Source, expand_home};
use crate::config::yaml;

#[derive(Deserialize)]
struct OneKey {
    state: PathBuf,
}

/// The state folder that an inventory names, if it names one.
pub fn named_state_folder(source: &Source) -> Option<PathBuf> {
    if !source.text.contains("state") {
        return None;
    }
    // The key's own line is tried first, because a large inventory is slow to parse.
    let line = source.text.lines().find(|line| line.starts_with("state:"));
    let from_line = line.and_then(|line| yaml::parse(&Source::from_text("", line)).ok());
    let OneKey { state } = from_line.or_else(|| yaml::parse(source).ok())?;
    Some(locate(&state, source))
}

/// Where the folder is that an inventory calls `written`. If the inventory is reached through a
/// link, the path starts from the file itself, so that every link to it leads to the same locks.
pub(super) fn locate(written: &Path, inventory: &Source) -> PathBuf {
    let path = Path::new(&inventory.label);
    if path.is_symlink()
        && let Ok(file) = fs::canonicalize(path)
    {
        return file.with_file_name("").join(expand_home(written));
    }
    inventory.resolve(written)
}
