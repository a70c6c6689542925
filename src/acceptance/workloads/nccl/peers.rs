//! Judges a bus bandwidth by those of other nodes, where no limit for it is published.
//!
//! `of_median` compares nodes with nodes, pairs with pairs and racks with racks. The only rack, or
//! all nodes together, have no peer, so `of_pairs` compares them with an earlier stage's pairs.

use std::collections::{HashMap, HashSet};

use super::limit::{BusbwLimit, Peers};
use super::settings::BUSBW;
use super::trials::{Benchmark, ranks_of};
use crate::acceptance::record::StageFindings;
use crate::model::finding::{AppliedLimit, Finding, Reference, Status};
use crate::model::name::Name;
use crate::model::trial::{Aim, Attempt};
use crate::model::units::{GBps, Limit, Percent};

/// The stage's limits, with the figures that its `of_median` compares with.
pub fn limit_among_peers(benchmark: Benchmark<'_>, attempts: &[&Attempt]) -> BusbwLimit {
    let settings = benchmark.settings;
    let mut limit = settings.busbw_limit(benchmark.cohort.settings.citation());
    limit.peers = settings.limits.of_median.clone().map(|of_median| Peers {
        of_median,
        figures: first_figures(benchmark, attempts),
    });
    limit
}

/// The figures of the runs that were some node's first, by the number of ranks. The others try
/// suspects again, and would pull the median down.
///
/// The odd node of a group, and one that a rerun tests again, has its first run with a partner that
/// has had one. That run counts too, or a single pair might be left with nothing to compare.
fn first_figures(benchmark: Benchmark<'_>, attempts: &[&Attempt]) -> HashMap<usize, Vec<GBps>> {
    let mut figures: HashMap<usize, Vec<GBps>> = HashMap::new();
    let mut tested: HashSet<&Name> = HashSet::new();
    let measured = benchmark.measure_all(attempts, Aim::Measure, &BusbwLimit::default());
    for (attempt, measurement) in measured {
        let names = &attempt.trial.nodes;
        let is_first = names.iter().any(|name| !tested.contains(name));
        tested.extend(names);
        if is_first && measurement.is_sound() {
            let alike = figures.entry(ranks_of(&benchmark.nodes_of(attempt)));
            alike.or_default().extend(measurement.figure.map(GBps));
        }
    }
    figures
}

/// Holds each group that has passed so far to a share of the pairs' median, which is `pairs`.
pub fn compare_with_pairs(
    findings: &mut StageFindings,
    of_pairs: &Limit<Percent>,
    pairs: Option<f64>,
) {
    for shared in &mut findings.shared {
        let finding = &mut shared.finding;
        if finding.check != BUSBW || !matches!(finding.status, Status::Pass | Status::Warn) {
            continue;
        }
        let Some(busbw) = finding.main_value() else {
            continue;
        };
        let pairs = pairs.filter(|pairs| *pairs > 0.0);
        let applied = pairs.map(|pairs| AppliedLimit::relative(of_pairs, Reference::Pairs, pairs));
        *finding = finding.clone().held_to(applied);
        let problem = match pairs {
            Some(pairs) if of_pairs.allows(Percent(100.0 * busbw / pairs)) => continue,
            Some(pairs) => Finding::fail(
                "the group's bus bandwidth is far below that of its pairs",
                "check the switches' uplinks, and the spine",
            )
            .expected(format!("{of_pairs} of the pairs' median, {}", GBps(pairs))),
            None => Finding::unknown(
                "no earlier stage has measured pairs to compare the bus bandwidth with",
                "put a stage with `scope: pairs` first, with the same `collective`, `size`, \
                 `algorithm` and `transport`",
            ),
        };
        *finding = Finding {
            status: problem.status,
            message: problem.message,
            remedy: problem.remedy,
            expected: problem.expected,
            source: Some("provisional: only a comparison with pairs of the same nodes".into()),
            ..finding.clone()
        };
        let attempt = finding.attempt;
        findings
            .passed_attempts
            .retain(|number| Some(*number) != attempt);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_does_not_spare_a_group_the_comparison_with_its_pairs() {
        let warned = Finding::warn("the run does not show its algorithm", "run it again");
        let mut findings = StageFindings::default();
        findings.add_shared([], warned.measured("busbw", GBps(100.0)).with_check(BUSBW));
        compare_with_pairs(&mut findings, &">= 80 %".parse().unwrap(), Some(400.0));
        assert_eq!(findings.shared[0].finding.status, Status::Fail);
    }
}
