//! Builds one host's wires from its facts, its baseline's port map and the cabling plan.

use super::labels::label_ports;
use super::wire::Wire;
use crate::checks::observed::Observed;
use crate::config::cabling::{Link, LinkEnd};
use crate::config::device::Device;
use crate::config::ports::{LinkLayer, Network, PortUse};
use crate::facts::host::HostFacts;
use crate::facts::host::neighbours::Neighbour;
use crate::facts::host::network::Port;
use crate::model::name::Role;
use crate::model::reading::{Cause, Reading, Unread};
use crate::run::Run;

/// How cabling plans begin the name of a BMC's port.
const BMC_PORT_PREFIXES: [&str; 5] = ["bmc", "ipmi", "idrac", "ilo", "xcc"];

/// One cable of the cabling plan, seen from one of its ends.
#[derive(Clone)]
pub struct PlannedLink {
    /// The end from which the cable is seen.
    pub near: LinkEnd,
    /// The other end.
    pub far: LinkEnd,
    /// The link's speed in Gb/s, if the plan gives one.
    pub speed: Option<f64>,
    /// What is written on the cable.
    pub id: Option<String>,
}

impl PlannedLink {
    /// `None` for a BMC's cable, which no host can see.
    pub fn of((near, far, link): (&LinkEnd, &LinkEnd, &Link)) -> Option<Self> {
        let port = near.port.to_lowercase();
        let mut prefixes = BMC_PORT_PREFIXES.iter();
        if prefixes.any(|prefix| port.starts_with(prefix)) {
            return None;
        }
        Some(Self {
            near: near.clone(),
            far: far.clone(),
            speed: link.speed,
            id: link.id.clone(),
        })
    }
}

/// Builds the wires that the `cabling` checks judge. Only compute hosts have any.
pub fn trace_device(run: &Run, device: &Device, observed: &Observed) -> Vec<Wire> {
    if device.role != Role::Compute {
        return Vec::new();
    }
    let port_map = &run.baseline_or_empty(device).network;
    let mut wires = trace_wires(&observed.host(), port_map, &planned_links(run, device));
    label_ports(run, device, observed, &mut wires);
    wires
}

/// Builds a wire for every port that a finding may name, to say where that port is.
pub fn trace_every_port(run: &Run, device: &Device, observed: &Observed) -> Vec<Wire> {
    let host = observed.host();
    let network = host
        .as_ref()
        .ok()
        .and_then(|host| host.network.as_ref().ok());
    let own_map = &run.baseline_or_empty(device).network;
    let mut port_map = Network {
        ports: own_map.ports.clone(),
        labels: own_map.labels.clone(),
        ..Network::default()
    };

    // Without mapped rails, the tests use the platform's.
    let is_rail = |usage: &PortUse| matches!(usage, PortUse::Rail(_));
    if !port_map.ports.values().any(is_rail)
        && let Some(platform) = observed.platform_in_tests(run, device)
        && let Some(rails) = &platform.rails
        && let Some(network) = network
        && rails
            .ports
            .iter()
            .all(|name| network.data_port(name).is_some())
    {
        for (number, name) in (0..).zip(&rails.ports) {
            port_map.ports.insert(name.clone(), PortUse::Rail(number));
        }
    }

    let mut wires = trace_wires(&host, &port_map, &planned_links(run, device));
    for port in network.iter().flat_map(|network| &network.ports) {
        let wire = unplanned_wire(&host, &port_map, &port.name);
        // A host may have hundreds of virtual interfaces, which have no neighbour and no label.
        let is_labelled = own_map.labels.values().any(|name| *name == port.name);
        let is_cabled = port.rdma || is_labelled || wire.far_end().is_some();
        if is_cabled && !wires.iter().any(|listed| listed.port == wire.port) {
            wires.push(wire);
        }
    }
    label_ports(run, device, observed, &mut wires);
    wires
}

fn planned_links(run: &Run, device: &Device) -> Vec<PlannedLink> {
    let plans = run.cabling.iter();
    let links = plans.flat_map(|plan| plan.links_from(device.name.as_str()));
    links.filter_map(PlannedLink::of).collect()
}

/// Gives a wire for each port that the baseline maps, and then for any other that the plan has.
fn trace_wires(
    host: &Reading<&HostFacts>,
    port_map: &Network,
    planned_links: &[PlannedLink],
) -> Vec<Wire> {
    let mut wires: Vec<Wire> = Vec::new();
    for (name, ..) in port_map.used() {
        let wire = unplanned_wire(host, port_map, name);
        if !wires.iter().any(|listed| listed.port == wire.port) {
            wires.push(wire);
        }
    }
    for link in planned_links {
        let name = port_map.port_named(&link.near.port);
        add_planned_link(&mut wires, unplanned_wire(host, port_map, name), link);
    }
    wires
}

