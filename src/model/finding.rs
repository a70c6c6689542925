//! Findings and verdicts. Their JSON is a contract.

use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::check::{CheckId, Unwaivable};
use super::check_ids;
use super::findings::Findings;
use super::name::{Name, Role};
use super::range::fold;
use super::reading::{Unread, names_leak_detector};
use super::text::minute;
use super::units::Quantity;

/// Ordered from least to most serious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Skipped,
    Pass,
    /// It would not pass, and someone has given leave for that.
    Waived,
    Warn,
    Unknown,
    Fail,
}

impl Status {
    pub fn is_problem(self) -> bool {
        self > Self::Pass
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Skipped => "skipped",
            Self::Pass => "pass",
            Self::Waived => "waived",
            Self::Warn => "warn",
            Self::Unknown => "unknown",
            Self::Fail => "fail",
        })
    }
}

/// Ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Incomplete,
    Fail,
}

impl Verdict {
    /// With nothing judged there is no pass.
    pub fn of(statuses: impl IntoIterator<Item = Status>) -> Self {
        match statuses.into_iter().max() {
            Some(Status::Fail) => Self::Fail,
            Some(Status::Pass | Status::Waived | Status::Warn) => Self::Pass,
            Some(Status::Unknown | Status::Skipped) | None => Self::Incomplete,
        }
    }
}

impl From<Verdict> for Status {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Incomplete => Self::Unknown,
            Verdict::Fail => Self::Fail,
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Pass => "pass",
            Self::Incomplete => "incomplete",
            Self::Fail => "fail",
        })
    }
}

/// What differs between devices belongs in `subject` and `observed`, so that like findings fold.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// Filled in from the table of checks.
    pub check: CheckId,
    pub status: Status,
    pub subject: Option<String>,
    pub expected: Option<String>,
    pub observed: Option<String>,
    pub message: String,
    pub remedy: Option<String>,
    /// Where the limit comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stage: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<usize>,
    /// The check whose finding this one folds under.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<CheckId>,
    /// Redfish paths and probe ids in the device's saved evidence.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub evidence: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub metrics: Vec<Metric>,
    /// In drift, the earlier value of something that has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub was: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waiver: Option<Box<Approval>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<Action>,
    /// Why it was skipped, where a rule depends on that.
    #[serde(skip)]
    pub skip_reason: Option<SkipReason>,
    /// It concerns a leak detector, although its check is about something wider.
    #[serde(skip)]
    pub concerns_leak: bool,
}

/// Why a check that does apply to a device was not made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SkipReason {
    /// The user left it out with `--via`, `--only` or `--skip`. This makes the run partial.
    LeftOut,
    /// It compares the device with its neighbours, and the run holds none of them.
    NoPeers,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Approval {
    pub reason: String,
    pub approver: String,
    pub expires: Timestamp,
}

impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} (approved by {}, until {})",
            self.reason,
            self.approver,
            minute(self.expires)
        )
    }
}

/// What was done about a finding.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Action {
    pub action: String,
    pub by: String,
    pub at: Timestamp,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {})", self.action, self.by, minute(self.at))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Metric {
    pub name: &'static str,
    pub value: f64,
    pub unit: &'static str,
}

