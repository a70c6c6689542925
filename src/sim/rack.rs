//! The values that a machine takes from its place: its serial, its neighbours and its room.

use std::collections::HashMap;

use serde_json::Value;

use super::values::Values;
use crate::config::device::Device;
use crate::model::name::{Name, Role};
use crate::model::text::sha256;
use crate::model::units::{Limit, Quantity};

/// The mock's PDU can carry this many nodes by itself.
const NODES_TO_A_PDU: usize = 4;
/// The draw of a rack's management switches.
const SWITCHES_WATTS: f64 = 600.0;

/// What the inventory puts in one rack.
#[derive(Default)]
pub struct RackContents<'a> {
    compute_devices: usize,
    shelves: usize,
    pdus: usize,
    /// This switch tray runs the rack's fabric manager.
    first_switch: Option<&'a Name>,
}

/// The contents of each rack, by its name.
pub fn survey(inventory: &[Device]) -> HashMap<&Name, RackContents<'_>> {
    let mut racks: HashMap<&Name, RackContents<'_>> = HashMap::new();
    for device in inventory {
        let rack = racks.entry(&device.rack).or_default();
        match device.role {
            Role::Compute => rack.compute_devices += 1,
            Role::PowerShelf => rack.shelves += 1,
            Role::NvlinkSwitch => _ = rack.first_switch.get_or_insert(&device.name),
            Role::Pdu => rack.pdus += 1,
            Role::Cdu => {}
        }
    }
    racks
}

impl RackContents<'_> {
    /// Makes the machine the one that the inventory expects in this rack.
    pub fn place(&self, values: &mut Values, device: &Device) {
        set_identity(values, device);
        if values.has("imex") {
            let cluster = format!("51a1ed00-0000-4000-8000-{}", short_hash(&device.rack));
            values.set("imex.trays", self.compute_devices);
            values.set("gpu.cluster", cluster);
        }
        if self.first_switch != Some(&device.name) {
            values.replace("nvos.controller", Value::Null);
        }

        let limits = &device.facility;
        keep_within(values, "room.inlet", limits.inlet.as_ref(), 1);
        keep_within(values, "room.rise", limits.rise.as_ref(), 1);
        keep_within(values, "room.humidity", limits.humidity.as_ref(), 1);
        if device.role == Role::Cdu {
            place_cdu(values, device);
        }
        // A rack's draw is summed over its shelves if it has any.
        let meters = if device.role == Role::Pdu {
            self.connect_pdu(values);
            keep_within(values, "inlet.volts", limits.voltage.as_ref(), 1);
            self.pdus
        } else if self.shelves > 0 {
            values.replace("load_share", 1.0 / self.shelves as f64);
            self.shelves
        } else {
            self.compute_devices
        };
        keep_within(values, "draw", limits.rack_power.as_ref(), meters);
    }

    /// Gives a PDU its share of the rack's nodes. Where shelves feed those, it carries only switches.
    fn connect_pdu(&self, values: &mut Values) {
        let share = 1.0 / self.pdus.max(1) as f64;
        let nodes = if self.shelves > 0 {
            0
        } else {
            self.compute_devices
        };
        let of_nodes = nodes as f64 * values.number("draw_per_node").unwrap_or(0.0);
        values.replace("draw", of_nodes.max(SWITCHES_WATTS) * share);
        values.replace("load_share", if nodes > 0 { share } else { 0.0 });
        values.replace("size", nodes.div_ceil(NODES_TO_A_PDU).max(1));
    }
}

/// Gives a CDU its racks, and keeps its coolant within the site's limits.
fn place_cdu(values: &mut Values, cdu: &Device) {
    let limits = &cdu.facility;
    let racks = cdu.serves.iter().map(Name::as_str);
    values.set("serves", Value::from_iter(racks));
    keep_within(values, "coolant.flow", limits.coolant_flow.as_ref(), 1);
    keep_within(values, "coolant.supply", limits.coolant_supply.as_ref(), 1);
    keep_within(values, "coolant.idle_rise", limits.coolant_rise.as_ref(), 1);
    keep_within(values, "coolant.most_rise", limits.coolant_rise.as_ref(), 1);
    keep_within(
        values,
        "coolant.pressure",
        limits.coolant_pressure.as_ref(),
        1,
    );
    keep_within(
        values,
        "coolant.dew_margin",
        limits.dew_point_margin.as_ref(),
        1,
    );
}

/// Takes the serial and the MAC from the inventory, or else makes them up from the device's name.
fn set_identity(values: &mut Values, device: &Device) {
    let hash = short_hash(&device.name);
    let serial = match &device.serial {
        Some(serial) => serial.clone(),
        None => format!("SIM{}", hash.to_uppercase()),
    };
    let mac = match device.mac {
        Some(mac) => String::from(mac),
        None => format!("02{}", &hash[2..]),
    };
    values.set("serial", serial);
    values.set("name", device.name.as_str().replace('.', "_"));
    values.set("alias", device.name.host_alias());
    values.set("mac", mac);
    values.set("rack", device.rack.as_str());
}

/// Moves a reading, if need be, so that the sum of `count` such readings is within the limit.
fn keep_within<Q: Quantity>(
    values: &mut Values,
    path: &str,
    limit: Option<&Limit<Q>>,
    count: usize,
) {
    let (Some(limit), Some(usual)) = (limit, values.number(path)) else {
        return;
    };
    let count = count.max(1) as f64;
    let bounds = limit.bounds();
    let middle = bounds.iter().map(|(_, bound)| bound.value()).sum::<f64>() / bounds.len() as f64;
    let candidates = [usual * count, middle * 0.9, middle * 1.1, middle];
    if let Some(total) = candidates
        .into_iter()
        .find(|total| limit.allows(Q::new(*total)))
    {
        values.set(path, total / count);
    }
}

fn short_hash(name: &Name) -> String {
    sha256(name.as_str().as_bytes())[..12].into()
}
