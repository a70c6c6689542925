//! Judges the samples of a node's GPUs: their temperature, slowdown and steadiness.

use indexmap::IndexSet;

use super::history::{SoakHistory, Stretch, TimedSample};
use super::settings::{Limits, SLOWDOWN, STEADY, TEMPERATURE};
use crate::acceptance::measurement::Figure;
use crate::acceptance::workloads::several::Worse;
use crate::checks::problems_or_summary;
use crate::model::check::CheckId;
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::statistics::median;
use crate::model::text::list;
use crate::model::units::{Celsius, Limit, Percent, Quantity, Seconds};

/// A soak of fewer seconds than this is too short to reach a steady temperature.
const SECONDS_TO_SETTLE: f64 = 900.0;
const COOLING_REMEDY: &str = "check this GPU's airflow or coolant flow, and its heat sink";

/// A limit that applies where the stage gives none.
struct DefaultLimit {
    limit: &'static str,
    source: &'static str,
}

const DEFAULT_MARGIN: DefaultLimit = DefaultLimit {
    limit: "> 0 C",
    source: "the GPU's own limit",
};
const DEFAULT_SLOWDOWN: DefaultLimit = DefaultLimit {
    limit: "<= 0.1 %",
    source: "provisional: a healthy GB200 logs a few seconds of slowdown, \
             which this allows in an hour",
};
const DEFAULT_DRIFT: DefaultLimit = DefaultLimit {
    limit: "<= 3 C",
    source: "provisional: more than a room's own swing",
};

/// Judges one node's samples against a stage's limits.
pub struct ThermalJudge<'a> {
    pub history: &'a SoakHistory<'a>,
    pub limits: &'a Limits,
    /// Where the stage's limits come from.
    pub citation: Option<String>,
    pub edition: Edition,
}

