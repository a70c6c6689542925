//! What is known of where one device's parts are.

use super::gpus::{GpuTable, pcie_slot};
use crate::checks::observed::Observed;
use crate::checks::target::Target;
use crate::checks::wiring::{Wire, trace_every_port};
use crate::facts::bmc::{BmcFacts, Component};
use crate::facts::host::HostFacts;
use crate::facts::host::lspci::PciAddress;
use crate::model::finding::Finding;
use crate::model::location::{Location, Part, PartRef};

/// The slots, labels and serials of one device's parts. It is small enough to keep for every node
/// of an acceptance run.
#[derive(Default)]
pub struct PartTable {
    gpus: GpuTable,
    ports: Vec<Port>,
    /// The PCI functions that have a slot or a serial.
    cards: Vec<(PciAddress, NamedPart)>,
    /// The local NVMe drives, by the names that they have in the boot `boot_id`.
    drives: Vec<NamedPart>,
    boot_id: Option<String>,
    /// The memory modules, by the labels of their sockets.
    dimms: Vec<NamedPart>,
}

/// A network port, with its adapter and its cable.
struct Port {
    /// The host's names for it, of which an RDMA port may have two.
    names: Vec<String>,
    rail: Option<u16>,
    address: Option<PciAddress>,
    location: Location,
}

struct NamedPart {
    name: String,
    slot: Option<String>,
    serial: Option<String>,
}

impl NamedPart {
    fn location(&self) -> Location {
        Location::of_part(&self.name, self.slot.as_deref(), self.serial.as_deref())
    }
}

/// Locates the findings of one reading. The table is made only if a problem names a part.
pub fn locate_findings(target: &Target<'_>, findings: &mut [Finding]) {
    let needs_table = |finding: &Finding| finding.status.is_problem() && !finding.parts.is_empty();
    let mut table = PartTable::default();
    if findings.iter().any(needs_table) {
        table.note_whole_reading(target);
    }
    for finding in findings {
        table.locate(finding);
    }
}

/// The slot of the rack that a tray says it is in, unless its BMC and its GPUs disagree.
pub fn tray_slot(observed: &Observed) -> Option<u32> {
    let mut slots = Vec::from_iter(observed.bmc().ok().and_then(|bmc| bmc.tray_slot));
    if let Ok(host) = observed.host() {
        let gpus = host.smi.iter().flat_map(|smi| &smi.gpus);
        slots.extend(gpus.filter_map(|gpu| gpu.tray_slot));
    }
    slots.dedup();
    match slots[..] {
        [only] if only > 0 => Some(only),
        _ => None,
    }
}

impl PartTable {
    /// Takes in a reading that asked for all that a preflight does, or the first of any kind.
    pub fn note_whole_reading(&mut self, target: &Target<'_>) {
        self.note_numbering(target);
        let bmc = target.bmc().ok();
        if let Some(bmc) = bmc {
            self.dimms = bmc.dimms.items.iter().filter_map(labelled_dimm).collect();
        }
        let host = target.host().ok();
        if let Some(host) = host {
            self.cards = cards(host);
            self.drives = drives(host, bmc);
        }
        // The plan tells of a port's cable even if the host does not answer.
        if host.is_some_and(|host| host.network.is_ok()) || self.ports.is_empty() {
            let wires = trace_every_port(target.run, target.device, target.observed);
            self.ports = wires.iter().map(|wire| self.port(host, wire)).collect();
        }
    }

    /// Takes in how a reading numbers the GPUs and the drives.
    pub fn note_numbering(&mut self, target: &Target<'_>) {
        let Ok(host) = target.host() else {
            return;
        };
        if let Some(gpus) = GpuTable::read(host, target.bmc().ok(), target.expected_gpu_count()) {
            self.gpus.update(gpus);
        }
        // Each boot names the drives in the order in which they answer.
        if let Ok(boot_id) = &host.boot_id
            && self.boot_id.as_ref() != Some(boot_id)
        {
            self.drives.clear();
            self.boot_id = Some(boot_id.clone());
        }
    }

    /// Stops looking GPUs up by number if `later` numbers them otherwise. This is for findings of
    /// which it is not known whether they were made before that change or after it.
    pub fn doubt_numbering(&mut self, later: &Observed) {
        if let Ok(host) = later.host()
            && let Ok(smi) = &host.smi
            && self.gpus.is_renumbered_in(&smi.gpus)
        {
            self.gpus.forget_numbers();
        }
    }

    /// Gives a problem of this device the locations of its parts.
    ///
    /// A name holds only for its own reading, and so is looked up once. A GPU's stays on the finding,
    /// so that a table which has seen earlier readings can add the serial of one that has vanished.
    pub fn locate(&self, finding: &mut Finding) {
        if !finding.status.is_problem() {
            finding.parts = Vec::new();
            return;
        }
        if !finding.locations.is_empty() {
            for location in &mut finding.locations {
                self.gpus.add_serial(location);
            }
            return;
        }
        for PartRef { part, .. } in &finding.parts {
            finding.locations.extend(self.find(part));
        }
        finding.locations.dedup();
        let names_gpus = finding.parts.iter().all(|named| named.part.is_lasting());
        if finding.locations.is_empty() || !names_gpus {
            finding.parts = Vec::new();
        }
    }

