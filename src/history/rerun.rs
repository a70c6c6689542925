//! What `runs rerun` carries over from the run that it repeats.
//!
//! It keeps what passed or was waived. It never keeps a preflight, anything that a replaced part
//! took part in, or a load after which a node failed a preflight. It also lists the earlier
//! failures, so that a report shows what was repeated.

use std::collections::HashMap;

use crate::config::device::Device;
use crate::config::playbook::Test;
use crate::model::check_ids;
use crate::model::finding::{Finding, Report, Status};
use crate::model::name::{Name, Role};
use crate::run::{EarlierFailure, InventorySlot, Run};

/// Decides which results of one stage of the earlier run are kept.
pub struct StageCarryOver<'a> {
    /// The earlier run.
    pub run: &'a Run,
    /// Its report, with waivers applied.
    pub report: &'a Report,
    /// The devices in which a part has been replaced since.
    pub replaced: &'a [Name],
    pub stage_name: &'a str,
    pub test: Test,
}

impl StageCarryOver<'_> {
    /// The numbers of the attempts that measured a waived value. Measured again, each would give
    /// another value than the waived one.
    ///
    /// An exception holds for any value, so its attempt is kept only if nothing else went wrong.
    pub fn waived_attempts(&self) -> Vec<usize> {
        let mut numbers = Vec::new();
        let mut excepted = Vec::new();
        let mut still_open = Vec::new();
        for (_, finding) in self.report.placed() {
            if !self.is_in_stage(finding) {
                continue;
            }
            if finding.status > Status::Warn {
                still_open.extend(finding.attempts());
            } else if finding.exception().is_some() {
                excepted.extend(finding.attempts());
            } else if finding.status == Status::Waived && finding.observed.is_some() {
                numbers.extend(finding.attempts());
            }
        }
        excepted.retain(|number| !still_open.contains(number));
        numbers.extend(excepted);
        numbers
    }

    /// Whether an attempt on `nodes`, which passed or was waived, is kept.
    pub fn keeps_attempt_on(&self, nodes: &[Name]) -> bool {
        let is_in_doubt = nodes.iter().any(|node| self.failed_after_the_load(node));
        if is_in_doubt || self.involves_replaced_part(nodes) {
            return false;
        }
        // A soak is judged on more than its attempt, so every node must have passed all of it.
        !self.test.is_soak() || nodes.iter().all(|node| self.keeps_soak_readings_of(node))
    }

    /// Whether a device's reboots are kept.
    pub fn keeps_boots_of(&self, device: &Name) -> bool {
        self.test == Test::Reboot && self.is_clean(device)
    }

    /// Whether what was read of a device before, during and after a soak is kept.
    pub fn keeps_soak_readings_of(&self, device: &Name) -> bool {
        let is_rack_kept = !self.test.steps_racks() || self.are_neighbours_clean(device);
        self.test.is_soak() && self.is_clean(device) && is_rack_kept
    }

    /// Whether every node in a device's rack is clean. One that is pulsed again by itself would
    /// pass without its rack's steps.
    fn are_neighbours_clean(&self, device: &Name) -> bool {
        let rack = self.run.rack_of(device);
        let devices = self.run.devices.iter();
        let mut nodes =
            devices.filter(|other| other.role == Role::Compute && Some(&other.rack) == rack);
        nodes.all(|node| self.is_clean(&node.name))
    }

    /// Whether a device has its original parts, and nothing worse than a warning in this stage.
    fn is_clean(&self, name: &Name) -> bool {
        let device = self
            .report
            .devices
            .iter()
            .filter(|device| device.name == *name);
        let mut findings = device.flat_map(|device| &device.findings);
        let has_problem =
            findings.any(|finding| self.is_in_stage(finding) && finding.status > Status::Warn);
        !has_problem
            && !self.failed_after_the_load(name)
            && !self.involves_replaced_part(std::slice::from_ref(name))
    }

    /// Whether a device failed a preflight stage that comes after this stage. The load may be what
    /// showed the fault, so a preflight without it would prove nothing.
    fn failed_after_the_load(&self, name: &Name) -> bool {
        let Some(acceptance) = &self.run.acceptance else {
            return false;
        };
        let stages = acceptance.playbook.stages.iter();
        let later = stages.skip_while(|stage| stage.name.as_str() != self.stage_name);
        let mut later_preflights = later.filter(|stage| stage.test == Test::Preflight);
        later_preflights.any(|stage| {
            self.report.findings_at(name).any(|finding| {
                finding.status == Status::Fail
                    && !was_unmounted_before(finding)
                    && finding.stage.as_deref() == Some(stage.name.as_str())
            })
        })
    }

    fn involves_replaced_part(&self, nodes: &[Name]) -> bool {
        let mut slots = self.run.slots.iter();
        slots.any(|slot| self.replaced.contains(&slot.name) && slot.took_part(nodes, self.run))
    }

    fn is_in_stage(&self, finding: &Finding) -> bool {
        finding.stage.as_deref() == Some(self.stage_name)
    }
}

