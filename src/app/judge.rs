//! Judges a saved run from its files alone. A live run, an old run and a signed record all take
//! this path.

use std::collections::HashMap;
use std::path::PathBuf;

use jiff::Timestamp;
use rayon::prelude::*;

use super::batches::{BATCH_SIZE, for_each_device};
use super::error::{AppError, Result};
use super::platform::rejudge::update_definitions;
use super::site::{Site, read_baseline, read_playbook};
use super::{annotations, report_data};
use crate::acceptance::{AcceptanceState, Detail};
use crate::checks::{Observed, PreflightJudge};
use crate::config::device::Device;
use crate::drift;
use crate::history::Annotations;
use crate::history::readiness::PlatformNames;
use crate::model::finding::{Report, Verdict};
use crate::report::data::DeviceHistory;
use crate::report::html;
use crate::run::{Acceptance, Purpose, Run};
use crate::store::{RunFolder, StoreError};

type StoreResult<T> = std::result::Result<T, StoreError>;

/// A run with its report, after its waivers and notes have been applied.
pub struct JudgedRun {
    pub run: Run,
    pub folder: RunFolder,
    pub annotations: Annotations,
    pub report: Report,
}

impl JudgedRun {
    /// Applies today's annotations to `report`, which is what the evidence alone gives.
    pub fn new(site: &Site, run: Run, folder: RunFolder, report: Report) -> Result<Self> {
        Self::as_of(Timestamp::now(), site, run, folder, report)
    }

    fn as_of(
        at: Timestamp,
        site: &Site,
        run: Run,
        folder: RunFolder,
        report: Report,
    ) -> Result<Self> {
        let annotations = annotations::load(&site.store(run.simulated), &run, &folder, at)?;
        let report = annotations.apply(&run, report);
        Ok(Self {
            run,
            folder,
            annotations,
            report,
        })
    }

    /// Judges the run that is saved in `folder`.
    pub fn load(site: &Site, folder: RunFolder) -> Result<Self> {
        let run = folder.run()?;
        Self::judge(site, run, folder)
    }

    /// Judges `run`, which has already been read from `folder`.
    pub fn judge(site: &Site, run: Run, folder: RunFolder) -> Result<Self> {
        let report = judge_evidence(&run, &folder)?;
        Self::new(site, run, folder, report)
    }

    /// The HTML report, with the journal of the run's devices and any drift since.
    pub fn html(&self, site: &Site) -> Result<String> {
        let journal = site.store(self.run.simulated).journals(&self.run.devices)?;
        let drift = latest_drift_since(site, &self.run)?;
        self.html_with(DeviceHistory { journal, drift })
    }

    /// The HTML report, with the given history.
    pub fn html_with(&self, history: DeviceHistory) -> Result<String> {
        let data = report_data::gather(&self.run, &self.folder, &self.report, history)?;
        html::render(&data).map_err(AppError::internal)
    }
}

/// What the latest drift run since `run` found on its devices.
fn latest_drift_since(site: &Site, run: &Run) -> Result<Option<Report>> {
    if run.purpose == Purpose::Drift {
        return Ok(None);
    }
    let runs = site.store(run.simulated).runs_newest_first()?;
    let later = runs.into_iter().take_while(|folder| folder.id > run.id);
    for folder in later.filter(RunFolder::has_drift_comparison) {
        let drift = folder.run()?;
        if !drift
            .devices
            .iter()
            .any(|device| run.has_target(&device.name))
        {
            continue;
        }
        let report = judge_evidence(&drift, &folder)?;
        let mut report = JudgedRun::as_of(drift.started, site, drift, folder, report)?.report;
        report.devices.retain(|device| run.has_target(&device.name));
        report.verdict = Verdict::of(report.devices.iter().map(|device| device.verdict.into()));
        return Ok(Some(report));
    }
    Ok(None)
}

/// A saved run to judge, and any inputs to judge it against in place of its own.
pub struct JudgeRequest<'a> {
    /// The run's id or tag, or `last`.
    pub run: &'a str,
    pub baselines: &'a [PathBuf],
    /// The name or path of a playbook whose limits are to apply.
    pub playbook: Option<&'a str>,
    /// Whether to judge by today's platforms and dialects.
    pub todays_platforms: bool,
}

