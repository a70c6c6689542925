//! How a device's part in a change ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::evidence::{Failure, Trouble};
use crate::model::finding::{Finding, Status};
use crate::model::reading::Unread;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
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
pub struct Outcome {
    pub status: Standing,
    pub message: Option<String>,
    pub remedy: Option<String>,
}

impl Outcome {
    pub fn new(status: Standing, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { status, message: Some(message.into()), remedy: Some(remedy.into()) }
    }

    pub fn refused(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Standing::Refused, message, remedy)
    }

    pub fn failed(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Standing::Failed, message, remedy)
    }

    pub fn unknown(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Standing::Unknown, message, remedy)
    }

    pub fn saying(status: Standing, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..status.into() }
    }

    pub fn of_finding(status: Standing, finding: &Finding) -> Self {
        let details = [&finding.subject, &finding.observed].into_iter().flatten().map(String::as_str);
        let details = Some(details.collect::<Vec<_>>().join(": ")).filter(|details| !details.is_empty());
        let message = finding.message.trim_start_matches("refused, because ");
        let message = details.map_or(message.into(), |details| format!("{message} ({details})"));
        Self { status, message: Some(message), remedy: finding.remedy.clone() }
    }
}

impl From<Standing> for Outcome {
    fn from(status: Standing) -> Self {
        Self { status, message: None, remedy: None }
    }
}

impl From<Unread> for Outcome {
    fn from(unread: Unread) -> Self {
        Self::unknown(unread.why, unread.remedy.unwrap_or_else(|| "run the command again".into()))
    }
}

impl From<&Unread> for Outcome {
    fn from(unread: &Unread) -> Self {
        unread.clone().into()
    }
}

impl From<Failure> for Outcome {
    fn from(mut failure: Failure) -> Self {
        // Without the address, devices that cannot be reached for one reason are said once.
        if let (Trouble::Unreachable, Some((_, why))) = (failure.trouble, failure.detail.split_once(": ")) {
            failure.detail = why.into();
        }
        Self::of_finding(Standing::Unknown, &crate::checks::unreached(&failure))
    }
}

impl From<Standing> for Status {
    fn from(standing: Standing) -> Self {
        match standing {
            Standing::Planned | Standing::Unchanged | Standing::Done => Self::Pass,
            Standing::Pending => Self::Warn,
            Standing::Staged | Standing::Manual | Standing::Skipped | Standing::Unknown => Self::Unknown,
            Standing::Refused | Standing::Failed => Self::Fail,
        }
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
