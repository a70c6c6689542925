//! The values that drift reads from a BMC: firmware, BIOS settings, boot order and serials.

use std::sync::LazyLock;

use regex::Regex;

use crate::checks::names_setting;
use crate::config::baseline::Baseline;
use crate::config::pin::Pin;
use crate::drift::part_history::MACHINE;
use crate::drift::source::{DriftItem, DriftSource, NO_SERIAL};
use crate::facts::bmc::{Bios, BmcFacts, Component, FirmwareEntry, SensorKind};
use crate::model::reading::{Listing, Reading, Unread};

/// Matches a time of day, or a date in ISO or US form.
static TIME_OR_DATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\d\d:\d\d:\d\d|\d{4}-\d\d-\d\d|\d\d/\d\d/\d{4}").expect("the pattern is fixed")
});

/// The versions of the BMC, the BIOS and each running image in the firmware inventory.
pub fn firmware(bmc: &BmcFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    let pins = &baseline.firmware;

    let bmc_version =
        DriftItem::from_reading(&bmc.manager, |controller| controller.version.as_ref());
    source.add("bmc", bmc_version.with_pin(pins.bmc.as_ref()));
    if let Some(version) = &bmc.bios_version {
        source.add("bios", DriftItem::of(version).with_pin(pins.bios.as_ref()));
    }

    for image in &bmc.firmware.items {
        if image.running {
            let pin = image_pin(image, bmc, baseline);
            let version = DriftItem::from_field(&image.version).with_pin(pin);
            source.add(image.stable_label(), version);
        }
    }
    source.add_gaps(&bmc.firmware.gaps);

    // The inventory lacks the GPU baseboard's images while the baseboard cannot be read.
    if let Some(Err(reason)) = &bmc.baseboard {
        source.add_gap(reason);
    }
    Ok(())
}

/// The first component pin that matches the image. The BIOS's own image falls back on the BIOS pin.
fn image_pin<'a>(image: &FirmwareEntry, bmc: &BmcFacts, baseline: &'a Baseline) -> Option<&'a Pin> {
    for (pattern, pin) in &baseline.firmware.components {
        if image.matches(pattern) {
            return Some(pin);
        }
    }
    let is_bios = bmc
        .platform
        .as_ref()
        .is_some_and(|platform| platform.bios_firmware.contains(&image.id));
    if is_bios {
        baseline.firmware.bios.as_ref()
    } else {
        None
    }
}

/// The BIOS attributes, secure boot and the state of the TPM.
pub fn bios_settings(bmc: &BmcFacts, baseline: &Baseline, source: &mut DriftSource) -> Reading<()> {
    match &bmc.bios {
        Ok(Some(bios)) => add_attributes(bios, baseline, source),
        Ok(None) => {}
        Err(reason) => source.add_gap(reason),
    }

    let pinned_secure_boot = baseline.security.secure_boot.map(|switch| switch.0);
    let secure_boot = DriftItem::from_field(&bmc.secure_boot).expecting(pinned_secure_boot);
    source.add("secure boot", secure_boot);

    if let Some(tpm) = &bmc.tpm {
        source.add("the TPM", DriftItem::of(&tpm.status));
    }
    Ok(())
}

fn add_attributes(bios: &Bios, baseline: &Baseline, source: &mut DriftSource) {
    for (name, value) in &bios.current {
        // A clock changes by itself, and a version changes with the firmware.
        if is_firmware_version(name) || TIME_OR_DATE.is_match(value) {
            continue;
        }
        let pin = baseline
            .bios
            .iter()
            .find(|(pattern, _)| names_setting(pattern, name))
            .map(|(_, pin)| pin);
        source.add(name, DriftItem::of(value).with_pin(pin));
    }
}

/// Whether a BIOS attribute only reports a version. The TLS and TPM versions are real settings.
fn is_firmware_version(attribute: &str) -> bool {
    if !attribute.contains("Version") {
        return false;
    }
    let lowercase = attribute.to_lowercase();
    !lowercase.contains("tls") && !lowercase.contains("tpm")
}

/// The boot order, and any lasting boot override.
pub fn boot_order(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    for (name, value) in &bmc.boot {
        source.add(name, DriftItem::of(value));
    }
    Ok(())
}

/// The serial of the machine as a whole.
pub fn machine_serial(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    source.add(MACHINE, DriftItem::optional(bmc.identity.serial.as_ref()));
    Ok(())
}

/// The serial of each power supply that is fitted.
pub fn supply_serials(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    for supply in &bmc.supplies.items {
        if supply.is_fitted() && !supply.is_placeholder() {
            add_serial(&supply.component, source);
        }
    }
    source.add_gaps(&bmc.supplies.gaps);
    Ok(())
}

/// The serial of each CPU.
pub fn cpu_serials(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    add_serials(&bmc.cpus, source);
    Ok(())
}

/// The serial of each GPU that the BMC lists.
pub fn gpu_serials(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    add_serials(&bmc.gpus, source);
    Ok(())
}

/// The serial of each memory module.
pub fn dimm_serials(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    add_serials(&bmc.dimms, source);
    Ok(())
}

/// The serial of each drive that the BMC lists.
pub fn drive_serials(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    add_serials(&bmc.drives, source);
    Ok(())
}

/// Each fan that is in use, with its serial if it has one.
pub fn fan_serials(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    require_host_on(bmc)?;
    let sensors = bmc.sensors.items.iter();
    for fan in sensors.filter(|sensor| sensor.kind == SensorKind::Fan && sensor.is_in_use()) {
        // Fans may share a name, and each must still be missed when it is gone.
        let mut name = fan.name.clone();
        let mut number = 1;
        while source.items.contains_key(&name) {
            number += 1;
            name = format!("{} #{number}", fan.name);
        }
        source.add(
            name,
            DriftItem::of(fan.serial.as_deref().unwrap_or(NO_SERIAL)).at(fan.location().into()),
        );
    }
    source.add_gaps(&bmc.sensors.gaps);
    Ok(())
}

/// The serial of each network adapter that the BMC lists.
pub fn adapter_serials(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    require_host_on(bmc)?;
    add_serials(&bmc.other_parts.adapters, source);
    Ok(())
}

/// The firmware version of each network adapter, which not every firmware inventory lists.
pub fn adapter_firmware(bmc: &BmcFacts, _: &Baseline, source: &mut DriftSource) -> Reading<()> {
    require_host_on(bmc)?;
    for (adapter, version) in &bmc.other_parts.adapter_firmware {
        source.add(adapter, DriftItem::of(version));
    }
    source.add_gaps(&bmc.other_parts.adapters.gaps);
    Ok(())
}

/// Fails while the host is off, since a BMC may then leave out the parts that have no power.
fn require_host_on(bmc: &BmcFacts) -> Reading<()> {
    if bmc.host_off {
        return Err(Unread::host_off());
    }
    Ok(())
}

fn add_serials(parts: &Listing<Component>, source: &mut DriftSource) {
    for part in &parts.items {
        add_serial(part, source);
    }
    source.add_gaps(&parts.gaps);
}

fn add_serial(part: &Component, source: &mut DriftSource) {
    let serial = part.serial.as_deref().unwrap_or(NO_SERIAL);
    source.add(&part.name, DriftItem::of(serial).at(part.location().into()));
}
