//! PDUs and CDUs among the other devices: nothing writes to them, and a CDU counts for every rack
//! that it cools.

use serde_json::{Value, json};

use crate::mock_bmc::{ALWAYS, Bmc, SYSTEM, link, ok, status};
use crate::snapshot;
use crate::support::{Site, all_problems, column, fields, items, named, text};

const INVENTORY: &str = "\
schema: 1
simulator: {}
racks:
  ra:
    devices:
      - {name: a1, serial: A1, groups: [mixed], bmc: {address: 192.0.2.11}}
      - {name: 'pdu[1-2]', role: pdu, feed: [A, B], groups: [mixed], bmc: {address: '192.0.2.[21-22]'}}
      - {name: cdu1, role: cdu, serves: [ra, rb], groups: [mixed], bmc: {address: 192.0.2.31}}
  rb:
    devices:
      - {name: b1, serial: B1, bmc: {address: 192.0.2.12}}
  rc:
    devices:
      - {name: c1, serial: C1, bmc: {address: 192.0.2.13}}
";

/// Every command that can change a device, with the flags that make it the most willing.
const CHANGES: &[&str] = &[
    "power off TARGETS --force",
    "power on TARGETS",
    "power off TARGETS --even-if-busy",
    "power on TARGETS --retry",
    "power restart TARGETS --force --even-if-busy",
    "power cycle TARGETS --force --even-if-busy",
    "power cycle TARGETS --ac --force --even-if-busy",
    "power boot pxe TARGETS",
    "bios apply TARGETS --reboot --force --even-if-busy",
    "firmware update TARGETS --force --even-if-busy --catalogue inventories/firmware/catalogue.yaml",
    "firmware rollback TARGETS --force --even-if-busy --catalogue inventories/firmware/catalogue.yaml",
    "bmc reset TARGETS --even-if-flashing",
    "bmc apply TARGETS",
    "bmc locator on TARGETS",
    "bmc password TARGETS --to folder:secrets",
    "provision TARGETS --force --even-if-busy --even-if-accepted --again",
    "toolkit push TARGETS",
    "toolkit remove TARGETS",
];

/// The other commands that ask before they act. `bundle` and `accept` are tried separately, and the
/// rest write only files.
const OTHERS_THAT_ASK: &[&str] = &[
    "accept",
    "bundle",
    "countersign",
    "runs prune",
    "runs rerun",
    "runs resume",
    "swap",
    "waive",
];

fn site() -> Site {
    let site = Site::new();
    site.run("init .").expect(0);
    site.write("inventory.yaml", INVENTORY);
    site
}

/// The commands below `command` that take `--yes`, according to the help.
fn commands_that_ask(site: &Site, command: &str) -> Vec<String> {
    let help = site.run(&format!("{command} -h")).expect(0).stdout;
    let Some((_, listed)) = help.split_once("Commands:\n") else {
        let asks = help.contains("--yes");
        return Vec::from_iter(asks.then(|| command.trim().to_owned()));
    };
    let mut found = Vec::new();
    for line in listed.lines().take_while(|line| !line.is_empty()) {
        let name = line[2..].split(' ').next().unwrap();
        if !["", "help"].contains(&name) {
            found.extend(commands_that_ask(site, &format!("{command} {name}")));
        }
    }
    found
}

#[test]
fn no_command_writes_to_a_pdu_or_a_cdu() {
    let site = site();
    let mut untried = commands_that_ask(&site, "");
    assert!(untried.len() > 15, "{untried:?}");
    untried.retain(|command| {
        let mut known = CHANGES.iter().chain(OTHERS_THAT_ASK);
        !known.any(|line| line.starts_with(command))
    });
    assert_eq!(untried, [""; 0], "add these to CHANGES");

    for change in CHANGES {
        let line = |targets| format!("{} --yes --format json", change.replace("TARGETS", targets));
        site.run(&line("pdu1 pdu2 cdu1")).expect(2);
        let ran = site.run(&line("ra mixed pdu1 cdu1"));
        if let Ok(plan) = serde_json::from_str::<Value>(&ran.stdout) {
            assert_eq!(column(&plan["devices"], "name"), ["a1"], "{change}");
        }
    }
    site.run("preflight pdu1 cdu1").expect(0);
    for device in ["pdu1", "cdu1"] {
        site.run(&format!("bundle {device} --bmc-dump --yes"))
            .expect_stdout("never writes to a PDU or a CDU");
    }
    let writes = site.writes();
    let written_to = Vec::from_iter(writes.as_object().unwrap().keys());
    assert_eq!(written_to, ["a1"]);
    assert!(items(&writes["a1"]).count() >= 8, "{writes}");
}

