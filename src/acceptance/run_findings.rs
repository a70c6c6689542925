//! Gathers the findings of a run's stages, so that each problem is reported once.

use std::collections::HashMap;

use super::load_errors::{self, LOAD_ERRORS};
use super::record::StageFindings;
use super::registry;
use crate::checks;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, Report, SharedFinding, Status};
use crate::model::name::Name;
use crate::run::{EarlierFailure, Run};

/// The findings of all the stages so far.
#[derive(Default)]
pub struct RunFindings {
    own: HashMap<Name, Vec<Finding>>,
    shared: Vec<SharedFinding>,
}

impl RunFindings {
    /// Adds a stage's findings. A problem that has been reported before folds under that report.
    pub fn add_stage(&mut self, findings: StageFindings) {
        for (device, mut finding) in findings.own {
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
            earlier.push(finding);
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
