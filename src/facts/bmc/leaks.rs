//! Reads the coolant leak detectors.
//!
//! Each detector is read itself, because its parent can report OK while the detector is Critical.

use super::machine::BmcMachine;
use super::resource::Resource;
use super::status::RedfishStatus;
use crate::model::reading::{Listing, Reading};
use crate::platform::{Fitted, on_baseboard};

/// One leak detector.
#[derive(Debug)]
pub struct LeakDetector {
    /// Its Redfish id.
    pub name: String,
    /// Its `DetectorState`, such as `OK` or `Critical`.
    pub state: Option<String>,
    pub status: RedfishStatus,
    /// The Redfish path at which it was found.
    pub path: String,
}

/// The leak detectors that can be read before the host is powered on.
pub struct StandbyLeakDetectors {
    /// The detectors that are not on the GPU baseboard.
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
    let chassis = match machine.platform.leak_detectors {
        Fitted::Never(_) => machine.main_chassis_only(),
        // On every platform that states a count, the detectors belong to the host's BMC.
        Fitted::Count(_) => chassis_off_baseboard(machine),
        Fitted::Varies => machine.every_chassis(),
    };
    let parents = chassis.flat_map(|chassis| parents_in(machine, chassis));
    detectors_of(machine, parents)
}

/// The leak detectors that can be read while the GPU baseboard has no power.
pub fn read_on_standby(machine: &BmcMachine<'_, '_>) -> StandbyLeakDetectors {
    let chassis = match machine.platform.leak_detectors {
        Fitted::Never(_) => machine.main_chassis_only(),
        Fitted::Count(_) | Fitted::Varies => chassis_off_baseboard(machine),
    };
    let parents = chassis.flat_map(|chassis| parents_in(machine, chassis));
    StandbyLeakDetectors {
        is_offered: !parents.items.is_empty(),
        detectors: detectors_of(machine, parents),
    }
}

/// Every chassis that is not on the GPU baseboard. A baseboard that does not answer leaves no gap.
fn chassis_off_baseboard<'a>(machine: &BmcMachine<'_, 'a>) -> Listing<Resource<'a>> {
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
    let tree = machine.tree;
    // In newer schemas the chassis itself links to the detectors.
    if chassis.link("LeakDetectors").is_some() {
        return Listing::of(vec![Ok(chassis)]);
    }

    // Otherwise the route is `ThermalSubsystem`, and then `LeakDetection`.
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
            Some(Ok(included))
        } else {
            tree.follow(subsystem, "LeakDetection")
        }
    })
}

fn detectors_of<'a>(machine: &BmcMachine<'_, 'a>, parents: Parents<'a>) -> Listing<LeakDetector> {
    const NEEDS: &[&str] = &["DetectorState", "Status"];
    let readable_parents = parents.try_map(|parent| parent);
    readable_parents
        .flat_map(|parent| machine.tree.members(parent, "LeakDetectors", NEEDS))
        .map(detector)
}

fn detector(resource: Resource<'_>) -> LeakDetector {
    LeakDetector {
        name: resource.id().into(),
        state: resource.text("DetectorState"),
        status: RedfishStatus::of(resource),
        path: resource.path.into(),
    }
}
