//! The inventory that `sim serve` writes, which points at the running simulator.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::options::{PASSWORD, USER};
use crate::config::device::{Device, RackSize};
use crate::config::inventory::Baselines;
use crate::model::SCHEMA;
use crate::model::name::Name;

/// The inventory's first line, by which a later `sim serve` knows that it may replace the file.
pub const HEADING: &str =
    "# SIMULATED. `bringup sim serve` wrote this file, and will write over it.\n";

/// The inventory's text, and the name and text of each file that it refers to. Those files belong
/// in `folder`, beside the inventory.
pub fn inventory<'a>(
    devices: &[Device],
    baselines: &'a Baselines,
    rack_sizes: &IndexMap<Name, RackSize>,
    [state, catalogue, cabling, definitions]: [Option<&Path>; 4],
    folder: &str,
) -> (String, Vec<(String, &'a str)>) {
    let mut files = vec![("password".to_owned(), PASSWORD)];
    for (index, file) in baselines.values().enumerate() {
        files.push((baseline_file_name(index), file.source.text.as_str()));
    }

    let mut settings = String::from("external: true");
    if !rack_sizes.is_empty() {
        settings += &format!(", rack_sizes: {}", json!(rack_sizes));
    }
    let mut text = format!("{HEADING}schema: {SCHEMA}\nsimulator: {{{settings}}}\n");
    for (key, path) in [
        ("state", state),
        ("catalogue", catalogue),
        ("cabling", cabling),
        ("definitions", definitions),
    ] {
        if let Some(path) = path {
            text += &format!("{key}: {}\n", json!(path.to_string_lossy()));
        }
    }
    let password = json!({"file": format!("{folder}/password")});
    text += "defaults:\n  jump: none\n";
    text += &format!("  bmc: {{user: {USER}, password: {password}}}\n");
    text += &format!("  ssh: {{user: {USER}, password: {password}, sudo: true, config: none}}\n");

    let mut racks: IndexMap<&Name, Vec<&Device>> = IndexMap::new();
    for device in devices {
        racks.entry(&device.rack).or_default().push(device);
    }
    // A CDU may name only racks that the inventory has.
    for rack in devices.iter().flat_map(|device| &device.serves) {
        racks.entry(rack).or_default();
    }
    text += "racks:\n";
    for (rack, devices) in racks {
        text += &format!("  \"{rack}\":\n    devices:");
        text += if devices.is_empty() { " []\n" } else { "\n" };
        for device in devices {
            text += &format!("      - {}\n", entry(device, baselines, folder));
        }
    }
    (text, files)
}

/// One device's entry. It is written as JSON, which is also YAML and needs no care over quoting.
fn entry(device: &Device, baselines: &Baselines, folder: &str) -> Value {
    let baseline = device
        .baseline
        .as_ref()
        .and_then(|label| baselines.get_index_of(label));
    without_nulls(json!({
        "name": device.name,
        "role": device.role,
        "serial": device.serial,
        "unit": device.unit,
        "feed": device.feed,
        "serves": (!device.serves.is_empty()).then_some(&device.serves),
        "groups": device.groups,
        "baseline": baseline.map(|index| format!("./{folder}/{}", baseline_file_name(index))),
        "bmc": device.bmc.as_ref().map(|bmc| json!({"address": bmc.address, "system": bmc.system})),
        "ssh": device.ssh.as_ref().map(|ssh| json!({"address": ssh.address})),
        "facility": facility(device),
    }))
}

/// The device's limits as an inventory gives them. A run saves a power without its unit.
fn facility(device: &Device) -> Value {
    let mut facility = json!(device.facility);
    if let Some(power) = device.facility.device_power {
        facility["device_power"] = power.to_string().into();
    }
    facility
}

fn baseline_file_name(index: usize) -> String {
    format!("baseline-{}.yaml", index + 1)
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(members) = value else {
        return value;
    };
    let given = members.into_iter().filter(|(_, member)| !member.is_null());
    given
        .map(|(key, member)| (key, without_nulls(member)))
        .collect()
}
