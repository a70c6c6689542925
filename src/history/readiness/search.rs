//! Goes through the saved runs, and judges only those that could change a device's readiness.
//!
//! The first pass, from the newest run to the oldest, judges a run if something in it could still
//! stand. The second looks among the other runs for a retest of whatever does, and the third for a
//! pass of the playbook that the site requires.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

use super::acceptance::AcceptanceRule;
use super::drift_change::ReadValue;
use super::grounds::{Grounds, GroundsLog};
use super::outline::{DeviceInputs, Reruns, RunOutline};
use super::record::{AcceptanceResult, DeviceRecord};
use super::requirement::{RequiredPlaybook, Requirement, checklist_of};
use super::retest::DevicesByName;
use super::rollout_stage::{checked_stage, latest_bmc_reading};
use super::saved_failures::SavedFailures;
use super::split::{Member, SplitRun, is_other_machine};
use crate::config::device::Device;
use crate::drift::PartChange;
use crate::history::annotations::Annotations;
use crate::history::blocker::Blocker;
use crate::history::checklist::{
    Answers, AskedItem, RunChecklists, asked_of_rack, is_bound_by_checklist,
};
use crate::history::exceptions::reopen_expired;
use crate::history::handover::Handover;
use crate::history::measured::Measured;
use crate::history::progress::{Progress, RolloutStage};
use crate::model::checklist::Attestation;
use crate::model::finding::{Report, Verdict};
use crate::model::name::{Name, Role};
use crate::plan::journal::ChangeHistory;
use crate::platform::Platform;
use crate::run::{RackMembers, Run};

/// A run of `preflight`, `accept` or `drift`.
pub struct PastRun {
    pub run: Run,
    /// The checks that the user left out, if it is a drift run.
    pub skipped_drift_checks: Vec<String>,
}

/// The name of each device's platform.
pub type PlatformNames = HashMap<Name, String>;

/// The history of a site. Its runs are numbered from 0, the newest.
///
/// A method that is given a `run` works on that run's devices, which may be fewer than were saved.
pub trait SavedRuns {
    type Error;

    /// How many runs there are.
    fn count(&self) -> usize;

    /// A run's inputs. None if it is of a kind that judges nothing.
    fn run(&self, number: usize) -> Result<Option<PastRun>, Self::Error>;

    /// What failed according to the report that the run saved. None if it saved none.
    fn saved_failures(&self, number: usize) -> Result<Option<SavedFailures>, Self::Error>;

    /// Judges the run's evidence, and applies today's annotations.
    fn judge(&self, number: usize, run: &Run) -> Result<(Report, Annotations), Self::Error>;

    /// What the run's last preflight measured of each device.
    fn measure(&self, number: usize, run: &Run) -> Result<HashMap<Name, Measured>, Self::Error>;

    /// The platform by which an acceptance run tested each device, as its playbook names it.
    fn platforms_in_tests(&self, number: usize, run: &Run) -> Result<PlatformNames, Self::Error>;

    /// Gives `take` the values that drift compares, from the run's last reading of each device.
    fn read(
        &self,
        number: usize,
        run: &Run,
        take: impl FnMut(&Name, &[ReadValue]),
    ) -> Result<(), Self::Error>;

    /// All that people have said of the checklists of `racks`, oldest first.
    fn attestations(&self, racks: &RackMembers) -> Result<Vec<Attestation>, Self::Error>;

    /// The changes in a device's journal.
    fn changes(&self, device: &Name) -> Result<ChangeHistory, Self::Error>;

    /// The changes of parts and firmware that any command has seen in a device.
    fn part_changes(&self, device: &Name) -> Result<Vec<PartChange>, Self::Error>;
}

/// The readiness of each of `targets`. `inventory` is every device of the site, and `platform_of`
/// gives the platform that a device's baseline names.
pub fn handovers<'a, S: SavedRuns>(
    saved: &S,
    inventory: &'a [Device],
    targets: &[&'a Device],
    platform_of: impl Fn(&Device) -> Option<&'a Arc<Platform>>,
    required: Option<&RequiredPlaybook>,
) -> Result<Vec<Handover<'a>>, S::Error> {
    search(saved, inventory, targets, platform_of, required, None)
}

