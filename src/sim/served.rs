//! The inventory that points at a running simulator.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::{PASSWORD, USER};
use crate::config::device::Device;
use crate::config::inventory::Baselines;
use crate::model::SCHEMA;
use crate::model::name::Name;

pub const HEADING: &str =
    "# SIMULATED. `bringup sim serve` wrote this file, and will write over it.\n";

/// Its text, and the files that it names, by name. Those belong in `folder`, beside it.
pub fn inventory<'a>(
    devices: &[Device],
    baselines: &'a Baselines,
    [catalogue, cabling]: [Option<&std::path::Path>; 2],
    folder: &str,
) -> (String, Vec<(String, &'a str)>) {
    let baseline_name = |index: usize| format!("baseline-{}.yaml", index + 1);
    let mut files = vec![("password".to_owned(), PASSWORD)];
    files.extend(
        baselines
            .values()
            .enumerate()
            .map(|(index, file)| (baseline_name(index), file.source.text.as_str())),
    );

    let mut racks: IndexMap<&Name, String> = IndexMap::new();
    for device in devices {
        let baseline = device
            .baseline
            .as_ref()
            .and_then(|label| baselines.get_index_of(label));
        let entry = json!({
            "name": device.name,
            "role": device.role,
            "serial": device.serial,
            "unit": device.unit,
            "groups": device.groups,
            "baseline": baseline.map(|index| format!("./{folder}/{}", baseline_name(index))),
            "bmc": device.bmc.as_ref().map(|bmc| json!({"address": bmc.address})),
            "ssh": device.ssh.as_ref().map(|ssh| json!({"address": ssh.address})),
            "facility": device.facility,
        });
        *racks.entry(&device.rack).or_default() += &format!("      - {}\n", without_nulls(entry));
    }
    let password = json!({"file": format!("{folder}/password")});
    let named = [("catalogue", catalogue), ("cabling", cabling)].into_iter();
    let named: String = named
        .filter_map(|(key, path)| Some(format!("{key}: {}\n", json!(path?.to_string_lossy()))))
        .collect();
    let mut text = format!(
        "{HEADING}schema: {SCHEMA}\nsimulator: {{external: true}}\n{named}defaults:\n  jump: none\n  \
         bmc: {{user: {USER}, password: {password}}}\n  \
         ssh: {{user: {USER}, password: {password}, sudo: true, config: none}}\nracks:\n"
    );
    text.extend(
        racks
            .iter()
            .map(|(rack, entries)| format!("  \"{rack}\":\n    devices:\n{entries}")),
    );
    (text, files)
}

fn without_nulls(value: Value) -> Value {
    let Value::Object(map) = value else {
        return value;
    };
    map.into_iter()
        .filter(|(_, value)| !value.is_null())
        .map(|(key, value)| (key, without_nulls(value)))
        .collect()
}
