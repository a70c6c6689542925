//! Finds the measurements that meet their limit, but are well below those of similar nodes.

use super::measurement::Measurement;
use crate::model::finding::Finding;
use crate::model::statistics::median;

/// With fewer measurements than this, their median means little.
pub const FEWEST_PEERS: usize = 3;
/// An outlier is below this share of the median.
const OUTLIER_SHARE: f64 = 0.95;
/// An outlier is also more than this many standard deviations below the median.
const OUTLIER_DEVIATIONS: f64 = 3.0;
/// Turns a median absolute deviation into the standard deviation of a normal distribution.
const DEVIATION_SCALE: f64 = 1.4826;

/// A sound measurement, with the key by which the caller knows it.
struct Candidate<'a, K> {
    key: K,
    measurement: &'a Measurement,
    figure: f64,
}

/// A warning, with its measurement's key, for each figure that is well below the median.
pub fn outliers<'a, K>(
    measurements: impl IntoIterator<Item = (K, &'a Measurement)>,
) -> Vec<(K, Finding)> {
    let mut candidates = Vec::new();
    for (key, measurement) in measurements {
        if let Some(figure) = measurement.figure
            && measurement.is_sound()
        {
            candidates.push(Candidate {
                key,
                measurement,
                figure,
            });
        }
    }
    if candidates.len() < FEWEST_PEERS {
        return Vec::new();
    }
    let Some(usual) = median(candidates.iter().map(|candidate| candidate.figure)) else {
        return Vec::new();
    };
    let deviations = candidates
        .iter()
        .map(|candidate| (candidate.figure - usual).abs());
    let scatter = median(deviations).unwrap_or(0.0) * DEVIATION_SCALE;

    let mut warnings = Vec::new();
    for Candidate {
        key,
        measurement,
        figure,
    } in candidates
    {
        let is_low =
            figure < usual * OUTLIER_SHARE && usual - figure > OUTLIER_DEVIATIONS * scatter;
        if is_low && let Some(warning) = warning(measurement, figure, usual) {
            warnings.push((key, warning));
        }
    }
    warnings
}

/// The warning for a low figure, made from the finding that reports the figure.
fn warning(measurement: &Measurement, figure: f64, usual: f64) -> Option<Finding> {
    let own = measurement
        .findings
        .iter()
        .find(|finding| finding.main_value() == Some(figure))?;
    let unit = own.metrics[0].unit;
    let warning = Finding::warn(
        "it is slower than similar nodes",
        "look at it now, or watch it under production load",
    );
    Some(Finding {
        check: own.check,
        subject: own.subject.clone(),
        parts: own.parts.clone(),
        observed: own.observed.clone(),
        attempt: own.attempt,
        ..warning.expected(format!("near the median, {usual:.1} {unit}"))
    })
}
