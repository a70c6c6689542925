//! What one PDU or power shelf measured during a soak.

use crate::acceptance::watch::WatchScope;
use crate::checks::{Observed, has_dead_circuit};
use crate::config::device::Device;
use crate::facts::bmc::{BmcFacts, CircuitKind};
use crate::model::name::Role;
use crate::model::trial::{BmcSample, BmcWatch};
use crate::model::units::{Amps, Watts};
use crate::run::Run;

/// A meter that missed more than this share of its readings may have missed the peak.
const MOST_MISSED: f64 = 0.1;

/// A PDU or a shelf, with its readings from the times that are judged.
pub struct Meter<'a> {
    pub device: &'a Device,
    /// The circuits whose current it gives.
    pub circuits: Vec<MeteredCircuit>,
    /// What a shelf's working supplies can give, at the worst moment that was kept.
    pub capacity: Option<Watts>,
    /// The most power that went through it.
    pub peak_draw: Option<Watts>,
    /// The least power that went through it, at any time of the stage.
    pub idle_draw: Option<Watts>,
    /// The sum of its inlets' currents at their least, at any time of the stage.
    pub idle_amps: Option<f64>,
    /// Whether a phase was dead or a breaker had tripped, at any time of the stage.
    pub had_dead_circuit: bool,
    /// Whether nearly all of those readings gave every figure.
    pub was_read_throughout: bool,
}

/// One circuit's currents.
pub struct MeteredCircuit {
    pub kind: CircuitKind,
    /// Such as `inlet AC1`.
    pub label: String,
    pub rating: Option<Amps>,
    /// For each reading, the amps in each phase.
    pub readings: Vec<Vec<f64>>,
}

impl<'a> Meter<'a> {
    /// Gathers the samples of a watch that `is_judged`.
    pub fn new(
        run: &Run,
        device: &'a Device,
        watch: &BmcWatch,
        is_judged: impl Fn(&BmcSample) -> bool,
    ) -> Self {
        let samples = Vec::from_iter(watch.samples.iter().filter(|it| is_judged(it)));
        let draws = samples.iter().filter_map(|sample| sample.draw_watts);
        let all_draws = watch.samples.iter().filter_map(|it| it.draw_watts);
        let mut meter = Self {
            device,
            circuits: Vec::new(),
            capacity: None,
            peak_draw: draws.reduce(f64::max).map(Watts),
            idle_draw: all_draws.reduce(f64::min).map(Watts),
            idle_amps: None,
            had_dead_circuit: false,
            was_read_throughout: false,
        };
        let mut has_listed_all = false;
        for evidence in &watch.kept {
            let subject = WatchScope::Environment.subject(run, device);
            if let Ok(bmc) = Observed::new(subject, Some(evidence), None).bmc() {
                meter.note_ratings(bmc, &samples);
                let unit = bmc.power_unit();
                meter.had_dead_circuit |= unit.is_some_and(has_dead_circuit);
                has_listed_all |=
                    unit.is_none_or(|it| it.mains.whole().and(it.branches.whole()).is_ok());
            }
        }
        let inlet_totals = watch.samples.iter().filter_map(|it| meter.inlet_total(it));
        meter.idle_amps = inlet_totals.reduce(f64::min);
        let missed = samples.iter().filter(|it| !meter.is_complete(it)).count();
        let has_enough = !samples.is_empty() && missed as f64 <= MOST_MISSED * samples.len() as f64;
        meter.was_read_throughout = has_listed_all && has_enough;
        meter
    }

    /// Takes the circuits and the capacity from a whole reading. Samples hold only what changes.
    fn note_ratings(&mut self, bmc: &BmcFacts, samples: &[&BmcSample]) {
        for (kind, circuit) in bmc.power_unit().iter().flat_map(|unit| unit.circuits()) {
            let label = kind.label(circuit);
            let has_meter = !circuit.currents().is_ok_and(|amps| amps.is_empty());
            if has_meter && self.circuits.iter().all(|known| known.label != label) {
                let readings = samples.iter().filter_map(|it| it.amps.get(&label).cloned());
                self.circuits.push(MeteredCircuit {
                    kind,
                    rating: circuit.rated_current,
                    readings: readings.collect(),
                    label,
                });
            }
        }
        if let Ok(supplies @ [_, ..]) = bmc.supplies.whole() {
            let working = supplies.iter().filter(|supply| supply.is_working());
            let capacity: Option<f64> = working.map(|it| Some(it.capacity?.0)).sum();
            let capacities = capacity.into_iter().chain(self.capacity.map(|it| it.0));
            self.capacity = capacities.reduce(f64::min).map(Watts);
        }
    }

    fn is_complete(&self, sample: &BmcSample) -> bool {
        let has_currents = (self.circuits.iter()).all(|it| sample.amps.contains_key(&it.label));
        has_currents && (self.device.role == Role::Pdu || sample.draw_watts.is_some())
    }

    fn inlet_total(&self, sample: &BmcSample) -> Option<f64> {
        let of_inlet =
            |inlet: &MeteredCircuit| Some(sample.amps.get(&inlet.label)?.iter().sum::<f64>());
        self.inlets().map(of_inlet).sum()
    }

    /// The sum of the highest currents in all its inlets' phases.
    pub fn peak_amps(&self) -> f64 {
        self.inlets().flat_map(MeteredCircuit::peaks).sum()
    }

    pub fn inlets(&self) -> impl Iterator<Item = &MeteredCircuit> {
        let circuits = self.circuits.iter();
        circuits.filter(|circuit| circuit.kind == CircuitKind::Inlet)
    }
}

impl MeteredCircuit {
    /// The highest current in each phase. A branch counts as its most loaded phase alone, since it
    /// may be on other phases than its partner.
    pub fn peaks(&self) -> Vec<f64> {
        let mut peaks: Vec<f64> = Vec::new();
        for reading in &self.readings {
            peaks.resize(peaks.len().max(reading.len()), 0.0);
            for (peak, amps) in peaks.iter_mut().zip(reading) {
                *peak = peak.max(*amps);
            }
        }
        match self.kind {
            CircuitKind::Inlet => peaks,
            CircuitKind::Branch => Vec::from_iter(peaks.into_iter().reduce(f64::max)),
        }
    }
}
