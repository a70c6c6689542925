//! What is known of a run besides its evidence: waivers, notes, attestations, and parts that have
//! changed.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexSet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::notes::Note;
use super::summaries::Summary;
use crate::drift::PartChange;
use crate::model::SCHEMA;
use crate::model::checklist::Attestation;
use crate::model::finding::Finding;
use crate::model::name::Name;
use crate::model::swap::Swap;
use crate::model::trial::Attempt;
use crate::run::{Run, Underlying, Waiver};

/// The digest of each stage's evidence files. A run without stages has one, under `None`.
pub type EvidenceDigests = HashMap<Option<String>, String>;

/// What is behind each kind of summary on each device, in each stage that read the device.
pub type UnderlyingByStage = HashMap<(Name, Summary), Vec<(Option<String>, Underlying)>>;

/// Everything outside a run's evidence that bears on its verdict. A signed record holds a copy.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Annotations {
    pub schema: u32,
    /// The time against which the waivers' expiry is judged.
    pub at: Timestamp,
    pub waivers: Vec<Waiver>,
    pub notes: Vec<Note>,
    /// The recorded swaps of the run's devices, before it or after. Release 1 had none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub swaps: Vec<Swap>,
    /// All that has been said of the items of the run's checklist on its racks, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attestations: Vec<Attestation>,
    #[serde(rename = "turnovers")]
    pub part_changes: Vec<PartChange>,
    /// For each device with results kept from an earlier run, when the oldest was measured.
    #[serde(rename = "oldest")]
    pub oldest_results: BTreeMap<Name, Timestamp>,
    /// The digests that the waivers' bases are compared with. They are always worked out from the
    /// evidence, and so are not stored.
    #[serde(skip)]
    pub digests: EvidenceDigests,
    /// What the waivers of summaries are compared with. It too is worked out from the evidence.
    #[serde(skip)]
    pub underlying: UnderlyingByStage,
    /// For each device, the stages in which a rerun has kept a result from an earlier run.
    #[serde(skip)]
    pub kept_stages: HashMap<Name, HashSet<String>>,
}

impl Annotations {
    /// No annotations, at the time `at`.
    pub fn new(at: Timestamp) -> Self {
        Self {
            schema: SCHEMA,
            at,
            waivers: Vec::new(),
            notes: Vec::new(),
            swaps: Vec::new(),
            attestations: Vec::new(),
            part_changes: Vec::new(),
            oldest_results: BTreeMap::new(),
            digests: HashMap::new(),
            underlying: HashMap::new(),
            kept_stages: HashMap::new(),
        }
    }

    /// Notes the age of an attempt of `run`, if the attempt was kept from an earlier run.
    pub fn add_attempt(&mut self, run: &Run, stage: &Name, attempt: &Attempt) {
        if attempt.from_run.is_none() {
            return;
        }
        for slot in &run.slots {
            if slot.took_part(&attempt.trial.nodes, run) {
                self.add_kept_result(&slot.name, stage, attempt.started);
            }
        }
    }

    /// Notes that a device's result in a stage was kept from an earlier run.
    pub fn add_kept_result(&mut self, device: &Name, stage: &Name, measured: Timestamp) {
        let oldest = self
            .oldest_results
            .entry(device.clone())
            .or_insert(measured);
        *oldest = measured.min(*oldest);
        let stages = self.kept_stages.entry(device.clone()).or_default();
        stages.insert(stage.to_string());
    }

    /// Whether `finding` is a summary with something else behind it than `waiver` was granted for.
    pub(super) fn shows_new_cause(&self, waiver: &Waiver, finding: &Finding) -> bool {
        let (Some(waived), Some(summary)) = (&waiver.underlying, Summary::waived_by(waiver)) else {
            return false;
        };
        // The run in which it was granted may be of an edition that did not list such parts.
        if matches!(summary, Summary::PartCount(_)) && waived.conditions.is_empty() {
            return false;
        }
        let readings = self.underlying.get(&(waiver.place.clone(), summary));
        let mut readings = readings.into_iter().flatten();
        readings.any(|(stage, present)| *stage == finding.stage && !waived.accounts_for(present))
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
