//! Packs one or more judged runs into a signed record.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};

use indexmap::IndexSet;
use jiff::Timestamp;

use super::key::SigningKey;
use super::output::{WrittenRecord, create_record, path_for_record};
use crate::app::error::{AppError, Result};

use crate::app::judge::JudgedRun;
use crate::app::site::Site;
use crate::history::checklist::Answers;
use crate::history::combined::{ReportedRun, combine, mismatch};
use crate::history::later_failures::SavedVerdicts;
use crate::model::SCHEMA;
use crate::model::checklist::ItemState;
use crate::model::finding::{RecordSignature, Report, SignerRole, Status, Verdict};
use crate::model::name::Name;
use crate::model::order::Order;
use crate::report::html;
use crate::report::signing::ReportJson;
use crate::report::summary::marks;
use crate::run::{Purpose, RackMembers, Signing};
use crate::sharing::folder_of;
use crate::store::record::{RunContents, UnsignedRecord};
use crate::store::{RunFolder, Store, StoreError, operator_name, signature};

/// How to sign, and where the record goes.
pub struct SignRequest<'a> {
    pub key: &'a SigningKey,
    /// What the user has said of the order. It wins over what the runs saved.
    pub order: Order,
    /// None for a new file that is named after the runs.
    pub destination: Option<&'a Path>,
}

/// A new record, and what it holds.
pub struct SignedRuns {
    pub record: WrittenRecord,
    /// The ids of its runs, oldest first.
    pub runs: Vec<String>,
    /// The report of all of them together.
    pub report: Report,
    /// Why the state folder has no note of the record, if that is so.
    pub not_noted: Option<StoreError>,
}

/// Signs some runs, whatever their verdicts, as one record.
pub fn sign(
    site: &Site,
    mut runs: Vec<JudgedRun>,
    request: &SignRequest<'_>,
) -> Result<SignedRuns> {
    runs.sort_by(|one, other| one.run.id.cmp(&other.run.id));
    check_signable(site, &runs)?;
    let Some(newest) = runs.last() else {
        return Err(AppError::usage("name a run to sign"));
    };
    let store = site.store(newest.run.simulated);
    let signed_at = newest.annotations.at;
    let ids: Vec<String> = runs.iter().map(|judged| judged.run.id.clone()).collect();
    let path = path_for_record(request.destination, &usual_stem(&ids))?;
    let cannot_write = |error: io::Error| AppError::cannot_write(&path, error);

    let mut later_failures = later_failures(&store, &runs)?;
    later_failures.extend(unmet_items(&store, &runs)?);
    let add_paperwork = |report: &mut Report| {
        let paperwork = &mut report.paperwork;
        paperwork.order = request.order.or(&paperwork.order);
        paperwork.later_failures = later_failures.clone();
        paperwork.signatures = vec![signature_to_be(request.key, signed_at)];
    };
    let has_several_runs = runs.len() > 1;
    let newest_runs = newest_run_of_each_device(&runs);
    let mut unsigned =
        UnsignedRecord::new(folder_of(&path), has_several_runs).map_err(cannot_write)?;
    let mut reported = Vec::new();
    for mut judged in runs {
        add_paperwork(&mut judged.report);
        let contents = RunContents {
            folder: &judged.folder,
            run: &judged.run,
            annotations: &judged.annotations,
            report: &judged.report,
        };
        let json = ReportJson::of(&judged.report);
        let added = unsigned.add_run(&contents, &judged.html(site)?, &json);
        added.map_err(cannot_write)?;
        let JudgedRun { run, report, .. } = judged;
        reported.push(ReportedRun { run, report });
    }
    let mut report = combine(reported).ok_or_else(|| AppError::internal("no run was packed"))?;
    if has_several_runs {
        add_paperwork(&mut report);
        let page = html::render_record(&report).map_err(AppError::internal)?;
        let added = unsigned.add_whole_reports(&page, &ReportJson::of(&report));
        added.map_err(cannot_write)?;
    }

    let manifest = unsigned.manifest(&report, marks(&report), signed_at);
    let manifest = manifest.map_err(cannot_write)?;
    let signature = request.key.sign(&manifest)?;
    let record = create_record(path, |file| unsigned.seal(&manifest, &signature, file))?;

    let signing = Signing {
        schema: SCHEMA,
        runs: ids.clone(),
        passed: passed_devices(&report, newest_runs),
        attested: attested_items(&report),
        verdict: report.verdict,
        at: signed_at,
        signers: record.keys.clone(),
        operator: operator_name(),
        path: std::path::absolute(&record.path).unwrap_or(record.path.clone()),
        sha256: record.sha256.clone(),
    };
    Ok(SignedRuns {
        record,
        runs: ids,
        report,
        // Someone who may only read the state folder can still sign.
        not_noted: store.add_signing(&signing).err(),
    })
}

