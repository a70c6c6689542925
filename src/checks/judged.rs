//! What a check returns, and helpers that build it.

use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::model::reading::{Reading, Unread};

/// The findings of one check on one device. An `Err` becomes one `unknown` finding.
pub type Judged = Reading<Vec<Finding>>;

/// The finding of one check on a whole rack.
pub struct RackFinding {
    /// The result for the rack.
    pub finding: Finding,
    /// The devices to blame. It is empty if nothing is wrong, or if they cannot be told.
    pub at_fault: Vec<Name>,
}

impl From<Finding> for RackFinding {
    /// A finding that blames no device.
    fn from(finding: Finding) -> Self {
        Self {
            finding,
            at_fault: Vec::new(),
        }
    }
}

/// The result of a check that has a single finding.
pub fn one(finding: Finding) -> Judged {
    Ok(vec![finding])
}

/// The result of a check that does not apply, with the reason.
pub fn skip(reason: impl Into<String>) -> Judged {
    one(Finding::skipped(reason))
}

/// Returns `findings`, or `otherwise` if there are none. Most checks pass their problems and the
/// finding that says all is well.
pub fn findings_or(findings: Vec<Finding>, otherwise: Finding) -> Judged {
    if findings.is_empty() {
        one(otherwise)
    } else {
        Ok(findings)
    }
}

/// Gives one `unknown` finding for each member of a list that could not be read.
pub fn unread_members(gaps: &[Unread]) -> Vec<Finding> {
    gaps.iter().cloned().map(Finding::from).collect()
}

/// Condenses the findings for several similar parts, such as a host's GPUs.
///
/// If any is a problem, all the problems are returned. Otherwise the first pass (or, with no pass,
/// the first skip) stands for them all, and gets `subject` in place of its own part's name.
pub fn problems_or_summary(mut findings: Vec<Finding>, subject: Option<&str>) -> Vec<Finding> {
    if findings.iter().any(|finding| finding.status.is_problem()) {
        findings.retain(|finding| finding.status.is_problem());
        return findings;
    }
    if findings.is_empty() {
        return findings;
    }
    let first_pass = findings
        .iter()
        .position(|finding| finding.status == Status::Pass);
    let mut summary = findings.swap_remove(first_pass.unwrap_or(0));
    summary.clear_subject();
    summary.subject = subject.map(String::from);
    vec![summary]
}
