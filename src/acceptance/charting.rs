//! Gathers a run's chart data, by asking each stage's workload to chart its attempts.

use super::figures::{ChartData, Graph, StageCharts};
use super::record::StageRecord;
use super::registry;
use super::timeline::rack_timelines;
use crate::config::playbook::Stage;
use crate::model::name::Name;
use crate::model::trial::Aim;
use crate::run::Run;

impl ChartData {
    /// Adds one stage. `platform_of` gives a node's platform, which decides its limits.
    pub fn add<'p>(
        &mut self,
        run: &Run,
        stage: &Stage,
        record: &StageRecord,
        platform_of: impl Fn(&Name) -> Option<&'p str>,
    ) {
        let attempts = record.attempts;
        let Some(started) = attempts.iter().map(|attempt| attempt.started).min() else {
            return;
        };
        let mut charts = StageCharts::new(&stage.name, started);
        for attempt in attempts
            .iter()
            .filter(|attempt| attempt.trial.aim == Aim::Measure)
        {
            let platform = attempt.trial.nodes.first().and_then(&platform_of);
            if let Some(workload) = registry::workload(stage, platform) {
                workload.chart(&record.whole(attempt), &mut charts);
            }
        }
        let timelines = rack_timelines(run, &stage.name, record, started, &charts.loads);
        self.timelines.extend(timelines);
        for (pair, columns) in charts.pairs {
            self.pairs.entry(pair).or_default().extend(columns);
        }
        if !charts.bars.is_empty() {
            let heading = format!("{}: {}", charts.stage, charts.bars_show);
            self.storage.push((heading, charts.bars));
        }
        self.matrices.extend(charts.matrices);
        push_unless_empty(&mut self.curves, charts.curves);
        push_unless_empty(&mut self.temperatures, charts.temperatures);
        push_unless_empty(&mut self.draws, charts.draws);
    }
}

fn push_unless_empty(graphs: &mut Vec<Graph>, graph: Graph) {
    if !graph.series.is_empty() {
        graphs.push(graph);
    }
}
