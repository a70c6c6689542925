//! What is known of a run besides its evidence: waivers, notes, and parts that have changed.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::drift::PartChange;
use crate::model::finding::Action;
use crate::model::name::Name;
use crate::model::trial::Attempt;
use crate::run::{Run, Waiver};

/// Who owns the findings of one check on one device or rack, or what was done about them.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Note {
    pub schema: u32,
    pub place: Name,
    pub check: String,
    pub owner: Option<String>,
    pub action: Option<Action>,
}

/// The digest of each stage's evidence files. A run without stages has one, under `None`.
pub type EvidenceDigests = HashMap<Option<String>, String>;

/// Everything outside a run's evidence that bears on its verdict. A signed record holds a copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Annotations {
    pub schema: u32,
    /// The time against which the waivers' expiry is judged.
    pub at: Timestamp,
    pub waivers: Vec<Waiver>,
    pub notes: Vec<Note>,
    #[serde(rename = "turnovers")]
    pub part_changes: Vec<PartChange>,
    /// For each device with results kept from an earlier run, when the oldest was measured.
    #[serde(rename = "oldest")]
    pub oldest_results: BTreeMap<Name, Timestamp>,
    /// The digests that the waivers' bases are compared with. They are always worked out from the
    /// evidence, and so are not stored.
    #[serde(skip)]
    pub digests: EvidenceDigests,
}

impl Annotations {
    /// Notes the age of an attempt of `run`, if the attempt was kept from an earlier run.
    pub fn add_attempt(&mut self, run: &Run, attempt: &Attempt) {
        if attempt.from_run.is_none() {
            return;
        }
        for slot in &run.slots {
            if slot.took_part(&attempt.trial.nodes, run) {
                let entry = self.oldest_results.entry(slot.name.clone());
                let oldest = entry.or_insert(attempt.started);
                *oldest = attempt.started.min(*oldest);
            }
        }
    }

    /// The changes seen after a device's results were measured. Only an acceptance run has any.
    pub(super) fn changes_since_measured(&self, run: &Run) -> Vec<&PartChange> {
        if run.acceptance.is_none() {
            return Vec::new();
        }
        let is_later = |change: &&PartChange| {
            let measured = self.oldest_results.get(&change.device);
            change.seen > *measured.unwrap_or(&run.started)
        };
        self.part_changes.iter().filter(is_later).collect()
    }

    /// The devices in which a part has been replaced since this acceptance run measured them.
    pub fn replaced_devices(&self, run: &Run) -> Vec<Name> {
        let mut devices = IndexSet::new();
        for change in self.changes_since_measured(run) {
            if change.is_hardware {
                devices.insert(change.device.clone());
            }
        }
        devices.into_iter().collect()
    }
}
