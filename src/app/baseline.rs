//! Drafts a baseline from a device that is known to be good.

use indexmap::IndexSet;

use super::collect::{RunRequest, collect};
use super::context::JobContext;
use super::error::{AppError, Result};
use super::site::Targets;
use crate::checks::judge;
use crate::model::check::CheckId;
use crate::model::evidence::Via;
use crate::model::finding::{DeviceReport, Status};
use crate::model::text::list;
use crate::report::baseline::draft;
use crate::run::{Purpose, Selection};

/// How reading the device ended.
pub struct BaselineCapture {
    /// The draft, or else why the device could not be read.
    pub draft: std::result::Result<BaselineDraft, String>,
    pub was_interrupted: bool,
}

/// A drafted baseline.
pub struct BaselineDraft {
    pub yaml: String,
    /// Sentences on the device's health that make the draft doubtful. The YAML has them too.
    pub warnings: Vec<String>,
    pub simulated: bool,
}

/// Reads the one device that `target` names, and drafts a baseline that it would pass.
pub async fn capture(
    context: &JobContext,
    target: String,
    via: Option<Via>,
) -> Result<BaselineCapture> {
    let inventory = context.site.inventory()?;
    let targets = Targets::new(vec![target]);
    if let [first, _, ..] = targets.select(&inventory)?[..] {
        return Err(AppError::Usage(format!(
            "a baseline is drafted from one device; name one, such as {}",
            first.name
        )));
    }
    let selection = Selection::facts(via).map_err(AppError::usage)?;
    let request = RunRequest {
        selection,
        ..RunRequest::new(Purpose::Facts, &targets)
    };
    let collected = collect(context, &inventory, request).await?;
    let observed = collected.observe(&collected.run.devices[0])?;
    let mut run = collected.run;
    let was_interrupted = run.finished.is_none();
    let troubles = observed.read_errors();
    if !troubles.is_empty() {
        return Ok(BaselineCapture {
            draft: Err(troubles.join("; ")),
            was_interrupted,
        });
    }

    // The device's health is judged without its old baseline, since that is being replaced.
    run.devices[0].baseline = None;
    let report = judge(&run, std::slice::from_ref(&observed));
    let warnings = health_warnings(&report.devices[0]);
    let yaml = draft(&run.devices[0], &observed, &warnings);
    let draft = Ok(BaselineDraft {
        yaml,
        warnings,
        simulated: report.simulated,
    });
    Ok(BaselineCapture {
        draft,
        was_interrupted,
    })
}

fn health_warnings(device: &DeviceReport) -> Vec<String> {
    let openings = [
        (Status::Fail, "This device fails"),
        (Status::Unknown, "This device could not be judged on"),
    ];
    let mut warnings = Vec::new();
    for (status, opening) in openings {
        let checks: IndexSet<CheckId> = device
            .findings
            .iter()
            .filter(|finding| finding.status == status && finding.cause.is_none())
            .map(|finding| finding.check)
            .collect();
        if !checks.is_empty() {
            warnings.push(format!(
                "{opening} {}, so the draft may be wrong or short.",
                list(checks)
            ));
        }
    }
    warnings
}
