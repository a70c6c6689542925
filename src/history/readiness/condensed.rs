//! What a run's evidence gave, cut down to what readiness needs, in a form that can be stored.
//!
//! Judging a large run takes minutes, and its result changes only with its files. So `status`
//! keeps this, and applies today's waivers and replaced parts to it as to a fresh report.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::saved_failures::check_named;
use super::search::PlatformNames;
use crate::checks::assemble_report;
use crate::model::finding::{
    ExceptionTerms, Finding, Judgement, Permission, Report, SharedFinding, SkipReason, StageReport,
    StageTally, Status,
};
use crate::model::findings::Findings;
use crate::model::location::Location;
use crate::model::name::{Name, Role};
use crate::run::Run;

/// A report before waivers. Most devices have the same findings, so each is stored once.
#[derive(Serialize, Deserialize)]
pub struct CondensedReport {
    findings: Vec<CondensedFinding>,
    /// Each distinct list of findings, as places in `findings`.
    lists: Vec<Vec<usize>>,
    /// In the run's order.
    devices: Vec<CondensedDevice>,
    shared: Vec<CondensedShared>,
    stages: Vec<CondensedStage>,
    is_partial: bool,
    /// The platform by which an acceptance run tested each device.
    pub platforms: PlatformNames,
}

#[derive(Serialize, Deserialize)]
struct CondensedDevice {
    role: Role,
    serial: Option<String>,
    tray_slot: Option<u32>,
    /// The place of its findings in `lists`.
    list: usize,
}

#[derive(Serialize, Deserialize)]
struct CondensedShared {
    finding: CondensedFinding,
    devices: Vec<Name>,
    racks: Vec<Name>,
}

#[derive(Serialize, Deserialize)]
struct CondensedStage {
    name: String,
    test: Option<String>,
    status: Status,
    dropped_out: Vec<Name>,
}

#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
struct CondensedFinding {
    check: String,
    status: Status,
    stage: Option<String>,
    subject: Option<String>,
    cause: Option<String>,
    skip_reason: Option<SkipReason>,
    /// None for a finding that is no problem, of which nothing more counts.
    problem: Option<Box<ProblemDetail>>,
}

/// What a waiver is matched by, and what a blocker shows.
#[derive(PartialEq, Eq, Hash, Serialize, Deserialize)]
struct ProblemDetail {
    message: String,
    expected: Option<String>,
    observed: Option<String>,
    was: Option<String>,
    remedy: Option<String>,
    locations: Vec<Location>,
    attempt: Option<usize>,
    evidence: Vec<String>,
    exception: Option<ExceptionTerms>,
    /// The status and the cause before the exception.
    overruled: Option<(Status, Option<String>)>,
    concerns_leak: bool,
    is_folded_failure: bool,
}

impl CondensedReport {
    /// Condenses what the evidence alone gave.
    pub fn new(report: &Report, platforms: PlatformNames) -> Self {
        let mut findings = IndexSet::new();
        let mut lists = IndexSet::new();
        let mut devices = Vec::new();
        for device in &report.devices {
            let mut list = Vec::new();
            for finding in &device.findings {
                list.push(findings.insert_full(CondensedFinding::new(finding)).0);
            }
            devices.push(CondensedDevice {
                role: device.role,
                serial: device.serial.clone(),
                tray_slot: device.tray_slot,
                list: lists.insert_full(list).0,
            });
        }
        let shared = report.findings.iter().map(|shared| CondensedShared {
            finding: CondensedFinding::new(&shared.finding),
            devices: shared.devices.clone(),
            racks: shared.racks.clone(),
        });
        let stages = report.stages.iter().map(|stage| CondensedStage {
            name: stage.name.clone(),
            test: stage.test.clone(),
            status: stage.status,
            dropped_out: stage.tally.dropped_out.clone(),
        });
        Self {
            findings: findings.into_iter().collect(),
            lists: lists.into_iter().collect(),
            devices,
            shared: shared.collect(),
            stages: stages.collect(),
            is_partial: report.partial,
            platforms,
        }
    }

