//! Dates each fault from when it was first seen, and each stage from when it was first reached.
//!
//! The rule for hand-over judges only the latest runs. The dates come from the reports that the
//! earlier ones saved, which is quick, and decides nothing about readiness.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer};

use super::standing::{DeviceStanding, OpenFinding, RackStanding};
use crate::checks::CHECKS;
use crate::config::playbook::Test;
use crate::history::progress::RolloutStage;
use crate::model::check_ids;
use crate::model::evidence::Via;
use crate::model::finding::{Status, Verdict};
use crate::model::name::Name;
use crate::run::{Purpose, Run};

/// What a run set out to do, and to which devices.
pub struct RunHeader {
    pub id: String,
    pub started: Timestamp,
    pub devices: HashSet<Name>,
    is_finished: bool,
    /// The preflight checks that it made.
    checks: HashSet<&'static str>,
    /// The names of its playbook's stages.
    stages: Vec<String>,
}

impl RunHeader {
    /// The header of `run`, with those of its devices that are in `racks`.
    pub fn new(run: &Run, racks: &HashSet<&Name>) -> Self {
        let stages = run.acceptance.iter().flat_map(|it| &it.playbook.stages);
        let has_preflight = run.purpose == Purpose::Preflight
            || stages.clone().any(|stage| stage.test == Test::Preflight);
        let checks = CHECKS
            .iter()
            .filter(|check| has_preflight && run.selection.includes(check));
        let devices = run.devices.iter().filter(|it| racks.contains(&it.rack));
        Self {
            id: run.id.clone(),
            started: run.started,
            devices: devices.map(|device| device.name.clone()).collect(),
            is_finished: run.finished.is_some(),
            checks: checks.map(|check| check.id.as_str()).collect(),
            stages: stages.map(|stage| stage.name.to_string()).collect(),
        }
    }

    /// Whether it would have shown the fault.
    fn looked_for(&self, finding: &OpenFinding) -> bool {
        if is_of_preflight(finding) {
            return self.checks.contains(finding.check.as_str());
        }
        let stage = finding.stage.as_ref();
        stage.is_some_and(|stage| self.stages.contains(stage))
    }

    /// The furthest stage that its preflight checks could give.
    fn stage_of_checks(&self) -> RolloutStage {
        let mut of_bmc = CHECKS.iter().filter(|check| check.via == Via::Bmc);
        if self.checks.len() == CHECKS.len() {
            RolloutStage::Checked
        } else if of_bmc.all(|check| self.checks.contains(check.id.as_str())) {
            RolloutStage::BmcChecked
        } else {
            RolloutStage::Unseen
        }
    }
}

/// The verdicts and problems in a saved `report.json`.
#[derive(Debug, Deserialize)]
pub struct SavedProblems {
    #[serde(deserialize_with = "only_problems")]
    findings: Vec<SavedFinding>,
    #[serde(deserialize_with = "by_name")]
    devices: HashMap<Name, SavedDevice>,
}

#[derive(Debug, Deserialize)]
struct SavedDevice {
    name: Name,
    verdict: Verdict,
    #[serde(deserialize_with = "only_problems")]
    findings: Vec<SavedFinding>,
}

#[derive(Debug, Deserialize)]
struct SavedFinding {
    check: String,
    status: Status,
    stage: Option<String>,
    /// Only a finding that belongs to no one device has these two.
    #[serde(default)]
    devices: Vec<Name>,
    #[serde(default)]
    racks: Vec<Name>,
}

fn only_problems<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<SavedFinding>, D::Error> {
    let mut findings = Vec::<SavedFinding>::deserialize(input)?;
    findings.retain(|it| matches!(it.status, Status::Fail | Status::Unknown | Status::Waived));
    findings.shrink_to_fit();
    Ok(findings)
}

fn by_name<'de, D: Deserializer<'de>>(input: D) -> Result<HashMap<Name, SavedDevice>, D::Error> {
    let devices = Vec::<SavedDevice>::deserialize(input)?.into_iter();
    Ok(devices.map(|it| (it.name.clone(), it)).collect())
}

/// What an earlier run says of a fault that stands today.
enum Sighting {
    Seen,
    /// The run could not tell, for example because the node had dropped out.
    Unclear,
    Absent,
}

