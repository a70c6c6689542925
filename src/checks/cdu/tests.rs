//! Judges DMTF's example of a CDU, as it is published and in other shapes that the schemas allow.

use serde_json::{Value, json};

use crate::checks::bmc_tests::capture::{Capture, key_of, preflight, read_corpus_file};
use crate::checks::{circulation, judge_alone};
use crate::facts::bmc::Equipment;
use crate::model::finding::Status;
use crate::model::name::Role;
use crate::run::Run;

const EXAMPLE: &str = "dmtf-public-cooling-unit";
const CDU: &str = "ThermalEquipment/CDUs/1";
const LOOP: &str = "ThermalEquipment/CDUs/1/SecondaryCoolantConnectors/1";
const PUMP_1: &str = "ThermalEquipment/CDUs/1/Pumps/1";
const PUMP_2: &str = "ThermalEquipment/CDUs/1/Pumps/2";
const DETECTION: &str = "ThermalEquipment/CDUs/1/LeakDetection";

/// The example, with the site's limits.
struct Example {
    capture: Capture,
    run: Run,
}

impl Example {
    fn as_published() -> Self {
        let mut run = preflight();
        run.devices[0].role = Role::Cdu;
        let capture = Capture::load(&format!("redfish-more/{EXAMPLE}"));
        Self { capture, run }
    }

    /// With its second pump repaired, and on standby.
    fn healthy() -> Self {
        let standby = json!({"State": "StandbySpare", "Health": "OK"});
        Self::as_published()
            .set(CDU, "Status", json!({"State": "Enabled", "Health": "OK"}))
            .set(PUMP_2, "Status", standby)
    }

    fn body(&mut self, path: &str) -> &mut Value {
        let key = key_of(&format!("/redfish/v1/{path}"));
        self.capture.bodies.entry(key).or_insert(json!({}))
    }

    fn set(mut self, path: &str, key: &str, value: Value) -> Self {
        self.body(path)[key] = value;
        self
    }

    fn remove(mut self, path: &str, keys: &[&str]) -> Self {
        let body = self.body(path).as_object_mut().unwrap();
        body.retain(|key, _| !keys.contains(&key.as_str()));
        self
    }

    /// Makes a path answer 404.
    fn lose(self, path: &str) -> Self {
        self.set(path, "error", json!({}))
    }

    fn add_connector(mut self, mut body: Value) -> Self {
        let path = format!("{CDU}/SecondaryCoolantConnectors/2");
        body["@odata.id"] = format!("/redfish/v1/{path}").into();
        let link = json!({"@odata.id": body["@odata.id"]});
        *self.body(&path) = body;
        let collection = self.body(&format!("{CDU}/SecondaryCoolantConnectors"));
        collection["Members"].as_array_mut().unwrap().push(link);
        self
    }

    fn limit(mut self, key: &str, limit: &str) -> Self {
        let mut facility = json!(self.run.devices[0].facility);
        facility[key] = limit.into();
        self.run.devices[0].facility = serde_json::from_value(facility).unwrap();
        self
    }

    /// With a limit on everything, which the healthy example meets.
    fn with_limits(self) -> Self {
        self.limit("coolant_flow", "40..60 L/min")
            .limit("coolant_supply", "20..32 C")
            .limit("coolant_rise", "<= 18 C")
            .limit("coolant_pressure", "30..40 kPa")
            .limit("dew_point_margin", ">= 3 C")
    }

    /// Expects these problems, each as "STATUS CHECK", and this status from the guard on the flow.
    #[track_caller]
    fn expect(mut self, expected: &[&str], of_guard: Status) {
        let observed = self.capture.observe(&self.run);
        let device = &self.run.devices[0];
        let checks = self.run.checks().map(|check| check.id);
        let ids: Vec<_> = checks.filter(|id| id.family() == "cooling").collect();
        let mut findings = judge_alone(&self.run, device, &observed, &ids);
        findings.retain(|finding| finding.status.is_problem() && finding.cause.is_none());
        let problems: Vec<String> = findings
            .iter()
            .map(|finding| format!("{} {}", finding.status, finding.check))
            .collect();
        assert_eq!(problems, expected, "{findings:#?}");
        let guard = circulation(&self.run, device, &observed);
        assert_eq!(guard[0].status, of_guard, "{guard:#?}");
    }
}

