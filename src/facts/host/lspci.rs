//! The PCI bus: what is on it, its links, ACS, and error counts.

use std::fmt;
use std::str::FromStr;

use super::probe::{Lane, Outputs, Probe, files};
use crate::model::reading::Reading;
use crate::model::units::finite;

pub static LIST: Probe = Probe::new("lspci", "lspci -D -nn")
    .from("pciutils")
    .lane(Lane::Pci);
pub static DETAILS: Probe = Probe::new(
    "lspci-details",
    "command -v lspci >/dev/null || exit 127; $SUDO lspci -D -nn -vvv",
)
.from("pciutils")
.lane(Lane::Pci)
.needs_root(&["/usr/bin/lspci -D -nn -vvv"]);
pub static ERRORS: Probe = Probe::new(
    "pcie-errors",
    "cd /sys/bus/pci/devices || exit; grep -sH TOTAL_ERR */aer_dev_fatal */aer_dev_nonfatal; true",
);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PciAddress {
    domain: u32,
    bus: u8,
    device: u8,
    pub function: u8,
}

/// Takes `00000000:19:00.0`, `0000:19:00.0` and `19:00.0` alike.
impl FromStr for PciAddress {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (slot, function) = text.split_once('.').ok_or(())?;
        let mut parts = slot.rsplitn(3, ':');
        let byte = |text: Option<&str>| u8::from_str_radix(text.ok_or(())?, 16).map_err(drop);
        let (device, bus) = (byte(parts.next())?, byte(parts.next())?);
        let domain = u32::from_str_radix(parts.next().unwrap_or("0"), 16).map_err(drop)?;
        Ok(Self {
            domain,
            bus,
            device,
            function: byte(Some(function))?,
        })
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

#[derive(Debug)]
pub struct Function {
    pub address: PciAddress,
    pub kind: Kind,
    /// For a bridge, the first and last bus behind it.
    buses: Option<(u8, u8)>,
    /// It has a PCIe link, whether or not this lspci can describe it.
    pub has_link: bool,
    pub capable: Option<Link>,
    pub link: Option<Link>,
    /// Whether ACS sends peer traffic up to the CPU. None where the port has no ACS.
    pub redirects: Option<bool>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Gpu,
    NvSwitch,
    /// A ConnectX or BlueField.
    Nic,
    Nvme,
    SwitchUpstream,
    SwitchDownstream,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub gigatransfers: f64,
    pub lanes: u32,
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "x{} at {} GT/s", self.lanes, self.gigatransfers)
    }
}

impl Function {
    pub fn leads_to(&self, other: &Self) -> bool {
        let holds = |(first, last)| (first..=last).contains(&other.address.bus);
        self.address.domain == other.address.domain && self.buses.is_some_and(holds)
    }

    pub fn is_parent_of(&self, other: &Self) -> bool {
        self.leads_to(other)
            && self
                .buses
                .is_some_and(|(first, _)| first == other.address.bus)
    }
}

#[derive(Debug)]
pub struct ErrorCount {
    pub address: PciAddress,
    pub fatal: bool,
    pub count: u64,
}

pub fn read(outputs: &Outputs<'_>, probe: &Probe) -> Reading<Vec<Function>> {
    outputs.parsed(probe, parse)
}

fn parse(text: &str) -> Option<Vec<Function>> {
    let mut functions: Vec<Function> = Vec::new();
    for line in text.lines() {
        if line.starts_with([' ', '\t']) {
            detail(functions.last_mut()?, line.trim());
        } else if let Some((address, title)) = line.split_once(' ') {
            let Ok(address) = address.parse() else {
                continue;
            };
            functions.push(Function {
                address,
                kind: kind(title),
                buses: None,
                has_link: false,
                capable: None,
                link: None,
                redirects: None,
            });
        }
    }
    (!functions.is_empty()).then_some(functions)
}

/// By name and by number, since a host's list of names may be old or missing.
fn kind(title: &str) -> Kind {
    let (class, device) = title.split_once(": ").unwrap_or((title, ""));
    let is = |name: &str, number: &str| class.starts_with(name) || class.ends_with(number);
    let nvidia = device.starts_with("NVIDIA") || device.contains("[10de:");
    let mellanox = device.starts_with("Mellanox") || device.contains("[15b3:");
    match () {
        () if nvidia && (is("3D controller", "[0302]") || is("VGA", "[0300]")) => Kind::Gpu,
        () if nvidia && is("Bridge", "[0680]") => Kind::NvSwitch,
        () if mellanox && (is("Ethernet", "[0200]") || is("Infiniband", "[0207]")) => Kind::Nic,
        () if is("Non-Volatile", "[0108]") => Kind::Nvme,
        () => Kind::Other,
    }
}

fn detail(function: &mut Function, line: &str) {
    let Some((key, value)) = line.split_once(':') else {
        return;
    };
    let after = |label: &str| {
        value
            .split_once(label)
            .map(|(_, rest)| rest.split([',', ' ']).next().unwrap_or(rest))
    };
    let link = || {
        Some(Link {
            gigatransfers: finite(after("Speed ")?.strip_suffix("GT/s")?)?,
            lanes: after("Width x")?.parse().ok()?,
        })
    };
    let bus = |label| u8::from_str_radix(after(label)?, 16).ok();
    match key {
        // An unconfigured bridge has zeros here.
        "Bus" => {
            function.buses = bus("secondary=")
                .filter(|first| *first > 0)
                .zip(bus("subordinate="))
        }
        "LnkCap" => (function.has_link, function.capable) = (true, link()),
        "LnkSta" => function.link = link(),
        "ACSCtl" => {
            function.redirects = Some(value.contains("ReqRedir+") || value.contains("CmpltRedir+"))
        }
        "Capabilities" if value.contains("Upstream Port") => function.kind = Kind::SwitchUpstream,
        "Capabilities" if value.contains("Downstream Port") => {
            function.kind = Kind::SwitchDownstream
        }
        _ => {}
    }
}

pub fn errors(outputs: &Outputs<'_>) -> Reading<Vec<ErrorCount>> {
    outputs.list(&ERRORS, "/aer_dev_")?;
    outputs.parsed(&ERRORS, |text| {
        let counter = |(path, total): (&str, &str)| {
            let (address, file) = path.split_once('/')?;
            let count = total.rsplit(' ').next()?.parse().ok()?;
            Some(ErrorCount {
                address: address.parse().ok()?,
                fatal: file == "aer_dev_fatal",
                count,
            })
        };
        files(text, "").map(counter).collect()
    })
}
