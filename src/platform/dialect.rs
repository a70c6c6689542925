//! Defines what a dialect file can say about how a BMC's firmware departs from Redfish.

use schemars::JsonSchema;
use serde::Deserialize;

use super::dumps::DumpRecipe;
use super::images::FirmwareImages;
use super::settings::SettingPlaces;
use super::updates::UpdateQuirks;
use super::writes::WriteQuirks;

/// The quirks of one kind of BMC firmware.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Dialect {
    // The name of its file.
    #[serde(skip)]
    pub name: String,
    /// The version of the file's format.
    pub schema: u32,
    /// The dialect from which this one states its differences.
    pub extends: Option<String>,
    /// What the firmware is, in one line.
    pub description: String,
    /// The names that the service root may give, in `Vendor` or as a key of `Oem`.
    pub vendors: Vec<String>,
    /// What shows that a BMC runs this firmware, whatever name its root gives. One mark is enough.
    pub marks: Vec<Mark>,
    /// Whether the BMC advertises `$levels`, but accepts only a bare `$expand=.`.
    pub bare_expand: bool,
    /// Whether the number on the label, and in the host's own tables, is the system's `SKU`.
    pub service_tag: bool,
    /// Whether to prefer `Sensors`, because the deprecated `Thermal` calls empty cages Critical.
    pub prefer_sensors: bool,
    /// Whether the BMC lists a TPM that is fitted. If not, its silence proves nothing.
    pub reports_tpm: bool,
    /// Where the BMC lists GPUs that are not among the processors.
    pub gpus: GpuList,
    /// The ids of the system's log services that record hardware events.
    pub system_logs: Vec<String>,
    /// The ids of the manager's log services that record hardware events.
    pub manager_logs: Vec<String>,
    /// What the entries of the firmware inventory mean.
    pub firmware: FirmwareImages,
    /// Where the BMC keeps its own NTP and syslog servers.
    pub settings: SettingPlaces,
    /// How the BMC takes settings, resets and passwords.
    pub writes: WriteQuirks,
    /// How the BMC takes firmware.
    pub updates: UpdateQuirks,
    /// How to get its diagnostic dumps.
    pub dumps: Vec<DumpRecipe>,
}

impl Dialect {
    /// Whose firmware it is, for a message: its first vendor, or else its own name.
    /// It is empty for standard Redfish.
    pub fn maker(&self) -> &str {
        match self.vendors.first() {
            Some(vendor) => vendor,
            None if self.name == "standard" => "",
            None => &self.name,
        }
    }

    /// Whether this is one of its `vendors`, in any letter case.
    pub fn has_vendor(&self, name: &str) -> bool {
        let mut vendors = self.vendors.iter();
        vendors.any(|vendor| vendor.eq_ignore_ascii_case(name))
    }
}

/// A sign by which a BMC's firmware is recognised. The BMC must show all that it states.
#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Mark {
    /// A name that the service root gives, in `Vendor` or as a key of `Oem`.
    pub vendor: Option<String>,
    /// A pattern for the id of a system that the BMC lists.
    pub system: Option<String>,
    /// A pattern for the id of a chassis that the BMC lists.
    pub chassis: Option<String>,
    /// A property that the BMC has, such as `UpdateService#/Oem/Nvidia`.
    #[schemars(with = "Option<String>")]
    pub property: Option<PropertyPath>,
}

/// A property of a Redfish resource, written as Redfish itself refers to one.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub struct PropertyPath {
    /// The resource's path below the service root. It is empty for the root itself.
    pub resource: String,
    /// The JSON pointer to the property.
    pub pointer: String,
}

impl TryFrom<String> for PropertyPath {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split_once('#') {
            Some((resource, pointer)) if pointer.starts_with('/') && !resource.starts_with('/') => {
                Ok(Self {
                    resource: resource.into(),
                    pointer: pointer.into(),
                })
            }
            _ => Err(
                "give a path below /redfish/v1, `#` and a JSON pointer, as in \
                      `UpdateService#/Oem/Nvidia`",
            ),
        }
    }
}

/// Where GPUs are listed if they are not among the processors.
#[derive(Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum GpuList {
    /// There is no other list.
    #[default]
    Nowhere,
    /// Those of the chassis' `PCIeDevices` whose id fits this pattern.
    PcieDevices(String),
    /// HPE's own `Devices`, which also gives the baseboard and the NVSwitch the type GPU.
    HpeDevices {
        /// Patterns for the names of the devices that are not really GPUs.
        except: Vec<String>,
    },
}
