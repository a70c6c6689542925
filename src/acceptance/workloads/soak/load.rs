//! Judges the load itself: that every GPU was kept busy, and computed no wrong result.

use super::burn::{BurnJudge, faults};
use super::history::{SoakHistory, TimedSample};
use super::peers::BUSY;
use super::proftester;
use super::settings::{Load, Soak, WORK};
use crate::acceptance::measurement::{Measurement, no_result, with_cause_line, without_colours};
use crate::facts::tools::gpu_burn;
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::statistics::median;
use crate::model::text::list;
use crate::model::trial::JobEnd;
use crate::model::units::Seconds;

/// A GPU may be idle for this many seconds each time that the load starts and ends.
const IDLE_SECONDS_PER_STRETCH: f64 = 90.0;
/// It may also be idle for this share of the soak.
const IDLE_SHARE: f64 = 0.02;

/// Judges the work of one node's GPUs. The figure is the rate of the slowest.
pub fn judge_work(
    soak: &Soak,
    history: &SoakHistory<'_>,
    citation: Option<String>,
    edition: Edition,
) -> Measurement {
    let output = history.last_output();
    let measurement = match soak.load_on(history.node) {
        Load::GpuBurn => judge_gpu_burn_stretches(soak, history, citation, edition),
        Load::Dcgmproftester => proftester::measure_soak(history, soak.rates(), edition),
    };
    if !measurement.passes() {
        return measurement;
    }
    // What the load said of itself is not enough.
    if matches!(output.end, Some(JobEnd::Exited(1..))) {
        let finding = no_result(WORK, "the load", output);
        return Measurement::without_figure([with_cause_line(finding, output, edition)]);
    }
    // A pulsed load is idle for half of the time. Its steps show whether the GPUs worked.
    if soak.pulses.is_some() {
        return measurement;
    }
    let idle: Vec<Finding> = history
        .gpus()
        .into_iter()
        .filter_map(|gpu| judge_idleness(history, gpu))
        .collect();
    if !idle.is_empty() {
        return Measurement::without_figure(idle);
    }
    measurement
}

/// A fault in any stretch counts, but only the last stretch has gpu-burn's summary.
fn judge_gpu_burn_stretches(
    soak: &Soak,
    history: &SoakHistory<'_>,
    citation: Option<String>,
    edition: Edition,
) -> Measurement {
    let judge = BurnJudge {
        gpus: history.node.gpus,
        limit: soak.limits.work.as_ref(),
        citation,
        rates: soak.rates(),
        edition,
    };
    let mut earlier_faults = Vec::new();
    let mut earlier_slowness = Vec::new();
    for attempt in history.attempts().take(history.stretches.len() - 1) {
        let output = without_colours(attempt.judged_output(), edition);
        let runs = gpu_burn::runs(&output.stdout);
        for burn in runs.into_iter().filter_map(gpu_burn::parse) {
            earlier_faults.extend(faults(&burn));
            earlier_slowness.extend(judge.slow_spells(&burn));
        }
    }
    if !earlier_faults.is_empty() {
        return Measurement::without_figure(earlier_faults);
    }
    let mut measurement = judge.measure_output(history.last_output());
    for finding in earlier_slowness {
        let is_reported =
            |other: &Finding| other.subject == finding.subject && other.status >= finding.status;
        if !measurement.findings.iter().any(is_reported) {
            measurement.findings.push(finding);
        }
    }
    if !measurement.passes() {
        measurement
            .findings
            .retain(|finding| finding.status != Status::Pass);
    }
    measurement
}

/// A failure for a GPU whose samples show it idle for too long.
fn judge_idleness(history: &SoakHistory<'_>, gpu: usize) -> Option<Finding> {
    let idle: Vec<&TimedSample> = history
        .samples(gpu)
        .filter(|timed| timed.sample.utilisation.is_some_and(|used| used < BUSY.0))
        .collect();
    let idle_seconds: f64 = idle.iter().map(|timed| timed.span).sum();
    let for_starts = IDLE_SECONDS_PER_STRETCH * history.stretches.len() as f64;
    // However short the soak, the GPU must be busy for half of it.
    let allowed = (for_starts + IDLE_SHARE * history.observed()).min(history.observed() / 2.0);
    if idle_seconds <= allowed {
        return None;
    }
    let mut observed = vec![format!(
        "under {BUSY} for {}",
        Seconds(idle_seconds).in_words()
    )];
    if let Some(clock) = median(idle.iter().filter_map(|timed| timed.sample.megahertz)) {
        observed.push(format!("{clock} MHz"));
    }
    if let Some(draw) = median(idle.iter().filter_map(|timed| timed.sample.watts)) {
        observed.push(format!("{draw} W"));
    }
    let finding = Finding::fail("the GPU was not kept busy", "read the load's output")
        .on_gpu(gpu)
        .expected(format!("idle for at most {}", Seconds(allowed).in_words()))
        .observed(list(observed));
    Some(finding.with_check(WORK))
}
