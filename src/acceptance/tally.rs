//! Counts how the nodes fared in one stage, for the progress line.

use indexmap::IndexMap;

use crate::model::finding::{Finding, SharedFinding, StageTally, Status};
use crate::model::name::Name;

/// What a stage's tally is made from.
pub struct TallyInput<'a> {
    /// Every compute node of the run.
    pub nodes: Vec<&'a Name>,
    /// The nodes that had dropped out before the stage began.
    pub dropped_out: &'a [Name],
    pub own: &'a [(Name, Finding)],
    pub shared: &'a [SharedFinding],
}

/// Sorts the devices by their worst finding in the stage.
pub fn tally(input: &TallyInput<'_>, is_waived: impl Fn(&Name, &Finding) -> bool) -> StageTally {
    let mut tally = StageTally::default();
    let mut worst_by_device: IndexMap<&Name, Status> = IndexMap::new();
    let mut record = |device, finding: &Finding| {
        let is_excused = finding.status.is_problem() && is_waived(device, finding);
        let status = if is_excused {
            Status::Waived
        } else {
            finding.status
        };
        let worst = worst_by_device.entry(device).or_insert(status);
        *worst = status.max(*worst);
    };
    for (device, finding) in input.own {
        record(device, finding);
    }
    for shared in input.shared {
        for device in &shared.devices {
            record(device, &shared.finding);
        }
        if shared.devices.is_empty() {
            match shared.finding.status {
                Status::Fail => tally.failed_racks.extend_from_slice(&shared.racks),
                Status::Unknown => tally.unknown_racks.extend_from_slice(&shared.racks),
                _ => {}
            }
        }
    }

    for (device, worst) in worst_by_device {
        let is_node = input.nodes.contains(&device);
        if is_node && worst != Status::Skipped {
            tally.nodes += 1;
        }
        match worst {
            Status::Skipped => {}
            Status::Fail => tally.failed.push(device.clone()),
            _ if input.dropped_out.contains(device) => tally.dropped_out.push(device.clone()),
            Status::Unknown => tally.unknown.push(device.clone()),
            Status::Pass | Status::Waived | Status::Warn => tally.passed += usize::from(is_node),
        }
    }
    tally
}
