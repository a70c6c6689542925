//! Resolves what ties power and cooling equipment to the racks: an entry's `feed` and `serves`.

use std::collections::HashMap;
use std::slice;

use serde_saphyr::Spanned;

use super::file::{DeviceEntry, PerDevice, WrittenInventory};
use super::ranges::EntryRanges;
use crate::config::device::Device;
use crate::config::error::ConfigError;
use crate::config::source::Source;
use crate::config::yaml::TextOr;
use crate::model::name::{Name, Role};
use crate::model::range;
use crate::model::text::did_you_mean;

/// Sets the feed of each of an entry's `devices`, and the racks that it cools.
pub(super) fn connect(
    devices: &mut [Device],
    entry: &DeviceEntry,
    file: &WrittenInventory,
    source: &Source,
) -> Result<(), ConfigError> {
    refuse_keys_of_other_roles(entry, source)?;
    if let Some(written) = &entry.feed {
        let feeds = feeds_of(written, devices.len(), source)?;
        for (device, feed) in devices.iter_mut().zip(feeds) {
            device.feed = Some(feed);
        }
    }
    if entry.role == Role::Cdu {
        for device in devices {
            device.serves = match &entry.serves {
                Some(written) => served_racks(written, file, source)?,
                None => vec![device.rack.clone()],
            };
        }
    }
    Ok(())
}

/// Refuses a feed that differs from another only in letter case, since one feed would pass for two.
/// `known` holds the feeds so far, each under its name in lower case.
pub(super) fn refuse_second_spelling(
    known: &mut HashMap<String, Name>,
    devices: &[Device],
    entry: &DeviceEntry,
    source: &Source,
) -> Result<(), ConfigError> {
    for feed in devices.iter().flat_map(|device| &device.feed) {
        let first = known.entry(feed.as_str().to_lowercase());
        let first = first.or_insert_with(|| feed.clone());
        if first != feed {
            let message =
                format!("the feeds `{first}` and `{feed}` look like one; spell them alike");
            return Err(source.error(entry.name.referenced, message));
        }
    }
    Ok(())
}

/// A key that a role ignores most likely means that the entry lacks its `role`.
fn refuse_keys_of_other_roles(entry: &DeviceEntry, source: &Source) -> Result<(), ConfigError> {
    let role = entry.role;
    if let (Some(feed), false) = (&entry.feed, role.is_on_a_feed()) {
        let message = "only a pdu or a power-shelf has a `feed`; correct the `role`, or remove it";
        return Err(source.error(feed.referenced, message));
    }
    if let (Some(serves), false) = (&entry.serves, role == Role::Cdu) {
        let message = "only a cdu has `serves`; correct the `role`, or remove it";
        return Err(source.error(serves.referenced, message));
    }
    if entry.ssh.is_some() && role.is_facility_equipment() {
        let message = format!("a {role} has no host; remove this device's `ssh`");
        return Err(source.error(entry.name.referenced, message));
    }
    Ok(())
}

/// The feed of each device. One name stands for all the devices of the entry.
fn feeds_of(
    written: &PerDevice,
    device_count: usize,
    source: &Source,
) -> Result<Vec<Name>, ConfigError> {
    if let TextOr::Text(text) = &written.value
        && let Ok(feed) = text.parse::<Name>()
    {
        return Ok(vec![feed; device_count]);
    }
    let ranges = EntryRanges {
        source,
        device_count,
    };
    let mut feeds = Vec::new();
    for text in ranges.texts(written, "feed")? {
        let feed = text.parse::<Name>();
        feeds.push(feed.map_err(|why| source.error(written.referenced, why))?);
    }
    Ok(feeds)
}

/// The racks that `serves` names, one by one or as ranges.
fn served_racks(
    written: &Spanned<TextOr<Vec<String>>>,
    file: &WrittenInventory,
    source: &Source,
) -> Result<Vec<Name>, ConfigError> {
    let error = |message: String| source.error(written.referenced, message);
    let patterns = match &written.value {
        TextOr::Text(pattern) => slice::from_ref(pattern),
        TextOr::Other(patterns) => patterns,
    };
    let mut racks = Vec::new();
    for pattern in patterns.iter().flat_map(|text| range::split_list(text)) {
        for name in range::expand(pattern).map_err(error)? {
            let Some(rack) = file.racks.keys().find(|rack| rack.as_str() == name) else {
                let hint = did_you_mean(&name, file.racks.keys().map(Name::as_str));
                return Err(error(format!(
                    "the inventory has no rack named `{name}`{hint}"
                )));
            };
            if !racks.contains(rack) {
                racks.push(rack.clone());
            }
        }
    }
    if racks.is_empty() {
        return Err(error(
            "`serves` names no rack; list them, or remove it".into(),
        ));
    }
    Ok(racks)
}
