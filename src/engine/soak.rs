//! Watches a BMC while its rack is under load, and halts the rack for a leak.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::trial::Halt;
use super::{Engine, bmc};
use crate::acceptance::watch::{self, Look};
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::event::Event;
use crate::model::finding::Status;
use crate::model::trial::{BmcWatch, JobEnd};
use crate::platform::Fitted;
use crate::run::Run;
use crate::store::{RunFolder, StoreError};

const PAUSE: Duration = Duration::from_secs(30);
const RETRY_PAUSE: Duration = Duration::from_secs(5);
/// Leak detectors that cannot be read this many times in a row have stayed unreadable.
const MOST_MISSES: usize = 3;
const MOST_KEPT: usize = 40;

pub struct Watcher<'a> {
    engine: &'a Engine,
    run: &'a Run,
    device: &'a Device,
    halt: &'a Halt,
    folder: &'a RunFolder,
    watch: BmcWatch,
    gist: Option<Vec<(CheckId, Status, Option<String>)>>,
    misses: usize,
    /// None until the platform or the BMC has said.
    has_detectors: Option<bool>,
}

impl<'a> Watcher<'a> {
    pub fn new(
        engine: &'a Engine,
        run: &'a Run,
        device: &'a Device,
        halt: &'a Halt,
        folder: &'a RunFolder,
    ) -> Result<Self, StoreError> {
        let pinned = run
            .baseline(device)
            .and_then(|baseline| *baseline.hardware.leak_detectors)
            .map(|count| count > 0);
        let of_platform = run
            .subject(device)
            .platform
            .map(|platform| platform.leak_detectors)
            .filter(|fitted| *fitted != Fitted::Some);
        let has_detectors = pinned.or(of_platform.map(|fitted| matches!(fitted, Fitted::Count(_))));
        let watch = folder.watch(&device.name)?.unwrap_or_default();
        Ok(Self {
            engine,
            run,
            device,
            halt,
            folder,
            watch,
            gist: None,
            misses: 0,
            has_detectors,
        })
    }

    /// Before any load: looks until the leak detectors have been read, or have stayed unreadable.
    pub async fn prime(&mut self) -> Result<(), StoreError> {
        if self.device.bmc.is_none() {
            self.watch.went_blind = self.has_detectors == Some(true);
            return if self.watch.went_blind {
                self.alarm("has leak detectors, and no BMC address")
            } else {
                Ok(())
            };
        }
        self.look().await?;
        while (1..MOST_MISSES).contains(&self.misses) && !self.engine.stop.is_cancelled() {
            tokio::time::sleep(self.engine.paced(RETRY_PAUSE)).await;
            self.look().await?;
        }
        Ok(())
    }

    /// Looks until `done`, and once more after.
    pub async fn follow(&mut self, done: &CancellationToken) -> Result<(), StoreError> {
        while self.device.bmc.is_some() && !done.is_cancelled() {
            let pause = if (1..MOST_MISSES).contains(&self.misses) {
                RETRY_PAUSE
            } else {
                PAUSE
            };
            done.run_until_cancelled(tokio::time::sleep(self.engine.paced(pause)))
                .await;
            self.look().await?;
        }
        self.device.bmc.as_ref().map_or(Ok(()), |_| self.save())
    }

    async fn look(&mut self) -> Result<(), StoreError> {
        let Some(access) = self
            .device
            .bmc
            .as_ref()
            .filter(|_| !self.engine.stop.is_cancelled())
        else {
            return Ok(());
        };
        let evidence = bmc::visit(
            self.engine,
            None,
            self.device,
            access,
            watch::subject(self.run, self.device),
        )
        .await;
        if self.engine.stop.is_cancelled() {
            return Ok(());
        }
        let look = Look::at(self.run, self.device, &evidence);
        let (status, gist) = (look.leak_status(), Some(look.gist()));
        let is_news = gist != self.gist
            && (self.watch.kept.len() < MOST_KEPT
                || status == Some(Status::Fail) && !self.halt.is_called());
        self.watch.glances.push(look.glance);
        self.watch.kept.extend(is_news.then_some(evidence));
        self.gist = gist;
        if status != Some(Status::Unknown) {
            self.has_detectors
                .get_or_insert(status != Some(Status::Skipped));
        }
        // Detectors that vanish from the BMC's list are as unreadable as those that give an error.
        let is_missed = self.has_detectors != Some(false)
            && matches!(status, Some(Status::Unknown | Status::Skipped));
        self.misses = if is_missed { self.misses + 1 } else { 0 };
        if status == Some(Status::Fail) {
            self.alarm("has a leak detector in alarm")
        } else if self.misses == MOST_MISSES {
            self.watch.went_blind = true;
            self.alarm("has leak detectors that cannot be read")
        } else if is_news || self.watch.glances.len().is_multiple_of(10) {
            self.save()
        } else {
            Ok(())
        }
    }

    fn alarm(&self, why: &str) -> Result<(), StoreError> {
        if self.halt.call(JobEnd::Leak(self.device.name.clone())) {
            self.engine.tell(Event::Note(format!(
                "{} {why}. Stopping the load on {}.",
                self.device.name, self.device.rack
            )));
        }
        self.save()
    }

    fn save(&self) -> Result<(), StoreError> {
        self.folder
            .save_watch(&self.device.name, &self.watch)
            .inspect_err(|_| self.engine.stop.cancel())
    }
}
