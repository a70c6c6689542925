//! Takes each rail through the search of pairs, and then tries what failed from the host's memory.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::placement::{Placement, Placements, place};
use super::results::{self, BANDWIDTH, GPU_BANDWIDTH, HostResult, append_observed};
use super::settings::GpuDirect;
use super::trials::{self, End, Round};
use crate::acceptance::cohort::Cohort;
use crate::acceptance::like_parts::LikeParts;
use crate::acceptance::node::Node;
use crate::acceptance::pairs::Pairs;
use crate::acceptance::record::StageFindings;
use crate::acceptance::workloads::rdma::conditions::{Conditions, Memory};
use crate::acceptance::workloads::rdma::rails;
use crate::acceptance::workloads::rdma::results::{Limits, PerftestJudge, like_rails};
use crate::model::finding::{Finding, Status};
use crate::model::location::PartRef;
use crate::model::name::Name;
use crate::model::trial::{Aim, Attempt, Trial};
use crate::model::units::Gbps;

/// One cohort's stage so far.
pub struct RailSearch<'a> {
    cohort: &'a Cohort<'a>,
    settings: &'a GpuDirect,
    /// The attempts that ran to an end.
    attempts: Vec<&'a Attempt>,
    placements: HashMap<&'a Name, Placements>,
    /// The nodes whose perftest cannot use a GPU. They get no more trials, and fail no partner.
    unsupported: IndexMap<&'a Name, Finding>,
    /// The rate at which the fastest of the rails is linked, so a slow link cannot ease its limit.
    link_rate: Option<Gbps>,
    limits: Limits,
    like_rails: LikeParts<Gbps>,
}

