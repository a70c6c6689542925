//! Reads the power supplies, their redundancy, and the power that the machine draws.
//!
//! Redfish has two models for these. The deprecated `Power` resource holds everything in one reply,
//! so it is tried first. The newer `PowerSubsystem` may take a request for each supply.

use indexmap::IndexSet;

use super::component::Component;
use super::machine::BmcMachine;
use super::resource::{Resource, child_path, link, same_path};
use super::status::{Condition, RedfishStatus};
use super::supply::{FEED_LOST, Supply};
use super::{oem, sensors, supply_input};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::name::Role;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::{Volts, Watts};
use crate::platform::{Fitted, SupplySensors, on_baseboard};

/// The reason that is given for a supply that is switched off.
const OUTPUT_OFF: &str = "its output is off";

/// A set of supplies that the BMC says can stand in for each other.
#[derive(Debug)]
pub struct SupplyGroup {
    /// The group's name and status.
    pub component: Component,
    /// How many working supplies the BMC says that it needs.
    pub needed: Option<usize>,
}

/// Every supply bay, including the empty ones.
///
/// They are those of the main chassis or, if it lists none, those of the chassis in or round it.
pub fn supplies(machine: &BmcMachine<'_, '_>) -> Listing<Supply> {
    let mut supplies = Listing::default();
    for chassis in supply_chassis(machine).items {
        let more = supplies_in(machine, chassis);
        // One shelf may be listed as two chassis, each with the same supplies.
        let more = more.filter(|supply| !supplies.items.iter().any(|seen| supply.repeats(seen)));
        supplies.append(more);
    }
    if let Err(unread) = &machine.chassis
        && supplies.items.is_empty()
    {
        return Listing::unread(unread.clone());
    }
    supplies.gaps.extend(supply_chassis(machine).gaps);
    if !machine.tree.edition().is_first() {
        supply_input::mark_unfed(&mut supplies.items, false);
    }
    supplies
}

/// The chassis whose supplies feed the machine. A gap is a chassis that might have some.
fn supply_chassis<'a>(machine: &BmcMachine<'_, 'a>) -> Listing<Resource<'a>> {
    let main = machine.main_chassis_only();
    let lists_any = |chassis: &Resource<'a>| !supplies_in(machine, *chassis).is_known_empty();
    let looks_further = may_have_supplies(machine) && !machine.tree.edition().is_first();
    if !looks_further || main.items.iter().any(lists_any) {
        return main;
    }
    let mut others = machine
        .hosts_chassis()
        .filter(|chassis| !on_baseboard(chassis.path))
        .filter(lists_any);
    if !others.items.is_empty() {
        // The check of boards reports a chassis that cannot be read.
        others.gaps.clear();
    }
    others
}

fn supplies_in<'a>(machine: &BmcMachine<'_, 'a>, chassis: Resource<'a>) -> Listing<Supply> {
    let legacy = Listing::optional(legacy_power(machine, chassis))
        .flat_map(|power| legacy_supplies(machine, machine.tree.entries(power, "PowerSupplies")));
    if legacy.is_known_empty() && may_have_supplies(machine) {
        subsystem_supplies(machine, chassis)
    } else {
        legacy
    }
}

fn may_have_supplies(machine: &BmcMachine<'_, '_>) -> bool {
    !matches!(machine.platform.supplies, Fitted::Never(_))
}

/// The deprecated `Power` resource, if the BMC serves one.
fn legacy_power<'a>(
    machine: &BmcMachine<'_, 'a>,
    chassis: Resource<'a>,
) -> Option<Reading<Resource<'a>>> {
    machine.tree.follow_if_served(chassis, "Power")
}

fn legacy_supplies(machine: &BmcMachine<'_, '_>, listed: Listing<Resource<'_>>) -> Listing<Supply> {
    let bays = listed.items;
    // Zero volts can also mean "not measured", so it counts only if another supply shows a voltage.
    let measures_input = bays.iter().any(|bay| input_volts(*bay) > Some(0.0));
    let mut supplies = Vec::new();
    for (index, bay) in bays.into_iter().enumerate() {
        let mut supply = supply(format!("supply {}", index + 1), bay);
        add_stated_input_fault(machine, &mut supply, bay);
        if measures_input && input_volts(bay) == Some(0.0) {
            supply.component.status = supply.component.status.critical(FEED_LOST);
        }
        supplies.push(supply);
    }
    Listing {
        items: supplies,
        gaps: listed.gaps,
    }
}

fn subsystem_supplies<'a>(machine: &BmcMachine<'_, 'a>, chassis: Resource<'a>) -> Listing<Supply> {
    // Where sensors show their health, supplies have no `Status`. Needing it would refetch each.
    let needs = match machine.platform.supply_sensors {
        Some(_) => ["SerialNumber"],
        None => ["Status"],
    };
    Listing::optional(power_subsystem(machine, chassis))
        .flat_map(|subsystem| subsystem_bays(machine, chassis, subsystem, &needs))
        .map(|bay| subsystem_supply(machine, bay))
}

