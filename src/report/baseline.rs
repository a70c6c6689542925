//! Drafts a baseline from what one device showed. What was not read is left out.

use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::Regex;
use serde_json::{Map, Value, json};

use super::SIMULATED;
use super::facts::field;
use crate::checks::Observed;
use crate::config::device::Device;
use crate::config::pin::Pin;
use crate::facts::bmc::{BmcFacts, SensorKind};
use crate::facts::host::network::{Network, Port};
use crate::facts::host::nvidia_smi::{Field, Gpu};
use crate::facts::host::{HostFacts, Version};
use crate::model::SCHEMA;
use crate::model::evidence::REDACTED;
use crate::model::name::Role;
use crate::model::reading::Listing;
use crate::model::text::printable;
use crate::model::units::Gbps;

const GPUDIRECT: &[&str] = &["nvidia_peermem", "nvidia_fs"];

/// BIOS settings that rightly differ from one machine to the next.
static PERSONAL: LazyLock<Regex> = LazyLock::new(|| {
    let words = "serial(num|no)|servicetag|assettag|uuid|guid|macaddr|ipaddr|ipv[46]addr|servername|hostname|initiator|nqn|hostid";
    Regex::new(&format!("(?i){words}|_[0-9a-f]{{12}}_")).expect("the pattern is fixed")
});

/// `remarks` go into the heading.
pub fn draft(device: &Device, observed: &Observed, remarks: &[String]) -> String {
    let mut heading = vec![format!(
        "Drafted from {}. Read it, and remove what you do not mean to hold every device to.",
        device.name
    )];
    heading.extend(
        observed
            .simulated
            .then(|| SIMULATED.into())
            .into_iter()
            .chain(remarks.iter().cloned()),
    );
    let platform = observed.platform();
    let role = platform.map_or(device.role, |platform| platform.role);
    let mut draft = json!({"schema": SCHEMA});
    if role == device.role {
        (draft["platform"], draft["role"]) =
            (json!(platform.map(|platform| platform.name)), json!(role));
    } else {
        heading.push(format!(
            "It is a {role}. Give it that role in the inventory, and draft again for its platform."
        ));
    }
    if let Ok(bmc) = observed.bmc() {
        add(&mut draft, from_bmc(bmc, role));
    }
    if let Ok(host) = observed.host() {
        add(&mut draft, from_host(host));
    }
    if draft["network"]["ports"]
        .as_object()
        .is_some_and(|ports| !ports.is_empty())
    {
        heading.push(
            "The port map is a guess from each port's rate. A port that was down is marked unused."
                .into(),
        );
    }
    heading
        .iter()
        .map(|line| format!("# {}\n", printable(line)))
        .chain([yaml(&draft, "")])
        .collect()
}

fn add(draft: &mut Value, sections: Value) {
    for (name, section) in sections.as_object().into_iter().flatten() {
        section
            .as_object()
            .into_iter()
            .flatten()
            .for_each(|(key, value)| draft[name][key] = value.clone());
    }
}

/// Text that allows itself as a pin. A value such as `<none>` would be read as a bound.
fn pin(text: Option<&String>) -> Option<&String> {
    text.filter(|text| {
        !text.contains(REDACTED)
            && Pin::new(vec![(*text).clone()]).is_ok_and(|pin| pin.allows(text) == Some(true))
    })
}

fn number<T>(listing: &Listing<T>, counts: impl Fn(&&T) -> bool) -> Option<usize> {
    Some(listing.whole().ok()?.iter().filter(counts).count()).filter(|number| *number > 0)
}

fn from_bmc(bmc: &BmcFacts, role: Role) -> Value {
    // Where ids are mere numbers, parts of one name share a pin.
    let mut components: IndexMap<String, Vec<&String>> = IndexMap::new();
    for entry in bmc.firmware.items.iter().filter(|entry| entry.running) {
        let key = entry
            .name
            .as_ref()
            .filter(|_| entry.has_numeric_id())
            .unwrap_or(&entry.id);
        // Dell puts the version into the id.
        let dell = key
            .split_once("__")
            .filter(|_| key.starts_with("Installed-"));
        let key = dell.map_or_else(|| key.clone(), |(_, part)| format!("Installed-*__{part}"));
        let versions = components.entry(key).or_default();
        versions.extend(pin(field(&entry.version)).filter(|version| !versions.contains(version)));
    }
    let settings = field(&bmc.bios)
        .filter(|_| role == Role::Compute)
        .into_iter()
        .flat_map(|bios| &bios.current);
    let settings = settings
        .filter(|(name, _)| !PERSONAL.is_match(name))
        .map(|(name, value)| (name.clone(), json!(pin(Some(value)))));
    json!({
        "hardware": {
            "model": pin(bmc.identity.model.as_ref()),
            "revision": pin(field(&bmc.identity.revision)),
            "cpus": number(&bmc.cpus, |_| true),
            "memory": bmc.memory.map(|size| size.to_string()),
            "drives": number(&bmc.drives, |_| true),
            "supplies": number(&bmc.supplies, |supply| supply.is_fitted() && !supply.is_placeholder()),
            "fans": number(&bmc.sensors, |sensor| sensor.kind == SensorKind::Fan && sensor.is_in_use()),
            "leak_detectors": number(&bmc.leak_detectors, |_| true),
        },
        "firmware": {
            "bios": pin(bmc.bios_version.as_ref()),
            "bmc": pin(bmc.controller.as_ref().ok().and_then(|controller| controller.version.as_ref())),
            "components": Value::from_iter(components.into_iter().map(|(key, versions)| {
                (key, if let [only] = versions[..] { json!(only) } else { json!(versions) })
            })),
        },
        "bios": Value::from_iter(settings),
        "security": {"secure_boot": field(&bmc.secure_boot)},
    })
}

