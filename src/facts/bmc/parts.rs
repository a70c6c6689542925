//! Boards, processors, memory, drives and the TPM.

use super::machine::Machine;
use super::status::{Condition, Status};
use super::tree::{Resource, link, same_path};
use crate::facts::json::Lenient;
use crate::model::json::Walk;
use crate::model::reading::{Listing, Reading};
use crate::model::text::{any_glob, glob};
use crate::model::units::GiB;
use crate::platform::vendor::GpuList;

#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    pub model: Option<String>,
    pub serial: Option<String>,
    pub status: Status,
    pub path: String,
}

impl Part {
    pub(super) fn of(resource: Resource<'_>) -> Self {
        Self::named(resource.id(), resource)
    }

    pub(super) fn named(name: impl Into<String>, resource: Resource<'_>) -> Self {
        Self {
            name: name.into(),
            model: resource.text("Model"),
            serial: resource.text("SerialNumber"),
            status: Status::of(resource),
            path: resource.path.into(),
        }
    }

    /// Gives a bare number its kind: `CPU 1`.
    fn numbered(self, kind: &str) -> Self {
        if self.name.bytes().all(|b| b.is_ascii_digit()) {
            Self {
                name: format!("{kind} {}", self.name),
                ..self
            }
        } else {
            self
        }
    }

    pub(super) fn fitted(self) -> Option<Self> {
        (self.status.condition() != Condition::Absent).then_some(self)
    }
}

#[derive(Debug)]
pub struct Tpm {
    pub interface: Option<String>,
    pub status: Status,
}

pub fn tpm(system: Resource<'_>) -> Option<Tpm> {
    let module = system.part(system.get("TrustedModules").items().first()?);
    Some(Tpm {
        interface: module.text("InterfaceType"),
        status: Status::of(module),
    })
}

pub fn memory(system: Resource<'_>) -> Option<GiB> {
    system["MemorySummary"]["TotalSystemMemoryGiB"]
        .number()
        .filter(|size| *size > 0.0)
        .map(GiB)
}

/// The resources that sum up the machine, and then all other chassis and controllers.
pub fn boards(machine: &Machine<'_, '_>) -> (Vec<Part>, Listing<Part>) {
    let summed = [
        ("system", machine.computer()),
        ("chassis", machine.chassis.clone().ok()),
        (
            "GPU baseboard",
            machine.baseboard.clone().and_then(Result::ok),
        ),
    ];
    let summaries = summed.into_iter().filter_map(|(name, resource)| {
        resource.map(|resource| Part {
            status: Status::rolled_up(resource),
            ..Part::named(name, resource)
        })
    });
    let mut boards = machine
        .all_chassis
        .clone()
        .filter_map(|chassis| (!machine.is_main(chassis)).then(|| Part::of(chassis)));
    boards.append(machine.managers.clone().map(|manager| {
        let is_own = machine
            .manager
            .as_ref()
            .is_ok_and(|own| same_path(own.path, manager.path));
        if is_own {
            Part::named("BMC", manager)
        } else {
            Part::named(format!("{} controller", manager.id()), manager)
        }
    }));
    (summaries.collect(), boards)
}

/// The CPUs and the GPUs.
pub fn processors(machine: &Machine<'_, '_>) -> (Listing<Part>, Listing<Part>) {
    let listed = |system| {
        machine
            .tree
            .members(system, "Processors", &["ProcessorType", "Status"])
    };
    let is = |kind: &str, processor: Resource<'_>| {
        processor["ProcessorType"].text().unwrap_or("CPU") == kind
    };
    let own = Listing::from_iter(machine.computer().map(Ok)).flat_map(listed);
    let cpus = own
        .clone()
        .filter_map(|cpu| is("CPU", cpu).then(|| Part::of(cpu).numbered("CPU").fitted())?);

    // A baseboard lists its GPUs, but also an FPGA, or the host's CPUs again.
    let holders = machine
        .baseboard
        .clone()
        .map_or(own, |baseboard| Listing::from(baseboard).flat_map(listed));
    let mut gpus = holders.flat_map(|p| {
        if is("GPU", p) {
            gpu(machine, p).into()
        } else {
            Listing::default()
        }
    });
    if gpus.is_none() {
        gpus = machine.in_chassis(|chassis| other_gpus(machine, chassis));
    }
    (cpus, gpus.filter_map(|gpu| gpu.numbered("GPU").fitted()))
}

