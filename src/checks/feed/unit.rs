//! What the checks of a PDU's or a shelf's circuits have in common.

use crate::checks::judged::{Judged, skip};
use crate::checks::target::Target;
use crate::facts::bmc::{Circuit, CircuitKind, PowerUnit};
use crate::model::finding::Finding;
use crate::model::location::Location;

/// Judges the target's circuits, unless it is a shelf that publishes none.
pub fn judge_unit(target: &Target<'_>, judge: impl FnOnce(&PowerUnit) -> Judged) -> Judged {
    match target.bmc()?.power_unit() {
        Some(unit) => judge(unit),
        None => skip("this shelf publishes no inlets or breakers"),
    }
}

/// Names the circuit that a finding is about.
pub fn about_circuit(kind: CircuitKind, circuit: &Circuit, finding: Finding) -> Finding {
    about(&kind.label(circuit), &circuit.path, finding)
}

/// Names the part that a finding is about, and where it is in the evidence.
pub fn about(part: &str, path: &str, finding: Finding) -> Finding {
    let location = Location::of_part(part, None, None);
    finding.subject(part).at(location.into()).evidence(path)
}

/// An `unknown` finding for each inlet or branch that could not be read.
pub fn unread_circuits(unit: &PowerUnit) -> Vec<Finding> {
    let gaps = unit.mains.gaps.iter().chain(&unit.branches.gaps);
    gaps.cloned().map(Finding::from).collect()
}
