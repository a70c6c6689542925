//! Whether a device came through a firmware update as healthy as it went in.
//!
//! Health is judged by some of preflight's own checks. The problems that a device has before the
//! update are kept in its `Goal::Healthy`, and only a new problem fails that goal.

use indexmap::IndexSet;

use crate::checks::{Observed, VisitResult, judge_alone};
use crate::facts::bmc::controls::BmcControls;
use crate::facts::host::{self, Probe};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::name::Role;
use crate::model::reading::{Reading, Unread};
use crate::plan::device_plan::DevicePlan;
use crate::plan::intent::Intent;
use crate::plan::outcome::{ChangeOutcome, ChangeStatus};
use crate::plan::progress::Progress;
use crate::plan::snapshot::DeviceSnapshot;
use crate::platform::Platform;
use crate::run::Selection;

/// The checks for every role.
const COMMON_CHECKS: &[CheckId] = &[
    check_ids::HEALTH_SYSTEM,
    check_ids::HEALTH_BOARDS,
    check_ids::HEALTH_SUPPLIES,
    check_ids::HEALTH_FANS,
    check_ids::HEALTH_LEAKS,
];

/// The further checks for a switch tray.
const SWITCH_CHECKS: &[CheckId] = &[check_ids::REACH_SSH, check_ids::HEALTH_NVOS];

/// The further checks for a compute node.
const COMPUTE_CHECKS: &[CheckId] = &[
    check_ids::REACH_BASEBOARD,
    check_ids::REACH_SSH,
    check_ids::HEALTH_CPUS,
    check_ids::HEALTH_MEMORY,
    check_ids::HEALTH_DRIVES,
    check_ids::HEALTH_GPUS,
    check_ids::GPU_RESPONDS,
    check_ids::GPU_COUNT,
    check_ids::NETWORK_PORTS,
];

/// The checks of a compute node's NVLink fabric. A fabric that spans a rack cannot pass them until
/// the whole rack is updated, so such a fabric is judged at the end of the change instead.
const FABRIC_CHECKS: &[CheckId] = &[check_ids::NVLINK_LINKS, check_ids::NVLINK_FABRIC];

/// The checks of a compute node's pinned BIOS settings, which a flash may reset to their defaults.
const BIOS_CHECKS: &[CheckId] = &[
    check_ids::BIOS_SETTINGS,
    check_ids::BIOS_PENDING,
    check_ids::BIOS_SECURE_BOOT,
    check_ids::BIOS_TPM,
];

/// Whether a device of this platform is part of an NVLink fabric that spans its rack.
pub fn has_rack_fabric(platform: &Platform) -> bool {
    platform.role == Role::NvlinkSwitch || platform.has_rack_nvlink()
}

fn health_checks(role: Role, with_fabric: bool) -> Vec<CheckId> {
    match role {
        Role::Compute if with_fabric => [COMMON_CHECKS, COMPUTE_CHECKS, FABRIC_CHECKS].concat(),
        Role::Compute => [COMMON_CHECKS, COMPUTE_CHECKS].concat(),
        Role::NvlinkSwitch => [COMMON_CHECKS, SWITCH_CHECKS].concat(),
        Role::PowerShelf => COMMON_CHECKS.into(),
        Role::Pdu | Role::Cdu => Vec::new(),
    }
}

/// The probes that the health checks need on a host. They include the fabric's, because the host is
/// asked before the BMC has shown what platform this is.
pub fn probes(role: Role) -> Vec<&'static Probe> {
    Selection::over_ssh(&health_checks(role, true)).probes(role)
}

/// The findings of the health checks that are failures, or are unknown.
fn problems(snapshot: &DeviceSnapshot<'_>) -> Reading<Vec<Finding>> {
    let controls = snapshot.controls()?;
    let bmc = VisitResult {
        facts: controls.facts(),
        failure: None,
    };
    let host = snapshot.host.map(|answer| VisitResult {
        facts: host::read(&answer.evidence),
        failure: answer.evidence.failure.clone(),
    });
    let observed = Observed::of_visits(Some(bmc), host, snapshot.request.run.registry());
    let with_fabric = !has_rack_fabric(controls.platform());
    let mut checks = health_checks(snapshot.device.role, with_fabric);
    if snapshot.device.role == Role::Compute {
        checks.extend(BIOS_CHECKS);
    }
    let mut findings = judge_alone(snapshot.request.run, snapshot.device, &observed, &checks);
    findings.retain(|finding| finding.status > Status::Warn && counts(finding, snapshot));
    Ok(findings)
}

