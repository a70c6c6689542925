//! A device with its defaults resolved.

use std::net::Ipv4Addr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize};

use super::access::{BmcAccess, Route, SshAccess};
use super::provision::Provision;
use super::provision::word::Port;
use crate::model::evidence::Via;
use crate::model::mac::Mac;
use crate::model::name::{Name, Role};
use crate::model::units::{Celsius, Limit, Percent, Watts};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    pub name: Name,
    pub rack: Name,
    pub role: Role,
    pub serial: Option<String>,
    /// Of the port that the host boots from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mac: Option<Mac>,
    /// Why its `mac` cannot be used.
    #[serde(skip)]
    pub mac_flaw: Option<String>,
    /// The lowest rack unit that it takes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<u8>,
    pub groups: Vec<Name>,
    /// The label of its baseline file.
    pub baseline: Option<String>,
    pub bmc: Option<BmcAccess>,
    pub ssh: Option<SshAccess>,
    pub route: Route,
    pub facility: Facility,
    #[serde(skip)]
    pub provision: Arc<Provision>,
    /// Those of its interfaces that the inventory spells out.
    #[serde(skip)]
    pub addresses: Vec<(Port, Ipv4Addr)>,
}

impl Device {
    /// A compute device of which nothing else is known.
    pub fn bare(name: Name, rack: Name) -> Self {
        let (role, serial, mac, groups, baseline, bmc, ssh, facility, provision, addresses) =
            Default::default();
        Self {
            name,
            rack,
            role,
            serial,
            mac,
            mac_flaw: None,
            unit: None,
            groups,
            baseline,
            bmc,
            ssh,
            route: Route::Direct,
            facility,
            provision,
            addresses,
        }
    }

    pub fn has(&self, via: Via) -> bool {
        match via {
            Via::Bmc => self.bmc.is_some(),
            Via::Ssh => self.ssh.is_some(),
        }
    }
}

/// The site's own limits.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facility {
    pub inlet: Option<Limit<Celsius>>,
    /// The sensor that reads the room, where the platform's table does not know it.
    pub inlet_sensor: Option<String>,
    pub humidity: Option<Limit<Percent>>,
    pub rise: Option<Limit<Celsius>>,
    pub rack_power: Option<Limit<Watts>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rack_heat: Option<Limit<Watts>>,
    /// One compute device's draw at full load, where the platform's table does not know it.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "saved_watts"
    )]
    pub device_power: Option<Watts>,
}

/// Reads a power as a run saves it: a bare number of watts. In an input file, a power needs its unit.
fn saved_watts<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Watts>, D::Error> {
    let watts = Option::<f64>::deserialize(input)?;
    Ok(watts.map(Watts))
}
