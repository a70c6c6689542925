//! A YAML value whose type is not known until the stage's test reads it.
//!
//! `serde_json::Value` would not do. It loses the value's place in the file, which errors need, and
//! it turns the text `1.10` into the number 1.1.

use std::fmt;

use indexmap::IndexMap;
use serde::de::value::{
    MapAccessDeserializer, MapDeserializer, SeqAccessDeserializer, SeqDeserializer,
};
use serde::de::{self, IntoDeserializer, Visitor};
use serde::{Deserialize, Deserializer, forward_to_deserialize_any};
use serde_saphyr::{Location, Spanned};

use crate::config::yaml::TextOr;
use crate::model::text::{did_you_mean, list};

/// A value as it was written, with its place in the file.
///
/// A reference to it is a serde `Deserializer`, so any type can be read from it later.
#[derive(Clone, Debug)]
pub struct WrittenValue {
    pub location: Location,
    content: TextOr<Collection>,
}

#[derive(Clone, Debug)]
enum Collection {
    List(Vec<WrittenValue>),
    Map(IndexMap<String, WrittenValue>),
}

/// Why a [`WrittenValue`] is not of the type that was asked for.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ValueError {
    pub message: String,
    /// The place of the innermost value that is wrong.
    pub location: Option<Location>,
}

impl WrittenValue {
    /// A map of `entries`, whose own errors are reported at `location`.
    pub(super) fn map(entries: IndexMap<String, Self>, location: Location) -> Self {
        Self {
            location,
            content: TextOr::Other(Collection::Map(entries)),
        }
    }

    /// The text of a scalar, or None for a list or a map.
    pub fn text(&self) -> Option<&str> {
        match &self.content {
            TextOr::Text(text) => Some(text),
            TextOr::Other(_) => None,
        }
    }

    /// Gives this value's place to an error that has none yet.
    fn locate(&self, mut error: ValueError) -> ValueError {
        error.location.get_or_insert(self.location);
        error
    }
}

// Reading a value from YAML.

impl<'de> Deserialize<'de> for WrittenValue {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let spanned = Spanned::<TextOr<Collection>>::deserialize(input)?;
        Ok(Self {
            location: spanned.referenced,
            content: spanned.value,
        })
    }
}

impl<'de> Deserialize<'de> for Collection {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(CollectionVisitor)
    }
}

struct CollectionVisitor;

impl<'de> Visitor<'de> for CollectionVisitor {
    type Value = Collection;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Collection, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Collection::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, entries: A) -> Result<Collection, A::Error> {
        IndexMap::deserialize(MapAccessDeserializer::new(entries)).map(Collection::Map)
    }
}

// Reading a test's own types from a value.

/// Implements the named methods of `Deserializer` by parsing the text as a whole number.
macro_rules! whole_numbers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
            // YAML has several ways to write a number, so its own parser reads the text.
            let number = self.text().and_then(|text| serde_saphyr::from_str::<i64>(text).ok());
            let visited = number.and_then(|number| visitor.visit_i64::<ValueError>(number).ok());
            let remedy = "write a whole number in range here";
            visited.ok_or_else(|| self.locate(de::Error::custom(remedy)))
        }
    )*};
}

impl<'de> Deserializer<'de> for &WrittenValue {
    type Error = ValueError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        let visited = match &self.content {
            TextOr::Text(text) => visitor.visit_str(text),
            TextOr::Other(Collection::List(items)) => {
                visitor.visit_seq(SeqDeserializer::new(items.iter()))
            }
            TextOr::Other(Collection::Map(entries)) => {
                let entries = entries.iter().map(|(key, value)| (key.as_str(), value));
                visitor.visit_map(MapDeserializer::new(entries))
            }
        };
        visited.map_err(|error| self.locate(error))
    }

    /// A blank value is refused when the file is read, so a value that is here is never None.
    /// Errors get their place here too, since a type may refuse its text after it has read it.
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ValueError> {
        visitor.visit_some(self).map_err(|error| self.locate(error))
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        _variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        let visited = match self.text() {
            Some(word) => visitor.visit_enum(word.into_deserializer()),
            None => Err(de::Error::custom("write one word here")),
        };
        visited.map_err(|error| self.locate(error))
    }

    /// serde would also fill a struct from a list, by position, which is surely a slip here.
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ValueError> {
        if !matches!(self.content, TextOr::Other(Collection::Map(_))) {
            let remedy = format!("write a map here, with the keys: {}", list(fields));
            return Err(self.locate(de::Error::custom(remedy)));
        }
        self.deserialize_any(visitor)
    }

    whole_numbers! { deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 }

    // Settings use `Switch` for a flag and a quantity for any other number. Both read text.
    forward_to_deserialize_any! {
        bool i8 i16 i32 i64 f32 f64 char str string bytes byte_buf unit unit_struct seq tuple
        tuple_struct map identifier ignored_any
    }
}

impl IntoDeserializer<'_, ValueError> for &WrittenValue {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl de::Error for ValueError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self {
            message: message.to_string(),
            location: None,
        }
    }

    fn invalid_type(_found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::custom(format!(
            "expected {expected}; check the value, its brackets and the indentation"
        ))
    }

    fn unknown_variant(word: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(format!("unknown value `{word}`{}", suggest(word, expected)))
    }

    fn unknown_field(key: &str, expected: &'static [&'static str]) -> Self {
        Self::custom(format!("unknown key `{key}`{}", suggest(key, expected)))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::custom(format!("`{key}` is missing here; add it"))
    }
}

/// The remedy for a mistyped word: the nearest of `choices`, or else all of them.
pub fn suggest(word: &str, choices: &[&str]) -> String {
    let nearest = did_you_mean(word, choices.iter().copied());
    if nearest.is_empty() {
        format!("; use one of: {}", list(choices))
    } else {
        nearest
    }
}
