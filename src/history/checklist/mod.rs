//! The rules of the checklist: which items a rack is asked for, and where each of them stands.
//!
//! Attestations belong to racks and not to runs, so one can be made before, during or after a run.
//! `answers.rs` turns them into an entry for each item, and `of_run.rs` puts the entries into a
//! run's report. `asked.rs` gathers the items of all of a rack's runs, for hand-over.

mod answers;
mod asked;
mod of_run;
#[cfg(test)]
mod tests;

pub use self::answers::Answers;
pub use self::asked::{AskedItem, RunChecklists, asked_of_rack};
pub use self::of_run::{
    entries_of_run, is_bound_by_checklist, items_of_run, merge_entries, put_in_report,
};
