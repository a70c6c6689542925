//! Reads where in its machine a part sits, in the words that are printed there.

use serde_json::Value;

use super::resource::{Resource, id_of};
use crate::facts::placeholders::meaningful;

/// The label of a part's socket, bay or slot, such as `SXM1` or `P1-DIMMA1`.
///
/// `LocationOrdinalValue` is never used. It counts from 0 on some machines whose labels count from
/// 1, so it would name the part's neighbour.
pub fn read(part: Resource<'_>) -> Option<String> {
    let locations = [
        &part["Location"],
        &part["PhysicalLocation"],
        &part["Slot"]["Location"],
    ];
    if let Some(label) = locations.into_iter().find_map(label_in_context) {
        return Some(label);
    }
    // HPE gives a card's `Location` as plain text.
    let plain = ["DeviceLocator", "Socket", "Location"].map(|key| &part[key]);
    plain.into_iter().find_map(words).map(String::from)
}

/// A label with the board that it is on. Both boards of a GB200 tray have a `GPU_0`.
fn label_in_context(location: &Value) -> Option<String> {
    let label = words(&location["PartLocation"]["ServiceLabel"])?;
    Some(match words(&location["PartLocationContext"]) {
        Some(context) => format!("{label} on {}", id_of(context)),
        None => label.into(),
    })
}

fn words(value: &Value) -> Option<&str> {
    meaningful(value.as_str()?)
}
