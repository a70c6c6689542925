//! Reads the PCI bus: its devices, their links and ACS settings, and their error counts.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use super::lines::files;
use super::outputs::ProbeOutputs;
use super::probe::{Lane, Probe};
use crate::facts::placeholders::real_serial;
use crate::model::reading::Reading;
use crate::model::units::finite;

/// Lists the PCI functions, one to a line.
pub static LIST: Probe = Probe::new("lspci", "lspci -D -nn")
    .needs_tool("pciutils")
    .lane(Lane::Pci);

/// Lists the PCI functions with their capabilities, which only root may read.
pub static DETAILS: Probe = Probe::new(
    "lspci-details",
    "command -v lspci >/dev/null || exit 127; $SUDO lspci -D -nn -vvv",
)
.needs_tool("pciutils")
.lane(Lane::Pci)
.needs_root(&["/usr/bin/lspci -D -nn -vvv"]);

/// Prints each function's totals of fatal and of non-fatal uncorrectable errors.
pub static ERRORS: Probe = Probe::new(
    "pcie-errors",
    "cd /sys/bus/pci/devices || exit; grep -sH TOTAL_ERR */aer_dev_fatal */aer_dev_nonfatal; true",
);

/// The field of its Vital Product Data (VPD) that marks an adapter which manages NVSwitches.
pub const VPD_MARK: &str = "SMDL=SW_MNG";

/// The name and the number of each class of network adapter.
const NETWORK_CLASSES: [(&str, &str); 4] = [
    ("Ethernet", "[0200]"),
    ("Infiniband", "[0207]"),
    ("Fabric controller", "[0208]"),
    ("Network controller", "[0280]"),
];

/// The address of a PCI function, written as `DOMAIN:BUS:DEVICE.FUNCTION` in hexadecimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PciAddress {
    domain: u32,
    bus: u8,
    device: u8,
    /// The function's number within its device. All functions of a device share one link.
    pub function: u8,
}

impl PciAddress {
    /// The number of its bus, within its domain.
    pub fn bus(self) -> u8 {
        self.bus
    }

    /// Whether both are functions of one device.
    pub fn is_on_device_of(self, other: Self) -> bool {
        (self.domain, self.bus, self.device) == (other.domain, other.bus, other.device)
    }

    fn parse(text: &str) -> Option<Self> {
        let (slot, function) = text.split_once('.')?;
        let mut from_right = slot.rsplitn(3, ':');
        let device = from_right.next()?;
        let bus = from_right.next()?;
        let domain = from_right.next().unwrap_or("0");
        Some(Self {
            domain: u32::from_str_radix(domain, 16).ok()?,
            bus: hex_byte(bus)?,
            device: hex_byte(device)?,
            function: hex_byte(function)?,
        })
    }
}

/// Accepts `00000000:19:00.0`, `0000:19:00.0` and `19:00.0` as the same address.
impl FromStr for PciAddress {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        Self::parse(text).ok_or(())
    }
}

impl fmt::Display for PciAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:04x}:{:02x}:{:02x}.{:x}",
            self.domain, self.bus, self.device, self.function
        )
    }
}

/// One PCI function. Only [`DETAILS`] fills in more than its address and kind.
#[derive(Debug)]
pub struct PciFunction {
    pub address: PciAddress,
    pub kind: PciKind,
    /// Whether it is a network adapter of any maker. [`PciKind::Nic`] has only NVIDIA's.
    pub is_network_adapter: bool,
    /// Whether it has dropped off the bus since boot, so that its registers all read as ones.
    pub is_unresponsive: bool,
    /// For a bridge, the buses behind it. The first is the one that it connects to directly.
    buses: Option<RangeInclusive<u8>>,
    /// Whether it has a PCIe link, even one whose speed this lspci is too old to describe.
    pub has_link: bool,
    /// The best link that it supports.
    pub capable: Option<PcieLink>,
    /// The link that it has negotiated.
    pub link: Option<PcieLink>,
    /// Whether ACS sends peer-to-peer traffic up to the CPU. `None` if the port has no ACS.
    pub redirects: Option<bool>,
    /// Whether its Vital Product Data says that it manages a baseboard's NVSwitches.
    pub manages_nvswitches: bool,
    /// The number that the firmware gives its slot.
    pub physical_slot: Option<u32>,
    /// The serial in its Vital Product Data, which is the one on the card's label.
    pub serial: Option<String>,
}

