//! JSON as devices send it. A run holds millions of small objects, for which `serde_json::Value` spends a fifth of
//! the run on hash tables and short strings. Here an object is a list, and short text needs no allocation.

use std::fmt;
use std::ops::Index;

use compact_str::CompactString;
use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::{Serialize, Serializer};
use serde_json::Number;
use smallvec::SmallVec;

#[derive(Clone, Debug, PartialEq)]
pub enum Json {
    Null,
    Bool(bool),
    Number(Number),
    String(CompactString),
    Array(Box<[Json]>),
    Object(Box<[(CompactString, Json)]>),
}

pub static NULL: Json = Json::Null;

impl Json {
    /// Of two members with one name, the last counts.
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.members().rfind(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// Anything but an object has none. A name that was sent twice comes twice.
    pub fn members(&self) -> impl DoubleEndedIterator<Item = (&str, &Self)> {
        let members = if let Self::Object(members) = self { &members[..] } else { &[] };
        members.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// Anything but a list has none.
    pub fn items(&self) -> &[Self] {
        if let Self::Array(items) = self { items } else { &[] }
    }

    /// The values directly inside a list or an object.
    pub fn children(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().chain(self.members().map(|(_, value)| value))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Self::Array(_))
    }

    pub fn is_object(&self) -> bool {
        matches!(self, Self::Object(_))
    }
}

/// What is not there is null.
impl Index<&str> for Json {
    type Output = Self;

    fn index(&self, name: &str) -> &Self {
        self.get(name).unwrap_or(&NULL)
    }
}

impl Index<usize> for Json {
    type Output = Self;

    fn index(&self, at: usize) -> &Self {
        self.items().get(at).unwrap_or(&NULL)
    }
}

impl PartialEq<&str> for Json {
    fn eq(&self, text: &&str) -> bool {
        self.as_str() == Some(text)
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

/// `{:#}` indents it.
impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = if f.alternate() { serde_json::to_string_pretty(self) } else { serde_json::to_string(self) };
        f.write_str(&text.map_err(|_| fmt::Error)?)
    }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(flag) => flag.serialize(serializer),
            Self::Number(number) => number.serialize(serializer),
            Self::String(text) => serializer.serialize_str(text),
            Self::Array(items) => items.serialize(serializer),
            Self::Object(_) => serializer.collect_map(self.members()),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyJson)
    }
}

struct AnyJson;

/// Lists grow on the stack, and are then allocated once at their size.
type Growing<T> = SmallVec<[T; 16]>;

impl<'de> Visitor<'de> for AnyJson {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json, E> {
        Ok(Json::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Number(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(Number::from_f64(number).map_or(Json::Null, Json::Number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json, A::Error> {
        let mut items = Growing::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Json::Array(items.into_boxed_slice()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Json, A::Error> {
        let mut members = Growing::new();
        while let Some(member) = object.next_entry()? {
            members.push(member);
        }
        Ok(Json::Object(members.into_boxed_slice()))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::Value;

    use super::*;

    fn any_value() -> impl Strategy<Value = Value> {
        let scalar = prop_oneof![
            Just(Value::Null),
            any::<bool>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            any::<u64>().prop_map(Value::from),
            any::<f64>().prop_map(Value::from),
            ".{0,30}".prop_map(Value::from),
        ];
        scalar.prop_recursive(3, 60, 20, |inner| {
            let object = prop::collection::vec((".{0,30}", inner.clone()), 0..20).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..20).prop_map(Value::from), object]
        })
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn it_reads_and_writes_as_serde_json_does(value in any_value()) {
            let text = value.to_string();
            let (ours, theirs): (Json, Value) = (serde_json::from_str(&text)?, serde_json::from_str(&text)?);
            prop_assert_eq!(format!("{ours} {ours:#}"), format!("{theirs} {theirs:#}"));
        }
    }

    #[test]
    fn the_last_of_two_members_counts() {
        let json: Json = serde_json::from_str(r#"{"Health": "OK", "Health": "Critical"}"#).unwrap();
        assert_eq!(json["Health"], "Critical");
    }
}
