//! HPE's iLO.

use serde_json::Value;

use crate::facts::bmc::component::Component;
use crate::facts::bmc::resource::Resource;
use crate::facts::bmc::status::RedfishStatus;
use crate::facts::bmc::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::reading::Listing;
use crate::model::text::any_glob;

/// The values of `DIMMStatus` for a module that has failed, or that the host does not use.
const BAD_MODULE: &[&str] = &[
    "AddedButUnused",
    "ConfigurationError",
    "Degraded",
    "DoesNotMatch",
    "ExpectedButMissing",
    "GoodPartiallyInUse",
    "MapOut*",
    "NotSupported",
    "PresentUnused",
];

/// The object in a chassis that links to `Devices`, which is HPE's list of cards and controllers.
pub fn device_owner(chassis: Resource<'_>) -> Resource<'_> {
    chassis.nested(&chassis.get("Oem")["Hpe"]["Links"])
}

/// The GPUs among a chassis' `Devices`, without those whose name fits a pattern in `except`.
pub fn gpu_devices<'a>(
    tree: &Tree<'a>,
    chassis: Resource<'a>,
    except: &[String],
) -> Listing<Component> {
    let devices = tree.members(device_owner(chassis), "Devices", &["DeviceType", "Name"]);
    devices.filter_map(|device| {
        let name = device.text("Name")?;
        if device["DeviceType"] != "GPU" || any_glob(except, &name) {
            return None;
        }
        Some(Component {
            model: Some(name),
            ..Component::of(device)
        })
    })
}

/// Whether someone has marked a log entry as repaired.
pub fn is_repaired(entry: Resource<'_>) -> bool {
    entry["Oem"]["Hpe"]["Repaired"].flag() == Some(true)
}

/// A fan's speed, where iLO 4 gives it.
pub fn fan_speed(fan: Resource<'_>) -> Option<&Value> {
    fan.body.get("CurrentReading")
}

/// A memory module's status, with what `DIMMStatus` adds. A failed module may have no other.
pub fn module_status(module: Resource<'_>) -> RedfishStatus {
    let status = RedfishStatus::of(module);
    let word = module["Oem"]["Hpe"]["DIMMStatus"].text();
    match word.or(module["DIMMStatus"].text()) {
        _ if status.alarm().is_some() => status,
        Some(word) if any_glob(BAD_MODULE, word) => status.without_state().critical(word),
        Some("NotPresent") if status.is_blank() => status.absent(),
        Some("GoodInUse") => status.or_healthy(),
        _ => status,
    }
}

/// Whether iLO says that a supply has lost its input.
pub fn has_lost_input(supply: Resource<'_>) -> bool {
    let state = |vendor: &str| &supply["Oem"][vendor]["PowerSupplyStatus"]["State"];
    state("Hpe") == "ACPowerLost" || state("Hp") == "ACPowerLost"
}
