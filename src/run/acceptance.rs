//! The inputs that only an acceptance run has.

use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::waiver::Waiver;
use crate::config::playbook::Playbook;
use crate::model::location::Location;
use crate::model::name::Name;

/// The playbook of an acceptance run, and what is needed to resume or repeat the run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Acceptance {
    /// The stages to run, and their limits.
    pub playbook: Arc<Playbook>,
    /// The inventory file, where a resumed run finds its passwords and keys. `None` for the
    /// built-in inventory.
    pub inventory: Option<PathBuf>,
    /// The faults given to the built-in simulator. `None` if the run does not use that simulator.
    pub simulator: Option<Vec<String>>,
    /// Whether the user agreed to short-lived SSH keys between the nodes.
    pub may_add_keys: bool,
    /// What failed in the runs that this one repeats.
    pub earlier: Vec<EarlierFailure>,
    /// The id of the run whose passes were carried over into this one.
    #[serde(default)]
    pub repeats: Option<String>,
    /// The waivers in force when the run began. A node does not drop out of the run for a finding
    /// that one of them covers.
    #[serde(default)]
    pub waivers: Vec<Waiver>,
}

impl Acceptance {
    /// A run of `playbook` that repeats no other, and has no waivers.
    pub fn new(playbook: Arc<Playbook>) -> Self {
        Self {
            playbook,
            inventory: None,
            simulator: None,
            may_add_keys: false,
            earlier: Vec::new(),
            repeats: None,
            waivers: Vec::new(),
        }
    }
}

/// The playbook that the inventory's `handover.requires` named when a run began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SavedRequirement {
    /// Its name or path, as the inventory gave it.
    pub name: String,
    pub playbook: Arc<Playbook>,
}

/// A finding that did not pass in an earlier run, kept so that the rerun's report can show it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct EarlierFailure {
    /// The id of the run that had the finding.
    pub run: String,
    /// The device with the finding. `None` if the finding belonged to no single device.
    pub device: Option<Name>,
    /// The racks that the finding concerned.
    pub racks: Vec<Name>,
    /// The playbook stage that made the finding.
    pub stage: Option<String>,
    /// The id of the check.
    pub check: String,
    /// The part that the finding was about, such as a GPU or a port.
    pub subject: Option<String>,
    /// Where that part was.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locations: Vec<Location>,
    /// What was wrong.
    pub message: String,
    /// The value that was read.
    pub observed: Option<String>,
}
