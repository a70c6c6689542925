//! All that the runs have shown of one device, and what of it still stands.

use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;

use jiff::Timestamp;

use super::drift_change::DriftChange;
use super::grounds::GroundsLog;
use super::outline::{Reruns, RunOutline};
use super::problem::{Context, Extent, Origin, Problem};
use super::stage_result::StageResult;
use crate::config::device::Device;
use crate::drift::PartChange;
use crate::history::blocker::{Blocker, Retest};
use crate::history::measured::Measured;
use crate::model::name::{Name, Role};
use crate::plan::journal::ChangeHistory;
use crate::platform::Platform;

/// One device's problems, and the results that may settle them.
pub(super) struct DeviceRecord<'a> {
    /// The device as the inventory has it today.
    pub device: &'a Device,
    /// The platform that its baseline names.
    pinned_platform: Option<&'a Arc<Platform>>,
    pub problems: Vec<Problem>,
    pub results: Vec<StageResult>,
    /// The drift runs that finished reading it.
    pub drifts: Vec<Arc<RunOutline>>,
    /// Its latest whole preflight, and what that measured.
    pub preflight: Option<(Arc<RunOutline>, Measured)>,
    /// Its latest acceptance run.
    pub acceptance: Option<AcceptanceResult>,
    /// The judged acceptance runs that have nothing against it.
    pub passes: Vec<AcceptanceResult>,
    /// Every acceptance run of the machine that is now in its slot, judged or not.
    pub acceptance_runs: Vec<Arc<RunOutline>>,
    /// Where to note the runs that it rests on, if those are wanted.
    pub grounds: Option<Rc<GroundsLog>>,
}

/// How a device fared in one acceptance run.
#[derive(Clone)]
pub(super) struct AcceptanceResult {
    pub run: Arc<RunOutline>,
    /// Whether its own verdict is a pass.
    pub passed: bool,
    /// Whether, besides that, the run finished and holds nothing against its rack as a whole.
    pub is_clean: bool,
    /// The command that repeats the run.
    pub retest: Retest,
    /// When its oldest result was measured. In a rerun, that can be before the run began.
    pub measured: Timestamp,
}

impl<'a> DeviceRecord<'a> {
    pub fn new(device: &'a Device, pinned_platform: Option<&'a Arc<Platform>>) -> Self {
        Self {
            device,
            pinned_platform,
            problems: Vec::new(),
            results: Vec::new(),
            drifts: Vec::new(),
            preflight: None,
            acceptance: None,
            passes: Vec::new(),
            acceptance_runs: Vec::new(),
            grounds: None,
        }
    }

    pub fn platform(&self) -> Option<&Arc<Platform>> {
        let measured = self.preflight.as_ref();
        let measured = measured.and_then(|(_, measured)| measured.platform.as_ref());
        measured.or(self.pinned_platform)
    }

    pub fn context<'c>(&'c self, reruns: &'c Reruns) -> Context<'c> {
        Context {
            device: self.device,
            platform: self.platform().map(|platform| platform.name_in_playbooks()),
            reruns,
        }
    }

    /// Whether nothing that has been added so far settles `problem`.
    pub fn stands(&self, problem: &Problem, reruns: &Reruns) -> bool {
        let Some(retest) = self.settled_in(problem, reruns) else {
            return true;
        };
        if let Some(log) = &self.grounds {
            log.settles(retest, &problem.run.id);
        }
        false
    }

    /// The id of a run that settles `problem`.
    fn settled_in<'p>(&'p self, problem: &'p Problem, reruns: &Reruns) -> Option<&'p String> {
        let acceptance = self.acceptance.as_ref();
        let later_acceptance = acceptance.filter(|latest| latest.run.is_after(&problem.run));
        let without_a_stage = match &problem.origin {
            Origin::Stage(_) => None,
            Origin::Acceptance => later_acceptance.map(|latest| &latest.run.id),
            Origin::DriftReading => self
                .drifts
                .iter()
                .find(|drift| drift.is_after(&problem.run) && drift.is_as_wide_as(&problem.run))
                .map(|drift| &drift.id),
            Origin::DriftChange(change) if change.is_restored == Some(true) => {
                change.last_shown_in.as_ref()
            }
            // A change of parts cannot be waived, so a part that is meant to be gone needs a way
            // out: the machine is accepted without it.
            Origin::DriftChange(change) => later_acceptance
                .filter(|latest| latest.passed && change.is_missing_part())
                .map(|latest| &latest.run.id),
        };
        without_a_stage.or_else(|| {
            let context = self.context(reruns);
            let mut results = self.results.iter();
            let result = results.find(|result| problem.is_settled_by(result, &context))?;
            Some(&result.run.id)
        })
    }

    /// Notes in the log of grounds what the record rests on, once every run has been added.
    pub fn log_grounds(&self) {
        let Some(log) = &self.grounds else {
            return;
        };
        let needs = |run: &str| log.needs(&self.device.name, run);
        if let Some((preflight, _)) = &self.preflight {
            needs(&preflight.id);
        }
        for result in self.acceptance.iter().chain(&self.passes) {
            needs(&result.run.id);
        }
        log.add_standing(&self.device.name, &self.problems);
    }

