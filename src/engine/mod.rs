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
mod turns;

use std::collections::HashMap;
use std::num::NonZeroU16;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Serialize;
use serde::de::IgnoredAny;
use tokio::sync::{Mutex, mpsc};
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use self::accept::Conductor;
pub use self::change::{Changer, Draft, NewPassword, who};
pub use self::prepare::credentials;
use self::turns::{Turn, Turns};
use crate::config::access::Address;
use crate::config::device::Device;
use crate::facts::host::{Probe, counters};
use crate::model::event::Event;
use crate::model::evidence::{Evidence, Failure, FailureKind, Via};
use crate::model::timeouts::Timeouts;
use crate::run::Run;
use crate::ssh::Dialler;
use crate::store::{Keyring, Passwords, RunFolder, Store, StoreError};

/// A simulated node's clock moves on each time that it is asked, so there is nothing to wait for.
const SIMULATED_PACE: f64 = 0.01;

/// What a command gives the engine.
pub struct Setup {
    pub store: Store,
    pub passwords: Passwords,
    pub patience: Timeouts,
    pub parallel: Option<NonZeroU16>,
    /// Work stops, logs out, and saves what it has.
    pub stop: CancellationToken,
    pub events: mpsc::UnboundedSender<Event>,
}

/// What all the work of one run shares.
pub struct Engine {
    store: Store,
    keyring: Keyring,
    passwords: Arc<Passwords>,
    patience: Timeouts,
    stop: CancellationToken,
    events: mpsc::UnboundedSender<Event>,
    is_simulated: bool,
    dialler: Dialler,
    turns: Arc<Turns>,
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
        Self {
            probes: if run.selection.is_narrow() {
                &[]
            } else {
                COUNTERS
            },
            run,
            folder,
            commands: Vec::new(),
        }
    }
}

impl Engine {
    pub fn new(
        run: &Run,
        Setup {
            store,
            passwords,
            patience,
            parallel,
            stop,
            events,
        }: Setup,
    ) -> Arc<Self> {
        let (passwords, bmcs) = (
            Arc::new(passwords),
            run.devices.iter().filter_map(|device| device.bmc.as_ref()),
        );
        let keyring = store.keyring();
        Arc::new(Self {
            dialler: Dialler::new(keyring.clone(), passwords.clone(), patience),
            turns: Turns::new(parallel),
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

    /// Makes the visits whose evidence the folder lacks. Returns whether a device said that it is simulated.
    pub async fn collect(self: &Arc<Self>, pass: Pass) -> Result<bool, StoreError> {
        let (pass, mut visits) = (Arc::new(pass), Vec::new());
        for (index, device) in pass.run.devices.iter().enumerate() {
            for via in Via::BOTH
                .into_iter()
                .filter(|via| pass.run.selection.visits(device, *via))
            {
                let saved = pass.folder.evidence::<IgnoredAny>(&device.name, via)?;
                let is_owed = saved.is_none_or(|saved| {
                    saved
                        .failure
                        .is_some_and(|f| f.trouble == FailureKind::Interrupted)
                });
                visits.extend(is_owed.then_some((index, via)));
            }
        }
        self.tell(Event::Started {
            devices: pass.run.devices.len(),
            visits: visits.len(),
        });
        let mut tasks = JoinSet::new();
        for (index, via) in visits {
            let span = tracing::info_span!("visit", device = %pass.run.devices[index].name, %via);
            let (engine, pass) = (self.clone(), pass.clone());
            // Only the next visit waits for a turn, so that one which comes back for its own is not last in line.
            let turn = self.turns.take().await;
            tasks.spawn(
                async move {
                    engine
                        .visit(turn, &pass, &pass.run.devices[index], via)
                        .await
                }
                .instrument(span),
            );
        }
        // Every task is awaited, even after an error, so that each logs out. One that died leaves
        // no evidence, and its device is then unknown.
        let mut outcome = Ok(false);
        while let Some(joined) = tasks.join_next().await {
            outcome = outcome.and_then(|any| Ok(any | joined.unwrap_or(Ok(false))?));
        }
        outcome
    }

    async fn visit(
        &self,
        mut turn: Turn,
        pass: &Pass,
        device: &Device,
        via: Via,
    ) -> Result<bool, StoreError> {
        let started = Instant::now();
        let saved = match (via, &device.bmc, &device.ssh) {
            _ if self.stop.is_cancelled() => return Ok(false),
            (Via::Bmc, Some(access), _) => {
                pass.save(
                    device,
                    via,
                    bmc::visit(
                        self,
                        Some(&mut turn),
                        device,
                        access,
                        pass.run.subject(device),
                    )
                    .await,
                )
                .await
            }
            (Via::Ssh, _, Some(access)) => {
                let lanes = host::lanes_of(pass, device);
                pass.save(
                    device,
                    via,
                    host::visit(self, Some(&mut turn), device, access, lanes).await,
                )
                .await
            }
            _ => return Ok(false),
        };
        let (is_simulated, failure) = saved.inspect_err(|_| self.stop.cancel())?;
        self.tell(Event::Visited {
            device: device.name.clone(),
            via,
            took: started.elapsed(),
            failure,
        });
        Ok(is_simulated)
    }

    /// The first contact with a device, for which a visit that has a turn may lend it.
    async fn knock<T>(
        &self,
        turn: Option<&mut Turn>,
        via: Via,
        answer: impl Future<Output = Result<T, Failure>>,
        silence: impl Future<Output = ()>,
    ) -> Result<T, Failure> {
        match turn {
            Some(turn) => self.unless_stopped(via, turn.knock(answer, silence)).await,
            None => self.unless_stopped(via, answer).await,
        }
    }

    /// None if the run is stopped first.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.stop.run_until_cancelled(work).await
    }

    fn tell(&self, event: Event) {
        _ = self.events.send(event);
    }

    fn paced(&self, time: Duration) -> Duration {
        time.mul_f64(if self.is_simulated {
            SIMULATED_PACE
        } else {
            1.0
        })
        .max(time.min(Duration::from_millis(10)))
    }

    /// Abandons `work` if the run is stopped.
    async fn unless_stopped<T>(
        &self,
        via: Via,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let finished = self.unless_interrupted(work).await;
        finished.unwrap_or_else(|| {
            Err(Failure::new(
                via.hop(),
                FailureKind::Interrupted,
                "interrupted",
            ))
        })
    }
}

impl Pass {
    /// Returns whether the device said that it is simulated, and what ended the visit.
    async fn save<T: Serialize + Send + 'static>(
        &self,
        device: &Device,
        via: Via,
        evidence: Evidence<T>,
    ) -> Result<(bool, Option<Failure>), StoreError> {
        let save = self.folder.prepare_evidence(&device.name, via, &evidence);
        // The records are freed while they are still in this core's cache.
        let Evidence {
            simulated, failure, ..
        } = { evidence };
        let died = |error: JoinError| StoreError::Write(self.folder.path().into(), error.into());
        tokio::task::spawn_blocking(save)
            .await
            .map_err(died)?
            .and(Ok((simulated, failure)))
    }
}
