//! An inventory as it is written, before ranges and defaults are resolved.
//!
//! A key that is left blank is refused wherever leaving it out would drop a check or change the
//! route. A `Spanned` value remembers its position, for the errors that resolving may find.

use std::num::{NonZeroU8, NonZeroU16};
use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, de};
use serde_saphyr::Spanned;

use super::handover::WrittenHandover;
use crate::config::access::{PasswordSource, SshConfig, Trust};
use crate::config::device::RackSize;
use crate::config::provision::Provision;
use crate::config::toolkit::WrittenToolkit;
use crate::config::yaml::{Optional, OptionalNumber, Switch, TextOr, not_blank};
use crate::model::name::{Name, Role};
use crate::model::order::Order;
use crate::model::units::{
    Celsius, Kilopascals, Limit, LitresPerMinute, Percent, Seconds, Volts, Watts,
};

/// One value for each device of an entry, as a range or as a list of values and ranges.
pub type PerDevice = Spanned<TextOr<Vec<String>>>;

/// The name or path of a baseline, or a map with one for each role.
pub type BaselineChoice = Spanned<TextOr<IndexMap<Role, String>>>;

/// A jump host: `user@host:port`, `none`, or a map with the keys of `ssh`.
pub type JumpChoice = Spanned<TextOr<SshSettings>>;

/// A site's racks and devices, and how to reach them.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WrittenInventory {
    // `yaml::read` has checked the number already.
    #[serde(rename = "schema")]
    #[schemars(with = "u32")]
    _schema: IgnoredAny,
    /// If this key is present, the devices are simulated. Remove it to reach real devices.
    #[serde(default, deserialize_with = "simulator_if_present")]
    pub simulator: Option<SimulatorSettings>,
    /// The folder of runs, journals and locks, relative to this file. `--state` and
    /// `$BRINGUP_STATE` override it.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<String>")]
    pub state: Option<Spanned<String>>,
    /// Settings for every device, unless its rack or its own entry gives others.
    #[serde(default)]
    pub defaults: Defaults,
    /// The firmware catalogue, relative to this file.
    #[serde(default)]
    pub catalogue: Optional<PathBuf>,
    /// The cabling plan, a CSV or xlsx file, relative to this file.
    #[serde(default)]
    pub cabling: Optional<PathBuf>,
    /// The folder that holds the site's `platforms/` and `dialects/`, relative to this file. By
    /// default it is this file's own.
    #[serde(default)]
    pub definitions: Optional<PathBuf>,
    /// The test programs for the nodes, unless the playbook names its own.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<WrittenToolkit>")]
    pub toolkit: Option<Spanned<WrittenToolkit>>,
    /// What a node needs before `status` and `export` call it ready.
    #[serde(default, deserialize_with = "not_blank")]
    pub handover: Option<WrittenHandover>,
    /// The order and its parties, for the signing page.
    #[serde(default, deserialize_with = "not_blank")]
    pub order: Option<Order>,
    /// The racks, by name.
    #[schemars(with = "IndexMap<Name, Rack>")]
    pub racks: IndexMap<Name, Spanned<Rack>>,
}

/// Settings for the simulator that stands in for this inventory's devices.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Simulator")]
pub struct SimulatorSettings {
    /// Whether the simulator is already running, at the addresses that are written here.
    pub external: bool,
    /// Faults to simulate, each as `DEVICES:NAME`.
    pub faults: Vec<String>,
    /// How long a simulated device takes to answer, with its unit.
    pub latency: Option<Seconds>,
    /// How many devices of each role a rack has, if this file lists only some of them. A replayed
    /// device is then not taken for its whole rack.
    pub rack_sizes: IndexMap<Name, RackSize>,
}

/// Reads the `simulator` key. The key alone turns the simulator on, so that a blank value can never
/// mean real hardware.
fn simulator_if_present<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<SimulatorSettings>, D::Error> {
    match Option::<TextOr<SimulatorSettings>>::deserialize(input)? {
        Some(TextOr::Other(settings)) => Ok(Some(settings)),
        Some(TextOr::Text(word)) if word != "true" => Err(de::Error::custom(
            "write `simulator: {}` to simulate, or remove the key to reach real devices",
        )),
        Some(TextOr::Text(_)) | None => Ok(Some(SimulatorSettings::default())),
    }
}

