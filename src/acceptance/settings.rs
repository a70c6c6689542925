//! Settings that several tests have, and their ranges.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::units::{GiB, Seconds};

const SHORTEST_TIME: Seconds = Seconds(1.0);
const LONGEST_TIME: Seconds = Seconds(720.0 * 3600.0);
const SMALLEST_SIZE: GiB = GiB(1.0 / 1024.0);
const LARGEST_SIZE: GiB = GiB(1e6);

/// Whether a test's settings make sense. The error tells the user what to write instead.
pub type Validity = Result<(), &'static str>;

/// Which nodes are measured together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    /// Each node alone.
    Node,
    /// Two nodes at a time.
    Pairs,
    /// The nodes of each rack.
    Rack,
    /// All nodes at once.
    All,
}

/// Checks the range of a `duration` or a `timeout`.
pub fn check_time(time: Option<Seconds>) -> Validity {
    if time.is_some_and(|time| !(SHORTEST_TIME..=LONGEST_TIME).contains(&time)) {
        return Err("give a time from 1s to 720h");
    }
    Ok(())
}

/// Checks the range of a `size`.
pub fn check_size(size: Option<GiB>) -> Validity {
    if size.is_some_and(|size| !(SMALLEST_SIZE..=LARGEST_SIZE).contains(&size)) {
        return Err("give a `size` from 1MiB to 900TiB");
    }
    Ok(())
}
