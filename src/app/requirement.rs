//! Loads the playbook that an inventory requires for hand-over.

use super::error::Result;
use crate::acceptance::load_playbook;
use crate::config::inventory::Inventory;
use crate::history::readiness::RequiredPlaybook;

/// The playbook that `handover.requires` names. None if the inventory has no such key.
pub fn required_playbook(inventory: &Inventory) -> Result<Option<RequiredPlaybook>> {
    let Some(rule) = &inventory.handover else {
        return Ok(None);
    };
    let playbook = load_playbook(rule.playbook()?, Some(&inventory.registry.names()))?;
    Ok(Some(RequiredPlaybook {
        name: rule.requires.clone(),
        argument: rule.argument(),
        playbook: playbook.with_lineages(inventory.registry.lineages()).into(),
    }))
}
