//! Which GPU a number or a PCI address means, and which GPUs are missing.
//!
//! nvidia-smi numbers GPUs in the order of their PCI addresses. That is not the order of the
//! modules on the baseboard, and the later numbers move down when a GPU vanishes. A GPU is
//! therefore known by its address from one reading to the next.

use std::collections::BTreeSet;

use crate::facts::bmc::{BmcFacts, Component};
use crate::facts::host::HostFacts;
use crate::facts::host::lspci::PciAddress;
use crate::facts::host::nvidia_smi::SmiGpu;
use crate::facts::placeholders::real_serial;
use crate::model::location::{Location, Part};

/// The GPU that nvidia-smi describes, named so that any reading of its host can find it.
pub fn gpu_at(gpu: &SmiGpu) -> Part {
    match gpu.address {
        Some(address) => Part::GpuAt(address.to_string()),
        None => Part::Gpu(gpu.index),
    }
}

/// Whichever GPUs of a host are not among the working ones of this list.
pub fn missing_gpus(listed: &[SmiGpu]) -> Part {
    let working = listed.iter().filter(|gpu| gpu.lost.is_none());
    let addresses = working.filter_map(|gpu| Some(gpu.address?.to_string()));
    Part::GpusOtherThan(addresses.collect())
}

/// One GPU that belongs in a host.
#[derive(Clone)]
struct Gpu {
    /// Its number in nvidia-smi. `None` if it is not listed, or if the numbers are in doubt.
    index: Option<usize>,
    /// `None` for a missing GPU that no reading has shown.
    address: Option<PciAddress>,
    is_working: bool,
    /// Its module id, if that tells it from the others.
    module: Option<u64>,
    slot: Option<String>,
    serial: Option<String>,
}

impl Gpu {
    fn missing(slot: Option<String>, serial: Option<String>) -> Self {
        Self {
            index: None,
            address: None,
            is_working: false,
            module: None,
            slot,
            serial,
        }
    }

    /// Whether both are at one address, and are not seen to have different serials.
    fn is_same_as(&self, other: &Self) -> bool {
        let have_serials = self.serial.is_some() && other.serial.is_some();
        self.address == other.address && (!have_serials || self.serial == other.serial)
    }

    fn location(&self) -> Location {
        let name = match (self.index, self.address) {
            (Some(index), _) => format!("GPU {index}"),
            (None, Some(address)) => format!("GPU at {address}"),
            (None, None) => "missing GPU".into(),
        };
        Location::of_part(&name, self.slot.as_deref(), self.serial.as_deref())
    }
}

/// The GPUs that belong in one host, whether they work or not.
#[derive(Default)]
pub(super) struct GpuTable(Vec<Gpu>);

impl GpuTable {
    /// The GPUs of one reading, if nvidia-smi answered. `expected` is how many there should be.
    pub fn read(host: &HostFacts, bmc: Option<&BmcFacts>, expected: Option<usize>) -> Option<Self> {
        let listed = &host.smi.as_ref().ok()?.gpus;
        let bmc_gpus = bmc.map_or(&[][..], |bmc| &bmc.gpus.items);
        let has_modules = has_module_ids(listed);

        let mut gpus = Vec::new();
        for gpu in listed {
            let serial = serial_of(gpu);
            let module = gpu.module_id.filter(|_| has_modules);
            let slot = serial
                .and_then(|serial| label_from_bmc(bmc_gpus, serial))
                .or(module.map(module_name))
                .or_else(|| pcie_slot(host, gpu.address?));
            gpus.push(Gpu {
                index: Some(gpu.index),
                address: gpu.address,
                is_working: gpu.lost.is_none(),
                module,
                slot,
                serial: serial.map(String::from),
            });
        }

        let mut table = Self(gpus);
        let working: Vec<&SmiGpu> = listed.iter().filter(|gpu| gpu.lost.is_none()).collect();
        let mut missing = missing_by_serial(bmc_gpus, &working);
        if has_modules && let Some(expected) = expected {
            missing = with_missing_modules(missing, &working, expected);
        }
        table.add_missing(missing);
        Some(table)
    }

