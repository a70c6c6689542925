//! Turns what stands against the devices into jobs: one for each thing that someone must touch.
//!
//! One fault is often several findings. A dead cable fails two checks, each stage that needs it
//! finds it again, and a leak blocks every node of its rack. `list.rs` decides which findings are
//! one [`Job`] and puts the jobs in order, and `job.rs` merges what those findings say.

mod job;
mod list;

pub use self::job::{Job, JobProblem};
pub use self::list::WorkList;
