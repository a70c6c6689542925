//! A waiver as it is stored. `coverage` decides which finding it covers, and `history::waivers`
//! decides when one may be granted and when it lapses.

mod coverage;
mod underlying;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::underlying::Underlying;
use crate::model::finding::{Approval, Finding, Status};
use crate::model::name::Name;

/// Permission for one finding to count as a pass, on one machine and with one observed value.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Waiver {
    pub schema: u32,
    /// The device, or the rack for a finding that belongs to no one device.
    pub place: Name,
    /// The device's serial number. For a rack, the serials of all its devices.
    pub serial: String,
    pub check: String,
    pub subject: Option<String>,
    /// The stage of an acceptance test. None for a preflight check, which is the same in any stage.
    pub stage: Option<String>,
    pub expected: Option<String>,
    /// The value that is waived. With none, as after a crash, the waiver holds for its own run
    /// only.
    pub observed: Option<String>,
    /// The finding's message, as the bringup that granted the waiver worded it.
    pub message: String,
    #[serde(flatten)]
    pub granted: Approval,
    /// The id of the run that showed the finding.
    pub run: String,
    /// When that run began.
    pub seen: Timestamp,
    pub revoked: Option<Timestamp>,
    /// Who ran `bringup waive`. Release 1 did not store this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operator: Option<String>,
    /// Who revoked it. Release 1 did not store this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revoked_by: Option<String>,
    /// What identifies a finding that has no observed value. Release 1 did not store this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<WaiverBasis>,
    /// What lay behind the finding, if that only sums things up. Release 1 did not store this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub underlying: Option<Underlying>,
}

/// What a waived finding rested on, which identifies it without the wording of its message.
///
/// Resuming a run can turn "not run" into a crash under the same check, stage and status. Resuming
/// also changes the stage's files, and rewording a message does not, so their digest tells the two
/// cases apart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WaiverBasis {
    /// The finding's status. None if it is known only from a report that shows it as waived.
    pub status: Option<Status>,
    /// The stage that made the finding, even if its check is a preflight check.
    pub stage: Option<String>,
    /// The attempt and the records that the finding names.
    pub attempt: Option<usize>,
    pub evidence: Vec<String>,
    /// The digest of the evidence files of that stage, and of the inputs that they were judged by.
    pub digest: String,
}

impl WaiverBasis {
    /// Describes `finding`, whose stage's evidence has the digest `digest`.
    pub fn of(finding: &Finding, digest: &str) -> Self {
        Self {
            status: Some(finding.status).filter(|status| *status != Status::Waived),
            stage: finding.stage.clone(),
            attempt: finding.attempt,
            evidence: finding.evidence.clone(),
            digest: digest.to_owned(),
        }
    }
}