impl SavedProblems {
    fn sighting(&self, finding: &OpenFinding, device: &Name, rack: &Name) -> Sighting {
        let own = self
            .devices
            .get(device)
            .into_iter()
            .flat_map(|it| &it.findings);
        let shared = self.findings.iter().filter(|shared| {
            shared.devices.contains(device)
                || (shared.devices.is_empty() && shared.racks.contains(rack))
        });
        let mut sighting = Sighting::Absent;
        for saved in own.chain(shared) {
            let is_same_check = saved.check == finding.check;
            let is_same_test = !is_of_preflight(finding) && saved.stage == finding.stage;
            let is_as_bad = saved.status != Status::Unknown || finding.status == Status::Unknown;
            if is_same_check && is_as_bad && (is_same_test || is_of_preflight(finding)) {
                return Sighting::Seen;
            }
            if saved.status == Status::Unknown && (is_same_check || is_same_test) {
                sighting = Sighting::Unclear;
            }
        }
        sighting
    }

    fn has_passed(&self, device: &Name) -> bool {
        let saved = self.devices.get(device);
        saved.is_some_and(|saved| saved.verdict == Verdict::Pass)
    }
}

fn is_of_preflight(finding: &OpenFinding) -> bool {
    CHECKS
        .iter()
        .any(|check| check.id.as_str() == finding.check)
}

/// Moves the dates in `racks` back as far as earlier runs bear out. `runs` are oldest first, and
/// `saved` gives the report that a run saved. It is asked only for runs that could move a date.
pub fn add_dates(
    racks: &mut [RackStanding],
    runs: &[RunHeader],
    saved: impl Fn(&str) -> Option<SavedProblems>,
) {
    date_faults(racks, runs, &saved);
    for run in runs.iter().filter(|run| run.is_finished) {
        date_stages(racks, run, &saved);
    }
    for device in racks.iter_mut().flat_map(|rack| &mut rack.devices) {
        keep_dates_in_order(device);
    }
}

/// A fault whose first sighting is still being looked for.
struct Trail<'a> {
    finding: &'a mut OpenFinding,
    /// The device that has the fault.
    device: Name,
    rack: &'a Name,
}

impl Trail<'_> {
    fn leads_through(&self, run: &RunHeader) -> bool {
        run.id < self.finding.run
            && run.devices.contains(&self.device)
            && run.looked_for(self.finding)
    }
}

/// Follows each fault back until a run looked for it and did not find it.
fn date_faults(
    racks: &mut [RackStanding],
    runs: &[RunHeader],
    saved: impl Fn(&str) -> Option<SavedProblems>,
) {
    let mut trails = Vec::new();
    for rack in racks {
        for device in &mut rack.devices {
            for finding in &mut device.findings {
                if finding.check != check_ids::IDENTITY_REPLACED.as_str() {
                    trails.push(Trail {
                        device: finding.neighbour.as_ref().unwrap_or(&device.name).clone(),
                        finding,
                        rack: &rack.name,
                    });
                }
            }
        }
    }
    for run in runs.iter().rev() {
        if !trails.iter().any(|trail| trail.leads_through(run)) {
            continue;
        }
        let Some(report) = saved(&run.id) else {
            continue;
        };
        trails.retain_mut(|trail| {
            if !trail.leads_through(run) {
                return true;
            }
            match report.sighting(trail.finding, &trail.device, trail.rack) {
                Sighting::Seen => trail.finding.since = trail.finding.since.min(Some(run.started)),
                Sighting::Unclear => {}
                Sighting::Absent => return false,
            }
            true
        });
    }
}

/// Dates from `run` each stage that it gave a device before any other run did.
fn date_stages(
    racks: &mut [RackStanding],
    run: &RunHeader,
    saved: impl Fn(&str) -> Option<SavedProblems>,
) {
    let stage_of_checks = run.stage_of_checks();
    let mut candidates = Vec::new();
    for device in racks.iter_mut().flat_map(|rack| &mut rack.devices) {
        if !run.devices.contains(&device.name) || Some(run.started) < device.renewed {
            continue;
        }
        let stage = if device.sufficient_runs.contains(&run.id) {
            RolloutStage::Accepted
        } else {
            stage_of_checks
        };
        for (_, time) in device.reached.range_mut(..=stage) {
            if run.started < *time {
                candidates.push((&device.name, time));
            }
        }
    }
    if candidates.is_empty() {
        return;
    }
    let Some(report) = saved(&run.id) else {
        return;
    };
    for (name, time) in candidates {
        if report.has_passed(name) {
            *time = run.started;
        }
    }
}

/// A device that has reached a stage has reached those before it.
fn keep_dates_in_order(device: &mut DeviceStanding) {
    let mut earliest = None;
    for stage in [
        RolloutStage::Accepted,
        RolloutStage::Checked,
        RolloutStage::BmcChecked,
    ] {
        let own = device.reached.get(&stage).copied();
        earliest = own.into_iter().chain(earliest).min();
        if let Some(time) = earliest {
            device.reached.insert(stage, time);
        }
    }
}
