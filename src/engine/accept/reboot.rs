//! Runs a reboot stage. Each power cycle is a change like any other: guarded, locked and
//! journalled.

use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use tracing::{debug, instrument};

use super::link::NodeLinks;
use crate::acceptance::CohortTest;
use crate::acceptance::reboot::{self, Reboot};
use crate::config::device::Device;
use crate::engine::change::{Changer, PollTimer, ask_host};
use crate::engine::collect::COUNTER_PROBES;
use crate::engine::shared::Engine;
use crate::facts::host::counters::BOOT;
use crate::model::event::Event;
use crate::model::evidence::HostEvidence;
use crate::model::name::Name;
use crate::model::trial::{Boot, BootEnd};
use crate::plan::{ChangeRequest, ChangeStatus, HostQuestions, Intent, Overrides};
use crate::run::{Run, Selection};
use crate::store::{RunFolder, StoreError};

/// The pause between two tries to log in to a node that is booting.
const LOGIN_PAUSE: Duration = Duration::from_secs(5);
/// After a boot, a node's parts get this many times `--timeout` to come back.
const SETTLING_TIMEOUTS: u32 = 10;

/// The cohort's nodes that have boots still to make.
pub fn nodes_to_cycle(folder: &RunFolder, test: &CohortTest<'_>) -> Result<Vec<Name>, StoreError> {
    let cohort = &test.cohort;
    let mut nodes = Vec::new();
    if let Ok(settings) = cohort.settings.read::<Reboot>() {
        for device in cohort.devices() {
            let boots = folder.boots(&device.name)?.boots;
            if settings.needs_another_boot(cohort.run, device, &boots) {
                nodes.push(device.name.clone());
            }
        }
    }
    Ok(nodes)
}

/// Cycles all the nodes of one cohort at the same time, each as often as it still needs.
///
/// The guard on power-on needs the CDUs among the `untargeted` devices.
pub async fn run(
    engine: &Engine,
    links: &NodeLinks,
    folder: &RunFolder,
    test: &CohortTest<'_>,
    untargeted: &[Device],
) -> Result<(), StoreError> {
    let cohort = &test.cohort;
    // The test was made from these same settings, so they can be read.
    let Ok(settings) = cohort.settings.read::<Reboot>() else {
        return Ok(());
    };
    let request = ChangeRequest {
        overrides: Overrides {
            force: settings.is_forced(),
            ..Overrides::default()
        },
        ..ChangeRequest::new(cohort.run, Intent::Cycle)
    };
    let mut changer = Changer::new(engine, &request);
    changer.shows_waves = false;
    changer.add_cooling_units(cohort.run.devices.iter().chain(untargeted));
    engine.emit(Event::RoundBegan {
        trials: cohort.nodes.len() * settings.cycles(),
    });

    let rebooter = Rebooter {
        engine,
        run: cohort.run,
        links,
        folder,
        settings: &settings,
        changer: &changer,
    };
    for cycled in join_all(cohort.devices().map(|device| rebooter.cycle_node(device))).await {
        cycled?;
    }
    match changer.into_store_error() {
        Some(error) => Err(error),
        None => Ok(()),
    }
}

struct Rebooter<'a, 'c> {
    engine: &'a Engine,
    run: &'a Run,
    links: &'a NodeLinks,
    /// The stage's own folder.
    folder: &'a RunFolder,
    settings: &'a Reboot,
    changer: &'a Changer<'c>,
}

impl Rebooter<'_, '_> {
    /// Cycles one node until it has had all its boots, or a bad one.
    #[instrument(name = "reboot", skip_all, fields(device = %device.name))]
    async fn cycle_node(&self, device: &Device) -> Result<(), StoreError> {
        let mut record = self.folder.boots(&device.name)?;
        let link = self.links.get(&device.name);
        // The change's guards would take our own hold for someone's work, and a boot would leave
        // the hold's files behind.
        if let Some(link) = link {
            _ = link.release().await;
        }
        while self
            .settings
            .needs_another_boot(self.run, device, &record.boots)
        {
            debug!(boot = record.boots.len() + 1, "cycling the power");
            let started = Timestamp::now();
            let end = self.cycle_once(device).await?;
            // A boot that was interrupted says nothing about the node, so it is not recorded.
            if self.engine.stop.is_cancelled() {
                return Ok(());
            }
            record.boots.push(Boot { started, end });
            self.folder.save_boots(&device.name, &record)?;
            self.engine.emit(Event::TrialEnded);
        }
        if let Some(link) = link {
            _ = link.hold().await;
        }
        Ok(())
    }

