//! Looks for settings that are valid for each node alone, but not for several nodes together.

use std::collections::HashMap;
use std::net::Ipv4Addr;

use super::network::NodeNetwork;
use super::node::NodeInstall;
use crate::config::device::Device;
use crate::config::provision::network::Subnet;
use crate::model::mac::Mac;
use crate::model::name::Name;

const AGREE_OR_SEPARATE: &str = "make them agree, or install them with separate commands";

/// The names of the devices that have each address.
type AddressOwners<'a> = HashMap<Ipv4Addr, Vec<&'a Name>>;

/// Checks that one boot server and one DHCP server can serve all of `nodes`, and that no node would
/// take the MAC or the IP address of anything else. `inventory` has every device, including those
/// that are not being installed.
pub fn check_conflicts(nodes: &[NodeInstall], inventory: &[Device]) -> Result<(), String> {
    let address_owners = address_owners(inventory);
    let mut mac_owners: HashMap<Mac, &Name> = inventory
        .iter()
        .filter_map(|device| Some((device.mac?, &device.name)))
        .collect();
    let mut first_on_subnet: HashMap<Subnet, &NodeInstall> = HashMap::new();

    for node in nodes {
        require_same_boot_server(&nodes[0], node)?;
        let neighbour = first_on_subnet.entry(node.network.subnet).or_insert(node);
        require_same_dhcp_options(neighbour, node)?;
        // A node's MAC may have come from its BMC, and so may not be in the inventory.
        if let Some(owner) = mac_owners.insert(node.mac, &node.name)
            && *owner != node.name
        {
            return Err(format!(
                "{owner} and {} both have the MAC {}; give each its own `mac`",
                node.name, node.mac
            ));
        }
        require_unique_addresses(node, &address_owners)?;
    }
    Ok(())
}

/// Collects each device's SSH address, and the addresses that an install would give it.
fn address_owners(inventory: &[Device]) -> AddressOwners<'_> {
    let mut owners = AddressOwners::new();
    for device in inventory {
        // A device with no valid network profile, such as a switch, gets no addresses from one.
        if let Ok(network) = NodeNetwork::for_device(device) {
            for address in network.addresses.values() {
                owners.entry(address.ip).or_default().push(&device.name);
            }
        }
        if let Some(ssh) = &device.ssh
            && let Ok(address) = ssh.address.host.parse()
        {
            owners.entry(address).or_default().push(&device.name);
        }
    }
    owners
}

fn require_same_boot_server(first: &NodeInstall, node: &NodeInstall) -> Result<(), String> {
    if node.server != first.server || node.loader() != first.loader() {
        return Err(format!(
            "{} and {} differ in `provision.server` or `provision.loader`; {AGREE_OR_SEPARATE}",
            first.name, node.name
        ));
    }
    Ok(())
}

/// DHCP gives one gateway and one list of DNS servers to a whole subnet.
fn require_same_dhcp_options(neighbour: &NodeInstall, node: &NodeInstall) -> Result<(), String> {
    let theirs = &neighbour.network.profile;
    let ours = &node.network.profile;
    if *theirs.gateway != *ours.gateway || *theirs.dns != *ours.dns {
        return Err(format!(
            "{} and {} share a subnet, and differ in its `gateway` or `dns`; {AGREE_OR_SEPARATE}",
            neighbour.name, node.name
        ));
    }
    Ok(())
}

fn require_unique_addresses(node: &NodeInstall, owners: &AddressOwners<'_>) -> Result<(), String> {
    for address in node.network.addresses.values() {
        if let Some(owner) = other_owner(address.ip, node, owners) {
            return Err(format!(
                "{} and {owner} would both have {}; give each its own",
                node.name, address.ip
            ));
        }
    }
    Ok(())
}

/// Whatever has this address besides the node: another device, the boot server or the gateway.
fn other_owner<'a>(
    address: Ipv4Addr,
    node: &NodeInstall,
    owners: &AddressOwners<'a>,
) -> Option<&'a str> {
    if let Some(devices) = owners.get(&address)
        && let Some(device) = devices.iter().find(|name| ***name != node.name)
    {
        return Some(device.as_str());
    }
    if address == *node.server.ip() {
        return Some("the boot server");
    }
    if *node.network.profile.gateway == Some(address) {
        return Some("the gateway");
    }
    None
}
