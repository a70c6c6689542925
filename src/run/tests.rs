//! A run that has been saved can be read back, with nothing lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use proptest::prelude::*;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Acceptance, InventorySlot, Purpose, Run, Selection};
use crate::config::baseline::BaselineFile;
use crate::config::definitions;
use crate::config::device::Device;
use crate::config::inventory::{Baselines, Inventory};
use crate::config::log_rules::LogRulesFile;
use crate::config::playbook::Playbook;
use crate::config::source::Source;
use crate::model::check_ids;
use crate::model::edition::Edition;
use crate::model::evidence::Via;
use crate::model::order::Order;
use crate::platform::Registry;
use crate::round_trip::{any_text, any_time, assert_round_trip};

const BASELINE_LABEL: &str = "every-pin.yaml";
const BASELINE: &str = include_str!("../../tests/fixtures/every-pin.yaml");

/// Loads one device from an inventory that sets every key which a run saves.
fn full_device(watts: u32, unit: u8) -> Device {
    let yaml = format!(
        "schema: 1
defaults:
  jump: admin@jump.example:2222
  facility:
    inlet: '<= 27 C'
    inlet_sensor: Ambient Temp
    humidity: '<= 80 %'
    rise: '<= 20 C'
    rack_power: '<= 45 kW'
    rack_heat: '<= 40 kW'
    device_power: {watts} W
racks:
  rack-a:
    devices:
      - name: n1
        serial: SN-48213
        mac: '02:00:00:00:00:01'
        unit: {unit}
        groups: [pilot]
        bmc: {{address: '192.0.2.1:8443', user: admin, password: {{env: PW}}, system: System_0}}
        ssh: {{address: '[2001:db8::1]:2200', user: ubuntu, sudo: true}}
"
    );
    let inventory = Inventory::load(&Source::from_text("site.yaml", yaml)).unwrap();
    let mut device = inventory.devices[0].clone();
    device.baseline = Some(BASELINE_LABEL.into());
    device
}

fn from_json<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

fn full_acceptance(text: &str, time: Timestamp) -> Acceptance {
    let playbook = Source::from_text(text, include_str!("../../playbooks/pilot.yaml"));
    let earlier_failure = json!({
        "run": text, "device": "n1", "racks": ["rack-a"], "stage": text, "check": text,
        "subject": text, "message": text, "observed": text,
    });
    let waiver = json!({
        "schema": 1, "place": "n1", "serial": text, "check": text, "subject": text,
        "stage": text, "expected": text, "observed": text, "message": text,
        "reason": text, "approver": text, "expires": time,
        "run": text, "seen": time, "revoked": time,
        "basis": {
            "status": "fail", "stage": text, "attempt": 1, "evidence": [text], "digest": text,
        },
    });
    Acceptance {
        playbook: Arc::new(Playbook::parse_shared_keys(playbook, None).unwrap()),
        inventory: Some(text.into()),
        simulator: Some(vec![text.into()]),
        may_add_keys: true,
        earlier: vec![from_json(earlier_failure)],
        repeats: Some(text.into()),
        waivers: vec![from_json(waiver)],
    }
}

fn definitions_with_a_site_file(label: &str) -> Arc<Registry> {
    let source = Source::from_text(label, "{schema: 1, extends: dgx-h100, fans: 30}");
    definitions::with_platform(definitions::first_edition(), "mine", source).unwrap()
}

/// Builds a run with every optional field set. It names each field, so that a new one cannot be
/// added without being covered here.
fn full_run(device: Device, text: &str, time: Timestamp) -> Run {
    let baseline = Source::from_text(BASELINE_LABEL, BASELINE);
    let baseline = BaselineFile::parse(baseline, &definitions::built_in().names()).unwrap();
    let cabling = from_json(json!({
        "label": text,
        "links": [{
            "ends": [{"device": "n1", "port": "rail 0"}, {"device": text, "port": text}],
            "speed": 400.0,
        }],
    }));
    let words = BTreeSet::from([text.to_owned()]);
    Run {
        definitions: Some(definitions_with_a_site_file(text)),
        schema: 1,
        id: text.into(),
        tool_version: text.into(),
        purpose: Purpose::Accept,
        started: time,
        finished: Some(time),
        operator: Some(text.into()),
        simulated: true,
        inventory: text.into(),
        selection: Selection::unchecked(Some(Via::Ssh), vec![text.into()], vec![text.into()]),
        edition: Edition::CURRENT,
        log_rules: Some(LogRulesFile::built_in()),
        checks: Some(words.clone()),
        slots: vec![InventorySlot::from(&device)],
        baselines: Baselines::from_iter([(BASELINE_LABEL.into(), Arc::new(baseline))]),
        cabling: Some(Arc::new(cabling)),
        hashes: BTreeMap::from([(text.into(), text.into())]),
        acknowledged: BTreeMap::from([(device.name.clone(), words)]),
        order: Order {
            number: Some(text.into()),
            supplier: Some(text.into()),
            customer: Some(text.into()),
        },
        required_playbook: Some(super::SavedRequirement {
            name: text.into(),
            playbook: full_acceptance(text, time).playbook,
        }),
        acceptance: Some(full_acceptance(text, time)),
        devices: vec![device],
    }
}

fn holds_a_null(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(items) => items.iter().any(holds_a_null),
        Value::Object(fields) => fields.values().any(holds_a_null),
        _ => false,
    }
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_run_with_every_field_set_reads_back(
        text in any_text(),
        time in any_time(),
        watts in 1..200_000_u32,
        unit in 1..=48_u8,
    ) {
        let run = full_run(full_device(watts, unit), &text, time);
        let saved = serde_json::to_value(&run).unwrap();
        prop_assert!(!holds_a_null(&saved), "an optional field is not set in {}", saved);
        assert_round_trip(&run);
    }
}

#[test]
fn every_kind_of_route_reads_back() {
    let run = full_run(full_device(11_000, 1), "text", Timestamp::UNIX_EPOCH);
    let mut saved = serde_json::to_value(&run).unwrap();
    assert!(saved["devices"][0]["route"]["jump"].is_object());
    for route in ["direct", "configured"] {
        saved["devices"][0]["route"] = json!(route);
        assert_round_trip(&from_json::<Run>(saved.clone()));
    }
}

#[test]
fn a_run_saved_without_its_list_of_checks_knows_every_check() {
    let run = Run::with_checks(Purpose::Preflight, Timestamp::UNIX_EPOCH, BTreeSet::new());
    assert!(!run.knows_check(check_ids::GPU_COUNT));

    let mut saved = serde_json::to_value(&run).unwrap();
    saved.as_object_mut().unwrap().remove("checks").unwrap();
    assert!(from_json::<Run>(saved).knows_check(check_ids::GPU_COUNT));
}
