//! Reads Redfish's `Circuit` and `Outlet`, in their single-phase and poly-phase forms.

use serde_json::Value;

use super::power_unit::{Breaker, Circuit, NominalVoltage, Outlet, Phase, PhasePair};
use crate::facts::bmc::resource::{Resource, link};
use crate::facts::bmc::status::RedfishStatus;
use crate::facts::bmc::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::power::PowerState;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::{Amps, Volts, Watts, finite};

/// Each phase's name, with its keys in `PolyPhaseVoltage` and in `PolyPhaseCurrentAmps`.
const PHASES: [(&str, &str, &str); 3] = [
    ("L1", "Line1ToNeutral", "Line1"),
    ("L2", "Line2ToNeutral", "Line2"),
    ("L3", "Line3ToNeutral", "Line3"),
];
/// Each pair's name, with its key in `PolyPhaseVoltage`.
const PHASE_PAIRS: [(&str, &str); 3] = [
    ("L1-L2", "Line1ToLine2"),
    ("L2-L3", "Line2ToLine3"),
    ("L3-L1", "Line3ToLine1"),
];

/// What a meter shows. `Ok(None)` if there is no such meter.
type Metered = Reading<Option<f64>>;

/// The members of a unit's `Mains` or `Branches`.
pub fn listed<'a>(tree: &Tree<'a>, unit: Resource<'a>, key: &str) -> Listing<Resource<'a>> {
    tree.members(unit, key, &[]).try_map(|member| {
        // Rittal's `$expand` leaves out most properties.
        let has = |keys: [&str; 2]| keys.iter().any(|key| member.body.get(key).is_some());
        let is_whole = has(["CurrentAmps", "PolyPhaseCurrentAmps"])
            && has(["Voltage", "PolyPhaseVoltage"])
            && has(["RatedCurrentAmps", "BreakerState"]);
        if is_whole {
            Ok(member)
        } else {
            tree.get(member.path)
        }
    })
}

/// An inlet. One that says that it has three phases must show all three.
pub fn inlet(tree: &Tree<'_>, resource: Resource<'_>) -> Circuit {
    let wiring = resource["PhaseWiringType"].text().unwrap_or_default();
    let mut inlet = with_every_line(tree, resource);
    if wiring.starts_with("ThreePhase") {
        if wiring == "ThreePhase4Wire" && inlet.phase_pairs.iter().any(is_pair_metered) {
            // There is no neutral to measure against.
            for phase in &mut inlet.phases {
                phase.voltage = Ok(None);
            }
        }
        require_three_phases(tree, resource, &mut inlet);
    } else {
        // An inlet of two phases that shows only one has lost the other.
        let live_phases = inlet
            .phases
            .iter()
            .filter(|it| is_live(&it.voltage))
            .count();
        let shows_two = live_phases == 2 || inlet.phase_pairs.iter().any(|it| is_live(&it.voltage));
        if wiring.starts_with("One") || (wiring.starts_with("Two") && shows_two) {
            drop_unwired_lines(&mut inlet);
        }
        fall_back_on_single_values(tree, resource, &mut inlet);
        // Such an inlet has one voltage, although it may give the current in both its conductors.
        let has_one_voltage = wiring.starts_with("One") || wiring == "TwoPhase3Wire";
        let mut voltages = inlet.phases.iter().map(|phase| &phase.voltage);
        if has_one_voltage && let Some(voltage) = voltages.find(|it| is_metered(it)).cloned() {
            for phase in inlet
                .phases
                .iter_mut()
                .filter(|it| !is_metered(&it.voltage))
            {
                phase.voltage = voltage.clone();
            }
        }
    }
    inlet
}

/// A branch. Its `PhaseWiringType` is not used, since Enlogic gives the whole PDU's on its parts.
pub fn branch(tree: &Tree<'_>, resource: Resource<'_>) -> Circuit {
    let mut branch = with_every_line(tree, resource);
    drop_unwired_lines(&mut branch);
    fall_back_on_single_values(tree, resource, &mut branch);
    branch
}

