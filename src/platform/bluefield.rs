//! The platform for a BlueField DPU's own BMC, which manages the card and not the server round it.

use super::definition::{Fitted, GENERIC, Platform};

const NOT_ON_A_CARD: Fitted =
    Fitted::Never("a DPU's BMC does not report these; the server's own BMC does");

/// A BlueField DPU of any generation.
pub const BLUEFIELD: Platform = Platform {
    name: "bluefield",
    models: &["BlueField-*"],
    chassis: Some("Card1"),
    bios_firmware: &["DPU_UEFI"],
    cpus: NOT_ON_A_CARD,
    memory: NOT_ON_A_CARD,
    supplies: NOT_ON_A_CARD,
    fans: NOT_ON_A_CARD,
    ambient: &[],
    exhaust: &[],
    ..GENERIC
};
