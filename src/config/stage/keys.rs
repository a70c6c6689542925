//! The keys of a stage as the file gives them, sorted into the shared ones and the test's own.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Location, Spanned};

use super::value::WrittenValue;
use crate::config::yaml::{Optional, Switch};

/// What happens when a node fails a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OnFailure {
    /// The node takes no part in the later stages.
    DropOut,
    /// The whole run stops.
    Stop,
}

/// The keys that mean the same to every test.
#[derive(Clone, Debug, Default, JsonSchema)]
pub struct SharedKeys {
    /// The stage's own name, which no other stage may have.
    pub name: Option<String>,
    /// Leaves the stage out.
    pub skip: Option<Switch>,
    /// What happens when a node fails the stage.
    pub on_failure: Option<OnFailure>,
    /// Where the limits come from.
    pub source: Option<String>,
    /// Whether the limits are unpublished ones.
    pub provisional: Option<Switch>,
}

/// One stage, or one platform's overrides of a stage, as it was written.
#[derive(Clone, Debug, Default)]
pub struct WrittenStage {
    pub(super) shared: SharedKeys,
    pub(super) test: Option<Spanned<String>>,
    /// The keys that only the stage's test can read.
    pub(super) own: IndexMap<String, WrittenValue>,
    /// Where each key of `own` is, for the error that it is unknown.
    pub(super) key_locations: IndexMap<String, Location>,
    pub(super) limits: IndexMap<String, WrittenValue>,
    pub(super) platforms: IndexMap<String, WrittenStage>,
}

impl<'de> Deserialize<'de> for WrittenStage {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_map(StageVisitor)
    }
}

/// Written by hand because `#[serde(flatten)]` would lose the places of the test's own keys.
struct StageVisitor;

impl<'de> Visitor<'de> for StageVisitor {
    type Value = WrittenStage;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the keys of a stage")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<WrittenStage, A::Error> {
        let mut stage = WrittenStage::default();
        while let Some(key) = map.next_key::<Spanned<String>>()? {
            match key.value.as_str() {
                "name" => stage.shared.name = next_not_blank(&mut map)?,
                "skip" => stage.shared.skip = next_not_blank(&mut map)?,
                "on_failure" => stage.shared.on_failure = next_not_blank(&mut map)?,
                "source" => stage.shared.source = next_not_blank(&mut map)?,
                "provisional" => stage.shared.provisional = next_not_blank(&mut map)?,
                "test" => stage.test = next_not_blank(&mut map)?,
                "limits" => stage.limits = map.next_value()?,
                "platforms" => stage.platforms = map.next_value()?,
                _ => {
                    stage.own.insert(key.value.clone(), map.next_value()?);
                    stage.key_locations.insert(key.value, key.referenced);
                }
            }
        }
        Ok(stage)
    }
}

/// Reads the value of the current key, and refuses a blank one.
fn next_not_blank<'de, A, T>(map: &mut A) -> Result<Option<T>, A::Error>
where
    A: MapAccess<'de>,
    T: Deserialize<'de> + Clone,
{
    let value: Optional<T> = map.next_value()?;
    Ok(Option::clone(&value))
}
