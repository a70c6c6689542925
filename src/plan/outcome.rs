//! How a device's part in a change ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::evidence::{Failure, FailureKind};
use crate::model::finding::{Finding, Status};
use crate::model::reading::Unread;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeStatus {
    Planned,
    /// There was nothing to do.
    Unchanged,
    Done,
    /// BIOS settings that the next boot will apply.
    Pending,
    /// Firmware that is written, and waits for someone to activate it.
    Staged,
    Manual,
    /// It was left alone, for what happened to another device or because the run was stopped.
    Skipped,
    Refused,
    Failed,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ChangeOutcome {
    pub status: ChangeStatus,
    pub message: Option<String>,
    pub remedy: Option<String>,
}

impl ChangeOutcome {
    pub fn new(
        status: ChangeStatus,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self {
            status,
            message: Some(message.into()),
            remedy: Some(remedy.into()),
        }
    }

    pub fn refused(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(ChangeStatus::Refused, message, remedy)
    }

    pub fn failed(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(ChangeStatus::Failed, message, remedy)
    }

    pub fn unknown(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(ChangeStatus::Unknown, message, remedy)
    }

    pub fn saying(status: ChangeStatus, message: impl Into<String>) -> Self {
        Self {
            message: Some(message.into()),
            ..status.into()
        }
    }

    pub fn of_finding(status: ChangeStatus, finding: &Finding) -> Self {
        let details = [&finding.subject, &finding.observed]
            .into_iter()
            .flatten()
            .map(String::as_str);
        let details =
            Some(details.collect::<Vec<_>>().join(": ")).filter(|details| !details.is_empty());
        let message = finding.message.trim_start_matches("refused, because ");
        let message = details.map_or(message.into(), |details| format!("{message} ({details})"));
        Self {
            status,
            message: Some(message),
            remedy: finding.remedy.clone(),
        }
    }
}

impl From<ChangeStatus> for ChangeOutcome {
    fn from(status: ChangeStatus) -> Self {
        Self {
            status,
            message: None,
            remedy: None,
        }
    }
}

impl From<Unread> for ChangeOutcome {
    fn from(unread: Unread) -> Self {
        Self::unknown(
            unread.why,
            unread
                .remedy
                .unwrap_or_else(|| "run the command again".into()),
        )
    }
}

impl From<&Unread> for ChangeOutcome {
    fn from(unread: &Unread) -> Self {
        unread.clone().into()
    }
}

impl From<Failure> for ChangeOutcome {
    fn from(mut failure: Failure) -> Self {
        // Without the address, devices that cannot be reached for one reason are said once.
        if let (FailureKind::Unreachable, Some((_, why))) =
            (failure.trouble, failure.detail.split_once(": "))
        {
            failure.detail = why.into();
        }
        Self::of_finding(ChangeStatus::Unknown, &crate::checks::unreached(&failure))
    }
}

impl From<ChangeStatus> for Status {
    fn from(standing: ChangeStatus) -> Self {
        match standing {
            ChangeStatus::Planned | ChangeStatus::Unchanged | ChangeStatus::Done => Self::Pass,
            ChangeStatus::Pending => Self::Warn,
            ChangeStatus::Staged
            | ChangeStatus::Manual
            | ChangeStatus::Skipped
            | ChangeStatus::Unknown => Self::Unknown,
            ChangeStatus::Refused | ChangeStatus::Failed => Self::Fail,
        }
    }
}

impl fmt::Display for ChangeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
