//! Saved runs. Each has a folder with its inputs, its evidence and its report.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::file::{self, Result, StoreError};
use super::hold::Hold;
use super::packed;
use super::state::Store;
use crate::model::SCHEMA;
use crate::model::evidence::{Evidence, Via};
use crate::model::finding::{Report, Verdict};
use crate::model::name::Name;
use crate::run::{Purpose, Run};
use crate::sharing;

const RUN_FILE: &str = "run.json";
const REPORT_FILE: &str = "report.json";
const VERDICT_FILE: &str = "verdict.json";

/// The folder of one run, or a folder inside it, such as a stage's, that holds evidence likewise.
#[derive(Clone, Debug)]
pub struct RunFolder {
    /// The run's id.
    pub id: String,
    pub(super) path: PathBuf,
    /// Keeps the run from being pruned for as long as this value lives.
    pub(super) hold: Hold,
}

/// The verdict has a file of its own, because the report can be hundreds of megabytes.
#[derive(Debug, Serialize, Deserialize)]
struct SavedVerdict {
    schema: u32,
    verdict: Verdict,
}

/// A run's id: its start in UTC to the millisecond, so that ids sort in the order that runs began.
pub fn run_id(started: Timestamp) -> String {
    started.strftime("%Y%m%d-%H%M%S-%3f").to_string()
}

impl Store {
    /// Makes an empty folder for a new run. If its id is taken, it gets the next free one.
    pub fn create_run(&self, started: Timestamp) -> Result<RunFolder> {
        let runs = self.root.join("runs");
        file::make_folders(&runs)?;
        let mut time = started;
        loop {
            let id = run_id(time);
            let path = runs.join(&id);
            match sharing::make_folder(&path) {
                Ok(()) => return Ok(RunFolder::at(id, path)),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    time += SignedDuration::from_millis(1);
                }
                Err(error) => return Err(StoreError::Write(path, error)),
            }
        }
    }

    /// Every saved run, oldest first.
    pub fn runs(&self) -> Result<Vec<RunFolder>> {
        self.list_runs(&Hold::shared(&self.root.join("runs")))
    }

    pub(super) fn list_runs(&self, hold: &Hold) -> Result<Vec<RunFolder>> {
        let mut runs = Vec::new();
        for path in file::entries(&self.root.join("runs"))? {
            if let Some(id) = path.file_name().and_then(|name| name.to_str())
                && file::exists(&path.join(RUN_FILE))?
            {
                runs.push(RunFolder {
                    id: id.into(),
                    path,
                    hold: hold.clone(),
                });
            }
        }
        Ok(runs)
    }

    /// Every saved run, newest first.
    pub fn runs_newest_first(&self) -> Result<Vec<RunFolder>> {
        let mut runs = self.runs()?;
        runs.reverse();
        Ok(runs)
    }

    /// Moves a run here from the other side of the state folder.
    pub fn adopt(&self, folder: RunFolder) -> Result<RunFolder> {
        let runs = self.root.join("runs");
        file::make_folders(&runs)?;
        let path = runs.join(&folder.id);
        fs::rename(&folder.path, &path).map_err(|error| StoreError::Write(path.clone(), error))?;
        Ok(RunFolder::at(folder.id, path))
    }
}

/// The device's evidence from the newest of `runs` that read it this way. `runs` are oldest first.
pub fn latest_evidence<T: DeserializeOwned>(
    runs: &[RunFolder],
    device: &Name,
    via: Via,
) -> Result<Option<Evidence<T>>> {
    for run in runs.iter().rev() {
        if let Some(evidence) = run.evidence(device, via)? {
            return Ok(Some(evidence));
        }
    }
    Ok(None)
}

