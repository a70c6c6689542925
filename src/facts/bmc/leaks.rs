//! Reads the coolant leak detectors.
//!
//! Each detector is read itself, because its parent can report OK while the detector is Critical.
//! A parent can also be in alarm while every detector says OK, and is then listed beside them.
//! On a BMC with no detectors, such as Supermicro's, sensors that are named for leaks stand in.

use super::machine::BmcMachine;
use super::resource::Resource;
use super::sensor::{Sensor, SensorKind};
use super::status::{Alarm, Condition, RedfishStatus};
use super::tree::Tree;
use super::{oem, sensors};
use crate::model::edition::Edition;
use crate::model::reading::{Listing, Reading, names_leak_detector};
use crate::platform::{Fitted, on_baseboard};

/// One leak detector, or a summary of several that is in alarm.
#[derive(Debug)]
pub struct LeakDetector {
    /// Its Redfish id.
    pub name: String,
    /// Its `DetectorState`, such as `OK` or `Critical`.
    pub state: Option<String>,
    pub status: RedfishStatus,
    /// The Redfish path at which it was found.
    pub path: String,
    /// Whether it only sums up detectors, and so does not count as one.
    pub is_summary: bool,
}

impl LeakDetector {
    /// Whether it is wet, or calls itself faulty.
    pub fn is_in_alarm(&self) -> bool {
        let is_wet = matches!(self.state.as_deref(), Some("Warning" | "Critical"));
        is_wet || self.status.alarm() >= Some(Alarm::Warning)
    }
}

/// The leak detectors that can be read before the host is powered on.
pub struct StandbyLeakDetectors {
    /// The detectors that are not on the GPU baseboard, and any on it that are in alarm.
    pub detectors: Listing<LeakDetector>,
    /// Whether the BMC links to a place for detectors, even if that place is empty or unreadable.
    pub is_offered: bool,
}

/// The resources that link to a collection of detectors.
///
/// An item is an `Err` if a link to such a resource was found, but the resource could not be read.
/// A gap means that it is not even known whether there is such a link.
type Parents<'a> = Listing<Reading<Resource<'a>>>;

/// All the leak detectors of the machine.
pub fn read(machine: &BmcMachine<'_, '_>) -> Listing<LeakDetector> {
    // A platform counts the detectors of the host's BMC, which can be read before power-on.
    let is_counted = machine.platform.leak_detectors != Fitted::Varies;
    let chassis = if is_counted {
        chassis_off_baseboard(machine)
    } else {
        machine.every_chassis()
    };
    let parents = chassis.flat_map(|chassis| parents_in(machine, chassis));
    let mut detectors = detectors_of(machine, parents);
    if is_counted {
        detectors.append(alarms_on_baseboard(machine));
    }
    detectors
}

/// The detectors on the GPU baseboard that are in alarm, with a gap for any that cannot be read.
/// A baseboard that does not answer leaves no gap.
fn alarms_on_baseboard(machine: &BmcMachine<'_, '_>) -> Listing<LeakDetector> {
    if machine.tree.edition().is_first() {
        return Listing::default();
    }
    // The single parts of a built-in platform's baseboard have none, which saves the requests.
    let may_have_detectors = |chassis: &Resource<'_>| {
        let kind = chassis.text("ChassisType");
        !matches!(kind.as_deref(), Some("Component" | "Module"))
            || chassis.link("LeakDetectors").is_some()
            || !machine.platform.has_built_in_leak_count()
    };
    let parents = machine
        .every_chassis()
        .filter(|chassis| on_baseboard(chassis.path) && may_have_detectors(chassis))
        .flat_map(|chassis| parents_in(machine, chassis));
    let readable = Listing::of(parents.items.into_iter().flatten().collect());
    let detectors = readable.flat_map(|parent| detectors_under(machine, parent));
    detectors.filter(LeakDetector::is_in_alarm)
}

/// The leak detectors that can be read while the GPU baseboard has no power.
pub fn read_on_standby(machine: &BmcMachine<'_, '_>) -> StandbyLeakDetectors {
    let parents = chassis_off_baseboard(machine).flat_map(|chassis| parents_in(machine, chassis));
    let has_parent = !parents.items.is_empty();
    let mut detectors = detectors_of(machine, parents);
    // A baseboard that does answer can still show a leak.
    detectors.items.extend(alarms_on_baseboard(machine).items);
    StandbyLeakDetectors {
        is_offered: has_parent || !detectors.items.is_empty(),
        detectors,
    }
}

/// Every chassis that is not on the GPU baseboard. A baseboard that does not answer leaves no gap.
fn chassis_off_baseboard<'a>(machine: &BmcMachine<'_, 'a>) -> Listing<Resource<'a>> {
    // Release 1 read only the main chassis of an air-cooled machine.
    let is_air_cooled = matches!(machine.platform.leak_detectors, Fitted::Never(_));
    if is_air_cooled && machine.tree.edition().is_first() {
        return machine.main_chassis_only();
    }
    let mut chassis = machine
        .every_chassis()
        .filter(|chassis| !on_baseboard(chassis.path));
    if let Some(failure) = machine.tree.baseboard_failure() {
        chassis.gaps.retain(|gap| gap != failure);
    }
    chassis
}

/// Finds the resource of one chassis that links to its detectors, if it has one.
fn parents_in<'a>(machine: &BmcMachine<'_, 'a>, chassis: Resource<'a>) -> Parents<'a> {
    // In newer schemas the chassis itself links to the detectors.
    if chassis.link("LeakDetectors").is_some() {
        return Listing::of(vec![Ok(chassis)]);
    }
    leak_detection_in(machine, chassis)
}