impl ThermalJudge<'_> {
    /// The findings on temperature and slowdown, in that order.
    pub fn findings(&self) -> Vec<Finding> {
        let history = self.history;
        let has_margin = history
            .gpus()
            .into_iter()
            .any(|gpu| history.least_margin(gpu).is_some());
        let mut findings = Vec::new();
        // Without a margin, the peak is all that the temperature can be judged by.
        if self.limits.temperature.is_some() || !has_margin {
            findings.extend(self.each_gpu(TEMPERATURE, Worse::Higher, |gpu| self.peak(gpu)));
        }
        if self.limits.margin.is_some() || has_margin {
            findings.extend(self.each_gpu(TEMPERATURE, Worse::Lower, |gpu| self.margin(gpu)));
        }
        findings.extend(self.each_gpu(SLOWDOWN, Worse::Higher, |gpu| self.slowdown(gpu)));
        findings
    }

    /// The findings on steadiness, from the longest stretch of a load that stays on.
    pub fn steadiness_findings(&self) -> Vec<Finding> {
        let stretches = self.history.stretches.iter();
        match stretches.max_by(|a, b| a.observed.total_cmp(&b.observed)) {
            Some(longest) => {
                self.each_gpu(STEADY, Worse::Higher, |gpu| self.steadiness(longest, gpu))
            }
            None => Vec::new(),
        }
    }

    /// The problems of each GPU, or else the pass of the one that came nearest to failing.
    ///
    /// `judge` returns None for a GPU whose samples lack what it needs.
    fn each_gpu(
        &self,
        check: CheckId,
        worse: Worse,
        judge: impl Fn(usize) -> Option<Finding>,
    ) -> Vec<Finding> {
        let mut findings = Vec::new();
        for gpu in self.history.gpus() {
            let finding = judge(gpu).unwrap_or_else(|| {
                Finding::unknown(
                    "nvidia-smi did not report it during the soak",
                    "update the driver, or give the stage a limit that it can be judged by",
                )
            });
            findings.push(finding.on_gpu(gpu).with_check(check));
        }
        let badness = |finding: &Finding| match (finding.main_value(), worse) {
            (Some(value), Worse::Higher) => value,
            (Some(value), Worse::Lower) => -value,
            (None, _) => 0.0,
        };
        if findings.iter().all(|finding| !finding.status.is_problem()) {
            findings.sort_by(|a, b| badness(b).total_cmp(&badness(a)));
        }
        problems_or_summary(findings, None)
    }

    /// Judges a value against the stage's limit or, if it gives none, against the default.
    fn judge<Q: Quantity>(
        &self,
        figure: &Figure<'_>,
        value: Q,
        limit: Option<&Limit<Q>>,
        default: &DefaultLimit,
    ) -> Finding {
        if limit.is_some() {
            return figure.judge(value, limit, self.citation.clone());
        }
        let limit = default.limit.parse().ok();
        figure.judge(value, limit.as_ref(), Some(default.source.into()))
    }

    fn peak(&self, gpu: usize) -> Option<Finding> {
        let figure = Figure {
            check: TEMPERATURE,
            metric: "peak",
            what: "the peak temperature",
            remedy: COOLING_REMEDY,
        };
        let peak = Celsius(self.history.peak(gpu)?);
        Some(figure.judge(
            peak,
            self.limits.temperature.as_ref(),
            self.citation.clone(),
        ))
    }

    fn margin(&self, gpu: usize) -> Option<Finding> {
        let figure = Figure {
            check: TEMPERATURE,
            metric: "margin",
            what: "the GPU's least temperature margin",
            remedy: COOLING_REMEDY,
        };
        let margin = Celsius(self.history.least_margin(gpu)?);
        let peak = Celsius(self.history.peak(gpu)?);
        let finding = self.judge(
            &figure,
            margin,
            self.limits.margin.as_ref(),
            &DEFAULT_MARGIN,
        );
        Some(
            finding
                .measured("peak", peak)
                .observed(format!("{margin}, at a peak of {peak}")),
        )
    }

    fn slowdown(&self, gpu: usize) -> Option<Finding> {
        let mut is_reported = false;
        let mut reasons = IndexSet::new();
        let mut slowed_spans = Vec::new();
        for timed in self.history.samples(gpu) {
            let Some(slowed_by) = &timed.sample.slowed_by else {
                continue;
            };
            is_reported = true;
            if !slowed_by.is_empty() {
                reasons.extend(slowed_by);
                slowed_spans.push(timed.span.max(1.0));
            }
        }
        if !is_reported {
            return None;
        }
        let sampled_seconds: f64 = slowed_spans.iter().sum();
        // The driver's own count also sees what falls between two samples.
        let counted_seconds: f64 = self
            .history
            .stretches
            .iter()
            .filter_map(|stretch| counted_slowdown(stretch.gpus.get(&gpu)?))
            .sum();
        let mut slowed = f64::max(sampled_seconds, counted_seconds);
        // An empty sum of floats is -0. Records of the first edition were signed with "-0 %".
        if !self.edition.is_first() {
            slowed = slowed.abs();
        }
        let share = Percent((100.0 * slowed / self.history.observed().max(1.0)).min(100.0));

        let figure = Figure {
            check: SLOWDOWN,
            metric: "slowdown",
            what: "the share of time that the GPU was slowed",
            remedy: "check its cooling, or for a power brake the supplies and their feeds",
        };
        let mut observed = format!("{share}, or {}", Seconds(slowed).in_words());
        if !reasons.is_empty() {
            observed += &format!(", by {}", list(reasons));
        }
        let finding = self.judge(
            &figure,
            share,
            self.limits.slowdown.as_ref(),
            &DEFAULT_SLOWDOWN,
        );
        Some(finding.observed(observed))
    }

    /// Judges whether a GPU was still warming up at the end of a stretch.
    fn steadiness(&self, stretch: &Stretch<'_>, gpu: usize) -> Option<Finding> {
        let figure = Figure {
            check: STEADY,
            metric: "drift",
            what: "the rise in temperature at the end",
            remedy: "check the coolant's or the room's temperature under load, \
                     and soak for longer",
        };
        let limit = self.limits.drift.as_ref();
        let rise = final_rise(stretch.gpus.get(&gpu)?);
        let finding = rise.map(|rise| self.judge(&figure, rise, limit, &DEFAULT_DRIFT));

        // A short soak can pass the default limit, but is not held to it.
        let is_too_short = stretch.observed < SECONDS_TO_SETTLE && limit.is_none();
        if is_too_short
            && finding
                .as_ref()
                .is_none_or(|finding| finding.status == Status::Fail)
        {
            return Some(Finding::skipped(
                "under 15 minutes, a soak is too short to settle",
            ));
        }
        finding
    }
}

/// How far the driver's own count of slowed seconds grew over some samples.
fn counted_slowdown(samples: &[TimedSample]) -> Option<f64> {
    let first = samples.first()?.sample.slowed_seconds?;
    let last = samples.last()?.sample.slowed_seconds?;
    Some(last - first)
}

/// How much warmer the last fifth of the samples is than the fifth before it, by their medians.
fn final_rise(samples: &[TimedSample]) -> Option<Celsius> {
    let temperature =
        |fifth: &[TimedSample]| median(fifth.iter().filter_map(|timed| timed.sample.celsius));
    let mut fifths_from_the_end = samples.rchunks(samples.len().div_ceil(5));
    let last = temperature(fifths_from_the_end.next()?)?;
    let before = temperature(fifths_from_the_end.next()?)?;
    Some(Celsius(last - before))
}
