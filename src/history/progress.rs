//! How far a device has come on its way from delivery to a signed record.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The stages of a roll-out, in order. A device is at the furthest one that still holds.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum RolloutStage {
    /// No check of it holds: it has not been read, has changed since, or fails a check of its BMC.
    #[default]
    Unseen,
    /// Every check that its BMC can answer has passed.
    BmcChecked,
    /// A whole preflight has passed.
    Checked,
    /// It is ready, and has passed an acceptance run that is enough for the site.
    Accepted,
    /// Signed records show that pass, and its rack's checklist as attested.
    Signed,
}

impl RolloutStage {
    /// Every stage, in order.
    pub const ALL: [Self; 5] = [
        Self::Unseen,
        Self::BmcChecked,
        Self::Checked,
        Self::Accepted,
        Self::Signed,
    ];
}

impl fmt::Display for RolloutStage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Unseen => "unseen",
            Self::BmcChecked => "bmc-checked",
            Self::Checked => "checked",
            Self::Accepted => "accepted",
            Self::Signed => "signed",
        })
    }
}

/// What the runs show of a device's progress, besides what stands against it.
#[derive(Debug, Default)]
pub struct Progress {
    /// The furthest stage that holds. Runs alone never give `Signed`.
    pub stage: RolloutStage,
    /// When the latest run began that put every check to its BMC.
    pub bmc_read: Option<Timestamp>,
    /// When it was last installed, or seen to have a new part.
    pub renewed: Option<Timestamp>,
    /// The id of the run to sign, if it is accepted.
    pub accepted_by: Option<String>,
    /// The acceptance runs of the machine as it is now that ask enough, passed or not.
    pub sufficient_runs: Vec<String>,
    /// Its latest acceptance run, if that asks enough, did not pass, and can be repeated.
    pub run_to_repeat: Option<String>,
    /// The items of its rack's checklist.
    pub checklist: Vec<ItemToSign>,
}

/// An item of a rack's checklist, which a signed record must show as attested.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ItemToSign {
    /// The digest of its id and wording.
    pub digest: String,
    /// The latest run that has it. None if no run does.
    pub run: Option<String>,
}
