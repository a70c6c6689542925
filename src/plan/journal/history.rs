//! Replays a device's journal, to find what each change did and where it stopped.

use jiff::Timestamp;

use super::command::ChangeCommand;
use super::entry::{JournalEntry, JournalEvent, MachineOutline, PreWriteState, Reception};
use crate::plan::goal::{Flash, Goal, Install, is_proven_before, staged_flashes};
use crate::plan::intent::Intent;
use crate::plan::outcome::ChangeStatus;

/// A write that was journalled, and whose result has not yet been seen.
#[derive(Clone, Debug)]
pub struct SentWrite {
    pub at: Timestamp,
    pub pre_write_state: PreWriteState,
    /// None until the attempt ends, and for good if bringup died first.
    pub reception: Option<Reception>,
    /// What a BMC that accepted the write said besides.
    pub message: Option<String>,
    /// True once the device has been seen to act on the write.
    pub has_begun: bool,
    /// True once the write has been out for so long that what the device shows is no passing state.
    pub has_settled: bool,
}

impl SentWrite {
    /// A write that has no answer yet.
    pub fn new(at: Timestamp, pre_write_state: PreWriteState) -> Self {
        Self {
            at,
            pre_write_state,
            reception: None,
            message: None,
            has_begun: false,
            has_settled: false,
        }
    }

    /// Whether the device answered that it took the write.
    pub fn was_accepted(&self) -> bool {
        matches!(self.reception, Some(Reception::Accepted { .. }))
    }

    /// Whether the write is known to have had no effect.
    pub fn was_rejected(&self) -> bool {
        matches!(self.reception, Some(Reception::Rejected(_)))
    }

    /// Whether the write is known to have reached the device, by its answer or by its effect.
    pub fn has_arrived(&self) -> bool {
        self.was_accepted() || self.has_begun
    }

    /// The path of the task that the BMC named in its answer.
    pub fn task(&self) -> Option<&str> {
        match &self.reception {
            Some(Reception::Accepted { task }) => task.as_deref(),
            _ => None,
        }
    }
}

/// One command's work on one device, over however many runs it took.
#[derive(Clone, Debug)]
pub struct JournalledChange {
    pub id: String,
    /// The id of the firmware update that this change belongs to, or else its own id.
    pub rollout: String,
    pub command: ChangeCommand,
    /// The serial of the machine that the plan was made for.
    pub serial: Option<String>,
    pub goals: Vec<Goal>,
    /// The time of the first entry.
    pub began: Timestamp,
    /// The time of the latest entry.
    pub touched: Timestamp,
    /// The index of the first goal that has not been reached.
    pub next: usize,
    /// The write for that goal, if one is unsettled.
    pub sent: Option<SentWrite>,
    /// What the BMC showed before the latest write that may have restarted it.
    pub before_restart: Option<MachineOutline>,
    /// How the latest run ended. None if it is still going, or was killed.
    pub ended: Option<ChangeStatus>,
    /// True if an installer was seen to have been given permission to erase the disks.
    pub has_erased: bool,
}

/// Every change that a device's journal records, oldest first.
#[derive(Clone, Debug, Default)]
pub struct ChangeHistory(pub Vec<JournalledChange>);

impl ChangeHistory {
    /// Replays one device's entries. An entry whose change never began is ignored.
    ///
    /// Dumps and changes of the toolkit are left out. They alter nothing that another change or a
    /// check looks at, and must not hide an unfinished change that came before them.
    pub fn new(entries: &[JournalEntry]) -> Self {
        let mut changes: Vec<JournalledChange> = Vec::new();
        for entry in entries {
            if let Some(change) = JournalledChange::begun_by(entry) {
                changes.push(change);
            } else if let Some(change) = changes.iter_mut().rfind(|known| known.id == entry.change)
            {
                change.apply(entry);
            }
        }
        changes.retain(|change| !change.command.is_incidental());
        Self(changes)
    }

    /// The latest `power off --force`.
    pub fn last_emergency_stop(&self) -> Option<&JournalledChange> {
        let command = ChangeCommand::new(Intent::Off, true);
        self.0.iter().rfind(|change| change.command == command)
    }

    /// The latest firmware update or rollback.
    pub fn last_firmware(&self) -> Option<&JournalledChange> {
        self.0
            .iter()
            .rfind(|change| change.command.intent().is_some_and(Intent::is_firmware))
    }

    /// The installs that got as far as a write.
    pub fn installs(&self) -> impl DoubleEndedIterator<Item = &JournalledChange> {
        self.0
            .iter()
            .filter(|change| change.command.is(Intent::Provision) && change.has_started())
    }

    /// The firmware updates that may have flashed something.
    pub fn updates(&self) -> impl DoubleEndedIterator<Item = &JournalledChange> {
        self.0
            .iter()
            .filter(|change| change.command.is(Intent::Update) && change.flashed().next().is_some())
    }

