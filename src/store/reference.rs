//! Finds, among saved runs and journals, what a reading is to be compared with.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use super::observe::{BATCH, in_order};
use super::{RunFolder, Store};
use crate::checks::Observed;
use crate::config::device::Device;
use crate::config::playbook::Test;
use crate::drift::{self, Before, Meant, Source, sources};
use crate::model::SCHEMA;
use crate::model::finding::{Finding, Report};
use crate::model::name::Name;
use crate::plan::journal::ChangeHistory;
use crate::plan::{Goal, bios};
use crate::run::{Purpose, Run};

/// How many of a device's runs are searched for what the latest could not read.
const MOST_RUNS: usize = 30;
const RUNS_KEPT_OPEN: usize = 8;

/// It is saved after every device's, and so shows that the run told someone of what it saw.
#[derive(Serialize, Deserialize)]
struct Reference {
    schema: u32,
    skip: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct SavedBefore<T> {
    schema: u32,
    before: T,
}

impl RunFolder {
    /// Where its devices' evidence is, oldest first. An acceptance run has some for each preflight.
    pub fn readings(&self, run: &Run) -> Vec<Self> {
        let Some(acceptance) = &run.acceptance else {
            return vec![self.clone()];
        };
        let preflights = acceptance
            .playbook
            .stages
            .iter()
            .filter(|stage| stage.test == Test::Preflight);
        preflights
            .map(|stage| self.stage(stage))
            .filter(|folder| folder.path.exists())
            .collect()
    }

    pub fn is_drift(&self) -> bool {
        self.path.join("reference.json").exists()
    }

    fn before_path(&self, device: &Name) -> PathBuf {
        self.path.join(format!("reference/{device}.json"))
    }

    /// Against what it saved. A run that was killed first has nothing to compare with.
    pub(super) fn judge_drift(&self, run: &Run) -> Result<Report> {
        let (reference, mut judge) = (
            file::read::<Reference>(&self.path.join("reference.json"))?,
            drift::Judge::default(),
        );
        let compare = |device: &Device| {
            let saved = file::read::<SavedBefore<Before>>(&self.before_path(&device.name))?
                .filter(|_| reference.is_some());
            let (seen, before) = (
                self.observe(run, device)?,
                saved.map(|it| it.before).unwrap_or_default(),
            );
            Ok(drift::compare(
                run,
                device,
                &seen,
                sources(run, device, &seen),
                &before,
            ))
        };
        in_order(run, compare, |device, compared| judge.add(device, compared))?;
        Ok(judge.report(
            run,
            &reference.map(|it| it.skip).unwrap_or_default(),
            HashMap::new(),
        ))
    }
}

/// One reading against earlier ones.
pub struct Comparison<'a> {
    pub run: &'a Run,
    /// Newest first.
    pub earlier: &'a [RunFolder],
    pub skip: &'a [String],
    /// Findings on performance.
    pub figures: HashMap<Name, Vec<Finding>>,
    /// Where to save what each device was compared with, for a new run.
    pub keep_in: Option<&'a RunFolder>,
}

struct Search<'a> {
    device: &'a Device,
    seen: Observed,
    now: Vec<Source>,
    before: Before,
    since: Timestamp,
    runs_read: usize,
}

impl Store {
    pub fn drift(
        &self,
        it: Comparison<'_>,
        observe: impl Fn(&Device) -> Result<Observed> + Sync,
    ) -> Result<Report> {
        let (
            Comparison {
                run,
                earlier,
                skip,
                figures,
                keep_in,
            },
            accepted,
        ) = (it, self.last_acceptances()?);
        let begin = |device| {
            let (seen, before) = (observe(device)?, Before::default());
            Ok(Search {
                device,
                now: sources(run, device, &seen),
                seen,
                before,
                since: run.started,
                runs_read: 0,
            })
        };
        let finish = |Search {
                          device,
                          seen,
                          now,
                          mut before,
                          since,
                          ..
                      }| {
            before.meant = meant(
                &ChangeHistory::new(&self.journal(&device.name).entries()?),
                since,
                run.started,
            );
            before.accepted_in = accepted.get(&device.name).cloned();
            let saved = SavedBefore {
                schema: SCHEMA,
                before: &before,
            };
            keep_in
                .iter()
                .try_for_each(|folder| file::write(&folder.before_path(&device.name), &saved))?;
            Ok(drift::compare(run, device, &seen, now, &before))
        };
        let (mut judge, mut earlier) = (
            drift::Judge::default(),
            Earlier {
                folders: earlier,
                opened: Vec::new(),
            },
        );
        for devices in run.devices.chunks(BATCH) {
            let mut searches: Vec<Search<'_>> =
                devices.par_iter().map(begin).collect::<Result<_>>()?;
            earlier.search(&mut searches)?;
            let compared: Vec<_> = searches
                .into_par_iter()
                .map(finish)
                .collect::<Result<_>>()?;
            devices
                .iter()
                .zip(compared)
                .for_each(|(device, compared)| judge.add(device, compared));
        }
        let reference = Reference {
            schema: SCHEMA,
            skip: skip.into(),
        };
        keep_in
            .iter()
            .try_for_each(|folder| file::write(&folder.path.join("reference.json"), &reference))?;
        Ok(judge.report(run, skip, figures))
    }

