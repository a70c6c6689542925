//! What is known of a PDU: its inlets and its branch circuits.

use crate::facts::bmc::status::RedfishStatus;
use crate::model::reading::Listing;
use crate::model::units::{Amps, Volts};

/// One PDU. A `None` anywhere in it means that the device does not give the value.
#[derive(Debug)]
pub struct PowerUnit {
    pub status: RedfishStatus,
    /// The inlets, by which the building's feed enters.
    pub mains: Listing<Circuit>,
    /// The circuits behind the PDU's own breakers, each of which serves several outlets.
    pub branches: Listing<Circuit>,
}

/// An inlet or a branch.
#[derive(Debug)]
pub struct Circuit {
    /// What findings call it, such as `AC1`.
    pub name: String,
    /// Where in the evidence it was found.
    pub path: String,
    pub status: RedfishStatus,
    pub breaker: Option<Breaker>,
    /// The current that each phase is rated for.
    pub rated_current: Option<Amps>,
    /// One entry for a single-phase circuit. The neutral is not among them.
    pub phases: Vec<Phase>,
}

/// One live conductor of a circuit.
#[derive(Debug)]
pub struct Phase {
    /// Such as `L1`.
    pub name: String,
    pub voltage: Option<Volts>,
    pub current: Option<Amps>,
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
