//! Which of a device's acceptance runs are enough for the site, and whether it passed one.

use jiff::Timestamp;

use super::outline::RunOutline;
use super::record::{AcceptanceResult, DeviceRecord};
use super::requirement::Requirement;
use crate::history::blocker::{Blocker, Retest};
use crate::model::name::Role;
use crate::plan::journal::ChangeHistory;

/// A device's record, with what the site requires of it. With no requirement, any playbook will do.
pub(super) struct AcceptanceRule<'r> {
    pub record: &'r DeviceRecord<'r>,
    pub requirement: Option<&'r Requirement<'r>>,
}

impl AcceptanceRule<'_> {
    /// Whether `run` is an acceptance run that asks enough of the device.
    pub fn is_enough(&self, run: &RunOutline) -> bool {
        let platform = self.record.platform();
        let platform = platform.map(|platform| platform.name_in_playbooks());
        match self.requirement {
            Some(requirement) => requirement.is_met_in(run, platform),
            None => run.is_acceptance(),
        }
    }

    /// Whether judging `run` could show the pass that the site requires and the device lacks.
    pub fn may_be_met_in(&self, run: &RunOutline) -> bool {
        let mut own_runs = self.record.acceptance_runs.iter();
        self.requirement.is_some()
            && own_runs.any(|own| own.id == run.id)
            && self.is_enough(run)
            && self.latest_pass().is_none()
            && !self.owes_a_retest()
    }

    /// The id of the run by which the device is accepted, if it is.
    pub fn accepted_by(&self, changes: &ChangeHistory) -> Option<String> {
        if !self.record.has_passed_acceptance() || self.record.is_reinstalled(changes) {
            return None;
        }
        let result = match self.requirement {
            Some(_) => self.pass_that_holds(changes),
            None => self.record.acceptance.as_ref(),
        };
        Some(result?.run.id.clone())
    }

    /// The lack of the required pass. No playbook loads a switch tray or a shelf, so only a compute
    /// node can lack it.
    pub fn missing_pass(&self, changes: &ChangeHistory) -> Option<Blocker> {
        let requirement = self.requirement?;
        let device = self.record.device;
        let is_met = self.pass_that_holds(changes).is_some();
        if device.role != Role::Compute || is_met || self.owes_a_retest() {
            return None;
        }
        let is_reinstalled = self.latest_pass().is_some();
        Some(requirement.blocker(&device.rack, is_reinstalled))
    }

    /// The runs that ask enough, and began no earlier than `renewed`.
    pub fn sufficient_runs(&self, renewed: Option<Timestamp>) -> Vec<String> {
        let runs = self.record.acceptance_runs.iter();
        runs.filter(|run| Some(run.started) >= renewed && self.is_enough(run))
            .map(|run| run.id.clone())
            .collect()
    }

    /// The latest acceptance run, if a rerun of it is the shortest way to a pass.
    pub fn run_to_repeat(&self, changes: &ChangeHistory) -> Option<String> {
        let latest = self.record.acceptance.as_ref()?;
        let Retest::Rerun(id) = &latest.retest else {
            return None;
        };
        let is_of_use = self.is_enough(&latest.run) && !self.record.is_reinstalled(changes);
        (is_of_use && !latest.is_clean).then(|| id.clone())
    }

    fn latest_pass(&self) -> Option<&AcceptanceResult> {
        let passes = self.record.passes.iter();
        passes
            .filter(|pass| self.is_enough(&pass.run))
            .max_by_key(|pass| &pass.run.id)
    }

    /// The latest pass, unless the device has been installed since.
    fn pass_that_holds(&self, changes: &ChangeHistory) -> Option<&AcceptanceResult> {
        let pass = self.latest_pass()?;
        let mut installs = changes.installs();
        (!installs.any(|install| install.touched > pass.measured)).then_some(pass)
    }

    /// Whether a problem stands from a run that asks enough. That problem already blocks the
    /// device, and its retest is shorter than a new run.
    fn owes_a_retest(&self) -> bool {
        let mut problems = self.record.problems.iter();
        problems.any(|problem| self.is_enough(&problem.run))
    }
}
