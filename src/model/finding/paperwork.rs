//! What a signing page says besides the results: for whom, by which playbook, and who signed.

use jiff::Timestamp;
use serde::Serialize;

use super::status::{Status, Verdict};
use crate::model::checklist::ChecklistEntry;
use crate::model::name::Name;
use crate::model::order::Order;

/// The circumstances of a report. Judging fills in the first three, and a record adds the rest.
#[derive(Debug, Default)]
pub struct Paperwork {
    pub order: Order,
    /// The playbook of an acceptance run, or each different one in a record of several runs.
    pub playbooks: Vec<PlaybookUsed>,
    /// Each item of the playbook's checklist on each rack.
    pub checklist: Vec<ChecklistEntry>,
    /// The runs of a record that has several, oldest first.
    pub runs: Vec<RunInRecord>,
    /// The racks whose devices were tested in different runs, and never all together.
    pub split_racks: Vec<Name>,
    /// The record's signature, and then its countersignatures.
    pub signatures: Vec<RecordSignature>,
    /// A sentence for each later run that is not in the record, and failed what the record passes.
    pub later_failures: Vec<String>,
    /// Whether the report is of a record that failed its verification.
    pub is_discredited: bool,
}

/// The playbook that a run was judged by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct PlaybookUsed {
    /// Its file's name, without the folder and the ending.
    pub name: String,
    /// Its path, or `built-in NAME`.
    pub label: String,
    pub sha256: String,
    pub origin: PlaybookOrigin,
    /// What the inventory's `handover.requires` asked for when the run began.
    pub required: Option<RequiredForHandover>,
    /// Whether any stage checks the devices against their baselines.
    #[serde(skip)]
    pub has_preflight: bool,
    /// Whether any stage puts a load on the nodes.
    #[serde(skip)]
    pub has_load: bool,
}

/// Who wrote a playbook.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PlaybookOrigin {
    /// Its text is that of the built-in playbook of this name, although it may be in a file.
    BuiltIn,
    /// The run says that it was built in, and this bringup's has another text.
    OtherVersion,
    /// The site wrote it, or edited a copy.
    Site,
}

/// The playbook that a site requires before hand-over, and whether a run's counts as that one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RequiredForHandover {
    pub name: String,
    pub is_met: bool,
}

/// One of the runs of a record.
#[derive(Clone, Debug, Serialize)]
pub struct RunInRecord {
    pub run: String,
    pub started: Timestamp,
    /// The run's own verdict, which includes the racks that were repeated.
    pub verdict: Verdict,
    /// The label of its playbook.
    pub playbook: Option<String>,
    /// The racks whose results count.
    pub racks: Vec<Name>,
    /// The racks whose results do not count, because a later run of the record repeated them.
    pub repeated_racks: Vec<Name>,
}

/// One good signature on a record.
#[derive(Clone, Debug, Serialize)]
pub struct RecordSignature {
    pub role: SignerRole,
    /// The key's fingerprint. None only while a record is being made with a key that does not show
    /// its public half.
    pub key: Option<String>,
    /// Whose key it is.
    pub owner: Option<String>,
    /// The time on the signer's clock.
    pub signed: Timestamp,
    /// `Pass` if the reader's own list of signers has the key, and otherwise `Unknown`.
    pub status: Status,
}

/// Whether a signature is the first on its record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SignerRole {
    Signer,
    Countersigner,
}
