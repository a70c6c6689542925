//! Watches one BMC while its rack is under load, and halts the rack's load for a leak.

use std::time::{Duration, Instant};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{debug, instrument};

use super::halt::Halt;
use super::reading_filter::ReadingFilter;
use crate::acceptance::watch::{self, JudgedReading, ProblemKey, WatchScope};
use crate::acceptance::watch_list::{Silence, presume_detectors};
use crate::config::access::BmcAccess;
use crate::config::device::Device;
use crate::engine::bmc;
use crate::engine::shared::Engine;
use crate::model::event::Event;
use crate::model::evidence::BmcEvidence;
use crate::model::finding::Status;
use crate::model::name::Name;
use crate::model::trial::{BmcWatch, JobEnd};
use crate::run::Run;
use crate::store::{RunFolder, StoreError};

const PAUSE: Duration = Duration::from_secs(30);
/// The simulator's shorter pause is at least this many times as long as a reading takes, so that
/// the watch does not take the processor from the load.
const LEAST_PAUSE_FACTOR: u32 = 10;
/// The pause after a reading that missed the leak detectors.
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// The load is stopped when the leak detectors cannot be read this many times in a row.
const MOST_MISSES: usize = 3;
/// While nothing changes, the watch is saved once in this many readings.
const SAVE_EVERY: usize = 10;

/// The stage during which BMCs are watched.
#[derive(Clone, Copy)]
pub struct WatchedStage<'a> {
    pub engine: &'a Engine,
    pub run: &'a Run,
    /// The stage's own folder.
    pub folder: &'a RunFolder,
    pub scope: WatchScope,
}

/// Whether a reading may wait for others.
#[derive(Clone, Copy)]
enum Urgency {
    /// The rack is under load, so nothing may delay the news of a leak.
    Now,
    /// Before and after a load, every BMC is due at the same moment.
    InTurn,
}

/// What one stage's watch on a BMC passes on to the next.
pub struct BmcMemory {
    /// Whether it has leak detectors that must stay readable. None until something has shown that.
    has_detectors: Option<bool>,
    last_read: Instant,
    /// How long that reading took.
    took: Duration,
    /// That reading, if it showed every detector dry. While it is recent, it serves as the look
    /// before the next stage, which saves a short stage half of its readings.
    dry_reading: Option<BmcEvidence>,
}

impl BmcMemory {
    /// The memory of a BMC that has not been read yet.
    pub fn new(has_detectors: Option<bool>) -> Self {
        Self {
            has_detectors,
            last_read: Instant::now(),
            took: Duration::ZERO,
            dry_reading: None,
        }
    }
}

/// The watch on one device's BMC during one stage.
pub struct BmcWatcher<'a> {
    stage: WatchedStage<'a>,
    device: &'a Device,
    /// None if bringup has no address or no password for the BMC.
    access: Option<&'a BmcAccess>,
    is_target: bool,
    /// Stops the load on the device's rack.
    halt: &'a Halt,
    /// What has been read since the watch was last saved. A day's readings of every BMC would not
    /// fit in memory, so the rest is only in the file.
    unsaved: BmcWatch,
    /// How many readings have been kept whole, saved or not.
    kept: usize,
    /// Whether the saved watch had stopped the load before this process carried it on.
    had_stopped_load: bool,
    memory: BmcMemory,
    filter: ReadingFilter<ProblemKey>,
    /// How many readings in a row have missed the leak detectors.
    misses: usize,
}

impl<'a> BmcWatcher<'a> {
    /// Carries on from the watch that the stage's folder has for the device, if it has one.
    pub fn new(
        stage: WatchedStage<'a>,
        device: &'a Device,
        access: Option<&'a BmcAccess>,
        halt: &'a Halt,
        memory: BmcMemory,
    ) -> Result<Self, StoreError> {
        let is_target = stage.run.has_target(&device.name);
        if !is_target {
            stage.folder.save_untargeted(device)?;
        }
        let saved = stage.folder.watch(&device.name)?.unwrap_or_default();
        Ok(Self {
            stage,
            device,
            access,
            is_target,
            halt,
            unsaved: BmcWatch::default(),
            kept: saved.kept.len(),
            had_stopped_load: watch::has_stopped_load(stage.run, device, &saved),
            memory,
            filter: ReadingFilter::default(),
            misses: 0,
        })
    }

