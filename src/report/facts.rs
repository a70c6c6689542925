//! `bringup facts`. What could not be read is null, and an empty list means read, and none.

use serde_json::{Map, Value, json};

use super::SIMULATED;
use super::layout::{bold, coloured, hanging, table};
use crate::checks::Observed;
use crate::config::device::Device;
use crate::facts::bmc::{BmcFacts, Part, SensorKind};
use crate::facts::host::nvidia_smi::{Field, Gpu};
use crate::facts::host::{HostFacts, Version};
use crate::model::SCHEMA;
use crate::model::finding::Status;
use crate::model::reading::{Listing, Reading};
use crate::model::text::printable;
use crate::run::Run;

pub fn json(run: &Run, devices: Vec<Value>) -> Value {
    let mut all = json!({"schema": SCHEMA, "run": run.id, "simulated": run.simulated});
    all["devices"] = devices.into();
    all
}

pub fn device(device: &Device, seen: &Observed) -> Value {
    json!({
        "name": device.name,
        "rack": device.rack,
        "role": device.role,
        "platform": seen.platform().map(|platform| platform.name),
        "errors": seen.troubles(),
        "bmc": seen.bmc().ok().map(bmc),
        "host": seen.host().ok().map(host),
    })
}

fn each<T>(listing: &Listing<T>, describe: impl Fn(&T) -> Value) -> Option<Value> {
    Some(listing.whole().ok()?.iter().map(describe).collect())
}

fn part(part: &Part) -> Value {
    json!({"id": part.name, "model": part.model, "serial": part.serial, "health": part.status.reported()})
}

fn bmc(facts: &BmcFacts) -> Value {
    let (controller, bios) = (
        facts.controller.as_ref().ok(),
        facts.bios.as_ref().ok().and_then(Option::as_ref),
    );
    let bays = facts.supplies.whole().ok();
    let psus = bays
        .filter(|bays| !bays.iter().any(|bay| bay.is_placeholder()))
        .map(|bays| {
            Value::from_iter(bays.iter().filter(|bay| bay.is_fitted()).map(|supply| {
                let mut psu = part(&supply.part);
                psu["health"] = supply
                    .status()
                    .ok()
                    .and_then(|status| status.reported())
                    .into();
                psu["firmware"] = supply.firmware.clone().into();
                psu
            }))
        });
    json!({
        "system": facts.system,
        "systems": facts.systems,
        "manager": controller.map(|controller| &controller.path),
        "manufacturer": facts.identity.manufacturer,
        "model": facts.identity.model,
        "serial": facts.identity.serial,
        "service_tag": facts.identity.service_tag,
        "revision": field(&facts.identity.revision),
        "bios_version": facts.bios_version,
        "bmc_version": controller.and_then(|controller| controller.version.as_ref()),
        "time": controller.and_then(|controller| controller.time.as_ref()),
        "power": facts.power,
        "draw_watts": field(&facts.draw),
        "memory_gib": facts.memory,
        "secure_boot": field(&facts.secure_boot),
        "psu_slots": bays.map(<[_]>::len),
        "bios_settings_uri": bios.and_then(|bios| bios.settings_path.as_ref()),
        "system_settings_uri": facts.system_settings,
        "reset_types": facts.reset_types,
        "update_methods": facts.update_methods,
        "firmware": each(&facts.firmware, |entry| {
            json!({"id": entry.id, "name": entry.name, "version": field(&entry.version), "running": entry.running})
        }),
        "cpus": each(&facts.cpus, part),
        "gpus": each(&facts.gpus, part).filter(|_| !(facts.host_off && facts.gpus.is_none())),
        "drives": each(&facts.drives, part),
        "psus": psus,
        "leak_detectors": each(&facts.leak_detectors, |detector| json!({"id": detector.name, "state": detector.state})),
        "temperatures": facts.sensors.whole().ok().map(|sensors| {
            let temperatures = sensors.iter().filter(|sensor| sensor.kind == SensorKind::Temperature);
            Value::from_iter(temperatures.map(|sensor| json!({"name": sensor.name, "celsius": sensor.reading})))
        }),
        "log": facts.log.as_ref().and_then(|log| each(log, |entry| {
            let severity = if entry.critical { "Critical" } else { "Warning" };
            json!({"created": entry.created, "severity": severity, "message": entry.message})
        })),
        "bios_pending": bios.and_then(|bios| field(&bios.pending)),
        "bios": bios.map(|bios| &bios.current),
    })
}

pub(super) fn field<T>(field: &Field<T>) -> Option<&T> {
    field.as_ref().ok()?.as_ref()
}

fn gpu(gpu: &Gpu) -> Value {
    json!({
        "index": gpu.index,
        "address": gpu.address.map(|address| address.to_string()),
        "model": field(&gpu.model),
        "serial": field(&gpu.serial),
        "uuid": field(&gpu.uuid),
        "vbios": field(&gpu.vbios),
        "celsius": field(&gpu.temperature),
        "power_limit_watts": field(&gpu.power_limit),
    })
}

