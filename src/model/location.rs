//! Where a person finds what a finding is about: the rack, the device in it, and the part in that.
//!
//! A check names a part as its evidence does, with a [`PartRef`]. `checks/locate/` then looks the
//! part up in what was read from the device, and gives the finding a [`Location`]. Nothing here is
//! guessed, because a wrong slot or serial sends someone to pull a good part.

use std::cmp::Reverse;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::name::Name;
use super::text::{excerpt, natural_key};

/// One part of a device, as some piece of evidence names it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    /// A GPU, by its position in nvidia-smi's list. That changes when another GPU vanishes.
    Gpu(usize),
    /// A GPU, by its PCI address, with or without the function.
    GpuAt(String),
    /// The GPUs that belong in the host, and are not at any of these PCI addresses.
    GpusOtherThan(Vec<String>),
    /// A network port and its cable, by the name of its RDMA device or of its interface.
    Port(String),
    /// The network port that the baseline or the platform gives this rail.
    Rail(u16),
    /// A rail's cable, with the serial that was read from it or from its optic.
    Cable { rail: u16, serial: Option<String> },
    /// Whatever the kernel calls this: a PCI address, an NVMe drive, an interface or a DIMM's label.
    Named(String),
    /// A part whose own evidence says where it is, as a BMC's does.
    Located(Box<Location>),
    /// The device as a whole.
    Device,
}

impl Part {
    /// Whether it means the same part in every reading of its device.
    pub fn is_lasting(&self) -> bool {
        matches!(self, Self::GpuAt(_) | Self::GpusOtherThan(_))
    }
}

impl From<Location> for Part {
    fn from(location: Location) -> Self {
        Self::Located(Box::new(location))
    }
}

/// A part that a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PartRef {
    /// The device that holds it. `None` for the device that has the finding.
    pub device: Option<Name>,
    pub part: Part,
}

/// One thing that a person can touch. Whatever is not known is `None`, and is left out of the JSON.
///
/// On a device's own finding, only the fields from `part` on are set, so that equal findings of
/// different devices can share one copy. [`Location::in_device`] adds the rest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rack: Option<Name>,
    /// The lowest rack unit that the device occupies.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<u8>,
    /// The slot of the rack that a tray reports being in.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tray_slot: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<Name>,
    /// The serial that the machine gave.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device_serial: Option<String>,
    /// What the software calls the part, such as `GPU 3` or `mlx5_10`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub part: Option<String>,
    /// Where the part sits in the device, such as `module 5` or `DIMM_A1`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub slot: Option<String>,
    /// The label of a network port on the chassis.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<String>,
    /// What the cabling plan says is written on the port's cable.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cable: Option<String>,
    /// The switch port that the cable is seen to reach, as `switch:port`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub far_end: Option<String>,
    /// The switch port that the plan gives the cable, unless it is seen to reach that one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub planned_far_end: Option<String>,
    /// The serial of the cable, or of the optic at this end of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cable_serial: Option<String>,
    /// The part's serial. For a network port, it is the adapter's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub serial: Option<String>,
}

impl Location {
    /// A part with no cable. Its words come from a device, so they are cut to a readable length.
    pub fn of_part(name: &str, slot: Option<&str>, serial: Option<&str>) -> Self {
        Self {
            part: Some(excerpt(name)),
            slot: slot.map(excerpt),
            serial: serial.map(excerpt),
            ..Self::default()
        }
    }

    /// A rack as a whole.
    pub fn of_rack(rack: &Name) -> Self {
        Self {
            rack: Some(rack.clone()),
            ..Self::default()
        }
    }

    /// A key that sorts in walking order: rack by rack, from the top down, and then by slot or port.
    ///
    /// A rack's own work comes before that on its devices, and devices with no unit come last.
    pub fn walking_order(&self) -> impl Ord + use<> {
        let key = |text: Option<&str>| text.map(natural_key);
        (
            key(self.rack.as_ref().map(Name::as_str)),
            self.device.is_some(),
            Reverse(self.unit),
            key(self.device.as_ref().map(Name::as_str)),
            key(self.port.as_deref()),
            key(self.slot.as_deref()),
            key(self.part.as_deref()),
        )
    }

    /// This part, in the device that `device` locates.
    pub fn in_device(&self, device: &Self) -> Self {
        Self {
            rack: device.rack.clone(),
            unit: device.unit,
            tray_slot: device.tray_slot,
            device: device.device.clone(),
            device_serial: device.device_serial.clone(),
            ..self.clone()
        }
    }

    /// Adds what another reading of the same part knows, and this one does not.
    pub fn fill_from(&mut self, other: &Self) {
        let fields = [
            (&mut self.device_serial, &other.device_serial),
            (&mut self.slot, &other.slot),
            (&mut self.port, &other.port),
            (&mut self.cable, &other.cable),
            (&mut self.cable_serial, &other.cable_serial),
            (&mut self.serial, &other.serial),
        ];
        for (own, others) in fields {
            if own.is_none() {
                own.clone_from(others);
            }
        }
    }

    /// Whether it is known to be a network port, by its label or its cable.
    pub fn is_a_port(&self) -> bool {
        self.port.is_some() || self.cable.is_some() || self.far_ends().is_some()
    }

    /// Each of `parts` in this device, or the device itself if there are none.
    pub fn with_parts(&self, parts: &[Self]) -> Vec<Self> {
        if parts.is_empty() {
            return vec![self.clone()];
        }
        parts.iter().map(|part| part.in_device(self)).collect()
    }

    /// Where the device is, such as `rack-a U12, tray slot 3`.
    pub fn position(&self) -> String {
        let mut words = Vec::new();
        words.extend(self.rack.as_ref().map(Name::to_string));
        words.extend(self.unit.map(|unit| format!("U{unit}")));
        let position = words.join(" ");
        match self.tray_slot {
            Some(slot) => format!("{position}, tray slot {slot}"),
            None => position,
        }
    }

    /// Where the part is in its device, and where its cable leads. It is empty if that is unknown.
    pub fn within_device(&self) -> String {
        let mut phrases = Vec::new();
        phrases.extend(self.slot.clone());
        phrases.extend(self.port.as_ref().map(|port| format!("port {port}")));
        phrases.extend(self.cable.as_ref().map(|id| format!("cable {id}")));
        phrases.extend(self.far_ends());
        phrases.join(", ")
    }

    /// Where the cable leads, and where it should, such as `to leaf7:2 (planned leaf6:2)`.
    pub fn far_ends(&self) -> Option<String> {
        match (&self.far_end, &self.planned_far_end) {
            (Some(seen), Some(planned)) => Some(format!("to {seen} (planned {planned})")),
            (Some(seen), None) => Some(format!("to {seen}")),
            (None, Some(planned)) => Some(format!("planned to {planned}")),
            (None, None) => None,
        }
    }

    /// The serials of the part and its cable, or else the machine's, each with what it belongs to.
    pub fn serials(&self) -> String {
        let mut phrases = Vec::new();
        if let Some(serial) = &self.cable_serial {
            phrases.push(format!("cable serial {serial}"));
        }
        if let Some(serial) = &self.serial {
            phrases.push(format!("part serial {serial}"));
        }
        if phrases.is_empty()
            && let Some(serial) = &self.device_serial
        {
            phrases.push(format!("machine serial {serial}"));
        }
        phrases.join(", ")
    }
}

/// Writes all that is known on one line, such as `rack-a U12, module 5, part serial 1654123`.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut phrases = vec![self.position(), self.within_device(), self.serials()];
        phrases.retain(|phrase| !phrase.is_empty());
        f.pad(&phrases.join(", "))
    }
}
