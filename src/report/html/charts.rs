//! Where the lines, bars and cells of the charts go. The template draws them.

use indexmap::IndexSet;
use serde_json::{Value, json};

use crate::acceptance::figures::{Figure, Figures, Graph, Series};
use crate::model::finding::Status;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::count;
use crate::report::summary::Entry;

/// The plot's edges, within a picture of 440 by 220.
const ACROSS: (f64, f64) = (46.0, 428.0);
const UP: (f64, f64) = (184.0, 12.0);
/// A graph draws every series that misses its limit, and this many of the others.
const MOST_LINES: usize = 80;

pub fn all(figures: &Figures, open: &[Entry]) -> Value {
    let lines = |graph, what, is_by_size| lines(graph, what, is_by_size, open);
    let by_size = |graph| lines(graph, "bus bandwidth, GB/s", true);
    let soaks = figures
        .temperatures
        .iter()
        .map(|graph| lines(graph, "hottest GPU, °C", false));
    json!({
        "curves": figures.curves.iter().map(by_size).collect::<Value>(),
        "pairs": (!figures.pairs.is_empty()).then(|| heat_map(figures)),
        "storage": figures.storage.iter().map(|(stage, all)| bars(stage, all)).collect::<Value>(),
        "soaks": soaks.chain(figures.draws.iter().map(|graph| lines(graph, "GPU power of a node, kW", false))).collect::<Value>(),
    })
}

struct Axis {
    low: f64,
    high: f64,
    step: f64,
    edges: (f64, f64),
}

impl Axis {
    /// With about five round steps.
    fn new(values: impl Iterator<Item = f64> + Clone, edges: (f64, f64)) -> Self {
        let high = values
            .filter(|value| value.is_finite())
            .fold(0.001, f64::max);
        let unit = 10_f64.powf((high / 6.0).log10().floor());
        let step = [1.0, 2.0, 5.0]
            .into_iter()
            .map(|times| times * unit)
            .find(|step| high / step <= 6.0)
            .unwrap_or(10.0 * unit);
        Self {
            low: 0.0,
            high: (high / step).ceil() * step,
            step,
            edges,
        }
    }

    /// Of powers of two.
    fn of_sizes(powers: impl Iterator<Item = f64> + Clone) -> Self {
        let (low, high) = (
            powers.clone().fold(64.0, f64::min).floor(),
            powers.fold(0.0, f64::max).ceil(),
        );
        let low = low.min(high - 1.0);
        Self {
            low,
            high,
            step: ((high - low) / 6.0).ceil(),
            edges: ACROSS,
        }
    }

    fn place(&self, value: f64) -> f64 {
        let share = ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0);
        ((self.edges.0 + share * (self.edges.1 - self.edges.0)) * 10.0).round() / 10.0
    }

    fn ticks(&self, label: fn(f64) -> String) -> Value {
        let values = (0..10)
            .map(|steps| self.high - f64::from(steps) * self.step)
            .filter(|value| *value > self.low - self.step / 100.0);
        values
            .map(|value| json!({"at": self.place(value), "label": label(value)}))
            .collect()
    }
}

fn number(value: f64) -> String {
    let scale = if value.abs() < 100.0 { 10.0 } else { 1.0 };
    ((value * scale).round() / scale + 0.0).to_string()
}

fn size(power: f64) -> String {
    let unit = (power / 10.0).floor().clamp(0.0, 4.0);
    format!(
        "{} {}",
        number((power - unit * 10.0).exp2()),
        ["B", "KiB", "MiB", "GiB", "TiB"][unit as usize]
    )
}

