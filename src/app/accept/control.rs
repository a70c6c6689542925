//! Follows, resumes, aborts and repeats a saved acceptance run.

use std::fs::File;
use std::io::Read;
use std::time::Duration;

use super::moved_site::{find_inventory, is_same_file, relocate_toolkit, same_addresses};
use super::redefined::reinstalled_nodes;
use super::session::{AcceptEnd, AcceptSession, SessionOptions, SessionPurpose};
use super::start::NewRun;
use super::watch_list::prepare_run;
use crate::acceptance::watch_list::WatchList;
use crate::app::context::JobContext;
use crate::app::error::{AppError, Result};
use crate::app::judge::JudgedRun;
use crate::app::operator::Operator;
use crate::app::site::{Site, Targets, use_built_in_simulator};
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::config::playbook::Playbook;
use crate::history::rerun::has_same_slots;
use crate::model::range::fold;
use crate::model::text::printable;
use crate::report::plan::AcceptancePlan;
use crate::run::{Acceptance, Run};
use crate::sim::Simulator;
use crate::store::RunFolder;

/// How often another process's run is looked at.
const POLL: Duration = Duration::from_millis(200);
/// How long an aborted run may take to stop. Its nodes alone have three minutes to confirm.
const ABORT_DEADLINE: Duration = Duration::from_secs(600);
const MOST_LOG_BYTES_PER_POLL: u64 = 16 << 20;

