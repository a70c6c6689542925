//! Which devices each saved run has, known without reading every `run.json` every time.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::config::device::Device;
use crate::config::inventory::{Baselines, Inventory};
use crate::model::name::Name;
use crate::model::text::{list, sha256};
use crate::store::{RunFolder, Store, StoreError, SummaryOf};

/// The stored index.
#[derive(Default, Serialize, Deserialize)]
struct RunIndex {
    /// The stamp of the build that made it.
    program: String,
    /// By id. A run that cannot be read has no entry.
    runs: BTreeMap<String, IndexEntry>,
    /// By digest. Daily runs share one list.
    device_lists: BTreeMap<String, Vec<Name>>,
}

#[derive(Serialize, Deserialize)]
struct IndexEntry {
    stamp: String,
    /// The key of its devices in `device_lists`.
    devices: String,
    is_acceptance: bool,
    /// When the exceptions of its baselines expire.
    expiries: Vec<Timestamp>,
}

/// A saved run, as it bears on the racks of one inventory.
pub(super) struct IndexedRun<'a> {
    pub folder: RunFolder,
    /// The stamp of its inputs and its report.
    pub stamp: String,
    /// The racks that its devices are in or cool today, and for an acceptance run also those that
    /// share a CDU with them. For a run that cannot be read, every rack.
    pub racks: BTreeSet<&'a Name>,
    pub is_acceptance: bool,
    pub expiries: Vec<Timestamp>,
}

/// Every run, oldest first. The stored index is brought up to date on the way.
pub(super) fn indexed_runs<'a>(
    store: &Store,
    inventory: &'a Inventory,
    program: &str,
) -> Result<Vec<IndexedRun<'a>>, StoreError> {
    let folders = store.runs()?;
    let stamps = folders.par_iter().map(RunFolder::outline_stamp);
    let stamps: Vec<String> = stamps.collect::<Result<_, _>>()?;
    let stored = store.summary::<RunIndex>(SummaryOf::Runs);
    let stored = stored.filter(|index| index.program == program);
    let mut index = stored.unwrap_or_else(|| RunIndex {
        program: program.into(),
        ..RunIndex::default()
    });
    if index.update(&folders, &stamps) {
        store.save_summary(SummaryOf::Runs, &index);
        store.drop_summaries_of_lost_runs();
    }

    let devices = inventory.devices.iter();
    let by_name: HashMap<&Name, &Device> = devices.map(|it| (&it.name, it)).collect();
    let every_rack = || inventory.devices.iter().map(|it| &it.rack).collect();
    let mut racks_by_list: HashMap<&String, BTreeSet<&Name>> = HashMap::new();
    for (digest, names) in &index.device_lists {
        let devices = names.iter().filter_map(|name| by_name.get(name).copied());
        racks_by_list.insert(digest, devices.flat_map(Device::racks).collect());
    }
    let mut runs = Vec::new();
    for (folder, stamp) in folders.into_iter().zip(stamps) {
        let entry = index.runs.get(&folder.id);
        let racks = entry.and_then(|entry| racks_by_list.get(&entry.devices).cloned());
        let mut racks = racks.unwrap_or_else(every_rack);
        let is_acceptance = entry.is_some_and(|entry| entry.is_acceptance);
        if is_acceptance {
            racks = Device::racks_sharing_cooling(&inventory.devices, &racks);
        }
        runs.push(IndexedRun {
            racks,
            is_acceptance,
            expiries: entry.map_or(Vec::new(), |entry| entry.expiries.clone()),
            folder,
            stamp,
        });
    }
    Ok(runs)
}

impl RunIndex {
    /// Makes it an index of `folders`, which have these stamps. Returns whether it has changed.
    fn update(&mut self, folders: &[RunFolder], stamps: &[String]) -> bool {
        let mut earlier = std::mem::take(&mut self.runs);
        let mut has_changed = false;
        for (folder, stamp) in folders.iter().zip(stamps) {
            let known = earlier.remove(&folder.id);
            if let Some(entry) = known.filter(|entry| entry.stamp == *stamp) {
                self.runs.insert(folder.id.clone(), entry);
            } else if let Ok(run) = folder.run() {
                let names: Vec<Name> = run.devices.into_iter().map(|it| it.name).collect();
                let entry = IndexEntry {
                    stamp: stamp.clone(),
                    devices: sha256(list(&names).as_bytes()),
                    is_acceptance: run.acceptance.is_some(),
                    expiries: exception_expiries(&run.baselines),
                };
                self.device_lists.insert(entry.devices.clone(), names);
                self.runs.insert(folder.id.clone(), entry);
                has_changed = true;
            }
        }
        let in_use: BTreeSet<&String> = self.runs.values().map(|run| &run.devices).collect();
        self.device_lists
            .retain(|digest, _| in_use.contains(digest));
        has_changed || !earlier.is_empty()
    }
}

fn exception_expiries(baselines: &Baselines) -> Vec<Timestamp> {
    let exceptions = baselines
        .values()
        .flat_map(|file| &file.baseline.exceptions);
    exceptions.filter_map(|each| each.expires()).collect()
}