fn lines(graph: &Graph, what: &str, is_by_size: bool, open: &[Entry]) -> Value {
    // A soak is mostly judged by figures that are not drawn, such as the margin to a GPU's own limit.
    let failed = || {
        open.iter().filter(|it| {
            it.status == Status::Fail && it.stage.as_deref() == Some(graph.stage.as_str())
        })
    };
    let misses = |series: &Series| {
        series.misses_its_limit
            || (!is_by_size
                && failed().any(|it| series.nodes.iter().any(|node| it.names.contains(node))))
    };
    let along = |x: f64| if is_by_size { x.max(1.0).log2() } else { x };
    let points = || graph.series.iter().flat_map(|series| &series.points);
    let xs = points().map(|(x, _)| along(*x));
    let across = if is_by_size {
        Axis::of_sizes(xs)
    } else {
        Axis::new(xs, ACROSS)
    };
    let up = Axis::new(
        points()
            .map(|(_, y)| *y)
            .chain(graph.limits.iter().copied()),
        UP,
    );
    let (missing, sound): (Vec<_>, Vec<_>) = graph.series.iter().partition(|series| misses(series));
    let drawn = sound.iter().step_by(sound.len().div_ceil(MOST_LINES).max(1)).chain(&missing).map(|series| {
        let points: Vec<(f64, f64)> =
            series.points.iter().map(|(x, y)| (across.place(along(*x)), up.place(*y))).collect();
        let path = points.iter().map(|(x, y)| format!("{x},{y}")).collect::<Vec<_>>().join(" ");
        json!({"name": fold(&series.nodes), "points": path, "end": points.last(), "misses": misses(series)})
    });
    json!({
        "title": format!("{}: {what}", graph.stage),
        "along": if is_by_size { "message size" } else { "minutes" },
        "x": across.ticks(if is_by_size { size } else { number }),
        "y": up.ticks(number),
        "limits": graph.limits.iter().map(|limit| json!({"at": up.place(*limit), "label": number(*limit)})).collect::<Value>(),
        "lines": drawn.collect::<Value>(),
        "count": count(graph.series.len(), "measurement"),
        "missing": missing.iter().map(|series| fold(&series.nodes)).collect::<IndexSet<_>>(),
    })
}

/// A cell's shade says how far it is below the best of its column.
fn heat_map(figures: &Figures) -> Value {
    let columns: IndexSet<&String> = figures.pairs.values().flat_map(|row| row.keys()).collect();
    let best = |column: &&String| {
        figures
            .pairs
            .values()
            .filter_map(|row| row.get(*column))
            .map(|it| it.value)
            .fold(0.0, f64::max)
    };
    let best: Vec<f64> = columns.iter().map(best).collect();
    let cell = |figure: &Figure, best: f64| {
        let shade = [0.98, 0.95, 0.9, 0.75]
            .iter()
            .filter(|share| figure.value < best * **share)
            .count();
        json!({"value": number(figure.value), "shade": shade, "misses": figure.misses_its_limit})
    };
    let rows = figures
        .pairs
        .iter()
        .collect::<std::collections::BTreeMap<_, _>>()
        .into_iter()
        .map(|(pair, row)| {
            let cells = columns
                .iter()
                .zip(&best)
                .map(|(column, best)| json!(row.get(*column).map(|figure| cell(figure, *best))));
            json!({"pair": pair, "cells": cells.collect::<Value>()})
        });
    json!({"columns": columns, "rows": rows.collect::<Value>()})
}

fn bars(stage: &Name, all: &[(Name, Figure)]) -> Value {
    let axis = Axis::new(
        all.iter()
            .flat_map(|(_, figure)| [figure.value, figure.limit.unwrap_or(0.0)]),
        (0.0, 100.0),
    );
    let bar = |(node, figure): &(Name, Figure)| {
        let limit = figure.limit.map(|limit| axis.place(limit));
        json!({"node": node, "value": number(figure.value), "width": axis.place(figure.value), "limit": limit, "misses": figure.misses_its_limit})
    };
    let limits: IndexSet<String> = all
        .iter()
        .filter_map(|(_, figure)| figure.limit.map(number))
        .collect();
    json!({"title": format!("{stage}: read rate, GB/s"), "limits": limits, "bars": all.iter().map(bar).collect::<Value>()})
}