    /// Each device's latest finished acceptance run.
    fn last_acceptances(&self) -> Result<HashMap<Name, String>> {
        let folders = self
            .runs()?
            .into_iter()
            .filter(|folder| folder.path.join("stages").exists());
        let runs = folders
            .filter_map(|folder| folder.run().ok())
            .filter(|run| run.finished.is_some());
        Ok(runs
            .flat_map(|run| {
                run.devices
                    .into_iter()
                    .map(move |device| (device.name, run.id.clone()))
            })
            .collect())
    }
}

/// Every batch of devices goes through the same runs.
struct Earlier<'a> {
    folders: &'a [RunFolder],
    /// The newest few, which nearly always settle it.
    opened: Vec<Arc<Run>>,
}

impl Earlier<'_> {
    fn search(&mut self, searches: &mut [Search<'_>]) -> Result<()> {
        for (index, folder) in self.folders.iter().enumerate() {
            let open: Vec<&mut Search<'_>> = searches
                .iter_mut()
                .filter(|search| search.is_open())
                .collect();
            if open.is_empty() {
                break;
            }
            let old = self
                .opened
                .get(index)
                .cloned()
                .map_or_else(|| folder.run().map(Arc::new), Ok)?;
            self.opened.extend(
                (index == self.opened.len() && index < RUNS_KEPT_OPEN).then(|| old.clone()),
            );
            // A drift run that was killed told nobody of what it saw.
            if old.purpose != Purpose::Drift || folder.is_drift() {
                let then: HashMap<&Name, &Device> = old
                    .devices
                    .iter()
                    .map(|device| (&device.name, device))
                    .collect();
                let covered = open
                    .into_par_iter()
                    .filter_map(|search| Some((*then.get(&search.device.name)?, search)));
                covered.try_for_each(|(device, search)| search.learn(folder, &old, device))?;
            }
        }
        Ok(())
    }
}

impl Search<'_> {
    fn is_open(&self) -> bool {
        self.runs_read == 0 || (self.runs_read < MOST_RUNS && !self.before.known.covers(&self.now))
    }

    fn learn(&mut self, folder: &RunFolder, run: &Run, device: &Device) -> Result<()> {
        self.runs_read += 1;
        for reading in folder.readings(run).iter().rev() {
            if self
                .before
                .known
                .fill(&sources(run, device, &reading.observe(run, device)?))
            {
                self.before
                    .runs
                    .extend((self.before.runs.last() != Some(&run.id)).then(|| run.id.clone()));
                self.since = run.started;
            }
        }
        Ok(())
    }
}

/// What the changes between two times set out to do. One that was left waiting for a boot counts whenever it was made.
fn meant(history: &ChangeHistory, since: Timestamp, until: Timestamp) -> Vec<Meant> {
    let mut meant = Vec::new();
    let is_between = |change: &&crate::plan::journal::Change| {
        (change.touched >= since || !change.staged().is_empty()) && change.began <= until
    };
    for change in history.0.iter().filter(is_between) {
        let versions = change
            .flashed()
            .flat_map(|flash| &flash.upgrades)
            .map(|upgrade| (upgrade.part.clone(), upgrade.to.clone()));
        let settings = change.goals.iter().flat_map(|goal| {
            if let Goal::BiosPending(all) | Goal::BiosApplied(all) = goal {
                &all[..]
            } else {
                &[]
            }
        });
        let values =
            versions.chain(settings.map(|setting| (setting.name.clone(), bios::text(&setting.to))));
        meant.extend(values.map(|(name, to)| Meant {
            name,
            to,
            change: change.id.clone(),
        }));
    }
    meant
}
