//! The problems of a judged run, before any waiver, in a form from which one device's can be taken.
//!
//! A device cannot be judged alone, because it is compared with its peers and tested in pairs. So a
//! run that ends saves its [`IndexHeader`] and each [`IndexedProblem`], and `bundle` reads those in
//! place of every device's evidence. They can always be worked out again.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::checks::assemble_report;
use crate::model::SCHEMA;
use crate::model::check::CheckId;
use crate::model::finding::{
    DeviceReport, ExceptionTerms, Finding, Permission, Report, SharedFinding, Status,
};
use crate::model::location::Location;
use crate::model::name::{Name, Role};
use crate::run::Run;
use crate::{acceptance, checks};

/// Which judgement of a run an index holds, and what that says besides its problems.
#[derive(Serialize, Deserialize)]
pub struct IndexHeader {
    schema: u32,
    tool_version: String,
    finished: Option<Timestamp>,
    partial: bool,
    simulated: bool,
    /// Each device's serial and tray slot.
    machines: HashMap<Name, (Option<String>, Option<u32>)>,
    /// How many problems follow, so that a file which has lost its end is not believed.
    pub problem_count: usize,
}

/// One finding that did not pass.
#[derive(Clone, Serialize, Deserialize)]
pub struct IndexedProblem {
    /// The device that has it, or is blamed for it. None if it is only a rack's.
    device: Option<Name>,
    /// The racks of a finding that belongs to no one device.
    racks: Option<Vec<Name>>,
    finding: KeptFinding,
    /// A similar device that passed the same check in the same stage, with its finding.
    peer: Option<(Name, KeptFinding)>,
}

impl IndexHeader {
    /// The header for `report`, which is what the evidence alone gives.
    pub fn of(report: &Report) -> Self {
        let machine = |device: &DeviceReport| {
            let identity = (device.serial.clone(), device.tray_slot);
            (device.name.clone(), identity)
        };
        Self {
            schema: SCHEMA,
            tool_version: report.tool_version.into(),
            finished: report.finished,
            partial: report.partial,
            simulated: report.simulated,
            machines: report.devices.iter().map(machine).collect(),
            problem_count: places_of_problems(report).count(),
        }
    }

    /// Whether judging `run` now would give the same. Another version may judge differently, and a
    /// run that has not ended may have gained evidence.
    pub fn is_current(&self, run: &Run) -> bool {
        self.schema == SCHEMA
            && self.tool_version == env!("CARGO_PKG_VERSION")
            && self.finished.is_some()
            && self.finished == run.finished
    }

    /// A report of `run` with only these findings. Its verdicts mean nothing.
    pub fn report_with(&self, run: &Run, problems: &[IndexedProblem]) -> Report {
        let mut own: HashMap<Name, Vec<Finding>> = HashMap::new();
        let mut shared = Vec::new();
        for problem in problems {
            let finding = problem.finding.0.clone();
            if let Some(racks) = &problem.racks {
                shared.push(SharedFinding {
                    finding,
                    devices: Vec::from_iter(problem.device.clone()),
                    racks: racks.clone(),
                });
            } else if let Some(device) = &problem.device {
                own.entry(device.clone()).or_default().push(finding);
            }
        }
        let mut report = assemble_report(run, own, shared);
        report.partial = self.partial;
        report.simulated = self.simulated;
        for device in &mut report.devices {
            let machine = self.machines.get(&device.name).cloned();
            (device.serial, device.tray_slot) = machine.unwrap_or_default();
        }
        report
    }
}

impl IndexedProblem {
    /// Every problem of `report`, in its order.
    pub fn all_of(report: &Report) -> impl Iterator<Item = Self> {
        let mut peers = HealthyPeers {
            report,
            best: HashMap::new(),
        };
        let devices: HashMap<&Name, &DeviceReport> = report
            .devices
            .iter()
            .map(|device| (&device.name, device))
            .collect();
        places_of_problems(report).map(move |(name, racks, finding)| {
            let device = name.and_then(|name| devices.get(name));
            Self {
                device: name.cloned(),
                racks: racks.cloned(),
                finding: KeptFinding(finding.clone()),
                peer: device.and_then(|device| peers.find(device, finding)),
            }
        })
    }

    /// Whether it is this device's.
    pub fn is_of(&self, device: &Name) -> bool {
        self.device.as_ref() == Some(device)
    }

    /// Whether it is another place's finding of one of the `causes`, and is folded under no other.
    pub fn is_cause_elsewhere(&self, device: &Name, causes: &HashSet<CheckId>) -> bool {
        let finding = &self.finding.0;
        !self.is_of(device) && finding.cause.is_none() && causes.contains(&finding.check)
    }

    /// The checks that some of a device's `problems` are folded under, and that it did not itself
    /// fail. Once those are waived, what they hid shows.
    pub fn causes_elsewhere(problems: &[Self]) -> HashSet<CheckId> {
        let findings = || problems.iter().map(|problem| &problem.finding.0);
        let mut causes: HashSet<CheckId> = findings().filter_map(|it| it.cause).collect();
        for finding in findings().filter(|finding| finding.cause.is_none()) {
            causes.remove(&finding.check);
        }
        causes
    }

    /// The healthy peer and its finding, if this is the problem that `finding` was made from.
    pub fn peer_for(&self, finding: &Finding) -> Option<(&Name, &Finding)> {
        let own = &self.finding.0;
        let is_same = own.check == finding.check
            && own.stage == finding.stage
            && own.subject == finding.subject;
        let (name, passing) = self.peer.as_ref().filter(|_| is_same)?;
        Some((name, &passing.0))
    }
}

