//! Reads a CDU over Redfish.

use super::cooling_unit::CoolingUnit;
use super::report::{Equipment, EquipmentReport};
use super::unit::{self, UnitPlace};
use crate::facts::bmc::status::RedfishStatus;
use crate::facts::bmc::subject::BmcSubject;
use crate::facts::bmc::tree::Tree;
use crate::model::reading::{Listing, Reading, Unread};

const CDUS: UnitPlace = UnitPlace {
    service: "ThermalEquipment",
    collections: &["CDUs"],
    noun: "CDU",
};

/// Everything that the CDU reports. It fails only if the CDU's own resource cannot be read.
pub fn read(tree: &Tree<'_>, subject: BmcSubject<'_>) -> Reading<EquipmentReport> {
    let cdu = CDUS.find(tree, subject)?;
    let unread = Unread::new("its parts were not read");
    Ok(EquipmentReport {
        identity: unit::identity(cdu),
        manager: Ok(unit::controller(cdu)),
        draw: Ok(None),
        leak_detectors: Listing::unread(unread.clone()),
        equipment: Equipment::Cdu(CoolingUnit {
            loops: Listing::unread(unread.clone()),
            pumps: Listing::unread(unread.clone()),
            reservoirs: Listing::unread(unread),
            ..CoolingUnit::new(cdu.path, RedfishStatus::at_its_worst(cdu))
        }),
    })
}
