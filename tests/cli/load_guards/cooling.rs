//! A CDU's leak or loss of flow keeps load and power off the racks that it serves, and off no other.

use serde_json::{Value, json};

use super::{DCGM, PREFLIGHT, attempts, loaded, mark_unfinished};
use crate::accept::PILOT;
use crate::support::{
    Site, all_problems, assert_contains, assert_lacks, corpus_folder, fields, finding, items,
    outcomes, replace_pattern, run_folder, text,
};

const SOAK: &str = "{name: soak, test: thermal-soak, duration: 20m}";

/// `cdu1` stands in `rc`, and cools the other two racks.
const INVENTORY: &str = "\
schema: 1
simulator: {}
defaults: {baseline: {compute: dgx-h100}}
racks:
  ra: {devices: [{name: a1, bmc: {address: 192.0.2.11}, ssh: {address: 198.51.100.11}}]}
  rb: {devices: [{name: b1, bmc: {address: 192.0.2.12}, ssh: {address: 198.51.100.12}}]}
  rc:
    devices:
      - {name: c1, bmc: {address: 192.0.2.13}, ssh: {address: 198.51.100.13}}
      - {name: cdu1, role: cdu, serves: [ra, rb], bmc: {address: 192.0.2.31}}
";

fn site_with(stages: &[&str]) -> Site {
    let site = Site::new();
    site.write("inventory.yaml", INVENTORY);
    site.write(
        PILOT,
        format!("schema: 1\nstages: [{}]\n", stages.join(", ")),
    );
    site
}

fn verdicts(report: &Value) -> String {
    let racks = items(&report["racks"]).map(|rack| fields(rack, &["name", "verdict"]));
    racks.collect::<Vec<_>>().join(", ")
}

/// How each node's first job in a stage ended.
fn ends(site: &Site, report: &Value, stage: &str) -> Value {
    let mut ends = json!({});
    for attempt in attempts(site, report, stage).iter().rev() {
        ends[text(&attempt["trial"]["nodes"][0])] = attempt["outputs"][0]["end"].clone();
    }
    ends
}

#[test]
fn a_pump_that_fails_in_mid_soak_stops_the_racks_of_its_cdu_and_is_named() {
    let site = site_with(&[SOAK, DCGM]);
    let line = "accept all --yes --fault cdu1:pump-fails-under-load --format json";
    let ran = site.run(line).expect(1);
    assert_contains(
        &ran.stderr,
        "pump 1 has failed). Stopping the load on ra, rb.",
    );
    let report = ran.json();
    assert_eq!(
        all_problems(&report),
        ["cdu1 fail soak.flow", "cdu1 fail soak.cooling"]
    );
    assert_eq!(
        finding(&report, "cdu1", "soak.cooling")["subject"],
        "pump 1"
    );
    assert_contains(&verdicts(&report), "ra fail, rb fail");
    let stopped = json!({"no_flow": "cdu1"});
    let expected = json!({"a1": stopped, "b1": stopped, "c1": {"exited": 0}});
    assert_eq!(ends(&site, &report, "soak"), expected);
    assert_eq!(loaded(&site, &report, "diag"), ["c1"]);
    site.run("waive cdu1 soak.flow --reason spare --approver lead --expires 1d")
        .expect(1)
        .expect_stderr("cannot be waived");

    // The simulator starts afresh with its flow, and the saved loss still holds.
    mark_unfinished(&site, &report, |run| {
        run["acceptance"]["simulator"] = json!([])
    });
    let resumed = site.json("runs resume last", 1);
    assert_eq!(loaded(&site, &resumed, "diag"), ["c1"]);

    let repaired = site.json("runs rerun last --yes", 0);
    // The third attempt, which is c1's, is kept.
    let soaked_again = [4, 5].map(|number| {
        let path = format!(
            "{}/stages/soak/attempt-{number}.json",
            run_folder(&repaired)
        );
        site.read_json(&path)["trial"]["nodes"][0].clone()
    });
    assert_eq!(soaked_again, ["a1", "b1"]);
}

