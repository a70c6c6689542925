//! The keys of a baseline file, section by section. The `network` section is in `config/ports.rs`,
//! and the `bmc` section in `bmc_settings.rs`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_saphyr::Spanned;

use super::bmc_settings::BmcPins;
use super::exception::Exception;
use crate::config::log_rules::LogRule;
use crate::config::pin::Pin;
use crate::config::ports::Network;
use crate::config::yaml::{Optional, OptionalNumber, Switch};
use crate::model::log_action::LogAction;
use crate::model::name::{Name, Role};
use crate::model::units::{GiB, Watts};

/// What a good device looks like. Every key but `schema` is optional. A version or a model is given
/// as a pin: exact text, a glob, a bound such as ">= 580.65", or a list of those.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Baseline {
    // `yaml::read` has checked the number already.
    #[serde(rename = "schema")]
    #[schemars(with = "u32")]
    _schema: IgnoredAny,
    /// Whether the figures in this file are only illustrations. If so, every report says so.
    pub example: Optional<Switch>,
    /// The kind of machine, which supplies the usual counts of its parts.
    #[schemars(with = "Optional<String>")]
    pub(super) platform: Optional<Spanned<String>>,
    /// When this file is given with `--baseline`, the only role that it applies to.
    pub role: Optional<Role>,
    /// The machine's model and the counts of its parts, as the BMC reports them.
    pub hardware: Hardware,
    /// Firmware versions.
    pub firmware: Firmware,
    /// BIOS settings: a pin for each setting, by its name or by a glob for names.
    pub bios: IndexMap<String, Pin>,
    /// The BMC's own NTP and syslog servers, accounts and protocols.
    pub bmc: BmcPins,
    /// Secure Boot, the TPM and module signing.
    pub security: Security,
    /// The operating system, the drivers and other packages.
    pub software: Software,
    /// The GPUs and their settings.
    pub gpu: Gpu,
    /// The GPUs' PCIe links, and ACS.
    pub pcie: Pcie,
    /// The host's network ports.
    pub network: Network,
    /// CPUs, memory, storage and services, as the operating system reports them.
    pub host: Host,
    /// Your own rules for lines of the kernel's log. They are tried before bringup's.
    pub kernel_log: Vec<LogRule>,
    /// Your own checks, by name. Each is a command that runs on the host.
    pub commands: IndexMap<Name, CommandCheck>,
    /// Problems that are accepted on every device, each with a reason and an approver.
    pub exceptions: Vec<Exception>,
}

impl Baseline {
    /// The name of the platform, if the baseline gives one.
    pub fn platform(&self) -> Option<&str> {
        self.platform.as_ref().map(|name| name.value.as_str())
    }
}

/// The machine's model and the counts of its parts, as the BMC reports them. A count of 0 says that
/// there are none.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hardware {
    /// A pin on the machine's model.
    pub model: Optional<Pin>,
    /// A pin on the main board's version, or else on its part number.
    pub revision: Optional<Pin>,
    /// The number of CPUs.
    pub cpus: OptionalNumber<usize>,
    /// The installed memory, in `GiB` or `TiB`.
    pub memory: Optional<GiB>,
    /// The number of drives.
    pub drives: OptionalNumber<usize>,
    /// The number of power supplies.
    pub supplies: OptionalNumber<usize>,
    /// How many power supplies it takes to carry the load. One more than this must be working.
    pub supplies_needed: OptionalNumber<usize>,
    /// The number of fans.
    pub fans: OptionalNumber<usize>,
    /// The number of leak detectors.
    pub leak_detectors: OptionalNumber<usize>,
}

/// Firmware versions. Each is a pin: exact text, a glob, a bound, or a list of those.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Firmware {
    /// A pin on the BIOS version.
    pub bios: Optional<Pin>,
    /// A pin on the BIOS version as the host reports it, if the BMC spells it differently.
    pub host_bios: Optional<Pin>,
    /// A pin on the BIOS's release date, as the host reports it.
    pub bios_date: Optional<Pin>,
    /// A pin on the BIOS's vendor, as the host reports it.
    pub bios_vendor: Optional<Pin>,
    /// A pin on the BMC's own firmware version.
    pub bmc: Optional<Pin>,
    /// Pins on entries of the BMC's firmware inventory, by id, by name, or by a glob for either.
    pub components: IndexMap<String, Pin>,
}

/// Security features, each `true` or `false`.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Security {
    /// Whether UEFI Secure Boot is on.
    pub secure_boot: Optional<Switch>,
    /// Whether the TPM is on.
    pub tpm: Optional<Switch>,
    /// Whether kernel modules must be signed.
    pub signed_modules: Optional<Switch>,
}

