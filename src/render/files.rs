//! The result of rendering.

use std::collections::BTreeMap;

/// The text of each rendered file, by its relative path.
// RENAME: RenderedFiles
pub type Files = BTreeMap<String, String>;
