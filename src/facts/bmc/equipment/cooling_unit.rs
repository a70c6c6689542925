//! What is known of a CDU: its loops, pumps and reservoirs, and the air around it.

use crate::facts::bmc::sensor::Sensor;
use crate::facts::bmc::status::RedfishStatus;
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::units::{Celsius, Kilopascals, LitresPerMinute, Percent};

/// One CDU. A `None` anywhere in it means that the device does not give the value.
#[derive(Debug)]
pub struct CoolingUnit {
    /// Where in the evidence it was found.
    pub path: String,
    pub status: RedfishStatus,
    /// The secondary loops, which carry coolant to the racks.
    pub loops: Listing<CoolantLoop>,
    pub pumps: Listing<Pump>,
    /// The sets of pumps that stand in for each other. It is empty if the CDU declares none.
    pub pump_groups: Vec<PumpGroup>,
    pub reservoirs: Listing<Reservoir>,
    pub air: Reading<RoomAir>,
    /// The sensors that the CDU lists by themselves, which may have thresholds of its maker's.
    pub sensors: Vec<Sensor>,
    /// Why some of its other parts, such as filters, could not be read.
    pub unread_parts: Vec<Unread>,
}

impl CoolingUnit {
    /// A CDU that gives nothing but its status.
    pub fn new(path: impl Into<String>, status: RedfishStatus) -> Self {
        Self {
            path: path.into(),
            status,
            loops: Listing::default(),
            pumps: Listing::default(),
            pump_groups: Vec::new(),
            reservoirs: Listing::default(),
            air: Ok(RoomAir::default()),
            sensors: Vec::new(),
            unread_parts: Vec::new(),
        }
    }
}

/// One loop of coolant, as it leaves the CDU and comes back.
#[derive(Debug)]
pub struct CoolantLoop {
    /// What findings call it, such as `loop 1`.
    pub name: String,
    /// Where in the evidence it was found.
    pub path: String,
    pub status: RedfishStatus,
    /// An `Err` if the loop has a flow meter, and that gives no reading.
    pub flow: Reading<Option<LitresPerMinute>>,
    pub supply_temperature: Option<Celsius>,
    pub return_temperature: Option<Celsius>,
    /// The difference between those two, if the CDU gives that by itself.
    pub stated_rise: Option<Celsius>,
    pub supply_pressure: Option<Kilopascals>,
    pub return_pressure: Option<Kilopascals>,
    /// The difference between those two, if the CDU gives that by itself.
    pub stated_pressure_difference: Option<Kilopascals>,
}

/// One pump, running or on standby.
#[derive(Debug)]
pub struct Pump {
    /// What findings call it, such as `pump 2`.
    pub name: String,
    /// Where in the evidence it was found.
    pub path: String,
    pub status: RedfishStatus,
    pub speed: Option<Percent>,
}

/// Pumps of which some may fail without the flow being lost.
#[derive(Debug)]
pub struct PumpGroup {
    /// The `path` of each member. If this is empty, the group has all of the CDU's pumps.
    pub members: Vec<String>,
    /// How many of them must work for the CDU to do its job.
    pub needed: Option<usize>,
    /// What the CDU itself says of the group.
    pub status: Option<RedfishStatus>,
}

/// One tank of spare coolant.
#[derive(Debug)]
pub struct Reservoir {
    /// What findings call it, such as `reservoir 1`.
    pub name: String,
    /// Where in the evidence it was found.
    pub path: String,
    pub status: RedfishStatus,
    pub level: Option<Percent>,
    /// What the CDU makes of the level: `OK`, `Warning` or `Critical`.
    pub level_status: Option<String>,
}

/// The air around a CDU, whose moisture condenses on pipes that are too cold.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoomAir {
    pub temperature: Option<Celsius>,
    pub humidity: Option<Percent>,
    /// The dew point, if the CDU gives that by itself.
    pub stated_dew_point: Option<Celsius>,
}
