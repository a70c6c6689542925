//! Plans and judges a `copy-bandwidth` stage at each of its scopes.

use std::collections::HashSet;

use super::cells::{Layout, Verdict, Yardstick, repeats};
use super::readout::{self, Expected, Readout};
use super::settings::{
    CHECKS, Copies, CopyBandwidth, GPUS, NAME, NVBANDWIDTH, NVBANDWIDTH_MPI, PEER, RESULT, Route,
};
use super::{chart, sent};
use crate::acceptance::cohort::{Cohort, deadline, finished_attempt, trial};
use crate::acceptance::figures::StageCharts;
use crate::acceptance::launch::{Launch, Launcher, Variable};
use crate::acceptance::measurement::Measurement;
use crate::acceptance::needs::{Need, StartedBy};
use crate::acceptance::node::Node;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::pairs::Pairs;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::{Scope, Validity, check_time};
use crate::acceptance::whole_groups::{
    alone_in_its_group, by_rack, in_doubt_with_its_group, racks_of, report_partial_racks,
};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::model::shell::join;
use crate::model::trial::{Aim, Attempt, Trial};
use crate::model::units::Seconds;

// nvbandwidth measures one cell at a time. Each takes some 60 copies of 512 MiB, which is 0.04 s at
// 800 GB/s and 1.3 s at 25, and then buffers to be made, filled and checked.
const SECONDS_TO_START: f64 = 20.0;
const SECONDS_FOR_A_CELL_OVER_NVLINK: f64 = 0.2;
const SECONDS_FOR_A_CELL_OVER_PCIE: f64 = 2.0;

pub static TEST: TestDefinition = TestDefinition {
    checks: CHECKS,
    programs: &[NVBANDWIDTH, NVBANDWIDTH_MPI],
    whole_rack_check: Some(GPUS),
    recogniser: Some(Recogniser {
        output: "nvbandwidth",
        judge: sent::inspect,
    }),
    ..TestDefinition::new::<CopyBandwidth>(NAME, RESULT)
};

/// One finished attempt, with its findings.
struct JudgedRun<'a> {
    attempt: &'a Attempt,
    nodes: Vec<&'a Node>,
    verdict: Verdict,
}

impl Workload for CopyBandwidth {
    fn validate(&self) -> Validity {
        check_time(self.timeout)?;
        if self.scope() == Scope::All {
            return Err("NVLink does not join racks, so give `scope: node`, `pairs` or `rack`");
        }
        if self.is_across_nodes() && self.copies == Some(Copies::Host) {
            return Err("copies with the host need `scope: node`");
        }
        let is_idle =
            |route: &Route| self.limit_of(*route).is_some() && !self.routes().contains(route);
        if [Route::ToGpu, Route::ToHost, Route::GpuToGpu]
            .iter()
            .any(is_idle)
        {
            return Err("give limits only for the copies that `scope` and `copies` ask for");
        }
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        if self.is_across_nodes() {
            vec![&[NVBANDWIDTH_MPI]]
        } else {
            vec![&[NVBANDWIDTH]]
        }
    }

    fn needs(&self, cohort: &Cohort<'_>) -> Vec<Need> {
        if !self.is_across_nodes() {
            return Vec::new();
        }
        vec![Need::ImexChannel(match Launcher::choose(cohort) {
            Launcher::Mpirun => StartedBy::Login,
            Launcher::Srun => StartedBy::Slurm,
        })]
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        let nodes = &cohort.nodes;
        let mut obstacles = Vec::new();
        if self.is_across_nodes() {
            if cohort.platform.is_some() && !nodes[0].has_rack_nvlink() {
                let why = "NVLink does not join these nodes; skip the stage for their platform";
                return vec![Obstacle::new(nodes, why)];
            }
            let lone = by_rack(nodes).into_iter().filter(|rack| rack.len() == 1);
            obstacles.extend(lone.map(|rack| Obstacle::no_partner(rack[0])));
        }
        let gpus = gpus_per_node(nodes);
        let like_parts = match self.layout(cohort) {
            Layout::Even => nodes.len() * gpus.unwrap_or(1),
            Layout::BySlot => nodes.len(),
        };
        for route in self.routes_for(gpus) {
            let limit = route.figure().metric;
            obstacles.extend(Obstacle::missing_limit_or_peers(cohort, limit, like_parts));
        }
        obstacles
    }