/// A chassis' `PowerSubsystem`. A broken link is reported only for the main chassis.
fn power_subsystem<'a>(
    machine: &BmcMachine<'_, 'a>,
    chassis: Resource<'a>,
) -> Option<Reading<Resource<'a>>> {
    let tree = machine.tree;
    if !machine.is_main_chassis(chassis) {
        return tree.follow_if_served(chassis, "PowerSubsystem");
    }
    match tree.follow(chassis, "PowerSubsystem")? {
        // The link leads to some collection instead, so the standard's own path is tried.
        Ok(other) if other["Members"].is_array() && !tree.edition().is_first() => {
            Some(tree.get(&child_path(chassis.path, "PowerSubsystem")))
        }
        subsystem => Some(subsystem),
    }
}

/// The bays in a subsystem's collection or, if that is faulty, in its redundancy groups.
fn subsystem_bays<'a>(
    machine: &BmcMachine<'_, 'a>,
    chassis: Resource<'a>,
    subsystem: Resource<'a>,
    needs: &[&str],
) -> Listing<Resource<'a>> {
    let tree = machine.tree;
    if !machine.is_main_chassis(chassis) && tree.served_link(subsystem, "PowerSupplies").is_none() {
        return Listing::default();
    }
    let bays = tree.members(subsystem, "PowerSupplies", needs);
    let collection = subsystem.link("PowerSupplies");
    let (Some(collection), false) = (collection, bays.gaps.is_empty()) else {
        return bays;
    };
    let declared = tree.expanded(collection).ok();
    let declared = declared.and_then(|collection| collection["Members@odata.count"].number());

    let groups = subsystem.get("PowerSupplyRedundancy").items().iter();
    let links = groups.flat_map(|group| group["RedundancyGroup"].items());
    let named: IndexSet<&str> = links.filter_map(link).collect();
    let is_named = |bay: &Resource| named.iter().any(|path| same_path(path, bay.path));
    let names_all = declared == Some(named.len() as f64) && bays.items.iter().all(is_named);
    if !names_all || named.is_empty() || tree.edition().is_first() {
        return bays;
    }
    named.iter().map(|path| tree.get(path)).collect()
}

fn subsystem_supply<'a>(machine: &BmcMachine<'_, 'a>, bay: Resource<'a>) -> Supply {
    let id = bay.id();
    let name = match id.parse::<u32>() {
        Ok(_) => format!("PSU {id}"),
        Err(_) => id.to_owned(),
    };
    let mut supply = supply(name, bay);
    if oem::is_output_off(bay) && !machine.tree.edition().is_first() {
        supply.component.status = supply.component.status.critical(OUTPUT_OFF);
    }
    add_stated_input_fault(machine, &mut supply, bay);
    let is_unexplained = supply.component.status.alarm().is_some() && supply.input_fault.is_none();
    if is_unexplained && !machine.tree.edition().is_first() {
        supply.input_voltage = supply_input::voltage_in_metrics(machine, bay);
    }
    if supply.component.status.is_blank()
        && let Some(sensor_ids) = &machine.platform.supply_sensors
    {
        supply.by_sensors = Some(status_from_sensors(machine, sensor_ids, id));
    }
    supply
}

/// One bay. A supply with no output or no input is Critical, whatever health the BMC gives it.
fn supply(name: String, bay: Resource<'_>) -> Supply {
    let mut component = Component::named(name, bay);
    let is_output_off = bay["PowerState"].flag() == Some(false) || bay["PowerState"] == "Off";
    let input_status = bay["LineInputStatus"].text();
    let reports_bad_input = matches!(input_status, Some("LossOfInput" | "OutOfRange"));
    let is_unfed_spare = component.status.is_standby() && input_volts(bay) == Some(0.0);
    if is_output_off {
        component.status = component.status.critical(OUTPUT_OFF);
    } else if reports_bad_input || is_unfed_spare {
        component.status = component.status.critical(FEED_LOST);
    }
    let output = bay["PowerOutputWatts"].number();
    let output = output.or(bay["LastPowerOutputWatts"].number());
    // Lite-On leaves out the `Power`.
    let capacity = bay["PowerCapacityWatts"].number();
    let capacity = capacity.or(bay["CapacityWatts"].number());
    Supply {
        component,
        capacity: capacity.filter(|watts| *watts > 0.0).map(Watts),
        input_voltage: input_volts(bay).map(Volts),
        input_fault: None,
        output: output.map(Watts),
        firmware: bay.text("FirmwareVersion"),
        by_sensors: None,
    }
}

