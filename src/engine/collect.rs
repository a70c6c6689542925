//! Reads a run's devices, many at once, and saves each one's evidence as soon as it is complete.

use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use serde::de::IgnoredAny;
use tokio::task::JoinSet;
use tracing::{Instrument, debug, info_span};

use super::controller;
use super::host::{self, Lanes};
use super::shared::Engine;
use super::turns::Turn;
use crate::config::device::Device;
use crate::facts::host::{Probe, counters};
use crate::model::event::Event;
use crate::model::evidence::{Evidence, Failure, FailureKind, Via};
use crate::model::name::Role;
use crate::run::Run;
use crate::store::{RunFolder, StoreError};

/// The probes of a host's boot id and error counters. No check judges these by themselves. They are
/// there for a later reading to be compared with.
pub static COUNTER_PROBES: &[&Probe] = &[&counters::BOOT, &counters::PORTS, &counters::NVLINK];

/// One reading of a run's devices: what to read, and where to save it.
pub struct Collection {
    /// Gives the devices, and the checks whose evidence is needed.
    pub run: Run,
    pub folder: RunFolder,
    /// Probes to run on compute hosts, beside those that the run's checks need.
    pub probes: &'static [&'static Probe],
    /// Commands to run on compute hosts, each with its name.
    pub commands: Vec<(&'static str, String)>,
}

/// A visit to make to one of the run's devices.
struct PendingVisit {
    /// The device's index in the run.
    device: usize,
    via: Via,
}

/// What is remembered of a visit once its evidence is saved.
struct VisitSummary {
    is_simulated: bool,
    failure: Option<Failure>,
}

impl Collection {
    /// Reads what the run's checks need and, unless only a few were chosen, the error counters.
    pub fn new(run: Run, folder: RunFolder) -> Self {
        let probes = if run.selection.is_narrow() {
            &[]
        } else {
            COUNTER_PROBES
        };
        Self {
            run,
            folder,
            probes,
            commands: Vec::new(),
        }
    }

    /// The visits whose evidence the folder lacks, or that were interrupted.
    fn remaining_visits(&self) -> Result<Vec<PendingVisit>, StoreError> {
        let mut visits = Vec::new();
        for (index, device) in self.run.devices.iter().enumerate() {
            for via in Via::BOTH {
                if self.run.selection.visits(device, via) && !self.has_evidence(device, via)? {
                    visits.push(PendingVisit { device: index, via });
                }
            }
        }
        Ok(visits)
    }

    fn has_evidence(&self, device: &Device, via: Via) -> Result<bool, StoreError> {
        let Some(saved) = self.folder.evidence::<IgnoredAny>(&device.name, via)? else {
            return Ok(false);
        };
        Ok(saved
            .failure
            .is_none_or(|failure| failure.kind != FailureKind::Interrupted))
    }

    /// Everything to run on one device's host.
    fn lanes(&self, device: &Device) -> Lanes<'_> {
        let selection = &self.run.selection;
        let probes = probes_of(&self.run, device, self.probes);
        let mut commands: &[(&str, String)] = &[];
        if device.role == Role::Compute {
            commands = &self.commands;
        }
        let mut lanes = host::lanes(&probes, commands);
        if selection.runs_commands(device.role)
            && let Some(baseline) = self.run.baseline(device)
        {
            for (name, command) in &baseline.commands {
                host::add_command(&mut lanes, name, &command.run);
            }
        }
        lanes
    }

    async fn save<T: Serialize + Send + 'static>(
        &self,
        device: &Device,
        via: Via,
        mut evidence: Evidence<T>,
    ) -> Result<VisitSummary, StoreError> {
        let purpose = self.run.purpose;
        let write = self
            .folder
            .prepare_evidence(purpose, &device.name, via, &evidence);
        let summary = VisitSummary {
            is_simulated: evidence.simulated,
            failure: evidence.failure.take(),
        };
        // The records are freed now, while they are still in this core's cache.
        drop(evidence);
        match tokio::task::spawn_blocking(write).await {
            Ok(written) => written.map(|()| summary),
            Err(panic) => Err(StoreError::Write(self.folder.path().into(), panic.into())),
        }
    }
}

/// The probes that the run's checks need on a device's host, and on a compute host `extra` too.
pub(super) fn probes_of(
    run: &Run,
    device: &Device,
    extra: &[&'static Probe],
) -> Vec<&'static Probe> {
    let mut probes = run.selection.probes(device.role);
    if device.role == Role::Compute {
        probes.extend(extra);
    }
    probes
}

impl Engine {
    /// Makes the visits whose evidence the folder lacks, so calling it again resumes a reading.
    ///
    /// Returns whether any device said that it is simulated.
    pub async fn collect(self: &Arc<Self>, collection: Collection) -> Result<bool, StoreError> {
        let visits = collection.remaining_visits()?;
        let devices = collection.run.devices.len();
        debug!(devices, visits = visits.len(), "reading devices");
        self.emit(Event::Started {
            devices,
            visits: visits.len(),
        });

        let collection = Arc::new(collection);
        let mut tasks = JoinSet::new();
        for visit in visits {
            let device = &collection.run.devices[visit.device].name;
            let span = info_span!("visit", %device, via = %visit.via);
            // Only one visit at a time waits here for a turn. A visit that lent its turn, and wants
            // it back, is therefore not at the end of a long queue.
            let turn = self.turns.take().await;
            let engine = self.clone();
            let collection = collection.clone();
            let task = async move { engine.visit(turn, &collection, visit).await };
            tasks.spawn(task.instrument(span));
        }

        // Every task is awaited, even after an error, so that each logs out.
        let mut is_any_simulated = false;
        let mut first_error = None;
        while let Some(joined) = tasks.join_next().await {
            match joined {
                Ok(Ok(is_simulated)) => is_any_simulated |= is_simulated,
                Ok(Err(error)) => first_error = first_error.or(Some(error)),
                Err(_) => debug!("a visit panicked and left no evidence, so its device is unknown"),
            }
        }
        match first_error {
            Some(error) => Err(error),
            None => Ok(is_any_simulated),
        }
    }

    /// Makes one visit and saves it. Returns whether the device said that it is simulated.
    async fn visit(
        &self,
        mut turn: Turn,
        collection: &Collection,
        visit: PendingVisit,
    ) -> Result<bool, StoreError> {
        if self.stop.is_cancelled() {
            return Ok(false);
        }
        let started = Instant::now();
        let device = &collection.run.devices[visit.device];
        let via = visit.via;
        let saved = match (via, &device.ssh) {
            (Via::Bmc, _) => {
                let subject = collection.run.bmc_subject(device);
                let visiting = controller::visit(self, Some(&mut turn), device, subject);
                let Some(evidence) = visiting.await else {
                    return Ok(false);
                };
                collection.save(device, via, evidence).await
            }
            (Via::Ssh, Some(access)) => {
                let lanes = collection.lanes(device);
                let evidence = host::visit(self, Some(&mut turn), device, access, lanes).await;
                collection.save(device, via, evidence).await
            }
            (Via::Ssh, None) => return Ok(false),
        };
        // There is no point in reading more devices if their evidence cannot be saved.
        let summary = saved.inspect_err(|_| self.stop.cancel())?;
        let took = started.elapsed();
        let failure_kind = summary.failure.as_ref().map(|failure| &failure.kind);
        debug!(?took, failure = ?failure_kind, "the visit has ended");
        self.emit(Event::Visited {
            device: device.name.clone(),
            via,
            took,
            failure: summary.failure,
        });
        Ok(summary.is_simulated)
    }
}
