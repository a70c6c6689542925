//! Says where the devices are that a finding of a whole rack, or of several nodes, is about.

use std::collections::HashMap;

use crate::model::finding::Report;
use crate::model::location::Location;
use crate::model::name::Name;
use crate::run::Run;

/// Completes the locations of each shared problem, and adds one for each device that it blames.
///
/// Call it once the report's devices have their serials.
pub fn locate_shared_findings(run: &Run, report: &mut Report) {
    let mut problems = report.findings.iter();
    if !problems.any(|shared| shared.finding.status.is_problem()) {
        return;
    }
    // A switch tray is watched for leaks even if it is not a target.
    let mut devices: HashMap<&Name, Location> = HashMap::new();
    for slot in &run.slots {
        devices.insert(&slot.name, slot.location());
    }
    for device in &report.devices {
        devices.insert(&device.name, device.location());
    }

    for shared in &mut report.findings {
        if !shared.finding.status.is_problem() {
            continue;
        }
        let mut locations = Vec::new();
        for part in &shared.finding.locations {
            if let Some(device) = part.device.as_ref().and_then(|name| devices.get(name)) {
                locations.push(part.in_device(device));
            }
        }
        for name in &shared.devices {
            if !locations.iter().any(|at| at.device.as_ref() == Some(name)) {
                locations.extend(devices.get(name).cloned());
            }
        }
        shared.finding.locations = locations;
    }
}
