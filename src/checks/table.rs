//! Every check, in the order that reports list them.

use super::{
    Check, Judged, Scope, Target, bios, cabling, cooling, event_log, fabric, facility, firmware, gpu, gpu_health,
    hardware, host, identity, network, nvlink, nvme, pcie, power, reach, software, switch, xid,
};
use crate::facts::host::nvidia_smi::PROBE as SMI;
use crate::facts::host::{
    self as probes, Probe, dmi, driver, kernel_log, lspci, neighbours, nvos, os, resources, services, toolkits,
};
use crate::model::evidence::Via;
use crate::model::name::Role;

const ANY: &[Role] = &[Role::Compute, Role::NvlinkSwitch, Role::PowerShelf];
const WITH_HOST: &[Role] = &[Role::Compute, Role::NvlinkSwitch];
const COMPUTE: &[Role] = &[Role::Compute];
const SWITCH: &[Role] = &[Role::NvlinkSwitch];

const REACHES: &[&Probe] = &[&probes::network::PROBE, &neighbours::LLDP, &neighbours::INFINIBAND];

type Judge = fn(&Target<'_>) -> Judged;

const fn bmc(id: &'static str, judge: Judge, about: &'static str) -> Check {
    Check { id, about, via: Via::Bmc, consults_bmc: false, roles: ANY, probes: &[], scope: Scope::Device(judge) }
}

const fn ssh(id: &'static str, judge: Judge, probes: &'static [&'static Probe], about: &'static str) -> Check {
    Check { via: Via::Ssh, roles: COMPUTE, probes, ..bmc(id, judge, about) }
}

/// One that needs more than one device.
const fn wide(
    id: &'static str,
    via: Via,
    scope: Scope,
    probes: &'static [&'static Probe],
    about: &'static str,
) -> Check {
    Check { id, about, via, consults_bmc: false, roles: ANY, probes, scope }
}

impl Check {
    const fn on(self, roles: &'static [Role]) -> Self {
        Self { roles, ..self }
    }

    const fn with_bmc(self) -> Self {
        Self { consults_bmc: true, ..self }
    }
}

#[rustfmt::skip]
pub static CHECKS: &[Check] = &[
    bmc("reach.bmc", reach::bmc, "The BMC answers and accepts the login"),
    bmc("reach.power", reach::power, "The host is on, so that everything can be read").on(WITH_HOST),
    bmc("reach.baseboard", reach::baseboard, "The GPU baseboard's controller answers").on(COMPUTE),
    ssh("reach.ssh", reach::ssh, &[], "The host answers and accepts the login").on(WITH_HOST),
    ssh("reach.sudo", reach::sudo, probes::PRIVILEGED, "The probes that need root get it"),

    wide("identity.serial", Via::Bmc, Scope::Fleet(identity::serial), &[], "The serial is the inventory's, and no other slot's"),
    bmc("identity.model", identity::model, "The machine is of the baseline's model and platform"),
    bmc("identity.revision", identity::revision, "The main board's revision is the pinned one"),
    wide("identity.host_serial", Via::Ssh, Scope::Fleet(identity::host_serial), &[&dmi::SERIAL], "The host and the BMC are one machine").on(COMPUTE).with_bmc(),

    bmc("firmware.bios", firmware::bios, "The BIOS version is the pinned one").on(WITH_HOST),
    bmc("firmware.bmc", firmware::bmc, "The BMC version is the pinned one"),
    bmc("firmware.components", firmware::components, "Each pinned component is there, on its version"),
    bmc("firmware.alike", firmware::alike, "Like parts run one version"),
    ssh("firmware.host_bios", firmware::host_bios, &[&dmi::PROBE], "The BIOS version, date and vendor, as the host sees them").with_bmc(),

    bmc("bios.settings", bios::settings, "Each pinned BIOS setting has its value").on(COMPUTE),
    bmc("bios.pending", bios::pending, "No BIOS change is waiting for a reboot").on(COMPUTE),
    bmc("bios.secure_boot", bios::secure_boot, "Secure boot is as pinned").on(COMPUTE),
    bmc("bios.tpm", bios::tpm, "The TPM is as pinned, and healthy").on(COMPUTE),

    bmc("health.system", hardware::system, "The BMC's summary of the machine is OK"),
    bmc("health.boards", hardware::boards, "Every other board and controller is OK"),
    bmc("health.cpus", hardware::cpus, "The CPUs are all there, and OK").on(COMPUTE),
    bmc("health.memory", hardware::memory, "The memory is all there, and OK").on(COMPUTE),
    bmc("health.drives", hardware::drives, "The drives are all there, and none predicts failure").on(COMPUTE),
    bmc("health.gpus", hardware::gpus, "The BMC sees every GPU, and OK").on(COMPUTE),
    bmc("health.supplies", power::supplies, "The power supplies are all there, and working"),
    bmc("health.redundancy", power::redundancy, "The machine would survive the loss of a supply"),
    bmc("health.fans", cooling::fans, "The fans are all there, and turning"),
    bmc("health.sensors", cooling::sensors, "Temperatures and voltages are within the BMC's thresholds"),
    bmc("health.leaks", cooling::leaks, "Every leak detector is there, working and dry"),
    bmc("health.event_log", event_log::entries, "The hardware logs hold no unacknowledged trouble"),
    bmc("health.clock", event_log::clock, "The BMC's clock is within five minutes of ours"),
    ssh("health.nvos", switch::health, &[&nvos::HEALTH], "NVOS reports the switch tray healthy").on(SWITCH),

    bmc("facility.inlet", facility::inlet, "The room's temperature is within the site's limit"),
    bmc("facility.humidity", facility::humidity, "Humidity is within the site's limit"),
    bmc("facility.rise", facility::rise, "The rise from inlet to exhaust is within the site's limit"),
    wide("facility.rack_power", Via::Bmc, Scope::Rack(facility::rack_power), &[], "The rack's summed draw is within the site's limit"),

    ssh("software.os", software::os, &[&os::RELEASE], "The OS release is the pinned one"),
    ssh("software.dgx_os", software::dgx_os, &[&os::DGX_RELEASE], "The DGX OS version is the pinned one"),
    ssh("software.kernel", software::kernel, &[&os::KERNEL], "The running kernel is the pinned one"),
    ssh("software.cmdline", software::cmdline, &[&os::CMDLINE], "The kernel's command line has the pinned words"),
    ssh("software.driver", software::driver, &[&SMI], "The driver that nvidia-smi reports is the pinned one"),
    ssh("software.driver_install", software::driver_install, &[&driver::LOADED, &driver::INSTALLED], "The loaded driver is the installed one"),
    ssh("software.fabric_manager", software::fabric_manager, &[&probes::fabric::MANAGER_VERSION], "The fabric manager is the pinned one"),
    ssh("software.cuda", software::cuda, &[&toolkits::CUDA], "The CUDA toolkit is the pinned one"),
    ssh("software.container_toolkit", software::container_toolkit, &[&toolkits::CONTAINER_TOOLKIT], "The container toolkit is the pinned one"),
    ssh("software.ofed", software::ofed, &[&toolkits::OFED], "OFED is the pinned one"),
    ssh("software.modules", software::modules, &[&os::MODULES], "The pinned kernel modules, such as GPUDirect's, are loaded"),
    ssh("software.module_signing", software::module_signing, &[&driver::LOADED, &driver::INSTALLED], "The driver is signed, where that is pinned"),
    ssh("software.packages", software::packages, &[&os::PACKAGES], "Each pinned package is installed, on its version"),
    ssh("software.reboot", software::reboot, &[&software::REBOOT], "No update is waiting for a reboot"),
    ssh("software.commands", software::commands, &[], "The baseline's own commands succeed").on(WITH_HOST),
    ssh("software.nvos", switch::version, &[&nvos::VERSION], "The NVOS version is the pinned one").on(SWITCH),

    ssh("gpu.responds", gpu::responds, &[&SMI], "nvidia-smi answers in time, and has lost no GPU"),
    ssh("gpu.count", gpu::count, &[&SMI], "nvidia-smi sees every GPU"),
    ssh("gpu.model", gpu::model, &[&SMI], "The GPUs are of one model, the expected one"),
    ssh("gpu.vbios", gpu::vbios, &[&SMI], "The GPUs run one VBIOS, the pinned one"),
    ssh("gpu.modes", gpu::modes, &[&SMI], "ECC is on and MIG off, unless pinned otherwise; persistence is as pinned"),
    ssh("gpu.power_limit", gpu::power_limit, &[&SMI], "The power limit is the pinned one"),
    ssh("gpu.ecc", gpu_health::ecc, &[&SMI], "No uncorrectable memory error since the driver loaded"),
    ssh("gpu.remap", gpu_health::remap, &[&SMI], "No row remap or repair is pending or has failed"),
    ssh("gpu.recovery", gpu_health::recovery, &[&SMI], "No GPU asks for a reset or reboot"),
    ssh("gpu.slowdown", gpu_health::slowdown, &[&SMI], "No hardware, thermal or power-brake slowdown"),
    ssh("gpu.xid", xid::xids, &[&kernel_log::PROBE], "No serious Xid or SXid since boot"),

    ssh("nvlink.links", nvlink::links, &[&SMI, &probes::nvlink::PROBE], "Every NVLink is up, at its rate"),
    ssh("nvlink.fabric_manager", nvlink::fabric_manager, &[&SMI, &probes::fabric::MANAGER_VERSION, &probes::fabric::MANAGER_STATE], "The fabric manager runs, on the driver's version"),
    ssh("nvlink.fabric", fabric::registration, &[&SMI], "Every GPU has joined a healthy fabric"),
    ssh("nvlink.imex", fabric::imex, &[&SMI, &probes::fabric::IMEX_STATE, &probes::fabric::IMEX], "IMEX runs, and connects every tray of the rack"),
    wide("nvlink.domain", Via::Ssh, Scope::Rack(fabric::domain), &[&SMI], "The rack is one NVLink domain").on(COMPUTE),
    wide("nvlink.controller", Via::Ssh, Scope::Rack(switch::controller), &[&nvos::CLUSTER, &nvos::APPS], "One switch tray runs NMX-C, the rack's fabric manager").on(SWITCH),

    ssh("pcie.gpus", pcie::gpus, &[&SMI, &lspci::LIST], "Every GPU is on the bus"),
    ssh("pcie.gpu_link", pcie::gpu_link, &[&SMI], "Each GPU's link has its width and generation"),
    ssh("pcie.links", pcie::links, &[&lspci::DETAILS], "NICs, drives and the GPUs' switches link as fast as both ends can"),
    ssh("pcie.errors", pcie::errors, &[&lspci::ERRORS, &lspci::LIST], "No uncorrectable PCIe error since boot"),
    ssh("pcie.acs", pcie::acs, &[&lspci::DETAILS], "ACS does not redirect traffic between GPUs and NICs"),

    ssh("network.ports", network::ports, &[&probes::network::PROBE], "Each mapped port is up, on its link layer and rate"),
    ssh("network.firmware", network::firmware, &[&probes::network::PROBE], "Each mapped port's firmware is the pinned one"),
    ssh("network.mtu", network::mtu, &[&probes::network::PROBE], "Each mapped port's MTU is the pinned one"),
    ssh("network.bonds", network::bonds, &[&probes::network::PROBE], "Each bond has its members, and they are up"),

    wide("cabling.links", Via::Ssh, Scope::Fleet(cabling::links), REACHES, "Each port reaches the switch port that the plan gives it").on(COMPUTE),
    wide("cabling.rails", Via::Ssh, Scope::Fleet(cabling::rails), REACHES, "With no plan, each rail reaches a switch of that rail").on(COMPUTE),
    ssh("cabling.width", cabling::width, REACHES, "No link is narrower than it should be, or slower than the plan says"),
    ssh("cabling.roce", cabling::roce, &[&probes::network::PROBE, &neighbours::LLDP, &probes::roce::PROBE], "PFC, ECN and DSCP are as pinned, and the switch takes the pinned MTU"),

    ssh("host.cpu", host::cpu, &[&resources::CPU], "The CPU model and thread count are as pinned, and none is offline"),
    ssh("host.numa", host::numa, &[&resources::CPU], "The number of NUMA nodes with CPUs is the pinned one"),
    ssh("host.memory", host::memory, &[&resources::MEMORY], "The OS sees at least 95 % of the pinned memory"),
    ssh("host.governor", host::governor, &[&resources::GOVERNORS], "The CPU frequency governor is the pinned one"),
    ssh("host.nvme", nvme::drives, &[&probes::nvme::CONTROLLERS], "The NVMe drives are all there, and live"),
    ssh("host.nvme_health", nvme::health, &[&probes::nvme::CONTROLLERS, &probes::nvme::HEALTH], "No NVMe drive has a critical warning, media errors or low spare"),
    ssh("host.nvme_paths", nvme::paths, &[&probes::nvme::CONTROLLERS], "Every path to NVMe over a fabric is there, and live"),
    ssh("host.mounts", host::mounts, &[&resources::MOUNTS], "The pinned mounts are there, and writable"),
    ssh("host.space", host::space, &[&resources::ROOT_SPACE, &resources::MOUNTS], "The root file system is not full"),
    ssh("host.services", host::services, &[&services::UNITS], "The pinned services run, and no other has failed"),
    ssh("host.time_sync", host::time_sync, &[&services::TIME], "The clock is synchronised"),
];
