//! The words that every other layer speaks.

pub mod check;
pub mod check_ids;
pub mod event;
pub mod evidence;
pub mod finding;
pub mod findings;
pub mod json;
pub mod mac;
pub mod name;
pub mod power;
pub mod range;
pub mod reading;
pub mod shell;
pub mod text;
pub mod timeouts;
pub mod trial;
pub mod units;
pub mod version;

/// The version of every format that bringup reads and writes.
pub const SCHEMA: u32 = 1;
