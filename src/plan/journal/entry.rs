//! The entries of a journal. Their JSON is a stored format, and `bringup journal` prints it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::command::ChangeCommand;
use crate::model::swap::Swap;
use crate::plan::goal::Goal;
use crate::plan::outcome::ChangeOutcome;

/// One line of a device's journal.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JournalEntry {
    pub schema: u32,
    pub at: Timestamp,
    /// The user who ran bringup, as `user@host`.
    pub who: String,
    /// The id of the change that the event belongs to.
    pub change: String,
    #[serde(flatten)]
    pub event: JournalEvent,
}

/// Something that happened to a device during a change. Steps are numbered from 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum JournalEvent {
    /// A change began. This entry has all that is needed to carry the change on.
    Began {
        command: ChangeCommand,
        /// The id of the firmware update that the change belongs to, or else the change's own id.
        rollout: String,
        /// The serial of the machine that the plan was made for.
        serial: Option<String>,
        simulated: bool,
        goals: Vec<Goal>,
    },
    /// A later run took up the unfinished change.
    Resumed,
    /// A write is about to be sent.
    Sending {
        step: usize,
        what: String,
        request: String,
        #[serde(rename = "witness")]
        pre_write_state: PreWriteState,
    },
    /// The attempt to send a write has ended.
    Answered {
        step: usize,
        reception: Reception,
        /// What a BMC that accepted the write said besides.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<String>,
    },
    /// The device was seen to go down, or to start work. For an install, the erasing began.
    Begun { step: usize },
    /// The device showed the step's goal.
    Reached { step: usize, what: String },
    /// A run ended its work on the device.
    Ended(ChangeOutcome),
    /// Someone recorded that the slot holds another machine. It belongs to no other change.
    Swapped {
        swap: Box<Swap>,
        /// The new serial as the BMC gives it, which may not be the one on the label.
        reported_serial: String,
    },
}

/// What a device showed just before a write. The write's effect is recognised by comparing with it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PreWriteState {
    /// The kernel's boot id, read over SSH.
    pub boot_id: Option<String>,
    /// The BMC's record of the host's last boot.
    pub host_boot: Option<String>,
    /// True if the BMC said that the host had finished booting.
    pub had_booted: bool,
    /// When the BMC itself last started.
    pub bmc_boot: Option<Timestamp>,
    /// The paths of the update tasks that the BMC listed.
    pub tasks: Vec<String>,
    /// What iLO, or the host, said about the last update.
    pub update_state: Option<String>,
    /// True if the BMC said that the host was in POST.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub was_in_post: bool,
    /// What the BMC showed of the machine, if the write may restart the BMC.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outline: Option<MachineOutline>,
    /// Before a dump, the fingerprints of those that the BMC held, if they could be read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dumps: Option<Vec<String>>,
}

/// The parts of a machine that its BMC takes a while to find again after a restart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct MachineOutline {
    /// The path of the main chassis.
    pub chassis: Option<String>,
    /// How many leak detectors gave their state, apart from those of the GPU baseboard.
    pub leak_detectors: usize,
    /// True if a GPU baseboard answered.
    pub has_baseboard: bool,
    /// True if the host was on.
    pub was_on: bool,
}

/// How a device answered a write. No answer proves that the write had its effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reception {
    /// The device took the write, and may have named a task that carries it out.
    Accepted { task: Option<String> },
    /// The write was turned down or never sent, and so had no effect.
    Rejected(String),
    /// The answer was a 5xx, or held a critical error. The write may still have had its effect.
    Error(String),
    /// No answer came. The write may still have had its effect.
    Unanswered(String),
}

impl Reception {
    /// A word for logs. It leaves out the device's own message, which may quote the request.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Accepted { .. } => "accepted",
            Self::Rejected(_) => "rejected",
            Self::Error(_) => "error",
            Self::Unanswered(_) => "unanswered",
        }
    }
}