/// Shows the run's progress until it ends, and then judges it. Leaving does not stop the run.
pub async fn attach(site: &Site, operator: &dyn Operator, wanted: &str) -> Result<JudgedRun> {
    let folder = SavedRun::open(site, wanted)?.folder;
    let mut log = File::open(folder.log_path()).ok();
    loop {
        // This is asked before the log is read, so that the last lines are not missed.
        let is_running = folder.is_running();
        let mut new_bytes = Vec::new();
        if let Some(log) = &mut log {
            _ = log
                .take(MOST_LOG_BYTES_PER_POLL)
                .read_to_end(&mut new_bytes);
        }
        for line in String::from_utf8_lossy(&new_bytes).lines() {
            operator.say(&printable(line));
        }
        if !is_running {
            // A run that turned out to be simulated has moved, so it is looked up again.
            return JudgedRun::load(site, site.find_run(&folder.id)?);
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Carries on a run that was stopped or killed. One that has finished is only judged.
pub async fn resume(
    context: &JobContext,
    wanted: &str,
    options: SessionOptions,
) -> Result<AcceptEnd> {
    let mut saved = SavedRun::open(&context.site, wanted)?;
    if saved.run.finished.is_some() {
        context.operator.say(&format!(
            "Run {} had finished. To repeat what failed, use `bringup runs rerun`.",
            saved.run.id
        ));
        let judged = Box::new(JudgedRun::load(&context.site, saved.folder)?);
        return Ok(AcceptEnd::Judged {
            judged,
            save_error: None,
        });
    }
    let run = &saved.run;
    let reinstalled = reinstalled_nodes(&context.site.store(run.simulated), run, |_| run.started)?;
    if !reinstalled.is_empty() {
        return Err(AppError::Usage(format!(
            "the operating system of {} has been installed since run {} began, so its results no \
             longer hold; start afresh with `bringup accept`",
            fold(&reinstalled),
            run.id
        )));
    }
    let (_simulator, watch_list) = saved.restore_access(context)?;
    let session = AcceptSession::prepare(
        context,
        &saved.run,
        watch_list,
        SessionPurpose::Resume,
        options,
    )
    .await?;
    session.run(saved.run, saved.folder).await
}

/// Stops a run, and clears its load, files and keys from the nodes.
pub async fn abort(
    context: &JobContext,
    wanted: &str,
    options: SessionOptions,
) -> Result<AcceptEnd> {
    let mut saved = SavedRun::open(&context.site, wanted)?;
    if saved.folder.is_running() {
        stop_other_process(&saved.folder).await?;
    }
    if saved.run.finished.is_some() {
        return Ok(AcceptEnd::Aborted {
            run: saved.run.id,
            simulated: saved.run.simulated,
            released: true,
        });
    }
    let (_simulator, _) = saved.restore_access(context)?;
    let session = AcceptSession::prepare(
        context,
        &saved.run,
        WatchList::default(),
        SessionPurpose::Abort,
        options,
    )
    .await?;
    // The other process may have moved the run to the simulated side as it stopped.
    let folder = context.site.find_run(&saved.run.id)?;
    session.run(saved.run, folder).await
}

async fn stop_other_process(folder: &RunFolder) -> Result<()> {
    folder.request_abort()?;
    let has_stopped = async {
        while folder.is_running() {
            tokio::time::sleep(POLL).await;
        }
    };
    tokio::time::timeout(ABORT_DEADLINE, has_stopped)
        .await
        .map_err(|_| {
            AppError::Internal(format!("run {} does not stop; end its process", folder.id))
        })
}

/// Starts a new run that repeats only what did not pass in a finished one.
pub async fn rerun(
    context: &JobContext,
    wanted: &str,
    options: SessionOptions,
) -> Result<AcceptEnd> {
    let (new_run, earlier) = prepare_rerun(context, wanted)?;
    new_run.begin(context, Some(&earlier), options).await
}

/// What [`rerun`] would test, and what it would keep. It connects to nothing, and saves no run.
pub fn rerun_dry_run(context: &JobContext, wanted: &str) -> Result<AcceptancePlan> {
    let (new_run, earlier) = prepare_rerun(context, wanted)?;
    new_run.plan_of_rerun(context, &earlier)
}

/// The run that would repeat a saved one, and that one with its report.
fn prepare_rerun(context: &JobContext, wanted: &str) -> Result<(NewRun, JudgedRun)> {
    let saved = SavedRun::open(&context.site, wanted)?;
    let run = &saved.run;
    if run.finished.is_none() {
        return Err(AppError::Usage(format!(
            "run {0} has not finished; use `bringup runs resume {0}`",
            run.id
        )));
    }
    let earlier = JudgedRun::load(&context.site, saved.folder.clone())?;
    let inventory = saved.inventory(context)?;
    let targets = Targets::of_devices(&run.devices);
    let present = targets.select(&inventory)?;
    if inventory.simulator.is_some() != run.simulated || !has_same_slots(run, &present) {
        return Err(AppError::usage(
            "the inventory's machines are no longer this run's, so its passes do not carry over; \
             start afresh with `bringup accept`",
        ));
    }
    let playbook = saved.playbook(&inventory);
    let playbook = playbook.with_lineages(inventory.registry.lineages());
    let playbook = playbook.or_toolkit(inventory.toolkit.as_ref());
    let new_run = NewRun::new(context, &inventory, &targets, playbook.into())?;
    Ok((new_run, earlier))
}

/// A saved run that is known to be an acceptance run.
struct SavedRun {
    folder: RunFolder,
    run: Run,
    acceptance: Acceptance,
}

impl SavedRun {
    fn open(site: &Site, wanted: &str) -> Result<Self> {
        let folder = site.find_run(wanted)?;
        let run = folder.run()?;
        let Some(acceptance) = run.acceptance.clone() else {
            return Err(AppError::Usage(format!(
                "run {} is of `{}`, and not of `accept`; `bringup runs list` shows the others",
                run.id, run.purpose
            )));
        };
        Ok(Self {
            folder,
            run,
            acceptance,
        })
    }

    /// The run's inventory as it is today. A simulated run stays simulated, whatever the file says.
    fn inventory(&self, context: &JobContext) -> Result<Inventory> {
        let site = &context.site;
        let mut path = None;
        if let (Some(recorded), None) = (&self.acceptance.inventory, &site.inventory_path) {
            let found = find_inventory(site, &self.run, &self.folder, recorded)?;
            if !is_same_file(&found, recorded) {
                context.operator.say(&printable(&format!(
                    "Using {}, in place of the run's {}.",
                    found.display(),
                    recorded.display()
                )));
            }
            path = Some(found);
        }
        let mut inventory = site.inventory_or(path)?;
        if self.acceptance.simulator.is_some() {
            use_built_in_simulator(&mut inventory);
        }
        Ok(inventory)
    }

    /// The run's playbook, with its toolkit where today's site has that.
    fn playbook(&self, inventory: &Inventory) -> Playbook {
        let mut playbook = Playbook::clone(&self.acceptance.playbook);
        if let Some(toolkit) = &mut playbook.toolkit {
            relocate_toolkit(toolkit, &self.acceptance, inventory);
        }
        playbook
    }

    /// Takes the devices' credentials from the inventory again, because a run saves none.
    /// Everything else stays as it was. Returns the built-in simulator, if that stands in, and
    /// the run's watch list.
    fn restore_access(&mut self, context: &JobContext) -> Result<(Option<Simulator>, WatchList)> {
        let mut inventory = self.inventory(context)?;
        if let Some(settings) = &mut inventory.simulator
            && let Some(faults) = &self.acceptance.simulator
        {
            settings.faults = faults.clone();
        }
        let playbook = self.playbook(&inventory);
        if let Some(acceptance) = &mut self.run.acceptance {
            acceptance.playbook = playbook.into();
        }
        let targets = Targets::of_devices(&self.run.devices);
        let (fresh, watch_list) = prepare_run(context, &inventory, &targets)?;

        // The built-in simulator listens on new ports each time that it starts.
        let addresses_may_differ = self.acceptance.simulator.is_some();
        for device in &mut self.run.devices {
            let is_same_device = |present: &&Device| {
                present.name == device.name
                    && (addresses_may_differ || same_addresses(present, device))
            };
            let Some(present) = fresh.run.devices.iter().find(is_same_device) else {
                return Err(AppError::Usage(format!(
                    "{} now has another address than in this run; put it back, or start a new run",
                    device.name
                )));
            };
            device.bmc = present.bmc.clone();
            device.readings = present.readings.clone();
            device.ssh = present.ssh.clone();
            device.route = present.route.clone();
        }
        Ok((fresh.simulator, watch_list))
    }
}
