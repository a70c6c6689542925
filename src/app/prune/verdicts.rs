//! Keeps the runs on which a verdict rests: each device's readiness, and the acceptance that keeps
//! `provision` from erasing it.
//!
//! Readiness depends on the inventory and on the waivers, and both can differ tomorrow or for a
//! colleague. So it is worked out for the inventory at hand and for each other one that the runs
//! were made with, both with today's waivers and exceptions and with none.

use std::collections::{BTreeMap, HashMap, HashSet};

use indexmap::IndexMap;

use crate::app::error::{AppError, Result};
use crate::app::judge::JudgedRun;
use crate::app::requirement::required_playbook;
use crate::app::saved_runs::{Allowances, StoredRuns};
use crate::app::site::Site;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::history::Handover;
use crate::history::accepted::DeviceVerdicts;
use crate::history::readiness::{self, Grounds};
use crate::history::retention::{KeepReason, Retention};
use crate::model::finding::Verdict;
use crate::model::name::Name;
use crate::run::Run;
use crate::store::RunFolder;

/// Goes through the runs of one side of the state folder, from the newest to the oldest.
pub(super) struct Verdicts<'a> {
    site: &'a Site,
    inventory: &'a Inventory,
    simulated: bool,
    /// For each inventory file that a run names, its devices as their newest runs have them.
    seen_devices: BTreeMap<String, IndexMap<Name, Device>>,
    /// The machines that a newer run has accepted with no later waiver, each as its name, its
    /// serial and the hash of the playbook. An inventory may require any of those playbooks.
    accepted: HashSet<(Name, Option<String>, String)>,
}

/// What pruning must not change of a device.
#[derive(PartialEq)]
pub(super) struct Outcome {
    device: Name,
    verdict: Verdict,
    is_accepted: bool,
    is_reinstalled: bool,
    preflight: Option<String>,
}

impl From<Handover<'_>> for Outcome {
    fn from(handover: Handover<'_>) -> Self {
        Self {
            device: handover.device.name.clone(),
            verdict: handover.verdict,
            is_accepted: handover.is_accepted,
            is_reinstalled: handover.is_reinstalled,
            preflight: handover.run,
        }
    }
}

/// One of the ways in which readiness is worked out.
struct View<'a> {
    devices: Vec<Device>,
    /// None if the devices are only known from the runs.
    inventory: Option<&'a Inventory>,
    allowances: Allowances,
}

impl<'a> Verdicts<'a> {
    pub fn new(site: &'a Site, inventory: &'a Inventory, simulated: bool) -> Self {
        Self {
            site,
            inventory,
            simulated,
            seen_devices: BTreeMap::new(),
            accepted: HashSet::new(),
        }
    }

    /// Takes in the next older run.
    pub fn add_run(
        &mut self,
        run: &Run,
        folder: &RunFolder,
        retention: &mut Retention,
    ) -> Result<()> {
        let seen = self.seen_devices.entry(run.inventory.clone()).or_default();
        for device in &run.devices {
            if !seen.contains_key(&device.name) {
                seen.insert(device.name.clone(), device.clone());
            }
        }
        let Some(acceptance) = &run.acceptance else {
            return Ok(());
        };
        if let Some(repeated) = &acceptance.repeats {
            retention.keep_with(&folder.id, repeated, KeepReason::Repeated);
        }
        self.keep_if_accepting(run, &acceptance.playbook.source.sha256, folder, retention)
    }

