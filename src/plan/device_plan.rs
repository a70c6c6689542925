//! One device's part in a change: its steps, how far it has come, and how it ended.

use indexmap::IndexSet;
use jiff::Timestamp;
use serde::Serialize;

use super::goal::{Goal, Install, SettingChange, is_proven_before, staged_flashes};
use super::journal::{JournalEvent, MachineOutline, SentWrite};
use super::marks::BmcMarks;
use super::note::{PlanNote, PlanNoteKind};
use super::outcome::{ChangeOutcome, ChangeStatus};
use super::request::ChangeRequest;
use super::step::Step;
use crate::config::device::Device;
use crate::model::name::{Name, Role};
use crate::model::text::list;

/// The plan for one device, which is kept up to date as it is carried out. Its JSON is a contract.
#[derive(Serialize)]
pub struct DevicePlan {
    pub name: Name,
    pub rack: Name,
    pub role: Role,
    /// The serial that the BMC gave when the plan was made. Every write checks it again.
    pub serial: Option<String>,
    /// The name of the dialect in which the BMC is written to. None if it was not found out.
    pub dialect: Option<String>,
    /// The status is `Planned` for as long as the device has steps to take.
    #[serde(flatten)]
    pub outcome: ChangeOutcome,
    /// What the user should know before confirming. The plan shows these.
    pub notes: IndexSet<PlanNote>,
    /// What came up on the way. The result shows these.
    pub remarks: Vec<String>,
    pub steps: Vec<Step>,
    /// The index of the next step, which is also the number of steps that are done.
    #[serde(rename = "steps_done")]
    pub next: usize,
    /// The id of the unfinished change that this plan carries on.
    pub resumes: Option<String>,
    /// How many of the steps an earlier run did.
    #[serde(skip)]
    pub resumed_at: usize,
    /// The id of the latest emergency stop that the journal had when the plan was made.
    #[serde(skip)]
    pub known_emergency_stop: Option<String>,
    /// What the BMC showed that tells it, and its host, from others.
    #[serde(skip)]
    pub marks: BmcMarks,
    /// True if the BMC listed leak detectors, and the plan relies on them.
    #[serde(skip)]
    pub had_leak_detectors: bool,
    /// What the BMC showed before the change's latest write that may have restarted it.
    #[serde(skip)]
    pub before_restart: Option<MachineOutline>,
    /// The hosts that depend on the device, and that the plan says could not be asked about work.
    #[serde(skip)]
    pub unchecked_neighbours: IndexSet<Name>,
    /// The write of the next step, once this run or an earlier one has journalled it.
    #[serde(skip)]
    pub sent: Option<SentWrite>,
    /// When this run last wrote to the device.
    #[serde(skip)]
    pub last_write: Option<Timestamp>,
    /// The coupled set of firmware that the device needs, or may need.
    #[serde(skip)]
    pub coupled_set: Option<Name>,
    /// The BMC's vendor, or an empty name for standard Redfish. None if the BMC was not read.
    #[serde(skip)]
    pub vendor: Option<String>,
    /// True if the device is part of an NVLink fabric that spans its rack.
    #[serde(skip)]
    pub has_rack_fabric: bool,
    /// True if the BMC said that it is simulated.
    #[serde(skip)]
    pub is_simulated: bool,
    /// True if the host cannot be asked, or the pinned BIOS settings are not seen to be in force.
    /// The device's health then says less about new firmware.
    #[serde(skip)]
    pub has_partial_health: bool,
    /// True if the node was installed, and then failed a check that a right image passes.
    #[serde(skip)]
    pub has_doubtful_image: bool,
    /// True once this run has begun to journal the device's change.
    #[serde(skip)]
    pub is_journalled: bool,
}

impl DevicePlan {
    /// A plan with no steps and the given outcome.
    pub fn new(device: &Device, outcome: ChangeOutcome) -> Self {
        Self {
            name: device.name.clone(),
            rack: device.rack.clone(),
            role: device.role,
            serial: None,
            dialect: None,
            outcome,
            notes: IndexSet::new(),
            remarks: Vec::new(),
            steps: Vec::new(),
            next: 0,
            resumes: None,
            resumed_at: 0,
            known_emergency_stop: None,
            marks: BmcMarks::default(),
            had_leak_detectors: false,
            before_restart: None,
            unchecked_neighbours: IndexSet::new(),
            sent: None,
            last_write: None,
            coupled_set: None,
            vendor: None,
            has_rack_fabric: false,
            is_simulated: false,
            has_partial_health: false,
            has_doubtful_image: false,
            is_journalled: false,
        }
    }

    /// Adds a note that only informs the user. No decision depends on it.
    pub fn add_note(&mut self, text: impl Into<String>) {
        self.notes
            .insert(PlanNote::new(PlanNoteKind::Information, text));
    }

    /// Whether the device still has steps to take.
    pub fn is_planned(&self) -> bool {
        self.outcome.status == ChangeStatus::Planned
    }

    /// Whether the device shows what was asked for, because of this change or already before it.
    pub fn shows_the_result(&self) -> bool {
        matches!(
            self.outcome.status,
            ChangeStatus::Done | ChangeStatus::Unchanged
        )
    }

