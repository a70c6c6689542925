//! `bringup verify`. It reads nothing but the files that it is given.

use std::path::{Path, PathBuf};

use super::context::Context;
use super::judged::{Judged, own};
use super::sign::write_new;
use super::{CommandResult, Error};
use crate::config::source::{decode, read_limited};
use crate::model::finding::NoteTopic;
use crate::model::finding::{Status, Verdict};
use crate::report::data::History;
use crate::report::summary::marks;
use crate::report::verification::{Step, Verification, differences};
use crate::store::record::{LARGEST_RECORD, Record};
use crate::store::signature;

#[derive(clap::Args)]
pub struct Args {
    /// A record that `bringup sign` made
    file: PathBuf,
    /// Whose keys to trust: an allowed_signers file of OpenSSH, or public keys
    #[arg(long, value_name = "FILE")]
    signers: Option<PathBuf>,
    /// Write the HTML report here, as this bringup judges the evidence
    #[arg(long, value_name = "FILE")]
    page: Option<PathBuf>,
}

fn read(path: &Path, limit: u64) -> Result<Vec<u8>, Error> {
    read_limited(path, limit).map_err(|error| {
        Error::Usage(format!(
            "cannot read {}: {error}; check the path",
            path.display()
        ))
    })
}

pub fn run(args: &Args, context: &Context) -> CommandResult {
    let signers = args
        .signers
        .as_deref()
        .map(|path| Ok::<_, Error>(decode(&read(path, 16 << 20)?)))
        .transpose()?;
    let mut result = Verification::default();
    match Record::open(&read(&args.file, LARGEST_RECORD)?) {
        Ok(record) => examine(
            &record,
            signers.as_deref(),
            args.page.as_deref(),
            &mut result,
        )?,
        Err(why) => {
            result.integrity = Step::new(
                Status::Fail,
                format!("it has been altered, or is no record: {why}"),
            )
        }
    }
    result.result =
        Verdict::of([&result.integrity, &result.signer, &result.judgement].map(|step| step.status));
    context.show(&result, || result.text(context.verbose > 0))?;
    Ok(result.result.into())
}

fn examine(
    record: &Record,
    signers: Option<&str>,
    page: Option<&Path>,
    result: &mut Verification,
) -> Result<(), Error> {
    let (manifest, key) = (&record.manifest, signature::fingerprint(&record.signer));
    result.integrity = Step::new(
        Status::Pass,
        "the signature is good, and every file has its signed hash",
    );
    result.signer = match signers.map(|signers| signature::owner(signers, &record.signer)) {
        Some(Some(owner)) => Step::new(Status::Pass, format!("{owner}, {key}")),
        Some(None) => Step::new(Status::Fail, format!("{key} is not among the signers")),
        None => Step::new(
            Status::Unknown,
            format!("{key}; give --signers the key that you expect"),
        ),
    };
    (result.run, result.signed, result.key) =
        (Some(manifest.run.clone()), Some(manifest.signed), Some(key));
    result.command = Some(manifest.command.clone());
    (result.signed_verdict, result.signed_by_version) =
        (Some(manifest.verdict), Some(manifest.tool_version.clone()));
    (result.simulated, result.partial, result.rejudged) =
        (manifest.simulated, manifest.partial, manifest.rejudged);

    let scratch = tempfile::tempdir().map_err(own)?;
    let (judged, signed) = match judge_again(record, scratch.path())
        .and_then(|judged| Ok((judged, record.verdicts()?)))
    {
        Ok(both) => both,
        Err(why) => {
            result.judgement = Step::new(Status::Fail, format!("the evidence is refused: {why}"));
            return Ok(());
        }
    };
    let report = &judged.report;
    result.differences = differences(&signed, &serde_json::json!(report));
    result.differences.extend(
        (manifest.verdict != report.verdict)
            .then(|| format!("the manifest says {}", manifest.verdict)),
    );
    result.judgement = match result.differences.is_empty() {
        true => Step::new(Status::Pass, "the raw evidence gives the signed findings"),
        false => Step::new(
            Status::Fail,
            "the raw evidence gives other findings than were signed",
        ),
    };
    (result.verdict, result.marks) = (Some(report.verdict), marks(report));
    (result.simulated, result.partial, result.rejudged) =
        (report.simulated, report.partial, report.rejudged);
    let is_over = |(_, finding): &(_, &crate::model::finding::Finding)| {
        finding
            .waiver
            .as_ref()
            .is_some_and(|it| it.expires < jiff::Timestamp::now())
    };
    let expired = report.placed().filter(is_over).map(|(place, finding)| {
        format!(
            "EXPIRED since it was signed: the waiver of {} on {place}.",
            finding.check
        )
    });
    result.marks.extend(
        expired.chain(
            report
                .notes
                .iter()
                .filter(|note| note.topic == NoteTopic::NewerChecks)
                .map(|note| note.text.clone()),
        ),
    );
    result.waiver_count = report
        .placed()
        .filter(|(_, finding)| finding.status == Status::Waived)
        .count();
    page.iter()
        .try_for_each(|path| write_new(path, judged.page(History::default())?.as_bytes()))
}

/// The marks come from the evidence too, so that a signer cannot leave them off.
fn judge_again(record: &Record, scratch: &Path) -> Result<Judged, String> {
    let (folder, mut run, remarks) = record.unpack(scratch)?;
    let original = folder.run().map_err(|error| error.to_string())?;
    run.simulated |= original.simulated;
    let mut report = remarks.apply(&run, folder.judge(&run).map_err(|error| error.to_string())?);
    report.rejudged =
        record.manifest.rejudged || serde_json::json!(run) != serde_json::json!(original);
    Ok(Judged {
        run,
        folder,
        remarks,
        report,
    })
}
