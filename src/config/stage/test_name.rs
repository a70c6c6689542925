//! Which test a stage runs.

use std::fmt;

use serde::{Serialize, Serializer};

/// The test that a stage names.
///
/// Four tests have a variant, because the engine runs each in its own way and the store keeps
/// other files for each. Every other test only runs jobs on nodes, and is known here by its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Test {
    /// Reads every device, and makes the preflight checks.
    Preflight,
    /// Puts a load on the nodes while their BMCs are watched.
    ThermalSoak,
    /// The same, with a load that goes on and off on a whole rack at once.
    PulsedSoak,
    /// Cycles the nodes' power through their BMCs.
    Reboot,
    /// Any other test in `acceptance/workloads/`, such as `nccl`.
    Other(String),
}

impl Test {
    /// The test of this name, which may not exist.
    pub fn named(name: &str) -> Self {
        for test in [
            Self::Preflight,
            Self::ThermalSoak,
            Self::PulsedSoak,
            Self::Reboot,
        ] {
            if test.name() == name {
                return test;
            }
        }
        Self::Other(name.to_owned())
    }

    /// The name that a playbook uses.
    pub fn name(&self) -> &str {
        match self {
            Self::Preflight => "preflight",
            Self::ThermalSoak => "thermal-soak",
            Self::PulsedSoak => "pulsed-soak",
            Self::Reboot => "reboot",
            Self::Other(name) => name,
        }
    }

    /// Whether it puts a load on the nodes, with the guards that every load has.
    pub fn is_load(&self) -> bool {
        match self {
            Self::ThermalSoak | Self::PulsedSoak | Self::Other(_) => true,
            Self::Preflight | Self::Reboot => false,
        }
    }

    /// Whether it is a soak. A soak is judged by its samples, its errors and its BMCs' readings
    /// together, and the time of an attempt that was interrupted counts.
    pub fn is_soak(&self) -> bool {
        match self {
            Self::ThermalSoak | Self::PulsedSoak => true,
            Self::Preflight | Self::Reboot | Self::Other(_) => false,
        }
    }

    /// Whether it steps the power of whole racks, so that a node's test needs its neighbours' load.
    pub fn steps_racks(&self) -> bool {
        match self {
            Self::PulsedSoak => true,
            Self::Preflight | Self::ThermalSoak | Self::Reboot | Self::Other(_) => false,
        }
    }
}

impl fmt::Display for Test {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Test {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.serialize_str(self.name())
    }
}
