//! Plans and judges a `command` stage at each of its scopes.

use indexmap::IndexSet;
use regex::Regex;

use super::hpl;
use super::settings::{Command, NAME, RESULT};
use crate::acceptance::cohort::{Cohort, deadline, finished_attempt, trial};
use crate::acceptance::entry::{Entry, Place};
use crate::acceptance::launch::{Launch, Launcher};
use crate::acceptance::measurement::{Measurement, without_colours};
use crate::acceptance::node::Node;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::outliers::outliers;
use crate::acceptance::pairs::Pairs;
use crate::acceptance::program::{Preference, Program, Requirement};
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::{Scope, Validity, check_time};
use crate::acceptance::whole_groups::{
    alone_in_its_group, by_rack, in_doubt_with_its_group, racks_of, report_partial_racks,
};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::acceptance::workloads::nccl::port_variables;
use crate::config::yaml::Switch;
use crate::model::finding::{Finding, Status};
use crate::model::shell::{join, quote};
use crate::model::trial::{Aim, Attempt, Trial};
use crate::model::units::Seconds;

/// A guess, since the command could be anything.
const ESTIMATE: Seconds = Seconds(100.0);
/// More than any node has threads.
const MOST_RANKS_PER_NODE: usize = 4096;

/// What the launcher starts for each rank, in the toolkit or the container. Every system has it, so
/// the survey does not look for it.
const ENV: Program = Program::new("env", "install coreutils");
const ENV_ON_HOST: Program = ENV.on_the_host().preferring(Preference::HostOnly);

pub static TEST: TestDefinition = TestDefinition {
    checks: &[(
        RESULT,
        "The playbook's own command succeeded, and its figure meets its limit",
    )],
    uses_gpus: false,
    may_use_storage: true,
    whole_rack_check: Some(RESULT),
    recogniser: Some(Recogniser {
        output: "HPL",
        judge: hpl::inspect,
    }),
    ..TestDefinition::new::<Command>(NAME, RESULT)
};

impl Workload for Command {
    fn validate(&self) -> Validity {
        check_time(self.timeout)?;
        if self.run.is_none() {
            return Err("give the command to `run`");
        }
        if self.ranks_per_node.is_some() && self.scope() == Scope::Node {
            return Err("`ranks_per_node` needs `scope: pairs`, `rack` or `all`");
        }
        let is_in_range = |ranks: usize| (1..=MOST_RANKS_PER_NODE).contains(&ranks);
        if !self.ranks_per_node.is_none_or(is_in_range) {
            return Err("give `ranks_per_node` from 1 to 4096");
        }
        // A pattern that matches an empty output would say the same of every output.
        let is_useful = |pattern: &String| Regex::new(pattern).is_ok_and(|own| !own.is_match(""));
        if !self
            .require
            .iter()
            .chain(&self.forbid)
            .flatten()
            .all(is_useful)
        {
            return Err("`require` and `forbid` take regular expressions that need some text");
        }
        match &self.metric {
            Some(metric) if !metric.has_a_group() => {
                Err("`pattern` must be a regular expression, with a group round the figure")
            }
            Some(metric) if metric.judges_only_last() && metric.count.is_some() => {
                Err("give `only_last` or `count`, but not both")
            }
            None if self.limits.value.is_some() => {
                Err("say where the value is printed, with `metric: {pattern: ...}`")
            }
            _ => Ok(()),
        }
    }

    fn requirements(&self) -> Vec<Requirement> {
        Vec::new()
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        let mut obstacles = Vec::new();
        if self.metric.is_some() {
            obstacles = Obstacle::missing_limits(cohort, &["value"]);
        }
        if self.needs_launcher() {
            let lone = self.groups(cohort).into_iter().filter(|own| own.len() == 1);
            obstacles.extend(lone.map(|group| Obstacle::no_partner(group[0])));
        }
        obstacles
    }

    fn scope(&self) -> Scope {
        self.scope.unwrap_or(Scope::Node)
    }

    fn variant(&self) -> &str {
        self.script()
    }

    fn needs_launcher(&self) -> bool {
        self.scope() != Scope::Node
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        ESTIMATE
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        match self.scope() {
            Scope::Node => {
                let script = quote(self.script());
                let deadline = deadline(self.timeout, ESTIMATE);
                cohort.trial_for_each_node(attempts, |node| {
                    let entry = join(self.entry(cohort, node).words());
                    let command = format!("{entry} sh -c {script}");
                    cohort.job(node, command.trim(), deadline)
                })
            }
            Scope::Pairs => {
                let pairs = self.pairs(cohort, attempts).next_round();
                pairs.iter().map(|pair| self.launch(cohort, pair)).collect()
            }
            Scope::Rack | Scope::All => {
                let mut groups = self.groups(cohort);
                groups.retain(|own| own.len() > 1 && finished_attempt(attempts, own).is_none());
                groups.iter().map(|own| self.launch(cohort, own)).collect()
            }
        }
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        match self.scope() {
            Scope::Node => {
                cohort.judge_each_node(attempts, |_, attempt| self.measure_attempt(cohort, attempt))
            }
            Scope::Pairs => {
                let mut findings = StageFindings::default();
                self.pairs(cohort, attempts).judge(RESULT, &mut findings);
                findings
            }
            Scope::Rack | Scope::All => self.judge_whole_groups(cohort, attempts),
        }
    }
}

impl Command {
    fn script(&self) -> &str {
        self.run.as_deref().unwrap_or("false")
    }

