//! Packs what a vendor needs to take one device back: its findings, their evidence beside a healthy
//! peer's, its facts and its logs.
//!
//! `findings.rs` takes the device's findings from a saved run. If the operator asks, `collect.rs`
//! then fetches a bug report and dumps from the machine itself. `pack.rs` writes the archive.

mod collect;
mod findings;
mod pack;

use std::path::{Path, PathBuf};

use serde_json::json;

pub use self::collect::CollectOptions;
use self::collect::Collection;
use self::findings::DeviceFindings;
use super::change::ChangeMode;
use super::context::JobContext;
use super::error::{AppError, Result};
use super::files;
use super::site::Site;
use super::visit::VisitEnd;
use crate::facts::host::kernel_log;
use crate::model::evidence::{BmcEvidence, HostEvidence, Via};
use crate::model::name::Name;
use crate::plan::collection::{CollectionPlan, KnownMachine};
use crate::report::bundle::BundleContents;
use crate::report::data::Excerpt;
use crate::report::facts;
use crate::run::{Purpose, Run};
use crate::store::RunFolder;

/// What the operator asked of `bundle`.
pub struct BundleJob<'a> {
    pub device: &'a Name,
    /// The run to take it from. None means the device's last preflight or acceptance run.
    pub run: Option<&'a str>,
    /// The file to make. None means one that is named after the device and the run.
    pub destination: Option<&'a Path>,
    pub collect: CollectOptions,
}

/// A bundle that has just been written or, in a dry run, would be.
pub struct Bundle {
    pub path: PathBuf,
    /// The id of the run that it was made from.
    pub run: String,
    pub simulated: bool,
    pub finding_count: usize,
    /// What was collected from the machine, if anything was asked for.
    pub collection: Option<CollectionPlan>,
    /// Whether the operator stopped the collection. What it had by then is in the bundle.
    pub was_interrupted: bool,
}

/// Makes the bundle of one device. All that can go wrong on this machine is tried first, so that no
/// dump is made in vain.
pub async fn make_bundle(context: &JobContext, job: &BundleJob<'_>) -> Result<Bundle> {
    let name = job.device;
    let (run, folder) = find_run(&context.site, name, job.run)?;
    let top_folder = format!("{name}-{}", run.id);
    let path = files::unused_path(job.destination, format!("{top_folder}.tar.gz"))?;
    files::check_new(&path)?;

    let store = context.site.store(run.simulated);
    let findings = DeviceFindings::load(&store, &run, &folder, name)?;
    let cases = findings.cases(&run, &folder, name)?;
    let mut reports = findings.report.devices.iter();
    let device_report = reports.find(|device| device.name == *name);
    let (device, device_report) = run.device(name).zip(device_report).ok_or(no_run(name))?;

    let last_reading = folder.readings(&run).pop();
    let reading = last_reading.unwrap_or_else(|| folder.survey_folder());
    let observed = reading.observe(&run, device)?;
    let bmc: Option<BmcEvidence> = reading.evidence(name, Via::Bmc)?;
    let host: Option<HostEvidence> = reading.evidence(name, Via::Ssh)?;

    let unwritable = |error| AppError::cannot_write(&path, error);
    let downloads = files::private_folder_beside(&path).map_err(unwritable)?;
    let mut collection = None;
    let mut was_interrupted = false;
    if job.collect.wants_anything() {
        let wanted = Collection {
            options: &job.collect,
            run: &run,
            name,
            machine: &KnownMachine::new(device, &observed),
            folder: downloads.path(),
        };
        let end = wanted.run(context).await?;
        was_interrupted = end.was_interrupted();
        let (VisitEnd::Finished(plan) | VisitEnd::Interrupted(Some(plan))) = end else {
            return Err(AppError::Interrupted);
        };
        collection = Some(plan);
    }

    let host_records = host.as_ref().map(|host| &host.records);
    let kernel_log = host_records.and_then(|all| all.get_key_value(kernel_log::PROBE.id));
    let contents = BundleContents {
        report: &findings.report,
        device: device_report,
        cases: &cases,
        facts: facts::json(&run, vec![facts::device(device, &observed)]),
        kernel_log: kernel_log.map(Excerpt::of_output),
        replaced_since: &findings.replaced_since,
        collection: collection.as_ref(),
    };
    let mut texts = contents.files();
    if let Some(evidence) = &bmc {
        let text = format!("{:#}\n", json!(evidence));
        texts.insert("evidence/bmc.json".into(), text);
    }
    if let Some(evidence) = &host {
        let text = format!("{:#}\n", json!(evidence));
        texts.insert("evidence/ssh.json".into(), text);
    }
    if job.collect.mode != ChangeMode::DryRun {
        let collected = collection.iter().flat_map(CollectionPlan::files);
        pack::write_archive(&path, &top_folder, &texts, collected).map_err(unwritable)?;
    }
    Ok(Bundle {
        path,
        run: run.id.clone(),
        simulated: findings.report.simulated,
        finding_count: cases.len(),
        collection,
        was_interrupted,
    })
}

/// The run that was named, or else the device's last preflight or acceptance run.
fn find_run(site: &Site, name: &Name, wanted: Option<&str>) -> Result<(Run, RunFolder)> {
    for folder in site.runs_to_search(wanted)? {
        let Some(run) = folder.run_unless_damaged()? else {
            continue;
        };
        let judges_devices = matches!(run.purpose, Purpose::Preflight | Purpose::Accept);
        if run.has_target(name) && (wanted.is_some() || judges_devices) {
            return Ok((run, folder));
        }
    }
    Err(no_run(name))
}

fn no_run(name: &Name) -> AppError {
    AppError::Usage(format!(
        "no such run covers {name}; run preflight on it first"
    ))
}
