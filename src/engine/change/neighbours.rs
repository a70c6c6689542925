//! Looks at the rest of a rack before a power shelf or a switch tray is taken down.
//!
//! The rules are in `plan/neighbours.rs`.

use std::time::Instant;

use futures::future::join_all;
use indexmap::IndexSet;

use super::changer::{Changer, NeighbourCheck};
use super::session::ask_host;
use super::wait::real_duration;
use crate::config::device::Device;
use crate::model::name::{Name, Role};
use crate::model::reading::Unread;
use crate::plan::{
    ChangeOutcome, ChangePlan, DevicePlan, DeviceSnapshot, HostQuestions, LookPurpose, neighbours,
};

impl Changer<'_> {
    /// While the plan is made: refuses each device that others in its rack are relying on.
    pub(super) async fn refuse_where_neighbours_object(&self, plan: &mut ChangePlan) {
        let groups: IndexSet<(Name, Role)> = plan
            .planned()
            .filter(|device| neighbours::must_check_when_planning(device))
            .map(|device| (device.rack.clone(), device.role))
            .collect();
        for (rack, role) in groups {
            if let Err(refusal) = self.ask_neighbours(&rack, role).await {
                let is_refused = |device: &DevicePlan| {
                    device.rack == rack
                        && device.role == role
                        && neighbours::must_check_when_planning(device)
                };
                plan.stop_where(is_refused, &refusal);
            }
        }
    }

    /// Just before a write that takes `device` down: refuses it if others are relying on it.
    ///
    /// The devices of one wave all ask at about the same time, so a recent answer is used again.
    pub(super) async fn check_neighbours(&self, device: &Device) -> Result<(), ChangeOutcome> {
        if device.role == Role::Compute {
            return Ok(());
        }
        // This is 10 s with the default `--timeout`.
        let fresh_for = real_duration(self.engine, self.timeouts().0 / 3);
        let mut latest = self.racks[&device.rack].neighbour_check.lock().await;
        if let Some(check) = &*latest
            && check.role == device.role
            && check.at.elapsed() < fresh_for
        {
            return check.result.clone();
        }

        let result = self.ask_neighbours(&device.rack, device.role).await;
        *latest = Some(NeighbourCheck {
            at: Instant::now(),
            role: device.role,
            result: result.clone(),
        });
        result
    }

    /// Looks at every device of `rack` that depends on one of `role`, and refuses if any objects.
    async fn ask_neighbours(&self, rack: &Name, role: Role) -> Result<(), ChangeOutcome> {
        let dependants: Vec<&Device> = neighbours::dependants(self.request, rack, role).collect();
        let looks = dependants.iter().map(|device| self.blocks(device, role));
        let answers = join_all(looks).await;

        let mut blockers = Vec::new();
        for (device, is_blocking) in dependants.iter().zip(answers) {
            tracing::debug!(neighbour = %device.name, is_blocking, "looked at a neighbour");
            if is_blocking {
                blockers.push(&device.name);
            }
        }
        match neighbours::refusal(role, &blockers) {
            Some(refusal) => Err(refusal),
            None => Ok(()),
        }
    }

    /// Whether `dependant` keeps a device of `role` from being taken down. For a shelf, only the
    /// dependant's BMC is read; for a switch tray, only its host.
    async fn blocks(&self, dependant: &Device, role: Role) -> bool {
        if role == Role::PowerShelf {
            let look = self.with_session(dependant, None, async |session| {
                let question = |snapshot: &DeviceSnapshot<'_>| neighbours::blocks(snapshot, role);
                Ok(session.look(LookPurpose::BmcOnly, question).await?)
            });
            // A tray that cannot be read is not seen to be off.
            return look.await.unwrap_or(true);
        }
        let questions = HostQuestions::for_look(LookPurpose::Neighbour, self.request, dependant);
        let host = ask_host(self.engine, dependant, &questions).await;
        let snapshot = DeviceSnapshot {
            request: self.request,
            device: dependant,
            bmc: Err(Unread::new("the BMC was not asked")),
            host: host.as_ref(),
        };
        neighbours::blocks(&snapshot, role)
    }
}
