//! Folds a device's consequences under their causes.

use indexmap::IndexMap;

use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};

/// One unreadable resource, or one missing tool, can stop several checks in the same words.
pub fn fold_repeats(findings: &mut [Finding]) {
    let mut first: IndexMap<String, CheckId> = IndexMap::new();
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.status == Status::Unknown && finding.cause.is_none())
    {
        let earliest = *first
            .entry(finding.message.clone())
            .or_insert(finding.check);
        finding.cause = Some(earliest).filter(|check| *check != finding.check);
    }
}

/// Points each `cause` at a finding that is really there, and is itself no consequence.
///
/// A failure folds only under another failure, and becomes `unknown`, so the verdict never changes.
pub fn fold_under_causes(findings: &mut [Finding]) {
    let cause_of = |finding: &Finding| {
        findings.iter().position(|other| {
            let is_serious_enough =
                other.status == Status::Fail || finding.status == Status::Unknown;
            let is_named = finding
                .cause
                .is_some_and(|cause| other.check.answers_to(cause.as_str()));
            is_named
                && other.check != finding.check
                && other.status.is_problem()
                && is_serious_enough
        })
    };
    let direct: Vec<Option<usize>> = findings.iter().map(cause_of).collect();
    for (index, first) in direct.iter().enumerate() {
        let chain = std::iter::successors(*first, |cause| direct[*cause]).take(direct.len());
        let root = chain.last().filter(|root| direct[*root].is_none());
        findings[index].cause = root.map(|root| findings[root].check);
        if root.is_some_and(|root| findings[root].status == Status::Fail)
            && findings[index].status == Status::Fail
        {
            findings[index].status = Status::Unknown;
        }
    }
}
