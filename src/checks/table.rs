//! Every check, in the order that reports list them.

use super::{
    Check, Judged, Scope, Target, bios, cabling, cooling, event_log, fabric, facility, firmware,
    gpu, gpu_health, hardware, host, identity, network, nvlink, nvme, pcie, power, reach, software,
    switch, xid,
};
use crate::facts::host::nvidia_smi::PROBE as SMI;
use crate::facts::host::{
    self as probes, Probe, dmi, driver, kernel_log, lspci, neighbours, nvos, os, resources,
    services, toolkits,
};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::Via;
use crate::model::name::Role;

const ANY: &[Role] = &[Role::Compute, Role::NvlinkSwitch, Role::PowerShelf];
const WITH_HOST: &[Role] = &[Role::Compute, Role::NvlinkSwitch];
const COMPUTE: &[Role] = &[Role::Compute];
const SWITCH: &[Role] = &[Role::NvlinkSwitch];

const REACHES: &[&Probe] = &[
    &probes::network::PROBE,
    &neighbours::LLDP,
    &neighbours::INFINIBAND,
];

type Judge = fn(&Target<'_>) -> Judged;

const fn bmc(id: CheckId, judge: Judge, about: &'static str) -> Check {
    Check {
        id,
        about,
        via: Via::Bmc,
        consults_bmc: false,
        roles: ANY,
        probes: &[],
        scope: Scope::Device(judge),
    }
}

const fn ssh(
    id: CheckId,
    judge: Judge,
    probes: &'static [&'static Probe],
    about: &'static str,
) -> Check {
    Check {
        via: Via::Ssh,
        roles: COMPUTE,
        probes,
        ..bmc(id, judge, about)
    }
}

/// One that needs more than one device.
const fn wide(
    id: CheckId,
    via: Via,
    scope: Scope,
    probes: &'static [&'static Probe],
    about: &'static str,
) -> Check {
    Check {
        id,
        about,
        via,
        consults_bmc: false,
        roles: ANY,
        probes,
        scope,
    }
}

impl Check {
    const fn on(self, roles: &'static [Role]) -> Self {
        Self { roles, ..self }
    }

    const fn with_bmc(self) -> Self {
        Self {
            consults_bmc: true,
            ..self
        }
    }
}

