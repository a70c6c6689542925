//! Judges what BMCs show before and during a load, with preflight's own checks.
//!
//! The engine reads each BMC every so often, and uses a [`JudgedReading`] to decide whether to stop
//! the rack's load. A CDU is read in the same way, for all the racks that it serves. The readings
//! that it kept are later summed up as the stage's findings.

use super::record::StageFindings;
use crate::checks::{self, Observed};
use crate::config::device::Device;
use crate::config::stage::Test;
use crate::facts::bmc::{BmcSubject, Equipment, Focus, LeakDetector};
use crate::model::check::{CheckId, Unwaivable};
use crate::model::check_ids;
use crate::model::evidence::BmcEvidence;
use crate::model::finding::{Finding, Status};
use crate::model::name::{Name, Role};
use crate::model::text::{count, printable};
use crate::model::trial::{BmcSample, BmcWatch};
use crate::run::Run;

/// The check of the leak detectors in any load stage but a soak, which has one of its own.
pub const LOAD_LEAKS: CheckId = CheckId::acceptance("load.leaks").watches_for_leaks();
/// The check of a CDU's flow in those stages.
pub const LOAD_FLOW: CheckId = CheckId::acceptance("load.flow").watches_the_flow();

/// The preflight checks that a soak makes of each reading of a machine, beside that of its leaks.
const ENVIRONMENT_CHECKS: &[CheckId] = &[
    check_ids::HEALTH_FANS,
    check_ids::HEALTH_SUPPLIES,
    check_ids::FACILITY_INLET,
];

/// How much of each BMC a stage watches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum WatchScope {
    /// The leak detectors, and a CDU's flow.
    LeakDetectors,
    /// Those, with fans, supplies and sensors, and all the readings of a PDU or a CDU.
    Environment,
}

impl WatchScope {
    /// Only a soak is long enough for the environment to change.
    pub fn of(test: &Test) -> Self {
        if test.is_soak() {
            Self::Environment
        } else {
            Self::LeakDetectors
        }
    }

    /// What to read of a device's BMC.
    pub fn subject<'a>(self, run: &'a Run, device: &'a Device) -> BmcSubject<'a> {
        let focus = match self {
            Self::LeakDetectors => Focus::LeakDetectors,
            Self::Environment => Focus::Environment,
        };
        BmcSubject {
            focus,
            ..run.bmc_subject(device)
        }
    }
}

/// Whether a finding means that its racks may be leaking or without flow, and so must get no more
/// load.
///
/// What a preflight could not read does not count, since the next load looks at it again.
pub(super) fn forbids_load(run: &Run, finding: &Finding) -> bool {
    let is_of_a_guard = matches!(
        finding.check.unwaivable(),
        Some(Unwaivable::Leak | Unwaivable::NoFlow)
    );
    // Some BMCs list detectors among their sensors, and a site may read them with its own command.
    let names_a_detector =
        !run.edition.is_first() && finding.unwaivable() == Some(Unwaivable::Leak);
    match finding.status {
        Status::Fail => is_of_a_guard || names_a_detector || finding.is_loss_of_flow,
        Status::Unknown => is_of_a_guard && !finding.check.is_preflight(),
        Status::Skipped | Status::Pass | Status::Waived | Status::Warn => false,
    }
}

/// The racks to which `findings` forbid more load, each with the check that says so.
pub(super) fn leaking_racks(run: &Run, findings: &StageFindings) -> Vec<(Name, CheckId)> {
    let mut racks = Vec::new();
    for (device, finding) in &findings.own {
        if forbids_load(run, finding)
            && let Some(device) = run.device(device)
        {
            let dependent = device.dependent_racks().iter();
            racks.extend(dependent.map(|rack| (rack.clone(), finding.check)));
        }
    }
    for shared in &findings.shared {
        if forbids_load(run, &shared.finding) {
            let check = shared.finding.check;
            racks.extend(shared.racks.iter().map(|rack| (rack.clone(), check)));
        }
    }
    racks
}

/// One reading of a BMC, with its findings.
pub struct JudgedReading {
    pub(super) leaks: Vec<Finding>,
    /// Whether the coolant is moving. Empty unless the device is a CDU.
    pub(super) flow: Vec<Finding>,
    /// Empty unless the environment was read.
    pub(super) environment: Vec<Finding>,
    /// Whether the BMC lists any leak detector, whatever its state.
    pub lists_detectors: bool,
    /// Whether one of those is in alarm. A reading also fails if a detector is missing.
    pub has_alarm: bool,
    /// The figures that are kept of every reading.
    pub sample: BmcSample,
}

/// One problem in a reading, without the values that vary from one reading to the next.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ProblemKey {
    check: CheckId,
    status: Status,
    subject: Option<String>,
}

