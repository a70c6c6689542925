//! Judges a stage's attempts, and gives each rank's findings to the node that it ran on.

use super::command::ranks_per_node;
use super::job::Job;
use super::judge::{judge, judge_network, judge_other_lines};
use super::settings::Rules;
use crate::acceptance::cohort::finished_attempt;
use crate::acceptance::measurement::{cut_short, no_result, with_cause_line};
use crate::acceptance::node::Node;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::facts::tools::nccl::Networks;
use crate::facts::tools::pytorch::{self, DeviceKind, JobLog, PytorchLog};
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::trial::{Attempt, JobEnd, JobOutput};

/// The nodes of one trial, with what came of it.
struct Group<'a> {
    nodes: &'a [&'a Node],
    attempt: &'a Attempt,
    /// How the job ended, and as much of what it printed as a finding may quote.
    output: JobOutput,
    log: PytorchLog,
}

/// `groups` are the sets of nodes that each run one job.
pub fn judge_groups(
    rules: &Rules,
    groups: &[Vec<&Node>],
    attempts: &[&Attempt],
    record: &StageRecord,
) -> StageFindings {
    let mut attempted = Vec::new();
    for nodes in groups {
        if let Some(attempt) = finished_attempt(attempts, nodes) {
            attempted.push(Group::read(nodes, attempt, record));
        }
    }

    let mut findings = StageFindings::default();
    let mut with_jobs = Vec::new();
    let mut jobs = Vec::new();
    for group in &attempted {
        let Some(log) = group.job_log() else {
            let no_findings = vec![Vec::new(); group.nodes.len()];
            group.report(rules, no_findings, vec![group.no_job(rules)], &mut findings);
            continue;
        };
        with_jobs.push(group);
        jobs.push(Job::new(log, &group.output, ranks_per_node(group.nodes)));
    }
    judge(rules, &mut jobs);
    for (group, job) in with_jobs.into_iter().zip(jobs) {
        let mut of_nodes = vec![Vec::new(); group.nodes.len()];
        let node_at = group.node_of_each_place(&job);
        for (place, of_host) in job.findings_by_host() {
            of_nodes[node_at[place]] = of_host;
        }
        let network = group.judge_network(&job);
        let mut of_group = job.of_job;
        of_group.extend(judge_other_lines(rules, &group.log));
        of_group.extend(network);
        group.report(rules, of_nodes, of_group, &mut findings);
    }
    findings
}

