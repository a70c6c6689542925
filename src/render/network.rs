//! A rack's network profile, with one node's addresses filled in.

use std::net::Ipv4Addr;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::missing;
use crate::config::device::Device;
use crate::config::provision::network::{Interface, Kind, Profile, Subnet};
use crate::config::provision::word::Port;

pub struct Network {
    pub subnet: Subnet,
    /// What DHCP gives it, and the host then keeps.
    pub address: Ipv4Addr,
    pub profile: Profile,
    interfaces: IndexMap<Port, Interface>,
    /// The interface that has `address`.
    main: Port,
    pub addresses: IndexMap<Port, (Ipv4Addr, Subnet)>,
}

impl Network {
    pub fn of(device: &Device) -> Result<Self, String> {
        let profile = device.provision.network.clone();
        let subnet = profile
            .subnet
            .ok_or_else(|| missing("provision.network.subnet", "the subnet that it boots on"))?;
        let mut interfaces = (*profile.interfaces).clone().unwrap_or_default();
        if interfaces.values().all(|it| it.kind != Kind::Boot) {
            interfaces
                .entry("boot0".to_owned().try_into()?)
                .or_default();
        }
        check(&interfaces).map_err(|why| format!("in `provision.network.interfaces`, {why}"))?;
        let carrier = interfaces.iter().find(|(_, it)| it.subnet == Some(subnet));
        let carrier = carrier.or(interfaces.iter().find(|(name, it)| {
            it.kind == Kind::Boot && it.subnet.is_none() && bond_of(&interfaces, name).is_none()
        }));
        let no_carrier = || format!("no interface is on {}; give one that `subnet`", subnet.0);
        let main = carrier.ok_or_else(no_carrier)?.0.clone();
        let own = |port: &Port| {
            device
                .addresses
                .iter()
                .find(|(name, _)| name == port)
                .map(|(_, address)| *address)
        };
        let address = own(&main).or_else(|| device.ssh.as_ref()?.address.host.parse().ok());
        let key = format!("provision.addresses.{main}");
        let address = address
            .ok_or_else(|| missing(&key, "its IPv4 address there, or as its `ssh.address`"))?;

        let mut addresses = IndexMap::new();
        for (name, it) in &interfaces {
            let Some(there) = it.subnet.or((*name == main).then_some(subnet)) else {
                continue;
            };
            // A node has the same number on every subnet, unless it is given another.
            let number = u32::from(address & subnet.0.hostmask());
            let usual = if *name == main {
                address
            } else {
                u32::from(there.0.network()).saturating_add(number).into()
            };
            let address = own(name).unwrap_or(usual);
            if !there.has_host(address) {
                return Err(format!(
                    "{address} is no host's address in {}; correct it, or give `provision.addresses.{name}`",
                    there.0
                ));
            }
            addresses.insert(name.clone(), (address, there));
        }
        if let Some((name, _)) = device
            .addresses
            .iter()
            .find(|(name, _)| !addresses.contains_key(name))
        {
            return Err(format!(
                "`provision.addresses.{name}` is for no interface with a `subnet`; correct its name"
            ));
        }
        match profile.gateway.filter(|gateway| !subnet.has_host(*gateway)) {
            Some(gateway) => Err(format!(
                "`provision.network.gateway` {gateway} is not in {}; correct one",
                subnet.0
            )),
            None => Ok(Self {
                subnet,
                address,
                profile,
                interfaces,
                main,
                addresses,
            }),
        }
    }

    pub fn context(&self) -> Value {
        let interface = |(name, it): (&Port, &Interface)| {
            let mut whole = json!({
                "name": name,
                "mtu": it.mtu,
                "address": self.addresses.get(name).map(|(address, subnet)| format!("{address}/{}", subnet.0.prefix_len())),
                "is_main": *name == self.main,
                "bond": bond_of(&self.interfaces, name),
                "pci": null,
            });
            json!(it.kind)
                .as_object()
                .into_iter()
                .flatten()
                .for_each(|(key, value)| whole[key] = value.clone());
            whole
        };
        let interfaces: Vec<Value> = self.interfaces.iter().map(interface).collect();
        let kinds = [
            ("ethernets", &["boot", "ethernet", "infiniband"][..]),
            ("bonds", &["bond"]),
            ("vlans", &["vlan"]),
        ];
        let sections = kinds.into_iter().filter_map(|(name, kinds)| {
            let own: Vec<_> = interfaces
                .iter()
                .filter(|it| kinds.iter().any(|kind| it["kind"] == *kind))
                .collect();
            (!own.is_empty()).then(|| json!({"name": name, "interfaces": own}))
        });
        json!({
            "network": self.subnet.0.network(),
            "prefix": self.subnet.0.prefix_len(),
            "netmask": self.subnet.0.netmask(),
            "gateway": *self.profile.gateway,
            "dns": *self.profile.dns,
            "domain": *self.profile.domain,
            "sections": sections.collect::<Value>(),
            "interfaces": interfaces,
        })
    }
}

fn bonds_of<'a>(
    interfaces: &'a IndexMap<Port, Interface>,
    port: &Port,
) -> impl Iterator<Item = &'a Port> {
    let has_it = move |it: &Interface| matches!(&it.kind, Kind::Bond { members, .. } if members.contains(port));
    interfaces
        .iter()
        .filter(move |(_, it)| has_it(it))
        .map(|(name, _)| name)
}

fn bond_of<'a>(interfaces: &'a IndexMap<Port, Interface>, port: &Port) -> Option<&'a Port> {
    bonds_of(interfaces, port).next()
}

fn check(interfaces: &IndexMap<Port, Interface>) -> Result<(), String> {
    let kind_of = |name: &Port| interfaces.get(name).map(|it| &it.kind);
    let pci_of = |kind: &Kind| match kind {
        Kind::Ethernet { pci } | Kind::Infiniband { pci, .. } => pci.clone(),
        Kind::Boot => Some("boot".into()),
        _ => None,
    };
    for (index, (name, it)) in interfaces.iter().enumerate() {
        let is_twin = |other: &Interface| {
            pci_of(&it.kind).is_some() && pci_of(&other.kind) == pci_of(&it.kind)
        };
        if let Some((twin, _)) = interfaces
            .iter()
            .take(index)
            .find(|(_, other)| is_twin(other))
        {
            return Err(format!("{twin} and {name} are the same port; keep one"));
        }
        if bonds_of(interfaces, name).count() + usize::from(it.subnet.is_some()) > 1 {
            return Err(format!(
                "{name} is in a bond, so it may have no `subnet` and be in no other"
            ));
        }
        let is_a_port =
            |name: &Port| matches!(kind_of(name), Some(Kind::Boot | Kind::Ethernet { .. }));
        let unfit = match &it.kind {
            Kind::Bond { members, .. } => members.iter().find(|member| !is_a_port(member)),
            Kind::Vlan { parent, .. } => Some(parent)
                .filter(|it| !is_a_port(it) && !matches!(kind_of(it), Some(Kind::Bond { .. }))),
            _ => None,
        };
        if let Some(unfit) = unfit {
            return Err(format!(
                "{name} is built on {unfit}, which is not listed as Ethernet; add it, or correct its name"
            ));
        }
        if let Kind::Vlan { parent, .. } = &it.kind
            && it.mtu
                > interfaces
                    .get(parent)
                    .and_then(|below| below.mtu)
                    .or(Some(1500))
        {
            return Err(format!(
                "{name} has a larger `mtu` than {parent}, which carries it; raise that of {parent}"
            ));
        }
    }
    Ok(())
}
