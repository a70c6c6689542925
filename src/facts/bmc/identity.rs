//! Which machine this is, and which BMC.

use jiff::{SignedDuration, Timestamp};

use super::machine::Machine;
use super::tree::Resource;
use crate::facts::real_serial;
use crate::model::json::Walk;
use crate::model::reading::{Reading, Unread};

#[derive(Clone, Debug)]
pub struct Identity {
    pub manufacturer: Option<String>,
    pub model: Option<String>,
    pub serial: Option<String>,
    pub service_tag: Option<String>,
    /// The main board's hardware version or, where there is none, its part number.
    pub revision: Reading<Option<String>>,
    /// The serials of all its boards. Which one the host takes for its own varies by vendor.
    pub all_serials: Vec<String>,
}

impl Identity {
    /// What may be on the machine's label, and so in an inventory.
    pub fn labels(&self) -> impl Iterator<Item = &String> {
        self.serial.iter().chain(&self.service_tag)
    }
}

#[derive(Debug)]
pub struct Controller {
    pub path: String,
    pub version: Option<String>,
    pub time: Option<String>,
    /// How far its clock was ahead of ours.
    pub skew: Option<SignedDuration>,
}

pub fn read(machine: &Machine<'_, '_>) -> Identity {
    let chassis = machine.chassis.as_ref().ok().copied();
    let either = |key: &str| {
        [machine.system, chassis]
            .into_iter()
            .flatten()
            .find_map(|resource| resource.text(key))
    };
    let service_tag = service_tag(machine);

    let assembly = chassis.and_then(|chassis| machine.tree.follow(chassis, "Assembly"));
    let assemblies: Vec<Resource<'_>> = assembly
        .iter()
        .flatten()
        .flat_map(|a| a.get("Assemblies").items().iter().map(|p| a.part(p)))
        .collect();
    let revision = machine.chassis.clone().and_then(|chassis| {
        if let Some(version) = chassis.text("Version").or(chassis.text("HardwareVersion")) {
            return Ok(Some(version));
        }
        if !chassis
            .link("Assembly")
            .is_some_and(|path| machine.tree.is_not_found(path))
        {
            assembly.clone().transpose()?;
        }
        Ok(assemblies
            .iter()
            .find_map(|part| part.text("Version"))
            .or(chassis.text("PartNumber")))
    });

    let boards = machine
        .system
        .iter()
        .chain(&machine.all_chassis.items)
        .chain(&assemblies);
    Identity {
        manufacturer: either("Manufacturer"),
        model: either("Model"),
        serial: serial(machine),
        all_serials: boards
            .copied()
            .filter_map(serial_of)
            .chain(service_tag.clone())
            .collect(),
        service_tag,
        revision,
    }
}

pub fn labels(machine: &Machine<'_, '_>) -> Vec<String> {
    serial(machine)
        .into_iter()
        .chain(service_tag(machine))
        .collect()
}

fn serial(machine: &Machine<'_, '_>) -> Option<String> {
    [machine.system, machine.chassis.clone().ok()]
        .into_iter()
        .flatten()
        .find_map(serial_of)
}

fn serial_of(resource: Resource<'_>) -> Option<String> {
    Some(real_serial(&resource.text("SerialNumber")?)?.to_owned())
}

fn service_tag(machine: &Machine<'_, '_>) -> Option<String> {
    machine
        .system
        .filter(|_| machine.vendor.service_tag)?
        .text("SKU")
}

pub fn controller(machine: &Machine<'_, '_>) -> Result<Controller, Unread> {
    let manager = machine.manager.as_ref()?;
    let time = manager.text("DateTime");
    let theirs = time
        .as_ref()
        .and_then(|time| time.parse::<Timestamp>().ok());
    Ok(Controller {
        path: manager.path.trim_end_matches('/').into(),
        version: manager.text("FirmwareVersion"),
        skew: theirs
            .zip(machine.tree.time_of(manager.path))
            .map(|(theirs, ours)| theirs.duration_since(ours)),
        time,
    })
}