    /// The steps that are done.
    pub fn done_steps(&self) -> &[Step] {
        &self.steps[..self.next]
    }

    /// The steps that are done, without those of an earlier run.
    pub fn steps_done_in_this_run(&self) -> &[Step] {
        self.steps.get(self.resumed_at..self.next).unwrap_or(&[])
    }

    /// Whether a step that is not yet done takes the device down, or flashes it.
    pub fn will_be_disturbed(&self) -> bool {
        let mut steps = self.remaining().iter();
        steps.any(|step| step.goal.disturbs_the_host())
    }

    /// Whether a write that is still to come may start or restart the host.
    pub fn will_be_powered(&self) -> bool {
        let mut steps = self.remaining().iter();
        steps.any(|step| step.write.is_some() && step.goal.may_start_the_host())
    }

    /// The steps that are not yet done.
    pub fn remaining(&self) -> &[Step] {
        self.steps.get(self.next..).unwrap_or(&[])
    }

    /// The goal of the next step.
    pub fn next_goal(&self) -> Option<&Goal> {
        self.remaining().first().map(|step| &step.goal)
    }

    /// The names of the packages that the plan flashes.
    pub fn packages(&self) -> impl Iterator<Item = &Name> {
        self.steps
            .iter()
            .filter_map(|step| step.goal.flash())
            .map(|flash| &flash.package)
    }

    /// What the plan installs, if it is an install.
    pub fn install(&self) -> Option<&Install> {
        self.steps.iter().find_map(|step| step.goal.install())
    }

    /// Whether the device came through well enough for a rollout to go on with other devices.
    pub fn ended_well(&self) -> bool {
        !self.has_doubtful_image
            && self.outcome.status != ChangeStatus::Failed
            && is_proven_before(self.next_goal())
    }

    /// Whether the device has just been switched off, and its next write has yet to be sent.
    pub fn is_just_switched_off(&self) -> bool {
        let last_done = self.done_steps().last();
        last_done.is_some_and(|step| step.goal == Goal::Off) && self.sent.is_none()
    }

    /// The event with which this run opens the device's journal.
    pub fn first_event(&self, request: &ChangeRequest<'_>, rollout: &str) -> JournalEvent {
        if self.resumes.is_some() {
            return JournalEvent::Resumed;
        }
        JournalEvent::Began {
            command: request.command(),
            rollout: rollout.into(),
            serial: self.serial.clone(),
            simulated: self.is_simulated,
            goals: self.steps.iter().map(|step| step.goal.clone()).collect(),
        }
    }

    /// Ends the plan before its last step. A remark names any firmware that is left staged, and
    /// the outcome says so if the host is left off.
    pub fn stop(&mut self, outcome: ChangeOutcome) {
        let staged = staged_flashes(self.done_steps().iter().map(|step| &step.goal));
        let packages = list(staged.iter().map(|flash| &flash.package));
        // If the step that stopped was reading the versions, its outcome says what runs.
        let outcome_says_so = self.next_goal().is_some_and(Goal::confirms_versions);
        if !packages.is_empty() && !outcome_says_so {
            self.remarks
                .push(format!("staged, and not yet active: {packages}"));
        }
        self.outcome = match self.how_it_is_left_off() {
            Some(how) => outcome.leaving_it_off(how, self.way_back_on()),
            None => outcome,
        };
    }

    /// Words for a device that the plan has shut down, and was still to power on. None for others.
    pub fn how_it_is_left_off(&self) -> Option<&'static str> {
        if !self.remaining().iter().any(|step| step.goal == Goal::On) {
            return None;
        }
        let mut done = self.done_steps().iter().map(|step| &step.goal);
        let is_off = done.rfind(|goal| matches!(goal, Goal::On | Goal::Off)) == Some(&Goal::Off);
        let is_write_out = self.sent.as_ref().is_some_and(|sent| !sent.was_rejected());
        match self.next_goal()? {
            Goal::Off if is_write_out => Some("if it shuts down later, it will be left off"),
            Goal::On if is_off && is_write_out => Some("it was shut down, and may be left off"),
            _ if is_off => Some("it was shut down, and is left off"),
            _ => None,
        }
    }

    /// How to get back a device that is left off. None for one that is still on in the middle of a
    /// longer change, whose outcome already says how to go on.
    fn way_back_on(&self) -> Option<&'static str> {
        let mut goals = self.steps.iter().map(|step| &step.goal);
        if goals.all(|goal| matches!(goal, Goal::Off | Goal::AcCycle(_) | Goal::On)) {
            Some("to power it on, once that is safe, use `bringup power on DEVICE`")
        } else if self.next_goal() == Some(&Goal::Off) {
            None
        } else {
            Some("it is powered on when the same command finishes the change")
        }
    }

    /// Ends the plan after its last step. BIOS settings that still need a boot leave it pending.
    pub fn finish(&mut self) {
        let needs_a_boot = match self.steps.last().map(|step| &step.goal) {
            Some(Goal::BiosPending(settings)) => {
                !settings.iter().all(SettingChange::only_cancels_pending)
            }
            Some(Goal::BiosJob) => true,
            _ => false,
        };
        self.outcome = if needs_a_boot {
            ChangeOutcome::pending_a_boot()
        } else {
            ChangeStatus::Done.into()
        };
    }
}