    pub fn into_memory(self) -> (Name, BmcMemory) {
        (self.device.name.clone(), self.memory)
    }

    /// Reads the leak detectors, and halts the rack if they are in alarm or have gone silent.
    #[instrument(name = "watch", skip_all, fields(device = %self.device.name))]
    pub async fn check_before_load(&mut self) -> Result<(), StoreError> {
        if self.had_stopped_load {
            self.stop_load("stopped the load before the run was interrupted")?;
        }
        if !self.has_something_to_watch() {
            return Ok(());
        }
        let is_recent = self.memory.last_read.elapsed() < PAUSE;
        match self.memory.dry_reading.take() {
            Some(evidence) if is_recent && self.scope() == WatchScope::LeakDetectors => {
                self.act_on(evidence)
            }
            _ => self.read_until_settled(Urgency::InTurn).await,
        }
    }

    /// The device, and whether it has leak detectors, if that is known.
    pub fn knowledge(&self) -> Option<(&'a Device, bool)> {
        Some((self.device, self.memory.has_detectors?))
    }

    /// Ends the check before the load, for a BMC that could not be read. It halts the rack if the
    /// device has leak detectors, or if the `known` devices do not rule that out.
    pub fn stop_if_blind(&mut self, known: &[(&Device, bool)]) -> Result<(), StoreError> {
        let silence = match self.access {
            None => Silence::NotAsked,
            Some(_) if self.misses >= MOST_MISSES => Silence::NoAnswer,
            Some(_) => return Ok(()),
        };
        let has_detectors = match self.memory.has_detectors {
            Some(true) => true,
            None if self.is_target => presume_detectors(self.device, silence, known),
            Some(false) | None => return Ok(()),
        };
        self.memory.has_detectors = Some(has_detectors);
        if has_detectors {
            self.unsaved.went_blind = true;
            self.stop_load("may have leak detectors, and they cannot be read")
        } else if self.device.bmc.is_some() {
            // The report names the device if it finds a watch with no good reading.
            self.save()
        } else {
            Ok(())
        }
    }

    /// Reads the BMC every so often until the load has ended, and once more after that.
    #[instrument(name = "watch", skip_all, fields(device = %self.device.name))]
    pub async fn watch_until(&mut self, load_ended: &CancellationToken) -> Result<(), StoreError> {
        if !self.has_something_to_watch() {
            return Ok(());
        }
        let mut has_load_ended = false;
        while !has_load_ended {
            let pause = self.pause().saturating_sub(self.memory.last_read.elapsed());
            load_ended.run_until_cancelled(sleep(pause)).await;
            if self.stage.engine.stop.is_cancelled() {
                break;
            }
            has_load_ended = load_ended.is_cancelled();
            let urgency = if has_load_ended {
                Urgency::InTurn
            } else {
                Urgency::Now
            };
            self.read_until_settled(urgency).await?;
        }
        self.save()
    }

    fn scope(&self) -> WatchScope {
        if self.is_target {
            self.stage.scope
        } else {
            WatchScope::LeakDetectors
        }
    }

    fn has_something_to_watch(&self) -> bool {
        let may_have_detectors = self.memory.has_detectors != Some(false);
        self.access.is_some() && (may_have_detectors || self.scope() == WatchScope::Environment)
    }

    fn pause(&self) -> Duration {
        let least = (self.memory.took * LEAST_PAUSE_FACTOR).min(PAUSE);
        self.stage.engine.paced(PAUSE).max(least)
    }

