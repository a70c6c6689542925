//! Acknowledges the BMC log entries that the latest run saw. The BMC's own log is left as it is.

use super::error::{AppError, Result};
use super::site::{Site, Targets};
use crate::config::device::Device;
use crate::config::inventory::Inventory;
use crate::facts::bmc::{self, BmcSubject, Focus};
use crate::model::edition::Edition;
use crate::model::evidence::Via;
use crate::model::name::Name;
use crate::store::{RunFolder, latest_evidence};

/// How many of one device's log entries were newly acknowledged.
pub struct Acknowledgement {
    pub device: Name,
    pub new_entries: usize,
}

/// Acknowledges the entries of every target that has a BMC, or of none if a log was not read.
pub fn acknowledge(
    site: &Site,
    inventory: &Inventory,
    targets: &Targets,
) -> Result<Vec<Acknowledgement>> {
    let store = site.store(inventory.simulator.is_some());
    let mut runs = store.runs()?;
    // A drift run reads no log.
    runs.retain(|folder| !folder.has_drift_comparison());

    let mut keys_by_device = Vec::new();
    for device in targets.select(inventory)? {
        if device.has(Via::Bmc) {
            keys_by_device.push((&device.name, latest_entry_keys(&runs, inventory, device)?));
        }
    }
    let mut acknowledgements = Vec::new();
    for (device, keys) in keys_by_device {
        let new_entries = store.acknowledge(device, keys)?;
        acknowledgements.push(Acknowledgement {
            device: device.clone(),
            new_entries,
        });
    }
    Ok(acknowledgements)
}

fn latest_entry_keys(
    runs: &[RunFolder],
    inventory: &Inventory,
    device: &Device,
) -> Result<Vec<String>> {
    let not_read = || {
        AppError::Usage(format!(
            "the latest run did not read the log of {}; run preflight first, or exclude it",
            device.name
        ))
    };
    let evidence = latest_evidence(runs, &device.name, Via::Bmc)?.ok_or_else(not_read)?;
    let subject = BmcSubject {
        system: device.bmc.as_ref().and_then(|bmc| bmc.system.as_deref()),
        role: device.role,
        platform: inventory.platform(device),
        registry: &inventory.registry,
        focus: Focus::Everything,
        settings: bmc::SettingsWanted::NONE,
        edition: Edition::CURRENT,
    };
    let facts = bmc::read(&evidence, subject).map_err(|_| not_read())?;
    let entries = facts.log.iter().flat_map(|log| &log.items);
    Ok(entries.map(|entry| entry.key()).collect())
}
