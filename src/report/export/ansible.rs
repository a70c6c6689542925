//! An Ansible inventory of the devices that have an SSH address.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::Handover;
use crate::model::text::printable;

pub fn render(all: &[Handover<'_>]) -> String {
    let (mut hosts, mut groups) = (String::new(), IndexMap::<String, IndexSet<_>>::new());
    ["bringup_ready", "bringup_drained"]
        .into_iter()
        .for_each(|name| _ = groups.entry(name.into()).or_default());
    for (it, ssh) in all
        .iter()
        .filter_map(|it| Some((it, it.device.ssh.as_ref()?)))
    {
        let (device, measured) = (it.device, &it.measured);
        // Ansible would evaluate a template in what a device has said.
        let text = |text: &str| {
            format!(
                "{}{}",
                if text.contains('{') { "!unsafe " } else { "" },
                Value::from(printable(text))
            )
        };
        let variables = [
            ("ansible_host", Some(text(&ssh.address.host))),
            (
                "ansible_port",
                ssh.address.port.map(|port| port.to_string()),
            ),
            ("ansible_user", ssh.user.as_deref().map(text)),
            (
                "bmc_address",
                device
                    .bmc
                    .as_ref()
                    .map(|bmc| text(&bmc.address.to_string())),
            ),
            ("rack", Some(text(device.rack.as_str()))),
            ("serial_number", measured.serial.as_deref().map(text)),
            (
                "gpu_count",
                measured.gpus.as_ref().map(|(count, _)| count.to_string()),
            ),
            (
                "gpu_type",
                measured.gpus.as_ref().map(|(_, model)| text(model)),
            ),
            ("bringup_role", Some(device.role.to_string())),
            ("bringup_verdict", Some(it.verdict.to_string())),
            ("bringup_reason", it.reason.as_deref().map(text)),
        ];
        hosts += &format!("    \"{}\":\n", device.name);
        hosts.extend(
            variables
                .into_iter()
                .filter_map(|(key, value)| Some(format!("      {key}: {}\n", value?))),
        );
        let own = device
            .groups
            .iter()
            .chain([&device.rack])
            .map(ToString::to_string)
            .chain([device.role.to_string()]);
        let own = own
            .map(|name| name.replace(['-', '.'], "_"))
            .filter(|name| !name.starts_with("bringup_") && name != "ungrouped");
        let standing = if it.reason.is_none() {
            "bringup_ready"
        } else {
            "bringup_drained"
        };
        own.chain([standing.into()])
            .for_each(|group| _ = groups.entry(group).or_default().insert(&device.name));
    }
    let members = |names: &IndexSet<_>| {
        names
            .iter()
            .map(|name| format!("        \"{name}\":\n"))
            .collect::<String>()
    };
    let groups: String = groups
        .iter()
        .map(|(group, names)| format!("    \"{group}\":\n      hosts:\n{}", members(names)))
        .collect();
    format!("all:\n  hosts:\n{hosts}  children:\n{groups}")
}