/// The readiness of every device of `inventory`, and the runs on which it rests.
pub fn grounds<'a, S: SavedRuns>(
    saved: &S,
    inventory: &'a [Device],
    platform_of: impl Fn(&Device) -> Option<&'a Arc<Platform>>,
    required: Option<&RequiredPlaybook>,
) -> Result<(Vec<Handover<'a>>, Grounds), S::Error> {
    let log = Rc::default();
    let targets = Vec::from_iter(inventory);
    let handovers = search(
        saved,
        inventory,
        &targets,
        platform_of,
        required,
        Some(&log),
    )?;
    Ok((handovers, log.take()))
}

fn search<'a, S: SavedRuns>(
    saved: &S,
    inventory: &'a [Device],
    targets: &[&'a Device],
    platform_of: impl Fn(&Device) -> Option<&'a Arc<Platform>>,
    required: Option<&RequiredPlaybook>,
    grounds: Option<&Rc<GroundsLog>>,
) -> Result<Vec<Handover<'a>>, S::Error> {
    // A node's readiness depends on the other devices of its rack, on the CDUs that cool it, and on
    // what the tests of their other racks saw of those.
    let own_racks = targets.iter().map(|device| &device.rack).collect();
    let racks = Device::racks_sharing_cooling(inventory, &own_racks);
    let mut records = IndexMap::new();
    for device in inventory
        .iter()
        .filter(|device| device.racks().any(|rack| racks.contains(rack)))
    {
        let mut record = DeviceRecord::new(device, platform_of(device));
        record.grounds = grounds.cloned();
        records.insert(&device.name, record);
    }
    let by_name = inventory.iter().map(|device| (&device.name, device));
    let requirement = required.map(Requirement::new);
    let mut search = Search {
        saved,
        requirement: requirement.as_ref(),
        inventory: &by_name.collect(),
        records,
        reruns: Reruns::default(),
        checklists: RunChecklists::default(),
    };

    let mut visited = Vec::new();
    for number in 0..saved.count() {
        visited.extend(search.find_problems(number)?);
    }
    for run in &mut visited {
        search.find_retests(run)?;
    }
    for run in visited.iter().filter(|run| !run.was_judged) {
        search.find_required_pass(run)?;
    }
    search.finish(targets)
}

struct Search<'a, 's, S> {
    saved: &'s S,
    requirement: Option<&'s Requirement<'s>>,
    inventory: &'s DevicesByName<'a>,
    records: IndexMap<&'a Name, DeviceRecord<'a>>,
    reruns: Reruns,
    checklists: RunChecklists,
}

/// A run that the first pass has seen.
struct VisitedRun {
    number: usize,
    outline: Arc<RunOutline>,
    was_judged: bool,
}

