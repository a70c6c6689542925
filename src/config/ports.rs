//! The baseline's one map of network ports.

use std::fmt;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::pin::Pin;
use super::yaml::{Optional, Whole};
use crate::model::units::Gbps;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// By RDMA device (`mlx5_0`, or `mlx5_0:2` for a second port) or by interface (`eth0`).
    pub ports: IndexMap<String, PortUse>,
    /// What a cabling plan calls a port, with its name here.
    pub labels: IndexMap<String, String>,
    pub rail: PortSpec,
    pub storage: PortSpec,
    pub management: PortSpec,
    /// Each bond with its members.
    pub bonds: IndexMap<String, Vec<String>>,
}

impl Network {
    /// The host's name for what a cabling plan calls `label`: one of `labels`, a rail, or that name itself.
    pub fn port_named<'a>(&'a self, label: &'a str) -> &'a str {
        let given = self
            .labels
            .iter()
            .find(|(own, _)| own.eq_ignore_ascii_case(label));
        let label = given.map_or(label, |(_, name)| name);
        let rail = PortUse::try_from(label.to_lowercase().replace(['-', '_'], " "))
            .ok()
            .filter(|it| matches!(it, PortUse::Rail(_)));
        let mut mapped = self
            .ports
            .iter()
            .filter(|(name, usage)| Some(**usage) == rail || name.eq_ignore_ascii_case(label));
        mapped.next().map_or(label, |(name, _)| name)
    }

    /// The ports that must be up, each with what its use asks of it.
    pub fn used(&self) -> impl Iterator<Item = (&str, PortUse, &PortSpec)> {
        self.ports.iter().filter_map(|(name, &usage)| {
            let spec = match usage {
                PortUse::Rail(_) => &self.rail,
                PortUse::Storage => &self.storage,
                PortUse::Management => &self.management,
                PortUse::Unused => return None,
            };
            Some((name.as_str(), usage, spec))
        })
    }
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct PortSpec {
    pub link: Optional<LinkLayer>,
    pub rate: Optional<Gbps>,
    pub firmware: Optional<Pin>,
    pub mtu: Whole<u32>,
    /// For RoCE: the priorities that pause, those that heed congestion, and its traffic's mark.
    pub pfc: Optional<Vec<u8>>,
    pub ecn: Optional<Vec<u8>>,
    pub dscp: Whole<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, serde::Serialize)]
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
        match text.trim() {
            "storage" => Ok(Self::Storage),
            "management" => Ok(Self::Management),
            "unused" => Ok(Self::Unused),
            other => {
                other.strip_prefix("rail").and_then(|number| number.trim().parse().ok()).map(Self::Rail).ok_or_else(
                    || format!("`{other}` is not a port's use; write `rail N`, `storage`, `management` or `unused`"),
                )
            }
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
