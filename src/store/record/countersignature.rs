//! What a countersigner signs.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The most countersignatures that a record may have.
pub(super) const MOST_COUNTERSIGNATURES: usize = 16;

/// A statement that names one record as it stood, by the hashes of all its members. Those include
/// the manifest and every earlier signature, so the statement fits no other record or place.
///
/// It shares no required key but `schema`, `tool_version` and `signed` with a manifest, so neither
/// can pass for the other.
#[derive(Serialize, Deserialize)]
pub(super) struct Statement {
    pub schema: u32,
    pub tool_version: String,
    /// The time on the countersigner's clock.
    pub signed: Timestamp,
    /// The sha256 of each member that comes before it.
    pub countersigns: BTreeMap<String, String>,
}

/// The names of a countersignature's statement and of the signature on it. The first has number 1.
pub(super) fn member_names(number: usize) -> [String; 2] {
    let statement = format!("countersignature-{number}.json");
    let signature = format!("{statement}.sig");
    [statement, signature]
}
