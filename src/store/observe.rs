//! From a run's files to its facts and its verdict. A large run's facts do not fit in memory, so they come in batches.

use rayon::prelude::*;
use serde::de::DeserializeOwned;

use super::RunFolder;
use super::file::Result;
use crate::checks::{Judge, Observed};
use crate::config::device::Device;
use crate::model::evidence::{Evidence, Failure, FailureKind, Via};
use crate::model::finding::Report;
use crate::run::Run;

/// How many devices' facts are held at once.
pub const BATCH: usize = 256;

impl RunFolder {
    /// Each device's facts, from the files alone. Live runs are judged from here too.
    pub fn observe(&self, run: &Run, device: &Device) -> Result<Observed> {
        let (bmc, host) = (
            self.visit(run, device, Via::Bmc)?,
            self.visit(run, device, Via::Ssh)?,
        );
        Ok(Observed::new(
            run.subject(device),
            bmc.as_ref(),
            host.as_ref(),
        ))
    }

    pub fn observe_all(&self, run: &Run) -> Result<Vec<Observed>> {
        run.devices
            .par_iter()
            .map(|device| self.observe(run, device))
            .collect()
    }

    fn visit<T: DeserializeOwned>(
        &self,
        run: &Run,
        device: &Device,
        via: Via,
    ) -> Result<Option<Evidence<T>>> {
        if !run.selection.visits(device, via) {
            return Ok(None);
        }
        let unsaved = || Failure::new(via.hop(), FailureKind::Interrupted, "no evidence was saved");
        Ok(Some(self.evidence(&device.name, via)?.unwrap_or_else(
            || Evidence::failed(run.started, unsaved()),
        )))
    }
}

/// Judges it as a preflight, reading each device once, by `observe`.
pub fn judge_reading(
    run: &Run,
    observe: impl Fn(&Device) -> Result<Observed> + Sync,
) -> Result<Report> {
    let (mut judge, racks) = (Judge::new(run), Vec::from_iter(run.racks().into_values()));
    let largest = racks.iter().map(Vec::len).fold(1, usize::max);
    for racks in racks.chunks(BATCH.div_ceil(largest)) {
        let seen = racks.par_iter().map(|devices| {
            let observed: Vec<_> = devices
                .par_iter()
                .map(|device| observe(device))
                .collect::<Result<_>>()?;
            Ok(judge.look(devices.iter().copied().zip(&observed)))
        });
        seen.collect::<Result<Vec<_>>>()?
            .into_iter()
            .for_each(|rack| judge.add(rack));
    }
    Ok(judge.report())
}

/// Does `work` for the run's devices on every core, and hands the results over in the run's order.
pub fn in_order<'a, T: Send>(
    run: &'a Run,
    work: impl Fn(&Device) -> Result<T> + Sync,
    mut take: impl FnMut(&'a Device, T),
) -> Result<()> {
    for devices in run.devices.chunks(BATCH) {
        let results: Vec<T> = devices.par_iter().map(&work).collect::<Result<_>>()?;
        devices
            .iter()
            .zip(results)
            .for_each(|(device, result)| take(device, result));
    }
    Ok(())
}
