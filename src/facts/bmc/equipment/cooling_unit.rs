//! What is known of a CDU: its loops, pumps and reservoirs, and the air around it.

use crate::facts::bmc::status::RedfishStatus;
use crate::model::reading::Listing;
use crate::model::units::{Celsius, Kilopascals, LitresPerMinute, Percent};

/// One CDU. A `None` anywhere in it means that the device does not give the value.
#[derive(Debug)]
pub struct CoolingUnit {
    pub status: RedfishStatus,
    /// The secondary loops, which carry coolant to the racks.
    pub loops: Listing<CoolantLoop>,
    pub pumps: Listing<Pump>,
    /// How many pumps must work for the CDU to do its job.
    pub pumps_needed: Option<usize>,
    pub reservoirs: Listing<Reservoir>,
    pub air_temperature: Option<Celsius>,
    pub humidity: Option<Percent>,
    pub dew_point: Option<Celsius>,
}

/// One loop of coolant, as it leaves the CDU and comes back.
#[derive(Debug)]
pub struct CoolantLoop {
    pub name: String,
    /// Where in the evidence it was found.
    pub path: String,
    pub status: RedfishStatus,
    pub flow: Option<LitresPerMinute>,
    pub supply_temperature: Option<Celsius>,
    pub return_temperature: Option<Celsius>,
    pub supply_pressure: Option<Kilopascals>,
    pub return_pressure: Option<Kilopascals>,
}

/// One pump, running or on standby.
#[derive(Debug)]
pub struct Pump {
    pub name: String,
    /// Where in the evidence it was found.
    pub path: String,
    pub status: RedfishStatus,
    pub speed: Option<Percent>,
}

/// One tank of spare coolant.
#[derive(Debug)]
pub struct Reservoir {
    pub name: String,
    /// Where in the evidence it was found.
    pub path: String,
    pub status: RedfishStatus,
    pub level: Option<Percent>,
}