fn check_signable(site: &Site, runs: &[JudgedRun]) -> Result<()> {
    for JudgedRun { run, folder, .. } in runs {
        if folder.is_running() {
            let attach = site.command(&format!("runs attach {}", run.id));
            return Err(AppError::Usage(format!(
                "run {} is still going; follow it with `{attach}`",
                run.id
            )));
        }
        if run.purpose == Purpose::Facts {
            let list = site.command("runs list");
            return Err(AppError::Usage(format!(
                "run {} only read facts; name another, from `{list}`",
                run.id
            )));
        }
    }
    let reports: Vec<&Report> = runs.iter().map(|judged| &judged.report).collect();
    match mismatch(&reports) {
        Some(reason) => Err(AppError::Usage(format!(
            "{reason}; a record holds different runs of one kind, so leave one out"
        ))),
        None => Ok(()),
    }
}

fn usual_stem(ids: &[String]) -> PathBuf {
    match ids {
        [first, _, ..] => format!("bringup-{first}-and-{}-more", ids.len() - 1).into(),
        _ => format!("bringup-{}", ids.concat()).into(),
    }
}

/// The signature as the record's own page shows it, which is made before the signature is.
fn signature_to_be(key: &SigningKey, signed: Timestamp) -> RecordSignature {
    RecordSignature {
        role: SignerRole::Signer,
        key: key.public.as_ref().map(signature::fingerprint),
        owner: Some(operator_name()),
        signed,
        status: Status::Unknown,
    }
}

/// A sentence for each run outside the record that has failed something since the record passed it.
fn later_failures(store: &Store, runs: &[JudgedRun]) -> Result<Vec<String>> {
    let reports: Vec<&Report> = runs.iter().map(|judged| &judged.report).collect();
    let mut sentences = Vec::new();
    for folder in store.runs()? {
        let id = &folder.id;
        let is_later = reports.iter().any(|report| report.run < *id);
        if !is_later || reports.iter().any(|report| report.run == *id) {
            continue;
        }
        match saved_failure(&folder) {
            Ok(None) => {}
            Ok(Some(saved)) => {
                let places = saved.failures_hidden_by(id, &reports);
                if !places.is_empty() {
                    let sentence =
                        format!("{places} failed in run {id}, which is not in the record.");
                    sentences.push(sentence);
                }
            }
            Err(_) => sentences.push(format!("run {id} may have one, and could not be read.")),
        }
    }
    Ok(sentences)
}

/// A sentence for each item of another checklist that is not met, on a rack that the record passes.
fn unmet_items(store: &Store, runs: &[JudgedRun]) -> Result<IndexSet<String>> {
    let mut sentences = IndexSet::new();
    for JudgedRun { run, report, .. } in runs {
        let attestations = store.attestations(&RackMembers::of_slots(&run.slots))?;
        let answers = Answers::new(&attestations);
        for rack in report.racks.iter().filter(|it| it.verdict == Verdict::Pass) {
            for item in answers.unmet_items(&rack.name) {
                sentences.insert(format!(
                    "{} does not meet the item {} of a checklist that is not in the record.",
                    rack.name, item.id
                ));
            }
        }
    }
    Ok(sentences)
}

/// The digests of the items that the report shows as attested on each rack.
fn attested_items(report: &Report) -> BTreeMap<Name, Vec<String>> {
    let mut attested: BTreeMap<Name, Vec<String>> = BTreeMap::new();
    for entry in &report.paperwork.checklist {
        if entry.state == ItemState::Attested {
            let of_rack = attested.entry(entry.rack.clone()).or_default();
            of_rack.push(entry.digest());
        }
    }
    attested
}

/// The verdicts that a run gave when it ended, if it failed.
fn saved_failure(folder: &RunFolder) -> std::result::Result<Option<SavedVerdicts>, StoreError> {
    match folder.verdict()? {
        Some(Verdict::Fail) => folder.saved_report(),
        Some(Verdict::Pass | Verdict::Incomplete) | None => Ok(None),
    }
}

fn newest_run_of_each_device(oldest_first: &[JudgedRun]) -> BTreeMap<Name, String> {
    let mut newest = BTreeMap::new();
    for JudgedRun { run, .. } in oldest_first {
        for device in &run.devices {
            newest.insert(device.name.clone(), run.id.clone());
        }
    }
    newest
}

/// Keeps those of `devices` that passed, in a rack that has no problem as a whole.
fn passed_devices(report: &Report, mut devices: BTreeMap<Name, String>) -> BTreeMap<Name, String> {
    let mut troubled_racks = HashSet::new();
    for shared in &report.findings {
        if shared.devices.is_empty() && shared.finding.status >= Status::Unknown {
            troubled_racks.extend(&shared.racks);
        }
    }
    for device in &report.devices {
        if device.verdict != Verdict::Pass || troubled_racks.contains(&device.rack) {
            devices.remove(&device.name);
        }
    }
    devices
}
