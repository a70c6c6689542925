//! How each BMC stack departs from the Redfish standard.

use super::writes::{self, Writes};
use crate::model::text::any_glob;

#[derive(Debug)]
pub struct Vendor {
    /// As the service root gives it, in `Vendor` or as a key of `Oem`.
    pub name: &'static str,
    /// It advertises `$levels`, but takes only a bare `$expand=.`.
    pub bare_expand: bool,
    /// The number on the label, and in the host's own tables, is `SKU`.
    pub service_tag: bool,
    /// Its deprecated `Thermal` shows empty cages as Critical; `Sensors` has them right.
    pub prefer_sensors: bool,
    pub reports_tpm: bool,
    pub gpus: GpuList,
    /// Ids of the hardware logs, under the system and under the manager.
    pub system_logs: &'static [&'static str],
    pub manager_logs: &'static [&'static str],
    pub writes: Writes,
}

/// Where GPUs are listed if they are not among the processors.
#[derive(Debug, PartialEq)]
pub enum GpuList {
    Nowhere,
    /// The chassis's `PCIeDevices` with ids like this.
    PcieDevices(&'static str),
    /// HPE's `Devices`, which types the baseboard and the NVSwitch as GPUs too.
    HpeDevices {
        except: &'static [&'static str],
    },
}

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
    // Its SEL has no entries.
    Vendor {
        name: "Lenovo",
        system_logs: &["PlatformLog", "ActiveLog"],
        manager_logs: &[],
        writes: writes::LENOVO,
        ..STANDARD
    },
    // The manager's Log1 is about maintenance.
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
    // Its GB200 trays run the same stack under its own name.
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

pub fn identify<'a>(mut names: impl Iterator<Item = &'a str>) -> &'static Vendor {
    names
        .find_map(|name| {
            VENDORS
                .iter()
                .find(|vendor| vendor.name.eq_ignore_ascii_case(name))
        })
        .unwrap_or(&STANDARD)
}

/// Whether a firmware inventory entry is a spare, staged or repeated image, and not one that runs.
pub fn is_standby_image(id: &str, name: &str) -> bool {
    const IDS: &[&str] = &[
        "Previous-*",
        "Current-*",
        "Available-*", // Dell
        "Backup_*",
        "Golden_*",
        "Staging_*", // Supermicro
        "*-Backup",
        "*-Pending",      // Lenovo
        "golden_image_*", // BlueField
    ];
    any_glob(IDS, id) || name.starts_with("Redundant ") // HPE
}

/// Parts that should run one version. Numbered ids are not enough to tell: on a DGX H100,
/// `PCIeSwitch_0` and `_1` rightly differ, as do the CPLDs of a GB200 tray.
pub struct Alike {
    /// A glob for the inventory id or, where ids are mere numbers, the name.
    pub pattern: &'static str,
    /// Supplies are replaced one by one and work in any mix, so a difference only warns.
    pub may_mix: bool,
}

const fn same(pattern: &'static str) -> Alike {
    Alike {
        pattern,
        may_mix: false,
    }
}

const fn supplies(pattern: &'static str) -> Alike {
    Alike {
        pattern,
        may_mix: true,
    }
}

pub static ALIKE: &[Alike] = &[
    same("HGX_FW_GPU_*"),
    same("HGX_InfoROM_GPU_*"),
    same("HGX_FW_ERoT_GPU_*"),
    same("HGX_FW_NVSwitch_*"),
    same("HGX_InfoROM_NVSwitch_*"),
    same("HGX_FW_ERoT_NVSwitch_*"),
    same("HGX_FW_PCIeRetimer_*"),
    same("HGX_FW_CPU_*"),
    same("HGX_FW_ERoT_CPU_*"),
    same("HGX_FW_FPGA_*"),
    same("HGX_FW_ConnectX_*"),
    same("MGX_FW_NVSwitch_*"),
    same("MGX_FW_ERoT_NVSwitch_*"),
    same("FW_NVSwitch_*"),
    same("CX7_*"),
    same("GPU?"),
    same("NVIDIA *"),
    same("Installed-*__Video.Slot.*"),
    supplies("PSU*"),
    supplies("PowerSupply*"),
    supplies("Power Supply Firmware"),
    supplies("Installed-*__PSU.*"),
];
