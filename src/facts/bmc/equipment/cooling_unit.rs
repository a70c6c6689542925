//! What is known of a CDU: its loops, pumps and reservoirs, and the air around it.

use crate::facts::bmc::sensor::Sensor;
use crate::facts::bmc::status::{Activity, Condition, RedfishStatus};
use crate::model::reading::{Listing, Reading, Unread};
use crate::model::trial::CoolantSample;
use crate::model::units::{Celsius, Kilopascals, LitresPerMinute, Percent};

/// A flow meter seldom reads exactly zero, so anything below this counts as no flow.
const LEAST_FLOW: LitresPerMinute = LitresPerMinute(1.0);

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

    /// The loops that should carry coolant. A CDU may have more connections than racks.
    pub fn loops_in_use(&self) -> impl Iterator<Item = &CoolantLoop> {
        self.loops.items.iter().filter(|it| it.is_in_use())
    }

    /// The pumps, without the empty bays.
    pub fn fitted_pumps(&self) -> impl Iterator<Item = &Pump> {
        let pumps = self.pumps.items.iter();
        pumps.filter(|pump| pump.status.condition() != Condition::Absent)
    }

    /// The figures that the watch keeps of this reading.
    pub fn sample(&self) -> CoolantSample {
        let highest = |value_of: fn(&CoolantLoop) -> Option<Celsius>| {
            let values = self.loops_in_use().filter_map(value_of);
            values.map(|celsius| celsius.0).reduce(f64::max)
        };
        let flows = self.loops_in_use().filter_map(CoolantLoop::metered_flow);
        CoolantSample {
            litres_per_minute: flows.map(|flow| flow.0).reduce(f64::min),
            supply_celsius: highest(|it| it.supply_temperature),
            return_celsius: highest(|it| it.return_temperature),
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

impl CoolantLoop {
    /// The flow, if a meter gives it.
    pub fn metered_flow(&self) -> Option<LitresPerMinute> {
        *self.flow.as_ref().ok()?
    }

    /// Whether coolant is moving. `None` if no meter says.
    pub fn is_flowing(&self) -> Option<bool> {
        Some(self.metered_flow()? >= LEAST_FLOW)
    }

    /// Whether it should carry coolant, as opposed to being absent, shut off or spare.
    fn is_in_use(&self) -> bool {
        let is_set_aside = matches!(self.status.activity(), Activity::Idle | Activity::Spare);
        let has_failed = self.status.is_out_of_reach() || self.status.alarm().is_some();
        !is_set_aside || has_failed || self.is_flowing() == Some(true)
    }

    /// How much warmer the coolant comes back than it left.
    pub fn rise(&self) -> Option<Celsius> {
        match (self.supply_temperature, self.return_temperature) {
            (Some(supply), Some(back)) => Some(Celsius(difference(back.0, supply.0))),
            _ => Some(Celsius(self.stated_rise?.0.abs())),
        }
    }

    /// The difference between the supply's pressure and the return's. It has no sign, because
    /// makers differ in which side they call the supply.
    pub fn pressure_difference(&self) -> Option<Kilopascals> {
        let signed = match (self.supply_pressure, self.return_pressure) {
            (Some(supply), Some(back)) => difference(supply.0, back.0),
            _ => self.stated_pressure_difference?.0,
        };
        Some(Kilopascals(signed.abs()))
    }
}

/// `a - b` to two decimal places, so that a rounding error cannot take a value past its limit.
fn difference(a: f64, b: f64) -> f64 {
    ((a - b) * 100.0).round() / 100.0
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

impl Pump {
    /// Whether the CDU calls it critical, or cannot use it.
    pub fn has_failed(&self) -> bool {
        self.status.condition() == Condition::Critical || self.status.is_out_of_reach()
    }

    /// Whether it is running, or could take over.
    pub fn is_usable(&self) -> bool {
        let is_missing = matches!(
            self.status.condition(),
            Condition::Absent | Condition::Offline
        );
        !is_missing && !self.has_failed()
    }

    /// Whether it is turning, by its speed or else by its status. `None` if it gives neither.
    ///
    /// The speed of a pump that has failed is not believed, since it may be the last one measured.
    pub fn is_running(&self) -> Option<bool> {
        if let Some(speed) = self.speed {
            return Some(speed.0 > 0.0 && self.is_usable());
        }
        let stands_still = matches!(self.status.activity(), Activity::Idle | Activity::Spare);
        (!self.status.is_blank()).then_some(self.is_usable() && !stands_still)
    }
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

impl RoomAir {
    /// The dew point that the CDU gives, or else the one that follows from the Magnus formula.
    pub fn dew_point(&self) -> Option<Celsius> {
        // The formula's constants over water, which hold from -45 to 60 C.
        const SLOPE: f64 = 17.62;
        const OFFSET_CELSIUS: f64 = 243.12;

        if self.stated_dew_point.is_some() {
            return self.stated_dew_point;
        }
        let celsius = self.temperature?.0;
        let share = self.humidity?.0 / 100.0;
        // A sensor that is not connected reads 0 %.
        if share <= 0.0 || share > 1.0 || !(-45.0..=100.0).contains(&celsius) {
            return None;
        }
        let gamma = share.ln() + SLOPE * celsius / (OFFSET_CELSIUS + celsius);
        Some(Celsius(OFFSET_CELSIUS * gamma / (SLOPE - gamma)))
    }

    /// How far coolant at this temperature is above the dew point.
    pub fn margin_of(&self, coolant: Celsius) -> Option<Celsius> {
        Some(Celsius(difference(coolant.0, self.dew_point()?.0)))
    }
}