    /// Keeps each machine's latest pass of each playbook. One that rests on a later waiver may lapse,
    /// and so does not take the place of an older one.
    fn keep_if_accepting(
        &mut self,
        run: &Run,
        playbook: &str,
        folder: &RunFolder,
        retention: &mut Retention,
    ) -> Result<()> {
        let saved: DeviceVerdicts = folder.saved_report()?.unwrap_or_default();
        let has_waivers = !self.site.store(self.simulated).waivers()?.is_empty();
        let mut today = DeviceVerdicts::default();
        if saved.may_miss_a_pass(has_waivers) {
            today.add(JudgedRun::judge(self.site, run.clone(), folder.clone())?.report);
        }
        for machine in today.into_accepted(run) {
            let pass = (machine.name.clone(), machine.serial, playbook.into());
            if !self.accepted.contains(&pass) {
                retention.keep_for(&folder.id, KeepReason::Accepted, machine.name);
            }
        }
        for machine in saved.into_accepted(run) {
            let pass = (machine.name.clone(), machine.serial, playbook.into());
            if self.accepted.insert(pass) {
                retention.keep_for(&folder.id, KeepReason::Accepted, machine.name);
            }
        }
        Ok(())
    }

    /// Keeps the runs on which readiness rests, and returns the outcomes that all the runs give.
    pub fn keep_grounds(
        &self,
        folders: &[RunFolder],
        retention: &mut Retention,
    ) -> Result<Vec<Outcome>> {
        let mut all_outcomes = Vec::new();
        for view in self.views() {
            let (outcomes, grounds) = self.readiness(&view, folders)?;
            all_outcomes.extend(outcomes);
            retention.keep_grounds(grounds);
        }
        Ok(all_outcomes)
    }

    /// Fails unless the `remaining` runs alone give the outcomes that all of them gave.
    pub fn check_unchanged(&self, remaining: &[RunFolder], before: &[Outcome]) -> Result<()> {
        let mut after = Vec::new();
        for view in self.views() {
            after.extend(self.readiness(&view, remaining)?.0);
        }
        match before.iter().zip(&after).find(|(one, other)| one != other) {
            None => Ok(()),
            Some((outcome, _)) => Err(AppError::Refused(format!(
                "the readiness of {} would change without the old runs, so none was removed; try \
                 again once it has been tested afresh, or give a longer --older-than",
                outcome.device
            ))),
        }
    }

    fn readiness(&self, view: &View<'a>, folders: &[RunFolder]) -> Result<(Vec<Outcome>, Grounds)> {
        let store = self.site.store(self.simulated);
        let saved = StoredRuns::new(self.inventory, store, folders.to_vec())?;
        let saved = saved.with_allowances(view.allowances);
        let required = view.inventory.map(required_playbook).transpose()?.flatten();
        let platform_of = |device: &Device| view.inventory?.platform(device);
        let (handovers, grounds) =
            readiness::grounds(&saved, &view.devices, platform_of, required.as_ref())?;
        Ok((handovers.into_iter().map(Into::into).collect(), grounds))
    }

    fn views(&self) -> Vec<View<'a>> {
        let mut views = Vec::new();
        let mut listed = HashMap::new();
        let inventory = self.inventory;
        if inventory.simulator.is_some() == self.simulated {
            listed.extend(
                inventory
                    .devices
                    .iter()
                    .map(|device| (&device.name, device)),
            );
            for allowances in [Allowances::Today, Allowances::None] {
                views.push(View {
                    devices: inventory.devices.clone(),
                    inventory: Some(inventory),
                    allowances,
                });
            }
        }

        let is_listed = |seen: &Device| {
            listed.get(&seen.name).is_some_and(|listed| {
                let place = |device: &Device| (device.rack.clone(), device.role);
                place(listed) == place(seen)
                    && listed.serial == seen.serial
                    && listed.baseline == seen.baseline
            })
        };
        for seen in self.seen_devices.values() {
            if seen.values().all(is_listed) {
                continue;
            }
            let mut devices: Vec<Device> = seen.values().cloned().collect();
            views.push(View {
                devices: devices.clone(),
                inventory: None,
                allowances: Allowances::AsSaved,
            });
            // A run does not say whether its baseline was the inventory's, or one from --baseline.
            for device in &mut devices {
                device.baseline = None;
            }
            views.push(View {
                devices,
                inventory: None,
                allowances: Allowances::None,
            });
        }
        views
    }
}
