//! Reads YAML so that text stays as typed and every error has a place.

use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, DeserializeOwned, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::{Error, Location, Spanned};

use super::ConfigError;
use super::source::Source;
use crate::model::SCHEMA;
use crate::model::text::{did_you_mean, list};

thread_local! {
    /// The document being read. serde offers no other way to hand it to [`TextOr`].
    static DOCUMENT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Reads a file that carries a `schema` number.
pub fn read<T: DeserializeOwned>(source: &Source) -> Result<T, ConfigError> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: Option<Spanned<String>>,
    }
    // The number comes first: a newer file's unknown keys are not the user's mistake.
    match parse::<Option<Versioned>>(source)?.and_then(|file| file.schema) {
        Some(schema) if schema.value == SCHEMA.to_string() => parse(source),
        Some(schema) => Err(source.error(
            schema.referenced,
            format!(
                "this bringup reads schema {SCHEMA}, not `{}`; correct it, or upgrade bringup",
                schema.value
            ),
        )),
        None => Err(ConfigError::new(
            &source.label,
            format!("has no schema; add `schema: {SCHEMA}` as its first line"),
        )),
    }
}

pub fn parse<T: DeserializeOwned>(source: &Source) -> Result<T, ConfigError> {
    let options = serde_saphyr::options! {
        strict_booleans: true,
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
    DOCUMENT.set(source.text.clone());
    let parsed = serde_saphyr::from_str_with_options(&source.text, options);
    DOCUMENT.take();
    parsed.map_err(|error| {
        source.error(
            error.location().unwrap_or(Location::UNKNOWN),
            explain(&error),
        )
    })
}

impl Source {
    pub fn error(&self, location: Location, message: impl Into<String>) -> ConfigError {
        ConfigError::new(&self.label, message).at(&self.text, location)
    }
}

fn explain(error: &Error) -> String {
    let choose = |word: &str, expected: &[&str]| match did_you_mean(word, expected.iter().copied())
    {
        hint if hint.is_empty() => format!("; use one of: {}", list(expected)),
        hint => hint,
    };
    match error.original_error() {
        Error::SerdeUnknownField {
            field, expected, ..
        } => format!("unknown key `{field}`{}", choose(field, expected)),
        Error::SerdeUnknownVariant {
            variant, expected, ..
        } => {
            format!("unknown value `{variant}`{}", choose(variant, expected))
        }
        Error::SerdeMissingField { field, .. } => format!("`{field}` is missing here; add it"),
        Error::DuplicateMappingKey { key: Some(key), .. } => {
            format!("`{key}` is given twice; keep one")
        }
        Error::Message { msg, .. } => msg.clone(),
        other => {
            let text = other.render_with_formatter(&serde_saphyr::UserMessageFormatter);
            let text = text
                .rsplit_once(" at line ")
                .map_or(text.as_str(), |(what, _)| what);
            match text {
                "invalid u32" => return "write a whole number here".into(),
                "recursion limit exceeded" => {
                    return "this is nested too deeply; look for a bracket that never closes"
                        .into();
                }
                _ if text.contains("too large or too complex") => {
                    return "with its aliases expanded, this has too many values; use `defaults`, or split it".into();
                }
                _ if text.contains("block scalar") => {
                    return "put a bound in quotes, as in \">= 580\"".into();
                }
                "reference to unknown value" => {
                    return format!(
                        "{text}; if this is a glob that starts with `*`, put it in quotes"
                    );
                }
                _ => {}
            }
            format!("{text}; check the value, its quotes and the indentation (spaces, not tabs)")
        }
    }
}

/// A key that may be left out but, unlike an `Option`, not left blank: `driver:` alone is a slip.
#[derive(Clone, Debug)]
pub struct Optional<T>(Option<T>);

impl<T> Default for Optional<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Clone> Optional<T> {
    pub fn over(self, farther: &Self) -> Self {
        Self(self.0.or_else(|| farther.0.clone()))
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
        let value = Option::<T>::deserialize(input)?;
        value
            .map(|value| Self(Some(value)))
            .ok_or_else(|| de::Error::custom(BLANK))
    }
}

/// An [`Optional`] whole number, which a templated file may have put in quotes.
#[derive(Debug)]
pub struct Whole<T>(Option<T>);

impl<T> Default for Whole<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Deref for Whole<T> {
    type Target = Option<T>;

    fn deref(&self) -> &Option<T> {
        &self.0
    }
}

impl<'de, T: FromStr> Deserialize<'de> for Whole<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let text = Option::<String>::deserialize(input)?.ok_or_else(|| de::Error::custom(BLANK))?;
        let number = text
            .trim()
            .parse()
            .map_err(|_| format!("`{text}` will not do here; write a whole number in range"));
        number
            .map(|number| Self(Some(number)))
            .map_err(de::Error::custom)
    }
}

/// For `deserialize_with`: as [`Optional`], where a plain `Option` is wanted.
pub fn not_blank<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    Optional::deserialize(input).map(|optional| optional.0)
}

const BLANK: &str = "this key has no value; give it one or remove it";

/// A scalar exactly as typed, or else a list or map. YAML alone would read `1.10` as `1.1`.
#[derive(Clone, Debug)]
pub enum TextOr<T> {
    Text(String),
    Other(T),
}

impl<T> TextOr<Vec<T>> {
    pub fn into_list(self) -> Vec<T>
    where
        T: From<String>,
    {
        match self {
            Self::Text(text) => vec![text.into()],
            Self::Other(list) => list,
        }
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOr<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let Spanned {
            value: Shape(shape),
            defined,
            ..
        } = Spanned::<Shape<T>>::deserialize(input)?;
        let as_typed = || {
            let span = defined.span();
            let (start, length) = (span.byte_offset()? as usize, span.byte_len()? as usize);
            DOCUMENT.with_borrow(|document| {
                Some(Self::Text(document.get(start..start + length)?.into()))
            })
        };
        shape
            .or_else(as_typed)
            .ok_or_else(|| de::Error::custom("put this value in quotes"))
    }
}

/// None for a scalar that YAML turned into a number or a boolean.
struct Shape<T>(Option<TextOr<T>>);

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Shape<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(ShapeVisitor(PhantomData)).map(Self)
    }
}

struct ShapeVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ShapeVisitor<T> {
    type Value = Option<TextOr<T>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("text in quotes")
    }

    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        Err(E::custom(BLANK))
    }

    fn visit_bool<E>(self, _: bool) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_i64<E>(self, _: i64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_u64<E>(self, _: u64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_f64<E>(self, _: f64) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(Some(TextOr::Text(text.into())))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(list)).map(|other| Some(TextOr::Other(other)))
    }

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(|other| Some(TextOr::Other(other)))
    }
}

/// `true` or `false`, in the words that settings are usually written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Switch(pub bool);

impl<'de> Deserialize<'de> for Switch {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match String::deserialize(input)?.trim().to_lowercase().as_str() {
            "true" | "yes" | "on" | "enabled" => Ok(Self(true)),
            "false" | "no" | "off" | "disabled" => Ok(Self(false)),
            other => Err(de::Error::custom(format!(
                "`{other}` is neither on nor off; write `true` or `false`"
            ))),
        }
    }
}
