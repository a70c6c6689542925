//! Whether a device came through an update as healthy as it went in, by preflight's own checks.

use crate::checks::{Observed, Visit, judge_alone};
use crate::facts::host::{self, Probe};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::name::Role;
use crate::model::reading::{Reading, Unread};
use crate::plan::{ChangeOutcome, ChangeStatus, DeviceSnapshot, Progress};
use crate::platform::Platform;
use crate::run::Selection;

const OF_ANY: &[CheckId] = &[
    check_ids::HEALTH_SYSTEM,
    check_ids::HEALTH_BOARDS,
    check_ids::HEALTH_SUPPLIES,
    check_ids::HEALTH_FANS,
    check_ids::HEALTH_LEAKS,
];
const OF_A_SWITCH: &[CheckId] = &[check_ids::REACH_SSH, check_ids::HEALTH_NVOS];
const OF_A_NODE: &[CheckId] = &[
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
/// Where the fabric spans the rack, these cannot hold until the rack is level.
const OF_ITS_FABRIC: &[CheckId] = &[check_ids::NVLINK_LINKS, check_ids::NVLINK_FABRIC];

pub fn has_rack_fabric(platform: &Platform) -> bool {
    platform.role == Role::NvlinkSwitch || platform.has_rack_nvlink()
}

fn checks(role: Role, with_fabric: bool) -> Vec<CheckId> {
    match role {
        Role::Compute => [
            OF_ANY,
            OF_A_NODE,
            if with_fabric { OF_ITS_FABRIC } else { &[] },
        ]
        .concat(),
        Role::NvlinkSwitch => [OF_ANY, OF_A_SWITCH].concat(),
        Role::PowerShelf => OF_ANY.into(),
    }
}

pub fn probes(role: Role) -> Vec<&'static Probe> {
    Selection::over_ssh(&checks(role, true)).probes(role)
}

fn problems(sight: &DeviceSnapshot<'_>) -> Reading<Vec<Finding>> {
    let (panel, evidence) = (sight.panel()?, sight.host.map(|host| &host.evidence));
    let observed = Observed {
        bmc: Some(Visit {
            facts: panel.facts(),
            failure: None,
        }),
        host: evidence.map(|evidence| Visit {
            facts: host::read(evidence),
            failure: evidence.failure.clone(),
        }),
        simulated: false,
    };
    let checks = checks(sight.device.role, !has_rack_fabric(panel.platform()));
    let findings = judge_alone(sight.order.run, sight.device, &observed, &checks);
    Ok(findings
        .into_iter()
        .filter(|finding| finding.status > Status::Warn)
        .collect())
}

/// A failure is excused only by the same failure, and never by a check that could not be judged before.
fn key(finding: &Finding) -> String {
    let subject = finding.subject.as_deref().unwrap_or("");
    if finding.status == Status::Fail {
        format!("{} {subject}", finding.check)
    } else {
        finding.check.to_string()
    }
}

pub(super) fn problems_now(sight: &DeviceSnapshot<'_>) -> Reading<Vec<String>> {
    Ok(problems(sight)?
        .iter()
        .map(key)
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .collect())
}

pub fn progress(known: &[String], sight: &DeviceSnapshot<'_>) -> Reading<Progress> {
    let is_new = |finding: &&Finding| !known.contains(&key(finding));
    let problems = problems(sight)?;
    let Some(worst) = problems
        .iter()
        .filter(is_new)
        .rev()
        .max_by_key(|finding| (finding.status, finding.cause.is_none()))
    else {
        return Ok(Progress::DONE);
    };
    let shows: String = ChangeOutcome::of_finding(ChangeStatus::Failed, worst)
        .message
        .into_iter()
        .collect();
    match worst.status {
        Status::Fail => Ok(Progress::Idle(format!("{}: {shows}", worst.check))),
        _ => {
            Err(Unread::new(shows)
                .remedy("see `bringup preflight DEVICE`, and run the command again"))
        }
    }
}
