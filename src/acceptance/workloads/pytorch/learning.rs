//! Judges what only `training` has: its loss, its all-reduce, and the time of a step.

use std::collections::HashSet;

use super::job::Job;
use super::settings::{EXCHANGE, LOSS, Rules, STEP, TRAINING_CHECKS};
use crate::acceptance::measurement::Figure;
use crate::facts::tools::pytorch::RankLog;
use crate::model::finding::Finding;
use crate::model::text::excerpt;
use crate::model::units::{Comparison, Limit, Percent, Seconds};

/// The last loss must be below this share of the first, so that noise cannot pass for learning. In
/// the fewest steps that a stage may have, the program's loss falls to less than half.
const HIGHEST_SHARE_OF_FIRST_LOSS: f64 = 0.9;

/// Each addition of 32-bit numbers errs by at most 6e-8 of its result, so a correct sum over 16,000
/// ranks stays below this.
const LARGEST_SUM_ERROR: f64 = 1e-3;

pub const STEP_TIME: Figure<'static> = Figure {
    check: STEP,
    metric: "step",
    what: "the time of a step",
    remedy: "if no GPU is slow, check the rails and NVLink with the `nccl` test",
};

/// Adds to the findings of `checksums.rs`, which must have been made.
pub fn judge(rules: &Rules, job: &mut Job<'_>) {
    let unequal_sums = judge_unequal_sums(job);
    let has_unequal_sums = unequal_sums.is_some();
    job.of_job.extend(unequal_sums);
    let nan = judge_nan(job);
    let has_nan = nan.is_some();
    // One rank's wrong gradient reaches every rank through the all-reduce.
    let cause = job.failed_by_a_rank(&[LOSS, TRAINING_CHECKS.values]);
    let cause = cause.or(has_unequal_sums.then_some(EXCHANGE));
    if let Some(finding) = nan {
        job.of_job.push(finding.with_check(LOSS).with_cause(cause));
    }
    if !job.is_complete() {
        return;
    }
    if !has_nan {
        let loss = judge_loss(job).with_check(LOSS);
        let cause_of_loss = cause.filter(|_| loss.status.is_problem());
        job.of_job.push(loss.with_cause(cause_of_loss));
        if cause.is_none() {
            job.of_job.push(judge_sums(job).with_check(EXCHANGE));
        }
    }
    job.of_job.push(judge_step(rules, job).with_check(STEP));
}

/// The finding for an all-reduce that did not give every rank the same sum. In a ring, all the ranks
/// behind a bad link get the wrong one, so they are shown and not blamed.
fn judge_unequal_sums(job: &Job<'_>) -> Option<Finding> {
    let round = job.log.first_round_with_unequal_sums()?;
    let by_sum = job.log.ranks_by_sum(round);
    let fewest = by_sum.values().min_by_key(|ranks| ranks.len())?;
    let names: Vec<String> = fewest
        .iter()
        .map(|rank| format!("{} GPU {}", rank.host, rank.gpu))
        .collect();
    let finding = Finding::fail(
        "an all-reduce gave the ranks different sums",
        "find the node or the link with the `nccl` test, on single nodes and in pairs",
    );
    let observed = excerpt(&format!("in round {round}, on {}", names.join(", ")));
    Some(finding.observed(observed).with_check(EXCHANGE))
}

/// Blames the ranks that had NaN before the others, and returns the finding for the whole job.
fn judge_nan(job: &mut Job<'_>) -> Option<Finding> {
    let first_nan = |rank: &RankLog| rank.rounds.iter().find_map(|round| round.nan_at);
    let step = job.ranks().filter_map(|(_, rank)| first_nan(rank)).min()?;
    let (first, others): (Vec<_>, Vec<_>) = job
        .ranks()
        .partition(|(_, rank)| first_nan(rank) == Some(step));
    // A rank that was stopped before it reported that round may have had NaN too.
    let round = first[0]
        .1
        .rounds
        .iter()
        .position(|round| round.nan_at.is_some())?;
    let is_cleared = |(_, rank): &(usize, &RankLog)| rank.rounds.len() > round;
    let observed = format!("from step {step}");
    let unequal_from = job.log.first_round_with_unequal_sums();
    let may_have_received_it = unequal_from.is_some_and(|from| from <= round);
    if others.iter().any(is_cleared) && !may_have_received_it {
        for (number, _) in first {
            // Its checksum differs too, which is the same fault.
            job.of_ranks.retain(|(rank, finding)| {
                *rank != number || finding.check != TRAINING_CHECKS.values
            });
            let finding = Finding::fail(
                "it computed NaN or infinity where other ranks did not",
                "run the stage again, and replace the GPU if this repeats",
            );
            job.add(number, LOSS, finding.observed(&observed));
        }
    }
    let finding = Finding::fail(
        "the loss or the gradient became NaN or infinite",
        "run the stage with `scope: node`, to tell the GPUs from the all-reduce",
    );
    Some(finding.observed(observed))
}

