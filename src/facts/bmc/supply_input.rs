//! Tells whether a power supply has input, from each of the places in which BMCs show that.

use super::machine::BmcMachine;
use super::oem;
use super::resource::{Resource, id_of};
use super::sensors;
use super::supply::{InputFault, Supply};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::name::Role;
use crate::model::text::any_glob;
use crate::model::units::Volts;

/// A supply with no input may still measure a few volts.
const MOST_STRAY_VOLTS: f64 = 20.0;

/// The ids of the sensors of a shelf's supplies' input voltages: Delta's, Lite-On's and DMTF's.
const SHELF_SENSORS: &[&str] = &["ps*_input_voltage", "voltage_p*_vin", "PS*InputVoltage"];

/// The ids of the standard's and Dell's messages for a supply that has lost its input.
const LOSS_MESSAGES: &[&str] = &["*.LossOfInputPower", "*PSU0003"];

/// What a supply's own resource says against its input.
pub fn stated_fault(bay: Resource<'_>) -> Option<InputFault> {
    let mut conditions = bay["Status"]["Conditions"].items().iter();
    let has_loss_message = conditions.any(|condition| {
        let id = condition["MessageId"].text();
        id.is_some_and(|id| any_glob(LOSS_MESSAGES, id))
    });
    match bay["LineInputStatus"].text() {
        Some("LossOfInput") => Some(InputFault::Lost),
        Some("OutOfRange") => Some(InputFault::OutOfRange),
        _ if has_loss_message || oem::has_lost_input(bay) => Some(InputFault::Lost),
        _ => None,
    }
}

/// The input voltage in a supply's metrics. They cost a request, so ask only of a supply in alarm.
pub fn voltage_in_metrics<'a>(machine: &BmcMachine<'_, 'a>, bay: Resource<'a>) -> Option<Volts> {
    let metrics = machine.tree.follow(bay, "Metrics")?.ok()?;
    metrics["InputVoltage"]["Reading"].number().map(Volts)
}

/// Gives a shelf's supplies the input voltages that its sensors show.
pub fn add_shelf_voltages(machine: &BmcMachine<'_, '_>, supplies: &mut [Supply]) {
    if machine.role != Role::PowerShelf {
        return;
    }
    let number_in = |id: &str| id.replace(|letter: char| !letter.is_ascii_digit(), "");
    for sensor in sensors::in_any_chassis(machine, |id| any_glob(SHELF_SENSORS, id)) {
        let is_its_supply = |supply: &&mut Supply| {
            // A supply in the older `Power` has no path of its own, so its bay is not known.
            let path = &supply.component.path;
            path.contains("/PowerSupplies/") && number_in(id_of(path)) == number_in(sensor.id())
        };
        if let Some(supply) = supplies.iter_mut().find(is_its_supply) {
            let measured = sensor["Reading"].number().map(Volts);
            supply.input_voltage = supply.input_voltage.or(measured);
        }
    }
    // A shelf's meters are real, so it has lost its feed even if they all show nothing.
    mark_unfed(supplies, true);
}

/// Marks the fitted supplies whose input voltage is nil.
///
/// Zero volts can also mean "not measured". So unless `is_measured` is known, it counts only if
/// another supply shows a voltage, or if this one is in alarm.
pub fn mark_unfed(supplies: &mut [Supply], is_measured: bool) {
    let is_fed = |supply: &Supply| supply.input_voltage > Some(Volts(MOST_STRAY_VOLTS));
    let is_measured = is_measured || supplies.iter().any(is_fed);
    for supply in supplies {
        let shows_nothing = supply.input_voltage.is_some() && !is_fed(supply);
        let is_in_alarm = supply.component.status.alarm().is_some();
        if supply.is_fitted() && shows_nothing && (is_measured || is_in_alarm) {
            supply.set_input_fault(InputFault::Lost);
        }
    }
}
