//! One sensor, and the several forms in which Redfish describes one.

use serde_json::Value;

use super::oem;
use super::resource::Resource;
use super::service_label;
use super::status::{Condition, RedfishStatus};
use crate::facts::json::Lenient;
use crate::facts::placeholders::real_serial;
use crate::model::edition::Edition;
use crate::model::location::Location;

/// One sensor. Its reading and thresholds are in the unit that the BMC uses for its kind.
#[derive(Debug)]
pub struct Sensor {
    /// What findings call it.
    pub name: String,
    /// Its `Name`, if `name` is its id.
    pub label: Option<String>,
    pub kind: SensorKind,
    /// The serial number, which only a fan may have.
    pub serial: Option<String>,
    /// The label of the bay or the place that it is in.
    pub slot: Option<String>,
    pub reading: Option<f64>,
    /// Whether the BMC says that the reading is in revolutions per minute.
    pub is_in_rpm: bool,
    /// Whether it is a fan that the BMC lists as working, and that is seen not to be fitted.
    pub is_left_out: bool,
    /// Why there is no reading, if there is none.
    pub silence: Option<Silence>,
    pub status: RedfishStatus,
    /// The critical thresholds, or else the fatal ones.
    pub critical: Thresholds,
    /// The thresholds at which the BMC would warn.
    pub caution: Thresholds,
    /// The Redfish path at which it was found.
    pub path: String,
}

/// What a sensor measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SensorKind {
    Temperature,
    Fan,
    Voltage,
    Humidity,
    Other,
}

/// Why a sensor has no reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Silence {
    /// The BMC has no property for one.
    NotOffered,
    /// The property is null.
    Null,
    /// The property holds something that is not a number.
    Garbled,
}

/// The lowest and the highest reading that are allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Thresholds {
    pub lower: Option<f64>,
    pub upper: Option<f64>,
}

impl Thresholds {
    /// Reads a pair of thresholds. Several BMCs write zero to say that there is none.
    fn of(lower: &Value, upper: &Value) -> Self {
        let threshold = |value: &Value| value.number().filter(|number| *number != 0.0);
        Self {
            lower: threshold(lower),
            upper: threshold(upper),
        }
    }

    /// Whether there is either threshold.
    pub fn any(self) -> bool {
        self.lower.is_some() || self.upper.is_some()
    }

    fn or(self, other: Self) -> Self {
        Self {
            lower: self.lower.or(other.lower),
            upper: self.upper.or(other.upper),
        }
    }

    /// Drops what no healthy reading could meet: a lower threshold that is not below the upper one,
    /// and for a fan, a threshold that is negative or is in RPM beside a reading in per cent.
    fn plausible(mut self, kind: SensorKind, is_percent: bool) -> Self {
        if kind == SensorKind::Fan {
            let is_speed = |limit: &f64| *limit > 0.0 && (!is_percent || *limit <= 100.0);
            self.lower = self.lower.filter(is_speed);
            self.upper = self.upper.filter(is_speed);
        }
        match (self.lower, self.upper) {
            (Some(lower), Some(upper)) if lower >= upper => Self::default(),
            _ => self,
        }
    }
}

impl Sensor {
    /// Where a person finds it, or the fan that it measures.
    pub fn location(&self) -> Location {
        let serial = self.serial.as_deref().and_then(real_serial);
        Location::of_part(&self.name, self.slot.as_deref(), serial)
    }

    /// Whether it measures a part that is there. BMCs mark an empty socket's absent or disabled.
    pub fn is_in_use(&self) -> bool {
        let condition = self.status.condition();
        !matches!(condition, Condition::Absent | Condition::Offline)
    }

