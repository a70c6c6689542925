//! Whether a CDU's coolant is moving, and fast enough.
//!
//! The flow is *lost* if a loop in use has none, or less than the site's limit, or if no pump is
//! left to drive it. That stops the load on the CDU's racks, and refuses them power.

use super::unit::{about_part, cooling_unit};
use crate::checks::judged::{Judged, one, skip, unread_members};
use crate::checks::observed::Observed;
use crate::checks::target::Target;
use crate::config::device::Device;
use crate::facts::bmc::{Activity, CoolantLoop, CoolingUnit, Pump};
use crate::model::finding::{AppliedLimit, Finding};
use crate::model::reading::Unread;
use crate::model::units::{Limit, LitresPerMinute};
use crate::run::Run;

const REMEDY: &str =
    "keep its racks off or idle, and have the CDU's pumps, valves and filters checked";

type FlowLimit = Limit<LitresPerMinute>;

/// `cooling.flow`: every loop has a flow, and that is within the site's limit.
pub fn flow(target: &Target<'_>) -> Judged {
    let unit = cooling_unit(target)?;
    let limit = target.device.facility.coolant_flow.as_ref();
    let mut findings = losses(unit, limit);
    if findings.is_empty() {
        findings.extend(unit.loops_in_use().map(|it| judge_rate(it, limit)));
    }
    findings.extend(unread_members(&unit.loops.gaps));
    if findings.is_empty() {
        return Err(no_meter());
    }
    Ok(findings)
}

/// What the guards make of a CDU's flow. A failure is a loss of flow, and `unknown` means that they
/// cannot see. It is skipped for a CDU that has no way to show its flow.
pub fn circulation(run: &Run, device: &Device, observed: &Observed) -> Vec<Finding> {
    let judged = judge_circulation(&Target::new(device, observed, run));
    judged.unwrap_or_else(|unread| vec![unread.into()])
}

fn judge_circulation(target: &Target<'_>) -> Judged {
    let unit = cooling_unit(target)?;
    let limit = target.device.facility.coolant_flow.as_ref();
    let losses = losses(unit, limit);
    if !losses.is_empty() {
        return Ok(losses);
    }
    unit.loops.whole()?;
    let mut flows = Vec::new();
    for coolant_loop in unit.loops_in_use() {
        flows.push(coolant_loop.flow.clone()?);
    }
    if !flows.is_empty() && flows.iter().all(Option::is_some) {
        return one(Finding::pass("the coolant is flowing"));
    }
    // A limit says that the site expects a meter.
    if limit.is_some() {
        return Err(no_meter());
    }
    if unit.fitted_pumps().any(|it| it.is_running() == Some(true)) {
        return one(Finding::pass("a pump is running"));
    }
    unit.pumps.whole()?;
    skip("the CDU gives neither its flow nor the state of a pump")
}

/// A failure for each way in which the flow is lost.
fn losses(unit: &CoolingUnit, limit: Option<&FlowLimit>) -> Vec<Finding> {
    let mut losses = Vec::new();
    losses.extend(unit.loops_in_use().filter_map(|it| loss_in(it, limit)));
    if losses.is_empty()
        && let Some(why) = reason_for_standstill(unit)
    {
        losses.push(Finding::fail(why, REMEDY).evidence(&unit.path));
    }

    let failed_pumps = unit.fitted_pumps().filter(|pump| pump.has_failed());
    let failed_pumps: Vec<String> = failed_pumps
        .map(|pump| format!("{} has failed", pump.name))
        .collect();
    for loss in &mut losses {
        let mut details = Vec::from_iter(loss.observed.take());
        details.extend_from_slice(&failed_pumps);
        loss.observed = Some(details.join("; ")).filter(|text| !text.is_empty());
        loss.is_loss_of_flow = true;
    }
    losses
}

fn loss_in(coolant_loop: &CoolantLoop, limit: Option<&FlowLimit>) -> Option<Finding> {
    let flow = coolant_loop.metered_flow()?;
    let is_too_low = |limit: &FlowLimit| !limit.allows(flow) && !limit.exceeded_by(flow);
    let message = if coolant_loop.is_flowing() == Some(false) {
        "no coolant is flowing"
    } else if limit.is_some_and(is_too_low) {
        "the coolant's flow is below the site's limit"
    } else {
        return None;
    };
    let mut finding = Finding::fail(message, REMEDY)
        .measured("coolant_flow", flow)
        .held_to(limit.map(|limit| AppliedLimit::absolute(limit, None)));
    finding.expected = limit.map(FlowLimit::to_string);
    Some(about_part(finding, &coolant_loop.name, &coolant_loop.path))
}

/// Why no coolant can be moving, although no meter shows that.
fn reason_for_standstill(unit: &CoolingUnit) -> Option<&'static str> {
    let pumps: Vec<&Pump> = unit.fitted_pumps().collect();
    let are_all_stopped = !pumps.is_empty()
        && unit.pumps.gaps.is_empty()
        && pumps.iter().all(|pump| pump.is_running() == Some(false));
    // A meter can stick at its last value, so it does not outweigh the loss of every pump.
    if are_all_stopped && !pumps.iter().any(|pump| pump.is_usable()) {
        return Some("no pump is left to move the coolant");
    }
    if unit.loops_in_use().any(|it| it.is_flowing() == Some(true)) {
        return None;
    }
    let has_only_idle_loops = !unit.loops.items.is_empty()
        && unit.loops.gaps.is_empty()
        && unit.loops_in_use().next().is_none();
    if are_all_stopped {
        Some("no pump is running")
    } else if has_only_idle_loops {
        Some("every loop to the racks is shut off")
    } else if unit.status.activity() == Activity::Idle {
        Some("the CDU is not running")
    } else {
        None
    }
}

/// Judges a loop whose flow is not lost.
fn judge_rate(coolant_loop: &CoolantLoop, limit: Option<&FlowLimit>) -> Finding {
    let finding = match (&coolant_loop.flow, limit) {
        (Err(unread), _) => unread.clone().into(),
        (Ok(None), _) => no_meter().into(),
        (Ok(Some(flow)), None) => Finding::pass("coolant is flowing; the inventory sets no limit")
            .measured("coolant_flow", *flow),
        (Ok(Some(flow)), Some(limit)) => {
            let finding = if limit.allows(*flow) {
                Finding::pass("the coolant's flow is within the site's limit")
            } else {
                let remedy = "have the CDU's set point lowered";
                Finding::fail("the coolant's flow is above the site's limit", remedy)
            };
            let finding = finding.expected(limit).measured("coolant_flow", *flow);
            finding.held_to([AppliedLimit::absolute(limit, None)])
        }
    };
    about_part(finding, &coolant_loop.name, &coolant_loop.path)
}

fn no_meter() -> Unread {
    Unread::new("the CDU does not give its flow").remedy(
        "if it has no flow meter, set no `facility.coolant_flow`, check the flow by hand, and \
         waive this",
    )
}
