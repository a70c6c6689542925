//! Reads the equipment that feeds and cools the racks: PDUs and CDUs.
//!
//! `power_unit` and `cooling_unit` define what is known of such a device, whatever it was read
//! with. `pdu` and `cdu` fill those types from Redfish, and `unit` finds the resource from which
//! they start. `circuit` reads a PDU's inlets, branches and outlets, and `shelf` those of a power
//! shelf. `kind` recognises equipment that the inventory lists as a server.
//! `printed/` fills the same types from the output of the site's own command.

mod cdu;
mod circuit;
mod cooling_unit;
pub(super) mod kind;
mod pdu;
mod power_unit;
mod printed;
mod report;
mod shelf;
mod unit;

pub use self::cooling_unit::{CoolantLoop, CoolingUnit, Pump, PumpGroup, Reservoir};
pub use self::power_unit::{Breaker, Circuit, CircuitKind, Outlet, PowerUnit};
pub(super) use self::printed::read as read_printed;
pub use self::report::{Equipment, EquipmentReport};
pub(super) use self::shelf::circuits as shelf_circuits;
use super::subject::BmcSubject;
use super::tree::Tree;
use crate::model::name::Role;
use crate::model::reading::Reading;

/// Reads the subject if its role is that of a PDU or a CDU. `None` for any other role.
pub(super) fn read(tree: &Tree<'_>, subject: BmcSubject<'_>) -> Option<Reading<EquipmentReport>> {
    match subject.role {
        Role::Pdu => Some(pdu::read(tree, subject)),
        Role::Cdu => Some(cdu::read(tree, subject)),
        Role::Compute | Role::NvlinkSwitch | Role::PowerShelf => None,
    }
}
