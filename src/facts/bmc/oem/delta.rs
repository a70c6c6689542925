//! Delta's power shelves.

use crate::facts::bmc::resource::Resource;
use crate::facts::json::Lenient;

/// Whether a supply is switched off, which its status does not show.
pub fn is_output_off(supply: Resource<'_>) -> bool {
    supply["Oem"]["deltaenergysystems"]["Power"].flag() == Some(false)
}

/// What a sensor of a shelf's AC input measures.
pub struct InputSensor<'a> {
    /// Whether it measures a voltage. Otherwise it measures a current.
    pub is_voltage: bool,
    /// The name of the input, such as `A`.
    pub input: &'a str,
    /// The index of the phase, from 0 to 2.
    pub phase: usize,
}

/// Reads an id such as `voltage_in_A_C`, which is the voltage of input A's third phase.
pub fn input_sensor(id: &str) -> Option<InputSensor<'_>> {
    let (quantity, place) = id.split_once("_in_")?;
    let (input, phase) = place.split_once('_')?;
    let is_voltage = match quantity {
        "voltage" => true,
        "current" => false,
        _ => return None,
    };
    let phase = ["A", "B", "C"].iter().position(|name| *name == phase)?;
    Some(InputSensor {
        is_voltage,
        input,
        phase,
    })
}
