//! Calls the functions in the table of checks, and applies the rules that hold for all of them.
//!
//! A check's function only judges. This file decides whether it runs, turns an unread fact into an
//! `unknown` finding, labels each finding with the check's id and evidence, and applies the
//! baseline's exceptions.

mod exceptions;

use super::causes::{fold_repeats, fold_under_causes};
use super::check::{Check, CheckScope};
use super::fleet::{Fleet, FleetMember};
use super::identity::fold_under_wrong_serial;
use super::judged::{Judged, RackFinding, skip};
use super::locate::{PartTable, locate_findings};
use super::observed::Observed;
use super::table::CHECKS;
use super::target::{RackTargets, Target};
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::evidence::Via;
use crate::model::finding::{Finding, SharedFinding, SkipReason, Status};
use crate::model::findings::Findings;
use crate::model::name::Role;
use crate::run::Run;

/// Runs the checks in `ids` on one device, whatever the run's selection says.
///
/// A check that needs other devices comes out `unknown`.
pub fn judge_alone(
    run: &Run,
    device: &Device,
    observed: &Observed,
    ids: &[CheckId],
) -> Vec<Finding> {
    let target = Target::new(device, observed, run);
    let mut findings = Vec::new();
    for check in CHECKS {
        if ids.contains(&check.id) {
            findings.extend(run_on_device(check, &target));
        }
    }
    exceptions::apply(&target, &mut findings, || judge_bmc_health(&target));
    locate_findings(&target, &mut findings);
    fold_under_causes(&mut findings);
    findings
}

/// Runs the selected checks that need only this device. The findings are in the table's order.
///
/// The `reach` checks run even if they were not selected, because the reader needs to know which
/// connection failed.
pub fn run_device_checks(target: &Target<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for check in checks_for_role(target.run, target.role) {
        let is_wanted = target.run.selection.includes(check) || check.id.is_reach();
        if is_wanted && matches!(check.scope, CheckScope::Device(_)) {
            findings.extend(run_on_device(check, target));
        }
    }
    exceptions::apply(target, &mut findings, || judge_bmc_health(target));
    locate_findings(target, &mut findings);
    findings
}

/// Runs every check of a device's health that needs only its BMC, whatever the selection says.
fn judge_bmc_health(target: &Target<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for check in checks_for_role(target.run, target.role) {
        let is_of_health = check.via == Via::Bmc && check.id.family() == "health";
        if is_of_health && matches!(check.scope, CheckScope::Device(_)) {
            findings.extend(run_on_device(check, target));
        }
    }
    findings
}

/// One check's findings on one device.
struct CheckResult {
    id: CheckId,
    is_selected: bool,
    /// Empty if the check did not run.
    findings: Vec<Finding>,
}

/// Builds a device's final list of findings, with at least one for every check of its role.
///
/// It runs the fleet checks, merges their findings with `device_findings` (the result of
/// [`run_device_checks`]), marks the checks that were left out, and folds effects under causes.
pub fn complete_findings(
    member: &FleetMember<'_>,
    role: Role,
    device_findings: &Findings,
    fleet: &Fleet<'_>,
) -> Vec<Finding> {
    let results = merge_with_fleet_checks(member, role, device_findings, fleet);

    let mut causes: Vec<CheckId> = Vec::new();
    for result in results.iter().filter(|result| result.is_selected) {
        causes.extend(result.findings.iter().filter_map(|finding| finding.cause));
    }

    let mut findings = Vec::new();
    for result in results {
        // A `reach` check that was not selected is shown only if it explains a selected one.
        let explains_another = causes.contains(&result.id) && !result.findings.is_empty();
        if result.is_selected || explains_another {
            findings.extend(result.findings);
        } else {
            findings.push(Finding {
                check: result.id,
                ..Finding::skipped_for(SkipReason::LeftOut)
            });
        }
    }
    fold_repeats(&mut findings);
    fold_under_causes(&mut findings);
    if !fleet.run.edition.is_first() {
        fold_under_wrong_serial(&mut findings);
    }
    findings
}

