//! Which test a stage runs.

use std::fmt;

use serde::{Serialize, Serializer};

/// The most bytes that the name of a test may have.
const LONGEST_NAME: usize = 40;

/// The test that a stage names.
///
/// Three tests have a variant, because the engine runs each in its own way and the store keeps
/// other files for each. Every other test only runs jobs on nodes, and is known here by its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Test {
    /// Reads every device, and makes the preflight checks.
    Preflight,
    /// Puts a load on the nodes while their BMCs are watched.
    ThermalSoak,
    /// Cycles the nodes' power through their BMCs.
    Reboot,
    /// Any other test in `acceptance/workloads/`, such as `nccl`.
    Other(TestName),
}

/// The name of a test. It is held in an array, and not a `String`, so that [`Test`] is `Copy`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TestName {
    bytes: [u8; LONGEST_NAME],
    length: usize,
}

impl Test {
    /// The test of this name, which may not exist. It is None if the name is too long for any.
    pub(super) fn named(name: &str) -> Option<Self> {
        for test in [Self::Preflight, Self::ThermalSoak, Self::Reboot] {
            if test.name() == name {
                return Some(test);
            }
        }
        let length = name.len();
        let mut bytes = [0; LONGEST_NAME];
        bytes.get_mut(..length)?.copy_from_slice(name.as_bytes());
        Some(Self::Other(TestName { bytes, length }))
    }

    /// The name that a playbook uses.
    pub fn name(&self) -> &str {
        match self {
            Self::Preflight => "preflight",
            Self::ThermalSoak => "thermal-soak",
            Self::Reboot => "reboot",
            Self::Other(name) => {
                str::from_utf8(&name.bytes[..name.length]).expect("the bytes are a whole `str`")
            }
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