fn host(facts: &HostFacts) -> Value {
    let version = |version: &Field<Version>| field(version).map(|version| version.shown.clone());
    let shown =
        |version: &Reading<Version>| version.as_ref().ok().map(|version| version.shown.clone());
    let (dmi, smi, cpu) = (
        facts.dmi.as_ref().ok(),
        facts.smi.as_ref().ok(),
        facts.cpu.as_ref().ok(),
    );
    let ports = facts.network.as_ref().ok().map(|network| {
        Value::from_iter(network.ports.iter().map(|port| {
            json!({
                "name": port.name, "state": port.state, "link": port.link, "rate_gbps": port.rate, "mtu": port.mtu,
                "firmware": port.firmware, "board_id": port.board_id, "times_downed": port.times_downed,
            })
        }))
    });
    let nvme = facts.nvme.as_ref().ok().map(|all| {
        Value::from_iter(all.iter().map(
            |c| json!({"name": c.name, "state": c.state, "model": c.model, "serial": c.serial}),
        ))
    });
    json!({
        "serial": field(&facts.serial),
        "product": dmi.and_then(|dmi| dmi.product.as_ref()),
        "bios_version": dmi.and_then(|dmi| dmi.bios_version.as_ref()),
        "bios_date": dmi.and_then(|dmi| dmi.bios_date.as_ref()),
        "bios_vendor": dmi.and_then(|dmi| dmi.bios_vendor.as_ref()),
        "os": shown(&facts.os),
        "dgx_os": version(&facts.dgx_os),
        "nvos": shown(&facts.nvos_version),
        "kernel": facts.kernel.as_ref().ok(),
        "cmdline": facts.cmdline.as_ref().ok(),
        "driver": smi.map(|smi| &smi.driver),
        "driver_cuda": smi.and_then(|smi| smi.cuda.as_ref()),
        "fabric_manager": version(&facts.fabric_manager),
        "cuda": version(&facts.cuda),
        "container_toolkit": version(&facts.container_toolkit),
        "ofed": version(&facts.ofed),
        "architecture": cpu.and_then(|cpu| cpu.architecture.as_ref()),
        "cpu_model": cpu.and_then(|cpu| cpu.model.as_ref()),
        "threads": cpu.map(|cpu| cpu.threads),
        "numa_nodes": cpu.map(|cpu| cpu.numa_nodes),
        "memory_gib": facts.memory.as_ref().ok().map(|size| (size.0 * 10.0).round() / 10.0),
        "gpus": smi.map(|smi| Value::from_iter(smi.gpus.iter().map(gpu))),
        "ports": ports,
        "nvme": nvme,
    })
}

/// Everything for one device, or on request. For several, a line each.
pub fn text(facts: &Value, verbose: bool) -> String {
    let devices = facts["devices"].as_array().map_or(&[][..], Vec::as_slice);
    let mut blocks = Vec::from_iter(
        (facts["simulated"] == true).then(|| coloured(Status::Warn, SIMULATED) + "\n"),
    );
    if devices.len() == 1 || verbose {
        blocks.extend(
            devices
                .iter()
                .filter_map(Value::as_object)
                .map(|device| section(device, "")),
        );
        return blocks.join("\n");
    }
    let columns = [
        "/name",
        "/bmc/model",
        "/bmc/serial",
        "/bmc/power",
        "/bmc/bios_version",
        "/bmc/bmc_version",
        "/host/driver",
    ];
    let rows = devices
        .iter()
        .map(|device| columns.map(|path| cell(device.pointer(path).unwrap_or(&Value::Null))));
    blocks.push(table(
        "",
        &[
            "device", "model", "serial", "power", "bios", "bmc", "driver",
        ],
        rows,
    ));
    let errors = devices
        .iter()
        .filter(|device| device["errors"] != json!([]));
    let errors: String = errors
        .map(|device| {
            hanging(
                &format!("{}: ", cell(&device["name"])),
                &cell(&device["errors"]),
            )
        })
        .collect();
    blocks.push(errors + "Name one device, or add -v, to see everything.\n");
    blocks.join("\n")
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => "-".into(),
        Value::String(text) => text.clone(),
        Value::Array(items) if !items.is_empty() => {
            items.iter().map(cell).collect::<Vec<_>>().join(", ")
        }
        Value::Array(_) | Value::Object(_) => "none".into(),
        other => other.to_string(),
    }
}

/// Plain values first, and then each list and group under its name.
fn section(map: &Map<String, Value>, indent: &str) -> String {
    let is_plain =
        |value: &Value| !value[0].is_object() && value.as_object().is_none_or(Map::is_empty);
    let plain = map
        .iter()
        .filter(|(_, value)| is_plain(value))
        .map(|(key, value)| [key.clone(), cell(value)]);
    let (mut text, inner) = (table(indent, &[], plain), format!("{indent}  "));
    for (key, value) in map.iter().filter(|(_, value)| !is_plain(value)) {
        text += &format!("{indent}{}\n", bold(&printable(key)));
        let rows: Vec<&Map<String, Value>> = value
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_object)
            .collect();
        let header: Vec<&str> = rows
            .iter()
            .take(1)
            .flat_map(|row| row.keys().map(String::as_str))
            .collect();
        text += &match value.as_object() {
            Some(group) => section(group, &inner),
            None => table(
                &inner,
                &header,
                rows.iter().map(|row| row.values().map(cell)),
            ),
        };
    }
    text
}
