//! Fans a run out over its devices, and saves what each says as soon as it has said it.

mod bmc;
mod host;
mod prepare;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use serde::Serialize;
use tokio::sync::{Mutex, Semaphore, mpsc};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use self::prepare::credentials;
use crate::checks::Run;
use crate::config::access::Address;
use crate::config::device::Device;
use crate::model::event::Event;
use crate::model::evidence::{Evidence, Failure, Trouble, Via};
use crate::model::patience::Patience;
use crate::ssh::Dialler;
use crate::store::{Keyring, Passwords, RunFolder, StoreError};

/// A visit holds four connections, and as many again if the simulator is in this process.
const FILES_PER_VISIT: u64 = 10;
const MOST_VISITS_AT_ONCE: u64 = 512;

pub struct Collector {
    pub run: Arc<Run>,
    pub folder: RunFolder,
    pub keyring: Keyring,
    pub passwords: Arc<Passwords>,
    pub patience: Patience,
    /// Visits stop asking, log out, and save what they have.
    pub stop: CancellationToken,
    pub events: mpsc::UnboundedSender<Event>,
}

/// What the visits of one run share.
struct Shared {
    collector: Collector,
    dialler: Dialler,
    turns: Semaphore,
    /// Several hosts may sit behind one BMC. They take turns, and share a rejected login.
    bmcs: HashMap<Address, Mutex<bmc::Rejections>>,
}

impl Collector {
    pub async fn collect(self) -> Result<(), StoreError> {
        let run = self.run.clone();
        let wanted = |(index, device)| Via::BOTH.map(|via| run.selection.visits(device, via).then_some((index, via)));
        let visits: Vec<(usize, Via)> = run.devices.iter().enumerate().flat_map(wanted).flatten().collect();
        _ = self.events.send(Event::Started { devices: run.devices.len(), visits: visits.len() });

        let bmcs = run.devices.iter().filter_map(|device| device.bmc.as_ref());
        let shared = Arc::new(Shared {
            dialler: Dialler::new(self.keyring.clone(), self.passwords.clone(), self.patience),
            turns: Semaphore::new(visits_at_once()),
            bmcs: bmcs.map(|bmc| (bmc.socket(), Mutex::default())).collect(),
            collector: self,
        });
        let mut tasks = JoinSet::new();
        for (index, via) in visits {
            let (shared, span) =
                (shared.clone(), tracing::info_span!("visit", device = %run.devices[index].name, %via));
            tasks.spawn(async move { shared.visit(&shared.collector.run.devices[index], via).await }.instrument(span));
        }
        // Every task is awaited, even after an error, so that each logs out. One that died leaves
        // no evidence, and its device is then unknown.
        let mut outcome = Ok(());
        while let Some(joined) = tasks.join_next().await {
            if let Ok(Err(error)) = joined {
                shared.collector.stop.cancel();
                outcome = outcome.and(Err(error));
            }
        }
        outcome
    }
}

impl Shared {
    async fn visit(&self, device: &Device, via: Via) -> Result<(), StoreError> {
        let _turn = self.turns.acquire().await;
        let started = Instant::now();
        let failure = match (via, &device.bmc, &device.ssh) {
            _ if self.collector.stop.is_cancelled() => return Ok(()),
            (Via::Bmc, Some(access), _) => self.save(device, via, bmc::visit(self, device, access).await)?,
            (Via::Ssh, _, Some(access)) => self.save(device, via, host::visit(self, device, access).await)?,
            _ => return Ok(()),
        };
        _ = self.collector.events.send(Event::Visited {
            device: device.name.clone(),
            via,
            took: started.elapsed(),
            failure,
        });
        Ok(())
    }

    fn save<T: Serialize>(
        &self,
        device: &Device,
        via: Via,
        evidence: Evidence<T>,
    ) -> Result<Option<Failure>, StoreError> {
        tokio::task::block_in_place(|| self.collector.folder.save_evidence(&device.name, via, &evidence))?;
        Ok(evidence.failure)
    }

    /// Abandons `work` if the run is stopped.
    async fn unless_stopped<T>(&self, via: Via, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let finished = self.collector.stop.run_until_cancelled(work).await;
        finished.unwrap_or_else(|| Err(Failure::new(via.hop(), Trouble::Interrupted, "interrupted")))
    }
}

fn visits_at_once() -> usize {
    let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(1024);
    (files / FILES_PER_VISIT).clamp(1, MOST_VISITS_AT_ONCE) as usize
}
