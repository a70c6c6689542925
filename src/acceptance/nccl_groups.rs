//! NCCL on nodes, pairs, racks and everything, and the search for what slows a group.

use indexmap::{IndexMap, IndexSet};

use super::cohort::{finished, trial};
use super::figure::{Measurement, of, outliers};
use super::nccl::{self, Asked, BUSBW, RANKS};
use super::pairs::Pairs;
use super::search::Standing;
use super::{Cohort, Method, Node, Outcome, launch};
use crate::config::stage::{Scope, Settings, Transport};
use crate::model::finding::{Finding, Status};
use crate::model::name::Name;
use crate::model::trial::{Aim, Attempt, Trial};
use crate::model::units::{GiB, Seconds};

const TAKES: Seconds = Seconds(60.0);
const USUAL_SIZE: GiB = GiB(16.0);
/// A pair from a slow group is itself slow if it gets less than this share of the best pair's figure.
const FAIR_SHARE: f64 = 0.9;

pub static METHOD: Method = Method {
    check: BUSBW,
    tools: |cohort| match launch::launcher(cohort) {
        Some("srun") => vec![&["all_reduce_perf"], &["srun"]],
        Some(_) => vec![&["all_reduce_perf"], &["mpirun"]],
        None => vec![&["all_reduce_perf"]],
    },
    next,
    judge: |cohort, attempts, _| judge(cohort, attempts),
    takes: |_| TAKES,
};

fn groups<'a>(cohort: &Cohort<'a>) -> Vec<Vec<&'a Node>> {
    let mut groups: IndexMap<Option<&Name>, Vec<&Node>> = IndexMap::new();
    // A pair that is to ride NVLink must not be taken from two racks.
    let rides_nvlink = cohort.settings.transport != Some(Transport::Rdma)
        && cohort.nodes.iter().any(|node| node.has_rack_nvlink());
    let is_by_rack = cohort.settings.scope() == Scope::Rack
        || (cohort.settings.scope() == Scope::Pairs && rides_nvlink);
    for node in &cohort.nodes {
        groups
            .entry(is_by_rack.then_some(&node.rack))
            .or_default()
            .push(node);
    }
    groups.into_values().collect()
}

fn racks<'a>(nodes: &[&'a Node]) -> IndexSet<&'a Name> {
    nodes.iter().map(|node| &node.rack).collect()
}

/// Racks are joined by the rails, so pairs that are to explain several racks must ride those too.
fn transport(cohort: &Cohort<'_>, aim: Aim) -> Option<Transport> {
    let spans_racks = cohort.settings.scope() == Scope::All && racks(&cohort.nodes).len() > 1;
    if aim != Aim::Measure && spans_racks {
        Some(Transport::Rdma)
    } else {
        cohort.settings.transport
    }
}

fn gpus(nodes: &[&Node]) -> usize {
    nodes
        .iter()
        .filter_map(|node| node.gpus)
        .max()
        .map_or(1, |gpus| gpus.max(1))
}

fn bytes(cohort: &Cohort<'_>) -> u64 {
    nccl::bytes(cohort.settings.size.unwrap_or(USUAL_SIZE))
}

fn plan(cohort: &Cohort<'_>, aim: Aim, nodes: &[&Node]) -> Trial {
    let command = launch::command(
        cohort,
        nodes,
        gpus(nodes),
        bytes(cohort),
        transport(cohort, aim),
    );
    trial(aim, nodes, vec![cohort.job(nodes[0], &command, TAKES)])
}

fn measure(cohort: &Cohort<'_>, attempt: &Attempt, settings: &Settings) -> Measurement {
    let nodes: Vec<&Node> = attempt
        .trial
        .nodes
        .iter()
        .filter_map(|name| cohort.node(name))
        .collect();
    let is_one_domain = racks(&nodes).len() == 1 && nodes.iter().all(|node| node.has_rack_nvlink());
    let rides_nvlink =
        is_one_domain && transport(cohort, attempt.trial.aim) != Some(Transport::Rdma);
    let (ranks, bytes) = (Some(nodes.len() * gpus(&nodes)), Some(bytes(cohort)));
    let asked = Asked {
        nodes: &nodes,
        ranks,
        bytes,
        needs_rdma: nodes.len() > 1 && !rides_nvlink,
        settings,
    };
    nccl::measure(attempt.last(), &asked).from(attempt)
}

fn measured<'t>(
    cohort: &Cohort<'_>,
    attempts: &[&'t Attempt],
    aim: Aim,
    settings: &Settings,
) -> Vec<(&'t Attempt, Measurement)> {
    let whole = attempts
        .iter()
        .filter(|attempt| attempt.trial.aim == aim && !attempt.was_interrupted());
    whole
        .map(|attempt| (*attempt, measure(cohort, attempt, settings)))
        .collect()
}