impl<'a, S: SavedRuns> Search<'a, '_, S> {
    /// Judges a run if any problem that it may have would stand.
    fn find_problems(&mut self, number: usize) -> Result<Option<VisitedRun>, S::Error> {
        let Some(past) = self.saved.run(number)? else {
            return Ok(None);
        };
        let mut run = past.run;
        self.reruns.add(&run);
        if self.members(&run, &PlatformNames::new()).is_empty() {
            return Ok(None);
        }
        let outline = Arc::new(RunOutline::new(&run, past.skipped_drift_checks));
        if outline.is_acceptance() {
            self.note_acceptance_run(&run, &outline);
            self.checklists.add_older(&run, checklist_of(&run));
        }
        let in_doubt = self.devices_in_doubt(number, &run, &outline)?;
        let was_judged = !in_doubt.is_empty();
        if was_judged {
            // Drift judges each device by itself, so the others need not be read.
            if outline.is_drift() {
                run.devices.retain(|device| in_doubt.contains(&device.name));
            }
            self.add_run(number, &run, &outline)?;
        }
        Ok(Some(VisitedRun {
            number,
            outline,
            was_judged,
        }))
    }

    fn note_acceptance_run(&mut self, run: &Run, outline: &Arc<RunOutline>) {
        for then in &run.devices {
            if let Some(record) = self.records.get_mut(&then.name)
                && !is_other_machine(then, record.device)
            {
                record.acceptance_runs.push(outline.clone());
            }
        }
    }

    /// The devices against which something in a run may stand.
    ///
    /// Any result may be unknown by now, since a part may have been replaced. So a run is in doubt
    /// until all of it has been repeated, and after that only for what its saved report failed.
    fn devices_in_doubt(
        &self,
        number: usize,
        run: &Run,
        outline: &Arc<RunOutline>,
    ) -> Result<HashSet<Name>, S::Error> {
        let members = self.members(run, &PlatformNames::new());
        let no_failures = SavedFailures::default().into_report(run);
        let split = SplitRun::new(run, outline, &no_failures, self.inventory);
        let mut in_doubt = HashSet::new();
        for member in &members {
            let record = &self.records[&member.device.name];
            let unknowns = split.every_stage_unknown(member, "");
            if unknowns
                .iter()
                .any(|problem| record.stands(problem, &self.reruns))
            {
                in_doubt.insert(member.device.name.clone());
                if let Some(log) = &record.grounds {
                    log.needs(&member.device.name, &run.id);
                }
            }
        }
        if in_doubt.len() == members.len() || (!in_doubt.is_empty() && !outline.is_drift()) {
            return Ok(in_doubt);
        }

        // An unfinished run may have been resumed since it saved a report.
        let failures = match run.finished {
            Some(_) => self.saved.saved_failures(number)?,
            None => None,
        };
        let Some(failures) = failures else {
            let names = members.iter().map(|member| member.device.name.clone());
            return Ok(names.collect());
        };
        if failures.is_empty() {
            return Ok(in_doubt);
        }
        let report = failures.into_report(run);
        let split = SplitRun::new(run, outline, &report, self.inventory);
        let platforms = self.saved.platforms_in_tests(number, run)?;
        for member in &self.members(run, &platforms) {
            let record = &self.records[&member.device.name];
            let problems = split.problems(member);
            if problems
                .iter()
                .any(|problem| record.stands(problem, &self.reruns))
            {
                in_doubt.insert(member.device.name.clone());
            }
        }
        Ok(in_doubt)
    }

    /// Judges a run, and adds its problems and its results to the records.
    fn add_run(
        &mut self,
        number: usize,
        run: &Run,
        outline: &Arc<RunOutline>,
    ) -> Result<(), S::Error> {
        let (mut report, annotations) = self.saved.judge(number, run)?;
        reopen_expired(&mut report, annotations.at);
        let replaced = annotations.replaced_devices(run);
        let split = SplitRun::new(run, outline, &report, self.inventory);
        let racks_with_new_switch = racks_with_new_switch(run, &replaced);
        let mut pool = HashSet::new();
        let mut newly_checked = Vec::new();

        let platforms = self.saved.platforms_in_tests(number, run)?;
        for mut member in self.members(run, &platforms) {
            let name = &member.device.name;
            member.has_new_switch = racks_with_new_switch.contains(&member.device.rack);
            let record = &mut self.records[name];
            let problems = split.problems(&member);
            let has_problems = !problems.is_empty();
            record.problems.extend(problems);
            if outline.is_drift() {
                record.drifts.extend(run.finished.map(|_| outline.clone()));
                continue;
            }

            let results = split.results(&member, &annotations, &mut pool);
            let is_whole = !report.partial && results.iter().any(|each| each.stage.is_preflight());
            let latest_preflight = record.preflight.as_ref().map(|(latest, _)| latest);
            if is_whole && latest_preflight.is_none_or(|latest| outline.is_after(latest)) {
                newly_checked.push(name);
            }
            record.results.extend(results);

            if outline.is_acceptance() {
                let passed = split.own_report(&member).verdict == Verdict::Pass
                    && !split.is_of_other_machine(&member)
                    && !split.has_moved(&member);
                record.add_acceptance(AcceptanceResult {
                    run: outline.clone(),
                    passed,
                    is_clean: passed && !has_problems && run.finished.is_some(),
                    retest: split.retest(&member, None),
                    measured: *annotations.oldest_results.get(name).unwrap_or(&run.started),
                });
            }
        }

        if !newly_checked.is_empty() {
            let mut measured = self.saved.measure(number, &only(run, &newly_checked))?;
            for name in newly_checked {
                let measured = measured.remove(name).unwrap_or_default();
                self.records[name].preflight = Some((outline.clone(), measured));
            }
        }
        self.drop_settled(run);
        Ok(())
    }

    /// Looks in a run for a retest of the problems that stand from older runs.
    fn find_retests(&mut self, visited: &mut VisitedRun) -> Result<(), S::Error> {
        let outline = &visited.outline;
        let mut to_judge = HashSet::new();
        let mut to_read = Vec::new();
        for (name, record) in &mut self.records {
            if !visited.was_judged && record.may_be_helped_by(outline, &self.reruns) {
                to_judge.insert(*name);
            }
            if !record.changes_to_look_up(outline).is_empty() {
                to_read.push(*name);
            }
        }
        if to_judge.is_empty() && to_read.is_empty() {
            return Ok(());
        }
        let Some(PastRun { run, .. }) = self.saved.run(visited.number)? else {
            return Ok(());
        };

        let records = &mut self.records;
        let compare = |name: &Name, reading: &[ReadValue]| {
            for change in records[name].changes_to_look_up(outline) {
                change.compare_with(&outline.id, reading);
            }
        };
        self.saved
            .read(visited.number, &only(&run, &to_read), compare)?;
        self.drop_settled(&run);
        if run
            .devices
            .iter()
            .any(|device| to_judge.contains(&device.name))
        {
            self.add_run(visited.number, &run, outline)?;
            visited.was_judged = true;
        }
        Ok(())
    }

    /// Judges a run that later ones have repeated piece by piece, if it may be a device's only
    /// pass of the required playbook.
    fn find_required_pass(&mut self, visited: &VisitedRun) -> Result<(), S::Error> {
        let requirement = self.requirement;
        let mut records = self.records.values();
        let is_needed = records.any(|record| {
            AcceptanceRule {
                record,
                requirement,
            }
            .may_be_met_in(&visited.outline)
        });
        if is_needed && let Some(PastRun { run, .. }) = self.saved.run(visited.number)? {
            self.add_run(visited.number, &run, &visited.outline)?;
        }
        Ok(())
    }

    /// The devices of a run that have a record.
    fn members(&self, run: &Run, platforms_in_tests: &PlatformNames) -> Vec<Member<'a>> {
        let mut members = Vec::new();
        for (position, then) in run.devices.iter().enumerate() {
            if let Some(record) = self.records.get(&then.name) {
                let in_tests = platforms_in_tests.get(&then.name).cloned();
                members.push(Member {
                    position,
                    device: record.device,
                    platform: record
                        .platform()
                        .map(|platform| platform.name_in_playbooks().into()),
                    inputs: Arc::new(DeviceInputs::new(run, then, in_tests)),
                    has_new_switch: false,
                });
            }
        }
        members
    }

    fn drop_settled(&mut self, run: &Run) {
        for device in &run.devices {
            if let Some(record) = self.records.get_mut(&device.name) {
                record.drop_settled(&self.reruns);
            }
        }
    }

    /// The items that each rack must answer for.
    fn asked_items(&self) -> Result<HashMap<&'a Name, Vec<AskedItem>>, S::Error> {
        let mut racks: HashMap<&Name, Vec<&Name>> = HashMap::new();
        for record in self.records.values() {
            let device = record.device;
            if !is_bound_by_checklist(device) {
                continue;
            }
            racks.entry(&device.rack).or_default().push(&device.name);
            if let Some(log) = &record.grounds {
                for run in self.checklists.grounds(&device.name) {
                    log.needs(&device.name, run);
                }
            }
        }
        let members = RackMembers::of_devices(self.records.values().map(|it| it.device));
        let attestations = self.saved.attestations(&members)?;
        let answers = Answers::new(&attestations);
        let required = self.requirement.map(Requirement::playbook);
        let mut by_rack = HashMap::new();
        for (rack, devices) in racks {
            let asked = asked_of_rack(rack, &devices, &self.checklists, required, &answers);
            by_rack.insert(rack, asked);
        }
        Ok(by_rack)
    }

    fn finish(mut self, targets: &[&'a Device]) -> Result<Vec<Handover<'a>>, S::Error> {
        let asked_items = self.asked_items()?;
        let mut blockers_by_rack: HashMap<&Name, Vec<Blocker>> = HashMap::new();
        let mut blockers_by_equipment: HashMap<&Name, Vec<Blocker>> = HashMap::new();
        for record in self.records.values() {
            for rack in record.device.dependent_racks() {
                let of_rack = blockers_by_rack.entry(rack).or_default();
                add_new(of_rack, record.blockers_of_neighbours());
            }
            for (name, blocker) in record.blockers_of_equipment() {
                let equipment = self.inventory[name];
                for rack in equipment.dependent_racks() {
                    let of_rack = blockers_by_rack.entry(rack).or_default();
                    add_new(of_rack, vec![blocker.clone()]);
                }
                let as_its_own = Blocker {
                    neighbour: None,
                    ..blocker.clone()
                };
                let own = blockers_by_equipment.entry(&equipment.name).or_default();
                add_new(own, vec![as_its_own]);
            }
        }

        let mut handovers = Vec::new();
        for device in targets {
            let Some(record) = self.records.swap_remove(&device.name) else {
                continue;
            };
            record.log_grounds();
            let mut blockers = record.blockers();
            let found_by_others = blockers_by_equipment.remove(&device.name);
            blockers.extend(found_by_others.unwrap_or_default());
            if device.role == Role::Compute {
                let mut of_rack = blockers_by_rack[&device.rack].clone();
                of_rack.retain(|blocker| blocker.neighbour.as_ref() != Some(&device.name));
                add_new(&mut blockers, of_rack);
            }
            let changes = self.saved.changes(&device.name)?;
            let part_changes = self.saved.part_changes(&device.name)?;
            blockers.extend(record.missing_preflight(&changes, &part_changes));
            let rule = AcceptanceRule {
                record: &record,
                requirement: self.requirement,
            };
            blockers.extend(rule.missing_pass(&changes));
            let asked: &[AskedItem] = if is_bound_by_checklist(device) {
                &asked_items[&device.rack]
            } else {
                &[]
            };
            blockers.extend(asked.iter().filter_map(AskedItem::blocker));
            let progress = progress_of(&rule, blockers.is_empty(), &changes, &part_changes, asked);
            handovers.push(handover_of(record, blockers, progress, &changes));
        }
        Ok(handovers)
    }
}

fn progress_of(
    rule: &AcceptanceRule<'_>,
    is_ready: bool,
    changes: &ChangeHistory,
    part_changes: &[PartChange],
    asked: &[AskedItem],
) -> Progress {
    let new_parts = part_changes.iter().filter(|part| part.is_hardware);
    let installs = changes.installs().map(|install| install.touched);
    let renewed = new_parts.map(|part| part.seen).chain(installs).max();
    let accepted_by = rule.accepted_by(changes);
    let stage = if is_ready && accepted_by.is_some() {
        RolloutStage::Accepted
    } else {
        checked_stage(rule.record, changes, part_changes)
    };
    Progress {
        stage,
        bmc_read: latest_bmc_reading(rule.record),
        renewed,
        accepted_by,
        sufficient_runs: rule.sufficient_runs(renewed),
        run_to_repeat: rule.run_to_repeat(changes),
        checklist: asked.iter().map(AskedItem::to_sign).collect(),
    }
}

fn handover_of<'a>(
    record: DeviceRecord<'a>,
    blockers: Vec<Blocker>,
    progress: Progress,
    changes: &ChangeHistory,
) -> Handover<'a> {
    let mut handover = Handover::new(record.device, blockers);
    handover.is_reinstalled = record.is_reinstalled(changes);
    let awaits_a_person = handover.blockers.iter().any(Blocker::is_of_checklist);
    handover.is_accepted = progress.accepted_by.is_some() && !awaits_a_person;
    handover.progress = progress;
    let platform = record.platform().cloned();
    if let Some((preflight, measured)) = record.preflight {
        handover.run = Some(preflight.id.clone());
        handover.checked = Some(preflight.started);
        handover.measured = measured;
    }
    handover.measured.platform = platform;
    handover
}

fn add_new(blockers: &mut Vec<Blocker>, more: Vec<Blocker>) {
    for blocker in more {
        if !blockers.contains(&blocker) {
            blockers.push(blocker);
        }
    }
}

/// A copy of `run` with only the named devices.
fn only(run: &Run, names: &[&Name]) -> Run {
    let names: HashSet<&Name> = names.iter().copied().collect();
    let mut narrowed = run.clone();
    narrowed
        .devices
        .retain(|device| names.contains(&device.name));
    narrowed
}

/// The racks in which a switch tray has had a part replaced since `run` tested them.
fn racks_with_new_switch<'r>(run: &'r Run, replaced: &[Name]) -> HashSet<&'r Name> {
    let switches = run
        .slots
        .iter()
        .filter(|slot| slot.role == Role::NvlinkSwitch);
    let new_switches = switches.filter(|slot| replaced.contains(&slot.name));
    new_switches.map(|slot| &slot.rack).collect()
}
