//! Reads what has happened between a drift run and the run that it is compared with: what earlier
//! drift runs found to be intended, and what an install put on a host.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex, PoisonError};

use crate::drift::{self, DriftSource, ReachedValue, Told, all_sources};
use crate::history::drift_reference::{self, READ_INSTALL_WITHIN};
use crate::model::evidence::Via;
use crate::model::finding::Report;
use crate::model::name::Name;
use crate::plan::journal::JournalledChange;
use crate::run::Run;
use crate::store::{RunFolder, Store, StoreError, run_id};

type Result<T> = std::result::Result<T, StoreError>;

/// How many runs' inputs are kept in memory. The nodes of one install share their first reading.
const RUNS_KEPT_IN_MEMORY: usize = 8;

/// The saved runs that came before one drift run.
pub(super) struct DriftHistory {
    /// Oldest first.
    runs: Vec<RunFolder>,
    /// The drift runs that were compared with the same named run, newest first.
    series: Vec<RunFolder>,
    loaded: Mutex<HashMap<String, Arc<Run>>>,
}

impl DriftHistory {
    /// The history of `run`. `since` is the id of the run that the user named, if any.
    pub fn before(store: &Store, run: &Run, since: Option<&str>) -> Result<Self> {
        let mut runs = store.runs()?;
        runs.retain(|folder| drift_reference::is_earlier(&folder.id, run));
        let mut history = Self::of(runs);
        if let Some(since) = since {
            for folder in history.runs.iter().rev() {
                if folder.id.as_str() > since && folder.named_reference()?.as_deref() == Some(since)
                {
                    history.series.push(folder.clone());
                }
            }
        }
        Ok(history)
    }

    /// A history of these runs, which are oldest first.
    pub fn of(runs: Vec<RunFolder>) -> Self {
        Self {
            runs,
            series: Vec::new(),
            loaded: Mutex::default(),
        }
    }

    /// The latest drift run that compared the device with the same named run.
    fn previous(&self, device: &Name) -> Option<&RunFolder> {
        let mut series = self.series.iter();
        series.find(|folder| folder.has_drift_reference(device))
    }

    /// The intended values that the device had reached by that run.
    pub fn reached(&self, device: &Name) -> Result<Vec<ReachedValue>> {
        let Some(previous) = self.previous(device) else {
            return Ok(Vec::new());
        };
        let reference = previous.drift_reference(device)?;
        Ok(reference.unwrap_or_default().reached)
    }

    /// The first reading of a host's software soon after an install, with the id of its run.
    pub fn first_reading_after(
        &self,
        device: &Name,
        install: &JournalledChange,
    ) -> Result<Option<(&str, Vec<DriftSource>)>> {
        let deadline = install.touched.checked_add(READ_INSTALL_WITHIN);
        let ids = run_id(install.touched)..=run_id(deadline.unwrap_or(install.touched));
        for folder in self.runs.iter().filter(|folder| ids.contains(&folder.id)) {
            if !folder.has_stages() && !folder.has_evidence(device, Via::Ssh) {
                continue;
            }
            let run = self.load(folder)?;
            let Some(device) = run.device(device) else {
                continue;
            };
            for reading in folder.readings(&run) {
                let sources = all_sources(&run, device, &reading.observe(&run, device)?);
                if drift::shows_software(&sources) {
                    return Ok(Some((&folder.id, sources)));
                }
            }
        }
        Ok(None)
    }

    fn load(&self, folder: &RunFolder) -> Result<Arc<Run>> {
        let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(run) = loaded.get(&folder.id) {
            return Ok(run.clone());
        }
        if loaded.len() == RUNS_KEPT_IN_MEMORY {
            loaded.clear();
        }
        let run = Arc::new(folder.run()?);
        loaded.insert(folder.id.clone(), run.clone());
        Ok(run)
    }

    /// Whether `report` has a side effect that the device's previous drift run did not report.
    pub fn has_new_side_effect(&self, report: &Report) -> Result<bool> {
        let mut told_by_run: HashMap<&str, Told> = HashMap::new();
        for (device, finding) in drift::side_effects(report) {
            let Some(previous) = self.previous(device) else {
                return Ok(true);
            };
            let told = match told_by_run.entry(&previous.id) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(previous.saved_report()?.unwrap_or_default()),
            };
            if !told.includes(device, finding) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
