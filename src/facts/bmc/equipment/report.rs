//! Everything that one reading of a PDU or a CDU gives.

use super::cooling_unit::CoolingUnit;
use super::power_unit::PowerUnit;
use crate::facts::bmc::identity::{BmcManager, Identity};
use crate::facts::bmc::leaks::LeakDetector;
use crate::model::reading::{Listing, Reading};
use crate::model::units::Watts;

/// The readings that only a PDU or only a CDU has.
#[derive(Debug)]
pub enum Equipment {
    Pdu(PowerUnit),
    Cdu(CoolingUnit),
}

/// A PDU's or a CDU's own readings, with the facts that it has in common with a server.
#[derive(Debug)]
pub struct EquipmentReport {
    pub identity: Identity,
    /// The firmware version of its controller.
    pub manager: Reading<BmcManager>,
    /// The power that a PDU delivers.
    pub draw: Reading<Option<Watts>>,
    pub leak_detectors: Listing<LeakDetector>,
    pub equipment: Equipment,
}
