//! Reads a device's saved evidence, and parses it into facts.

use rayon::prelude::*;
use serde::de::DeserializeOwned;

use super::file::Result;
use super::runs::RunFolder;
use crate::checks::Observed;
use crate::config::device::Device;
use crate::model::evidence::{Evidence, Failure, FailureKind, Via};
use crate::run::Run;

impl RunFolder {
    /// A device's facts, from the files alone. A live run is judged from its files too.
    pub fn observe(&self, run: &Run, device: &Device) -> Result<Observed> {
        let bmc = self.expected_evidence(run, device, Via::Bmc)?;
        let host = self.expected_evidence(run, device, Via::Ssh)?;
        Ok(Observed::new(
            run.bmc_subject(device),
            bmc.as_ref(),
            host.as_ref(),
        ))
    }

    /// The facts of every device, in the run's order.
    pub fn observe_all(&self, run: &Run) -> Result<Vec<Observed>> {
        run.devices
            .par_iter()
            .map(|device| self.observe(run, device))
            .collect()
    }

    /// None if the run was not to read the device this way. Evidence that should be there and is
    /// not reads as an interrupted visit, so that its checks are unknown.
    fn expected_evidence<T: DeserializeOwned>(
        &self,
        run: &Run,
        device: &Device,
        via: Via,
    ) -> Result<Option<Evidence<T>>> {
        if !run.selection.visits(device, via) {
            return Ok(None);
        }
        if let Some(evidence) = self.evidence(&device.name, via)? {
            return Ok(Some(evidence));
        }
        let failure = Failure::new(via.hop(), FailureKind::Interrupted, "no evidence was saved");
        Ok(Some(Evidence::failed(run.started, failure)))
    }
}
