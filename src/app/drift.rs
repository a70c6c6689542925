//! Compares a reading of devices with earlier runs. `history::drift_reference` decides which runs.

use std::collections::HashMap;
use std::sync::Arc;

use rayon::prelude::*;

use super::batches::BATCH_SIZE;
use super::collect::{RunRequest, collect};
use super::context::JobContext;
use super::drift_history::DriftHistory;
use super::error::{AppError, Result};
use super::judge::{JudgedRun, judge_evidence};
use super::site::{Site, Targets};
use crate::checks::Observed;
use crate::config::device::Device;
use crate::config::targets;
use crate::drift::{self, DriftSource, all_sources};
use crate::history::drift_reference::{self, Meanwhile, ReferenceSearch, UnfitReference};
use crate::history::swaps::swapped_in;
use crate::model::evidence::Via;
use crate::model::finding::{Finding, Report};
use crate::model::name::Name;
use crate::plan::journal::ChangeHistory;
use crate::run::{Purpose, Run, Selection};
use crate::store::{RunFolder, Store, StoreError};

type StoreResult<T> = std::result::Result<T, StoreError>;

/// How many acceptance runs are searched for an earlier figure.
const MOST_ACCEPTANCE_RUNS: usize = 10;
/// How many of the newest runs stay in memory between batches. They nearly always settle a search.
const RUNS_KEPT_IN_MEMORY: usize = 8;

/// What to compare.
pub struct DriftJob {
    pub targets: Targets,
    /// The run to compare with. None is the last that covered each device.
    pub since: Option<RunFolder>,
    /// The drift checks to leave out.
    pub skipped_checks: Vec<String>,
}

impl DriftJob {
    /// The id of the run that the user named.
    fn named_reference(&self) -> Option<&str> {
        self.since.as_ref().map(|folder| folder.id.as_str())
    }
}

/// Whether a scheduled run should print its report. `drift::news` has the rules.
pub fn has_news(site: &Site, job: &DriftJob, judged: &JudgedRun) -> Result<bool> {
    let JudgedRun { run, report, .. } = judged;
    if job.since.is_none() {
        return Ok(drift::shows_any_change(report));
    }
    if drift::needs_attention(report) {
        return Ok(true);
    }
    let history = DriftHistory::before(&site.store(run.simulated), run, job.named_reference())?;
    Ok(history.has_new_side_effect(report)?)
}

/// Reads the targets, and compares the reading with earlier runs. The report is not saved.
pub async fn compare_live(
    context: &JobContext,
    job: &DriftJob,
    via: Option<Via>,
) -> Result<JudgedRun> {
    let site = &context.site;
    let selection = Selection::drift(via).map_err(AppError::usage)?;
    let request = RunRequest {
        selection,
        ..RunRequest::new(Purpose::Drift, &job.targets)
    };
    let collected = collect(context, &site.inventory()?, request).await?;
    let run = &collected.run;
    let comparison = Comparison {
        store: site.store(run.simulated),
        run,
        earlier: &earlier_runs(site, job, run)?,
        job,
        save_in: Some(&collected.folder),
    };
    let report = comparison.judge(|device| collected.observe(device), HashMap::new())?;
    JudgedRun::new(site, collected.run, collected.folder, report)
}

/// Compares the saved run `until` with earlier ones. It connects to nothing, and saves nothing.
pub fn compare_saved(site: &Site, job: &DriftJob, until: &RunFolder) -> Result<JudgedRun> {
    let later = until.run()?;
    let devices = targets::select(&later.devices, &job.targets.include, &job.targets.exclude)
        .map_err(|reason| AppError::Usage(format!("run {}: {reason}", later.id)))?;
    let Some(reading) = until.readings(&later).pop() else {
        return Err(AppError::Usage(format!(
            "run {} has no preflight to compare; give another",
            later.id
        )));
    };
    let run = Run {
        devices: devices.into_iter().cloned().collect(),
        purpose: Purpose::Drift,
        acceptance: None,
        ..later.clone()
    };
    let earlier = earlier_runs(site, job, &run)?;

    let mut performance = HashMap::new();
    if later.acceptance.is_some() {
        let earlier_reports = earlier_acceptance_reports(&run, &earlier)?;
        if !earlier_reports.is_empty() {
            let report = judge_evidence(&later, until)?;
            performance = drift::compare_figures(&earlier_reports, &later, &report);
        }
    }
    let comparison = Comparison {
        store: site.store(run.simulated),
        run: &run,
        earlier: &earlier,
        job,
        save_in: None,
    };
    let report = comparison.judge(|device| reading.observe(&run, device), performance)?;
    JudgedRun::new(site, run, reading, report)
}