    /// The id of the newest firmware update of any of these devices, which a rollback undoes.
    pub fn latest_rollout(histories: &[Self]) -> Option<&str> {
        let updates = histories.iter().flat_map(Self::updates);
        let newest = updates.max_by_key(|change| change.touched)?;
        Some(&newest.rollout)
    }
}

impl JournalledChange {
    /// The change that `entry` begins, if it begins one.
    fn begun_by(entry: &JournalEntry) -> Option<Self> {
        let JournalEvent::Began {
            command,
            rollout,
            serial,
            goals,
            ..
        } = &entry.event
        else {
            return None;
        };
        Some(Self {
            id: entry.change.clone(),
            rollout: rollout.clone(),
            command: command.clone(),
            serial: serial.clone(),
            goals: goals.clone(),
            began: entry.at,
            touched: entry.at,
            next: 0,
            sent: None,
            before_restart: None,
            ended: None,
            has_erased: false,
        })
    }

    /// Brings the change up to date with one of its later entries.
    fn apply(&mut self, entry: &JournalEntry) {
        self.touched = entry.at;
        match &entry.event {
            JournalEvent::Began { .. } | JournalEvent::Resumed => self.ended = None,
            JournalEvent::Sending {
                step,
                pre_write_state,
                ..
            } => {
                self.next = *step;
                self.sent = Some(SentWrite::new(entry.at, pre_write_state.clone()));
                if self.next_goal().is_some_and(Goal::may_restart_the_bmc) {
                    self.before_restart = Some(pre_write_state.outline.clone().unwrap_or_default());
                }
            }
            JournalEvent::Answered {
                reception, message, ..
            } => {
                if matches!(reception, Reception::Rejected(_)) {
                    // A rejected write had no effect, so nothing is left to settle.
                    self.sent = None;
                } else if let Some(sent) = &mut self.sent {
                    sent.reception = Some(reception.clone());
                    sent.message = message.clone();
                }
            }
            JournalEvent::Begun { step } => {
                if matches!(self.goals.get(*step), Some(Goal::Follow(_))) {
                    self.has_erased = true;
                } else if let Some(sent) = &mut self.sent {
                    sent.has_begun = true;
                }
            }
            JournalEvent::Reached { step, .. } => {
                self.next = step.saturating_add(1);
                self.sent = None;
            }
            JournalEvent::Swapped { .. } => {}
            JournalEvent::Ended(outcome) => {
                // A failure settles the write, since it is then known to have had no effect.
                if outcome.status == ChangeStatus::Failed {
                    self.sent = None;
                }
                // The user has been told of whatever did not come back. New firmware may rightly
                // show less, so a later run is held only to the baseline and the platform.
                if outcome.status == ChangeStatus::Refused {
                    self.before_restart = None;
                }
                self.ended = Some(outcome.status);
            }
        }
    }

    /// Whether the change alters what a preflight checks, so that an earlier one is out of date.
    pub fn needs_new_preflight(&self) -> bool {
        self.command.needs_new_preflight()
    }

    /// Whether a goal has been reached, or a write is unsettled.
    pub fn has_started(&self) -> bool {
        self.next > 0 || self.sent.is_some()
    }

    /// Whether the change ended with every goal reached.
    pub fn is_done(&self) -> bool {
        self.ended == Some(ChangeStatus::Done)
    }

    /// The first goal that has not been reached.
    pub fn next_goal(&self) -> Option<&Goal> {
        self.goals.get(self.next)
    }

    /// The goals that have been reached.
    pub fn reached_goals(&self) -> impl Iterator<Item = &Goal> {
        self.goals.iter().take(self.next)
    }

    /// What the change installs, if it is an install.
    pub fn install(&self) -> Option<&Install> {
        self.goals.iter().find_map(Goal::install)
    }

    /// The flashes that may have changed the device, including one that failed or is unsettled.
    pub fn flashed(&self) -> impl Iterator<Item = &Flash> {
        let has_tried_next = self.sent.is_some() || self.ended == Some(ChangeStatus::Failed);
        let tried = self.next.saturating_add(usize::from(has_tried_next));
        self.goals.iter().take(tried).filter_map(Goal::flash)
    }

    /// The flashes that have ended, and whose versions have not yet been seen running.
    pub fn staged(&self) -> Vec<&Flash> {
        if self.is_open_firmware() {
            staged_flashes(self.reached_goals())
        } else {
            Vec::new()
        }
    }

    /// Whether this firmware change can still be carried on.
    ///
    /// It stays open until the running versions have been read, whether they were right or wrong.
    pub fn is_open_firmware(&self) -> bool {
        let Some(status) = self.ended else {
            return true;
        };
        match self.next_goal() {
            None | Some(Goal::AtBaseline(_)) => false,
            Some(Goal::Running(_)) if status == ChangeStatus::Failed => false,
            Some(_) => status != ChangeStatus::Done,
        }
    }

    /// Whether the change's packages were seen to run, and left the device healthy.
    pub fn proves_its_packages(&self) -> bool {
        is_proven_before(self.next_goal())
    }
}
