//! The values for `swaps.html`.

use serde_json::{Value, json};

use crate::model::swap::Swap;
use crate::model::text::format_time;

/// Each swap, with its time and its failures in words.
pub fn rows(swaps: &[Swap]) -> Vec<Value> {
    let row = |swap: &Swap| {
        let mut row = json!(swap);
        row["time"] = format_time(swap.at).into();
        row["failures"] = swap.failures.iter().map(ToString::to_string).collect();
        row
    };
    swaps.iter().map(row).collect()
}