/// The pairs that look for what slows a group. With no limit for a pair, the best of the first round sets one.
struct Inquiry<'a> {
    group: &'a [&'a Node],
    pairs: Pairs<'a>,
    crossings: Vec<(IndexSet<&'a Name>, Measurement)>,
}

impl<'a> Inquiry<'a> {
    fn new(cohort: &Cohort<'_>, group: &'a [&'a Node], attempts: &[&Attempt]) -> Self {
        let member = |name: &Name| group.iter().copied().find(|node| node.name == *name);
        let own: Vec<&Attempt> = attempts
            .iter()
            .copied()
            .filter(|attempt| {
                attempt
                    .trial
                    .nodes
                    .iter()
                    .all(|name| member(name).is_some())
            })
            .collect();
        let mut settings = Settings {
            source: Some("90 % of the best pair in this group".into()),
            ..Settings::default()
        };
        let first_round = measured(cohort, &own, Aim::Locate, &settings)
            .into_iter()
            .take(group.len() / 2);
        let best = first_round
            .filter_map(|(_, measurement)| measurement.figure)
            .reduce(f64::max);
        settings.limits.busbw =
            best.and_then(|best| format!(">= {:.1} GB/s", best * FAIR_SHARE).parse().ok());
        let crossings = measured(cohort, &own, Aim::Cross, &settings)
            .into_iter()
            .map(|(attempt, measurement)| {
                (
                    attempt
                        .trial
                        .nodes
                        .iter()
                        .filter_map(member)
                        .map(|node| &node.rack)
                        .collect(),
                    measurement,
                )
            });
        Self {
            group,
            crossings: crossings.collect(),
            pairs: Pairs::new(group, measured(cohort, &own, Aim::Locate, &settings)),
        }
    }

    /// Each rack with the next, which closes into a ring.
    fn paths(&self) -> Vec<[&'a Name; 2]> {
        let racks = racks(self.group);
        let count = if racks.len() > 2 {
            racks.len()
        } else {
            racks.len() - 1
        };
        (0..count)
            .map(|index| [racks[index], racks[(index + 1) % racks.len()]])
            .collect()
    }

    fn across(&self, path: [&Name; 2]) -> Vec<&Measurement> {
        let on_it = self
            .crossings
            .iter()
            .filter(|(racks, _)| path.iter().all(|rack| racks.contains(rack)));
        on_it.map(|(_, measurement)| measurement).collect()
    }

    fn next(&self, cohort: &Cohort<'_>) -> Vec<Trial> {
        let pairs = self.pairs.next();
        if !pairs.is_empty() || !self.pairs.culprits().is_empty() {
            return pairs
                .iter()
                .map(|pair| plan(cohort, Aim::Locate, pair))
                .collect();
        }
        // All at once, since an uplink that is only narrow can still carry one pair.
        let good = self.pairs.with_standing(Standing::Good);
        let crossing = |[near, far]: [&Name; 2]| -> Vec<Trial> {
            let pairs = good
                .iter()
                .filter(|node| node.rack == *near)
                .zip(good.iter().filter(|node| node.rack == *far));
            pairs
                .map(|(a, b)| plan(cohort, Aim::Cross, &[a, b]))
                .collect()
        };
        let untried = self
            .paths()
            .into_iter()
            .filter(|path| self.across(*path).is_empty());
        untried
            .map(crossing)
            .find(|trials| !trials.is_empty())
            .into_iter()
            .flatten()
            .collect()
    }

    fn conclude(&self, mut failure: Finding, outcome: &mut Outcome) {
        let culprits = self.pairs.culprits();
        let is_slow = |path: &[&Name; 2]| {
            let across = self.across(*path);
            across.iter().filter(|pair| !pair.is_sound()).count() * 2 > across.len()
        };
        let slow_paths: Vec<[&Name; 2]> = self.paths().into_iter().filter(is_slow).collect();
        for &[near, far] in &slow_paths {
            let across = self.across([near, far]);
            let worst = across
                .iter()
                .filter(|pair| !pair.is_sound())
                .find_map(|pair| pair.worst())
                .unwrap_or(&failure);
            let finding = Finding {
                message: format!("{}; pairs within each rack pass", worst.message),
                ..worst.clone()
            };
            let remedy =
                Some("check the uplinks of these racks' leaf switches, and the spine".into());
            outcome.share(
                [near, far],
                Vec::new(),
                Finding {
                    remedy,
                    ..finding.subject(format!("the path between {near} and {far}"))
                },
            );
            failure.cause = Some(worst.check);
        }
        failure.cause = failure
            .cause
            .or(culprits.first().map(|(_, finding)| finding.check));
        if failure.cause.is_none() {
            failure.message += "; what is at fault cannot be told";
        }
        let good = self.pairs.with_standing(Standing::Good);
        for node in self.group {
            let finding = match culprits
                .iter()
                .find(|(culprit, _)| culprit.name == node.name)
            {
                Some((_, finding)) => finding.clone(),
                None if failure.cause.is_some()
                    && good.iter().any(|good| good.name == node.name) =>
                {
                    of(
                        BUSBW,
                        Finding::pass("it passes in pairs, so it is not what slows its group"),
                    )
                }
                None => {
                    let finding = Finding::unknown(
                        "its group did not pass",
                        "mend what slows the group, and run again",
                    );
                    Finding {
                        check: BUSBW,
                        cause: failure.cause.or(Some(failure.check)),
                        ..finding
                    }
                }
            };
            outcome.give(&node.name, [finding]);
        }
        outcome.share(
            racks(self.group),
            culprits.iter().map(|(node, _)| node.name.clone()).collect(),
            failure,
        );
    }
}

fn next(cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Vec<Trial> {
    match cohort.settings.scope() {
        Scope::Node => cohort.each_node(attempts, |node| {
            plan(cohort, Aim::Measure, &[node]).jobs.remove(0)
        }),
        Scope::Pairs => {
            let of_group = |group: &Vec<&Node>| -> Vec<Trial> {
                let pairs = Pairs::new(
                    group,
                    measured(cohort, attempts, Aim::Measure, &cohort.settings),
                );
                pairs
                    .next()
                    .iter()
                    .map(|pair| plan(cohort, Aim::Measure, pair))
                    .collect()
            };
            groups(cohort).iter().flat_map(of_group).collect()
        }
        Scope::Rack | Scope::All => {
            let of_group = |group: Vec<&Node>| match finished(attempts, &group) {
                None => vec![plan(cohort, Aim::Measure, &group)],
                Some(attempt)
                    if group.len() < 3 || measure(cohort, attempt, &cohort.settings).is_sound() =>
                {
                    Vec::new()
                }
                Some(_) => Inquiry::new(cohort, &group, attempts).next(cohort),
            };
            groups(cohort).into_iter().flat_map(of_group).collect()
        }
    }
}

fn judge(cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Outcome {
    let (settings, mut outcome) = (&cohort.settings, Outcome::default());
    match settings.scope() {
        Scope::Node => {
            return cohort.judge_each(attempts, |_, attempt| measure(cohort, attempt, settings));
        }
        Scope::Pairs => {
            for group in groups(cohort) {
                Pairs::new(&group, measured(cohort, attempts, Aim::Measure, settings))
                    .judge(BUSBW, &mut outcome);
            }
        }
        Scope::Rack | Scope::All => {
            let mut figures = Vec::new();
            for group in groups(cohort) {
                let Some(attempt) = finished(attempts, &group) else {
                    continue;
                };
                let measurement = measure(cohort, attempt, settings);
                outcome
                    .good
                    .extend(measurement.passes().then_some(attempt.number));
                judge_group(cohort, &group, &measurement, attempts, &mut outcome);
                figures.push((racks(&group), measurement));
            }
            for (racks, warning) in outliers(
                figures
                    .iter()
                    .map(|(racks, measurement)| (racks, measurement)),
            ) {
                outcome.share(racks.iter().copied(), Vec::new(), warning);
            }
        }
    }
    outcome
}

fn judge_group(
    cohort: &Cohort<'_>,
    group: &[&Node],
    measurement: &Measurement,
    attempts: &[&Attempt],
    outcome: &mut Outcome,
) {
    let mut is_short = false;
    for rack in racks(group) {
        let members: Vec<&&Node> = group.iter().filter(|node| node.rack == *rack).collect();
        if members.len() < members[0].rack_size {
            let finding = Finding::unknown(
                "the stage did not run on the whole rack",
                "mend the nodes that are out, and run it again with them",
            );
            outcome.share(
                [rack],
                Vec::new(),
                of(
                    RANKS,
                    finding
                        .expected(members[0].rack_size)
                        .observed(members.len()),
                ),
            );
            is_short = true;
        }
    }
    match measurement.worst().filter(|_| !measurement.is_sound()) {
        Some(failure) => Inquiry::new(cohort, group, attempts).conclude(failure.clone(), outcome),
        None => {
            for finding in &measurement.findings {
                let cause = finding
                    .cause
                    .or((is_short && finding.status == Status::Unknown).then_some(RANKS));
                outcome.share(
                    racks(group),
                    Vec::new(),
                    Finding {
                        cause,
                        ..finding.clone()
                    },
                );
            }
            group.iter().for_each(|node| {
                outcome.give(
                    &node.name,
                    [of(RANKS, Finding::pass("it took part in its group's run"))],
                )
            });
        }
    }
}