/// The `LeakDetection` resource in a chassis' `ThermalSubsystem`, if there is one.
fn leak_detection_in<'a>(machine: &BmcMachine<'_, 'a>, chassis: Resource<'a>) -> Parents<'a> {
    let tree = machine.tree;
    let Some(path) = chassis.link("ThermalSubsystem") else {
        return Listing::default();
    };
    // A broken link is reported only for the main chassis.
    if tree.is_not_found(path) && !machine.is_main_chassis(chassis) {
        return Listing::default();
    }
    Listing::from(tree.expanded(path)).filter_map(|subsystem| {
        let included = subsystem.nested(subsystem.get("LeakDetection"));
        if included.link("LeakDetectors").is_some() {
            let path = subsystem.link("LeakDetection").unwrap_or(included.path);
            Some(Ok(Resource { path, ..included }))
        } else {
            tree.follow(subsystem, "LeakDetection")
        }
    })
}

fn detectors_of<'a>(machine: &BmcMachine<'_, 'a>, parents: Parents<'a>) -> Listing<LeakDetector> {
    let readable_parents = parents.try_map(|parent| parent);
    let detectors = readable_parents.flat_map(|parent| detectors_under(machine, parent));
    let is_air_cooled = matches!(machine.platform.leak_detectors, Fitted::Never(_));
    if !detectors.is_known_empty() || is_air_cooled || machine.tree.edition().is_first() {
        return detectors;
    }
    let leak_sensors = sensors::with_id(machine, names_leak_detector);
    leak_sensors.filter_map(|resource| sensor_as_detector(machine.tree, resource))
}

/// The detector that a sensor stands for. `None` if it is not fitted, or shows neither wet nor dry.
fn sensor_as_detector(tree: &Tree<'_>, resource: Resource<'_>) -> Option<LeakDetector> {
    let sensor = Sensor::of_resource(resource, tree.edition());
    let state = match sensor.status.condition() {
        // A GB200's voltage stays healthy while the detector that it belongs to is in alarm.
        _ if sensor.kind == SensorKind::Voltage => return None,
        _ if oem::is_wet(resource) => Some("Critical"),
        Condition::Critical => Some("Critical"),
        Condition::Warning => Some("Warning"),
        Condition::Ok => Some("OK"),
        Condition::Unreported if sensor.reading > Some(0.0) => None,
        Condition::Offline if sensor.status.is_out_of_reach() && !tree.is_host_off() => None,
        Condition::Unreported | Condition::Offline | Condition::Absent => return None,
    };
    Some(LeakDetector {
        state: state.map(str::to_owned),
        ..detector(resource)
    })
}

/// One parent's detectors and, if none of them is in alarm, any summary of them that is.
fn detectors_under<'a>(
    machine: &BmcMachine<'_, 'a>,
    parent: Resource<'a>,
) -> Listing<LeakDetector> {
    const NEEDS: &[&str] = &["DetectorState", "Status"];
    let members = machine.tree.members(parent, "LeakDetectors", NEEDS);
    let mut detectors = members.map(detector);
    let summaries = summaries_in_alarm(machine, parent);
    if !detectors.items.iter().any(LeakDetector::is_in_alarm) {
        detectors.items.extend(summaries);
    }
    detectors
}

/// The `LeakDetection` resource and its groups of detectors, as far as they are in alarm.
fn summaries_in_alarm<'a>(machine: &BmcMachine<'_, 'a>, parent: Resource<'a>) -> Vec<LeakDetector> {
    // A chassis' own health is about much more than leaks.
    let is_chassis = !parent["ChassisType"].is_null();
    let detections = if !is_chassis {
        vec![Ok(parent)]
    } else if machine.tree.edition() >= Edition::SECOND {
        leak_detection_in(machine, parent).items
    } else {
        Vec::new()
    };

    let readable = detections.into_iter().flatten();
    readable.flat_map(summaries_of).collect()
}

/// One `LeakDetection` resource and its groups, as far as they are in alarm.
pub(super) fn summaries_of(detection: Resource<'_>) -> Vec<LeakDetector> {
    let mut summaries = vec![summary("LeakDetection".into(), detection)];
    for group in detection.nested_list("LeakDetectorGroups") {
        let name = group.text("GroupName").unwrap_or("without a name".into());
        summaries.push(summary(format!("leak detector group {name}"), group));
    }
    summaries.retain(|summary| summary.status.alarm().is_some());
    summaries
}

fn summary(name: String, resource: Resource<'_>) -> LeakDetector {
    LeakDetector {
        name,
        state: None,
        status: RedfishStatus::at_its_worst(resource),
        path: resource.path.into(),
        is_summary: true,
    }
}

/// The detector that a `LeakDetector` resource describes.
pub(super) fn detector(resource: Resource<'_>) -> LeakDetector {
    let mut detector = LeakDetector {
        name: resource.id().into(),
        state: resource.text("DetectorState"),
        status: RedfishStatus::of(resource),
        path: resource.path.into(),
        is_summary: false,
    };
    // A rollup or a condition may be the only sign of trouble.
    let worst = RedfishStatus::at_its_worst(resource);
    if !detector.is_in_alarm() && worst.alarm().is_some() {
        detector.status = worst;
    }
    detector
}
