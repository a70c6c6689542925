//! Tells power and cooling equipment from servers, by what its controller shows.
//!
//! A power shelf of any make is then judged as one, and a PDU or a CDU is neither judged nor
//! switched as if it were a server.

use crate::facts::bmc::resource::{Resource, link};
use crate::facts::bmc::status::RedfishStatus;
use crate::facts::bmc::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::name::Role;
use crate::model::reading::{Cause, Reading, Unread};
use crate::model::text::{excerpt, list};

/// Equipment that is not a machine: the root's link, the collection there, what to call a member of
/// it, and the role by which bringup can read one.
#[rustfmt::skip]
const EQUIPMENT: &[(&str, &str, &str, Option<Role>)] = &[
    ("PowerEquipment", "RackPDUs", "a rack PDU", Some(Role::Pdu)),
    ("PowerEquipment", "FloorPDUs", "a floor PDU", Some(Role::Pdu)),
    ("PowerEquipment", "TransferSwitches", "a transfer switch", None),
    ("PowerEquipment", "ElectricalBuses", "a busway", None),
    ("PowerEquipment", "Switchgear", "switchgear", None),
    ("ThermalEquipment", "CDUs", "a coolant distribution unit (CDU)", Some(Role::Cdu)),
    ("ThermalEquipment", "HeatExchangers", "a heat exchanger", None),
    ("ThermalEquipment", "ImmersionUnits", "an immersion tank", None),
];

/// Whether the device is a power shelf. It fails, and says what the device is, if it is any other
/// equipment.
pub fn is_power_shelf<'a>(
    tree: &Tree<'a>,
    root: Resource<'a>,
    system: Option<Resource<'a>>,
    chassis: Option<Resource<'a>>,
) -> Reading<bool> {
    if system.is_some_and(|system| !is_stub(system)) {
        return Ok(false);
    }
    if chassis.is_some_and(is_named_power_shelf) {
        return Ok(true);
    }
    if system.is_some() {
        return Ok(false);
    }
    if first_unit(tree, root, "PowerEquipment", "PowerShelves").is_some() {
        return Ok(true);
    }
    for (service, collection, kind, role) in EQUIPMENT {
        if let Some(unit) = first_unit(tree, root, service, collection) {
            return Err(is_no_machine(kind, *role, unit));
        }
    }

    // A server's BMC that is starting may list no system yet, but it does link to the list.
    let never_has_systems = root.link("Systems").is_none() && root.link("Chassis").is_some();
    let power_keys = ["PowerSubsystem", "Power"];
    let has_power = |chassis: Resource| power_keys.iter().any(|key| chassis.link(key).is_some());
    let holds_a_system = |it: Resource| !it["Links"]["ComputerSystems"].items().is_empty();
    Ok(never_has_systems && chassis.is_some_and(|it| has_power(it) && !holds_a_system(it)))
}

/// Fails if the controller speaks for a PDU or a CDU, whatever else it lists, since a reset of its
/// system, its chassis or itself may stop that. It also fails if that cannot be told.
///
/// A power shelf is let through, and so is a computer that is `is_known`: one of a known platform,
/// or one that the inventory names among a rack manager's systems.
pub fn rule_out_pdu_and_cdu<'a>(
    tree: &Tree<'a>,
    root: Resource<'a>,
    system: Option<Resource<'a>>,
    chassis: Option<Resource<'a>>,
    is_known: bool,
) -> Reading<()> {
    let is_computer = system.is_some_and(shows_a_computer);
    if (is_known && is_computer) || chassis.is_some_and(is_named_power_shelf) {
        return Ok(());
    }
    let pdus_and_cdus = EQUIPMENT.iter().filter(|(.., role)| role.is_some());
    for (service, collection, kind, role) in pdus_and_cdus {
        match first_unit_if_readable(tree, root, service, collection) {
            Ok(Some(unit)) if unit["EquipmentType"] != "PowerShelf" => {
                let refusal = is_no_machine(kind, *role, unit);
                if !is_computer {
                    return Err(refusal);
                }
                return Err(refusal.remedy(
                    "give it the role `pdu` or `cdu`; if its system is a server, give that \
                     system's id as `bmc.system`",
                ));
            }
            // A server must not be kept from its emergency stop by a list that is not about it.
            Err(unread) if !is_computer => return Err(unread),
            _ => {}
        }
    }
    Ok(())
}

/// Whether a system shows nothing of a computer. OpenBMC lists one even where there is no host.
fn is_stub(system: Resource<'_>) -> bool {
    !shows_a_computer(system) && system["PowerState"] != "On"
}

fn shows_a_computer(system: Resource<'_>) -> bool {
    let has_cpus = system["ProcessorSummary"]["Count"].number() > Some(0.0);
    has_cpus || system.text("BiosVersion").is_some()
}

fn is_named_power_shelf(chassis: Resource<'_>) -> bool {
    let name = chassis["Name"].text().unwrap_or_default();
    let mut letters = format!("{} {name}", chassis.id()).to_lowercase();
    letters.retain(|letter| letter.is_ascii_alphabetic());
    let distribution = link(&chassis["Links"]["PowerDistribution"]);
    letters.contains("powershelf") || distribution.is_some_and(|to| to.contains("/PowerShelves/"))
}

/// The first member of a collection of equipment. It is only a link if it cannot be read.
fn first_unit<'a>(
    tree: &Tree<'a>,
    root: Resource<'a>,
    service: &str,
    collection: &str,
) -> Option<Resource<'a>> {
    first_unit_if_readable(tree, root, service, collection).ok()?
}

/// The same, but it fails if the collection cannot be read. One that answers 404 is empty.
fn first_unit_if_readable<'a>(
    tree: &Tree<'a>,
    root: Resource<'a>,
    service: &str,
    collection: &str,
) -> Reading<Option<Resource<'a>>> {
    let Some(service) = tree.follow_if_served(root, service) else {
        return Ok(None);
    };
    let Some(first_page) = tree.follow_if_served(service?, collection) else {
        return Ok(None);
    };
    let units = tree.listed(first_page);
    match units.items.first() {
        Some(&unit) => Ok(Some(tree.get(unit.path).unwrap_or(unit))),
        None => units.whole().map(|_| None),
    }
}

fn is_no_machine(kind: &str, role: Option<Role>, unit: Resource<'_>) -> Unread {
    let mut details = Vec::new();
    details.extend(unit.text("Manufacturer"));
    details.extend(unit.text("Model"));
    if let Some(health) = RedfishStatus::at_its_worst(unit).reported() {
        details.push(format!("health {health}"));
    }
    let (mut why, advice) = match role {
        Some(role) => (
            format!("this device is {kind}, and the inventory does not say so"),
            format!("give it `role: {role}`"),
        ),
        None => (
            format!("this device is {kind}, which bringup cannot check or switch"),
            "check it with its maker's tools, and take it out of the inventory".into(),
        ),
    };
    if !details.is_empty() {
        why += &format!(" ({})", excerpt(&list(details)));
    }
    let remedy = format!("{advice}; if a server should be here, correct the address");
    Unread::new(why).remedy(remedy).because(Cause::Bmc)
}
