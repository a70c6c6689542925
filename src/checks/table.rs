//! Every preflight check, in the order that reports list them.
//!
//! `check.rs` explains the builder's methods and their defaults.

use super::check::CheckScope::{Device, Fleet, Rack};
use super::check::{Check, over_bmc, over_ssh};
use super::{
    bios, bmc_settings, cabling, cdu, cooling, event_log, fabric, facility, feed, firmware, gpu,
    gpu_alike, gpu_health, gpu_link, gpu_wear, hardware, host, identity, imex_kubernetes, leaks,
    link_counters, log_lines, network, nvlink, nvlink_nvlsm, nvme, other_parts, pcie, peers, power,
    reach, software, switch, xid,
};
use crate::facts::host::{
    self as probes, Probe, dmi, driver, inforom, kernel_log, lspci, neighbours, nvidia_smi, nvos,
    os, resources, services, toolkits,
};
use crate::model::check_ids;
use crate::model::name::Role;

const EVERY_ROLE: &[Role] = &[
    Role::Compute,
    Role::NvlinkSwitch,
    Role::PowerShelf,
    Role::Pdu,
    Role::Cdu,
];
const WITH_HOST: &[Role] = &[Role::Compute, Role::NvlinkSwitch];
const COMPUTE: &[Role] = &[Role::Compute];
const CDU: &[Role] = &[Role::Cdu];
const SWITCH: &[Role] = &[Role::NvlinkSwitch];
const PDU: &[Role] = &[Role::Pdu];
const ON_A_FEED: &[Role] = &[Role::Pdu, Role::PowerShelf];

/// The probes that list a host's ports, and show what each is cabled to.
const WIRING_PROBES: &[&Probe] = &[
    &probes::network::PROBE,
    &neighbours::LLDP,
    &neighbours::INFINIBAND,
];

/// The probes that show a host's NVLinks, and whether it should have any.
const NVLINK_PROBES: &[&Probe] = &[
    &nvidia_smi::PROBE,
    &probes::nvlink::PROBE,
    &probes::fabric::MANAGER_STATE,
    &lspci::LIST,
];

