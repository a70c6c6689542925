//! Judges the load itself: that every GPU was kept busy, and computed no wrong result.

use std::cmp::Ordering;

use super::history::{SoakHistory, TimedSample};
use super::settings::{Load, Soak, WORK};
use crate::acceptance::measurement::{Figure, Measurement, no_result};
use crate::acceptance::outliers::median;
use crate::checks::problems_or_summary;
use crate::facts::tools::gpu_burn::{self, BurnReport};
use crate::model::finding::Finding;
use crate::model::text::list;
use crate::model::trial::{JobEnd, JobOutput};
use crate::model::units::{Gflops, Limit, Percent, Seconds};

/// A GPU whose utilisation is below this is idle.
const BUSY: Percent = Percent(50.0);
/// A GPU may be idle for this many seconds each time that the load starts and ends.
const IDLE_SECONDS_PER_STRETCH: f64 = 90.0;
/// It may also be idle for this share of the soak.
const IDLE_SHARE: f64 = 0.02;

/// Judges the work of one node's GPUs. The figure is the rate of the slowest.
pub fn judge_work(soak: &Soak, history: &SoakHistory<'_>, citation: Option<String>) -> Measurement {
    let output = history.last_output();
    let measurement = match soak.load_on(history.node) {
        Load::GpuBurn => judge_gpu_burn_stretches(soak, history, citation),
        Load::Dcgmproftester => Measurement::without_figure([judge_dcgmproftester(output)]),
    };
    if !measurement.passes() {
        return measurement;
    }
    // What the load said of itself is not enough.
    if matches!(output.end, Some(JobEnd::Exited(1..))) {
        return Measurement::without_figure([no_result(WORK, "the load", output)]);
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

fn judge_dcgmproftester(output: &JobOutput) -> Finding {
    let printed = format!("{}{}", output.stdout, output.stderr);
    if output.end == Some(JobEnd::Exited(0)) && gpu_burn::proftester_worked(&printed) {
        Finding::pass("dcgmproftester kept the GPUs busy; it does not check results")
            .with_check(WORK)
    } else {
        no_result(WORK, "dcgmproftester", output)
    }
}

/// A fault in any stretch counts, but only the last stretch has gpu-burn's summary.
fn judge_gpu_burn_stretches(
    soak: &Soak,
    history: &SoakHistory<'_>,
    citation: Option<String>,
) -> Measurement {
    let mut earlier_faults = Vec::new();
    for attempt in history.attempts().take(history.stretches.len() - 1) {
        if let Some(burn) = gpu_burn::parse(&attempt.judged_output().stdout) {
            earlier_faults.extend(faults(&burn));
        }
    }
    if !earlier_faults.is_empty() {
        return Measurement::without_figure(earlier_faults);
    }
    let output = history.last_output();
    match gpu_burn::parse(&output.stdout) {
        Some(burn) => judge_gpu_burn(
            &burn,
            history.node.gpus,
            soak.limits.work.as_ref(),
            citation,
        ),
        None => Measurement::without_figure([no_result(WORK, "gpu-burn", output)]),
    }
}

/// Judges one whole run of gpu-burn, on a node that should have `gpus`.
pub fn judge_gpu_burn(
    burn: &BurnReport,
    gpus: Option<usize>,
    limit: Option<&Limit<Gflops>>,
    citation: Option<String>,
) -> Measurement {
    let faults = faults(burn);
    if !faults.is_empty() {
        return Measurement::without_figure(faults);
    }
    if let Some(why) = why_incomplete(burn, gpus) {
        let finding = Finding::unknown(why, "read its output, and soak again");
        return Measurement::without_figure([finding.with_check(WORK)]);
    }
    let figure = Figure {
        check: WORK,
        metric: "rate",
        what: "the GPU's rate of work",
        remedy: "check its clocks, its power limit and its cooling",
    };
    let mut findings = Vec::new();
    for (gpu, progress) in burn.gpus.iter().enumerate() {
        let finding = match progress.rate.filter(|rate| rate.0 > 0.0) {
            None => Finding::fail("the GPU did no work", "read the load's output"),
            Some(rate) if limit.is_some() => figure.judge(rate, limit, citation.clone()),
            Some(rate) => Finding::pass("every GPU worked, and computed no wrong result")
                .measured("rate", rate),
        };
        findings.push(finding.subject(format!("GPU {gpu}")).with_check(WORK));
    }
    // The slowest GPU stands for the node. One with no rate sorts before all others.
    findings.sort_by(|a, b| {
        a.main_value()
            .partial_cmp(&b.main_value())
            .unwrap_or(Ordering::Equal)
    });
    let slowest_rate = findings.first().and_then(Finding::main_value);
    let slowest_gpu = findings.first().and_then(|finding| finding.subject.clone());
    Measurement {
        findings: problems_or_summary(findings, slowest_gpu.as_deref()),
        figure: slowest_rate,
    }
}

/// A failure for each GPU on which gpu-burn died, found errors or hung.
fn faults(burn: &BurnReport) -> Vec<Finding> {
    let remedy = "do not use this GPU; run DCGM level 3 on it, and return it if that agrees";
    let mut findings = Vec::new();
    for gpu in 0..burn.gpus.len().max(burn.verdicts.len()) {
        let progress = burn.gpus.get(gpu);
        let is_called_faulty = burn.verdicts.contains(&(gpu, false));
        let message = if progress.is_some_and(|progress| progress.died) {
            "the load died on this GPU"
        } else if is_called_faulty || progress.is_some_and(|progress| progress.had_errors) {
            "the GPU computed wrong results"
        } else if burn.has_hung(gpu) == Some(true) {
            "the load stopped advancing on this GPU"
        } else {
            continue;
        };
        findings.push(
            Finding::fail(message, remedy)
                .subject(format!("GPU {gpu}"))
                .with_check(WORK),
        );
    }
    findings
}

/// Why a log with no faults still does not show that every GPU worked to the end.
fn why_incomplete(burn: &BurnReport, gpus: Option<usize>) -> Option<&'static str> {
    let Some(tested) = burn.tested else {
        return Some("gpu-burn did not reach its summary");
    };
    let has_every_gpu =
        tested > 0 && gpus.is_none_or(|gpus| gpus == tested) && burn.gpus.len() == tested;
    let are_all_called_ok = burn
        .verdicts
        .iter()
        .copied()
        .eq((0..tested).map(|gpu| (gpu, true)));
    if !has_every_gpu || !are_all_called_ok {
        return Some("gpu-burn did not report on every GPU");
    }
    if (0..tested).any(|gpu| burn.has_hung(gpu).is_none()) {
        return Some(
            "gpu-burn's count of work cannot be read or never grows, so a hang would not show",
        );
    }
    None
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
        .subject(format!("GPU {gpu}"))
        .expected(format!("idle for at most {}", Seconds(allowed).in_words()))
        .observed(list(observed));
    Some(finding.with_check(WORK))
}
