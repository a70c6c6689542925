//! Fans a run out over its devices, and saves what each says as soon as it has said it.

mod accept;
mod bmc;
mod change;
mod host;
mod link;
mod peers;
mod prepare;
mod reboot;
mod soak;
mod trial;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::IgnoredAny;
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use self::accept::Conductor;
pub use self::change::{Changer, Draft, NewPassword, who};
pub use self::prepare::credentials;
use crate::checks::Run;
use crate::config::access::Address;
use crate::config::device::Device;
use crate::facts::host::{Probe, counters};
use crate::model::event::Event;
use crate::model::evidence::{Evidence, Failure, Trouble, Via};
use crate::model::patience::Patience;
use crate::ssh::Dialler;
use crate::store::{Keyring, Passwords, RunFolder, Store, StoreError};

/// A visit holds four connections, and as many again if the simulator is in this process.
const FILES_PER_VISIT: u64 = 10;
const MOST_VISITS_AT_ONCE: u64 = 512;
/// A simulated node's clock moves on each time that it is asked, so there is nothing to wait for.
const SIMULATED_PACE: f64 = 0.01;

/// What a command gives the engine.
pub struct Setup {
    pub store: Store,
    pub passwords: Passwords,
    pub patience: Patience,
    /// Work stops, logs out, and saves what it has.
    pub stop: CancellationToken,
    pub events: mpsc::UnboundedSender<Event>,
}

/// What all the work of one run shares.
pub struct Engine {
    store: Store,
    keyring: Keyring,
    passwords: Arc<Passwords>,
    patience: Patience,
    stop: CancellationToken,
    events: mpsc::UnboundedSender<Event>,
    is_simulated: bool,
    dialler: Dialler,
    turns: Semaphore,
    /// Several hosts may sit behind one BMC. They take turns, and share a rejected login.
    bmcs: HashMap<Address, Mutex<bmc::Rejections>>,
}

/// No check judges these by themselves. They are there for a later reading to be compared with.
static COUNTERS: &[&Probe] = &[&counters::BOOT, &counters::PORTS, &counters::NVLINK];

/// One reading of a run's devices.
pub struct Pass {
    pub run: Run,
    pub folder: RunFolder,
    /// Asked of compute hosts, beside what the run's checks need.
    pub probes: &'static [&'static Probe],
    pub commands: Vec<(&'static str, String)>,
}

impl Pass {
    pub fn new(run: Run, folder: RunFolder) -> Self {
        Self { probes: if run.selection.is_narrow() { &[] } else { COUNTERS }, run, folder, commands: Vec::new() }
    }
}

impl Engine {
    pub fn new(run: &Run, Setup { store, passwords, patience, stop, events }: Setup) -> Arc<Self> {
        let (passwords, bmcs) = (Arc::new(passwords), run.devices.iter().filter_map(|device| device.bmc.as_ref()));
        let keyring = store.keyring();
        Arc::new(Self {
            dialler: Dialler::new(keyring.clone(), passwords.clone(), patience),
            turns: Semaphore::new(visits_at_once()),
            bmcs: bmcs.map(|bmc| (bmc.socket(), Mutex::default())).collect(),
            is_simulated: run.simulated,
            store,
            keyring,
            passwords,
            patience,
            stop,
            events,
        })
    }

    /// Makes the visits whose evidence the folder lacks.
    pub async fn collect(self: &Arc<Self>, pass: Pass) -> Result<(), StoreError> {
        let (pass, mut visits) = (Arc::new(pass), Vec::new());
        for (index, device) in pass.run.devices.iter().enumerate() {
            for via in Via::BOTH.into_iter().filter(|via| pass.run.selection.visits(device, *via)) {
                let saved = pass.folder.evidence::<IgnoredAny>(&device.name, via)?;
                let is_owed =
                    saved.is_none_or(|saved| saved.failure.is_some_and(|f| f.trouble == Trouble::Interrupted));
                visits.extend(is_owed.then_some((index, via)));
            }
        }
        self.tell(Event::Started { devices: pass.run.devices.len(), visits: visits.len() });
        let mut tasks = JoinSet::new();
        for (index, via) in visits {
            let span = tracing::info_span!("visit", device = %pass.run.devices[index].name, %via);
            let (engine, pass) = (self.clone(), pass.clone());
            tasks.spawn(async move { engine.visit(&pass, &pass.run.devices[index], via).await }.instrument(span));
        }
        // Every task is awaited, even after an error, so that each logs out. One that died leaves
        // no evidence, and its device is then unknown.
        let mut outcome = Ok(());
        while let Some(joined) = tasks.join_next().await {
            if let Ok(Err(error)) = joined {
                self.stop.cancel();
                outcome = outcome.and(Err(error));
            }
        }
        outcome
    }

    async fn visit(&self, pass: &Pass, device: &Device, via: Via) -> Result<(), StoreError> {
        let _turn = self.turns.acquire().await;
        let started = Instant::now();
        let failure = match (via, &device.bmc, &device.ssh) {
            _ if self.stop.is_cancelled() => return Ok(()),
            (Via::Bmc, Some(access), _) => {
                pass.save(device, via, bmc::visit(self, device, access, pass.run.subject(device)).await)?
            }
            (Via::Ssh, _, Some(access)) => {
                pass.save(device, via, host::visit(self, device, access, host::lanes_of(pass, device)).await)?
            }
            _ => return Ok(()),
        };
        self.tell(Event::Visited { device: device.name.clone(), via, took: started.elapsed(), failure });
        Ok(())
    }

    /// None if the run is stopped first.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.stop.run_until_cancelled(work).await
    }

    fn tell(&self, event: Event) {
        _ = self.events.send(event);
    }

    fn paced(&self, time: Duration) -> Duration {
        time.mul_f64(if self.is_simulated { SIMULATED_PACE } else { 1.0 }).max(time.min(Duration::from_millis(10)))
    }

    /// Abandons `work` if the run is stopped.
    async fn unless_stopped<T>(&self, via: Via, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let finished = self.unless_interrupted(work).await;
        finished.unwrap_or_else(|| Err(Failure::new(via.hop(), Trouble::Interrupted, "interrupted")))
    }
}

impl Pass {
    fn save<T: Serialize>(
        &self,
        device: &Device,
        via: Via,
        evidence: Evidence<T>,
    ) -> Result<Option<Failure>, StoreError> {
        tokio::task::block_in_place(|| self.folder.save_evidence(&device.name, via, &evidence))?;
        Ok(evidence.failure)
    }
}

fn visits_at_once() -> usize {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024);
    (files / FILES_PER_VISIT).clamp(1, MOST_VISITS_AT_ONCE) as usize
}