/// False for the problems of BIOS checks that are no sign of a reset setting.
fn counts(problem: &Finding, snapshot: &DeviceSnapshot<'_>) -> bool {
    if problem.check != check_ids::BIOS_SETTINGS {
        // Many BMCs show these only in part, whether or not the baseline pins them.
        return problem.status == Status::Fail || !BIOS_CHECKS.contains(&problem.check);
    }
    // The baseline may pin a setting that the BIOS of a rollback does not have yet.
    if snapshot.request.intent == Intent::Rollback
        && let Some(name) = &problem.subject
        && let Ok(bios) = snapshot.controls().and_then(BmcControls::bios)
    {
        return bios.current.contains_key(name);
    }
    true
}

/// Notes what the health check after an update will not show of the pinned BIOS settings.
pub(super) fn note_bios_doubts(
    plan: &mut DevicePlan,
    snapshot: &DeviceSnapshot<'_>,
) -> Reading<()> {
    for problem in problems(snapshot)? {
        if problem.check != check_ids::BIOS_SETTINGS {
            continue;
        }
        // A setting that is already wrong cannot show that a flash resets it.
        plan.has_partial_health = true;
        if problem.status != Status::Fail {
            plan.add_note(
                "its pinned BIOS settings cannot be read, so bringup cannot tell whether a flash \
                 resets them",
            );
        }
    }
    Ok(())
}

/// The text by which the journal remembers a problem. This is a stored format.
///
/// A failure's key has its subject, and an unknown's does not. So a failure is excused only by the
/// same failure, and never by a check that could not be judged before the update.
fn problem_key(finding: &Finding) -> String {
    if finding.status == Status::Fail {
        let subject = finding.subject.as_deref().unwrap_or("");
        format!("{} {subject}", finding.check)
    } else {
        finding.check.to_string()
    }
}

/// The keys of the problems that the device has now, for a `Goal::Healthy`.
pub(super) fn current_problems(snapshot: &DeviceSnapshot<'_>) -> Reading<Vec<String>> {
    let keys: IndexSet<String> = problems(snapshot)?.iter().map(problem_key).collect();
    Ok(keys.into_iter().collect())
}

/// Done once the device has no problem but the `known` ones. Otherwise it shows the worst new one.
pub fn progress(known: &[String], snapshot: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let mut new_problems = problems(snapshot)?;
    new_problems.retain(|finding| !known.contains(&problem_key(finding)));
    // A cause is worse than its effects. Reversing gives a tie to the earliest finding.
    let worst = new_problems
        .iter()
        .rev()
        .max_by_key(|finding| (finding.status, finding.cause.is_none()));
    let Some(worst) = worst else {
        return Ok(Progress::DONE);
    };

    let described = ChangeOutcome::of_finding(ChangeStatus::Failed, worst);
    let shows = described.reason();
    // Once the host is up, the BIOS has told the BMC its settings, and waiting will change nothing.
    let is_all_bios = new_problems
        .iter()
        .all(|problem| BIOS_CHECKS.contains(&problem.check));
    if worst.status == Status::Fail && is_all_bios && snapshot.host().is_ok() {
        return Ok(Progress::Stopped(ChangeOutcome::failed(
            format!(
                "the new firmware left a pinned BIOS setting wrong: {}: {shows}",
                worst.check
            ),
            "expect the same on the other devices; restore it, with `bringup bios apply DEVICE \
             --reboot` if it is under `bios`, and run the command again",
        )));
    }
    if worst.status == Status::Fail {
        return Ok(Progress::Idle(format!("{}: {shows}", worst.check)));
    }
    Err(Unread::new(shows).remedy("see `bringup preflight DEVICE`, and run the command again"))
}
