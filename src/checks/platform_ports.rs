//! Judges the ports of a host whose baseline has no port map, by those that its platform names.

use super::judged::{Judged, problems_or_summary};
use super::port_state::judge_port_state;
use super::target::Target;
use super::unmapped_ports::judge_like_ports;
use crate::facts::host::network::{HostNetwork, Port};
use crate::model::finding::Finding;
use crate::model::location::Part;
use crate::model::units::Gbps;
use crate::platform::Rails;

const MAP_REMEDY: &str = "map the ports in the baseline's `network.ports`";

/// Judges the platform's rails and its other ports. If it has no rails, like ports are compared.
pub fn judge_platform_ports(target: &Target<'_>) -> Judged {
    let mut findings = match &target.platform.rails {
        Some(rails) => judge_rails(target, rails)?,
        None => judge_like_ports(target)?,
    };
    if target.platform.other_ports.is_empty() {
        return Ok(findings);
    }
    let network = target.host()?.network.as_ref()?;
    for name in &target.platform.other_ports {
        findings.push(judge_named_port(network, name, None));
    }
    Ok(problems_or_summary(findings, None))
}

/// Judges each rail by its name. If the host names its ports otherwise, they can only be counted.
pub fn judge_rails(target: &Target<'_>, rails: &Rails) -> Judged {
    let network = target.host()?.network.as_ref()?;
    let is_present = |name: &str| network.data_port(name).is_some();
    if !target.platform.has_rail_names(is_present) {
        return Ok(vec![judge_rail_count(target, network, rails)]);
    }
    let names = rails.ports.iter();
    let findings = names.map(|name| judge_named_port(network, name, Some(rails.rate)));
    Ok(problems_or_summary(findings.collect(), None))
}

fn judge_named_port(network: &HostNetwork, name: &str, rate: Option<Gbps>) -> Finding {
    let Some(port) = network.data_port(name) else {
        let finding = Finding::fail(
            "a port that the platform names is missing",
            "check that every adapter is on the bus, since a lost one renumbers the ports after \
             it; if this host rightly names them otherwise, map them in `network.ports`",
        );
        return finding.subject(name).observed("none");
    };
    let finding = judge_port_state(port, None, rate).unwrap_or_else(Finding::from);
    finding
        .subject(&port.name)
        .at(Part::Port(port.name.clone()))
}

/// Checks that as many RDMA ports are up as there are rails, at their rate or faster.
fn judge_rail_count(target: &Target<'_>, network: &HostNetwork, rails: &Rails) -> Finding {
    let wanted = rails.ports.len();
    let rate = rails.rate;
    let is_fit = |port: &&Port| port.is_up() && port.rate >= Some(rate);
    // The port map has no rail, so any port on it has another use.
    let is_unmapped = |port: &&Port| {
        let mut mapped = target.baseline.network.ports.keys();
        target.is_first_edition()
            || !mapped.any(|name| network.port(name).is_some_and(|own| own.name == port.name))
    };
    let possible_rails = || network.data_ports().filter(is_unmapped);
    let fit_ports: Vec<&Port> = possible_rails().filter(is_fit).collect();
    let finding = if fit_ports.len() < wanted {
        Finding::fail(
            "too few compute ports are up",
            format!("{MAP_REMEDY} to see which"),
        )
    } else if possible_rails().any(|port| !port.is_up()) {
        Finding::unknown(
            "some ports are down, and it is not known whether they are rails",
            MAP_REMEDY,
        )
    } else if most_on_one_model(&fit_ports) < wanted && !target.is_first_edition() {
        Finding::unknown(
            "too few ports are on one model of adapter, so a storage port may hide a lost rail",
            format!("check that every adapter is on the bus, and {MAP_REMEDY}"),
        )
    } else {
        Finding::pass("enough ports are up; map them in `network.ports` to check each")
    };
    finding
        .expected(format!("{wanted} at {rate}"))
        .observed(format!("{} at {rate}", fit_ports.len()))
}

/// The size of the largest set of these ports whose adapters have one board id.
fn most_on_one_model(ports: &[&Port]) -> usize {
    let like_ports = |port: &&Port| {
        let others = ports.iter();
        others
            .filter(|other| other.board_id == port.board_id)
            .count()
    };
    ports.iter().map(like_ports).max().unwrap_or(0)
}
