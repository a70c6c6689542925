//! Accepts the certificates and host keys that a run refused.

use indexmap::IndexMap;
use serde::de::IgnoredAny;

use super::error::{AppError, Result};
use super::site::{Site, Targets};
use crate::config::inventory::Inventory;
use crate::model::evidence::{ServerKey, Via};
use crate::store::latest_evidence;

/// A key that is now trusted.
pub struct AcceptedKey {
    pub key: ServerKey,
    /// The fingerprint that was on record for its address before, if any.
    pub replaces: Option<String>,
}

/// Trusts the keys that the targets offered in their latest run. `only_via` limits that to the
/// BMCs or to the hosts. Nothing is fetched afresh, so what is accepted is what the user was shown.
pub fn accept_keys(
    site: &Site,
    inventory: &Inventory,
    targets: &Targets,
    only_via: Option<Via>,
) -> Result<Vec<AcceptedKey>> {
    let store = site.store(inventory.simulator.is_some());
    let runs = store.runs()?;
    // Devices behind one jump host all offer its key, which is accepted once.
    let mut offered: IndexMap<(Via, String), ServerKey> = IndexMap::new();
    for device in targets.select(inventory)? {
        for via in Via::BOTH {
            if only_via.is_some_and(|only| only != via) {
                continue;
            }
            let evidence = latest_evidence::<IgnoredAny>(&runs, &device.name, via)?;
            if let Some(key) = evidence.and_then(|evidence| evidence.failure?.offered) {
                offered.insert((key.via, key.address.clone()), *key);
            }
        }
    }
    if offered.is_empty() {
        return Err(AppError::usage(
            "the latest run refused no key of these devices that can be accepted; run preflight \
             first",
        ));
    }

    let keyring = store.keyring();
    let mut accepted = Vec::new();
    for key in offered.into_values() {
        let replaces = keyring.record(&key)?.map(|record| record.key.fingerprint);
        keyring.accept(&key)?;
        accepted.push(AcceptedKey { key, replaces });
    }
    Ok(accepted)
}
