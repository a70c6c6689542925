//! Watches one BMC while its rack is under load, and halts the rack's load for a leak.

use std::time::Duration;

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{debug, instrument};

use super::halt::Halt;
use crate::acceptance::watch::{self, JudgedReading, ProblemKey};
use crate::config::device::Device;
use crate::engine::bmc;
use crate::engine::shared::Engine;
use crate::model::event::Event;
use crate::model::evidence::BmcEvidence;
use crate::model::finding::Status;
use crate::model::trial::{BmcWatch, JobEnd};
use crate::platform::Fitted;
use crate::run::Run;
use crate::store::{RunFolder, StoreError};

const PAUSE: Duration = Duration::from_secs(30);
/// The pause after a reading that missed the leak detectors.
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// The load is stopped when the leak detectors cannot be read this many times in a row.
const MOST_MISSES: usize = 3;
/// How many readings are kept whole. One that stops the load for a leak is kept in any case.
const MOST_KEPT: usize = 40;
/// While nothing changes, the watch is saved once in this many readings.
const SAVE_EVERY: usize = 10;

/// The watch on one device's BMC during a soak.
pub struct BmcWatcher<'a> {
    engine: &'a Engine,
    run: &'a Run,
    device: &'a Device,
    /// Stops the load on the device's rack.
    halt: &'a Halt,
    /// The stage's own folder.
    folder: &'a RunFolder,
    watch: BmcWatch,
    /// The problems of the last reading, if this process has made one.
    last_problems: Option<Vec<ProblemKey>>,
    /// How many readings in a row have missed the leak detectors.
    misses: usize,
    /// None until the baseline, the platform or the BMC has said.
    has_detectors: Option<bool>,
}

impl<'a> BmcWatcher<'a> {
    /// Carries on from the watch that `folder` has for the device, if it has one.
    pub fn new(
        engine: &'a Engine,
        run: &'a Run,
        device: &'a Device,
        halt: &'a Halt,
        folder: &'a RunFolder,
    ) -> Result<Self, StoreError> {
        Ok(Self {
            engine,
            run,
            device,
            halt,
            folder,
            watch: folder.watch(&device.name)?.unwrap_or_default(),
            last_problems: None,
            misses: 0,
            has_detectors: expects_detectors(run, device),
        })
    }

    /// Reads the BMC until its leak detectors have been read, or have stayed unreadable.
    #[instrument(name = "watch", skip_all, fields(device = %self.device.name))]
    pub async fn check_before_load(&mut self) -> Result<(), StoreError> {
        if self.device.bmc.is_none() {
            self.watch.went_blind = self.has_detectors == Some(true);
            if self.watch.went_blind {
                self.stop_load("has leak detectors, and no BMC address")?;
            }
            return Ok(());
        }
        self.read_once().await?;
        while self.is_retrying() && !self.engine.stop.is_cancelled() {
            sleep(self.engine.paced(RETRY_PAUSE)).await;
            self.read_once().await?;
        }
        Ok(())
    }

    /// Reads the BMC every so often until the load has ended, and once more after that.
    #[instrument(name = "watch", skip_all, fields(device = %self.device.name))]
    pub async fn watch_until(&mut self, load_ended: &CancellationToken) -> Result<(), StoreError> {
        if self.device.bmc.is_none() {
            return Ok(());
        }
        while !load_ended.is_cancelled() {
            let pause = if self.is_retrying() {
                RETRY_PAUSE
            } else {
                PAUSE
            };
            load_ended
                .run_until_cancelled(sleep(self.engine.paced(pause)))
                .await;
            self.read_once().await?;
        }
        self.save()
    }

    /// Whether the leak detectors were missed, but not yet so often that the load is stopped.
    fn is_retrying(&self) -> bool {
        (1..MOST_MISSES).contains(&self.misses)
    }

    async fn read_once(&mut self) -> Result<(), StoreError> {
        let Some(access) = &self.device.bmc else {
            return Ok(());
        };
        if self.engine.stop.is_cancelled() {
            return Ok(());
        }
        let subject = watch::subject(self.run, self.device);
        let evidence = bmc::visit(self.engine, None, self.device, access, subject).await;
        // A reading that was interrupted says nothing about the detectors.
        if self.engine.stop.is_cancelled() {
            return Ok(());
        }
        self.act_on(evidence)
    }

    /// Records a reading, and stops the load if the reading calls for that.
    fn act_on(&mut self, evidence: BmcEvidence) -> Result<(), StoreError> {
        let reading = JudgedReading::new(self.run, self.device, &evidence);
        let leak_status = reading.leak_status();
        let is_leaking = leak_status == Some(Status::Fail);

        let problems = Some(reading.problems());
        let will_stop_load = is_leaking && !self.halt.is_triggered();
        let has_room = self.watch.kept.len() < MOST_KEPT;
        let is_kept = problems != self.last_problems && (has_room || will_stop_load);
        self.last_problems = problems;
        self.watch.samples.push(reading.sample);
        if is_kept {
            self.watch.kept.push(evidence);
        }
        self.count_misses(leak_status);
        debug!(leaks = ?leak_status, misses = self.misses, is_kept, "read the BMC");

        if is_leaking {
            self.stop_load("has a leak detector in alarm")
        } else if self.misses == MOST_MISSES {
            self.watch.went_blind = true;
            self.stop_load("has leak detectors that cannot be read")
        } else if is_kept || self.watch.samples.len().is_multiple_of(SAVE_EVERY) {
            self.save()
        } else {
            Ok(())
        }
    }

    fn count_misses(&mut self, leak_status: Option<Status>) {
        if self.has_detectors.is_none() && leak_status != Some(Status::Unknown) {
            self.has_detectors = Some(leak_status != Some(Status::Skipped));
        }
        // Detectors that vanish from the BMC's list are as unreadable as those that give an error.
        let is_unread = matches!(leak_status, Some(Status::Unknown | Status::Skipped));
        if is_unread && self.has_detectors != Some(false) {
            self.misses += 1;
        } else {
            self.misses = 0;
        }
    }

    /// Halts the rack's load. `why` is what the user is told about the device.
    fn stop_load(&self, why: &str) -> Result<(), StoreError> {
        let Device { name, rack, .. } = self.device;
        if self.halt.trigger(JobEnd::Leak(name.clone())) {
            debug!(%rack, why, "stopping the rack's load");
            self.engine.emit(Event::Note(format!(
                "{name} {why}. Stopping the load on {rack}."
            )));
        }
        self.save()
    }

    /// Saves the watch. A failure stops the run, since nothing may go on that cannot be recorded.
    fn save(&self) -> Result<(), StoreError> {
        self.folder
            .save_watch(&self.device.name, &self.watch)
            .inspect_err(|_| self.engine.stop.cancel())
    }
}

/// Whether a device should have leak detectors, by its baseline or else by its platform.
fn expects_detectors(run: &Run, device: &Device) -> Option<bool> {
    if let Some(baseline) = run.baseline(device)
        && let Some(count) = *baseline.hardware.leak_detectors
    {
        return Some(count > 0);
    }
    match run.bmc_subject(device).platform?.leak_detectors {
        Fitted::Count(_) => Some(true),
        Fitted::Never(_) => Some(false),
        Fitted::Varies => None,
    }
}
