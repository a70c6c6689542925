//! Reads the feeds of a power shelf, where it publishes them.

use indexmap::IndexMap;

use super::pdu;
use super::power_unit::{Circuit, Phase, PowerUnit};
use crate::facts::bmc::machine::BmcMachine;
use crate::facts::bmc::oem::{self, InputSensor};
use crate::facts::bmc::resource::{ROOT, Resource, id_of};
use crate::facts::bmc::sensor::Sensor;
use crate::facts::bmc::status::RedfishStatus;
use crate::model::name::Role;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::{Amps, Volts};

/// A shelf's circuits: those of its `PowerDistribution`, or else the inlets that its `sensors` show.
///
/// `None` if the machine is no shelf, or shows neither.
pub fn circuits(machine: &BmcMachine<'_, '_>, sensors: &[Sensor]) -> Option<PowerUnit> {
    if machine.role != Role::PowerShelf || machine.tree.edition().is_first() {
        return None;
    }
    let chassis = *machine.chassis.as_ref().ok()?;
    let status = RedfishStatus::of(chassis);
    let mut unit = match distribution(machine, chassis) {
        Ok(Some(unit)) => pdu::circuits(machine.tree, unit),
        Ok(None) => PowerUnit::new(status, Listing::default(), Listing::default()),
        Err(unread) => PowerUnit::new(status, Listing::unread(unread), Listing::default()),
    };
    if unit.mains.is_known_empty() {
        unit.mains = Listing::of(inlets_in_sensors(sensors));
    }
    let shows_nothing = unit.mains.is_known_empty() && unit.branches.is_known_empty();
    (!shows_nothing).then_some(unit)
}

/// The shelf as power equipment. A link that answers 404 counts as none, as few shelves have one.
fn distribution<'a>(
    machine: &BmcMachine<'_, 'a>,
    chassis: Resource<'a>,
) -> Reading<Option<Resource<'a>>> {
    let tree = machine.tree;
    let links = chassis.nested(chassis.get("Links"));
    if let Some(unit) = tree.follow_if_served(links, "PowerDistribution") {
        return unit.map(Some);
    }
    let Some(service) = tree.follow_if_served(tree.get(ROOT)?, "PowerEquipment") else {
        return Ok(None);
    };
    let Some(shelves) = tree.follow_if_served(service?, "PowerShelves") else {
        return Ok(None);
    };
    match tree.listed(shelves).whole()? {
        [only] => tree.get(only.path).map(Some),
        // Nothing says which of several is this chassis.
        _ => Ok(None),
    }
}

fn inlets_in_sensors(sensors: &[Sensor]) -> Vec<Circuit> {
    let mut inlets: IndexMap<&str, Circuit> = IndexMap::new();
    for sensor in sensors {
        let Some(InputSensor {
            is_voltage,
            input,
            phase,
        }) = oem::input_sensor(id_of(&sensor.path))
        else {
            continue;
        };
        let inlet = inlets.entry(input).or_insert_with(|| {
            let mut inlet = Circuit::new(input, &sensor.path, sensor.status.clone());
            inlet.phases.extend(["L1", "L2", "L3"].map(|name| Phase {
                name: name.into(),
                voltage: Ok(None),
                current: Ok(None),
            }));
            inlet
        });
        let no_reading = || Unread::new(format!("{} has no reading", sensor.name));
        let reading = sensor.reading.ok_or_else(no_reading);
        if is_voltage {
            inlet.phases[phase].voltage = reading.map(|volts| Some(Volts(volts)));
        } else {
            inlet.phases[phase].current = reading.map(|amps| Some(Amps(amps)));
        }
    }
    inlets.into_values().collect()
}