/// Records `link` on the wire for its port. `new_wire` is for that port, and is added if needed.
fn add_planned_link(wires: &mut Vec<Wire>, mut new_wire: Wire, link: &PlannedLink) {
    if let Some(listed) = wires.iter_mut().find(|wire| wire.port == new_wire.port) {
        if listed.planned.as_ref().is_none_or(|end| *end == link.far) {
            listed.planned = Some(link.far.clone());
            listed.planned_speed = link.speed;
            listed.cable = link.id.clone().or(listed.cable.take());
            return;
        }
        // The plan gives this port two different ends. They cannot both hold, so each is judged on
        // a wire of its own. Only the first counts as the rail.
        new_wire.rail = None;
    }
    new_wire.planned = Some(link.far.clone());
    new_wire.planned_speed = link.speed;
    new_wire.cable = link.id.clone();
    wires.push(new_wire);
}

/// Describes the port called `name` from the host's facts and the baseline, without the plan.
fn unplanned_wire(host: &Reading<&HostFacts>, port_map: &Network, name: &str) -> Wire {
    let port = host.clone().and_then(|host| find_port(host, name));
    let port_name = port.as_ref().map_or(name, |port| &port.name);

    let mapping = port_map.used().find(|(mapped, ..)| *mapped == name);
    let rail = match mapping {
        Some((_, PortUse::Rail(number), _)) => Some(number),
        _ => None,
    };
    let label = match rail {
        Some(number) => format!("rail {number}"),
        None => port_name.into(),
    };
    Wire {
        port: port_name.into(),
        label,
        rail,
        rate: port.as_ref().ok().and_then(|port| port.rate),
        neighbours: port.and_then(|port| neighbours_of(host.as_ref()?, port)),
        pinned_rate: mapping.and_then(|(.., spec)| *spec.rate),
        planned: None,
        planned_speed: None,
        cable: None,
        chassis_label: None,
        may_be_renamed: false,
    }
}

/// What a host sees at the other end of the cable in the port called `name`, if anything.
pub fn neighbour_of(host: &HostFacts, name: &str) -> Option<Neighbour> {
    let neighbours = neighbours_of(host, find_port(host, name).ok()?).ok()?;
    neighbours.into_iter().next()
}

/// Finds a port by the name of its RDMA device or of its interface, ignoring case.
fn find_port<'a>(host: &'a HostFacts, name: &str) -> Reading<&'a Port> {
    // The host lists an adapter's first port, `mlx5_0:1`, as `mlx5_0`.
    let name = match name.strip_suffix(":1") {
        Some(adapter) if name.starts_with("mlx") => adapter,
        _ => name,
    };
    let is_wanted = |candidate: &String| candidate.eq_ignore_ascii_case(name);
    for port in &host.network.as_ref()?.ports {
        if is_wanted(&port.name) || port.interface.as_ref().is_some_and(is_wanted) {
            return Ok(port);
        }
    }
    Err(Unread::new("the host has no such port")
        .because(Cause::Port)
        .remedy("give the plan's name for the port in the baseline's `network.labels`"))
}

/// What the host sees at the other end of a port's cable. The list is empty if there is no link.
fn neighbours_of(host: &HostFacts, port: &Port) -> Reading<Vec<Neighbour>> {
    // An InfiniBand port that waits for a subnet manager is not up, but does have a link.
    let has_link = port.is_up() || port.physical_state.as_deref() == Some("LinkUp");
    if !has_link {
        return Ok(Vec::new());
    }

    let is_infiniband = port.rdma && port.link == Some(LinkLayer::Infiniband);
    let neighbours = if is_infiniband {
        host.ib_neighbours.as_ref()?.get(&port.name)
    } else {
        let interface = port.interface.as_ref().unwrap_or(&port.name);
        host.lldp.as_ref()?.get(interface)
    };
    if let Some(neighbours) = neighbours
        && !neighbours.is_empty()
    {
        return Ok(neighbours.clone());
    }

    let remedy = if is_infiniband {
        "run iblinkinfo on the host to see why"
    } else {
        "turn LLDP on at the switch, and give lldpd a minute"
    };
    Err(Unread::new("the port is up, and nothing at its other end says what it is").remedy(remedy))
}