impl Finding {
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self {
            check: CheckId::UNLABELLED,
            status,
            subject: None,
            expected: None,
            observed: None,
            message: message.into(),
            remedy: None,
            source: None,
            stage: None,
            attempt: None,
            cause: None,
            evidence: Vec::new(),
            metrics: Vec::new(),
            was: None,
            waiver: None,
            owner: None,
            actions: Vec::new(),
            skip_reason: None,
            concerns_leak: false,
        }
    }

    pub fn pass(message: impl Into<String>) -> Self {
        Self::new(Status::Pass, message)
    }

    pub fn skipped(message: impl Into<String>) -> Self {
        Self::new(Status::Skipped, message)
    }

    /// A skipped finding whose reason other rules can act on.
    pub fn skipped_for(reason: SkipReason) -> Self {
        let message = match reason {
            SkipReason::LeftOut => "left out on request",
            SkipReason::NoPeers => "no other node of this run shares its switches",
        };
        Self {
            skip_reason: Some(reason),
            ..Self::skipped(message)
        }
    }

    pub fn warn(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::problem(Status::Warn, message, remedy)
    }

    pub fn unknown(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::problem(Status::Unknown, message, remedy)
    }

    pub fn fail(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::problem(Status::Fail, message, remedy)
    }

    pub fn problem(status: Status, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            remedy: Some(remedy.into()),
            ..Self::new(status, message)
        }
    }

    pub fn subject(self, subject: impl ToString) -> Self {
        Self {
            subject: Some(subject.to_string()),
            ..self
        }
    }

    pub fn expected(self, expected: impl ToString) -> Self {
        Self {
            expected: Some(expected.to_string()),
            ..self
        }
    }

    pub fn observed(self, observed: impl ToString) -> Self {
        Self {
            observed: Some(observed.to_string()),
            ..self
        }
    }

    pub fn evidence(mut self, record: impl ToString) -> Self {
        self.evidence.push(record.to_string());
        self
    }

    pub fn measured<Q: Quantity>(mut self, name: &'static str, quantity: Q) -> Self {
        self.metrics.push(Metric {
            name,
            value: quantity.value(),
            unit: Q::UNITS[0].0,
        });
        self.observed(quantity)
    }

    /// Marks it as concerning a leak detector, so that it cannot be waived.
    pub fn about_a_leak(self) -> Self {
        Self {
            concerns_leak: true,
            ..self
        }
    }

    /// Why nobody may waive it, if that is so.
    pub fn unwaivable(&self) -> Option<Unwaivable> {
        let follows_from_leak = self.cause.and_then(CheckId::unwaivable) == Some(Unwaivable::Leak);
        // Some BMCs also list their leak detectors among their boards and sensors.
        let part_is_leak_detector =
            self.check.is_health() && self.subject.as_deref().is_some_and(names_leak_detector);
        if self.concerns_leak || follows_from_leak || part_is_leak_detector {
            return Some(Unwaivable::Leak);
        }
        self.check.unwaivable()
    }

    /// Whether it is a problem that a waiver could cover.
    pub fn can_be_waived(&self) -> bool {
        self.status >= Status::Warn && self.unwaivable().is_none()
    }

    /// The stage of the acceptance test that made it. A preflight check is the same in any stage, and so has none.
    pub fn test_stage(&self) -> Option<&String> {
        if self.check.is_preflight() {
            None
        } else {
            self.stage.as_ref()
        }
    }

    /// The numbers of the attempts that it rests on.
    pub fn attempts(&self) -> Vec<usize> {
        let named = self
            .evidence
            .iter()
            .filter_map(|record| record.strip_prefix("attempt-")?.parse().ok());
        self.attempt.into_iter().chain(named).collect()
    }

    /// Folds this under a check or family, if that turns out to have failed on the same device.
    pub fn explained_by(self, check: CheckId) -> Self {
        Self {
            cause: self.status.is_problem().then_some(check),
            ..self
        }
    }
}

impl From<Unread> for Finding {
    fn from(unread: Unread) -> Self {
        let remedy = unread
            .remedy
            .unwrap_or_else(|| "run again; if it stays, read the saved evidence".into());
        Self {
            cause: unread.cause.map(|cause| cause.check()),
            concerns_leak: unread.concerns_leak,
            ..Self::unknown(unread.why, remedy)
        }
    }
}

/// A finding that belongs to no one device.
#[derive(Clone, Debug, Serialize)]
pub struct SharedFinding {
    #[serde(flatten)]
    pub finding: Finding,
    /// The devices at fault, where that can be told.
    pub devices: Vec<Name>,
    pub racks: Vec<Name>,
}

#[derive(Debug, Serialize)]
pub struct DeviceReport {
    pub name: Name,
    pub rack: Name,
    pub role: Role,
    /// As the device gave it.
    pub serial: Option<String>,
    pub baseline: Option<String>,
    pub verdict: Verdict,
    pub findings: Findings,
}

impl DeviceReport {
    /// Says why it is incomplete, where none of its findings does.
    pub fn unjudged(&self) -> Option<Finding> {
        let is_explained = self
            .findings
            .iter()
            .any(|finding| finding.status == Status::Unknown);
        let finding = || Finding {
            check: check_ids::VERDICT,
            ..Finding::new(Status::Unknown, "nothing was judged")
        };
        (self.verdict == Verdict::Incomplete && !is_explained).then(finding)
    }
}

#[derive(Debug, Serialize)]
pub struct RackReport {
    pub name: Name,
    pub verdict: Verdict,
    pub devices_checked: usize,
    pub devices_in_rack: usize,
}

#[derive(Clone, Debug, Serialize)]
pub struct StageReport {
    pub name: String,
    /// None for the look at the nodes that comes before the first stage.
    pub test: Option<String>,
    /// The worst of its findings.
    pub status: Status,
    /// The range of each metric, in words.
    pub figures: String,
    /// How the nodes fared. It is shown while the run goes on, and is not in the JSON.
    #[serde(skip)]
    pub tally: StageTally,
}

