//! Judges the errors that each node logged or counted during a load stage.
//!
//! The engine reads every node before and after the stage. A soak judges its own readings, with the
//! same rules.

use rayon::prelude::*;

use super::counters::{self, Readings};
use super::record::{Moment, StageFindings, StageRecord};
use super::workloads::host_stress;
use crate::config::device::Device;
use crate::facts::host::HostFacts;
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::model::reading::Reading;
use crate::model::trial::{Attempt, JobEnd};
use crate::run::Run;

/// The check of the kernel log and the error counters in any load stage but a soak.
pub const LOAD_ERRORS: CheckId = CheckId::acceptance("load.errors");

/// Adds the findings of each node that took part in any of the stage's attempts.
///
/// `findings` are the stage's others, under which those that only repeat them are folded.
pub fn judge(run: &Run, record: &StageRecord, findings: &mut StageFindings) {
    let judged = run.devices.par_iter().filter_map(|device| {
        let attempts: Vec<&Attempt> = record.attempts_on(&device.name).collect();
        if attempts.is_empty() {
            return None;
        }
        let errors = judge_node(run, device, record, &attempts);
        let rebooted = has_rebooted_under_load(&attempts, &device.name);
        Some((device, errors, rebooted))
    });
    for (device, mut errors, rebooted) in judged.collect::<Vec<_>>() {
        let cause = own_cause(findings, &device.name);
        for error in &mut errors {
            if error.status == Status::Unknown || (rebooted && error.status == Status::Fail) {
                let cause = cause.filter(|cause| cause.status >= error.status);
                error.cause = cause.map(|cause| cause.check);
            } else if is_counted_by_ecc(findings, &device.name, error) {
                error.cause = Some(host_stress::ECC);
            }
        }
        findings.add(&device.name, errors);
    }
}

fn judge_node(
    run: &Run,
    device: &Device,
    record: &StageRecord,
    attempts: &[&Attempt],
) -> Vec<Finding> {
    let node = &device.name;
    let before = record.host(Moment::BeforeLoad, device);
    if before.is_none() {
        if run.edition.is_first() {
            return Vec::new();
        }
        if attempts.iter().all(|attempt| attempt.from_run.is_some()) {
            let why = "the result was carried over from a run that did not read errors here";
            return vec![Finding::skipped(why).with_check(LOAD_ERRORS)];
        }
    }
    let after = record.host(Moment::AfterLoad, device);
    let readings = Readings::between(run, device, before.as_ref(), after.as_ref());
    let was_stopped = record.attempts.iter().any(Attempt::was_interrupted);
    if was_stopped
        && are_of_different_boots(&readings.before, &readings.after)
        && !has_rebooted_under_load(attempts, node)
    {
        let finding = Finding::unknown(
            "the node was restarted while the run was stopped, so its earlier errors are lost",
            "run the stage again with `bringup runs rerun`",
        );
        return vec![finding.with_check(LOAD_ERRORS)];
    }
    let mut findings = counters::judge_load(LOAD_ERRORS, readings);
    if record.host(Moment::BeforeRestart, device).is_some() {
        let finding = Finding::warn(
            "the node was restarted after its test was cut off, so errors from that try are lost",
            "record why it was restarted, and read the last boot's kernel log",
        );
        findings.push(finding.with_check(LOAD_ERRORS));
    }
    findings
}

/// Whether a host is seen to have booted between two readings.
pub fn are_of_different_boots(one: &Reading<&HostFacts>, other: &Reading<&HostFacts>) -> bool {
    let (Ok(one), Ok(other)) = (one, other) else {
        return false;
    };
    matches!((&one.boot_id, &other.boot_id), (Ok(one), Ok(other)) if one != other)
}

/// Whether one of the node's jobs ended in a reboot.
fn has_rebooted_under_load(attempts: &[&Attempt], node: &Name) -> bool {
    attempts.iter().any(|attempt| {
        let mut jobs = attempt.trial.jobs.iter().zip(&attempt.outputs);
        jobs.any(|(job, output)| job.node == *node && output.end == Some(JobEnd::Rebooted))
    })
}

/// Whether a line of the kernel log is about a DIMM that the stage's ECC counters have blamed too.
fn is_counted_by_ecc(findings: &StageFindings, node: &Name, error: &Finding) -> bool {
    findings.own.iter().any(|(device, counted)| {
        device == node
            && counted.check == host_stress::ECC
            && counted.status.is_problem()
            && counted.status >= error.status
            && counted.subject.is_some()
            && counted.subject == error.subject
    })
}

/// The node's most serious finding that folds under no other.
fn own_cause<'a>(findings: &'a StageFindings, node: &Name) -> Option<&'a Finding> {
    let own = findings.own.iter().filter(|(device, _)| device == node);
    own.map(|(_, finding)| finding.as_ref())
        .filter(|finding| finding.cause.is_none())
        .max_by_key(|finding| finding.status)
}

/// Whether `new`, from a later preflight, only warns again of what `old` found under load.
pub fn warns_again(old: &Finding, new: &Finding) -> bool {
    let shows_the_same = match (&old.observed, &new.observed) {
        (Some(old), Some(new)) => new.contains(old.as_str()),
        _ => false,
    };
    old.check == LOAD_ERRORS
        && new.check != LOAD_ERRORS
        && old.status == Status::Warn
        && new.status == Status::Warn
        && old.subject == new.subject
        && shows_the_same
}