#[test]
fn a_cdu_that_is_no_target_is_watched_through_a_soak() {
    let site = site_with(&[SOAK]);
    let leaked = site.json("accept b1 --yes --fault cdu1:cdu-leak-mid-soak", 1);
    assert_eq!(all_problems(&leaked), ["rb fail soak.leaks"]);
    assert_eq!(verdicts(&leaked), "rb fail");
    assert_eq!(
        ends(&site, &leaked, "soak"),
        json!({"b1": {"leak": "cdu1"}})
    );

    let blind = site.json("accept b1 --yes --fault cdu1:bmc-dies-mid-soak", 3);
    assert_eq!(all_problems(&blind), ["rb unknown soak.flow"]);
    assert_eq!(
        ends(&site, &blind, "soak"),
        json!({"b1": {"no_flow": "cdu1"}})
    );

    let on_standby = site.json("accept b1 --yes --fault cdu1:standby-takes-over", 1);
    assert_eq!(all_problems(&on_standby), ["rb fail soak.cooling"]);
    assert_eq!(on_standby["findings"][0]["subject"], "cdu1 pump 1");
    assert_eq!(
        ends(&site, &on_standby, "soak"),
        json!({"b1": {"exited": 0}})
    );
    let watch = site.read_json(&format!(
        "{}/stages/soak/watch/cdu1.json",
        run_folder(&on_standby)
    ));
    let coolant: Vec<&Value> = items(&watch["glances"]).map(|it| &it["coolant"]).collect();
    assert_eq!(coolant[0]["litres_per_minute"], 390.0);
    let [idle, loaded] = [0, coolant.len() - 1].map(|i| coolant[i]["return_celsius"].as_f64());
    assert!(loaded > idle, "{coolant:?}");

    // Only a new soak can show that the pump is mended.
    site.run("runs rerun last --yes --fault cdu1:pump-failed")
        .expect(1);
}

/// The devices that `status` does not call ready, among `targets`.
fn held_back(site: &Site, targets: &str) -> Vec<String> {
    let status = site.run(&format!("status {targets} --format json")).json();
    let held = items(&status["devices"]).filter(|device| device["ready"] == false);
    held.map(|device| text(&device["name"]).into()).collect()
}

#[test]
fn a_cdus_failure_under_load_holds_back_all_its_racks_until_that_load_passes() {
    let site = site_with(&[SOAK]);
    site.run("preflight all").expect(0);
    assert!(held_back(&site, "all").is_empty());

    site.run("accept b1 --yes --fault cdu1:pump-fails-under-load")
        .expect(1);
    assert_eq!(held_back(&site, "a1"), ["a1"]);
    assert_eq!(held_back(&site, "all"), ["a1", "b1", "cdu1"]);
    site.run("export kubernetes a1").expect_stdout("on cdu1");
    site.run("runs rerun last --yes").expect(0);
    assert!(held_back(&site, "all").is_empty());

    let failed = site.json("accept ra rb --yes --fault cdu1:standby-takes-over", 1);
    site.run("accept rb --yes").expect(0);
    assert_eq!(held_back(&site, "all"), ["a1", "b1", "cdu1"]);
    site.run(&format!("runs rerun {} --yes", text(&failed["run"])))
        .expect(0);
    assert!(held_back(&site, "all").is_empty());
}

#[test]
fn what_a_cdu_does_not_show_is_noted_and_what_it_stops_showing_does_not_pass() {
    let site = site_with(&[SOAK]);
    let _simulator = site.serve("b1");
    let cdu = "      - {name: cdu1, role: cdu, readings: {command: [sh, cdu.sh]}}\n";
    site.write("inventory.yaml", site.read("served.yaml") + cdu);
    // The thermometer gives only the reading before the load.
    let script = r#"supply=null; [ -e was-read ] || supply=30; touch was-read
        echo "{\"loops\": [{\"litres_per_minute\": 300, \"supply_celsius\": $supply}]}""#;
    site.write("cdu.sh", script);
    let shown = site.run("preflight cdu1").expect(0).stdout;
    assert_contains(&shown, "a leak would not be seen in: cdu1");
    assert_contains(&shown, "No pump is listed");

    std::fs::remove_file(site.path("was-read")).unwrap();
    let report = site.json("accept all --yes", 3);
    assert_eq!(all_problems(&report), ["cdu1 unknown soak.cooling"]);
}

#[test]
fn a_pdu_that_is_no_target_is_watched_and_stops_no_load() {
    let site = site_with(&[SOAK]);
    let pdus = "- {name: 'pdu[1-2]', role: pdu, feed: [A, B], bmc: {address: '192.0.2.[21-22]'}}";
    site.edit(
        "inventory.yaml",
        "- {name: cdu1",
        &format!("{pdus}\n      - {{name: cdu1"),
    );
    let line = "accept c1 --yes --fault pdu1:bmc-down --fault pdu2:pdu-breaker-tripped";
    let report = site.json(line, 1);
    assert!(all_problems(&report).contains(&"rc fail soak.pdu".into()));
    assert_eq!(ends(&site, &report, "soak"), json!({"c1": {"exited": 0}}));
}

#[test]
fn no_load_starts_without_cooling() {
    let site = site_with(&[DCGM]);
    for (fault, problem, exit_code) in [
        ("no-flow", "ra fail load.flow", 1),
        ("cdu-leak", "ra fail load.leaks", 1),
        ("leak-unreadable", "ra unknown load.leaks", 3),
    ] {
        let report = site.json(&format!("accept a1 c1 --fault cdu1:{fault}"), exit_code);
        assert_eq!(all_problems(&report), [problem]);
        assert_eq!(loaded(&site, &report, "diag"), ["c1"]);
    }

    let site = site_with(&[PREFLIGHT, DCGM]);
    let report = site.json("accept all --fault cdu1:no-flow", 1);
    assert_eq!(all_problems(&report), ["cdu1 fail cooling.flow"]);
    assert_eq!(loaded(&site, &report, "diag"), ["c1"]);
}