/// How the nodes fared in one stage, for the progress line: "7 of 8 pass; a-n03 failed".
///
/// A stage's own status is `unknown` as soon as one node has dropped out, which says nothing of the
/// nodes that are still in.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StageTally {
    /// How many nodes the stage applies to, including those that had dropped out.
    pub nodes: usize,
    /// How many of the nodes passed. A warning or a waived finding counts as a pass.
    pub passed: usize,
    /// The devices that failed in this stage. A switch tray or power shelf can be among them.
    pub failed: Vec<Name>,
    /// The devices whose result could not be established.
    pub unknown: Vec<Name>,
    /// The nodes that did not run, because they had dropped out in an earlier stage.
    pub dropped_out: Vec<Name>,
    /// The racks with a failure that is blamed on no one device.
    pub failed_racks: Vec<Name>,
    /// The racks with an unknown result that belongs to no one device.
    pub unknown_racks: Vec<Name>,
}

impl fmt::Display for StageTally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if self.nodes > 0 {
            parts.push(format!("{} of {} pass", self.passed, self.nodes));
        }
        let groups = [
            (&self.failed, "failed"),
            (&self.failed_racks, "failed as a whole"),
            (&self.unknown, "unknown"),
            (&self.unknown_racks, "unknown as a whole"),
            (&self.dropped_out, "not run (dropped out earlier)"),
        ];
        for (names, result) in groups {
            if !names.is_empty() {
                parts.push(format!("{} {result}", fold(names)));
            }
        }
        if parts.is_empty() {
            return f.pad("no node takes part");
        }
        f.pad(&parts.join("; "))
    }
}

/// A sentence that a reader needs in order to weigh the verdict. In JSON it is only its text.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct ReportNote {
    #[serde(skip)]
    pub topic: NoteTopic,
    pub text: String,
}

/// What a [`ReportNote`] is about, for the code that picks some of them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum NoteTopic {
    /// This bringup has checks that the one which made the run lacked.
    NewerChecks,
    /// The user left checks out.
    LeftOut,
    General,
}

impl ReportNote {
    /// Says which flags, such as `--via bmc`, left checks out.
    pub fn left_out(flags: &str) -> Self {
        Self {
            topic: NoteTopic::LeftOut,
            text: format!("Checks were left out on request: {flags}."),
        }
    }

    /// Names the checks that are newer than the run.
    pub fn newer_checks(checks: &str) -> Self {
        let text =
            format!("The run was made without these checks, so they are not judged: {checks}.");
        Self {
            topic: NoteTopic::NewerChecks,
            text,
        }
    }
}

impl From<String> for ReportNote {
    fn from(text: String) -> Self {
        Self {
            topic: NoteTopic::General,
            text,
        }
    }
}

/// A file that the run was made from.
#[derive(Debug, Serialize)]
pub struct Input {
    pub kind: &'static str,
    pub label: String,
    pub sha256: String,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub schema: u32,
    pub run: String,
    pub command: String,
    pub tool_version: &'static str,
    pub started: Timestamp,
    pub finished: Option<Timestamp>,
    pub simulated: bool,
    pub partial: bool,
    /// Judged against other baselines or limits than the run was made with.
    pub rejudged: bool,
    pub verdict: Verdict,
    /// What a reader must know to weigh the verdict.
    pub notes: Vec<ReportNote>,
    pub inputs: Vec<Input>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub stages: Vec<StageReport>,
    pub racks: Vec<RackReport>,
    pub findings: Vec<SharedFinding>,
    pub devices: Vec<DeviceReport>,
}

impl Report {
    /// Every finding, at its device. One that belongs to no device is at each that it blames, or else at each of its racks.
    pub fn placed(&self) -> impl Iterator<Item = (&Name, &Finding)> {
        let own = self.devices.iter().flat_map(|device| {
            device
                .findings
                .iter()
                .map(|finding| (&device.name, finding))
        });
        own.chain(self.findings.iter().flat_map(|shared| {
            let places = if shared.devices.is_empty() {
                &shared.racks
            } else {
                &shared.devices
            };
            places.iter().map(|place| (place, &shared.finding))
        }))
    }

    /// Those that did not pass, and fold under no other.
    pub fn open_findings(&self) -> impl Iterator<Item = (&Name, &Finding)> {
        self.placed()
            .filter(|(_, finding)| finding.status.is_problem() && finding.cause.is_none())
    }
}
