//! What differs by machine and by BMC vendor, as tables.
//!
//! A [`Platform`] is a kind of machine: its shape, and which of its readings mean what. A
//! [`Vendor`] is a BMC stack. A machine that neither table knows gets the generic rows.

mod bluefield;
mod dgx_h100;
mod gb200_nvl72;
mod gigabyte_h262;
mod hgx;
pub mod vendor;
pub mod writes;
pub mod xid;

use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::config::provision::Arch;
use crate::model::name::Role;
use crate::model::text::any_glob;
use crate::model::units::{Gbps, Watts};

static PLATFORMS: &[&Platform] = &[
    &gb200_nvl72::COMPUTE_TRAY,
    &gb200_nvl72::SWITCH_TRAY,
    &gb200_nvl72::POWER_SHELF,
    &dgx_h100::DGX_H100,
    &dgx_h100::DGX_H200,
    &hgx::A100,
    &hgx::H100,
    &hgx::H200,
    &hgx::B200,
    &bluefield::BLUEFIELD,
    &gigabyte_h262::H262,
];

#[derive(Debug)]
pub struct Platform {
    /// What a baseline calls it. The devices of a rack-scale system share one name.
    pub name: &'static str,
    pub role: Role,
    /// Of the host's CPUs, where all such machines have the same.
    pub arch: Option<Arch>,
    /// Globs for the model, as the BMC or the host gives it.
    pub models: &'static [&'static str],
    /// The chassis with the machine's identity and sensors, where the system links to another.
    pub chassis: Option<&'static str>,
    /// Firmware inventory ids that stand in for a missing `BiosVersion`.
    pub bios_firmware: &'static [&'static str],
    /// In rack units.
    pub height: u16,
    /// How many devices of each role a whole rack may have, where the rack is the product.
    pub rack: &'static [(Role, &'static [usize])],
    /// What one draws at full load, and the heat that it gives off.
    pub peak: Option<(Watts, Watts)>,
    pub cpus: Fitted,
    pub memory: Fitted,
    pub supplies: Fitted,
    pub supplies_needed: Option<usize>,
    /// Sensors that show a supply's health where it has no status; `{}` is the supply's id.
    pub supply_sensors: Option<SupplySensors>,
    pub fans: Fitted,
    pub leak_detectors: Fitted,
    /// The main chassis repeats the sensors of all the others.
    pub sensors_in_one_chassis: bool,
    /// Names of the sensor that reads the room. Many a sensor called "inlet" does not.
    pub ambient: &'static [&'static str],
    pub exhaust: &'static [&'static str],
    /// The sensor for the whole machine's draw, where the standard property is missing.
    pub power_sensor: Option<&'static str>,
    /// A further hardware log: a glob for its chassis, and its entries below `LogServices`.
    pub chassis_log: Option<(&'static str, &'static str)>,
    pub gpus: Option<Gpus>,
    /// The compute network's ports as the vendor's OS names them, for a baseline with no port map.
    pub rails: Option<(&'static [&'static str], Gbps)>,
}

/// What the table knows of a kind of part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fitted {
    Count(usize),
    /// It varies.
    Some,
    /// The BMC never reports any. The text says why, and names any substitute.
    Never(&'static str),
}

#[derive(Debug)]
pub struct SupplySensors {
    pub output: &'static str,
    pub status: &'static str,
}

#[derive(Debug)]
pub struct Gpus {
    pub count: usize,
    /// Globs for nvidia-smi's product name.
    pub models: &'static [&'static str],
    pub nvlinks: usize,
    /// In GB/s, as `nvidia-smi nvlink -s` prints it.
    pub nvlink_rate: f64,
    pub pcie_generation: u64,
    pub pcie_width: u64,
    pub fabric: Fabric,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fabric {
    /// NVSwitches on the baseboard and a fabric manager on the host. From Hopper on, GPUs register with it.
    Baseboard { registers: bool },
    /// One NVLink domain across the rack, managed from a switch tray.
    Rack,
}

pub const GENERIC: Platform = Platform {
    name: "generic",
    role: Role::Compute,
    arch: None,
    models: &[],
    chassis: None,
    bios_firmware: &["UEFI", "BIOS"],
    height: 1,
    rack: &[],
    peak: None,
    cpus: Fitted::Some,
    memory: Fitted::Some,
    supplies: Fitted::Some,
    supplies_needed: None,
    supply_sensors: None,
    fans: Fitted::Some,
    leak_detectors: Fitted::Some,
    sensors_in_one_chassis: false,
    // Dell, HPE, Lenovo and Supermicro, in that order.
    ambient: &[
        "System Board Inlet Temp",
        "*-Inlet Ambient",
        "Ambient Temp",
        "Inlet Temp",
    ],
    exhaust: &["System Board Exhaust Temp", "Exhaust Temp"],
    power_sensor: None,
    chassis_log: None,
    gpus: None,
    rails: None,
};

impl Platform {
    pub fn has_rack_nvlink(&self) -> bool {
        self.gpus
            .as_ref()
            .is_some_and(|gpus| gpus.fabric == Fabric::Rack)
    }

    pub fn has_gpus_of(&self, other: &Self) -> bool {
        self.gpus
            .as_ref()
            .zip(other.gpus.as_ref())
            .is_some_and(|(own, others)| own.models == others.models)
    }
}

pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = PLATFORMS.iter().map(|platform| platform.name).collect();
    names.dedup();
    names
}

pub fn named(name: &str, role: Role) -> Option<&'static Platform> {
    PLATFORMS
        .iter()
        .copied()
        .find(|platform| platform.name == name && platform.role == role)
}

/// The one that the device's baseline names.
pub fn of(inventory: &Inventory, device: &Device) -> Option<&'static Platform> {
    named(inventory.baseline(device)?.platform()?, device.role)
}

pub fn by_model(model: &str) -> Option<&'static Platform> {
    PLATFORMS
        .iter()
        .copied()
        .find(|platform| any_glob(platform.models, model))
}

/// Whether this model of GPU comes only on a board with NVLinks.
pub fn is_module(model: &str) -> bool {
    PLATFORMS
        .iter()
        .filter_map(|platform| platform.gpus.as_ref())
        .any(|gpus| any_glob(gpus.models, model))
}

/// The baseboard that these GPUs come on. Half a set or fewer may be a smaller board.
pub fn by_gpus(model: &str, count: usize) -> Option<&'static Platform> {
    PLATFORMS.iter().copied().find(|platform| {
        platform.gpus.as_ref().is_some_and(|gpus| {
            let any_server = platform.models.is_empty() || gpus.fabric == Fabric::Rack;
            any_server && any_glob(gpus.models, model) && count > gpus.count / 2
        })
    })
}

/// Whether a Redfish id or path belongs to the GPU baseboard, which its own controller answers for.
pub fn on_baseboard(id_or_path: &str) -> bool {
    id_or_path
        .split('/')
        .any(|segment| segment.starts_with("HGX_"))
}