/// Whether a failure only repeats that a file system is missing. The node was given load in spite
/// of that, so the load did not show it.
fn was_unmounted_before(failure: &Finding) -> bool {
    failure.check == check_ids::HOST_MOUNTS && failure.cause == Some(check_ids::HOST_MOUNTS)
}

/// Whether the inventory's devices, `present`, are still in the racks in which `run` tested them.
/// The run can then be repeated, whichever machines those slots hold.
pub fn has_same_slots(run: &Run, present: &[&Device]) -> bool {
    is_each_as_tested(run, present, |now, then| now.rack == then.rack)
}

/// Whether they are also the same machines, so that the run can be resumed.
pub fn has_same_machines(run: &Run, present: &[&Device]) -> bool {
    has_same_slots(run, present)
        && is_each_as_tested(run, present, |now, then| now.serial == then.serial)
}

/// Compares each device with its namesake in `run`. The inventory may list them in a new order.
fn is_each_as_tested(
    run: &Run,
    present: &[&Device],
    is_alike: impl Fn(&Device, &Device) -> bool,
) -> bool {
    let tested: HashMap<&Name, &Device> = run.devices.iter().map(|it| (&it.name, it)).collect();
    let is_as_tested = |now: &&Device| {
        tested
            .get(&now.name)
            .is_some_and(|then| is_alike(now, then))
    };
    present.iter().all(is_as_tested)
}

/// The slots for which the inventory has another serial in `rerun` than in `earlier`. No run need
/// have seen the new machine yet. `report` is the earlier run's.
pub fn slots_with_new_serial(earlier: &Run, report: &Report, rerun: &Run) -> Vec<Name> {
    let mut tested: HashMap<&Name, &String> = HashMap::new();
    for device in &report.devices {
        tested.extend(device.serial.as_ref().map(|serial| (&device.name, serial)));
    }
    // The inventory's serial may be a service tag, so it is compared with its like where it can be.
    for slot in &earlier.slots {
        tested.extend(slot.serial.as_ref().map(|serial| (&slot.name, serial)));
    }
    let is_new = |slot: &&InventorySlot| {
        let serials = tested.get(&slot.name).zip(slot.serial.as_ref());
        serials.is_some_and(|(then, now)| !then.eq_ignore_ascii_case(now))
    };
    let took_part = |slot: &&InventorySlot| {
        let is_in_a_rack = || rerun.devices.iter().any(|device| device.rack == slot.rack);
        rerun.has_target(&slot.name) || (slot.role == Role::NvlinkSwitch && is_in_a_rack())
    };
    let slots = rerun.slots.iter().filter(is_new).filter(took_part);
    slots.map(|slot| slot.name.clone()).collect()
}

/// What went wrong in `run`, for the run that repeats it to show.
pub fn failures(run: &Run, report: &Report) -> Vec<EarlierFailure> {
    let describe = |device: Option<&Name>, racks: &[Name], finding: &Finding| EarlierFailure {
        run: run.id.clone(),
        device: device.cloned(),
        racks: racks.to_vec(),
        stage: finding.stage.clone(),
        check: finding.check.to_string(),
        subject: finding.subject.clone(),
        locations: finding.locations.clone(),
        message: finding.message.clone(),
        observed: finding.observed.clone(),
    };
    let mut failures = Vec::new();
    for device in &report.devices {
        for finding in device.findings.iter().filter(|finding| is_failure(finding)) {
            failures.push(describe(Some(&device.name), &[], finding));
        }
    }
    for shared in &report.findings {
        if is_failure(&shared.finding) {
            failures.push(describe(None, &shared.racks, &shared.finding));
        }
    }
    failures
}

/// A node that was busy was refused, and did not fail. A test that crashed did fail, although it
/// left no figure and so is unknown.
fn is_failure(finding: &Finding) -> bool {
    let was_tried = finding
        .evidence
        .iter()
        .any(|record| record.starts_with("attempt-"));
    let crashed = finding.status == Status::Unknown && was_tried;
    let went_wrong = finding.status == Status::Fail || crashed;
    // A checklist keeps its own history, and no rerun settles it.
    let is_of_a_test = ![check_ids::REACH_FREE, check_ids::CHECKLIST_ITEM].contains(&finding.check);
    went_wrong && finding.cause.is_none() && is_of_a_test
}
