//! Compares a node's GPUs with each other under load, by their rates of work and their clocks.
//!
//! This needs no limit and no other node. It finds a GPU that is capped or throttled for a reason
//! that nvidia-smi does not count as a slowdown.

use super::history::SoakHistory;
use super::settings::{SLOWDOWN, WORK};
use crate::model::finding::Finding;
use crate::model::statistics::median;
use crate::model::units::{Gflops, Percent};

/// A GPU whose utilisation is below this is idle.
pub const BUSY: Percent = Percent(50.0);

/// A spell is this share of a GPU's readings, and at least this many of them. Its median is
/// therefore not moved by one odd reading, such as the first, which includes the start.
const SPELLS_IN_A_RUN: usize = 10;
const FEWEST_IN_A_SPELL: usize = 3;

/// How far below the others a GPU may be, as shares of their figures.
struct Tolerance {
    share_of_median: f64,
    /// This finds the slow GPUs even when they are most of the node.
    share_of_best: f64,
}

/// The GPUs in a capture of a healthy A100 node are within 2 % of each other.
const RATE_TOLERANCE: Tolerance = Tolerance {
    share_of_median: 0.9,
    share_of_best: 0.8,
};
/// At its power limit, each GPU settles on a clock of its own, so clocks are given more room.
const CLOCK_TOLERANCE: Tolerance = Tolerance {
    share_of_median: 0.85,
    share_of_best: 0.75,
};

/// The lowest level at which some readings stayed for a spell. With too few, it is the last one.
pub fn sustained_low(readings: &[f64]) -> Option<f64> {
    let spell = FEWEST_IN_A_SPELL.max(readings.len() / SPELLS_IN_A_RUN);
    let spells = readings.rchunks_exact(spell);
    let levels = spells.filter_map(|spell| median(spell.iter().copied()));
    levels.reduce(f64::min).or(readings.last().copied())
}

/// A warning for each GPU whose rate of work, in Gflop/s, is well below the others'.
pub fn slow_workers(rates: &[(usize, f64)]) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for (gpu, rate, usual) in odd_ones_out(rates, &RATE_TOLERANCE) {
        let warning = Finding::warn(
            "the GPU works more slowly than the others in its node",
            "check its clocks, its power limit and its cooling",
        )
        .on_gpu(gpu)
        .expected(format!("near {}", Gflops(usual)))
        .measured("rate", Gflops(rate));
        warnings.push(warning.with_check(WORK));
    }
    warnings
}

/// A warning for each GPU whose clock, while it was busy, stayed well below the others'.
pub fn slow_clocks(history: &SoakHistory<'_>) -> Vec<Finding> {
    let mut clocks = Vec::new();
    for gpu in history.gpus() {
        let samples = history.samples(gpu).map(|timed| &timed.sample);
        let busy = samples.filter(|sample| sample.utilisation.is_none_or(|used| used >= BUSY.0));
        let readings: Vec<f64> = busy.filter_map(|sample| sample.megahertz).collect();
        if readings.len() >= FEWEST_IN_A_SPELL {
            clocks.extend(sustained_low(&readings).map(|clock| (gpu, clock)));
        }
    }
    let mut warnings = Vec::new();
    for (gpu, clock, usual) in odd_ones_out(&clocks, &CLOCK_TOLERANCE) {
        let warning = Finding::warn(
            "under load, the GPU's clock is lower than those of the others in its node",
            "check its power limit and its cooling, and undo any lock with `nvidia-smi -rgc`",
        )
        .on_gpu(gpu)
        .expected(format!("near {usual} MHz"))
        .observed(format!("{clock} MHz"));
        warnings.push(warning.with_check(SLOWDOWN));
    }
    warnings
}

/// Each GPU that is too far below the others, with its figure and the one that it should be near.
fn odd_ones_out(figures: &[(usize, f64)], tolerance: &Tolerance) -> Vec<(usize, f64, f64)> {
    let values = figures.iter().map(|(_, figure)| *figure);
    let usual = median(values.clone()).unwrap_or(0.0);
    let best = values.fold(0.0, f64::max);
    let mut odd = Vec::new();
    for &(gpu, figure) in figures {
        if figure < usual * tolerance.share_of_median {
            odd.push((gpu, figure, usual));
        } else if figure < best * tolerance.share_of_best {
            odd.push((gpu, figure, best));
        }
    }
    odd
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_spell_counts_and_a_single_reading_does_not() {
        let mut readings = [100.0; 50];
        readings[0] = 40.0;
        readings[20] = 10.0;
        assert_eq!(sustained_low(&readings), Some(100.0));
        readings[30..38].fill(60.0);
        assert_eq!(sustained_low(&readings), Some(60.0));
        assert_eq!(sustained_low(&[40.0, 100.0]), Some(100.0));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn exactly_the_slow_gpus_are_named(
            healthy in 96.0..104.0,
            others in prop::collection::vec((96.0..104.0, any::<bool>()), 1..8),
        ) {
            let mut rates = vec![(0, healthy)];
            let mut slow = Vec::new();
            for (gpu, (rate, is_slow)) in (1..).zip(others) {
                rates.push((gpu, if is_slow { rate * 0.7 } else { rate }));
                if is_slow {
                    slow.push(gpu);
                }
            }
            let odd = odd_ones_out(&rates, &RATE_TOLERANCE);
            prop_assert_eq!(odd.iter().map(|(gpu, ..)| *gpu).collect::<Vec<_>>(), slow);
        }
    }
}
