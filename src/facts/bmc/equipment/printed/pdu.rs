//! Turns a PDU's document into a [`PowerUnit`].

use super::unit;
use super::values::{CORRECT_THE_COMMAND, List, Part};
use crate::config::readings_form::{BreakerForm, CircuitForm, Given, PduForm, PhaseForm};
use crate::facts::bmc::equipment::power_unit::{
    Breaker, Circuit, CircuitKind, NominalVoltage, Phase, PowerUnit,
};
use crate::facts::bmc::equipment::report::{Equipment, EquipmentReport};
use crate::model::evidence::CommandOutput;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::{Amps, Volts, Watts};

const INLETS: List<CircuitForm> = List {
    key: "inlets",
    prefix: "",
    name_of: |circuit| circuit.name.as_deref(),
};

const BRANCHES: List<CircuitForm> = List {
    key: "branches",
    prefix: "",
    name_of: |circuit| circuit.name.as_deref(),
};

const PHASES: List<PhaseForm> = List {
    key: "phases",
    prefix: "L",
    name_of: |phase| phase.name.as_deref(),
};

/// Everything that the document says. It fails only if the document is of another version or time.
pub fn read(form: PduForm, output: &CommandOutput) -> Reading<EquipmentReport> {
    unit::check_version(form.schema)?;
    unit::check_age(form.time, output)?;
    let mut pdu = Part::unit("PDU");
    let status = pdu.status(form.health, form.message);
    let inlets = INLETS.members(&pdu, Given::Value(form.inlets));
    let mut mains = inlets.flat_map(|(part, form)| circuit(CircuitKind::Inlet, part, form));
    mains.gaps.append(&mut pdu.gaps);
    let branches = BRANCHES.members(&pdu, form.branches);
    let branches = branches.flat_map(|(part, form)| circuit(CircuitKind::Branch, part, form));
    Ok(EquipmentReport {
        identity: unit::identity(form.manufacturer, form.model, form.serial),
        manager: Ok(unit::controller(form.firmware)),
        draw: pdu.amount("watts", form.watts).map(|it| it.map(Watts)),
        leak_detectors: unit::leak_detectors(&pdu, form.leak_detectors),
        equipment: Equipment::Pdu(PowerUnit::new(status, mains, branches)),
    })
}

/// One circuit, and a gap for each thing in it that was not read.
fn circuit(kind: CircuitKind, mut part: Part, form: CircuitForm) -> Listing<Circuit> {
    let id = part.name;
    part.name = format!("{kind} {id}");
    let is_single_phase = !form.volts.is_left_out() || !form.amps.is_left_out();
    let has_phases = !form.phases.is_left_out();
    if is_single_phase && has_phases {
        let why = format!("{} has `volts` or `amps` beside `phases`", part.name);
        part.gaps.push(Unread::new(why).remedy(CORRECT_THE_COMMAND));
    }
    if !is_single_phase && !has_phases && form.breaker.is_left_out() {
        part.gaps.push(part.has_no_values());
    }

    let status = part.status(form.health, form.message);
    let mut circuit = Circuit::new(id, part.path.clone(), status);
    let position = part.or_gap(part.value("breaker", form.breaker));
    circuit.breaker = position.map(breaker);
    let rating = part.or_gap(part.rating("rated_amps", form.rated_amps));
    circuit.rated_current = rating.map(Amps);
    let nominal = part.or_gap(part.rating("nominal_volts", form.nominal_volts));
    circuit.nominal_voltage = nominal.map(Volts).map(NominalVoltage::single);

    if is_single_phase && !has_phases {
        circuit.phases = vec![phase("L1".into(), &part, form.volts, form.amps)];
    }
    let mut phases = PHASES.members(&part, form.phases);
    part.gaps.append(&mut phases.gaps);
    for (mut conductor, form) in phases.items {
        let name = conductor.name;
        conductor.name = format!("{} {name}", part.name);
        if form.volts.is_left_out() && form.amps.is_left_out() {
            part.gaps.push(conductor.has_no_values());
        }
        let phase = phase(name, &conductor, form.volts, form.amps);
        circuit.phases.push(phase);
    }
    Listing {
        items: vec![circuit],
        gaps: part.gaps,
    }
}

fn phase(name: String, part: &Part, volts: Given<f64>, amps: Given<f64>) -> Phase {
    Phase {
        name,
        voltage: part.amount("volts", volts).map(|it| it.map(Volts)),
        current: part.amount("amps", amps).map(|it| it.map(Amps)),
    }
}

fn breaker(position: BreakerForm) -> Breaker {
    match position {
        BreakerForm::Closed => Breaker::Closed,
        BreakerForm::Tripped => Breaker::Tripped,
        BreakerForm::Open => Breaker::Open,
    }
}