/// Each problem with its device and, if it is shared, its racks. A shared one comes once for each
/// device that it blames.
fn places_of_problems(
    report: &Report,
) -> impl Iterator<Item = (Option<&Name>, Option<&Vec<Name>>, &Finding)> {
    let own = report.devices.iter().flat_map(|device| {
        let findings = device.findings.iter();
        findings.map(|finding| (Some(&device.name), None, finding))
    });
    let shared = report.findings.iter().flat_map(|shared| {
        let mut blamed: Vec<Option<&Name>> = shared.devices.iter().map(Some).collect();
        if blamed.is_empty() {
            blamed.push(None);
        }
        let blamed = blamed.into_iter();
        blamed.map(|device| (device, Some(&shared.racks), &shared.finding))
    });
    let all = own.chain(shared);
    all.filter(|(_, _, finding)| finding.status.is_problem())
}

/// A role, a baseline, a check and a stage.
type Likeness<'a> = (Role, &'a Option<String>, CheckId, &'a Option<String>);

/// Finds devices with the same role and baseline that passed the same check in the same stage.
struct HealthyPeers<'a> {
    report: &'a Report,
    /// The two best for each likeness, in case one is the very device that needs a peer.
    best: HashMap<Likeness<'a>, Vec<&'a DeviceReport>>,
}

impl<'a> HealthyPeers<'a> {
    /// A device that passed everything is preferred, and so is a finding about the same part.
    fn find(
        &mut self,
        device: &'a DeviceReport,
        finding: &'a Finding,
    ) -> Option<(Name, KeptFinding)> {
        let likeness = (device.role, &device.baseline, finding.check, &finding.stage);
        let best = self.best.entry(likeness).or_insert_with(|| {
            let is_healthy_peer = |other: &&DeviceReport| {
                let statuses = same_check_and_stage(other, finding).map(|theirs| theirs.status);
                let is_similar = other.role == device.role && other.baseline == device.baseline;
                is_similar && statuses.max() == Some(Status::Pass)
            };
            let mut peers: Vec<_> = self.report.devices.iter().filter(is_healthy_peer).collect();
            peers.sort_by_key(|peer| peer.verdict);
            peers.into_iter().take(2).collect()
        });
        let peer = best.iter().find(|peer| peer.name != device.name)?;
        let findings = || same_check_and_stage(peer, finding);
        let same_part = findings().find(|theirs| theirs.subject == finding.subject);
        let passing = same_part.or(findings().next())?;
        Some((peer.name.clone(), KeptFinding(passing.clone())))
    }
}

fn same_check_and_stage<'a>(
    other: &'a DeviceReport,
    finding: &Finding,
) -> impl Iterator<Item = &'a Finding> {
    let findings = other.findings.iter();
    findings.filter(|theirs| theirs.check == finding.check && theirs.stage == finding.stage)
}

/// A finding that can be read back, as far as waivers and a bundle need it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "StoredFinding", try_from = "StoredFinding")]
struct KeptFinding(Finding);

#[derive(Serialize, Deserialize)]
struct StoredFinding {
    check: String,
    status: Status,
    subject: Option<String>,
    expected: Option<String>,
    observed: Option<String>,
    message: String,
    stage: Option<String>,
    attempt: Option<usize>,
    cause: Option<String>,
    evidence: Vec<String>,
    locations: Vec<Location>,
    exception: Option<ExceptionTerms>,
    concerns_leak: bool,
    is_folded_failure: bool,
}

impl From<KeptFinding> for StoredFinding {
    fn from(KeptFinding(finding): KeptFinding) -> Self {
        Self {
            exception: finding.exception().cloned(),
            check: finding.check.to_string(),
            status: finding.status,
            subject: finding.subject,
            expected: finding.expected,
            observed: finding.observed,
            message: finding.message,
            stage: finding.stage,
            attempt: finding.attempt,
            cause: finding.cause.map(|cause| cause.to_string()),
            evidence: finding.evidence,
            locations: finding.locations,
            concerns_leak: finding.concerns_leak,
            is_folded_failure: finding.is_folded_failure,
        }
    }
}

impl TryFrom<StoredFinding> for KeptFinding {
    type Error = String;

    fn try_from(stored: StoredFinding) -> Result<Self, String> {
        let exception = stored.exception.map(Permission::Exception);
        Ok(Self(Finding {
            check: check_named(&stored.check)?,
            subject: stored.subject,
            expected: stored.expected,
            observed: stored.observed,
            stage: stored.stage,
            attempt: stored.attempt,
            cause: stored.cause.as_deref().map(check_named).transpose()?,
            evidence: stored.evidence,
            locations: stored.locations,
            waiver: exception.map(Box::new),
            concerns_leak: stored.concerns_leak,
            is_folded_failure: stored.is_folded_failure,
            ..Finding::new(stored.status, stored.message)
        }))
    }
}

fn check_named(name: &str) -> Result<CheckId, String> {
    let of_preflight = checks::CHECKS.iter().map(|check| check.id);
    let of_acceptance = acceptance::CHECKS.iter().map(|(id, _)| *id);
    let mut all = of_preflight.chain(of_acceptance);
    let found = all.find(|id| id.as_str() == name);
    found.ok_or_else(|| format!("there is no check {name}"))
}
