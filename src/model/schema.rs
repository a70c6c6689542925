//! The version number that bringup puts in the files and the JSON that it writes.

/// The version of every format that bringup reads and writes.
pub const SCHEMA: u32 = 1;
