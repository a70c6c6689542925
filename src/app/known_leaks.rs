//! Warns of a leak that an earlier run found in a rack that is about to be powered.
//!
//! The guards read only the device that is powered, and its rack's CDUs. Coolant from a neighbour
//! can reach it too.

use std::collections::HashSet;

use super::accept::earlier_leaks;
use super::site::Site;
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::plan::ChangePlan;

/// The note for a plan that powers a rack in which a leak has not been seen dry since.
pub(super) fn note(site: &Site, inventory: &Inventory, plan: &ChangePlan) -> Option<String> {
    let to_power = plan.planned().filter(|device| device.will_be_powered());
    let (racks, guarded): (HashSet<&Name>, HashSet<&Name>) =
        to_power.map(|device| (&device.rack, &device.name)).unzip();
    let is_neighbour = |device: &&Device| {
        racks.contains(&device.rack)
            && !guarded.contains(&device.name)
            && !device.role.is_facility_equipment()
    };
    let neighbours: Vec<&Device> = inventory.devices.iter().filter(is_neighbour).collect();
    if neighbours.is_empty() {
        return None;
    }

    let store = site.store(plan.simulated);
    let mut leaking = match earlier_leaks::find(&store, neighbours) {
        Ok(names) => Vec::from_iter(names),
        Err(error) => return Some(format!("Earlier runs were not searched for leaks: {error}")),
    };
    if leaking.is_empty() {
        return None;
    }
    leaking.sort();
    let names = fold(&leaking);
    Some(format!(
        "WARNING: an earlier run found a leak in {names}, and none has seen it dry since. Inspect \
         the rack before you power it, and check with `bringup preflight '{names}'`."
    ))
}
