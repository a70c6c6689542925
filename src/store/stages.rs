//! The folders inside an acceptance run: one for the survey of its nodes, and one for each stage.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file::{self, Result};
use super::packed;
use super::runs::RunFolder;
use crate::checks::Observed;
use crate::config::device::Device;
use crate::config::playbook::{Stage, Test};
use crate::model::check::CheckId;
use crate::model::evidence::{BmcEvidence, Via};
use crate::model::name::Name;
use crate::model::text::sha256;
use crate::model::trial::{BmcWatch, Boots};
use crate::model::{SCHEMA, check_ids};
use crate::run::Run;

/// The checks whose probes make up the survey of the nodes before the first stage.
pub const SURVEY_CHECKS: &[CheckId] = &[
    check_ids::GPU_RESPONDS,
    check_ids::HOST_MOUNTS,
    check_ids::NETWORK_PORTS,
];
/// The checks whose evidence is read of each node before and after a stage's load.
pub const LOAD_ERROR_CHECKS: &[CheckId] = &[check_ids::GPU_ECC, check_ids::GPU_XID];

/// A device that a stage watched although it is not a target, and so is not in `run.json`.
#[derive(Debug, Serialize, Deserialize)]
struct UntargetedDevice {
    schema: u32,
    device: Device,
}

impl RunFolder {
    /// A folder inside this one.
    pub fn subfolder(&self, name: &str) -> Self {
        Self {
            id: self.id.clone(),
            path: self.path.join(name),
            hold: self.hold.clone(),
        }
    }

    /// Whether this is the folder of an acceptance run that has begun.
    pub fn has_stages(&self) -> bool {
        self.path.join("stages").exists()
    }

    /// The folder of the survey before the first stage.
    pub fn survey_folder(&self) -> Self {
        self.subfolder("stages/ready")
    }

    /// The folder of the survey that was made when the run was last resumed.
    pub fn resume_survey_folder(&self) -> Self {
        self.subfolder("resumed")
    }

    /// The folder of one stage.
    pub fn stage(&self, stage: &Stage) -> Self {
        self.stage_named(&stage.name)
    }

    pub(super) fn stage_named(&self, stage: &Name) -> Self {
        self.subfolder("stages").subfolder(stage.as_str())
    }

    /// The folder, inside this stage's, of each node's errors before the load.
    pub fn before_load(&self) -> Self {
        self.subfolder("before")
    }

    /// The folder, inside this stage's, of each node's errors after the load.
    pub fn after_load(&self) -> Self {
        self.subfolder("after")
    }

    /// The folder, inside this stage's, of the readings that a restart of their node made useless.
    pub fn before_restart(&self) -> Self {
        self.subfolder("before-restart")
    }

    /// The folder, inside this stage's, of the look at each node that was not seen to be free.
    pub fn not_free(&self) -> Self {
        self.subfolder("not-free")
    }

    /// The folders that hold a full reading of the devices, oldest first. An acceptance run has one
    /// for each preflight stage that has begun, and any other run is its own.
    pub fn readings(&self, run: &Run) -> Vec<Self> {
        let Some(acceptance) = &run.acceptance else {
            return vec![self.clone()];
        };
        let mut readings = Vec::new();
        for stage in &acceptance.playbook.stages {
            let folder = self.stage(stage);
            if stage.test == Test::Preflight && folder.path.exists() {
                readings.push(folder);
            }
        }
        readings
    }

    /// The facts that the survey found, for each device in the run's order.
    pub fn surveyed(&self, run: &Run) -> Result<Vec<Observed>> {
        self.survey_folder()
            .observe_all(&run.narrowed(SURVEY_CHECKS))
    }

    /// Saves what a device's BMC showed during this stage.
    pub fn save_watch(&self, device: &Name, watch: &BmcWatch) -> Result<()> {
        file::write(&self.watch_path(device), watch)
    }

    /// Adds `later` readings to those that are saved of a device's BMC in this stage.
    pub fn extend_watch(&self, device: &Name, later: BmcWatch) -> Result<()> {
        let mut watch = self.watch(device)?.unwrap_or_default();
        watch.samples.extend(later.samples);
        watch.kept.extend(later.kept);
        watch.went_blind |= later.went_blind;
        self.save_watch(device, &watch)
    }

