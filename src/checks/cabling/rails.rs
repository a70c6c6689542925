//! Finds misplaced rails without a cabling plan, by comparing hosts with each other.
//!
//! A rail is one of a host's compute network ports. In a rail-aligned fabric, a leaf switch takes
//! the same rail of many hosts. If seven hosts have rail 3 on a switch and one has rail 2 there,
//! that one's cable is in the wrong switch.

use crate::checks::fleet::{Fleet, FleetMember};
use crate::checks::judged::{Judged, findings_or, skip};
use crate::checks::wiring::{Wire, Wiring};
use crate::model::check_ids;
use crate::model::finding::{Finding, SkipReason};
use crate::model::name::Name;

/// `cabling.rails`: with no plan, each rail reaches a switch of that rail.
pub fn rails(member: &FleetMember<'_>, fleet: &Fleet<'_>) -> Judged {
    let name = &member.device.name;
    let wires = fleet.wiring.wires_of(name);
    let host = HostRails {
        name,
        rails: wires.iter().filter(|wire| wire.rail.is_some()).collect(),
        wiring: &fleet.wiring,
    };
    if host.rails.len() < 2 {
        return skip("the baseline maps fewer than two rails");
    }
    if host.rails.iter().all(|wire| wire.planned.is_some()) {
        return skip(format!(
            "{} checks every rail against the plan",
            check_ids::CABLING_LINKS
        ));
    }
    member.require_port_list()?;

    let mut problems = Vec::new();
    for wire in &host.rails {
        if let Some(problem) = host.problem_with(wire) {
            problems.push(problem.subject(wire).at(wire.location().into()));
        }
    }
    // A missing tool leaves every rail unread for the same reason. The findings are grouped here
    // because their messages are equal, and are reported once for the whole host.
    let is_like_the_first = |problem: &Finding| problem.message == problems[0].message;
    if problems.len() == host.rails.len() && problems.iter().all(is_like_the_first) {
        problems.truncate(1);
        problems[0].clear_subject();
    }
    findings_or(problems, host.finding_if_none_is_misplaced())
}

/// One host's rails, and the cabling of the whole run to compare them with.
struct HostRails<'a> {
    name: &'a Name,
    /// At least two, by the time that they are judged.
    rails: Vec<&'a Wire>,
    wiring: &'a Wiring,
}

/// Another rail that a wire's switch seems to be meant for.
struct RivalRail {
    rail: u16,
    /// Whether the switch has as many ports of the wire's own rail, so either could be the mistake.
    is_tie: bool,
}

impl HostRails<'_> {
    /// Reports a rail that is on another rail's switch, or whose neighbours could not be read.
    fn problem_with(&self, wire: &Wire) -> Option<Finding> {
        if let Err(unread) = &wire.neighbours {
            return Some(unread.clone().into());
        }
        // A port that is down has no far end. `network.ports` reports it.
        let far_end = wire.far_end()?;
        let RivalRail { rail, is_tie } = self.rival_of(wire)?;

        let position = format!("{} {} is on {far_end}", self.name, wire.label);
        let finding = if is_tie {
            Finding::fail(
                format!(
                    "{position}, where as many nodes have rail {rail}; one side has the two crossed"
                ),
                "run preflight on more nodes, or name a cabling plan, to tell which side is wrong",
            )
        } else {
            let mut message = format!("{position}, a switch of rail {rail}");
            if let Some(other) = self.swapped_with(wire, rail) {
                message += &format!("; swapped with {} {}", self.name, other.label);
            }
            Finding::fail(message, "move the cable to its own rail's switch")
        };
        let finding = finding.observed(far_end);
        Some(finding.explained_by(check_ids::CABLING_LINKS))
    }

    /// The rail that the wire's switch mostly carries, if that is clearly not the wire's own.
    fn rival_of(&self, wire: &Wire) -> Option<RivalRail> {
        let own_rail = wire.rail?;
        let ports_by_rail = self.wiring.rails_on_switch_of(wire)?;
        let own_ports = *ports_by_rail.get(&own_rail)?;

        // Take the other rail with the most ports. Among equals, prefer one that this host has on
        // another switch, and then the highest number, so that the choice is always the same.
        let (&rail, &rival_ports) = ports_by_rail
            .iter()
            .filter(|&(&rail, _)| rail != own_rail)
            .max_by_key(|&(&rail, &ports)| (ports, self.is_on_other_switch(rail, wire), rail))?;

        // Twice as many ports of another rail always count against the wire. Just as many count
        // only if this host has that rail on another switch: a switch may carry several rails by
        // design, but then it carries them for this host too.
        let is_misplaced = rival_ports >= own_ports * 2
            || (rival_ports >= own_ports && self.is_on_other_switch(rail, wire));
        if !is_misplaced {
            return None;
        }
        Some(RivalRail {
            rail,
            is_tie: own_ports == rival_ports,
        })
    }

    /// Whether this host's `rail` is known to be on another switch than `wire` is.
    fn is_on_other_switch(&self, rail: u16, wire: &Wire) -> bool {
        self.rails.iter().any(|other| {
            let switch = other.switch_id();
            other.rail == Some(rail) && switch.is_some() && switch != wire.switch_id()
        })
    }

    /// This host's wire for `rival_rail`, if that is in turn on a switch of `wire`'s rail.
    fn swapped_with(&self, wire: &Wire, rival_rail: u16) -> Option<&Wire> {
        self.rails.iter().copied().find(|other| {
            other.rail == Some(rival_rail)
                && self.rival_of(other).map(|rival| rival.rail) == wire.rail
        })
    }

    /// The check's result when no rail is misplaced. It is a pass only if there was a comparison.
    fn finding_if_none_is_misplaced(&self) -> Finding {
        let first_switch = self.rails[0].switch_id();
        let is_on_first = |wire: &&Wire| wire.switch_id() == first_switch;
        let all_on_one_switch = first_switch.is_some() && self.rails.iter().all(is_on_first);
        if all_on_one_switch && self.wiring.rail_switch_count() > 1 {
            return Finding::warn(
                "all its rails reach one switch, so the fabric is not rail-aligned",
                "if that is the design, name a cabling plan in the inventory",
            );
        }
        if self.rails.iter().any(|wire| self.shares_switch(wire)) {
            Finding::pass("each rail is on a switch of that rail")
        } else {
            Finding::skipped_for(SkipReason::NoPeers)
        }
    }

    /// Whether another host of the run has a rail on the same switch as `wire`.
    fn shares_switch(&self, wire: &Wire) -> bool {
        let Some(ports_by_rail) = self.wiring.rails_on_switch_of(wire) else {
            return false;
        };
        let all_ports: usize = ports_by_rail.values().sum();
        let own_ports = self
            .rails
            .iter()
            .filter(|other| other.switch_id() == wire.switch_id());
        all_ports > own_ports.count()
    }
}
