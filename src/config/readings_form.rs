//! The JSON form in which a site's command prints the readings of a PDU or a CDU.
//!
//! These types give the form its parser and its schema. A misspelt key is refused, because the value
//! under it would otherwise go unjudged. `facts/bmc/equipment/printed/` turns them into facts.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer};

/// What a command prints for one PDU or one CDU.
#[derive(JsonSchema)]
#[schemars(untagged)]
#[expect(
    dead_code,
    reason = "the device's role chooses the form that is parsed"
)]
pub(super) enum EitherForm {
    Pdu(PduForm),
    Cdu(CduForm),
}

/// The readings of a PDU.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "one JSON object")]
pub struct PduForm {
    /// The version of this form, which is 1.
    pub schema: Option<u32>,
    /// When the values were measured. Give it if they may come from a cache.
    #[serde(default)]
    pub time: Given<TimeForm>,
    pub manufacturer: Option<String>,
    pub model: Option<String>,
    pub serial: Option<String>,
    /// The version of its controller's firmware.
    pub firmware: Option<String>,
    /// What the PDU says of itself as a whole.
    #[serde(default)]
    pub health: Given<Health>,
    /// Why the health is not `ok`.
    pub message: Option<String>,
    /// The power that the PDU delivers.
    #[serde(default)]
    pub watts: Given<f64>,
    /// The inlets, by which the building's feed enters.
    #[schemars(length(min = 1))]
    pub inlets: Vec<CircuitForm>,
    /// The circuits behind the PDU's own breakers, which some makers call banks.
    #[serde(default)]
    pub branches: Given<Vec<CircuitForm>>,
    #[serde(default)]
    pub leak_detectors: Given<Vec<LeakDetectorForm>>,
}

/// An inlet or a branch. Give either `phases`, or `volts` and `amps` for a single phase.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object for an inlet or a branch")]
pub struct CircuitForm {
    /// Its id, such as `B1`, which findings put after "inlet" or "branch".
    pub name: Option<String>,
    #[serde(default)]
    pub health: Given<Health>,
    /// Why the health is not `ok`.
    pub message: Option<String>,
    #[serde(default)]
    pub breaker: Given<BreakerForm>,
    /// The current that each phase is rated for.
    #[serde(default)]
    pub rated_amps: Given<f64>,
    /// The voltage that it is meant to have.
    #[serde(default)]
    pub nominal_volts: Given<f64>,
    #[serde(default)]
    pub volts: Given<f64>,
    #[serde(default)]
    pub amps: Given<f64>,
    /// Each live conductor, without the neutral.
    #[serde(default)]
    pub phases: Given<Vec<PhaseForm>>,
}

/// One live conductor of a circuit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object for a phase")]
pub struct PhaseForm {
    /// By default `L1`, `L2` and `L3`.
    pub name: Option<String>,
    #[serde(default)]
    pub volts: Given<f64>,
    #[serde(default)]
    pub amps: Given<f64>,
}

/// The readings of a CDU.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "one JSON object")]
pub struct CduForm {
    /// The version of this form, which is 1.
    pub schema: Option<u32>,
    /// When the values were measured. Give it if they may come from a cache.
    #[serde(default)]
    pub time: Given<TimeForm>,
    pub manufacturer: Option<String>,
    pub model: Option<String>,
    pub serial: Option<String>,
    /// The version of its controller's firmware.
    pub firmware: Option<String>,
    /// What the CDU says of itself as a whole.
    #[serde(default)]
    pub health: Given<Health>,
    /// Why the health is not `ok`.
    pub message: Option<String>,
    /// The secondary loops, which carry coolant to the racks.
    #[schemars(length(min = 1))]
    pub loops: Vec<LoopForm>,
    #[serde(default)]
    pub pumps: Given<Vec<PumpForm>>,
    /// How many of the pumps must work for the CDU to do its job.
    pub pumps_needed: Option<usize>,
    #[serde(default)]
    pub reservoirs: Given<Vec<ReservoirForm>>,
    #[serde(default)]
    pub leak_detectors: Given<Vec<LeakDetectorForm>>,
    /// The temperature of the room's air.
    #[serde(default)]
    pub air_celsius: Given<f64>,
    /// The relative humidity of the room's air.
    #[serde(default)]
    pub humidity_percent: Given<f64>,
    /// The room's dew point. Without it, that is worked out from the air and its humidity.
    #[serde(default)]
    pub dew_point_celsius: Given<f64>,
}