/// One rack and its devices.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rack {
    /// Settings for every device in this rack, unless its own entry gives others.
    #[serde(default)]
    pub defaults: Defaults,
    /// The rack's devices.
    pub devices: Vec<DeviceEntry>,
}

/// Settings that devices inherit. For each key the nearest value wins: the device's own, then its
/// rack's, then the file's. An address cannot be a default.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Settings")]
pub struct Defaults {
    /// The baseline: a name for `baselines/NAME.yaml`, a path, or a map of those by role.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<IndexMap<Role, String>>>")]
    pub baseline: Option<BaselineChoice>,
    /// How to log in to the BMCs.
    pub bmc: BmcSettings,
    /// How to log in to the hosts.
    pub ssh: SshSettings,
    /// The jump host for SSH and Redfish: `user@host:port`, `none`, or a map like `ssh`.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<SshSettings>>")]
    pub jump: Option<JumpChoice>,
    /// The site's limits on the room, the power and the coolant.
    pub facility: FacilityLimits,
    /// How the hosts are installed.
    pub provision: Provision,
}

/// One device, or a range of similar devices. With a range of names, each address, serial, MAC and
/// unit is a range or a list of the same length.
// This repeats the keys of `Defaults`, because `serde(flatten)` loses positions and text as typed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Entry")]
pub struct DeviceEntry {
    /// The device's name, or a range of names such as `a-n[01-18]`.
    #[schemars(with = "String")]
    pub name: Spanned<String>,
    /// The kind of device. The default is `compute`.
    #[serde(default)]
    pub role: Role,
    /// The serial number that each device must report.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Vec<String>>>")]
    pub serial: Option<PerDevice>,
    /// The MAC address of the port that each host boots from.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Vec<String>>>")]
    pub mac: Option<PerDevice>,
    /// The MAC address of each BMC. Only `bringup lint` uses it.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Vec<String>>>")]
    pub bmc_mac: Option<PerDevice>,
    /// The lowest rack unit that each device occupies.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Vec<String>>>")]
    pub unit: Option<PerDevice>,
    /// How many rack units one device occupies, where its platform does not say.
    #[serde(default)]
    pub height: OptionalNumber<NonZeroU8>,
    /// For a PDU or a power shelf, the name of the feed that each is plugged into, such as `A`.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Vec<String>>>")]
    pub feed: Option<PerDevice>,
    /// For a CDU, the racks that it cools. By default that is the rack that it is listed in.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Vec<String>>>")]
    pub serves: Option<Spanned<TextOr<Vec<String>>>>,
    /// Further names by which commands can select these devices.
    #[serde(default)]
    #[schemars(with = "Vec<Name>")]
    pub groups: Vec<Spanned<Name>>,
    /// The baseline: a name for `baselines/NAME.yaml`, a path, or a map of those by role.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<IndexMap<Role, String>>>")]
    pub baseline: Option<BaselineChoice>,
    /// How to reach the BMC. Leave this out for a device that has none.
    #[serde(default, deserialize_with = "not_blank")]
    pub bmc: Option<BmcSettings>,
    /// For a PDU or a CDU, a command that prints its readings. It takes the place of Redfish.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<ReadingsSettings>")]
    pub readings: Option<Spanned<ReadingsSettings>>,
    /// How to reach the host. Leave this out for a device that has none.
    #[serde(default, deserialize_with = "not_blank")]
    pub ssh: Option<SshSettings>,
    /// The jump host for SSH and Redfish: `user@host:port`, `none`, or a map like `ssh`.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<SshSettings>>")]
    pub jump: Option<JumpChoice>,
    /// The site's limits on the room, the power and the coolant.
    #[serde(default)]
    pub facility: FacilityLimits,
    /// How the host is installed.
    #[serde(default)]
    pub provision: Provision,
}

/// How to reach a BMC and log in to it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Bmc")]
pub struct BmcSettings {
    /// A host name or an IP address, or a range of them, optionally followed by `:PORT`.
    #[schemars(with = "Option<String>")]
    pub address: Option<Spanned<String>>,
    /// The account to log in with.
    pub user: Option<String>,
    /// Where the password is kept, such as `{env: BMC_PASSWORD}`. Never the password itself.
    pub password: Option<PasswordSource>,
    /// The Redfish id of the host's system, for a BMC that lists several.
    pub system: Option<String>,
    /// Which certificate to accept. The default, `first-use`, records the first one that is seen.
    #[serde(default, deserialize_with = "not_blank")]
    pub certificate: Option<Trust>,
}

