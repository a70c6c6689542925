//! The reboot stage. Each cycle is a change like any other: guarded, locked and journalled.

use std::collections::HashMap;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;

use super::Engine;
use super::change::{Changer, Wait, ask_host};
use super::link::Link;
use crate::acceptance::{Cohort, reboot};
use crate::config::device::Device;
use crate::config::stage::Settings;
use crate::facts::host::counters::BOOT;
use crate::model::event::Event;
use crate::model::name::Name;
use crate::model::trial::{Boot, BootEnd};
use crate::plan::{ChangeRequest, ChangeStatus, Host, Intent, Overrides, Questions};
use crate::run::{Run, Selection};
use crate::store::{RunFolder, StoreError};

pub struct Rebooter<'a> {
    pub engine: &'a Engine,
    pub run: &'a Run,
    pub links: &'a HashMap<Name, Link>,
    pub folder: &'a RunFolder,
}

impl Rebooter<'_> {
    pub async fn cycle_all(&self, cohort: &Cohort<'_>) -> Result<(), StoreError> {
        let leave = Overrides {
            force: cohort.settings.force.is_some_and(|force| force.0),
            ..Overrides::default()
        };
        let order = ChangeRequest {
            leave,
            ..ChangeRequest::new(self.run, Intent::Cycle)
        };
        let mut changer = Changer::new(self.engine, &order);
        changer.shows_waves = false;
        let devices = self
            .run
            .devices
            .iter()
            .filter(|device| cohort.nodes.iter().any(|node| node.name == device.name));
        self.engine.tell(Event::RoundBegan {
            trials: cohort.nodes.len() * reboot::cycles(&cohort.settings),
        });
        let cycled =
            join_all(devices.map(|device| self.cycle_node(&changer, device, &cohort.settings)))
                .await;
        cycled
            .into_iter()
            .chain(changer.into_trouble().map(Err))
            .collect()
    }

    async fn cycle_node(
        &self,
        changer: &Changer<'_>,
        device: &Device,
        settings: &Settings,
    ) -> Result<(), StoreError> {
        let mut record = self.folder.boots(&device.name)?;
        // Our own hold would count as someone's work, and a boot would strand its files.
        if let Some(link) = self.links.get(&device.name) {
            _ = link.release().await;
        }
        while reboot::owes_a_boot(self.run, device, settings, &record.boots) {
            let (started, end) = (
                Timestamp::now(),
                self.cycle(changer, device, settings).await?,
            );
            if self.engine.stop.is_cancelled() {
                return Ok(());
            }
            record.boots.push(Boot { started, end });
            self.folder.save_boots(&device.name, &record)?;
            self.engine.tell(Event::TrialEnded);
        }
        if let Some(link) = self.links.get(&device.name) {
            _ = link.hold().await;
        }
        Ok(())
    }

    async fn cycle(
        &self,
        changer: &Changer<'_>,
        device: &Device,
        settings: &Settings,
    ) -> Result<BootEnd, StoreError> {
        let before = self.boot_id(device).await;
        let mut draft = changer.draft(&[device], &[], false).await?;
        draft.plan.arrange(changer.order);
        changer.carry_out(&mut draft.plan, 0).await;
        let work = &draft.plan.devices[0];
        if work.outcome.status != ChangeStatus::Done {
            let [why, remedy] = [&work.outcome.message, &work.outcome.remedy]
                .map(|text| text.iter().cloned().collect());
            return Ok(BootEnd::NotCycled {
                has_failed: work.outcome.status == ChangeStatus::Failed,
                why,
                remedy,
            });
        }
        let head_start = work
            .last_write
            .map_or(0.0, |at| Timestamp::now().duration_since(at).as_secs_f64());
        let mut wait = Wait::new(self.engine);
        let seconds = loop {
            let (now, seconds) = (
                self.boot_id(device).await,
                head_start + wait.elapsed().as_secs_f64(),
            );
            if now.is_some() && now != before {
                break seconds;
            }
            if seconds > reboot::deadline(settings).0
                || wait.pause_for(Duration::from_secs(5)).await.is_err()
            {
                return Ok(BootEnd::NeverReady { seconds });
            }
        };
        // The driver, the fabric and the ports come up after sshd does.
        let probes = [
            &Selection::over_ssh(reboot::RECOUNTED).probes(device.role),
            super::COUNTERS,
        ]
        .concat();
        let questions = Questions {
            probes,
            commands: Vec::new(),
        };
        let mut settling = Wait::new(self.engine);
        loop {
            let Some(Host {
                evidence: recount, ..
            }) = ask_host(self.engine, device, &questions).await
            else {
                return Ok(BootEnd::NeverReady { seconds });
            };
            let is_over = reboot::shortfalls(self.run, device, &recount).is_empty()
                || settling.elapsed() > self.engine.patience.0 * 10;
            if is_over
                || settling
                    .pause_for(self.engine.patience.0 / 2)
                    .await
                    .is_err()
            {
                return Ok(BootEnd::Ready { seconds, recount });
            }
        }
    }

    async fn boot_id(&self, device: &Device) -> Option<String> {
        let host = ask_host(
            self.engine,
            device,
            &Questions {
                probes: vec![&BOOT],
                commands: Vec::new(),
            },
        )
        .await?;
        host.facts.ok()?.boot.ok()
    }
}
