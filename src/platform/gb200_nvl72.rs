//! The platforms for an NVIDIA GB200 NVL72 rack, which has 18 compute trays, 9 NVLink switch trays,
//! and 6 or 8 power shelves.

use super::definition::{Fitted, GENERIC, GpuSpec, NvlinkFabric, Platform};
use crate::config::provision::Arch;
use crate::model::name::Role;
use crate::model::units::Watts;

/// All three kinds of device share one name, so that one baseline covers the rack.
const NAME: &str = "gb200-nvl72";

/// A compute tray's share of the rack's peak of about 120 kW, which includes the switch trays.
const PEAK_PER_TRAY: Watts = Watts(120_000.0 / 18.0);

const BUS_BAR: Fitted =
    Fitted::Never("the tray is fed by the rack's bus bar; the power shelves are checked instead");

/// A liquid-cooled tray with two Grace CPUs and four Blackwell GPUs.
pub const COMPUTE_TRAY: Platform = Platform {
    name: NAME,
    arch: Some(Arch::Arm64),
    models: &["GB200 NVL", "GB200 NVL72"],
    // System_0 has no identity, and links to the BMC's own board.
    chassis: Some("Chassis_0"),
    bios_firmware: &["HGX_FW_CPU_0", "UEFI"],
    rack: &[
        (Role::Compute, &[18]),
        (Role::NvlinkSwitch, &[9]),
        (Role::PowerShelf, &[6, 8]),
    ],
    peak: Some((PEAK_PER_TRAY, PEAK_PER_TRAY)),
    cpus: Fitted::Count(2),
    supplies: BUS_BAR,
    leak_detectors: Fitted::Count(4),
    // Its "inlet" and front panel sensors are on boards, and read above the room.
    ambient: &[],
    exhaust: &[],
    power_sensor: Some("Chassis_0_TotalHSC_Power_0"),
    gpus: Some(GpuSpec {
        count: 4,
        models: &["NVIDIA GB200"],
        nvlinks: 18,
        nvlink_rate: 53.125,
        // The GPU supports generation 6, but a healthy link in this tray runs at 5.
        pcie_generation: 5,
        pcie_width: 16,
        fabric: NvlinkFabric::Rack,
    }),
    ..GENERIC
};

const SEEN_BY_NVOS: Fitted =
    Fitted::Never("a switch tray's BMC does not report these; health.nvos covers them");

/// A tray of NVLink switches, whose host runs NVOS.
pub const SWITCH_TRAY: Platform = Platform {
    name: NAME,
    role: Role::NvlinkSwitch,
    models: &["N5???_LD"],
    chassis: Some("System_0"),
    bios_firmware: &["MGX_FW_CPU_0", "FW_CPU_0"],
    cpus: SEEN_BY_NVOS,
    memory: SEEN_BY_NVOS,
    supplies: BUS_BAR,
    fans: SEEN_BY_NVOS,
    // There are six detectors, and a seventh that sums them up.
    leak_detectors: Fitted::Count(7),
    ambient: &[],
    exhaust: &[],
    ..GENERIC
};

const NOT_A_SERVER: Fitted = Fitted::Never("a power shelf has none");

/// A shelf of six supplies that feeds the rack's bus bar.
pub const POWER_SHELF: Platform = Platform {
    name: NAME,
    role: Role::PowerShelf,
    models: &["PF-1333-*"],
    cpus: NOT_A_SERVER,
    memory: NOT_A_SERVER,
    supplies: Fitted::Count(6),
    ambient: &["chassis temperature"],
    exhaust: &[],
    power_sensor: Some("power_chassis_input_power"),
    ..GENERIC
};
