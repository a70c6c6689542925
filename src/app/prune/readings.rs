//! Keeps the runs that hold the readings from which other commands start: `drift`, `acknowledge`,
//! `trust accept`, the leak guard of `accept`, and whoever has to finish a change.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use rayon::prelude::*;

use crate::app::accept::earlier_leaks::{self, Seen};
use crate::app::drift_history::DriftHistory;
use crate::config::device::Device;
use crate::drift::{KnownValues, all_sources};
use crate::history::drift_reference::{MOST_RUNS, can_be_reference};
use crate::history::retention::{KeepReason, Retention};
use crate::model::evidence::Via;
use crate::model::name::Name;
use crate::plan::ChangeStatus::{Manual, Pending, Staged, Unknown};
use crate::plan::journal::{ChangeHistory, JournalledChange};
use crate::run::{Purpose, Run};
use crate::store::{RunFolder, Store, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

/// Goes through the runs from the newest to the oldest, for every device that any of them has.
pub(super) struct LatestReadings<'a> {
    store: &'a Store,
    tagged_runs: HashSet<String>,
    devices: HashMap<Name, Wanted>,
}

/// What the newer runs have not supplied of one device.
struct Wanted {
    /// The ways in which it is reached, and in which no evidence has been found.
    evidence: Vec<Via>,
    event_log: bool,
    leak_reading: bool,
    /// None once an older run could add nothing to the next drift's reference.
    reference: Option<ReferenceSoFar>,
    /// The runs that newer drift runs of the device were given with `--since`.
    named_references: HashSet<String>,
    /// When each of its unfinished changes began.
    unfinished_changes: Vec<Timestamp>,
    /// Its latest finished install.
    install: Option<JournalledChange>,
}

struct ReferenceSoFar {
    known: KnownValues,
    unvisited: Vec<Via>,
    runs_read: usize,
}

impl<'a> LatestReadings<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        Ok(Self {
            store,
            tagged_runs: store.tags()?.into_values().collect(),
            devices: HashMap::new(),
        })
    }

    /// Takes in the next older run.
    pub fn add_run(
        &mut self,
        run: &Run,
        folder: &RunFolder,
        retention: &mut Retention,
    ) -> Result<()> {
        let named_reference = folder.named_reference()?;
        let mut members = Vec::new();
        for device in &run.devices {
            let mut wanted = match self.devices.remove(&device.name) {
                Some(wanted) => wanted,
                None => Wanted::new(self.store, device)?,
            };
            // Cron goes on with the run that it named last, or with any that has a tag.
            if let Some(named) = &named_reference
                && (wanted.named_references.is_empty() || self.tagged_runs.contains(named))
                && wanted.named_references.insert(named.clone())
            {
                retention.keep_for(&folder.id, KeepReason::DriftReference, &device.name);
                retention.keep_for(named, KeepReason::DriftReference, &device.name);
            }
            members.push((device, wanted));
        }

        let supplied = members
            .par_iter_mut()
            .map(|(device, wanted)| wanted.take_from(run, folder, device));
        let supplied: Vec<Vec<KeepReason>> = supplied.collect::<Result<_>>()?;
        for ((device, wanted), reasons) in members.into_iter().zip(supplied) {
            for reason in reasons {
                retention.keep_for(&folder.id, reason, &device.name);
            }
            self.devices.insert(device.name.clone(), wanted);
        }
        Ok(())
    }

    /// Keeps the run that shows what an install put on a host, for a drift against an older tag.
    pub fn keep_readings_of_installs(
        &self,
        newest_first: &[RunFolder],
        retention: &mut Retention,
    ) -> Result<()> {
        let history = DriftHistory::of(newest_first.iter().rev().cloned().collect());
        for (device, wanted) in &self.devices {
            if let Some(install) = &wanted.install
                && self.tagged_runs.iter().any(|tagged| *tagged < install.id)
                && let Some((run, _)) = history.first_reading_after(device, install)?
            {
                retention.keep_for(run, KeepReason::DriftReference, device);
            }
        }
        Ok(())
    }
}

impl Wanted {
    /// Everything. `device` is as its newest run has it.
    fn new(store: &Store, device: &Device) -> Result<Self> {
        let changes = ChangeHistory::new(&store.journal(&device.name).entries()?);
        let ways: Vec<Via> = Via::BOTH
            .into_iter()
            .filter(|via| device.has(*via))
            .collect();
        Ok(Self {
            evidence: ways.clone(),
            event_log: device.has(Via::Bmc),
            leak_reading: device.has(Via::Bmc),
            reference: Some(ReferenceSoFar {
                known: KnownValues::default(),
                unvisited: ways,
                runs_read: 0,
            }),
            named_references: HashSet::new(),
            unfinished_changes: unfinished_changes(&changes),
            install: changes.installs().rfind(|each| each.is_done()).cloned(),
        })
    }

    /// Strikes off what `run` supplies, and returns the reasons that this gives for keeping it.
    fn take_from(
        &mut self,
        run: &Run,
        folder: &RunFolder,
        device: &Device,
    ) -> Result<Vec<KeepReason>> {
        let mut reasons = Vec::new();
        let has_evidence = |via| folder.has_evidence(&device.name, via);
        for _ in self.evidence.extract_if(.., |via| has_evidence(*via)) {
            reasons.push(KeepReason::LatestReading);
        }
        if self.event_log && run.purpose != Purpose::Drift && has_evidence(Via::Bmc) {
            self.event_log = false;
            reasons.push(KeepReason::LatestReading);
        }
        let came_after = |began: &mut Timestamp| *began > run.started;
        for _ in self.unfinished_changes.extract_if(.., came_after) {
            reasons.push(KeepReason::UnfinishedChange);
        }
        if self.leak_reading {
            match earlier_leaks::seen_in(run, folder, device)? {
                Seen::Alarm | Seen::NoAlarm => {
                    self.leak_reading = false;
                    reasons.push(KeepReason::LeakReading);
                }
                Seen::NoneFitted => self.leak_reading = false,
                Seen::Nothing => {}
            }
        }
        if let Some(reference) = &mut self.reference
            && can_be_reference(run, folder.has_drift_comparison())
        {
            if reference.fill_from(run, folder, device)? {
                reasons.push(KeepReason::DriftReference);
            }
            self.reference.take_if(|reference| reference.is_finished());
        }
        Ok(reasons)
    }
}

/// When a device's latest change, flash and install began, for those of them that have not finished.
fn unfinished_changes(changes: &ChangeHistory) -> Vec<Timestamp> {
    let is_unfinished = |change: &&JournalledChange| {
        matches!(
            change.ended,
            None | Some(Unknown | Pending | Staged | Manual)
        )
    };
    let latest = [
        changes.0.last(),
        changes.last_firmware(),
        changes.installs().next_back(),
    ];
    let unfinished = latest.into_iter().flatten().filter(is_unfinished);
    unfinished.map(|change| change.began).collect()
}

impl ReferenceSoFar {
    /// Adds what `run` read, as drift would. Returns whether any of it was new.
    fn fill_from(&mut self, run: &Run, folder: &RunFolder, device: &Device) -> Result<bool> {
        self.runs_read += 1;
        let mut has_learnt = false;
        for reading in folder.readings(run).iter().rev() {
            let sources = all_sources(run, device, &reading.observe(run, device)?);
            has_learnt |= self.known.fill(&sources);
            self.unvisited
                .retain(|via| !run.selection.visits(device, *via));
        }
        Ok(has_learnt)
    }

    fn is_finished(&self) -> bool {
        self.runs_read >= MOST_RUNS || (self.unvisited.is_empty() && self.known.is_whole())
    }
}
