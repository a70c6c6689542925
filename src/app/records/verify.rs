//! Verifies a record.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::rejudge::rejudge;
use super::signers::TrustedSigners;
use crate::app::error::{AppError, Result};
use crate::app::files;
use crate::model::finding::{Status, Verdict};
use crate::model::text::size_in_words;
use crate::report::verification::{Verification, VerificationStep, required_pass};
use crate::store::record::{LARGEST_RECORD, Manifest, Record, RecordError};

/// `/tmp` is often kept in memory, so a record of more bytes than this is unpacked on a disk.
const LARGEST_RECORD_IN_TMP: u64 = 8 << 20;
const FOLDER_FOR_LARGE_FILES: &str = "/var/tmp";

/// A record to verify, and what is asked of it.
pub struct VerifyRequest<'a> {
    pub record: &'a Path,
    /// The files of trusted keys.
    pub signers: &'a [PathBuf],
    /// Where to write the HTML report that the evidence gives.
    pub page: Option<&'a Path>,
    pub requires_pass: bool,
    pub requires_countersignature: bool,
}

/// Checks three things of a record: that it is unaltered, that a trusted key signed it, and that
/// its evidence gives the findings that were signed. It also checks whatever else is required.
pub fn verify(request: &VerifyRequest<'_>) -> Result<Verification> {
    Ok(open_and_verify(request)?.0)
}

/// As [`verify`], with the record itself unless it could not be opened.
pub(super) fn open_and_verify(
    request: &VerifyRequest<'_>,
) -> Result<(Verification, Option<Record>)> {
    let signers = TrustedSigners::read(request.signers)?;
    let (file, size) = open_file(request.record)?;
    let scratch = scratch_folder(size);

    let mut verification = Verification::default();
    if request.requires_pass {
        verification.required_pass = Some(VerificationStep::not_checked());
    }
    if request.requires_countersignature {
        verification.required_countersignature = Some(VerificationStep::not_checked());
    }
    let record = match Record::open(file, &scratch) {
        Ok(record) => record,
        Err(RecordError::Scratch(error)) => return Err(cannot_unpack(&scratch, &error)),
        Err(RecordError::Refused(reason)) => {
            let detail = format!("it has been altered, or is no record: {reason}");
            verification.integrity = VerificationStep::new(Status::Fail, detail);
            verification.conclude();
            return Ok((verification, None));
        }
    };
    describe_manifest(&record.manifest, &mut verification);
    verification.set_signatures(signers.identify(&record.signatures));
    verification.signer = signers.check_signer(&record.signatures);
    if let Some(step) = &mut verification.required_countersignature {
        *step = signers.check_both_parties(&record.signatures);
    }
    check_evidence(&record, &scratch, request.page, &mut verification)?;
    Ok((verification, Some(record)))
}

/// The record's file and its size. It may be a pipe, whose size is 0.
fn open_file(path: &Path) -> Result<(File, u64)> {
    let open = || {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        if metadata.len() > LARGEST_RECORD {
            let limit = size_in_words(LARGEST_RECORD);
            return Err(io::Error::other(format!("it is larger than {limit}")));
        }
        Ok((file, metadata.len()))
    };
    open().map_err(|error| AppError::cannot_read(path, error))
}

/// Where to unpack a record of this size.
fn scratch_folder(size: u64) -> PathBuf {
    let is_chosen = std::env::var_os("TMPDIR").is_some();
    let is_large = size > LARGEST_RECORD_IN_TMP;
    if is_large && !is_chosen && tempfile::tempfile_in(FOLDER_FOR_LARGE_FILES).is_ok() {
        return FOLDER_FOR_LARGE_FILES.into();
    }
    std::env::temp_dir()
}

fn cannot_unpack(scratch: &Path, error: &io::Error) -> AppError {
    AppError::Internal(format!(
        "cannot unpack the record in {}: {error}; set TMPDIR to a folder with room for about 40 \
         times its size",
        scratch.display()
    ))
}

fn describe_manifest(manifest: &Manifest, verification: &mut Verification) {
    verification.integrity = VerificationStep::new(
        Status::Pass,
        "the signature is good, and every file has its signed hash",
    );
    verification.run = Some(manifest.run.clone());
    verification.command = Some(manifest.command.clone());
    verification.signed = Some(manifest.signed);
    verification.signed_verdict = Some(manifest.verdict);
    verification.signed_by_version = Some(manifest.tool_version.clone());
    verification.simulated = manifest.simulated;
    verification.partial = manifest.partial;
    verification.rejudged = manifest.rejudged;
}

/// Judges the record's evidence again, compares the result with what was signed, and concludes.
fn check_evidence(
    record: &Record,
    scratch: &Path,
    page: Option<&Path>,
    verification: &mut Verification,
) -> Result<()> {
    let mut rejudged = match rejudge(record, scratch) {
        Ok(rejudged) => rejudged,
        Err(RecordError::Scratch(error)) => return Err(cannot_unpack(scratch, &error)),
        Err(RecordError::Refused(reason)) => {
            let detail = format!("the evidence is refused: {reason}");
            verification.judgement = VerificationStep::new(Status::Fail, detail);
            verification.conclude();
            return Ok(());
        }
    };
    let comparison = std::mem::take(&mut rejudged.comparison);
    verification.set_comparison(comparison, rejudged.were_corrected);
    verification.conclude();

    let now = Timestamp::now();
    let manifest = &record.manifest;
    let report = rejudged.report();
    report.paperwork.order = manifest.order.or(&report.paperwork.order);
    report.paperwork.later_failures = manifest.later_failures.clone();
    if let Some(step) = &mut verification.required_pass {
        *step = required_pass(report, manifest.verdict, now);
    }
    verification.describe_report(report, now);

    if let Some(path) = page {
        report.paperwork.signatures = verification.signatures.clone();
        report.paperwork.is_discredited = verification.result == Verdict::Fail;
        files::create_private(path, rejudged.html()?.as_bytes())?;
    }
    Ok(())
}
