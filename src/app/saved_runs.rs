//! Gives the rule for hand-over the runs in the state folder, as it asks for them.

use std::collections::HashMap;

use super::batches::{for_each_device, for_each_last_observed};
use super::error::{AppError, Result};
use super::judge::JudgedRun;
use super::site::Site;
use crate::checks::Wiring;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::drift::{PartChange, all_sources};
use crate::history::exceptions::reopen_withdrawn;
use crate::history::readiness::{PastRun, PlatformNames, ReadValue, SavedFailures, SavedRuns};
use crate::history::{Annotations, Measured};
use crate::model::finding::{Report, Verdict};
use crate::model::name::Name;
use crate::plan::journal::ChangeHistory;
use crate::run::{Purpose, Run};
use crate::store::{RunFolder, SURVEY_CHECKS, Store};

/// Some runs of one side of the state folder.
pub struct StoredRuns<'a> {
    site: &'a Site,
    inventory: &'a Inventory,
    store: Store,
    /// Newest first.
    folders: Vec<RunFolder>,
    has_waivers: bool,
}

impl<'a> StoredRuns<'a> {
    /// `folders` are runs of `store`, newest first.
    pub fn new(
        site: &'a Site,
        inventory: &'a Inventory,
        store: Store,
        folders: Vec<RunFolder>,
    ) -> Result<Self> {
        Ok(Self {
            site,
            inventory,
            has_waivers: !store.waivers()?.is_empty(),
            store,
            folders,
        })
    }
}

impl SavedRuns for StoredRuns<'_> {
    type Error = AppError;

    fn count(&self) -> usize {
        self.folders.len()
    }

    fn run(&self, number: usize) -> Result<Option<PastRun>> {
        let folder = &self.folders[number];
        let run = folder.run()?;
        let skipped = match run.purpose {
            Purpose::Preflight | Purpose::Accept => Some(Vec::new()),
            // A drift run that was killed before its comparison has judged nothing.
            Purpose::Drift => folder.skipped_drift_checks()?,
            Purpose::Facts | Purpose::Inspect => None,
        };
        Ok(skipped.map(|skipped_drift_checks| PastRun {
            run,
            skipped_drift_checks,
        }))
    }

    fn saved_failures(&self, number: usize) -> Result<Option<SavedFailures>> {
        let folder = &self.folders[number];
        // A file that cannot be read only means that the run must be judged.
        if !self.has_waivers && matches!(folder.verdict(), Ok(Some(Verdict::Pass))) {
            return Ok(Some(SavedFailures::default()));
        }
        Ok(folder.saved_report().ok().flatten())
    }

    fn judge(&self, number: usize, run: &Run) -> Result<(Report, Annotations)> {
        let mut judged =
            JudgedRun::judge_outcomes(self.site, run.clone(), self.folders[number].clone())?;
        reopen_withdrawn(&mut judged.report, self.inventory);
        Ok((judged.report, judged.annotations))
    }

    fn measure(&self, number: usize, run: &Run) -> Result<HashMap<Name, Measured>> {
        let wiring = Wiring::new(run);
        let mut measured = HashMap::new();
        for_each_last_observed(run, &self.folders[number], |device, observed| {
            let facts = Measured::new(run, device, observed, &wiring);
            measured.insert(device.name.clone(), facts);
        })?;
        Ok(measured)
    }

    fn platforms_in_tests(&self, number: usize, run: &Run) -> Result<PlatformNames> {
        let mut names = PlatformNames::new();
        if run.acceptance.is_none() {
            return Ok(names);
        }
        let survey = run.narrowed(SURVEY_CHECKS);
        let folder = self.folders[number].survey_folder();
        let platform_of = |device: &Device| {
            let observed = folder.observe(&survey, device)?;
            Ok(observed.platform_in_tests(run, device).cloned())
        };
        for_each_device(run, platform_of, |device, platform| {
            if let Some(platform) = platform {
                names.insert(device.name.clone(), platform.name_in_playbooks().into());
            }
        })?;
        Ok(names)
    }

    fn read(
        &self,
        number: usize,
        run: &Run,
        mut take: impl FnMut(&Name, &[ReadValue]),
    ) -> Result<()> {
        for_each_last_observed(run, &self.folders[number], |device, observed| {
            let sources = all_sources(run, device, observed);
            take(&device.name, &ReadValue::all_of(sources));
        })?;
        Ok(())
    }

    fn changes(&self, device: &Name) -> Result<ChangeHistory> {
        Ok(ChangeHistory::new(&self.store.journal(device).entries()?))
    }

    fn part_changes(&self, device: &Name) -> Result<Vec<PartChange>> {
        Ok(self.store.sightings(device)?.part_changes)
    }
}
