//! Reaches devices without saving a run, as changes and status commands do.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use tokio::sync::mpsc;

use super::context::{JobContext, fetch_passwords};
use super::error::{AppError, Result};
use super::operator::ProgressMode;
use super::run_setup::{self, PreparedRun, RunRequest};
use super::site::Targets;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::engine::{Engine, Surroundings, credentials_where_found};
use crate::model::evidence::Via;
use crate::model::name::{Name, Role};
use crate::run::{Purpose, Run, Selection};
use crate::sim::Simulator;
use crate::store::{Passwords, run_id};

/// Some devices that are about to be reached, described as a run that is never saved.
pub struct Visit {
    pub run: Run,
    /// The built-in simulator, if it stands in for the devices. It serves until it is dropped.
    pub simulator: Option<Simulator>,
    /// The CDUs that the guard on power-on reads. They are not among the run's devices.
    pub cooling_units: Vec<Device>,
}

/// How a visit's work ended.
pub enum VisitEnd<T> {
    Finished(T),
    /// The operator interrupted. There is a value if the work got far enough to give one.
    Interrupted(Option<T>),
}

impl<T> VisitEnd<T> {
    /// The value of work that was not interrupted.
    pub fn finished(self) -> Result<T> {
        match self {
            Self::Finished(value) => Ok(value),
            Self::Interrupted(_) => Err(AppError::Interrupted),
        }
    }

    /// The value, if there is one.
    pub fn value(&self) -> Option<&T> {
        match self {
            Self::Finished(value) => Some(value),
            Self::Interrupted(value) => value.as_ref(),
        }
    }

    /// Whether the operator interrupted.
    pub fn was_interrupted(&self) -> bool {
        matches!(self, Self::Interrupted(_))
    }
}

impl Visit {
    /// Prepares a visit to `devices`. `baselines` are files to use in place of their own.
    pub fn new<'a>(
        context: &JobContext,
        inventory: &Inventory,
        devices: impl IntoIterator<Item = &'a Device>,
        baselines: &[PathBuf],
    ) -> Result<Self> {
        let targets = Targets::of_devices(devices);
        let request = RunRequest {
            baselines,
            ..RunRequest::new(Purpose::Facts, &targets)
        };
        let PreparedRun { mut run, simulator } = run_setup::prepare(context, inventory, request)?;
        run.id = run_id(run.started);
        Ok(Self {
            run,
            simulator,
            cooling_units: Vec::new(),
        })
    }

    /// As [`Self::new`], for a change that may power `devices` on. It also reaches the CDUs of their
    /// racks, whatever the user has targeted or excluded.
    pub fn with_cooling<'a>(
        context: &JobContext,
        inventory: &'a Inventory,
        devices: impl IntoIterator<Item = &'a Device>,
        baselines: &[PathBuf],
    ) -> Result<Self> {
        let mut devices = Vec::from_iter(devices);
        let racks: HashSet<&Name> = devices.iter().map(|device| &device.rack).collect();
        let cools_them = |it: &&Device| it.serves.iter().any(|rack| racks.contains(rack));
        let listed: Vec<&Device> = inventory.devices.iter().filter(cools_them).collect();
        devices.extend(&listed);

        let mut visit = Self::new(context, inventory, devices, baselines)?;
        let cdus = visit.run.devices.extract_if(.., |it| it.role == Role::Cdu);
        visit.cooling_units = cdus.collect();
        // `baselines` are meant for the devices that are changed.
        for (cdu, listed) in visit.cooling_units.iter_mut().zip(listed) {
            cdu.baseline.clone_from(&listed.baseline);
            if let Some(label) = &listed.baseline
                && let Some(file) = inventory.baselines.get(label)
            {
                visit.run.baselines.insert(label.clone(), file.clone());
            }
        }
        Ok(visit)
    }

    /// The run, with the CDUs among its devices.
    fn contacted(&self) -> Cow<'_, Run> {
        let mut run = Cow::Borrowed(&self.run);
        if !self.cooling_units.is_empty() {
            run.to_mut().devices.extend_from_slice(&self.cooling_units);
        }
        run
    }

    /// Whether the built-in simulator has taken the devices' place.
    pub fn is_rehearsal(&self) -> bool {
        self.simulator.is_some()
    }

    /// The inventory as a change sees it, in which `targets` has chosen the visit's devices.
    pub fn surroundings<'a>(
        &self,
        inventory: &'a Inventory,
        targets: &Targets,
    ) -> Surroundings<'a> {
        // The built-in simulator gives each device a BMC of its own, whatever its address is.
        let devices: &[Device] = if self.is_rehearsal() {
            &[]
        } else {
            &inventory.devices
        };
        Surroundings {
            devices,
            excluded: targets.excluded(inventory),
        }
    }

    /// Does `work` with an engine, and shows its progress. If `via` is given, only the passwords
    /// for that way in are fetched.
    pub async fn with_engine<T>(
        &self,
        context: &JobContext,
        via: Option<Via>,
        work: impl AsyncFnOnce(&Engine) -> Result<T>,
    ) -> Result<VisitEnd<T>> {
        let selection = Selection::facts(via).map_err(AppError::usage)?;
        let passwords = fetch_passwords(&self.contacted(), &selection).await?;
        self.with_passwords(context, passwords, work).await
    }

    /// Fetches the BMCs' passwords that can be had, and says why each other device has none. It is
    /// an error only if no device can be logged in to.
    pub async fn bmc_passwords_where_found(&self) -> Result<(Passwords, HashMap<Name, String>)> {
        let devices = &self.run.devices;
        let selection = Selection::facts(Some(Via::Bmc)).map_err(AppError::usage)?;
        let (passwords, missing) = credentials_where_found(devices, &selection).await;
        if missing.len() == devices.len()
            && let Some(Device { name, .. }) = devices.first()
        {
            return Err(AppError::Usage(format!("{name}: {}", missing[name])));
        }
        Ok((passwords, missing))
    }

    /// Does `work` with an engine that has these passwords, and shows its progress.
    pub async fn with_passwords<T>(
        &self,
        context: &JobContext,
        passwords: Passwords,
        work: impl AsyncFnOnce(&Engine) -> Result<T>,
    ) -> Result<VisitEnd<T>> {
        let stop = context.operator.watch_for_stop()?;
        let (sender, events) = mpsc::unbounded_channel();
        let engine = context.engine(&self.contacted(), passwords, &stop, sender);

        // The engine is dropped when this ends, which ends the progress display.
        let working = async move { work(&engine).await };
        let progress = context.operator.show_progress(events, ProgressMode::Always);
        let (result, ()) = tokio::join!(working, progress);

        if !stop.is_cancelled() {
            return result.map(VisitEnd::Finished);
        }
        match result {
            Ok(value) => Ok(VisitEnd::Interrupted(Some(value))),
            // Ctrl-C at "Go on? [y/N]" reads as "no", which is a usage error. Here it is an
            // interruption, and not bad input.
            Err(AppError::Usage(_)) => Ok(VisitEnd::Interrupted(None)),
            Err(error) => Err(error),
        }
    }
}
