//! The plan of a whole change: every target's own plan, and the waves that they go in.

use std::collections::{BTreeSet, HashSet};

use indexmap::IndexSet;
use serde::Serialize;

use super::device_plan::DevicePlan;
use super::journal::ChangeCommand;
use super::outcome::ChangeOutcome;
use super::request::ChangeRequest;
use crate::model::finding::{Finding, Status, Verdict};
use crate::model::name::{Name, Role};
use crate::model::text::list;

/// A change to many devices, both before it is made and after. Its JSON is a contract.
#[derive(Serialize)]
pub struct ChangePlan {
    pub schema: u32,
    /// The change's id in the journal.
    pub change: String,
    pub command: ChangeCommand,
    pub simulated: bool,
    /// The id of the firmware update that this change belongs to. An update may take several runs.
    #[serde(skip)]
    pub rollout: String,
    /// Notes about the change as a whole.
    pub notes: Vec<String>,
    /// The order of work. A wave begins when the one before it has ended.
    pub waves: Vec<Wave>,
    pub devices: Vec<DevicePlan>,
    /// What is wrong with a rack's NVLink fabric, once the whole rack is at its baseline.
    pub findings: Vec<FabricFinding>,
}

/// Devices of one role that are changed at the same time.
#[derive(Serialize)]
pub struct Wave {
    pub kind: WaveKind,
    pub role: Role,
    pub devices: Vec<Name>,
}

/// How far a wave takes its devices, and what a failure in it means for later waves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum WaveKind {
    /// The devices are only switched off. Their other steps are in a later wave.
    Down,
    /// The devices take all their remaining steps.
    Whole,
    /// One device goes first. If it does not end well, no other device is touched.
    Canary,
    /// A device that does not end well counts against the failure budget.
    Rollout,
}

impl Wave {
    /// A wave of the devices that these plans are for.
    pub(super) fn new(kind: WaveKind, role: Role, members: &[&DevicePlan]) -> Self {
        Self {
            kind,
            role,
            devices: members.iter().map(|device| device.name.clone()).collect(),
        }
    }
}

/// A problem with a rack's NVLink fabric.
#[derive(Serialize)]
pub struct FabricFinding {
    /// The device or the rack that has the problem.
    pub place: Name,
    #[serde(flatten)]
    pub finding: Finding,
}

/// A rack whose trays all run the baseline's firmware, so that its NVLink fabric can be judged.
pub struct UpdatedRack {
    /// The compute trays and switch trays.
    pub trays: HashSet<Name>,
    /// True if this run worked on any tray, so that the fabric may need time to come up.
    pub was_changed: bool,
}

impl ChangePlan {
    /// A plan for these devices, with no waves yet.
    pub fn new(request: &ChangeRequest<'_>, devices: Vec<DevicePlan>) -> Self {
        let run = request.run;
        Self {
            schema: crate::model::SCHEMA,
            change: run.id.clone(),
            command: request.command(),
            simulated: run.simulated || devices.iter().any(|device| device.is_simulated),
            rollout: run.id.clone(),
            notes: Vec::new(),
            waves: Vec::new(),
            devices,
            findings: Vec::new(),
        }
    }

    /// The devices that still have steps to take.
    pub fn planned(&self) -> impl Iterator<Item = &DevicePlan> {
        self.devices.iter().filter(|device| device.is_planned())
    }

    /// Ends, with `outcome`, each device that is still planned and for which `applies` is true.
    pub fn stop_where(&mut self, applies: impl Fn(&DevicePlan) -> bool, outcome: &ChangeOutcome) {
        for device in &mut self.devices {
            if !device.is_planned() || !applies(device) {
                continue;
            }
            if device.is_journalled {
                device.stop(outcome.clone());
            } else {
                device.outcome = outcome.clone();
            }
        }
    }

    /// Ends, with `outcome`, every device that is still planned.
    pub fn stop_all(&mut self, outcome: &ChangeOutcome) {
        self.stop_where(|_| true, outcome);
    }

    /// Adds the note that the writes for these vendors' BMCs have never been tried on hardware.
    pub fn note_untried_vendors(&mut self) {
        let vendors: BTreeSet<&str> = self
            .planned()
            .filter_map(|device| device.vendor.as_deref())
            .collect();
        if vendors.is_empty() {
            return;
        }
        let names = list(vendors.into_iter().map(|vendor| match vendor {
            "" => "standard Redfish",
            name => name,
        }));
        self.notes.push(format!(
            "This write path has not been tried on hardware: {names}."
        ));
    }

    /// The racks whose NVLink fabric can be judged, because every tray was targeted and is at its
    /// baseline. A rack that was worked on and cannot be judged gets a note instead.
    pub fn updated_racks(&mut self, request: &ChangeRequest<'_>) -> Vec<UpdatedRack> {
        let racks: IndexSet<&Name> = self
            .devices
            .iter()
            .filter(|device| device.has_rack_fabric)
            .map(|device| &device.rack)
            .collect();
        let mut updated = Vec::new();
        for rack in racks {
            let trays: Vec<&DevicePlan> = self
                .devices
                .iter()
                .filter(|device| device.rack == *rack && device.role.has_host())
                .collect();
            let slots = request.run.slots.iter();
            let trays_in_inventory = slots
                .filter(|slot| slot.rack == *rack && slot.role.has_host())
                .count();
            let is_whole_rack = trays.len() == trays_in_inventory;
            let was_changed = trays.iter().any(|tray| tray.is_journalled);
            if is_whole_rack && trays.iter().all(|tray| tray.shows_the_result()) {
                updated.push(UpdatedRack {
                    trays: trays.iter().map(|tray| tray.name.clone()).collect(),
                    was_changed,
                });
            } else if was_changed {
                self.notes.push(format!(
                    "Not all of {rack} was targeted and is at the baseline, so its NVLink fabric \
                     was not judged."
                ));
            }
        }
        updated
    }

    /// The verdict on all the devices and the fabric findings, which decides the exit code.
    pub fn verdict(&self) -> Verdict {
        let of_devices = self
            .devices
            .iter()
            .map(|device| Status::from(device.outcome.status));
        let of_fabrics = self.findings.iter().map(|found| found.finding.status);
        Verdict::of(of_devices.chain(of_fabrics))
    }
}