#[rustfmt::skip]
pub static CHECKS: &[Check] = &[
    bmc(check_ids::REACH_BMC, reach::bmc, "The BMC answers and accepts the login"),
    bmc(check_ids::REACH_POWER, reach::power, "The host is on, so that everything can be read").on(WITH_HOST),
    bmc(check_ids::REACH_BASEBOARD, reach::baseboard, "The GPU baseboard's controller answers").on(COMPUTE),
    ssh(check_ids::REACH_SSH, reach::ssh, &[], "The host answers and accepts the login").on(WITH_HOST),
    ssh(check_ids::REACH_SUDO, reach::sudo, probes::PRIVILEGED, "The probes that need root get it"),

    wide(check_ids::IDENTITY_SERIAL, Via::Bmc, Scope::Fleet(identity::serial), &[], "The serial is the inventory's, and no other slot's"),
    bmc(check_ids::IDENTITY_MODEL, identity::model, "The machine is of the baseline's model and platform"),
    bmc(check_ids::IDENTITY_REVISION, identity::revision, "The main board's revision is the pinned one"),
    wide(check_ids::IDENTITY_HOST_SERIAL, Via::Ssh, Scope::Fleet(identity::host_serial), &[&dmi::SERIAL], "The host and the BMC are one machine").on(COMPUTE).with_bmc(),

    bmc(check_ids::FIRMWARE_BIOS, firmware::bios, "The BIOS version is the pinned one").on(WITH_HOST),
    bmc(check_ids::FIRMWARE_BMC, firmware::bmc, "The BMC version is the pinned one"),
    bmc(check_ids::FIRMWARE_COMPONENTS, firmware::components, "Each pinned component is there, on its version"),
    bmc(check_ids::FIRMWARE_ALIKE, firmware::alike, "Like parts run one version"),
    ssh(check_ids::FIRMWARE_HOST_BIOS, firmware::host_bios, &[&dmi::PROBE], "The BIOS version, date and vendor, as the host sees them").with_bmc(),

    bmc(check_ids::BIOS_SETTINGS, bios::settings, "Each pinned BIOS setting has its value").on(COMPUTE),
    bmc(check_ids::BIOS_PENDING, bios::pending, "No BIOS change is waiting for a reboot").on(COMPUTE),
    bmc(check_ids::BIOS_SECURE_BOOT, bios::secure_boot, "Secure boot is as pinned").on(COMPUTE),
    bmc(check_ids::BIOS_TPM, bios::tpm, "The TPM is as pinned, and healthy").on(COMPUTE),

    bmc(check_ids::HEALTH_SYSTEM, hardware::system, "The BMC's summary of the machine is OK"),
    bmc(check_ids::HEALTH_BOARDS, hardware::boards, "Every other board and controller is OK"),
    bmc(check_ids::HEALTH_CPUS, hardware::cpus, "The CPUs are all there, and OK").on(COMPUTE),
    bmc(check_ids::HEALTH_MEMORY, hardware::memory, "The memory is all there, and OK").on(COMPUTE),
    bmc(check_ids::HEALTH_DRIVES, hardware::drives, "The drives are all there, and none predicts failure").on(COMPUTE),
    bmc(check_ids::HEALTH_GPUS, hardware::gpus, "The BMC sees every GPU, and OK").on(COMPUTE),
    bmc(check_ids::HEALTH_SUPPLIES, power::supplies, "The power supplies are all there, and working"),
    bmc(check_ids::HEALTH_REDUNDANCY, power::redundancy, "The machine would survive the loss of a supply"),
    bmc(check_ids::HEALTH_FANS, cooling::fans, "The fans are all there, and turning"),
    bmc(check_ids::HEALTH_SENSORS, cooling::sensors, "Temperatures and voltages are within the BMC's thresholds"),
    bmc(check_ids::HEALTH_LEAKS, cooling::leaks, "Every leak detector is there, working and dry"),
    bmc(check_ids::HEALTH_EVENT_LOG, event_log::entries, "The hardware logs hold no unacknowledged trouble"),
    bmc(check_ids::HEALTH_CLOCK, event_log::clock, "The BMC's clock is within five minutes of ours"),
    ssh(check_ids::HEALTH_NVOS, switch::health, &[&nvos::HEALTH], "NVOS reports the switch tray healthy").on(SWITCH),

    bmc(check_ids::FACILITY_INLET, facility::inlet, "The room's temperature is within the site's limit"),
    bmc(check_ids::FACILITY_HUMIDITY, facility::humidity, "Humidity is within the site's limit"),
    bmc(check_ids::FACILITY_RISE, facility::rise, "The rise from inlet to exhaust is within the site's limit"),
    wide(check_ids::FACILITY_RACK_POWER, Via::Bmc, Scope::Rack(facility::rack_power), &[], "The rack's summed draw is within the site's limit"),

    ssh(check_ids::SOFTWARE_OS, software::os, &[&os::RELEASE], "The OS release is the pinned one"),
    ssh(check_ids::SOFTWARE_DGX_OS, software::dgx_os, &[&os::DGX_RELEASE], "The DGX OS version is the pinned one"),
    ssh(check_ids::SOFTWARE_KERNEL, software::kernel, &[&os::KERNEL], "The running kernel is the pinned one"),
    ssh(check_ids::SOFTWARE_CMDLINE, software::cmdline, &[&os::CMDLINE], "The kernel's command line has the pinned words"),
    ssh(check_ids::SOFTWARE_DRIVER, software::driver, &[&SMI], "The driver that nvidia-smi reports is the pinned one"),
    ssh(check_ids::SOFTWARE_DRIVER_INSTALL, software::driver_install, &[&driver::LOADED, &driver::INSTALLED], "The loaded driver is the installed one"),
    ssh(check_ids::SOFTWARE_FABRIC_MANAGER, software::fabric_manager, &[&probes::fabric::MANAGER_VERSION], "The fabric manager is the pinned one"),
    ssh(check_ids::SOFTWARE_CUDA, software::cuda, &[&toolkits::CUDA], "The CUDA toolkit is the pinned one"),
    ssh(check_ids::SOFTWARE_CONTAINER_TOOLKIT, software::container_toolkit, &[&toolkits::CONTAINER_TOOLKIT], "The container toolkit is the pinned one"),
    ssh(check_ids::SOFTWARE_OFED, software::ofed, &[&toolkits::OFED], "OFED is the pinned one"),
    ssh(check_ids::SOFTWARE_MODULES, software::modules, &[&os::MODULES], "The pinned kernel modules, such as GPUDirect's, are loaded"),
    ssh(check_ids::SOFTWARE_MODULE_SIGNING, software::module_signing, &[&driver::LOADED, &driver::INSTALLED], "The driver is signed, where that is pinned"),
    ssh(check_ids::SOFTWARE_PACKAGES, software::packages, &[&os::PACKAGES], "Each pinned package is installed, on its version"),
    ssh(check_ids::SOFTWARE_REBOOT, software::reboot, &[&software::REBOOT], "No update is waiting for a reboot"),
    ssh(check_ids::SOFTWARE_COMMANDS, software::commands, &[], "The baseline's own commands succeed").on(WITH_HOST),
    ssh(check_ids::SOFTWARE_NVOS, switch::version, &[&nvos::VERSION], "The NVOS version is the pinned one").on(SWITCH),

    ssh(check_ids::GPU_RESPONDS, gpu::responds, &[&SMI], "nvidia-smi answers in time, and has lost no GPU"),
    ssh(check_ids::GPU_COUNT, gpu::count, &[&SMI], "nvidia-smi sees every GPU"),
    ssh(check_ids::GPU_MODEL, gpu::model, &[&SMI], "The GPUs are of one model, the expected one"),
    ssh(check_ids::GPU_VBIOS, gpu::vbios, &[&SMI], "The GPUs run one VBIOS, the pinned one"),
    ssh(check_ids::GPU_MODES, gpu::modes, &[&SMI], "ECC is on and MIG off, unless pinned otherwise; persistence is as pinned"),
    ssh(check_ids::GPU_POWER_LIMIT, gpu::power_limit, &[&SMI], "The power limit is the pinned one"),
    ssh(check_ids::GPU_ECC, gpu_health::ecc, &[&SMI], "No uncorrectable memory error since the driver loaded"),
    ssh(check_ids::GPU_REMAP, gpu_health::remap, &[&SMI], "No row remap or repair is pending or has failed"),
    ssh(check_ids::GPU_RECOVERY, gpu_health::recovery, &[&SMI], "No GPU asks for a reset or reboot"),
    ssh(check_ids::GPU_SLOWDOWN, gpu_health::slowdown, &[&SMI], "No hardware, thermal or power-brake slowdown"),
    ssh(check_ids::GPU_XID, xid::xids, &[&kernel_log::PROBE], "No serious Xid or SXid since boot"),

    ssh(check_ids::NVLINK_LINKS, nvlink::links, &[&SMI, &probes::nvlink::PROBE], "Every NVLink is up, at its rate"),
    ssh(check_ids::NVLINK_FABRIC_MANAGER, nvlink::fabric_manager, &[&SMI, &probes::fabric::MANAGER_VERSION, &probes::fabric::MANAGER_STATE], "The fabric manager runs, on the driver's version"),
    ssh(check_ids::NVLINK_FABRIC, fabric::registration, &[&SMI], "Every GPU has joined a healthy fabric"),
    ssh(check_ids::NVLINK_IMEX, fabric::imex, &[&SMI, &probes::fabric::IMEX_STATE, &probes::fabric::IMEX], "IMEX runs, and connects every tray of the rack"),
    wide(check_ids::NVLINK_DOMAIN, Via::Ssh, Scope::Rack(fabric::domain), &[&SMI], "The rack is one NVLink domain").on(COMPUTE),
    wide(check_ids::NVLINK_CONTROLLER, Via::Ssh, Scope::Rack(switch::controller), &[&nvos::CLUSTER, &nvos::APPS], "One switch tray runs NMX-C, the rack's fabric manager").on(SWITCH),

    ssh(check_ids::PCIE_GPUS, pcie::gpus, &[&SMI, &lspci::LIST], "Every GPU is on the bus"),
    ssh(check_ids::PCIE_GPU_LINK, pcie::gpu_link, &[&SMI], "Each GPU's link has its width and generation"),
    ssh(check_ids::PCIE_LINKS, pcie::links, &[&lspci::DETAILS], "NICs, drives and the GPUs' switches link as fast as both ends can"),
    ssh(check_ids::PCIE_ERRORS, pcie::errors, &[&lspci::ERRORS, &lspci::LIST], "No uncorrectable PCIe error since boot"),
    ssh(check_ids::PCIE_ACS, pcie::acs, &[&lspci::DETAILS], "ACS does not redirect traffic between GPUs and NICs"),

    ssh(check_ids::NETWORK_PORTS, network::ports, &[&probes::network::PROBE], "Each mapped port is up, on its link layer and rate"),
    ssh(check_ids::NETWORK_FIRMWARE, network::firmware, &[&probes::network::PROBE], "Each mapped port's firmware is the pinned one"),
    ssh(check_ids::NETWORK_MTU, network::mtu, &[&probes::network::PROBE], "Each mapped port's MTU is the pinned one"),
    ssh(check_ids::NETWORK_BONDS, network::bonds, &[&probes::network::PROBE], "Each bond has its members, and they are up"),

    wide(check_ids::CABLING_LINKS, Via::Ssh, Scope::Fleet(cabling::links), REACHES, "Each port reaches the switch port that the plan gives it").on(COMPUTE),
    wide(check_ids::CABLING_RAILS, Via::Ssh, Scope::Fleet(cabling::rails), REACHES, "With no plan, each rail reaches a switch of that rail").on(COMPUTE),
    ssh(check_ids::CABLING_WIDTH, cabling::width, REACHES, "No link is narrower than it should be, or slower than the plan says"),
    ssh(check_ids::CABLING_ROCE, cabling::roce, &[&probes::network::PROBE, &neighbours::LLDP, &probes::roce::PROBE], "PFC, ECN and DSCP are as pinned, and the switch takes the pinned MTU"),

    ssh(check_ids::HOST_CPU, host::cpu, &[&resources::CPU], "The CPU model and thread count are as pinned, and none is offline"),
    ssh(check_ids::HOST_NUMA, host::numa, &[&resources::CPU], "The number of NUMA nodes with CPUs is the pinned one"),
    ssh(check_ids::HOST_MEMORY, host::memory, &[&resources::MEMORY], "The OS sees at least 95 % of the pinned memory"),
    ssh(check_ids::HOST_GOVERNOR, host::governor, &[&resources::GOVERNORS], "The CPU frequency governor is the pinned one"),
    ssh(check_ids::HOST_NVME, nvme::drives, &[&probes::nvme::CONTROLLERS], "The NVMe drives are all there, and live"),
    ssh(check_ids::HOST_NVME_HEALTH, nvme::health, &[&probes::nvme::CONTROLLERS, &probes::nvme::HEALTH], "No NVMe drive has a critical warning, media errors or low spare"),
    ssh(check_ids::HOST_NVME_PATHS, nvme::paths, &[&probes::nvme::CONTROLLERS], "Every path to NVMe over a fabric is there, and live"),
    ssh(check_ids::HOST_MOUNTS, host::mounts, &[&resources::MOUNTS], "The pinned mounts are there, and writable"),
    ssh(check_ids::HOST_SPACE, host::space, &[&resources::ROOT_SPACE, &resources::MOUNTS], "The root file system is not full"),
    ssh(check_ids::HOST_SERVICES, host::services, &[&services::UNITS], "The pinned services run, and no other has failed"),
    ssh(check_ids::HOST_TIME_SYNC, host::time_sync, &[&services::TIME], "The clock is synchronised"),
];
