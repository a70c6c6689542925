//! Waiver policy: which findings may be waived, and when a waiver stops holding.

use std::fmt;

use jiff::Timestamp;

use crate::drift::PartChange;
use crate::model::SCHEMA;
use crate::model::check::{CheckId, Unwaivable};
use crate::model::finding::{Approval, Finding, Report, Status};
use crate::model::name::Name;
use crate::run::{InventorySlot, Run, Waiver};

/// Why a waiver no longer holds. Scripts see its `Display` as the `state` of `bringup waivers`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lapse {
    /// Someone ended it with `--revoke`.
    Revoked,
    /// A part of its machine has been replaced since the finding was seen.
    Void,
    Expired,
}

impl fmt::Display for Lapse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Revoked => "revoked",
            Self::Void => "void",
            Self::Expired => "expired",
        })
    }
}

/// Why `waiver` does not hold at the time `at`. None if it is in force.
pub fn lapse(
    waiver: &Waiver,
    part_changes: &[PartChange],
    slots: &[InventorySlot],
    at: Timestamp,
) -> Option<Lapse> {
    let voids_waiver = |change: &PartChange| {
        change.is_hardware
            && change.seen > waiver.seen
            && waiver.devices(slots).any(|device| *device == change.device)
    };
    if waiver.revoked.is_some() {
        Some(Lapse::Revoked)
    } else if part_changes.iter().any(voids_waiver) {
        Some(Lapse::Void)
    } else if waiver.granted.expires < at {
        Some(Lapse::Expired)
    } else {
        None
    }
}

/// Why a waiver is not granted.
#[derive(Debug, PartialEq)]
pub enum WaiverRefusal {
    /// Nobody may waive one of the findings. `remedy` is that finding's.
    Forbidden {
        reason: Unwaivable,
        remedy: Option<String>,
    },
    /// The findings are only consequences of a finding of this check.
    FollowsFrom(CheckId),
    NoFinding,
    /// The machine has no known serial to bind the waiver to.
    NoSerial,
}

/// Makes a waiver for each of `findings`, the problems of one check at `place`, that is not the
/// consequence of another. Each waiver comes with the finding that it covers.
pub fn grant<'a>(
    run: &Run,
    report: &Report,
    place: &Name,
    findings: &'a [Finding],
    approval: &Approval,
) -> Result<Vec<(Waiver, &'a Finding)>, WaiverRefusal> {
    for finding in findings {
        if finding.status != Status::Waived && !finding.can_be_waived() {
            return Err(WaiverRefusal::Forbidden {
                reason: finding.unwaivable().unwrap_or(Unwaivable::ReplacedPart),
                remedy: finding.remedy.clone(),
            });
        }
    }
    if findings.iter().all(|finding| finding.cause.is_some()) {
        return Err(match findings.iter().find_map(|finding| finding.cause) {
            Some(cause) => WaiverRefusal::FollowsFrom(cause),
            None => WaiverRefusal::NoFinding,
        });
    }
    let serial = report
        .serial_of(run, place)
        .ok_or(WaiverRefusal::NoSerial)?;

    let mut granted = Vec::new();
    for finding in findings.iter().filter(|finding| finding.cause.is_none()) {
        let waiver = Waiver {
            schema: SCHEMA,
            place: place.clone(),
            serial: serial.clone(),
            check: finding.check.to_string(),
            subject: finding.subject.clone(),
            stage: finding.test_stage().cloned(),
            expected: finding.expected.clone(),
            observed: finding.observed.clone(),
            message: finding.message.clone(),
            granted: approval.clone(),
            run: run.id.clone(),
            seen: run.started,
            revoked: None,
            operator: None,
            revoked_by: None,
            basis: None,
            underlying: None,
        };
        granted.push((waiver, finding));
    }
    Ok(granted)
}

/// The other checks at `place` whose findings follow from `check`. Its waiver does not cover them.
pub fn consequences(report: &Report, place: &Name, check: &str) -> Vec<CheckId> {
    let mut checks = Vec::new();
    for (found_at, finding) in report.placed() {
        let follows = finding.cause.is_some_and(|cause| cause.as_str() == check);
        if found_at == place && follows && finding.check.as_str() != check {
            checks.push(finding.check);
        }
    }
    checks
}
