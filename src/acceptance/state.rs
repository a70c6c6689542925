//! Takes a run through its stages in order, and keeps what has been found so far.

mod work_left;

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;

use super::coverage::{self, WatchCoverage};
use super::guards::GuardResults;
use super::like_parts::OF_MEDIAN;
use super::node::Node;
use super::obstacle::Obstacle;
use super::outdated::OutdatedLimit;
use super::parts::RunParts;
use super::preflights::Preflights;
use super::ready::Prerequisites;
use super::record::{StageFiles, StageFindings, StageRecord};
use super::roster::Roster;
use super::run_findings::{Detail, RunFindings};
use super::watch_list::{self, WatchList};
use super::workload::{CohortTest, ReferenceFigures};
use super::workloads::{preflight, soak};
use super::{load_errors, outlook, power_guard, program_start, summary, unmet_needs, watch};
use crate::checks::Observed;
use crate::config::device::Device;
use crate::config::playbook::Playbook;
use crate::config::stage::{OnFailure, READY_STAGE, Stage, Test};
use crate::model::finding::{Finding, Report, ReportNote, StageReport, Status};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::units::Seconds;
use crate::run::{Acceptance, Run};

const PROVISIONAL_NOTE: &str = "Some limits are provisional: none is published, so they are our \
                                own. The full report (-v) gives their sources.";

/// An acceptance run so far: which nodes are still in, and the findings of the stages added.
///
/// It is worked out from saved records alone. A live run adds each stage as it ends, and a saved
/// run is judged by adding them all again.
pub struct AcceptanceState<'a> {
    run: &'a Run,
    acceptance: &'a Acceptance,
    /// The run's playbook.
    pub playbook: &'a Playbook,
    roster: Roster<'a>,
    /// None for a playbook that runs nothing on the nodes.
    prerequisites: Option<Prerequisites<'a>>,
    findings: RunFindings,
    stages: Vec<StageReport>,
    notes: IndexSet<ReportNote>,
    preflights: Preflights<'a>,
    coverage: WatchCoverage,
    /// The devices that are to be watched for leaks without being targets.
    planned_watches: HashSet<Name>,
    /// The PDUs in which an earlier run found a fault that makes a load unsafe.
    faulty_pdus: Vec<Name>,
    /// In a rerun, the nodes that each stage has still to test.
    work_left: HashMap<Name, HashSet<Name>>,
    serials: HashMap<Name, String>,
    parts: RunParts<'a>,
    references: ReferenceFigures,
    is_simulated: bool,
}

impl<'a> AcceptanceState<'a> {
    /// The state before the first stage. Nodes that the survey shows not to be ready are out.
    ///
    /// `surveyed` is the survey of each of the run's devices, in order. It is None for a dry run.
    pub fn new(run: &'a Run, acceptance: &'a Acceptance, surveyed: Option<&[Observed]>) -> Self {
        let surveyed = surveyed.unwrap_or_default();
        let playbook = &acceptance.playbook;
        let mut nodes = Vec::new();
        for (index, device) in run.devices.iter().enumerate() {
            if device.role == Role::Compute {
                nodes.push(Node::new(run, device, surveyed.get(index)));
            }
        }
        let mut state = Self {
            run,
            acceptance,
            playbook,
            roster: Roster::new(run, playbook, nodes),
            prerequisites: None,
            findings: RunFindings::default(),
            stages: Vec::new(),
            notes: IndexSet::new(),
            preflights: Preflights::new(run),
            coverage: WatchCoverage::default(),
            planned_watches: HashSet::new(),
            faulty_pdus: Vec::new(),
            work_left: HashMap::new(),
            serials: HashMap::new(),
            parts: RunParts::new(run),
            references: ReferenceFigures::new(),
            is_simulated: surveyed.iter().any(|observed| observed.simulated),
        };
        state.note_serials(surveyed);
        if playbook.tests_nodes() {
            state.add_survey(surveyed);
        }
        state
    }