    fn scope(&self) -> Scope {
        self.scope_or_default()
    }

    fn needs_launcher(&self) -> bool {
        self.is_across_nodes()
    }

    fn estimate(&self, cohort: &Cohort<'_>) -> Seconds {
        let racks = by_rack(&cohort.nodes);
        match self.scope() {
            Scope::Node => self.time_on(cohort, 1),
            Scope::Pairs => {
                // The odd node of a rack waits for a partner.
                let has_odd_node = racks.iter().any(|rack| rack.len() % 2 == 1);
                let rounds = if has_odd_node { 2.0 } else { 1.0 };
                Seconds(rounds * self.time_on(cohort, 2).0)
            }
            Scope::Rack | Scope::All => {
                self.time_on(cohort, racks.iter().map(Vec::len).max().unwrap_or(0))
            }
        }
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        let racks = by_rack(&cohort.nodes);
        let mut groups = Vec::new();
        match self.scope() {
            Scope::Node => {
                let nodes = cohort.nodes.iter();
                let tested = nodes.filter(|node| !self.routes_for(node.gpus).is_empty());
                groups.extend(tested.map(|node| vec![*node]));
            }
            Scope::Pairs => {
                let runs = self.judge_runs(cohort, attempts);
                for rack in &racks {
                    let pairs = pairs_of(rack, &runs).next_round();
                    groups.extend(pairs.into_iter().map(Vec::from));
                }
            }
            Scope::Rack | Scope::All => {
                groups.extend(racks.iter().filter(|rack| rack.len() > 1).cloned());
            }
        }
        if self.scope() != Scope::Pairs {
            groups.retain(|group| finished_attempt(attempts, group).is_none());
        }
        let groups = groups.iter();
        groups.map(|group| self.trial_on(cohort, group)).collect()
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        let runs = self.judge_runs(cohort, attempts);
        let mut findings = StageFindings::default();
        match self.scope() {
            Scope::Node => self.report_nodes(cohort, &runs, &mut findings),
            Scope::Pairs => report_pairs(cohort, &runs, &mut findings),
            Scope::Rack | Scope::All => report_racks(cohort, &runs, &mut findings),
        }
        findings
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        chart::add(self, attempt, charts);
    }
}

impl CopyBandwidth {
    fn layout(&self, cohort: &Cohort<'_>) -> Layout {
        let platform = cohort.nodes[0].platform.as_ref();
        let gpus = platform.and_then(|platform| platform.gpus.as_ref());
        if self.is_across_nodes() || gpus.is_some_and(|gpus| gpus.are_modules()) {
            Layout::Even
        } else {
            Layout::BySlot
        }
    }

    /// How long one run takes on this many nodes.
    fn time_on(&self, cohort: &Cohort<'_>, nodes: usize) -> Seconds {
        let gpus = (nodes * gpus_per_node(&cohort.nodes).unwrap_or(1)) as f64;
        let between_gpus = match self.layout(cohort) {
            Layout::Even => SECONDS_FOR_A_CELL_OVER_NVLINK,
            Layout::BySlot => SECONDS_FOR_A_CELL_OVER_PCIE,
        };
        let of_routes = self.routes().iter().map(|route| match route {
            Route::ToGpu | Route::ToHost => gpus * SECONDS_FOR_A_CELL_OVER_PCIE,
            Route::GpuToGpu => gpus * (gpus - 1.0) * between_gpus,
        });
        Seconds(SECONDS_TO_START + of_routes.sum::<f64>().ceil())
    }