/// The host's software. Each version is a pin: exact text, a glob, a bound, or a list of those.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Software {
    /// A pin on the system's `PRETTY_NAME`, or on its id and version, such as `ubuntu 24.04`.
    pub os: Optional<Pin>,
    /// A pin on the DGX OS release.
    pub dgx_os: Optional<Pin>,
    /// A pin on the release of the running kernel.
    pub kernel: Optional<Pin>,
    /// Words that must be on the kernel's command line. A word with a leading `!` must not be.
    pub cmdline: Vec<String>,
    /// A pin on the GPU driver's version.
    pub driver: Optional<Pin>,
    /// A pin on the fabric manager's version.
    pub fabric_manager: Optional<Pin>,
    /// A pin on the version of the CUDA toolkit that is on disk.
    pub cuda: Optional<Pin>,
    /// A pin on the container toolkit's version.
    pub container_toolkit: Optional<Pin>,
    /// A pin on the OFED version.
    pub ofed: Optional<Pin>,
    /// A pin on the version of NVOS, the operating system of an NVLink switch.
    pub nvos: Optional<Pin>,
    /// Kernel modules that must be loaded, such as `nvidia_peermem`.
    pub modules: Vec<String>,
    /// Pins on the versions of other packages, by dpkg or rpm name, or by a glob for names.
    pub packages: IndexMap<String, Pin>,
}

/// The GPUs and their settings.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gpu {
    /// The number of GPUs.
    pub count: OptionalNumber<usize>,
    /// A pin on each GPU's model.
    pub model: Optional<Pin>,
    /// A pin on each GPU's VBIOS version.
    pub vbios: Optional<Pin>,
    /// Whether persistence mode is on.
    pub persistence: Optional<Switch>,
    /// Whether ECC is on. If this is left out, ECC being off is a failure.
    pub ecc: Optional<Switch>,
    /// Whether MIG is on. If this is left out, MIG being on is a warning.
    pub mig: Optional<Switch>,
    /// Each GPU's power limit, such as `700 W`.
    pub power_limit: Optional<Watts>,
    /// The number of NVLinks on each GPU.
    pub nvlinks: OptionalNumber<usize>,
    /// How to treat particular Xid errors, in place of bringup's own rules, as in `{13: fail}`.
    pub xids: XidRules,
    /// What runs IMEX on an NVL72 tray. The default is `host`.
    pub imex: Optional<ImexManager>,
}

impl Gpu {
    /// Whether the baseline says that Kubernetes manages IMEX.
    pub fn leaves_imex_to_kubernetes(&self) -> bool {
        *self.imex == Some(ImexManager::Kubernetes)
    }
}

/// What runs IMEX, the service through which the trays of a rack share GPU memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ImexManager {
    /// The host's own `nvidia-imex` service.
    Host,
    /// NVIDIA's DRA driver for Kubernetes, which starts it for each job.
    Kubernetes,
}

/// The site's own treatment of Xid errors, by Xid number.
pub type XidRules = IndexMap<u32, LogAction>;

/// The GPUs' PCIe links, and Access Control Services (ACS).
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pcie {
    /// The number of lanes in each GPU's link.
    pub gpu_width: OptionalNumber<u64>,
    /// The PCIe generation of each GPU's link.
    pub gpu_generation: OptionalNumber<u64>,
    /// `true` for a host of virtual machines. Otherwise, ACS between GPUs and NICs is a failure.
    pub acs: Optional<Switch>,
}

/// CPUs, memory, storage and services, as the operating system reports them.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    /// A pin on the CPU's model.
    pub cpu_model: Optional<Pin>,
    /// The number of hardware threads.
    pub threads: OptionalNumber<usize>,
    /// The number of NUMA nodes that have CPUs.
    pub numa_nodes: OptionalNumber<usize>,
    /// The memory, in `GiB` or `TiB`, of which the operating system must see 95 %. The default is
    /// `hardware.memory`.
    pub memory: Optional<GiB>,
    /// A pin on the CPU frequency governor.
    pub governor: Optional<Pin>,
    /// The number of NVMe drives.
    pub nvme_drives: OptionalNumber<usize>,
    /// The number of paths to each NVMe subsystem.
    pub nvme_paths: OptionalNumber<usize>,
    /// Mount points, each with a pin on its file system type, as in `{/raid: ext4, /data: nfs ro}`.
    pub mounts: IndexMap<String, Pin>,
    /// systemd units that must be active.
    pub services: Vec<String>,
}

/// A check of your own. The command must exit 0, and print what `expect` allows.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Command")]
pub struct CommandCheck {
    /// The shell command to run on the host.
    pub run: String,
    /// A pin on what the command prints.
    #[serde(default)]
    pub expect: Optional<Pin>,
    /// What the report tells the operator to do when the check fails.
    pub remedy: Option<String>,
}
