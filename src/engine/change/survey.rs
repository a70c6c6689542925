//! From the targets to a plan. It takes the devices' locks, and writes to none of them.

use futures::future::join_all;
use indexmap::IndexSet;

use super::line::may_pass;
use super::{Changer, Wait};
use crate::config::catalogue::Image;
use crate::config::device::Device;
use crate::model::name::Name;
use crate::model::reading::Unread;
use crate::plan::journal::ChangeHistory;
use crate::plan::{self, ChangeOutcome, ChangePlan, DevicePlan, DeviceSnapshot, Intent, Moment};
use crate::store::{Claim, StoreError};

/// A plan that is yet to be put in waves.
pub struct Draft {
    pub plan: ChangePlan,
    /// Pairs with the plan's devices.
    pub histories: Vec<ChangeHistory>,
    /// No other bringup changes the devices until these are dropped.
    _claims: Vec<Claim>,
}

impl Changer<'_> {
    /// `others` are the rest of the targets' racks, less what was excluded. A dry run takes no lock.
    pub async fn draft(
        &self,
        targets: &[&Device],
        others: &[&Device],
        is_dry: bool,
    ) -> Result<Draft, StoreError> {
        let (mut claims, mut histories, mut is_taken) = (Vec::new(), Vec::new(), Vec::new());
        for device in targets {
            let journal = self.engine.store.journal(&device.name);
            let is_unhindered = self.order.is_forced_off();
            let claim = (!is_dry && !is_unhindered)
                .then(|| journal.claim())
                .transpose()?;
            is_taken.push(matches!(claim, Some(None)));
            claims.extend(claim.flatten());
            histories.push(ChangeHistory::new(&journal.entries().or_else(|error| {
                if is_unhindered {
                    Ok(Vec::new())
                } else {
                    Err(error)
                }
            })?));
        }
        let rollout = ChangeHistory::latest_rollout(&histories);
        let works = targets.iter().zip(&histories).zip(is_taken).map(
            async |((device, history), is_taken)| match is_taken {
                true => DevicePlan::locked(device, self.order, history, rollout),
                false => self.work(device, history, rollout).await,
            },
        );
        let mut plan = ChangePlan::new(self.order, join_all(works).await);
        plan.refuse_doubles(self.order);
        plan.spare_the_finished(self.order, &histories);
        self.heed_neighbours(&mut plan).await;
        if self.order.is_firmware() {
            self.verify_packages(&mut plan).await;
            let (racks, mut rest) = (plan.coupled_racks(), Vec::new());
            for device in others.iter().filter(|device| racks.contains(&device.rack)) {
                rest.push((
                    device,
                    ChangeHistory::new(&self.engine.store.journal(&device.name).entries()?),
                ));
            }
            rest.retain(|(device, history)| {
                plan::firmware::possible_set(self.order, device, history, rollout).is_some()
            });
            plan.keep_sets_whole(
                &join_all(
                    rest.iter()
                        .map(|(device, history)| self.work(device, history, rollout)),
                )
                .await,
            );
            plan.join_rollout(&histories);
        }
        plan.add_notes();
        Ok(Draft {
            plan,
            histories,
            _claims: claims,
        })
    }

    async fn work(
        &self,
        device: &Device,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> DevicePlan {
        let _turn = self.engine.turns.take().await;
        if self.order.intent == Intent::Password {
            return self.plan_password(device, history).await;
        }
        // A write that an earlier run left out there may have taken the BMC away for a while.
        let out = plan::unfinished(self.order, history)
            .filter(|change| change.sent.is_some() || self.order.is_firmware());
        let away = out
            .and_then(|change| change.next_goal())
            .filter(|goal| goal.takes_the_bmc_away());
        let (most, mut wait) = (
            away.map(|_| self.engine.patience.0 * 40),
            Wait::new(self.engine),
        );
        let planned = self.on_line(device, None, async |line| {
            loop {
                match line
                    .look(Moment::Planning, |sight| {
                        DevicePlan::plan(sight, history, rollout)
                    })
                    .await
                {
                    Err(failure)
                        if may_pass(&failure) && most.is_some_and(|most| wait.elapsed() < most) =>
                    {
                        self.tell(device, "waiting for the BMC to come back".into(), false);
                        wait.pause().await?;
                    }
                    planned => {
                        return Ok(DevicePlan {
                            is_simulated: line.http.is_simulated(),
                            ..planned?
                        });
                    }
                }
            }
        });
        planned.await.unwrap_or_else(|outcome| {
            DevicePlan::unseen(device, outcome, self.order, history, rollout)
        })
    }

    /// Reads devices, and changes nothing. Each answer says whether it came from a simulator.
    pub async fn read<T>(
        &self,
        devices: &[&Device],
        moment: Moment<'_>,
        question: impl Fn(&DeviceSnapshot<'_>) -> Result<T, Unread>,
    ) -> Vec<(Result<T, ChangeOutcome>, bool)> {
        let each = devices.iter().map(async |device| {
            let (_turn, mut is_simulated) = (self.engine.turns.take().await, false);
            let answer = self.on_line(device, None, async |line| {
                let answer = line.look(moment, &question).await;
                is_simulated = line.http.is_simulated();
                Ok(answer??)
            });
            (answer.await, is_simulated)
        });
        join_all(each).await
    }

    /// The files that the plan flashes.
    pub fn images(&self, plan: &ChangePlan) -> Vec<Image> {
        let packages: IndexSet<&Name> = plan.planned().flat_map(DevicePlan::packages).collect();
        packages
            .into_iter()
            .filter_map(|name| self.order.catalogue.package(name)?.image.clone())
            .collect()
    }

    /// One bad file shows that the catalogue cannot be trusted, and so refuses every device.
    async fn verify_packages(&self, plan: &mut ChangePlan) {
        let mut faults = Vec::new();
        for image in self.images(plan) {
            let verified = tokio::task::spawn_blocking(move || image.verify()).await;
            faults.extend(verified.map_err(|error| error.to_string()).flatten().err());
        }
        if !faults.is_empty() {
            plan.stop(
                |_| true,
                &ChangeOutcome::refused(
                    faults.join("; "),
                    "fetch the package again, or correct the catalogue",
                ),
            );
        }
        if self.order.catalogue.is_example {
            let why = format!(
                "{} is an example, and its files are not firmware",
                self.order.catalogue.label
            );
            plan.stop(
                |work| !work.is_simulated,
                &ChangeOutcome::refused(why, "write a catalogue of your vendor's packages"),
            );
        }
    }
}
