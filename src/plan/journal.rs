//! A device's journal: who did what and when. A write is entered before it is sent.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::firmware::Flash;
use super::{ChangeOutcome, ChangeStatus, Goal};

pub const UPDATE: &str = "firmware update";
pub const ROLLBACK: &str = "firmware rollback";
pub const PROVISION: &str = "provision";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub schema: u32,
    pub at: Timestamp,
    pub who: String,
    pub change: String,
    #[serde(flatten)]
    pub event: Event,
}

/// Steps count from 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum Event {
    Began {
        command: String,
        rollout: String,
        serial: Option<String>,
        simulated: bool,
        goals: Vec<Goal>,
    },
    Resumed,
    Sending {
        step: usize,
        what: String,
        request: String,
        witness: PreWriteState,
    },
    Answered {
        step: usize,
        reception: Reception,
    },
    /// The device was seen to go down, or to set to work.
    Begun {
        step: usize,
    },
    Reached {
        step: usize,
        what: String,
    },
    Ended(ChangeOutcome),
}

/// What the device showed just before a write, by which its effect will be known.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct PreWriteState {
    pub boot_id: Option<String>,
    pub host_boot: Option<String>,
    pub had_booted: bool,
    pub bmc_boot: Option<Timestamp>,
    pub tasks: Vec<String>,
    /// What iLO, or the host, said of the last update.
    pub update_state: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reception {
    Accepted {
        task: Option<String>,
    },
    /// It had no effect.
    Rejected(String),
    /// A 5xx. It may have had its effect all the same.
    Error(String),
    Unanswered(String),
}

/// A write whose result has not yet been seen.
#[derive(Clone, Debug)]
pub struct Sent {
    pub at: Timestamp,
    pub witness: PreWriteState,
    /// None if bringup died first.
    pub reception: Option<Reception>,
    pub has_begun: bool,
}

impl Sent {
    pub fn was_accepted(&self) -> bool {
        matches!(self.reception, Some(Reception::Accepted { .. }))
    }
}

/// One command's work on one device, over however many runs it took.
#[derive(Clone, Debug)]
pub struct Change {
    pub id: String,
    pub rollout: String,
    pub command: String,
    pub serial: Option<String>,
    pub goals: Vec<Goal>,
    pub began: Timestamp,
    pub touched: Timestamp,
    /// The first goal not yet reached.
    pub next: usize,
    pub sent: Option<Sent>,
    pub ended: Option<ChangeStatus>,
    /// An installer was seen to have leave to erase.
    pub has_erased: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ChangeHistory(pub Vec<Change>);

impl ChangeHistory {
    pub fn new(entries: &[Entry]) -> Self {
        let mut changes: Vec<Change> = Vec::new();
        for Entry {
            at,
            change: id,
            event,
            ..
        } in entries.iter().cloned()
        {
            if let Event::Began {
                command,
                rollout,
                serial,
                goals,
                ..
            } = event
            {
                changes.push(Change {
                    id,
                    rollout,
                    command,
                    serial,
                    goals,
                    began: at,
                    touched: at,
                    next: 0,
                    sent: None,
                    ended: None,
                    has_erased: false,
                });
            } else if let Some(change) = changes.iter_mut().rfind(|change| change.id == id) {
                change.take(at, event);
            }
        }
        Self(changes)
    }

    pub fn last_firmware(&self) -> Option<&Change> {
        self.0
            .iter()
            .rfind(|change| [UPDATE, ROLLBACK].contains(&change.command.as_str()))
    }

    /// Those that got as far as a write.
    pub fn installs(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.0.iter().filter(|change| {
            change.command == PROVISION && (change.next > 0 || change.sent.is_some())
        })
    }

    pub fn updates(&self) -> impl DoubleEndedIterator<Item = &Change> {
        self.0
            .iter()
            .filter(|change| change.command == UPDATE && change.flashed().next().is_some())
    }
}

impl Change {
    /// Whether it alters what a preflight checks, so that one made before it is out of date.
    pub fn needs_new_preflight(&self) -> bool {
        ["provision", "firmware", "bios"]
            .iter()
            .any(|kind| self.command.starts_with(kind))
    }

    fn take(&mut self, at: Timestamp, event: Event) {
        self.touched = at;
        match event {
            Event::Began { .. } | Event::Resumed => self.ended = None,
            Event::Sending { step, witness, .. } => {
                (self.next, self.sent) = (
                    step,
                    Some(Sent {
                        at,
                        witness,
                        reception: None,
                        has_begun: false,
                    }),
                );
            }
            Event::Answered {
                reception: Reception::Rejected(_),
                ..
            } => self.sent = None,
            Event::Answered { reception, .. } => self
                .sent
                .iter_mut()
                .for_each(|sent| sent.reception = Some(reception.clone())),
            Event::Begun { step } if matches!(self.goals.get(step), Some(Goal::Follow(_))) => {
                self.has_erased = true
            }
            Event::Begun { .. } => self.sent.iter_mut().for_each(|sent| sent.has_begun = true),
            Event::Reached { step, .. } => (self.next, self.sent) = (step.saturating_add(1), None),
            Event::Ended(outcome) => {
                self.sent
                    .take_if(|_| outcome.status == ChangeStatus::Failed);
                self.ended = Some(outcome.status);
            }
        }
    }

    pub fn next_goal(&self) -> Option<&Goal> {
        self.goals.get(self.next)
    }

    /// The flashes that may have changed the device.
    pub fn flashed(&self) -> impl Iterator<Item = &Flash> {
        let was_tried = self.sent.is_some() || self.ended == Some(ChangeStatus::Failed);
        self.goals
            .iter()
            .take(self.next.saturating_add(was_tried.into()))
            .filter_map(Goal::flash)
    }

    /// The flashes that have ended, and whose versions have yet to be seen running.
    pub fn staged(&self) -> Vec<&Flash> {
        let reached = &self.goals[..self.next.min(self.goals.len())];
        if self.is_open_firmware() {
            super::firmware::staged(reached)
        } else {
            Vec::new()
        }
    }

    /// A firmware change stays open until the running versions have been read, rightly or wrongly.
    pub fn is_open_firmware(&self) -> bool {
        match (self.next_goal(), self.ended) {
            (None | Some(Goal::Level(_)), Some(_))
            | (Some(Goal::Running(_)), Some(ChangeStatus::Failed)) => false,
            (_, ended) => ended != Some(ChangeStatus::Done),
        }
    }

    /// Whether its packages ran, and left the device healthy.
    pub fn is_proof(&self) -> bool {
        super::work::is_sound(self.goals.iter().skip(self.next))
    }
}
