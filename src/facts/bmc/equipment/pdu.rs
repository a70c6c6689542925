//! Reads a PDU over Redfish.

use super::circuit;
use super::power_unit::PowerUnit;
use super::report::{Equipment, EquipmentReport};
use super::unit::{self, UnitPlace};
use crate::facts::bmc::resource::{Resource, link};
use crate::facts::bmc::status::{Condition, RedfishStatus};
use crate::facts::bmc::subject::{BmcSubject, Focus};
use crate::facts::bmc::tree::Tree;
use crate::model::json::Walk;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::Watts;

const PDUS: UnitPlace = UnitPlace {
    service: "PowerEquipment",
    collections: &["RackPDUs", "FloorPDUs"],
    noun: "PDU",
};

/// Everything that the PDU reports. It fails only if the PDU's own resource cannot be read.
pub fn read(tree: &Tree<'_>, subject: BmcSubject<'_>) -> Reading<EquipmentReport> {
    let pdu = PDUS.find(tree, subject)?;
    let (unit, draw) = match subject.focus {
        Focus::Everything | Focus::WithoutLogs => {
            let mut unit = circuits(tree, pdu);
            unit.outlets = circuit::outlets(tree, pdu);
            look_up_other_parts(tree, pdu);
            (unit, draw(tree, pdu))
        }
        Focus::Environment => (circuits(tree, pdu), draw(tree, pdu)),
        Focus::LeakDetectors | Focus::Controls => {
            let unread = Unread::new("its circuits were not read");
            let status = RedfishStatus::at_its_worst(pdu);
            let none = || Listing::unread(unread.clone());
            (PowerUnit::new(status, none(), none()), Err(unread.clone()))
        }
    };
    Ok(EquipmentReport {
        identity: unit::identity(pdu),
        manager: Ok(unit::controller(pdu)),
        draw,
        leak_detectors: Listing::default(),
        equipment: Equipment::Pdu(unit),
    })
}

/// The inlets and branches of a `PowerDistribution` resource, which may also be a shelf's.
pub(super) fn circuits<'a>(tree: &Tree<'a>, unit: Resource<'a>) -> PowerUnit {
    let mains = circuit::listed(tree, unit, "Mains").map(|it| circuit::inlet(tree, it));
    let mut branches = circuit::listed(tree, unit, "Branches");
    // A floor PDU's larger circuits.
    branches.append(circuit::listed(tree, unit, "Subfeeds"));
    branches.append(circuit::listed(tree, unit, "Feeders"));
    let branches = branches
        .map(|it| circuit::branch(tree, it))
        .filter(|branch| branch.status.condition() != Condition::Absent);
    PowerUnit::new(RedfishStatus::at_its_worst(unit), mains, branches)
}

/// The power that the PDU delivers: the figure in its metrics, or else the sum of its inlets'.
fn draw<'a>(tree: &Tree<'a>, pdu: Resource<'a>) -> Reading<Option<Watts>> {
    let in_metrics = match tree.follow(pdu, "Metrics") {
        Some(metrics) => metrics.and_then(|metrics| circuit::meter(tree, metrics, "PowerWatts")),
        None => Ok(None),
    };
    let watts = match in_metrics {
        Ok(Some(watts)) => Some(watts),
        Ok(None) => draw_of_inlets(tree, pdu)?,
        Err(unread) => Some(draw_of_inlets(tree, pdu)?.ok_or(unread)?),
    };
    Ok(watts.map(Watts))
}

fn draw_of_inlets<'a>(tree: &Tree<'a>, pdu: Resource<'a>) -> Reading<Option<f64>> {
    let mut total = None;
    for inlet in circuit::listed(tree, pdu, "Mains").whole()? {
        let Some(watts) = circuit::meter(tree, *inlet, "PowerWatts")? else {
            return Ok(None);
        };
        total = Some(total.unwrap_or(0.0) + watts);
    }
    Ok(total)
}

/// Fetches the PDU's chassis and its sensors, so that any alarm in them is in the evidence. There
/// may be hundreds of sensors, so they are fetched only if one request gives them all.
fn look_up_other_parts<'a>(tree: &Tree<'a>, pdu: Resource<'a>) {
    let mut owners = vec![pdu];
    for path in pdu.get("Links")["Chassis"].items().iter().filter_map(link) {
        owners.extend(tree.get(path));
    }
    if tree.can_expand() {
        for path in owners.iter().filter_map(|owner| owner.link("Sensors")) {
            _ = tree.listed_expanded(path);
        }
    }
}
