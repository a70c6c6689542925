//! Wrappers for the optional keys, whole numbers and on/off settings of input files.

use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, de};

/// The error for a key that has nothing after its colon.
pub(super) const BLANK_VALUE: &str = "this key has no value; give it one or remove it";

/// The value of a key that may be left out, but not left blank. It dereferences to an `Option`.
///
/// A plain `Option` would read `driver:` with no value as "not set", and a check would silently be
/// dropped.
#[derive(Clone, Debug)]
pub struct Optional<T>(Option<T>);

impl<T> Default for Optional<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Clone> Optional<T> {
    /// This value if it is set, and otherwise `default`.
    pub fn or_inherit(self, default: &Self) -> Self {
        if self.0.is_some() {
            self
        } else {
            default.clone()
        }
    }
}

impl<T> Deref for Optional<T> {
    type Target = Option<T>;

    fn deref(&self) -> &Option<T> {
        &self.0
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Optional<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        not_blank(input).map(Self)
    }
}

/// Refuses a blank value, as [`Optional`] does, for a field that is a plain `Option`. Use it with
/// `#[serde(default, deserialize_with = "not_blank")]`.
pub fn not_blank<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    match Option::<T>::deserialize(input)? {
        Some(value) => Ok(Some(value)),
        None => Err(de::Error::custom(BLANK_VALUE)),
    }
}

/// A whole number that may be left out, but not left blank. It dereferences to an `Option`.
///
/// The number may be in quotes, as it often is in a file that was made from a template.
#[derive(Debug)]
pub struct OptionalNumber<T>(Option<T>);

impl<T> Default for OptionalNumber<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Deref for OptionalNumber<T> {
    type Target = Option<T>;

    fn deref(&self) -> &Option<T> {
        &self.0
    }
}

impl<'de, T: FromStr> Deserialize<'de> for OptionalNumber<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Some(text) = Option::<String>::deserialize(input)? else {
            return Err(de::Error::custom(BLANK_VALUE));
        };
        match text.trim().parse() {
            Ok(number) => Ok(Self(Some(number))),
            Err(_) => Err(de::Error::custom(format!(
                "`{text}` is not valid here; write a whole number in the range that this key allows"
            ))),
        }
    }
}

/// A setting that is on or off: `true`, `yes`, `on` or `enabled`, or the opposite of one of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch(pub bool);

impl<'de> Deserialize<'de> for Switch {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let word = String::deserialize(input)?.trim().to_lowercase();
        match word.as_str() {
            "true" | "yes" | "on" | "enabled" => Ok(Self(true)),
            "false" | "no" | "off" | "disabled" => Ok(Self(false)),
            other => Err(de::Error::custom(format!(
                "`{other}` is neither on nor off; write `true` or `false`"
            ))),
        }
    }
}
