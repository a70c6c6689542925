//! What is known of a PDU, or of a power shelf's feeds: its inlets, branch circuits and outlets.

use std::collections::BTreeMap;
use std::fmt;

use crate::facts::bmc::status::RedfishStatus;
use crate::model::power::PowerState;
use crate::model::reading::{Listing, Reading};
use crate::model::units::{Amps, Volts, Watts};

/// One PDU, or the circuits of one shelf. A `None` means that the device does not give the value.
#[derive(Debug)]
pub struct PowerUnit {
    pub status: RedfishStatus,
    /// The inlets, by which the building's feed enters.
    pub mains: Listing<Circuit>,
    /// The circuits behind the unit's own breakers, each of which serves several outlets.
    pub branches: Listing<Circuit>,
    /// Empty in the readings that are taken under load, since there may be dozens.
    pub outlets: Listing<Outlet>,
}

/// Which side of a unit a circuit is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CircuitKind {
    Inlet,
    Branch,
}

/// An inlet or a branch.
#[derive(Debug)]
pub struct Circuit {
    /// Its id, such as `AC1`.
    pub name: String,
    /// Where in the evidence it was found.
    pub path: String,
    pub status: RedfishStatus,
    pub breaker: Option<Breaker>,
    /// The current that each phase is rated for.
    pub rated_current: Option<Amps>,
    pub nominal_voltage: Option<NominalVoltage>,
    /// One entry for a single-phase circuit. The neutral is not among them.
    pub phases: Vec<Phase>,
    /// The voltages between pairs of phases, where the device gives those.
    pub phase_pairs: Vec<PhasePair>,
}

/// One live conductor of a circuit. A value is an `Err` if its meter gave no reading.
#[derive(Debug)]
pub struct Phase {
    /// Such as `L1`.
    pub name: String,
    pub voltage: Reading<Option<Volts>>,
    pub current: Reading<Option<Amps>>,
}

/// The voltage between two phases.
#[derive(Debug)]
pub struct PhasePair {
    /// Such as `L1-L2`.
    pub name: String,
    pub voltage: Reading<Option<Volts>>,
}

/// The voltages that a circuit is built for, such as 200 to 240 V.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct NominalVoltage {
    pub low: Volts,
    pub high: Volts,
}

/// The position of a circuit breaker.
#[derive(Clone, Debug, PartialEq)]
pub enum Breaker {
    Closed,
    Tripped,
    /// Somebody has switched it off.
    Open,
    /// The device gives this word, which has no known meaning.
    Unrecognised(String),
}

/// One socket of a PDU.
#[derive(Debug)]
pub struct Outlet {
    /// Its id, such as `A1`.
    pub name: String,
    /// Where in the evidence it was found.
    pub path: String,
    pub status: RedfishStatus,
    pub power_state: Option<PowerState>,
    pub rated_current: Option<Amps>,
    /// The current in its most loaded phase.
    pub current: Option<Amps>,
    pub draw: Option<Watts>,
}

impl PowerUnit {
    /// A unit that lists no outlets.
    pub fn new(status: RedfishStatus, mains: Listing<Circuit>, branches: Listing<Circuit>) -> Self {
        Self {
            status,
            mains,
            branches,
            outlets: Listing::default(),
        }
    }

    /// The inlets and then the branches that could be read.
    pub fn circuits(&self) -> impl Iterator<Item = (CircuitKind, &Circuit)> {
        let mains = self.mains.items.iter();
        let branches = self.branches.items.iter();
        let inlets = mains.map(|circuit| (CircuitKind::Inlet, circuit));
        inlets.chain(branches.map(|circuit| (CircuitKind::Branch, circuit)))
    }

    /// The amps in each phase of each circuit whose meters all gave a reading, by its label.
    pub fn currents(&self) -> BTreeMap<String, Vec<f64>> {
        let mut currents = BTreeMap::new();
        for (kind, circuit) in self.circuits() {
            if let Ok(amps) = circuit.currents()
                && !amps.is_empty()
            {
                let amps = amps.iter().map(|amps| amps.0).collect();
                currents.insert(kind.label(circuit), amps);
            }
        }
        currents
    }
}

impl CircuitKind {
    /// What findings and samples call a circuit of this kind, such as `inlet AC1`.
    pub fn label(self, circuit: &Circuit) -> String {
        format!("{self} {}", circuit.name)
    }
}

impl fmt::Display for CircuitKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Inlet => "inlet",
            Self::Branch => "branch",
        })
    }
}

impl Circuit {
    /// A circuit of which nothing more is known yet.
    pub fn new(name: impl Into<String>, path: impl Into<String>, status: RedfishStatus) -> Self {
        Self {
            name: name.into(),
            path: path.into(),
            status,
            breaker: None,
            rated_current: None,
            nominal_voltage: None,
            phases: Vec::new(),
            phase_pairs: Vec::new(),
        }
    }

    /// Whether its breaker is known to have tripped, or to be switched off.
    pub fn has_open_breaker(&self) -> bool {
        matches!(self.breaker, Some(Breaker::Tripped | Breaker::Open))
    }

    /// The current in each phase that has a meter.
    pub fn currents(&self) -> Reading<Vec<Amps>> {
        let mut currents = Vec::new();
        for phase in &self.phases {
            currents.extend(phase.current.clone()?);
        }
        Ok(currents)
    }
}

impl Breaker {
    /// The position in one word.
    pub fn as_str(&self) -> &str {
        match self {
            Self::Closed => "closed",
            Self::Tripped => "tripped",
            Self::Open => "open",
            Self::Unrecognised(word) => word,
        }
    }
}

impl NominalVoltage {
    /// A nominal voltage that is one figure, and not a range.
    pub fn single(volts: Volts) -> Self {
        Self {
            low: volts,
            high: volts,
        }
    }
}
