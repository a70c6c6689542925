//! Changes as values: what will be written, what refuses it, and how its result is recognised.
//! All of it is pure. The engine looks, journals and sends, and decides nothing.

pub mod bios;
pub mod firmware;
mod guards;
pub mod journal;
mod order;
mod outcome;
mod power;
mod progress;
pub mod provision;
mod resume;
mod snapshot;
mod step;
mod waves;
mod work;

use std::collections::{BTreeSet, HashMap, HashSet};

use indexmap::IndexSet;
use serde::Serialize;

pub use self::guards::{guard, hindrance, neighbours, stands_in_the_way, still_checked};
pub use self::order::{ChangeRequest, Intent, Overrides};
pub use self::outcome::{ChangeOutcome, ChangeStatus};
pub use self::power::{BootSource, Switches};
pub use self::progress::{Progress, progress, silence, witness};
pub use self::resume::unfinished;
pub use self::snapshot::{DeviceSnapshot, Host, Moment, Questions};
pub use self::step::{Goal, Step, Write};
pub use self::waves::{Kind, Wave};
pub use self::work::DevicePlan;
use crate::model::finding::{Finding, Status, Verdict};
use crate::model::name::{Name, Role};
use crate::model::text::list;

/// A change, before it is made and after. Its JSON is a contract.
#[derive(Serialize)]
pub struct ChangePlan {
    pub schema: u32,
    /// Names it in the journal.
    pub change: String,
    pub command: String,
    pub simulated: bool,
    /// The firmware update that this one belongs to, which may have taken several commands.
    #[serde(skip)]
    pub rollout: String,
    pub notes: Vec<String>,
    pub waves: Vec<Wave>,
    pub devices: Vec<DevicePlan>,
    /// What is wrong with a rack's NVLink fabric, once the rack is level.
    pub findings: Vec<FabricFinding>,
}

#[derive(Serialize)]
pub struct FabricFinding {
    pub place: Name,
    #[serde(flatten)]
    pub finding: Finding,
}

impl ChangePlan {
    pub fn new(order: &ChangeRequest<'_>, devices: Vec<DevicePlan>) -> Self {
        let (change, command) = (order.run.id.clone(), order.command());
        let simulated = order.run.simulated || devices.iter().any(|work| work.is_simulated);
        let (notes, waves, findings) = Default::default();
        Self {
            schema: crate::model::SCHEMA,
            rollout: change.clone(),
            change,
            command,
            simulated,
            notes,
            waves,
            devices,
            findings,
        }
    }

    pub fn planned(&self) -> impl Iterator<Item = &DevicePlan> {
        self.devices.iter().filter(|work| work.is_planned())
    }

    /// Ends the work of each planned device that `is_among`.
    pub fn stop(&mut self, is_among: impl Fn(&DevicePlan) -> bool, outcome: &ChangeOutcome) {
        for work in self
            .devices
            .iter_mut()
            .filter(|work| work.is_planned() && is_among(work))
        {
            work.outcome = outcome.clone();
        }
    }

    /// Two entries that lead to one machine, or to one BMC where that is what changes, must not both be worked on.
    pub fn refuse_doubles(&mut self, order: &ChangeRequest<'_>) {
        let is_about_the_bmc =
            order.is_firmware() || matches!(order.intent, Intent::BmcReset | Intent::Password);
        let accesses: HashMap<&Name, _> = order
            .run
            .devices
            .iter()
            .filter_map(|device| Some((&device.name, device.bmc.as_ref()?)))
            .collect();
        let mut first = HashMap::new();
        for work in self.devices.iter_mut().filter(|work| work.is_planned()) {
            let Some(access) = accesses.get(&work.name) else {
                continue;
            };
            let system = access.system.as_ref().filter(|_| !is_about_the_bmc);
            let owner = first
                .entry((access.socket(), system))
                .or_insert(work.name.clone());
            if *owner != work.name {
                work.outcome = ChangeOutcome::refused(
                    format!("it has the same BMC as {owner}"),
                    "correct the address, or take them one at a time",
                );
            }
        }
    }

    pub fn add_notes(&mut self) {
        let vendors: BTreeSet<&str> = self.planned().filter_map(|work| work.vendor).collect();
        let names = list(vendors.iter().map(|name| {
            if name.is_empty() {
                "standard Redfish"
            } else {
                name
            }
        }));
        self.notes.extend(
            (!names.is_empty())
                .then(|| format!("This write path has not been tried on hardware: {names}.")),
        );
    }

    /// The devices of each rack-wide fabric that is level, and whether any of them was changed.
    pub fn level_fabrics(&mut self, order: &ChangeRequest<'_>) -> Vec<(HashSet<Name>, bool)> {
        let racks: IndexSet<&Name> = self
            .devices
            .iter()
            .filter(|work| work.has_rack_fabric)
            .map(|work| &work.rack)
            .collect();
        let mut level = Vec::new();
        for rack in racks {
            let members = || {
                self.devices
                    .iter()
                    .filter(|work| work.rack == *rack && work.role != Role::PowerShelf)
            };
            let is_whole = members().count()
                == order
                    .run
                    .slots
                    .iter()
                    .filter(|slot| slot.rack == *rack && slot.role != Role::PowerShelf)
                    .count();
            if is_whole
                && members().all(|work| {
                    matches!(
                        work.outcome.status,
                        ChangeStatus::Done | ChangeStatus::Unchanged
                    )
                })
            {
                level.push((
                    members().map(|work| work.name.clone()).collect(),
                    members().any(|work| work.is_begun),
                ));
            } else if members().any(|work| work.is_begun) {
                self.notes
                    .push(format!("Not all of {rack} was targeted and is level, so its NVLink fabric was not judged."));
            }
        }
        level
    }

    pub fn verdict(&self) -> Verdict {
        let own = self
            .devices
            .iter()
            .map(|work| Status::from(work.outcome.status));
        Verdict::of(own.chain(self.findings.iter().map(|found| found.finding.status)))
    }
}
