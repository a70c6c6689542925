//! Reads an inventory's devices as unchecked text, for `lint` and `import`.
//!
//! Loading an inventory stops at its first mistake. Records keep malformed and duplicated values,
//! each with its position, so that every mistake can be reported at once.

use serde_saphyr::{Location, Spanned};

use super::file::{DeviceEntry, PerDevice, WrittenInventory};
use super::inherit::EntrySettings;
use super::ranges::too_many_devices;
use crate::config::error::ConfigError;
use crate::config::import::{DeviceRecord, Field};
use crate::config::problem::{Place, Problem};
use crate::config::source::Source;
use crate::config::yaml;
use crate::model::range::{self, MOST_NAMES};
use crate::model::text::count;

/// A record for each device, and a problem for each range that is malformed or of the wrong length.
pub fn records(source: &Source) -> Result<(Vec<DeviceRecord>, Vec<Problem>), ConfigError> {
    let file: WrittenInventory = yaml::read(source)?;
    let mut records = Vec::new();
    let mut problems = Vec::new();
    for (rack_name, rack) in &file.racks {
        let rack_place = Place::in_yaml(&source.label, rack.referenced);
        for entry in &rack.value.devices {
            let settings = EntrySettings {
                entry,
                rack_defaults: &rack.value.defaults,
                file_defaults: &file.defaults,
                source,
            };
            for mut record in expand_entry(entry, &source.label, &mut problems) {
                record.set_at(Field::Rack, rack_name.as_str(), rack_place.clone());
                set_shared_fields(&mut record, &settings);
                records.push(record);
            }
            if records.len() > MOST_NAMES {
                return Err(too_many_devices(entry.name.referenced, source));
            }
        }
    }
    Ok((records, problems))
}

/// Sets the fields that are the same for all the devices of an entry.
fn set_shared_fields(record: &mut DeviceRecord, settings: &EntrySettings<'_>) {
    let entry = settings.entry;
    record.set(Field::Role, entry.role.to_string());
    if let Some(height) = *entry.height {
        record.set(Field::Height, height.to_string());
    }
    if let Some(system) = settings.bmc_system() {
        record.set(Field::BmcSystem, system);
    }
    if let Some(port) = settings.ssh_port() {
        record.set(Field::SshPort, port.to_string());
    }
    for group in &entry.groups {
        record.groups.push(group.value.to_string());
    }
}

/// A key of an entry that holds one value for each device, before its ranges are expanded.
struct RangedKey {
    patterns: Vec<String>,
    location: Location,
}

impl RangedKey {
    fn from_range(range: &Spanned<String>) -> Self {
        Self {
            patterns: vec![range.value.clone()],
            location: range.referenced,
        }
    }

    fn from_list(list: &PerDevice) -> Self {
        Self {
            patterns: list.value.clone().into_list(),
            location: list.referenced,
        }
    }
}

/// The entry's ranged keys, each of which may be absent. The name comes first.
fn ranged_keys(entry: &DeviceEntry) -> [(Field, Option<RangedKey>); 7] {
    // Several devices may be behind one command's address, so `lint` has another rule for those.
    let bmc_address = match &entry.bmc {
        Some(bmc) if entry.readings.is_none() => bmc.address.as_ref(),
        _ => None,
    };
    let ssh_address = entry.ssh.as_ref().and_then(|ssh| ssh.address.as_ref());
    let from_list = |list: &Option<PerDevice>| list.as_ref().map(RangedKey::from_list);
    [
        (Field::Name, Some(RangedKey::from_range(&entry.name))),
        (Field::Serial, from_list(&entry.serial)),
        (Field::Unit, from_list(&entry.unit)),
        (Field::Mac, from_list(&entry.mac)),
        (Field::BmcMac, from_list(&entry.bmc_mac)),
        (Field::BmcAddress, bmc_address.map(RangedKey::from_range)),
        (Field::SshAddress, ssh_address.map(RangedKey::from_range)),
    ]
}

/// A record for each of the entry's names, with its share of each ranged key. If the name itself is
/// malformed there are no records, but the other ranges are still checked.
fn expand_entry(entry: &DeviceEntry, file: &str, problems: &mut Vec<Problem>) -> Vec<DeviceRecord> {
    let mut records = Vec::new();
    for (field, key) in ranged_keys(entry) {
        let Some(key) = key else {
            continue;
        };
        let place = Place::in_yaml(file, key.location);
        let texts = match range::expand_all(key.patterns.iter().map(|pattern| pattern.trim())) {
            Ok(texts) => texts,
            Err(why) => {
                problems.push(place.fail(field.malformed_check(), why));
                continue;
            }
        };
        if field == Field::Name {
            records = vec![DeviceRecord::at(place.clone()); texts.len()];
        } else if !records.is_empty() && texts.len() != records.len() {
            let message = format!(
                "the name expands to {}, but the {field} expands to {}; give one for each device",
                count(records.len(), "device"),
                count(texts.len(), "value"),
            );
            problems.push(place.fail(field.malformed_check(), message));
            continue;
        }
        for (record, text) in records.iter_mut().zip(texts) {
            record.set_at(field, text, place.clone());
        }
    }
    records
}
