//! Tables about the entries of firmware inventories: which are not running, and which should match.

use crate::model::text::any_glob;

/// Patterns for the ids of spare, staged and repeated images.
const STANDBY_IDS: &[&str] = &[
    // Dell
    "Previous-*",
    "Current-*",
    "Available-*",
    // Supermicro
    "Backup_*",
    "Golden_*",
    "Staging_*",
    // Lenovo
    "*-Backup",
    "*-Pending",
    // BlueField
    "golden_image_*",
];

/// Whether an entry is a spare, staged or repeated image, and not the one that runs.
pub fn is_standby_image(id: &str, name: &str) -> bool {
    // HPE's ids are only numbers, so its spare images are recognised by name.
    any_glob(STANDBY_IDS, id) || name.starts_with("Redundant ")
}

/// A group of parts in one machine that should all run the same firmware version.
pub struct FirmwareGroup {
    /// A pattern for the entries' ids or, where ids are only numbers, for their names.
    pub pattern: &'static str,
    /// Whether a difference is only a warning. Supplies are replaced singly, and work in any mix.
    pub may_mix: bool,
}

const fn must_match(pattern: &'static str) -> FirmwareGroup {
    FirmwareGroup {
        pattern,
        may_mix: false,
    }
}

const fn may_mix(pattern: &'static str) -> FirmwareGroup {
    FirmwareGroup {
        pattern,
        may_mix: true,
    }
}

/// The groups that the check `firmware.alike` compares.
///
/// They must be listed, because numbered ids do not show which parts should match. On a DGX H100,
/// `PCIeSwitch_0` and `PCIeSwitch_1` rightly differ, as do the CPLDs of a GB200 tray.
pub static ALIKE: &[FirmwareGroup] = &[
    must_match("HGX_FW_GPU_*"),
    must_match("HGX_InfoROM_GPU_*"),
    must_match("HGX_FW_ERoT_GPU_*"),
    must_match("HGX_FW_NVSwitch_*"),
    must_match("HGX_InfoROM_NVSwitch_*"),
    must_match("HGX_FW_ERoT_NVSwitch_*"),
    must_match("HGX_FW_PCIeRetimer_*"),
    must_match("HGX_FW_CPU_*"),
    must_match("HGX_FW_ERoT_CPU_*"),
    must_match("HGX_FW_FPGA_*"),
    must_match("HGX_FW_ConnectX_*"),
    must_match("MGX_FW_NVSwitch_*"),
    must_match("MGX_FW_ERoT_NVSwitch_*"),
    must_match("FW_NVSwitch_*"),
    must_match("CX7_*"),
    must_match("GPU?"),
    must_match("NVIDIA *"),
    must_match("Installed-*__Video.Slot.*"),
    may_mix("PSU*"),
    may_mix("PowerSupply*"),
    may_mix("Power Supply Firmware"),
    may_mix("Installed-*__PSU.*"),
];
