//! Brings a list of devices into an inventory that the user may have edited since the last import.
//!
//! It is a three-way merge of the new list, the inventory, and the [`LastImport`], which is what
//! the list said the time before. What only the list has changed goes in, what only the user has
//! changed stays, and what both have changed is a conflict.
//!
//! `existing` reads the inventory's devices from the `outline` of its YAML, and `pairing` finds
//! which device is which in the three lists. `decide` compares them and makes a `plan`, to which
//! `settings` adds what a moved or renamed device needs to keep its settings. `apply` carries the
//! plan out, with `entries` for one entry's ranges. It changes only the characters that it must,
//! through `splice`, so comments and layout stay. `passwords` merges the lists of passwords, and
//! `whole` takes these steps in order and reads the result back. `one_device` makes the small edit
//! that a swap needs.

mod apply;
mod decide;
mod entries;
mod existing;
mod last_import;
mod one_device;
mod outline;
mod pairing;
mod passwords;
mod plan;
mod report;
mod rules;
mod settings;
mod splice;
mod whole;

pub use self::last_import::LastImport;
pub use self::one_device::{device_value, set_device_values};
pub use self::report::{Conflict, ImportDifference, KeptEdit, MergeReport, Resolution};
pub use self::rules::{History, MergeRules, Side};
pub use self::whole::{Merged, SiteFiles, merge};
