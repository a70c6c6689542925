//! Watches one BMC while its rack is under load, and halts the rack's load for a leak.
//!
//! A CDU is watched in the same way. It halts every rack that it serves, for a loss of flow too.

use std::time::{Duration, Instant};

use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{debug, instrument};

use super::halt::Halt;
use super::reading_filter::ReadingFilter;
use crate::acceptance::equipment_watch::saved_reason_to_stop;
use crate::acceptance::watch::{JudgedReading, ProblemKey, WatchScope};
use crate::acceptance::watch_list::{Silence, presume_detectors};
use crate::config::device::Device;
use crate::engine::controller;
use crate::engine::shared::Engine;
use crate::model::event::Event;
use crate::model::evidence::{BmcEvidence, Via};
use crate::model::finding::Status;
use crate::model::name::{Name, Role};
use crate::model::text::list;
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
    /// Whether it is a CDU that has shown its flow, and so must go on showing it.
    has_shown_flow: bool,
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
            has_shown_flow: false,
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
    /// False if bringup has no address or no password for the BMC.
    can_be_read: bool,
    is_target: bool,
    /// The racks under load that depend on the device, each with what stops its load.
    halts: Vec<(&'a Name, &'a Halt)>,
    /// What has been read since the watch was last saved. A day's readings of every BMC would not
    /// fit in memory, so the rest is only in the file.
    unsaved: BmcWatch,
    /// How many readings have been kept whole, saved or not.
    kept: usize,
    /// Why the saved watch had stopped the load before this process carried it on, if it had.
    earlier_stop: Option<JobEnd>,
    memory: BmcMemory,
    filter: ReadingFilter<ProblemKey>,
    /// How many readings in a row have missed the leak detectors, or a CDU's flow.
    misses: usize,
}

impl<'a> BmcWatcher<'a> {
    /// Carries on from the watch that the stage's folder has for the device, if it has one.
    pub fn new(
        stage: WatchedStage<'a>,
        device: &'a Device,
        can_be_read: bool,
        halts: Vec<(&'a Name, &'a Halt)>,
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
            can_be_read,
            is_target,
            halts,
            unsaved: BmcWatch::default(),
            kept: saved.kept.len(),
            earlier_stop: saved_reason_to_stop(stage.run, device, &saved),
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
        if let Some(reason) = self.earlier_stop.take() {
            self.stop_load(reason, "stopped the load before the run was interrupted")?;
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
        let silence = if !self.can_be_read {
            Silence::NotAsked
        } else if self.misses >= MOST_MISSES {
            Silence::NoAnswer
        } else {
            return Ok(());
        };
        if self.is_cdu() {
            // One that was asked has stopped the load already.
            self.unsaved.went_blind = true;
            return self.stop_load(self.for_its_flow(), "cannot be read");
        }
        if self.device.role == Role::Pdu {
            // The report tells of it if it finds a watch with no reading.
            return self.save();
        }
        let has_detectors = match self.memory.has_detectors {
            Some(true) => true,
            None if self.is_target => presume_detectors(self.device, silence, known),
            Some(false) | None => return Ok(()),
        };
        self.memory.has_detectors = Some(has_detectors);
        if has_detectors {
            self.unsaved.went_blind = true;
            self.stop_load(
                self.for_a_leak(),
                "may have leak detectors, and they cannot be read",
            )
        } else if self.device.has(Via::Bmc) {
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
        if self.is_target || self.device.role.is_facility_equipment() {
            self.stage.scope
        } else {
            WatchScope::LeakDetectors
        }
    }

    fn is_cdu(&self) -> bool {
        self.device.role == Role::Cdu
    }

    fn for_a_leak(&self) -> JobEnd {
        JobEnd::Leak(self.device.name.clone())
    }

    fn for_its_flow(&self) -> JobEnd {
        JobEnd::NoFlow(self.device.name.clone())
    }

    fn has_something_to_watch(&self) -> bool {
        let may_stop_load = self.memory.has_detectors != Some(false) || self.is_cdu();
        self.can_be_read && (may_stop_load || self.scope() == WatchScope::Environment)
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
        let mut turn = match urgency {
            Urgency::Now => None,
            Urgency::InTurn => Some(engine.turns.take().await),
        };
        if engine.stop.is_cancelled() {
            return Ok(());
        }
        let began = Instant::now();
        let subject = self.scope().subject(run, self.device);
        let visit = controller::visit(engine, turn.as_mut(), self.device, subject);
        let Some(evidence) = visit.await else {
            return Ok(());
        };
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
        let loss_of_flow = reading.loss_of_flow();
        let is_flow_unread = reading.flow_status() == Some(Status::Unknown);

        let is_alarming = is_leaking || loss_of_flow.is_some();
        let is_kept = self
            .filter
            .keeps(reading.problems(), is_alarming, self.kept);
        if is_kept {
            self.kept += 1;
            self.unsaved.kept.push(evidence.clone());
        }
        self.count_misses(&reading);
        self.unsaved.samples.push(reading.sample);
        // A soak's readings are too large to hold for every BMC.
        let is_small = self.scope() == WatchScope::LeakDetectors;
        let is_dry = leak_status == Some(Status::Pass) && !is_alarming && self.misses == 0;
        self.memory.dry_reading = (is_small && is_dry).then_some(evidence);
        debug!(leaks = ?leak_status, misses = self.misses, is_kept, "read the BMC");

        let must_be_seen = self.memory.has_detectors == Some(true) || self.is_cdu();
        if is_leaking {
            self.stop_load(self.for_a_leak(), "has a leak detector in alarm")
        } else if let Some(how) = loss_of_flow {
            self.stop_load(self.for_its_flow(), &format!("has lost its flow: {how}"))
        } else if self.misses >= MOST_MISSES && must_be_seen {
            self.unsaved.went_blind = true;
            if is_flow_unread {
                self.stop_load(self.for_its_flow(), "does not show its flow")
            } else if self.is_cdu() {
                self.stop_load(self.for_a_leak(), "cannot be read in full")
            } else {
                self.stop_load(self.for_a_leak(), "has leak detectors that cannot be read")
            }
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
        let is_missed = if self.is_cdu() {
            self.memory.has_shown_flow |= reading.flow_status() == Some(Status::Pass);
            let has_detectors = self.memory.has_detectors == Some(true);
            is_lost_to_sight(leak_status, has_detectors)
                || is_lost_to_sight(reading.flow_status(), self.memory.has_shown_flow)
        } else {
            is_unread && self.memory.has_detectors.unwrap_or(self.is_target)
        };
        if is_missed {
            self.misses += 1;
        } else {
            self.misses = 0;
        }
    }

    /// Halts the load on the device's racks. `why` is what the user is told about the device.
    fn stop_load(&mut self, reason: JobEnd, why: &str) -> Result<(), StoreError> {
        let mut halted = Vec::new();
        for (rack, halt) in &self.halts {
            if halt.trigger(reason.clone()) {
                halted.push(rack);
            }
        }
        if !halted.is_empty() {
            let racks = list(halted);
            debug!(racks, ?why, "stopping the load");
            let note = format!("{} {why}. Stopping the load on {racks}.", self.device.name);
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

/// Whether a check of a CDU could not be made, or no longer applies although it `is_expected` to.
fn is_lost_to_sight(status: Option<Status>, is_expected: bool) -> bool {
    status == Some(Status::Unknown) || (is_expected && status == Some(Status::Skipped))
}