/// One loop of coolant, as it leaves the CDU and comes back.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object for a loop")]
pub struct LoopForm {
    /// What findings call it.
    pub name: Option<String>,
    #[serde(default)]
    pub health: Given<Health>,
    /// Why the health is not `ok`.
    pub message: Option<String>,
    /// The flow.
    #[serde(default, alias = "liters_per_minute")]
    pub litres_per_minute: Given<f64>,
    #[serde(default)]
    pub supply_celsius: Given<f64>,
    #[serde(default)]
    pub return_celsius: Given<f64>,
    #[serde(default)]
    pub supply_kpa: Given<f64>,
    #[serde(default)]
    pub return_kpa: Given<f64>,
    /// The supply's pressure less the return's, for a CDU that gives only that.
    #[serde(default)]
    pub difference_kpa: Given<f64>,
}

/// One pump.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object for a pump")]
pub struct PumpForm {
    /// What findings call it.
    pub name: Option<String>,
    pub state: PumpState,
    /// By default `critical` for a pump that has failed, and otherwise `ok`.
    #[serde(default)]
    pub health: Given<Health>,
    /// Why it has failed, or why the health is not `ok`.
    pub message: Option<String>,
    #[serde(default)]
    pub speed_percent: Given<f64>,
}

/// One tank of spare coolant.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object for a reservoir")]
pub struct ReservoirForm {
    /// What findings call it.
    pub name: Option<String>,
    /// What the CDU makes of the level.
    #[serde(default)]
    pub health: Given<Health>,
    /// Why the health is not `ok`.
    pub message: Option<String>,
    #[serde(default)]
    pub level_percent: Given<f64>,
}

/// One leak detector.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, expecting = "an object for a leak detector")]
pub struct LeakDetectorForm {
    /// What findings call it.
    pub name: Option<String>,
    /// `null` if it cannot be read.
    pub state: Option<LeakState>,
}

/// A time such as `2026-03-01T12:00:00Z`, or a number of seconds since 1970.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`time` is neither text nor a number")]
pub enum TimeForm {
    Text(String),
    Seconds(f64),
}

/// What a device says of itself, or of one of its parts.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Health {
    Ok,
    Warning,
    Critical,
}

/// The position of a circuit breaker. One that is `open` has been switched off.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum BreakerForm {
    Closed,
    Tripped,
    Open,
}

/// What a pump is doing. One on `standby` would take over by itself, and a `stopped` one would not.
#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PumpState {
    Running,
    Standby,
    Stopped,
    Failed,
}

/// What a leak detector shows. A `fault` is a broken or unplugged detector.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LeakState {
    Dry,
    Leak,
    Fault,
}

/// A key whose absence means something else than its being `null`.
#[derive(Clone, Copy, Default)]
pub enum Given<T> {
    /// The device has no such value.
    #[default]
    LeftOut,
    /// The device has the value, but the command could not read it.
    Null,
    Value(T),
}

impl<T> Given<T> {
    /// Whether the key is absent.
    pub fn is_left_out(&self) -> bool {
        matches!(self, Self::LeftOut)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Given<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Ok(Option::deserialize(input)?.map_or(Self::Null, Self::Value))
    }
}

impl<T: JsonSchema> JsonSchema for Given<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Option::<T>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<Option<T>>()
    }
}
