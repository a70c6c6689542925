//! NVIDIA's GPU baseboards and switch trays, whose ids say what each board and image is for.

use crate::facts::bmc::component::Component;
use crate::facts::bmc::resource::Resource;
use crate::platform::on_baseboard;

/// A kind of chip of which each has a board and a firmware image of its own in the BMC's lists.
#[derive(Clone, Copy)]
pub enum NvidiaPart {
    Gpu,
    NvlinkSwitch,
}

impl NvidiaPart {
    /// The pattern by which a dialect groups the GPUs' firmware images, of which each GPU has one.
    pub const GPU_FIRMWARE_PATTERN: &str = "HGX_FW_GPU_*";

    /// Whether this is the board of one such chip.
    pub fn has_board(self, board: &Component) -> bool {
        let prefixes = match self {
            Self::Gpu => ["HGX_GPU_", "HGX_GPU_SXM_"],
            Self::NvlinkSwitch => ["HGX_NVSwitch_", "MGX_NVSwitch_"],
        };
        prefixes.contains(&without_number(&board.name))
    }

    /// Whether this is the id of one such chip's firmware.
    pub fn has_image(self, id: &str) -> bool {
        let prefixes = match self {
            Self::Gpu => ["HGX_FW_GPU_", "HGX_FW_GPU_SXM_"],
            Self::NvlinkSwitch => ["HGX_FW_NVSwitch_", "MGX_FW_NVSwitch_"],
        };
        prefixes.contains(&without_number(id))
    }
}

fn without_number(id: &str) -> &str {
    id.trim_end_matches(|letter: char| letter.is_ascii_digit())
}

/// Whether a fabric is an NVLink one.
pub fn is_nvlink(fabric: &Resource<'_>) -> bool {
    fabric["FabricType"] == "NVLink" || fabric.id().contains("NVLink")
}

/// Whether a fabric belongs to one of NVIDIA's boards.
pub fn is_nvidia_fabric(fabric: &Resource<'_>) -> bool {
    is_nvlink(fabric) || on_baseboard(fabric.path)
}

/// The slot of the rack that a tray is in, as its cable cartridges give it, if they all agree.
pub fn tray_slot(chassis: &[Resource<'_>]) -> Option<u32> {
    let mut slots = chassis.iter().filter_map(cartridge_slot);
    let first = slots.next()?;
    slots.all(|slot| slot == first).then_some(first)
}

/// The slot of the rack that a cable cartridge's chassis reports for the tray that is plugged in.
fn cartridge_slot(chassis: &Resource<'_>) -> Option<u32> {
    let slot = chassis["Oem"]["Nvidia"]["ChassisPhysicalSlotNumber"].as_u64()?;
    slot.try_into().ok()
}
