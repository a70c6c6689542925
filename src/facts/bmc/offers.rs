//! Reads which kinds of fact a BMC offers at all, and how its machine is housed.
//!
//! An empty list of fans means one thing on a BMC that has no place for fans, and another on one
//! that has. This requests nothing: it looks at the replies that the other parsers asked for.

use super::machine::BmcMachine;
use super::main_chassis::{SENSOR_LINKS, is_part};
use super::processors::baseboard_cpus;
use super::resource::Resource;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::name::Role;
use crate::platform::on_baseboard;

/// For each kind of fact, whether the BMC has a place for it, even one that is empty or broken.
#[derive(Debug, Default)]
pub struct Offers {
    pub power_state: bool,
    pub cpus: bool,
    pub memory: bool,
    pub sensors: bool,
    pub fans: bool,
    pub supplies: bool,
}

/// How a machine is housed, which says whether it needs supplies and fans of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Housing {
    /// A box of its own, as most servers are.
    OwnBox,
    /// A blade or a sled, which its enclosure feeds and cools.
    Blade,
    /// A tray of a rack-scale system, which the rack's bus bar feeds.
    Tray,
    /// The BMC does not say.
    Unstated,
}

/// What the BMC offers. Call it after the parsers of the sensors and the supplies.
pub fn read(machine: &BmcMachine<'_, '_>) -> Offers {
    let tree = machine.tree;
    let chassis = machine.every_chassis().items;
    // A device that should have a host, and shows none, is not excused from showing its parts.
    let system_has = |key: &str| machine.system.is_none_or(|it| it.body.get(key).is_some());
    let any_reply_has = |key: &str| tree.replies().any(|reply| reply.body.get(key).is_some());
    let main_has = |test: &dyn Fn(Resource) -> bool| machine.chassis.clone().map_or(true, test);
    let is_broken = |key: &str| {
        let own = chassis.iter().filter(|it| !on_baseboard(it.path));
        let mut links = own.filter_map(|it| it.link(key));
        machine.chassis.is_err() || links.any(|to| tree.is_not_found(to))
    };
    let names_any = |key| main_has(&|main| !main["Links"][key].items().is_empty());
    let has_sensors = |it: &Resource| SENSOR_LINKS.iter().any(|key| it.link(key).is_some());
    let has_no_inventory = has_no_inventory(machine);
    Offers {
        power_state: system_has("PowerState") || main_has(&|main| main["PowerState"] == "Off"),
        cpus: system_has("Processors") && !has_no_inventory,
        memory: system_has("Memory") && !has_no_inventory,
        sensors: chassis.iter().any(has_sensors),
        fans: any_reply_has("Fans") || is_broken("Thermal") || names_any("CooledBy"),
        supplies: any_reply_has("PowerSupplies") || is_broken("Power") || names_any("PoweredBy"),
    }
}

/// Whether the host's firmware never tells its BMC of its CPUs or its memory.
///
/// OpenBMC then serves both collections, empty. So does a BMC that has lost its inventory, or whose
/// host hangs as it starts. Empty lists are therefore believed only where the firmware has reported
/// nothing else either, and the device is a card or is seen to run its operating system.
fn has_no_inventory(machine: &BmcMachine<'_, '_>) -> bool {
    let tree = machine.tree;
    let Some(system) = machine.computer() else {
        return false;
    };
    let has_sum = system["ProcessorSummary"]["Count"].number() > Some(0.0)
        || system["MemorySummary"]["TotalSystemMemoryGiB"].number() > Some(0.0);
    let has_reported = has_sum || system.text("BiosVersion").is_some();
    let is_card = machine.chassis.clone().is_ok_and(is_part);
    let has_booted = system["BootProgress"]["LastState"] == "OSRunning";
    let is_empty = |key: &str| tree.members(system, key, &["Status"]).is_known_empty();
    let may_be_elsewhere = machine.baseboard.is_some() || tree.is_host_off();
    if has_reported || may_be_elsewhere {
        return false;
    }
    (is_card || has_booted) && is_empty("Processors") && is_empty("Memory")
}

/// How the machine is housed. `is_liquid_cooled` says whether it has leak detectors.
pub fn housing(machine: &BmcMachine<'_, '_>, is_liquid_cooled: bool) -> Housing {
    let has_type = |chassis: &Resource, types: &[&str]| {
        types.contains(&chassis["ChassisType"].text().unwrap_or_default())
    };
    let main_is = |types| machine.chassis.iter().any(|main| has_type(main, types));
    let mut all = machine.all_chassis.items.iter();
    let has_tray = all.any(|chassis| has_type(chassis, &["Shelf"]));
    let is_box = main_is(&["RackMount", "StandAlone", "Rack", "Enclosure"]);
    // A superchip carries the CPUs beside the GPUs. Air-cooled servers are built on those too.
    let has_superchip = !baseboard_cpus(machine).items.is_empty();

    if machine.role == Role::PowerShelf {
        Housing::OwnBox
    } else if main_is(&["Blade", "Sled", "Cartridge"]) {
        Housing::Blade
    } else if machine.role == Role::NvlinkSwitch
        || (has_tray && !is_box)
        || (has_superchip && is_liquid_cooled)
    {
        Housing::Tray
    } else if is_box {
        Housing::OwnBox
    } else {
        Housing::Unstated
    }
}
