//! What each kind of output becomes: facts, a gap among them, or no facts at all.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::output::read;
use crate::facts::bmc::equipment::report::{Equipment, EquipmentReport};
use crate::model::evidence::{BmcEvidence, CommandEnd, CommandOutput, READINGS_RECORD};
use crate::model::name::Role;
use crate::model::reading::{Cause, Reading};

const NOW: &str = "2026-03-01T12:00:00Z";

fn report(role: Role, stdout: &str) -> Reading<EquipmentReport> {
    let at: Timestamp = NOW.parse().unwrap();
    let output = CommandOutput {
        command: String::new(),
        at,
        millis: 10,
        end: CommandEnd::Exited(0),
        stdout: stdout.into(),
        stderr: String::new(),
    };
    let mut evidence = BmcEvidence::new(at);
    let record = READINGS_RECORD.into();
    evidence.records.insert(record, output.into());
    read(&evidence, role).unwrap()
}

/// Why each thing in a document was not read.
fn gaps(role: Role, document: &Value) -> Vec<String> {
    let report = report(role, &document.to_string()).unwrap();
    let mut gaps = report.leak_detectors.gaps;
    gaps.extend(report.draw.err());
    match report.equipment {
        Equipment::Pdu(pdu) => {
            for circuits in [pdu.mains, pdu.branches] {
                gaps.extend(circuits.gaps);
                for phase in circuits.items.into_iter().flat_map(|it| it.phases) {
                    gaps.extend(phase.voltage.err());
                    gaps.extend(phase.current.err());
                }
            }
        }
        Equipment::Cdu(cdu) => {
            gaps.extend([cdu.loops.gaps, cdu.pumps.gaps, cdu.reservoirs.gaps].concat());
            gaps.extend(cdu.loops.items.into_iter().filter_map(|it| it.flow.err()));
            gaps.extend(cdu.unread_parts);
            gaps.extend(cdu.air.err());
        }
    }
    gaps.into_iter().map(|gap| gap.why).collect()
}

#[test]
fn output_that_does_not_fit_the_form_gives_no_facts() {
    let with = |key: &str| format!(r#"{{"inlets": [{{"volts": 230}}], {key}}}"#);
    let cases = [
        (" \n".into(), "printed nothing"),
        ("[1, null]".into(), "no JSON object"),
        ("{}".into(), "missing field `inlets`"),
        (r#"{"loops": []}"#.into(), "unknown field `loops`"),
        (with(r#""wats": 1"#), "unknown field `wats`"),
        (with(r#""watts": "12""#), "invalid type"),
        (with(r#""watts": NaN"#), "not valid JSON"),
        (with(r#""watts": 1e999"#), "not valid JSON"),
        (with(r#""watts": 1, "watts": 2"#), "duplicate field"),
        (with(r#""watts": 1"#) + "{}", "trailing characters"),
        (with(r#""health": "fine""#), "unknown variant `fine`"),
        (with(r#""schema": 2"#), "`schema` 2"),
        (with(r#""time": "2026-03-01T11:54:59Z""#), "stale"),
        (with(r#""time": 0"#), "stale"),
        (with(r#""time": "2026-03-01T12:06:00Z""#), "future"),
        (with(r#""time": "2026-03-01T12:00:00""#), "not a time"),
        (with(r#""time": 1e300"#), "not a time"),
        (with(r#""time": null"#), "not a time"),
    ];
    for (stdout, reason) in cases {
        let unread = report(Role::Pdu, &stdout).expect_err(&stdout);
        assert!(unread.why.contains(reason), "{stdout}: {}", unread.why);
        assert!(unread.remedy.is_some());
        assert_eq!(unread.cause, Some(Cause::Bmc));
    }
}

#[test]
fn recent_readings_from_any_editor_are_taken() {
    for time in [json!("2026-03-01T12:56:00+01:00"), json!(1_772_366_400.5)] {
        let document = json!({"schema": 1, "time": time, "inlets": [{"volts": 230}]});
        let stdout = format!("\u{feff}{document:#}\n").replace('\n', "\r\n");
        report(Role::Pdu, &stdout).unwrap();
    }
}

#[test]
fn what_a_pdu_did_not_measure_is_a_gap() {
    let cases = [
        (json!([]), "empty list of `inlets`"),
        (json!([{"rated_amps": 16}]), "no reading of inlet 1"),
        (json!([{"phases": []}]), "empty list of `phases`"),
        (json!([{"phases": [{}]}]), "no reading of inlet 1 L1"),
        (json!([{"phases": [{"amps": -1}]}]), "cannot be -1"),
        (json!([{"volts": null}]), "could not read `volts`"),
        (json!([{"breaker": null}]), "could not read `breaker`"),
        (json!([{"amps": 1, "rated_amps": 0}]), "cannot be 0"),
        (json!([{"amps": 1, "phases": [{"amps": 1}]}]), "beside"),
        (json!([{"amps": 1}, {"name": "1", "amps": 1}]), "two of"),
    ];
    for (inlets, reason) in cases {
        let gaps = gaps(Role::Pdu, &json!({"inlets": inlets}));
        assert!(gaps.len() == 1 && gaps[0].contains(reason), "{gaps:?}");
    }
}

#[test]
fn what_a_cdu_did_not_measure_is_a_gap() {
    let example = include_str!("../../../../../inventories/readings/cdu.json");
    let example: Value = serde_json::from_str(example).unwrap();
    assert_eq!(gaps(Role::Cdu, &example), [""; 0]);
    let cases = [
        ("/loops/0", json!({}), "no reading of loop 1"),
        ("/loops/0/litres_per_minute", json!(null), "could not read"),
        ("/loops/0/supply_celsius", json!(-3276.8), "cannot be"),
        ("/pumps", json!([]), "empty list of `pumps`"),
        ("/reservoirs/0/level_percent", json!(850), "cannot be"),
        ("/leak_detectors", json!(null), "could not read"),
        ("/humidity_percent", json!(null), "could not read"),
        ("/health", json!(null), "could not read `health` of the CDU"),
    ];
    for (pointer, value, reason) in cases {
        let mut document = example.clone();
        *document.pointer_mut(pointer).unwrap() = value;
        let gaps = gaps(Role::Cdu, &document);
        assert!(gaps.len() == 1 && gaps[0].contains(reason), "{gaps:?}");
    }
}
