//! The failures in the report that a run saved. They are an index: they show whether an old run is
//! worth judging, and never block a device themselves.

use std::collections::HashMap;

use serde::{Deserialize, Deserializer};

use crate::checks::assemble_report;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, Report, SharedFinding, Status};
use crate::model::name::Name;
use crate::run::Run;
use crate::{acceptance, checks, drift};

/// What failed in a run, waived or not. It can be read from `report.json`. The default is nothing.
#[derive(Debug, Default, Deserialize)]
pub struct SavedFailures {
    #[serde(deserialize_with = "only_failures")]
    findings: Vec<SavedFinding>,
    devices: Vec<SavedDevice>,
}

#[derive(Debug, Deserialize)]
struct SavedDevice {
    name: Name,
    #[serde(deserialize_with = "only_failures")]
    findings: Vec<SavedFinding>,
}

#[derive(Debug, Deserialize)]
struct SavedFinding {
    check: String,
    status: Status,
    stage: Option<String>,
    subject: Option<String>,
    observed: Option<String>,
    was: Option<String>,
    cause: Option<String>,
    /// Only a finding that belongs to no one device has these two.
    #[serde(default)]
    devices: Vec<Name>,
    #[serde(default)]
    racks: Vec<Name>,
}

/// Keeps what failed, what may have failed before it was waived or made void, and the counters
/// that drift lost sight of, which the next drift does not report again.
fn only_failures<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<SavedFinding>, D::Error> {
    let mut findings = Vec::<SavedFinding>::deserialize(input)?;
    findings.retain(|finding| {
        let is_vanished_counter = finding.check == check_ids::DRIFT_COUNTERS.as_str()
            && finding.status == Status::Unknown
            && finding.was.is_some();
        is_vanished_counter
            || matches!(finding.status, Status::Fail | Status::Waived)
            || finding.cause.as_deref() == Some(check_ids::IDENTITY_REPLACED.as_str())
    });
    findings.shrink_to_fit();
    Ok(findings)
}

impl SavedFailures {
    /// Whether nothing failed.
    pub(super) fn is_empty(&self) -> bool {
        self.findings.is_empty() && self.devices.iter().all(|device| device.findings.is_empty())
    }

    /// A report of `run` in which each of these findings is a failure, and there is nothing else.
    pub(super) fn into_report(self, run: &Run) -> Report {
        let mut own = HashMap::new();
        for device in self.devices {
            let findings: Vec<Finding> = device.findings.iter().map(as_failure).collect();
            own.insert(device.name, findings);
        }
        let mut shared = Vec::new();
        for saved in self.findings {
            shared.push(SharedFinding {
                finding: as_failure(&saved),
                devices: saved.devices,
                racks: saved.racks,
            });
        }
        let mut report = assemble_report(run, own, shared);
        // It lacks every pass, and so says nothing of which devices were judged.
        report.partial = true;
        report
    }
}

fn as_failure(saved: &SavedFinding) -> Finding {
    Finding {
        check: check_named(&saved.check).unwrap_or(CheckId::UNLABELLED),
        stage: saved.stage.clone(),
        subject: saved.subject.clone(),
        observed: saved.observed.clone(),
        was: saved.was.clone(),
        ..Finding::new(Status::Fail, "")
    }
}

/// The check with this name, if this bringup has it.
pub(super) fn check_named(name: &str) -> Option<CheckId> {
    let of_preflight = checks::CHECKS.iter().map(|check| check.id);
    let of_others = acceptance::CHECKS.iter().chain(drift::CHECKS);
    let mut ids = of_preflight.chain(of_others.map(|(id, _)| *id));
    ids.find(|id| id.as_str() == name)
}
