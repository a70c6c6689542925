//! Reads a PDU over Redfish.

use super::power_unit::PowerUnit;
use super::report::{Equipment, EquipmentReport};
use super::unit::{self, UnitPlace};
use crate::facts::bmc::status::RedfishStatus;
use crate::facts::bmc::subject::BmcSubject;
use crate::facts::bmc::tree::Tree;
use crate::model::reading::{Listing, Reading, Unread};

const PDUS: UnitPlace = UnitPlace {
    service: "PowerEquipment",
    collections: &["RackPDUs", "FloorPDUs"],
    noun: "PDU",
};

/// Everything that the PDU reports. It fails only if the PDU's own resource cannot be read.
pub fn read(tree: &Tree<'_>, subject: BmcSubject<'_>) -> Reading<EquipmentReport> {
    let pdu = PDUS.find(tree, subject)?;
    let unread = Unread::new("its circuits were not read");
    Ok(EquipmentReport {
        identity: unit::identity(pdu),
        manager: Ok(unit::controller(pdu)),
        draw: Err(unread.clone()),
        leak_detectors: Listing::default(),
        equipment: Equipment::Pdu(PowerUnit {
            status: RedfishStatus::at_its_worst(pdu),
            mains: Listing::unread(unread.clone()),
            branches: Listing::unread(unread),
        }),
    })
}
