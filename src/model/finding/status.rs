//! The status of one finding, and the verdict that many add up to.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of one check, ordered from least to most serious.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// The check does not apply, or was left out.
    Skipped,
    Pass,
    /// It would not pass, but someone has approved a waiver for it.
    Waived,
    /// It passes, but someone should look at it.
    Warn,
    /// What the check needs could not be read. This is never a pass.
    Unknown,
    Fail,
}

impl Status {
    /// Whether a report should show it. A waived finding is still shown.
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

/// The result for a device, a rack or a whole run, ordered from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    /// Nothing failed, but something is unknown, or nothing was judged.
    Incomplete,
    Fail,
}

impl Verdict {
    /// The verdict that some statuses add up to. With nothing judged there is no pass.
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