/// Judges the loss of the rank on which it fell least.
fn judge_loss(job: &Job<'_>) -> Finding {
    let mut ends = Vec::new();
    for (_, rank) in job.ranks() {
        let losses: Option<Vec<f64>> = rank.rounds.iter().map(|round| round.loss).collect();
        match losses.as_deref() {
            Some(&[first, .., last]) if first > 0.0 && last > 0.0 => ends.push((first, last)),
            _ => {
                return Finding::fail(
                    "a loss is missing, or is no positive number",
                    "run it again",
                );
            }
        }
    }
    let share = |(first, last): &(f64, f64)| last / first;
    let worst = ends
        .into_iter()
        .max_by(|a, b| share(a).total_cmp(&share(b)));
    let (first, last) = worst.unwrap_or_default();
    let finding = judge_fall(first, last, HIGHEST_SHARE_OF_FIRST_LOSS);
    let limit = Limit::new(
        Comparison::Below,
        Percent(100.0 * HIGHEST_SHARE_OF_FIRST_LOSS),
    );
    finding.with_figure("loss_left", Percent(100.0 * last / first), &limit)
}

/// Passes if the last loss is below this share of the first.
pub fn judge_fall(first: f64, last: f64, highest_share: f64) -> Finding {
    let highest = first * highest_share;
    let finding = if last < highest {
        Finding::pass("the loss fell")
    } else {
        Finding::fail(
            "the loss did not fall",
            "run it again on single nodes, to tell the GPUs from the all-reduce",
        )
    };
    finding
        .expected(format!("< {highest:.4}"))
        .observed(format!("{last:.4}, from {first:.4}"))
}

/// Every rank has the same gradient, so their average must be that gradient too.
fn judge_sums(job: &Job<'_>) -> Finding {
    let mut gradients = HashSet::new();
    let mut worst = (0.0, "");
    for (_, rank) in job.ranks() {
        gradients.insert(Vec::from_iter(
            rank.rounds.iter().map(|round| round.checksum),
        ));
        for round in &rank.rounds {
            let error = round.sum_error.unwrap_or(f64::INFINITY);
            if error > worst.0 {
                worst = (error, &rank.host);
            }
        }
    }
    let (error, host) = worst;
    if error <= LARGEST_SUM_ERROR {
        return Finding::pass("every all-reduce gave the right sum");
    }
    if gradients.len() > 1 {
        return Finding::unknown(
            "the ranks' gradients differ, so their sum cannot be checked",
            "give the nodes that train together one kind of GPU, one driver and one PyTorch",
        );
    }
    let finding = Finding::fail(
        "an all-reduce gave a wrong sum of right gradients",
        "find the node or the link with the `nccl` test in pairs",
    );
    finding
        .expected(format!("an error of at most {LARGEST_SUM_ERROR}"))
        .observed(format!("{error:.4} on {host}"))
}

/// The ranks wait for each other, so this figure is the whole job's.
fn judge_step(rules: &Rules, job: &Job<'_>) -> Finding {
    let mean_of = |rank: &RankLog| {
        let rounds = rank.timed_rounds();
        let total: Option<f64> = rounds.iter().map(|round| round.step_seconds).sum();
        Some(total? / rounds.len() as f64)
    };
    let means: Option<Vec<f64>> = job.ranks().map(|(_, rank)| mean_of(rank)).collect();
    let Some(slowest) = means.and_then(|means| means.into_iter().reduce(f64::max)) else {
        return Finding::unknown("the time of a step is missing", "run it again");
    };
    let time = Seconds(slowest);
    match &rules.step {
        Some(limit) => STEP_TIME.judge(time, Some(limit), rules.citation.clone()),
        None => Finding::skipped("the stage has no limit for the time of a step")
            .measured(STEP_TIME.metric, time),
    }
}
