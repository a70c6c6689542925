//! Judges what gpu-burn printed: wrong results, hangs, and each GPU's rate of work.

use std::cmp::Ordering;

use super::peers::{slow_workers, sustained_low};
use super::settings::{Rates, WORK};
use crate::acceptance::measurement::{
    Figure, Measurement, no_result, with_cause_line, without_colours,
};
use crate::acceptance::workloads::several::{is_within, join_runs, quote_lines};
use crate::checks::problems_or_summary;
use crate::facts::tools::cause::first_cause;
use crate::facts::tools::gpu_burn::{self, BurnReport};
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::trial::JobOutput;
use crate::model::units::{Gflops, Limit};

const ALL_WORKED: &str = "every GPU worked, and computed no wrong result";

const RATE: Figure<'_> = Figure {
    check: WORK,
    metric: "rate",
    what: "the GPU's rate of work",
    remedy: "check its clocks, its power limit and its cooling",
};

/// Judges gpu-burn's output on one node.
pub struct BurnJudge<'a> {
    /// How many GPUs the node should have.
    pub gpus: Option<usize>,
    pub limit: Option<&'a Limit<Gflops>>,
    /// Where the limit comes from.
    pub citation: Option<String>,
    pub rates: Rates,
    pub edition: Edition,
}

impl BurnJudge<'_> {
    /// Judges every run in an output.
    pub fn measure_output(&self, output: &JobOutput) -> Measurement {
        let output = without_colours(output, self.edition);
        let mut runs = Vec::new();
        for text in gpu_burn::runs(&output.stdout) {
            let of_run = JobOutput {
                end: output.end.clone(),
                stdout: text.into(),
                stderr: output.stderr.clone(),
                ..JobOutput::default()
            };
            runs.push(self.measure_run(&of_run));
        }
        join_runs(runs)
    }

    fn measure_run(&self, output: &JobOutput) -> Measurement {
        let burn = gpu_burn::parse(&output.stdout);
        let mut measurement = match &burn {
            Some(burn) => self.measure(burn),
            None => Measurement::without_figure([no_result(WORK, "gpu-burn", output)]),
        };
        if self.edition.is_first() {
            return measurement;
        }
        if !measurement.passes() {
            // A rate speaks for itself. What else went wrong, gpu-burn may have explained.
            for finding in &mut measurement.findings {
                if finding.status > Status::Warn && finding.main_value().is_none() {
                    *finding = with_cause_line(finding.clone(), output, self.edition);
                }
            }
            return measurement;
        }
        let mut doubts = burn.map(|burn| burn.unread_lines).unwrap_or_default();
        doubts.extend(first_cause(&output.stderr));
        doubts.extend(first_cause(&output.stdout));
        if !doubts.is_empty() {
            let message = "gpu-burn printed an error, or a line that cannot be read";
            let finding = Finding::warn(message, "read its output").observed(quote_lines(&doubts));
            measurement.findings.push(finding.with_check(WORK));
        }
        measurement
    }

    /// Judges one whole run. The figure is the last rate of the slowest GPU.
    fn measure(&self, burn: &BurnReport) -> Measurement {
        let faults = faults(burn);
        if !faults.is_empty() {
            return Measurement::without_figure(faults);
        }
        let mut slow_spells = self.slow_spells(burn);
        if let Some(why) = why_incomplete(burn, self.expected_gpus(burn)) {
            let finding = Finding::unknown(why, "read its output, and soak again");
            slow_spells.insert(0, finding.with_check(WORK));
            return Measurement::without_figure(slow_spells);
        }
        if self.rates == Rates::Ignored {
            return Measurement::without_figure([Finding::pass(ALL_WORKED).with_check(WORK)]);
        }
        let mut findings = Vec::new();
        for (gpu, progress) in burn.gpus.iter().enumerate() {
            let finding = match progress.rate.filter(|rate| rate.0 > 0.0) {
                None => Finding::fail("the GPU did no work", "read the load's output"),
                Some(rate) if self.limit.is_some() => {
                    RATE.judge(rate, self.limit, self.citation.clone())
                }
                Some(rate) => Finding::pass(ALL_WORKED).measured("rate", rate),
            };
            findings.push(about_gpu(finding, burn, gpu).with_check(WORK));
        }
        // The slowest GPU stands for the node. One with no rate sorts before all others.
        findings.sort_by(|a, b| {
            a.main_value()
                .partial_cmp(&b.main_value())
                .unwrap_or(Ordering::Equal)
        });
        let slowest_rate = findings.first().and_then(Finding::main_value);
        let slowest_gpu = findings.first().and_then(|finding| finding.subject.clone());
        let mut findings = problems_or_summary(findings, slowest_gpu.as_deref());

        slow_spells.retain(|spell| {
            let mut failures = findings
                .iter()
                .filter(|finding| finding.status == Status::Fail);
            failures.all(|failure| failure.subject != spell.subject)
        });
        if slow_spells.iter().any(|spell| spell.status == Status::Fail) {
            findings.retain(|finding| finding.status.is_problem());
        }
        findings.extend(slow_spells);
        Measurement {
            findings,
            figure: slowest_rate,
        }
    }

    /// How many GPUs should have been tested. gpu-burn first lists those that the driver has, and
    /// then tests only those that CUDA can use.
    fn expected_gpus(&self, burn: &BurnReport) -> Option<usize> {
        let has_untested = burn.listed.len() > burn.gpus.len() && !self.edition.is_first();
        self.gpus.or(has_untested.then_some(burn.listed.len()))
    }

    /// A finding for each GPU that stayed under the limit, or under its neighbours, for a while.
    ///
    /// The last rate does not show a GPU that was slow for hours and then recovered.
    pub fn slow_spells(&self, burn: &BurnReport) -> Vec<Finding> {
        if self.edition.is_first() || self.rates == Rates::Ignored {
            return Vec::new();
        }
        let mut findings = Vec::new();
        let mut within_limit = Vec::new();
        for (gpu, progress) in burn.gpus.iter().enumerate() {
            let Some(rate) = sustained_low(&progress.rates).map(Gflops) else {
                continue;
            };
            // The first step includes the start, so in an unfinished run it says nothing by itself.
            if burn.tested.is_none() && progress.rates.len() == 1 {
                continue;
            }
            if is_within(self.limit, rate) {
                within_limit.push((gpu, rate.0));
            } else {
                let finding = RATE.judge(rate, self.limit, self.citation.clone());
                findings.push(about_gpu(finding, burn, gpu));
            }
        }
        if burn.has_one_model() {
            findings.extend(slow_workers(&within_limit));
        }
        findings
    }
}

/// Names a GPU by gpu-burn's number for it. That is CUDA's, which puts the fastest GPUs first, and so
/// says where a GPU is only if they are all of one model.
fn about_gpu(finding: Finding, burn: &BurnReport, gpu: usize) -> Finding {
    if burn.has_one_model() {
        finding.on_gpu(gpu)
    } else {
        finding.subject(format!("GPU {gpu}"))
    }
}

/// A failure for each GPU on which gpu-burn died, found errors or hung.
pub fn faults(burn: &BurnReport) -> Vec<Finding> {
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
        findings.push(about_gpu(Finding::fail(message, remedy), burn, gpu).with_check(WORK));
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
