//! The ids of the checks that more than one folder refers to.
//!
//! Users' scripts and waivers rely on these ids, so none is ever renamed. `checks/table.rs` says
//! what each preflight check does. An acceptance test declares its own ids beside its code.

use super::check::{CheckId, Suite};

// The checks of `bringup preflight`, by family.

pub const REACH_BMC: CheckId = CheckId::preflight("reach.bmc").observes_a_unique_value();
pub const REACH_POWER: CheckId = CheckId::preflight("reach.power");
pub const REACH_BASEBOARD: CheckId = CheckId::preflight("reach.baseboard");
pub const REACH_SSH: CheckId = CheckId::preflight("reach.ssh").observes_a_unique_value();
pub const REACH_SUDO: CheckId = CheckId::preflight("reach.sudo");

pub const IDENTITY_SERIAL: CheckId =
    CheckId::preflight("identity.serial").observes_a_unique_value();
pub const IDENTITY_MODEL: CheckId = CheckId::preflight("identity.model");
pub const IDENTITY_REVISION: CheckId = CheckId::preflight("identity.revision");
pub const IDENTITY_HOST_SERIAL: CheckId =
    CheckId::preflight("identity.host_serial").observes_a_unique_value();

pub const FIRMWARE_BIOS: CheckId = CheckId::preflight("firmware.bios");
pub const FIRMWARE_BMC: CheckId = CheckId::preflight("firmware.bmc");
pub const FIRMWARE_COMPONENTS: CheckId = CheckId::preflight("firmware.components");
pub const FIRMWARE_ALIKE: CheckId = CheckId::preflight("firmware.alike");
pub const FIRMWARE_HOST_BIOS: CheckId = CheckId::preflight("firmware.host_bios");

pub const BIOS_SETTINGS: CheckId = CheckId::preflight("bios.settings");
pub const BIOS_PENDING: CheckId = CheckId::preflight("bios.pending");
pub const BIOS_SECURE_BOOT: CheckId = CheckId::preflight("bios.secure_boot");
pub const BIOS_TPM: CheckId = CheckId::preflight("bios.tpm");

pub const BMC_NTP: CheckId = CheckId::preflight("bmc.ntp");
pub const BMC_SYSLOG: CheckId = CheckId::preflight("bmc.syslog");
pub const BMC_ACCOUNTS: CheckId = CheckId::preflight("bmc.accounts");
pub const BMC_PROTOCOLS: CheckId = CheckId::preflight("bmc.protocols");
/// The checks whose failures `bmc apply` mends.
pub const OF_BMC_SERVERS: [CheckId; 2] = [BMC_NTP, BMC_SYSLOG];

pub const HEALTH_SYSTEM: CheckId = CheckId::preflight("health.system");
pub const HEALTH_BOARDS: CheckId = CheckId::preflight("health.boards");
pub const HEALTH_CPUS: CheckId = CheckId::preflight("health.cpus");
pub const HEALTH_MEMORY: CheckId = CheckId::preflight("health.memory");
pub const HEALTH_DRIVES: CheckId = CheckId::preflight("health.drives");
pub const HEALTH_GPUS: CheckId = CheckId::preflight("health.gpus");
pub const HEALTH_PARTS: CheckId = CheckId::preflight("health.parts");
pub const HEALTH_PEERS: CheckId = CheckId::preflight("health.peers");
pub const HEALTH_SUPPLIES: CheckId = CheckId::preflight("health.supplies");
pub const HEALTH_REDUNDANCY: CheckId = CheckId::preflight("health.redundancy");
pub const HEALTH_FANS: CheckId = CheckId::preflight("health.fans");
pub const HEALTH_SENSORS: CheckId = CheckId::preflight("health.sensors");
pub const HEALTH_LEAKS: CheckId = CheckId::preflight("health.leaks").watches_for_leaks();
pub const HEALTH_EVENT_LOG: CheckId = CheckId::preflight("health.event_log");
pub const HEALTH_CLOCK: CheckId = CheckId::preflight("health.clock").observes_a_unique_value();
pub const HEALTH_NVOS: CheckId = CheckId::preflight("health.nvos");

pub const POWER_HEALTH: CheckId = CheckId::preflight("power.health");
pub const POWER_VOLTAGE: CheckId = CheckId::preflight("power.voltage");
pub const POWER_BREAKERS: CheckId = CheckId::preflight("power.breakers");
pub const POWER_LOAD: CheckId = CheckId::preflight("power.load");
pub const POWER_FEEDS: CheckId = CheckId::preflight("power.feeds");

