//! What `provision` has prepared for each node, before any node is read.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::arming::{Arming, NodeBootFiles};
use crate::model::name::Name;
use crate::plan::goal::{BootSource, Install};
use crate::plan::outcome::ChangeOutcome;

/// For each target, what to install on it, or why that could not be worked out.
pub type InstallJobs = HashMap<Name, Result<InstallJob, ChangeOutcome>>;

/// All that is needed to plan the install of one node.
pub struct InstallJob {
    /// The install. Its serials are empty until the planner has read them from the BMC.
    pub install: Install,
    /// How the node boots from the network.
    pub source: BootSource,
    pub boot_files: NodeBootFiles,
    /// The acceptances of all machines, newest first. This one may have had another name then.
    pub accepted: Arc<[AcceptedMachine]>,
    /// The record that an earlier run left for the boot server.
    pub arming: Option<Arming>,
}

/// A machine that passed an acceptance run, and so may be in service.
pub struct AcceptedMachine {
    /// The name that the machine had in that run.
    pub name: Name,
    pub serial: Option<String>,
    /// The id of the run.
    pub run: String,
    pub at: Timestamp,
}
