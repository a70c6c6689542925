//! Which test a stage runs.

use std::fmt;

use serde::{Serialize, Serializer};

/// The test that a stage names.
///
/// Three tests have a variant, because the engine runs each in its own way and the store keeps
/// other files for each. Every other test only runs jobs on nodes, and is known here by its name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Test {
    /// Reads every device, and makes the preflight checks.
    Preflight,
    /// Puts a load on the nodes while their BMCs are watched.
    ThermalSoak,
    /// Cycles the nodes' power through their BMCs.
    Reboot,
    /// Any other test in `acceptance/workloads/`, such as `nccl`.
    Other(String),
}

impl Test {
    /// The test of this name, which may not exist.
    pub(super) fn named(name: &str) -> Self {
        for test in [Self::Preflight, Self::ThermalSoak, Self::Reboot] {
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
            Self::Reboot => "reboot",
            Self::Other(name) => name,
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
