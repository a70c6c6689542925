//! Works through a run's devices in batches, because a large run's facts do not fit in memory.

use rayon::prelude::*;

use crate::checks::Observed;
use crate::config::device::Device;
use crate::run::Run;
use crate::store::{RunFolder, StoreError};

/// How many devices' facts are held at once.
pub const BATCH_SIZE: usize = 64;

/// Does `work` for each device on every core, and gives the results to `take` in the run's order.
pub fn for_each_device<'a, T: Send>(
    run: &'a Run,
    work: impl Fn(&Device) -> Result<T, StoreError> + Sync,
    mut take: impl FnMut(&'a Device, T),
) -> Result<(), StoreError> {
    for batch in run.devices.chunks(BATCH_SIZE) {
        let results: Vec<T> = batch.par_iter().map(&work).collect::<Result<_, _>>()?;
        for (device, result) in batch.iter().zip(results) {
            take(device, result);
        }
    }
    Ok(())
}

/// Gives `take` each device as the run's last preflight saw it. If the run's playbook has no
/// preflight, `take` is never called.
pub fn for_each_last_observed<'a>(
    run: &'a Run,
    folder: &RunFolder,
    mut take: impl FnMut(&'a Device, &Observed),
) -> Result<(), StoreError> {
    let Some(reading) = folder.readings(run).pop() else {
        return Ok(());
    };
    for_each_device(
        run,
        |device| reading.observe(run, device),
        |device, observed| take(device, &observed),
    )
}
