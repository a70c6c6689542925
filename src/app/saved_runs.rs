//! Gives the rule for hand-over the runs in the state folder, as it asks for them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

use super::annotations;
use super::batches::{for_each_device, for_each_last_observed};
use super::error::{AppError, Result};
use super::judge::{judge_evidence, judge_stages};
use super::run_summaries::RunSummaries;
use crate::acceptance::Detail;
use crate::checks::Wiring;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::drift::{PartChange, all_sources};
use crate::history::exceptions::{reopen_all, reopen_withdrawn};
use crate::history::readiness::{
    CondensedReport, PastRun, PlatformNames, ReadValue, SavedFailures, SavedRuns,
};
use crate::history::{Annotations, Measured};
use crate::model::checklist::Attestation;
use crate::model::finding::{Report, Verdict};
use crate::model::name::Name;
use crate::plan::journal::ChangeHistory;
use crate::run::{Purpose, RackMembers, Run};
use crate::store::{RunFolder, SURVEY_CHECKS, Store};

/// Some runs of one side of the state folder.
pub struct StoredRuns<'a> {
    inventory: &'a Inventory,
    store: Store,
    /// Newest first.
    folders: Vec<RunFolder>,
    has_waivers: bool,
    allowances: Allowances,
    summaries: Option<&'a RunSummaries>,
    /// The platforms of the run that was last asked about, with its number.
    platforms: RefCell<Option<(usize, PlatformNames)>>,
}

/// Which waivers and exceptions count.
#[derive(Clone, Copy, PartialEq)]
pub enum Allowances {
    /// The waivers in force, and the exceptions that the inventory's baselines still have.
    Today,
    /// The waivers in force, and each run's own exceptions.
    AsSaved,
    /// None, as when all have ended.
    None,
}

impl<'a> StoredRuns<'a> {
    /// `folders` are runs of `store`, newest first.
    pub fn new(inventory: &'a Inventory, store: Store, folders: Vec<RunFolder>) -> Result<Self> {
        Ok(Self {
            inventory,
            has_waivers: !store.waivers()?.is_empty(),
            store,
            folders,
            allowances: Allowances::Today,
            summaries: None,
            platforms: RefCell::default(),
        })
    }

    /// The same runs, judged with other allowances than today's.
    pub fn with_allowances(self, allowances: Allowances) -> Self {
        Self { allowances, ..self }
    }

    /// The same runs, of which none is judged again while `summaries` has what it gave.
    pub fn with_summaries(self, summaries: Option<&'a RunSummaries>) -> Self {
        Self { summaries, ..self }
    }

    /// The folder of a run whose evidence is about to be read.
    fn evidence(&self, number: usize) -> Result<&RunFolder> {
        let folder = &self.folders[number];
        if let Some(summaries) = self.summaries {
            summaries.note_use(folder)?;
        }
        Ok(folder)
    }

    /// The report that the evidence gives, before `annotations` are applied to it.
    fn judge_evidence(
        &self,
        number: usize,
        run: &Run,
        annotations: &Annotations,
    ) -> Result<Report> {
        let folder = self.evidence(number)?;
        // Drift is judged only for the devices in doubt, and one rack's preflight is quick.
        let is_costly = match run.purpose {
            Purpose::Drift => false,
            _ => run.acceptance.is_some() || run.racks().len() > 1,
        };
        let Some(summaries) = self.summaries.filter(|_| is_costly) else {
            return self.judge_afresh(number, run, annotations);
        };
        if let Some(condensed) = summaries.report(folder)?
            && let Some(report) = condensed.report(run)
        {
            self.platforms.replace(Some((number, condensed.platforms)));
            return Ok(report);
        }
        let report = self.judge_afresh(number, run, annotations)?;
        let condensed = CondensedReport::new(&report, self.platforms_in_tests(number, run)?);
        summaries.save_report(folder, &condensed)?;
        // The first call must give what the next one will.
        Ok(condensed.report(run).unwrap_or(report))
    }

    /// The tests that passed lose their figures, which are most of an acceptance run's report.
    fn judge_afresh(&self, number: usize, run: &Run, annotations: &Annotations) -> Result<Report> {
        let folder = &self.folders[number];
        let Some(acceptance) = &run.acceptance else {
            return Ok(judge_evidence(run, folder)?);
        };
        // A replaced part turns passes into problems, and a waiver is matched by a finding's values.
        let mut annotated = HashSet::from_iter(annotations.replaced_devices(run));
        annotated.extend(annotations.waivers.iter().map(|it| it.place.clone()));
        let judged = judge_stages(run, acceptance, folder, Detail::ProblemsAnd(annotated))?;
        self.platforms.replace(Some((number, judged.platforms)));
        Ok(judged.report)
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
        Ok(match self.summaries {
            Some(summaries) => summaries.saved_problems(folder),
            None => folder.saved_report().ok().flatten(),
        })
    }

    fn judge(&self, number: usize, run: &Run) -> Result<(Report, Annotations)> {
        let folder = &self.folders[number];
        let mut annotations = annotations::load(&self.store, run, folder, Timestamp::now())?;
        if self.allowances == Allowances::None {
            annotations.waivers.clear();
        }
        let mut report = annotations.apply(run, self.judge_evidence(number, run, &annotations)?);
        match self.allowances {
            Allowances::Today => reopen_withdrawn(&mut report, self.inventory),
            Allowances::AsSaved => {}
            Allowances::None => reopen_all(&mut report),
        }
        Ok((report, annotations))
    }

    fn measure(&self, number: usize, run: &Run) -> Result<HashMap<Name, Measured>> {
        let wiring = Wiring::new(run);
        let mut measured = HashMap::new();
        for_each_last_observed(run, self.evidence(number)?, |device, observed| {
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
        if let Some((known, names)) = &*self.platforms.borrow()
            && *known == number
        {
            return Ok(names.clone());
        }
        let survey = self.evidence(number)?.survey_folder();
        let narrowed = run.narrowed(SURVEY_CHECKS);
        let platform_of = |device: &Device| {
            let observed = survey.observe(&narrowed, device)?;
            Ok(observed.platform_in_tests(run, device).cloned())
        };
        for_each_device(run, platform_of, |device, platform| {
            if let Some(platform) = platform {
                names.insert(device.name.clone(), platform.name_in_playbooks().into());
            }
        })?;
        self.platforms.replace(Some((number, names.clone())));
        Ok(names)
    }

    fn read(
        &self,
        number: usize,
        run: &Run,
        mut take: impl FnMut(&Name, &[ReadValue]),
    ) -> Result<()> {
        for_each_last_observed(run, self.evidence(number)?, |device, observed| {
            let sources = all_sources(run, device, observed);
            take(&device.name, &ReadValue::all_of(sources));
        })?;
        Ok(())
    }

    fn attestations(&self, racks: &RackMembers) -> Result<Vec<Attestation>> {
        Ok(self.store.attestations(racks)?)
    }

    fn changes(&self, device: &Name) -> Result<ChangeHistory> {
        Ok(ChangeHistory::new(&self.store.journal(device).entries()?))
    }

    fn part_changes(&self, device: &Name) -> Result<Vec<PartChange>> {
        Ok(self.store.sightings(device)?.part_changes)
    }
}
