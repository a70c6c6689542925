//! Finds the label that is printed on the chassis beside a host's network port.
//!
//! The baseline gives labels by a port's name, and the platform by its PCI address. The driver
//! numbers the adapters that it finds, so a host that boots without one gives each later adapter
//! the name of its neighbour. Only the address can then be trusted.

use super::wire::Wire;
use crate::checks::observed::Observed;
use crate::config::device::Device;
use crate::config::ports::Network;
use crate::facts::host::network::HostNetwork;
use crate::platform::Platform;
use crate::run::Run;

/// Gives each wire its label, and marks those whose name is in doubt.
pub fn label_ports(run: &Run, device: &Device, observed: &Observed, wires: &mut [Wire]) {
    let port_map = &run.baseline_or_empty(device).network;
    let platform = observed.platform_in_tests(run, device);
    let host = observed.host().ok();
    let network = host.and_then(|host| host.network.as_ref().ok());
    let has_lost_an_adapter = network.is_some_and(|network| lacks_last_adapter(network, port_map));

    for wire in wires {
        wire.may_be_renamed = has_lost_an_adapter && adapter_number(&wire.port).is_some();
        let by_name = label_in_baseline(port_map, network, wire).filter(|_| !wire.may_be_renamed);
        let by_address = || label_in_platform(platform?, network?, wire);
        wire.chassis_label = by_name.or_else(by_address);
    }
}

fn label_in_baseline(
    port_map: &Network,
    network: Option<&HostNetwork>,
    wire: &Wire,
) -> Option<String> {
    let port = network.and_then(|network| network.port(&wire.port));
    let interface = port.and_then(|port| port.interface.as_deref());
    let is_its_label = |label: &&String| {
        let name = port_map.port_named(label);
        let name = name.strip_suffix(":1").unwrap_or(name);
        name.eq_ignore_ascii_case(&wire.port) || Some(name) == interface
    };
    port_map.labels.keys().find(is_its_label).cloned()
}

fn label_in_platform(platform: &Platform, network: &HostNetwork, wire: &Wire) -> Option<String> {
    let address = network.port(&wire.port)?.address?;
    // All the ports of one RDMA device share its address, so it tells only of the first.
    if wire.port.contains(':') {
        return None;
    }
    let mut labels = platform.port_labels.iter();
    let (_, label) = labels.find(|(written, _)| written.parse() == Ok(address))?;
    Some(label.clone())
}

/// Whether the port map or its labels name an adapter whose number is beyond the host's last.
///
/// A gap in the middle shows instead that an adapter was lost after the names had been given.
fn lacks_last_adapter(network: &HostNetwork, port_map: &Network) -> bool {
    let present = network.ports.iter().map(|port| &port.name);
    let mapped = port_map.ports.keys().chain(port_map.labels.values());
    let last_present = present.filter_map(|name| adapter_number(name)).max();
    let last_mapped = mapped.filter_map(|name| adapter_number(name)).max();
    last_mapped > last_present
}

/// The number in a name that the driver gives in order of discovery, such as `mlx5_3`.
fn adapter_number(port: &str) -> Option<u32> {
    let device = port.split(':').next()?;
    let mut prefixes = ["mlx5_", "mlx4_", "bnxt_re", "ionic_", "irdma"].into_iter();
    prefixes.find_map(|prefix| device.strip_prefix(prefix)?.parse().ok())
}
