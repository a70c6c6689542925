//! Says where a person finds the parts that findings are about.
//!
//! A check names a part as its evidence does, with a `Part`. A [`PartTable`] holds what was read of
//! one device's parts, and turns that name into a `Location`. `gpus.rs` has the table's GPUs, whose
//! numbers cannot be trusted across readings. `shared.rs` says where the devices of a finding that
//! belongs to no one device are.
//!
//! Whatever cannot be told for certain is left out.

mod gpus;
mod shared;
mod table;
#[cfg(test)]
mod tests;

pub use self::gpus::{gpu_at, missing_gpus};
pub use self::shared::locate_shared_findings;
pub use self::table::{PartTable, locate_findings, tray_slot};
