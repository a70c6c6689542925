//! Finds mistakes in an inventory, a sheet of devices or a cabling plan, without reaching any
//! device.
//!
//! Each function returns `Problem`s, which point at a place in the file and carry the id of a
//! `LintCheck`. `records.rs` looks at the devices as they are written, so it also works
//! on a file that does not load. `racks.rs`, `networks.rs` and `equipment.rs` need a loaded
//! inventory. `plan.rs` looks at a cabling plan.

mod accounts;
mod equipment;
mod networks;
mod places;
mod plan;
mod racks;
mod records;

pub use self::accounts::lint_accounts;
pub use self::plan::{CablingSummary, hosts_missing_from_plan, lint_plan};
pub use self::racks::lint_racks;
pub use self::records::lint_records;
