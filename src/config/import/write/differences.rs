//! Compares imported devices with those of the inventory that they are to replace.

use indexmap::IndexMap;
use serde::Serialize;

use crate::config::import::record::{DeviceRecord, Field};

/// The fields that are compared, in the order in which their differences are listed.
const COMPARED_FIELDS: [Field; 10] = [
    Field::Rack,
    Field::Role,
    Field::Serial,
    Field::Unit,
    Field::Height,
    Field::Groups,
    Field::Mac,
    Field::BmcMac,
    Field::BmcAddress,
    Field::SshAddress,
];

/// One change that an import makes to an inventory.
#[derive(Serialize)]
pub struct ImportDifference {
    /// The device's name.
    pub device: String,
    /// The field that changes. None if the whole device is added or removed, in which case `now` or
    /// `was` is its rack.
    pub field: Option<Field>,
    /// The value in the existing inventory.
    pub was: Option<String>,
    /// The imported value.
    pub now: Option<String>,
}

/// Every difference between two lists of devices, which are matched by name. Added and changed
/// devices come first, and removed ones last.
pub fn differences(old: &[DeviceRecord], new: &[DeviceRecord]) -> Vec<ImportDifference> {
    let old = by_name(old);
    let new = by_name(new);
    let mut differences = Vec::new();
    for (name, new_record) in &new {
        match old.get(name) {
            Some(old_record) => differences.extend(changed_fields(old_record, new_record)),
            None => differences.push(ImportDifference {
                device: name.to_string(),
                field: None,
                was: None,
                now: compared_value(new_record, Field::Rack),
            }),
        }
    }
    for (name, old_record) in &old {
        if !new.contains_key(name) {
            differences.push(ImportDifference {
                device: name.to_string(),
                field: None,
                was: compared_value(old_record, Field::Rack),
                now: None,
            });
        }
    }
    differences
}

fn by_name(records: &[DeviceRecord]) -> IndexMap<&str, &DeviceRecord> {
    records
        .iter()
        .map(|record| (record.name(), record))
        .collect()
}

fn changed_fields(old: &DeviceRecord, new: &DeviceRecord) -> Vec<ImportDifference> {
    let mut changes = Vec::new();
    for field in COMPARED_FIELDS {
        let was = compared_value(old, field);
        let now = compared_value(new, field);
        if was != now {
            changes.push(ImportDifference {
                device: new.name().into(),
                field: Some(field),
                was,
                now,
            });
        }
    }
    changes
}

/// A field's value as text. No role is the same as `compute`.
fn compared_value(record: &DeviceRecord, field: Field) -> Option<String> {
    match field {
        Field::Groups => Some(record.groups.join(", ")).filter(|groups| !groups.is_empty()),
        Field::Role => Some(record.get(Field::Role).unwrap_or("compute").into()),
        _ => record.get(field).map(String::from),
    }
}
