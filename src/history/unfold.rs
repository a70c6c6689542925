//! Brings out the findings that were folded under one that has been waived.
//!
//! A report hides a finding under its cause. A waiver covers no consequence of its own finding, so
//! once the cause is waived each consequence must show by itself.

use std::collections::{HashMap, HashSet};

use crate::model::check::CheckId;
use crate::model::finding::{DeviceReport, Finding, Report, Status};

/// From a waived check to the check that takes its place as the cause of the missed stages.
///
/// Say a node failed `dcgm.diag`, and so missed `nccl.busbw` and `rdma.bandwidth`. Once `dcgm.diag`
/// is waived, "not run" shows on `nccl.busbw`, its successor, and `rdma.bandwidth` folds under
/// that.
type Successors = HashMap<CheckId, CheckId>;

/// Clears, or moves, the cause of each finding whose cause is no longer open.
pub(super) fn unfold_from_waived(report: &mut Report) {
    let own = report.devices.iter().flat_map(|device| &device.findings);
    let shared = report.findings.iter().map(|shared| &shared.finding);
    let open_anywhere = open_checks(own.chain(shared));

    let mut successors = Successors::new();
    for device in &mut report.devices {
        unfold_device(device, &open_anywhere, &mut successors);
    }
    for shared in &mut report.findings {
        if let Some(cause) = shared.finding.cause
            && !open_anywhere.contains(&cause)
        {
            shared.finding.cause = successors.get(&cause).copied();
        }
    }
}

/// The checks with a finding that does not pass, is not waived, and is folded under no other.
fn open_checks<'a>(findings: impl Iterator<Item = &'a Finding>) -> HashSet<CheckId> {
    findings
        .filter(|finding| {
            matches!(
                finding.status,
                Status::Warn | Status::Unknown | Status::Fail
            )
        })
        .filter(|finding| finding.cause.is_none())
        .map(|finding| finding.check)
        .collect()
}

/// Does so for one device, and records in `successors` what its waived checks give way to.
fn unfold_device(
    device: &mut DeviceReport,
    open_anywhere: &HashSet<CheckId>,
    successors: &mut Successors,
) {
    let open_here = open_checks(device.findings.iter());
    let mut waived_in_stage: HashMap<CheckId, Option<String>> = HashMap::new();
    for finding in &device.findings {
        if finding.status == Status::Waived {
            waived_in_stage.insert(finding.check, finding.stage.clone());
        }
    }
    let is_closed = |cause: CheckId| {
        let is_waived_here = waived_in_stage.contains_key(&cause) && !open_here.contains(&cause);
        is_waived_here || !open_anywhere.contains(&cause)
    };

    // The stages that a node missed for one reason share a message. They are one gap, and so they
    // fold under the first of them.
    let mut first_missed: HashMap<String, CheckId> = HashMap::new();
    for finding in device
        .findings
        .edit(|finding| finding.cause.is_some_and(is_closed))
    {
        let Some(cause) = finding.cause.take() else {
            continue;
        };
        let is_of_other_stage = waived_in_stage
            .get(&cause)
            .is_some_and(|stage| *stage != finding.stage);
        if finding.status == Status::Unknown && is_of_other_stage {
            finding.cause = first_missed.get(&finding.message).copied();
            let first = first_missed
                .entry(finding.message.clone())
                .or_insert(finding.check);
            successors.entry(cause).or_insert(*first);
        }
    }
}
