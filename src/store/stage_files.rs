//! Reads a stage's files for its [`StageRecord`], as the rules ask for them.

use std::sync::OnceLock;

use super::file::{Result, StoreError};
use super::runs::RunFolder;
use crate::acceptance::{Moment, StageFiles, StageRecord};
use crate::checks::Observed;
use crate::config::device::Device;
use crate::config::playbook::Stage;
use crate::model::evidence::{HostEvidence, Via};
use crate::model::name::Name;
use crate::model::trial::{Attempt, BmcWatch, Boot};
use crate::run::Run;

impl RunFolder {
    /// Gives `work` the record of one of this run's stages, and returns its result.
    ///
    /// If any file that it asked for could not be read, the result is that error. Whatever else
    /// `work` has changed must then be dropped.
    pub fn with_stage_record<T>(
        &self,
        run: &Run,
        stage: &Stage,
        work: impl FnOnce(&StageRecord<'_>) -> T,
    ) -> Result<T> {
        let attempts = self.stage(stage).attempts_to_hold(stage)?;
        self.with_record_of(run, stage, &attempts, work)
    }

    /// As [`Self::with_stage_record`], for a caller that holds the stage's attempts already.
    pub fn with_record_of<T>(
        &self,
        run: &Run,
        stage: &Stage,
        attempts: &[Attempt],
        work: impl FnOnce(&StageRecord<'_>) -> T,
    ) -> Result<T> {
        let first_error = OnceLock::new();
        let saved = SavedStage {
            run,
            run_folder: self,
            folder: self.stage(stage),
            first_error: &first_error,
        };
        let has_begun = saved.folder.path.exists();
        let files = has_begun.then_some(&saved as &dyn StageFiles);
        let result = work(&StageRecord::new(attempts, files));
        match first_error.into_inner() {
            Some(error) => Err(error),
            None => Ok(result),
        }
    }
}

struct SavedStage<'a> {
    run: &'a Run,
    run_folder: &'a RunFolder,
    /// The stage's own folder.
    folder: RunFolder,
    first_error: &'a OnceLock<StoreError>,
}

impl SavedStage<'_> {
    /// The value that was read, or None after remembering why it was not.
    fn unless_failed<T>(&self, read: Result<T>) -> Option<T> {
        read.map_err(|error| self.first_error.set(error)).ok()
    }
}

impl StageFiles for SavedStage<'_> {
    fn attempt(&self, number: usize) -> Option<Attempt> {
        self.unless_failed(self.folder.attempt(number))
    }

    fn preflight(&self, device: &Device) -> Option<Observed> {
        self.unless_failed(self.folder.observe(self.run, device))
    }

    fn host(&self, moment: Moment, device: &Device) -> Option<Observed> {
        let folder = match moment {
            Moment::NotFree => self.folder.not_free(),
            Moment::BeforeLoad => self.folder.before_load(),
            Moment::BeforeRestart => self.folder.before_restart(),
            Moment::AfterLoad => self.folder.after_load(),
        };
        let evidence: HostEvidence =
            self.unless_failed(folder.evidence(&device.name, Via::Ssh))??;
        let subject = self.run.bmc_subject(device);
        Some(Observed::new(subject, None, Some(&evidence)))
    }

    fn watch(&self, device: &Name) -> Option<BmcWatch> {
        self.unless_failed(self.folder.watch(device))?
    }

    fn untargeted(&self) -> Vec<Device> {
        let devices = self.unless_failed(self.folder.untargeted());
        devices.unwrap_or_default()
    }

    fn boots(&self, device: &Name) -> Vec<Boot> {
        let saved = self.unless_failed(self.folder.boots(device));
        saved.map_or(Vec::new(), |saved| saved.boots)
    }

    fn of_stage(&self, stage: &Name) -> Box<dyn StageFiles + '_> {
        Box::new(Self {
            folder: self.run_folder.stage_named(stage),
            ..*self
        })
    }
}
