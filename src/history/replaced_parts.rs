//! What a replaced part, or a change of firmware, does to an acceptance run's results.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::annotations::Annotations;
use super::exceptions::IDLE_EXCEPTION;
use crate::drift::{MACHINE, PartChange};
use crate::model::finding::{Finding, Report, SharedFinding, Status};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::swap::Swap;
use crate::model::{SCHEMA, check_ids};
use crate::run::{InventorySlot, Purpose, Run};

/// With more swaps than this, a report's notes only name the devices.
const MOST_SWAP_NOTES: usize = 4;

/// Makes unknown every result that was measured with a part that has since been replaced.
///
/// A new part inherits no pass, and nor do the results that its rack got with the old part.
pub(super) fn void_results(annotations: &Annotations, run: &Run, report: &mut Report) {
    let mut changes = annotations.changes_since_measured(run);
    changes.retain(|change| change.is_hardware);
    let mut machines: HashMap<&Name, &PartChange> = HashMap::new();
    for change in changes.iter().filter(|change| change.is_of_machine()) {
        let known = machines.entry(&change.device).or_insert(change);
        if !known.is_new_machine() {
            *known = change;
        }
    }

    for &change in &changes {
        let Some(slot) = tested_slot(run, change) else {
            continue;
        };
        let mut replacement = replacement_finding(annotations, run, change);
        // A new machine is one finding, with all that came in it. The first edition gave a finding
        // for each part, which its signed records still have.
        if let Some(&machine) = machines.get(&change.device)
            && !std::ptr::eq(machine, change)
        {
            if !run.edition.is_first() {
                continue;
            }
            replacement.cause = Some(check_ids::IDENTITY_REPLACED);
        }
        for shared in &mut report.findings {
            if shared.racks.contains(&slot.rack) && shared.finding.check != IDLE_EXCEPTION {
                void(&mut shared.finding);
            }
        }

        match report
            .devices
            .iter_mut()
            .find(|device| device.name == slot.name)
        {
            Some(device) => {
                for finding in device.findings.edit(|_| true) {
                    void(finding);
                }
                device.findings.push(replacement);
            }
            None => report.findings.push(SharedFinding {
                finding: replacement.subject(format!("{} {}", slot.name, change.part)),
                devices: Vec::new(),
                racks: vec![slot.rack.clone()],
            }),
        }
    }
}

/// The changed device, if the run tested it. A switch tray carried its rack's tests even if it was
/// not a target.
fn tested_slot<'a>(run: &'a Run, change: &PartChange) -> Option<&'a InventorySlot> {
    run.slots.iter().find(|slot| {
        slot.name == change.device
            && (slot.role == Role::NvlinkSwitch || run.has_target(&slot.name))
    })
}

fn void(finding: &mut Finding) {
    if finding.status != Status::Skipped && finding.check != check_ids::IDENTITY_REPLACED {
        finding.overrule(Status::Unknown, Some(check_ids::IDENTITY_REPLACED));
        finding.waiver = None;
    }
}

fn replacement_finding(annotations: &Annotations, run: &Run, change: &PartChange) -> Finding {
    let what = if change.is_of_machine() {
        MACHINE
    } else {
        "a part"
    };
    let mut remedy = format!(
        "repeat the tests that it took part in with `bringup runs rerun {}`",
        run.id
    );
    if change.is_of_machine() && !is_recorded(annotations, change) {
        let device = &change.device;
        remedy = format!("record it with `bringup swap {device} --reason WHY`, and {remedy}");
    }
    let mut finding = Finding::unknown(
        format!(
            "{what} has been replaced since it was tested, so its results and its rack's are void"
        ),
        remedy,
    );
    finding.check = check_ids::IDENTITY_REPLACED;
    finding
        .subject(&change.part)
        .expected(&change.was)
        .observed(&change.now)
}

/// Whether `bringup swap` has been run on the device since a change of its machine was seen, or
/// for the machine that the change brought.
fn is_recorded(annotations: &Annotations, change: &PartChange) -> bool {
    let swaps = annotations.swaps.iter();
    let mut swaps = swaps.filter(|swap| swap.device == change.device);
    swaps.any(|swap| swap.at >= change.seen || swap.new_serial.eq_ignore_ascii_case(&change.now))
}

/// The swaps that a report shows, oldest first: the recorded ones and, in an acceptance run, those
/// that some run has only noticed. A drift run is about what has changed since another, and has none.
pub(super) fn swaps_of(annotations: &Annotations, run: &Run) -> Vec<Swap> {
    if run.purpose == Purpose::Drift {
        return Vec::new();
    }
    let mut swaps = annotations.swaps.clone();
    for change in &annotations.part_changes {
        let is_tested = run.acceptance.is_some() && tested_slot(run, change).is_some();
        if change.is_new_machine() && is_tested && !is_recorded(annotations, change) {
            swaps.push(Swap {
                schema: SCHEMA,
                device: change.device.clone(),
                old_serial: change.was.clone(),
                new_serial: change.now.clone(),
                at: change.seen,
                by: None,
                reason: None,
                came_from: None,
                failures: Vec::new(),
            });
        }
    }
    swaps.sort_by_key(|swap| swap.at);
    swaps
}

/// A note for each swap or, if there are many, one for them all.
pub(super) fn swap_notes(swaps: &[Swap]) -> Vec<String> {
    if swaps.len() <= MOST_SWAP_NOTES {
        return swaps.iter().map(Swap::to_string).collect();
    }
    let devices: IndexSet<&Name> = swaps.iter().map(|swap| &swap.device).collect();
    vec![format!(
        "Machines have been swapped in {}. The HTML and JSON reports give each one's old serial, \
         and why it went.",
        fold(devices)
    )]
}

/// Notes for the report on firmware that changed during the run, or after it.
pub(super) fn firmware_notes(annotations: &Annotations, run: &Run) -> Vec<String> {
    let mut during = Vec::new();
    let mut after = Vec::new();
    let changes = annotations.changes_since_measured(run);
    let machines = changes.iter().filter(|change| change.is_of_machine());
    let swapped: HashSet<&Name> = machines.map(|change| &change.device).collect();
    for change in changes {
        // A new machine's firmware is no change to the one that was tested.
        let is_of_tested_machine =
            run.has_target(&change.device) && !swapped.contains(&change.device);
        if change.is_hardware || !is_of_tested_machine {
            continue;
        }
        if run.finished.is_none_or(|finished| change.seen <= finished) {
            during.push(&change.device);
        } else {
            after.push(&change.device);
        }
    }

    let mut notes = Vec::new();
    if !during.is_empty() {
        let devices = fold(during);
        notes.push(format!(
            "Results from before and after a firmware change are mixed on: {devices}."
        ));
    }
    if !after.is_empty() {
        notes.push(format!(
            "Firmware has changed since this run on: {}.",
            fold(after)
        ));
    }
    notes
}
