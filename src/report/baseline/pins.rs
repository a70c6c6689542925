//! Chooses what a drafted baseline pins. Whatever was not read, or cannot be pinned, is `null`.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Map, Value, json};

use crate::config::pin::Pin;
use crate::facts::bmc::{BmcFacts, FirmwareEntry, SensorKind};
use crate::facts::host::network::{HostNetwork, Port};
use crate::facts::host::nvidia_smi::{SmiField, SmiGpu};
use crate::facts::host::{HostFacts, Version};
use crate::model::evidence::REDACTED;
use crate::model::name::Role;
use crate::model::reading::Listing;
use crate::model::units::Gbps;
use crate::report::facts::value_of;

/// The only kernel modules that a draft pins, if they are loaded.
const GPUDIRECT_MODULES: [&str; 2] = ["nvidia_peermem", "nvidia_fs"];

/// Matches the names of BIOS settings that rightly differ from one machine to the next. The last
/// alternative matches a name that contains a MAC address.
static PER_MACHINE_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = "(?i)serial(num|no)|servicetag|assettag|uuid|guid|macaddr|ipaddr|ipv[46]addr\
                   |servername|hostname|initiator|nqn|hostid|_[0-9a-f]{12}_";
    Regex::new(pattern).expect("the pattern is fixed")
});

/// The sections of a baseline that a BMC's facts can fill.
pub fn from_bmc(bmc: &BmcFacts, role: Role) -> Value {
    let controller = bmc.manager.as_ref().ok();
    let supplies = nonzero_count(&bmc.supplies, |supply| {
        supply.is_fitted() && !supply.is_placeholder()
    });
    let fans = nonzero_count(&bmc.sensors, |sensor| {
        sensor.kind == SensorKind::Fan && sensor.is_in_use()
    });
    json!({
        "hardware": {
            "model": pin(bmc.identity.model.as_ref()),
            "revision": pin(value_of(&bmc.identity.revision)),
            "cpus": nonzero_count(&bmc.cpus, |_| true),
            "memory": bmc.memory.map(|size| size.to_string()),
            "drives": nonzero_count(&bmc.drives, |_| true),
            "supplies": supplies,
            "fans": fans,
            "leak_detectors": nonzero_count(&bmc.leak_detectors, |detector| !detector.is_summary),
        },
        "firmware": {
            "bios": pin(bmc.bios_version.as_ref()),
            "bmc": pin(controller.and_then(|controller| controller.version.as_ref())),
            "components": firmware_components(bmc),
        },
        "bios": bios_settings(bmc, role),
        "bmc": super::bmc_settings::section(&bmc.settings),
        "security": {"secure_boot": value_of(&bmc.secure_boot)},
    })
}

/// A pin for each running image. Images that share a key and differ get a list of versions.
fn firmware_components(bmc: &BmcFacts) -> Map<String, Value> {
    let mut versions_by_key: IndexMap<String, Vec<&String>> = IndexMap::new();
    for image in bmc.firmware.items.iter().filter(|image| image.running) {
        let versions = versions_by_key.entry(component_key(image)).or_default();
        if let Some(version) = pin(value_of(&image.version))
            && !versions.contains(&version)
        {
            versions.push(version);
        }
    }

    let mut components = Map::new();
    for (key, versions) in versions_by_key {
        match versions.as_slice() {
            [only] => components.insert(key, json!(only)),
            several => components.insert(key, json!(several)),
        };
    }
    components
}

/// The pattern under which a baseline pins a firmware image.
fn component_key(image: &FirmwareEntry) -> String {
    // Where ids are only numbers, the images that have the same name share a pin.
    let key = match &image.name {
        Some(name) if image.has_numeric_id() => name,
        _ => &image.id,
    };
    // Dell puts the version into the id: `Installed-ID-VERSION__PART`.
    if key.starts_with("Installed-")
        && let Some((_, part)) = key.split_once("__")
    {
        return format!("Installed-*__{part}");
    }
    key.clone()
}

/// The BIOS settings that every machine should share. Only a compute node's are pinned.
fn bios_settings(bmc: &BmcFacts, role: Role) -> Map<String, Value> {
    let mut settings = Map::new();
    if role == Role::Compute
        && let Some(bios) = value_of(&bmc.bios)
    {
        for (name, value) in &bios.current {
            if !PER_MACHINE_SETTING.is_match(name) {
                settings.insert(name.clone(), json!(pin(Some(value))));
            }
        }
    }
    settings
}

/// The sections of a baseline that a host's facts can fill.
pub fn from_host(host: &HostFacts) -> Value {
    let dmi = host.dmi.as_ref().ok();
    json!({
        "firmware": {"host_bios": pin(dmi.and_then(|dmi| dmi.bios_version.as_ref()))},
        "software": software_section(host),
        "gpu": host.smi.as_ref().ok().map(|smi| gpu_section(&smi.gpus)),
        "network": host.network.as_ref().ok().map(network_section),
        "host": host_section(host),
    })
}