impl JudgedReading {
    pub fn new(run: &Run, device: &Device, evidence: &BmcEvidence, scope: WatchScope) -> Self {
        let observed = Observed::new(scope.subject(run, device), Some(evidence), None);
        let detectors: &[LeakDetector] = match observed.bmc() {
            Ok(bmc) => &bmc.leak_detectors.items,
            Err(_) => &[],
        };
        let judge = |checks: &[CheckId]| checks::judge_alone(run, device, &observed, checks);
        let (leaks, flow) = match device.role {
            Role::Cdu => (
                judge(&[check_ids::COOLING_LEAKS]),
                checks::circulation(run, device, &observed),
            ),
            Role::Pdu => (Vec::new(), Vec::new()),
            Role::Compute | Role::NvlinkSwitch | Role::PowerShelf => {
                (judge(&[check_ids::HEALTH_LEAKS]), Vec::new())
            }
        };
        let has_failed = |detector: &LeakDetector| {
            let mut failures = leaks
                .iter()
                .filter(|finding| finding.status == Status::Fail);
            failures.any(|failure| failure.subject.as_ref() == Some(&detector.name))
        };
        let mut reading = Self {
            lists_detectors: !detectors.is_empty(),
            has_alarm: detectors.iter().any(has_failed),
            leaks,
            flow,
            environment: Vec::new(),
            sample: BmcSample::empty(evidence.started),
        };
        if scope == WatchScope::Environment {
            let inlet = checks::room_temperature(run, device, &observed);
            let draw = observed.bmc().ok().and_then(|bmc| bmc.draw.clone().ok()?);
            reading.environment = judge(&environment_checks(run, device.role));
            if device.role == Role::Cdu {
                reading.environment.retain(is_news_beside_the_guards);
            }
            let mut statuses = reading.environment.iter().map(|finding| finding.status);
            reading.sample.has_gaps =
                device.role.is_facility_equipment() && statuses.any(|it| it == Status::Unknown);
            if let Ok(bmc) = observed.bmc()
                && let Some(Equipment::Cdu(unit)) = &bmc.equipment
            {
                reading.sample.coolant = Some(unit.sample());
            }
            reading.sample.inlet_celsius = inlet.map(|celsius| celsius.0);
            reading.sample.draw_watts = draw.map(|watts| watts.0);
            if let Some(unit) = observed.bmc().ok().and_then(|bmc| bmc.power_unit()) {
                reading.sample.amps = unit.currents();
            }
        }
        reading
    }

    /// The worst status of the leak detectors.
    pub fn leak_status(&self) -> Option<Status> {
        self.leaks.iter().map(|finding| finding.status).max()
    }

    /// The worst status of a CDU's flow.
    pub fn flow_status(&self) -> Option<Status> {
        self.flow.iter().map(|finding| finding.status).max()
    }

    /// Says how a CDU's flow is lost, if it is.
    pub fn loss_of_flow(&self) -> Option<String> {
        let loss = self.flow.iter().find(|it| it.status == Status::Fail)?;
        Some(match &loss.observed {
            Some(observed) => format!("{} ({})", loss.message, printable(observed)),
            None => loss.message.clone(),
        })
    }

    /// Its problems. A reading is worth keeping whole if these differ from the last reading's.
    pub fn problems(&self) -> Vec<ProblemKey> {
        let findings = self.leaks.iter().chain(&self.flow).chain(&self.environment);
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

/// The preflight checks that a soak makes of each reading of a device of this role.
fn environment_checks(run: &Run, role: Role) -> Vec<CheckId> {
    let of_family = |family: &'static str| {
        let applicable = run
            .checks()
            .filter(move |check| check.roles.contains(&role) && !check.is_per_rack());
        applicable
            .map(|check| check.id)
            .filter(move |id| id.family() == family)
    };
    match role {
        Role::Cdu => of_family("cooling").collect(),
        Role::Pdu => of_family("power").collect(),
        Role::PowerShelf => {
            let own = ENVIRONMENT_CHECKS.iter().copied();
            own.chain(of_family("power")).collect()
        }
        Role::Compute | Role::NvlinkSwitch => ENVIRONMENT_CHECKS.to_vec(),
    }
}

/// Whether a finding on a CDU is neither a leak or a loss of flow, nor the effect of another.
fn is_news_beside_the_guards(finding: &Finding) -> bool {
    let is_of_a_guard = finding.check == check_ids::COOLING_LEAKS || finding.is_loss_of_flow;
    !is_of_a_guard && finding.cause.is_none()
}

/// Sums up what one BMC's leak detectors showed in a stage, as findings of `check`.
///
/// Detectors that could not be read are reported only if that stopped the load. Otherwise nothing
/// showed that the device has any, or it is not a target, and a note names it.
pub(super) fn judge_leaks(
    check: CheckId,
    run: &Run,
    device: &Device,
    watch: &BmcWatch,
) -> Vec<Finding> {
    let mut readings = Vec::new();
    for evidence in &watch.kept {
        readings.push(JudgedReading::new(run, device, evidence, WatchScope::LeakDetectors).leaks);
    }
    let mut findings = sum_up(check, &readings, watch.samples.len(), watch.went_blind);
    findings.retain(|finding| finding.status != Status::Unknown || watch.went_blind);
    findings
}

/// Turns the findings of each kept reading into findings of `check` for the whole stage.
///
/// A warning or a failure at any moment counts. A reading that could not be made counts only if
/// none could, or if the watch `went_blind` and stopped the load. `total` counts all the readings.
pub(super) fn sum_up(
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
        let is_seen_wrong = matches!(finding.status, Status::Waived | Status::Warn | Status::Fail);
        if is_seen_wrong && !is_repeat {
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
    if readings.is_empty() {
        return Finding::unknown(
            "the BMC could not be watched, because bringup has no address or no password for it",
            "give both under `bmc` in the inventory, and run the stage again; \
             for an air-cooled machine, pin `hardware.leak_detectors: 0`",
        );
    }
    let mut latest_first = readings.iter().rev().flatten();
    let unread = latest_first.find(|finding| finding.status == Status::Unknown);
    let mut finding = Finding::unknown(
        "the BMC could not be watched",
        "check that it answers and lists its sensors, and run the stage again; \
         for an air-cooled machine, pin `hardware.leak_detectors: 0`",
    );
    finding.observed = unread.map(|unread| unread.message.clone());
    finding
}