impl RunFolder {
    /// The folder at `path`, of the run with this id.
    pub(super) fn at(id: String, path: PathBuf) -> Self {
        Self {
            id,
            path,
            hold: Hold::default(),
        }
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Saves the run's inputs.
    pub fn save_run(&self, run: &Run) -> Result<()> {
        let path = self.path.join(RUN_FILE);
        if !packed::is_used_by(run.purpose) {
            return file::write(&path, run);
        }
        // This file marks the folder as a run, so it stays plain, and only loses its white space.
        let line = serde_json::to_string(run);
        let line = line.map_err(|error| StoreError::Write(path.clone(), error.into()))?;
        file::write_bytes(&path, format!("{line}\n").as_bytes())
    }

    /// Reads the run's inputs.
    pub fn run(&self) -> Result<Run> {
        let path = self.path.join(RUN_FILE);
        file::read(&path)?.ok_or_else(|| file::unreadable(&path, "it is gone"))
    }

    /// The same, for a search that passes over a damaged run. A run that this user may not read is
    /// still an error, because an older one would be taken in its place.
    pub fn run_unless_damaged(&self) -> Result<Option<Run>> {
        match self.run() {
            Ok(run) => Ok(Some(run)),
            Err(denied @ StoreError::Denied(_)) => Err(denied),
            Err(_) => Ok(None),
        }
    }

    /// Saves the report, and its verdict beside it.
    pub fn save_report(&self, report: &Report) -> Result<()> {
        let path = self.path.join(REPORT_FILE);
        if packed::is_used_by(report.command) {
            packed::write(&path, report)?;
        } else {
            file::write(&path, report)?;
        }
        let verdict = SavedVerdict {
            schema: SCHEMA,
            verdict: report.verdict,
        };
        file::write(&self.path.join(VERDICT_FILE), &verdict)
    }

    /// As much as `T` holds of the report that was saved when the run ended, if one was.
    pub fn saved_report<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        packed::read(&self.path.join(REPORT_FILE))
    }

    /// The verdict that was given when the run ended, if one was.
    pub fn verdict(&self) -> Result<Option<Verdict>> {
        let saved: Option<SavedVerdict> = file::read(&self.path.join(VERDICT_FILE))?;
        Ok(saved.map(|saved| saved.verdict))
    }

    /// Saves what a device's BMC or host said.
    pub fn save_evidence<T: Serialize>(
        &self,
        device: &Name,
        via: Via,
        evidence: &Evidence<T>,
    ) -> Result<()> {
        file::write(&self.evidence_path(device, via), evidence)
    }

    /// Encodes evidence now, in the form for a run of this purpose. Returns the rest of the save,
    /// which can run on any thread.
    pub fn prepare_evidence<T: Serialize + 'static>(
        &self,
        purpose: Purpose,
        device: &Name,
        via: Via,
        evidence: &Evidence<T>,
    ) -> Box<dyn FnOnce() -> Result<()> + Send> {
        let path = self.evidence_path(device, via);
        if packed::is_used_by(purpose) {
            Box::new(packed::prepare(&path, evidence))
        } else {
            Box::new(file::prepare(path, evidence))
        }
    }

    /// Whether anything was saved of what a device's BMC or host said.
    pub fn has_evidence(&self, device: &Name, via: Via) -> bool {
        packed::exists(&self.evidence_path(device, via))
    }

    /// What a device's BMC or host said, if that was saved.
    pub fn evidence<T: DeserializeOwned>(
        &self,
        device: &Name,
        via: Via,
    ) -> Result<Option<Evidence<T>>> {
        packed::read(&self.evidence_path(device, via))
    }

    /// Deletes a device's evidence, so that it is collected afresh.
    pub fn remove_evidence(&self, device: &Name, via: Via) -> Result<()> {
        file::remove(&self.evidence_path(device, via))
    }

    /// Deletes the folder of a run that was declined before it began.
    pub fn discard(self) -> Result<()> {
        file::ignore_missing(fs::remove_dir_all(&self.path), &self.path)
    }

    fn evidence_path(&self, device: &Name, via: Via) -> PathBuf {
        self.path.join(format!("evidence/{device}.{via}.json"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_verdict_round_trips() {
        for verdict in [Verdict::Pass, Verdict::Incomplete, Verdict::Fail] {
            crate::round_trip::assert_round_trip(&SavedVerdict {
                schema: SCHEMA,
                verdict,
            });
        }
    }
}
