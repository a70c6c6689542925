//! Drafts a platform from a device that is known to be good.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::slice;
use std::sync::Arc;

use indexmap::IndexSet;

use crate::app::collect::{CollectedRun, RunRequest, collect};
use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::files::create_parents;
use crate::app::site::Targets;
use crate::checks::judge;
use crate::config::definitions;
use crate::config::inventory::Inventory;
use crate::config::source::Source;
use crate::model::check::CheckId;
use crate::model::evidence::Via;
use crate::model::finding::Status;
use crate::model::name::Name;
use crate::model::text::list;
use crate::platform::{DefinitionKind, Registry};
use crate::report::platform::Shape;
use crate::run::{Purpose, Run, Selection};

/// The name of a draft that is only printed.
const UNSAVED_NAME: &str = "draft";

/// What the user chose for a draft.
pub struct DraftRequest<'a> {
    pub device: String,
    pub via: Option<Via>,
    /// The file to write, which gives the platform its name.
    pub file: Option<&'a Path>,
}

/// How reading the device ended.
pub struct DraftEnd {
    /// The draft, or else why the device could not be read.
    pub draft: std::result::Result<PlatformDraft, String>,
    pub was_interrupted: bool,
}

/// A drafted platform.
pub struct PlatformDraft {
    pub name: String,
    pub yaml: String,
    /// What makes the draft doubtful or short. The YAML has these too.
    pub warnings: Vec<String>,
    /// What the user must do before machines are judged by it.
    pub next_steps: Vec<String>,
    pub simulated: bool,
}

/// Reads one device, and drafts a platform that it would pass.
pub async fn draft(context: &JobContext, request: DraftRequest<'_>) -> Result<DraftEnd> {
    let name = name_for(request.file)?;
    let inventory = context.site.inventory()?;
    let targets = Targets::new(vec![request.device]);
    match targets.select(&inventory)?[..] {
        [first, _, ..] => {
            return Err(AppError::Usage(format!(
                "a platform is drafted from one device; name one, such as {}",
                first.name
            )));
        }
        [only] if only.role.is_facility_equipment() => {
            return Err(AppError::Usage(format!(
                "a {} has no platform; set its limits under `facility` in the inventory",
                only.role
            )));
        }
        _ => {}
    }
    let run_request = RunRequest {
        selection: Selection::facts(request.via).map_err(AppError::usage)?,
        ..RunRequest::new(Purpose::Facts, &targets)
    };
    let collected = collect(context, &inventory, run_request).await?;
    let device = &collected.run.devices[0];
    let observed = collected.observe(device)?;
    let was_interrupted = collected.run.finished.is_none();
    let troubles = observed.read_errors();
    if !troubles.is_empty() {
        return Ok(DraftEnd {
            draft: Err(troubles.join("; ")),
            was_interrupted,
        });
    }

    let mut shape = Shape::of(&collected.run, device, &observed);
    let source = Source::from_text(format!("the draft `{name}`"), shape.yaml());
    let with_draft = definitions::with_platform(&inventory.registry, &name, source)?;
    shape
        .warnings
        .extend(health_warnings(&collected, with_draft)?);
    let mut draft = PlatformDraft {
        yaml: shape.yaml(),
        next_steps: Vec::new(),
        simulated: observed.simulated,
        warnings: shape.warnings,
        name,
    };
    if let Some(path) = request.file {
        write_new(path, &draft.yaml)?;
        draft.next_steps = next_steps(&inventory, &collected.run, path, &draft.name);
        if !shape.is_recognisable {
            let step = format!(
                "It has no model, so give a baseline `platform: {}`.",
                draft.name
            );
            draft.next_steps.push(step);
        }
    }
    Ok(DraftEnd {
        draft: Ok(draft),
        was_interrupted,
    })
}

/// The name that a platform in this file has. It refuses a file that cannot take the draft.
fn name_for(file: Option<&Path>) -> Result<String> {
    let Some(path) = file else {
        return Ok(UNSAVED_NAME.into());
    };
    if path.symlink_metadata().is_ok() {
        return Err(AppError::Usage(format!(
            "{} is already there; remove it, or give -o another name",
            path.display()
        )));
    }
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let name = Name::of_stage(stem.into_owned());
    let name = name.map_err(|why| AppError::Usage(format!("{why}; give -o another name")))?;
    if name.as_str() == DefinitionKind::Platform.base() {
        return Err(AppError::Usage(format!(
            "`{name}` is what every platform starts from; give -o another name"
        )));
    }
    Ok(name.to_string())
}

fn write_new(path: &Path, text: &str) -> Result<()> {
    let cannot_write = |error| AppError::cannot_write(path, error);
    create_parents(path).map_err(cannot_write)?;
    let mut file = File::create_new(path).map_err(cannot_write)?;
    file.write_all(text.as_bytes()).map_err(|error| {
        // Half a platform might load, and pin only half the parts.
        _ = std::fs::remove_file(path);
        cannot_write(error)
    })
}

/// Says which checks the device does not pass. Failures and warnings are looked for without the
/// draft too, since the draft would make a missing part the rule.
fn health_warnings(collected: &CollectedRun, with_draft: Arc<Registry>) -> Result<Vec<String>> {
    // The baseline's pins of versions say nothing of the machine's shape.
    let mut run = collected.run.clone();
    run.devices[0].baseline = None;
    let mut problems = problems_in(collected, &run)?;
    problems.retain(|(status, _)| *status != Status::Unknown);
    run.use_definitions(with_draft);
    problems.extend(problems_in(collected, &run)?);

    let mut warnings = Vec::new();
    for (status, opening) in [
        (Status::Fail, "This device fails"),
        (Status::Unknown, "This device could not be judged on"),
        (Status::Warn, "This device has warnings from"),
    ] {
        let with_status = problems.iter().filter(|(own, _)| *own == status);
        let checks: IndexSet<CheckId> = with_status.map(|(_, check)| *check).collect();
        if !checks.is_empty() {
            let checks = list(checks);
            warnings.push(format!(
                "{opening} {checks}, so the draft may be wrong or short."
            ));
        }
    }
    Ok(warnings)
}

fn problems_in(collected: &CollectedRun, run: &Run) -> Result<Vec<(Status, CheckId)>> {
    let observed = collected.folder.observe(run, &run.devices[0])?;
    let report = judge(run, slice::from_ref(&observed));
    let findings = report.devices[0].findings.iter();
    let problems =
        findings.filter(|finding| finding.status.is_problem() && finding.cause.is_none());
    Ok(problems
        .map(|finding| (finding.status, finding.check))
        .collect())
}

fn next_steps(inventory: &Inventory, run: &Run, path: &Path, name: &str) -> Vec<String> {
    let mut steps = Vec::new();
    let site = inventory.site_folder.clone().unwrap_or_default();
    if !definitions::is_searched(&site, DefinitionKind::Platform, path) {
        let home = site.join(definitions::folder_of(DefinitionKind::Platform));
        let home = home.join(format!("{name}.yaml"));
        steps.push(format!("To use it, move it to {}.", home.display()));
    }
    let device = &run.devices[0];
    if let Some(label) = &device.baseline
        && let Some(named) = run.named_platform(device)
        && named.name != name
    {
        steps.push(format!(
            "{label} names {}, which wins where it fits. Change that to `platform: {name}`.",
            named.name
        ));
    }
    steps
}
