//! The captures of PDUs and shelves give their expected answers, and each change to one gives the
//! findings that it should.

use serde_json::{Value, json};

use super::capture::{Capture, key_of, preflight, read_corpus_file};
use crate::facts::bmc::{Breaker, Circuit};
use crate::model::finding::Status;
use crate::model::name::Role;
use crate::run::Run;

const PDU: &str = "/redfish/v1/PowerEquipment/RackPDUs/1";

fn preflight_of_pdu(facility: Value) -> Run {
    let mut run = preflight();
    run.devices[0].role = Role::Pdu;
    run.devices[0].facility = serde_json::from_value(facility).unwrap();
    run
}

/// The problems that do not follow from another, each as "STATUS CHECK SUBJECT".
fn problems(capture: &mut Capture, run: &Run) -> Vec<String> {
    capture.serve_as(None);
    let mut problems = Vec::new();
    for finding in capture.findings(run) {
        if finding.status.is_problem() && finding.cause.is_none() {
            let subject = finding.subject.unwrap_or_default();
            let line = format!("{} {} {subject}", finding.status, finding.check);
            problems.push(line.trim().to_owned());
        }
    }
    problems
}

/// Applies changes of the form `PATH KEY.KEY JSON`, each to the body whose path ends so.
fn change(capture: &mut Capture, changes: &str) {
    for one in changes.split("; ").filter(|one| !one.is_empty()) {
        let [path, keys, value] = Vec::from_iter(one.splitn(3, ' '))[..] else {
            panic!("{one}");
        };
        let mut bodies = capture.bodies.iter_mut();
        let found = bodies.find(|(key, _)| key.ends_with(&key_of(path)));
        let mut place = found.expect(path).1;
        for key in keys.split('.') {
            place = match key.parse::<usize>() {
                Ok(index) => &mut place[index],
                Err(_) => &mut place[key],
            };
        }
        *place = serde_json::from_str(value).unwrap();
    }
}

