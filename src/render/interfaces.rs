//! Checks that the interfaces of a network profile fit together.

use indexmap::IndexMap;

use crate::config::provision::network::{Interface, InterfaceKind};
use crate::config::provision::word::InterfaceName;

/// The MTU of an Ethernet interface that is given none.
const DEFAULT_MTU: u16 = 1500;

/// A host's interfaces by name, in the order of the profile.
pub(super) type Interfaces = IndexMap<InterfaceName, Interface>;

/// The bonds that list an interface among their members. In a valid profile there is at most one.
pub(super) fn bonds_containing<'a>(
    interfaces: &'a Interfaces,
    member: &InterfaceName,
) -> Vec<&'a InterfaceName> {
    let mut bonds = Vec::new();
    for (name, interface) in interfaces {
        if let InterfaceKind::Bond { members, .. } = &interface.kind
            && members.contains(member)
        {
            bonds.push(name);
        }
    }
    bonds
}

/// Finds the first interface that conflicts with another, or that is built on something unsuitable.
pub(super) fn validate(interfaces: &Interfaces) -> Result<(), String> {
    for (index, (name, interface)) in interfaces.iter().enumerate() {
        for (earlier_name, earlier) in interfaces.iter().take(index) {
            if is_same_port(earlier, interface) {
                return Err(format!(
                    "{earlier_name} and {name} are the same port; keep one"
                ));
            }
        }
        let bond_count = bonds_containing(interfaces, name).len();
        if bond_count > 1 || (bond_count == 1 && interface.subnet.is_some()) {
            return Err(format!(
                "{name} is in a bond, so it cannot have a `subnet` or be in a second bond"
            ));
        }
        match &interface.kind {
            InterfaceKind::Bond { members, .. } => validate_bond(name, members, interfaces)?,
            InterfaceKind::Vlan { parent, .. } => {
                validate_vlan(name, interface, parent, interfaces)?;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Whether two interfaces both claim to be the boot port, or have the same PCI address.
fn is_same_port(one: &Interface, other: &Interface) -> bool {
    if one.kind == InterfaceKind::Boot && other.kind == InterfaceKind::Boot {
        return true;
    }
    pci_address(one).is_some() && pci_address(one) == pci_address(other)
}

fn pci_address(interface: &Interface) -> Option<&str> {
    match &interface.kind {
        InterfaceKind::Ethernet { pci } | InterfaceKind::Infiniband { pci, .. } => pci.as_deref(),
        _ => None,
    }
}

fn is_ethernet_port(interface: &Interface) -> bool {
    matches!(
        interface.kind,
        InterfaceKind::Boot | InterfaceKind::Ethernet { .. }
    )
}

fn is_bond(interface: &Interface) -> bool {
    matches!(interface.kind, InterfaceKind::Bond { .. })
}

/// A bond's members must be Ethernet ports.
fn validate_bond(
    name: &InterfaceName,
    members: &[InterfaceName],
    interfaces: &Interfaces,
) -> Result<(), String> {
    for member in members {
        if !interfaces.get(member).is_some_and(is_ethernet_port) {
            return Err(not_on_ethernet(name, member));
        }
    }
    Ok(())
}

/// A VLAN's parent must be an Ethernet port or a bond, and must have room for the VLAN's packets.
fn validate_vlan(
    name: &InterfaceName,
    vlan: &Interface,
    parent_name: &InterfaceName,
    interfaces: &Interfaces,
) -> Result<(), String> {
    let parent = match interfaces.get(parent_name) {
        Some(parent) if is_ethernet_port(parent) || is_bond(parent) => parent,
        _ => return Err(not_on_ethernet(name, parent_name)),
    };
    let parent_mtu = parent.mtu.unwrap_or(DEFAULT_MTU);
    if vlan.mtu.is_some_and(|mtu| mtu > parent_mtu) {
        return Err(format!(
            "{name} has a larger `mtu` than {parent_name}, which carries it; raise that of \
             {parent_name}"
        ));
    }
    Ok(())
}

fn not_on_ethernet(name: &InterfaceName, base: &InterfaceName) -> String {
    format!(
        "{name} is built on {base}, which is not listed as Ethernet; add it, or correct its name"
    )
}