#[test]
fn nothing_is_powered_on_or_restarted_without_cooling() {
    let site = site_with(&["{name: boots, test: reboot, cycles: 1}"]);
    let rebooted = site.run("accept b1 --yes --fault cdu1:no-flow");
    assert_ne!(rebooted.code, 0);
    assert_contains(
        &rebooted.stdout,
        "cdu1 cools its rack, and no coolant is flowing",
    );
    for change in ["power restart", "power cycle", "power cycle --ac"] {
        let plan = site.json(&format!("{change} b1 --yes --fault cdu1:cdu-leak"), 1);
        assert_eq!(outcomes(&plan), "b1 refused");
    }
    assert_eq!(site.writes(), json!({}));

    site.run("power off all --force --yes --fault cdu1:bmc-down")
        .expect(0);
    for fault in ["no-flow", "cdu-leak", "bmc-down", "leak-unreadable"] {
        let line = format!("power on ra rb --exclude cdu1 --yes --fault cdu1:{fault}");
        let plan = site.json(&line, 1);
        assert_eq!(outcomes(&plan), "a1 refused, b1 refused");
        assert_contains(text(&plan["devices"][0]["message"]), "cdu1 cools its rack");
    }
    site.run("power on c1 --yes --fault cdu1:no-flow").expect(0);
    let plan = site.json("power on a1 --yes --fault cdu1:pump-failed", 0);
    assert_contains(
        &plan["devices"][0]["notes"].to_string(),
        "a pump has failed (pump 1",
    );
}

#[test]
fn only_what_needs_the_cdu_needs_its_password() {
    let site = site_with(&[DCGM]);
    let _simulator = site.serve("b1 cdu1");
    let served = site.read("served.yaml");
    let password = r#"("role":"cdu".*?"bmc":\{)"#;
    let edited = replace_pattern(&served, password, r#"$1"password":{"env":"NOT_SET"},"#);
    site.write("inventory.yaml", edited);
    for line in ["accept b1", "power cycle b1 --yes"] {
        site.run(line).expect(2).expect_stderr("NOT_SET");
    }
    site.run("power off all --force --yes").expect(0);
}

#[test]
fn a_cdu_is_read_again_before_the_write_even_through_a_command() {
    let site = site_with(&[DCGM]);
    let _simulator = site.serve("b1");
    let cdu = "      - {name: cdu1, role: cdu, readings: {command: [sh, cdu.sh]}}\n";
    site.write("inventory.yaml", site.read("served.yaml") + cdu);
    // Every reading but the first finds the flow gone.
    let script = r#"flow=0; [ -e was-read ] || flow=300; touch was-read
        echo "{\"loops\": [{\"litres_per_minute\": $flow}]}""#;
    site.write("cdu.sh", script);
    site.run("power off b1 --force --yes").expect(0);
    assert!(!site.path("was-read").exists());

    let plan = site.json("power on b1 --yes", 1);
    let node = &plan["devices"][0];
    assert_contains(text(&node["message"]), "no coolant is flowing");
    assert_contains(&node["notes"].to_string(), "shows no leak detector");
    site.run("power status b1").expect_stdout("off");
}

#[test]
fn power_on_tells_of_a_neighbours_leak_until_it_is_seen_dry() {
    let site = Site::new();
    site.run("power off a-n01 --force --yes").expect(0);
    site.run("preflight a-n02 --only health.leaks --fault a-n02:leak")
        .expect(1);
    let plan = site.run("power on a-n01 --dry-run").expect(0);
    assert_contains(&plan.stdout, "an earlier run found a leak in a-n02");
    site.run("preflight a-n02 --only health.leaks");
    assert_lacks(&site.run("power on a-n01 --dry-run").stdout, "leak in");
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn the_failed_pump_of_dmtfs_example_is_named() {
    let site = Site::new();
    let example = corpus_folder().join("redfish-more/dmtf-public-cooling-unit.json");
    site.write("cdu.json", std::fs::read(example).unwrap());
    let _simulator = site.serve("--replay cdu.json");
    site.edit("served.yaml", "\"compute\"", "\"cdu\"");
    let report = site.json("-i served.yaml preflight all", 1);
    assert_eq!(all_problems(&report), ["cdu fail cooling.pumps"]);
    assert_eq!(
        finding(&report, "cdu", "cooling.pumps")["subject"],
        "pump 2"
    );
    assert_eq!(finding(&report, "cdu", "cooling.leaks")["observed"], "2");
    let dew_point = &finding(&report, "cdu", "cooling.dew_point")["observed"];
    assert_eq!(dew_point, "26.7 C: supply 30 C, dew point 3.3 C");
}
