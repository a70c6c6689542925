//! The `checklist` of a playbook: what cannot be measured, and a person must confirm on each rack.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_saphyr::Spanned;

use crate::config::error::ConfigError;
use crate::config::source::Source;
use crate::model::checklist::ChecklistItem;
use crate::model::name::Name;

/// The most characters in an item's text, which the signing page prints in full.
const LONGEST_TEXT: usize = 500;

/// Something that a named person must confirm on each rack, with `bringup attest`.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "ChecklistItem")]
pub(super) struct WrittenItem {
    /// A short name that no other item has.
    id: Name,
    /// What the person confirms. If it changes, earlier confirmations no longer count.
    text: String,
}

/// Checks the items. Wrapping a text's lines differently does not make it another wording.
pub(super) fn read(
    source: &Source,
    written: Vec<Spanned<WrittenItem>>,
) -> Result<Vec<ChecklistItem>, ConfigError> {
    let mut items: Vec<ChecklistItem> = Vec::new();
    for entry in written {
        let WrittenItem { id, text } = entry.value;
        let text = Vec::from_iter(text.split_whitespace()).join(" ");
        let refuse = |message: String| Err(source.error(entry.referenced, message));
        if items.iter().any(|earlier| earlier.id == id) {
            return refuse(format!("two items have the id `{id}`; give each its own"));
        }
        if text.is_empty() {
            return refuse(format!("`{id}` has no text; say what is to be confirmed"));
        }
        if text.chars().count() > LONGEST_TEXT {
            return refuse(format!(
                "the text of `{id}` has more than {LONGEST_TEXT} characters; split it into several \
                 items"
            ));
        }
        items.push(ChecklistItem { id, text });
    }
    Ok(items)
}
