//! What a run set out to do. It is known without judging the run, and is small enough to keep.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::json;

use super::terms::StageTerms;
use crate::checks::CHECKS;
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::evidence::Via;
use crate::platform::DefinitionKind;
use crate::run::{Purpose, Run};

/// A run without its devices.
pub(super) struct RunOutline {
    pub id: String,
    pub purpose: Purpose,
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
    /// The label of its playbook, if it is an acceptance run.
    pub playbook: Option<String>,
    pub stages: Vec<Arc<StageTerms>>,
    /// Whether it asked for every preflight check that reads a BMC.
    pub has_every_bmc_check: bool,
    /// The preflight checks that `--via`, `--only` and `--skip` left in.
    selected: BTreeSet<CheckId>,
    skipped_drift_checks: Vec<String>,
}

impl RunOutline {
    pub fn new(run: &Run, skipped_drift_checks: Vec<String>) -> Self {
        let selected = CHECKS.iter().filter(|check| run.selection.includes(check));
        let acceptance = run.acceptance.as_ref();
        let mut of_bmc = CHECKS.iter().filter(|check| check.via == Via::Bmc);
        Self {
            id: run.id.clone(),
            purpose: run.purpose,
            started: run.started,
            finished: run.finished,
            playbook: acceptance.map(|acceptance| acceptance.playbook.source.label.clone()),
            stages: StageTerms::all_of(run),
            has_every_bmc_check: of_bmc.all(|check| run.selection.includes(check)),
            selected: selected.map(|check| check.id).collect(),
            skipped_drift_checks,
        }
    }

    pub fn is_acceptance(&self) -> bool {
        self.playbook.is_some()
    }

    pub fn is_drift(&self) -> bool {
        self.purpose == Purpose::Drift
    }

    /// Whether it began after `other`. Ids sort by time.
    pub fn is_after(&self, other: &Self) -> bool {
        self.id > other.id
    }

    /// The stage with this name. The survey of an acceptance run is not one.
    pub fn stage(&self, name: &Option<String>) -> Option<&Arc<StageTerms>> {
        self.stages.iter().find(|stage| stage.name == *name)
    }

    /// Whether it asked for every check that `earlier` asked for.
    pub fn is_as_wide_as(&self, earlier: &Self) -> bool {
        let mut skipped = self.skipped_drift_checks.iter();
        self.selected.is_superset(&earlier.selected)
            && skipped.all(|check| earlier.skipped_drift_checks.contains(check))
    }

    /// Whether it set out to look at what this drift check compares.
    pub fn looks_at(&self, check: CheckId) -> bool {
        if self.is_drift() {
            let mut skipped = self.skipped_drift_checks.iter();
            return !skipped.any(|id| id == check.as_str());
        }
        self.selected.len() == CHECKS.len() && self.stages.iter().any(|stage| stage.is_preflight())
    }
}

/// What one device was held to in one run, and how it could be reached.
pub(super) struct DeviceInputs {
    /// The label of its baseline.
    baseline: Option<String>,
    baseline_hash: Option<String>,
    /// The name under which its tests took their settings from the playbook.
    pub platform_in_tests: Option<String>,
    /// The hashes of the site's own files for its baseline's platform or, with none, for any.
    platform_files: Vec<String>,
    /// Whether the run knew any platform or dialect of the site's own.
    has_site_files: bool,
    /// The site's limits for the room, as text.
    facility: String,
    /// The hash of the cabling plan, or else its label.
    cabling: Option<String>,
    has_bmc: bool,
    has_ssh: bool,
}

impl DeviceInputs {
    pub fn new(run: &Run, device: &Device, platform_in_tests: Option<String>) -> Self {
        let hash_of = |label: &String| run.hashes.get(label).unwrap_or(label).clone();
        let platform = run.named_platform(device);
        let registry = run.registry();
        let sources = match platform {
            _ if !registry.has_site_files() => Vec::new(),
            Some(named) => registry.sources(DefinitionKind::Platform, &named.name),
            None => registry.files(DefinitionKind::Platform).iter().collect(),
        };
        let site_files = sources.iter().filter_map(|file| file.site_file.as_ref());
        Self {
            platform_in_tests,
            platform_files: site_files.map(|file| file.sha256.clone()).collect(),
            has_site_files: registry.has_site_files(),
            baseline: device.baseline.clone(),
            baseline_hash: device.baseline.as_ref().map(hash_of),
            facility: json!(device.facility).to_string(),
            cabling: run.cabling.as_ref().map(|plan| hash_of(&plan.label)),
            has_bmc: device.has(Via::Bmc),
            has_ssh: device.ssh.is_some(),
        }
    }

    /// Whether the baseline is that of `earlier`, or the one that the inventory gives `device`.
    /// Any other was given with `--baseline`, and may ask for anything.
    pub fn has_fit_baseline(&self, earlier: &Self, device: &Device) -> bool {
        self.baseline == earlier.baseline
            || self.baseline_hash == earlier.baseline_hash
            || self.baseline == device.baseline
    }

    /// Whether a site's files may have given the device other limits than it had in `earlier`.
    /// Among built-in platforms alone, `identity.model` keeps a device to the right one.
    pub fn may_have_other_limits(&self, earlier: &Self) -> bool {
        self.has_site_files || earlier.has_site_files
    }

    /// Whether the device had every address that it had in `earlier`.
    pub fn reaches_as_much_as(&self, earlier: &Self) -> bool {
        self.has_bmc >= earlier.has_bmc && self.has_ssh >= earlier.has_ssh
    }

    /// Whether the site has changed its requirements since `earlier`, which can be why `check` no
    /// longer applies. Leaving the cabling plan out is no such change.
    pub fn may_have_retired(&self, check: CheckId, earlier: &Self) -> bool {
        let lost_its_plan = earlier.cabling.is_some() && self.cabling.is_none();
        match check.family() {
            "cabling" if lost_its_plan => false,
            "cabling" if self.cabling != earlier.cabling => true,
            "facility" if self.facility != earlier.facility => true,
            _ => {
                self.baseline_hash != earlier.baseline_hash
                    || self.platform_files != earlier.platform_files
            }
        }
    }
}

/// Which runs repeat which.
#[derive(Default)]
pub(super) struct Reruns(HashMap<String, String>);

impl Reruns {
    pub fn add(&mut self, run: &Run) {
        // Only an earlier run can be repeated, which also rules out a loop.
        if let Some(acceptance) = &run.acceptance
            && let Some(repeated) = &acceptance.repeats
            && *repeated < run.id
        {
            self.0.insert(run.id.clone(), repeated.clone());
        }
    }

    /// Whether the results that `rerun` kept can answer for `earlier`. They cannot if `earlier` is
    /// a separate run that came after they were measured.
    pub fn kept_results_answer_for(&self, rerun: &RunOutline, earlier: &RunOutline) -> bool {
        let first = self.first_of(&rerun.id);
        first > earlier.id.as_str() || first == self.first_of(&earlier.id)
    }

    /// The run with which a series of reruns began.
    fn first_of<'a>(&'a self, mut id: &'a str) -> &'a str {
        while let Some(repeated) = self.0.get(id) {
            id = repeated;
        }
        id
    }
}
