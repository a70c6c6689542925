//! Decides which nodes need load, and for how long.

use super::history::SoakHistory;
use super::settings::{DCGMPROFTESTER, GPU_BURN, Load, Soak};
use crate::acceptance::cohort::{Cohort, trial};
use crate::acceptance::node::Node;
use crate::facts::tools::gpu_burn;
use crate::model::trial::{Aim, Attempt, JobEnd, JobKind, NodeJob, Trial};
use crate::model::units::Seconds;

/// How many times a node is given the load, not counting the times that bringup interrupted it.
const MOST_ATTEMPTS: usize = 3;
/// Even a short soak has this many samples, if that leaves a second between them.
const FEWEST_SAMPLES: f64 = 20.0;
const LONGEST_SAMPLE_INTERVAL: Seconds = Seconds(10.0);
/// How many seconds past its end a load may go before the node takes it to have hung.
const DEADLINE_MARGIN: u64 = 180;
/// dcgmproftester loads four GPUs at a time, unless `--max-processes 0` tells it otherwise.
const DCGMPROFTESTER_ARGUMENTS: &str = "--no-dcgm-validation --max-processes 0 -t 1004 -d";

/// A trial for each node that has not been loaded yet, or is to be loaded again.
pub fn next_trials(soak: &Soak, cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Vec<Trial> {
    let mut trials = Vec::new();
    for node in &cohort.nodes {
        let mut remaining = soak.seconds();
        if let Some(history) = SoakHistory::of(node, attempts) {
            remaining -= history.observed();
            if !needs_more_load(soak, &history, remaining) {
                continue;
            }
        }
        trials.push(trial(
            Aim::Measure,
            &[node],
            vec![job(soak, cohort, node, remaining)],
        ));
    }
    trials
}

/// Whether to start the load again on a node that has `remaining` seconds still to be observed.
fn needs_more_load(soak: &Soak, history: &SoakHistory<'_>, remaining: f64) -> bool {
    let ended = history
        .attempts()
        .filter(|attempt| !attempt.was_interrupted())
        .count();
    let has_attempts_left = ended < MOST_ATTEMPTS;
    match history.last_output().end {
        Some(JobEnd::Lost(_)) => has_attempts_left,
        Some(JobEnd::Exited(0)) if has_run_to_its_end(soak, history) => {
            // Samples that came late leave a little of the time unobserved. If more than a tenth is
            // missing, the load gave up, and it is not started again.
            has_attempts_left && remaining > 0.0 && remaining < soak.seconds() / 10.0
        }
        _ => history.last_attempt().was_interrupted(),
    }
}

/// Whether the last load printed its summary, if it is one that prints any.
fn has_run_to_its_end(soak: &Soak, history: &SoakHistory<'_>) -> bool {
    match soak.load_on(history.node) {
        Load::GpuBurn => {
            gpu_burn::parse(&history.last_output().stdout).is_some_and(|burn| burn.tested.is_some())
        }
        Load::Dcgmproftester => true,
    }
}

/// A job that loads a node for long enough to observe `remaining` seconds.
fn job(soak: &Soak, cohort: &Cohort<'_>, node: &Node, remaining: f64) -> NodeJob {
    let interval = (soak.seconds() / FEWEST_SAMPLES).clamp(1.0, LONGEST_SAMPLE_INTERVAL.0) as u64;
    // The first and last samples fall a little inside the load.
    let seconds = remaining.max(0.0).ceil() as u64 + 2 * interval + 1;

    // The supervisor's `burn` and `thin` drop most of each load's progress lines.
    let extra = soak.arguments.as_deref();
    let command = match soak.load_on(node) {
        Load::GpuBurn => {
            let load = cohort.command_line(node, &GPU_BURN, "-tc", extra);
            format!("burn {load} {seconds}")
        }
        Load::Dcgmproftester => {
            let load = cohort.command_line(node, &DCGMPROFTESTER, DCGMPROFTESTER_ARGUMENTS, extra);
            format!("thin {load} {seconds}")
        }
    };
    let mut job = cohort.job(node, &command, Seconds((seconds + DEADLINE_MARGIN) as f64));
    job.kind = JobKind::Soak {
        delay: start_delay(soak, cohort, node),
        every: interval,
        cutout: soak.cutout().0 as u64,
    };
    job
}

/// Spreads the starts of a rack's nodes evenly over the ramp, so that its draw rises in steps.
fn start_delay(soak: &Soak, cohort: &Cohort<'_>, node: &Node) -> u64 {
    let in_rack = cohort.nodes.iter().filter(|other| other.rack == node.rack);
    let ahead = in_rack
        .clone()
        .take_while(|other| other.name != node.name)
        .count();
    (soak.ramp_seconds() * ahead as f64 / in_rack.count() as f64) as u64
}