impl<'a> Group<'a> {
    fn read(nodes: &'a [&'a Node], attempt: &'a Attempt, record: &StageRecord) -> Self {
        let mut output = record.whole(attempt).judged_output().clone();
        let log = pytorch::parse(&format!("{}\n{}", output.stdout, output.stderr));
        let mut log = log.unwrap_or_default();
        // The logs of all the groups are held at once, since their GPUs are compared.
        for rank in log.jobs.iter_mut().flat_map(|job| job.ranks.values_mut()) {
            rank.rounds.shrink_to_fit();
        }
        if output.end == Some(JobEnd::Exited(0)) && !log.jobs.is_empty() {
            output.stdout = String::new();
        }
        Self {
            nodes,
            attempt,
            output,
            log,
        }
    }

    /// The job, if the output holds just one, and that has a rank for each GPU.
    fn job_log(&self) -> Option<&JobLog> {
        let ranks = self.nodes.len() * ranks_per_node(self.nodes);
        match &self.log.jobs[..] {
            [only] if only.work.ranks == ranks => Some(only),
            _ => None,
        }
    }

    /// The finding for an output that has no such job.
    fn no_job(&self, rules: &Rules) -> Finding {
        let check = rules.checks().ranks;
        let output = &self.output;
        if let Some(finding) = cut_short(check, output) {
            return finding;
        }
        if self.log.jobs.is_empty() {
            let finding = no_result(check, "the PyTorch program", output);
            return with_cause_line(finding, output, Edition::CURRENT);
        }
        let finding = Finding::unknown(
            "the ranks were not one job, with a rank for each GPU",
            "check the launcher, and that a `container` passes on its variables",
        );
        finding.with_check(check)
    }

    /// For each host of the job, in the order of its ranks, the index of its node.
    ///
    /// Slurm orders the hosts as it likes, so their names decide. Where those do not, as when nodes
    /// share a name or a container has its own, the order is the one that mpirun was given.
    fn node_of_each_place(&self, job: &Job<'_>) -> Vec<usize> {
        let mut unclaimed: Vec<usize> = (0..self.nodes.len()).collect();
        let mut named = vec![None; self.nodes.len()];
        for (place, host) in job.host_names() {
            let has_name = |index: &usize| self.nodes[*index].hostname() == host;
            let namesakes: Vec<usize> = (0..self.nodes.len()).filter(has_name).collect();
            if let [only] = namesakes[..]
                && unclaimed.contains(&only)
            {
                unclaimed.retain(|index| *index != only);
                named[place] = Some(only);
            }
        }
        let mut unclaimed = unclaimed.into_iter();
        let indices = named.into_iter();
        indices
            .filter_map(|index| index.or_else(|| unclaimed.next()))
            .collect()
    }

    /// Judges the network between the nodes, if NCCL needed one.
    fn judge_network(&self, job: &Job<'_>) -> Option<Finding> {
        let first = self.nodes[0];
        let is_one_nvlink_domain =
            first.has_rack_nvlink() && self.nodes.iter().all(|node| node.rack == first.rack);
        let uses_nccl = job.log.work.device == DeviceKind::Cuda;
        if self.nodes.len() == 1 || is_one_nvlink_domain || !uses_nccl {
            return None;
        }
        let finding = judge_network(&Networks::named_in(&job.output.stderr))?;
        // A job that broke off may never have come to choose a network.
        (job.is_complete() || finding.status == Status::Fail).then_some(finding)
    }

    /// Adds the findings of each node and of the whole group. While the group's own result is in
    /// doubt, none of its nodes passes.
    fn report(
        &self,
        rules: &Rules,
        mut of_nodes: Vec<Vec<Finding>>,
        mut of_group: Vec<Finding>,
        findings: &mut StageFindings,
    ) {
        if let [only] = &mut of_nodes[..] {
            // What follows from the node's own fault would only repeat it.
            of_group.retain(|finding| finding.cause.is_none());
            only.append(&mut of_group);
        }
        let is_open = |finding: &&Finding| finding.status > Status::Warn;
        let first_open = of_nodes.iter().flatten().chain(&of_group).find(is_open);
        if first_open.is_none() {
            findings.passed_attempts.push(self.attempt.number);
        }
        let check = rules.checks().ranks;
        let group_cause = of_group.iter().find(is_open);
        let cause = group_cause
            .or(first_open)
            .map(|open| open.cause.unwrap_or(open.check));
        let is_group_in_doubt = group_cause.is_some();

        let mut blamed = Vec::new();
        for (node, mut own) in self.nodes.iter().zip(of_nodes) {
            if own.iter().any(|finding| finding.status == Status::Fail) {
                blamed.push(node.name.clone());
            }
            let has_finished = own.iter().any(|finding| finding.check == check);
            if !own.iter().any(|finding| is_open(&finding)) && (is_group_in_doubt || !has_finished)
            {
                let finding = Finding::unknown(
                    "its group did not pass",
                    "fix what stopped the group, and run again",
                );
                own.push(finding.with_check(check).with_cause(cause));
            }
            findings.add(
                &node.name,
                own.into_iter().map(|finding| self.cite(finding)),
            );
        }
        for finding in of_group {
            let racks = self.nodes.iter().map(|node| &node.rack);
            let devices = if finding.cause.is_some() {
                blamed.clone()
            } else {
                Vec::new()
            };
            findings.add_blaming(racks, devices, self.cite(finding));
        }
    }

    /// Points a finding at the attempt as its evidence.
    fn cite(&self, finding: Finding) -> Finding {
        Finding {
            attempt: Some(self.attempt.number),
            ..finding.evidence(self.attempt.evidence_name())
        }
    }
}
