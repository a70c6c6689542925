//! Draws a node's temperature and power over its soak.

use super::history::longest_span;
use super::settings::Soak;
use crate::acceptance::figures::{ChartValue, StageCharts};
use crate::acceptance::timeline::{NodeLoad, Trace};
use crate::facts::tools::samples::{self, GpuSample};
use crate::model::trial::Attempt;
use crate::model::units::Celsius;

/// A soak of any length is drawn with at most this many points for each attempt.
const MOST_POINTS: usize = 120;

/// Adds one attempt's lines.
///
/// Each point stands for several moments. It keeps their highest temperature and their lowest draw,
/// so that thinning hides no trouble. A pulsed soak keeps their highest draw too.
pub fn add(attempt: &Attempt, soak: &Soak, charts: &mut StageCharts) {
    let all = samples::parse(&attempt.judged_output().samples);
    let moments: Vec<&[GpuSample]> = all.chunk_by(|a, b| a.seconds == b.seconds).collect();
    let moments_per_point = moments.len().div_ceil(MOST_POINTS).max(1);
    let start_offset = attempt.started.duration_since(charts.started).as_secs_f64();
    let minute_of =
        |moment: &[GpuSample]| (moment[0].seconds - all[0].seconds + start_offset) / 60.0;

    let mut temperatures = Vec::new();
    let mut draws = Vec::new();
    for span in moments.chunks(moments_per_point) {
        let minute = minute_of(span[0]);
        if let Some(hottest) = span.iter().copied().filter_map(hottest).reduce(f64::max) {
            temperatures.push((minute, hottest));
        }
        if soak.pulses.is_some() {
            let points = span
                .iter()
                .filter_map(|moment| Some((minute_of(moment), kilowatts(moment)?)));
            draws.extend(extremes(points.collect()));
        } else if let Some(lowest) = span.iter().copied().filter_map(kilowatts).reduce(f64::min) {
            draws.push((minute, lowest));
        }
    }
    let peak = temperatures
        .iter()
        .map(|(_, celsius)| *celsius)
        .reduce(f64::max);
    let limit = soak.limits.temperature.as_ref();
    let judged = peak.map(|peak| ChartValue::new(Celsius(peak), limit));
    charts.temperatures.add(attempt, temperatures, judged);
    charts.draws.add(attempt, draws, None);

    // The BMCs are read too seldom to show pulses, so a pulsed soak has no timeline.
    if soak.pulses.is_none() {
        let readings = moments.iter().map(|it| (minute_of(it), hottest(it)));
        let load = node_load(attempt, start_offset / 60.0, readings.collect());
        charts.loads.extend(load);
    }
}

/// An attempt's share of its rack's timeline. `readings` are its hottest GPU's, by the minute.
fn node_load(attempt: &Attempt, began: f64, readings: Vec<(f64, Option<f64>)>) -> Option<NodeLoad> {
    let ended = readings
        .last()
        .map_or(began, |(minute, _)| began.max(*minute));
    // A gap that is shorter than one point could not be seen, and would only take memory.
    let one_point = (ended - began) / MOST_POINTS as f64;
    let longest_step = one_point.max(longest_span(attempt) / 60.0);
    let readings_per_point = readings.len().div_ceil(MOST_POINTS);
    let read = readings
        .into_iter()
        .filter(|(_, celsius)| celsius.is_some());
    Some(NodeLoad {
        node: attempt.trial.nodes.first()?.clone(),
        hottest_gpu: Trace::new(read, longest_step).thinned(readings_per_point),
        began,
        ended,
        end: attempt.judged_output().end.clone(),
    })
}

/// The highest temperature of any GPU at one moment.
fn hottest(gpus: &[GpuSample]) -> Option<f64> {
    gpus.iter().filter_map(|gpu| gpu.celsius).reduce(f64::max)
}

/// The lowest and the highest of some points, from left to right.
fn extremes(mut points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    points.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    if points.len() > 2 {
        points.drain(1..points.len() - 1);
    }
    points.sort_by(|(a, _), (b, _)| a.total_cmp(b));
    points
}

/// The draw of all GPUs at one moment, if each gave its own.
fn kilowatts(gpus: &[GpuSample]) -> Option<f64> {
    gpus.iter().map(|gpu| Some(gpu.watts? / 1e3)).sum()
}
