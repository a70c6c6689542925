//! One device's part in a change.

use indexmap::IndexSet;
use serde::Serialize;

use super::journal::{ChangeHistory, Event, Sent};
use super::resume::unsettled_flash;
use super::{
    ChangeOutcome, ChangeRequest, ChangeStatus, DeviceSnapshot, Goal, Intent, Progress, Step, bios,
    firmware, guard, guards, power, progress, provision,
};
use crate::config::device::Device;
use crate::model::name::{Name, Role};

#[derive(Serialize)]
pub struct DevicePlan {
    pub name: Name,
    pub rack: Name,
    pub role: Role,
    pub serial: Option<String>,
    #[serde(flatten)]
    pub outcome: ChangeOutcome,
    pub notes: IndexSet<String>,
    /// What came up as it was carried out.
    pub remarks: Vec<String>,
    pub steps: Vec<Step>,
    /// How many of the steps are done.
    #[serde(rename = "steps_done")]
    pub next: usize,
    /// The unfinished change that this carries on.
    pub resumes: Option<String>,
    /// Its write of the next step, if it made one.
    #[serde(skip)]
    pub sent: Option<Sent>,
    #[serde(skip)]
    pub last_write: Option<jiff::Timestamp>,
    /// The coupled set of firmware that it needs, or may.
    #[serde(skip)]
    pub set: Option<Name>,
    #[serde(skip)]
    pub vendor: Option<&'static str>,
    #[serde(skip)]
    pub has_rack_fabric: bool,
    #[serde(skip)]
    pub is_simulated: bool,
    /// Its health can be checked through its BMC alone.
    #[serde(skip)]
    pub is_half_seen: bool,
    /// It is done, and what it then showed rules out going on with others.
    #[serde(skip)]
    pub is_doubted: bool,
    /// The journal has its beginning.
    #[serde(skip)]
    pub is_begun: bool,
}

impl DevicePlan {
    pub fn ended(device: &Device, outcome: ChangeOutcome) -> Self {
        let (serial, notes, steps, next, resumes, sent, set, vendor) = Default::default();
        let (name, rack, role) = (device.name.clone(), device.rack.clone(), device.role);
        let (is_half_seen, last_write, remarks, has_rack_fabric, is_simulated, is_begun) =
            Default::default();
        Self {
            name,
            rack,
            role,
            serial,
            outcome,
            notes,
            remarks,
            last_write,
            is_half_seen,
            steps,
            next,
            resumes,
            sent,
            set,
            vendor,
            has_rack_fabric,
            is_simulated,
            is_doubted: false,
            is_begun,
        }
    }