/// The value that all of them have, if they agree.
fn shared<'a, P, T: PartialEq>(
    parts: impl IntoIterator<Item = &'a P>,
    value: impl Fn(&'a P) -> Option<T>,
) -> Option<T>
where
    P: 'a,
{
    parts
        .into_iter()
        .map(value)
        .reduce(|a, b| a.filter(|a| b.as_ref() == Some(a)))?
}

fn from_host(host: &HostFacts) -> Value {
    let version =
        |version: &Field<Version>| pin(field(version).map(|version| &version.shown)).cloned();
    let (smi, cpu) = (host.smi.as_ref().ok(), host.cpu.as_ref().ok());
    let gpus: &[Gpu] = smi.map_or(&[], |smi| &smi.gpus);
    let modules = GPUDIRECT
        .iter()
        .filter(|name| host.modules.iter().flatten().any(|loaded| loaded == *name));
    json!({
        "firmware": {"host_bios": pin(host.dmi.as_ref().ok().and_then(|dmi| dmi.bios_version.as_ref()))},
        "software": {
            "os": pin(host.os.as_ref().ok().map(|os| &os.shown)),
            "dgx_os": version(&host.dgx_os),
            "kernel": pin(host.kernel.as_ref().ok()),
            "driver": pin(smi.map(|smi| &smi.driver)),
            "fabric_manager": version(&host.fabric_manager),
            "cuda": version(&host.cuda),
            "container_toolkit": version(&host.container_toolkit),
            "ofed": version(&host.ofed),
            "nvos": pin(host.nvos_version.as_ref().ok().map(|nvos| &nvos.shown)),
            "modules": Value::from_iter(modules.copied()),
        },
        "gpu": {
            "count": Some(gpus.len()).filter(|count| *count > 0),
            "model": shared(gpus, |gpu| pin(field(&gpu.model))),
            "vbios": shared(gpus, |gpu| pin(field(&gpu.vbios))),
            "persistence": shared(gpus, |gpu| field(&gpu.persistence)),
            "power_limit": shared(gpus, |gpu| field(&gpu.power_limit).map(ToString::to_string)),
        },
        "network": host.network.as_ref().ok().map(port_map),
        "host": {
            "cpu_model": pin(cpu.and_then(|cpu| cpu.model.as_ref())),
            "threads": cpu.map(|cpu| cpu.threads),
            "numa_nodes": cpu.map(|cpu| cpu.numa_nodes),
            "governor": shared(host.governors.iter().flatten(), |governor| pin(Some(governor))),
            "nvme_drives": host.nvme.as_ref().ok().map(|all| all.iter().filter(|controller| controller.local).count()),
        },
    })
}

fn port_map(network: &Network) -> Value {
    let rdma = || network.ports.iter().filter(|port| port.rdma);
    let fastest = rdma()
        .filter(|port| port.is_up())
        .filter_map(|port| Some(port.rate?.0))
        .reduce(f64::max)
        .map(Gbps);
    let (rails, storage): (Vec<&Port>, Vec<&Port>) = rdma()
        .filter(|port| port.is_up())
        .partition(|port| port.rate == fastest);
    let usage = |port: &Port| match rails.iter().position(|rail| rail.name == port.name) {
        Some(number) => format!("rail {number}"),
        None => if port.is_up() { "storage" } else { "unused" }.into(),
    };
    let spec = |ports: &[&Port]| {
        json!({
            "link": shared(ports, |port| port.link),
            "rate": shared(ports, |port| port.rate.map(|rate| rate.to_string())),
            "firmware": shared(ports, |port| pin(port.firmware.as_ref())),
            "mtu": shared(ports, |port| port.mtu),
        })
    };
    let bonds = network.bonds.iter().map(|(bond, members)| {
        (
            bond,
            Value::from_iter(members.iter().map(|m| m.name.as_str())),
        )
    });
    json!({
        "ports": Value::from_iter(rdma().map(|port| (&port.name, usage(port)))),
        "rail": spec(&rails),
        "storage": spec(&storage),
        "bonds": Value::from_iter(bonds),
    })
}

/// Block YAML with every text quoted, and with nothing for what is empty.
fn yaml(value: &Value, indent: &str) -> String {
    let quoted = |value: &Value| {
        let escaped = |c: char| {
            if c.is_control() || "\u{2028}\u{2029}\u{feff}".contains(c) {
                format!("\\u{:04x}", c as u32)
            } else {
                c.into()
            }
        };
        value.to_string().chars().map(escaped).collect::<String>()
    };
    let entry = |(key, value): (&String, &Value)| {
        let is_plain = key.starts_with(|c: char| c.is_ascii_alphabetic())
            && key
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        let key = if is_plain {
            key.clone()
        } else {
            quoted(&key.as_str().into())
        };
        match value {
            Value::Null => None,
            Value::Array(items) if items.is_empty() => None,
            Value::Object(_) => {
                let inner = yaml(value, &format!("{indent}  "));
                (!inner.is_empty()).then(|| format!("{indent}{key}:\n{inner}"))
            }
            _ => Some(format!("{indent}{key}: {}\n", quoted(value))),
        }
    };
    value
        .as_object()
        .into_iter()
        .flat_map(Map::iter)
        .filter_map(entry)
        .collect()
}