    /// Where a part is. There are several places only for several missing GPUs.
    pub fn find(&self, part: &Part) -> Vec<Location> {
        let found = match part {
            Part::Device => None,
            Part::Located(location) => Some(Location::clone(location)),
            Part::Gpu(index) => self.gpus.numbered(*index),
            Part::GpuAt(address) => {
                pci_address(address).and_then(|at| self.gpus.at_gpu_address(at))
            }
            Part::GpusOtherThan(present) => {
                let present: Vec<_> = present.iter().filter_map(|at| pci_address(at)).collect();
                return self.gpus.other_than(&present);
            }
            Part::Port(name) => self.port_named(name),
            Part::Rail(number) => self.rail(*number),
            Part::Cable { rail, serial } => Some(Location {
                cable_serial: serial.clone(),
                ..self.rail(*rail).unwrap_or_default()
            }),
            Part::Named(name) => self.named(name),
        };
        Vec::from_iter(found.filter(|location| *location != Location::default()))
    }

    fn rail(&self, number: u16) -> Option<Location> {
        let port = self.ports.iter().find(|port| port.rail == Some(number))?;
        Some(port.location.clone())
    }

    fn port_named(&self, name: &str) -> Option<Location> {
        // The host lists an adapter's first port without its number.
        let name = name.strip_suffix(":1").unwrap_or(name);
        let mut ports = self.ports.iter();
        let port = ports.find(|port| port.names.iter().any(|own| own == name))?;
        Some(port.location.clone())
    }

    /// Whatever has exactly this PCI address or this name.
    fn named(&self, name: &str) -> Option<Location> {
        if let Some(address) = pci_address(name) {
            return self.gpus.at(address).or_else(|| self.card_at(address));
        }
        let mut parts = self.drives.iter().chain(&self.dimms);
        match parts.find(|part| part.name == name) {
            Some(part) => Some(part.location()),
            None => self.port_named(name),
        }
    }

    /// A card, with the label of its port if it is a network adapter. Its cable is not at fault.
    fn card_at(&self, address: PciAddress) -> Option<Location> {
        if let Some(port) = self.ports.iter().find(|port| port.address == Some(address)) {
            return Some(Location {
                cable: None,
                far_end: None,
                planned_far_end: None,
                ..port.location.clone()
            });
        }
        let (_, card) = self.cards.iter().find(|(own, _)| *own == address)?;
        Some(card.location())
    }

    fn port(&self, host: Option<&HostFacts>, wire: &Wire) -> Port {
        let network = host.and_then(|host| host.network.as_ref().ok());
        let seen = network.and_then(|network| network.port(&wire.port));
        let address = seen.and_then(|port| port.address);
        let mut names = vec![wire.port.clone()];
        names.extend(seen.and_then(|port| port.interface.clone()));

        let mut location = wire.location();
        if let Some((_, card)) = self.cards.iter().find(|(own, _)| Some(*own) == address) {
            location.slot = card.slot.clone();
            location.serial = card.serial.clone();
        }
        Port {
            names,
            rail: wire.rail,
            address,
            location,
        }
    }
}

/// Reads a PCI address. The kernel's log and nvbandwidth leave out a GPU's function.
fn pci_address(text: &str) -> Option<PciAddress> {
    if let Ok(address) = text.parse() {
        return Some(address);
    }
    let has_domain = text.matches(':').count() == 2;
    if !has_domain {
        return None;
    }
    format!("{text}.0").parse().ok()
}

fn cards(host: &HostFacts) -> Vec<(PciAddress, NamedPart)> {
    let mut cards = Vec::new();
    for function in host.pci_details.iter().flatten() {
        let card = NamedPart {
            name: function.address.to_string(),
            slot: pcie_slot(host, function.address),
            serial: function.serial.clone(),
        };
        if card.slot.is_some() || card.serial.is_some() {
            cards.push((function.address, card));
        }
    }
    cards
}

/// The host's drives. A drive's bay is that of the BMC's drive with the same serial.
fn drives(host: &HostFacts, bmc: Option<&BmcFacts>) -> Vec<NamedPart> {
    let mut drives = Vec::new();
    for drive in host.nvme.iter().flatten().filter(|drive| drive.local) {
        let serial = drive.serial.as_deref().map(str::trim);
        let mut listed = bmc.iter().flat_map(|bmc| &bmc.drives.items);
        let in_bay = listed.find(|other| serial.is_some() && other.serial.as_deref() == serial);
        drives.push(NamedPart {
            name: drive.name.clone(),
            slot: in_bay.map(|other| other.slot.as_ref().unwrap_or(&other.name).clone()),
            serial: serial.map(String::from),
        });
    }
    drives
}

/// A memory module under its socket's label, which is what the kernel's EDAC driver may call it.
fn labelled_dimm(dimm: &Component) -> Option<NamedPart> {
    Some(NamedPart {
        name: dimm.slot.clone()?,
        slot: dimm.slot.clone(),
        serial: dimm.real_serial().map(String::from),
    })
}
