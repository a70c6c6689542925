//! What people add to a finding after it has been made.

use std::fmt;

use jiff::Timestamp;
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
