//! A healthy run whose evidence is then spoilt in ways that no fault plants. None may pass.

use serde_json::{Value, json};

use crate::support::{Site, all_problems, text};

const MACHINES: &str =
    "schema: 1\nsimulator: {}\ndefaults: {facility: {inlet: 18..27 C}}\nracks:\n  r:\n    devices:
      - {name: dgx, baseline: ./dgx.yaml, bmc: {address: 192.0.2.1}, ssh: {address: 192.0.2.2}}
      - {name: hgx, baseline: ./four.yaml, bmc: {address: 192.0.2.3}, ssh: {address: 192.0.2.4}}\n";

/// Calls `spoil` on each of `cases` in turn, with the evidence put back between them.
fn each<T>(file: &str, cases: &[(T, &str)], spoil: impl Fn(&mut Value, &T)) {
    let site = Site::new();
    site.write("inventory.yaml", MACHINES)
        .write("dgx.yaml", "schema: 1\nplatform: dgx-h100\n");
    site.write("four.yaml", "schema: 1\ngpu: {count: 4}\n");
    let device = file.split('.').next().unwrap();
    let path = format!(
        ".bringup/sim/runs/{}/evidence/{file}.json",
        text(&site.json(&format!("preflight {device}"), 0)["run"])
    );
    let healthy: Value = serde_json::from_str(&site.read(&path)).unwrap();
    for (case, expected) in cases {
        let mut evidence = healthy.clone();
        spoil(&mut evidence["records"], case);
        let mut problems = all_problems(
            &site
                .write(&path, evidence.to_string())
                .run("report last --format json")
                .json(),
        );
        problems.dedup();
        assert_eq!(problems, [format!("{device} {expected}")]);
    }
}

fn set(records: &mut Value, (path, pointer, value): &(&str, &str, Value)) {
    let mut replies = records.as_object_mut().unwrap().iter_mut();
    let (_, record) = replies
        .find(|(key, _)| key.split('?').next() == Some(&format!("/redfish/v1/{path}")))
        .unwrap();
    let slot = pointer
        .split('/')
        .fold(&mut record["reply"]["http"], |value, key| {
            match key.parse::<usize>() {
                Ok(index) => &mut value[index],
                Err(_) => &mut value[key],
            }
        });
    *slot = value.clone();
}

fn replace(records: &mut Value, (probe, from, to, times): &(&str, &str, &str, usize)) {
    let printed = text(&records[*probe]["stdout"]);
    assert!(printed.contains(from), "{from}");
    records[*probe]["stdout"] = printed.replacen(from, to, *times).into();
}

#[test]
fn a_bmc_that_says_less_than_it_should() {
    let inventory = "UpdateService/FirmwareInventory";
    let cases = [
        (
            ("Systems/1/Memory", "body/Members@odata.count", json!(33)),
            "unknown health.memory",
        ),
        (
            ("Systems/1/LogServices/EventLog/Entries", "body", json!({})),
            "unknown health.event_log",
        ),
        (
            ("Chassis/1/Thermal", "status", json!(404)),
            "unknown health.fans",
        ),
        (
            ("Chassis/1/Thermal", "body/Fans/0/Reading", json!(null)),
            "unknown health.fans",
        ),
        (
            (
                "Chassis/1/Thermal",
                "body/Temperatures/0/ReadingCelsius",
                json!("NaN"),
            ),
            "unknown health.sensors",
        ),
        (
            (
                "Chassis/1/Thermal",
                "body/Temperatures/0/Status/State",
                json!("UnavailableOffline"),
            ),
            "unknown health.sensors",
        ),
        (
            (
                "Chassis/1/Thermal",
                "body/Temperatures/2/Name",
                json!("Front"),
            ),
            "unknown facility.inlet",
        ),
        (
            (inventory, "body/Members/2/Version", json!("")),
            "unknown firmware.alike",
        ),
        (
            (inventory, "body/Members/2/Status/Health", json!("Critical")),
            "fail health.boards",
        ),
    ];
    each("hgx.bmc", &cases, set);
    each(
        "dgx.bmc",
        &[(
            (inventory, "body/Members/14/@odata.id", json!("/other")),
            "unknown firmware.alike",
        )],
        set,
    );
}

#[test]
fn a_page_that_repeats_members_hides_none() {
    each(
        "hgx.bmc",
        &[
            (16..32, "fail health.memory"),
            (15..31, "unknown health.memory"),
        ],
        |records, second| {
            let (memory, next) = (
                "/redfish/v1/Systems/1/Memory?",
                "/redfish/v1/Systems/1/Memory?$skip=16",
            );
            let (_, first) = records
                .as_object_mut()
                .unwrap()
                .iter_mut()
                .find(|(key, _)| key.starts_with(memory))
                .unwrap();
            let mut members = first["reply"]["http"]["body"]["Members"]
                .as_array()
                .unwrap()
                .clone();
            members[31]["Status"]["Health"] = "Critical".into();
            let mut rest = first.clone();
            rest["reply"]["http"]["body"]["Members"] = members[second.clone()].into();
            first["reply"]["http"]["body"]["Members"] = members[..16].into();
            first["reply"]["http"]["body"]["Members@odata.nextLink"] = next.into();
            records[next] = rest;
        },
    );
}

#[test]
fn a_supply_with_no_feed_that_says_ok() {
    each("hgx.bmc", &[((), "fail health.supplies")], |records, ()| {
        set(
            records,
            &(
                "Chassis/1/Power",
                "body/PowerSupplies/0/LineInputVoltage",
                json!(0),
            ),
        );
        set(
            records,
            &(
                "Chassis/1/Power",
                "body/PowerSupplies/1/LineInputVoltage",
                json!(230),
            ),
        );
    });
}

#[test]
fn a_host_that_says_less_than_it_should() {
    let cases = [
        (
            (
                "nvidia-smi",
                "<current_link_gen>5",
                "<current_link_gen>1",
                1,
            ),
            "fail pcie.gpu_link",
        ),
        (
            ("nvidia-smi", "<current_ecc>Enabled", "<current_ecc>N/A", 1),
            "unknown gpu.modes",
        ),
        (
            (
                "nvidia-smi",
                "<remapped_row_failure>No",
                "<remapped_row_failure>N/A",
                1,
            ),
            "unknown gpu.remap",
        ),
        (
            (
                "nvidia-smi",
                "</fabric>",
                "<health><bandwidth>Unknown Error</bandwidth></health></fabric>",
                1,
            ),
            "fail nvlink.fabric",
        ),
        (
            ("lspci-details", "Speed 32GT/s", "Speed unknown", 1),
            "unknown pcie.links",
        ),
        (("network", "4: ACTIVE", "1: DOWN", 1), "fail network.ports"),
        (("mounts", "ext4 rw", "ext4 ro", 1), "warn host.space"),
    ];
    each("dgx.ssh", &cases, replace);
    each(
        "hgx.ssh",
        &[(
            ("nvlink", "26.562 GB/s", "<inactive>", 18),
            "fail nvlink.links",
        )],
        replace,
    );
}