/// A command that prints a device's readings as JSON. It runs where bringup does, in the inventory's
/// folder.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Readings")]
pub struct ReadingsSettings {
    /// The program and its arguments. An argument that is `{name}` or `{address}` becomes the
    /// device's.
    #[schemars(with = "TextOr<Vec<String>>")]
    pub command: Spanned<TextOr<Vec<String>>>,
    /// The address to give the command, or a range of them. By default it is `bmc.address`.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<String>")]
    pub address: Option<Spanned<String>>,
    /// Environment variables for the command, each with the place where its value is kept, such as
    /// `SNMP_COMMUNITY: {file: secrets/community}`.
    #[serde(default)]
    pub secrets: IndexMap<String, PasswordSource>,
    /// How long the command may take, with its unit. By default that is `--timeout`.
    #[serde(default)]
    pub timeout: Optional<Seconds>,
}

/// How to reach a host over SSH and log in to it. These keys override the OpenSSH configuration.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Ssh")]
pub struct SshSettings {
    /// A host name or an IP address, or a range of them, optionally followed by `:PORT`.
    #[schemars(with = "Option<String>")]
    pub address: Option<Spanned<String>>,
    /// The port, where the address has none.
    pub port: OptionalNumber<NonZeroU16>,
    /// The account to log in with.
    pub user: Option<String>,
    /// The file of the private key to log in with.
    pub identity: Option<PathBuf>,
    /// Where the password is kept, such as `{env: SSH_PASSWORD}`. Never the password itself.
    pub password: Option<PasswordSource>,
    /// Whether commands that need root are run with `sudo -n`.
    pub sudo: Option<Switch>,
    /// Which host key to accept. The default, `first-use`, records the first one that is seen.
    #[serde(default, deserialize_with = "not_blank")]
    pub host_key: Option<Trust>,
    /// An OpenSSH configuration file to use in place of the usual ones, or `none` to use nothing of
    /// your OpenSSH set-up.
    pub config: Option<SshConfig>,
}

/// The site's limits on the room, the power and the coolant.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Limits")]
pub struct FacilityLimits {
    /// The allowed temperature of the air that enters a device, such as `18..27 C`.
    pub inlet: Optional<Limit<Celsius>>,
    /// The sensor that reads the inlet air, on a machine where bringup does not know it.
    pub inlet_sensor: Optional<String>,
    /// The allowed relative humidity, such as `20..80 %`.
    pub humidity: Optional<Limit<Percent>>,
    /// The allowed rise in temperature from inlet to exhaust, such as "<= 15 C".
    pub rise: Optional<Limit<Celsius>>,
    /// The power that one rack may draw, in `W` or `kW`, such as "<= 50 kW".
    pub rack_power: Optional<Limit<Watts>>,
    /// For `bringup lint`, the heat that one rack may give off, such as "<= 50 kW".
    pub rack_heat: Optional<Limit<Watts>>,
    /// For `bringup lint`, one compute device's draw at full load, such as `11 kW`.
    pub device_power: Optional<Watts>,
    /// The allowed voltage on each phase of a feed, such as "207..253 V".
    pub voltage: Optional<Limit<Volts>>,
    /// The share of its rating that an inlet or a branch may carry, such as "<= 80 %".
    pub circuit_load: Optional<Limit<Percent>>,
    /// How far a phase's current may be from the mean of all three, under load, such as "<= 20 %".
    pub phase_imbalance: Optional<Limit<Percent>>,
    /// The allowed flow in each loop from a CDU to the racks, such as ">= 200 L/min".
    pub coolant_flow: Optional<Limit<LitresPerMinute>>,
    /// The allowed temperature of the coolant that leaves a CDU, such as "20..45 C".
    pub coolant_supply: Optional<Limit<Celsius>>,
    /// The allowed rise in the coolant's temperature from supply to return, such as "<= 15 C".
    pub coolant_rise: Optional<Limit<Celsius>>,
    /// The allowed difference between the coolant's supply and return pressures,
    /// such as "50..300 kPa".
    pub coolant_pressure: Optional<Limit<Kilopascals>>,
    /// How far the coolant's supply must be above the room's dew point, such as ">= 3 C".
    pub dew_point_margin: Optional<Limit<Celsius>>,
}