fn reading(value: impl Into<Value>) -> Value {
    json!({"Reading": value.into()})
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn the_example_gives_its_expected_answers() {
    let answers: Value = read_corpus_file("redfish-more/expected");
    let answer = &answers[format!("{EXAMPLE}.json")];
    let mut example = Example::as_published();
    let observed = example.capture.observe(&example.run);
    let bmc = observed.bmc().unwrap();
    let Some(Equipment::Cdu(unit)) = &bmc.equipment else {
        panic!("{bmc:?}");
    };
    let pumps = unit.pumps.whole().unwrap();
    let failed = pumps.iter().filter(|pump| pump.has_failed());
    let found = json!({
        "cdu": unit.path,
        "manufacturer": bmc.identity.manufacturer,
        "model": bmc.identity.model,
        "serial": bmc.identity.serial,
        "firmware_version": bmc.manager.as_ref().unwrap().version,
        "pumps": pumps.len(),
        "pumps_working": pumps.iter().filter(|pump| pump.is_usable()).count(),
        "leak_detectors": bmc.leak_detectors.whole().unwrap().len(),
        "faults": Vec::from_iter(failed.map(|pump| &pump.path)),
    });
    for (key, value) in found.as_object().unwrap() {
        assert_eq!(*value, answer[key], "{key}");
    }

    let [secondary] = unit.loops.whole().unwrap() else {
        panic!("{unit:?}");
    };
    let air = unit.air.clone().unwrap();
    for (pointer, figure) in [
        (
            "/secondary/flow_litres_per_minute",
            json!(secondary.metered_flow()),
        ),
        (
            "/secondary/supply_celsius",
            json!(secondary.supply_temperature),
        ),
        (
            "/secondary/return_celsius",
            json!(secondary.return_temperature),
        ),
        ("/secondary/supply_kpa", json!(secondary.supply_pressure)),
        ("/secondary/return_kpa", json!(secondary.return_pressure)),
        ("/air_celsius", json!(air.temperature)),
        ("/humidity_percent", json!(air.humidity)),
        ("/dew_point_celsius", json!(air.stated_dew_point)),
    ] {
        assert_eq!(
            figure.as_f64(),
            answer.pointer(pointer).unwrap().as_f64(),
            "{pointer}"
        );
    }
    assert!((air.dew_point().unwrap().0 - 3.3).abs() < 0.05);
    assert_eq!(unit.reservoirs.whole().unwrap().len(), 1);
    example
        .with_limits()
        .expect(&["fail cooling.pumps"], Status::Pass);
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn a_healthy_cdu_passes_in_every_shape() {
    let healthy = || Example::healthy().with_limits();
    let returns = ["ReturnTemperatureCelsius", "ReturnPressurekPa"];
    let deltas = ["DeltaTemperatureCelsius", "DeltaPressurekPa"];
    let return_connector = json!({
        "CoolantConnectorType": "Return",
        "ReturnTemperatureCelsius": reading(40), "ReturnPressurekPa": reading(70),
    });
    let unused_connector =
        json!({"Status": {"State": "Disabled"}, "FlowLitersPerMinute": reading(0)});
    let only_a_source = json!({"DataSourceUri": "/redfish/v1/Chassis/CDU/Sensors/PrimaryFlow"});
    let both_needed = json!([{"MinNeededInGroup": 2, "Status": {"Health": "OK"}}]);
    for shape in [
        healthy(),
        healthy().remove("", &["ProtocolFeaturesSupported"]),
        healthy().remove(CDU, &["Links", "Pumps", "LeakDetection", "Status"]),
        healthy()
            .remove(CDU, &["EnvironmentMetrics"])
            .lose(&format!("{CDU}/EnvironmentMetrics")),
        healthy().remove(LOOP, &returns),
        healthy()
            .remove(LOOP, &returns)
            .remove(LOOP, &deltas)
            .add_connector(return_connector),
        healthy().add_connector(unused_connector),
        healthy().set(LOOP, "FlowLitersPerMinute", reading("42.5")),
        healthy()
            .set(LOOP, "FlowLitersPerMinute", only_a_source)
            .limit("coolant_flow", "42..42 L/min"),
        healthy().set(
            PUMP_2,
            "Status",
            json!({"State": "Enabled", "Health": "OK"}),
        ),
        healthy().set(PUMP_2, "Status", json!({"State": "StandbyOffline"})),
        healthy().set(CDU, "PumpRedundancy", both_needed),
        healthy()
            .lose("Chassis/CDU")
            .lose(&format!("{DETECTION}/LeakDetectors")),
    ] {
        shape.expect(&[], Status::Pass);
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn a_lost_flow_fails_with_or_without_a_limit() {
    let flowing = |flow: Value| Example::healthy().set(LOOP, "FlowLitersPerMinute", reading(flow));
    let without_meter = || Example::healthy().remove(LOOP, &["FlowLitersPerMinute"]);
    let (fails, is_unknown) = (&["fail cooling.flow"], &["unknown cooling.flow"]);
    flowing(json!(0.2)).expect(fails, Status::Fail);
    flowing(json!(39)).with_limits().expect(fails, Status::Fail);
    flowing(json!(61)).with_limits().expect(fails, Status::Pass);
    flowing(Value::Null).expect(is_unknown, Status::Unknown);
    without_meter().expect(is_unknown, Status::Pass);
    without_meter()
        .with_limits()
        .expect(is_unknown, Status::Unknown);
    let stopped = without_meter().set(PUMP_1, "PumpSpeedPercent", reading(0));
    stopped.expect(fails, Status::Fail);
    let dry_loop = json!({"FlowLitersPerMinute": reading(0)});
    Example::healthy()
        .add_connector(dry_loop)
        .expect(fails, Status::Fail);

    let offline = json!({"State": "UnavailableOffline", "Health": "Critical"});
    let with_stuck_meter = Example::as_published().set(PUMP_1, "Status", offline);
    let problems = [
        "fail cooling.flow",
        "fail cooling.pumps",
        "fail cooling.pumps",
    ];
    with_stuck_meter.expect(&problems, Status::Fail);
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn trouble_anywhere_reaches_a_finding() {
    let critical = json!({"State": "Enabled", "Health": "Critical"});
    let wet = json!([{"Detectors": [{"DeviceName": "Fluid Level Overflow", "DetectorState": "Critical"}]}]);
    let leak_condition =
        json!({"Conditions": [{"MessageId": "Environmental.1.1.LeakDetectedCritical"}]});
    let threshold = json!({"UpperCritical": reading(25)});
    let too_few = json!([{"MinNeededInGroup": 3, "Status": {"Health": "OK"}}]);
    let of_cdu = |path: &str| format!("{CDU}/{path}");
    let cases = [
        (of_cdu("Filters/1"), "Status", critical.clone(), "health"),
        (
            of_cdu("PrimaryCoolantConnectors/1"),
            "Status",
            critical.clone(),
            "health",
        ),
        (LOOP.into(), "Status", critical.clone(), "health"),
        (CDU.into(), "Status", critical.clone(), "health"),
        ("Managers/CDU".into(), "Status", critical.clone(), "health"),
        (
            "Chassis/CDU/Sensors/PrimaryFlow".into(),
            "Status",
            critical.clone(),
            "health",
        ),
        (
            "Chassis/CDU/Sensors/PrimarySupplyTemp".into(),
            "Thresholds",
            threshold,
            "health",
        ),
        (
            of_cdu("Reservoirs/1"),
            "FluidLevelStatus",
            json!("Critical"),
            "reservoir",
        ),
        (
            of_cdu("EnvironmentMetrics"),
            "DewPointCelsius",
            reading(30),
            "dew_point",
        ),
        (CDU.into(), "PumpRedundancy", too_few, "redundancy"),
        (
            format!("{DETECTION}/LeakDetectors/Moisture"),
            "DetectorState",
            json!("Warning"),
            "leaks",
        ),
        (
            "Chassis/CDU/LeakDetectors/Moisture".into(),
            "DetectorState",
            json!("Critical"),
            "leaks",
        ),
        (DETECTION.into(), "LeakDetectorGroups", wet, "leaks"),
        (DETECTION.into(), "Status", critical, "leaks"),
        (CDU.into(), "Status", leak_condition, "leaks"),
    ];
    for (path, key, value, check) in cases {
        let faulty = Example::healthy().set(&path, key, value);
        faulty.expect(&[&format!("fail cooling.{check}")], Status::Pass);
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn what_a_limit_needs_and_the_cdu_does_not_give_is_unknown() {
    let sparse = || Example::healthy().remove(LOOP, &["SupplyTemperatureCelsius"]);
    sparse().expect(&[], Status::Pass);
    let unknown = ["unknown cooling.supply", "unknown cooling.dew_point"];
    sparse().with_limits().expect(&unknown, Status::Pass);
    let without_detection = Example::healthy().lose(DETECTION);
    without_detection.expect(&["unknown cooling.leaks"], Status::Pass);
    let without_filter = Example::healthy().lose(&format!("{CDU}/Filters/1"));
    without_filter.expect(&["unknown cooling.health"], Status::Pass);
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn a_return_that_is_colder_than_the_supply_is_not_believed() {
    let returning_at =
        |celsius| Example::healthy().set(LOOP, "ReturnTemperatureCelsius", reading(celsius));
    returning_at(29).with_limits().expect(&[], Status::Pass);
    returning_at(12).expect(&["unknown cooling.rise"], Status::Pass);
}
