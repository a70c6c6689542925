//! What a machine's ports reach: the switch ports in the cabling plan, or else one switch for each
//! rail.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::values::Values;
use crate::config::baseline::Baseline;
use crate::config::cabling::{CablingPlan, LinkEnd, device_key};
use crate::config::device::Device;
use crate::config::ports::{Network, PortUse};
use crate::model::text::sha256;

/// By a device's name, the near and the far end of each of its planned links.
pub type PlannedLinks<'a> = HashMap<String, Vec<(&'a LinkEnd, &'a LinkEnd)>>;

/// Sorts the plan's links by device.
pub fn planned_links(plan: Option<&CablingPlan>) -> PlannedLinks<'_> {
    let mut links = PlannedLinks::new();
    for (near, far, _) in plan.into_iter().flat_map(CablingPlan::links_from_each_end) {
        links
            .entry(device_key(&near.device))
            .or_default()
            .push((near, far));
    }
    links
}

/// Gives each port its far end. A port that the plan lacks reaches the switch port numbered
/// `position`, which counts the inventory's compute devices from 1.
pub fn connect(
    values: &mut Values,
    device: &Device,
    baseline: Option<&Baseline>,
    links: &PlannedLinks<'_>,
    position: usize,
) {
    let no_port_map = Network::default();
    let port_map = baseline.map_or(&no_port_map, |baseline| &baseline.network);
    let own_links = links
        .get(&device_key(device.name.as_str()))
        .map_or(&[][..], Vec::as_slice);

    let mut first_planned_port = None;
    for (index, (name, port)) in values.ports_mut().enumerate() {
        let usage = port_map
            .ports
            .get(name)
            .copied()
            .unwrap_or(PortUse::Rail(index as u16));
        let planned = own_links
            .iter()
            .find(|(near, _)| port_map.port_named(&near.port) == *name);
        port["far"] = match (planned, usage) {
            (Some((_, far)), _) => {
                first_planned_port.get_or_insert_with(|| name.clone());
                json!({"switch": far.device, "port": far.port})
            }
            (None, PortUse::Rail(rail)) => {
                json!({"switch": format!("leaf{rail}"), "port": position.to_string()})
            }
            (None, other) => {
                json!({"switch": format!("{other}{index}"), "port": format!("swp{position}")})
            }
        };
        port["is_rail"] = matches!(usage, PortUse::Rail(_)).into();
    }
    // This is the port whose cable a fault moves, by setting `cabling.moved`.
    values.set("cabling.planned", first_planned_port);
}

/// Moves the cables that a fault has moved, and adds what the host's tools print of each far end.
pub fn as_the_host_sees_it(values: &mut Values) {
    if values.is("cabling.moved", true)
        && let Some(name) = values.text("cabling.planned").map(String::from)
    {
        *values.slot(["ports", &name, "far", "port"]) = "64".into();
    }
    if values.is("cabling.swapped", true) {
        swap_last_two_rails(values);
    }
    for (_, port) in values.ports_mut() {
        let far = &mut port["far"];
        let switch = far["switch"].as_str().unwrap_or("").to_owned();
        let label = far["port"].as_str().unwrap_or("").to_owned();
        far["number"] = port_number(&label).into();
        far["guid"] = sha256(switch.as_bytes())[..16].into();
        // The same two names as JSON strings, for the template of LLDP's output.
        far["quoted"] = json!([json!(switch).to_string(), json!(label).to_string()]);
    }
}

fn swap_last_two_rails(values: &mut Values) {
    let ports = values.ports_mut().map(|(_, port)| port);
    let mut rails: Vec<&mut Value> = ports.filter(|port| port["is_rail"] == true).collect();
    if let [.., one, other] = &mut rails[..] {
        std::mem::swap(&mut one["far"], &mut other["far"]);
    }
}

/// The number that InfiniBand's tools give the switch port with this label. An NDR switch has two
/// ports in each cage, so `3/2` and `1/3/2` are both port 6.
fn port_number(label: &str) -> u32 {
    let numbers: Vec<u32> = label
        .split(|c: char| !c.is_ascii_digit())
        .flat_map(str::parse)
        .collect();
    match numbers[..] {
        [cage @ 1..=1000, half @ 1..=2] | [1, cage @ 1..=1000, half @ 1..=2] => {
            (cage - 1) * 2 + half
        }
        [.., last] => last,
        [] => 1,
    }
}
