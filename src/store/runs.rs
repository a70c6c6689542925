//! Saved runs, a folder each.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::Store;
use super::file::{self, Result, StoreError};
use crate::model::SCHEMA;
use crate::model::evidence::{Evidence, Via};
use crate::model::finding::{Report, Verdict};
use crate::model::name::Name;
use crate::run::Run;

#[derive(Clone, Debug)]
pub struct RunFolder {
    pub id: String,
    pub(super) path: PathBuf,
}

/// Apart from the report, which can be hundreds of megabytes.
#[derive(Serialize, Deserialize)]
struct SavedVerdict {
    schema: u32,
    verdict: Verdict,
}

/// The time in UTC, to the millisecond, so that ids sort in the order that runs began.
pub fn run_id(started: Timestamp) -> String {
    started.strftime("%Y%m%d-%H%M%S-%3f").to_string()
}

impl Store {
    pub fn create_run(&self, started: Timestamp) -> Result<RunFolder> {
        let runs = self.root.join("runs");
        file::make_folders(&runs)?;
        let mut time = started;
        loop {
            let id = run_id(time);
            let path = runs.join(&id);
            match fs::create_dir(&path) {
                Ok(()) => return Ok(RunFolder { id, path }),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    time += SignedDuration::from_millis(1)
                }
                Err(error) => return Err(StoreError::Write(path, error)),
            }
        }
    }

    /// Oldest first.
    pub fn runs(&self) -> Result<Vec<RunFolder>> {
        let folders = file::entries(&self.root.join("runs"))?
            .into_iter()
            .filter(|path| path.join("run.json").exists());
        Ok(folders
            .filter_map(|path| {
                Some(RunFolder {
                    id: path.file_name()?.to_str()?.into(),
                    path,
                })
            })
            .collect())
    }

    /// Moves a run here from the other side of the state folder.
    pub fn adopt(&self, folder: RunFolder) -> Result<RunFolder> {
        let path = self.root.join("runs").join(&folder.id);
        file::make_folders(&self.root.join("runs"))?;
        fs::rename(&folder.path, &path).map_err(|error| StoreError::Write(path.clone(), error))?;
        Ok(RunFolder { path, ..folder })
    }
}

/// From the newest of `runs` that visited the device this way.
pub fn latest_evidence<T: DeserializeOwned>(
    runs: &[RunFolder],
    device: &Name,
    via: Via,
) -> Result<Option<Evidence<T>>> {
    runs.iter()
        .rev()
        .find_map(|run| run.evidence(device, via).transpose())
        .transpose()
}

impl RunFolder {
    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn save_run(&self, run: &Run) -> Result<()> {
        file::write(&self.path.join("run.json"), run)
    }

    pub fn run(&self) -> Result<Run> {
        let path = self.path.join("run.json");
        file::read(&path)?.ok_or_else(|| StoreError::Read(path, "it is gone".into()))
    }

    pub fn save_report(&self, report: &Report) -> Result<()> {
        file::write(&self.path.join("report.json"), report)?;
        file::write(
            &self.path.join("verdict.json"),
            &SavedVerdict {
                schema: SCHEMA,
                verdict: report.verdict,
            },
        )
    }

    /// The verdict given at the time, if there was one.
    pub fn verdict(&self) -> Result<Option<Verdict>> {
        Ok(file::read::<SavedVerdict>(&self.path.join("verdict.json"))?.map(|saved| saved.verdict))
    }

    pub fn save_evidence<T: Serialize>(
        &self,
        device: &Name,
        via: Via,
        evidence: &Evidence<T>,
    ) -> Result<()> {
        file::write(&self.evidence_path(device, via), evidence)
    }

    /// What is left to do is only to wait for the disk, on any thread.
    pub fn prepare_evidence<T: Serialize>(
        &self,
        device: &Name,
        via: Via,
        evidence: &Evidence<T>,
    ) -> impl FnOnce() -> Result<()> + use<T> {
        file::prepare(self.evidence_path(device, via), evidence)
    }

    pub fn evidence<T: DeserializeOwned>(
        &self,
        device: &Name,
        via: Via,
    ) -> Result<Option<Evidence<T>>> {
        file::read(&self.evidence_path(device, via))
    }

    pub(super) fn evidence_path(&self, device: &Name, via: Via) -> PathBuf {
        self.path.join(format!("evidence/{device}.{via}.json"))
    }
}
