//! Which findings a baseline's exceptions cover.
//!
//! Exceptions are applied while a run is judged, and not afterwards as waivers are, so that all
//! that acts on a finding sees it as waived. Their expiry is compared with the start of the run,
//! which makes a saved run give the same result on any day.

#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::definition::Run;
use crate::config::baseline::{Baseline, Exception, ExceptionScope, names_in};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, Status};
use crate::model::name::Name;

/// The subjects that stand for a number of parts, and not for one. No glob covers them.
const TALLIES: &[(CheckId, &str)] = &[
    (check_ids::HEALTH_MEMORY, "size"),
    (check_ids::HEALTH_PARTS, "NVLink switches"),
    (check_ids::HOST_CPU, "threads"),
];

/// The check of a soak's load. A GPU that miscomputes or dies there ends the judging of the others.
const SOAK_WORK: &str = "soak.work";

/// The families of checks that name a port together with its use, as in `mlx5_0 (rail 2)`.
const PORT_FAMILIES: &[&str] = &["network", "cabling"];

impl Run {
    /// Waives one finding, if an exception of `baseline` that is in force covers it.
    pub fn apply_exception(&self, baseline: &Baseline, finding: &mut Finding) {
        if baseline.exceptions.is_empty() || !finding.can_be_excepted() {
            return;
        }
        let mut exceptions = baseline.exceptions.iter();
        let covering = exceptions
            .find(|exception| !exception.has_expired(self.started) && exception.is_about(finding));
        if let Some(exception) = covering {
            finding.except(exception.terms());
        }
    }

    /// Applies exceptions to one device's findings, which have been folded under their causes. What
    /// was folded under a finding that is waived then stands by itself.
    pub fn apply_exceptions<'a>(
        &self,
        baseline: &Baseline,
        findings: impl IntoIterator<Item = &'a mut Finding>,
    ) {
        let mut findings: Vec<&mut Finding> = findings.into_iter().collect();
        let mut closed_checks = HashSet::new();
        for finding in &mut findings {
            self.apply_exception(baseline, finding);
            if finding.exception().is_some() {
                closed_checks.insert(finding.check);
            }
        }
        for finding in &findings {
            if finding.status >= Status::Warn && finding.cause.is_none() {
                closed_checks.remove(&finding.check);
            }
        }
        for finding in findings {
            if let Some(cause) = finding.cause
                && closed_checks.contains(&cause)
            {
                finding.unfold();
            }
        }
    }

    /// Applies exceptions to what the tests of one stage found on each device. The findings of
    /// preflight checks have had them applied already.
    pub fn apply_exceptions_to_tests(&self, findings: &mut [(Name, Arc<Finding>)]) {
        let mut by_device: HashMap<&Name, Vec<&mut Finding>> = HashMap::new();
        for (device, finding) in findings {
            if finding.status.is_problem() && !finding.check.is_preflight() {
                let problems = by_device.entry(device).or_default();
                problems.push(Arc::make_mut(finding));
            }
        }
        for device in &self.devices {
            if let Some(problems) = by_device.remove(&device.name) {
                self.apply_exceptions(self.baseline_or_empty(device), problems);
            }
        }
    }
}

impl Exception {
    /// Whether it names the check and the part of a finding.
    pub fn is_about(&self, finding: &Finding) -> bool {
        if self.check() != finding.check.as_str() {
            return false;
        }
        let Some(subject) = finding.subject.as_deref() else {
            return self.is_for_every_part();
        };
        if self.part() == Some(subject) {
            return true;
        }
        // Every subject of `health.peers` is a kind of part, of which the device has too few.
        if TALLIES.contains(&(finding.check, subject)) || finding.check == check_ids::HEALTH_PEERS {
            return false;
        }
        if PORT_FAMILIES.contains(&finding.check.family())
            && let Some((port, _use)) = subject.split_once(" (")
            && self.names_part(port)
        {
            return true;
        }
        // One finding can be about several parts, and is covered only if they all are.
        names_in(subject).iter().all(|name| self.names_part(name))
    }
}

impl Finding {
    /// Whether it is a problem that an exception could cover.
    pub fn can_be_excepted(&self) -> bool {
        if !self.can_be_waived() || self.mentions_a_leak() || self.shows_nothing() {
            return false;
        }
        // A test's figure may be excepted, and its crash may not.
        let is_mild = !self.metrics.is_empty() || (self.status == Status::Warn && self.has_part());
        if self.check.as_str() == SOAK_WORK && !is_mild {
            return false;
        }
        match ExceptionScope::of(self.check.as_str()) {
            Some(ExceptionScope::Never(_)) | None => false,
            Some(ExceptionScope::Parts) => self.has_part(),
            Some(ExceptionScope::Device) => self.check.is_preflight() || is_mild,
        }
    }

    /// Whether its subject is a part. Where an output holds several runs of a test, a finding with
    /// no part has the subject `run 2`.
    fn has_part(&self) -> bool {
        self.subject.as_deref().is_some_and(|subject| {
            let number = subject.strip_prefix("run ");
            number.is_none_or(|number| number.parse::<usize>().is_err())
        })
    }

    /// Whether it only says that a device, or a whole list of its values, could not be read.
    fn shows_nothing(&self) -> bool {
        if self.status != Status::Unknown {
            return false;
        }
        if let Some(cause) = self.cause {
            return cause.is_reach() || self.subject.is_none();
        }
        // Drift gives the name of a list that it could not read as the subject.
        self.check.family() == "drift" && self.was.is_none()
    }
}
