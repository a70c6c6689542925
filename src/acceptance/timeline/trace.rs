//! One quantity of one device over time, with its gaps.

/// A time in minutes, and the value that was read then.
pub type Point = (f64, f64);

/// The unbroken stretches of some readings, in order. Each has at least one point.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace(Vec<Vec<Point>>);

impl Trace {
    /// Breaks the readings wherever one has no value, or comes more than `longest_step` after the
    /// one before it. A clock that has been set back breaks them too.
    pub fn new(readings: impl IntoIterator<Item = (f64, Option<f64>)>, longest_step: f64) -> Self {
        let mut stretches: Vec<Vec<Point>> = Vec::new();
        let mut previous = None;
        for (minute, value) in readings {
            let Some(value) = value.filter(|value| value.is_finite()) else {
                previous = None;
                continue;
            };
            let is_next = |before: f64| (0.0..=longest_step).contains(&(minute - before));
            match stretches.last_mut() {
                Some(stretch) if previous.is_some_and(is_next) => stretch.push((minute, value)),
                _ => stretches.push(vec![(minute, value)]),
            }
            previous = Some(minute);
        }
        Self(stretches)
    }

    /// Keeps only the ends of each stretch, and the highest of every `count` points.
    pub fn thinned(self, count: usize) -> Self {
        let highest = |points: &[Point]| points.iter().copied().max_by(|a, b| a.1.total_cmp(&b.1));
        let thin = |stretch: Vec<Point>| {
            let mut kept = Vec::from_iter(stretch.first().copied());
            kept.extend(stretch.chunks(count.max(1)).filter_map(highest));
            kept.extend(stretch.last());
            kept.dedup();
            kept
        };
        Self(self.0.into_iter().map(thin).collect())
    }

    /// Whether nothing at all was read.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The first and the last minute of each stretch.
    pub fn spans(&self) -> impl Iterator<Item = (f64, f64)> {
        let span = |stretch: &Vec<Point>| Some((stretch.first()?.0, stretch.last()?.0));
        self.0.iter().filter_map(span)
    }

    /// Moves every point to another time. `to` must keep their order.
    pub fn retime(&mut self, to: impl Fn(f64) -> f64) {
        for (minute, _) in self.0.iter_mut().flatten() {
            *minute = to(*minute);
        }
    }

    /// The values within `reach` of `minute`. With none, it is the value on the line between the
    /// readings on either side, unless there is a gap between those.
    pub fn values_near(&self, minute: f64, reach: f64) -> Vec<f64> {
        let mut near = Vec::new();
        for stretch in &self.0 {
            let first = stretch.partition_point(|(at, _)| *at < minute - reach);
            let end = stretch.partition_point(|(at, _)| *at <= minute + reach);
            if first < end {
                near.extend(stretch[first..end].iter().map(|(_, value)| value));
            } else if first > 0 && first < stretch.len() {
                let ((before, from), (after, to)) = (stretch[first - 1], stretch[first]);
                near.push(from + (to - from) * (minute - before) / (after - before));
            }
        }
        near
    }
}
