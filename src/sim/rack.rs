//! The values that a machine takes from its place: its serial, its neighbours and its room.

use std::collections::HashMap;

use serde_json::Value;

use super::values::Values;
use crate::config::device::Device;
use crate::model::name::{Name, Role};
use crate::model::text::sha256;
use crate::model::units::{Limit, Quantity};

#[derive(Default)]
pub struct Rack<'a> {
    trays: usize,
    shelves: usize,
    first_switch: Option<&'a Name>,
}

pub fn survey(inventory: &[Device]) -> HashMap<&Name, Rack<'_>> {
    let mut racks: HashMap<&Name, Rack<'_>> = HashMap::new();
    for device in inventory {
        let rack = racks.entry(&device.rack).or_default();
        match device.role {
            Role::Compute => rack.trays += 1,
            Role::PowerShelf => rack.shelves += 1,
            Role::NvlinkSwitch => _ = rack.first_switch.get_or_insert(&device.name),
        }
    }
    racks
}

impl Rack<'_> {
    pub fn place(&self, values: &mut Values, device: &Device) {
        values.set(
            "serial",
            device
                .serial
                .clone()
                .unwrap_or_else(|| format!("SIM{}", hash(&device.name).to_uppercase())),
        );
        values.set("name", device.name.as_str().replace('.', "_"));
        values.set(
            "mac",
            device
                .mac
                .map_or_else(|| format!("02{}", &hash(&device.name)[2..]), String::from),
        );
        values.set("rack", device.rack.as_str());
        if !values.get("imex").is_null() {
            values.set("imex.trays", self.trays);
            values.set(
                "gpu.cluster",
                format!("51a1ed00-0000-4000-8000-{}", hash(&device.rack)),
            );
        }
        if self.first_switch != Some(&device.name) {
            values.replace("nvos.controller", Some(Value::Null));
        }
        let site = &device.facility;
        keep_within(values, "room.inlet", site.inlet.as_ref(), 1);
        keep_within(values, "room.rise", site.rise.as_ref(), 1);
        keep_within(values, "room.humidity", site.humidity.as_ref(), 1);
        keep_within(
            values,
            "draw",
            site.rack_power.as_ref(),
            if self.shelves > 0 {
                self.shelves
            } else {
                self.trays
            },
        );
    }
}

/// Moves a reading, if need be, so that `sharers` of them sum to what the limit allows.
fn keep_within<Q: Quantity>(
    values: &mut Values,
    path: &str,
    limit: Option<&Limit<Q>>,
    sharers: usize,
) {
    let Some((limit, usual)) = limit.zip(values.get(path).as_f64()) else {
        return;
    };
    let sharers = sharers.max(1) as f64;
    let middle = limit
        .bounds()
        .iter()
        .map(|(_, bound)| bound.value())
        .sum::<f64>()
        / limit.bounds().len() as f64;
    let totals = [usual * sharers, middle * 0.9, middle * 1.1, middle];
    values.replace(
        path,
        totals
            .into_iter()
            .find(|total| limit.allows(Q::new(*total)))
            .map(|total| total / sharers),
    );
}

fn hash(name: &Name) -> String {
    sha256(name.as_str().as_bytes())[..12].into()
}