    /// Adds GPUs that were found to be missing. The driver may still list one, as lost.
    fn add_missing(&mut self, missing: Vec<Gpu>) {
        let mut lost: Vec<&mut Gpu> = self.0.iter_mut().filter(|gpu| !gpu.is_working).collect();
        match (&mut lost[..], &missing[..]) {
            ([], _) => self.0.extend(missing),
            ([lost], [missing]) => {
                lost.slot = lost.slot.take().or(missing.slot.clone());
                lost.serial = lost.serial.take().or(missing.serial.clone());
            }
            // It cannot be told which of several lost GPUs is which.
            _ => {}
        }
    }

    /// Takes in a later reading, and remembers the GPUs that have vanished since.
    pub fn update(&mut self, later: Self) {
        let earlier = std::mem::replace(self, later).0;
        // A boot may number the buses afresh, and the earlier addresses then mean nothing.
        let is_known = |gpu: &Gpu| earlier.iter().any(|old| old.is_same_as(gpu));
        if !self
            .0
            .iter()
            .filter(|gpu| gpu.address.is_some())
            .all(is_known)
        {
            return;
        }

        let mut vanished = Vec::new();
        for old in earlier.into_iter().filter(|gpu| gpu.address.is_some()) {
            match self.0.iter_mut().find(|gpu| gpu.address == old.address) {
                // The earlier reading may have had the BMC's label too.
                Some(gpu) => {
                    gpu.module = gpu.module.or(old.module);
                    gpu.slot = old.slot.or(gpu.slot.take());
                    gpu.serial = gpu.serial.take().or(old.serial);
                }
                None => vanished.push(Gpu {
                    index: None,
                    is_working: false,
                    ..old
                }),
            }
        }
        if !vanished.is_empty() {
            self.0.retain(|gpu| gpu.address.is_some());
            self.0.extend(vanished);
        }
    }

    /// Whether a later reading gives any GPU's number to another GPU.
    pub fn is_renumbered_in(&self, later: &[SmiGpu]) -> bool {
        later.iter().any(|now| {
            let mut gpus = self.0.iter();
            gpus.any(|gpu| gpu.index == Some(now.index) && gpu.address != now.address)
        })
    }

    /// Stops looking GPUs up by number, until the next reading.
    pub fn forget_numbers(&mut self) {
        for gpu in &mut self.0 {
            gpu.index = None;
        }
    }

    pub fn numbered(&self, index: usize) -> Option<Location> {
        let gpu = self.0.iter().find(|gpu| gpu.index == Some(index))?;
        Some(gpu.location())
    }

    /// Gives a GPU that is known only by its module the serial that this table has for that module.
    pub fn add_serial(&self, location: &mut Location) {
        let is_there =
            |gpu: &&Gpu| gpu.module.is_some() && gpu.module.map(module_name) == location.slot;
        if location.serial.is_none()
            && let Some(gpu) = self.0.iter().find(is_there)
        {
            location.serial = gpu.location().serial;
        }
    }

    /// The GPU that is known to have this address.
    pub fn at(&self, address: PciAddress) -> Option<Location> {
        let is_there = |gpu: &&Gpu| gpu.address.is_some_and(|own| own.is_on_device_of(address));
        self.0.iter().find(is_there).map(Gpu::location)
    }

    /// The GPU at an address that is known to be a GPU's. If no listed GPU has the address, and just
    /// one is missing, it is that one.
    pub fn at_gpu_address(&self, address: PciAddress) -> Option<Location> {
        let unlisted: Vec<&Gpu> = self.0.iter().filter(|gpu| gpu.address.is_none()).collect();
        match (self.at(address), &unlisted[..]) {
            (None, [only]) if !only.is_working => Some(only.location()),
            (found, _) => found,
        }
    }

