//! Parses a whole YAML document into a Rust type.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_saphyr::{Location, Spanned};

use super::explain::explain;
use super::text_or::with_document;
use crate::config::error::ConfigError;
use crate::config::source::Source;
use crate::model::SCHEMA;

/// A document with every key but `schema` ignored.
#[derive(Deserialize)]
struct Versioned {
    schema: Option<Spanned<String>>,
}

/// Parses one of bringup's own formats, which carry a `schema` number.
///
/// The number is checked first, because the unknown keys in a file that was written for a newer
/// bringup are not the user's mistake.
pub fn read<T: DeserializeOwned>(source: &Source) -> Result<T, ConfigError> {
    let versioned: Option<Versioned> = parse(source)?;
    let Some(schema) = versioned.and_then(|document| document.schema) else {
        let message = format!("has no schema; add `schema: {SCHEMA}` as its first line");
        return Err(ConfigError::new(&source.label, message));
    };
    if schema.value != SCHEMA.to_string() {
        let message = format!(
            "this bringup reads schema {SCHEMA}, not `{}`; correct it, or upgrade bringup",
            schema.value
        );
        return Err(source.error(schema.referenced, message));
    }
    parse(source)
}

/// Parses any YAML document, without looking for a `schema` number.
pub fn parse<T: DeserializeOwned>(source: &Source) -> Result<T, ConfigError> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
        // `ConfigError` quotes the line itself, and hides one that may hold a password.
        with_snippet: false,
        // The default budget refuses real inventories, such as one anchor merged into 200 devices.
        budget: serde_saphyr::budget! {
            enforce_alias_anchor_ratio: false,
            max_nodes: 4_000_000,
            max_events: 8_000_000,
            max_aliases: 400_000,
            max_merge_keys: 400_000,
        },
    };
    let parsed = with_document(&source.text, || {
        serde_saphyr::from_str_with_options(&source.text, options)
    });
    parsed.map_err(|error| {
        let location = error.location().unwrap_or(Location::UNKNOWN);
        source.error(location, explain(&error))
    })
}
