//! The values that drift reads from a PDU or a CDU: which parts it has, and how they are set.
//!
//! Meter readings are left to preflight, and so is which pump is on duty, since pumps take turns.

use crate::config::baseline::Baseline;
use crate::drift::source::{DriftItem, DriftSource};
use crate::facts::bmc::{BmcFacts, Breaker, CoolingUnit, Equipment, PowerUnit};
use crate::model::reading::Reading;

/// A PDU's circuits, or a CDU's loops, pumps, reservoirs and leak detectors.
pub fn shape(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    match &bmc.equipment {
        Some(Equipment::Pdu(unit)) => add_circuits(unit, source),
        Some(Equipment::Cdu(unit)) => {
            add_cooling_parts(unit, source)?;
            let detectors = bmc.leak_detectors.whole()?.iter();
            let dry = detectors.filter(|it| !it.is_summary && !it.is_in_alarm());
            source.add("dry leak detectors", DriftItem::of(dry.count()));
        }
        None => {}
    }
    Ok(())
}

fn add_circuits(unit: &PowerUnit, source: &mut DriftSource) {
    for (kind, circuit) in unit.circuits() {
        let label = kind.label(circuit);
        let rating = DriftItem::optional(circuit.rated_current.as_ref());
        source.add(format!("{label} rating"), rating);
        let breaker = DriftItem::optional(circuit.breaker.as_ref().map(Breaker::as_str));
        source.add(format!("{label} breaker"), breaker);
    }
    source.add_gaps(&unit.mains.gaps);
    source.add_gaps(&unit.branches.gaps);
}

fn add_cooling_parts(unit: &CoolingUnit, source: &mut DriftSource) -> Reading<()> {
    source.add("loops", DriftItem::of(unit.loops.whole()?.len()));
    let usable = unit.pumps.whole()?.iter().filter(|pump| pump.is_usable());
    source.add("usable pumps", DriftItem::of(usable.count()));
    source.add("reservoirs", DriftItem::of(unit.reservoirs.whole()?.len()));
    Ok(())
}
