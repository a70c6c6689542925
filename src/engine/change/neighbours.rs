//! Keeps a shelf or a switch tray from being taken away from devices that are using it.

use std::time::Instant;

use futures::future::join_all;
use indexmap::IndexSet;

use super::line::ask_host;
use super::{Changer, Wait};
use crate::config::device::Device;
use crate::model::name::{Name, Role};
use crate::model::reading::Unread;
use crate::plan::{self, ChangeOutcome, ChangePlan, DevicePlan, DeviceSnapshot, Moment, Questions};

/// The last look at a rack, which the devices of one wave share.
pub struct Asked {
    at: Instant,
    role: Role,
    refusal: Option<ChangeOutcome>,
}

impl Changer<'_> {
    pub(super) async fn heed_neighbours(&self, plan: &mut ChangePlan) {
        // A write that is out is seen through, and what follows it is checked when its turn comes.
        let is_ahead = |work: &DevicePlan| {
            work.sent.is_none()
                && work
                    .remaining()
                    .iter()
                    .any(|step| step.goal.disturbs_the_host())
        };
        let groups: IndexSet<(Name, Role)> = plan
            .planned()
            .filter(|work| is_ahead(work))
            .map(|work| (work.rack.clone(), work.role))
            .collect();
        for (rack, role) in groups {
            if let Some(refusal) = self.ask_neighbours(&rack, role).await {
                plan.stop(
                    |work| work.rack == rack && work.role == role && is_ahead(work),
                    &refusal,
                );
            }
        }
    }

    pub(super) async fn may_take_down(&self, device: &Device) -> Result<(), ChangeOutcome> {
        if device.role == Role::Compute {
            return Ok(());
        }
        let mut last = self.racks[&device.rack].neighbours.lock().await;
        let fresh_for = Wait::new(self.engine).real(self.engine.patience.0 / 3);
        let asked = match last
            .take()
            .filter(|asked| asked.role == device.role && asked.at.elapsed() < fresh_for)
        {
            Some(asked) => asked,
            None => Asked {
                refusal: self.ask_neighbours(&device.rack, device.role).await,
                at: Instant::now(),
                role: device.role,
            },
        };
        last.insert(asked).refusal.clone().map_or(Ok(()), Err)
    }

    async fn ask_neighbours(&self, rack: &Name, role: Role) -> Option<ChangeOutcome> {
        let asked = plan::neighbours(self.order, rack, role).map(async |device| {
            self.stands_in_the_way(device, role)
                .await
                .then_some(&device.name)
        });
        plan::hindrance(
            role,
            &join_all(asked)
                .await
                .into_iter()
                .flatten()
                .collect::<Vec<_>>(),
        )
    }

    async fn stands_in_the_way(&self, device: &Device, role: Role) -> bool {
        if role == Role::PowerShelf {
            let look = self.on_line(device, None, async |line| {
                Ok(line
                    .look(Moment::Glance, |sight| plan::stands_in_the_way(sight, role))
                    .await?)
            });
            return look.await != Ok(false);
        }
        let host = ask_host(
            self.engine,
            device,
            &Questions::at(Moment::Neighbour, self.order, device),
        )
        .await;
        let bmc = Err(Unread::new("the BMC was not asked"));
        plan::stands_in_the_way(
            &DeviceSnapshot {
                order: self.order,
                device,
                bmc,
                host: host.as_ref(),
            },
            role,
        )
    }
}
