//! Finds the devices whose leak detectors were in alarm when a run last read them.

use std::collections::HashSet;

use rayon::prelude::*;

use crate::acceptance::watch::{JudgedReading, WatchScope};
use crate::config::device::Device;
use crate::model::finding::Status;
use crate::model::name::Name;
use crate::platform::Fitted;
use crate::run::Run;
use crate::store::{RunFolder, Store, StoreError};

/// What one run saw of a device's leak detectors.
pub enum Seen {
    Alarm,
    NoAlarm,
    /// It lists no detectors, and its platform never has any.
    NoneFitted,
    Nothing,
}

/// Those of `devices` in which a run found a leak, and which no later run has read without one.
///
/// An old run that is damaged shows nothing, and does not keep a new one from starting. One that
/// this user may not read does, because a colleague may have found a leak in it.
pub fn find(store: &Store, mut devices: Vec<&Device>) -> Result<HashSet<Name>, StoreError> {
    let mut leaking = HashSet::new();
    for folder in store.runs_newest_first()? {
        if devices.is_empty() {
            break;
        }
        let Some(run) = folder.run_unless_damaged()? else {
            continue;
        };
        let seen: Vec<Seen> = devices
            .par_iter()
            .map(|device| seen_in(&run, &folder, device))
            .collect::<Result<_, _>>()?;
        for (device, seen) in std::mem::take(&mut devices).into_iter().zip(seen) {
            match seen {
                Seen::Alarm => _ = leaking.insert(device.name.clone()),
                Seen::NoAlarm => {}
                Seen::Nothing | Seen::NoneFitted => devices.push(device),
            }
        }
    }
    Ok(leaking)
}

/// An alarm at any moment of the run counts, since a wet detector can dry off.
pub fn seen_in(run: &Run, folder: &RunFolder, device: &Device) -> Result<Seen, StoreError> {
    let device = run.device(&device.name).unwrap_or(device);
    let has_none_fitted = *run.baseline_or_empty(device).hardware.leak_detectors == Some(0);
    let platform = run.named_platform(device);
    let never_has_any = platform.is_some_and(|it| matches!(it.leak_detectors, Fitted::Never(_)));
    let mut seen = Seen::Nothing;
    let readings = match folder.bmc_readings(run, &device.name) {
        Err(denied @ StoreError::Denied(_)) => return Err(denied),
        unless_damaged => unless_damaged.unwrap_or_default(),
    };
    for evidence in readings {
        let reading = JudgedReading::new(run, device, &evidence, WatchScope::LeakDetectors);
        if reading.has_alarm {
            return Ok(Seen::Alarm);
        }
        match reading.leak_status() {
            Some(Status::Pass) => seen = Seen::NoAlarm,
            // Detectors that have vanished are not dry, unless the baseline expects none.
            Some(Status::Skipped) if has_none_fitted => seen = Seen::NoAlarm,
            Some(Status::Skipped) if never_has_any => seen = Seen::NoneFitted,
            _ => {}
        }
    }
    Ok(seen)
}
