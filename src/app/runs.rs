//! Summarises and tags saved runs.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::error::{AppError, Result};
use super::operator::Operator;
use super::site::{LAST_RUN, Site};
use crate::model::finding::Verdict;
use crate::model::name::Name;
use crate::run::Purpose;
use crate::store::RunFolder;

/// What a saved run covered and how it ended. This is its JSON in `runs list` and `runs show`.
#[derive(Serialize)]
pub struct RunSummary {
    #[serde(rename = "run")]
    pub id: String,
    pub tags: Vec<Name>,
    pub command: Purpose,
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
    /// Who started it, if the run says.
    pub operator: Option<String>,
    pub running: bool,
    pub simulated: bool,
    /// The verdict that was given when the run ended. Later waivers do not change it.
    pub verdict: Option<Verdict>,
    pub tool_version: String,
    pub inventory: String,
    /// The flags with which the user left checks out.
    pub flags: String,
    pub devices: Vec<Name>,
    pub baselines: Vec<String>,
    pub folder: PathBuf,
}

/// Summarises one run, without judging it.
pub fn summarise(site: &Site, folder: &RunFolder) -> Result<RunSummary> {
    let run = folder.run()?;
    let mut tags = site.store(run.simulated).tags()?;
    tags.retain(|_, id| *id == folder.id);
    // These commands leave out some checks by themselves, which is not the user's doing.
    let flags = match run.purpose {
        Purpose::Facts | Purpose::Drift => String::new(),
        _ => run.selection.flags(),
    };
    Ok(RunSummary {
        id: folder.id.clone(),
        tags: tags.into_keys().collect(),
        command: run.purpose,
        started: run.started,
        finished: run.finished,
        operator: run.operator,
        running: folder.is_running(),
        simulated: run.simulated,
        verdict: folder.verdict()?,
        tool_version: run.tool_version,
        inventory: run.inventory,
        flags,
        devices: run.devices.into_iter().map(|device| device.name).collect(),
        baselines: run.baselines.into_keys().collect(),
        folder: folder.path().into(),
    })
}

/// Summarises every run, newest first. A damaged run gives a warning, and does not hide the others.
pub fn list(site: &Site, operator: &dyn Operator) -> Result<Vec<RunSummary>> {
    let mut summaries = Vec::new();
    for &simulated in site.sides() {
        for folder in site.store(simulated).runs()? {
            match summarise(site, &folder) {
                Ok(summary) => summaries.push(summary),
                Err(error) => operator.say(&format!("warning: {error}")),
            }
        }
    }
    summaries.sort_by(|one, other| other.id.cmp(&one.id));
    Ok(summaries)
}

/// Gives a run a name. It is taken from another run only if `overwrite` is set. Returns whether the
/// run is simulated.
pub fn tag(site: &Site, folder: &RunFolder, name: &Name, overwrite: bool) -> Result<bool> {
    let looks_like_id = name
        .as_str()
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'-');
    if looks_like_id || name.as_str() == LAST_RUN {
        return Err(AppError::Usage(format!(
            "`{name}` could be mistaken for a run's id, or for the last run; choose a name such as \
             pilot"
        )));
    }
    let simulated = folder.run()?.simulated;
    let store = site.store(simulated);
    if let Some(other) = store.tags()?.get(name)
        && *other != folder.id
        && !overwrite
    {
        return Err(AppError::Usage(format!(
            "run {other} has the tag {name}; add --overwrite to move it"
        )));
    }
    store.tag(name, &folder.id)?;
    Ok(simulated)
}
