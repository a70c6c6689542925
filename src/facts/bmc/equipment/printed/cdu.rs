//! Turns a CDU's document into a [`CoolingUnit`].
//!
//! A value that was not read goes into the unit's `unread_parts`, and not into the gaps of its list.
//! A dead thermometer then leaves the flow and the pumps to be judged, and to stop a load.

use super::unit;
use super::values::{List, Part, redfish_word};
use crate::config::readings_form::{
    CduForm, Given, Health, LoopForm, PumpForm, PumpState, ReservoirForm,
};
use crate::facts::bmc::equipment::cooling_unit::{
    CoolantLoop, CoolingUnit, Pump, PumpGroup, Reservoir, RoomAir,
};
use crate::facts::bmc::equipment::report::{Equipment, EquipmentReport};
use crate::facts::bmc::status::RedfishStatus;
use crate::model::evidence::CommandOutput;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::{Celsius, Kilopascals, LitresPerMinute, Percent};

const LOOPS: List<LoopForm> = List {
    key: "loops",
    prefix: "loop ",
    name_of: |coolant_loop| coolant_loop.name.as_deref(),
};

const PUMPS: List<PumpForm> = List {
    key: "pumps",
    prefix: "pump ",
    name_of: |pump| pump.name.as_deref(),
};

const RESERVOIRS: List<ReservoirForm> = List {
    key: "reservoirs",
    prefix: "reservoir ",
    name_of: |reservoir| reservoir.name.as_deref(),
};

/// Everything that the document says. It fails only if the document is of another version or time.
pub fn read(form: CduForm, output: &CommandOutput) -> Reading<EquipmentReport> {
    let mut cdu = Part::unit("CDU");
    let air = room_air(&cdu, &form);
    unit::check_version(form.schema)?;
    unit::check_age(form.time, output)?;

    let status = cdu.status(form.health, form.message);
    let mut cooling = CoolingUnit::new(cdu.path.clone(), status);
    let unread = &mut cooling.unread_parts;
    unread.append(&mut cdu.gaps);
    let loops = LOOPS.members(&cdu, Given::Value(form.loops));
    cooling.loops = convert(loops, unread, coolant_loop);
    cooling.pumps = convert(PUMPS.members(&cdu, form.pumps), unread, pump);
    cooling.reservoirs = convert(RESERVOIRS.members(&cdu, form.reservoirs), unread, reservoir);
    cooling.air = air;
    if form.pumps_needed.is_some() {
        cooling.pump_groups.push(PumpGroup {
            members: Vec::new(),
            needed: form.pumps_needed,
            status: None,
        });
    }
    Ok(EquipmentReport {
        identity: unit::identity(form.manufacturer, form.model, form.serial),
        manager: Ok(unit::controller(form.firmware)),
        draw: Ok(None),
        leak_detectors: unit::leak_detectors(&cdu, form.leak_detectors),
        equipment: Equipment::Cdu(cooling),
    })
}

/// Converts each member of a list, and adds to `unread` whatever in it was not read.
fn convert<Form, T>(
    members: Listing<(Part, Form)>,
    unread: &mut Vec<Unread>,
    convert_one: fn(&mut Part, Form) -> T,
) -> Listing<T> {
    members.map(|(mut part, form)| {
        let converted = convert_one(&mut part, form);
        unread.append(&mut part.gaps);
        converted
    })
}

fn coolant_loop(part: &mut Part, form: LoopForm) -> CoolantLoop {
    let values = [
        form.litres_per_minute,
        form.supply_celsius,
        form.return_celsius,
        form.supply_kpa,
        form.return_kpa,
        form.difference_kpa,
    ];
    if values.iter().all(Given::is_left_out) {
        part.gaps.push(part.has_no_values());
    }
    let flow = part.amount("litres_per_minute", form.litres_per_minute);
    let supply_celsius = part.or_gap(part.temperature("supply_celsius", form.supply_celsius));
    let return_celsius = part.or_gap(part.temperature("return_celsius", form.return_celsius));
    // A pressure may be below zero: some CDUs pull the coolant round, so that a leak draws air in.
    let supply_kpa = part.or_gap(part.value("supply_kpa", form.supply_kpa));
    let return_kpa = part.or_gap(part.value("return_kpa", form.return_kpa));
    let difference_kpa = part.or_gap(part.value("difference_kpa", form.difference_kpa));
    CoolantLoop {
        name: part.name.clone(),
        path: part.path.clone(),
        status: part.status(form.health, form.message),
        flow: flow.map(|it| it.map(LitresPerMinute)),
        supply_temperature: supply_celsius.map(Celsius),
        return_temperature: return_celsius.map(Celsius),
        stated_rise: None,
        supply_pressure: supply_kpa.map(Kilopascals),
        return_pressure: return_kpa.map(Kilopascals),
        stated_pressure_difference: difference_kpa.map(Kilopascals),
    }
}

fn pump(part: &mut Part, form: PumpForm) -> Pump {
    let stated_health = part.or_gap(part.value("health", form.health));
    let health = if form.state == PumpState::Failed {
        Health::Critical
    } else {
        stated_health.unwrap_or(Health::Ok)
    };
    let state = match form.state {
        PumpState::Running | PumpState::Failed => "Enabled",
        PumpState::Standby => "StandbySpare",
        PumpState::Stopped => "Disabled",
    };
    let speed = part.or_gap(part.amount("speed_percent", form.speed_percent));
    let health = redfish_word(health);
    Pump {
        name: part.name.clone(),
        path: part.path.clone(),
        status: RedfishStatus::stated(Some(state), Some(health), form.message.as_deref()),
        speed: speed.map(Percent),
    }
}

fn reservoir(part: &mut Part, form: ReservoirForm) -> Reservoir {
    if form.health.is_left_out() && form.level_percent.is_left_out() {
        part.gaps.push(part.has_no_values());
    }
    let level = part.or_gap(part.percentage("level_percent", form.level_percent));
    let level_status = part.value("health", form.health).unwrap_or_default();
    Reservoir {
        name: part.name.clone(),
        path: part.path.clone(),
        status: part.status(form.health, form.message),
        level: level.map(Percent),
        level_status: level_status.map(|health| redfish_word(health).into()),
    }
}

fn room_air(cdu: &Part, form: &CduForm) -> Reading<RoomAir> {
    let temperature = cdu.temperature("air_celsius", form.air_celsius)?;
    let humidity = cdu.percentage("humidity_percent", form.humidity_percent)?;
    let dew_point = cdu.temperature("dew_point_celsius", form.dew_point_celsius)?;
    Ok(RoomAir {
        temperature: temperature.map(Celsius),
        humidity: humidity.map(Percent),
        stated_dew_point: dew_point.map(Celsius),
    })
}