    /// One run on these nodes. It prints text, since only that names the hosts in every version.
    fn trial_on(&self, cohort: &Cohort<'_>, nodes: &[&Node]) -> Trial {
        let playbook = cohort.playbook;
        let gpus = gpus_per_node(nodes);
        let deadline = deadline(self.timeout, self.time_on(cohort, nodes.len()));
        // CUDA then numbers the GPUs as nvidia-smi does.
        let variables = vec![Variable::new("CUDA_DEVICE_ORDER", "PCI_BUS_ID")];
        let mut arguments = vec![String::from("-t")];
        for route in self.routes_for(gpus) {
            arguments.push(route.test_name(self.is_across_nodes()).into());
        }
        arguments.extend(self.arguments.iter().flatten().cloned());

        let command = if self.is_across_nodes() {
            let launch = Launch {
                playbook,
                nodes,
                ranks_per_node: gpus.unwrap_or(1).max(1),
                variables,
                variables_of: |_| Vec::new(),
                program: &NVBANDWIDTH_MPI,
                arguments,
                seconds: deadline.0.ceil() as u64,
            };
            Launcher::choose(cohort).command(&launch, "")
        } else {
            let mut words = nodes[0].program_words_with(playbook, &NVBANDWIDTH, &variables);
            words.extend(arguments);
            join(words)
        };
        let job = cohort.job(nodes[0], &command, deadline);
        trial(Aim::Measure, nodes, vec![job])
    }

    /// Judges every attempt that was not interrupted, each beside all the others.
    fn judge_runs<'a>(&self, cohort: &Cohort<'a>, attempts: &[&'a Attempt]) -> Vec<JudgedRun<'a>> {
        let mut read: Vec<(&Attempt, Vec<&Node>, Readout)> = Vec::new();
        for &attempt in attempts.iter().filter(|attempt| !attempt.was_interrupted()) {
            let names = attempt.trial.nodes.iter();
            let nodes: Vec<&Node> = names.filter_map(|name| cohort.node(name)).collect();
            if nodes.is_empty() {
                continue;
            }
            let expected = Expected {
                settings: self,
                nodes: &nodes,
                gpus_per_node: gpus_per_node(&nodes),
            };
            let readout = readout::of_job(attempt.judged_output(), &expected);
            read.push((attempt, nodes, readout));
        }
        let readouts = read.iter().map(|(_, _, readout)| readout);
        let citation = cohort.settings.citation();
        let yardstick = Yardstick::new(self, citation, self.layout(cohort), readouts);

        let mut runs = Vec::new();
        for (attempt, nodes, readout) in read {
            runs.push(JudgedRun {
                attempt,
                nodes,
                verdict: yardstick.judge(&readout),
            });
        }
        runs
    }

    fn report_nodes(&self, cohort: &Cohort<'_>, runs: &[JudgedRun], findings: &mut StageFindings) {
        for run in runs {
            run.report_hosts(findings, |_| true);
            findings.add(&run.nodes[0].name, run.cited(&run.verdict.of_run));
            if run.verdict.passes() {
                findings.passed_attempts.push(run.attempt.number);
            }
        }
        for node in &cohort.nodes {
            if self.routes_for(node.gpus).is_empty() {
                let finding = Finding::skipped("the node has only one GPU");
                findings.add(&node.name, [finding.with_check(PEER)]);
            }
        }
    }
}

impl JudgedRun<'_> {
    /// Some of its findings, with the attempt as their evidence.
    fn cited<'f>(&self, findings: impl IntoIterator<Item = &'f Finding>) -> Vec<Finding> {
        let measurement = Measurement::without_figure(findings.into_iter().cloned());
        measurement.of_attempt(self.attempt).findings
    }

    /// The worst of the problems that name neither a node nor a pair of GPUs.
    fn unexplained_problem(&self) -> Option<&Finding> {
        let findings = self.verdict.of_run.iter();
        let problems = findings.filter(|finding| finding.status > Status::Warn);
        problems.max_by_key(|finding| finding.status)
    }

    /// Reports those findings that name a node or a pair of GPUs, and are wanted.
    fn report_hosts(&self, findings: &mut StageFindings, is_wanted: impl Fn(&Finding) -> bool) {
        for (host, finding) in &self.verdict.of_hosts {
            let name = &self.nodes[*host].name;
            // A node may be tested with several partners.
            let mut earlier = findings.own.iter().filter(|(own, _)| own == name);
            if is_wanted(finding) && !earlier.any(|(_, earlier)| repeats(finding, earlier)) {
                findings.add(name, self.cited([finding]));
            }
        }
        for (ends, finding) in &self.verdict.of_pairs {
            for mut finding in self.cited([finding]) {
                for (host, gpu) in ends {
                    finding = finding.at_part_of(&self.nodes[*host].name, gpu.clone());
                }
                findings.add_shared(racks_of(&self.nodes), finding);
            }
        }
    }

    /// As [`Self::report_hosts`], but a run that went wrong as a whole clears no node.
    fn report_hosts_of_group(&self, findings: &mut StageFindings) {
        let is_sound = self.unexplained_problem().is_none();
        self.report_hosts(findings, |finding| {
            is_sound || finding.status == Status::Fail
        });
    }
}

