//! Turns results into what people and other programs read.
//!
//! Most of this folder starts from a judged `Report`. `groups.rs` merges the findings that are the
//! same on several devices into `FindingGroup`s, which `text/` prints for a terminal. `summary.rs`
//! puts the same groups into words as a `Summary`, which `markdown.rs` and `html/` lay out. The
//! HTML page also shows what `ReportData` gathers from a run's files: evidence, figures and
//! history. `csv.rs` and `junit.rs` list every finding, ungrouped. `places.rs` says where a
//! finding is, for all of them. `signing/` says what a verdict is a verdict on: the headline, and
//! each limit beside its worst figure.
//!
//! The other files each give the output of one command, such as `facts/`, `baseline/`, `bundle.rs`
//! and `export/`.
//!
//! Text that comes from a device cannot be trusted. Every format passes it through `printable`, and
//! then through the format's own escaping. Nothing in this folder prints, or writes a file.

pub mod baseline;
pub mod bundle;
pub mod change;
pub mod checklist;
pub mod collection;
pub mod csv;
pub mod data;
mod excerpt;
pub mod export;
pub mod facts;
mod groups;
pub mod html;
pub mod journal;
pub mod junit;
pub mod layout;
pub mod markdown;
mod marks;
mod places;
pub mod plan;
mod plan_pulses;
pub mod platform;
pub mod problems;
pub mod prune;
pub mod signing;
pub mod standing;
pub mod status;
pub mod summary;
pub mod swap;
pub mod text;
pub mod toolkit;
pub mod verification;
pub mod worklist;

pub use self::marks::SIMULATED;
