//! Finds, among saved runs and journals, what a reading is to be compared with.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::file::{self, Result};
use super::{RunFolder, Store};
use crate::checks::{Observed, Purpose, Run};
use crate::config::device::Device;
use crate::config::playbook::Test;
use crate::drift::{Before, Meant, Reference, Source, sources};
use crate::model::name::Name;
use crate::plan::journal::History;
use crate::plan::{Goal, bios};

/// How many of a device's runs are searched for what the latest could not read.
const MOST_RUNS: usize = 30;

impl RunFolder {
    /// Where its devices' evidence is, oldest first. An acceptance run has some for each preflight.
    pub fn readings(&self, run: &Run) -> Vec<Self> {
        let Some(acceptance) = &run.acceptance else { return vec![self.clone()] };
        let preflights = acceptance.playbook.stages.iter().filter(|stage| stage.test == Test::Preflight);
        preflights.map(|stage| self.stage(stage)).filter(|folder| folder.path.exists()).collect()
    }

    pub fn is_drift(&self) -> bool {
        self.path.join("reference.json").exists()
    }

    pub fn save_reference(&self, reference: &Reference) -> Result<()> {
        file::write(&self.path.join("reference.json"), reference)
    }

    /// That of a run which was killed before it was saved has no device.
    pub(super) fn reference(&self) -> Result<Reference> {
        let none = || Reference { schema: crate::model::SCHEMA, skip: Vec::new(), devices: BTreeMap::new() };
        Ok(file::read(&self.path.join("reference.json"))?.unwrap_or_else(none))
    }
}

struct Search<'a> {
    device: &'a Device,
    now: Vec<Source>,
    before: Before,
    since: Timestamp,
    runs_read: usize,
}

impl Store {
    /// `earlier` is newest first, and `observed` pairs with the run's devices.
    pub fn reference(
        &self,
        run: &Run,
        observed: &[Observed],
        earlier: &[RunFolder],
        skip: &[String],
    ) -> Result<Reference> {
        let search = |(device, seen)| Search {
            device,
            now: sources(run, device, seen),
            before: Before::default(),
            since: run.started,
            runs_read: 0,
        };
        let mut searches: Vec<Search<'_>> = run.devices.iter().zip(observed).map(search).collect();
        for folder in earlier {
            let is_open = |search: &&mut Search<'_>| {
                search.runs_read == 0 || (search.runs_read < MOST_RUNS && !search.before.known.covers(&search.now))
            };
            let open: Vec<&mut Search<'_>> = searches.iter_mut().filter(is_open).collect();
            if open.is_empty() {
                break;
            }
            let old = folder.run()?;
            // A drift run that was killed told nobody of what it saw.
            if old.purpose != Purpose::Drift || folder.is_drift() {
                open.into_iter().try_for_each(|search| search.learn(folder, &old))?;
            }
        }
        let mut devices = BTreeMap::new();
        for Search { device, mut before, since, .. } in searches {
            before.meant = meant(&History::new(&self.journal(&device.name).entries()?), since, run.started);
            devices.insert(device.name.clone(), before);
        }
        self.find_acceptances(&mut devices)?;
        Ok(Reference { schema: crate::model::SCHEMA, skip: skip.into(), devices })
    }

    fn find_acceptances(&self, devices: &mut BTreeMap<Name, Before>) -> Result<()> {
        for folder in self.runs()?.iter().filter(|folder| folder.path.join("stages").exists()) {
            let run = folder.run().ok().filter(|run| run.finished.is_some());
            for device in run.iter().flat_map(|run| &run.devices) {
                devices
                    .get_mut(&device.name)
                    .into_iter()
                    .for_each(|before| before.accepted_in = Some(folder.id.clone()));
            }
        }
        Ok(())
    }
}

impl Search<'_> {
    fn learn(&mut self, folder: &RunFolder, run: &Run) -> Result<()> {
        let Some(device) = run.devices.iter().find(|device| device.name == self.device.name) else { return Ok(()) };
        self.runs_read += 1;
        for reading in folder.readings(run).iter().rev() {
            if self.before.known.fill(&sources(run, device, &reading.observe(run, device)?)) {
                self.before.runs.extend((self.before.runs.last() != Some(&run.id)).then(|| run.id.clone()));
                self.since = run.started;
            }
        }
        Ok(())
    }
}

/// What the changes between two times set out to do. One that was left waiting for a boot counts whenever it was made.
fn meant(history: &History, since: Timestamp, until: Timestamp) -> Vec<Meant> {
    let mut meant = Vec::new();
    let is_between = |change: &&crate::plan::journal::Change| {
        (change.touched >= since || !change.staged().is_empty()) && change.began <= until
    };
    for change in history.0.iter().filter(is_between) {
        let versions = change
            .flashed()
            .flat_map(|flash| &flash.upgrades)
            .map(|upgrade| (upgrade.part.clone(), upgrade.to.clone()));
        let settings = change
            .goals
            .iter()
            .flat_map(|goal| if let Goal::BiosPending(all) | Goal::BiosApplied(all) = goal { &all[..] } else { &[] });
        let values = versions.chain(settings.map(|setting| (setting.name.clone(), bios::text(&setting.to))));
        meant.extend(values.map(|(name, to)| Meant { name, to, change: change.id.clone() }));
    }
    meant
}
