//! Works out where the lines of each rack's timeline go. `timelines.html` draws them.

use std::fmt::Write;

use serde::Serialize;

use super::axis::{Axis, Span, Tick, format_number};
use crate::acceptance::timeline::{RackTimeline, Signal, TimelineLine};

/// The edges of the plots, within the picture in `timelines.html`. In SVG, y grows downwards.
const X_SPAN: Span = Span {
    start: 46.0,
    end: 428.0,
};
const FIRST_TOP: f64 = 26.0;
const POWER_HEIGHT: f64 = 84.0;
const TEMPERATURE_HEIGHT: f64 = 140.0;
/// The room between two plots, which holds the second one's title.
const PLOT_GAP: f64 = 28.0;

/// One rack's plots, one below the other on one time axis.
#[derive(Serialize)]
pub struct TimelineFigure {
    title: String,
    plots: Vec<Plot>,
    /// Where the last plot ends.
    bottom: f64,
    x_ticks: Vec<Tick>,
    events: Vec<Event>,
    is_stretched: bool,
}

#[derive(Serialize)]
struct Plot {
    title: &'static str,
    top: f64,
    y_ticks: Vec<Tick>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    /// The CSS class that gives its colour and its dashes.
    class: &'static str,
    name: &'static str,
    /// Its lowest and highest values, with their unit.
    range: String,
    source: String,
    /// The `d` attribute of an SVG path.
    path: String,
}

/// A vertical line across the plots.
#[derive(Serialize)]
struct Event {
    x: f64,
    minute: String,
    text: String,
}

impl TimelineFigure {
    /// Lays out a timeline. A plot that would have no line is left out.
    pub fn of(timeline: &RackTimeline) -> Self {
        let x_axis = Axis::of_minutes(timeline.minutes, X_SPAN);
        let lines = timeline.lines.iter();
        let (power, temperatures): (Vec<_>, Vec<_>) =
            lines.partition(|line| line.signal == Signal::Power);

        let mut plots = Vec::new();
        let mut top = FIRST_TOP;
        for (title, unit, height, lines) in [
            ("Power, kW", "kW", POWER_HEIGHT, power),
            ("Temperature, °C", "°C", TEMPERATURE_HEIGHT, temperatures),
        ] {
            if lines.is_empty() {
                continue;
            }
            let values: Vec<f64> = lines.iter().flat_map(|line| values_of(line)).collect();
            let span = Span {
                start: top + height,
                end: top,
            };
            let y_axis = Axis::from_zero(&values, span);
            let laid_out = |line| Line::of(line, unit, &x_axis, &y_axis);
            plots.push(Plot {
                title,
                top,
                y_ticks: y_axis.ticks(),
                lines: lines.into_iter().map(laid_out).collect(),
            });
            top += height + PLOT_GAP;
        }

        let event = |(minute, text): &(f64, String)| Event {
            x: x_axis.position(*minute),
            minute: format_number(*minute),
            text: text.clone(),
        };
        Self {
            title: format!("{}: {}", timeline.stage, timeline.rack),
            plots,
            bottom: top - PLOT_GAP,
            x_ticks: x_axis.ticks(),
            events: timeline.events.iter().map(event).collect(),
            is_stretched: timeline.is_stretched,
        }
    }
}

impl Line {
    fn of(line: &TimelineLine, unit: &str, x_axis: &Axis, y_axis: &Axis) -> Self {
        let (class, name) = match line.signal {
            Signal::Power => ("power", "Power"),
            Signal::HottestGpu => ("gpu", "Hottest GPU"),
            Signal::CoolantReturn => ("return", "Coolant return"),
            Signal::CoolantSupply => ("supply", "Coolant supply"),
            Signal::Inlet => ("inlet", "Warmest inlet"),
        };
        let ends = [f64::min, f64::max].map(|pick| values_of(line).reduce(pick));
        let range = match ends.map(|end| end.map(format_number)) {
            [Some(low), Some(high)] if low == high => format!("{low} {unit}"),
            [Some(low), Some(high)] => format!("{low} to {high} {unit}"),
            _ => "never read together".into(),
        };

        let mut path = String::new();
        let mut is_after_gap = true;
        for (minute, value) in &line.points {
            if let Some(value) = value {
                let (x, y) = (x_axis.position(*minute), y_axis.position(*value));
                // A move is followed by a step of no length, so that a lone point shows as a dot.
                _ = if is_after_gap {
                    write!(path, "M{x},{y}h0")
                } else {
                    write!(path, "L{x},{y}")
                };
            }
            is_after_gap = value.is_none();
        }
        Self {
            class,
            name,
            range,
            source: line.source.clone(),
            path,
        }
    }
}

fn values_of(line: &TimelineLine) -> impl Iterator<Item = f64> {
    line.points.iter().filter_map(|(_, value)| *value)
}
