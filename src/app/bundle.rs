//! Packs what a vendor needs to take one device back: its findings, their evidence beside a healthy
//! peer's, its facts and its logs.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::error::{AppError, Result};
use super::files;
use super::judge::JudgedRun;
use super::report_data::excerpts;
use super::site::Site;
use crate::facts::host::kernel_log;
use crate::model::evidence::{BmcEvidence, HostEvidence, Via};
use crate::model::finding::DeviceReport;
use crate::model::name::Name;
use crate::report::bundle::{self, BundledFinding};
use crate::report::data::Excerpt;
use crate::report::facts;
use crate::run::{Purpose, Run};
use crate::store::archive::{self, Members};

/// A bundle that has just been written.
pub struct WrittenBundle {
    pub path: PathBuf,
    /// The id of the run that it was made from.
    pub run: String,
    pub simulated: bool,
    pub finding_count: usize,
}

/// Writes the bundle of one device, from `wanted_run` or else from the device's last preflight or
/// acceptance run. It goes to `destination`, or else to a file named after the device and the run.
pub fn write_bundle(
    site: &Site,
    name: &Name,
    wanted_run: Option<&str>,
    destination: Option<&Path>,
) -> Result<WrittenBundle> {
    let no_run = || {
        AppError::Usage(format!(
            "no such run covers {name}; run preflight on it first"
        ))
    };
    let is_suitable = |run: Run| {
        let judges_devices = matches!(run.purpose, Purpose::Preflight | Purpose::Accept);
        run.has_target(name) && (wanted_run.is_some() || judges_devices)
    };
    let mut runs = site.runs_to_search(wanted_run)?.into_iter();
    let folder = runs
        .find(|folder| folder.run().is_ok_and(is_suitable))
        .ok_or_else(no_run)?;
    let judged = JudgedRun::load(site, folder)?;
    let JudgedRun {
        run,
        folder,
        report,
        ..
    } = &judged;
    let device = run
        .devices
        .iter()
        .find(|device| device.name == *name)
        .ok_or_else(no_run)?;
    let device_report = report
        .devices
        .iter()
        .find(|device| device.name == *name)
        .ok_or_else(no_run)?;
    let top_folder = format!("{name}-{}", run.id);
    let path = files::unused_path(destination, format!("{top_folder}.tar.gz"))?;

    let cases = cases(&judged, device_report)?;
    let reading = folder
        .readings(run)
        .pop()
        .unwrap_or_else(|| folder.survey_folder());
    let bmc: Option<BmcEvidence> = reading.evidence(name, Via::Bmc)?;
    let host: Option<HostEvidence> = reading.evidence(name, Via::Ssh)?;
    let kernel_log = host
        .as_ref()
        .and_then(|host| host.records.get_key_value(kernel_log::PROBE.id));
    let logs = kernel_log.map(Excerpt::of_output);
    let facts = facts::json(
        run,
        vec![facts::device(device, &reading.observe(run, device)?)],
    );

    let mut members = Members::new();
    let mut add = |file: &str, text: String| {
        members.insert(format!("{top_folder}/{file}"), text.into_bytes());
    };
    for (file, text) in bundle::files(report, device_report, &cases, &facts, logs.as_slice()) {
        add(&file, text);
    }
    if let Some(evidence) = &bmc {
        add("evidence/bmc.json", format!("{:#}\n", json!(evidence)));
    }
    if let Some(evidence) = &host {
        add("evidence/ssh.json", format!("{:#}\n", json!(evidence)));
    }
    let bytes = archive::pack_compressed(&members, None).map_err(AppError::internal)?;
    files::create_private(&path, &bytes)?;
    Ok(WrittenBundle {
        path,
        run: run.id.clone(),
        simulated: report.simulated,
        finding_count: cases.len(),
    })
}

/// Each open finding of the device, with its evidence and that of a peer which passed.
fn cases<'a>(judged: &'a JudgedRun, device: &'a DeviceReport) -> Result<Vec<BundledFinding<'a>>> {
    let JudgedRun {
        run,
        folder,
        report,
        ..
    } = judged;
    let mut cases = Vec::new();
    for (place, finding) in report.open_findings() {
        if *place != device.name {
            continue;
        }
        let mut case = BundledFinding {
            finding,
            excerpts: excerpts(run, folder, place, finding)?,
            peer: None,
        };
        if let Some((peer, peer_finding)) = bundle::healthy_peer(report, device, finding) {
            // A passing check often names no evidence, so the peer is asked for the same records.
            let names_records = if finding.attempts().is_empty() {
                finding
            } else {
                peer_finding
            };
            case.peer = Some((
                peer,
                peer_finding,
                excerpts(run, folder, peer, names_records)?,
            ));
        }
        cases.push(case);
    }
    Ok(cases)
}
