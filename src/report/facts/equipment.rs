//! The part of `bringup facts` that only a PDU, a CDU or a shelf with metered feeds has.
//!
//! Each list is a flat table, so that the terminal can show it as one.

use serde_json::{Value, json};

use super::listing::whole_array;
use crate::facts::bmc::{
    BmcFacts, Breaker, Circuit, CoolantLoop, CoolingUnit, Equipment, Outlet, PowerUnit, Pump,
    Reservoir,
};
use crate::model::reading::Reading;
use crate::model::units::Quantity;

/// The keys of a server's `bmc` that a PDU or a CDU has too.
pub const SHARED_KEYS: &[&str] = &[
    "manufacturer",
    "model",
    "serial",
    "revision",
    "bmc_version",
    "draw_watts",
    "leak_detectors",
    "settings",
];

/// The key for a device's circuits or its coolant, with the value. `None` if it has neither.
pub fn entry(facts: &BmcFacts) -> Option<(&'static str, Value)> {
    match &facts.equipment {
        Some(Equipment::Pdu(unit)) => Some(("pdu", power_unit(unit))),
        Some(Equipment::Cdu(unit)) => Some(("cdu", cooling_unit(unit))),
        None => Some(("feeds", power_unit(facts.power_unit()?))),
    }
}

fn power_unit(unit: &PowerUnit) -> Value {
    json!({
        "health": unit.status.reported(),
        "mains": whole_array(&unit.mains, circuit),
        "branches": whole_array(&unit.branches, circuit),
        "outlets": whole_array(&unit.outlets, outlet),
    })
}

fn circuit(circuit: &Circuit) -> Value {
    let phases = || circuit.phases.iter();
    let pairs = circuit.phase_pairs.iter();
    json!({
        "id": circuit.name,
        "health": circuit.status.reported(),
        "breaker": circuit.breaker.as_ref().map(Breaker::as_str),
        "rated_amps": circuit.rated_current,
        "amps": Value::from_iter(phases().map(|phase| metered(&phase.current))),
        "volts": Value::from_iter(phases().map(|phase| metered(&phase.voltage))),
        "volts_between_phases": Value::from_iter(pairs.map(|pair| metered(&pair.voltage))),
    })
}

fn outlet(outlet: &Outlet) -> Value {
    json!({
        "id": outlet.name,
        "health": outlet.status.reported(),
        "power": outlet.power_state,
        "rated_amps": outlet.rated_current,
        "amps": outlet.current,
        "watts": outlet.draw,
    })
}

fn cooling_unit(unit: &CoolingUnit) -> Value {
    let air = unit.air.clone().unwrap_or_default();
    json!({
        "health": unit.status.reported(),
        "air_celsius": air.temperature,
        "humidity_percent": air.humidity,
        "dew_point_celsius": air.dew_point().map(to_tenths),
        "loops": whole_array(&unit.loops, coolant_loop),
        "pumps": whole_array(&unit.pumps, pump),
        "reservoirs": whole_array(&unit.reservoirs, reservoir),
    })
}

fn coolant_loop(coolant: &CoolantLoop) -> Value {
    json!({
        "id": coolant.name,
        "health": coolant.status.reported(),
        "flow_litres_per_minute": metered(&coolant.flow),
        "supply_celsius": coolant.supply_temperature,
        "return_celsius": coolant.return_temperature,
        "supply_kpa": coolant.supply_pressure,
        "return_kpa": coolant.return_pressure,
    })
}

fn pump(pump: &Pump) -> Value {
    json!({
        "id": pump.name,
        "health": pump.status.reported(),
        "running": pump.is_running(),
        "speed_percent": pump.speed,
    })
}

fn reservoir(reservoir: &Reservoir) -> Value {
    json!({
        "id": reservoir.name,
        "health": reservoir.status.reported(),
        "level": reservoir.level_status,
        "level_percent": reservoir.level,
    })
}

/// A meter's figure, or `None` if there is no meter or it gave none.
fn metered<Q: Quantity>(reading: &Reading<Option<Q>>) -> Option<f64> {
    Some(reading.clone().ok()??.value())
}

fn to_tenths(quantity: impl Quantity) -> f64 {
    (quantity.value() * 10.0).round() / 10.0
}
