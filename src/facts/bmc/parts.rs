//! Reads the machine's boards, memory and TPM.

use super::component::Part;
use super::machine::Machine;
use super::resource::{Resource, same_path};
use super::status::Status;
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::Listing;
use crate::model::units::GiB;

/// A trusted platform module.
#[derive(Debug)]
pub struct Tpm {
    /// Its version as Redfish spells it, such as `TPM2_0`.
    pub interface: Option<String>,
    pub status: Status,
}

/// The first trusted module that the system lists.
pub fn tpm(system: Resource<'_>) -> Option<Tpm> {
    let module = system.nested(system.get("TrustedModules").items().first()?);
    Some(Tpm {
        interface: module.text("InterfaceType"),
        status: Status::of(module),
    })
}

/// The size of the system's memory. A size of zero means that the BMC does not know it.
pub fn total_memory(system: Resource<'_>) -> Option<GiB> {
    let size = system["MemorySummary"]["TotalSystemMemoryGiB"].number();
    size.filter(|size| *size > 0.0).map(GiB)
}

/// The memory modules that are fitted.
pub fn dimms(machine: &Machine<'_, '_>) -> Listing<Part> {
    let Some(system) = machine.computer() else {
        return Listing::default();
    };
    let sockets = machine.tree.members(system, "Memory", &["Status"]);
    sockets
        .map(|socket| Part::of(socket).prefix_if_numeric("DIMM"))
        .filter(Part::is_fitted)
}

/// The system, the main chassis and the GPU baseboard, each with the health of all that it holds.
pub fn summaries(machine: &Machine<'_, '_>) -> Vec<Part> {
    let mut summaries = Vec::new();
    if let Some(system) = machine.computer() {
        summaries.push(summary("system", system));
    }
    if let Ok(chassis) = machine.chassis {
        summaries.push(summary("chassis", chassis));
    }
    if let Some(Ok(baseboard)) = machine.baseboard {
        summaries.push(summary("GPU baseboard", baseboard));
    }
    summaries
}

fn summary(name: &str, resource: Resource<'_>) -> Part {
    Part {
        status: Status::rolled_up(resource),
        ..Part::named(name, resource)
    }
}

/// Every chassis except the main one, and then every management controller.
pub fn boards(machine: &Machine<'_, '_>) -> Listing<Part> {
    let mut boards = machine.other_chassis().map(Part::of);
    let managers = machine.all_managers.clone();
    boards.append(managers.map(|manager| management_controller(machine, manager)));
    boards
}

fn management_controller(machine: &Machine<'_, '_>, manager: Resource<'_>) -> Part {
    match machine.manager {
        Ok(bmc) if same_path(bmc.path, manager.path) => Part::named("BMC", manager),
        _ => Part::named(format!("{} controller", manager.id()), manager),
    }
}