    /// Adds its result in an acceptance run.
    pub fn add_acceptance(&mut self, result: AcceptanceResult) {
        if result.is_clean {
            self.passes.push(result.clone());
        }
        let latest = self.acceptance.as_ref();
        if latest.is_none_or(|latest| result.run.is_after(&latest.run)) {
            self.acceptance = Some(result);
        }
    }

    /// Forgets the problems that have been settled.
    pub fn drop_settled(&mut self, reruns: &Reruns) {
        let mut problems = std::mem::take(&mut self.problems);
        problems.retain(|problem| self.stands(problem, reruns));
        self.problems = problems;
    }

    /// Whether judging `run` could settle any problem.
    pub fn may_be_helped_by(&self, run: &RunOutline, reruns: &Reruns) -> bool {
        let context = self.context(reruns);
        self.problems.iter().any(|problem| {
            let mut stages = run.stages.iter();
            stages.any(|stage| problem.may_be_settled_in(run, stage, &context))
        })
    }

    /// The changes before `run` that it looked at, and that no newer reading has shown.
    pub fn changes_to_look_up(&mut self, run: &RunOutline) -> Vec<&mut DriftChange> {
        let mut changes = Vec::new();
        for problem in &mut self.problems {
            if let Origin::DriftChange(change) = &mut problem.origin
                && change.is_restored.is_none()
                && run.is_after(&problem.run)
                && run.looks_at(change.check)
            {
                changes.push(change);
            }
        }
        changes
    }

    /// What stands against the device itself, the newest first. A consequence is listed only if
    /// its run has nothing else left.
    pub fn blockers(&self) -> Vec<Blocker> {
        let has_root = |run: &RunOutline| {
            let mut problems = self.problems.iter();
            problems.any(|problem| !problem.is_folded && problem.run.id == run.id)
        };
        let mut blockers = Vec::new();
        for problem in &self.problems {
            if !problem.is_folded || problem.is_failure() || !has_root(&problem.run) {
                blockers.push(problem.blocker.clone());
            }
        }
        blockers.sort_by_key(|blocker| Reverse(blocker.run.clone()));
        blockers
    }

    /// What its problems hold against the compute nodes that depend on it.
    pub fn blockers_of_neighbours(&self) -> Vec<Blocker> {
        let mut blockers = Vec::new();
        for problem in &self.problems {
            let neighbour = match problem.extent {
                Extent::Device | Extent::Equipment => continue,
                Extent::Neighbours => Some(self.device.name.clone()),
                Extent::Rack => None,
            };
            let mut blocker = problem.blocker.clone();
            blocker.neighbour = neighbour;
            // A preflight of the nodes themselves would not reach a CDU in another rack.
            if self.device.role == Role::Cdu && blocker.retest == Retest::Preflight {
                blocker.retest = Retest::PreflightOf(self.device.name.to_string());
            }
            blockers.push(blocker);
        }
        blockers
    }

    /// The faults that its tests found in a PDU or a CDU that was no target, with that one's name.
    pub fn blockers_of_equipment(&self) -> impl Iterator<Item = (&Name, &Blocker)> {
        let problems = self.problems.iter();
        let of_equipment = problems.filter(|problem| problem.extent == Extent::Equipment);
        of_equipment.filter_map(|it| Some((it.blocker.neighbour.as_ref()?, &it.blocker)))
    }

    /// The lack of any whole preflight, or of one since a new part or a change in the journal.
    pub fn missing_preflight(
        &self,
        changes: &ChangeHistory,
        part_changes: &[PartChange],
    ) -> Option<Blocker> {
        let Some((preflight, _)) = &self.preflight else {
            let message = "it has had no whole preflight";
            return Some(Blocker::needs_preflight(message.into()));
        };
        let change = change_since(preflight.started, changes, part_changes)?;
        let message = format!("it has had no preflight since {change}");
        Some(Blocker::needs_preflight(message))
    }

    /// Whether it passed its latest acceptance run, and no earlier one has left a problem.
    pub fn has_passed_acceptance(&self) -> bool {
        let mut problems = self.problems.iter();
        let owes_a_test = problems.any(|problem| problem.run.is_acceptance());
        !owes_a_test && self.acceptance.as_ref().is_some_and(|latest| latest.passed)
    }

    /// Whether its operating system has been installed since its latest acceptance run tested it.
    pub fn is_reinstalled(&self, changes: &ChangeHistory) -> bool {
        let Some(latest) = &self.acceptance else {
            return false;
        };
        let mut installs = changes.installs();
        installs.any(|install| install.touched > latest.measured)
    }
}

/// In words, the new part or the journalled change that outdates a reading taken at `read`.
pub(super) fn change_since(
    read: Timestamp,
    changes: &ChangeHistory,
    part_changes: &[PartChange],
) -> Option<String> {
    let is_unchecked = |part: &&PartChange| part.is_hardware && part.seen > read;
    if let Some(PartChange { part, .. }) = part_changes.iter().rfind(is_unchecked) {
        return Some(format!("{part} was replaced"));
    }
    let mut changes = changes.0.iter();
    let change = changes.rfind(|change| change.needs_new_preflight() && change.touched > read)?;
    Some(format!("{} {}", change.command, change.id))
}
