//! Defines what a platform file can say about a kind of machine.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::fitted::Fitted;
use super::gpus::{GpuSpec, NvlinkFabric};
use crate::model::arch::Arch;
use crate::model::name::Role;
use crate::model::text::any_glob;
use crate::model::units::{Gbps, Watts};

/// A kind of machine: how to recognise it, which parts it has, and what its sensors mean.
///
/// In the keys that hold patterns, `*` stands for any text and `?` for any one character.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Platform {
    // The name of its file. The devices of a rack-scale system share one name.
    #[serde(skip)]
    pub name: String,
    // The names that it counts as: its own, and then those of the platforms that it is a kind of.
    #[serde(skip)]
    pub lineage: Vec<String>,
    // Where it comes from, and so how it is recognised.
    #[serde(skip)]
    pub(super) origin: Origin,
    /// The version of the file's format.
    pub schema: u32,
    /// The platform from which this one states its differences.
    pub extends: Option<String>,
    /// What the machine is, in one line.
    pub description: String,
    /// The role of such a device.
    pub role: Role,
    /// For a system sold as a whole rack: its devices of other roles, each with the same keys.
    pub roles: IndexMap<Role, Platform>,
    /// The architecture of the host's CPUs, if it is the same on all such machines.
    pub arch: Option<Arch>,
    /// Patterns for the model name that the BMC or the host reports.
    pub models: Vec<String>,
    /// Patterns for model names that other platforms report too. They count only if the GPUs fit,
    /// or if the baseline names this platform.
    pub shared_models: Vec<String>,
    /// Patterns for the GPUs' name as the BMC spells it, where that is not as in `gpus.models`.
    pub bmc_gpu_models: Vec<String>,
    /// Whether the BMC lists no GPUs, although the machine has them.
    pub bmc_hides_gpus: bool,
    /// The dialect that its BMC speaks, in place of the one that would be chosen by what the BMC
    /// shows.
    pub dialect: Option<String>,
    /// The id of the chassis with the identity and the sensors, if the system links to another.
    pub chassis: Option<String>,
    /// The ids of the firmware inventory entries that stand in for a missing `BiosVersion`.
    pub bios_firmware: Vec<String>,
    /// Its height in rack units.
    pub height: u16,
    /// For a system sold as a whole rack: each role, with the numbers of such devices it may have.
    pub rack: IndexMap<Role, Vec<usize>>,
    /// What one machine draws and gives off at full load.
    pub peak: Option<PeakPower>,
    /// How many CPUs the BMC should report.
    pub cpus: Fitted,
    /// How many memory modules the BMC should report.
    pub memory: Fitted,
    /// How many drives the BMC should report.
    pub drives: Fitted,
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
    pub ambient: Vec<String>,
    /// Patterns for the sensor that measures the air leaving the machine.
    pub exhaust: Vec<String>,
    /// The id of the sensor for the whole machine's draw, if the standard property is missing. If
    /// its makers name it differently, give each id, with `|` between them.
    pub power_sensor: Option<String>,
    /// A further hardware log, which is kept under some of the chassis.
    pub chassis_log: Option<ChassisLog>,
    /// The GPUs, if all such machines have the same.
    pub gpus: Option<GpuSpec>,
    /// The compute network's ports. They are used when the baseline has no port map.
    pub rails: Option<Rails>,
    /// The names of further ports that must be up, such as those for storage. They too are used
    /// when the baseline has no port map.
    pub other_ports: Vec<String>,
    /// The label on the chassis of each network port, by the PCI address of its RDMA device.
    pub port_labels: IndexMap<String, String>,
}

/// What is known of the files that a platform was read from.
#[derive(Debug, Default)]
pub(super) struct Origin {
    /// Whether a site added it, under a name that no built-in platform has.
    pub is_added: bool,
    /// Whether its own file states its models. Inherited ones would make it capture the machines of
    /// the platform that it extends.
    pub states_models: bool,
    /// Whether its own file states its GPUs' models.
    pub states_gpu_models: bool,
    /// Whether the names of its rails come from a site's file.
    pub has_site_rails: bool,
    /// Whether a site's file says how many leak detectors it has.
    pub states_site_leak_detectors: bool,
    /// If another platform supplies what a site's file leaves unsaid about the GPUs, the name of
    /// the two together.
    pub joint_name: Option<String>,
}

/// The power of one machine at full load.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PeakPower {
    /// The power that it draws, such as `10.2 kW`.
    pub draw: Watts,
    /// The heat that it gives off.
    pub heat: Watts,
}

/// The ids of the two sensors that show a supply's health. In each, `{}` is the supply's id.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SupplySensors {
    /// The sensor of its output power.
    pub output: String,
    /// The sensor whose health reflects its fault flags.
    pub status: String,
}

/// Where to find a hardware log that is kept under a chassis.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ChassisLog {
    /// A pattern for the ids of the chassis that have the log.
    pub chassis: String,
    /// The path of the log's entries, below the chassis' `LogServices`.
    pub entries: String,
}

/// The ports of the compute network.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rails {
    /// Their names in the vendor's OS.
    pub ports: Vec<String>,
    /// The rate of each, such as `400 Gb/s`.
    pub rate: Gbps,
}

impl Platform {
    /// Whether its GPUs are part of an NVLink domain that spans the rack.
    pub fn has_rack_nvlink(&self) -> bool {
        self.gpus
            .as_ref()
            .is_some_and(|gpus| gpus.fabric == NvlinkFabric::Rack)
    }

    /// Whether it is the platform with this name, or a kind of it.
    pub fn counts_as(&self, name: &str) -> bool {
        self.lineage.iter().any(|own| own == name)
    }

    /// Whether a site added it, as a kind of `other`.
    pub fn is_site_kind_of(&self, other: &Self) -> bool {
        self.origin.is_added && self.role == other.role && self.counts_as(&other.name)
    }

    /// Whether the site named its rails, so that the names are those of the site's own OS.
    pub fn has_site_rails(&self) -> bool {
        self.origin.has_site_rails
    }

    /// Whether a host calls its rails by this platform's names, given which ports it has.
    ///
    /// A built-in platform's names are those of the vendor's OS, and another OS may share a few of
    /// them. A site's are those of its own OS, so a host that has only some has lost an adapter.
    pub fn has_rail_names(&self, is_present: impl Fn(&str) -> bool) -> bool {
        let mut names = self.rails.iter().flat_map(|rails| &rails.ports);
        if self.has_site_rails() {
            names.any(|name| is_present(name))
        } else {
            names.all(|name| is_present(name))
        }
    }

    /// Whether a built-in file says how many leak detectors it has, and no site's file differs.
    pub fn has_built_in_leak_count(&self) -> bool {
        !self.origin.states_site_leak_detectors && self.leak_detectors != Fitted::Varies
    }

    /// The name under which a playbook's limits for it are looked up.
    pub fn name_in_playbooks(&self) -> &str {
        self.origin.joint_name.as_ref().unwrap_or(&self.name)
    }

    /// The patterns for its GPUs' product name. There are none if it does not say.
    pub fn gpu_models(&self) -> &[String] {
        self.gpus.as_ref().map_or(&[], |gpus| &gpus.models)
    }

    /// Whether both platforms name a model of GPU, and have one in common.
    pub fn has_same_gpus_as(&self, other: &Self) -> bool {
        let names_one_of = |one: &Self, other: &Self| {
            let mut names = other.gpu_models().iter();
            names.any(|name| any_glob(one.gpu_models(), name))
        };
        names_one_of(self, other) || names_one_of(other, self)
    }
}