/// The runs that `run` may be compared with, newest first.
fn earlier_runs(site: &Site, job: &DriftJob, run: &Run) -> Result<Vec<RunFolder>> {
    let Some(since) = &job.since else {
        let mut runs = site.store(run.simulated).runs_newest_first()?;
        runs.retain(|folder| drift_reference::is_earlier(&folder.id, run));
        return Ok(runs);
    };
    match drift_reference::check_named(&since.run()?, run) {
        Ok(()) => Ok(vec![since.clone()]),
        Err(UnfitReference::MixesSimulatedAndReal) => Err(AppError::Usage(format!(
            "only one of runs {} and {} is simulated; compare two real runs, or two simulated ones",
            since.id, run.id
        ))),
        Err(UnfitReference::NotEarlier) => Err(AppError::Usage(format!(
            "run {} is no earlier than run {}; give --since the earlier one",
            since.id, run.id
        ))),
    }
}

/// The reports of the newest acceptance runs that measured devices of `run`.
fn earlier_acceptance_reports(run: &Run, earlier: &[RunFolder]) -> StoreResult<Vec<(Run, Report)>> {
    let mut reports = Vec::new();
    for folder in earlier {
        if reports.len() == MOST_ACCEPTANCE_RUNS {
            break;
        }
        if let Some(earlier_run) = folder.run_unless_damaged()?
            && drift_reference::has_figures_for(&earlier_run, run)
        {
            let report = judge_evidence(&earlier_run, folder)?;
            reports.push((earlier_run, report));
        }
    }
    Ok(reports)
}

/// One reading, and the runs to compare it with.
struct Comparison<'a> {
    store: Store,
    run: &'a Run,
    /// Newest first.
    earlier: &'a [RunFolder],
    job: &'a DriftJob,
    /// For a new run, the folder in which to save what each device was compared with.
    save_in: Option<&'a RunFolder>,
}

/// One device's present reading, and the search for what to compare it with.
struct PendingComparison<'a> {
    device: &'a Device,
    observed: Observed,
    present: Vec<DriftSource>,
    search: ReferenceSearch,
}