/// A circuit with all three phases and all three pairs, whether or not it has them.
fn with_every_line(tree: &Tree<'_>, resource: Resource<'_>) -> Circuit {
    let status = RedfishStatus::at_its_worst(resource);
    let mut circuit = Circuit::new(resource.id(), resource.path, status);
    circuit.breaker = breaker(resource);
    circuit.rated_current = rated_current(resource);
    circuit.nominal_voltage = resource["NominalVoltage"].text().and_then(nominal_voltage);

    let voltages = resource.nested(resource.get("PolyPhaseVoltage"));
    let currents = resource.nested(resource.get("PolyPhaseCurrentAmps"));
    for (name, voltage_key, current_key) in PHASES {
        circuit.phases.push(Phase {
            name: name.into(),
            voltage: volts(meter(tree, voltages, voltage_key)),
            current: amps(meter(tree, currents, current_key)),
        });
    }
    for (name, key) in PHASE_PAIRS {
        circuit.phase_pairs.push(PhasePair {
            name: name.into(),
            voltage: volts(meter(tree, voltages, key)),
        });
    }
    circuit
}

/// Marks what a three-phase inlet leaves out as unread. One figure for the whole inlet says nothing
/// of each phase.
fn require_three_phases(tree: &Tree<'_>, resource: Resource<'_>, inlet: &mut Circuit) {
    if !inlet.phase_pairs.iter().any(is_pair_metered) {
        inlet.phase_pairs.clear();
    }
    let mut currents = inlet.phases.iter().map(|phase| &phase.current);
    let has_ammeter = currents.any(is_metered) || is_metered(&meter(tree, resource, "CurrentAmps"));
    for phase in &mut inlet.phases {
        if has_ammeter && !is_metered(&phase.current) {
            let why = format!("{} gives no current for {}", resource.path, phase.name);
            phase.current = Err(no_reading(why));
        }
    }
}

/// Drops the lines that a circuit of one or two phases lists without having them. Those give null
/// or zero for their voltage, where another line gives a reading.
fn drop_unwired_lines(circuit: &mut Circuit) {
    let mut all_voltages = Vec::new();
    all_voltages.extend(circuit.phases.iter_mut().map(|phase| &mut phase.voltage));
    all_voltages.extend(circuit.phase_pairs.iter_mut().map(|pair| &mut pair.voltage));
    if all_voltages.iter().any(|voltage| is_live(voltage)) {
        for voltage in all_voltages.into_iter().filter(|it| !is_live(it)) {
            *voltage = Ok(None);
        }
    }
    let has_current = |phase: &Phase| matches!(phase.current, Ok(Some(_)));
    if circuit.phases.iter().any(has_current) {
        for phase in circuit.phases.iter_mut().filter(|it| !has_current(it)) {
            phase.current = Ok(None);
        }
    }
    // A line with neither a voltage nor any current is not wired, unless no line has current.
    let carries_load = |phase: &Phase| matches!(phase.current, Ok(Some(amps)) if amps.0 > 0.0);
    if circuit.phases.iter().any(carries_load) {
        let phases = &mut circuit.phases;
        phases.retain(|phase| is_metered(&phase.voltage) || carries_load(phase));
    }
}

/// Keeps the lines that have a meter, and uses `Voltage` and `CurrentAmps` where none has a reading.
fn fall_back_on_single_values(tree: &Tree<'_>, resource: Resource<'_>, circuit: &mut Circuit) {
    circuit.phase_pairs.retain(is_pair_metered);
    let phases = &mut circuit.phases;
    phases.retain(|phase| is_metered(&phase.voltage) || is_metered(&phase.current));
    if phases.is_empty() {
        phases.push(Phase {
            name: "L1".into(),
            voltage: Ok(None),
            current: Ok(None),
        });
    }

    let has_voltage = phases.iter().any(|it| matches!(it.voltage, Ok(Some(_))))
        || (circuit.phase_pairs.iter()).any(|it| matches!(it.voltage, Ok(Some(_))));
    if !has_voltage {
        let voltage = volts(meter(tree, resource, "Voltage"));
        if is_metered(&voltage) {
            circuit.phase_pairs.clear();
            phases.iter_mut().for_each(|it| it.voltage = Ok(None));
            phases[0].voltage = voltage;
        }
    }

    // A device may give the branch's current both ways, and the higher one counts.
    let highest = phases.iter().filter_map(|it| it.current.clone().ok()?);
    let highest = highest.map(|amps| amps.0).reduce(f64::max);
    match (highest, amps(meter(tree, resource, "CurrentAmps"))) {
        (_, Ok(None)) => {}
        (None, current) => {
            phases.iter_mut().for_each(|it| it.current = Ok(None));
            phases[0].current = current;
        }
        (Some(highest), Ok(Some(single))) if phases.len() == 1 && single.0 > highest => {
            phases[0].current = Ok(Some(single));
        }
        (Some(_), _) => {}
    }
}

