//! Finds what has changed on a device between two readings, and whether the change was intended.
//!
//! `readers/` turns a device's facts into a list of `DriftSource`s, each a set of named values such
//! as firmware versions or GPU serials. The store reads earlier runs in the same way, and gathers
//! their values and the journalled changes into a `DriftReference`. `compare_device` finds each
//! difference between the two (`difference.rs`) and gives it a finding (`rules.rs`). `DriftJudge`
//! then collects every device's result, adds the devices that differ from similar ones
//! (`outliers.rs`) and any findings on performance (`performance.rs`), and builds the report.
//!
//! `reached.rs` moves a reference on to the values that were intended since it was read, and
//! `news.rs` says whether a scheduled run has anything to print.
//!
//! `PartHistory` is separate from that flow. Every run updates it, so that a replaced part is
//! noticed even if nobody runs `bringup drift`.
//!
//! Nothing in this folder reads a clock, a disk or a network.

mod check_table;
mod difference;
mod judge;
mod link_counters;
mod news;
mod outliers;
mod part_history;
mod performance;
mod reached;
mod readers;
mod reference;
mod replaced_machine;
mod rules;
#[cfg(test)]
mod rules_tests;
mod source;

pub use self::check_table::{CHECKS, checks_left_out};
pub use self::judge::{DriftJudge, compare_device};
pub use self::news::{Told, needs_attention, shows_any_change, side_effects};
pub use self::part_history::PartHistory;
pub use self::part_history::{MACHINE, PartChange};
pub use self::performance::compare_figures;
pub use self::reached::{ReachedValues, shows_software};
pub use self::readers::{all_sources, serial_and_firmware_sources};
pub use self::reference::{DriftReference, IntendedValue, KnownValues, ReachedValue};
pub use self::source::{DriftItem, DriftSource};