    /// The GPUs that are not at any of these addresses.
    pub fn other_than(&self, present: &[PciAddress]) -> Vec<Location> {
        let is_present = |gpu: &&Gpu| gpu.address.is_some_and(|own| present.contains(&own));
        // If one of them is a stranger, the addresses cannot be compared.
        if self.0.iter().filter(is_present).count() != present.len() {
            return Vec::new();
        }
        let has_left = |gpu: &&Gpu| !is_present(gpu) && (gpu.address.is_some() || !gpu.is_working);
        self.0.iter().filter(has_left).map(Gpu::location).collect()
    }
}

fn serial_of(gpu: &SmiGpu) -> Option<&str> {
    real_serial(gpu.serial.as_ref().ok()?.as_deref()?)
}

fn module_name(id: u64) -> String {
    format!("module {id}")
}

/// Whether the module ids tell the GPUs apart. PCIe cards all give 0, or all give 1.
fn has_module_ids(gpus: &[SmiGpu]) -> bool {
    let ids: Vec<u64> = gpus.iter().filter_map(|gpu| gpu.module_id).collect();
    let distinct: BTreeSet<u64> = ids.iter().copied().collect();
    distinct.len() == ids.len() && !distinct.contains(&0) && distinct.last() > Some(&1)
}

/// The BMC's label for the GPU with this serial. The two GPUs of a GB200's board share a serial.
fn label_from_bmc(bmc_gpus: &[Component], serial: &str) -> Option<String> {
    let mut matching = bmc_gpus.iter();
    let has_it = |gpu: &&Component| gpu.serial.as_deref() == Some(serial);
    let only = matching.find(has_it)?;
    if matching.any(|other| has_it(&other)) {
        return None;
    }
    only.slot.clone()
}

/// The number that the firmware gives the slot of the PCI device at this address.
pub(super) fn pcie_slot(host: &HostFacts, address: PciAddress) -> Option<String> {
    let mut functions = host.pci_details.iter().flatten();
    let function = functions.find(|function| function.address == address)?;
    Some(format!("PCIe slot {}", function.physical_slot?))
}

/// The BMC's GPUs whose serials no working GPU has. Both must spell every other serial alike.
fn missing_by_serial(bmc_gpus: &[Component], working: &[&SmiGpu]) -> Vec<Gpu> {
    let mut left: Vec<&Component> = bmc_gpus.iter().collect();
    for gpu in working {
        let Some(serial) = serial_of(gpu) else {
            return Vec::new();
        };
        let has_it = |other: &&Component| other.serial.as_deref() == Some(serial);
        let Some(position) = left.iter().position(has_it) else {
            return Vec::new();
        };
        left.remove(position);
    }
    let as_missing = |gpu: &Component| {
        let serial = gpu.serial.as_deref().and_then(real_serial);
        let slot = match serial {
            Some(serial) => label_from_bmc(bmc_gpus, serial),
            None => gpu.slot.clone(),
        };
        Gpu::missing(slot, serial.map(String::from))
    };
    left.into_iter().map(as_missing).collect()
}

/// Adds what the gaps in the module ids show. A baseboard numbers its modules from 1.
fn with_missing_modules(mut missing: Vec<Gpu>, working: &[&SmiGpu], expected: usize) -> Vec<Gpu> {
    const MOST_MODULES: usize = 16;
    if expected > MOST_MODULES {
        return missing;
    }
    let mut gaps: BTreeSet<u64> = (1..=expected as u64).collect();
    for gpu in working {
        if !gpu.module_id.is_some_and(|id| gaps.remove(&id)) {
            return missing;
        }
    }
    let mut slots = gaps.into_iter().map(module_name);
    match &mut missing[..] {
        [] => return slots.map(|slot| Gpu::missing(Some(slot), None)).collect(),
        [only] if slots.len() == 1 && only.slot.is_none() => only.slot = slots.next(),
        _ => {}
    }
    missing
}
