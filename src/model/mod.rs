//! The basic types that every other folder uses.
//!
//! Data moves through three of them. [`evidence`] is what a device said, saved unchanged. The
//! parsers turn it into facts, each of which is a [`reading`]: observed, absent or unread. A check,
//! identified by a [`check::CheckId`], turns facts into a [`finding`]. [`trial`] is what an
//! acceptance test runs and saves, and [`event`] is how the engine reports its progress.
//!
//! The rest are small values and helpers: names, ranges of names, quantities with units, versions,
//! MAC addresses, timeouts, and text for people and for shells.

pub mod arch;
pub mod bmc_message;
pub mod check;
pub mod check_ids;
pub mod checklist;
pub mod edition;
pub mod event;
pub mod evidence;
pub mod finding;
pub mod findings;
pub mod json;
pub mod location;
pub mod log_action;
pub mod mac;
pub mod name;
pub mod order;
pub mod password_limits;
pub mod power;
pub mod purpose;
pub mod range;
pub mod reading;
#[cfg(test)]
mod round_trip_tests;
mod schema;
pub mod servers;
pub mod shell;
pub mod statistics;
pub mod swap;
pub mod text;
pub mod timeouts;
pub mod trial;
pub mod units;
pub mod version;
pub mod visit;

pub use self::schema::SCHEMA;
