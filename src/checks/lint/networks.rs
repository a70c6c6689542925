//! Finds subnets that overlap, and BMCs that are on the same network as hosts.

use std::net::Ipv4Addr;

use indexmap::{IndexMap, IndexSet};
use ipnet::Ipv4Net;

use super::places::DevicePlaces;
use crate::config::access::Address;
use crate::config::device::Device;
use crate::config::import::Field;
use crate::config::lint_check::LintCheck;
use crate::config::problem::Problem;
use crate::model::name::Role;

/// The prefix length that is assumed for a host whose subnet the inventory does not give.
const ASSUMED_PREFIX_LENGTH: u8 = 24;

/// The networks that the hosts are on.
#[derive(Default)]
struct HostNetworks<'a> {
    /// The subnets under `provision.network`, each with the first device that gives it.
    declared: IndexMap<Ipv4Net, &'a Device>,
    /// The /24 around the SSH address of each compute device that declares no subnet.
    assumed: IndexSet<Ipv4Net>,
}

impl<'a> HostNetworks<'a> {
    fn of(devices: &'a [Device]) -> Self {
        let mut networks = Self::default();
        for device in devices {
            let network = &device.provision.network;
            let interfaces = network.interfaces.iter().flat_map(|all| all.values());
            let of_interfaces = interfaces.filter_map(|interface| interface.subnet.as_ref());
            for subnet in network.subnet.iter().chain(of_interfaces) {
                networks.declared.entry(subnet.0).or_insert(device);
            }

            if network.subnet.is_none()
                && device.role == Role::Compute
                && let Some(ssh) = &device.ssh
                && let Some(address) = network_address(&ssh.address)
            {
                networks.assumed.insert(assumed_subnet(address));
            }
        }
        networks
    }

    /// The hosts' network that holds this address. A declared one is preferred.
    fn containing(&self, address: Ipv4Addr) -> Option<Ipv4Net> {
        let mut declared = self.declared.keys();
        if let Some(subnet) = declared.find(|subnet| subnet.contains(&address)) {
            return Some(*subnet);
        }
        self.assumed.get(&assumed_subnet(address)).copied()
    }
}

/// The IPv4 address, unless this is a name, or a loopback address such as the simulator's.
fn network_address(address: &Address) -> Option<Ipv4Addr> {
    let address: Ipv4Addr = address.host.parse().ok()?;
    if address.is_loopback() {
        return None;
    }
    Some(address)
}

fn assumed_subnet(address: Ipv4Addr) -> Ipv4Net {
    Ipv4Net::new_assert(address, ASSUMED_PREFIX_LENGTH).trunc()
}

/// Lists the `overlap.network` problems of an inventory's devices.
pub fn network_problems(devices: &[Device], places: &DevicePlaces<'_>) -> Vec<Problem> {
    let networks = HostNetworks::of(devices);
    let mut problems = overlapping_subnets(&networks, places);
    problems.extend(bmcs_among_hosts(devices, &networks, places));
    problems
}

/// Reports each declared subnet that overlaps an earlier one.
fn overlapping_subnets(networks: &HostNetworks<'_>, places: &DevicePlaces<'_>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, (subnet, device)) in networks.declared.iter().enumerate() {
        let mut earlier = networks.declared.keys().take(index);
        let overlapping = earlier.find(|other| other.contains(subnet) || subnet.contains(*other));
        if let Some(other) = overlapping {
            let message = format!("the subnets {other} and {subnet} overlap; correct one");
            let place = places.of(device, Field::Rack);
            problems.push(place.fail(LintCheck::OverlappingNetworks, message));
        }
    }
    problems
}

/// Reports each network of hosts that has BMCs on it. It only warns if the network was assumed.
fn bmcs_among_hosts(
    devices: &[Device],
    networks: &HostNetworks<'_>,
    places: &DevicePlaces<'_>,
) -> Vec<Problem> {
    let mut devices_by_subnet: IndexMap<Ipv4Net, Vec<&Device>> = IndexMap::new();
    for device in devices {
        if let Some(bmc) = &device.bmc
            && let Some(address) = network_address(&bmc.address)
            && let Some(subnet) = networks.containing(address)
        {
            devices_by_subnet.entry(subnet).or_default().push(device);
        }
    }

    let mut problems = Vec::new();
    for (subnet, devices) in devices_by_subnet {
        let place = places.of(devices[0], Field::BmcAddress);
        let message = format!(
            "the management and data networks overlap: {subnet} has both hosts and these BMCs; \
             give the BMCs a network of their own"
        );
        let problem = if networks.declared.contains_key(&subnet) {
            place.fail(LintCheck::OverlappingNetworks, message)
        } else {
            place.warn(LintCheck::OverlappingNetworks, message)
        };
        problems.push(problem.for_devices(devices.iter().map(|device| &device.name)));
    }
    problems
}
