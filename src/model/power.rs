//! Whether a machine is switched on.

use std::fmt;

use serde::{Serialize, Serializer};

/// The power state that a BMC reports for a system or a chassis, in Redfish's `PowerState`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PowerState {
    On,
    Off,
    PoweringOn,
    PoweringOff,
    /// Any other word, such as `Paused`, as the BMC sent it. It counts as neither on nor off.
    Other(String),
}

impl PowerState {
    /// Whether the power is changing.
    pub fn is_in_transition(&self) -> bool {
        matches!(self, Self::PoweringOn | Self::PoweringOff)
    }

    /// Whether the host cannot be read, because it is off or its power is changing.
    pub fn is_down(&self) -> bool {
        *self == Self::Off || self.is_in_transition()
    }

    /// The state as Redfish spells it.
    pub fn as_str(&self) -> &str {
        match self {
            Self::On => "On",
            Self::Off => "Off",
            Self::PoweringOn => "PoweringOn",
            Self::PoweringOff => "PoweringOff",
            Self::Other(word) => word,
        }
    }
}

impl From<String> for PowerState {
    fn from(word: String) -> Self {
        match word.as_str() {
            "On" => Self::On,
            "Off" => Self::Off,
            "PoweringOn" => Self::PoweringOn,
            "PoweringOff" => Self::PoweringOff,
            _ => Self::Other(word),
        }
    }
}

impl fmt::Display for PowerState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for PowerState {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.as_str())
    }
}