pub const FACILITY_INLET: CheckId = CheckId::preflight("facility.inlet");
pub const FACILITY_HUMIDITY: CheckId = CheckId::preflight("facility.humidity");
pub const FACILITY_RISE: CheckId = CheckId::preflight("facility.rise");
pub const FACILITY_RACK_POWER: CheckId = CheckId::preflight("facility.rack_power");

pub const COOLING_LEAKS: CheckId = CheckId::preflight("cooling.leaks").watches_for_leaks();
pub const COOLING_FLOW: CheckId = CheckId::preflight("cooling.flow");
pub const COOLING_PUMPS: CheckId = CheckId::preflight("cooling.pumps");
pub const COOLING_REDUNDANCY: CheckId = CheckId::preflight("cooling.redundancy");
pub const COOLING_SUPPLY: CheckId = CheckId::preflight("cooling.supply");
pub const COOLING_RISE: CheckId = CheckId::preflight("cooling.rise");
pub const COOLING_PRESSURE: CheckId = CheckId::preflight("cooling.pressure");
pub const COOLING_DEW_POINT: CheckId = CheckId::preflight("cooling.dew_point");
pub const COOLING_RESERVOIR: CheckId = CheckId::preflight("cooling.reservoir");
pub const COOLING_HEALTH: CheckId = CheckId::preflight("cooling.health");

pub const SOFTWARE_OS: CheckId = CheckId::preflight("software.os");
pub const SOFTWARE_DGX_OS: CheckId = CheckId::preflight("software.dgx_os");
pub const SOFTWARE_KERNEL: CheckId = CheckId::preflight("software.kernel");
pub const SOFTWARE_CMDLINE: CheckId = CheckId::preflight("software.cmdline");
pub const SOFTWARE_DRIVER: CheckId = CheckId::preflight("software.driver");
pub const SOFTWARE_DRIVER_INSTALL: CheckId = CheckId::preflight("software.driver_install");
pub const SOFTWARE_FABRIC_MANAGER: CheckId = CheckId::preflight("software.fabric_manager");
pub const SOFTWARE_CUDA: CheckId = CheckId::preflight("software.cuda");
pub const SOFTWARE_CONTAINER_TOOLKIT: CheckId = CheckId::preflight("software.container_toolkit");
pub const SOFTWARE_OFED: CheckId = CheckId::preflight("software.ofed");
pub const SOFTWARE_MODULES: CheckId = CheckId::preflight("software.modules");
pub const SOFTWARE_MODULE_SIGNING: CheckId = CheckId::preflight("software.module_signing");
pub const SOFTWARE_PACKAGES: CheckId = CheckId::preflight("software.packages");
pub const SOFTWARE_REBOOT: CheckId = CheckId::preflight("software.reboot");
pub const SOFTWARE_COMMANDS: CheckId = CheckId::preflight("software.commands");
pub const SOFTWARE_NVOS: CheckId = CheckId::preflight("software.nvos");

pub const GPU_RESPONDS: CheckId = CheckId::preflight("gpu.responds");
pub const GPU_COUNT: CheckId = CheckId::preflight("gpu.count");
pub const GPU_MODEL: CheckId = CheckId::preflight("gpu.model");
pub const GPU_VBIOS: CheckId = CheckId::preflight("gpu.vbios");
pub const GPU_MODES: CheckId = CheckId::preflight("gpu.modes");
pub const GPU_POWER_LIMIT: CheckId = CheckId::preflight("gpu.power_limit");
pub const GPU_ALIKE: CheckId = CheckId::preflight("gpu.alike");
pub const GPU_ECC: CheckId = CheckId::preflight("gpu.ecc");
pub const GPU_REMAP: CheckId = CheckId::preflight("gpu.remap");
pub const GPU_WEAR: CheckId = CheckId::preflight("gpu.wear");
pub const GPU_INFOROM: CheckId = CheckId::preflight("gpu.inforom");
pub const GPU_RECOVERY: CheckId = CheckId::preflight("gpu.recovery");
pub const GPU_SLOWDOWN: CheckId = CheckId::preflight("gpu.slowdown");
pub const GPU_XID: CheckId = CheckId::preflight("gpu.xid");

pub const NVLINK_LINKS: CheckId = CheckId::preflight("nvlink.links");
pub const NVLINK_FABRIC_MANAGER: CheckId = CheckId::preflight("nvlink.fabric_manager");
pub const NVLINK_NVLSM: CheckId = CheckId::preflight("nvlink.nvlsm");
pub const NVLINK_FABRIC: CheckId = CheckId::preflight("nvlink.fabric");
pub const NVLINK_IMEX: CheckId = CheckId::preflight("nvlink.imex");
pub const NVLINK_DOMAIN: CheckId = CheckId::preflight("nvlink.domain");
pub const NVLINK_CONTROLLER: CheckId = CheckId::preflight("nvlink.controller");

