//! Gathers from a run's files what a full report shows besides its findings: firmware versions,
//! figures, and excerpts of the raw evidence.

use std::collections::{HashMap, HashSet};

use super::batches::for_each_last_observed;
use crate::model::evidence::{BmcEvidence, HostEvidence, Via};
use crate::model::finding::{Finding, Report};
use crate::model::name::Name;
use crate::report::data::{DeviceHistory, Excerpt, MAX_DEVICES_WITH_EVIDENCE, ReportData};
use crate::run::Run;
use crate::store::{RunFolder, StoreError};

type Result<T> = std::result::Result<T, StoreError>;

/// Once a page holds this much evidence, no more is added.
const MOST_EVIDENCE_BYTES: usize = 8 << 20;
/// How many excerpts are shown for one check in one stage on one device.
const MOST_EXCERPTS: usize = 4;

/// Everything that the HTML report of a run needs.
pub fn gather<'a>(
    run: &'a Run,
    folder: &RunFolder,
    report: &'a Report,
    history: DeviceHistory,
) -> Result<ReportData<'a>> {
    let mut data = ReportData::new(run, report);
    data.history = history;

    // A device's platform is the one that its baseline names, or else the one that was observed.
    let mut platforms = HashMap::new();
    for device in &run.devices {
        platforms.insert(&device.name, run.named_platform(device).cloned());
    }
    for_each_last_observed(run, folder, |device, observed| {
        let platform = platforms.entry(&device.name).or_default();
        if platform.is_none() {
            *platform = observed.platform().cloned();
        }
        data.firmware.add(run, device, observed);
    })?;

    if let Some(acceptance) = &run.acceptance {
        for stage in &acceptance.playbook.stages {
            let platform_name =
                |device: &Name| Some(platforms.get(device)?.as_ref()?.name.as_str());
            folder.with_stage_record(run, stage, |record| {
                data.figures.add(run, stage, record, platform_name);
            })?;
        }
    }
    add_excerpts(&mut data, folder)?;
    Ok(data)
}

/// Adds the evidence of each open finding. One that many devices share is shown for the first few.
fn add_excerpts(data: &mut ReportData<'_>, folder: &RunFolder) -> Result<()> {
    let mut shown_places: HashMap<_, HashSet<&Name>> = HashMap::new();
    let mut total_bytes = 0;
    for (place, finding) in data.report.open_findings() {
        let likeness = (
            &finding.stage,
            finding.check,
            finding.status,
            &finding.message,
            &finding.expected,
            &finding.was,
        );
        let places = shown_places.entry(likeness).or_default();
        if places.len() < MAX_DEVICES_WITH_EVIDENCE {
            places.insert(place);
        }
        if total_bytes >= MOST_EVIDENCE_BYTES || !places.contains(place) {
            continue;
        }
        for excerpt in excerpts(data.run, folder, place, finding)? {
            let excerpt = excerpt.shortened(finding);
            total_bytes += excerpt.text.len();
            let key = (place, finding.stage.as_deref(), finding.check);
            let shown = data.excerpts.entry(key).or_default();
            if shown.len() < MOST_EXCERPTS && !shown.contains(&excerpt) {
                shown.push(excerpt);
            }
        }
    }
    data.is_evidence_truncated = total_bytes >= MOST_EVIDENCE_BYTES;
    Ok(())
}

/// The raw evidence of `finding`, as the device `place` gave it. If `place` is another device than
/// the finding's, this gives that device's records of the same kind, for comparison.
pub fn excerpts(
    run: &Run,
    run_folder: &RunFolder,
    place: &Name,
    finding: &Finding,
) -> Result<Vec<Excerpt>> {
    let folder = folder_of(run, run_folder, finding);
    let numbers = finding.attempts();
    if let Some(first) = numbers.first() {
        let mut excerpts = Vec::new();
        for attempt in folder.attempts_numbered(|number| numbers.contains(&number))? {
            excerpts.extend(Excerpt::of_attempt(&attempt));
        }
        // In a reboot stage, the attempt's number counts the device's boots from 1.
        if let Some(boot) = folder.boots(place)?.boots.get(first.saturating_sub(1)) {
            excerpts.extend(Excerpt::of_boot(boot));
        }
        return Ok(excerpts);
    }

    let bmc: Option<BmcEvidence> = folder.evidence(place, Via::Bmc)?;
    let host: Option<HostEvidence> = folder.evidence(place, Via::Ssh)?;
    let device = run.devices.iter().find(|device| device.name == *place);
    let bmc_address = device.and_then(|device| device.controller_address());
    // A command needs no address, and its excerpts show none.
    let bmc_address = bmc_address.map(ToString::to_string).unwrap_or_default();
    Ok(Excerpt::of_reading(
        finding,
        bmc.as_ref().map(|bmc| (bmc, bmc_address)),
        host.as_ref(),
    ))
}

/// The folder that holds a finding's evidence. The one stage that no playbook has is the survey.
fn folder_of(run: &Run, run_folder: &RunFolder, finding: &Finding) -> RunFolder {
    let Some(name) = &finding.stage else {
        return run_folder.clone();
    };
    let mut stages = run
        .acceptance
        .iter()
        .flat_map(|acceptance| &acceptance.playbook.stages);
    match stages.find(|stage| stage.name.as_str() == name) {
        Some(stage) => run_folder.stage(stage),
        None => run_folder.survey_folder(),
    }
}