    /// What a device's BMC showed during this stage, if that was saved.
    pub fn watch(&self, device: &Name) -> Result<Option<BmcWatch>> {
        file::read(&self.watch_path(device))
    }

    /// Every whole reading of a device's BMC that this run made itself, in a stage or outside one.
    pub fn bmc_readings(&self, run: &Run, device: &Name) -> Result<Vec<BmcEvidence>> {
        let mut readings = Vec::new();
        for folder in self.readings(run) {
            readings.extend(folder.evidence(device, Via::Bmc)?);
        }
        if let Some(acceptance) = &run.acceptance {
            for stage in &acceptance.playbook.stages {
                readings.extend(self.stage(stage).watch(device)?.unwrap_or_default().kept);
            }
        }
        readings.retain(|reading| reading.started >= run.started);
        Ok(readings)
    }

    /// Records that this stage watches a device that is not a target.
    pub fn save_untargeted(&self, device: &Device) -> Result<()> {
        let saved = UntargetedDevice {
            schema: SCHEMA,
            device: device.clone(),
        };
        file::write(
            &self.path.join(format!("untargeted/{}.json", device.name)),
            &saved,
        )
    }

    /// The devices that this stage watched although they are not targets.
    pub fn untargeted(&self) -> Result<Vec<Device>> {
        let saved: Vec<UntargetedDevice> = file::read_all(&self.path.join("untargeted"))?;
        Ok(saved.into_iter().map(|saved| saved.device).collect())
    }

    /// Saves a device's reboots in this stage.
    pub fn save_boots(&self, device: &Name, boots: &Boots) -> Result<()> {
        file::write(&self.boots_path(device), boots)
    }

    /// A device's reboots in this stage so far.
    pub fn boots(&self, device: &Name) -> Result<Boots> {
        let saved = file::read(&self.boots_path(device))?;
        Ok(saved.unwrap_or(Boots {
            schema: SCHEMA,
            boots: Vec::new(),
        }))
    }

    /// A digest of the evidence files of the stage with this name, or of all the run's evidence.
    /// It changes when the run gathers more there, and is the same in a signed record.
    pub fn evidence_digest(&self, stage: Option<&str>) -> Result<String> {
        let stages = self.path.join("stages");
        let mut listing = String::new();
        match stage {
            Some(name) => {
                // The name may come from someone else's record, so no path is built from it.
                for folder in file::entries(&stages)? {
                    if folder.file_name() == Some(name.as_ref()) {
                        list_hashes(&folder, &mut listing)?;
                    }
                }
            }
            None => {
                list_hashes(&self.path.join("evidence"), &mut listing)?;
                list_hashes(&stages, &mut listing)?;
            }
        }
        Ok(sha256(listing.as_bytes()))
    }

    fn watch_path(&self, device: &Name) -> PathBuf {
        self.path.join(format!("watch/{device}.json"))
    }

    fn boots_path(&self, device: &Name) -> PathBuf {
        self.path.join(format!("boots/{device}.json"))
    }
}

/// Appends a line with the hash and the name of each JSON file below `folder`. A packed file
/// counts as the file that it holds.
fn list_hashes(folder: &Path, listing: &mut String) -> Result<()> {
    for path in file::entries(folder)? {
        if path.is_dir() {
            list_hashes(&path, listing)?;
        } else if let Some(plain) = packed::stands_for(&path) {
            let bytes = packed::unpack(&path).map_err(|error| file::unreadable(&path, error))?;
            let name = plain.file_name().unwrap_or_default().display();
            listing.push_str(&format!("{}  {name}\n", sha256(&bytes)));
        } else if path
            .extension()
            .is_some_and(|extension| extension == "json")
        {
            let bytes = std::fs::read(&path).map_err(|error| file::cannot_read(&path, error))?;
            let name = path.file_name().unwrap_or_default().display();
            listing.push_str(&format!("{}  {name}\n", sha256(&bytes)));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_untargeted_device_can_be_read_back() {
        crate::round_trip::assert_round_trip(&UntargetedDevice {
            schema: SCHEMA,
            device: Device::bare("a-sw1".parse().unwrap(), "rack-a".parse().unwrap()),
        });
    }
}
