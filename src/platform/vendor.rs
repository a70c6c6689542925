//! A table of the ways in which each vendor's BMC firmware departs from the Redfish standard.

pub use super::images::{ALIKE, is_standby_image};
use super::writes::{self, WriteQuirks};

/// The quirks of one vendor's BMC firmware.
#[derive(Debug)]
pub struct Vendor {
    /// The name that the service root gives, in `Vendor` or as a key of `Oem`. Empty if unknown.
    pub name: &'static str,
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
    pub system_logs: &'static [&'static str],
    /// The ids of the manager's log services that record hardware events.
    pub manager_logs: &'static [&'static str],
    /// The BMC's quirks when it is written to.
    pub writes: WriteQuirks,
}

/// Where GPUs are listed if they are not among the processors.
#[derive(Debug, PartialEq)]
pub enum GpuList {
    /// There is no other list.
    Nowhere,
    /// Those of the chassis' `PCIeDevices` whose id fits this pattern.
    PcieDevices(&'static str),
    /// HPE's own `Devices`, which also gives the baseboard and the NVSwitch the type GPU.
    HpeDevices {
        /// Patterns for the names of the devices that are not really GPUs.
        except: &'static [&'static str],
    },
}

/// The row for an unknown vendor, from which the other rows state their differences.
const STANDARD: Vendor = Vendor {
    name: "",
    bare_expand: false,
    service_tag: false,
    prefer_sensors: false,
    reports_tpm: true,
    gpus: GpuList::Nowhere,
    system_logs: &["SEL", "Sel", "EventLog", "Log1"],
    manager_logs: &["SEL", "Sel", "EventLog"],
    writes: writes::STANDARD,
};

static VENDORS: &[Vendor] = &[
    Vendor {
        name: "Dell",
        service_tag: true,
        system_logs: &[],
        manager_logs: &["Sel", "FaultList"],
        writes: writes::DELL,
        ..STANDARD
    },
    Vendor {
        name: "HPE",
        bare_expand: true,
        gpus: GpuList::HpeDevices {
            except: &["*HGX*", "*Switch*"],
        },
        system_logs: &["IML"],
        manager_logs: &[],
        writes: writes::HPE,
        ..STANDARD
    },
    // Lenovo's SEL has no entries, so two other logs are read.
    Vendor {
        name: "Lenovo",
        system_logs: &["PlatformLog", "ActiveLog"],
        manager_logs: &[],
        writes: writes::LENOVO,
        ..STANDARD
    },
    // The Log1 of Supermicro's manager records maintenance, and not hardware events.
    Vendor {
        name: "Supermicro",
        reports_tpm: false,
        gpus: GpuList::PcieDevices("GPU*"),
        system_logs: &["Log1"],
        manager_logs: &[],
        writes: writes::SUPERMICRO,
        ..STANDARD
    },
    NVIDIA,
    // Wiwynn's GB200 trays run NVIDIA's BMC firmware under Wiwynn's name.
    Vendor {
        name: "WIWYNN",
        ..NVIDIA
    },
    Vendor {
        name: "AMI",
        writes: writes::AMI,
        ..STANDARD
    },
];

const NVIDIA: Vendor = Vendor {
    name: "NVIDIA",
    prefer_sensors: true,
    reports_tpm: false,
    manager_logs: &[],
    writes: writes::NVIDIA,
    ..STANDARD
};

/// The vendor with the first of these names that the table knows, or else the standard row.
pub fn identify<'a>(names: impl Iterator<Item = &'a str>) -> &'static Vendor {
    for name in names {
        let is_named = |vendor: &&Vendor| vendor.name.eq_ignore_ascii_case(name);
        if let Some(vendor) = VENDORS.iter().find(is_named) {
            return vendor;
        }
    }
    &STANDARD
}
