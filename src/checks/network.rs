//! The `network` checks: ports and bonds, against the baseline's port map.
//!
//! The map gives each port a use (a rail, storage or management), and each use has its own pins. A
//! port that is not on the map may be down.

use super::cabling;
use super::judged::{Judged, findings_or, problems_or_summary};
use super::pins::{compare_with_pin, expect_equal, or_not_pinned};
use super::platform_ports::{judge_platform_ports, judge_rails};
use super::port_state::{judge_port_state, not_reported};
use super::target::Target;
use crate::config::ports::{PortSpec, PortUse};
use crate::facts::host::network::{BondMember, HostNetwork, Port};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::Finding;
use crate::model::location::Part;
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::{count, list};
use crate::model::units::Gbps;
use crate::platform::Rails;

/// A port on the baseline's map, with what the host says about it.
struct MappedPort<'a> {
    name: &'a str,
    usage: PortUse,
    /// The pins for ports with this use.
    pins: &'a PortSpec,
    /// It is unread if the host's ports could not be listed, or if this one is not among them.
    port: Reading<&'a Port>,
}

impl MappedPort<'_> {
    /// Turns the result of judging this port into a finding that names the port and its use.
    fn label(&self, result: Reading<Finding>) -> Finding {
        let finding = result.unwrap_or_else(Finding::from);
        finding
            .subject(format!("{} ({})", self.name, self.usage))
            .at(Part::Port(self.name.into()))
    }
}

/// Looks up each port of the baseline's map on the host.
fn mapped_ports<'a>(target: &Target<'a>) -> Reading<Vec<MappedPort<'a>>> {
    let network = &target.host()?.network;
    let mut ports = Vec::new();
    for (name, usage, pins) in target.baseline.network.used() {
        ports.push(MappedPort {
            name,
            usage,
            pins,
            port: find_port(network, name),
        });
    }
    Ok(ports)
}

fn find_port<'a>(network: &'a Reading<HostNetwork>, name: &str) -> Reading<&'a Port> {
    let port = network.as_ref()?.port(name);
    port.ok_or_else(|| Unread::new("the host has no such port").because(Cause::Port))
}

/// `network.ports`: each mapped port is up, on its link layer and rate.
pub fn ports(target: &Target<'_>) -> Judged {
    let mapped_ports = mapped_ports(target)?;
    if mapped_ports.is_empty() {
        return judge_platform_ports(target);
    }
    // From here on, a port that is unread is one that the host does not have.
    target.host()?.network.as_ref()?;

    let rail_rate = match &target.platform.rails {
        Some(rails) => Some(rails.rate),
        None if target.is_first_edition() => None,
        None => fastest_rail(&mapped_ports),
    };
    let mut findings: Vec<Finding> = mapped_ports
        .iter()
        .map(|mapped| mapped.label(judge_mapped_port(target, mapped, rail_rate)))
        .collect();
    if let Some(rails) = rails_left_off_the_map(target) {
        findings.extend(judge_rails(target, rails)?);
    }
    Ok(problems_or_summary(findings, None))
}

/// The platform's rails, if the map has no rail and gives none of those ports another use.
fn rails_left_off_the_map<'a>(target: &'a Target<'_>) -> Option<&'a Rails> {
    let rails = target.platform.rails.as_ref()?;
    let speaks_of_rails = |(name, usage): (&String, &PortUse)| {
        matches!(usage, PortUse::Rail(_)) || rails.ports.contains(name)
    };
    let is_mapped = target.baseline.network.ports.iter().any(speaks_of_rails);
    (!is_mapped && !target.is_first_edition()).then_some(rails)
}

