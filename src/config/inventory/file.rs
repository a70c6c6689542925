//! An inventory as it is written, before ranges and defaults are resolved.
//!
//! A key left blank is refused wherever leaving it out would drop a check or change the route.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, de};
use serde_saphyr::Spanned;

use crate::config::access::{Password, SshConfig, Trust};
use crate::config::provision::Provision;
use crate::config::yaml::{Optional, Switch, TextOr, Whole, not_blank};
use crate::model::name::{Name, Role};
use crate::model::units::{Celsius, Limit, Percent, Seconds, Watts};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct File {
    #[serde(rename = "schema")]
    #[schemars(with = "u32")]
    _schema: IgnoredAny,
    #[serde(default, deserialize_with = "present")]
    pub simulator: Option<Simulator>,
    #[serde(default)]
    pub defaults: Settings,
    #[serde(default)]
    pub catalogue: Optional<PathBuf>,
    #[serde(default)]
    pub cabling: Optional<PathBuf>,
    #[schemars(with = "IndexMap<Name, Rack>")]
    pub racks: IndexMap<Name, Spanned<Rack>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Simulator {
    /// It is already running, at the addresses as written.
    pub external: bool,
    /// Each as `DEVICES:NAME`.
    pub faults: Vec<String>,
    pub latency: Option<Seconds>,
}

/// The key alone means the simulator, so that a blank value can never mean real hardware.
fn present<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Simulator>, D::Error> {
    match Option::<TextOr<Simulator>>::deserialize(input)? {
        Some(TextOr::Other(simulator)) => Ok(Some(simulator)),
        Some(TextOr::Text(word)) if word != "true" => Err(de::Error::custom(
            "write `simulator: {}` to simulate, or remove the key to reach real devices",
        )),
        _ => Ok(Some(Simulator::default())),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rack {
    #[serde(default)]
    pub defaults: Settings,
    pub devices: Vec<Entry>,
}

/// A name or path, or one for each role.
pub type BaselineChoice = Spanned<TextOr<IndexMap<Role, String>>>;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<IndexMap<Role, String>>>")]
    pub baseline: Option<BaselineChoice>,
    pub bmc: Bmc,
    pub ssh: Ssh,
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Ssh>>")]
    pub jump: Option<Spanned<TextOr<Ssh>>>,
    pub facility: Limits,
    pub provision: Provision,
}

/// Repeats the keys of [`Settings`], because `serde(flatten)` loses positions and text as typed.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Entry {
    #[schemars(with = "String")]
    pub name: Spanned<String>,
    #[serde(default)]
    pub role: Role,
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Vec<String>>>")]
    pub serial: Option<Spanned<TextOr<Vec<String>>>>,
    /// Of the port that the host boots from.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Vec<String>>>")]
    pub mac: Option<Spanned<TextOr<Vec<String>>>>,
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Vec<String>>>")]
    pub bmc_mac: Option<Spanned<TextOr<Vec<String>>>>,
    /// The lowest rack unit that it takes.
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Vec<String>>>")]
    pub unit: Option<Spanned<TextOr<Vec<String>>>>,
    #[serde(default)]
    pub height: Whole<std::num::NonZeroU8>,
    #[serde(default)]
    #[schemars(with = "Vec<Name>")]
    pub groups: Vec<Spanned<Name>>,
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<IndexMap<Role, String>>>")]
    pub baseline: Option<BaselineChoice>,
    #[serde(default, deserialize_with = "not_blank")]
    pub bmc: Option<Bmc>,
    #[serde(default, deserialize_with = "not_blank")]
    pub ssh: Option<Ssh>,
    #[serde(default, deserialize_with = "not_blank")]
    #[schemars(with = "Option<TextOr<Ssh>>")]
    pub jump: Option<Spanned<TextOr<Ssh>>>,
    #[serde(default)]
    pub facility: Limits,
    #[serde(default)]
    pub provision: Provision,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Bmc {
    #[schemars(with = "Option<String>")]
    pub address: Option<Spanned<String>>,
    pub user: Option<String>,
    pub password: Option<Password>,
    pub system: Option<String>,
    #[serde(default, deserialize_with = "not_blank")]
    pub certificate: Option<Trust>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ssh {
    #[schemars(with = "Option<String>")]
    pub address: Option<Spanned<String>>,
    pub port: Whole<std::num::NonZeroU16>,
    pub user: Option<String>,
    pub identity: Option<PathBuf>,
    pub password: Option<Password>,
    pub sudo: Option<Switch>,
    #[serde(default, deserialize_with = "not_blank")]
    pub host_key: Option<Trust>,
    pub config: Option<SshConfig>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub inlet: Optional<Limit<Celsius>>,
    pub inlet_sensor: Optional<String>,
    pub humidity: Optional<Limit<Percent>>,
    pub rise: Optional<Limit<Celsius>>,
    pub rack_power: Optional<Limit<Watts>>,
    pub rack_heat: Optional<Limit<Watts>>,
    pub device_power: Optional<Watts>,
}
