//! Finds links that have lost lanes, or that run slower than the cabling plan says.

use crate::checks::judged::{Judged, findings_or, problems_or_summary, skip};
use crate::checks::target::Target;
use crate::checks::wiring::Wire;
use crate::model::finding::Finding;
use crate::model::location::Part;
use crate::model::units::Gbps;

/// The number of lanes in a whole InfiniBand port.
const FULL_WIDTH: u32 = 4;

/// `cabling.width`: no link is narrower than it should be, or slower than the plan says.
pub fn width(target: &Target<'_>) -> Judged {
    if target.wires.is_empty() {
        return skip("the baseline has no port map");
    }
    target.host()?;

    let mut findings = Vec::new();
    for wire in target.wires {
        if let Some(finding) = judge_wire(target, wire) {
            findings.push(finding.subject(wire).at(Part::Port(wire.port.clone())));
        }
    }
    findings_or(
        problems_or_summary(findings, None),
        Finding::skipped("no link reports its width"),
    )
}

/// Whether `cabling.width` reports a problem with this wire.
pub fn is_degraded(target: &Target<'_>, wire: &Wire) -> bool {
    judge_wire(target, wire).is_some_and(|finding| finding.status.is_problem())
}

/// Judges one link. Returns `None` if it has neither a known width nor a planned speed, or if it
/// cannot be seen at all, which other checks report.
fn judge_wire(target: &Target<'_>, wire: &Wire) -> Option<Finding> {
    let far_end = wire.far_end()?;
    let rate = wire.rate?;
    let port = format!("{} {}", target.device.name, wire.label);
    let remedy = "clean or swap the cable and its optics; a lane has failed";

    if let Some(lanes) = far_end.width
        && has_too_few_lanes(target, wire, lanes, rate)
    {
        let finding = Finding::fail(format!("{port} is {lanes}x wide to {far_end}"), remedy);
        let finding = finding.expected(format!("{FULL_WIDTH}x"));
        return Some(finding.observed(format!("{lanes}x")));
    }
    if let Some(planned_rate) = wire.planned_speed.map(Gbps)
        && rate < planned_rate
    {
        let message = format!("{port} runs at {rate} to {far_end}, the plan says {planned_rate}");
        let finding = Finding::fail(message, remedy);
        return Some(finding.expected(planned_rate).observed(rate));
    }
    if far_end.width.is_none() && wire.planned_speed.is_none() {
        return None;
    }
    Some(Finding::pass("every link has the expected width"))
}

/// Whether a link that is `lanes` wide has lost some.
///
/// One lane is always a fault. A split port has two lanes by design, so a narrow link is otherwise
/// a fault only if it is slower than the pinned rate or, with no pin, narrower than another rail.
fn has_too_few_lanes(target: &Target<'_>, wire: &Wire, lanes: u32, rate: Gbps) -> bool {
    if lanes >= FULL_WIDTH {
        return false;
    }
    if lanes == 1 {
        return true;
    }
    if let Some(pinned_rate) = wire.pinned_rate {
        return rate < pinned_rate;
    }
    if wire.rail.is_none() {
        return false;
    }
    let rails = target.wires.iter().filter(|other| other.rail.is_some());
    let mut rail_widths = rails.filter_map(|other| other.far_end()?.width);
    rail_widths.any(|other_lanes| other_lanes > lanes)
}
