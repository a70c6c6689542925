//! Reads devices and saves what they said as a run. `preflight`, `facts`, `drift` and
//! `baseline capture` all begin here.

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::mpsc;

use super::annotations::record_parts;
use super::batches::for_each_device;
use super::context::{JobContext, fetch_passwords};
use super::error::Result;
use super::judge::{JudgedRun, judge_preflight};
use super::operator::ProgressMode;
pub use super::run_setup::RunRequest;
use super::run_setup::{self, PreparedRun};
use super::site::Site;
use crate::checks::Observed;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::engine::Collection;
use crate::report::facts;
use crate::run::{Purpose, Run};
use crate::store::{RunFolder, Store, StoreError};

/// A run whose evidence has been saved, and not yet judged.
pub struct CollectedRun {
    pub run: Run,
    pub folder: RunFolder,
    store: Store,
}

/// The facts of a run's devices.
pub struct FactSheet {
    pub json: Value,
    /// Whether every BMC and host could be read, with no whole section missing.
    pub is_complete: bool,
}

/// Reads the targets. If the operator interrupts, the run is saved as unfinished.
pub async fn collect(
    context: &JobContext,
    inventory: &Inventory,
    request: RunRequest<'_>,
) -> Result<CollectedRun> {
    let PreparedRun {
        mut run,
        simulator: _simulator,
    } = run_setup::prepare(context, inventory, request)?;
    let passwords = fetch_passwords(&run, &run.selection).await?;
    let stop = context.operator.watch_for_stop()?;
    let mut folder = run_setup::save_new(&context.site, &mut run)?;
    // The claim shows others that the run is going on, and was not killed.
    let _claim = folder.claim()?;

    let (sender, events) = mpsc::unbounded_channel();
    let engine = context.engine(&run, passwords, &stop, sender);
    let pass = Collection::new(run.clone(), folder.clone());
    // The engine is dropped when this ends, which ends the progress display.
    let reading = async move { engine.collect(pass).await };
    let mode = if run.purpose == Purpose::Drift {
        ProgressMode::IfWatched
    } else {
        ProgressMode::Always
    };
    let (met_simulator, ()) = tokio::join!(reading, context.operator.show_progress(events, mode));
    let met_simulator = met_simulator?;

    if !stop.is_cancelled() {
        run.finished = Some(Timestamp::now());
    }
    if met_simulator {
        folder = run_setup::move_to_simulated(&context.site, &mut run, folder)?;
    }
    folder.save_run(&run)?;
    let store = context.site.store(run.simulated);
    Ok(CollectedRun { run, folder, store })
}

impl CollectedRun {
    /// A device's facts. Its parts are recorded too, so that a replaced one is noticed.
    pub fn observe(&self, device: &Device) -> std::result::Result<Observed, StoreError> {
        let observed = self.folder.observe(&self.run, device)?;
        record_parts(&self.store, &self.run, device, &observed, self.run.started)?;
        Ok(observed)
    }

    /// Judges the run as a preflight. Its problems are saved, and its report is not.
    pub fn judge(self, site: &Site) -> Result<JudgedRun> {
        let report = judge_preflight(&self.run, |device| self.observe(device))?;
        // Without this list, `bundle` only takes longer.
        _ = self.folder.save_problems(&report);
        JudgedRun::new(site, self.run, self.folder, report)
    }

    /// Every device's facts, unjudged.
    pub fn facts(&self) -> Result<FactSheet> {
        let mut devices = Vec::new();
        let mut is_complete = true;
        let add = |device, observed: Observed| {
            let entry = facts::device(device, &observed);
            is_complete &= facts::is_complete(&entry);
            devices.push(entry);
        };
        for_each_device(&self.run, |device| self.observe(device), add)?;
        Ok(FactSheet {
            json: facts::json(&self.run, devices),
            is_complete,
        })
    }
}