/// Circuits in the form of `expected.json`.
fn as_answers(circuits: &[Circuit]) -> Value {
    let mut answers = json!({});
    for circuit in circuits {
        assert_eq!(circuit.breaker, Some(Breaker::Closed));
        let amps = match &circuit.currents().unwrap()[..] {
            [only] => json!(only),
            several => json!(several),
        };
        let rating = circuit.rated_current.unwrap().0 as u64;
        answers[&circuit.name] = json!({"rated_amps": rating, "amps": amps, "breaker": "Normal"});
    }
    answers
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn the_pdus_give_their_expected_answers() {
    let all_answers: Value = read_corpus_file("redfish-more/expected");
    let files = all_answers.as_object().unwrap().iter();
    let pdus = Vec::from_iter(files.filter(|(_, answers)| answers["kind"] == "pdu"));
    assert_eq!(pdus.len(), 3);
    let run = preflight_of_pdu(json!({}));
    for (file, answers) in pdus {
        let mut capture = Capture::load(&format!("redfish-more/{}", file.replace(".json", "")));
        let observed = capture.observe(&run);
        let bmc = observed.bmc().unwrap();
        let manager = bmc.manager.as_ref().unwrap();
        let unit = bmc.power_unit().unwrap();
        let facts = json!({
            "pdu": manager.path,
            "manufacturer": bmc.identity.manufacturer,
            "model": bmc.identity.model,
            "serial": bmc.identity.serial,
            "firmware_version": manager.version,
            "outlets": unit.outlets.whole().ok().map(<[_]>::len),
            "mains": unit.mains.whole().ok().map(as_answers),
            "branches": unit.branches.whole().ok().map(as_answers),
            "watts": bmc.draw.clone().ok().map(|watts| watts.unwrap().0 as u64),
        });
        for (key, fact) in facts.as_object().unwrap() {
            assert_eq!(*fact, answers[key], "{file} {key}");
        }

        let is_fragment = answers["mains"].is_null();
        let expected = if is_fragment {
            Status::Unknown
        } else {
            Status::Pass
        };
        let mut findings = capture.findings(&run);
        findings.retain(|finding| finding.check.family() == "power");
        assert!(findings.len() >= 4);
        assert!(
            findings.iter().all(|it| it.status == expected),
            "{findings:#?}"
        );

        // A fragment has an outlet, and lacks the list that leads to it.
        let answers = &answers["outlet"];
        let list = capture.bodies.entry(key_of(&format!("{PDU}/Outlets")));
        list.or_insert(json!({"Members": [{"@odata.id": answers["uri"]}]}));
        capture.serve_as(None);
        let observed = capture.observe(&run);
        let outlet = &observed.bmc().unwrap().power_unit().unwrap().outlets.items[0];
        assert_eq!(outlet.path, answers["uri"]);
        assert_eq!(json!(outlet.power_state), answers["power_state"]);
        assert_eq!(outlet.draw.map(|it| it.0), answers["watts"].as_f64());
        assert_eq!(outlet.current.map(|it| it.0), answers["amps"].as_f64());
        assert_eq!(
            outlet.rated_current.map(|it| it.0),
            answers["rated_amps"].as_f64()
        );
    }
}

/// Changes to DMTF's PDU, each with the problems that it gives. `AC1` is its inlet, and `A` a branch.
const PDU_CASES: &[(&str, &str)] = &[
    (
        "AC1 PolyPhaseVoltage.Line2ToNeutral.Reading 0",
        "fail power.voltage inlet AC1",
    ),
    (
        "AC1 PolyPhaseVoltage.Line2ToNeutral.Reading 90",
        "fail power.voltage inlet AC1",
    ),
    (
        "AC1 PolyPhaseVoltage.Line3ToLine1.Reading 170",
        "fail power.voltage inlet AC1",
    ),
    (
        "AC1 PolyPhaseVoltage {\"Line1ToNeutral\": 230}",
        "unknown power.voltage inlet AC1",
    ),
    (
        "AC1 PolyPhaseVoltage null; AC1 Voltage 230",
        "unknown power.voltage inlet AC1",
    ),
    (
        "AC1 PolyPhaseVoltage null; AC1 Voltage 230; AC1 PhaseWiringType \"OnePhase3Wire\"",
        "",
    ),
    (
        "AC1 PolyPhaseVoltage {\"Line1ToNeutral\": 230, \"Line2ToNeutral\": 0}; \
         AC1 PhaseWiringType \"TwoPhase4Wire\"",
        "fail power.voltage inlet AC1",
    ),
    (
        "AC1 PolyPhaseVoltage {\"Line1ToNeutral\": 120, \"Line2ToNeutral\": 119, \"Line3ToNeutral\": 121}",
        "",
    ),
    (
        "AC1 PolyPhaseVoltage {\"Line1ToLine2\": 400, \"Line2ToLine3\": 401, \"Line3ToLine1\": 399}",
        "",
    ),
    (
        "AC1 PolyPhaseVoltage.Line1ToNeutral.Reading 0; AC1 PhaseWiringType \"ThreePhase4Wire\"",
        "",
    ),
    (
        "AC1 PolyPhaseCurrentAmps.Line3.Reading null",
        "unknown power.load inlet AC1",
    ),
    (
        "AC1 PolyPhaseCurrentAmps.Line3.Reading \"41\"",
        "fail power.load inlet AC1",
    ),
    (
        "AC1 PolyPhaseCurrentAmps.Line1 {\"DataSourceUri\": \"/redfish/v1/Chassis/PDU/Sensors/CurrentMains1-1\"}; \
         CurrentMains1-1 Reading 45",
        "fail power.load inlet AC1",
    ),
    ("Branches/A CurrentAmps.Reading 15", ""),
    (
        "Branches/A CurrentAmps.Reading 17",
        "fail power.load branch A",
    ),
    (
        "Branches/A PolyPhaseCurrentAmps.Line1.Reading 17",
        "fail power.load branch A",
    ),
    ("Branches/A PolyPhaseCurrentAmps.Line2.Reading null", ""),
    (
        "Branches/A PolyPhaseVoltage {\"Line1ToNeutral\": 0}",
        "fail power.voltage branch A",
    ),
    (
        "Branches/A BreakerState \"Off\"",
        "fail power.breakers branch A",
    ),
    (
        "Branches/A BreakerState null",
        "unknown power.breakers branch A",
    ),
    (
        "Branches/A BreakerState \"Tripped\"; Branches/A Status.Health \"Critical\"; \
         RackPDUs/1 Status.HealthRollup \"Critical\"",
        "fail power.breakers branch A",
    ),
    (
        "RackPDUs/1 Status.HealthRollup \"Warning\"",
        "fail power.health",
    ),
    (
        "Outlets/A1 CurrentAmps.Reading 21",
        "fail power.load outlet A1",
    ),
    (
        "Outlets/A1 Status.State \"Disabled\"; Outlets/A1 PowerState \"Off\"",
        "",
    ),
    (
        "Outlets/A1 Status.Health \"Critical\"",
        "fail power.health outlet A1",
    ),
    (
        "Sensors/CabTemp Status.Health \"Critical\"",
        "fail power.health Chassis/PDU/Sensors/CabTemp",
    ),
    (
        "/redfish/v1 PowerEquipment null; PowerEquipment RackPDUs null; PowerEquipment FloorPDUs null",
        "",
    ),
];

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn each_change_to_a_pdu_gives_its_own_problem() {
    let mut capture = Capture::load("redfish-more/dmtf-public-pdu");
    let original = capture.bodies.clone();
    let mut wrong = Vec::new();
    let mut judge = |changes: &str, facility: Value, expected: &str| {
        capture.bodies = original.clone();
        // The floor PDU and the transfer switch have circuits of the same names.
        let is_other =
            |key: &str| key.contains("/floorpdus/") || key.contains("/transferswitches/");
        capture.bodies.retain(|key, _| !is_other(key));
        change(&mut capture, changes);
        let found = problems(&mut capture, &preflight_of_pdu(facility)).join(", ");
        if found != expected {
            wrong.push(format!("{changes}: {found}"));
        }
    };
    for (changes, expected) in PDU_CASES {
        judge(changes, json!({}), expected);
    }
    judge("", json!({"voltage": "197..218 V"}), "");
    judge("", json!({"voltage": "114..126 V"}), "");
    judge(
        "",
        json!({"voltage": "216..253 V"}),
        "fail power.voltage inlet AC1",
    );
    judge(
        "",
        json!({"circuit_load": "<= 35 %"}),
        "fail power.load branch B",
    );
    let limit = json!({"circuit_load": "<= 80 %"});
    judge(
        "AC1 RatedCurrentAmps 0",
        limit,
        "unknown power.load inlet AC1",
    );
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn the_shelves_give_their_feeds_and_their_capacity() {
    let all_answers: Value = read_corpus_file("redfish-more/expected");
    for (name, inlets, changes, expected) in [
        (
            "delta-power-shelf",
            1,
            "voltage_in_A_B Reading 0",
            "fail power.voltage inlet A",
        ),
        (
            "liteon-power-shelf-7rb",
            0,
            "voltage_p2_vin Reading 190",
            "fail power.voltage PSU 2",
        ),
        (
            "dmtf-public-power-shelf",
            2,
            "AC2 Voltage.Reading 0",
            "fail power.voltage inlet AC2",
        ),
    ] {
        let answers = &all_answers[format!("{name}.json")];
        let mut run = preflight();
        run.devices[0].facility.voltage = "207..253 V".parse().ok();
        let mut capture = Capture::load(&format!("redfish-more/{name}"));
        let observed = capture.observe(&run);
        let bmc = observed.bmc().unwrap();
        assert_eq!(
            bmc.power_unit().map_or(0, |it| it.mains.items.len()),
            inlets
        );
        if let Some(feeds) = answers["feeds"].as_u64() {
            assert_eq!(feeds, inlets as u64);
        } else {
            let supplies = bmc.supplies.items.iter();
            let capacity: f64 = supplies.map(|it| it.capacity.unwrap().0).sum();
            assert_eq!(
                (capacity / 100.0).round() * 100.0,
                answers["capacity_watts"]
            );
        }
        let of_power = |capture: &mut Capture| {
            let mut problems = problems(capture, &run);
            problems.retain(|problem| problem.contains(" power."));
            problems.join(", ")
        };
        assert_eq!(of_power(&mut capture), "", "{name}");
        change(&mut capture, changes);
        assert_eq!(of_power(&mut capture), expected, "{name}");
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn each_vendors_supply_with_no_input_points_to_its_cord() {
    for (name, changes) in [
        (
            "redfish/dell-r750-idrac9-fw7",
            "1/Power PowerSupplies.1.LineInputVoltage 0",
        ),
        (
            "redfish/supermicro-sys-821ge-tnhr",
            "1/Power PowerSupplies.1.LineInputVoltage 0",
        ),
        (
            "redfish/hpe-dl380a-gen11",
            "1/Power PowerSupplies.0.Oem.Hpe.PowerSupplyStatus.State \"ACPowerLost\"",
        ),
        (
            "redfish/nvidia-dgx-h100",
            "PowerSupplies/PSU3 LineInputStatus \"LossOfInput\"",
        ),
        (
            "redfish-more/delta-power-shelf",
            "ps2_input_voltage Reading 0",
        ),
        (
            "redfish-more/liteon-power-shelf-7rb",
            "voltage_p2_vin Reading 0",
        ),
        (
            "redfish-more/dmtf-public-power-shelf",
            "Bay1 Status.Health \"Critical\"; Bay1/Metrics InputVoltage.Reading 0",
        ),
    ] {
        let mut capture = Capture::load(name);
        change(&mut capture, changes);
        let mut findings = capture.findings(&preflight());
        findings.retain(|it| it.check.as_str() == "health.supplies" && it.status == Status::Fail);
        let [finding] = &findings[..] else {
            panic!("{name}: {findings:#?}");
        };
        assert!(
            finding.message.contains("has no input"),
            "{name}: {finding:#?}"
        );
        let location = &finding.locations[0];
        assert!(location.part.as_ref().unwrap().starts_with("power cord of"));
        assert_eq!(location.serial, None);
    }
}
