//! Signs a run as a record, and verifies a record. Verifying reads only the files that it is given.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::annotations::prepare_bases;
use super::error::{AppError, Result};
use super::files;
use super::judge::{JudgedRun, judge_evidence};
use super::site::Site;
use super::summaries;
use crate::config::source::{decode, expand_home, read_limited};
use crate::model::SCHEMA;
use crate::model::edition::Edition;
use crate::model::finding::{NoteTopic, Report, Status, Verdict};
use crate::model::text::sha256;
use crate::report::data::DeviceHistory;
use crate::report::summary::marks;
use crate::report::verification::{Comparison, Verification, VerificationStep, required_pass};
use crate::run::{Purpose, Run, Signing};
use crate::store::record::{
    LARGEST_RECORD, Manifest, Record, RecordContents, UnpackedRecord, UnsignedRecord,
};
use crate::store::signature;

const LARGEST_SIGNERS_FILE: u64 = 16 << 20;

/// The variable that names the key to sign with.
pub const KEY_VARIABLE: &str = "BRINGUP_SIGNING_KEY";
const USUAL_KEYS: [&str; 3] = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"];

/// The key that signs if `--key` names none: that of [`KEY_VARIABLE`], or else the user's usual SSH
/// key. None if there is neither.
pub fn signing_key() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os(KEY_VARIABLE).filter(|path| !path.is_empty()) {
        return Some(path.into());
    }
    let mut usual = USUAL_KEYS.iter().map(|path| expand_home(Path::new(path)));
    usual.find(|path| path.is_file())
}

/// A record that has just been written.
pub struct SignedRecord {
    pub path: PathBuf,
    /// The hash of the whole file.
    pub sha256: String,
    pub key_fingerprint: String,
}

/// Signs a run, whatever its verdict, with the SSH key in `key_file`. The record goes to
/// `destination`, or else to a file that is named after the run.
pub fn sign(
    site: &Site,
    judged: &JudgedRun,
    key_file: &Path,
    destination: Option<&Path>,
) -> Result<SignedRecord> {
    let JudgedRun {
        run,
        folder,
        annotations,
        report,
    } = judged;
    if folder.is_running() {
        return Err(AppError::Usage(format!(
            "run {0} is still going; follow it with `bringup runs attach {0}`",
            run.id
        )));
    }
    if run.purpose == Purpose::Facts {
        return Err(AppError::Usage(format!(
            "run {} only read facts; name another, from `bringup runs list`",
            run.id
        )));
    }
    let path = files::unused_path(destination, format!("bringup-{}.tar", run.id))?;

    let contents = RecordContents {
        folder,
        run,
        annotations,
        report,
        html_report: judged.html(site)?,
        marks: marks(report),
    };
    let unsigned = UnsignedRecord::new(contents).map_err(AppError::internal)?;
    let signed = signature::sign(&expand_home(key_file), &unsigned.manifest).map_err(|reason| {
        let key_file = key_file.display();
        AppError::Usage(format!(
            "cannot sign with {key_file}: {reason}; give --key an SSH key"
        ))
    })?;
    let bytes = unsigned.seal(signed).map_err(AppError::internal)?;

    // The record is opened again, so that one which would not verify is never written.
    let signer = Record::open(&bytes).map_err(AppError::internal)?.signer;
    files::create_private(&path, &bytes)?;
    let devices = report.devices.iter();
    let passed = devices.filter(|device| device.verdict == Verdict::Pass);
    site.store(run.simulated).add_signing(&Signing {
        schema: SCHEMA,
        runs: vec![run.id.clone()],
        passed: passed.map(|it| (it.name.clone(), run.id.clone())).collect(),
        verdict: report.verdict,
        at: annotations.at,
        signers: vec![signature::fingerprint(&signer)],
        operator: std::env::var("USER").unwrap_or_default(),
        path: path.clone(),
        sha256: sha256(&bytes),
    })?;
    Ok(SignedRecord {
        path,
        sha256: sha256(&bytes),
        key_fingerprint: signature::fingerprint(&signer),
    })
}

