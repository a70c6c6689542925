//! Builds a drift run's report from the comparison of each of its devices.
//!
//! There are two steps, because a large run's facts do not fit in memory. `compare_device` reduces
//! one device's facts to a small [`DeviceComparison`], and `DriftJudge` collects those.

use std::collections::HashMap;

use indexmap::IndexSet;

use super::check_table;
use super::outliers::{DeviceProfile, ValueTally};
use super::reference::DriftReference;
use super::replaced_machine::{fold_into_machine, is_new_machine};
use super::rules::judge_sources;
use super::source::DriftSource;
use crate::checks::{
    Observed, Target, assemble_report, fold_under_causes, judge_alone, locate_findings, tray_slot,
};
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, NoteTopic, Report, ReportNote, SkipReason, Status};
use crate::model::findings::FindingPool;
use crate::model::name::Name;
use crate::model::text::list;
use crate::run::Run;

/// What is kept of one device once it has been compared.
pub struct DeviceComparison {
    result: DeviceResult,
    profile: DeviceProfile,
    /// The newest run that the device was compared with.
    compared_with: Option<String>,
    is_simulated: bool,
}

/// What one device contributes to its own part of the report.
struct DeviceResult {
    findings: Vec<Finding>,
    /// Preflight findings that explain why values could not be read, such as an unreachable BMC.
    causes: Vec<Finding>,
    serial: Option<String>,
    tray_slot: Option<u32>,
}

/// Compares one device with its reference. `sources` must have been read from `observed`.
pub fn compare_device(
    run: &Run,
    device: &Device,
    observed: &Observed,
    sources: Vec<DriftSource>,
    reference: &DriftReference,
) -> DeviceComparison {
    let mut findings = if reference.runs.is_empty() {
        vec![nothing_to_compare_with()]
    } else if run.edition.is_first() {
        judge_sources(&sources, reference)
    } else {
        fold_into_machine(judge_sources(&sources, reference), device, reference)
    };

    locate_findings(&Target::new(device, observed, run), &mut findings);

    let cause_ids: Vec<CheckId> = findings
        .iter()
        .filter_map(|finding| finding.cause)
        .collect();
    let mut causes = judge_alone(run, device, observed, &cause_ids);
    causes.retain(|cause| cause.status > Status::Warn);

    DeviceComparison {
        result: DeviceResult {
            findings,
            causes,
            serial: observed.serial(),
            tray_slot: tray_slot(observed),
        },
        profile: DeviceProfile::new(device, observed, sources),
        compared_with: reference.runs.first().cloned(),
        is_simulated: observed.simulated,
    }
}

fn nothing_to_compare_with() -> Finding {
    let finding = Finding::unknown(
        "no earlier run has read it, so there is nothing to compare with",
        "run drift again later; with --since, name a run that has read it",
    );
    Finding {
        check: check_ids::DRIFT_PARTS,
        ..finding
    }
}

/// Collects the comparisons of a run's devices, and turns them into a report.
#[derive(Default)]
pub struct DriftJudge<'a> {
    /// One for each device, in the run's order.
    results: Vec<DeviceResult>,
    tally: ValueTally<'a>,
    /// The ids of the runs that the devices were compared with.
    compared_with: IndexSet<String>,
    is_simulated: bool,
}

impl<'a> DriftJudge<'a> {
    /// Adds the next device. Every device of the run must be added, in the run's order.
    pub fn add(&mut self, device: &'a Device, comparison: DeviceComparison) {
        self.results.push(comparison.result);
        self.tally.add(&device.name, comparison.profile);
        if let Some(run) = comparison.compared_with {
            self.compared_with.insert(run);
        }
        self.is_simulated |= comparison.is_simulated;
    }

    /// Builds the report. `skip` holds the ids of the checks that the user left out, and
    /// `performance` is the result of `compare_figures`.
    pub fn report(
        self,
        run: &Run,
        skip: &[String],
        mut performance: HashMap<Name, Vec<Finding>>,
    ) -> Report {
        let mut outliers = self.tally.outliers();
        let mut pool = FindingPool::default();
        let mut findings_by_device = HashMap::new();
        let mut identities = Vec::new();
        for (device, result) in run.devices.iter().zip(self.results) {
            let name = &device.name;
            let mut findings = result.findings;
            add_outliers(
                run,
                &mut findings,
                outliers.remove(name).unwrap_or_default(),
            );
            findings.extend(performance.remove(name).unwrap_or_default());
            replace_skipped(&mut findings, skip);
            let baseline = run.baseline_or_empty(device);
            for finding in &mut findings {
                run.apply_exception(baseline, finding);
            }
            let findings = with_causes(findings, result.causes);

            findings_by_device.insert(name.clone(), pool.share(findings.into()));
            identities.push((result.serial, result.tray_slot));
        }

        let mut report = assemble_report(run, findings_by_device, Vec::new());
        for (device, (serial, tray_slot)) in report.devices.iter_mut().zip(identities) {
            device.serial = serial;
            device.tray_slot = tray_slot;
        }
        report.simulated |= self.is_simulated;
        note_checks_left_out(&mut report, run, skip);
        if !self.compared_with.is_empty() {
            let note = format!("Compared with run {}.", list(&self.compared_with));
            report.notes.push(note.into());
        }
        report
    }
}

/// Adds the warnings of `drift.odd`, except for items that already have a failure.
fn add_outliers(run: &Run, findings: &mut Vec<Finding>, outliers: Vec<Finding>) {
    let is_new = findings.iter().any(is_new_machine);
    for mut outlier in outliers {
        if is_new && !run.edition.is_first() {
            outlier.cause = Some(check_ids::DRIFT_PARTS);
        }
        let has_failed = findings
            .iter()
            .any(|finding| finding.status == Status::Fail && finding.subject == outlier.subject);
        if !has_failed {
            findings.push(outlier);
        }
    }
}

/// Replaces the findings of each check that the user left out with one that says so.
fn replace_skipped(findings: &mut Vec<Finding>, skip: &[String]) {
    let is_skipped = |check: CheckId| skip.iter().any(|id| id == check.as_str());
    findings.retain(|finding| !is_skipped(finding.check));
    for check in check_table::ids() {
        if is_skipped(check) {
            findings.push(Finding {
                check,
                ..Finding::skipped_for(SkipReason::LeftOut)
            });
        }
    }
}

/// Puts the causes that still explain a finding first, and folds their effects under them.
fn with_causes(findings: Vec<Finding>, causes: Vec<Finding>) -> Vec<Finding> {
    let mut all = Vec::new();
    for cause in causes {
        if findings
            .iter()
            .any(|finding| finding.cause == Some(cause.check))
        {
            all.push(cause);
        }
    }
    all.extend(findings);
    fold_under_causes(&mut all);
    all
}

/// Marks the report as partial if the user left checks out, and notes the flags that did so.
///
/// This replaces what `assemble_report` concluded, which is about preflight's checks and not
/// drift's.
fn note_checks_left_out(report: &mut Report, run: &Run, skip: &[String]) {
    let mut flags = Vec::new();
    if let Some(via) = run.selection.via() {
        flags.push(format!("--via {via}"));
    }
    for check in skip {
        flags.push(format!("--skip {check}"));
    }

    report.notes.retain(|note| note.topic != NoteTopic::LeftOut);
    report.partial = !flags.is_empty();
    if report.partial {
        report.notes.push(ReportNote::left_out(&flags.join(" ")));
    }
}