impl<'a> RailSearch<'a> {
    pub fn new(cohort: &'a Cohort<'a>, settings: &'a GpuDirect, attempts: &[&'a Attempt]) -> Self {
        let mut attempts = attempts.to_vec();
        attempts.retain(|attempt| !attempt.was_interrupted());
        let nodes = cohort.nodes.iter();
        let placements = nodes.map(|node| (&node.name, place(node, settings)));
        let link_rate = fastest_link(cohort);
        Self {
            cohort,
            settings,
            placements: placements.collect(),
            unsupported: unsupported_nodes(&attempts),
            link_rate,
            limits: Limits {
                bandwidth: settings.bandwidth_limit(link_rate),
                of_median: settings.limits.of_median.clone(),
                latency: None,
            },
            like_rails: like_rails(&attempts, settings.bytes()),
            attempts,
        }
    }

    /// As much of every rail's next step as can run at once.
    pub fn next_trials(&self) -> Vec<Trial> {
        let mut round = Round::new(self.settings);
        let mut planned = Vec::new();
        for (rail, nodes) in self.nodes_to_test() {
            for ends in self.next_on(rail, &nodes) {
                if round.admit(&ends) {
                    planned.push(trials::plan(self.cohort, self.settings, rail, ends));
                }
            }
        }
        planned
    }

    /// The pairs of a rail's next round. Once the search is over, they are the pairs that will be
    /// reported, to be tried in the host's memory.
    fn next_on(&self, rail: u16, nodes: &[&'a Node]) -> Vec<[End<'a>; 2]> {
        let pairs = self.pairs(rail, nodes);
        let end = |name: &Name, is_on_gpu: bool| {
            let node = self.cohort.node(name)?;
            let placement = self.placement(name, rail).filter(|_| is_on_gpu);
            Some(End { node, placement })
        };
        let mut wanted = Vec::new();
        for [client, server] in pairs.next_round() {
            wanted.extend(end(&client.name, true).zip(end(&server.name, true)));
        }
        if wanted.is_empty() {
            let mut findings = StageFindings::default();
            pairs.judge(BANDWIDTH, &mut findings);
            let failed = findings.iter().filter_map(|it| self.attempt_to_explain(it));
            let untried = failed.filter(|attempt| self.repeat_on_host(attempt).is_none());
            let names: IndexSet<&[Name]> = untried.map(|it| &it.trial.nodes[..]).collect();
            for pair in names {
                if let [client, server] = pair {
                    wanted.extend(end(client, false).zip(end(server, false)));
                }
            }
        }
        wanted.into_iter().map(Into::into).collect()
    }

    pub fn findings(&self) -> StageFindings {
        let mut all = StageFindings::default();
        for (rail, nodes) in self.nodes_to_test() {
            let mut findings = StageFindings::default();
            self.pairs(rail, &nodes).judge(BANDWIDTH, &mut findings);
            for finding in findings.iter_mut() {
                self.compare_with_host(finding);
            }
            self.name_gpus(rail, &mut findings);
            all.append(findings);
        }
        for (node, finding) in &self.unsupported {
            all.add(node, [finding.clone()]);
        }
        for node in &self.cohort.nodes {
            for (rail, placement) in &self.placements[&node.name] {
                if let Err(unread) = placement {
                    let finding = Finding::from(unread.clone()).with_cause(None);
                    let finding = finding.on_rail(*rail);
                    all.add(&node.name, [finding.with_check(BANDWIDTH)]);
                }
            }
        }
        self.report_unknown_link_rate(&mut all);
        rails::report_nodes_without(self.cohort, BANDWIDTH, &mut all);
        all
    }

    /// Another limit must not pass a rail in the place of `of_link_rate`.
    fn report_unknown_link_rate(&self, findings: &mut StageFindings) {
        if self.settings.limits.of_link_rate.is_none() || self.link_rate.is_some() {
            return;
        }
        let finding = Finding::unknown(
            "no rail's link rate was read, so `of_link_rate` cannot be judged",
            "run preflight, which shows the ports; or give the stage only `bandwidth`",
        );
        for node in &self.cohort.nodes {
            if !node.rails.is_empty() {
                findings.add(&node.name, [finding.clone().with_check(BANDWIDTH)]);
            }
        }
    }

    /// Each rail, with the nodes that can be tested on it.
    fn nodes_to_test(&self) -> IndexMap<u16, Vec<&'a Node>> {
        let mut by_rail = rails::nodes_by_rail(self.cohort);
        for (rail, nodes) in &mut by_rail {
            nodes.retain(|node| {
                let is_placed = self.placement(&node.name, *rail).is_some();
                is_placed && !self.unsupported.contains_key(&node.name)
            });
        }
        by_rail
    }

    fn placement(&self, node: &Name, rail: u16) -> Option<Placement> {
        self.placements
            .get(node)?
            .get(&rail)?
            .as_ref()
            .ok()
            .copied()
    }

    fn judge(&self, memory: Memory) -> PerftestJudge<'_> {
        PerftestJudge {
            figure: &GPU_BANDWIDTH,
            limits: &self.limits,
            like_rails: &self.like_rails,
            conditions: Conditions {
                bytes: Some(self.settings.bytes()),
                memory: Some(memory),
            },
            citation: self.cohort.settings.citation(),
            edition: self.cohort.run.edition,
        }
    }

    /// The pairs that have been measured on one rail, from their GPUs' memory.
    fn pairs<'n>(&self, rail: u16, nodes: &'n [&'n Node]) -> Pairs<'n> {
        let judge = self.judge(Memory::Gpu);
        let mut measured = Vec::new();
        for &attempt in &self.attempts {
            if attempt.trial.rail != Some(rail) || attempt.trial.aim != Aim::Measure {
                continue;
            }
            let jobs = attempt.trial.jobs.iter();
            let gpus: Vec<_> = jobs
                .map(|job| self.placement(&job.node, rail)?.gpu_address)
                .collect();
            let measurement = results::measure(&judge, attempt, &gpus).of_attempt(attempt);
            measured.push((attempt, measurement.on_rail(rail)));
        }
        Pairs::new(nodes, measured)
    }

    fn attempt_of(&self, finding: &Finding) -> Option<&'a Attempt> {
        let mut attempts = self.attempts.iter().copied();
        let number = finding.attempt?;
        attempts.find(|attempt| attempt.number == number)
    }

    /// The attempt behind a finding, if it shows that GPUDirect or else the rail does not work.
    fn attempt_to_explain(&self, finding: &Finding) -> Option<&'a Attempt> {
        if finding.status <= Status::Warn {
            return None;
        }
        let attempt = self.attempt_of(finding)?;
        let mut reports = attempt.outputs.iter().map(results::cuda_report);
        let is_unregistered = reports.any(|report| report.registration_error.is_some());
        (finding.status == Status::Fail || is_unregistered).then_some(attempt)
    }

    /// The attempt that repeated this one in the host's memory.
    fn repeat_on_host(&self, from_gpu: &Attempt) -> Option<&'a Attempt> {
        self.attempts.iter().copied().find(|attempt| {
            attempt.trial.aim == Aim::Locate
                && attempt.trial.rail == from_gpu.trial.rail
                && attempt.trial.nodes == from_gpu.trial.nodes
        })
    }

    fn compare_with_host(&self, finding: &mut Finding) {
        let failed = self.attempt_to_explain(finding);
        let Some(attempt) = failed.and_then(|failed| self.repeat_on_host(failed)) else {
            return;
        };
        finding.evidence.push(attempt.evidence_name());
        let measurement = results::measure(&self.judge(Memory::Host), attempt, &[]);
        let Some((bandwidth, others)) = measurement.findings.split_first() else {
            return;
        };
        if measurement.figure.is_none() || others.iter().any(|it| it.status > Status::Warn) {
            append_observed(finding, "no result from the host's memory");
            return;
        }
        let from_gpu = finding.main_value().map(Gbps);
        if let Some(result) = HostResult::new(bandwidth, from_gpu, self.link_rate) {
            result.explain(finding);
        }
    }

    /// Each node has its own GPU on a rail, which the findings of a pair do not know.
    fn name_gpus(&self, rail: u16, findings: &mut StageFindings) {
        for (node, finding) in &mut findings.own {
            let Some(placement) = self.placement(node, rail) else {
                continue;
            };
            let finding = Arc::make_mut(finding);
            finding.subject = Some(format!("rail {rail}, GPU {}", placement.gpu));
            finding.parts.push(PartRef {
                device: None,
                part: placement.gpu_part(),
            });
            if finding.status.is_problem() && finding.attempt.is_some() {
                append_observed(finding, &format!("by {}", placement.in_words()));
            }
        }
        for shared in &mut findings.shared {
            let attempt = self.attempt_of(&shared.finding);
            for node in attempt.iter().flat_map(|attempt| &attempt.trial.nodes) {
                if let Some(placement) = self.placement(node, rail) {
                    let gpu = format!("GPU {} of {node}", placement.gpu);
                    append_observed(&mut shared.finding, &gpu);
                    shared.finding.parts.push(PartRef {
                        device: Some(node.clone()),
                        part: placement.gpu_part(),
                    });
                }
            }
        }
    }
}

fn unsupported_nodes<'a>(attempts: &[&'a Attempt]) -> IndexMap<&'a Name, Finding> {
    let mut nodes = IndexMap::new();
    for attempt in attempts {
        for (job, output) in attempt.trial.jobs.iter().zip(&attempt.outputs) {
            if let Some(line) = results::cuda_report(output).unsupported {
                let finding = results::unsupported(&line).evidence(attempt.evidence_name());
                nodes.entry(&job.node).or_insert(finding);
            }
        }
    }
    nodes
}

fn fastest_link(cohort: &Cohort<'_>) -> Option<Gbps> {
    let mut rates = Vec::new();
    for node in &cohort.nodes {
        let survey = node.survey.as_ref();
        let Some(paths) = survey.and_then(|survey| survey.gpu_paths.as_ref()) else {
            continue;
        };
        for rail in &node.rails {
            // The host lists an adapter's first port without its number.
            let name = rail.port.strip_suffix(":1").unwrap_or(&rail.port);
            rates.extend(paths.port_rates.get(name).map(|rate| rate.0));
        }
    }
    rates.into_iter().reduce(f64::max).map(Gbps)
}
