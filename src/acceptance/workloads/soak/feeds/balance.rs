//! Judges whether the three phases of each inlet carry about the same current under load.

use super::meter::{Meter, MeteredCircuit};
use crate::model::finding::{AppliedLimit, Finding};
use crate::model::location::{Location, Part};
use crate::model::statistics::median;
use crate::model::units::{Amps, Percent};

/// Where the site sets no limit, a greater imbalance gets a warning.
const USUAL_LIMIT: Percent = Percent(20.0);
/// Below this share of an inlet's rating, one supply more on a phase would be a large imbalance.
const LEAST_SHARE_OF_RATING: f64 = 0.1;
/// The same for an inlet that gives no rating. An idle shelf carries about half of this.
const LEAST_AMPS: f64 = 5.0;
/// The readings that are judged carry at least this share of the inlet's highest total.
const NEAR_THE_PEAK: f64 = 0.9;

const REMEDY: &str = "move cords from the most loaded phase to the least loaded";

/// A finding for each three-phase inlet of the meter that carried enough load to be judged.
pub fn judge(meter: &Meter<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for inlet in meter.inlets() {
        let Some(imbalance) = imbalance_under_load(inlet) else {
            continue;
        };
        let message = "the phases are out of balance under load";
        let limit = meter.device.facility.phase_imbalance.as_ref();
        let finding = match limit {
            Some(limit) if limit.exceeded_by(imbalance) => Finding::fail(message, REMEDY),
            None if imbalance > USUAL_LIMIT => Finding::warn(message, REMEDY),
            _ => Finding::pass("the phases are balanced under load"),
        };
        let peaks = inlet.peaks().into_iter().map(|amps| format!("{amps:.1}"));
        let peaks = Vec::from_iter(peaks).join(", ");
        let name = &meter.device.name;
        let part = Part::from(Location::of_part(&inlet.label, None, None));
        findings.push(
            finding
                .subject(format!("{name} {}", inlet.label))
                .at_part_of(name, part)
                .expected(limit.map_or(format!("<= {USUAL_LIMIT}"), ToString::to_string))
                .measured("phase_imbalance", imbalance)
                .held_to(limit.map(|limit| AppliedLimit::absolute(limit, None)))
                .observed(format!("{:.1} % (peaks of {peaks} A)", imbalance.0)),
        );
    }
    findings
}

/// Whether the meter gives the three currents of any inlet.
pub fn has_three_phases(meter: &Meter<'_>) -> bool {
    meter.inlets().any(|inlet| inlet.peaks().len() == 3)
}

/// The median, over the readings near the peak, of the largest departure from the phases' mean.
fn imbalance_under_load(inlet: &MeteredCircuit) -> Option<Percent> {
    let mean = |amps: &[f64]| amps.iter().sum::<f64>() / 3.0;
    let readings = Vec::from_iter(inlet.readings.iter().filter(|amps| amps.len() == 3));
    let highest_mean = readings.iter().map(|amps| mean(amps)).reduce(f64::max)?;
    // The most loaded phase decides, since a load that is all on one phase has a low mean.
    let highest_phase = inlet.peaks().into_iter().reduce(f64::max)?;
    let least = |rating: Amps| rating.0 * LEAST_SHARE_OF_RATING;
    if highest_phase < inlet.rating.map_or(LEAST_AMPS, least) {
        return None;
    }
    let mut departures = Vec::new();
    for amps in readings {
        let mean = mean(amps);
        if mean >= highest_mean * NEAR_THE_PEAK {
            let each = amps.iter().map(|phase| 100.0 * (phase - mean).abs() / mean);
            departures.extend(each.reduce(f64::max));
        }
    }
    median(departures).map(Percent)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::facts::bmc::CircuitKind;

    fn imbalance(rating: Option<f64>, readings: &[&[f64]]) -> Option<f64> {
        let inlet = MeteredCircuit {
            kind: CircuitKind::Inlet,
            label: "inlet AC1".into(),
            rating: rating.map(Amps),
            readings: readings.iter().map(|amps| amps.to_vec()).collect(),
        };
        imbalance_under_load(&inlet).map(|share| (share.0 * 10.0).round() / 10.0)
    }

    #[test]
    fn only_three_loaded_phases_have_an_imbalance() {
        // DMTF's PDU, and an idle Delta shelf.
        assert_eq!(imbalance(Some(40.0), &[&[8.02, 8.66, 6.91]]), Some(12.1));
        assert_eq!(imbalance(None, &[&[2.52, 1.84, 2.55]]), None);
        assert_eq!(imbalance(Some(32.0), &[&[20.0]]), None);
        assert_eq!(imbalance(Some(32.0), &[&[9.0, 0.0, 0.0]]), Some(200.0));
        let warming_up: &[&[f64]] = &[&[9.0, 2.0, 1.0], &[20.0, 20.0, 20.0]];
        assert_eq!(imbalance(Some(32.0), warming_up), Some(0.0));
    }
}