/// Checks three things of a record: that it is unaltered, that one of `signers` signed it, and that
/// its evidence gives the findings that were signed. The HTML report is written to any `html_path`.
/// With `requires_pass`, it also checks that the run passed.
pub fn verify(
    record_path: &Path,
    signers: Option<&Path>,
    html_path: Option<&Path>,
    requires_pass: bool,
) -> Result<Verification> {
    let signers = match signers {
        Some(path) => Some(decode(&read_input(path, LARGEST_SIGNERS_FILE)?)),
        None => None,
    };
    let mut verification = Verification::default();
    if requires_pass {
        verification.required_pass = Some(VerificationStep::not_checked());
    }
    match Record::open(&read_input(record_path, LARGEST_RECORD)?) {
        Ok(record) => {
            describe_manifest(&record, &mut verification);
            verification.signer = check_signer(&record, signers.as_deref());
            check_evidence(&record, html_path, &mut verification)?;
        }
        Err(reason) => {
            let detail = format!("it has been altered, or is no record: {reason}");
            verification.integrity = VerificationStep::new(Status::Fail, detail);
        }
    }
    let steps = [
        &verification.integrity,
        &verification.signer,
        &verification.judgement,
    ];
    verification.result = Verdict::of(steps.map(|step| step.status));
    Ok(verification)
}

fn read_input(path: &Path, limit: u64) -> Result<Vec<u8>> {
    read_limited(path, limit).map_err(|error| {
        AppError::Usage(format!(
            "cannot read {}: {error}; check the path",
            path.display()
        ))
    })
}

fn describe_manifest(record: &Record, verification: &mut Verification) {
    let manifest = &record.manifest;
    verification.integrity = VerificationStep::new(
        Status::Pass,
        "the signature is good, and every file has its signed hash",
    );
    verification.run = Some(manifest.run.clone());
    verification.command = Some(manifest.command.clone());
    verification.key = Some(signature::fingerprint(&record.signer));
    verification.signed = Some(manifest.signed);
    verification.signed_verdict = Some(manifest.verdict);
    verification.signed_by_version = Some(manifest.tool_version.clone());
    verification.simulated = manifest.simulated;
    verification.partial = manifest.partial;
    verification.rejudged = manifest.rejudged;
}

fn check_signer(record: &Record, signers: Option<&str>) -> VerificationStep {
    let key = signature::fingerprint(&record.signer);
    let Some(signers) = signers else {
        return VerificationStep::new(
            Status::Unknown,
            format!("{key}; give --signers the key that you expect"),
        );
    };
    match signature::owner(signers, &record.signer) {
        Some(owner) => VerificationStep::new(Status::Pass, format!("{owner}, {key}")),
        None => VerificationStep::new(Status::Fail, format!("{key} is not among the signers")),
    }
}

/// Judges the record's evidence again, and compares the result with what was signed.
fn check_evidence(
    record: &Record,
    html_path: Option<&Path>,
    verification: &mut Verification,
) -> Result<()> {
    let scratch = tempfile::tempdir().map_err(AppError::internal)?;
    let (judged, signed_report) = match (
        judge_again(record, scratch.path()),
        record.signed_report::<Value>(),
    ) {
        (Ok(judged), Ok(signed_report)) => (judged, signed_report),
        (Err(reason), _) | (_, Err(reason)) => {
            verification.judgement =
                VerificationStep::new(Status::Fail, format!("the evidence is refused: {reason}"));
            return Ok(());
        }
    };
    let report = &judged.report;
    let were_corrected = judged.run.edition < Edition::CURRENT;
    let original: Option<Value> = if were_corrected {
        judged.folder.saved_report().ok().flatten()
    } else {
        None
    };
    let mut comparison = Comparison::new(&signed_report, &json!(report), original.as_ref());
    let false_claims = false_claims(&record.manifest, &signed_report, &judged.run);
    comparison.differences.extend(false_claims);
    verification.judgement = judgement_step(&comparison, were_corrected);
    verification.differences = comparison.differences;
    verification.corrections = comparison.corrections;
    if let Some(step) = &mut verification.required_pass {
        *step = required_pass(report, record.manifest.verdict, Timestamp::now());
    }
    describe_report(report, verification);

    if let Some(path) = html_path {
        files::create_private(path, judged.html_with(DeviceHistory::default())?.as_bytes())?;
    }
    Ok(())
}

