//! Leak detectors. Each is read, because their parent can say OK over a Critical one.

use super::machine::Machine;
use super::status::Status;
use super::tree::Resource;
use crate::model::reading::{Listing, Reading};
use crate::platform::{Fitted, on_baseboard};

#[derive(Debug)]
pub struct LeakDetector {
    pub name: String,
    pub state: Option<String>,
    pub status: Status,
    pub path: String,
}

pub fn read(machine: &Machine<'_, '_>) -> Listing<LeakDetector> {
    let chassis = match machine.platform.leak_detectors {
        Fitted::Never(_) => machine.chassis.clone().into(),
        // On the machines that we know, the host's BMC owns the detectors.
        Fitted::Count(_) => own_chassis(machine),
        Fitted::Some => machine.every_chassis(),
    };
    detectors(
        machine,
        chassis.flat_map(|chassis| holders(machine, chassis)),
    )
}

/// Those that can be read before power-on, and whether the BMC has a place for any.
pub fn with_host_off(machine: &Machine<'_, '_>) -> (Listing<LeakDetector>, bool) {
    let is_dry = matches!(machine.platform.leak_detectors, Fitted::Never(_));
    let chassis = if is_dry {
        machine.chassis.clone().into()
    } else {
        own_chassis(machine)
    };
    let holders = chassis.flat_map(|chassis| holders(machine, chassis));
    let is_offered = !holders.items.is_empty();
    (detectors(machine, holders), is_offered)
}

fn own_chassis<'a>(machine: &Machine<'_, 'a>) -> Listing<Resource<'a>> {
    let mut own = machine
        .every_chassis()
        .filter_map(|chassis| (!on_baseboard(chassis.path)).then_some(chassis));
    own.gaps
        .retain(|gap| Some(gap) != machine.tree.dark_baseboard.get());
    own
}

/// The resources of a chassis that link to detectors, each as it was read.
fn holders<'a>(machine: &Machine<'_, 'a>, chassis: Resource<'a>) -> Listing<Reading<Resource<'a>>> {
    // Newer schemas hang the collection on the chassis itself.
    if chassis.link("LeakDetectors").is_some() {
        return Ok(Ok(chassis)).into();
    }
    let tree = machine.tree;
    let subsystem = chassis
        .link("ThermalSubsystem")
        .filter(|path| machine.is_main(chassis) || !tree.is_not_found(path));
    Listing::from_iter(subsystem.map(|path| tree.expanded(path))).filter_map(|subsystem| {
        let included = subsystem.part(subsystem.get("LeakDetection"));
        included
            .link("LeakDetectors")
            .map(|_| Ok(included))
            .or_else(|| tree.follow(subsystem, "LeakDetection"))
    })
}

fn detectors<'a>(
    machine: &Machine<'_, 'a>,
    holders: Listing<Reading<Resource<'a>>>,
) -> Listing<LeakDetector> {
    let members = |holder| {
        machine
            .tree
            .members(holder, "LeakDetectors", &["DetectorState", "Status"])
    };
    holders
        .flat_map(Listing::from)
        .flat_map(members)
        .map(|detector| LeakDetector {
            name: detector.id().into(),
            state: detector.text("DetectorState"),
            status: Status::of(detector),
            path: detector.path.into(),
        })
}
