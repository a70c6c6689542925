//! Gives release 1's waivers a basis, from a report that release 1 saved or signed.
//!
//! Release 1 identified a finding that has no observed value by its message alone. Today's wording
//! may differ, but the report of the time has the old wording, and shows what the finding rested
//! on.

use jiff::Timestamp;
use serde::Deserialize;

use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::run::{Run, Waiver};

/// The part of a saved `report.json` that identifies its findings.
#[derive(Debug, Deserialize)]
pub struct SavedReport {
    finished: Option<Timestamp>,
    findings: Vec<SavedFinding>,
    devices: Vec<SavedDevice>,
}

#[derive(Debug, Deserialize)]
struct SavedDevice {
    name: Name,
    findings: Vec<SavedFinding>,
}

#[derive(Debug, Deserialize)]
struct SavedFinding {
    check: String,
    status: Status,
    subject: Option<String>,
    expected: Option<String>,
    observed: Option<String>,
    message: String,
    stage: Option<String>,
    attempt: Option<usize>,
    #[serde(default)]
    evidence: Vec<String>,
    /// Only a finding that belongs to no one device has these.
    #[serde(default)]
    racks: Vec<Name>,
}

impl SavedReport {
    /// Whether the run's evidence is known to be what this report was made from. An unfinished run
    /// that may have been resumed can have gained evidence since.
    pub fn is_current(&self, run: &Run, may_have_resumed: bool) -> bool {
        self.finished == run.finished && (run.finished.is_some() || !may_have_resumed)
    }

    /// The findings that `waiver` covered, word for word, when the report was saved. Only the
    /// fields that make a waiver's basis are filled in.
    pub fn findings_covered_by(&self, waiver: &Waiver) -> Vec<Finding> {
        let device = self
            .devices
            .iter()
            .filter(|device| device.name == waiver.place);
        let own = device.flat_map(|device| &device.findings);
        let shared = self
            .findings
            .iter()
            .filter(|finding| finding.racks.contains(&waiver.place));

        let mut covered = Vec::new();
        for saved in own
            .chain(shared)
            .filter(|saved| saved.is_covered_by(waiver))
        {
            let mut finding = Finding::new(saved.status, &saved.message);
            finding.stage = saved.stage.clone();
            finding.attempt = saved.attempt;
            finding.evidence = saved.evidence.clone();
            covered.push(finding);
        }
        covered
    }
}

impl SavedFinding {
    fn is_covered_by(&self, waiver: &Waiver) -> bool {
        // The waiver of a preflight check has no stage, and holds in every one.
        let is_in_stage = waiver.stage.is_none() || waiver.stage == self.stage;
        self.status.is_problem()
            && is_in_stage
            && self.check == waiver.check
            && self.subject == waiver.subject
            && self.expected == waiver.expected
            && self.observed == waiver.observed
            && self.message == waiver.message
    }
}

/// Whether `waiver` is one of `run` that has only a message to identify its finding.
pub fn lacks_basis(waiver: &Waiver, run: &Run) -> bool {
    waiver.run == run.id && waiver.observed.is_none() && waiver.basis.is_none()
}