    /// Reads the BMC until its leak detectors have been read, or have stayed unreadable.
    async fn read_until_settled(&mut self, urgency: Urgency) -> Result<(), StoreError> {
        let engine = self.stage.engine;
        self.read_once(urgency).await?;
        while (1..MOST_MISSES).contains(&self.misses) && !engine.stop.is_cancelled() {
            sleep(engine.paced(RETRY_PAUSE)).await;
            self.read_once(urgency).await?;
        }
        Ok(())
    }

    async fn read_once(&mut self, urgency: Urgency) -> Result<(), StoreError> {
        let WatchedStage { engine, run, .. } = self.stage;
        let Some(access) = self.access else {
            return Ok(());
        };
        let mut turn = match urgency {
            Urgency::Now => None,
            Urgency::InTurn => Some(engine.turns.take().await),
        };
        if engine.stop.is_cancelled() {
            return Ok(());
        }
        let began = Instant::now();
        let subject = self.scope().subject(run, self.device);
        let evidence = bmc::visit(engine, turn.as_mut(), self.device, access, subject).await;
        // A reading that was interrupted says nothing about the detectors.
        if engine.stop.is_cancelled() {
            return Ok(());
        }
        self.memory.last_read = Instant::now();
        self.memory.took = began.elapsed();
        self.act_on(evidence)
    }

    /// Records a reading, and stops the load if the reading calls for that.
    fn act_on(&mut self, evidence: BmcEvidence) -> Result<(), StoreError> {
        let reading = JudgedReading::new(self.stage.run, self.device, &evidence, self.scope());
        let leak_status = reading.leak_status();
        let is_leaking = leak_status == Some(Status::Fail);

        let is_kept = self.filter.keeps(reading.problems(), is_leaking, self.kept);
        if is_kept {
            self.kept += 1;
            self.unsaved.kept.push(evidence.clone());
        }
        self.count_misses(&reading);
        self.unsaved.samples.push(reading.sample);
        // A soak's readings are too large to hold for every BMC.
        let is_small = self.scope() == WatchScope::LeakDetectors;
        self.memory.dry_reading =
            (is_small && leak_status == Some(Status::Pass)).then_some(evidence);
        debug!(leaks = ?leak_status, misses = self.misses, is_kept, "read the BMC");

        if is_leaking {
            self.stop_load("has a leak detector in alarm")
        } else if self.misses >= MOST_MISSES && self.memory.has_detectors == Some(true) {
            self.unsaved.went_blind = true;
            self.stop_load("has leak detectors that cannot be read")
        } else if is_kept || self.unsaved.samples.len() >= SAVE_EVERY {
            self.save()
        } else {
            Ok(())
        }
    }

    fn count_misses(&mut self, reading: &JudgedReading) {
        let leak_status = reading.leak_status();
        if self.memory.has_detectors.is_none() {
            self.memory.has_detectors = match leak_status {
                Some(Status::Unknown) => {
                    (self.is_target && reading.lists_detectors).then_some(true)
                }
                status => Some(status != Some(Status::Skipped)),
            };
        }
        // Detectors that vanish from the BMC's list are as unreadable as those that give an error.
        let is_unread = matches!(leak_status, Some(Status::Unknown | Status::Skipped));
        if is_unread && self.memory.has_detectors.unwrap_or(self.is_target) {
            self.misses += 1;
        } else {
            self.misses = 0;
        }
    }

    /// Halts the rack's load. `why` is what the user is told about the device.
    fn stop_load(&mut self, why: &str) -> Result<(), StoreError> {
        let Device { name, rack, .. } = self.device;
        if self.halt.trigger(JobEnd::Leak(name.clone())) {
            debug!(%rack, why, "stopping the rack's load");
            let note = format!("{name} {why}. Stopping the load on {rack}.");
            self.stage.engine.emit(Event::Note(note));
        }
        self.save()
    }

    /// Saves the watch. A failure stops the run, since nothing may go on that cannot be recorded.
    fn save(&mut self) -> Result<(), StoreError> {
        let WatchedStage { engine, folder, .. } = self.stage;
        folder
            .extend_watch(&self.device.name, std::mem::take(&mut self.unsaved))
            .inspect_err(|_| engine.stop.cancel())
    }
}
