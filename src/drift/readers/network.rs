//! The values that drift reads from a host's network adapters, ports and bonds.

use crate::checks::link_counters::is_port_in_use;
use crate::config::baseline::Baseline;
use crate::config::ports::PortSpec;
use crate::drift::source::{DriftItem, DriftSource, LinkCounter};
use crate::facts::host::HostFacts;
use crate::facts::host::counters::{Counter, Counters};
use crate::facts::host::network::Port;
use crate::model::location::Part;
use crate::model::reading::Reading;

/// The firmware version behind each RDMA port.
pub fn firmware(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let network = host.network.as_ref()?;
    for port in network.ports.iter().filter(|port| port.rdma) {
        let pin = port_spec(port, baseline).and_then(|spec| spec.firmware.as_ref());
        let version = DriftItem::optional(port.firmware.as_ref()).with_pin(pin);
        source.add(&port.name, version.at(Part::Port(port.name.clone())));
    }
    Ok(())
}

/// The state of each RDMA port, each port in the baseline's port map, and each member of a bond.
///
/// Other interfaces are ignored, because containers add and remove them.
pub fn ports(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let network = host.network.as_ref()?;
    for port in &network.ports {
        let spec = port_spec(port, baseline);
        if port.rdma || spec.is_some() {
            add_port(port, spec, source);
        }
    }

    for (bond, members) in &network.bonds {
        for member in members {
            let state = member.up.map(|is_up| if is_up { "up" } else { "down" });
            let item = DriftItem::optional(state).expecting(Some("up"));
            source.add(
                format!("{} of {bond}", member.name),
                item.at(Part::Port(member.name.clone())),
            );
        }
    }
    Ok(())
}

fn add_port(port: &Port, spec: Option<&PortSpec>, source: &mut DriftSource) {
    let part = Part::Port(port.name.clone());
    let state = DriftItem::of(port_state(port)).expecting(spec.map(expected_state));
    source.add(&port.name, state.at(part.clone()));

    let link_layer = DriftItem::optional(port.link).expecting(spec.and_then(|spec| *spec.link));
    source.add(
        format!("{} link layer", port.name),
        link_layer.at(part.clone()),
    );

    let mtu = DriftItem::optional(port.mtu).expecting(spec.and_then(|spec| *spec.mtu));
    source.add(format!("{} MTU", port.name), mtu.at(part));
}

fn port_state(port: &Port) -> String {
    // A port that is down still shows a rate, which means nothing.
    if !port.is_up() {
        return "down".to_owned();
    }
    match port.rate {
        Some(rate) => format!("up at {rate}"),
        None => "up".to_owned(),
    }
}

/// The pattern that [`port_state`] should match.
fn expected_state(spec: &PortSpec) -> String {
    match *spec.rate {
        Some(rate) => format!("up at {rate}"),
        None => "up*".to_owned(),
    }
}

/// What the baseline asks of a port, if its port map uses the port.
fn port_spec<'a>(port: &Port, baseline: &'a Baseline) -> Option<&'a PortSpec> {
    for (name, _, spec) in baseline.network.used() {
        // A baseline may call an adapter's first port either `mlx5_0` or `mlx5_0:1`.
        if name.trim_end_matches(":1") == port.name {
            return Some(spec);
        }
    }
    None
}

/// The error counters of each network port and, on a host that has them, of each NVLink.
pub fn link_errors(host: &HostFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    add_counters(&host.port_counters, source, |counter, counters| {
        is_port_in_use(counter, counters, baseline)
    });
    if host.has_nvlinks() {
        add_counters(&host.nvlink_errors, source, |_, _| true);
    }
    Ok(())
}

fn add_counters(
    reading: &Reading<Counters>,
    source: &mut DriftSource,
    is_in_use: impl Fn(&Counter, &Counters) -> bool,
) {
    let counters = match reading {
        Ok(counters) => counters,
        Err(reason) => return source.add_gap(reason),
    };
    for (counter, count) in &counters.counts {
        let mut item = DriftItem::of(count).at(counter.part());
        item.link_counter = Some(LinkCounter {
            name: counter.name.clone(),
            is_in_use: is_in_use(counter, counters),
        });
        source.add(counter, item);
    }
}