#[tokio::test(flavor = "multi_thread")]
async fn equipment_gets_nothing_but_gets_even_under_a_second_name() {
    let bmc = Bmc::start().await;
    bmc.inventory("unit", "");
    let site = &bmc.site;
    site.edit("inventory.yaml", "name: unit", "name: unit, role: pdu");
    let report = site.json("preflight all", 3);
    let reach = &report["devices"][0]["findings"][0];
    assert_eq!(reach["message"], "the device lists no PDU");
    let requests = bmc.requests().await;
    assert!(requests.len() > 1);
    assert_eq!(bmc.count("GET ").await, requests.len(), "{requests:?}");

    bmc.inventory("unit server", "");
    site.edit("inventory.yaml", "name: unit", "name: unit, role: cdu");
    let plan = site.json("power off all --force --yes", 1);
    assert_eq!(
        fields(&plan["devices"][0], &["name", "status"]),
        "server refused"
    );
    assert_eq!(bmc.count("POST /redfish/v1/Systems").await, 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cdu_with_a_system_is_not_switched_as_a_server() {
    const COOLING: &str = "/redfish/v1/ThermalEquipment";
    const CDUS: &str = "/redfish/v1/ThermalEquipment/CDUs";
    let reset = format!("{SYSTEM}/Actions/ComputerSystem.Reset");
    let listed = || ok(json!({"Members": [link(&format!("{CDUS}/1"))]}));
    for (cdus, cpus, bmc_keys, is_switched) in [
        (listed(), 0, "", false),
        (status(403), 0, "", false),
        (listed(), 2, "", false),
        (listed(), 2, "system: '1'", true),
        (status(403), 2, "", true),
    ] {
        let bmc = Bmc::start().await;
        bmc.inventory("n1", bmc_keys);
        let root = json!({
            "Systems": link("/redfish/v1/Systems"),
            "ThermalEquipment": link(COOLING),
        });
        let system = json!({
            "PowerState": "On",
            "ProcessorSummary": {"Count": cpus},
            "Actions": {"#ComputerSystem.Reset": {"target": reset}},
        });
        bmc.answer("GET", "/redfish/v1/", ALWAYS, ok(root)).await;
        bmc.answer("GET", SYSTEM, ALWAYS, ok(system)).await;
        let cooling = ok(json!({"CDUs": link(CDUS)}));
        bmc.answer("GET", COOLING, ALWAYS, cooling).await;
        bmc.answer("GET", CDUS, ALWAYS, cdus).await;
        bmc.answer("POST", &reset, ALWAYS, status(400)).await;

        let ran = bmc.site.run("power off n1 --force --yes");
        let resets = bmc.count(&format!("POST {reset}")).await;
        assert_eq!(resets > 0, is_switched, "{cpus} {bmc_keys}: {}", ran.stdout);
    }
}

#[test]
fn a_cdu_counts_for_the_racks_that_it_cools_and_for_no_other() {
    let site = site();
    let verdicts = |report: &Value| -> Vec<String> {
        let racks = items(&report["racks"]);
        racks
            .map(|rack| fields(rack, &["name", "verdict"]))
            .collect()
    };
    let ready = || -> Value {
        let status = site.run("status --format json").json();
        let racks = items(&status["racks"]);
        racks.map(|rack| rack["ready"].clone()).collect()
    };
    site.run("preflight all").expect(0);
    assert_eq!(ready(), json!([true, true, true]));

    let failed = site.json("preflight rb rc --fault cdu1:cdu-leak", 1);
    assert_eq!(verdicts(&failed), ["rb fail", "rc pass"]);
    let shown = site.run(&format!("report {}", text(&failed["run"])));
    snapshot!(
        "shared_cdu",
        shown
            .stdout
            .lines()
            .skip(2)
            .take(2)
            .collect::<Vec<_>>()
            .join("\n")
    );
    assert_eq!(ready(), json!([false, false, true]));

    let status = site.run("status rb --format json").json();
    assert_eq!(column(&status["racks"], "name"), ["rb"]);
    let node = named(&status["devices"], "b1");
    assert_eq!(node["findings"][0]["neighbour"], "cdu1");
    assert_eq!(node["next"], "bringup preflight cdu1");

    // A CDU that cannot be read has not shown that it is dry, and nor has a node that passes.
    site.run("preflight b1").expect(0);
    site.run("preflight cdu1 --fault cdu1:bmc-down").expect(3);
    assert_eq!(ready(), json!([false, false, true]));
    site.run("preflight cdu1").expect(0);
    assert_eq!(ready(), json!([true, true, true]));
    site.run("preflight ra --fault cdu1:bmc-down").expect(3);
    assert_eq!(ready(), json!([false, false, true]));
}

#[test]
fn drift_and_facts_know_the_equipment() {
    let site = site();
    let facts = site.run("facts pdu1 --format json").expect(0).json();
    assert_eq!(
        facts["devices"][0]["bmc"]["pdu"]["branches"][0]["breaker"],
        "closed"
    );
    snapshot!("cdu_facts", site.run("facts cdu1").expect(0).stdout);

    site.run("preflight pdu1 cdu1").expect(0);
    site.run("drift pdu1 cdu1").expect(0);
    let faults = "--fault pdu1:pdu-breaker-tripped --fault cdu1:pump-failed";
    let changed = site.json(&format!("drift pdu1 cdu1 {faults}"), 1);
    assert_eq!(
        all_problems(&changed),
        ["pdu1 fail drift.shape", "cdu1 fail drift.shape"]
    );
    site.run("drift cdu1 --fault cdu1:cdu-leak")
        .expect(1)
        .expect_stdout("dry leak detectors");
}

#[test]
fn equipment_with_no_check_left_is_read_only_if_it_is_named() {
    let site = site();
    let report = site.json("preflight ra --only health.fans", 0);
    assert_eq!(column(&report["devices"], "name"), ["a1"]);
    site.run("preflight ra pdu1 --only health.fans").expect(3);
}

#[test]
fn lint_warns_of_a_cdu_that_would_not_protect_its_racks() {
    let site = site();
    let mistaken = "serves: [rb], facility: {coolant_flow: '<= 500 L/min'}";
    site.edit("inventory.yaml", "serves: [ra, rb]", mistaken);
    site.run("inventory lint")
        .expect_stdout("no CDU serves the rack")
        .expect_stdout("`facility.coolant_flow` has no lower bound");
}

#[test]
fn the_keys_of_equipment_are_checked() {
    let site = site();
    let mut errors = String::new();
    for (from, to) in [
        ("serves: [ra, rb]", "serves: [ra, rd]"),
        ("serves: [ra, rb]", "serves: []"),
        ("role: cdu, ", ""),
        ("role: pdu, ", ""),
        ("feed: [A, B]", "feed: [A, B, C]"),
        ("feed: [A, B]", "feed: [A, a]"),
        ("role: cdu, ", "role: cdu, ssh: {address: 192.0.2.32}, "),
    ] {
        site.write("inventory.yaml", INVENTORY.replace(from, to));
        let stderr = site.run("preflight all").expect(2).stderr;
        errors += stderr.lines().next().unwrap();
        errors += "\n";
    }
    snapshot!("key_errors", errors);
}
