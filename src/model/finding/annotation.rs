//! What people add to a finding after it has been made.

use std::fmt;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use serde::{Deserialize, Serialize};

use crate::model::text::format_time;

/// Who waived a finding, why, and until when.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Approval {
    pub reason: String,
    pub approver: String,
    /// When the waiver stops covering the finding.
    pub expires: Timestamp,
}

impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} (approved by {}, until {})",
            self.reason,
            self.approver,
            format_time(self.expires)
        )
    }
}

/// An exception in a baseline: what it is for, who approved it, why, and until when.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ExceptionTerms {
    pub reason: String,
    pub approver: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<Timestamp>,
    /// The check that it names. A finding that follows from that check's may have another.
    pub check: String,
    /// The part as the baseline gives it, which may be a pattern.
    pub part: Option<String>,
}

impl ExceptionTerms {
    /// What tells it from the baseline's other exceptions, such as `health.fans for FAN_*`.
    pub fn name(&self) -> String {
        match &self.part {
            Some(part) => format!("{} for {part}", self.check),
            None => self.check.clone(),
        }
    }
}

impl fmt::Display for ExceptionTerms {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (approved by {}", self.reason, self.approver)?;
        if let Some(expires) = self.expires {
            write!(f, ", until {}", format_time(expires))?;
        }
        write!(f, "; exception of {})", self.name())
    }
}

/// What lets a problem count as a pass. In JSON both kinds have a `reason` and an `approver`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum Permission {
    /// For one machine and one reading, from `bringup waive`.
    Waiver(Approval),
    /// For every device of a baseline, and any reading.
    Exception(ExceptionTerms),
}

impl Permission {
    /// Whether its last moment is before `now`.
    pub fn has_expired(&self, now: Timestamp) -> bool {
        match self {
            Self::Waiver(approval) => approval.expires < now,
            Self::Exception(terms) => terms.expires.is_some_and(|expires| expires < now),
        }
    }

    /// What messages call it.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Waiver(_) => "waiver",
            Self::Exception(_) => "exception",
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Waiver(approval) => approval.fmt(f),
            Self::Exception(terms) => terms.fmt(f),
        }
    }
}

/// Reads when a permission ends: an exact time, or a date, which lasts to its end in UTC.
pub fn parse_expiry(text: &str) -> Option<Timestamp> {
    if let Ok(time) = text.parse() {
        return Some(time);
    }
    let date: civil::Date = text.parse().ok()?;
    let last_second = TimeZone::UTC.to_timestamp(date.at(23, 59, 59, 0));
    match last_second {
        Ok(time) => Some(time),
        // People write 9999-12-31 for "never", which is just beyond the last timestamp.
        Err(_) => (date.year() > 0).then_some(Timestamp::MAX),
    }
}

/// A record of what someone did about a finding, such as reseating a cable.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Action {
    /// What was done, in the words of whoever recorded it.
    pub action: String,
    /// Who recorded it.
    pub by: String,
    pub at: Timestamp,
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({}, {})", self.action, self.by, format_time(self.at))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::finding::status::{Status, Verdict};
    use crate::round_trip::{any_text, any_time, assert_round_trip};

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn annotations_can_be_read_back(text in any_text(), who in any_text(), at in any_time()) {
            let approver = who.clone();
            assert_round_trip(&Approval { reason: text.clone(), approver, expires: at });
            assert_round_trip(&Action { action: text, by: who, at });
        }
    }

    #[test]
    fn statuses_and_verdicts_can_be_read_back() {
        use Status::{Fail, Pass, Skipped, Unknown, Waived, Warn};
        assert_round_trip(&[Skipped, Pass, Waived, Warn, Unknown, Fail]);
        assert_round_trip(&[Verdict::Pass, Verdict::Incomplete, Verdict::Fail]);
    }
}
