//! NetBox's list of devices, as its API gives it. Its CSV export is read as a sheet.

use serde_json::Value;

use super::{Field, Import, Record};
use crate::config::ConfigError;
use crate::config::problem::Place;
use crate::config::source::Source;

/// For each field, the earlier pointer wins. NetBox 4 renamed `device_role`.
const POINTERS: &[(Field, &[&str])] = &[
    (Field::Name, &["/name"]),
    (Field::Rack, &["/rack/name", "/site/slug"]),
    (Field::Role, &["/role/name", "/device_role/name"]),
    (Field::Serial, &["/serial"]),
    (Field::Unit, &["/position"]),
    (Field::Height, &["/device_type/u_height"]),
    (Field::Model, &["/device_type/model"]),
    (
        Field::SshAddress,
        &["/primary_ip4/address", "/primary_ip/address"],
    ),
    (
        Field::BmcAddress,
        &[
            "/oob_ip/address",
            "/custom_fields/bmc_ip",
            "/custom_fields/bmc_address",
        ],
    ),
    (Field::BmcMac, &["/custom_fields/bmc_mac"]),
];

pub fn read(source: &Source) -> Option<Result<Import, ConfigError>> {
    let start: String = source
        .text
        .chars()
        .filter(|c| !c.is_whitespace())
        .take(2)
        .collect();
    let is_its = ["{\"", "[{"].contains(&start.as_str()) && !source.text.contains("\"hosts\"");
    is_its.then(|| devices(source))
}

fn devices(source: &Source) -> Result<Import, ConfigError> {
    let refused = |why: String| ConfigError::new(&source.label, why);
    let reply: Value = serde_json::from_str(&source.text)
        .map_err(|error| refused(format!("is not whole JSON: {error}; export it again")))?;
    let devices = reply.as_array().or(reply["results"].as_array());
    let devices = devices
        .ok_or_else(|| refused("has no `results`; export /api/dcim/devices/ from NetBox".into()))?;
    if let Some(count) = reply["count"]
        .as_u64()
        .filter(|count| *count > devices.len() as u64)
    {
        return Err(refused(format!(
            "is one page, with {} of {count} devices; export it again with ?limit=0",
            devices.len()
        )));
    }
    let mut import = Import {
        kind: "NetBox export",
        ..Import::default()
    };
    for (number, device) in (1..).zip(devices) {
        let id = device["id"].as_u64().unwrap_or(number);
        let mut record = Record::at(Place {
            sheet: Some(format!("device {id}")),
            ..Place::in_file(&source.label)
        });
        for (field, pointers) in POINTERS {
            let text = |pointer: &&'static str| match device.pointer(pointer)? {
                Value::String(text) => {
                    Some((*pointer, text.trim().to_owned())).filter(|(_, text)| !text.is_empty())
                }
                Value::Number(number) => Some((*pointer, number.to_string())),
                _ => None,
            };
            if let Some((pointer, text)) = pointers.iter().find_map(text) {
                import.map(*field, &pointer[1..].replace('/', "."));
                record.set(*field, text);
            }
        }
        if record.get(Field::Name).is_none() {
            record.set(Field::Name, format!("device-{id}"));
            import.problems.push(
                record
                    .place
                    .warn("assumed.name", "it has no name, and was given this one")
                    .of([record.name()]),
            );
        }
        let tags = device["tags"].as_array().into_iter().flatten();
        record.groups = tags
            .filter_map(|tag| tag["slug"].as_str().or(tag.as_str()))
            .map(Into::into)
            .collect();
        import.records.push(record);
    }
    Ok(import)
}
