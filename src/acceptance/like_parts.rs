//! Judges a figure by those of like parts, where nobody has published a limit for it.
//!
//! A stage asks for this with the limit `of_median`, such as `">= 90 %"`. The comparison finds the
//! odd part, but cannot show that all of them are slow, so its findings are always provisional.

use super::measurement::Figure;
use crate::model::finding::{AppliedLimit, Finding, Reference, Status};
use crate::model::statistics::median;
use crate::model::units::{Limit, Percent, Quantity};

/// The name of the limit in a playbook.
pub const OF_MEDIAN: &str = "of_median";

/// A path that carries less than this share of a fast path's rate sets no standard for others.
const LEAST_SHARE_OF_FAST_PATH: f64 = 0.75;

/// The figures of parts that should be alike, such as the GPUs of one cohort. More is better.
pub struct LikeParts<Q> {
    /// None if there is nothing to compare a part with.
    median: Option<Q>,
    count: usize,
}

/// The limits of one figure. Either is enough to judge it by, and it must meet both if it has both.
pub struct Limits<'a, Q> {
    pub absolute: Option<&'a Limit<Q>>,
    pub of_median: Option<&'a Limit<Percent>>,
    /// Where `absolute` comes from.
    pub source: Option<String>,
}

impl<Q: Quantity> LikeParts<Q> {
    /// For a figure that has nothing to be compared with.
    pub const NONE: Self = Self {
        median: None,
        count: 0,
    };

    /// `figures` has one for each part that was measured, including the part to be judged.
    pub fn new(figures: impl IntoIterator<Item = Q>) -> Self {
        // A part that did no work would only pull the median down, and so excuse a slow one.
        let values = figures.into_iter().map(Quantity::value);
        let usable: Vec<f64> = values
            .filter(|value| value.is_finite() && *value > 0.0)
            .collect();
        let count = usable.len();
        let median = if count > 1 { median(usable) } else { None };
        Self {
            median: median.map(Q::new),
            count,
        }
    }

    /// As [`Self::new`], for the rates of paths between two parts, such as two nodes' rails.
    ///
    /// A slow part spoils every path that it is on, so a third of the parts can spoil most paths,
    /// and their median. No path is faster than its hardware, so the fast ones show which are sound.
    pub fn of_paths(rates: impl IntoIterator<Item = Q>) -> Self {
        let rates: Vec<Q> = rates.into_iter().collect();
        let mut values: Vec<f64> = rates.iter().map(|rate| rate.value()).collect();
        values.retain(|value| value.is_finite());
        values.sort_by(f64::total_cmp);
        // The 90th percentile, so that one wild figure among many cannot fail the rest.
        let fast = values.get(values.len() * 9 / 10).copied().unwrap_or(0.0);
        values.retain(|value| *value >= fast * LEAST_SHARE_OF_FAST_PATH);
        let median_of_sound = median(values).map(Q::new);
        let all = Self::new(rates);
        Self {
            median: all.median.and(median_of_sound),
            ..all
        }
    }

    /// Whether a value misses either of its limits.
    pub fn misses(&self, value: Q, limits: &Limits<'_, Q>) -> bool {
        let is_under_limit = limits.absolute.is_some_and(|limit| !limit.allows(value));
        let is_odd = match (limits.of_median, self.median) {
            (Some(limit), Some(median)) => !limit.allows(share(value, median)),
            _ => false,
        };
        is_under_limit || is_odd
    }

    /// Judges one part's value. With neither limit it is unknown.
    pub fn judge(&self, figure: &Figure<'_>, value: Q, limits: &Limits<'_, Q>) -> Finding {
        let by_limit = figure.judge(value, limits.absolute, limits.source.clone());
        let Some(of_median) = limits.of_median else {
            return by_limit;
        };
        let by_comparison = self.compare(figure, value, of_median);
        // A part that is alone can still be judged by an absolute limit.
        let is_only_odd = by_limit.status == Status::Pass && by_comparison.status == Status::Fail;
        let both = by_limit.limits().iter().cloned();
        let both = Vec::from_iter(both.chain(self.applied(of_median)));
        if limits.absolute.is_none() || is_only_odd {
            return by_comparison.held_to(both);
        }
        by_limit.held_to(self.applied(of_median))
    }

    /// `of_median` as it applies to these parts. None if there is nothing to compare them with.
    pub fn applied(&self, of_median: &Limit<Percent>) -> Option<AppliedLimit> {
        let median = self.median?.value();
        Some(AppliedLimit::relative(of_median, Reference::Median, median))
    }

