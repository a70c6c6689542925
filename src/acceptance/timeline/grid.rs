//! The moments at which a rack's lines are drawn, and how several devices make one line.

use super::trace::Trace;

/// A timeline of any length has this many steps.
const STEPS: usize = 144;
/// The least length of a timeline, in minutes, so that one with a single reading has steps too.
const SHORTEST_MINUTES: f64 = 1.0;
/// A pause with no reading at all is cut short if it is longer than the readings together, and
/// than this many minutes. A rerun on the next day would otherwise leave them no room.
const LONGEST_WHOLE_PAUSE: f64 = 30.0;
/// What is left of such a pause, as a share of the time that has readings.
const KEPT_SHARE: f64 = 0.05;

/// A pause that has been cut short.
pub(super) struct Cut {
    /// When it began, and how long it was, in real minutes.
    pub from: f64,
    pub length: f64,
    /// How many of those minutes the axis leaves out.
    left_out: f64,
}

/// Evenly spaced moments that cover some traces.
pub(super) struct Grid {
    start: f64,
    /// The length of the axis, which starts at zero.
    pub minutes: f64,
    pub cuts: Vec<Cut>,
}

impl Grid {
    /// The grid for readings that were taken in these spans of time.
    pub fn covering(mut spans: Vec<(f64, f64)>) -> Self {
        spans.sort_by(|one, other| one.0.total_cmp(&other.0));
        let start = spans.first().map_or(0.0, |first| first.0);
        let mut end = start;
        let mut pauses = Vec::new();
        for (from, to) in spans {
            if from > end {
                pauses.push((end, from - end));
            }
            end = end.max(to);
        }
        let paused: f64 = pauses.iter().map(|(_, length)| length).sum();
        let with_readings = end - start - paused;

        let mut cuts = Vec::new();
        for (from, length) in pauses {
            if length > with_readings.max(LONGEST_WHOLE_PAUSE) {
                let left_out = length - with_readings * KEPT_SHARE;
                cuts.push(Cut {
                    from,
                    length,
                    left_out,
                });
            }
        }
        let mut grid = Self {
            start,
            minutes: 0.0,
            cuts,
        };
        grid.minutes = grid.place(end).max(SHORTEST_MINUTES);
        grid
    }

    /// Where a real minute falls on the axis.
    pub fn place(&self, minute: f64) -> f64 {
        let earlier = self.cuts.iter().filter(|cut| cut.from < minute);
        minute - self.start - earlier.map(|cut| cut.left_out).sum::<f64>()
    }

    /// The highest value of any trace at each moment, so that no peak is lost.
    pub fn highest(&self, traces: &[Trace]) -> Vec<(f64, Option<f64>)> {
        self.line(traces, |near| near.into_iter().flatten().reduce(f64::max))
    }

    /// The sum of the traces' means at each moment. While one of them has a gap, so has the sum,
    /// which would otherwise look like a fall in power.
    pub fn total(&self, traces: &[Trace]) -> Vec<(f64, Option<f64>)> {
        let mean = |values: Vec<f64>| {
            (!values.is_empty()).then(|| values.iter().sum::<f64>() / values.len() as f64)
        };
        self.line(traces, |near| near.into_iter().map(mean).sum())
    }

    /// `combine` is given each trace's values near one moment.
    fn line(
        &self,
        traces: &[Trace],
        combine: impl Fn(Vec<Vec<f64>>) -> Option<f64>,
    ) -> Vec<(f64, Option<f64>)> {
        let mut placed = traces.to_vec();
        for trace in &mut placed {
            trace.retime(|minute| self.place(minute));
        }
        let step = self.minutes / STEPS as f64;
        let mut points = Vec::new();
        for number in 0..=STEPS {
            let minute = number as f64 * step;
            let near = placed.iter().map(|it| it.values_near(minute, step / 2.0));
            points.push((minute, combine(near.collect())));
        }
        points
    }
}
