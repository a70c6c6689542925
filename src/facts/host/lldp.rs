//! Reads the switch port that each Ethernet interface reaches, from `lldpctl`.

use serde_json::Value;

use super::neighbour::{Neighbour, Neighbours, with_sudoers_remedy};
use super::outputs::ProbeOutputs;
use super::probe::{Lane, Probe};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::Reading;

/// Lists the neighbours that lldpd has heard. It uses sudo only if it fails without.
pub static LLDP: Probe = Probe::new(
    "lldp",
    "command -v lldpctl >/dev/null || exit 127; \
     lldpctl -f json 2>/dev/null || $SUDO lldpctl -f json",
)
.needs_tool("lldpd")
.lane(Lane::Fabric)
.needs_root(&["/usr/sbin/lldpctl -f json"]);

/// The neighbours of each interface.
pub fn read(outputs: &ProbeOutputs<'_>) -> Reading<Neighbours> {
    let neighbours = outputs.parsed(&LLDP, parse);
    neighbours.map_err(|unread| with_sudoers_remedy(&LLDP, unread))
}

/// Parses the output of `lldpctl -f json`. `None` if the text is not that.
fn parse(text: &str) -> Option<Neighbours> {
    let report: Value = serde_json::from_str(text).ok()?;
    if !report["lldp"].is_object() {
        return None;
    }
    // lldpctl gives an object if there is one neighbour, and a list of such objects for more.
    let entries = match &report["lldp"]["interface"] {
        Value::Array(entries) => entries.as_slice(),
        entry => std::slice::from_ref(entry),
    };
    let mut neighbours = Neighbours::new();
    for (interface, details) in entries.iter().flat_map(Value::members) {
        let of_interface = neighbours.entry(interface.into()).or_default();
        of_interface.push(neighbour(details));
    }
    Some(neighbours)
}

fn neighbour(details: &Value) -> Neighbour {
    let port = &details["port"];
    Neighbour {
        device: device_names(&details["chassis"]),
        port: port_names(port),
        width: None,
        max_frame_size: port["mfs"].scalar().and_then(|size| size.parse().ok()),
    }
}

/// The switch's name, if it has one, and then its chassis id.
fn device_names(mut chassis: &Value) -> Vec<String> {
    let mut names = Vec::new();
    // A chassis that has a name is nested one level down, under that name.
    if let Some((name, nested)) = chassis.members().next()
        && nested["id"].is_object()
    {
        names.push(name.to_owned());
        chassis = nested;
    }
    if let Some(id) = chassis["id"]["value"].scalar() {
        names.push(id);
    }
    names
}

/// The port's id and its description. The description comes first if the id is a MAC address.
fn port_names(port: &Value) -> Vec<String> {
    let id = port["id"]["value"].scalar();
    let description = port["descr"].scalar();
    let names = if port["id"]["type"] == "mac" {
        [description, id]
    } else {
        [id, description]
    };
    names.into_iter().flatten().collect()
}
