//! Gives a machine the values that its baseline pins, so that it passes unless it has a fault.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::values::{MOST_PARTS, Values, without_wildcards};
use crate::config::baseline::Baseline;
use crate::config::pin::{Pin, bounds};
use crate::config::ports::{Network, PortSpec, PortUse};
use crate::model::text::glob;

/// Changes the machine to meet every pin of the baseline.
pub fn meet(values: &mut Values, baseline: &Baseline) {
    meet_texts(values, baseline);
    meet_numbers(values, baseline);
    meet_switches(values, baseline);
    meet_lists(values, baseline);
    meet_network(values, &baseline.network);
    super::bmc_pins::meet(values, &baseline.bmc);
    if baseline.gpu.leaves_imex_to_kubernetes() && values.has("imex") {
        hand_imex_to_kubernetes(values);
    }
}

/// The host's own service is masked, and only pods get a channel.
fn hand_imex_to_kubernetes(values: &mut Values) {
    values.set("imex.state", "inactive");
    values.set("imex.unit", "masked");
    values.set("imex.channel", "none");
    values.set("host.kubelet", "running");
}

/// Models and versions.
fn meet_texts(values: &mut Values, baseline: &Baseline) {
    let Baseline {
        hardware,
        firmware,
        software,
        gpu,
        host,
        ..
    } = baseline;
    // The fabric manager must be on the driver's version, so its pin can stand for both.
    let driver = if software.driver.is_some() {
        &software.driver
    } else {
        &software.fabric_manager
    };
    let pins = [
        ("model", &hardware.model),
        ("revision", &hardware.revision),
        ("bios.version", &firmware.bios),
        ("host.bios_version", &firmware.host_bios),
        ("bios.date", &firmware.bios_date),
        ("bios.vendor", &firmware.bios_vendor),
        ("bmc.version", &firmware.bmc),
        ("software.os", &software.os),
        ("software.dgx_os", &software.dgx_os),
        ("software.kernel", &software.kernel),
        ("software.driver", driver),
        ("software.fabric_manager", &software.fabric_manager),
        ("software.cuda", &software.cuda),
        ("software.container_toolkit", &software.container_toolkit),
        ("software.ofed", &software.ofed),
        ("nvos.version", &software.nvos),
        ("gpu.model", &gpu.model),
        ("gpu.vbios", &gpu.vbios),
        ("host.cpu_model", &host.cpu_model),
        ("host.governor", &host.governor),
    ];
    for (path, pin) in pins {
        if let Some(pin) = pin.as_ref() {
            values.set(path, allowed_text(pin, values.text(path)));
        }
    }
}

/// Counts and sizes.
fn meet_numbers(values: &mut Values, baseline: &Baseline) {
    let Baseline {
        hardware,
        gpu,
        pcie,
        host,
        ..
    } = baseline;
    // If only the number of supplies needed is pinned, there must be one to spare.
    if let Some(needed) = *hardware.supplies_needed {
        let fitted = values.get("supply.count").as_u64().unwrap_or(0);
        let with_a_spare = (needed as u64).saturating_add(1);
        values.replace("supply.count", fitted.max(with_a_spare));
    }
    let counts = [
        ("cpu.count", &hardware.cpus),
        ("drive.count", &hardware.drives),
        ("supply.count", &hardware.supplies),
        ("fan.count", &hardware.fans),
        ("leak.count", &hardware.leak_detectors),
        ("gpu.count", &gpu.count),
        ("gpu.nvlinks", &gpu.nvlinks),
        ("host.numa_nodes", &host.numa_nodes),
        ("nvme.count", &host.nvme_drives),
        ("nvme_path.count", &host.nvme_paths),
    ];
    for (path, count) in counts {
        values.replace_if_given(path, count.map(|count| MOST_PARTS.min(count as u64)));
    }
    values.replace_if_given("host.threads", *host.threads);
    values.replace_if_given("gpu.width", *pcie.gpu_width);
    values.replace_if_given("gpu.generation", *pcie.gpu_generation);
    values.replace_if_given("memory", hardware.memory.map(|size| size.0));
    values.replace_if_given("host.memory", host.memory.map(|size| size.0));
    values.replace_if_given("gpu.power_limit", gpu.power_limit.map(|watts| watts.0));
}

/// What is either on or off.
fn meet_switches(values: &mut Values, baseline: &Baseline) {
    let Baseline {
        security,
        gpu,
        pcie,
        ..
    } = baseline;
    let switches = [
        ("bios.secure_boot", &security.secure_boot),
        ("gpu.persistence", &gpu.persistence),
        ("gpu.ecc", &gpu.ecc),
        ("gpu.mig", &gpu.mig),
        ("host.acs", &pcie.acs),
    ];
    for (path, switch) in switches {
        values.replace_if_given(path, switch.map(|switch| switch.0));
    }
    if let Some(tpm) = *security.tpm {
        values.replace("bios.tpm", if tpm.0 { "Enabled" } else { "Disabled" });
    }
}

