//! Gathers the findings of a run's stages, so that each problem is reported once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::load_errors::{self, LOAD_ERRORS};
use super::record::StageFindings;
use super::registry;
use crate::checks;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, Report, SharedFinding, Status};
use crate::model::findings::{FindingPool, Findings};
use crate::model::name::Name;
use crate::run::{EarlierFailure, Run};

/// Which findings keep their figures, and where in the evidence those are.
///
/// A node's passes in a burn-in take 100 KiB with them. Without them they are the same on every
/// node, and so take next to nothing.
#[derive(Default)]
pub enum Detail {
    #[default]
    Everything,
    /// Only those that did not pass, and all the findings of these devices.
    ProblemsAnd(HashSet<Name>),
}

/// The findings of all the stages so far.
#[derive(Default)]
pub struct RunFindings {
    own: HashMap<Name, Findings>,
    shared: Vec<SharedFinding>,
    /// One copy of each distinct finding. Most are the same on every node.
    pool: FindingPool,
    pub detail: Detail,
}

impl RunFindings {
    /// Adds a stage's findings. A problem that has been reported before folds under that report.
    pub fn add_stage(&mut self, findings: StageFindings) {
        for (device, finding) in findings.own {
            let mut finding = Arc::unwrap_or_clone(finding);
            if let Detail::ProblemsAnd(devices) = &self.detail
                && finding.status == Status::Pass
                && !devices.contains(&device)
            {
                finding = without_figures(finding);
            }
            let earlier = self.own.entry(device).or_default();
            if finding.status.is_problem() && earlier.iter().any(|old| is_repeat(old, &finding)) {
                finding.cause.get_or_insert(finding.check);
            }
            if earlier
                .iter()
                .any(|old| load_errors::warns_again(old, &finding))
            {
                finding.cause.get_or_insert(LOAD_ERRORS);
            }
            earlier.push_shared(self.pool.copy_of(&finding));
        }
        self.shared.extend(findings.shared);
    }

    /// A report of them, with a warning for each failure in the runs that this one repeats.
    pub fn report(&self, run: &Run, earlier_failures: &[EarlierFailure]) -> Report {
        let mut own = self.own.clone();
        let mut shared = self.shared.clone();
        for earlier in earlier_failures {
            let finding = earlier_failure_warning(earlier);
            match &earlier.device {
                Some(device) => own.entry(device.clone()).or_default().push(finding),
                None => shared.push(SharedFinding {
                    finding,
                    devices: Vec::new(),
                    racks: earlier.racks.clone(),
                }),
            }
        }
        checks::assemble_report(run, own, shared)
    }
}

/// A pass that only says what passed. Of a subject such as `rail 3, cable C-17`, the rail is kept.
fn without_figures(pass: Finding) -> Finding {
    let subject = pass.subject.as_deref();
    let part = subject.and_then(|subject| subject.split(',').next());
    Finding {
        subject: part.map(String::from),
        expected: None,
        observed: None,
        attempt: None,
        evidence: Vec::new(),
        metrics: Vec::new(),
        soaked: None,
        ..pass
    }
}

/// Whether `new` says in another stage what `old` has said already.
fn is_repeat(old: &Finding, new: &Finding) -> bool {
    // Each stage's errors are new, however like an earlier stage's they are.
    let is_new_error = new.check == LOAD_ERRORS && new.status == Status::Fail;
    old.stage != new.stage
        && !is_new_error
        && old.check == new.check
        && old.status == new.status
        && old.subject == new.subject
        && old.message == new.message
}

/// The warning by which a rerun remembers a failure of the run that it repeats.
fn earlier_failure_warning(earlier: &EarlierFailure) -> Finding {
    let message = format!("in run {}, {}", earlier.run, earlier.message);
    Finding {
        check: check_named(&earlier.check).unwrap_or(check_ids::REACH_FREE),
        stage: earlier.stage.clone(),
        subject: earlier.subject.clone(),
        locations: earlier.locations.clone(),
        observed: earlier.observed.clone(),
        ..Finding::warn(message, "record what was done about it")
    }
}

fn check_named(name: &str) -> Option<CheckId> {
    let of_preflight = checks::CHECKS.iter().map(|check| check.id);
    let of_acceptance = registry::CHECKS.iter().map(|(id, _)| *id);
    of_preflight
        .chain(of_acceptance)
        .find(|id| id.as_str() == name)
}
