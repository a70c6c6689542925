//! The runs and changes that are under way, or were interrupted.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::name::Name;
use crate::plan::ChangeStatus;
use crate::plan::Intent;
use crate::plan::journal::{ChangeCommand, ChangeHistory, JournalEntry, JournalledChange};

/// How long the same command continues a change other than a flash or an install.
const CONTINUES_FOR: SignedDuration = SignedDuration::from_hours(1);

/// A run or a change that has begun and not ended.
#[derive(Clone, Debug, Serialize)]
pub struct Activity {
    pub kind: ActivityKind,
    /// The id of the run or the change.
    pub id: String,
    /// The command that began it, such as `accept pilot` or `firmware update`.
    pub command: String,
    /// Whether a process is working on it, in a terminal or detached. If not, it was interrupted.
    pub running: bool,
    /// Who began it. A run of release 1 does not say.
    pub operator: Option<String>,
    pub started: Timestamp,
    pub devices: Vec<Name>,
}

/// What sort of work an [`Activity`] is.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ActivityKind {
    /// A run of `accept`.
    Acceptance,
    /// Any other run.
    Reading,
    Change,
}

/// A change that one device's journal shows not to have come to its end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OpenChange {
    pub id: String,
    pub command: ChangeCommand,
    /// Who worked on it last.
    pub operator: Option<String>,
    pub began: Timestamp,
    pub touched: Timestamp,
    /// Whether the journal has no ending for it, so that its process may still be at work.
    pub may_be_running: bool,
    /// Whether anything has been sent to the device.
    pub has_started: bool,
}

impl OpenChange {
    /// The device's latest change if that is unfinished, or else its latest flash if that is.
    pub(super) fn find(changes: &ChangeHistory, entries: &[JournalEntry]) -> Option<Self> {
        let candidates = [changes.0.last(), changes.last_firmware()];
        let change = candidates
            .into_iter()
            .flatten()
            .find(|change| is_unfinished(change))?;
        let latest_entry = entries.iter().rfind(|entry| entry.change == change.id);
        Some(Self {
            id: change.id.clone(),
            command: change.command.clone(),
            operator: latest_entry.map(|entry| entry.who.clone()),
            began: change.began,
            touched: change.touched,
            may_be_running: change.ended.is_none(),
            has_started: change.has_started(),
        })
    }

    /// Whether it is a flash, which only its own command can finish.
    pub(super) fn is_firmware(&self) -> bool {
        self.command.intent().is_some_and(Intent::is_firmware)
    }

    /// Whether giving its command again at the time `now` would continue it.
    pub(super) fn can_be_continued(&self, now: Timestamp) -> bool {
        let is_recent = now.duration_since(self.touched) < CONTINUES_FOR;
        is_recent || self.is_firmware() || self.command.is(Intent::Provision)
    }

    /// Whether `status` may advise continuing it. It never advises what erases a disk, cuts the
    /// power, or needs options that the journal does not keep.
    pub(super) fn may_be_advised(&self) -> bool {
        let is_safe = matches!(
            self.command.intent(),
            Some(Intent::On | Intent::Update | Intent::Rollback | Intent::Bios { reboot: false })
        );
        is_safe && self.has_started
    }
}

fn is_unfinished(change: &JournalledChange) -> bool {
    match change.ended {
        None => true,
        // It has written all that the BMC has a place for.
        Some(ChangeStatus::Manual) if change.command.is(Intent::BmcApply) => false,
        Some(ChangeStatus::Unknown | ChangeStatus::Staged | ChangeStatus::Manual) => {
            change.has_started() && change.next_goal().is_some()
        }
        Some(_) => false,
    }
}
