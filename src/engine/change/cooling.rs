//! Reads the CDUs of a rack before anything in it is powered on or restarted.
//!
//! The rules are in `plan/cooling.rs`. A CDU is not locked, since changes in several racks may read
//! it at once.

use std::time::Instant;

use futures::future::join_all;
use indexmap::IndexSet;

use super::changer::{Changer, CoolingCheck, CoolingMoment};
use super::wait::real_duration;
use crate::engine::controller;
use crate::model::name::Name;
use crate::plan::cooling::{self, CoolingVerdict};
use crate::plan::{ChangeOutcome, ChangePlan, DevicePlan};

impl Changer<'_> {
    /// While the plan is made: refuses each device that would get power in a rack without cooling.
    pub(super) async fn consult_cooling(&self, plan: &mut ChangePlan) {
        let to_power = plan.planned().filter(|device| device.will_be_powered());
        let racks: IndexSet<Name> = to_power.map(|device| device.rack.clone()).collect();
        let check = |rack| self.check_rack(rack, CoolingMoment::Planning);
        let verdicts = join_all(racks.iter().map(check)).await;

        for (rack, verdict) in racks.iter().zip(verdicts) {
            let is_concerned = |device: &DevicePlan| {
                device.rack == *rack && device.is_planned() && device.will_be_powered()
            };
            match verdict {
                Ok(notes) => {
                    for device in plan.devices.iter_mut().filter(|it| is_concerned(it)) {
                        device.notes.extend(notes.iter().cloned());
                    }
                }
                // A write that is already out must be followed to its end. The next is guarded.
                Err(refusal) => {
                    plan.stop_where(|it| is_concerned(it) && it.sent.is_none(), &refusal)
                }
            }
        }
    }

    /// Just before a write that may start `device`: refuses it unless its rack has cooling.
    pub(super) async fn check_cooling(&self, device: &DevicePlan) -> Result<(), ChangeOutcome> {
        let verdict = self
            .check_rack(&device.rack, CoolingMoment::BeforeWrite)
            .await;
        if self.is_stopped() {
            return Err(ChangeOutcome::interrupted());
        }
        cooling::still_checked(device.notes.iter(), &verdict?)
    }

    /// Asks every CDU that the inventory gives the rack.
    async fn check_rack(&self, rack: &Name, moment: CoolingMoment) -> CoolingVerdict {
        let slots = self.request.run.slots.iter();
        let mut notes = Vec::new();
        for slot in slots.filter(|slot| slot.serves.contains(rack)) {
            notes.extend(self.check_cdu(&slot.name, moment).await?);
        }
        Ok(notes)
    }

    /// The devices of one wave all ask at about the same time, so a recent reading is used again.
    async fn check_cdu(&self, name: &Name, moment: CoolingMoment) -> CoolingVerdict {
        let Some(unit) = self.cooling_units.get(name) else {
            return Err(cooling::cannot_see(name, "it has changed in the inventory"));
        };
        // This is 3 s with the default `--timeout`.
        let fresh_for = real_duration(self.engine, self.timeouts().0 / 10);
        let mut latest = unit.latest_check.lock().await;
        if let Some(check) = &*latest
            && check.moment == moment
            && check.at.elapsed() < fresh_for
        {
            return check.verdict.clone();
        }

        let run = self.request.run;
        let subject = cooling::subject(run, unit.device);
        // Boxed, so that the changes of devices are no larger for it.
        let visit = Box::pin(controller::visit(self.engine, None, unit.device, subject));
        let verdict = cooling::judge(run, unit.device, visit.await.as_ref());
        tracing::debug!(cdu = %name, allows_power = verdict.is_ok(), "read a CDU");
        *latest = Some(CoolingCheck {
            at: Instant::now(),
            moment,
            verdict: verdict.clone(),
        });
        verdict
    }
}