    async fn cycle_once(&self, device: &Device) -> Result<BootEnd, StoreError> {
        let old_boot_id = self.boot_id(device).await;
        let mut draft = self.changer.draft(&[device], &[], false).await?;
        draft.plan.arrange(self.changer.request);
        self.changer.carry_out(&mut draft.plan, 0).await;

        let device_plan = &draft.plan.devices[0];
        let outcome = &device_plan.outcome;
        if outcome.status != ChangeStatus::Done {
            debug!(status = ?outcome.status, "the node was not cycled");
            return Ok(BootEnd::NotCycled {
                has_failed: outcome.status == ChangeStatus::Failed,
                why: outcome.message.clone().unwrap_or_default(),
                remedy: outcome.remedy.clone().unwrap_or_default(),
            });
        }
        // The change's last write is the one that switched the power on.
        let since_power_on = match device_plan.last_write {
            Some(at) => Timestamp::now().duration_since(at).as_secs_f64(),
            None => 0.0,
        };
        Ok(self.await_boot(device, old_boot_id, since_power_on).await)
    }

    /// Waits for a login that shows a new boot id, and then for the node's parts.
    ///
    /// `head_start` is how many seconds of the boot have passed already.
    async fn await_boot(
        &self,
        device: &Device,
        old_boot_id: Option<String>,
        head_start: f64,
    ) -> BootEnd {
        let deadline = self.settings.boot_deadline().0;
        let mut wait = PollTimer::new(self.engine);
        loop {
            let boot_id = self.boot_id(device).await;
            let seconds = head_start + wait.elapsed().as_secs_f64();
            if boot_id.is_some() && boot_id != old_boot_id {
                debug!(seconds, "the node is back");
                return match self.recount(device).await {
                    Some(recount) => BootEnd::Ready { seconds, recount },
                    None => BootEnd::NeverReady { seconds },
                };
            }
            debug!(seconds, deadline, "waiting for a login with a new boot id");
            if seconds > deadline || wait.pause_for(LOGIN_PAUSE).await.is_err() {
                return BootEnd::NeverReady { seconds };
            }
        }
    }

    /// Reads a node until all its GPUs and links are there or the time is up, and returns the last
    /// reading. The driver, the fabric and the ports come up later than sshd does.
    async fn recount(&self, device: &Device) -> Option<HostEvidence> {
        let mut probes = Selection::over_ssh(reboot::RECOUNTED).probes(device.role);
        probes.extend(COUNTER_PROBES);
        let questions = HostQuestions {
            probes,
            commands: Vec::new(),
        };
        let timeout = self.engine.timeouts.0;
        let mut wait = PollTimer::new(self.engine);
        loop {
            let evidence = ask_host(self.engine, device, &questions).await?.evidence;
            let missing = reboot::missing_parts(self.run, device, &evidence).len();
            if missing == 0 || wait.elapsed() > timeout * SETTLING_TIMEOUTS {
                return Some(evidence);
            }
            debug!(missing, "waiting for GPUs and links to come back");
            if wait.pause_for(timeout / 2).await.is_err() {
                return Some(evidence);
            }
        }
    }

    /// The node's boot id, or None if it cannot be read now.
    async fn boot_id(&self, device: &Device) -> Option<String> {
        let questions = HostQuestions {
            probes: vec![&BOOT],
            commands: Vec::new(),
        };
        let host = ask_host(self.engine, device, &questions).await?;
        host.facts.ok()?.boot_id.ok()
    }
}
