//! What a machine's ports reach: what the plan says, or else a switch for each rail.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::values::Values;
use crate::config::baseline::Baseline;
use crate::config::cabling::{CablingPlan, End, key};
use crate::config::device::Device;
use crate::config::ports::{Network, PortUse};

/// By a device's name, the near and far ends of its planned links.
type Links<'a> = HashMap<String, Vec<(&'a End, &'a End)>>;

pub fn links(plan: Option<&CablingPlan>) -> Links<'_> {
    let mut links = Links::new();
    for (near, far, _) in plan.into_iter().flat_map(CablingPlan::sides) {
        links
            .entry(key(&near.device))
            .or_default()
            .push((near, far));
    }
    links
}

/// `position` counts the inventory's compute devices from 1.
pub fn wire(
    values: &mut Values,
    device: &Device,
    baseline: Option<&Baseline>,
    links: &Links<'_>,
    position: usize,
) {
    let no_map = Network::default();
    let map = baseline.map_or(&no_map, |baseline| &baseline.network);
    let own = links.get(&key(device.name.as_str())).into_iter().flatten();
    let planned: Vec<_> = own
        .map(|(near, far)| (map.port_named(&near.port), far))
        .collect();
    let mut first = None;
    let ports = values
        .0
        .get_mut("ports")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flatten();
    for (index, (name, port)) in ports.enumerate() {
        let usage = map
            .ports
            .get(name)
            .copied()
            .unwrap_or(PortUse::Rail(index as u16));
        let usual = match usage {
            PortUse::Rail(number) => {
                json!({"switch": format!("leaf{number}"), "port": position.to_string()})
            }
            other => json!({"switch": format!("{other}{index}"), "port": format!("swp{position}")}),
        };
        let far = planned
            .iter()
            .find(|(own, _)| own == name)
            .map(|(_, far)| json!({"switch": far.device, "port": far.port}));
        first = first.or(far.is_some().then(|| name.clone()));
        (port["far"], port["is_rail"]) = (
            far.unwrap_or(usual),
            matches!(usage, PortUse::Rail(_)).into(),
        );
    }
    values.set("cabling.planned", first);
}

/// With its faults in place, as the host sees it.
pub fn as_cabled(values: &mut Values) {
    if let Some(name) = values
        .text("cabling.planned")
        .filter(|_| values.is("cabling.moved", true))
        .map(String::from)
    {
        *values.slot(["ports", &name, "far", "port"]) = "64".into();
    }
    let is_swapped = values.is("cabling.swapped", true);
    let ports = values
        .0
        .get_mut("ports")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|ports| ports.values_mut());
    let mut rails: Vec<_> = ports
        .filter(|port| is_swapped && port["is_rail"] == true)
        .collect();
    if let [.., one, other] = &mut rails[..] {
        std::mem::swap(&mut one["far"], &mut other["far"]);
    }
    let ports = values
        .0
        .get_mut("ports")
        .and_then(Value::as_object_mut)
        .into_iter()
        .flat_map(|ports| ports.values_mut());
    ports.for_each(|port| {
        let text = |key: &str| port["far"][key].as_str().unwrap_or("").to_owned();
        let numbers: Vec<u32> = text("port")
            .split(|c: char| !c.is_ascii_digit())
            .flat_map(str::parse)
            .collect();
        let number = if let [cage @ 1..=1000, half @ 1..=2] | [1, cage @ 1..=1000, half @ 1..=2] =
            numbers[..]
        {
            Some(cage * 2 - 2 + half)
        } else {
            numbers.last().copied()
        };
        let guid = crate::model::text::sha256(text("switch").as_bytes())[..16].to_owned();
        let quoted = ["switch", "port"].map(|key| Value::from(text(key)).to_string());
        (
            port["far"]["number"],
            port["far"]["guid"],
            port["far"]["quoted"],
        ) = (number.unwrap_or(1).into(), guid.into(), json!(quoted));
    });
}
