//! One device of the inventory, with its ranges expanded and its defaults applied.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::{iter, slice};

use indexmap::IndexMap;
use serde::{Deserialize, Deserializer, Serialize};

use super::access::{Address, BmcAccess, PasswordSource, ReadingsAccess, Route, SshAccess};
use super::provision::Provision;
use super::provision::word::InterfaceName;
use crate::model::evidence::Via;
use crate::model::mac::Mac;
use crate::model::name::{Name, Role};
use crate::model::units::{Celsius, Kilopascals, Limit, LitresPerMinute, Percent, Volts, Watts};

/// How many devices of each role a rack has.
pub type RackSize = IndexMap<Role, u16>;

/// Everything that the inventory says about one device.
///
/// A run saves its devices, so that it can be judged again without the inventory. The fields marked
/// `#[serde(skip)]` are needed only for installing, and are not saved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Device {
    /// The device's name, which no other device, rack or group has.
    pub name: Name,
    /// The rack that the device is in.
    pub rack: Name,
    /// What kind of device this is.
    pub role: Role,
    /// The serial number that the device is expected to report.
    pub serial: Option<String>,
    /// The MAC address of the port that the host boots from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mac: Option<Mac>,
    /// Why the inventory's `mac` cannot be used: it is malformed, or another device has it.
    #[serde(skip)]
    pub mac_error: Option<String>,
    /// The lowest rack unit that the device occupies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<u8>,
    /// The name of the building's feed that a PDU or a power shelf is plugged into.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub feed: Option<Name>,
    /// The racks that a CDU cools. It is empty for every other role.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub serves: Vec<Name>,
    /// The groups that the device belongs to, each of which can be a command's target.
    pub groups: Vec<Name>,
    /// The label of the device's baseline file, which is its key in the inventory's `baselines`.
    pub baseline: Option<String>,
    /// How to reach the BMC.
    pub bmc: Option<BmcAccess>,
    /// The site's command that reads a PDU or a CDU. A device that has one has no `bmc`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub readings: Option<ReadingsAccess>,
    /// How to reach the host.
    pub ssh: Option<SshAccess>,
    /// Whether connections to the BMC and the host go through a jump host.
    pub route: Route,
    /// The site's limits on the room, the power and the coolant.
    pub facility: Facility,
    /// How the host is installed. The devices of one inventory entry share these settings.
    #[serde(skip)]
    pub provision: Arc<Provision>,
    /// The addresses that `provision.addresses` gives to the host's interfaces.
    #[serde(skip)]
    pub addresses: Vec<(InterfaceName, Ipv4Addr)>,
}

impl Device {
    /// A compute device of which only the name and the rack are known.
    pub fn bare(name: Name, rack: Name) -> Self {
        Self {
            name,
            rack,
            role: Role::default(),
            serial: None,
            mac: None,
            mac_error: None,
            unit: None,
            feed: None,
            serves: Vec::new(),
            groups: Vec::new(),
            baseline: None,
            bmc: None,
            readings: None,
            ssh: None,
            route: Route::Direct,
            facility: Facility::default(),
            provision: Arc::default(),
            addresses: Vec::new(),
        }
    }

    /// The racks whose nodes depend on the device: those that a CDU cools, or else its own.
    pub fn dependent_racks(&self) -> &[Name] {
        if self.serves.is_empty() {
            return slice::from_ref(&self.rack);
        }
        &self.serves
    }

    /// Its own rack, and then any others that it cools.
    pub fn racks(&self) -> impl Iterator<Item = &Name> {
        let others = self.serves.iter().filter(|rack| **rack != self.rack);
        iter::once(&self.rack).chain(others)
    }

    /// `racks`, and every rack that shares one of the CDUs among `devices` with them. A test of one
    /// such rack watches that CDU, and so can find a fault that concerns the others.
    pub fn racks_sharing_cooling<'a>(
        devices: &'a [Self],
        racks: &BTreeSet<&'a Name>,
    ) -> BTreeSet<&'a Name> {
        let cdus = devices.iter().filter(|device| device.role == Role::Cdu);
        let shared = cdus.filter(|cdu| cdu.racks().any(|rack| racks.contains(rack)));
        let others = shared.flat_map(Self::racks);
        others.chain(racks.iter().copied()).collect()
    }

    /// The address of the device's BMC, or the one that its command is given.
    pub fn controller_address(&self) -> Option<&Address> {
        match &self.readings {
            Some(readings) => readings.address.as_ref(),
            None => self.bmc.as_ref().map(|bmc| &bmc.address),
        }
    }

    /// Where the secrets are kept that a reading of the device's BMC, or its command, needs.
    pub fn controller_secrets(&self) -> impl Iterator<Item = &PasswordSource> {
        let of_bmc = self.bmc.iter().flat_map(|bmc| &bmc.password);
        of_bmc.chain(self.readings.iter().flat_map(ReadingsAccess::secrets))
    }

    /// Leaves the device with neither a BMC nor a command.
    pub fn forget_controller(&mut self) {
        self.bmc = None;
        self.readings = None;
    }

    /// Whether the inventory gives a means of reaching the device this way. A command that gives
    /// its readings counts as its BMC.
    pub fn has(&self, via: Via) -> bool {
        match via {
            Via::Bmc => self.bmc.is_some() || self.readings.is_some(),
            Via::Ssh => self.ssh.is_some(),
        }
    }
}

/// The limits that the site's building sets, from the inventory's `facility` key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facility {
    /// The allowed temperature of the air that enters a device.
    pub inlet: Option<Limit<Celsius>>,
    /// The sensor that reads the inlet air, where the platform's table does not name it.
    pub inlet_sensor: Option<String>,
    /// The allowed relative humidity.
    pub humidity: Option<Limit<Percent>>,
    /// The allowed rise in temperature from inlet to exhaust.
    pub rise: Option<Limit<Celsius>>,
    /// The power that one rack may draw.
    pub rack_power: Option<Limit<Watts>>,
    /// The heat that the cooling can remove from one rack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rack_heat: Option<Limit<Watts>>,
    /// One compute device's draw at full load, where the platform's table does not give it.
    #[serde(
        default,
        skip_serializing_if = "Option::is_none",
        deserialize_with = "saved_watts"
    )]
    pub device_power: Option<Watts>,
    /// The allowed voltage on each phase of a feed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub voltage: Option<Limit<Volts>>,
    /// The share of its rating that an inlet or a branch may carry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub circuit_load: Option<Limit<Percent>>,
    /// How far a phase's current may be from the mean of all three, under load.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase_imbalance: Option<Limit<Percent>>,
    /// The allowed flow in each loop from a CDU to the racks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coolant_flow: Option<Limit<LitresPerMinute>>,
    /// The allowed temperature of the coolant that leaves a CDU.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coolant_supply: Option<Limit<Celsius>>,
    /// The allowed rise in the coolant's temperature from supply to return.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coolant_rise: Option<Limit<Celsius>>,
    /// The allowed difference between the coolant's supply and return pressures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub coolant_pressure: Option<Limit<Kilopascals>>,
    /// How far the coolant's supply must be above the room's dew point.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dew_point_margin: Option<Limit<Celsius>>,
}

/// Reads a power as a run saves it, which is a bare number of watts. `Watts` cannot read that by
/// itself, because a power in an input file must have its unit.
fn saved_watts<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Watts>, D::Error> {
    let watts = Option::<f64>::deserialize(input)?;
    Ok(watts.map(Watts))
}
