//! Network ports, by the baseline's port map. A port that is not on the map may be down.

use super::pins::{NOT_PINNED, compare, equal, summed_up};
use super::{Judged, Target, cabling, one, or_pass};
use crate::config::ports::{PortSpec, PortUse};
use crate::facts::host::network::Port;
use crate::model::finding::Finding;
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::{count, list};
use crate::model::units::Gbps;

/// Judges each mapped port for which `judge` has a pin.
fn each_port(
    target: &Target<'_>,
    judge: impl Fn(Reading<&Port>, PortUse, &PortSpec) -> Option<Reading<Finding>>,
) -> Judged {
    let network = &target.host()?.network;
    let judged = target
        .baseline
        .network
        .used()
        .filter_map(|(name, usage, spec)| {
            let missing = || Unread::new("the host has no such port").because(Cause::Port);
            let port = network
                .as_ref()
                .map_err(Unread::from)
                .and_then(|network| network.port(name).ok_or_else(missing));
            Some(
                judge(port, usage, spec)?
                    .unwrap_or_else(Finding::from)
                    .subject(format!("{name} ({usage})")),
            )
        });
    or_pass(
        summed_up(judged.collect(), None),
        Finding::skipped(NOT_PINNED),
    )
}

fn unsaid(what: &str) -> Unread {
    Unread::new(format!("the port does not report {what}"))
        .remedy("check that the pin suits this kind of port")
}

pub fn ports(target: &Target<'_>) -> Judged {
    if target.baseline.network.used().next().is_none() {
        return rails_by_number(target);
    }
    target.host()?.network.as_ref()?;
    each_port(target, |port, usage, spec| {
        let Ok(port) = port else {
            let remedy = "check that the adapter is on the bus and its driver loaded, and the name in the port map";
            return Some(Ok(
                Finding::fail("a mapped port is missing", remedy).observed("none")
            ));
        };
        let of_platform = target
            .platform
            .rails
            .filter(|_| matches!(usage, PortUse::Rail(_)))
            .map(|(_, rate)| rate);
        let explained = |finding: Finding| match cabling::explains(target, &port.name) {
            Some(check) if finding.status.is_problem() => finding.explained_by(check),
            _ => finding,
        };
        Some(state(port, spec, spec.rate.or(of_platform)).map(explained))
    })
}

fn state(port: &Port, spec: &PortSpec, rate: Option<Gbps>) -> Reading<Finding> {
    if !port.is_up() {
        let remedy = match (port.state.as_str(), port.physical_state.as_deref()) {
            ("INIT" | "ARMED", _) => {
                "the link is up but no subnet manager has configured it; start one"
            }
            (_, Some("Disabled")) => "enable the port, and check that its cable is plugged in",
            _ => "check the cable, the optics and the switch port",
        };
        let observed = list([&port.state].into_iter().chain(&port.physical_state));
        return Ok(Finding::fail("a port is down", remedy)
            .expected(if port.rdma { "ACTIVE" } else { "up" })
            .observed(observed));
    }
    if let Some(wanted) = *spec.link
        && port.link != Some(wanted)
    {
        let link = port.link.ok_or_else(|| unsaid("its link layer"))?;
        return Ok(equal(
            Some(wanted),
            link,
            "the port's link layer",
            "set LINK_TYPE with mlxconfig, and power-cycle",
        ));
    }
    if let Some(wanted) = rate
        && port.rate != Some(wanted)
    {
        let rate = port.rate.ok_or_else(|| unsaid("its rate"))?;
        return Ok(equal(
            Some(wanted),
            rate,
            "the port's rate",
            "clean or swap the optics or cable, and check the switch port",
        ));
    }
    Ok(Finding::pass("every mapped port is up"))
}

/// With no map, the platform's own names for its rails are tried, and then their number.
fn rails_by_number(target: &Target<'_>) -> Judged {
    let host = target.host()?;
    let Some((names, rate)) = target.platform.rails else {
        return one(Finding::skipped("the baseline has no port map"));
    };
    let (network, wanted) = (host.network.as_ref()?, names.len());
    if let Some(rails) = names
        .iter()
        .map(|name| network.port(name))
        .collect::<Option<Vec<_>>>()
    {
        let judged = rails.into_iter().map(|port| {
            state(port, &PortSpec::default(), Some(rate))
                .unwrap_or_else(Finding::from)
                .subject(&port.name)
        });
        return Ok(summed_up(judged.collect(), None));
    }
    let up = network
        .ports
        .iter()
        .filter(|port| port.rdma && port.is_up() && port.rate >= Some(rate))
        .count();
    let finding = match up >= wanted {
        true if network.ports.iter().any(|port| port.rdma && !port.is_up()) => Finding::unknown(
            "some ports are down, and it is not known whether they are rails",
            "map the ports in the baseline's `network.ports`",
        ),
        true => Finding::pass("enough ports are up; map them in `network.ports` to check each"),
        false => Finding::fail(
            "too few compute ports are up",
            "map the ports in the baseline's `network.ports` to see which",
        ),
    };
    one(finding
        .expected(format!("{wanted} at {rate}"))
        .observed(format!("{up} at {rate}")))
}

pub fn firmware(target: &Target<'_>) -> Judged {
    each_port(target, |port, _, spec| {
        let pin = spec.firmware.as_ref()?;
        Some(port.and_then(|port| {
            let version = port
                .firmware
                .as_ref()
                .ok_or_else(|| unsaid("its firmware"))?;
            Ok(compare(
                pin,
                &version.into(),
                "the adapter's firmware",
                "update it with mlxfwmanager, and power-cycle",
            ))
        }))
    })
}

pub fn mtu(target: &Target<'_>) -> Judged {
    each_port(target, |port, _, spec| {
        let wanted = (*spec.mtu)?;
        let mtu = port.and_then(|port| port.mtu.ok_or_else(|| unsaid("an MTU")));
        Some(mtu.map(|mtu| {
            equal(
                Some(wanted),
                mtu,
                "the port's MTU",
                "set it in the host's network configuration",
            )
        }))
    })
}

pub fn bonds(target: &Target<'_>) -> Judged {
    let (bonds, pins) = (
        &target.host()?.network.as_ref()?.bonds,
        &target.baseline.network.bonds,
    );
    let unlike = pins.iter().filter_map(|(name, wanted)| {
        let found: Vec<&String> = bonds
            .get(name)
            .into_iter()
            .flatten()
            .map(|member| &member.name)
            .collect();
        let is_same =
            found.len() == wanted.len() && wanted.iter().all(|member| found.contains(&member));
        let finding = Finding::fail(
            "a bond does not have its members",
            "correct the host's network configuration",
        );
        (!is_same).then(|| {
            finding
                .subject(name)
                .expected(list(wanted))
                .observed(if found.is_empty() {
                    "none".into()
                } else {
                    list(found)
                })
        })
    });
    let members = bonds
        .iter()
        .flat_map(|(bond, members)| members.iter().map(move |member| (bond, member)));
    let down = members
        .filter(|(_, member)| member.up != Some(true))
        .map(|(bond, member)| {
            let finding = match member.up {
                None => Unread::new("a bond member does not report its state").into(),
                _ => Finding::fail(
                    "a bond member is down",
                    "check its cable and the switch's LACP setting",
                )
                .expected("up")
                .observed("down"),
            };
            finding.subject(format!("{} in {bond}", member.name))
        });
    let pass = match bonds.len() {
        0 => Finding::skipped("the host has no bond"),
        bonds => Finding::pass("every bond member is up").observed(count(bonds, "bond")),
    };
    or_pass(unlike.chain(down), pass)
}
