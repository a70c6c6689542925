//! What a run holds against one device, and which command tests that again.

use std::collections::HashSet;

use super::{Member, SplitRun, SplitShared};
use crate::history::blocker::{Blocker, Retest};
use crate::history::readiness::drift_change::DriftChange;
use crate::history::readiness::problem::{Extent, Origin, Problem};
use crate::history::readiness::retest::preflight_of;
use crate::history::readiness::stage_result::rail_of;
use crate::model::check::{CheckId, Unwaivable};
use crate::model::check_ids;
use crate::model::finding::{DeviceReport, Finding, Status};
use crate::model::location::Location;
use crate::model::name::{Name, Role};
use crate::model::swap::Swap;

/// The families of preflight checks whose failure on a device other than a node is a fault of the
/// fabric, the power or the cooling on which nodes depend. A wrong version or label is not.
const SHARED_HARDWARE_FAMILIES: &[&str] = &["health", "nvlink", "power", "cooling"];

impl SplitRun<'_> {
    /// Everything in the run that counts against a device.
    pub fn problems(&self, member: &Member<'_>) -> Vec<Problem> {
        let mut problems = self.problems_of_slot(member);
        let tested_serial = self.own_report(member).serial.as_ref();
        let took_it_out = |swap: &Swap| {
            swap.device == member.device.name
                && swap.at > self.run.started
                && tested_serial == Some(&swap.old_serial)
        };
        let is_swapped =
            self.is_of_other_machine(member) || self.report.swaps.iter().any(took_it_out);
        for problem in &mut problems {
            // Coolant stays in the rack when the machine goes.
            let is_of_surroundings = matches!(problem.extent, Extent::Rack | Extent::Equipment);
            let is_of_machine = !is_of_surroundings && !problem.blocker.is_leak;
            problem.blocker.is_of_earlier_machine = is_swapped && is_of_machine;
        }
        problems
    }

    fn problems_of_slot(&self, member: &Member<'_>) -> Vec<Problem> {
        let own = self.own_report(member);
        let mut problems = Vec::new();
        for finding in &own.findings {
            problems.extend(self.own_problem(member, finding));
        }
        for entry in self.shared_findings(member) {
            problems.extend(self.shared_problem(member, entry));
        }
        let is_whole = !self.report.partial && !self.outline.is_drift();
        if is_whole
            && problems.is_empty()
            && let Some(finding) = own.unjudged()
        {
            problems.extend(self.problem(member, &finding));
        }

        // The consequences in one stage are all settled together, so one can stand for them.
        let mut stages_seen = HashSet::new();
        problems.retain(|problem| {
            let is_consequence = problem.is_folded && !problem.is_failure();
            !is_consequence || stages_seen.insert(problem.blocker.stage.clone())
        });

        let is_drift = self.outline.is_drift();
        let why_void = match self.is_of_other_machine(member) {
            true if is_drift => return Vec::new(),
            true => "it was of another machine",
            false if !is_drift && self.has_moved(member) => "it was in another rack then",
            false => return problems,
        };
        let mut unknowns = self.every_stage_unknown(member, why_void);
        unknowns.retain(|problem| !was_skipped(own, &problem.blocker.stage));
        problems.extend(unknowns);
        problems
    }

    /// The problems that a device would have if none of the run's results for it could be used.
    pub fn every_stage_unknown(&self, member: &Member<'_>, message: &str) -> Vec<Problem> {
        let mut stages: Vec<Option<String>> = Vec::new();
        for stage in &self.outline.stages {
            if !stage.is_skipped(member.platform.as_deref()) {
                stages.push(stage.name.clone());
            }
        }
        if self.outline.is_acceptance() {
            stages.push(None);
        }
        let mut finding = Finding::new(Status::Unknown, message);
        finding.check = check_ids::IDENTITY_SERIAL;
        let mut problems = Vec::new();
        for stage in stages {
            finding.stage = stage;
            problems.extend(self.problem(member, &finding));
        }
        problems
    }

    fn own_problem(&self, member: &Member<'_>, finding: &Finding) -> Option<Problem> {
        let mut problem = self.problem(member, finding)?;
        if problem.is_failure()
            && let Origin::Stage(stage) = &problem.origin
        {
            let rack = std::slice::from_ref(&self.own_report(member).rack);
            if member.device.role.is_facility_equipment() && !stage.is_preflight() {
                // Equipment that failed under one load proves nothing under a smaller one.
                let racks = self.run.devices[member.position].dependent_racks();
                problem.peers = Some(self.peers(finding, Some(racks)));
            } else if stage.has_scope("all", member.platform.as_deref()) {
                problem.peers = Some(self.peers(finding, None));
            } else if stage.has_scope("rack", member.platform.as_deref())
                || stage.test.steps_racks()
            {
                problem.peers = Some(self.peers(finding, Some(rack)));
            }
            if stage.compares_like_parts(member.platform.as_deref()) {
                let group = problem.peers.iter().flat_map(|peers| peers.iter().cloned());
                let yardsticks = self.yardsticks(finding, &rack[0]);
                problem.peers = Some(group.chain(yardsticks).collect());
            }
            problem.blocker.retest = self.retest(member, problem.peers.as_deref());
        }
        // Rails are checked against those of other nodes, which may be in other racks.
        if finding.check == check_ids::CABLING_RAILS && !self.outline.is_acceptance() {
            let racks = self.report.racks.iter().map(|rack| &rack.name);
            problem.blocker.retest = preflight_of(racks);
        }
        Some(problem)
    }

    fn shared_problem(&self, member: &Member<'_>, entry: &SplitShared<'_>) -> Option<Problem> {
        let finding = &entry.shared.finding;
        let judged = finding.as_judged();
        let is_blamed = entry.shared.devices.contains(&member.device.name);
        let is_open = judged.status >= Status::Unknown
            && (finding.cause.is_none() || (finding.is_void() && judged.cause.is_none()));
        // A new part in one node voids nothing of the others. One in a switch tray does.
        let is_void = finding.is_void() && member.has_new_switch && self.is_of_test(finding);
        if !(is_blamed || (entry.is_against_rack && (is_open || is_void))) {
            return None;
        }

        let mut problem = self.problem(member, finding)?;
        problem.peers = entry.peers.clone();
        problem.blocker.retest = if self.outline.is_acceptance() {
            self.retest(member, problem.peers.as_deref())
        } else {
            preflight_of(&entry.shared.racks)
        };
        let concerns_whole_rack = finding.check.is_preflight() || is_about_a_leak(finding);
        if entry.is_against_rack {
            problem.blocker.locations = self.unblamed_locations(member, finding);
            problem.extent = if problem.is_failure() && concerns_whole_rack {
                Extent::Rack
            } else {
                Extent::Device
            };
            if problem.is_failure()
                && let Some(equipment) = self.untargeted_equipment(finding)
            {
                problem.extent = Extent::Equipment;
                problem.blocker.neighbour = Some(equipment.clone());
            }
        }
        Some(problem)
    }

    /// The PDU or CDU that a test's finding is about, if that was watched without being a target.
    fn untargeted_equipment(&self, finding: &Finding) -> Option<&Name> {
        let [location] = &finding.locations[..] else {
            return None;
        };
        let device = self.inventory.get(location.device.as_ref()?)?;
        let was_only_watched = self.is_of_test(finding) && !self.run.has_target(&device.name);
        (was_only_watched && device.role.is_facility_equipment()).then_some(&device.name)
    }

    /// The problem that a finding is, if it is one.
    fn problem(&self, member: &Member<'_>, finding: &Finding) -> Option<Problem> {
        if finding.status < Status::Unknown {
            return None;
        }
        // A new part voids a failure in the run's report. Here it stands, as nothing retested it.
        let judged = finding.as_judged();
        let status = judged.status.max(Status::Unknown);
        let is_void_only = finding.is_void() && status != Status::Fail;
        let cause = if finding.is_void() && !is_void_only {
            judged.cause
        } else {
            finding.cause
        };
        let (check, message) = if is_void_only {
            let message = "a part has been replaced since this was tested";
            (check_ids::IDENTITY_REPLACED, message)
        } else {
            (finding.check, finding.message.as_str())
        };
        Some(Problem {
            run: self.outline.clone(),
            inputs: member.inputs.clone(),
            origin: self.origin(finding)?,
            check,
            peers: None,
            rail: rail_of(finding),
            is_leak_alarm: is_about_a_leak(finding) && finding.subject.is_some(),
            extent: self.extent(member, finding),
            is_folded: cause.is_some(),
            blocker: Blocker {
                status,
                run: Some(self.outline.id.clone()),
                stage: finding.stage.clone(),
                check: Some(check),
                neighbour: None,
                subject: finding.subject.clone(),
                locations: self.locations(member, finding),
                expected: finding.expected.clone().filter(|_| !is_void_only),
                observed: finding.observed.clone().filter(|_| !is_void_only),
                message: message.to_owned(),
                remedy: finding.remedy.clone().filter(|_| !is_void_only),
                is_leak: status == Status::Fail && cause.is_none() && is_about_a_leak(finding),
                is_of_earlier_machine: false,
                retest: self.retest(member, None),
            },
        })
    }

    /// Where a finding's parts are. The device's rack and unit are those of today's inventory.
    fn locations(&self, member: &Member<'_>, finding: &Finding) -> Vec<Location> {
        let device = Location {
            rack: Some(member.device.rack.clone()),
            unit: member.device.unit,
            ..self.own_report(member).location()
        };
        // A shared finding has the locations of all the devices that it concerns.
        let mut parts = finding.locations.clone();
        parts.retain(|part| part.device.is_none() || part.device == device.device);
        device.with_parts(&parts)
    }

    /// Where a shared finding is that blames no device: at those that it names, or else at the rack.
    fn unblamed_locations(&self, member: &Member<'_>, finding: &Finding) -> Vec<Location> {
        let mut locations = finding.locations.clone();
        for location in &mut locations {
            if let Some(device) = location
                .device
                .as_ref()
                .and_then(|it| self.inventory.get(it))
            {
                location.rack = Some(device.rack.clone());
                location.unit = device.unit;
            }
        }
        if locations.is_empty() {
            locations.push(Location::of_rack(&member.device.rack));
        }
        locations
    }

    /// None for a finding of drift that says nothing against the device, such as that there was no
    /// earlier reading to compare with.
    fn origin(&self, finding: &Finding) -> Option<Origin> {
        if !self.outline.is_drift() {
            let stage = self.outline.stage(&finding.stage).cloned();
            return Some(stage.map_or(Origin::Acceptance, Origin::Stage));
        }
        if finding.status == Status::Fail || is_vanished_counter(finding) {
            let change = DriftChange::of(finding);
            return Some(change.map_or(Origin::DriftReading, Origin::DriftChange));
        }
        let is_unreadable = finding.check.is_preflight() && self.outline.finished.is_some();
        is_unreadable.then_some(Origin::DriftReading)
    }

    fn extent(&self, member: &Member<'_>, finding: &Finding) -> Extent {
        if self.leaves_cooling_unproven(member, finding) {
            return Extent::Neighbours;
        }
        if finding.as_judged().status != Status::Fail {
            return Extent::Device;
        }
        let is_hardware_fault = if self.outline.is_drift() {
            DriftChange::of(finding).is_some_and(|change| change.is_loss())
        } else {
            is_of_shared_hardware(finding.check) || self.is_of_test(finding)
        };
        let is_shared_hardware = member.device.role != Role::Compute && is_hardware_fault;
        if is_shared_hardware || is_about_a_leak(finding) {
            Extent::Neighbours
        } else {
            Extent::Device
        }
    }

    /// Whether a finished preflight could not read a CDU, or could not judge its cooling. Another
    /// rack may list the CDU, so the racks that it cools would otherwise look ready.
    fn leaves_cooling_unproven(&self, member: &Member<'_>, finding: &Finding) -> bool {
        let check = finding.check;
        let is_of_cooling = check.is_reach() || is_of_shared_hardware(check);
        member.device.role == Role::Cdu
            && self.outline.finished.is_some()
            && !self.outline.is_drift()
            && check.is_preflight()
            && is_of_cooling
            && finding.cause.is_none()
    }

    /// The command that tests a device again, together with any `peers`.
    pub fn retest(&self, member: &Member<'_>, peers: Option<&[Name]>) -> Retest {
        let Some(repetition) = &self.repetition else {
            return Retest::Preflight;
        };
        let peers = peers.into_iter().flatten();
        let racks_of_peers = peers.filter_map(|peer| Some(&self.inventory.get(peer)?.rack));
        repetition.retest([&member.device.rack].into_iter().chain(racks_of_peers))
    }
}

/// Whether a stage of a playbook did not apply to a device.
fn was_skipped(device: &DeviceReport, stage: &Option<String>) -> bool {
    let mut in_stage = device.findings.iter().filter(|each| each.stage == *stage);
    stage.is_some() && in_stage.all(|finding| finding.status == Status::Skipped)
}

/// Whether drift could read a counter in the earlier run, and no longer can.
fn is_vanished_counter(finding: &Finding) -> bool {
    finding.check == check_ids::DRIFT_COUNTERS && finding.was.is_some()
}

fn is_about_a_leak(finding: &Finding) -> bool {
    finding.unwaivable() == Some(Unwaivable::Leak)
}

fn is_of_shared_hardware(check: CheckId) -> bool {
    SHARED_HARDWARE_FAMILIES.contains(&check.family())
}
