//! Which faults of a PDU or a shelf keep load off its rack.
//!
//! With a feed or a branch dead, the whole load falls on the other, and may trip it.

use super::watch::WatchScope;
use crate::checks::{Observed, judge_alone};
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::BmcEvidence;
use crate::model::finding::Status;
use crate::run::Run;

/// A failure of one of these in a preflight stage drops the rack's nodes, unless it is waived.
pub(super) const CHECKS: &[CheckId] = &[
    check_ids::POWER_VOLTAGE,
    check_ids::POWER_BREAKERS,
    check_ids::POWER_LOAD,
];

/// Whether one reading of a PDU passes those checks. `None` if it shows neither a pass nor a failure.
pub fn is_fit_for_load(run: &Run, device: &Device, evidence: &BmcEvidence) -> Option<bool> {
    let subject = WatchScope::Environment.subject(run, device);
    let observed = Observed::new(subject, Some(evidence), None);
    let findings = judge_alone(run, device, &observed, CHECKS);
    let has = |status| findings.iter().any(|finding| finding.status == status);
    if has(Status::Fail) {
        return Some(false);
    }
    has(Status::Pass).then_some(true)
}
