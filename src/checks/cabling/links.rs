//! Compares each port's real neighbour with the cabling plan.

use crate::checks::fleet::{Fleet, FleetMember};
use crate::checks::judged::{Judged, findings_or, one, skip};
use crate::checks::wiring::{Wire, Wiring};
use crate::config::cabling::LinkEnd;
use crate::model::finding::Finding;
use crate::model::name::Name;
use crate::model::text::count;

/// `cabling.links`: each port reaches the switch port that the plan gives it.
pub fn links(member: &FleetMember<'_>, fleet: &Fleet<'_>) -> Judged {
    let Some(plan) = &fleet.run.cabling else {
        return skip("the inventory names no cabling plan");
    };
    let host = &member.device.name;
    let wires = fleet.wiring.wires_of(host);
    let planned_count = wires.iter().filter(|wire| wire.planned.is_some()).count();
    if planned_count == 0 {
        return one(Finding::unknown(
            format!("{} has no link of this host", plan.label),
            "add the host's links to the plan, or correct the host's name in it",
        ));
    }
    member.require_port_list()?;

    let mut problems = Vec::new();
    for wire in wires {
        if let Some(planned) = &wire.planned
            && let Some(problem) = link_problem(host, wire, planned, &fleet.wiring)
        {
            problems.push(problem.subject(wire).at(wire.location().into()));
        }
    }
    problems.extend(rails_missing_from_plan(wires));

    let pass = Finding::pass("every link is as planned").observed(count(planned_count, "link"));
    findings_or(problems, pass)
}

/// Whether the plan gives this port a link, and the port is down. `cabling.links` reports that.
pub fn lacks_planned_link(wire: &Wire) -> bool {
    wire.planned.is_some() && wire.is_down()
}

/// Says how a wire differs from the plan. Returns `None` if it leads to the `planned` end.
fn link_problem(host: &Name, wire: &Wire, planned: &LinkEnd, wiring: &Wiring) -> Option<Finding> {
    if let Err(unread) = &wire.neighbours {
        return Some(unread.clone().into());
    }
    let port = format!("{host} {}", wire.label);
    let Some(far_end) = wire.far_end() else {
        let finding = Finding::fail(
            format!("{port} has no link, the plan says {planned}"),
            "check the cable and the optics at both ends",
        );
        return Some(finding.expected(planned).observed("down"));
    };
    if wire.leads_to(planned) {
        return None;
    }

    let mistake = format!("{port} is on {far_end}, the plan says {planned}");
    let finding = match wiring.planned_owner(wire) {
        None => Finding::fail(mistake, "move the cable, or correct the plan"),
        Some(owner) => {
            let other_port = format!("{} {}", owner.device, owner.label);
            let is_swap = owner.wire.is_some_and(|other| other.leads_to(planned));
            if is_swap {
                Finding::fail(
                    format!("{mistake}; swapped with {other_port}"),
                    "swap the two cables, at either end",
                )
            } else {
                Finding::fail(
                    format!("{mistake}; that port is planned for {other_port}"),
                    "move the cables to their planned ports",
                )
            }
        }
    };
    Some(finding.expected(planned).observed(far_end))
}

/// Reports each rail that the plan leaves out.
///
/// A plan may cover only another network, such as storage. But if it has one of a host's rails, it
/// should have them all.
fn rails_missing_from_plan(wires: &[Wire]) -> Vec<Finding> {
    let rails: Vec<&Wire> = wires.iter().filter(|wire| wire.rail.is_some()).collect();
    if rails.iter().all(|wire| wire.planned.is_none()) {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for wire in rails {
        if wire.planned.is_none() {
            let finding = Finding::unknown(
                "the cabling plan lacks this rail",
                "add the rail's link to the plan, or correct its row",
            );
            findings.push(finding.subject(wire).at(wire.location().into()));
        }
    }
    findings
}
