//! What a run measured, as series for the HTML report to draw. Nothing here decides a verdict.
//!
//! Each workload adds its attempts to a [`StageCharts`], and `charting.rs` gathers the stages.

use indexmap::IndexMap;
use jiff::Timestamp;

use super::timeline::{NodeLoad, RackTimeline};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::trial::Attempt;
use crate::model::units::{Limit, Quantity};

/// The data of all the charts of a run.
#[derive(Default)]
pub struct ChartData {
    /// Bus bandwidth by message size, for each NCCL stage.
    pub curves: Vec<Graph>,
    /// The heat map of pairs: by pair, and then by a heading that names the stage and the rail.
    pub pairs: PairTable,
    /// For each storage stage, a heading and each node's rate.
    pub storage: Vec<(String, Vec<(Name, ChartValue)>)>,
    /// For each soak, the temperature of each node's hottest GPU by the minute.
    pub temperatures: Vec<Graph>,
    /// For each soak, the draw of all of each node's GPUs by the minute.
    pub draws: Vec<Graph>,
    /// For each steady soak, each rack's power and temperatures on one time axis.
    pub timelines: Vec<RackTimeline>,
    /// The matrices of every stage of copies.
    pub matrices: Vec<RateMatrix>,
}

/// The rates of one run's copies: one row for those with the host, or else a row for each GPU.
pub struct RateMatrix {
    /// Names the stage, the copies and the unit.
    pub title: String,
    /// The GPU of each column.
    pub gpus: Vec<GpuLabel>,
    /// A cell is None if it has no figure.
    pub rows: Vec<Vec<Option<ChartValue>>>,
}

#[derive(Clone)]
pub struct GpuLabel {
    pub host: String,
    pub number: usize,
}

/// Values by pair of nodes, and then by column heading.
pub type PairTable = IndexMap<String, IndexMap<String, ChartValue>>;

/// One line chart.
pub struct Graph {
    pub stage: Name,
    pub series: Vec<Series>,
    /// The distinct limits, to draw as level lines.
    pub limits: Vec<f64>,
}

/// One attempt's line in a chart.
pub struct Series {
    pub nodes: Vec<Name>,
    /// Each point's x and y.
    pub points: Vec<(f64, f64)>,
    pub misses_its_limit: bool,
}

/// One measured value in a chart, with its limit.
#[derive(Clone, Copy)]
pub struct ChartValue {
    pub value: f64,
    /// The first bound of the limit, if there is a limit.
    pub limit: Option<f64>,
    pub misses_its_limit: bool,
}

impl ChartValue {
    pub(super) fn new<Q: Quantity>(value: Q, limit: Option<&Limit<Q>>) -> Self {
        let first_bound = limit.and_then(|limit| limit.bounds().first());
        Self {
            value: value.value(),
            limit: first_bound.map(|(_, bound)| bound.value()),
            misses_its_limit: limit.is_some_and(|limit| !limit.allows(value)),
        }
    }
}

impl Graph {
    fn new(stage: &Name) -> Self {
        Self {
            stage: stage.clone(),
            series: Vec::new(),
            limits: Vec::new(),
        }
    }

    /// Adds an attempt's line. `judged` is the value of the line that has a limit, if one has.
    pub(super) fn add(
        &mut self,
        attempt: &Attempt,
        points: Vec<(f64, f64)>,
        judged: Option<ChartValue>,
    ) {
        if let Some(limit) = judged.and_then(|value| value.limit)
            && !self.limits.contains(&limit)
        {
            self.limits.push(limit);
        }
        if !points.is_empty() {
            self.series.push(Series {
                nodes: attempt.trial.nodes.clone(),
                points,
                misses_its_limit: judged.is_some_and(|value| value.misses_its_limit),
            });
        }
    }
}

/// The charts of one stage, for its workload to fill.
pub(super) struct StageCharts {
    pub stage: Name,
    /// When the stage's first attempt started.
    pub started: Timestamp,
    pub curves: Graph,
    pub temperatures: Graph,
    pub draws: Graph,
    /// Each attempt of a steady soak, for its rack's timeline.
    pub loads: Vec<NodeLoad>,
    /// Each node's rate, and what kind of rate that is.
    pub bars: Vec<(Name, ChartValue)>,
    pub bars_show: &'static str,
    pub pairs: PairTable,
    pub matrices: Vec<RateMatrix>,
}

impl StageCharts {
    pub fn new(stage: &Name, started: Timestamp) -> Self {
        Self {
            stage: stage.clone(),
            started,
            curves: Graph::new(stage),
            temperatures: Graph::new(stage),
            draws: Graph::new(stage),
            loads: Vec::new(),
            bars: Vec::new(),
            bars_show: "read rate",
            pairs: PairTable::new(),
            matrices: Vec::new(),
        }
    }

    /// Puts a pair's value into the heat map, in the column with this heading.
    pub fn add_pair(&mut self, attempt: &Attempt, heading: String, value: ChartValue) {
        let row = self.pairs.entry(fold(&attempt.trial.nodes)).or_default();
        row.insert(heading, value);
    }
}
