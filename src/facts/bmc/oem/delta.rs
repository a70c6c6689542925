//! Delta's power shelves.

use crate::facts::bmc::resource::Resource;
use crate::facts::bmc::sensor::SensorKind;
use crate::facts::json::Lenient;

/// Whether a supply is switched off, which its status does not show.
pub fn is_output_off(supply: Resource<'_>) -> bool {
    supply["Oem"]["deltaenergysystems"]["Power"].flag() == Some(false)
}

/// What a sensor of a shelf's AC input measures.
pub struct InputSensor<'a> {
    /// `Voltage`, or `Other` for a current.
    pub kind: SensorKind,
    /// The name of the input, such as `A`.
    pub input: &'a str,
    /// The index of the phase, from 0 to 2.
    pub phase: usize,
}

/// Reads an id such as `voltage_in_A_C`, which is the voltage of input A's third phase.
pub fn input_sensor(id: &str) -> Option<InputSensor<'_>> {
    let (quantity, place) = id.split_once("_in_")?;
    let (input, phase) = place.split_once('_')?;
    let kind = match quantity {
        "voltage" => SensorKind::Voltage,
        "current" => SensorKind::Other,
        _ => return None,
    };
    let phase = ["A", "B", "C"].iter().position(|name| *name == phase)?;
    Some(InputSensor { kind, input, phase })
}