/// Gives a result for every check of the role, running the selected fleet checks on the way.
fn merge_with_fleet_checks(
    member: &FleetMember<'_>,
    role: Role,
    device_findings: &Findings,
    fleet: &Fleet<'_>,
) -> Vec<CheckResult> {
    // These are in the table's order too, so each check's findings are at the front in its turn.
    let mut remaining = device_findings.iter().peekable();

    let mut results = Vec::new();
    for check in checks_for_role(fleet.run, role) {
        let is_selected = fleet.run.selection.includes(check);
        let mut findings = Vec::new();
        if is_selected && let CheckScope::Fleet(judge) = check.scope {
            findings = run_and_label(check, member.device, || judge(member, fleet));
            let baseline = fleet.run.baseline_or_empty(member.device);
            for finding in &mut findings {
                fleet.run.apply_exception(baseline, finding);
                // The device's facts are gone, so these checks say themselves where a part is.
                PartTable::default().locate(finding);
            }
        } else {
            while let Some(finding) = remaining.next_if(|finding| finding.check == check.id) {
                findings.push(finding.clone());
            }
        }
        results.push(CheckResult {
            id: check.id,
            is_selected,
            findings,
        });
    }
    results
}

/// Runs the checks that judge a rack as a whole.
pub fn run_rack_checks(run: &Run, rack: &RackTargets<'_>) -> Vec<SharedFinding> {
    // A CDU alone shows nothing of the rack that lists it.
    let mut targets = rack.targets.iter();
    let Some(any_target) = targets.find(|target| target.role != Role::Cdu) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for check in run.checks() {
        let CheckScope::Rack(judge) = check.scope else {
            continue;
        };
        // A check that was left out still runs, to learn whether it applies to this rack at all.
        let Some(mut result) = judge(rack) else {
            continue;
        };
        if !run.selection.includes(check) {
            result = RackFinding::from(Finding::skipped_for(SkipReason::LeftOut));
        }
        result.finding.check = check.id;
        findings.push(SharedFinding {
            finding: result.finding,
            devices: result.at_fault,
            racks: vec![any_target.device.rack.clone()],
        });
    }
    findings
}

/// The run's checks that give findings for each device of this role, selected or not.
fn checks_for_role(run: &Run, role: Role) -> impl Iterator<Item = &'static Check> {
    run.checks()
        .filter(move |check| !check.is_per_rack() && check.roles.contains(&role))
}

/// Runs one check with nothing but one device to look at.
fn run_on_device(check: &Check, target: &Target<'_>) -> Vec<Finding> {
    run_and_label(check, target.device, || {
        if check.needs_gpus() && target.has_no_gpus() {
            return skip("the baseline says that there are no GPUs");
        }
        match check.scope {
            CheckScope::Device(judge) => judge(target),
            CheckScope::Fleet(_) | CheckScope::Rack(_) => Ok(Vec::new()),
        }
    })
}

/// Calls `judge` if the device has the address that the check needs, and labels the findings.
///
/// The result is never empty: a check that found nothing to judge is `unknown`.
fn run_and_label(check: &Check, device: &Device, judge: impl FnOnce() -> Judged) -> Vec<Finding> {
    let judged = if device.has(check.via) || check.runs_without_address {
        judge()
    } else {
        skip(format!("the inventory gives no {} address", check.via))
    };
    let mut findings = judged.unwrap_or_else(|unread| vec![unread.into()]);
    if findings.is_empty() {
        findings.push(Finding::unknown(
            "there was nothing to judge",
            "read the run's saved evidence",
        ));
    }
    // One cause can leave dozens of parts unread. Neighbouring findings that are equal in every
    // field, the message included, are reported once.
    findings.dedup();

    for finding in &mut findings {
        finding.check = check.id;
        let rests_on_probes = check.via == Via::Ssh && finding.status != Status::Skipped;
        if rests_on_probes && finding.evidence.is_empty() {
            finding.evidence = check.probes.iter().map(|probe| probe.id.into()).collect();
        }
    }
    findings
}
