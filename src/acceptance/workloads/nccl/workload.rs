//! Plans and judges an NCCL stage at each of its scopes.

use indexmap::IndexMap;

use super::inquiry::Inquiry;
use super::outlook;
use super::peers::{compare_with_pairs, limit_among_peers};
use super::sent::inspect;
use super::settings::{Algorithm, BUSBW, CHECKS, NAME, Nccl, PROGRAMS, RANKS, Transport};
use super::trials::{Benchmark, ranks_of};
use super::variables::ALGORITHM_VARIABLE;
use crate::acceptance::cohort::{Cohort, finished_attempt};
use crate::acceptance::figures::{self, StageCharts};
use crate::acceptance::measurement::Measurement;
use crate::acceptance::needs::Need;
use crate::acceptance::node::Node;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::outliers::outliers;
use crate::acceptance::pairs::Pairs;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::{Scope, Validity, check_size, check_time};
use crate::acceptance::whole_groups::{by_rack, racks_of, report_partial_racks};
use crate::acceptance::workload::{
    PlannedLimits, Recogniser, ReferenceFigures, ReferenceKey, TestDefinition, Workload,
};
use crate::config::stage::StageSettings;
use crate::facts::tools::nccl;
use crate::model::finding::{Finding, Metric, Status};
use crate::model::statistics::median;
use crate::model::trial::{Aim, Attempt, Trial};
use crate::model::units::{GBps, Seconds};
use crate::run::Run;

/// From this message size on, one node's bus bandwidth hardly changes.
const FLAT_FROM_BYTES: u64 = 8 << 30;
/// In a smaller group, pairs could not tell one node from another.
const FEWEST_TO_SEARCH: usize = 3;

pub static TEST: TestDefinition = TestDefinition {
    checks: CHECKS,
    programs: PROGRAMS,
    whole_rack_check: Some(RANKS),
    recogniser: Some(Recogniser {
        output: "nccl-tests",
        judge: inspect,
    }),
    ..TestDefinition::new::<Nccl>(NAME, BUSBW)
};

impl Workload for Nccl {
    fn validate(&self) -> Validity {
        check_time(self.timeout)?;
        if self.other_ranks.is_some() && self.ranks.is_none() {
            return Err("`other_ranks` needs `ranks`, to say what the stage's own limit is for");
        }
        self.check_conditions()?;
        check_size(self.size)
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![self.requirement()]
    }

    fn needs(&self, cohort: &Cohort<'_>) -> Vec<Need> {
        outlook::needs(self, cohort)
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        outlook::obstacles(self, cohort, &self.groups(cohort))
    }

    fn scope(&self) -> Scope {
        self.scope_or_default()
    }

    fn variant(&self) -> &str {
        self.collective().name()
    }

    fn needs_launcher(&self) -> bool {
        self.scope() != Scope::Node
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        self.run_estimate()
    }

    /// The entry of `other_ranks` that applies, if the same one does to all of the cohort's groups.
    fn limits_in_place_of_own(&self, cohort: &Cohort<'_>) -> Option<PlannedLimits> {
        let mut counts = Vec::new();
        for group in self.groups(cohort) {
            let nodes = match self.scope() {
                Scope::Node => 1,
                Scope::Pairs => group.len().min(2),
                Scope::Rack | Scope::All => group.len(),
            };
            counts.push(ranks_of(&group[..nodes]));
        }
        let own = self.busbw_limit(None).main;
        if counts.iter().any(|ranks| own.is_for(Some(*ranks))) {
            return None;
        }
        let mut entries = self.other_ranks.iter().flatten();
        let entry = entries.find(|entry| counts.iter().all(|ranks| entry.is_for(*ranks)))?;
        Some(PlannedLimits {
            text: format!("busbw {}{}", entry.busbw, self.comparisons_in_words()),
            source: entry.source.clone(),
            is_provisional: entry.is_provisional(),
        })
    }

