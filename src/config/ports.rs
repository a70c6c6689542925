//! The `network` section of a baseline: what each of a host's ports is for, and what it must be.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::pin::Pin;
use super::yaml::{Optional, OptionalNumber};
use crate::model::units::Gbps;

/// The host's network ports. `ports` gives each port a use, and `rail`, `storage` and `management`
/// say what the ports with that use must be.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// The use of each port, by RDMA device (`mlx5_0`, or `mlx5_0:2` for a second port) or by
    /// interface (`eth0`).
    pub ports: IndexMap<String, PortUse>,
    /// The label on the chassis of each port, with the port's name in `ports`. Findings show these
    /// labels, and a cabling plan may use them.
    pub labels: IndexMap<String, String>,
    /// What the ports of the GPU fabric must be.
    pub rail: PortSpec,
    /// What the storage ports must be.
    pub storage: PortSpec,
    /// What the management ports must be.
    pub management: PortSpec,
    /// The bonds that must exist, each with its member interfaces.
    pub bonds: IndexMap<String, Vec<String>>,
}

impl Network {
    /// The host's own name for the port that a cabling plan calls `label`.
    ///
    /// The label may be a key of `labels`, a rail such as `Rail-3`, or the host's name for the port
    /// in any letter case. A label that is none of these is returned as it is.
    pub fn port_named<'a>(&'a self, label: &'a str) -> &'a str {
        let translation = self
            .labels
            .iter()
            .find(|(plan_name, _)| plan_name.eq_ignore_ascii_case(label));
        let wanted = match translation {
            Some((_, host_name)) => host_name,
            None => label,
        };
        let wanted_rail = parse_rail_label(wanted);
        for (name, port_use) in &self.ports {
            if Some(*port_use) == wanted_rail || name.eq_ignore_ascii_case(wanted) {
                return name;
            }
        }
        wanted
    }

    /// The ports that must be up: each one's name, its use, and what that use requires.
    pub fn used(&self) -> impl Iterator<Item = (&str, PortUse, &PortSpec)> {
        self.ports.iter().filter_map(|(name, &port_use)| {
            let spec = match port_use {
                PortUse::Rail(_) => &self.rail,
                PortUse::Storage => &self.storage,
                PortUse::Management => &self.management,
                PortUse::Unused => return None,
            };
            Some((name.as_str(), port_use, spec))
        })
    }
}

/// Reads a label such as `Rail-3` or `rail_3` as the use `rail 3`.
fn parse_rail_label(label: &str) -> Option<PortUse> {
    let normalised = label.to_lowercase().replace(['-', '_'], " ");
    match PortUse::try_from(normalised) {
        Ok(rail @ PortUse::Rail(_)) => Some(rail),
        _ => None,
    }
}

/// What every port with one use must be.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PortSpec {
    /// The link layer: `infiniband` or `ethernet`.
    pub link: Optional<LinkLayer>,
    /// The link's rate with its unit, such as `400 Gb/s`.
    pub rate: Optional<Gbps>,
    /// The adapter's firmware version: exact text, a glob, a bound, or a list of those.
    pub firmware: Optional<Pin>,
    /// The MTU, in bytes.
    pub mtu: OptionalNumber<u32>,
    /// For RoCE, the priorities that have priority flow control.
    pub pfc: Optional<Vec<u8>>,
    /// For RoCE, the priorities that have explicit congestion notification.
    pub ecn: Optional<Vec<u8>>,
    /// For RoCE, the DSCP value that marks its traffic.
    pub dscp: OptionalNumber<u8>,
}

impl PortSpec {
    /// The traffic class that carries the pinned `dscp` on RoCE, and marks packets as ECN-capable.
    pub fn traffic_class(&self) -> Option<u8> {
        const ECN_CAPABLE: u8 = 0b10;
        if *self.link == Some(LinkLayer::Infiniband) {
            return None;
        }
        // The DSCP is the upper six bits.
        Some((*self.dscp)?.checked_mul(4)? | ECN_CAPABLE)
    }

    /// Whether it pins any of RoCE's own settings.
    pub fn pins_roce(&self) -> bool {
        self.pfc.is_some() || self.ecn.is_some() || self.dscp.is_some()
    }
}

/// The link layer of a port. RoCE counts as Ethernet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LinkLayer {
    #[serde(alias = "InfiniBand")]
    Infiniband,
    #[serde(alias = "Ethernet", alias = "roce")]
    Ethernet,
}

impl fmt::Display for LinkLayer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Infiniband => "InfiniBand",
            Self::Ethernet => "Ethernet",
        })
    }
}

/// What a port is for: `rail N`, `storage`, `management` or `unused`. A rail is one plane of the
/// GPU fabric, which joins the same-numbered port of every node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub enum PortUse {
    Rail(u16),
    Storage,
    Management,
    Unused,
}

impl TryFrom<String> for PortUse {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let text = text.trim();
        if let Some(number) = text.strip_prefix("rail")
            && let Ok(number) = number.trim().parse()
        {
            return Ok(Self::Rail(number));
        }
        match text {
            "storage" => Ok(Self::Storage),
            "management" => Ok(Self::Management),
            "unused" => Ok(Self::Unused),
            _ => Err(format!(
                "`{text}` is not a use for a port; write `rail N`, `storage`, `management` or \
                 `unused`"
            )),
        }
    }
}

impl fmt::Display for PortUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Rail(number) => write!(f, "rail {number}"),
            Self::Storage => f.write_str("storage"),
            Self::Management => f.write_str("management"),
            Self::Unused => f.write_str("unused"),
        }
    }
}
