//! The rule for hand-over: a failure stands until the same thing has been tested again and passed.
//!
//! Each run is split, for each device, into its `Problem`s and its `StageResult`s (`split.rs`). A
//! problem stands unless a later result settles it (`problem.rs`), which takes a run that was no
//! narrower (`outline.rs`) and a stage that asked no less (`terms.rs`). What drift saw change is
//! settled by a later reading instead (`drift_change.rs`). A `DeviceRecord` holds all this for one
//! device, and turns what stands into `Blocker`s, each with a command that retests it
//! (`retest.rs`).
//!
//! A site may also require a playbook (`requirement.rs`), which a node must have passed
//! (`acceptance.rs`). The same record gives the stage that `status` shows (`rollout_stage.rs`).
//!
//! The result does not depend on the order in which runs are added. [`handovers`] relies on that to
//! judge only those [`SavedRuns`] that could change it. The same search finds the [`Grounds`], which
//! are the runs that `runs prune` must keep.

mod acceptance;
mod condensed;
mod drift_change;
mod grounds;
mod outline;
mod problem;
mod rank_limits;
mod record;
mod requirement;
mod retest;
mod rollout_stage;
mod saved_failures;
mod search;
mod split;
mod stage_result;
mod terms;
#[cfg(test)]
mod tests;

pub use self::condensed::CondensedReport;
pub use self::drift_change::ReadValue;
pub use self::grounds::Grounds;
pub use self::requirement::RequiredPlaybook;
pub use self::requirement::{checklist_of, judge_saved_requirement};
pub use self::saved_failures::SavedFailures;
pub use self::search::{PastRun, PlatformNames, SavedRuns, grounds, handovers};
