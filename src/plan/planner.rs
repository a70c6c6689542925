//! Makes one device's plan, from the request, one look at the device, and the device's journal.
//!
//! Throughout, `rollout` is the id of the firmware update that a rollback would undo.

use super::assess::progress;
use super::device_plan::DevicePlan;
use super::firmware::dialect::dialect_note;
use super::goal::Goal;
use super::guards::{check_guards, check_identity, guard_notes, shows_leak_detectors};
use super::intent::Intent;
use super::journal::ChangeHistory;
use super::marks::BmcMarks;
use super::note::{PlanNote, PlanNoteKind};
use super::outcome::{ChangeOutcome, ChangeStatus};
use super::progress::Progress;
use super::request::ChangeRequest;
use super::resume::{check_no_unsettled_flash, resume};
use super::silence::waiting_for_a_person;
use super::snapshot::DeviceSnapshot;
use super::step::Step;
use super::writes::step_towards;
use super::{bios, bmc_settings, firmware, power, provision};
use crate::config::device::Device;
use crate::model::name::Role;

impl DevicePlan {
    /// Plans the device in `snapshot`. The status is `Planned` if there are steps to take, and
    /// otherwise says why there are none.
    pub fn plan(
        snapshot: &DeviceSnapshot<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Self {
        let planned = ChangeStatus::Planned.into();
        let mut plan = Self::unread(snapshot.device, planned, snapshot.request, history, rollout);
        if let Err(outcome) = plan.fill_in(snapshot, history, rollout) {
            plan.outcome = outcome;
        }
        plan
    }

    /// The plan for a device that has not been read. It is assumed to need any coupled set of
    /// firmware that it might need.
    pub fn unread(
        device: &Device,
        outcome: ChangeOutcome,
        request: &ChangeRequest<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Self {
        Self {
            coupled_set: firmware::sets::possible_set(request, device, history, rollout),
            known_emergency_stop: history.last_emergency_stop().map(|stop| stop.id.clone()),
            ..Self::new(device, outcome)
        }
    }

    /// The plan for a device whose lock another bringup holds.
    pub fn locked(
        device: &Device,
        request: &ChangeRequest<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Self {
        let refusal = ChangeOutcome::refused(
            "another bringup is changing it",
            "wait for that to end; `bringup journal DEVICE` shows what it does",
        );
        Self::unread(device, refusal, request, history, rollout)
    }

    /// The plan for a BMC that shows nothing until its password has been changed.
    pub fn for_expired_password(device: &Device) -> Self {
        let mut plan = Self::new(device, ChangeStatus::Planned.into());
        plan.steps.push(Step::password());
        plan.notes.insert(PlanNote::new(
            PlanNoteKind::IdentityNotChecked,
            "the BMC shows nothing until its password is changed, so its serial is checked only \
             after",
        ));
        plan
    }

    /// Adds the steps and the notes. An `Err` is the reason that no step will be taken.
    fn fill_in(
        &mut self,
        snapshot: &DeviceSnapshot<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Result<(), ChangeOutcome> {
        self.identify(snapshot)?;
        if snapshot.request.intent == Intent::BmcApply {
            bmc_settings::goals::remark_on_the_rest(self, snapshot);
        }
        let goals = match resume(self, snapshot, history) {
            Some(goals) => goals,
            None => self.new_goals(snapshot, history, rollout)?,
        };
        self.steps = goals
            .into_iter()
            .map(|goal| step_towards(goal, snapshot))
            .collect::<Result<_, _>>()?;
        if self.resumes.is_none() {
            self.check_there_is_work(snapshot)?;
        }
        let mut remaining = self.remaining().iter();
        if remaining.any(|step| step.goal.needs_a_dry_machine()) {
            self.had_leak_detectors = shows_leak_detectors(snapshot) == Ok(true);
        }
        // A write that is already out has passed its guards, and must be followed to its end.
        if self.sent.is_some() {
            self.note_doubts_about_remaining_writes(snapshot);
            return Ok(());
        }
        self.guard_remaining_writes(snapshot, history)
    }

    /// Records what kind of machine the BMC says this is, and refuses a wrong one.
    fn identify(&mut self, snapshot: &DeviceSnapshot<'_>) -> Result<(), ChangeOutcome> {
        let controls = snapshot.controls()?;
        // The emergency stop does not wait for the requests that a dialect's marks may cost.
        if !snapshot.request.is_forced_off() {
            let dialect = controls.dialect();
            self.vendor = Some(dialect.maker().into());
            self.dialect = Some(dialect.name.clone());
            if let Some(note) = dialect_note(controls, snapshot.request.is_firmware()) {
                self.add_note(note);
            }
        }
        self.has_rack_fabric = firmware::health::has_rack_fabric(controls.platform());
        let serials = controls.labels().unwrap_or_default();
        self.serial = serials.into_iter().next();
        self.marks = BmcMarks::read(controls);

        if controls.role() == Role::PowerShelf && self.role != Role::PowerShelf {
            return Err(ChangeOutcome::refused(
                "it is a power shelf",
                "give it `role: power-shelf` in the inventory",
            ));
        }
        if let Err(refusal) = check_identity(snapshot, None) {
            if !snapshot.request.is_forced_off() {
                return Err(refusal);
            }
            // The emergency stop goes ahead, and its result shows the doubt.
            self.remarks.push(refusal.reason().into());
        }
        Ok(())
    }

    /// The goals of a change that begins afresh.
    fn new_goals(
        &mut self,
        snapshot: &DeviceSnapshot<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Result<Vec<Goal>, ChangeOutcome> {
        match snapshot.request.intent {
            Intent::Nothing => Ok(Vec::new()),
            Intent::Boot(source) => Ok(vec![Goal::Boot(source)]),
            Intent::Locator(on) => Ok(vec![Goal::Locator(on)]),
            Intent::BmcReset => Ok(vec![Goal::BmcReset(Vec::new())]),
            Intent::Password => Ok(vec![Goal::Password]),
            Intent::BmcApply => bmc_settings::goals::goals(self, snapshot),
            Intent::Bios { reboot } => bios::goals::goals(self, snapshot, reboot),
            Intent::Update | Intent::Rollback => {
                firmware::goals::goals(self, snapshot, history, rollout)
            }
            Intent::Provision => provision::goals::goals(self, snapshot, history),
            Intent::On | Intent::Off | Intent::Restart | Intent::Cycle | Intent::AcCycle => {
                power_goals(snapshot)
            }
        }
    }

    /// Ends the plan at once if the first step is already done, or is one that a person must do.
    fn check_there_is_work(&self, snapshot: &DeviceSnapshot<'_>) -> Result<(), ChangeOutcome> {
        let Some(first) = self.steps.first() else {
            return Err(ChangeStatus::Unchanged.into());
        };
        match (&first.goal, progress(&first.goal, None, snapshot)) {
            (Goal::Boot(_) | Goal::Locator(_), Ok(Progress::Done(remark))) => {
                let mut message = "it is already set that way".to_owned();
                if let Some(remark) = remark {
                    message += &format!(", but {remark}");
                }
                Err(ChangeOutcome::unchanged(message))
            }
            (
                Goal::ByHand {
                    instructions,
                    is_staged,
                    ..
                },
                Ok(Progress::Idle(shows)),
            ) => Err(waiting_for_a_person(instructions, *is_staged, &shows)),
            _ => Ok(()),
        }
    }

    /// Keeps the guards' notes for the remaining writes, and refuses nothing yet.
    fn note_doubts_about_remaining_writes(&mut self, snapshot: &DeviceSnapshot<'_>) {
        for step in &self.steps[self.next..] {
            if step.write.is_some() {
                let serial = self.serial.as_deref();
                self.notes.extend(guard_notes(&step.goal, snapshot, serial));
            }
        }
    }

    /// Runs the guards for every write that is still to be sent, and keeps their notes.
    fn guard_remaining_writes(
        &mut self,
        snapshot: &DeviceSnapshot<'_>,
        history: &ChangeHistory,
    ) -> Result<(), ChangeOutcome> {
        for step in &self.steps[self.next..] {
            if step.write.is_none() {
                continue;
            }
            let notes = check_guards(&step.goal, snapshot, self.serial.as_deref())?;
            self.notes.extend(notes);
            if let Some(note) = check_no_unsettled_flash(&step.goal, snapshot.request, history)? {
                self.notes.insert(note);
            }
        }
        Ok(())
    }
}

/// The goals of a `power` command, unless the device is already on or off as asked.
///
/// This is decided before any write is chosen, because a shelf may offer no way to reach the state
/// that it is already in.
fn power_goals(snapshot: &DeviceSnapshot<'_>) -> Result<Vec<Goal>, ChangeOutcome> {
    let goals = power::goals(snapshot)?;
    let message = match goals[..] {
        [Goal::On] => "it is on already",
        [Goal::Off] => "it is off already",
        _ => return Ok(goals),
    };
    if progress(&goals[0], None, snapshot)? == Progress::DONE {
        return Err(ChangeOutcome::unchanged(message));
    }
    Ok(goals)
}
