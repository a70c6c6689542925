//! Helps tests show that whatever bringup stores can be read back.

use std::fmt::Debug;

use jiff::Timestamp;
use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Writes a value as the store does, reads it, and checks that nothing was lost or changed.
#[track_caller]
pub fn assert_round_trip<T: Serialize + DeserializeOwned + Debug>(value: &T) {
    let written = serde_json::to_string(value).unwrap();
    let read: T =
        serde_json::from_str(&written).unwrap_or_else(|error| panic!("{error} in {written}"));
    assert_eq!(serde_json::to_string(&read).unwrap(), written);
}

/// Any short text, with quotes, control characters and letters outside ASCII.
pub fn any_text() -> impl Strategy<Value = String> {
    "(?s).{0,20}"
}

/// Any time from 1970 to 2096, to the nanosecond.
pub fn any_time() -> impl Strategy<Value = Timestamp> {
    (0..4_000_000_000_i64, 0..1_000_000_000)
        .prop_map(|(seconds, nanos)| Timestamp::new(seconds, nanos).unwrap())
}
