//! Reads a value that may be either a scalar or a collection, keeping a scalar exactly as typed.
//!
//! To tell a scalar from a collection, serde must ask the parser for "any" value, and the parser
//! then turns the version `1.10` into the number `1.1`. When that happens, [`TextOr`] takes the
//! original characters from the document instead.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Location, Spanned};

use super::values::BLANK_VALUE;

thread_local! {
    /// The document being parsed. serde has no other way to pass it to [`TextOr`].
    static DOCUMENT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Runs `parse`, during which [`TextOr`] can look up scalars in `document`.
pub(super) fn with_document<T>(document: &str, parse: impl FnOnce() -> T) -> T {
    DOCUMENT.set(document.to_owned());
    let parsed = parse();
    DOCUMENT.take();
    parsed
}

/// The characters of the current document that a value was parsed from.
fn text_as_typed(location: Location) -> Option<String> {
    let span = location.span();
    let start = span.byte_offset()? as usize;
    let end = start + span.byte_len()? as usize;
    DOCUMENT.with_borrow(|document| document.get(start..end).map(String::from))
}

/// A scalar exactly as it was typed, or else a list or a map that is read as `T`.
#[derive(Clone, Debug)]
pub enum TextOr<T> {
    /// A scalar, even one that looks like a number or a boolean.
    Text(String),
    /// A list or a map.
    Other(T),
}

impl<T: From<String>> TextOr<Vec<T>> {
    /// The list, where a scalar counts as a list of one.
    pub fn into_list(self) -> Vec<T> {
        match self {
            Self::Text(text) => vec![text.into()],
            Self::Other(list) => list,
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let parsed = Spanned::<ParsedValue<T>>::deserialize(input)?;
        match parsed.value {
            ParsedValue::Text(text) => Ok(Self::Text(text)),
            ParsedValue::Collection(collection) => Ok(Self::Other(collection)),
            // For an alias, `defined` is the anchor, which is where the characters are.
            ParsedValue::NumberOrBoolean => match text_as_typed(parsed.defined) {
                Some(text) => Ok(Self::Text(text)),
                None => Err(de::Error::custom("put this value in quotes")),
            },
        }
    }
}

/// What the parser made of a value.
enum ParsedValue<T> {
    Text(String),
    /// A scalar whose spelling the parser has lost.
    NumberOrBoolean,
    Collection(T),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ParsedValue<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ParsedValueVisitor(PhantomData))
    }
}

struct ParsedValueVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ParsedValueVisitor<T> {
    type Value = ParsedValue<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text in quotes")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Err(E::custom(BLANK_VALUE))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(ParsedValue::NumberOrBoolean)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self::Value, E> {
        Ok(ParsedValue::NumberOrBoolean)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self::Value, E> {
        Ok(ParsedValue::NumberOrBoolean)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self::Value, E> {
        Ok(ParsedValue::NumberOrBoolean)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(ParsedValue::Text(text.into()))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(list)).map(ParsedValue::Collection)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(ParsedValue::Collection)
    }
}
