//! Puts each limit of a test beside the worst figure that was held to it.

use indexmap::IndexMap;
use serde::Serialize;

use crate::model::check::CheckId;
use crate::model::finding::{AppliedLimit, Finding, Metric, Reference, Status};
use crate::model::units::{BitErrorRate, Gflops, Quantity, Seconds};

/// The name under which the time of a soak is listed.
const DURATION: &str = "duration";
/// Figures from this size on are shown as whole numbers, and smaller ones to two decimals.
const WHOLE_FROM: f64 = 1000.0;

/// One limit, and the worst of the figures that it applied to. Its JSON is a contract.
#[derive(Clone, Serialize)]
pub struct LimitResult<'a> {
    pub check: CheckId,
    /// The name of the metric.
    pub figure: &'static str,
    /// None for a figure that has a problem, and was held to no limit.
    pub limit: Option<String>,
    /// What the limit is a share of, if it is not on the figure itself.
    pub relative_to: Option<Reference>,
    pub provisional: bool,
    /// The figure that is nearest to the limit, or furthest beyond it.
    pub worst: f64,
    pub unit: &'static str,
    /// For a relative limit, the percentage that `worst` is.
    pub share: Option<f64>,
    /// The device or the racks where `worst` was measured.
    pub at: String,
    /// The part that gave it.
    pub part: Option<&'a str>,
    /// The most serious status of any finding with such a figure.
    pub status: Status,
    /// The least is the worst.
    #[serde(skip)]
    margin: f64,
}

/// What figures must have in common to be ranked together. Limits that differ by platform or by the
/// number of ranks therefore each have a result of their own.
#[derive(PartialEq, Eq, Hash)]
struct LimitKey {
    check: CheckId,
    figure: &'static str,
    limit: Option<String>,
    relative_to: Option<Reference>,
    provisional: bool,
}

/// The worst figures of one stage so far.
#[derive(Default)]
pub(super) struct WorstFigures<'a>(IndexMap<LimitKey, LimitResult<'a>>);

impl<'a> WorstFigures<'a> {
    /// Adds the figure of a finding that belongs to `place`.
    pub fn add(&mut self, place: &str, finding: &'a Finding) {
        let without_limit = |figure, value, unit| LimitResult {
            check: finding.check,
            figure,
            limit: None,
            relative_to: None,
            provisional: false,
            worst: value,
            unit,
            share: None,
            at: place.to_owned(),
            part: finding.subject.as_deref(),
            status: finding.status,
            margin: value,
        };
        if let Some(soak) = finding.soaked {
            let wanted = finding.expected.as_ref();
            self.keep(LimitResult {
                limit: wanted.map(|wanted| format!(">= {wanted}")),
                ..without_limit(DURATION, soak.seconds.into(), "s")
            });
        }
        // Only a finding's first metric is judged.
        let Some(metric) = finding.metrics.first() else {
            return;
        };
        let result = without_limit(metric.name, metric.value, metric.unit);
        for limit in &metric.limits {
            self.keep(result.held_to(limit, metric));
        }
        if metric.limits.is_empty() && finding.status.is_problem() {
            // With no limit to say which way is worse, the first such figure stands for all.
            self.keep(LimitResult {
                margin: 0.0,
                ..result
            });
        }
    }

    fn keep(&mut self, new: LimitResult<'a>) {
        let key = LimitKey {
            check: new.check,
            figure: new.figure,
            limit: new.limit.clone(),
            relative_to: new.relative_to,
            provisional: new.provisional,
        };
        let kept = self.0.entry(key).or_insert_with(|| new.clone());
        let status = kept.status.max(new.status);
        if new.margin < kept.margin {
            *kept = new;
        }
        kept.status = status;
    }

    /// The results, in the order in which their limits were first met.
    pub fn into_results(self) -> Vec<LimitResult<'a>> {
        self.0.into_values().collect()
    }
}

impl LimitResult<'_> {
    fn held_to(&self, limit: &AppliedLimit, metric: &Metric) -> Self {
        Self {
            limit: Some(limit.written.to_string()),
            relative_to: limit.reference.map(|(reference, _)| reference),
            provisional: limit.is_provisional,
            share: limit.share(metric.value),
            margin: limit.margin(metric.value),
            ..self.clone()
        }
    }

    /// The limit, with what it is a share of.
    pub fn limit_in_words(&self) -> String {
        let limit = self.limit.as_deref().unwrap_or("none");
        match self.relative_to {
            None => limit.to_owned(),
            Some(Reference::Median) => format!("{limit} of median"),
            Some(Reference::Pairs) => format!("{limit} of pairs"),
        }
    }

    /// The worst figure, with its unit.
    pub fn figure_in_words(&self) -> String {
        if self.figure == DURATION {
            return Seconds(self.worst).in_words();
        }
        if self.unit == BitErrorRate::UNIT {
            return BitErrorRate(self.worst).as_number();
        }
        // A GPU's rate has seven digits in its base unit, which only a limit in that unit needs.
        let (value, unit) = match Gflops::UNITS {
            [(base, _), (larger, size)] if self.unit == *base && self.relative_to.is_some() => {
                (self.worst / size, *larger)
            }
            _ => (self.worst, self.unit),
        };
        let rounded = if value.abs() >= WHOLE_FROM {
            value.round()
        } else {
            // Adding zero turns -0 into 0.
            (value * 100.0).round() / 100.0 + 0.0
        };
        format!("{rounded} {unit}").trim_end().to_owned()
    }

    /// The share that a relative limit judges. It is rounded down, so that a miss looks like one.
    pub fn share_in_words(&self) -> Option<String> {
        Some(format!("{} %", self.share?.floor()))
    }
}
