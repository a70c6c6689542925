//! Judges what BMCs show during a soak, with preflight's own checks.
//!
//! The engine reads each BMC every so often, and uses a [`JudgedReading`] to decide whether to stop
//! the load. [`judge`] later sums up the readings that it kept.

use super::settings::{BMC, LEAKS};
use crate::acceptance::node::Node;
use crate::checks::{self, Observed};
use crate::config::device::Device;
use crate::facts::bmc::{BmcSubject, Focus};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::BmcEvidence;
use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::count;
use crate::model::trial::{BmcSample, BmcWatch};
use crate::platform::Fitted;
use crate::run::Run;

/// The checks whose findings come from the watch, and not from a node's own load.
pub const CHECKS: &[CheckId] = &[LEAKS, BMC];

/// The preflight checks that are made of each reading, beside that of the leak detectors.
const ENVIRONMENT_CHECKS: &[CheckId] = &[
    check_ids::HEALTH_FANS,
    check_ids::HEALTH_SUPPLIES,
    check_ids::FACILITY_INLET,
];

/// Which part of a BMC is read during a soak: its leak detectors, fans, supplies and sensors.
pub fn subject<'a>(run: &Run, device: &'a Device) -> BmcSubject<'a> {
    BmcSubject {
        focus: Focus::Environment,
        ..run.bmc_subject(device)
    }
}

/// Whether a finding means that its rack may be leaking, and so must get no more load.
pub fn forbids_load(finding: &Finding) -> bool {
    match finding.check {
        check_ids::HEALTH_LEAKS => finding.status == Status::Fail,
        LEAKS => matches!(finding.status, Status::Fail | Status::Unknown),
        _ => false,
    }
}

/// A note that names the devices whose leak detectors are not watched while `nodes` are soaked.
///
/// Only targets are contacted, so a leak elsewhere in a liquid-cooled rack does not stop the load.
pub fn unwatched_note(run: &Run, nodes: &[&Node]) -> Option<String> {
    let wet_racks: Vec<&Name> = nodes
        .iter()
        .filter(|node| may_be_liquid_cooled(node))
        .map(|node| &node.rack)
        .collect();
    let mut unwatched = Vec::new();
    for slot in run
        .slots
        .iter()
        .filter(|slot| wet_racks.contains(&&slot.rack))
    {
        if run.devices.iter().all(|device| device.name != slot.name) {
            unwatched.push(&slot.name);
        }
    }
    if unwatched.is_empty() {
        return None;
    }
    let names = fold(unwatched);
    Some(format!(
        "Not targeted, and so not watched for leaks during the soak: {names}."
    ))
}

fn may_be_liquid_cooled(node: &Node) -> bool {
    node.platform
        .is_none_or(|platform| !matches!(platform.leak_detectors, Fitted::Never(_)))
}

/// One reading of a BMC during a soak, with its findings.
pub struct JudgedReading {
    leaks: Vec<Finding>,
    environment: Vec<Finding>,
    /// The figures that are kept of every reading.
    pub sample: BmcSample,
}

/// One problem in a reading, without the values that vary from one reading to the next.
#[derive(PartialEq)]
pub struct ProblemKey {
    check: CheckId,
    status: Status,
    subject: Option<String>,
}

impl JudgedReading {
    pub fn new(run: &Run, device: &Device, evidence: &BmcEvidence) -> Self {
        let observed = Observed::new(subject(run, device), Some(evidence), None);
        let inlet = checks::room_temperature(run, device, &observed);
        let draw = observed.bmc().ok().and_then(|bmc| bmc.draw.clone().ok()?);
        Self {
            leaks: checks::judge_alone(run, device, &observed, &[check_ids::HEALTH_LEAKS]),
            environment: checks::judge_alone(run, device, &observed, ENVIRONMENT_CHECKS),
            sample: BmcSample {
                at: evidence.started,
                inlet_celsius: inlet.map(|celsius| celsius.0),
                draw_watts: draw.map(|watts| watts.0),
            },
        }
    }

    /// The worst status of the leak detectors.
    pub fn leak_status(&self) -> Option<Status> {
        self.leaks.iter().map(|finding| finding.status).max()
    }

    /// Its problems. A reading is worth keeping whole if these differ from the last reading's.
    pub fn problems(&self) -> Vec<ProblemKey> {
        let findings = self.leaks.iter().chain(&self.environment);
        findings
            .filter(|finding| finding.status.is_problem())
            .map(|finding| ProblemKey {
                check: finding.check,
                status: finding.status,
                subject: finding.subject.clone(),
            })
            .collect()
    }
}

/// Sums up what one BMC showed over a whole soak.
pub fn judge(run: &Run, device: &Device, watch: &BmcWatch) -> Vec<Finding> {
    let mut leaks = Vec::new();
    let mut environment = Vec::new();
    for evidence in &watch.kept {
        let reading = JudgedReading::new(run, device, evidence);
        leaks.push(reading.leaks);
        environment.push(reading.environment);
    }
    let total = watch.samples.len();
    let mut findings = sum_up(LEAKS, &leaks, total, watch.went_blind);
    findings.extend(sum_up(BMC, &environment, total, false));
    findings
}

/// Turns the findings of each kept reading into findings of `check` for the whole soak.
///
/// A warning or a failure at any moment counts. A reading that could not be made counts only if
/// none could, or if the watch `went_blind` and stopped the load. `total` counts all the readings.
fn sum_up(
    check: CheckId,
    readings: &[Vec<Finding>],
    total: usize,
    went_blind: bool,
) -> Vec<Finding> {
    let mut findings: Vec<Finding> = Vec::new();
    for finding in readings.iter().flatten() {
        let is_repeat = findings
            .iter()
            .any(|seen| seen.message == finding.message && seen.subject == finding.subject);
        if matches!(finding.status, Status::Warn | Status::Fail) && !is_repeat {
            findings.push(finding.clone());
        }
    }
    let first_complete = readings.iter().find(|reading| {
        reading
            .iter()
            .all(|finding| finding.status != Status::Unknown)
    });
    match first_complete {
        Some(reading) if !went_blind => {
            if reading
                .iter()
                .all(|finding| finding.status == Status::Skipped)
            {
                // The device has no such parts, and its first finding says so.
                findings.extend(reading.iter().take(1).cloned());
            } else if findings.is_empty() {
                findings.push(
                    Finding::pass("nothing went wrong under load")
                        .observed(count(total, "reading")),
                );
            }
        }
        _ => findings.push(not_watched(readings)),
    }
    for finding in &mut findings {
        finding.check = check;
        finding.cause = None;
        finding.evidence.clear();
    }
    findings
}

/// The finding for a BMC that could not be read, with the reason from the latest reading.
fn not_watched(readings: &[Vec<Finding>]) -> Finding {
    let mut latest_first = readings.iter().rev().flatten();
    let unread = latest_first.find(|finding| finding.status == Status::Unknown);
    let mut finding = Finding::unknown(
        "the BMC could not be watched during the soak",
        "check that the BMC answers and lists its sensors, and soak again",
    );
    finding.observed = unread.map(|unread| unread.message.clone());
    finding
}