    fn next_trials(
        &self,
        cohort: &Cohort<'_>,
        attempts: &[&Attempt],
        _: &StageRecord,
    ) -> Vec<Trial> {
        let benchmark = Benchmark {
            settings: self,
            cohort,
        };
        let limit = limit_among_peers(benchmark, attempts);
        let mut trials = Vec::new();
        match self.scope() {
            Scope::Node => {
                trials = cohort
                    .trial_for_each_node(attempts, |node| benchmark.job(Aim::Measure, &[node]));
            }
            Scope::Pairs => {
                for group in self.groups(cohort) {
                    let measured = benchmark.measure_all(attempts, Aim::Measure, &limit);
                    for pair in Pairs::new(&group, measured).next_round() {
                        trials.push(benchmark.trial(Aim::Measure, &pair));
                    }
                }
            }
            Scope::Rack | Scope::All => {
                for group in self.groups(cohort) {
                    let Some(attempt) = finished_attempt(attempts, &group) else {
                        trials.push(benchmark.trial(Aim::Measure, &group));
                        continue;
                    };
                    if group.len() >= FEWEST_TO_SEARCH
                        && !benchmark.measure(attempt, &limit).is_sound()
                    {
                        trials.extend(Inquiry::new(benchmark, &group, attempts).next_trials());
                    }
                }
            }
        }
        trials
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        let benchmark = Benchmark {
            settings: self,
            cohort,
        };
        let limit = limit_among_peers(benchmark, attempts);
        match self.scope() {
            Scope::Node => {
                cohort.judge_each_node(attempts, |_, attempt| benchmark.measure(attempt, &limit))
            }
            Scope::Pairs => {
                let mut findings = StageFindings::default();
                for group in self.groups(cohort) {
                    let measured = benchmark.measure_all(attempts, Aim::Measure, &limit);
                    Pairs::new(&group, measured).judge(BUSBW, &mut findings);
                }
                findings
            }
            Scope::Rack | Scope::All => self.judge_whole_groups(cohort, attempts),
        }
    }

    /// Notes what one node or a pair gets, and relates the figures of larger groups to that.
    fn relate_to_other_stages(
        &self,
        cohort: &Cohort<'_>,
        findings: &mut StageFindings,
        references: &mut ReferenceFigures,
    ) {
        // A loopback says nothing of what a node gets over NVLink.
        if self.is_loopback() {
            return;
        }
        let usual = median(findings.iter().filter_map(busbw_of));
        let alone = self.reference_key(cohort, Scope::Node);
        let pairs = self.reference_key(cohort, Scope::Pairs);
        if self.scope() == Scope::Node {
            references.extend(usual.map(|usual| (alone, usual)));
            return;
        }
        if let Some(&alone) = references.get(&alone).filter(|alone| **alone > 0.0) {
            add_scaling(findings, alone);
        }
        if self.scope() == Scope::Pairs {
            references.extend(usual.map(|usual| (pairs, usual)));
        } else if let Some(of_pairs) = &self.limits.of_pairs {
            compare_with_pairs(findings, of_pairs, references.get(&pairs).copied());
        }
    }

    fn chart(&self, attempt: &Attempt, charts: &mut StageCharts) {
        let Some(log) = nccl::parse(&attempt.judged_output().stdout) else {
            return;
        };
        // Of several rows of one size, the slowest is drawn.
        let mut slowest: IndexMap<u64, f64> = IndexMap::new();
        for row in &log.rows {
            if let Some(GBps(busbw)) = row.slower() {
                let of_size = slowest.entry(row.bytes).or_insert(busbw);
                *of_size = of_size.min(busbw);
            }
        }
        let limits = self.busbw_limit(None);
        let for_ranks = limits.for_ranks(Some(log.ranks.len()));
        let limit = for_ranks.and_then(|chosen| chosen.limit.as_ref());
        let at_last_size = slowest
            .last()
            .map(|(_, busbw)| figures::ChartValue::new(GBps(*busbw), limit));
        let points = slowest
            .into_iter()
            .map(|(bytes, busbw)| (bytes as f64, busbw))
            .collect();
        if let Some(value) = at_last_size
            && self.scope() == Scope::Pairs
        {
            charts.add_pair(attempt, format!("{}, GB/s", charts.stage), value);
        }
        charts.curves.add(attempt, points, at_last_size);
    }
}

impl Nccl {
    /// The key of the figure that this stage's collective gave on single nodes, or on pairs.
    fn reference_key(&self, cohort: &Cohort<'_>, scope: Scope) -> ReferenceKey {
        let mut conditions = self.collective().name().to_owned();
        if scope == Scope::Pairs {
            let algorithm = self.algorithm.unwrap_or(Algorithm::Auto);
            conditions += &format!(" in pairs, {algorithm:?} over {:?}", self.transport);
        }
        ReferenceKey {
            check: BUSBW,
            platform: cohort.platform.map(String::from),
            bytes: self.stated_bytes().filter(|bytes| *bytes < FLAT_FROM_BYTES),
            conditions,
        }
    }