    /// Says how much to keep of the findings of the stages that are added from now on.
    pub fn keep_detail(&mut self, detail: Detail) {
        self.findings.detail = detail;
    }

    /// The nodes that have not dropped out.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.roster.remaining_nodes()
    }

    /// The names of the nodes that have dropped out.
    pub fn nodes_left_out(&self) -> impl Iterator<Item = &Name> {
        let names = self.roster.all_nodes().iter().map(|node| &node.name);
        names.filter(|name| self.roster.has_dropped_out(name))
    }

    /// The test that a stage would run now, for each platform whose nodes take part.
    pub fn tests(&self, stage: &Stage) -> Vec<CohortTest<'_>> {
        self.roster.tests(stage)
    }

    /// The nodes that may get load in what remains of a stage, given its record so far.
    pub fn nodes_to_load(&self, stage: &Stage, record: &StageRecord) -> HashSet<Name> {
        let tests = self.tests(stage).into_iter();
        tests.flat_map(|test| test.nodes_to_load(record)).collect()
    }

    /// Drops the nodes that the guards keep out of a stage, by what it has saved so far.
    pub fn withhold(&mut self, stage: &Stage, record: &StageRecord) {
        self.apply_guards(stage, record);
    }

    fn apply_guards(&mut self, stage: &Stage, record: &StageRecord) -> GuardResults {
        let guards = GuardResults::new(self.run, stage, record);
        for (node, cause) in &guards.withheld {
            self.roster.drop_out(node, *cause);
        }
        guards
    }

    /// Whether a device has leak detectors, as far as its baseline and the stages so far show.
    pub fn has_leak_detectors(&self, device: &Device) -> Option<bool> {
        let mut nodes = self.roster.all_nodes().iter();
        let node = nodes.find(|node| node.name == device.name);
        watch_list::expects_detectors(self.run, device)
            .or_else(|| watch_list::platform_has_detectors(node?.platform.as_ref()?))
            .or_else(|| self.preflights.has_detectors(&device.name))
    }

    /// Tells the plan which devices will be watched for leaks without being targets.
    pub fn plan_to_watch(&mut self, watch_list: &WatchList) {
        let names = watch_list
            .untargeted
            .iter()
            .map(|device| device.name.clone());
        self.planned_watches = names.collect();
        self.faulty_pdus = watch_list.faulty_pdus.clone();
    }

    /// What the plan should say of the devices that the run will not cover.
    pub fn plan_notes(&self) -> Vec<String> {
        let stages = self.playbook.stages.iter();
        let tests: Vec<CohortTest<'_>> = stages
            .filter(|stage| stage.test.is_load() && !self.planned_tests(stage).is_empty())
            .flat_map(|stage| self.tests(stage))
            .collect();
        let planned = WatchCoverage {
            loaded: names_of(&tests).collect(),
            also_watched: self.planned_watches.clone(),
            unread: HashSet::new(),
        };
        let nodes = self.roster.all_nodes();
        let mut notes = planned.notes(self.run, self.playbook, nodes);
        let partial_racks = coverage::partial_rack_warnings(nodes, &tests);
        // Those warnings already ask for the whole rack.
        if partial_racks.is_empty() {
            notes.extend(coverage::unjudged_feeds_warning(
                self.run,
                nodes,
                &self.soaked_racks(),
            ));
        }
        notes.extend(partial_racks);
        if !self.faulty_pdus.is_empty() && !tests.is_empty() {
            let names = fold(&self.faulty_pdus);
            notes.push(format!(
                "Warning: the last reading of {names} showed a bad feed, an open breaker or an \
                 overload,\nso load may trip what is left. Check with `bringup preflight '{names}'`."
            ));
        }
        for stage in &self.playbook.stages {
            notes.extend(outdated_limit_notes(stage, &self.tests(stage)));
        }
        notes
    }

    /// The racks in which the plan has a thermal soak.
    fn soaked_racks(&self) -> HashSet<&Name> {
        let stages = self.playbook.stages.iter();
        let soaks = stages.filter(|stage| stage.test == Test::ThermalSoak);
        let tests = soaks.flat_map(|stage| self.planned_tests(stage));
        let nodes = tests.flat_map(|test| test.cohort.nodes);
        nodes.map(|node| &node.rack).collect()
    }

    /// The reasons for which a stage does not apply to some nodes.
    pub fn reasons_to_skip(&self, stage: &Stage) -> Vec<String> {
        self.roster.reasons_to_skip(stage)
    }

    /// Why a stage will end unknown on some nodes, as far as that can be told now.
    pub fn obstacles(&self, stage: &Stage) -> Vec<Obstacle> {
        outlook::obstacles(self.run, &self.roster, stage)
    }

    /// For each node on which the survey found programs to run, the command that tries them.
    pub fn commands_to_try_programs(&self) -> HashMap<&Name, String> {
        let mut commands = HashMap::new();
        let Some(prerequisites) = &self.prerequisites else {
            return commands;
        };
        let nodes = self.roster.all_nodes().iter();
        for node in nodes.filter(|node| node.survey.is_some()) {
            let programs = prerequisites.programs_used_on(node);
            if !programs.is_empty() {
                let command = program_start::command(self.playbook, node, &programs);
                commands.insert(&node.name, command);
            }
        }
        commands
    }

    /// Whether a stage is a preflight that is to read the devices.
    pub fn reads_devices(&self, stage: &Stage) -> bool {
        stage.test == Test::Preflight
            && !self.roster.is_stopped()
            && !stage.settings(None).is_skipped
    }

    /// How long a stage takes when nothing is wrong.
    pub fn estimate(&self, stage: &Stage) -> Seconds {
        if stage.test == Test::Preflight && !stage.settings(None).is_skipped {
            return preflight::ESTIMATE;
        }
        // The cohorts run at the same time.
        let tests = self.planned_tests(stage).into_iter();
        let estimates = tests.map(|test| test.estimate().0);
        Seconds(estimates.fold(0.0, f64::max))
    }

    /// The summary of the stage that was added last.
    pub fn latest(&self) -> Option<&StageReport> {
        self.stages.last()
    }

    /// Judges the next stage, and returns the numbers of its attempts that passed.
    pub fn add_stage(&mut self, stage: &Stage, record: &StageRecord) -> Vec<usize> {
        let mut findings = if stage.test != Test::Preflight {
            self.judge_test(stage, record)
        } else if self.reads_devices(stage)
            && let Some(files) = record.files()
        {
            self.judge_preflight(stage, files)
        } else {
            StageFindings::default()
        };
        self.roster.report_nodes_not_run(stage, &mut findings);
        if matches!(stage.test, Test::Other(_)) {
            load_errors::judge(self.run, record, &mut findings);
        }
        self.roster.explain_incomplete_racks(stage, &mut findings);

        self.run.apply_exceptions_to_tests(&mut findings.own);

        let dropped_out_before = self.roster.dropped_out();
        self.act_on_failures(stage, &findings);
        let passed_attempts = std::mem::take(&mut findings.passed_attempts);
        self.keep(
            stage.name.as_str(),
            Some(stage.test.clone()),
            findings,
            &dropped_out_before,
        );
        passed_attempts
    }

    /// Judges the survey, as a stage of its own.
    fn add_survey(&mut self, surveyed: &[Observed]) {
        let tests = self
            .playbook
            .stages
            .iter()
            .flat_map(|stage| self.tests(stage));
        let prerequisites = Prerequisites::new(self.playbook, tests);
        let mut findings = StageFindings::default();
        let devices = self.run.devices.iter().zip(surveyed);
        let computes = devices.filter(|(device, _)| device.role == Role::Compute);
        let mut lacking = HashMap::new();
        for ((device, observed), node) in computes.zip(self.roster.all_nodes()) {
            findings.add(
                &device.name,
                prerequisites.judge(self.run, device, node, observed),
            );
            if let Ok(host) = observed.host() {
                let problems = prerequisites.judge_stage_programs(node, host);
                lacking.insert(device.name.clone(), problems);
            }
        }
        for (device, finding) in &findings.own {
            if finding.status > Status::Warn {
                self.roster.drop_out(device, finding.check);
            }
        }
        self.prerequisites = Some(prerequisites);
        let roster = &mut self.roster;
        unmet_needs::judge_programs(self.playbook, &lacking, roster, &mut findings);
        unmet_needs::judge_survey(self.run, self.playbook, surveyed, roster, &mut findings);
        self.keep(READY_STAGE, None, findings, &[]);
    }

    /// Judges a preflight stage from what it read of each of the run's devices.
    fn judge_preflight(&mut self, stage: &Stage, files: &dyn StageFiles) -> StageFindings {
        let judged = self
            .preflights
            .add(&stage.name, files, &self.roster, &mut self.parts);
        for device in judged.devices {
            self.roster.note_far_ends(&device.name, device.far_ends);
            if let Some(serial) = device.serial {
                self.serials.insert(device.name, serial);
            }
        }
        self.is_simulated |= judged.is_simulated;
        self.notes.extend(judged.notes);
        judged.findings
    }

    /// Judges any stage other than a preflight.
    fn judge_test(&mut self, stage: &Stage, record: &StageRecord) -> StageFindings {
        self.parts.note_load(record);
        let guards = self.apply_guards(stage, record);
        let mut findings = StageFindings::default();
        let tests = self.roster.tests(stage);
        for test in &tests {
            let mut of_cohort = test.judge(record);
            test.workload.relate_to_other_stages(
                &test.cohort,
                &mut of_cohort,
                &mut self.references,
            );
            findings.append(of_cohort);
        }
        if !stage.test.is_soak() {
            guards.explain_stopped_load(self.run, record, &mut findings);
        }
        if stage.test == Test::ThermalSoak && !self.run.edition.is_first() {
            let nodes = self.roster.all_nodes();
            let absence = |node: &Node| self.roster.cause_of_absence(stage, node);
            soak::feeds::judge(self.run, nodes, record, absence, &mut findings);
        }
        findings.append(guards.findings);
        // A first-edition run watched the BMCs only in a soak.
        if stage.test.is_soak() || (stage.test.is_load() && !self.run.edition.is_first()) {
            self.coverage.loaded.extend(names_of(&tests));
            self.coverage.also_watched.extend(guards.also_watched);
            self.coverage.unread.extend(guards.unread);
        }
        let mut all_settings = tests.iter().map(|test| &test.cohort.settings);
        if all_settings.any(|own| own.is_provisional || own.limit_text(OF_MEDIAN).is_some()) {
            self.notes.insert(PROVISIONAL_NOTE.to_owned().into());
        }
        if !self.run.edition.is_first() {
            let notes = outdated_limit_notes(stage, &tests);
            self.notes.extend(notes.into_iter().map(ReportNote::from));
        }
        drop(tests);
        if stage.test == Test::Reboot {
            self.preflights.note_reboots(&stage.name);
        }
        findings
    }

    fn note_serials(&mut self, observed: &[Observed]) {
        for (device, observed) in self.run.devices.iter().zip(observed) {
            self.parts.note(device, observed);
            if let Some(serial) = observed.serial() {
                self.serials.insert(device.name.clone(), serial);
            }
        }
    }

    /// Drops the devices that failed, and the racks that may be leaking or whose power is not fit
    /// for load. It stops the run if the stage says so.
    fn act_on_failures(&mut self, stage: &Stage, findings: &StageFindings) {
        let mut failed_checks = Vec::new();
        for (device, finding) in &findings.own {
            if !is_root_failure(finding) || self.is_waived(device, finding) {
                continue;
            }
            if unmet_needs::is_about_storage_alone(self.run, finding) {
                unmet_needs::keep_from_storage(self.playbook, &mut self.roster, device, finding);
            } else {
                self.roster.drop_out(device, finding.check);
            }
            if power_guard::CHECKS.contains(&finding.check)
                && let Some(rack) = self.run.rack_of(device)
            {
                self.roster.drop_rack(rack, finding.check);
            }
            failed_checks.push(finding.check);
        }
        for (rack, check) in watch::leaking_racks(self.run, findings) {
            self.roster.drop_rack(&rack, check);
        }
        for shared in &findings.shared {
            if is_root_failure(&shared.finding) {
                failed_checks.push(shared.finding.check);
            }
        }
        if let Some(first) = failed_checks.first()
            && self.stops_on_failure(stage)
        {
            self.roster.stop(*first);
        }
    }

    /// Whether the stage says `on_failure: stop`, itself or for the platform of any node.
    fn stops_on_failure(&self, stage: &Stage) -> bool {
        let mut platforms: HashSet<Option<&str>> = self
            .roster
            .all_nodes()
            .iter()
            .map(Node::platform_name)
            .collect();
        platforms.insert(None);
        platforms
            .into_iter()
            .any(|platform| stage.settings(platform).on_failure == OnFailure::Stop)
    }

    fn is_waived(&self, device: &Name, finding: &Finding) -> bool {
        let serial = self.serials.get(device).map(String::as_str);
        self.acceptance
            .waivers
            .iter()
            .any(|waiver| waiver.covers(self.run, device, serial, finding))
    }

    /// Labels a stage's findings with its name, sums them up, and adds them to the run's.
    fn keep(
        &mut self,
        stage: &str,
        test: Option<Test>,
        mut findings: StageFindings,
        dropped_out_before: &[Name],
    ) {
        findings.label(stage);
        self.parts.locate(&mut findings);
        self.stages
            .push(self.summarise(stage, test, &findings, dropped_out_before));
        self.findings.add_stage(findings);
    }

    fn summarise(
        &self,
        stage: &str,
        test: Option<Test>,
        findings: &StageFindings,
        dropped_out_before: &[Name],
    ) -> StageReport {
        let worst = findings.iter().map(|finding| finding.status).max();
        let figures = if test == Some(Test::Preflight) {
            String::new()
        } else {
            summary::metric_ranges(findings)
        };
        let nodes: HashSet<&Name> = self
            .roster
            .all_nodes()
            .iter()
            .map(|node| &node.name)
            .collect();
        let tally = summary::tally(
            findings,
            dropped_out_before,
            |device| nodes.contains(device),
            |device, finding| self.is_waived(device, finding),
        );
        StageReport {
            name: stage.into(),
            test: test.map(|test| test.to_string()),
            status: worst.unwrap_or(Status::Skipped),
            figures,
            tally,
        }
    }

    /// The verdict on the stages that have been added.
    pub fn report(&self) -> Report {
        let mut report = self.findings.report(self.run, &self.acceptance.earlier);
        for device in &mut report.devices {
            device.serial = self.serials.get(&device.name).cloned();
        }
        self.parts.complete(&mut report);
        let mut notes = self.notes.clone();
        let nodes = self.roster.all_nodes();
        let unwatched = self.coverage.notes(self.run, self.playbook, nodes);
        notes.extend(unwatched.into_iter().map(ReportNote::from));
        notes.extend(report.notes);
        report.notes = notes.into_iter().collect();
        report.simulated |= self.is_simulated;
        report.stages = self.stages.clone();
        report
    }
}

/// What to say of each limit of a stage that an earlier release shipped, and that is now corrected.
fn outdated_limit_notes(stage: &Stage, tests: &[CohortTest<'_>]) -> IndexSet<String> {
    let settings = tests.iter().map(|test| &test.cohort.settings);
    let outdated = settings.filter_map(OutdatedLimit::of);
    outdated.map(|limit| limit.note(&stage.name)).collect()
}

/// The names of the nodes that take part in `tests`.
fn names_of(tests: &[CohortTest<'_>]) -> impl Iterator<Item = Name> {
    let nodes = tests.iter().flat_map(|test| &test.cohort.nodes);
    nodes.map(|node| node.name.clone())
}

/// Whether a finding is a failure that is not the effect of another.
fn is_root_failure(finding: &Finding) -> bool {
    finding.status == Status::Fail && finding.cause.is_none()
}