    /// The report of `run` again. None if this is not of that run, or has an unknown check.
    pub fn report(&self, run: &Run) -> Option<Report> {
        if self.devices.len() != run.devices.len() {
            return None;
        }
        let findings = self.findings.iter().map(CondensedFinding::finding);
        let findings = Findings::from(findings.collect::<Option<Vec<_>>>()?);
        let mut own = HashMap::new();
        for (device, condensed) in run.devices.iter().zip(&self.devices) {
            let list = self.lists.get(condensed.list)?;
            own.insert(device.name.clone(), findings.select(list)?);
        }
        let mut shared = Vec::new();
        for condensed in &self.shared {
            shared.push(SharedFinding {
                finding: condensed.finding.finding()?,
                devices: condensed.devices.clone(),
                racks: condensed.racks.clone(),
            });
        }

        let mut report = assemble_report(run, own, shared);
        report.partial = self.is_partial;
        for (device, condensed) in report.devices.iter_mut().zip(&self.devices) {
            device.role = condensed.role;
            device.serial = condensed.serial.clone();
            device.tray_slot = condensed.tray_slot;
        }
        for stage in &self.stages {
            report.stages.push(StageReport {
                name: stage.name.clone(),
                test: stage.test.clone(),
                status: stage.status,
                figures: String::new(),
                tally: StageTally {
                    dropped_out: stage.dropped_out.clone(),
                    ..StageTally::default()
                },
            });
        }
        Some(report)
    }
}

impl CondensedFinding {
    fn new(finding: &Finding) -> Self {
        let detail = || ProblemDetail {
            message: finding.message.clone(),
            expected: finding.expected.clone(),
            observed: finding.observed.clone(),
            was: finding.was.clone(),
            remedy: finding.remedy.clone(),
            locations: finding.locations.clone(),
            attempt: finding.attempt,
            evidence: finding.evidence.clone(),
            exception: finding.exception().cloned(),
            overruled: finding
                .overruled
                .as_ref()
                .map(|judged| (judged.status, judged.cause.map(|id| id.to_string()))),
            concerns_leak: finding.concerns_leak,
            is_folded_failure: finding.is_folded_failure,
        };
        Self {
            check: finding.check.to_string(),
            status: finding.status,
            stage: finding.stage.clone(),
            subject: finding.subject.clone(),
            cause: finding.cause.map(|cause| cause.to_string()),
            skip_reason: finding.skip_reason,
            problem: finding.status.is_problem().then(|| detail().into()),
        }
    }

    fn finding(&self) -> Option<Finding> {
        let cause_named = |name: &Option<String>| match name {
            Some(name) => check_named(name).map(Some),
            None => Some(None),
        };
        let finding = Finding {
            check: check_named(&self.check)?,
            stage: self.stage.clone(),
            subject: self.subject.clone(),
            cause: cause_named(&self.cause)?,
            skip_reason: self.skip_reason,
            ..Finding::new(self.status, "")
        };
        let Some(problem) = &self.problem else {
            return Some(finding);
        };
        let overruled = match &problem.overruled {
            Some((status, cause)) => Some(Box::new(Judgement {
                status: *status,
                cause: cause_named(cause)?,
            })),
            None => None,
        };
        let exception = problem.exception.clone();
        Some(Finding {
            message: problem.message.clone(),
            expected: problem.expected.clone(),
            observed: problem.observed.clone(),
            was: problem.was.clone(),
            remedy: problem.remedy.clone(),
            locations: problem.locations.clone(),
            attempt: problem.attempt,
            evidence: problem.evidence.clone(),
            waiver: exception.map(|terms| Permission::Exception(terms).into()),
            overruled,
            concerns_leak: problem.concerns_leak,
            is_folded_failure: problem.is_folded_failure,
            ..finding
        })
    }
}
