//! Makes one finding of a machine that has been replaced as a whole.
//!
//! Its parts, versions and settings differ from those of the machine before it, and none of that is
//! drift. What still counts is a value that breaks its pin, an error, and hardware that is missing.

use super::part_history::MACHINE;
use super::reference::DriftReference;
use super::source::{ABSENT, NOT_THERE, is_replacement};
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::check_ids::{
    DRIFT_BIOS, DRIFT_BMC, DRIFT_BOOT_ORDER, DRIFT_COUNTERS, DRIFT_FIRMWARE, DRIFT_PARTS,
    DRIFT_SOFTWARE,
};
use crate::model::finding::{Finding, Status};

/// The checks whose values a new machine brings with it.
const CAME_WITH_IT: &[CheckId] = &[
    DRIFT_FIRMWARE,
    DRIFT_BIOS,
    DRIFT_BMC,
    DRIFT_BOOT_ORDER,
    DRIFT_SOFTWARE,
    DRIFT_COUNTERS,
];

/// Whether a finding says that the slot holds another machine.
pub(super) fn is_new_machine(finding: &Finding) -> bool {
    let serials = finding.was.as_deref().zip(finding.observed.as_deref());
    finding.check == DRIFT_PARTS
        && finding.subject.as_deref() == Some(MACHINE)
        && serials.is_some_and(|(was, now)| {
            was != NOT_THERE && now != NOT_THERE && is_replacement(was, now)
        })
}

/// If a device's findings show another machine, folds what came with it into that one finding.
pub(super) fn fold_into_machine(
    findings: Vec<Finding>,
    device: &Device,
    reference: &DriftReference,
) -> Vec<Finding> {
    if !findings.iter().any(is_new_machine) {
        return findings;
    }
    let mut folded: Vec<Finding> = Vec::new();
    for finding in findings {
        let is_difference = finding.was.is_some() && finding.status.is_problem();
        if is_new_machine(&finding) {
            folded.insert(0, explain(finding, device, reference));
        } else if is_difference && finding.check == DRIFT_PARTS {
            let is_gone = [Some(NOT_THERE), Some(ABSENT)].contains(&finding.observed.as_deref());
            if is_gone {
                folded.push(finding);
            }
        } else if !is_difference || !CAME_WITH_IT.contains(&finding.check) {
            folded.push(finding);
        } else if is_wrong_on_any_machine(&finding) {
            folded.push(finding.explained_by(DRIFT_PARTS));
        } else {
            let skipped = Finding::skipped("the earlier values are of another machine");
            let skipped = skipped.with_check(finding.check);
            if !folded.contains(&skipped) {
                folded.push(skipped);
            }
        }
    }
    folded
}

/// Whether a difference breaks a pin, or is a count of errors.
fn is_wrong_on_any_machine(finding: &Finding) -> bool {
    finding.status == Status::Fail
        && (finding.expected.is_some() || finding.check == DRIFT_COUNTERS)
}

/// Words the finding of the machine itself. A swap that has been recorded only warns.
fn explain(finding: Finding, device: &Device, reference: &DriftReference) -> Finding {
    let is_now = |serial: &str| {
        let now = finding.observed.as_deref();
        now.is_some_and(|now| now.eq_ignore_ascii_case(serial))
    };
    let mut intended = reference.intended.iter();
    let swap = intended.rfind(|value| value.name == MACHINE && is_now(&value.to));
    if swap.is_some() {
        return Finding {
            status: Status::Warn,
            message: "the machine has been swapped, as the journal records, so it can be compared \
                      only with its pins"
                .into(),
            remedy: Some("tag a run that has read the new machine, and compare with that".into()),
            ..finding
        };
    }

    let mut remedy = "run `bringup swap DEVICE --reason WHY`, which records it and gives the \
                      smallest retest"
        .to_owned();
    if device.serial.as_deref().is_some_and(is_now)
        && let Some(run) = &reference.accepted_in
    {
        remedy = format!(
            "record why with `bringup swap DEVICE --reason WHY`, and repeat only the tests that \
             it took part in with `bringup runs rerun {run}`"
        );
    }
    Finding {
        message: "the machine was replaced, with its parts, which voids its acceptance, its \
                  waivers and the results that it shared with its rack"
            .into(),
        remedy: Some(remedy),
        ..finding
    }
}