/// The rate of the fastest rail that is up. A node's rails are all meant to run at one rate.
fn fastest_rail(mapped_ports: &[MappedPort<'_>]) -> Option<Gbps> {
    let mut rates = Vec::new();
    for mapped in mapped_ports {
        if let (PortUse::Rail(_), Ok(port)) = (mapped.usage, &mapped.port)
            && port.is_up()
        {
            rates.extend(port.rate);
        }
    }
    rates
        .into_iter()
        .max_by(|one, other| one.0.total_cmp(&other.0))
}

/// A rail with no pinned rate must run at `rail_rate`.
fn judge_mapped_port(
    target: &Target<'_>,
    mapped: &MappedPort<'_>,
    rail_rate: Option<Gbps>,
) -> Reading<Finding> {
    let Ok(port) = mapped.port else {
        let finding = Finding::fail(
            "a mapped port is missing",
            "check that the adapter is on the bus, that its driver is loaded, and that the port \
             map has the right name",
        );
        return Ok(finding.observed("none"));
    };
    let is_rail = matches!(mapped.usage, PortUse::Rail(_));
    if is_rail && port.manages_nvswitches && !target.is_first_edition() {
        let finding = Finding::fail(
            "a port that is mapped as a rail manages the baseboard's NVSwitches",
            "correct the port map; such ports are numbered too, which moves the rails' names",
        );
        return Ok(finding.observed("an NVSwitch management port"));
    }
    let rate = match mapped.usage {
        PortUse::Rail(_) => mapped.pins.rate.or(rail_rate),
        _ => *mapped.pins.rate,
    };
    let finding = judge_port_state(port, *mapped.pins.link, rate)?;

    if finding.status.is_problem()
        && let Some(cause) = cabling_cause(target, port)
    {
        return Ok(finding.explained_by(cause));
    }
    Ok(finding)
}

/// The `cabling` check that says more exactly what is wrong with this port, if one does.
fn cabling_cause(target: &Target<'_>, port: &Port) -> Option<CheckId> {
    let wire = target.wires.iter().find(|wire| wire.port == port.name)?;
    if cabling::lacks_planned_link(wire) {
        Some(check_ids::CABLING_LINKS)
    } else if cabling::is_degraded(target, wire) {
        Some(check_ids::CABLING_WIDTH)
    } else {
        None
    }
}

/// `network.firmware`: each mapped port's firmware is the pinned one.
pub fn firmware(target: &Target<'_>) -> Judged {
    let remedy = "update it with mlxfwmanager, and power-cycle";
    let mut findings = Vec::new();
    for mapped in mapped_ports(target)? {
        let Some(pin) = mapped.pins.firmware.as_ref() else {
            continue;
        };
        let result = mapped.port.clone().and_then(|port| {
            let version = port
                .firmware
                .as_ref()
                .ok_or_else(|| not_reported("its firmware"))?;
            Ok(compare_with_pin(
                pin,
                &version.into(),
                "the adapter's firmware",
                remedy,
            ))
        });
        findings.push(mapped.label(result));
    }
    or_not_pinned(problems_or_summary(findings, None))
}

/// `network.mtu`: each mapped port's MTU is the pinned one.
pub fn mtu(target: &Target<'_>) -> Judged {
    let remedy = "set it in the host's network configuration";
    let mut findings = Vec::new();
    for mapped in mapped_ports(target)? {
        let Some(pinned) = *mapped.pins.mtu else {
            continue;
        };
        let result = mapped.port.clone().and_then(|port| {
            let mtu = port.mtu.ok_or_else(|| not_reported("an MTU"))?;
            Ok(expect_equal(Some(pinned), mtu, "the port's MTU", remedy))
        });
        findings.push(mapped.label(result));
    }
    or_not_pinned(problems_or_summary(findings, None))
}

/// `network.bonds`: each pinned bond has exactly its members, and every bond's members are up.
pub fn bonds(target: &Target<'_>) -> Judged {
    let bonds = &target.host()?.network.as_ref()?.bonds;
    let mut problems = Vec::new();
    for (bond, pinned_members) in &target.baseline.network.bonds {
        let members = bonds.get(bond).map_or(&[][..], Vec::as_slice);
        if let Some(problem) = membership_problem(members, pinned_members) {
            problems.push(problem.subject(bond));
        }
    }
    for (bond, members) in bonds {
        for member in members {
            if let Some(problem) = member_state_problem(member) {
                problems.push(
                    problem
                        .subject(format!("{} in {bond}", member.name))
                        .at(Part::Port(member.name.clone())),
                );
            }
        }
    }

    let otherwise = if bonds.is_empty() {
        Finding::skipped("the host has no bond")
    } else {
        Finding::pass("every bond member is up").observed(count(bonds.len(), "bond"))
    };
    findings_or(problems, otherwise)
}

fn membership_problem(members: &[BondMember], pinned: &[String]) -> Option<Finding> {
    let names: Vec<&String> = members.iter().map(|member| &member.name).collect();
    if names.len() == pinned.len() && pinned.iter().all(|name| names.contains(&name)) {
        return None;
    }
    let observed = if names.is_empty() {
        "none".into()
    } else {
        list(names)
    };
    let finding = Finding::fail(
        "a bond does not have the pinned members",
        "correct the host's network configuration",
    );
    Some(finding.expected(list(pinned)).observed(observed))
}

fn member_state_problem(member: &BondMember) -> Option<Finding> {
    match member.up {
        Some(true) => None,
        Some(false) => {
            let remedy = "check its cable and the switch's LACP setting";
            let finding = Finding::fail("a bond member is down", remedy);
            Some(finding.expected("up").observed("down"))
        }
        None => Some(Unread::new("a bond member does not report its state").into()),
    }
}
