//! A failure or an unknown result of one device, and what it takes to settle it.

use std::sync::Arc;

use super::drift_change::DriftChange;
use super::outline::{DeviceInputs, Reruns, RunOutline};
use super::stage_result::{Coverage, StageResult};
use super::terms::{Likeness, StageTerms};
use crate::acceptance::FEED_LOSS;
use crate::config::device::Device;
use crate::history::blocker::Blocker;
use crate::model::check::CheckId;
use crate::model::finding::Status;
use crate::model::name::{Name, Role};

/// A finding that keeps a device from being ready until something later settles it.
pub(super) struct Problem {
    pub run: Arc<RunOutline>,
    pub inputs: Arc<DeviceInputs>,
    pub origin: Origin,
    pub check: CheckId,
    /// The devices that must take part in a retest, if the finding came from several together.
    pub peers: Option<Arc<[Name]>>,
    pub rail: Option<u16>,
    /// Whether it is a leak detector's alarm or fault, which only a dry reading settles.
    pub is_leak_alarm: bool,
    pub extent: Extent,
    /// Whether it only follows from another finding.
    pub is_folded: bool,
    pub blocker: Blocker,
}

/// The part of a run that a problem comes from.
pub(super) enum Origin {
    Stage(Arc<StageTerms>),
    /// An acceptance run as a whole, such as its survey of the nodes. Any later one takes its
    /// place, since each stage that was missed is a problem of its own.
    Acceptance,
    /// A device that drift could not read.
    DriftReading,
    DriftChange(DriftChange),
}

/// Which devices a problem keeps from being ready.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extent {
    Device,
    /// The device, and the compute nodes of its rack.
    Neighbours,
    /// The compute nodes of the rack, of which none is to blame more than another.
    Rack,
    /// The PDU or CDU that is its blocker's `neighbour`, and the compute nodes that depend on that.
    /// The equipment was watched without being a target, so the nodes under load have its problem.
    Equipment,
}

/// What comparing two runs needs to know besides them.
pub(super) struct Context<'a> {
    /// The device as the inventory has it today.
    pub device: &'a Device,
    pub platform: Option<&'a str>,
    pub reruns: &'a Reruns,
}

impl Problem {
    pub fn is_failure(&self) -> bool {
        self.blocker.status == Status::Fail
    }

    /// Whether `result` shows the same thing tested again.
    ///
    /// The result need not be a pass if it takes the problem's place: whatever it found is then a
    /// problem of its own, and is no easier to settle.
    pub fn is_settled_by(&self, result: &StageResult, context: &Context<'_>) -> bool {
        if !self.may_be_settled_in(&result.run, &result.stage, context) {
            return false;
        }
        if result.stage.is_preflight() && !self.is_wide_enough(result, context) {
            return false;
        }
        if result.is_kept
            && !context
                .reruns
                .kept_results_answer_for(&result.run, &self.run)
        {
            return false;
        }
        match &self.origin {
            Origin::Stage(_) if self.is_failure() => self.is_retested_by(result),
            // A soak of part of the rack skips this, and passes all else.
            Origin::Stage(_) if self.check == FEED_LOSS => {
                result.outcomes.of(FEED_LOSS) != Some(Coverage::Skipped)
                    && result.outcomes.overall() != Some(Coverage::Skipped)
            }
            Origin::Stage(stage) => {
                // Only a stage for all nodes is skipped for any reason but the playbook's.
                result.outcomes.overall() != Some(Coverage::Skipped)
                    || stage.has_scope("all", context.platform)
                    || context.device.role != Role::Compute
            }
            Origin::DriftChange(_) => !result.outcomes.has_problem,
            Origin::DriftReading => true,
            Origin::Acceptance => false,
        }
    }

    /// Whether a stage of `run` could settle it, going only by what the run set out to do.
    pub fn may_be_settled_in(
        &self,
        run: &RunOutline,
        stage: &StageTerms,
        context: &Context<'_>,
    ) -> bool {
        if run.is_drift() || !run.is_after(&self.run) {
            return false;
        }
        match &self.origin {
            Origin::Stage(own) if self.is_failure() => {
                // A run that was resumed may have failed after a newer run had passed.
                let overlaps = self.run.finished.is_some_and(|end| run.started < end);
                !(overlaps && self.run.is_acceptance())
                    && stage.repeats(own, context.platform, Likeness::Exact)
            }
            Origin::Stage(own) => stage.repeats(own, context.platform, Likeness::Corrected),
            Origin::DriftChange(change) => stage.is_preflight() && !change.is_loss(),
            Origin::DriftReading => stage.is_preflight(),
            Origin::Acceptance => false,
        }
    }

    /// Whether a preflight asked for all that the problem's run did, against a fit baseline.
    fn is_wide_enough(&self, preflight: &StageResult, context: &Context<'_>) -> bool {
        let inputs = &preflight.inputs;
        let has_the_checks = !preflight.is_partial || preflight.run.is_as_wide_as(&self.run);
        has_the_checks && inputs.has_fit_baseline(&self.inputs, context.device)
    }

    /// Whether a stage that asks enough did reach what failed.
    fn is_retested_by(&self, result: &StageResult) -> bool {
        let mut peers = self.peers.iter().flat_map(|peers| peers.iter());
        let has_the_peers = peers.all(|peer| result.participants.contains(peer));
        if !has_the_peers || !result.inputs.reaches_as_much_as(&self.inputs) {
            return false;
        }
        let then = self.inputs.platform_in_tests.as_deref();
        let now = result.inputs.platform_in_tests.as_deref();
        if let Origin::Stage(own) = &self.origin
            && result.inputs.may_have_other_limits(&self.inputs)
            && !result.stage.keeps_terms(now, own, then)
        {
            return false;
        }
        let outcomes = &result.outcomes;
        let coverage = outcomes.of(self.check);
        if result.stage.is_preflight() {
            return match coverage {
                Some(Coverage::Judged) => true,
                Some(Coverage::Missed) => false,
                // A check is also skipped when the part that failed has vanished.
                Some(Coverage::Skipped) | None => {
                    self.check.is_preflight()
                        && !self.is_leak_alarm
                        && result.inputs.may_have_retired(self.check, &self.inputs)
                }
            };
        }
        // Some checks of a test have a finding only when something is wrong.
        let is_judged = coverage.or(outcomes.overall()) == Some(Coverage::Judged);
        let has_the_rail = self.rail.is_none_or(|rail| outcomes.rails.contains(&rail));
        is_judged && has_the_rail && !outcomes.has_problem
    }
}