fn software_section(host: &HostFacts) -> Value {
    let loaded = host.modules.as_deref().unwrap_or_default();
    let modules: Vec<&str> = GPUDIRECT_MODULES
        .into_iter()
        .filter(|wanted| loaded.iter().any(|module| module == wanted))
        .collect();
    json!({
        "os": pin(host.os.as_ref().ok().map(|os| &os.shown)),
        "dgx_os": version_pin(&host.dgx_os),
        "kernel": pin(host.kernel.as_ref().ok()),
        "driver": pin(host.smi.as_ref().ok().map(|smi| &smi.driver)),
        "fabric_manager": version_pin(&host.fabric_manager),
        "cuda": version_pin(&host.cuda),
        "container_toolkit": version_pin(&host.container_toolkit),
        "ofed": version_pin(&host.ofed),
        "nvos": pin(host.nvos_version.as_ref().ok().map(|nvos| &nvos.shown)),
        "modules": modules,
    })
}

fn gpu_section(gpus: &[SmiGpu]) -> Value {
    if gpus.is_empty() {
        return Value::Null;
    }
    let power_limit = common_value(gpus, |gpu| {
        value_of(&gpu.power_limit).map(ToString::to_string)
    });
    json!({
        "count": gpus.len(),
        "model": common_value(gpus, |gpu| pin(value_of(&gpu.model))),
        "vbios": common_value(gpus, |gpu| pin(value_of(&gpu.vbios))),
        "persistence": common_value(gpus, |gpu| value_of(&gpu.persistence)),
        "power_limit": power_limit,
    })
}

fn host_section(host: &HostFacts) -> Value {
    let cpu = host.cpu.as_ref().ok();
    let governors = host.governors.as_deref().unwrap_or_default();
    let drives = host.nvme.as_ref().ok();
    let local_drives = drives.map(|drives| drives.iter().filter(|drive| drive.local).count());
    json!({
        "cpu_model": pin(cpu.and_then(|cpu| cpu.model.as_ref())),
        "threads": cpu.map(|cpu| cpu.threads),
        "numa_nodes": cpu.map(|cpu| cpu.numa_nodes),
        "governor": common_value(governors, |governor| pin(Some(governor))),
        "nvme_drives": local_drives,
    })
}

/// Guesses what each RDMA port is for. The fastest of the ports that are up are taken for the
/// rails, the others for storage, and a port that is down for unused.
fn network_section(network: &HostNetwork) -> Value {
    let rdma_ports: Vec<&Port> = network.data_ports().collect();
    let fastest = fastest_rate(&rdma_ports);

    let mut rails = Vec::new();
    let mut storage = Vec::new();
    let mut port_map = Map::new();
    for port in rdma_ports {
        let usage = if !port.is_up() {
            "unused".to_owned()
        } else if port.rate == fastest {
            let number = rails.len();
            rails.push(port);
            format!("rail {number}")
        } else {
            storage.push(port);
            "storage".to_owned()
        };
        port_map.insert(port.name.clone(), usage.into());
    }

    let mut bonds = Map::new();
    for (bond, members) in &network.bonds {
        let names = members.iter().map(|member| member.name.as_str());
        bonds.insert(bond.clone(), names.collect());
    }

    json!({
        "ports": port_map,
        "rail": port_spec(&rails),
        "storage": port_spec(&storage),
        "bonds": bonds,
    })
}

fn fastest_rate(ports: &[&Port]) -> Option<Gbps> {
    ports
        .iter()
        .filter(|port| port.is_up())
        .filter_map(|port| port.rate)
        .max_by(|left, right| left.0.total_cmp(&right.0))
}

/// The settings that all of these ports share.
fn port_spec(ports: &[&Port]) -> Value {
    json!({
        "link": common_value(ports, |port| port.link),
        "rate": common_value(ports, |port| port.rate.map(|rate| rate.to_string())),
        "firmware": common_value(ports, |port| pin(port.firmware.as_ref())),
        "mtu": common_value(ports, |port| port.mtu),
    })
}

/// The text, if it can be used as a pin that allows the text itself.
///
/// A redacted secret cannot. Nor can a value such as `<none>`, which would be read as a bound.
fn pin(text: Option<&String>) -> Option<&String> {
    let text = text?;
    if text.contains(REDACTED) {
        return None;
    }
    let pin = Pin::new(vec![text.clone()]).ok()?;
    if pin.allows(text) == Some(true) {
        Some(text)
    } else {
        None
    }
}

fn version_pin(field: &SmiField<Version>) -> Option<&String> {
    pin(value_of(field).map(|version| &version.shown))
}

/// How many members count, or `None` if none does or the listing could not be read in full.
fn nonzero_count<T>(listing: &Listing<T>, is_counted: impl Fn(&T) -> bool) -> Option<usize> {
    let members = listing.whole().ok()?;
    match members.iter().filter(|member| is_counted(member)).count() {
        0 => None,
        count => Some(count),
    }
}

/// The value that every part has. `None` if there are no parts, or if any lacks it or differs.
fn common_value<'a, Part, T: PartialEq>(
    parts: &'a [Part],
    value: impl Fn(&'a Part) -> Option<T>,
) -> Option<T> {
    let (first, others) = parts.split_first()?;
    let common = value(first)?;
    for part in others {
        if value(part)? != common {
            return None;
        }
    }
    Some(common)
}
