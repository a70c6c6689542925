//! Removes runs, beside other processes and so that a crash leaves no half of one.
//!
//! A run first gets a hidden name, which takes it out of every listing in one step. Its files are
//! deleted after that, or by the next prune if this one dies.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::file::{self, Result, StoreError};
use super::hold::Hold;
use super::runs::RunFolder;
use super::state::Store;
use crate::model::name::Name;

/// Begins the name of a run's folder while its files are being deleted.
const REMOVED_PREFIX: &str = ".pruned-";
/// How long to wait for other processes to finish going through the runs.
const READERS_DEADLINE: Duration = Duration::from_secs(60);

/// The runs, and whatever names one of them. A plan to prune holds while these stay the same.
#[derive(PartialEq)]
pub struct PruneBasis {
    runs: Vec<String>,
    tags: BTreeMap<Name, String>,
    runs_of_waivers: Vec<String>,
    runs_of_records: Vec<Vec<String>>,
}

/// How an attempt to remove runs ended. Unless it is `Done`, none was removed.
#[derive(PartialEq)]
pub enum Removal {
    Done,
    /// The basis has changed, or another process has opened one of the runs.
    Outdated,
    /// Another process is still going through the runs.
    Busy,
}

impl Store {
    /// What a plan that is made from now on rests on.
    pub fn prune_basis(&self) -> Result<PruneBasis> {
        let runs = self.list_runs(&Hold::default())?.into_iter();
        let waivers = self.waivers()?.into_iter();
        let signings = self.signings()?.into_iter();
        Ok(PruneBasis {
            runs: runs.map(|folder| folder.id).collect(),
            tags: self.tags()?,
            runs_of_waivers: waivers.map(|waiver| waiver.run).collect(),
            runs_of_records: signings.map(|signing| signing.runs).collect(),
        })
    }

    /// Takes these runs out of the state folder, in the order given, if `basis` still holds.
    /// [`Self::delete_removed_runs`] then frees their space.
    pub fn remove_runs(&self, ids: &[&str], basis: &PruneBasis) -> Result<Removal> {
        let runs = self.root.join("runs");
        let Some(_alone) = Hold::exclusive(&runs, READERS_DEADLINE) else {
            return Ok(Removal::Busy);
        };
        if self.prune_basis()? != *basis || ids.iter().any(|id| is_held(&runs.join(id))) {
            return Ok(Removal::Outdated);
        }
        for id in ids {
            let path = runs.join(id);
            let hidden = runs.join(format!("{REMOVED_PREFIX}{id}"));
            // A run may have been restored from a copy after a prune that died.
            file::ignore_missing(fs::remove_dir_all(&hidden), &hidden)?;
            fs::rename(&path, hidden).map_err(|error| StoreError::Write(path, error))?;
        }
        // After a power cut, no run may come back without some of its files.
        let synced = File::open(&runs).and_then(|folder| folder.sync_all());
        file::ignore_missing(synced, &runs)?;
        Ok(Removal::Done)
    }

    /// Deletes the files of every run that has been removed.
    pub fn delete_removed_runs(&self) -> Result<()> {
        for path in all_entries(&self.root.join("runs")) {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if name.starts_with(REMOVED_PREFIX) {
                file::ignore_missing(fs::remove_dir_all(&path), &path)?;
            }
        }
        Ok(())
    }
}

impl RunFolder {
    /// A copy that keeps only this run from being pruned, for a command that may work on it for long.
    pub fn held_alone(&self) -> Self {
        Self {
            hold: Hold::shared(&self.path),
            ..self.clone()
        }
    }

    /// Whether some command has been given this run, and has not ended.
    pub fn is_in_use(&self) -> bool {
        is_held(&self.path)
    }

    /// The length of all its files together. Whatever cannot be read counts as nothing.
    pub fn size(&self) -> u64 {
        size_below(&self.path)
    }
}

fn is_held(folder: &Path) -> bool {
    Hold::exclusive(folder, Duration::ZERO).is_none()
}

fn size_below(folder: &Path) -> u64 {
    let mut total = 0;
    for path in all_entries(folder) {
        total += match path.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => size_below(&path),
            Ok(metadata) => metadata.len(),
            Err(_) => 0,
        };
    }
    total
}

/// A folder's entries, hidden ones too.
fn all_entries(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}
