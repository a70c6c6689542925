//! The axes of the page's charts: their range, their ticks, and where a value falls on them.

use serde::Serialize;

/// An axis is divided into at most this many steps.
const MAX_STEPS: f64 = 6.0;
/// A bound on the number of ticks, which holds even if the values are not finite.
const MAX_TICKS: u8 = 10;
/// The steps that suit a time in minutes, and how many of them an axis may have.
const MINUTE_STEPS: [f64; 11] = [
    0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 240.0, 720.0,
];
const MOST_TIME_STEPS: f64 = 8.0;
/// An axis of time is this much longer than its readings, so that their end is not at its edge.
const TIME_HEADROOM: f64 = 1.02;
/// An axis reaches at least this far, so that it has a length even if every value is zero.
const MIN_RANGE: f64 = 0.001;
/// No message size is larger than two to this power.
const MAX_SIZE_EXPONENT: f64 = 64.0;
/// Each unit is two to the power of ten times the one before it.
const SIZE_UNITS: [&str; 5] = ["B", "KiB", "MiB", "GiB", "TiB"];

/// The coordinates in the picture of an axis's lowest and highest values.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: f64,
    pub end: f64,
}

/// A linear scale from values to coordinates in the picture.
pub struct Axis {
    low: f64,
    high: f64,
    /// The value at the highest tick.
    last_tick: f64,
    /// The difference in value between two ticks.
    step: f64,
    span: Span,
    /// Formats the value at a tick.
    label: fn(f64) -> String,
}

/// A labelled position on an axis.
#[derive(Serialize)]
pub struct Tick {
    at: f64,
    label: String,
}

impl Axis {
    /// An axis from zero to the first round number that covers all the values.
    pub fn from_zero(values: &[f64], span: Span) -> Self {
        let highest = values
            .iter()
            .copied()
            .filter(|value| value.is_finite())
            .fold(MIN_RANGE, f64::max);
        let step = round_step(highest);
        let high = (highest / step).ceil() * step;
        Self {
            low: 0.0,
            high,
            last_tick: high,
            step,
            span,
            label: format_number,
        }
    }

    /// An axis of time from zero, which ends soon after `minutes` and has round ticks.
    pub fn of_minutes(minutes: f64, span: Span) -> Self {
        let mut steps = MINUTE_STEPS.into_iter();
        let step = steps.find(|step| minutes / step < MOST_TIME_STEPS);
        let step = step.unwrap_or_else(|| round_step(minutes));
        let high = minutes.max(MIN_RANGE) * TIME_HEADROOM;
        Self {
            low: 0.0,
            high,
            last_tick: (high / step).floor() * step,
            step,
            span,
            label: format_number,
        }
    }

    /// An axis of message sizes. Its values are the base-2 logarithms of sizes in bytes.
    pub fn of_sizes(exponents: &[f64], span: Span) -> Self {
        let lowest = exponents.iter().copied().fold(MAX_SIZE_EXPONENT, f64::min);
        let highest = exponents.iter().copied().fold(0.0, f64::max);
        let high = highest.ceil();
        // Even a single size gets an axis that is one doubling long.
        let low = lowest.floor().min(high - 1.0);
        Self {
            low,
            high,
            last_tick: high,
            step: ((high - low) / MAX_STEPS).ceil(),
            span,
            label: format_size,
        }
    }

    /// The coordinate of a value, to one decimal place. A value beyond the axis is put at its end.
    pub fn position(&self, value: f64) -> f64 {
        let fraction = ((value - self.low) / (self.high - self.low)).clamp(0.0, 1.0);
        let coordinate = self.span.start + fraction * (self.span.end - self.span.start);
        (coordinate * 10.0).round() / 10.0
    }

    /// The position and the label of one value.
    pub fn tick(&self, value: f64) -> Tick {
        Tick {
            at: self.position(value),
            label: (self.label)(value),
        }
    }

    /// A tick at every step, from the highest value down.
    pub fn ticks(&self) -> Vec<Tick> {
        // The margin keeps a rounding error from dropping the lowest tick.
        let cutoff = self.low - self.step / 100.0;
        let mut ticks = Vec::new();
        for steps in 0..MAX_TICKS {
            let value = self.last_tick - f64::from(steps) * self.step;
            if value > cutoff {
                ticks.push(self.tick(value));
            }
        }
        ticks
    }
}

/// The smallest of 1, 2, 5 and 10 times a power of ten that reaches `highest` in few enough steps.
fn round_step(highest: f64) -> f64 {
    let power_of_ten = 10_f64.powf((highest / MAX_STEPS).log10().floor());
    for factor in [1.0, 2.0, 5.0] {
        let step = factor * power_of_ten;
        if highest / step <= MAX_STEPS {
            return step;
        }
    }
    10.0 * power_of_ten
}

/// Rounds a number for a label: to one decimal place below 100, and otherwise to a whole number.
pub fn format_number(value: f64) -> String {
    let scale = if value.abs() < 100.0 { 10.0 } else { 1.0 };
    let rounded = (value * scale).round() / scale;
    // Adding zero turns -0 into 0.
    (rounded + 0.0).to_string()
}

/// Two to the power of `exponent` bytes, such as `4 MiB` for 22.
fn format_size(exponent: f64) -> String {
    let last_unit = (SIZE_UNITS.len() - 1) as f64;
    let unit = (exponent / 10.0).floor().clamp(0.0, last_unit);
    let amount = (exponent - unit * 10.0).exp2();
    format!("{} {}", format_number(amount), SIZE_UNITS[unit as usize])
}