fn add_stated_input_fault(machine: &BmcMachine<'_, '_>, supply: &mut Supply, bay: Resource<'_>) {
    if let Some(fault) = supply_input::stated_fault(bay)
        && supply.is_fitted()
        && !machine.tree.edition().is_first()
    {
        supply.set_input_fault(fault);
    }
}

fn input_volts(bay: Resource<'_>) -> Option<f64> {
    bay["LineInputVoltage"].number()
}

/// Works out a supply's status from the sensors of its output power and of its fault flags.
fn status_from_sensors(
    machine: &BmcMachine<'_, '_>,
    sensor_ids: &SupplySensors,
    supply_id: &str,
) -> Reading<RedfishStatus> {
    // Both are looked up before either can fail, so that they are requested together.
    let output = sensors::by_id(machine, &sensor_ids.output.replace("{}", supply_id));
    let flags = sensors::by_id(machine, &sensor_ids.status.replace("{}", supply_id));
    let output = output?;
    let flags = RedfishStatus::of(flags?);
    if matches!(flags.condition(), Condition::Warning | Condition::Critical) {
        return Ok(flags);
    }

    let status = RedfishStatus::of(output);
    let watts = output["Reading"].number();
    if watts.is_some_and(|watts| watts > 0.0) {
        // A supply that gives power works, even if its sensor has no health.
        let is_first_edition = machine.tree.edition().is_first();
        return Ok(if is_first_edition {
            status
        } else {
            status.or_healthy()
        });
    }
    if machine.tree.is_host_off() {
        return Err(Unread::host_off());
    }
    if watts.is_none() && status.condition() == Condition::Ok {
        return Err(Unread::new(format!("{} has no reading", output.id())));
    }
    let reason = format!("{} shows no output", output.id());
    Ok(status.without_state().critical(&reason))
}

/// The BMC's own redundancy groups of supplies.
///
/// A resource that cannot be read gives no groups, because [`supplies`] already reports it.
pub fn redundancy(machine: &BmcMachine<'_, '_>) -> Vec<SupplyGroup> {
    let mut groups = Vec::new();
    for chassis in supply_chassis(machine).items {
        for group in redundancy_groups(machine, chassis).unwrap_or_default() {
            let name = group.text("Name").unwrap_or("supply group".into());
            let needed = group["MinNeededInGroup"].number();
            let needed = needed.or(group["MinNumNeeded"].number());
            groups.push(SupplyGroup {
                component: Component::named(name, group),
                needed: needed.map(|needed| needed as usize),
            });
        }
    }
    groups
}

fn redundancy_groups<'a>(
    machine: &BmcMachine<'_, 'a>,
    chassis: Resource<'a>,
) -> Reading<Vec<Resource<'a>>> {
    if let Some(power) = legacy_power(machine, chassis).transpose()?
        && !power["PowerSupplies"].items().is_empty()
    {
        return Ok(power.nested_list("Redundancy"));
    }
    if may_have_supplies(machine)
        && let Some(subsystem) = power_subsystem(machine, chassis)
    {
        return Ok(subsystem?.nested_list("PowerSupplyRedundancy"));
    }
    Ok(Vec::new())
}

/// The whole machine's draw: from the platform's sensor, or else `Power`, or else the environment.
pub fn draw(machine: &BmcMachine<'_, '_>) -> Reading<Option<Watts>> {
    let main_chassis = *machine.chassis.as_ref()?;
    if let Some(ids) = &machine.platform.power_sensor {
        let sensor = power_sensor(machine, ids)?;
        return match sensor["Reading"].number() {
            Some(watts) => Ok(Some(Watts(watts))),
            None => Err(Unread::new(format!("{} has no reading", sensor.id()))),
        };
    }
    for chassis in [main_chassis]
        .into_iter()
        .chain(supply_chassis(machine).items)
    {
        if let Some(power) = legacy_power(machine, chassis).transpose()?
            && let Some(watts) = power["PowerControl"][0]["PowerConsumedWatts"].number()
        {
            return Ok(Some(Watts(watts)));
        }
    }
    Ok(sensors::environment_reading(machine, "PowerWatts")?.map(Watts))
}

/// The sensor that a platform names for the draw. `ids` may hold several, with `|` between them.
fn power_sensor<'a>(machine: &BmcMachine<'_, 'a>, ids: &str) -> Reading<Resource<'a>> {
    let ids: Vec<&str> = ids.split('|').collect();
    // A shelf's sensors are all read anyway, and may be under a second copy of its chassis.
    let may_search = machine.role == Role::PowerShelf || ids.len() > 1;
    if may_search
        && !machine.tree.edition().is_first()
        && let Some(sensor) = sensors::first_of(machine, &ids)
    {
        return sensor;
    }
    sensors::by_id(machine, ids[0])
}
