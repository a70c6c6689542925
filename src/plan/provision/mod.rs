//! Installing an operating system on a node.
//!
//! `job` has what the command prepared for each node: the [`Install`], and the files that the node
//! will fetch. `goals` decides whether the node needs the install and may have it. One of its goals
//! saves an [`Arming`], the record that lets the boot server offer the install once. The boot
//! server moves that record through its stages, and `watch` reads it to follow the node.
//! `first_login` checks the new host before its key is trusted, and `resume` carries on an
//! unfinished install.

mod arming;
#[cfg(test)]
mod arming_tests;
pub mod first_login;
pub(super) mod goals;
pub(super) mod job;
pub(super) mod resume;
pub mod watch;

pub use self::arming::{Arming, InstallStage, NodeBootFiles};
pub use self::job::{AcceptedMachine, InstallJob, InstallJobs};
pub use crate::plan::goal::{Install, InstallPhase};
