//! Makes each rack's standing from the saved runs and the journals.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use crate::app::accept::reinstalled_nodes;
use crate::app::error::{AppError, Result};
use crate::app::run_summaries::RunSummaries;
use crate::app::saved_runs::StoredRuns;
use crate::app::site::Site;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::history::Handover;
use crate::history::readiness::{self, RequiredPlaybook};
use crate::history::status::{
    DeviceStanding, RackStanding, RunHeader, Step, UnreadableRun, add_dates,
};
use crate::model::name::Name;
use crate::store::{RunFolder, Store, StoreError};

/// The standing of each of `racks`, in that order. `folders` are the runs that may concern them,
/// oldest first.
pub(super) fn standings(
    site: &Site,
    inventory: &Inventory,
    racks: &[&Name],
    required: Option<&RequiredPlaybook>,
    folders: Vec<RunFolder>,
    summaries: Option<&RunSummaries>,
) -> Result<Vec<RackStanding>> {
    let store = site.store(inventory.simulator.is_some());
    let wanted: HashSet<&Name> = racks.iter().copied().collect();
    let devices = inventory.devices.iter();
    let devices: Vec<&Device> = devices.filter(|it| wanted.contains(&it.rack)).collect();
    let mut runs = Runs::open(&store, folders, &wanted);
    let handovers = runs.handovers(inventory, &devices, required, summaries)?;

    let mut by_rack: IndexMap<&Name, Vec<DeviceStanding>> = IndexMap::new();
    for &rack in racks {
        by_rack.insert(rack, Vec::new());
    }
    let headers = runs.headers.iter();
    let starts: HashMap<&str, _> = headers.map(|run| (run.id.as_str(), run.started)).collect();
    for handover in handovers {
        let journal = store.journal(&handover.device.name).entries()?;
        let standing = DeviceStanding::new(&handover, &journal, |id| starts.get(id).copied());
        by_rack[&handover.device.rack].push(standing);
    }

    let mut standings = Vec::new();
    for (name, mut devices) in by_rack {
        runs.replace_hopeless_resumes(name, &mut devices)?;
        standings.push(RackStanding {
            name: name.clone(),
            devices,
            unreadable: Vec::new(),
        });
    }
    // A report that cannot be read only leaves a date later than it was.
    let saved_report = |id: &str| match summaries {
        Some(summaries) => summaries.saved_problems(runs.folder(id)?),
        None => runs.folder(id)?.saved_report().ok()?,
    };
    add_dates(&mut standings, &runs.headers, saved_report);
    for damaged in &runs.damaged {
        for rack in standings
            .iter_mut()
            .filter(|rack| damaged.may_concern(rack))
        {
            rack.add_unreadable(damaged.run.clone());
        }
    }
    Ok(standings)
}

/// The runs that may concern some racks.
struct Runs {
    store: Store,
    /// Those that can be read, oldest first.
    folders: Vec<RunFolder>,
    /// The header of each of `folders`.
    headers: Vec<RunHeader>,
    damaged: Vec<DamagedRun>,
}

struct DamagedRun {
    run: UnreadableRun,
    /// None if there is no telling which devices it was of.
    devices: Option<HashSet<Name>>,
}

impl DamagedRun {
    fn new(folder: &RunFolder, error: &StoreError, devices: Option<HashSet<Name>>) -> Self {
        let run = UnreadableRun {
            run: folder.id.clone(),
            error: error.to_string(),
        };
        Self { run, devices }
    }

    fn may_concern(&self, rack: &RackStanding) -> bool {
        let Some(names) = &self.devices else {
            return true;
        };
        rack.devices
            .iter()
            .any(|device| names.contains(&device.name))
    }
}

/// The part of a saved report that names its devices.
#[derive(serde::Deserialize)]
struct ReportedDevices {
    devices: Vec<ReportedDevice>,
}

#[derive(serde::Deserialize)]
struct ReportedDevice {
    name: Name,
}

impl Runs {
    fn open(store: &Store, folders: Vec<RunFolder>, racks: &HashSet<&Name>) -> Self {
        let mut runs = Self {
            store: store.clone(),
            folders: Vec::new(),
            headers: Vec::new(),
            damaged: Vec::new(),
        };
        for folder in folders {
            match folder.run() {
                Ok(run) => {
                    runs.headers.push(RunHeader::new(&run, racks));
                    runs.folders.push(folder);
                }
                Err(error) => {
                    let report: Option<ReportedDevices> = folder.saved_report().ok().flatten();
                    let names = report.map(|it| it.devices.into_iter().map(|it| it.name).collect());
                    runs.damaged.push(DamagedRun::new(&folder, &error, names));
                }
            }
        }
        runs
    }

    fn folder(&self, id: &str) -> Option<&RunFolder> {
        self.folders.iter().find(|folder| folder.id == id)
    }

    /// What `export` gives. Where that stops at a damaged run, this sets the run aside.
    fn handovers<'a>(
        &mut self,
        inventory: &'a Inventory,
        devices: &[&'a Device],
        required: Option<&RequiredPlaybook>,
        summaries: Option<&RunSummaries>,
    ) -> Result<Vec<Handover<'a>>> {
        loop {
            let newest_first = self.folders.iter().rev().cloned().collect();
            let saved = StoredRuns::new(inventory, self.store.clone(), newest_first)?;
            let saved = saved.with_summaries(summaries);
            let platform_of = |device: &Device| inventory.platform(device);
            match readiness::handovers(&saved, &inventory.devices, devices, platform_of, required) {
                Err(AppError::Store(error)) => self.set_aside(error)?,
                other => return other,
            }
        }
    }

    /// Sets aside the run that has the file of `error`. It is an error if no run has.
    fn set_aside(&mut self, error: StoreError) -> Result<()> {
        let (StoreError::Read(path, _) | StoreError::Newer(path, _) | StoreError::Denied(path)) =
            &error
        else {
            return Err(error.into());
        };
        let mut folders = self.folders.iter();
        let Some(index) = folders.position(|folder| path.starts_with(folder.path())) else {
            return Err(error.into());
        };
        let folder = self.folders.remove(index);
        let devices = self.headers.remove(index).devices;
        self.damaged
            .push(DamagedRun::new(&folder, &error, Some(devices)));
        Ok(())
    }

    /// `runs resume` refuses a run of which a node has been installed since. Such a run's place is
    /// taken by a new one.
    fn replace_hopeless_resumes(&self, rack: &Name, devices: &mut [DeviceStanding]) -> Result<()> {
        let mut replacements: HashMap<String, Option<Step>> = HashMap::new();
        for device in devices {
            let Some(Step::Resume(id)) = &device.step else {
                continue;
            };
            if !replacements.contains_key(id) {
                replacements.insert(id.clone(), self.replacement_of_resume(id, rack)?);
            }
            if let Some(step) = &replacements[id] {
                device.step = Some(step.clone());
            }
        }
        Ok(())
    }

    fn replacement_of_resume(&self, id: &str, rack: &Name) -> Result<Option<Step>> {
        let Some(folder) = self.folder(id) else {
            return Ok(None);
        };
        let run = folder.run()?;
        let reinstalled = reinstalled_nodes(&self.store, &run, |_| run.started)?;
        let acceptance = run.acceptance.filter(|_| !reinstalled.is_empty());
        Ok(acceptance.map(|acceptance| {
            let label = &acceptance.playbook.source.label;
            Step::AcceptAgain {
                targets: rack.to_string(),
                playbook: label.trim_start_matches("built-in ").to_owned(),
            }
        }))
    }
}
