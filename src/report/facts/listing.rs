//! How `bringup facts` shows a list that may have gaps.

use serde_json::Value;

use crate::model::reading::Listing;

/// A listing as an array, or `null` if any of it could not be read.
pub fn whole_array<T>(listing: &Listing<T>, describe: fn(&T) -> Value) -> Value {
    match listing.whole() {
        Ok(members) => members.iter().map(describe).collect(),
        Err(_) => Value::Null,
    }
}
