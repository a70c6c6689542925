//! Reads the loops that carry a CDU's coolant to the racks.
//!
//! Redfish lists connectors. One may be a whole loop, or only its supply, its return, or a point of
//! measurement on the way. The last two are joined to their loop here.

use super::links::{child_members, excerpt_value, figure, part_name};
use crate::facts::bmc::equipment::cooling_unit::CoolantLoop;
use crate::facts::bmc::resource::Resource;
use crate::facts::bmc::status::{Activity, RedfishStatus};
use crate::facts::bmc::tree::Tree;
use crate::facts::json::Lenient;
use crate::model::reading::Listing;
use crate::model::units::{Celsius, Kilopascals, LitresPerMinute};

/// The CDU's secondary loops.
pub fn read<'a>(tree: &Tree<'a>, cdu: Resource<'a>) -> Listing<CoolantLoop> {
    let Listing { items, gaps } = child_members(tree, cdu, "SecondaryCoolantConnectors");
    let (mut others, mut supplies): (Vec<_>, Vec<_>) = items
        .into_iter()
        .partition(|it| matches!(it["CoolantConnectorType"].text(), Some("Return" | "Inline")));
    if supplies.is_empty() {
        supplies = std::mem::take(&mut others);
    }
    let mut loops: Vec<CoolantLoop> = supplies.iter().map(|it| coolant_loop(tree, *it)).collect();

    let (returns, points): (Vec<_>, Vec<_>) = others
        .into_iter()
        .partition(|it| it["CoolantConnectorType"] == "Return");
    for connectors in [returns, points] {
        let is_one_each = connectors.len() == supplies.len();
        for (position, connector) in connectors.into_iter().enumerate() {
            let by_position = match supplies.len() {
                1 => Some(0),
                _ => is_one_each.then_some(position),
            };
            let part = coolant_loop(tree, connector);
            if let Some(index) = namesake(connector, &supplies).or(by_position)
                && part.status.activity() != Activity::Idle
            {
                complete(&mut loops[index], part);
            }
        }
    }
    Listing { items: loops, gaps }
}

/// The index of the only supply that names the same loop as `connector` does.
fn namesake(connector: Resource<'_>, supplies: &[Resource<'_>]) -> Option<usize> {
    let name = Some(connector.text("CoolingLoopName")?);
    let mut indices = (0..supplies.len()).filter(|&i| supplies[i].text("CoolingLoopName") == name);
    let first = indices.next()?;
    indices.next().is_none().then_some(first)
}

fn coolant_loop<'a>(tree: &Tree<'a>, connector: Resource<'a>) -> CoolantLoop {
    let celsius = |key| figure(tree, connector, key).map(Celsius);
    let kilopascals = |key| figure(tree, connector, key).map(Kilopascals);
    let flow = excerpt_value(tree, connector, "FlowLitersPerMinute");
    CoolantLoop {
        name: part_name("loop", connector),
        path: connector.path.into(),
        status: RedfishStatus::at_its_worst(connector),
        flow: flow.map(|flow| flow.map(LitresPerMinute)),
        supply_temperature: celsius("SupplyTemperatureCelsius"),
        return_temperature: celsius("ReturnTemperatureCelsius"),
        stated_rise: celsius("DeltaTemperatureCelsius"),
        supply_pressure: kilopascals("SupplyPressurekPa"),
        return_pressure: kilopascals("ReturnPressurekPa"),
        stated_pressure_difference: kilopascals("DeltaPressurekPa"),
    }
}

/// Gives a loop the values that it lacks, from another of its connectors.
fn complete(whole: &mut CoolantLoop, part: CoolantLoop) {
    if whole.flow == Ok(None) || (whole.flow.is_err() && matches!(part.flow, Ok(Some(_)))) {
        whole.flow = part.flow;
    }
    whole.supply_temperature = whole.supply_temperature.or(part.supply_temperature);
    whole.return_temperature = whole.return_temperature.or(part.return_temperature);
    whole.stated_rise = whole.stated_rise.or(part.stated_rise);
    whole.supply_pressure = whole.supply_pressure.or(part.supply_pressure);
    whole.return_pressure = whole.return_pressure.or(part.return_pressure);
    whole.stated_pressure_difference = whole
        .stated_pressure_difference
        .or(part.stated_pressure_difference);
}
