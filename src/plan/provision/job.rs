//! What `provision` has prepared for each node, before any node is read.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::arming::{Arming, Parcel};
use crate::model::name::Name;
use crate::plan::goal::{BootSource, Install};
use crate::plan::outcome::ChangeOutcome;

/// For each target, what to install on it, or why that could not be worked out.
// RENAME: InstallJobs
pub type Jobs = HashMap<Name, Result<Job, ChangeOutcome>>;

/// All that is needed to plan the install of one node.
// RENAME: InstallJob
pub struct Job {
    /// The install. Its serials are empty until the planner has read them from the BMC.
    pub install: Install,
    /// How the node boots from the network.
    pub source: BootSource,
    // RENAME: boot_files
    pub parcel: Parcel,
    /// The acceptances of all machines, newest first. This one may have had another name then.
    pub accepted: Arc<[Accepted]>,
    /// The record that an earlier run left for the boot server.
    pub arming: Option<Arming>,
}

/// A machine that passed an acceptance run, and so may be in service.
// RENAME: AcceptedMachine
pub struct Accepted {
    /// The name that the machine had in that run.
    pub name: Name,
    pub serial: Option<String>,
    /// The id of the run.
    pub run: String,
    pub at: Timestamp,
}
