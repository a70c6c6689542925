//! The JSON of `bringup facts`.
//!
//! A value that could not be read is `null`, and so is a list of which any member could not be
//! read. An empty list means that the list was read, and has no members. Each device's `unread`
//! says what could not be read, and why.

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::equipment;
use super::listing::whole_array;
use super::unread::{UnreadFact, unread_facts};
use crate::checks::Observed;
use crate::config::device::Device;
use crate::facts::bmc::{BmcFacts, Component, FirmwareEntry, LeakDetector, LogEntry, SensorKind};
use crate::facts::host::network::Port;
use crate::facts::host::nvidia_smi::{SmiField, SmiGpu};
use crate::facts::host::{HostFacts, Version, nvme};
use crate::model::SCHEMA;
use crate::model::json::Walk;
use crate::model::text::list;
use crate::run::Run;

/// The whole document, given the result of [`device`] for each device.
pub fn json(run: &Run, devices: Vec<Value>) -> Value {
    let mut document = json!({"schema": SCHEMA, "run": run.id, "simulated": run.simulated});
    // Inside `json!` the devices would be copied, and a large run has many.
    document["devices"] = devices.into();
    document
}

/// One device's entry in the document.
pub fn device(device: &Device, observed: &Observed) -> Value {
    let unread = unread_facts(device.role, observed);
    json!({
        "name": device.name,
        "rack": device.rack,
        "role": device.role,
        "platform": observed.platform().map(|platform| &platform.name),
        "errors": errors(observed, &unread),
        "unread": unread,
        "bmc": observed.bmc().ok().map(bmc),
        "host": observed.host().ok().map(host),
    })
}

/// Whether a device's entry lacks neither its BMC, nor its host, nor a whole section of either.
pub fn is_complete(device: &Value) -> bool {
    device["errors"].items().is_empty()
}

/// Why a BMC or a host could not be read, and which whole sections are missing.
fn errors(observed: &Observed, unread: &[UnreadFact]) -> Vec<String> {
    let mut errors = observed.read_errors();
    let missing = unread.iter().filter(|fact| fact.whole);
    let sections: IndexSet<&str> = missing.map(|fact| fact.section).collect();
    if !sections.is_empty() {
        errors.push(format!("could not read {}", list(sections)));
    }
    errors
}

/// A field's value, or `None` if it is absent or could not be read. Checks must not use this,
/// because they have to tell those two cases apart.
pub fn value_of<T>(field: &SmiField<T>) -> Option<&T> {
    field.as_ref().ok()?.as_ref()
}

fn array<T>(members: &[T], describe: fn(&T) -> Value) -> Value {
    members.iter().map(describe).collect()
}

fn bmc(facts: &BmcFacts) -> Value {
    let controller = facts.manager.as_ref().ok();
    let bios = value_of(&facts.bios);
    let supply_bays = facts.supplies.whole().ok();
    let mut document = json!({
        "dialect": facts.dialect.name,
        "system": facts.system,
        "systems": facts.systems,
        "manager": controller.map(|controller| &controller.path),
        "manufacturer": facts.identity.manufacturer,
        "model": facts.identity.model,
        "serial": facts.identity.serial,
        "service_tag": facts.identity.service_tag,
        "revision": value_of(&facts.identity.revision),
        "bios_version": facts.bios_version,
        "bmc_version": controller.and_then(|controller| controller.version.as_ref()),
        "time": controller.and_then(|controller| controller.time.as_ref()),
        "power": facts.power,
        "draw_watts": value_of(&facts.draw),
        "memory_gib": facts.memory,
        "secure_boot": value_of(&facts.secure_boot),
        "psu_slots": supply_bays.map(|bays| bays.len()),
        "bios_settings_uri": bios.and_then(|bios| bios.settings_path.as_ref()),
        "system_settings_uri": facts.system_settings,
        "reset_types": facts.reset_types,
        "update_methods": facts.update_methods,
        "firmware": whole_array(&facts.firmware, firmware_image),
        "cpus": whole_array(&facts.cpus, part),
        "gpus": bmc_gpus(facts),
        "drives": whole_array(&facts.drives, part),
        "adapters": whole_array(&facts.other_parts.adapters, part),
        "psus": power_supplies(facts),
        "leak_detectors": whole_array(&facts.leak_detectors, leak_detector),
        "temperatures": temperatures(facts),
        "log": facts.log.as_ref().map(|log| whole_array(log, log_entry)),
        "settings": super::settings::json(&facts.settings),
        "bios_pending": bios.and_then(|bios| value_of(&bios.pending)),
        "bios": bios.map(|bios| &bios.current),
    });
    if facts.equipment.is_some()
        && let Some(keys) = document.as_object_mut()
    {
        keys.retain(|key, _| equipment::SHARED_KEYS.contains(&key.as_str()));
    }
    if let Some((key, readings)) = equipment::entry(facts) {
        document[key] = readings;
    }
    document
}

fn part(part: &Component) -> Value {
    json!({
        "id": part.name,
        "model": part.model,
        "serial": part.serial,
        "health": part.status.reported(),
    })
}

fn firmware_image(image: &FirmwareEntry) -> Value {
    json!({
        "id": image.id,
        "name": image.name,
        "version": value_of(&image.version),
        "running": image.running,
    })
}

