//! The limits that a figure was held to, in a form by which figures can be ranked.

use serde::Serialize;

use crate::model::units::{Comparison, Limit, Percent, Quantity};

/// A limit's source begins with this if nobody has published the limit.
const PROVISIONAL: &str = "provisional";

/// Where a limit comes from, as a finding gives it.
pub fn cite(source: Option<&str>, is_provisional: bool) -> Option<String> {
    match source {
        Some(source) if is_provisional => Some(format!("{PROVISIONAL}: {source}")),
        Some(source) => Some(source.into()),
        None => is_provisional.then(|| PROVISIONAL.into()),
    }
}

/// One limit that a metric was compared with.
#[derive(Clone, Debug, PartialEq)]
pub struct AppliedLimit {
    /// The limit as the playbook has it, such as `>= 460 GB/s`.
    pub written: Box<str>,
    pub is_provisional: bool,
    /// For a limit on a share: what it is a share of, and that figure in the metric's unit.
    pub reference: Option<(Reference, f64)>,
    /// The bounds. One that the limit does not have is infinite.
    lowest: f64,
    highest: f64,
}

/// What a relative limit compares a figure with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reference {
    /// The median of like parts.
    Median,
    /// The median of the pairs that an earlier stage measured.
    Pairs,
}

impl AppliedLimit {
    /// A limit on the figure itself, which comes from `source`.
    pub fn absolute<Q: Quantity>(limit: &Limit<Q>, source: Option<&str>) -> Self {
        let mut applied = Self {
            written: limit.to_string().into(),
            is_provisional: source.is_some_and(|source| source.starts_with(PROVISIONAL)),
            reference: None,
            lowest: f64::NEG_INFINITY,
            highest: f64::INFINITY,
        };
        for (comparison, bound) in limit.bounds() {
            match comparison {
                Comparison::AtLeast | Comparison::Above => applied.lowest = bound.value(),
                Comparison::AtMost | Comparison::Below => applied.highest = bound.value(),
            }
        }
        applied
    }

    /// A limit on the figure's share of `whole`. It cannot show that all parts are slow, and so is
    /// always provisional.
    pub fn relative(limit: &Limit<Percent>, reference: Reference, whole: f64) -> Self {
        Self {
            reference: Some((reference, whole)),
            ..Self::absolute(limit, Some(PROVISIONAL))
        }
    }

    /// The percentage that a relative limit judges.
    pub fn share(&self, value: f64) -> Option<f64> {
        let (_, whole) = self.reference?;
        Some(100.0 * value / whole)
    }

    /// How far a value is inside the nearer bound. It is negative outside, so that the least margin
    /// is the worst figure whichever way the limit points.
    pub fn margin(&self, value: f64) -> f64 {
        let judged = self.share(value).unwrap_or(value);
        f64::min(judged - self.lowest, self.highest - judged)
    }
}

/// How long a node was seen under a soak's load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SoakTime {
    pub seconds: u32,
    /// Whether the load went on and off. That does not heat a node through.
    pub is_pulsed: bool,
}