impl Comparison<'_> {
    /// Compares each device, a batch at a time. `performance` holds any findings on its figures.
    fn judge(
        &self,
        observe: impl Fn(&Device) -> StoreResult<Observed> + Sync,
        performance: HashMap<Name, Vec<Finding>>,
    ) -> StoreResult<Report> {
        let run = self.run;
        let last_acceptances = last_acceptances(&self.store)?;
        let since = self.job.named_reference();
        let history = DriftHistory::before(&self.store, run, since)?;
        let begin = |device| {
            let observed = observe(device)?;
            let present = all_sources(run, device, &observed);
            Ok(PendingComparison {
                device,
                observed,
                present,
                search: ReferenceSearch::new(run),
            })
        };
        let compare = |comparison: PendingComparison<'_>| {
            let PendingComparison {
                device,
                observed,
                present,
                search,
            } = comparison;
            let accepted_in = last_acceptances.get(&device.name).cloned();
            let before =
                self.finish_search(&device.name, search, &present, &history, accepted_in)?;
            Ok(drift::compare_device(
                run, device, &observed, present, &before,
            ))
        };

        let mut judge = drift::DriftJudge::default();
        let mut newest_runs = Vec::new();
        for batch in run.devices.chunks(BATCH_SIZE) {
            let mut comparisons: Vec<_> =
                batch.par_iter().map(begin).collect::<StoreResult<_>>()?;
            self.search_earlier_runs(&mut comparisons, &mut newest_runs)?;
            let results: Vec<_> = comparisons
                .into_par_iter()
                .map(compare)
                .collect::<StoreResult<_>>()?;
            for (device, compared) in batch.iter().zip(results) {
                judge.add(device, compared);
            }
        }
        if let Some(folder) = self.save_in {
            folder.save_drift_comparison(&self.job.skipped_checks, since)?;
        }
        Ok(judge.report(run, &self.job.skipped_checks, performance))
    }

    /// Goes back through the earlier runs until every device has its reference. `newest_runs` keeps
    /// the first few for the next batch.
    fn search_earlier_runs(
        &self,
        comparisons: &mut [PendingComparison<'_>],
        newest_runs: &mut Vec<Arc<Run>>,
    ) -> StoreResult<()> {
        for (index, folder) in self.earlier.iter().enumerate() {
            let unsettled: Vec<_> = comparisons
                .iter_mut()
                .filter(|comparison| comparison.search.needs_more(&comparison.present))
                .collect();
            if unsettled.is_empty() {
                break;
            }
            let earlier = match newest_runs.get(index) {
                Some(run) => run.clone(),
                None => Arc::new(folder.run()?),
            };
            if index == newest_runs.len() && index < RUNS_KEPT_IN_MEMORY {
                newest_runs.push(earlier.clone());
            }
            if drift_reference::can_be_reference(&earlier, folder.has_drift_comparison()) {
                add_earlier_run(unsettled, &earlier, folder)?;
            }
        }
        Ok(())
    }

    /// Ends a device's search. For a new run, the reference that it found is saved.
    fn finish_search(
        &self,
        device: &Name,
        search: ReferenceSearch,
        present: &[DriftSource],
        history: &DriftHistory,
        accepted_in: Option<String>,
    ) -> StoreResult<drift::DriftReference> {
        let journal = self.store.journal(device).entries()?;
        let changes = ChangeHistory::new(&journal);
        let after_install = match search.install(&changes) {
            Some(install) => history.first_reading_after(device, install)?,
            None => None,
        };
        let meanwhile = Meanwhile {
            changes: &changes,
            reached: history.reached(device)?,
            after_install: after_install.map(|(_, reading)| reading),
            accepted_in,
        };
        let mut before = search.finish(present, meanwhile);
        before.intended.extend(swapped_in(&journal));
        if let Some(folder) = self.save_in {
            folder.save_drift_reference(device, &before)?;
        }
        Ok(before)
    }
}

/// Gives each comparison what `earlier` read of its device, if it covered that device.
fn add_earlier_run(
    comparisons: Vec<&mut PendingComparison<'_>>,
    earlier: &Run,
    folder: &RunFolder,
) -> StoreResult<()> {
    let devices: HashMap<&Name, &Device> = earlier
        .devices
        .iter()
        .map(|device| (&device.name, device))
        .collect();
    let reading_folders = folder.readings(earlier);
    comparisons.into_par_iter().try_for_each(|comparison| {
        let Some(device) = devices.get(&comparison.device.name) else {
            return Ok(());
        };
        let mut readings = Vec::new();
        for reading in reading_folders.iter().rev() {
            readings.push(all_sources(
                earlier,
                device,
                &reading.observe(earlier, device)?,
            ));
        }
        comparison.search.add_run(earlier, &readings);
        Ok(())
    })
}

/// The id of each device's latest finished acceptance run.
fn last_acceptances(store: &Store) -> StoreResult<HashMap<Name, String>> {
    let mut latest = HashMap::new();
    for folder in store.runs()? {
        if folder.has_stages()
            && let Some(run) = folder.run_unless_damaged()?
            && run.finished.is_some()
        {
            for device in run.devices {
                latest.insert(device.name, run.id.clone());
            }
        }
    }
    Ok(latest)
}