/// Judges a saved run. The report's notes say how that differs from the way it was first judged.
pub fn judge_saved(site: &Site, request: &JudgeRequest<'_>) -> Result<JudgedRun> {
    let folder = site.find_run(request.run)?;
    let mut run = folder.run()?;
    let note = update_definitions(site, &mut run, request.todays_platforms, request.baselines)?;
    let mut notes = Vec::from_iter(note);
    for path in request.baselines {
        run.use_baseline(read_baseline(path, run.registry())?)
            .map_err(AppError::usage)?;
        notes.push(format!(
            "Judged again, against {} and not the run's own baseline.",
            path.display()
        ));
    }
    if let Some(playbook) = request.playbook {
        run.use_limits(read_playbook(playbook, run.registry())?)
            .map_err(AppError::usage)?;
        notes.push(format!(
            "Judged again, against the limits of {playbook} and not the run's own."
        ));
    }

    let mut report = judge_evidence(&run, &folder)?;
    report.rejudged = !notes.is_empty();
    if run.tool_version != report.tool_version {
        notes.push(format!(
            "Collected by bringup {}, and judged by {}.",
            run.tool_version, report.tool_version
        ));
    }
    if run.purpose == Purpose::Facts {
        notes.push("The run only read facts. They are judged here as a preflight.".into());
    }
    report.notes.extend(notes.into_iter().map(Into::into));
    JudgedRun::new(site, run, folder, report)
}

/// The report that any run's evidence gives, before waivers.
pub fn judge_evidence(run: &Run, folder: &RunFolder) -> StoreResult<Report> {
    match &run.acceptance {
        Some(acceptance) => Ok(judge_stages(run, acceptance, folder, Detail::Everything)?.report),
        None if run.purpose == Purpose::Drift => judge_drift(run, folder),
        None => judge_preflight(run, |device| folder.observe(run, device)),
    }
}

/// Judges a run as a preflight, a few racks at a time. `observe` is called once for each device.
pub fn judge_preflight(
    run: &Run,
    observe: impl Fn(&Device) -> StoreResult<Observed> + Sync,
) -> StoreResult<Report> {
    let mut judge = PreflightJudge::new(run);
    let racks: Vec<Vec<&Device>> = run.racks().into_values().collect();
    let largest_rack = racks.iter().map(Vec::len).max().unwrap_or(1);
    for batch in racks.chunks(BATCH_SIZE.div_ceil(largest_rack)) {
        let judged_racks = batch.par_iter().map(|devices| {
            let observed = devices.par_iter().map(|device| observe(device));
            let observed: Vec<Observed> = observed.collect::<StoreResult<_>>()?;
            Ok(judge.judge_rack(devices.iter().copied().zip(&observed)))
        });
        let judged_racks: Vec<_> = judged_racks.collect::<StoreResult<_>>()?;
        for rack in judged_racks {
            judge.add(rack);
        }
    }
    Ok(judge.report())
}

/// What the evidence of an acceptance run gives.
pub struct JudgedStages {
    pub report: Report,
    /// For each stage of the playbook, the numbers of the attempts that passed.
    pub passed_attempts: Vec<Vec<usize>>,
    /// The platform by which each device was tested, as the playbook names it.
    pub platforms: PlatformNames,
}

/// Judges an acceptance run, stage by stage.
pub fn judge_stages(
    run: &Run,
    acceptance: &Acceptance,
    folder: &RunFolder,
    detail: Detail,
) -> StoreResult<JudgedStages> {
    let surveyed = folder.surveyed(run)?;
    let mut state = AcceptanceState::new(run, acceptance, Some(&surveyed));
    let mut platforms = PlatformNames::new();
    for (device, observed) in run.devices.iter().zip(surveyed) {
        if let Some(platform) = observed.platform_in_tests(run, device) {
            platforms.insert(device.name.clone(), platform.name_in_playbooks().into());
        }
    }
    state.keep_detail(detail);
    let mut passed_attempts = Vec::new();
    for stage in &acceptance.playbook.stages {
        let passed =
            folder.with_stage_record(run, stage, |record| state.add_stage(stage, record))?;
        passed_attempts.push(passed);
    }
    Ok(JudgedStages {
        report: state.report(),
        passed_attempts,
        platforms,
    })
}

/// Judges a drift run against the references that it saved. One that was killed before it had saved
/// them all has nothing to compare with.
fn judge_drift(run: &Run, folder: &RunFolder) -> StoreResult<Report> {
    let skipped = folder.skipped_drift_checks()?;
    let compare = |device: &Device| {
        let before = match folder.drift_reference(&device.name)? {
            Some(before) if skipped.is_some() => before,
            _ => drift::DriftReference::default(),
        };
        let observed = folder.observe(run, device)?;
        let present = drift::all_sources(run, device, &observed);
        Ok(drift::compare_device(
            run, device, &observed, present, &before,
        ))
    };
    let mut judge = drift::DriftJudge::default();
    for_each_device(run, compare, |device, compared| judge.add(device, compared))?;
    Ok(judge.report(run, &skipped.unwrap_or_default(), HashMap::new()))
}
