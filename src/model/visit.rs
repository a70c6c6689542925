//! Tells the problems that take someone to the rack from those that are dealt with at a keyboard.

use super::finding::Status;

/// The checks, and families of checks, whose failure is one of software or of settings.
///
/// Any other check counts as needing a visit, so that a new one cannot drop off the aisle's list.
pub const FIXED_REMOTELY: &[&str] = &[
    "bios",
    "bmc",
    "cabling.roce",
    "command.result",
    "drift.bios",
    "drift.bmc",
    "drift.boot_order",
    "drift.firmware",
    "drift.odd",
    "drift.software",
    "firmware",
    "gpu.alike",
    "gpu.modes",
    "gpu.power_limit",
    "gpu.vbios",
    "gpudirect.topology",
    "health.clock",
    "host.governor",
    "host.mounts",
    "host.numa",
    "host.nvme_paths",
    "host.services",
    "host.space",
    "host.time_sync",
    "identity.replaced",
    "nccl.transport",
    "network.firmware",
    "network.mtu",
    "nvlink.controller",
    "nvlink.fabric_manager",
    "nvlink.imex",
    "nvlink.nvlsm",
    "pcie.acs",
    "reach.free",
    "reach.imex",
    "reach.memlock",
    "reach.power",
    "reach.storage",
    "reach.sudo",
    "reach.tools",
    "software",
    "storage.checkpoint",
    "storage.gds_path",
    "storage.overlap",
];

/// The checks for which a lack of any answer may be a loose cable, or can only be made good
/// at the rack.
pub const SILENCE_NEEDS_A_VISIT: &[&str] = &[
    "checklist.item",
    "cooling.leaks",
    "health.leaks",
    "reach.baseboard",
    "reach.bmc",
    "reach.ssh",
];

/// Whether a problem of this check and status takes someone to the rack. An unknown result mostly
/// needs only another run.
pub fn needs_a_visit(check: &str, status: Status) -> bool {
    let (family, _) = check.split_once('.').unwrap_or_default();
    let is_among = |words: &[&str]| words.contains(&check) || words.contains(&family);
    if status == Status::Unknown {
        return is_among(SILENCE_NEEDS_A_VISIT);
    }
    !is_among(FIXED_REMOTELY)
}