    fn compare(&self, figure: &Figure<'_>, value: Q, limit: &Limit<Percent>) -> Finding {
        let what = figure.what;
        let finding = match self.median {
            None if value.value() > 0.0 => Finding::unknown(
                format!("{what} was measured, and there is no like part to compare it with"),
                "test it together with more nodes, or give the stage an absolute limit",
            ),
            None => Finding::fail(format!("{what} is zero"), figure.remedy),
            Some(median) => {
                let mut finding = if !limit.allows(share(value, median)) {
                    Finding::fail(format!("{what} is below that of like parts"), figure.remedy)
                } else if !limit.allows(share(median, value)) {
                    Finding::warn(
                        format!("{what} is far above that of most like parts, which may be slow"),
                        "find out why the others are slower, and give the stage an absolute limit",
                    )
                } else {
                    Finding::pass(format!("{what} is near that of like parts"))
                };
                finding.source = Some(format!(
                    "provisional: only a comparison of {} like parts",
                    self.count
                ));
                finding.expected(format!("{limit} of the median, which is {median}"))
            }
        };
        finding
            .measured(figure.metric, value)
            .with_check(figure.check)
    }
}

fn share<Q: Quantity>(value: Q, median: Q) -> Percent {
    Percent(value.value() / median.value() * 100.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::check::CheckId;
    use crate::model::units::GBps;

    /// The status of each of the values, beside the others.
    fn statuses(values: &[f64], absolute: Option<&str>, of_median: Option<&str>) -> Vec<Status> {
        let figure = Figure {
            check: CheckId::acceptance("test.rate"),
            metric: "rate",
            what: "the rate",
            remedy: "look",
        };
        let absolute = absolute.map(|text| text.parse().unwrap());
        let of_median = of_median.map(|text| text.parse().unwrap());
        let limits = Limits {
            absolute: absolute.as_ref(),
            of_median: of_median.as_ref(),
            source: None,
        };
        let parts = LikeParts::new(values.iter().copied().map(GBps));
        let judge = |value: &f64| parts.judge(&figure, GBps(*value), &limits).status;
        values.iter().map(judge).collect()
    }

    #[test]
    fn the_odd_part_fails_even_if_half_are_odd() {
        use Status::{Fail, Pass};
        let share = Some(">= 90 %");
        assert_eq!(statuses(&[100.0, 80.0], None, share), [Pass, Fail]);
        assert_eq!(
            statuses(&[50.0, 99.0, 50.0, 100.0], None, share),
            [Fail, Pass, Fail, Pass]
        );
        assert_eq!(
            statuses(&[100.0, 80.0], Some(">= 10 GB/s"), share),
            [Pass, Fail]
        );
    }

    #[test]
    fn a_sound_part_among_slow_ones_gives_a_warning() {
        use Status::{Pass, Warn};
        let rates = [70.0, 71.0, 70.0, 100.0];
        assert_eq!(
            statuses(&rates, None, Some(">= 90 %")),
            [Pass, Pass, Pass, Warn]
        );
    }

    #[test]
    fn parts_that_are_alike_do_not_excuse_each_other() {
        use Status::Fail;
        let share = Some(">= 90 %");
        assert_eq!(statuses(&[5.0, 5.0], Some(">= 10 GB/s"), share), [Fail; 2]);
        assert_eq!(statuses(&[0.0, 0.0], None, share), [Fail; 2]);
    }

    #[test]
    fn most_paths_being_slow_does_not_excuse_them() {
        let median = |rates: &[f64]| LikeParts::of_paths(rates.iter().copied().map(GBps)).median;
        assert_eq!(median(&[140.0, 380.0, 141.0]), Some(GBps(380.0)));
        assert_eq!(median(&[370.0, 380.0, 390.0]), Some(GBps(380.0)));
        assert_eq!(median(&[380.0, 0.0]), None);
        let with_wild_one = [[380.0; 11].as_slice(), &[38000.0]].concat();
        assert_eq!(median(&with_wild_one), Some(GBps(380.0)));
    }

    #[test]
    fn a_part_with_nothing_to_be_judged_by_is_unknown() {
        use Status::{Pass, Unknown};
        let share = Some(">= 90 %");
        assert_eq!(statuses(&[100.0], None, share), [Unknown]);
        assert_eq!(statuses(&[100.0, 100.0], None, None), [Unknown; 2]);
        assert_eq!(statuses(&[100.0], Some(">= 10 GB/s"), share), [Pass]);
    }
}