    /// A device that could not be looked at, and so may need a coupled set for all that we know.
    pub fn unseen(
        device: &Device,
        outcome: ChangeOutcome,
        order: &ChangeRequest<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Self {
        Self {
            set: firmware::possible_set(order, device, history, rollout),
            ..Self::ended(device, outcome)
        }
    }

    pub fn locked(
        device: &Device,
        order: &ChangeRequest<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Self {
        let refusal = ChangeOutcome::refused(
            "another bringup is changing it",
            "wait for that to end; `bringup journal DEVICE` shows what it does",
        );
        Self::unseen(device, refusal, order, history, rollout)
    }

    /// A BMC that shows nothing until its password has been changed.
    pub fn locked_out(device: &Device) -> Self {
        let note = "the BMC shows nothing until its password is changed, so its serial is checked only after";
        Self {
            steps: vec![Step::password()],
            notes: [note.into()].into(),
            ..Self::ended(device, ChangeStatus::Planned.into())
        }
    }

    /// `rollout` is the update that a rollback undoes.
    pub fn plan(
        sight: &DeviceSnapshot<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Self {
        let mut work = Self::unseen(
            sight.device,
            ChangeStatus::Planned.into(),
            sight.order,
            history,
            rollout,
        );
        if let Err(outcome) = work.fill(sight, history, rollout) {
            work.outcome = outcome;
        }
        work
    }

    fn fill(
        &mut self,
        sight: &DeviceSnapshot<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Result<(), ChangeOutcome> {
        let (order, panel) = (sight.order, sight.panel()?);
        self.vendor = Some(panel.vendor().name);
        self.has_rack_fabric = firmware::health::has_rack_fabric(panel.platform());
        self.serial = panel
            .labels()
            .ok()
            .and_then(|labels| labels.into_iter().next());
        if panel.role() == Role::PowerShelf && self.role != Role::PowerShelf {
            return Err(ChangeOutcome::refused(
                "it is a power shelf",
                "give it `role: power-shelf` in the inventory",
            ));
        }
        match guards::identity(sight, None) {
            Err(doubt) if order.is_forced_off() => self.remarks.extend(doubt.message),
            checked => _ = checked?,
        }
        let goals = self
            .resume(sight, history)
            .map_or_else(|| self.goals(sight, history, rollout), Ok)?;
        self.steps = goals
            .into_iter()
            .map(|goal| Step::towards(goal, sight))
            .collect::<Result<_, _>>()?;
        if self.resumes.is_none() {
            self.see_whether_needed(sight)?;
        }
        // A write that is out already has passed its guards, and must be seen through.
        for step in self.steps[self.next..]
            .iter()
            .filter(|step| step.write.is_some() && self.sent.is_none())
        {
            self.notes
                .extend(guard(&step.goal, sight, self.serial.as_deref())?);
            self.notes
                .extend(unsettled_flash(&step.goal, order, history)?);
        }
        Ok(())
    }

    fn goals(
        &mut self,
        sight: &DeviceSnapshot<'_>,
        history: &ChangeHistory,
        rollout: Option<&str>,
    ) -> Result<Vec<Goal>, ChangeOutcome> {
        match sight.order.intent {
            Intent::Nothing => Ok(Vec::new()),
            Intent::Boot(source) => Ok(vec![Goal::Boot(source)]),
            Intent::Locator(on) => Ok(vec![Goal::Locator(on)]),
            Intent::BmcReset => Ok(vec![Goal::BmcReset(Vec::new())]),
            Intent::Password => Ok(vec![Goal::Password]),
            Intent::Bios { reboot } => bios::goals(self, sight, reboot),
            Intent::Update | Intent::Rollback => firmware::goals(self, sight, history, rollout),
            Intent::Provision => provision::goals(self, sight, history),
            Intent::On | Intent::Off | Intent::Restart | Intent::Cycle | Intent::AcCycle => {
                // A shelf may offer no way to reach the state that it is in already.
                let goals = power::goals(sight)?;
                match &goals[..] {
                    [goal @ (Goal::On | Goal::Off)]
                        if progress(goal, None, sight)? == Progress::DONE =>
                    {
                        let state = if *goal == Goal::On { "on" } else { "off" };
                        Err(ChangeOutcome::saying(
                            ChangeStatus::Unchanged,
                            format!("it is {state} already"),
                        ))
                    }
                    _ => Ok(goals),
                }
            }
        }
    }

    fn see_whether_needed(&self, sight: &DeviceSnapshot<'_>) -> Result<(), ChangeOutcome> {
        let Some(first) = self.steps.first() else {
            return Err(ChangeStatus::Unchanged.into());
        };
        match (&first.goal, progress(&first.goal, None, sight)) {
            (Goal::Boot(_) | Goal::Locator(_), Ok(Progress::Done(_))) => Err(
                ChangeOutcome::saying(ChangeStatus::Unchanged, "it is so already"),
            ),
            (Goal::ByHand { .. }, Ok(Progress::Idle(shows))) => super::silence(
                first,
                None,
                &shows,
                crate::model::units::Seconds(0.0),
                false,
            ),
            _ => Ok(()),
        }
    }

    pub fn is_planned(&self) -> bool {
        self.outcome.status == ChangeStatus::Planned
    }

    pub fn remaining(&self) -> &[Step] {
        self.steps.get(self.next..).unwrap_or(&[])
    }

    pub fn packages(&self) -> impl Iterator<Item = &Name> {
        self.steps
            .iter()
            .filter_map(|step| Some(&step.goal.flash()?.package))
    }

    pub fn is_sound(&self) -> bool {
        !self.is_doubted
            && self.outcome.status != ChangeStatus::Failed
            && is_sound(self.remaining().iter().map(|step| &step.goal))
    }

    /// The journal's first entry of this run.
    pub fn beginning(&self, order: &ChangeRequest<'_>, rollout: &str) -> Event {
        let (serial, goals) = (
            self.serial.clone(),
            self.steps.iter().map(|step| step.goal.clone()).collect(),
        );
        let began = Event::Began {
            command: order.command(),
            rollout: rollout.into(),
            serial,
            simulated: self.is_simulated,
            goals,
        };
        if self.resumes.is_some() {
            Event::Resumed
        } else {
            began
        }
    }

    /// Says what is left waiting in the device, if anything is.
    pub fn stop(&mut self, outcome: ChangeOutcome) {
        let reached: Vec<Goal> = self.steps[..self.next]
            .iter()
            .map(|step| step.goal.clone())
            .collect();
        let is_read = matches!(
            self.remaining().first().map(|step| &step.goal),
            Some(Goal::Running(_) | Goal::ByHand { .. })
        );
        let staged = crate::model::text::list(
            firmware::staged(&reached)
                .into_iter()
                .map(|flash| &flash.package),
        );
        self.remarks.extend(
            (!staged.is_empty() && !is_read)
                .then(|| format!("staged, and not yet active: {staged}")),
        );
        self.outcome = outcome;
    }

    /// Every step is done.
    pub fn finish(&mut self) {
        self.outcome = match self.steps.last().map(|step| &step.goal) {
            Some(Goal::BiosPending(settings)) if settings.iter().all(|it| it.from == it.to) => {
                ChangeStatus::Done.into()
            }
            Some(Goal::BiosPending(_) | Goal::BiosJob) => bios::waiting(),
            _ => ChangeStatus::Done.into(),
        };
    }
}

/// Whether all that is left of a rollout's goals says nothing of what it flashed.
pub fn is_sound<'a>(mut left: impl Iterator<Item = &'a Goal>) -> bool {
    matches!(
        left.next(),
        None | Some(
            Goal::Level(_)
                | Goal::ByHand {
                    is_staged: false,
                    ..
                }
        )
    )
}
