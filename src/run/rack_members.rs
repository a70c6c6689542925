//! Tells a rack from one of the same name in another inventory that shares the state folder.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::definition::InventorySlot;
use crate::config::device::Device;
use crate::model::name::Name;

/// For each of some racks, the names of its devices and their serials, as an inventory gives them.
///
/// It is saved with attestations, so its shape is a stored format.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RackMembers(BTreeMap<Name, BTreeMap<Name, Option<String>>>);

impl RackMembers {
    /// The racks of these devices.
    pub fn of_devices<'a>(devices: impl IntoIterator<Item = &'a Device>) -> Self {
        let slots = Vec::from_iter(devices.into_iter().map(InventorySlot::from));
        Self::of_slots(&slots)
    }

    /// The racks of these slots. A CDU is left out, since two inventories may list the same one.
    pub fn of_slots(slots: &[InventorySlot]) -> Self {
        let mut racks = Self::default();
        for slot in slots.iter().filter(|slot| slot.serves.is_empty()) {
            let members = racks.0.entry(slot.rack.clone()).or_default();
            members.insert(slot.name.clone(), slot.serial.clone());
        }
        racks
    }

    /// Whether both mean the same rack by this name, which they do if one machine is in both. A
    /// rack therefore stays the same while its machines are added and replaced.
    pub fn agree_on(&self, other: &Self, rack: &Name) -> bool {
        let (Some(ours), Some(theirs)) = (self.0.get(rack), other.0.get(rack)) else {
            return false;
        };
        ours.iter()
            .any(|one| theirs.iter().any(|other| is_same_machine(one, other)))
    }
}

/// A device's name and serial.
type Member<'a> = (&'a Name, &'a Option<String>);

fn is_same_machine((name, serial): Member<'_>, (other_name, other_serial): Member<'_>) -> bool {
    match (serial, other_serial) {
        (Some(serial), Some(other_serial)) => serial.eq_ignore_ascii_case(other_serial),
        _ => name == other_name,
    }
}