    /// The limits that hold for any number of ranks, to follow the one for `busbw` in a plan.
    fn comparisons_in_words(&self) -> String {
        let mut text = String::new();
        if let Some(limit) = &self.limits.of_median {
            text += &format!(", of_median {limit}");
        }
        if let Some(limit) = &self.limits.of_pairs {
            text += &format!(", of_pairs {limit}");
        }
        text
    }

    /// The sets of nodes that run together, or from each of which pairs are taken.
    fn groups<'a>(&self, cohort: &Cohort<'a>) -> Vec<Vec<&'a Node>> {
        let may_use_nvlink = self.transport != Some(Transport::Rdma)
            && cohort.nodes.iter().any(|node| node.has_rack_nvlink());
        let is_by_rack = match self.scope() {
            Scope::Rack => true,
            // NVLink does not join two racks.
            Scope::Pairs => may_use_nvlink,
            Scope::Node | Scope::All => false,
        };
        if !is_by_rack {
            return vec![cohort.nodes.clone()];
        }
        by_rack(&cohort.nodes)
    }

    /// Judges each rack, or all nodes together, and then compares the groups with each other.
    fn judge_whole_groups(&self, cohort: &Cohort<'_>, attempts: &[&Attempt]) -> StageFindings {
        let benchmark = Benchmark {
            settings: self,
            cohort,
        };
        let limit = limit_among_peers(benchmark, attempts);
        let mut findings = StageFindings::default();
        let mut measurements = Vec::new();
        for group in self.groups(cohort) {
            let Some(attempt) = finished_attempt(attempts, &group) else {
                continue;
            };
            let measurement = benchmark.measure(attempt, &limit);
            if measurement.passes() {
                findings.passed_attempts.push(attempt.number);
            }
            let lacks_nodes = report_partial_racks(&group, RANKS, &mut findings);
            match measurement.worst() {
                Some(failure) if !measurement.is_sound() => {
                    Inquiry::new(benchmark, &group, attempts)
                        .conclude(failure.clone(), &mut findings)
                }
                _ => report_sound_group(&group, &measurement, lacks_nodes, &mut findings),
            }
            measurements.push((racks_of(&group), measurement));
        }
        for (racks, warning) in outliers(
            measurements
                .iter()
                .map(|(racks, measured)| (racks, measured)),
        ) {
            findings.add_shared(racks.iter().copied(), warning);
        }
        findings
    }
}

/// The algorithm that a stage of `run` forces, in lower case: its own, or that of the playbook's
/// `env`.
pub fn forced_algorithm(run: &Run, stage: &StageSettings) -> Option<String> {
    let settings: Nccl = stage.read().ok()?;
    let own = settings.algorithm_of_limits(stage, run.edition);
    if let Some(algorithm) = own.filter(|algorithm| *algorithm != Algorithm::Auto) {
        return Some(algorithm.name().into());
    }
    let env = &run.acceptance.as_ref()?.playbook.env;
    nccl::algorithm_for(settings.collective(), env.get(ALGORITHM_VARIABLE)?)
}

/// Adds to each bus bandwidth its share of what one node gets alone.
fn add_scaling(findings: &mut StageFindings, alone: f64) {
    for finding in findings.iter_mut() {
        if let Some(busbw) = busbw_of(finding) {
            finding.metrics.push(Metric {
                name: "scaling",
                value: (100.0 * busbw / alone).round(),
                unit: "%",
                limits: Box::default(),
            });
        }
    }
}

/// The bus bandwidth that a finding reports, if it reports one.
fn busbw_of(finding: &Finding) -> Option<f64> {
    if finding.check == BUSBW {
        finding.main_value()
    } else {
        None
    }
}

/// Gives the findings of a group that failed nothing to its racks, and a pass to each node.
fn report_sound_group(
    group: &[&Node],
    measurement: &Measurement,
    lacks_nodes: bool,
    findings: &mut StageFindings,
) {
    for mut finding in measurement.findings.clone() {
        // A limit that is for the whole rack's ranks cannot be applied to fewer.
        if lacks_nodes && finding.status == Status::Unknown {
            finding.cause.get_or_insert(RANKS);
        }
        findings.add_shared(racks_of(group), finding);
    }
    for node in group {
        findings.add(
            &node.name,
            [Finding::pass("it took part in its group's run").with_check(RANKS)],
        );
    }
}
