//! Turns an inventory's entries into devices, and checks that no name is used twice.

use std::collections::HashMap;
use std::sync::Arc;

use serde_saphyr::{Location, Spanned};

use super::baselines::{BaselineLoader, Baselines};
use super::file::{Defaults, DeviceEntry, PerDevice, WrittenInventory};
use super::inherit::EntrySettings;
use super::ranges::{self, EntryRanges};
use super::{equipment, readings};
use crate::config::device::Device;
use crate::config::error::ConfigError;
use crate::config::source::Source;
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::model::range::MOST_NAMES;

/// Every device of an inventory in the order of the file, the baselines that they name, and the
/// errors of the baselines that could not be loaded.
pub(super) fn resolve_devices(
    file: &WrittenInventory,
    source: &Source,
    platforms: &[&str],
) -> Result<(Vec<Device>, Baselines, Vec<ConfigError>), ConfigError> {
    let mut resolver = Resolver {
        source,
        names: HashMap::new(),
        mac_owners: HashMap::new(),
        baselines: BaselineLoader::new(source, platforms),
    };
    let mut devices = Vec::new();
    let mut feeds = HashMap::new();
    for (rack_name, rack) in &file.racks {
        resolver.claim_name(rack_name, NameKind::Rack, rack.referenced)?;
        refuse_default_address(&rack.value.defaults, source)?;
        refuse_default_address(&file.defaults, source)?;
        for entry in &rack.value.devices {
            let settings = EntrySettings {
                entry,
                rack_defaults: &rack.value.defaults,
                file_defaults: &file.defaults,
                source,
            };
            let mut of_entry = resolver.resolve_entry(&settings, rack_name)?;
            equipment::connect(&mut of_entry, entry, file, source)?;
            equipment::refuse_second_spelling(&mut feeds, &of_entry, entry, source)?;
            readings::set_commands(&mut of_entry, entry, source)?;
            devices.extend(of_entry);
            if devices.len() > MOST_NAMES {
                return Err(ranges::too_many_devices(entry.name.referenced, source));
            }
        }
    }
    let (baselines, errors) = resolver.baselines.finish();
    Ok((devices, baselines, errors))
}

/// An address in the defaults would point many devices at one machine.
fn refuse_default_address(defaults: &Defaults, source: &Source) -> Result<(), ConfigError> {
    let bmc = defaults.bmc.address.as_ref();
    let ssh = defaults.ssh.address.as_ref();
    let interface = defaults.provision.addresses.values().next();
    match bmc.or(ssh).or(interface) {
        Some(address) => Err(source.error(
            address.referenced,
            "an address cannot be a default; move it to a device",
        )),
        None => Ok(()),
    }
}

/// What a name stands for. Racks, groups and devices share one set of names, because any of them
/// can be the target of a command.
#[derive(Clone, Copy, PartialEq)]
enum NameKind {
    Rack,
    Group,
    Device,
}

impl NameKind {
    fn noun(self) -> &'static str {
        match self {
            Self::Rack => "rack",
            Self::Group => "group",
            Self::Device => "device",
        }
    }
}

/// The latest use of a name.
struct NameUse {
    kind: NameKind,
    location: Location,
}

/// What must be remembered from one entry to the next.
struct Resolver<'a> {
    source: &'a Source,
    names: HashMap<Name, NameUse>,
    /// The latest device that was given each MAC address.
    mac_owners: HashMap<Mac, Name>,
    baselines: BaselineLoader<'a>,
}

