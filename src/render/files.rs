//! The result of rendering.

use std::collections::BTreeMap;

/// The text of each rendered file, by its relative path.
pub type RenderedFiles = BTreeMap<String, String>;
