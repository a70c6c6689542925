//! Judges a record's evidence again, one run at a time, and compares that with what was signed.

use std::path::Path;

use serde_json::json;
use tempfile::TempDir;

use crate::app::annotations::prepare_bases;
use crate::app::error::{AppError, Result};
use crate::app::judge::{JudgedRun, judge_evidence};
use crate::app::summaries;
use crate::history::combined::{ReportedRun, combine, mismatch};
use crate::model::edition::Edition;
use crate::model::finding::Report;
use crate::report::data::DeviceHistory;
use crate::report::html;
use crate::report::verification::{ComparedReport, Comparison, compare_reports};
use crate::store::record::{Manifest, ManifestRun, Record, RecordError, UnpackedRun};

type RecordResult<T> = std::result::Result<T, RecordError>;

/// What a record's evidence gives today.
pub(super) struct Rejudged {
    contents: Contents,
    /// How that differs from what was signed.
    pub comparison: Comparison,
    /// Whether the rules are newer than any of the runs.
    pub were_corrected: bool,
}

enum Contents {
    /// The run's evidence stays unpacked, for its page.
    OneRun(
        Box<JudgedRun>,
        #[expect(dead_code, reason = "held")] TempDir,
    ),
    SeveralRuns(Box<Report>),
}

impl Rejudged {
    /// The report of the whole record.
    pub fn report(&mut self) -> &mut Report {
        match &mut self.contents {
            Contents::OneRun(judged, _) => &mut judged.report,
            Contents::SeveralRuns(report) => report,
        }
    }

    /// The same as a page.
    pub fn html(&self) -> Result<String> {
        match &self.contents {
            Contents::OneRun(judged, _) => judged.html_with(DeviceHistory::default()),
            Contents::SeveralRuns(report) => {
                html::render_record(report).map_err(AppError::internal)
            }
        }
    }
}

/// Judges every run of the record, each of which is unpacked below `scratch` in its turn.
pub(super) fn rejudge(record: &Record, scratch: &Path) -> RecordResult<Rejudged> {
    let manifest = &record.manifest;
    let mut comparison = Comparison::default();
    let mut were_corrected = false;
    let mut runs = Vec::new();
    for claimed in manifest.each_run() {
        let folder = tempfile::tempdir_in(scratch).map_err(RecordError::Scratch)?;
        let judged = judge_again(record, &claimed, folder.path())?;
        let of_run = compare_run(record, &claimed, &judged)?;
        were_corrected |= judged.run.edition < Edition::CURRENT;
        if manifest.runs.is_empty() {
            return Ok(Rejudged {
                contents: Contents::OneRun(judged.into(), folder),
                comparison: of_run,
                were_corrected,
            });
        }
        comparison.add(&format!("run {}", claimed.run), of_run);
        let JudgedRun { run, report, .. } = judged;
        runs.push(ReportedRun { run, report });
    }

    runs.sort_by(|one, other| one.run.id.cmp(&other.run.id));
    let reports: Vec<&Report> = runs.iter().map(|each| &each.report).collect();
    if let Some(reason) = mismatch(&reports) {
        return Err(reason.into());
    }
    let whole = combine(runs).ok_or_else(|| "it has no run".to_owned())?;
    // Whatever differs in a run differs in the whole too, and has been said.
    if comparison.differences.is_empty() && comparison.corrections.is_empty() {
        comparison.add("all runs", compare_whole(record, &whole)?);
    }
    Ok(Rejudged {
        contents: Contents::SeveralRuns(whole.into()),
        comparison,
        were_corrected,
    })
}

/// Whether the run was simulated or judged against other inputs is worked out from the evidence
/// too, so that a signer cannot leave those marks off.
fn judge_again(record: &Record, claimed: &ManifestRun, scratch: &Path) -> RecordResult<JudgedRun> {
    let UnpackedRun {
        folder,
        mut run,
        mut annotations,
    } = record.unpack(&claimed.run, scratch)?;
    let original = folder.run().map_err(|error| error.to_string())?;
    run.simulated |= original.simulated;
    run.edition = run.edition.max(original.edition);
    let report = judge_evidence(&run, &folder).map_err(|error| error.to_string())?;
    summaries::add_present(&mut annotations, &run, &folder).map_err(|error| error.to_string())?;
    prepare_bases(&mut annotations, &run, &folder, || {
        serde_json::from_reader(record.signed_report(&claimed.run).ok()?).ok()
    })
    .map_err(|error| error.to_string())?;
    let mut report = annotations.apply(&run, report);
    report.rejudged = claimed.rejudged || json!(run) != json!(original);
    Ok(JudgedRun {
        run,
        folder,
        annotations,
        report,
    })
}

fn compare_run(
    record: &Record,
    claimed: &ManifestRun,
    judged: &JudgedRun,
) -> RecordResult<Comparison> {
    let JudgedRun { run, report, .. } = judged;
    let original = if run.edition < Edition::CURRENT {
        UnpackedRun::original_report(&judged.folder)
    } else {
        None
    };
    let compared = compare_reports(record.signed_report(&claimed.run)?, report, original);
    with_false_claims(compared, claimed, &record.manifest, report)
}

fn compare_whole(record: &Record, whole: &Report) -> RecordResult<Comparison> {
    let manifest = &record.manifest;
    let claimed = ManifestRun {
        run: manifest.run.clone(),
        verdict: manifest.verdict,
        rejudged: manifest.rejudged,
    };
    let compared = compare_reports(record.whole_report()?, whole, None::<&[u8]>);
    with_false_claims(compared, &claimed, manifest, whole)
}

/// Adds what the manifest says of a report, and the rest of the record does not bear out.
fn with_false_claims(
    compared: serde_json::Result<ComparedReport>,
    claimed: &ManifestRun,
    manifest: &Manifest,
    report: &Report,
) -> RecordResult<Comparison> {
    let ComparedReport {
        mut comparison,
        signed_verdict,
    } = compared.map_err(|error| format!("report.json: {error}"))?;
    let differences = &mut comparison.differences;
    if json!(claimed.verdict) != signed_verdict {
        differences.push(format!("the manifest says {}", claimed.verdict));
    }
    if claimed.run != report.run || manifest.command != report.command.to_string() {
        differences.push(format!(
            "the manifest names another run than the evidence, which is of {} ({})",
            report.run, report.command
        ));
    }
    Ok(comparison)
}
