//! Judges from a node's samples whether its power really stepped, in time with its rack.
//!
//! A GPU's step in one pulse is its highest draw while the load was on, less its lowest draw while
//! the load was off. A sample that lags an edge can therefore neither make a step nor hide one.

use std::collections::BTreeMap;

use super::history::{SoakHistory, Stretch, TimedSample};
use super::settings::{DURATION, Pulses, STEPS, WORK};
use crate::acceptance::measurement::Figure;
use crate::checks::problems_or_summary;
use crate::facts::tools::pulses::{self, Pulse};
use crate::model::finding::{Finding, Status};
use crate::model::text::count;
use crate::model::units::{Limit, Percent, Seconds, Watts};

const DEFAULT_STEP: &str = ">= 40 %";
const DEFAULT_STEP_SOURCE: &str = "provisional: only a floor, which shows that the draw stepped";

/// A pulse counts if its edges are known to be this close to the rack's.
const MOST_SKEW: Seconds = Seconds(1.0);
/// One pulse in this many may be missed, since nvidia-smi is sometimes slow to answer.
const PULSES_TO_A_MISS: usize = 10;

const STEP: Figure<'_> = Figure {
    check: STEPS,
    metric: "step",
    what: "the step in the GPU's draw",
    remedy: "check its clocks and its power limit, and whether the load hung on it",
};

/// One GPU's draw in one pulse.
#[derive(Clone, Copy)]
struct Step {
    high: f64,
    low: f64,
}

/// A pulse in which every GPU's draw was read, both with the load on and with it off.
struct SampledPulse {
    skew: f64,
    by_gpu: BTreeMap<usize, Step>,
}

/// How many of a node's pulses count so far.
pub fn pulses_seen(settings: &Pulses, history: &SoakHistory<'_>) -> usize {
    let sampled = sampled_pulses(settings, history);
    sampled.iter().filter(|pulse| pulse.is_in_time()).count()
}

/// The findings of `soak.steps` for one node. `citation` is the source of the stage's limits.
pub fn judge(
    settings: &Pulses,
    history: &SoakHistory<'_>,
    citation: Option<String>,
) -> Vec<Finding> {
    let mut pulses = sampled_pulses(settings, history);
    let sampled = pulses.len();
    pulses.retain(SampledPulse::is_in_time);
    let fewest = all_but_the_misses(settings.wanted());
    if pulses.len() < fewest {
        let finding = if sampled >= fewest {
            Finding::unknown(
                format!("the node's steps were not seen to be within {MOST_SKEW} of its rack's"),
                "run bringup nearer to the nodes, or on fewer of them at once",
            )
        } else {
            Finding::unknown(
                "the GPUs' draw was not sampled in enough pulses",
                "see that nvidia-smi shows the draw; if it answers slowly, lengthen `period`",
            )
        };
        let finding = finding.expected(count(settings.wanted(), "pulse"));
        return vec![finding.observed(pulses.len()).with_check(STEPS)];
    }

    let (limit, source) = match &settings.step {
        Some(limit) => (Some(limit.clone()), citation),
        None => (DEFAULT_STEP.parse().ok(), Some(DEFAULT_STEP_SOURCE.into())),
    };
    let power_limit = history.node.gpu_power_limit;
    let mut findings = Vec::new();
    for gpu in history.gpus() {
        let finding = judge_gpu(&pulses, gpu, power_limit, limit.as_ref(), source.clone());
        findings.push(finding.on_gpu(gpu).with_check(STEPS));
    }
    // The GPU with the smallest step stands for the node.
    let step_of = |finding: &Finding| finding.main_value().unwrap_or(0.0);
    findings.sort_by(|a, b| step_of(a).total_cmp(&step_of(b)));
    if findings.iter().all(|gpu| gpu.status == Status::Fail) {
        return findings.into_iter().take(1).map(did_not_step).collect();
    }
    problems_or_summary(findings, None)
}