/// The search among one rack's pairs. It is given only what the matrices do not explain, such as a
/// run that hung, so a slow GPU costs no further round.
fn pairs_of<'a>(rack: &'a [&'a Node], runs: &[JudgedRun]) -> Pairs<'a> {
    let of_rack = runs.iter().filter(|run| run.nodes[0].rack == rack[0].rack);
    let measured = of_rack.map(|run| {
        let measurement = Measurement {
            findings: run.cited(&run.verdict.of_run),
            figure: run.unexplained_problem().is_none().then_some(0.0),
        };
        (run.attempt, measurement)
    });
    Pairs::new(rack, measured)
}

fn report_pairs(cohort: &Cohort<'_>, runs: &[JudgedRun], findings: &mut StageFindings) {
    for run in runs {
        run.report_hosts_of_group(findings);
    }
    for rack in by_rack(&cohort.nodes) {
        pairs_of(&rack, runs).judge(RESULT, findings);
    }
    // A rerun must measure a slow GPU again, even if its tray passed with another partner.
    let with_slow_part = runs.iter().filter(|run| run.verdict.names_a_part());
    let in_doubt: HashSet<&Name> = with_slow_part
        .flat_map(|run| &run.attempt.trial.nodes)
        .collect();
    for run in runs {
        if run.nodes.iter().any(|node| in_doubt.contains(&node.name)) {
            let passed = &mut findings.passed_attempts;
            passed.retain(|number| *number != run.attempt.number);
        }
    }
}

fn report_racks(cohort: &Cohort<'_>, runs: &[JudgedRun], findings: &mut StageFindings) {
    for rack in by_rack(&cohort.nodes) {
        if let [only] = rack[..] {
            findings.add(&only.name, [alone_in_its_group(RESULT)]);
            continue;
        }
        let names = || rack.iter().map(|node| &node.name);
        let is_of_rack = |run: &&JudgedRun| run.attempt.trial.nodes.iter().eq(names());
        let Some(run) = runs.iter().find(is_of_rack) else {
            continue;
        };
        report_partial_racks(&rack, GPUS, findings);
        run.report_hosts_of_group(findings);
        for finding in run.cited(&run.verdict.of_run) {
            findings.add_shared(racks_of(&rack), finding);
        }
        if let Some(problem) = run.unexplained_problem() {
            for name in names() {
                findings.add(name, [in_doubt_with_its_group(problem.check)]);
            }
        }
        if run.verdict.passes() {
            findings.passed_attempts.push(run.attempt.number);
        }
    }
}

/// The most GPUs that any of the nodes should have, if that is known.
fn gpus_per_node(nodes: &[&Node]) -> Option<usize> {
    nodes.iter().filter_map(|node| node.gpus).max()
}
