//! Rules that span runs. They are pure: `app` reads the state folder and the clock for them.
//!
//! [`Annotations`] are the waivers, notes and `PartChange`s that bear on one run. Applying them
//! turns the report that the evidence gives into the report that people see. [`waivers`] says when
//! a waiver may be granted and when it lapses. [`summaries`] keeps the waiver of a summary
//! from covering a new cause. [`readiness`] goes through all the runs, and gives each device's
//! [`Handover`]. [`rerun`] says what a repeated run keeps, [`drift_reference`] what a drift run is
//! compared with, and [`accepted`] which machines may be in service. [`exceptions`] warns of a
//! baseline's exceptions that had no effect. [`combined`] makes one report of the runs of a record,
//! and [`later_failures`] finds what has failed outside it. [`checklist`] says where the items stand
//! that people must confirm.

pub mod accepted;
mod annotations;
mod apply;
mod blocker;
pub mod checklist;
pub mod combined;
pub mod drift_reference;
pub mod exceptions;
mod handover;
pub mod later_failures;
mod measured;
pub mod notes;
pub mod problem_index;
mod progress;
pub mod readiness;
mod replaced_parts;
pub mod rerun;
pub mod retention;
pub mod saved_report;
pub mod status;
pub mod summaries;
pub mod swaps;
#[cfg(test)]
mod tests;
mod unfold;
pub mod waivers;
pub mod worklist;

pub use self::annotations::Annotations;
pub use self::handover::Handover;
pub use self::measured::{GpuFile, Measured};
pub use self::notes::Note;
pub use self::progress::RolloutStage;