impl Resolver<'_> {
    /// Makes a device for each of the entry's names, and then fills the devices in key by key.
    fn resolve_entry(
        &mut self,
        settings: &EntrySettings<'_>,
        rack: &Name,
    ) -> Result<Vec<Device>, ConfigError> {
        let mut devices = self.name_devices(settings.entry, rack)?;
        let ranges = EntryRanges {
            source: self.source,
            device_count: devices.len(),
        };
        set_access(&mut devices, settings, &ranges)?;
        self.set_identities(&mut devices, settings.entry, &ranges)?;
        set_provision(&mut devices, settings, &ranges)?;

        let route = settings.route()?;
        let facility = settings.facility();
        let baseline = match settings.baseline_reference() {
            Some(reference) => self.baselines.load(reference.value, reference.referenced),
            None => None,
        };
        for device in &mut devices {
            device.route = route.clone();
            device.facility = facility.clone();
            device.baseline = baseline.clone();
        }
        Ok(devices)
    }

    /// The entry's devices, with only their names, rack, role and groups.
    fn name_devices(
        &mut self,
        entry: &DeviceEntry,
        rack: &Name,
    ) -> Result<Vec<Device>, ConfigError> {
        let names: Vec<Name> = ranges::expand(&entry.name, self.source)?;
        for name in &names {
            self.claim_name(name, NameKind::Device, entry.name.referenced)?;
        }
        let mut groups = Vec::new();
        for group in &entry.groups {
            self.claim_name(&group.value, NameKind::Group, group.referenced)?;
            groups.push(group.value.clone());
        }
        let devices = names.into_iter().map(|name| Device {
            role: entry.role,
            groups: groups.clone(),
            ..Device::bare(name, rack.clone())
        });
        Ok(devices.collect())
    }

    /// Records the use of a name. Only the name of a group may be used again, and only for a group.
    fn claim_name(
        &mut self,
        name: &Name,
        kind: NameKind,
        location: Location,
    ) -> Result<(), ConfigError> {
        let Some(earlier) = self.names.insert(name.clone(), NameUse { kind, location }) else {
            return Ok(());
        };
        if kind == NameKind::Group && earlier.kind == NameKind::Group {
            return Ok(());
        }
        let message = format!(
            "`{name}` already names a {}, at line {}; rename one of them",
            earlier.kind.noun(),
            earlier.location.line()
        );
        Err(self.source.error(location, message))
    }

    /// Sets each device's serial number, MAC address and rack unit.
    fn set_identities(
        &mut self,
        devices: &mut [Device],
        entry: &DeviceEntry,
        ranges: &EntryRanges<'_>,
    ) -> Result<(), ConfigError> {
        if let Some(serials) = &entry.serial {
            for (device, serial) in devices.iter_mut().zip(ranges.texts(serials, "serial")?) {
                device.serial = Some(serial);
            }
        }
        if let Some(macs) = &entry.mac {
            for (device, mac) in devices.iter_mut().zip(ranges.texts(macs, "MAC")?) {
                self.set_mac(device, &mac, macs);
            }
        }
        if let Some(units) = &entry.unit {
            for (device, unit) in devices.iter_mut().zip(ranges.texts(units, "unit")?) {
                let is_zero_u = unit == "0" && device.role.is_facility_equipment();
                if !is_zero_u {
                    // A unit that is not a number is left for `lint` to report.
                    device.unit = unit.parse().ok();
                }
            }
        }
        Ok(())
    }

    /// Only an install needs a MAC address, so one that is malformed or duplicated is noted on the
    /// device, and does not stop the inventory from loading.
    fn set_mac(&mut self, device: &mut Device, text: &str, written: &PerDevice) {
        let mistake = match text.parse::<Mac>() {
            Ok(mac) => {
                device.mac = Some(mac);
                let Some(owner) = self.mac_owners.insert(mac, device.name.clone()) else {
                    return;
                };
                format!("{mac} is already the MAC of {owner}; correct one of them")
            }
            Err(why) => why,
        };
        let line = written.referenced.line();
        device.mac_error = Some(format!("`mac`, at line {line}: {mistake}"));
    }
}

/// Sets how each device's BMC and host are reached. A device has a BMC or a host only if its own
/// entry has that section, whatever the defaults hold.
fn set_access(
    devices: &mut [Device],
    settings: &EntrySettings<'_>,
    ranges: &EntryRanges<'_>,
) -> Result<(), ConfigError> {
    if let Some(bmc) = &settings.entry.bmc
        && (bmc.address.is_some() || settings.entry.readings.is_none())
    {
        let pattern = require_address(&bmc.address, "bmc", settings)?;
        for (device, address) in devices.iter_mut().zip(ranges.addresses(pattern)?) {
            device.bmc = Some(settings.bmc_access(&device.name, address));
        }
    }
    if let Some(ssh) = &settings.entry.ssh {
        let pattern = require_address(&ssh.address, "ssh", settings)?;
        for (device, address) in devices.iter_mut().zip(ranges.addresses(pattern)?) {
            device.ssh = Some(settings.ssh_access(&device.name, address));
        }
    }
    Ok(())
}

fn require_address<'a>(
    address: &'a Option<Spanned<String>>,
    section: &str,
    settings: &EntrySettings<'_>,
) -> Result<&'a Spanned<String>, ConfigError> {
    address.as_ref().ok_or_else(|| {
        let message =
            format!("this device's `{section}` has no `address`; add one, or remove `{section}`");
        settings
            .source
            .error(settings.entry.name.referenced, message)
    })
}

/// Sets each device's install settings, and its share of `provision.addresses`.
fn set_provision(
    devices: &mut [Device],
    settings: &EntrySettings<'_>,
    ranges: &EntryRanges<'_>,
) -> Result<(), ConfigError> {
    let provision = Arc::new(settings.provision());
    for (interface, pattern) in &provision.addresses {
        for (device, address) in devices.iter_mut().zip(ranges.ipv4_addresses(pattern)?) {
            device.addresses.push((interface.clone(), address));
        }
    }
    for device in devices {
        device.provision = Arc::clone(&provision);
    }
    Ok(())
}