pub const PCIE_GPUS: CheckId = CheckId::preflight("pcie.gpus");
pub const PCIE_GPU_LINK: CheckId = CheckId::preflight("pcie.gpu_link");
pub const PCIE_LINKS: CheckId = CheckId::preflight("pcie.links");
pub const PCIE_ERRORS: CheckId = CheckId::preflight("pcie.errors");
pub const PCIE_ACS: CheckId = CheckId::preflight("pcie.acs");

pub const NETWORK_PORTS: CheckId = CheckId::preflight("network.ports");
pub const NETWORK_FIRMWARE: CheckId = CheckId::preflight("network.firmware");
pub const NETWORK_MTU: CheckId = CheckId::preflight("network.mtu");
pub const NETWORK_BONDS: CheckId = CheckId::preflight("network.bonds");
pub const NETWORK_COUNTERS: CheckId = CheckId::preflight("network.counters");

pub const CABLING_LINKS: CheckId = CheckId::preflight("cabling.links");
pub const CABLING_RAILS: CheckId = CheckId::preflight("cabling.rails");
pub const CABLING_WIDTH: CheckId = CheckId::preflight("cabling.width");
pub const CABLING_ROCE: CheckId = CheckId::preflight("cabling.roce");

pub const HOST_CPU: CheckId = CheckId::preflight("host.cpu");
pub const HOST_NUMA: CheckId = CheckId::preflight("host.numa");
pub const HOST_MEMORY: CheckId = CheckId::preflight("host.memory");
pub const HOST_GOVERNOR: CheckId = CheckId::preflight("host.governor");
pub const HOST_NVME: CheckId = CheckId::preflight("host.nvme");
pub const HOST_NVME_HEALTH: CheckId = CheckId::preflight("host.nvme_health");
pub const HOST_NVME_PATHS: CheckId = CheckId::preflight("host.nvme_paths");
pub const HOST_MOUNTS: CheckId = CheckId::preflight("host.mounts");
pub const HOST_SPACE: CheckId = CheckId::preflight("host.space");
pub const HOST_SERVICES: CheckId = CheckId::preflight("host.services");
pub const HOST_TIME_SYNC: CheckId = CheckId::preflight("host.time_sync");
pub const HOST_KERNEL_LOG: CheckId = CheckId::preflight("host.kernel_log");

// The checks that any acceptance test may report.

pub const REACH_FREE: CheckId = CheckId::acceptance("reach.free");
pub const REACH_TOOLS: CheckId = CheckId::acceptance("reach.tools");
pub const REACH_FILE: CheckId = CheckId::acceptance("reach.file");
pub const HEALTH_COUNTERS: CheckId = CheckId::acceptance("health.counters");
pub const IDENTITY_REPLACED: CheckId =
    CheckId::acceptance("identity.replaced").finds_replaced_parts();
pub const CHECKLIST_ITEM: CheckId = CheckId::acceptance("checklist.item").needs_a_person();

// The checks of `bringup drift`, one for each kind of thing that it compares.

pub const DRIFT_FIRMWARE: CheckId = CheckId::drift("drift.firmware");
pub const DRIFT_BIOS: CheckId = CheckId::drift("drift.bios");
pub const DRIFT_BMC: CheckId = CheckId::drift("drift.bmc");
pub const DRIFT_BOOT_ORDER: CheckId = CheckId::drift("drift.boot_order");
pub const DRIFT_SOFTWARE: CheckId = CheckId::drift("drift.software");
pub const DRIFT_SHAPE: CheckId = CheckId::drift("drift.shape");
pub const DRIFT_LINKS: CheckId = CheckId::drift("drift.links");
pub const DRIFT_PCIE: CheckId = CheckId::drift("drift.pcie");
pub const DRIFT_COUNTERS: CheckId = CheckId::drift("drift.counters");
pub const DRIFT_PERFORMANCE: CheckId = CheckId::drift("drift.performance");
pub const DRIFT_ODD: CheckId = CheckId::drift("drift.odd");
pub const DRIFT_PARTS: CheckId = CheckId::drift("drift.parts").finds_replaced_parts();

// Ids that stand in for a check.

/// Labels the finding that explains an incomplete verdict, when no check applied to the device.
pub const VERDICT: CheckId = CheckId::new("verdict", Suite::None);

/// Stands for whichever health check failed, as the cause of a machine's bad overall health.
pub const ANY_HEALTH: CheckId = CheckId::new("health", Suite::None);