/// What the manifest says of the run, and the rest of the record does not bear out.
fn false_claims(manifest: &Manifest, signed_report: &Value, run: &Run) -> Vec<String> {
    let mut claims = Vec::new();
    if json!(manifest.verdict) != signed_report["verdict"] {
        claims.push(format!("the manifest says {}", manifest.verdict));
    }
    if manifest.run != run.id || manifest.command != run.purpose.to_string() {
        claims.push(format!(
            "the manifest names another run than the evidence, which is of {} ({})",
            run.id, run.purpose
        ));
    }
    claims
}

/// Sums up a comparison. `were_corrected` is whether the rules are newer than the run.
fn judgement_step(comparison: &Comparison, were_corrected: bool) -> VerificationStep {
    let (status, message) = if were_corrected && comparison.has_unsigned_problem {
        let message = "today's rules find problems that were not signed. The rules have been \
                       corrected since the run, so the record is not necessarily forged; test \
                       these devices again";
        (Status::Fail, message)
    } else if !comparison.differences.is_empty() {
        let message = "the raw evidence gives other findings than were signed";
        (Status::Fail, message)
    } else if !comparison.corrections.is_empty() {
        let message = "the raw evidence gives the signed findings, but for corrected rules";
        (Status::Pass, message)
    } else {
        (Status::Pass, "the raw evidence gives the signed findings")
    };
    VerificationStep::new(status, message)
}

/// Whether the run was simulated or judged against other inputs is worked out from the evidence
/// too, so that a signer cannot leave those marks off.
fn judge_again(record: &Record, scratch: &Path) -> std::result::Result<JudgedRun, String> {
    let UnpackedRecord {
        folder,
        mut run,
        mut annotations,
    } = record.unpack(scratch)?;
    let original = folder.run().map_err(|error| error.to_string())?;
    run.simulated |= original.simulated;
    run.edition = run.edition.max(original.edition);
    let report = judge_evidence(&run, &folder).map_err(|error| error.to_string())?;
    summaries::add_present(&mut annotations, &run, &folder).map_err(|error| error.to_string())?;
    prepare_bases(&mut annotations, &run, &folder, || {
        record.signed_report().ok()
    })
    .map_err(|error| error.to_string())?;
    let mut report = annotations.apply(&run, report);
    report.rejudged = record.manifest.rejudged || json!(run) != json!(original);
    Ok(JudgedRun {
        run,
        folder,
        annotations,
        report,
    })
}

/// Replaces what the manifest claims with what the evidence shows, and adds a reader's caveats.
fn describe_report(report: &Report, verification: &mut Verification) {
    verification.verdict = Some(report.verdict);
    verification.simulated = report.simulated;
    verification.partial = report.partial;
    verification.rejudged = report.rejudged;
    verification.marks = marks(report);

    let now = Timestamp::now();
    for (place, finding) in report.placed() {
        if finding.status == Status::Waived {
            verification.waiver_count += 1;
        }
        if let Some(terms) = finding.exception() {
            let line = format!(
                "{}: {} (approved by {})",
                terms.name(),
                terms.reason,
                terms.approver
            );
            if !verification.exceptions.contains(&line) {
                verification.exceptions.push(line);
            }
        }
        if let Some(permission) = &finding.waiver
            && permission.has_expired(now)
        {
            let noun = permission.noun();
            let check = finding.check;
            verification.marks.push(format!(
                "EXPIRED since it was signed: the {noun} of {check} on {place}."
            ));
        }
    }
    for note in &report.notes {
        if note.topic == NoteTopic::NewerChecks {
            verification.marks.push(note.text.clone());
        }
    }
}
