//! A rack's network profile: the names of its hosts' interfaces, and what is built on them.

use std::net::Ipv4Addr;

use indexmap::IndexMap;
use ipnet::Ipv4Net;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::word::{Host, Port};
use crate::config::yaml::{Optional, Switch, Whole};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The one that nodes boot on.
    pub subnet: Optional<Subnet>,
    pub gateway: Optional<Ipv4Addr>,
    pub dns: Optional<Vec<Ipv4Addr>>,
    pub domain: Optional<Host>,
    pub interfaces: Optional<IndexMap<Port, Interface>>,
}

impl Profile {
    pub(super) fn over(self, farther: &Self) -> Self {
        Self {
            subnet: self.subnet.over(&farther.subnet),
            gateway: self.gateway.over(&farther.gateway),
            dns: self.dns.over(&farther.dns),
            domain: self.domain.over(&farther.domain),
            interfaces: self.interfaces.over(&farther.interfaces),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Subnet(pub Ipv4Net);

impl TryFrom<String> for Subnet {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let subnet = text
            .parse()
            .ok()
            .filter(|net: &Ipv4Net| *net == net.trunc() && net.prefix_len() <= 30);
        subnet
            .map(Self)
            .ok_or_else(|| "write an IPv4 subnet, as in 192.0.2.0/24".into())
    }
}

impl Subnet {
    pub fn has_host(self, address: Ipv4Addr) -> bool {
        self.0.contains(&address) && ![self.0.network(), self.0.broadcast()].contains(&address)
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(try_from = "Written")]
#[schemars(with = "Written")]
pub struct Interface {
    pub kind: Kind,
    pub mtu: Option<u16>,
    pub subnet: Option<Subnet>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Kind {
    /// The port with the device's MAC.
    #[default]
    Boot,
    /// With no `pci`, the OS knows it by this name already.
    Ethernet {
        pci: Option<String>,
    },
    Infiniband {
        pci: Option<String>,
        mode: Ipoib,
    },
    Bond {
        members: Vec<Port>,
        mode: BondMode,
    },
    Vlan {
        id: u16,
        parent: Port,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Ipoib {
    Datagram,
    Connected,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum BondMode {
    #[serde(rename = "802.3ad", alias = "lacp")]
    Lacp,
    ActiveBackup,
    BalanceXor,
    BalanceRr,
    BalanceTlb,
    BalanceAlb,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct Written {
    boot: Optional<Switch>,
    pci: Optional<String>,
    ipoib: Optional<Ipoib>,
    bond: Optional<Vec<Port>>,
    mode: Optional<BondMode>,
    vlan: Whole<u16>,
    parent: Optional<Port>,
    mtu: Whole<u16>,
    subnet: Optional<Subnet>,
}

impl TryFrom<Written> for Interface {
    type Error = String;

    fn try_from(it: Written) -> Result<Self, String> {
        let pci = it.pci.as_deref().map(pci_address).transpose()?;
        let is_boot = it.boot.is_some_and(|boot| boot.0);
        let kind = match (
            is_boot,
            (pci, *it.ipoib),
            ((*it.bond).clone(), *it.mode),
            (*it.vlan, (*it.parent).clone()),
        ) {
            (true, (None, None), (None, None), (None, None)) => Kind::Boot,
            (false, (pci, None), (None, None), (None, None)) => Kind::Ethernet { pci },
            (false, (pci, Some(mode)), (None, None), (None, None)) => {
                Kind::Infiniband { pci, mode }
            }
            (false, (None, None), (Some(members), Some(mode)), (None, None))
                if !members.is_empty() =>
            {
                Kind::Bond { members, mode }
            }
            (false, (None, None), (None, None), (Some(id @ 1..=4094), Some(parent))) => {
                Kind::Vlan { id, parent }
            }
            _ => {
                return Err("an interface is one of: `boot: true`; a port, with `pci` or `ipoib`; `bond` with its \
                            `mode`; or `vlan`, from 1 to 4094, with its `parent`"
                    .into());
            }
        };
        match *it.mtu {
            Some(mtu @ ..576) => Err(format!(
                "an MTU of {mtu} is too small; the usual ones are 1500 and 9000"
            )),
            mtu => Ok(Self {
                kind,
                mtu,
                subnet: *it.subnet,
            }),
        }
    }
}

/// As sysfs spells it.
fn pci_address(text: &str) -> Result<String, String> {
    let whole = if text.len() == 7 {
        format!("0000:{text}")
    } else {
        text.into()
    }
    .to_lowercase();
    let shape: String = whole
        .chars()
        .map(|c| if c.is_ascii_hexdigit() { '0' } else { c })
        .collect();
    (shape == "0000:00:00.0")
        .then_some(whole)
        .ok_or_else(|| "write `pci` as lspci does, as in \"0000:29:00.0\"".into())
}
