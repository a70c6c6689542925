//! Sums up what a CDU or a PDU showed while its racks were under load.
//!
//! A CDU's leak, its loss of flow, and the lack of any sight of those two stop the load on every
//! rack that it serves. Its other trouble, and all of a PDU's, is only reported.

use super::watch::{self, JudgedReading, LOAD_FLOW, LOAD_LEAKS, WatchScope, sum_up};
use crate::config::device::Device;
use crate::model::check::{CheckId, Unwaivable};
use crate::model::finding::{Finding, Status};
use crate::model::name::Role;
use crate::model::trial::{BmcWatch, JobEnd};
use crate::run::Run;

/// The checks under which one kind of stage reports what stops its load.
#[derive(Clone, Copy)]
pub struct GuardChecks {
    pub leaks: CheckId,
    pub flow: CheckId,
}

/// Those of every load stage but a soak.
pub const OF_LOAD: GuardChecks = GuardChecks {
    leaks: LOAD_LEAKS,
    flow: LOAD_FLOW,
};

/// Sums up what a device showed of leaks and, if it is a CDU, of its flow.
pub(super) fn judge_guards(
    checks: GuardChecks,
    run: &Run,
    device: &Device,
    watch: &BmcWatch,
) -> Vec<Finding> {
    match device.role {
        Role::Cdu => judge_cdu_guards(checks, run, device, watch),
        Role::Pdu => Vec::new(),
        Role::Compute | Role::NvlinkSwitch | Role::PowerShelf => {
            watch::judge_leaks(checks.leaks, run, device, watch)
        }
    }
}

fn judge_cdu_guards(
    checks: GuardChecks,
    run: &Run,
    cdu: &Device,
    watch: &BmcWatch,
) -> Vec<Finding> {
    let mut leaks = Vec::new();
    let mut flows = Vec::new();
    for evidence in &watch.kept {
        let reading = JudgedReading::new(run, cdu, evidence, WatchScope::LeakDetectors);
        leaks.push(reading.leaks);
        flows.push(reading.flow);
    }
    let total = watch.samples.len();
    let mut findings = sum_up(checks.leaks, &leaks, total, false);
    findings.extend(sum_up(checks.flow, &flows, total, false));
    findings.retain(|finding| finding.status != Status::Unknown);
    if !watch.went_blind {
        return findings;
    }

    findings.retain(|finding| finding.status.is_problem());
    let (check, unread) = match flows.last().map(|flow| first_unknown(flow)) {
        Some(None) => (checks.leaks, leaks.last().and_then(|it| first_unknown(it))),
        Some(unread) => (checks.flow, unread),
        None => (checks.flow, None),
    };
    let mut finding = Finding::unknown(
        "the CDU could not be watched, so the load on its racks was stopped",
        "see why with preflight, make the CDU answer, and run the stage again",
    );
    if watch.kept.is_empty() {
        finding.observed = Some("the inventory gives it neither `bmc` nor `readings`".into());
    } else {
        finding.observed = unread.map(|unread| unread.message.clone());
    }
    findings.push(finding.with_check(check));
    findings
}

fn first_unknown(findings: &[Finding]) -> Option<&Finding> {
    findings.iter().find(|it| it.status == Status::Unknown)
}

/// Sums up everything else that a CDU or a PDU showed in a soak, as findings of `check`.
pub(super) fn judge_environment(
    check: CheckId,
    run: &Run,
    device: &Device,
    watch: &BmcWatch,
) -> Vec<Finding> {
    let mut readings = Vec::new();
    for evidence in &watch.kept {
        let reading = JudgedReading::new(run, device, evidence, WatchScope::Environment);
        readings.push(reading.environment);
    }
    let is_unproven = !watch.went_blind && was_mostly_unread(watch);
    let mut findings = sum_up(check, &readings, watch.samples.len(), is_unproven);
    for finding in &mut findings {
        if finding.status == Status::Unknown {
            finding.message = "it could not be read in full during the soak".into();
            finding.remedy = Some("see why with preflight, and run the stage again".into());
        }
    }
    // The guards have reported that already.
    if watch.went_blind {
        findings.retain(|finding| finding.status != Status::Unknown);
    }
    findings
}

/// Whether most of the readings under load had gaps. The first reading comes before the load, and
/// so shows nothing of how the equipment bears it.
fn was_mostly_unread(watch: &BmcWatch) -> bool {
    let under_load = watch.samples.iter().skip(1);
    let with_gaps = under_load.clone().filter(|sample| sample.has_gaps);
    with_gaps.count() * 2 > under_load.count()
}

/// Why a saved watch has stopped the load, if it has. The load then stays stopped.
pub fn saved_reason_to_stop(run: &Run, device: &Device, watch: &BmcWatch) -> Option<JobEnd> {
    let findings = judge_guards(OF_LOAD, run, device, watch);
    let finding = findings.iter().find(|it| watch::forbids_load(run, it))?;
    let name = device.name.clone();
    if finding.check.unwaivable() == Some(Unwaivable::NoFlow) {
        Some(JobEnd::NoFlow(name))
    } else {
        Some(JobEnd::Leak(name))
    }
}
