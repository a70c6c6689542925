//! Leak detectors. Each is read, because their parent can say OK over a Critical one.

use super::machine::Machine;
use super::status::Status;
use super::tree::Resource;
use crate::model::reading::Listing;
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
        Fitted::Count(_) => {
            let mut own =
                machine.every_chassis().filter_map(|chassis| (!on_baseboard(chassis.path)).then_some(chassis));
            own.gaps.retain(|gap| Some(gap) != machine.tree.dark_baseboard.get());
            own
        }
        Fitted::Some => machine.every_chassis(),
    };
    chassis.flat_map(|chassis| detectors(machine, chassis)).map(|detector| LeakDetector {
        name: detector.id().into(),
        state: detector.text("DetectorState"),
        status: Status::of(detector),
        path: detector.path.into(),
    })
}

fn detectors<'a>(machine: &Machine<'_, 'a>, chassis: Resource<'a>) -> Listing<Resource<'a>> {
    let tree = machine.tree;
    let subsystem =
        chassis.link("ThermalSubsystem").filter(|path| machine.is_main(chassis) || !tree.is_not_found(path));
    let detection = Listing::from_iter(subsystem.map(|path| tree.expanded(path))).flat_map(|subsystem| match subsystem
        .part(subsystem.get("LeakDetection"))
    {
        included if included.link("LeakDetectors").is_some() => Ok(included).into(),
        _ => Listing::from_iter(tree.follow(subsystem, "LeakDetection")),
    });
    // Newer schemas hang the collection on the chassis itself.
    let holders = if chassis.link("LeakDetectors").is_some() { Ok(chassis).into() } else { detection };
    holders.flat_map(|holder| tree.members(holder, "LeakDetectors", &["DetectorState", "Status"]))
}
