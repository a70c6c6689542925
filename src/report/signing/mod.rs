//! What the signing page says was accepted, for every format that shows it.
//!
//! `headline.rs` says in one line what was passed, and keeps the word "Accepted" for a full
//! acceptance. It rests on `soak.rs`, the time that the nodes really spent under load. `limits.rs`
//! puts each limit of a test beside its worst figure, and `tests_run.rs` gathers those by stage,
//! with the devices that have no result. `facts.rs` puts the playbooks, the runs and the signatures
//! into words. `json.rs` adds all of this to a report's JSON.

mod facts;
mod headline;
mod json;
mod limits;
mod soak;
#[cfg(test)]
mod tests;
mod tests_run;

pub use self::facts::{playbook_in_words, run_in_words, signature_in_words};
pub use self::headline::Headline;
pub use self::json::ReportJson;
pub use self::limits::LimitResult;
pub use self::soak::SoakLength;
pub use self::tests_run::{TestResult, gaps_in_words, tests_run};