/// Every preflight check. A device's findings come in this order.
pub static CHECKS: &[Check] = &[
    // ---- Whether the device can be read at all.
    over_bmc(check_ids::REACH_BMC, Device(reach::bmc))
        .roles(EVERY_ROLE)
        .runs_without_address()
        .passes_when(
            "The BMC answers and accepts the login, or the readings command gives readings",
        ),
    over_bmc(check_ids::REACH_POWER, Device(reach::power))
        .roles(WITH_HOST)
        .passes_when("The host is on, so that everything can be read"),
    over_bmc(check_ids::REACH_BASEBOARD, Device(reach::baseboard))
        .roles(COMPUTE)
        .passes_when("The GPU baseboard's controller answers"),
    over_ssh(check_ids::REACH_SSH, Device(reach::ssh))
        .roles(WITH_HOST)
        .runs_without_address()
        .passes_when("The host answers and accepts the login"),
    over_ssh(check_ids::REACH_SUDO, Device(reach::sudo))
        .probes(probes::PRIVILEGED)
        .passes_when("The probes that need root get it"),
    // ---- Whether the slot holds the right machine.
    over_bmc(check_ids::IDENTITY_SERIAL, Fleet(identity::serial))
        .roles(EVERY_ROLE)
        .passes_when("The serial is the inventory's, and no other slot's"),
    over_bmc(check_ids::IDENTITY_MODEL, Device(identity::model))
        .roles(EVERY_ROLE)
        .passes_when("The machine is of the baseline's model and platform"),
    over_bmc(check_ids::IDENTITY_REVISION, Device(identity::revision))
        .passes_when("The main board's revision is the pinned one"),
    over_ssh(
        check_ids::IDENTITY_HOST_SERIAL,
        Fleet(identity::host_serial),
    )
    // The host's name is not judged. `export` gives it to schedulers.
    .probes(&[&dmi::SERIAL, &os::HOSTNAME])
    .consults_bmc()
    .passes_when("The host and the BMC are one machine"),
    // ---- Firmware versions.
    over_bmc(check_ids::FIRMWARE_BIOS, Device(firmware::bios))
        .roles(WITH_HOST)
        .passes_when("The BIOS version is the pinned one"),
    over_bmc(check_ids::FIRMWARE_BMC, Device(firmware::bmc))
        .roles(EVERY_ROLE)
        .passes_when("The BMC version is the pinned one"),
    over_bmc(check_ids::FIRMWARE_COMPONENTS, Device(firmware::components))
        .passes_when("Each pinned component is there, on its version"),
    over_bmc(check_ids::FIRMWARE_ALIKE, Device(firmware::alike))
        .passes_when("Like parts run one version"),
    over_ssh(check_ids::FIRMWARE_HOST_BIOS, Device(firmware::host_bios))
        .probes(&[&dmi::PROBE])
        .consults_bmc()
        .passes_when("The BIOS version, date and vendor, as the host sees them"),
    // ---- BIOS settings.
    over_bmc(check_ids::BIOS_SETTINGS, Device(bios::settings))
        .roles(COMPUTE)
        .passes_when("Each pinned BIOS setting has its value"),
    over_bmc(check_ids::BIOS_PENDING, Device(bios::pending))
        .roles(COMPUTE)
        .passes_when("No BIOS change is waiting for a reboot"),
    over_bmc(check_ids::BIOS_SECURE_BOOT, Device(bios::secure_boot))
        .roles(COMPUTE)
        .passes_when("Secure boot is as pinned"),
    over_bmc(check_ids::BIOS_TPM, Device(bios::tpm))
        .roles(COMPUTE)
        .passes_when("The TPM is as pinned, and healthy"),
    // ---- The BMC's own settings.
    over_bmc(check_ids::BMC_NTP, Device(bmc_settings::ntp))
        .roles(EVERY_ROLE)
        .passes_when("The BMC uses the pinned NTP servers, and no others"),
    over_bmc(check_ids::BMC_SYSLOG, Device(bmc_settings::syslog))
        .roles(EVERY_ROLE)
        .passes_when("The BMC sends its log to the pinned syslog servers, and no others"),
    over_bmc(check_ids::BMC_ACCOUNTS, Device(bmc_settings::accounts))
        .roles(EVERY_ROLE)
        .passes_when("Every account that is enabled on the BMC is an allowed one"),
    over_bmc(check_ids::BMC_PROTOCOLS, Device(bmc_settings::protocols))
        .roles(EVERY_ROLE)
        .passes_when("Each of the BMC's network protocols is on or off, as pinned"),
    // ---- Hardware health, as the device reports it.
    over_bmc(check_ids::HEALTH_SYSTEM, Device(hardware::system))
        .passes_when("The BMC's summary of the machine is OK"),
    over_bmc(check_ids::HEALTH_BOARDS, Device(hardware::boards))
        .passes_when("Every other board and controller is OK"),
    over_bmc(check_ids::HEALTH_CPUS, Device(hardware::cpus))
        .roles(COMPUTE)
        .passes_when("The CPUs are all there, and OK"),
    over_bmc(check_ids::HEALTH_MEMORY, Device(hardware::memory))
        .roles(COMPUTE)
        .passes_when("The memory is all there, and OK"),
    over_bmc(check_ids::HEALTH_DRIVES, Device(hardware::drives))
        .roles(COMPUTE)
        .passes_when("The drives are all there, and none predicts failure"),
    over_bmc(check_ids::HEALTH_GPUS, Device(hardware::gpus))
        .roles(COMPUTE)
        .passes_when("The BMC sees every GPU, and OK"),
    over_bmc(check_ids::HEALTH_PARTS, Device(other_parts::health))
        .passes_when("Adapters, PCIe devices, switches and subsystems are OK"),
    over_bmc(check_ids::HEALTH_PEERS, Fleet(peers::parts))
        .passes_when("It has as many parts as others of its model, where no count is pinned"),
    over_bmc(check_ids::HEALTH_SUPPLIES, Device(power::supplies))
        .passes_when("The power supplies are all there, and working"),
    over_bmc(check_ids::HEALTH_REDUNDANCY, Device(power::redundancy))
        .passes_when("The machine would survive the loss of a supply"),
    over_bmc(check_ids::HEALTH_FANS, Device(cooling::fans))
        .passes_when("The fans are all there, and turning"),
    over_bmc(check_ids::HEALTH_SENSORS, Device(cooling::sensors))
        .passes_when("Temperatures and voltages are within the BMC's thresholds"),
    over_bmc(check_ids::HEALTH_LEAKS, Device(leaks::detectors))
        .passes_when("Every leak detector is there, working and dry"),
    over_bmc(check_ids::HEALTH_EVENT_LOG, Device(event_log::entries))
        .passes_when("The hardware logs hold no unacknowledged trouble"),
    over_bmc(check_ids::HEALTH_CLOCK, Device(event_log::clock))
        .passes_when("The BMC's clock is within five minutes of ours"),
    over_ssh(check_ids::HEALTH_NVOS, Device(switch::health))
        .roles(SWITCH)
        .probes(&[&nvos::HEALTH])
        .passes_when("NVOS reports the switch tray healthy"),
    // ---- The rack's feeds, as its PDUs and shelves show them.
    over_bmc(check_ids::POWER_HEALTH, Device(feed::health))
        .roles(PDU)
        .passes_when("The PDU reports no fault in itself, its circuits or its outlets"),
    over_bmc(check_ids::POWER_VOLTAGE, Device(feed::voltage))
        .roles(ON_A_FEED)
        .passes_when("Every phase of each inlet is live, and within the voltage limit"),
    over_bmc(check_ids::POWER_BREAKERS, Device(feed::breakers))
        .roles(ON_A_FEED)
        .passes_when("Every breaker is closed"),
    over_bmc(check_ids::POWER_LOAD, Device(feed::load))
        .roles(ON_A_FEED)
        .passes_when("Each inlet and branch is within the site's share of its rating"),
    over_bmc(check_ids::POWER_FEEDS, Rack(feed::feeds))
        .roles(&[Role::Compute, Role::Pdu, Role::PowerShelf])
        .passes_when("The rack has two or more feeds, and all are live"),
    // ---- The room and the power feed.
    over_bmc(check_ids::FACILITY_INLET, Device(facility::inlet))
        .passes_when("The room's temperature is within the site's limit"),
    over_bmc(check_ids::FACILITY_HUMIDITY, Device(facility::humidity))
        .passes_when("Humidity is within the site's limit"),
    over_bmc(check_ids::FACILITY_RISE, Device(facility::rise))
        .passes_when("The rise from inlet to exhaust is within the site's limit"),
    over_bmc(check_ids::FACILITY_RACK_POWER, Rack(facility::rack_power))
        .roles(&[
            Role::Compute,
            Role::NvlinkSwitch,
            Role::PowerShelf,
            Role::Pdu,
        ])
        .passes_when("The rack's summed draw is within the site's limit"),
    // ---- The CDUs.
    over_bmc(check_ids::COOLING_LEAKS, Device(cdu::leaks))
        .roles(CDU)
        .passes_when("Every leak detector of the CDU is there, working and dry"),
    over_bmc(check_ids::COOLING_FLOW, Device(cdu::flow))
        .roles(CDU)
        .passes_when("Coolant is flowing in every loop, within the site's limit"),
    over_bmc(check_ids::COOLING_PUMPS, Device(cdu::pumps))
        .roles(CDU)
        .passes_when("No pump has failed, and one is running"),
    over_bmc(check_ids::COOLING_REDUNDANCY, Device(cdu::redundancy))
        .roles(CDU)
        .passes_when("The CDU would survive the loss of a pump"),
    over_bmc(check_ids::COOLING_SUPPLY, Device(cdu::supply))
        .roles(CDU)
        .passes_when("The coolant's supply temperature is within the site's limit"),
    over_bmc(check_ids::COOLING_RISE, Device(cdu::rise))
        .roles(CDU)
        .passes_when("The rise from supply to return is within the site's limit"),
    over_bmc(check_ids::COOLING_PRESSURE, Device(cdu::pressure))
        .roles(CDU)
        .passes_when("The pressure between supply and return is within the site's limit"),
    over_bmc(check_ids::COOLING_DEW_POINT, Device(cdu::dew_point))
        .roles(CDU)
        .passes_when("The supply is above the dew point, by the site's margin"),
    over_bmc(check_ids::COOLING_RESERVOIR, Device(cdu::reservoir))
        .roles(CDU)
        .passes_when("Every reservoir is healthy, and holds enough coolant"),
    over_bmc(check_ids::COOLING_HEALTH, Device(cdu::health))
        .roles(CDU)
        .passes_when("The CDU and all its other parts are OK"),
    // ---- The host's software.
    over_ssh(check_ids::SOFTWARE_OS, Device(software::os))
        .probes(&[&os::RELEASE])
        .passes_when("The OS release is the pinned one"),
    over_ssh(check_ids::SOFTWARE_DGX_OS, Device(software::dgx_os))
        .probes(&[&os::DGX_RELEASE])
        .passes_when("The DGX OS version is the pinned one"),
    over_ssh(check_ids::SOFTWARE_KERNEL, Device(software::kernel))
        .probes(&[&os::KERNEL])
        .passes_when("The running kernel is the pinned one"),
    over_ssh(check_ids::SOFTWARE_CMDLINE, Device(software::cmdline))
        .probes(&[&os::CMDLINE])
        .passes_when("The kernel's command line has the pinned words"),
    over_ssh(check_ids::SOFTWARE_DRIVER, Device(software::driver))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("The driver that nvidia-smi reports is the pinned one"),
    over_ssh(
        check_ids::SOFTWARE_DRIVER_INSTALL,
        Device(software::driver_install),
    )
    .probes(&[&driver::LOADED, &driver::INSTALLED])
    .passes_when("The loaded driver is the installed one"),
    over_ssh(
        check_ids::SOFTWARE_FABRIC_MANAGER,
        Device(software::fabric_manager),
    )
    .probes(&[&probes::fabric::MANAGER_VERSION])
    .passes_when("The fabric manager is the pinned one"),
    over_ssh(check_ids::SOFTWARE_CUDA, Device(software::cuda))
        .probes(&[&toolkits::CUDA])
        .passes_when("The CUDA toolkit is the pinned one"),
    over_ssh(
        check_ids::SOFTWARE_CONTAINER_TOOLKIT,
        Device(software::container_toolkit),
    )
    .probes(&[&toolkits::CONTAINER_TOOLKIT])
    .passes_when("The container toolkit is the pinned one"),
    over_ssh(check_ids::SOFTWARE_OFED, Device(software::ofed))
        .probes(&[&toolkits::OFED])
        .passes_when("OFED is the pinned one"),
    over_ssh(check_ids::SOFTWARE_MODULES, Device(software::modules))
        .probes(&[&os::MODULES])
        .passes_when("The pinned kernel modules, such as GPUDirect's, are loaded"),
    over_ssh(
        check_ids::SOFTWARE_MODULE_SIGNING,
        Device(software::module_signing),
    )
    .probes(&[&driver::LOADED, &driver::INSTALLED])
    .passes_when("The driver is signed, where that is pinned"),
    over_ssh(check_ids::SOFTWARE_PACKAGES, Device(software::packages))
        .probes(&[&os::PACKAGES])
        .passes_when("Each pinned package is installed, on its version"),
    over_ssh(check_ids::SOFTWARE_REBOOT, Device(software::reboot))
        .probes(&[&software::REBOOT_PROBE])
        .passes_when("No update is waiting for a reboot"),
    over_ssh(check_ids::SOFTWARE_COMMANDS, Device(software::commands))
        .roles(WITH_HOST)
        .passes_when("The baseline's own commands succeed"),
    over_ssh(check_ids::SOFTWARE_NVOS, Device(switch::version))
        .roles(SWITCH)
        .probes(&[&nvos::VERSION])
        .passes_when("The NVOS version is the pinned one"),
    // ---- GPUs.
    over_ssh(check_ids::GPU_RESPONDS, Device(gpu::responds))
        .probes(&[&nvidia_smi::PROBE, &inforom::PROBE])
        .passes_when("nvidia-smi answers in time, and has lost no GPU"),
    over_ssh(check_ids::GPU_COUNT, Device(gpu::count))
        .probes(&[&nvidia_smi::PROBE, &resources::CPU])
        .passes_when("nvidia-smi sees every GPU"),
    over_ssh(check_ids::GPU_MODEL, Device(gpu::model))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("The GPUs are of one model, the expected one"),
    over_ssh(check_ids::GPU_VBIOS, Device(gpu::vbios))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("The GPUs run one VBIOS, the pinned one"),
    over_ssh(check_ids::GPU_MODES, Device(gpu::modes))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("ECC is on and MIG off, unless pinned otherwise; persistence is as pinned"),
    over_ssh(check_ids::GPU_POWER_LIMIT, Device(gpu::power_limit))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("The power limit is the pinned one"),
    over_ssh(check_ids::GPU_ALIKE, Device(gpu_alike::alike))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("The GPUs' limits and clocks are alike, and none is below its default"),
    over_ssh(check_ids::GPU_ECC, Device(gpu_health::ecc))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("No uncorrectable memory error since the driver loaded"),
    over_ssh(check_ids::GPU_REMAP, Device(gpu_health::remap))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("No row remap or repair is pending or has failed"),
    over_ssh(check_ids::GPU_WEAR, Device(gpu_wear::wear))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("No GPU's memory has had many errors, or is running out of spare rows"),
    over_ssh(check_ids::GPU_INFOROM, Device(gpu_wear::inforom))
        .probes(&[&nvidia_smi::PROBE, &inforom::PROBE])
        .passes_when("No GPU's infoROM is corrupt"),
    over_ssh(check_ids::GPU_RECOVERY, Device(gpu_health::recovery))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("No GPU asks for a reset or reboot"),
    over_ssh(check_ids::GPU_SLOWDOWN, Device(gpu_health::slowdown))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("No hardware, thermal or power-brake slowdown"),
    over_ssh(check_ids::GPU_XID, Device(xid::xids))
        .probes(&[&kernel_log::PROBE])
        .passes_when("No serious Xid or SXid since boot"),
    // ---- NVLink.
    over_ssh(check_ids::NVLINK_LINKS, Device(nvlink::links))
        .probes(NVLINK_PROBES)
        .passes_when("Every NVLink is up, at its rate"),
    over_ssh(
        check_ids::NVLINK_FABRIC_MANAGER,
        Device(nvlink::fabric_manager),
    )
    .probes(&[
        &nvidia_smi::PROBE,
        &probes::fabric::MANAGER_VERSION,
        &probes::fabric::MANAGER_STATE,
        &probes::nvlink::PROBE,
        &lspci::LIST,
    ])
    .passes_when("The fabric manager runs, on the driver's version"),
    over_ssh(check_ids::NVLINK_NVLSM, Device(nvlink_nvlsm::running))
        .probes(&[
            &nvidia_smi::PROBE,
            &nvlink_nvlsm::PROBE,
            &probes::network::PROBE,
        ])
        .passes_when("NVLSM runs, on a baseboard whose NVSwitches need it"),
    over_ssh(check_ids::NVLINK_FABRIC, Device(fabric::registration))
        .probes(NVLINK_PROBES)
        .passes_when("Every GPU has joined a healthy fabric"),
    over_ssh(check_ids::NVLINK_IMEX, Device(fabric::imex))
        .probes(&[
            &nvidia_smi::PROBE,
            &probes::fabric::IMEX_STATE,
            &probes::fabric::IMEX,
            &imex_kubernetes::PROBE,
            &probes::nvlink::PROBE,
        ])
        .passes_when("IMEX runs, and connects every tray of the rack"),
    over_ssh(check_ids::NVLINK_DOMAIN, Rack(fabric::domain))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("The rack is one NVLink domain"),
    over_ssh(check_ids::NVLINK_CONTROLLER, Rack(switch::controller))
        .roles(SWITCH)
        .probes(&[&nvos::CLUSTER, &nvos::APPS])
        .passes_when("One switch tray runs NMX-C, the rack's fabric manager"),
    // ---- PCIe.
    over_ssh(check_ids::PCIE_GPUS, Device(pcie::gpus))
        .probes(&[&nvidia_smi::PROBE, &lspci::LIST])
        .runs_without_gpus()
        .passes_when("Every GPU is on the bus"),
    over_ssh(check_ids::PCIE_GPU_LINK, Device(gpu_link::gpu_link))
        .probes(&[&nvidia_smi::PROBE])
        .passes_when("Each GPU's link has its width and generation"),
    over_ssh(check_ids::PCIE_LINKS, Device(pcie::links))
        .probes(&[&lspci::DETAILS])
        .passes_when(
            "NICs, drives and the switches above them or a GPU link as fast as both ends can",
        ),
    over_ssh(check_ids::PCIE_ERRORS, Device(pcie::errors))
        .probes(&[&lspci::ERRORS, &lspci::LIST])
        .passes_when("No uncorrectable PCIe error since boot"),
    over_ssh(check_ids::PCIE_ACS, Device(pcie::acs))
        .probes(&[&lspci::DETAILS])
        .passes_when("ACS does not redirect traffic between GPUs and NICs"),
    // ---- Network ports.
    over_ssh(check_ids::NETWORK_PORTS, Device(network::ports))
        .probes(&[&probes::network::PROBE])
        .passes_when("Each mapped port is up, on its link layer and rate"),
    over_ssh(check_ids::NETWORK_FIRMWARE, Device(network::firmware))
        .probes(&[&probes::network::PROBE])
        .passes_when("Each mapped port's firmware is the pinned one"),
    over_ssh(check_ids::NETWORK_MTU, Device(network::mtu))
        .probes(&[&probes::network::PROBE])
        .passes_when("Each mapped port's MTU is the pinned one"),
    over_ssh(check_ids::NETWORK_BONDS, Device(network::bonds))
        .probes(&[&probes::network::PROBE])
        .passes_when("Each bond has its members, and they are up"),
    over_ssh(
        check_ids::NETWORK_COUNTERS,
        Device(link_counters::since_boot),
    )
    .probes(link_counters::PROBES)
    .passes_when("No port has gone down often, or counted many errors, since boot"),
    // ---- Cabling.
    over_ssh(check_ids::CABLING_LINKS, Fleet(cabling::links))
        .probes(WIRING_PROBES)
        .passes_when("Each port reaches the switch port that the plan gives it"),
    over_ssh(check_ids::CABLING_RAILS, Fleet(cabling::rails))
        .probes(WIRING_PROBES)
        .passes_when("With no plan, each rail reaches a switch of that rail"),
    over_ssh(check_ids::CABLING_WIDTH, Device(cabling::width))
        .probes(WIRING_PROBES)
        .passes_when("No link is narrower than it should be, or slower than the plan says"),
    over_ssh(check_ids::CABLING_ROCE, Device(cabling::roce))
        .probes(&[
            &probes::network::PROBE,
            &neighbours::LLDP,
            &probes::roce::PROBE,
        ])
        .passes_when("PFC, ECN and DSCP are as pinned, and the switch takes the pinned MTU"),
    // ---- The host's own resources.
    over_ssh(check_ids::HOST_CPU, Device(host::cpu))
        .probes(&[&resources::CPU])
        .passes_when("The CPU model and thread count are as pinned, and none is offline"),
    over_ssh(check_ids::HOST_NUMA, Device(host::numa))
        // The GPUs' affinity is not judged. `export` gives it to Slurm.
        .probes(&[&resources::CPU, &probes::affinity::PROBE])
        .passes_when("The number of NUMA nodes with CPUs is the pinned one"),
    over_ssh(check_ids::HOST_MEMORY, Device(host::memory))
        .probes(&[&resources::MEMORY, &resources::NODE_MEMORY, &resources::CPU])
        .passes_when("The OS sees at least 95 % of the pinned memory, apart from the GPUs' memory"),
    over_ssh(check_ids::HOST_GOVERNOR, Device(host::governor))
        .probes(&[&resources::GOVERNORS])
        .passes_when("The CPU frequency governor is the pinned one"),
    over_ssh(check_ids::HOST_NVME, Device(nvme::drives))
        .probes(&[&probes::nvme::CONTROLLERS, &lspci::LIST])
        .passes_when("The NVMe drives are all there, and live"),
    over_ssh(check_ids::HOST_NVME_HEALTH, Device(nvme::health))
        .probes(&[&probes::nvme::CONTROLLERS, &probes::nvme::HEALTH])
        .passes_when("No NVMe drive has a critical warning, media errors or low spare"),
    over_ssh(check_ids::HOST_NVME_PATHS, Device(nvme::paths))
        .probes(&[&probes::nvme::CONTROLLERS])
        .passes_when("Every path to NVMe over a fabric is there, and live"),
    over_ssh(check_ids::HOST_MOUNTS, Device(host::mounts))
        .probes(&[&resources::MOUNTS])
        .passes_when("The pinned mounts are there, and writable"),
    over_ssh(check_ids::HOST_SPACE, Device(host::space))
        .probes(&[&resources::ROOT_SPACE, &resources::MOUNTS])
        .passes_when("The root file system is not full"),
    over_ssh(check_ids::HOST_SERVICES, Device(host::services))
        .probes(&[&services::UNITS])
        .passes_when("The pinned services run, and no other has failed"),
    over_ssh(check_ids::HOST_TIME_SYNC, Device(host::time_sync))
        .probes(&[&services::TIME])
        .passes_when("The clock is synchronised"),
    over_ssh(check_ids::HOST_KERNEL_LOG, Device(log_lines::trouble))
        .probes(&[&kernel_log::PROBE])
        .passes_when("The kernel has logged no hardware trouble since boot"),
];
