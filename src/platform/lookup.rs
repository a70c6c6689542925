//! Lists the built-in platforms, and finds one by its name, its model or its GPUs.

use super::definition::Platform;
use super::{bluefield, dgx_h100, gb200_nvl72, gigabyte_h262, hgx};
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::model::name::Role;
use crate::model::text::any_glob;

/// Every built-in platform. The first match wins, and platforms that share a name must be adjacent.
static PLATFORMS: &[&Platform] = &[
    &gb200_nvl72::COMPUTE_TRAY,
    &gb200_nvl72::SWITCH_TRAY,
    &gb200_nvl72::POWER_SHELF,
    &dgx_h100::DGX_H100,
    &dgx_h100::DGX_H200,
    &hgx::A100,
    &hgx::H100,
    &hgx::H200,
    &hgx::B200,
    &bluefield::BLUEFIELD,
    &gigabyte_h262::H262,
];

/// The names that a baseline may give as its platform.
pub fn names() -> Vec<&'static str> {
    let mut names: Vec<_> = PLATFORMS.iter().map(|platform| platform.name).collect();
    names.dedup();
    names
}

/// The platform with this name, for a device with this role.
pub fn named(name: &str, role: Role) -> Option<&'static Platform> {
    find(|platform| platform.name == name && platform.role == role)
}

/// The platform that a device's baseline names.
pub fn of(inventory: &Inventory, device: &Device) -> Option<&'static Platform> {
    let baseline = inventory.baseline(device)?;
    named(baseline.platform()?, device.role)
}

/// The platform of a machine whose BMC or host reports this model name.
pub fn by_model(model: &str) -> Option<&'static Platform> {
    find(|platform| any_glob(platform.models, model))
}

/// The platform of a machine that is known only to have `count` GPUs of this model.
pub fn by_gpus(model: &str, count: usize) -> Option<&'static Platform> {
    find(|platform| {
        let Some(gpus) = &platform.gpus else {
            return false;
        };
        // GPUs cannot identify one vendor's server, such as a DGX, since others use its baseboard.
        let is_identified_by_gpus = platform.models.is_empty() || platform.has_rack_nvlink();
        // Half a set or fewer may be a smaller board, and not this one with GPUs missing.
        let has_most_of_the_set = count > gpus.count / 2;
        is_identified_by_gpus && has_most_of_the_set && any_glob(gpus.models, model)
    })
}

/// Whether this model of GPU comes only on a board with NVLinks, and never as a PCIe card.
pub fn is_nvlink_module(model: &str) -> bool {
    PLATFORMS
        .iter()
        .filter_map(|platform| platform.gpus.as_ref())
        .any(|gpus| any_glob(gpus.models, model))
}

fn find(is_wanted: impl Fn(&Platform) -> bool) -> Option<&'static Platform> {
    let mut platforms = PLATFORMS.iter().copied();
    platforms.find(|platform| is_wanted(platform))
}