    /// In an image, the command also sees the file systems that the playbook's storage stages use.
    fn entry(&self, cohort: &Cohort<'_>, node: &Node) -> Entry {
        if self.on_host == Some(Switch(true)) {
            return Entry::new(cohort.playbook, Place::Host);
        }
        let mut folders = IndexSet::new();
        for stage in &cohort.playbook.stages {
            let settings = stage.settings(cohort.platform);
            if let Some(path) = settings.key_text("path") {
                folders.extend(node.mount_point_of(path));
            }
        }
        Entry::for_command(node, cohort.playbook, &Vec::from_iter(folders))
    }

    /// The sets of nodes that run together, or from each of which pairs are taken.
    fn groups<'a>(&self, cohort: &Cohort<'a>) -> Vec<Vec<&'a Node>> {
        if self.scope() == Scope::Rack {
            by_rack(&cohort.nodes)
        } else {
            vec![cohort.nodes.clone()]
        }
    }

    /// A trial in which the launcher starts the command on all of `nodes`.
    fn launch(&self, cohort: &Cohort<'_>, nodes: &[&Node]) -> Trial {
        let leader = nodes[0];
        let playbook = cohort.playbook;
        let deadline = deadline(self.timeout, ESTIMATE);
        let gpus = nodes
            .iter()
            .filter_map(|node| node.gpus)
            .fold(1, usize::max);
        let program = if self.on_host == Some(Switch(true)) {
            &ENV_ON_HOST
        } else {
            &ENV
        };
        // The launcher enters an image or a container, but does not put an archive on the `PATH`.
        let mut arguments = Vec::new();
        if matches!(leader.locate(playbook, program).place, Place::Archive(_)) {
            arguments = self.entry(cohort, leader).words();
        }
        arguments.extend(["sh", "-c", self.script()].map(String::from));
        let launch = Launch {
            playbook,
            nodes,
            ranks_per_node: self.ranks_per_node.unwrap_or(gpus),
            variables: Vec::new(),
            variables_of: port_variables,
            program,
            arguments,
            seconds: deadline.0.ceil() as u64,
        };
        let command = Launcher::choose(cohort).command(&launch, "");
        let job = cohort.job(leader, &command, deadline);
        trial(Aim::Measure, nodes, vec![job])
    }

    fn measure_attempt(&self, cohort: &Cohort<'_>, attempt: &Attempt) -> Measurement {
        let output = without_colours(attempt.judged_output(), cohort.run.edition);
        self.measure(&output, cohort.settings.citation(), cohort.run.edition)
    }

    fn pairs<'a>(&self, cohort: &'a Cohort<'a>, attempts: &[&Attempt]) -> Pairs<'a> {
        let mut measured = Vec::new();
        for &attempt in attempts.iter().filter(|attempt| !attempt.was_interrupted()) {
            let mut measurement = self.measure_attempt(cohort, attempt).of_attempt(attempt);
            // The search takes a pair with no figure for a bad one, and a command need have none.
            if problem_of(&measurement).is_none() {
                measurement.figure.get_or_insert(0.0);
            }
            measured.push((attempt, measurement));
        }
        Pairs::new(&cohort.nodes, measured)
    }

    /// Judges each rack, or all nodes together, and then compares the groups with each other.
    fn judge_whole_groups(&self, cohort: &Cohort<'_>, attempts: &[&Attempt]) -> StageFindings {
        let mut findings = StageFindings::default();
        let mut measurements = Vec::new();
        for group in self.groups(cohort) {
            if let [only] = group[..] {
                findings.add(&only.name, [alone_in_its_group(RESULT)]);
                continue;
            }
            let Some(attempt) = finished_attempt(attempts, &group) else {
                continue;
            };
            let measurement = self.measure_attempt(cohort, attempt).of_attempt(attempt);
            if measurement.passes() {
                findings.passed_attempts.push(attempt.number);
            }
            // The command and its limit were written for whole racks.
            let lacks_nodes = report_partial_racks(&group, RESULT, &mut findings);
            for finding in &measurement.findings {
                let mut finding = finding.clone();
                if lacks_nodes && finding.status == Status::Fail && finding.main_value().is_some() {
                    finding = Finding {
                        attempt: finding.attempt,
                        evidence: finding.evidence.clone(),
                        ..finding.not_comparable(
                            "the command's figure is for only part of a rack",
                            "run `accept` with all of the rack's nodes",
                        )
                    };
                }
                findings.add_shared(racks_of(&group), finding);
            }
            let of_node = match problem_of(&measurement) {
                Some(_) => in_doubt_with_its_group(RESULT),
                None => Finding::pass("it took part in its group's run").with_check(RESULT),
            };
            for node in &group {
                findings.add(&node.name, [of_node.clone()]);
            }
            measurements.push((racks_of(&group), measurement));
        }
        let measured = measurements.iter().map(|(racks, own)| (racks, own));
        for (racks, warning) in outliers(measured) {
            findings.add_shared(racks.iter().copied(), warning);
        }
        findings
    }
}

/// A finding that may be the nodes' fault. A figure that has no limit is not.
fn problem_of(measurement: &Measurement) -> Option<&Finding> {
    let mut findings = measurement.findings.iter();
    findings.find(|finding| match finding.status {
        Status::Fail => true,
        Status::Unknown => finding.main_value().is_none(),
        Status::Skipped | Status::Pass | Status::Waived | Status::Warn => false,
    })
}