/// The kinds of PCI function that checks care about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PciKind {
    Gpu,
    NvSwitch,
    /// A ConnectX or BlueField network adapter.
    Nic,
    Nvme,
    /// The port of a PCIe switch that faces the CPU.
    SwitchUpstream,
    /// A port of a PCIe switch that faces a device.
    SwitchDownstream,
    Other,
}

/// The speed and width of a PCIe link.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct PcieLink {
    /// The speed of each lane, in GT/s.
    pub gigatransfers: f64,
    pub lanes: u32,
}

impl fmt::Display for PcieLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "x{} at {} GT/s", self.lanes, self.gigatransfers)
    }
}

impl PciFunction {
    /// Whether this is a bridge with `other` somewhere behind it.
    pub fn leads_to(&self, other: &Self) -> bool {
        let Some(buses) = &self.buses else {
            return false;
        };
        self.address.domain == other.address.domain && buses.contains(&other.address.bus)
    }

    /// Whether this is the bridge directly above `other`.
    pub fn is_parent_of(&self, other: &Self) -> bool {
        let first_bus = self.buses.as_ref().map(|buses| *buses.start());
        self.leads_to(other) && first_bus == Some(other.address.bus)
    }

    /// Takes what it needs from one indented line of `lspci -vvv`.
    fn add_detail(&mut self, line: &str) {
        if line.starts_with("!!! Unknown header type 7f") {
            self.is_unresponsive = true;
        }
        if line.contains(VPD_MARK) {
            self.manages_nvswitches = true;
        }
        let Some((key, value)) = line.split_once(':') else {
            return;
        };
        match key {
            "Bus" => self.buses = parse_buses(value),
            "LnkCap" => {
                self.has_link = true;
                self.capable = parse_link(value);
            }
            // Firmware that numbers no slot gives 0, and the kernel calls the repeats `0-1` and so on.
            "Physical Slot" => self.physical_slot = value.trim().parse().ok().filter(|n| *n > 0),
            "[SN] Serial number" => self.serial = real_serial(value).map(String::from),
            "LnkSta" => self.link = parse_link(value),
            "ACSCtl" => {
                self.redirects = Some(value.contains("ReqRedir+") || value.contains("CmpltRedir+"));
            }
            "Capabilities" if value.contains("Upstream Port") => {
                self.kind = PciKind::SwitchUpstream
            }
            "Capabilities" if value.contains("Downstream Port") => {
                self.kind = PciKind::SwitchDownstream;
            }
            _ => {}
        }
    }
}

/// How many uncorrectable PCIe errors of one severity a function has had since boot.
#[derive(Debug)]
pub struct ErrorCount {
    pub address: PciAddress,
    /// Whether these are the fatal errors, and not the non-fatal ones.
    pub fatal: bool,
    pub count: u64,
}

/// The PCI functions in the output of [`LIST`] or [`DETAILS`].
pub fn read(outputs: &ProbeOutputs<'_>, probe: &Probe) -> Reading<Vec<PciFunction>> {
    outputs.parsed(probe, parse)
}

fn parse(text: &str) -> Option<Vec<PciFunction>> {
    let mut functions: Vec<PciFunction> = Vec::new();
    for line in text.lines() {
        if line.starts_with([' ', '\t']) {
            functions.last_mut()?.add_detail(line.trim());
        } else if let Some(function) = parse_heading(line) {
            functions.push(function);
        }
    }
    if functions.is_empty() {
        return None;
    }
    Some(functions)
}