/// Lenovo keeps a GPU's name and health on its PCIe device.
fn gpu<'a>(machine: &Machine<'_, 'a>, processor: Resource<'a>) -> Reading<Part> {
    let part = Part::of(processor);
    match link(&processor["Links"]["PCIeDevice"]).filter(|_| part.status.is_blank()) {
        Some(path) => {
            let device = machine.tree.get(path)?;
            Ok(Part {
                model: part.model.clone().or(device.text("Name")),
                status: Status::of(device),
                ..part
            })
        }
        None => Ok(part),
    }
}

fn other_gpus<'a>(machine: &Machine<'_, 'a>, chassis: Resource<'a>) -> Listing<Part> {
    match machine.vendor.gpus {
        GpuList::Nowhere => Listing::default(),
        GpuList::PcieDevices(ids) => machine
            .tree
            .members_where(chassis, "PCIeDevices", &["Status"], |id| glob(ids, id))
            .map(Part::of),
        GpuList::HpeDevices { except } => {
            let links = chassis.part(&chassis.get("Oem")["Hpe"]["Links"]);
            machine
                .tree
                .members(links, "Devices", &["DeviceType", "Name"])
                .filter_map(|device| {
                    let name = device
                        .text("Name")
                        .filter(|name| device["DeviceType"] == "GPU" && !any_glob(except, name))?;
                    Some(Part {
                        model: Some(name),
                        ..Part::of(device)
                    })
                })
        }
    }
}

pub fn dimms(machine: &Machine<'_, '_>) -> Listing<Part> {
    let listed = Listing::from_iter(machine.computer().map(Ok));
    listed
        .flat_map(|system| machine.tree.members(system, "Memory", &["Status"]))
        .filter_map(|dimm| Part::of(dimm).numbered("DIMM").fitted())
}

pub fn drives(machine: &Machine<'_, '_>) -> Listing<Part> {
    let tree = machine.tree;
    let Some(system) = machine.computer() else {
        return Listing::default();
    };
    let drives = tree
        .members(system, "Storage", &["Drives"])
        .flat_map(|storage| {
            let paths = storage.get("Drives").items().iter().filter_map(link);
            paths
                .map(|path| tree.get(path).map(|resource| drive(storage, resource)))
                .collect()
        });
    if !drives.is_none() {
        return drives.filter_map(Part::fitted);
    }
    // A DGX lists its drives here only, beside the BMC's virtual media.
    tree.members(system, "SimpleStorage", &["Devices"])
        .flat_map(|controller| {
            let devices = controller
                .get("Devices")
                .items()
                .iter()
                .map(|device| controller.part(device));
            let real = devices.filter(|device| {
                !device["Model"]
                    .text()
                    .is_some_and(|model| model.contains("Virtual"))
            });
            real.filter_map(|device| Part::named(device.text("Name")?, device).fitted())
                .map(Ok)
                .collect()
        })
}

fn drive(storage: Resource<'_>, drive: Resource<'_>) -> Part {
    let part = Part::of(drive).numbered(&format!("storage {} drive", storage.id()));
    let status = match (
        drive["FailurePredicted"].flag(),
        drive["PredictedMediaLifeLeftPercent"].number(),
    ) {
        (Some(true), _) => part.status.critical("failure predicted"),
        (_, Some(0.0)) => part.status.critical("no life left"),
        // A GB200 tray gives its drives no health, but does pass on their own prediction.
        (Some(false), _) => part.status.or_healthy(),
        (None, _) => part.status,
    };
    Part { status, ..part }
}
