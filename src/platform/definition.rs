//! Defines what bringup can know about a kind of machine, and the defaults for an unknown one.

use crate::config::provision::Arch;
use crate::model::name::Role;
use crate::model::units::{Gbps, Watts};

/// A kind of machine: how to recognise it, which parts it has, and what its sensors mean.
///
/// In the fields that hold patterns, `*` stands for any text and `?` for any one character.
#[derive(Debug)]
pub struct Platform {
    /// The name by which a baseline selects it. The devices of a rack-scale system share one name.
    pub name: &'static str,
    /// The role of such a device. The name and the role together identify a platform.
    pub role: Role,
    /// The architecture of the host's CPUs, if it is the same on all such machines.
    pub arch: Option<Arch>,
    /// Patterns for the model name that the BMC or the host reports.
    pub models: &'static [&'static str],
    /// The id of the chassis with the identity and the sensors, if the system links to another.
    pub chassis: Option<&'static str>,
    /// The ids of the firmware inventory entries that stand in for a missing `BiosVersion`.
    pub bios_firmware: &'static [&'static str],
    /// Its height in rack units.
    pub height: u16,
    /// For a system sold as a whole rack: each role, with the numbers of such devices it may have.
    pub rack: &'static [(Role, &'static [usize])],
    /// The power that one machine draws at full load, and then the heat that it gives off.
    pub peak: Option<(Watts, Watts)>,
    /// How many CPUs the BMC should report.
    pub cpus: Fitted,
    /// How many memory modules the BMC should report.
    pub memory: Fitted,
    /// How many power supplies the BMC should report.
    pub supplies: Fitted,
    /// How many working supplies the machine needs at full load.
    pub supplies_needed: Option<usize>,
    /// The sensors that show the health of a supply that has no status of its own.
    pub supply_sensors: Option<SupplySensors>,
    /// How many fan rotors the BMC should report.
    pub fans: Fitted,
    /// How many leak detectors the BMC should report.
    pub leak_detectors: Fitted,
    /// Whether the main chassis repeats the sensors of all the others, so that only it is read.
    pub sensors_in_one_chassis: bool,
    /// Patterns for the sensor that measures the room's air. Many sensors called "inlet" do not.
    pub ambient: &'static [&'static str],
    /// Patterns for the sensor that measures the air leaving the machine.
    pub exhaust: &'static [&'static str],
    /// The id of the sensor for the whole machine's draw, if the standard property is missing.
    pub power_sensor: Option<&'static str>,
    /// A further hardware log, which is kept under some of the chassis.
    pub chassis_log: Option<ChassisLog>,
    /// The GPUs, if all such machines have the same.
    pub gpus: Option<GpuSpec>,
    /// The compute network's ports as the vendor's OS names them, and their rate.
    ///
    /// They are used when the baseline has no port map.
    pub rails: Option<(&'static [&'static str], Gbps)>,
}

/// How many parts of one kind a platform's BMC should report.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fitted {
    /// Exactly this many.
    Count(usize),
    /// The number varies from one machine to another.
    Varies,
    /// The BMC never reports any. The text says why, and names any check that stands in.
    Never(&'static str),
}

/// The ids of the two sensors that show a supply's health. In each, `{}` is the supply's id.
#[derive(Debug)]
pub struct SupplySensors {
    /// The sensor of its output power.
    pub output: &'static str,
    /// The sensor whose health reflects its fault flags.
    pub status: &'static str,
}

/// Where to find a hardware log that is kept under a chassis.
#[derive(Debug)]
pub struct ChassisLog {
    /// A pattern for the ids of the chassis that have the log.
    pub chassis_pattern: &'static str,
    /// The path of the log's entries, below the chassis' `LogServices`.
    pub entries_path: &'static str,
}

/// The GPUs of a platform, and the links that each has when it is healthy.
#[derive(Debug)]
pub struct GpuSpec {
    /// How many GPUs one machine has.
    pub count: usize,
    /// Patterns for the product name that nvidia-smi reports.
    pub models: &'static [&'static str],
    /// How many NVLinks each GPU has.
    pub nvlinks: usize,
    /// The rate of each NVLink in GB/s, as `nvidia-smi nvlink -s` prints it.
    pub nvlink_rate: f64,
    /// The generation of each GPU's PCIe link.
    pub pcie_generation: u64,
    /// The number of lanes of each GPU's PCIe link.
    pub pcie_width: u64,
    /// How the GPUs are connected to one another.
    pub fabric: NvlinkFabric,
}

/// How far a platform's NVLink fabric reaches, and what manages it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NvlinkFabric {
    /// The NVSwitches are on the baseboard, and a fabric manager runs on the host.
    Baseboard {
        /// Whether the GPUs register with the fabric manager, as they do from Hopper on.
        registers: bool,
    },
    /// One NVLink domain spans the rack, and is managed from a switch tray.
    Rack,
}

/// The platform of a machine that is not recognised. The others state their differences from it.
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
    cpus: Fitted::Varies,
    memory: Fitted::Varies,
    supplies: Fitted::Varies,
    supplies_needed: None,
    supply_sensors: None,
    fans: Fitted::Varies,
    leak_detectors: Fitted::Varies,
    sensors_in_one_chassis: false,
    // These are the names that Dell, HPE, Lenovo and Supermicro use, in that order.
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
    /// Whether its GPUs are part of an NVLink domain that spans the rack.
    pub fn has_rack_nvlink(&self) -> bool {
        self.gpus
            .as_ref()
            .is_some_and(|gpus| gpus.fabric == NvlinkFabric::Rack)
    }

    /// Whether both platforms have GPUs, and of the same model.
    pub fn has_same_gpus_as(&self, other: &Self) -> bool {
        match (&self.gpus, &other.gpus) {
            (Some(own), Some(others)) => own.models == others.models,
            _ => false,
        }
    }
}