/// Reads the line that starts a function: `ADDRESS CLASS [NUMBER]: DEVICE [VENDOR:ID]`.
fn parse_heading(line: &str) -> Option<PciFunction> {
    let (address, title) = line.split_once(' ')?;
    Some(PciFunction {
        address: PciAddress::parse(address)?,
        kind: classify(title),
        is_network_adapter: NETWORK_CLASSES.iter().any(|class| has_class(title, *class)),
        is_unresponsive: title.contains("(rev ff)"),
        buses: None,
        has_link: false,
        capable: None,
        link: None,
        redirects: None,
        manages_nvswitches: false,
        physical_slot: None,
        serial: None,
    })
}

/// Recognises a class by name or by number, since a host's list of names may be old or missing.
fn has_class(title: &str, (name, number): (&str, &str)) -> bool {
    let class = title.split_once(": ").map_or(title, |(class, _)| class);
    class.starts_with(name) || class.ends_with(number)
}

fn classify(title: &str) -> PciKind {
    let device = title.split_once(": ").map_or("", |(_, device)| device);
    let is_class = |name: &str, number: &str| has_class(title, (name, number));
    let is_nvidia = device.starts_with("NVIDIA") || device.contains("[10de:");
    let is_mellanox = device.starts_with("Mellanox") || device.contains("[15b3:");
    if is_nvidia && (is_class("3D controller", "[0302]") || is_class("VGA", "[0300]")) {
        PciKind::Gpu
    } else if is_nvidia && is_class("Bridge", "[0680]") {
        PciKind::NvSwitch
    } else if is_mellanox && (is_class("Ethernet", "[0200]") || is_class("Infiniband", "[0207]")) {
        PciKind::Nic
    } else if is_class("Non-Volatile", "[0108]") {
        PciKind::Nvme
    } else {
        PciKind::Other
    }
}

/// Reads `primary=00, secondary=01, subordinate=05`.
fn parse_buses(text: &str) -> Option<RangeInclusive<u8>> {
    let first = hex_byte(word_after(text, "secondary=")?)?;
    let last = hex_byte(word_after(text, "subordinate=")?)?;
    // A bridge that has not been configured shows zeros.
    if first == 0 {
        return None;
    }
    Some(first..=last)
}

/// Reads `Speed 32GT/s, Width x16`.
fn parse_link(text: &str) -> Option<PcieLink> {
    let speed = word_after(text, "Speed ")?.strip_suffix("GT/s")?;
    Some(PcieLink {
        gigatransfers: finite(speed)?,
        lanes: word_after(text, "Width x")?.parse().ok()?,
    })
}

/// The text after `label`, up to the next comma or space.
fn word_after<'a>(text: &'a str, label: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(label)?;
    rest.split([',', ' ']).next()
}

fn hex_byte(text: &str) -> Option<u8> {
    u8::from_str_radix(text, 16).ok()
}

/// The error totals of every function that reports them. One bad total makes them all unread.
pub fn errors(outputs: &ProbeOutputs<'_>) -> Reading<Vec<ErrorCount>> {
    let text = outputs.list(&ERRORS, "/aer_dev_")?;
    let mut counts = Vec::new();
    for (path, content) in files(text, "") {
        counts.push(parse_error_count(path, content).ok_or_else(|| ERRORS.garbled())?);
    }
    Ok(counts)
}

/// Reads `TOTAL_ERR_FATAL 0` from the file `ADDRESS/aer_dev_fatal`, or the same for non-fatal.
fn parse_error_count(path: &str, content: &str) -> Option<ErrorCount> {
    let (address, file_name) = path.split_once('/')?;
    Some(ErrorCount {
        address: PciAddress::parse(address)?,
        fatal: file_name == "aer_dev_fatal",
        count: content.rsplit(' ').next()?.parse().ok()?,
    })
}
