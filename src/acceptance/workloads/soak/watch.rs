//! Sums up what a BMC showed during a soak, which watches its environment as well as its leak
//! detectors.

use super::settings::{BMC, COOLING, FLOW, LEAKS, PDU};
use crate::acceptance::equipment_watch::{GuardChecks, judge_environment, judge_guards};
use crate::acceptance::watch::{JudgedReading, WatchScope, sum_up};
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::name::Role;
use crate::model::trial::BmcWatch;
use crate::model::units::{Celsius, LitresPerMinute};
use crate::run::Run;

/// The checks whose findings on a node come from the watch, and not from its own load.
pub const CHECKS: &[CheckId] = &[LEAKS, BMC];
/// The checks of what stops a soak.
pub const GUARD_CHECKS: GuardChecks = GuardChecks {
    leaks: LEAKS,
    flow: FLOW,
};
/// The checks of all else that a CDU or a PDU showed.
pub const EQUIPMENT_CHECKS: &[CheckId] = &[COOLING, PDU];

/// Sums up what one device showed over a whole soak.
pub fn judge(run: &Run, device: &Device, watch: &BmcWatch) -> Vec<Finding> {
    match device.role {
        Role::Cdu => {
            let mut findings = judge_guards(GUARD_CHECKS, run, device, watch);
            findings.extend(judge_environment(COOLING, run, device, watch));
            let with_figure = |finding| with_worst_coolant(finding, device, watch);
            findings.into_iter().map(with_figure).collect()
        }
        Role::Pdu => judge_environment(PDU, run, device, watch),
        Role::Compute | Role::NvlinkSwitch | Role::PowerShelf => judge_machine(run, device, watch),
    }
}

/// Gives a CDU's pass its lowest flow or its warmest supply, for the signing page. A problem has
/// the figure of its own reading.
fn with_worst_coolant(finding: Finding, cdu: &Device, watch: &BmcWatch) -> Finding {
    if finding.status != Status::Pass {
        return finding;
    }
    let samples = watch.samples.iter().filter_map(|sample| sample.coolant);
    if finding.check == FLOW
        && let Some(limit) = &cdu.facility.coolant_flow
    {
        let lowest = samples
            .filter_map(|it| it.litres_per_minute)
            .reduce(f64::min);
        // A flow above the limit is a problem of `soak.cooling`, which has its own row.
        match lowest.map(LitresPerMinute).filter(|it| limit.allows(*it)) {
            Some(flow) => finding.with_figure("coolant_flow", flow, limit),
            None => finding,
        }
    } else if finding.check == COOLING
        && let Some(limit) = &cdu.facility.coolant_supply
        && let Some(warmest) = samples.filter_map(|it| it.supply_celsius).reduce(f64::max)
    {
        finding.with_figure("coolant_supply", Celsius(warmest), limit)
    } else {
        finding
    }
}

fn judge_machine(run: &Run, device: &Device, watch: &BmcWatch) -> Vec<Finding> {
    let mut leaks = Vec::new();
    let mut environment = Vec::new();
    for evidence in &watch.kept {
        let reading = JudgedReading::new(run, device, evidence, WatchScope::Environment);
        leaks.push(reading.leaks);
        environment.push(reading.environment);
    }
    let total = watch.samples.len();
    let mut findings = sum_up(LEAKS, &leaks, total, watch.went_blind);
    // A silent BMC that did not stop the load has no detectors to miss. The other check reports it.
    if !watch.went_blind && !run.edition.is_first() {
        findings.retain(|finding| finding.status != Status::Unknown);
    }
    findings.extend(sum_up(BMC, &environment, total, false));
    findings
}