/// Components, settings, packages and the other things of which a machine has many.
fn meet_lists(values: &mut Values, baseline: &Baseline) {
    let Baseline { software, host, .. } = baseline;
    meet_entries(values, "firmware", &baseline.firmware.components);
    meet_entries(values, "bios.settings", &baseline.bios);
    meet_entries(values, "software.packages", &software.packages);
    meet_entries(values, "host.mounts", &host.mounts);

    if !software.cmdline.is_empty() {
        let wanted = software
            .cmdline
            .iter()
            .filter(|word| !word.starts_with('!'));
        let words = wanted.map(|word| without_wildcards(word));
        values.replace("software.cmdline", Value::from_iter(words));
    }

    let modules = software
        .modules
        .iter()
        .map(|name| (name.replace('-', "_"), true.into()));
    put_first(values, "software.modules", modules);
    let services = host
        .services
        .iter()
        .map(|name| (name.clone(), "active".into()));
    put_first(values, "host.services", services);

    let mut commands = Map::new();
    for command in baseline.commands.values() {
        let prints = match command.expect.as_ref() {
            Some(pin) => allowed_text(pin, None),
            None => String::new(),
        };
        commands.insert(command.run.clone(), json!({"status": 0, "prints": prints}));
    }
    put_first(values, "host.commands", commands);
}

/// Makes every entry that a pattern names meet its pin, and adds an entry where there is none.
fn meet_entries(values: &mut Values, path: &str, pins: &IndexMap<String, Pin>) {
    let mut pinned = Map::new();
    for (pattern, pin) in pins {
        let named: Vec<_> = values
            .entries(path)
            .filter(|(name, _)| glob(pattern, name))
            .collect();
        if named.is_empty() {
            pinned.insert(without_wildcards(pattern), allowed_text(pin, None).into());
        }
        for (name, current) in named {
            let current = values.resolved(current).as_str();
            pinned.insert(name.clone(), allowed_text(pin, current).into());
        }
    }
    put_first(values, path, pinned);
}

/// Puts the pinned entries before a section's others, since a fault's `*` takes the first entry.
fn put_first(values: &mut Values, path: &str, pinned: impl IntoIterator<Item = (String, Value)>) {
    let mut all = Map::from_iter(pinned);
    for (name, value) in values.entries(path) {
        all.entry(name).or_insert(value.clone());
    }
    values.replace(path, all);
}

/// The port map and the bonds. A port map that has a rail takes the place of the mock's own ports,
/// and any other adds to them.
fn meet_network(values: &mut Values, network: &Network) {
    let mut ports = Map::new();
    let mut uses = network.ports.values();
    if !network.ports.is_empty() && !uses.any(|usage| matches!(usage, PortUse::Rail(_))) {
        let own = values.entries("ports");
        let unmapped = own.filter(|(name, _)| !network.ports.contains_key(*name));
        ports.extend(unmapped.map(|(name, port)| (name.clone(), port.clone())));
    }
    for (name, _, spec) in network.used() {
        ports.insert(
            name.to_owned(),
            port(name, spec, values.text("port.firmware")),
        );
    }
    if !ports.is_empty() {
        let unused = network
            .ports
            .iter()
            .filter(|(_, usage)| **usage == PortUse::Unused);
        let unused = Value::from_iter(unused.map(|(name, _)| name.as_str()));
        values.replace("ports", ports);
        values.replace("unused_ports", unused);
    }

    let mut bonds = Map::new();
    for (bond, members) in &network.bonds {
        let states = members.iter().map(|member| (member.clone(), "up"));
        bonds.insert(bond.clone(), Value::from_iter(states));
    }
    put_first(values, "bonds", bonds);
}

/// The values of one mapped port. What is not pinned is left out, so that the defaults apply.
fn port(name: &str, spec: &PortSpec, usual_firmware: Option<&str>) -> Value {
    let has_interface_name = ["en", "eth", "bond"]
        .iter()
        .any(|prefix| name.starts_with(prefix));
    let mut port = json!({
        "rdma": !has_interface_name || spec.firmware.is_some(),
        "link": spec.link.map(|link| link.to_string()),
        "rate": spec.rate.map(|rate| rate.0),
        "mtu": *spec.mtu,
        "pfc": *spec.pfc,
        "dscp": *spec.dscp,
        "firmware": spec.firmware.as_ref().map(|pin| allowed_text(pin, usual_firmware)),
    });
    if let Value::Object(members) = &mut port {
        members.retain(|_, value| !value.is_null());
    }
    port
}

/// Some text that `pin` allows. That is the mock's usual text where possible.
fn allowed_text(pin: &Pin, usual: Option<&str>) -> String {
    let mut candidates = Vec::from_iter(usual.map(str::to_owned));
    for choice in pin.choices() {
        let Some(bounds) = bounds(choice) else {
            candidates.push(without_wildcards(choice));
            continue;
        };
        // One of these meets `>=`, `<=`, `>` or `<`.
        for (_, bound) in bounds {
            candidates.extend([bound.to_string(), next_version(bound), "0.1".into()]);
        }
    }
    let allowed = candidates
        .into_iter()
        .find(|text| pin.allows(text) == Some(true));
    allowed.unwrap_or_else(|| pin.to_string())
}

/// The version with its last number one higher.
fn next_version(version: &str) -> String {
    let head = version.trim_end_matches(|c: char| c.is_ascii_digit());
    let last: u64 = version[head.len()..].parse().unwrap_or(0);
    format!("{head}{}", last.saturating_add(1))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_ordinary_pin_is_met(
            text in r"(>= |> |< |<= )?[1-9][0-9]?(\.[0-9]{1,2}){0,2}|[a-z0-9.*?-]{1,9}",
        ) {
            let pin = Pin::new(vec![text]).unwrap();
            prop_assert_eq!(pin.allows(&allowed_text(&pin, Some("7.7"))), Some(true));
        }
    }
}