/// Judges the step that a GPU reached in all but the pulses that may be missed.
fn judge_gpu(
    pulses: &[SampledPulse],
    gpu: usize,
    power_limit: Option<Watts>,
    limit: Option<&Limit<Percent>>,
    source: Option<String>,
) -> Finding {
    let steps = pulses.iter().filter_map(|pulse| pulse.by_gpu.get(&gpu));
    let mut steps: Vec<Step> = steps.copied().collect();
    let highest = steps.iter().map(|step| step.high).fold(0.0, f64::max);
    let full = power_limit.map_or(highest, |limit| limit.0).max(1.0);
    steps.sort_by(|a, b| b.watts().total_cmp(&a.watts()));
    let Some(step) = steps.get(all_but_the_misses(pulses.len()).saturating_sub(1)) else {
        return Finding::unknown(
            "the GPU is missing from the samples of some pulses",
            "read the kernel log for Xids",
        );
    };
    let share = Percent(100.0 * step.watts() / full);
    STEP.judge(share, limit, source).observed(format!(
        "{share} of {full:.0} W, from {:.0} W to {:.0} W, over {}",
        step.low,
        step.high,
        count(pulses.len(), "pulse")
    ))
}

/// Where no GPU stepped, the load was not pulsed, and that is no fault of the GPUs.
fn did_not_step(of_gpu: Finding) -> Finding {
    let finding = Finding::unknown(
        "the draw of none of the node's GPUs stepped far enough, so its supplies were not tested",
        "switch off any power smoothing, and do not start the load through a daemon such as Docker",
    );
    Finding {
        expected: of_gpu.expected,
        observed: of_gpu.observed,
        source: of_gpu.source,
        ..finding.with_check(STEPS)
    }
}

/// Says how far a node had got when its load ended, and makes a GPU's own failure the cause of what
/// is then missing from its samples.
pub fn explain(findings: &mut [Finding], history: &SoakHistory<'_>) {
    let mut failures = Vec::new();
    for finding in findings.iter() {
        if finding.status == Status::Fail && finding.check != STEPS {
            failures.push((finding.check, finding.subject.clone()));
        }
    }
    for finding in findings.iter_mut() {
        let of_same_gpu = failures.iter().find(|(_, gpu)| *gpu == finding.subject);
        match (finding.check, finding.status) {
            (STEPS, Status::Fail) => finding.cause = of_same_gpu.map(|(check, _)| *check),
            (DURATION, Status::Unknown) if failures.iter().any(|(check, _)| *check == WORK) => {
                finding.cause = Some(WORK);
            }
            (DURATION, Status::Fail) => {
                let whole_pulses = pulses::parse(&history.last_output().samples).len();
                let progress = format!(", after {}", count(whole_pulses, "pulse"));
                finding.observed.get_or_insert_default().push_str(&progress);
            }
            _ => {}
        }
    }
}

fn all_but_the_misses(pulses: usize) -> usize {
    pulses - pulses / PULSES_TO_A_MISS
}

/// The pulses of every stretch, without those in which its load was still starting.
fn sampled_pulses(settings: &Pulses, history: &SoakHistory<'_>) -> Vec<SampledPulse> {
    let mut sampled = Vec::new();
    for stretch in &history.stretches {
        let pulses = pulses::parse(&stretch.attempt.judged_output().samples);
        let started = pulses.iter().skip(settings.warm_up());
        sampled.extend(started.filter_map(|pulse| SampledPulse::read(stretch, pulse)));
    }
    sampled
}

impl SampledPulse {
    fn read(stretch: &Stretch<'_>, pulse: &Pulse) -> Option<Self> {
        let mut by_gpu = BTreeMap::new();
        for (&gpu, samples) in &stretch.gpus {
            let high = draws(samples, pulse.on, pulse.off).reduce(f64::max)?;
            let low = draws(samples, pulse.off, pulse.end).reduce(f64::min)?;
            by_gpu.insert(gpu, Step { high, low });
        }
        (!by_gpu.is_empty()).then_some(Self {
            skew: pulse.skew,
            by_gpu,
        })
    }

    fn is_in_time(&self) -> bool {
        self.skew <= MOST_SKEW.0
    }
}

impl Step {
    fn watts(self) -> f64 {
        self.high - self.low
    }
}

/// A GPU's draws between two uptimes, at the moments when all of the node's GPUs answered.
fn draws(samples: &[TimedSample], from: f64, until: f64) -> impl Iterator<Item = f64> {
    let first = samples.partition_point(|timed| timed.sample.seconds < from);
    samples[first..]
        .iter()
        .take_while(move |timed| timed.sample.seconds < until)
        .filter(|timed| timed.span > 0.0)
        .filter_map(|timed| timed.sample.watts)
}
