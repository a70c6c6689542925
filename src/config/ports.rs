//! The baseline's one map of network ports.

use std::fmt;

use indexmap::IndexMap;
use serde::Deserialize;

use super::pin::Pin;
use super::yaml::{Optional, Whole};
use crate::model::units::Gbps;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// By RDMA device (`mlx5_0`, or `mlx5_0:2` for a second port) or by interface (`eth0`).
    pub ports: IndexMap<String, PortUse>,
    pub rail: PortSpec,
    pub storage: PortSpec,
    pub management: PortSpec,
    /// Each bond with its members.
    pub bonds: IndexMap<String, Vec<String>>,
}

impl Network {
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

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PortSpec {
    pub link: Optional<LinkLayer>,
    pub rate: Optional<Gbps>,
    pub firmware: Optional<Pin>,
    pub mtu: Whole<u32>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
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
