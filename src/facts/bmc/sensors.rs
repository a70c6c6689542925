//! Temperatures, fans, voltages and humidity, from whichever model the BMC fills in.

use serde_json::Value;

use super::machine::Machine;
use super::status::Status;
use super::tree::{Resource, below};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::text::any_glob;
use crate::model::units::Percent;

/// These measure load, not health, and a Grace CPU alone has 75 of them.
const LOAD_SENSORS: &[&str] = &["*CoreUtil*", "*Energy*", "*Freq*", "*EnforcedEDP*", "*_PWM"];

#[derive(Debug)]
pub struct Sensor {
    pub name: String,
    pub kind: SensorKind,
    pub reading: Option<f64>,
    pub status: Status,
    pub lower_critical: Option<f64>,
    pub upper_critical: Option<f64>,
    pub path: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SensorKind {
    Temperature,
    Fan,
    Voltage,
    Humidity,
    Other,
}

pub fn read(machine: &Machine<'_, '_>) -> Listing<Sensor> {
    let chassis = if machine.platform.sensors_in_one_chassis {
        machine.chassis.clone().into()
    } else {
        machine.every_chassis()
    };
    let mut sensors = chassis.flat_map(|chassis| of_chassis(machine, chassis));
    if sensors.gaps.is_empty()
        && !sensors
            .items
            .iter()
            .any(|sensor| sensor.kind == SensorKind::Fan)
    {
        sensors.append(machine.in_chassis(|chassis| subsystem_fans(machine, chassis)));
    }
    sensors
}

/// The deprecated `Thermal` and `Power` cost two requests, and `Sensors` up to one for each.
fn of_chassis<'a>(machine: &Machine<'_, 'a>, chassis: Resource<'a>) -> Listing<Sensor> {
    let tree = machine.tree;
    let served = |key: &str| chassis.link(key).filter(|path| !tree.is_not_found(path));
    if let Some(path) = chassis
        .link("Thermal")
        .filter(|_| served("Thermal").or(served("Sensors")).is_none() && machine.is_main(chassis))
    {
        return Listing::from(tree.get(path)).filter_map(|_| None);
    }
    if served("Thermal").is_none() || (machine.vendor.prefer_sensors && served("Sensors").is_some())
    {
        let wanted = |id: &str| !any_glob(LOAD_SENSORS, id);
        return tree
            .members_where(chassis, "Sensors", &["Reading", "Status"], wanted)
            .map(current);
    }
    let lists = [
        (
            "Thermal",
            "Temperatures",
            "ReadingCelsius",
            SensorKind::Temperature,
        ),
        ("Thermal", "Fans", "Reading", SensorKind::Fan),
        ("Power", "Voltages", "ReadingVolts", SensorKind::Voltage),
    ];
    Listing::from_iter(lists.map(Ok)).flat_map(|(resource, list, reading, kind)| {
        Listing::from_iter(served(resource).map(|path| tree.get(path))).flat_map(|holder| {
            holder
                .get(list)
                .items()
                .iter()
                .map(|entry| Ok(legacy(holder.part(entry), reading, kind)))
                .collect()
        })
    })
}

fn legacy(entry: Resource<'_>, reading: &str, kind: SensorKind) -> Sensor {
    let name = entry
        .text("Name")
        .or(entry.text("FanName"))
        .or(entry.text("MemberId"));
    Sensor {
        name: name.unwrap_or_else(|| "unnamed".into()),
        kind,
        reading: entry[reading].number(),
        status: Status::of(entry),
        lower_critical: threshold(&entry["LowerThresholdCritical"])
            .or(threshold(&entry["LowerThresholdFatal"])),
        upper_critical: threshold(&entry["UpperThresholdCritical"])
            .or(threshold(&entry["UpperThresholdFatal"])),
        path: entry.path.into(),
    }
}

/// Some GB200 sensors have a fatal threshold and no critical one, and their own health stops at a warning.
fn current(sensor: Resource<'_>) -> Sensor {
    let limit = |name: &str| threshold(&sensor["Thresholds"][name]["Reading"]);
    Sensor {
        name: sensor.id().into(),
        kind: match sensor["ReadingType"].text() {
            Some("Temperature") => SensorKind::Temperature,
            Some("Rotational") => SensorKind::Fan,
            Some("Voltage") => SensorKind::Voltage,
            Some("Humidity") => SensorKind::Humidity,
            _ => SensorKind::Other,
        },
        reading: sensor["Reading"].number(),
        status: Status::of(sensor),
        lower_critical: limit("LowerCritical").or(limit("LowerFatal")),
        upper_critical: limit("UpperCritical").or(limit("UpperFatal")),
        path: sensor.path.into(),
    }
}

/// Zero is how several BMCs say that there is no threshold.
fn threshold(value: &Value) -> Option<f64> {
    value.number().filter(|threshold| *threshold != 0.0)
}

fn subsystem_fans<'a>(machine: &Machine<'_, 'a>, chassis: Resource<'a>) -> Listing<Sensor> {
    let subsystem = Listing::from_iter(
        chassis
            .link("ThermalSubsystem")
            .map(|path| machine.tree.expanded(path)),
    );
    subsystem
        .flat_map(|subsystem| machine.tree.members(subsystem, "Fans", &["Status"]))
        .map(|fan| {
            let speed = &fan["SpeedPercent"];
            Sensor {
                kind: SensorKind::Fan,
                reading: speed["SpeedRPM"].number().or(speed["Reading"].number()),
                ..current(fan)
            }
        })
}

/// One sensor of the main chassis, without paging through the hundreds of others.
pub fn by_id<'a>(machine: &Machine<'_, 'a>, id: &str) -> Reading<Resource<'a>> {
    let sensors = machine
        .chassis
        .as_ref()?
        .link("Sensors")
        .ok_or(Unread::new("the chassis has no sensors"))?;
    machine.tree.get(&below(sensors, id))
}

pub fn environment<'a>(machine: &Machine<'_, 'a>) -> Reading<Option<Resource<'a>>> {
    let path = machine
        .chassis
        .as_ref()?
        .link("EnvironmentMetrics")
        .filter(|path| !machine.tree.is_not_found(path));
    path.map(|path| machine.tree.get(path)).transpose()
}

pub fn humidity(machine: &Machine<'_, '_>) -> Reading<Option<Percent>> {
    Ok(environment(machine)?
        .and_then(|metrics| metrics["HumidityPercent"]["Reading"].number())
        .map(Percent))
}

impl Sensor {
    /// Empty sockets have sensors too, and BMCs mark those absent or disabled.
    pub fn is_in_use(&self) -> bool {
        !matches!(
            self.status.condition(),
            super::Condition::Absent | super::Condition::Offline
        )
    }
}