    /// Every name that the BMC gives it.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        [self.name.as_str()]
            .into_iter()
            .chain(self.label.as_deref())
    }

    /// Reads an entry of a list in the deprecated `Thermal` or `Power`, or in `ThermalMetrics`.
    pub(super) fn of_entry(
        entry: Resource<'_>,
        kind: SensorKind,
        reading_key: &str,
        edition: Edition,
    ) -> Self {
        let name_keys = ["Name", "FanName", "MemberId", "DeviceName"];
        let name = name_keys.into_iter().find_map(|key| entry.text(key));
        let limits = |level: &str| {
            let lower = entry.get(&format!("LowerThreshold{level}"));
            Thresholds::of(lower, entry.get(&format!("UpperThreshold{level}")))
        };
        let mut reading = entry.body.get(reading_key);
        if kind == SensorKind::Fan && !edition.is_first() {
            // `ReadingRPM` is the first schema's name for it.
            reading = reading.or(entry.body.get("ReadingRPM"));
            reading = reading.or(oem::fan_speed(entry));
        }
        let sensor = Self {
            name: name.unwrap_or_else(|| "unnamed".into()),
            label: None,
            kind,
            serial: entry.text("SerialNumber"),
            slot: service_label::read(entry),
            reading: reading.and_then(Lenient::number),
            silence: silence_of(reading),
            is_in_rpm: is_in_rpm(entry),
            is_left_out: false,
            status: RedfishStatus::of(entry),
            critical: limits("Critical").or(limits("Fatal")),
            caution: limits("NonCritical"),
            path: entry.path.into(),
        };
        sensor.with_plausible_thresholds(entry, edition)
    }

    /// Reads a member of `Sensors`.
    ///
    /// Some GB200 sensors have a fatal threshold but no critical one, and their own health never
    /// gets worse than Warning. The fatal threshold therefore stands in for a missing critical one.
    pub(super) fn of_resource(resource: Resource<'_>, edition: Edition) -> Self {
        let limit = |name: String| &resource.get("Thresholds")[name]["Reading"];
        let limits = |level: &str| {
            Thresholds::of(
                limit(format!("Lower{level}")),
                limit(format!("Upper{level}")),
            )
        };
        let reading = resource.body.get("Reading");
        let mut sensor = Self {
            name: resource.id().into(),
            label: None,
            kind: kind_of(resource, edition),
            serial: resource.text("SerialNumber"),
            slot: service_label::read(resource),
            reading: reading.and_then(Lenient::number),
            silence: silence_of(reading),
            is_in_rpm: is_in_rpm(resource),
            is_left_out: false,
            status: RedfishStatus::of(resource),
            critical: limits("Critical").or(limits("Fatal")),
            caution: limits("Caution"),
            path: resource.path.into(),
        };
        if !edition.is_first() {
            sensor.label = resource.text("Name");
        }
        sensor.with_plausible_thresholds(resource, edition)
    }

    /// Reads a member of the `Fans` of `ThermalSubsystem`.
    pub(super) fn of_fan(resource: Resource<'_>, edition: Edition) -> Self {
        let speed = &resource["SpeedPercent"];
        let keys: &[&str] = if edition.is_first() {
            &["SpeedRPM", "Reading"]
        } else {
            &["SpeedRPM", "SpeedRpm", "Reading"]
        };
        let given: Vec<&Value> = keys.iter().filter_map(|key| speed.get(key)).collect();
        let reading = given.iter().find(|value| value.number().is_some());
        let reading = reading.or(given.first()).copied();
        Self {
            kind: SensorKind::Fan,
            reading: reading.and_then(Lenient::number),
            silence: silence_of(reading),
            ..Self::of_resource(resource, edition)
        }
    }

    fn with_plausible_thresholds(mut self, resource: Resource<'_>, edition: Edition) -> Self {
        if !edition.is_first() {
            let is_percent = matches!(resource["ReadingUnits"].text(), Some("Percent" | "%"));
            self.critical = self.critical.plausible(self.kind, is_percent);
            self.caution = self.caution.plausible(self.kind, is_percent);
        }
        self
    }
}

fn is_in_rpm(resource: Resource<'_>) -> bool {
    matches!(resource["ReadingUnits"].text(), Some("RPM" | "{rev}/min"))
}

fn silence_of(reading: Option<&Value>) -> Option<Silence> {
    match reading {
        None => Some(Silence::NotOffered),
        Some(value) if value.number().is_some() => None,
        // A placeholder such as `N/A` is another way to write null.
        Some(value) if value.scalar().is_none() => Some(Silence::Null),
        Some(_) => Some(Silence::Garbled),
    }
}

/// What a member of `Sensors` measures: by its type or, since that is optional, by its unit.
fn kind_of(resource: Resource<'_>, edition: Edition) -> SensorKind {
    let mut word = resource["ReadingType"].text();
    if !edition.is_first() {
        word = word.or(resource["ReadingUnits"].text());
    }
    match word {
        Some("Temperature" | "Cel" | "C") => SensorKind::Temperature,
        Some("Rotational" | "RPM" | "{rev}/min") => SensorKind::Fan,
        Some("Voltage" | "V") => SensorKind::Voltage,
        Some("Humidity") => SensorKind::Humidity,
        _ => SensorKind::Other,
    }
}
