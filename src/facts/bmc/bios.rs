//! BIOS settings, current and pending, and secure boot.

use indexmap::IndexMap;
use serde_json::Value;

use super::machine::Machine;
use super::tree::{Resource, link};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Reading, Unread};

#[derive(Debug)]
pub struct Bios {
    pub path: String,
    pub settings_path: Option<String>,
    pub current: IndexMap<String, String>,
    /// What the next boot will change. None where the BMC shows no pending settings.
    pub pending: Reading<Option<IndexMap<String, String>>>,
}

pub fn read(machine: &Machine<'_, '_>) -> Reading<Option<Bios>> {
    let tree = machine.tree;
    let Some(bios) = machine
        .computer()
        .and_then(|system| tree.follow(system, "Bios"))
        .transpose()?
    else {
        return Ok(None);
    };
    let current = attributes(bios);
    if current.is_empty() {
        let unlisted = Unread::new("the BMC lists no BIOS settings")
            .remedy("boot the host once, so that it hands them over");
        return Err(if tree.host_off.get().is_some() {
            Unread::host_off()
        } else {
            unlisted
        });
    }
    // Some BMCs serve the settings object only while something is pending.
    let settings =
        link(&bios["@Redfish.Settings"]["SettingsObject"]).filter(|path| !tree.is_not_found(path));
    let pending = settings.map(|path| {
        // Others fill it with a full copy.
        let mut pending = attributes(tree.get(path)?);
        pending.retain(|name, value| current.get(name) != Some(value));
        Ok(pending)
    });
    Ok(Some(Bios {
        path: bios.path.into(),
        settings_path: settings_link(bios),
        pending: pending.transpose(),
        current,
    }))
}

pub fn settings_link(resource: Resource<'_>) -> Option<String> {
    link(&resource["@Redfish.Settings"]["SettingsObject"])
        .map(|path| path.trim_end_matches('/').into())
}

/// `None` and `Unknown` are real settings here, so text is taken as it stands.
fn attributes(resource: Resource<'_>) -> IndexMap<String, String> {
    let text = |value: &Value| {
        value
            .as_str()
            .map(|text| text.trim().to_owned())
            .or_else(|| value.scalar())
    };
    let last_of_each: IndexMap<&str, &Value> = resource["Attributes"].members().collect();
    last_of_each
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), text(value)?)))
        .collect()
}

/// Whether the present boot was a secure one; with the host off, whether the next will be.
pub fn secure_boot(machine: &Machine<'_, '_>) -> Reading<Option<bool>> {
    let resource = machine
        .computer()
        .and_then(|system| machine.tree.follow(system, "SecureBoot"))
        .transpose()?;
    Ok(
        resource.and_then(|resource| match resource["SecureBootCurrentBoot"].text() {
            Some(state @ ("Enabled" | "Disabled")) if machine.tree.host_off.get().is_none() => {
                Some(state == "Enabled")
            }
            _ => resource["SecureBootEnable"].flag(),
        }),
    )
}

pub fn boot(system: Resource<'_>) -> Vec<(&'static str, String)> {
    let boot = system.get("Boot");
    let order: Vec<&str> = boot["BootOrder"]
        .items()
        .iter()
        .filter_map(Lenient::text)
        .collect();
    let order = (!order.is_empty()).then(|| ("boot order", order.join(", ")));
    // An override for one boot clears itself.
    let lasting = boot["BootSourceOverrideEnabled"].text().map(|enabled| {
        let target = boot["BootSourceOverrideTarget"]
            .text()
            .filter(|target| enabled == "Continuous" && *target != "None");
        ("lasting boot override", target.unwrap_or("none").into())
    });
    order.into_iter().chain(lasting).collect()
}
