//! Decides which nodes need load, and for how long.

use std::collections::HashMap;

use super::history::SoakHistory;
use super::rack_power::racks;
use super::settings::{DCGMPROFTESTER, GPU_BURN, Load, Soak};
use super::steps::pulses_seen;
use crate::acceptance::cohort::{Cohort, trial};
use crate::acceptance::few_at_a_time;
use crate::acceptance::node::Node;
use crate::acceptance::record::StageRecord;
use crate::facts::tools::gpu_burn;
use crate::model::name::Name;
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
/// A GPU finishes the work that is queued when its load is stopped. gpu-burn queues enough to fill
/// the memory that it uses twice, so less memory makes a sharper step down.
const PULSED_GPU_BURN_ARGUMENTS: &str = "-tc -m 10%";
/// A pulsed load stays on for this long at its end, so that its last report is of GPUs that work.
const SECONDS_AFTER_PULSES: u64 = 3;

/// A trial for each node that has not been loaded yet, or is to be loaded again. In a pulsed soak,
/// only as many as their rack has the power for.
pub fn next_trials(
    soak: &Soak,
    cohort: &Cohort<'_>,
    attempts: &[&Attempt],
    record: &StageRecord,
) -> Vec<Trial> {
    let owed = seconds_owed(soak, cohort, attempts, record);
    let mut trials = Vec::new();
    let Some(pulses) = &soak.pulses else {
        for node in &cohort.nodes {
            if let Some(&remaining) = owed.get(&node.name) {
                let job = steady_job(soak, cohort, node, remaining);
                trials.push(trial(Aim::Measure, &[node], vec![job]));
            }
        }
        return trials;
    };
    for rack in racks(cohort) {
        let group = rack.next_group(|node| owed.contains_key(&node.name));
        // They all run for as long as the one that owes most, so that it is never left to step alone.
        let remaining = group.iter().map(|node| owed[&node.name]);
        let remaining = remaining.fold(0.0, f64::max);
        for node in &group {
            let delay = start_delay(soak, &group, node);
            let count = pulses.to_run(remaining, soak.ramp_seconds() - delay as f64);
            let schedule = PulseSchedule {
                delay,
                count: count as u64,
                period: pulses.period.0 as u64,
                lead: rack.lead,
            };
            let job = pulsed_job(soak, cohort, node, &schedule);
            trials.push(trial(Aim::Measure, &[node], vec![job]));
        }
    }
    trials
}

/// When one node's pulses come. Times are in seconds.
struct PulseSchedule {
    /// The node's place in the ramp.
    delay: u64,
    count: u64,
    period: u64,
    /// The percentage of a period by which its rack is ahead of the first.
    lead: usize,
}

/// For how long each node that is to get more load must still be observed.
pub fn seconds_owed<'a>(
    soak: &Soak,
    cohort: &Cohort<'a>,
    attempts: &[&Attempt],
    record: &StageRecord,
) -> HashMap<&'a Name, f64> {
    let owed = few_at_a_time::map(&cohort.nodes, |&node| {
        let mut own = attempts
            .iter()
            .filter(|attempt| attempt.trial.nodes.contains(&node.name));
        let Some(last) = own.next_back() else {
            return Some((&node.name, soak.seconds()));
        };
        // A pulsed soak allows for a few missed pulses, and one node's would not make up for them.
        if soak.pulses.is_some() && matches!(last.judged_output().end, Some(JobEnd::Exited(_))) {
            return None;
        }
        let seconds = SoakHistory::read(node, attempts, record, |history| {
            seconds_left(soak, history)
        });
        Some((&node.name, seconds??))
    });
    owed.into_iter().flatten().collect()
}

/// For how long a node that has had load must still be observed, or None if it gets no more.
fn seconds_left(soak: &Soak, history: &SoakHistory<'_>) -> Option<f64> {
    let mut remaining = soak.seconds() - history.observed();
    if let Some(pulses) = &soak.pulses {
        let missing = pulses.wanted().saturating_sub(pulses_seen(pulses, history));
        remaining = remaining.max(missing as f64 * pulses.period.0);
    }
    needs_more_load(soak, history, remaining).then_some(remaining)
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
fn steady_job(soak: &Soak, cohort: &Cohort<'_>, node: &Node, remaining: f64) -> NodeJob {
    let interval = (soak.seconds() / FEWEST_SAMPLES).clamp(1.0, LONGEST_SAMPLE_INTERVAL.0) as u64;
    // The first and last samples fall a little inside the load.
    let seconds = remaining.max(0.0).ceil() as u64 + 2 * interval + 1;
    let command = load_command(soak, cohort, node, seconds);
    let mut job = cohort.job(node, &command, Seconds((seconds + DEADLINE_MARGIN) as f64));
    job.kind = JobKind::Soak {
        delay: start_delay(soak, &cohort.nodes, node),
        every: interval,
        cutout: soak.cutout().0 as u64,
        is_pulsed: false,
    };
    job
}

/// A job whose load the supervisor's `pulse` stops and continues.
fn pulsed_job(soak: &Soak, cohort: &Cohort<'_>, node: &Node, schedule: &PulseSchedule) -> NodeJob {
    let PulseSchedule {
        delay,
        count,
        period,
        lead,
    } = *schedule;
    let seconds = count * period + SECONDS_AFTER_PULSES;
    let load = load_command(soak, cohort, node, seconds);
    let command = format!("pulse {count} {period} {lead} {load}");
    // The load starts only at the rack's next step up.
    let deadline = period + seconds + DEADLINE_MARGIN;
    let mut job = cohort.job(node, &command, Seconds(deadline as f64));
    job.kind = JobKind::Soak {
        delay,
        every: 1,
        cutout: soak.cutout().0 as u64,
        is_pulsed: true,
    };
    job
}

/// The command that loads a node for this long.
///
/// The supervisor's `burn` and `thin` drop most of each load's progress lines.
fn load_command(soak: &Soak, cohort: &Cohort<'_>, node: &Node, seconds: u64) -> String {
    let extra = soak.arguments.as_deref();
    match soak.load_on(node) {
        Load::GpuBurn => {
            let arguments = match soak.pulses {
                Some(_) => PULSED_GPU_BURN_ARGUMENTS,
                None => "-tc",
            };
            let load = cohort.command_line(node, &GPU_BURN, arguments, extra);
            format!("burn {load} {seconds}")
        }
        Load::Dcgmproftester => {
            let load = cohort.command_line(node, &DCGMPROFTESTER, DCGMPROFTESTER_ARGUMENTS, extra);
            format!("thin {load} {seconds}")
        }
    }
}

/// Spreads the starts of a rack's nodes evenly over the ramp, so that its draw rises in steps.
fn start_delay(soak: &Soak, nodes: &[&Node], node: &Node) -> u64 {
    let in_rack = nodes.iter().filter(|other| other.rack == node.rack);
    let ahead = in_rack
        .clone()
        .take_while(|other| other.name != node.name)
        .count();
    (soak.ramp_seconds() * ahead as f64 / in_rack.count() as f64) as u64
}