fn bmc_gpus(facts: &BmcFacts) -> Value {
    // While the host is off, an empty list does not show that there are no GPUs.
    if facts.host_off && facts.gpus.is_known_empty() {
        return Value::Null;
    }
    whole_array(&facts.gpus, part)
}

/// The supplies that are fitted, or `null` if the BMC does not show which those are.
fn power_supplies(facts: &BmcFacts) -> Value {
    let Ok(bays) = facts.supplies.whole() else {
        return Value::Null;
    };
    if bays.iter().any(|bay| bay.is_placeholder()) {
        return Value::Null;
    }

    let mut supplies = Vec::new();
    for supply in bays.iter().filter(|bay| bay.is_fitted()) {
        // A supply's health may come from its sensors, and not from the part itself.
        let health = supply.status().ok().and_then(|status| status.reported());
        let mut entry = part(&supply.component);
        entry["health"] = json!(health);
        entry["firmware"] = json!(supply.firmware);
        supplies.push(entry);
    }
    supplies.into()
}

fn leak_detector(detector: &LeakDetector) -> Value {
    let mut state = detector.state.clone();
    if detector.is_summary {
        state = detector.status.reported();
    }
    json!({"id": detector.name, "state": state})
}

fn temperatures(facts: &BmcFacts) -> Value {
    let Ok(sensors) = facts.sensors.whole() else {
        return Value::Null;
    };
    sensors
        .iter()
        .filter(|sensor| sensor.kind == SensorKind::Temperature)
        .map(|sensor| json!({"name": sensor.name, "celsius": sensor.reading}))
        .collect()
}

fn log_entry(entry: &LogEntry) -> Value {
    let severity = if entry.critical {
        "Critical"
    } else {
        "Warning"
    };
    json!({"created": entry.created, "severity": severity, "message": entry.message})
}

fn host(facts: &HostFacts) -> Value {
    let dmi = facts.dmi.as_ref().ok();
    let smi = facts.smi.as_ref().ok();
    let cpu = facts.cpu.as_ref().ok();
    let memory = facts.memory.as_ref().ok();
    let network = facts.network.as_ref().ok();
    let drives = facts.nvme.as_ref().ok();
    json!({
        "serial": value_of(&facts.serial),
        "product": dmi.and_then(|dmi| dmi.product.as_ref()),
        "bios_version": dmi.and_then(|dmi| dmi.bios_version.as_ref()),
        "bios_date": dmi.and_then(|dmi| dmi.bios_date.as_ref()),
        "bios_vendor": dmi.and_then(|dmi| dmi.bios_vendor.as_ref()),
        "os": facts.os.as_ref().ok().map(|os| &os.shown),
        "dgx_os": installed_version(&facts.dgx_os),
        "nvos": facts.nvos_version.as_ref().ok().map(|nvos| &nvos.shown),
        "kernel": facts.kernel.as_ref().ok(),
        "cmdline": facts.cmdline.as_ref().ok(),
        "driver": smi.map(|smi| &smi.driver),
        "driver_cuda": smi.and_then(|smi| smi.cuda.as_ref()),
        "fabric_manager": installed_version(&facts.fabric_manager),
        "cuda": installed_version(&facts.cuda),
        "container_toolkit": installed_version(&facts.container_toolkit),
        "ofed": installed_version(&facts.ofed),
        "architecture": cpu.and_then(|cpu| cpu.architecture.as_ref()),
        "cpu_model": cpu.and_then(|cpu| cpu.model.as_ref()),
        "threads": cpu.map(|cpu| cpu.threads),
        "numa_nodes": cpu.map(|cpu| cpu.numa_nodes),
        "memory_gib": memory.map(|size| round_to_tenths(size.0)),
        "gpus": smi.map(|smi| array(&smi.gpus, gpu)),
        "ports": network.map(|network| array(&network.ports, port)),
        "nvme": drives.map(|drives| array(drives, nvme_drive)),
    })
}

fn installed_version(field: &SmiField<Version>) -> Option<&String> {
    value_of(field).map(|version| &version.shown)
}

fn round_to_tenths(number: f64) -> f64 {
    (number * 10.0).round() / 10.0
}

fn gpu(gpu: &SmiGpu) -> Value {
    json!({
        "index": gpu.index,
        "address": gpu.address.map(|address| address.to_string()),
        "model": value_of(&gpu.model),
        "serial": value_of(&gpu.serial),
        "uuid": value_of(&gpu.uuid),
        "vbios": value_of(&gpu.vbios),
        "celsius": value_of(&gpu.temperature),
        "power_limit_watts": value_of(&gpu.power_limit),
    })
}

fn port(port: &Port) -> Value {
    json!({
        "name": port.name,
        "state": port.state,
        "link": port.link,
        "rate_gbps": port.rate,
        "mtu": port.mtu,
        "firmware": port.firmware,
        "board_id": port.board_id,
        "times_downed": port.times_downed,
    })
}

fn nvme_drive(drive: &nvme::NvmeController) -> Value {
    json!({
        "name": drive.name,
        "state": drive.state,
        "model": drive.model,
        "serial": drive.serial,
    })
}
