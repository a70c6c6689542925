//! The power that a rack's soak draws, which its simulated PDUs, shelves and CDUs show.
//!
//! A simulated soak of hours takes a moment, so nodes that would be under load together take turns,
//! and a meter may be read only once they have ended. A node's load therefore stays on the meters
//! until the node is stopped, or is given some other command.

use std::sync::Mutex;

use serde_json::Value;

use super::machine::Machine;
use super::state::locked;

/// A soak adds this share of a GPU's power limit to what its node draws when idle.
const ADDED_SHARE: f64 = 0.85;

/// The value in which a node keeps what its soak adds to its draw.
const NODE_LOAD: &str = "soak_watts";
/// The value in which a PDU or a shelf keeps the sum of those over its rack, and a CDU over all the
/// racks that it cools.
const RACK_LOAD: &str = "rack_load";

/// Held while a sum is made and handed out, so that an older sum never replaces a newer one.
static SUMMING: Mutex<()> = Mutex::new(());

/// Puts a node's GPUs under load.
pub fn switch_on(node: &Machine) {
    let gpus = node.values().listed_gpus();
    let limits = gpus.iter().filter_map(|gpu| gpu["power_limit"].as_f64());
    set(node, (limits.sum::<f64>() * ADDED_SHARE).round());
}

/// Takes the load off a node, if it has any.
pub fn switch_off(node: &Machine) {
    set(node, 0.0);
}

fn set(node: &Machine, watts: f64) {
    if node.values().number(NODE_LOAD).unwrap_or(0.0) == watts {
        return;
    }
    let _only_one = locked(&SUMMING);
    node.state.change(|values| values.set(NODE_LOAD, watts));
    let load_on = |rack: &Value| -> f64 {
        let machines = node.fleet.in_rack(rack).into_iter();
        machines
            .filter_map(|it| it.values().number(NODE_LOAD))
            .sum()
    };
    let rack = node.values().get("rack").clone();
    let of_rack = load_on(&rack);
    let machines = node.fleet.in_rack(&rack);
    for meter in machines.iter().filter(|it| it.values().has(RACK_LOAD)) {
        let total = match meter.values().get("serves").as_array() {
            Some(racks) => racks.iter().map(load_on).sum(),
            None => of_rack,
        };
        meter.change(|values| values.set(RACK_LOAD, total));
    }
}
