//! Gives a machine the values that its baseline asks for.

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::values::{MOST_PARTS, Values};
use crate::config::baseline::Baseline;
use crate::config::pin::{Pin, bounds};
use crate::config::ports::{Network, PortUse};
use crate::model::text::glob;

pub fn meet(values: &mut Values, baseline: &Baseline) {
    texts(values, baseline);
    numbers(values, baseline);
    switches(values, baseline);
    lists(values, baseline);
    network(values, &baseline.network);
}

fn texts(
    values: &mut Values,
    Baseline {
        hardware,
        firmware,
        software,
        gpu,
        host,
        ..
    }: &Baseline,
) {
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
            values.set(path, allowed(pin, values.text(path)));
        }
    }
}

fn numbers(
    values: &mut Values,
    Baseline {
        hardware,
        gpu,
        pcie,
        host,
        ..
    }: &Baseline,
) {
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
    // With only the number needed pinned, there must be one to spare.
    let fitted = values.get("supply.count").as_u64();
    values.replace(
        "supply.count",
        hardware
            .supplies_needed
            .map(|needed| fitted.max(Some((needed as u64).saturating_add(1)))),
    );
    for (path, count) in counts {
        values.replace(path, count.map(|count| MOST_PARTS.min(count as u64)));
    }
    values.replace("host.threads", *host.threads);
    values.replace("gpu.width", *pcie.gpu_width);
    values.replace("gpu.generation", *pcie.gpu_generation);
    values.replace("memory", hardware.memory.map(|size| size.0));
    values.replace("host.memory", host.memory.map(|size| size.0));
    values.replace("gpu.power_limit", gpu.power_limit.map(|watts| watts.0));
}

fn switches(
    values: &mut Values,
    Baseline {
        security,
        gpu,
        pcie,
        ..
    }: &Baseline,
) {
    let switches = [
        ("bios.secure_boot", &security.secure_boot),
        ("gpu.persistence", &gpu.persistence),
        ("gpu.ecc", &gpu.ecc),
        ("gpu.mig", &gpu.mig),
        ("host.acs", &pcie.acs),
    ];
    for (path, switch) in switches {
        values.replace(path, switch.map(|switch| switch.0));
    }
    values.replace(
        "bios.tpm",
        security
            .tpm
            .map(|on| if on.0 { "Enabled" } else { "Disabled" }),
    );
}

fn lists(values: &mut Values, baseline: &Baseline) {
    let Baseline { software, host, .. } = baseline;
    entries(values, "firmware", &baseline.firmware.components);
    entries(values, "bios.settings", &baseline.bios);
    entries(values, "software.packages", &software.packages);
    entries(values, "host.mounts", &host.mounts);
    if !software.cmdline.is_empty() {
        let words = software
            .cmdline
            .iter()
            .filter(|word| !word.starts_with('!'))
            .map(|word| instance(word));
        values.replace("software.cmdline", Some(Value::from_iter(words)));
    }
    put_first(
        values,
        "software.modules",
        software
            .modules
            .iter()
            .map(|name| (name.replace('-', "_"), true.into())),
    );
    put_first(
        values,
        "host.services",
        host.services
            .iter()
            .map(|name| (name.clone(), "active".into())),
    );
    let commands = baseline.commands.values().map(|command| {
        let prints = command
            .expect
            .as_ref()
            .map_or_else(String::new, |pin| allowed(pin, None));
        (command.run.clone(), json!({"status": 0, "prints": prints}))
    });
    put_first(values, "host.commands", commands);
}

/// Makes every entry that a pattern names meet its pin, and adds one where there is none.
fn entries(values: &mut Values, path: &str, pins: &IndexMap<String, Pin>) {
    let mut pinned = Map::new();
    for (pattern, pin) in pins {
        let known = values
            .get(path)
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| glob(pattern, name));
        let mut met: Vec<_> = known
            .map(|(name, now)| (name.clone(), allowed(pin, values.resolved(now).as_str())))
            .collect();
        if met.is_empty() {
            met.push((instance(pattern), allowed(pin, None)));
        }
        pinned.extend(met.into_iter().map(|(name, value)| (name, value.into())));
    }
    put_first(values, path, pinned);
}

/// Pinned entries come first, since those are the ones that a fault's `*` should take.
fn put_first(values: &mut Values, path: &str, pinned: impl IntoIterator<Item = (String, Value)>) {
    let mut all = Map::from_iter(pinned);
    for (name, value) in values.get(path).as_object().into_iter().flatten() {
        all.entry(name).or_insert(value.clone());
    }
    values.replace(path, Some(all));
}

fn network(values: &mut Values, network: &Network) {
    let usual = values.text("port.firmware").map(str::to_owned);
    let mapped = network.used().map(|(name, _, spec)| {
        let is_interface = ["en", "eth", "bond"]
            .iter()
            .any(|prefix| name.starts_with(prefix))
            && spec.firmware.is_none();
        let mut port = json!({
            "rdma": !is_interface,
            "link": spec.link.map(|link| link.to_string()),
            "rate": spec.rate.map(|rate| rate.0),
            "mtu": *spec.mtu,
            "pfc": *spec.pfc,
            "dscp": *spec.dscp,
            "firmware": spec.firmware.as_ref().map(|pin| allowed(pin, usual.as_deref())),
        });
        port.as_object_mut()
            .into_iter()
            .for_each(|port| port.retain(|_, value| !value.is_null()));
        (name.to_owned(), port)
    });
    let mapped = Map::from_iter(mapped);
    if !mapped.is_empty() {
        let unused = network
            .ports
            .iter()
            .filter(|(_, usage)| **usage == PortUse::Unused)
            .map(|(name, _)| name.as_str());
        values.replace("ports", Some(mapped));
        values.replace("unused_ports", Some(Value::from_iter(unused)));
    }
    let members =
        |names: &[String]| Value::from_iter(names.iter().map(|name| (name.clone(), "up")));
    put_first(
        values,
        "bonds",
        network
            .bonds
            .iter()
            .map(|(bond, names)| (bond.clone(), members(names))),
    );
}

/// Some text that `pin` allows: the usual one, if it does.
fn allowed(pin: &Pin, usual: Option<&str>) -> String {
    let made_up = pin
        .choices()
        .iter()
        .flat_map(|choice| match bounds(choice) {
            Some(bounds) => bounds
                .iter()
                .flat_map(|(_, bound)| [bound.to_string(), above(bound), "0.1".into()])
                .collect(),
            None => vec![instance(choice)],
        });
    let mut candidates = usual.map(str::to_owned).into_iter().chain(made_up);
    candidates
        .find(|text| pin.allows(text) == Some(true))
        .unwrap_or_else(|| pin.to_string())
}

/// With its last number one higher.
fn above(version: &str) -> String {
    let (head, last) =
        version.split_at(version.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    format!(
        "{head}{}",
        last.parse::<u64>()
            .map_or(1, |number| number.saturating_add(1))
    )
}

fn instance(pattern: &str) -> String {
    pattern.replace(['*', '?'], "1")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn any_ordinary_pin_is_met(text in r"(>= |> |< |<= )?[1-9][0-9]?(\.[0-9]{1,2}){0,2}|[a-z0-9.*?-]{1,9}") {
            let pin = Pin::new(vec![text]).unwrap();
            prop_assert_eq!(pin.allows(&allowed(&pin, Some("7.7"))), Some(true));
        }
    }
}