fn is_live(voltage: &Reading<Option<Volts>>) -> bool {
    matches!(voltage, Ok(Some(volts)) if volts.0 > 0.0)
}

fn is_metered<T>(value: &Reading<Option<T>>) -> bool {
    !matches!(value, Ok(None))
}

fn is_pair_metered(pair: &PhasePair) -> bool {
    is_metered(&pair.voltage)
}

/// A unit's outlets.
pub fn outlets<'a>(tree: &Tree<'a>, unit: Resource<'a>) -> Listing<Outlet> {
    let members = tree.members(unit, "Outlets", &["Status", "RatedCurrentAmps"]);
    members.map(|resource| {
        // Only inline readings are used, since each linked one would cost a request.
        let inline = |value: &Value| value["Reading"].number().or(value.number());
        let by_phase = PHASES.map(|(_, _, key)| &resource["PolyPhaseCurrentAmps"][key]);
        let currents = by_phase.into_iter().chain([&resource["CurrentAmps"]]);
        Outlet {
            name: resource.id().into(),
            path: resource.path.into(),
            status: RedfishStatus::at_its_worst(resource),
            power_state: resource.text("PowerState").map(PowerState::from),
            rated_current: rated_current(resource),
            current: currents.filter_map(inline).reduce(f64::max).map(Amps),
            draw: inline(&resource["PowerWatts"]).map(Watts),
        }
    })
}

/// The reading under `key`. It may be inline, a bare number, or in a sensor that is linked to.
pub fn meter(tree: &Tree<'_>, owner: Resource<'_>, key: &str) -> Metered {
    let excerpt = &owner[key];
    if excerpt.is_null() {
        return Ok(None);
    }
    let mut reading = excerpt.get("Reading").unwrap_or(excerpt).number();
    if excerpt.is_object() && excerpt.get("Reading").is_none() {
        let Some(sensor) = excerpt["DataSourceUri"].text().or(link(excerpt)) else {
            return Ok(None);
        };
        reading = tree.get(sensor)?["Reading"].number();
    }
    match reading {
        // A DC circuit may have a negative voltage.
        Some(number) => Ok(Some(number.abs())),
        None => Err(no_reading(format!(
            "{} has no reading for {key}",
            owner.path
        ))),
    }
}

fn no_reading(why: String) -> Unread {
    Unread::new(why).remedy("run again; if it stays, read the meter by hand, and waive this")
}

fn volts(metered: Metered) -> Reading<Option<Volts>> {
    Ok(metered?.map(Volts))
}

fn amps(metered: Metered) -> Reading<Option<Amps>> {
    Ok(metered?.map(Amps))
}

/// The rating. Zero means that the device does not know it.
fn rated_current(resource: Resource<'_>) -> Option<Amps> {
    let rating = resource["RatedCurrentAmps"].number();
    rating.filter(|amps| *amps > 0.0).map(Amps)
}

/// The breaker's position. A circuit that has been switched off counts as open.
fn breaker(circuit: Resource<'_>) -> Option<Breaker> {
    let is_switched_off = circuit["PowerState"] == "Off";
    let state = circuit.text("BreakerState");
    match state.as_deref().map(str::to_lowercase).as_deref() {
        Some("tripped") => Some(Breaker::Tripped),
        Some("off") => Some(Breaker::Open),
        _ if is_switched_off => Some(Breaker::Open),
        Some("normal") => Some(Breaker::Closed),
        _ => state.map(Breaker::Unrecognised),
    }
}

/// Reads a value such as `AC230V`, `AC200To240V` or `AC240AndDC380V` as the range that it spans.
fn nominal_voltage(word: &str) -> Option<NominalVoltage> {
    let word = word.replace('_', ".");
    let figures = word.split(|letter: char| !letter.is_ascii_digit() && letter != '.');
    let figures: Vec<f64> = figures.filter_map(finite).filter(|it| *it > 0.0).collect();
    Some(NominalVoltage {
        low: Volts(figures.iter().copied().reduce(f64::min)?),
        high: Volts(figures.iter().copied().reduce(f64::max)?),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nominal_voltage_spans_the_figures_in_its_name() {
        let span = |word| nominal_voltage(word).map(|it| (it.low.0, it.high.0));
        assert_eq!(span("AC230V"), Some((230.0, 230.0)));
        assert_eq!(span("AC200To240V"), Some((200.0, 240.0)));
        assert_eq!(span("DCNeg48V"), Some((48.0, 48.0)));
        assert_eq!(span("DC3_3V"), Some((3.3, 3.3)));
        assert_eq!(span("Unknown"), None);
    }
}
