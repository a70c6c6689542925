//! Reads a CDU over Redfish. Its loops are read in `cdu/loops.rs`, and its leak detectors in
//! `cdu/leak_detectors.rs`.
//!
//! The watch under load reads a CDU every half minute, so the subject's focus decides how much is
//! asked for. The flow, the pumps and the leak detectors are always read.

mod leak_detectors;
mod links;
mod loops;

use self::links::{child, child_members, figure, part_name};
use super::cooling_unit::{CoolingUnit, Pump, PumpGroup, Reservoir, RoomAir};
use super::report::{Equipment, EquipmentReport};
use super::unit::{self, UnitPlace};
use crate::facts::bmc::resource::{ROOT, Resource, link, same_path};
use crate::facts::bmc::sensor::Sensor;
use crate::facts::bmc::status::RedfishStatus;
use crate::facts::bmc::subject::{BmcSubject, Focus};
use crate::facts::bmc::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::{Celsius, Percent};

const CDUS: UnitPlace = UnitPlace {
    service: "ThermalEquipment",
    collections: &["CDUs"],
    noun: "CDU",
};

/// Everything that the CDU reports. It fails only if the CDU's own resource cannot be read.
pub fn read(tree: &Tree<'_>, subject: BmcSubject<'_>) -> Reading<EquipmentReport> {
    let cdu = CDUS.find(tree, subject)?;
    let chassis = chassis_of(tree, cdu);
    let mut unit = CoolingUnit::new(cdu.path, RedfishStatus::at_its_worst(cdu));
    unit.loops = loops::read(tree, cdu);
    unit.pumps = pumps(tree, cdu);
    unit.pump_groups = pump_groups(cdu, &unit.pumps.items);
    let leak_detectors = leak_detectors::read(tree, cdu, &chassis);

    if subject.focus != Focus::LeakDetectors {
        unit.reservoirs = child_members(tree, cdu, "Reservoirs").map(|it| reservoir(tree, it));
        unit.air = room_air(tree, cdu, &chassis.items);
        // Only the health of these is judged, and `alarms.rs` finds that in any reply.
        for key in ["PrimaryCoolantConnectors", "Filters"] {
            unit.unread_parts.extend(child_members(tree, cdu, key).gaps);
        }
    }
    if matches!(subject.focus, Focus::Everything | Focus::WithoutLogs) {
        read_housing(tree, chassis, &mut unit);
    }
    Ok(EquipmentReport {
        identity: unit::identity(cdu),
        manager: Ok(unit::controller(cdu)),
        draw: Ok(None),
        leak_detectors,
        equipment: Equipment::Cdu(unit),
    })
}

/// The chassis that house the CDU or, if it names none, all that its controller lists.
fn chassis_of<'a>(tree: &Tree<'a>, cdu: Resource<'a>) -> Listing<Resource<'a>> {
    let named = cdu.get("Links")["Chassis"].items();
    let mut paths = Listing::of(named.iter().filter_map(link).collect());
    if paths.items.is_empty()
        && let Ok(root) = tree.get(ROOT)
        && let Some(collection) = tree.follow_if_served(root, "Chassis")
    {
        paths = tree.listed(collection).map(|chassis| chassis.path);
    }
    let served = paths.filter(|path| !tree.is_not_found(path));
    served.try_map(|path| tree.get(path))
}

/// Reads the sensors of the CDU's chassis, and fetches their other parts for the sake of `alarms.rs`.
fn read_housing<'a>(tree: &Tree<'a>, chassis: Listing<Resource<'a>>, unit: &mut CoolingUnit) {
    let served_members = |from: Resource<'a>, key: &str| match tree.served_link(from, key) {
        Some(_) => child_members(tree, from, key),
        None => Listing::default(),
    };
    for chassis in chassis.items {
        let sensors = served_members(chassis, "Sensors");
        unit.unread_parts.extend(sensors.gaps);
        for sensor in sensors.items {
            unit.sensors
                .push(Sensor::of_resource(sensor, tree.edition()));
        }
        for (key, parts) in [
            ("PowerSubsystem", "PowerSupplies"),
            ("ThermalSubsystem", "Fans"),
        ] {
            let subsystem = Listing::optional(tree.follow_if_served(chassis, key));
            let parts = subsystem.flat_map(|subsystem| served_members(subsystem, parts));
            unit.unread_parts.extend(parts.gaps);
        }
    }
    if let Ok(root) = tree.get(ROOT) {
        unit.unread_parts
            .extend(served_members(root, "Managers").gaps);
    }
}

fn pumps<'a>(tree: &Tree<'a>, cdu: Resource<'a>) -> Listing<Pump> {
    let members = child_members(tree, cdu, "Pumps");
    if members.is_known_empty() && cdu.link("Pumps").is_some() {
        let unread = Unread::new("the CDU's list of pumps is empty");
        return Listing::unread(unread.remedy("run again once its controller has started"));
    }
    members.map(|pump| Pump {
        name: part_name("pump", pump),
        path: pump.path.into(),
        status: RedfishStatus::at_its_worst(pump),
        speed: figure(tree, pump, "PumpSpeedPercent").map(Percent),
    })
}

fn pump_groups(cdu: Resource<'_>, pumps: &[Pump]) -> Vec<PumpGroup> {
    let mut groups = Vec::new();
    for group in cdu.nested_list("PumpRedundancy") {
        let mut members = Vec::new();
        for path in group["RedundancyGroup"].items().iter().filter_map(link) {
            let pump = pumps.iter().find(|pump| same_path(&pump.path, path));
            members.push(pump.map_or(path, |pump| &pump.path).to_owned());
        }
        if !pumps.iter().any(|pump| members.contains(&pump.path)) {
            members.clear();
        }
        groups.push(PumpGroup {
            members,
            needed: group["MinNeededInGroup"].number().map(|it| it as usize),
            status: Some(RedfishStatus::at_its_worst(group)).filter(|it| !it.is_blank()),
        });
    }
    groups
}

fn reservoir<'a>(tree: &Tree<'a>, reservoir: Resource<'a>) -> Reservoir {
    Reservoir {
        name: part_name("reservoir", reservoir),
        path: reservoir.path.into(),
        status: RedfishStatus::at_its_worst(reservoir),
        level: figure(tree, reservoir, "FluidLevelPercent").map(Percent),
        level_status: reservoir.text("FluidLevelStatus"),
    }
}

/// The air as the CDU gives it or, if that tells no dew point, as one of its chassis does.
fn room_air<'a>(tree: &Tree<'a>, cdu: Resource<'a>, chassis: &[Resource<'a>]) -> Reading<RoomAir> {
    let air_in = |metrics: Resource<'a>| RoomAir {
        temperature: figure(tree, metrics, "TemperatureCelsius").map(Celsius),
        humidity: figure(tree, metrics, "HumidityPercent").map(Percent),
        stated_dew_point: figure(tree, metrics, "DewPointCelsius").map(Celsius),
    };
    let own = child(tree, cdu, "EnvironmentMetrics").transpose()?;
    let own = own.map(air_in).unwrap_or_default();
    if own.dew_point().is_some() {
        return Ok(own);
    }
    for chassis in chassis {
        if let Some(metrics) = tree.follow_if_served(*chassis, "EnvironmentMetrics") {
            let air = air_in(metrics?);
            if air.dew_point().is_some() {
                return Ok(air);
            }
        }
    }
    Ok(own)
}
