//! A rack's feeds: its PDUs and shelves in preflight, and what the soak makes of them.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use serde_json::Value;

use crate::support::{
    Site, all_problems, assert_contains, corpus_folder, fields, finding, items, named, text,
};

const SOAK: &str = "schema: 1\nstages: [{name: soak, test: thermal-soak, duration: 20m}]\n";
const TWO_PDUS: &str = "role: pdu, feed: [A, B]";

/// A site of DGX racks. Each is given by its name, its number of nodes, and the keys of the two
/// devices that feed it. Rack `r` has the nodes `r-n1` and up, and the devices `r-p1` and `r-p2`.
fn site_of(racks: &[(&str, usize, &str)]) -> Site {
    let mut inventory = String::from(
        "\
schema: 1
simulator: {}
defaults:
  baseline: {compute: dgx-h100}
  facility: {circuit_load: '<= 80 %', phase_imbalance: '<= 15 %'}
racks:
",
    );
    for (index, (rack, nodes, keys)) in racks.iter().enumerate() {
        let sources = format!("bmc: {{address: '192.0.2.{}[8-9]'}}", index + 1);
        writeln!(inventory, "  {rack}:\n    devices:").unwrap();
        writeln!(
            inventory,
            "      - {{name: '{rack}-p[1-2]', {keys}, {sources}}}"
        )
        .unwrap();
        for node in 1..=*nodes {
            let host = format!("{}{node}", index + 1);
            let access =
                format!("bmc: {{address: 192.0.2.{host}}}, ssh: {{address: 198.51.100.{host}}}");
            writeln!(inventory, "      - {{name: {rack}-n{node}, {access}}}").unwrap();
        }
    }
    let site = Site::new();
    site.write("inventory.yaml", inventory)
        .write("p.yaml", SOAK);
    site
}

/// A rack's finding for a check.
#[track_caller]
fn of_rack<'a>(report: &'a Value, rack: &str, check: &str) -> &'a Value {
    let mut findings = items(&report["findings"]);
    let found = findings.find(|it| it["racks"][0] == rack && it["check"] == check);
    found.unwrap_or_else(|| panic!("{rack} has no {check}: {}", report["findings"]))
}

fn assert_problems(report: &Value, expected: impl IntoIterator<Item = impl Into<String>>) {
    let expected: BTreeSet<String> = expected.into_iter().map(Into::into).collect();
    assert_eq!(BTreeSet::from_iter(all_problems(report)), expected);
}

#[test]
fn each_fault_of_a_pdu_gives_its_own_finding() {
    let known = Site::new().json("sim faults", 0);
    let is_of_preflight = |fault: &&Value| text(&fault["gives"]["check"]).starts_with("power.");
    let faults = Vec::from_iter(items(&known["faults"]).filter(is_of_preflight));
    let mut racks = vec![("clean", 0, TWO_PDUS)];
    let mut line = String::from("preflight all --only power");
    let mut expected = Vec::new();
    for fault in &faults {
        let name = text(&fault["name"]);
        let is_of_rack = fault["gives"]["check"] == "power.feeds";
        racks.push((name, usize::from(is_of_rack), TWO_PDUS));
        line += &format!(" --fault {name}-p2:{name}");
        let device = if is_of_rack { "" } else { "-p2" };
        let result = fields(&fault["gives"], &["status", "check"]);
        expected.push(format!("{name}{device} {result}"));
    }
    let report = site_of(&racks).json(&line, 1);
    assert_problems(&report, expected);
    assert_eq!(of_rack(&report, "clean", "power.feeds")["status"], "pass");
    let dead = of_rack(&report, "pdu-phase-lost", "power.feeds");
    let summary = fields(dead, &["status", "observed"]);
    assert_eq!(summary, "fail feed B (pdu-phase-lost-p2)");
}

#[test]
fn a_rack_passes_only_with_two_feeds_that_are_seen_live() {
    let site = site_of(&[
        ("same", 0, "role: pdu, feed: A"),
        ("plain", 0, "role: pdu"),
        ("unread", 0, TWO_PDUS),
        ("part", 0, TWO_PDUS),
        ("shelves", 0, "role: power-shelf, feed: [A, B]"),
        ("cords", 2, TWO_PDUS),
    ]);
    let report = site.json(
        "preflight same plain unread part-p1 shelves cords --only power,health.supplies \
         --fault unread-p2:bmc-down --fault shelves-p1:cord-unplugged \
         --fault 'cords-n[1-2]:cord-unplugged'",
        1,
    );
    for (rack, status) in [
        ("same", "fail"),
        ("plain", "pass"),
        ("unread", "unknown"),
        ("part", "skipped"),
        ("shelves", "fail"),
        ("cords", "fail"),
    ] {
        assert_eq!(
            of_rack(&report, rack, "power.feeds")["status"],
            status,
            "{rack}"
        );
    }
    let shared = of_rack(&report, "cords", "power.feeds");
    assert_eq!(shared["observed"], "PSU5 of cords-n[1-2]");
    let supply = finding(&report, "cords-n1", "health.supplies");
    assert_contains(text(&supply["message"]), "its cord or its feed");
    site.run("worklist cords")
        .expect_stdout("power cord of PSU5");
}

#[test]
fn the_soak_says_whether_a_rack_would_survive_losing_a_feed() {
    let site = site_of(&[
        ("small", 3, TWO_PDUS),
        ("uneven", 2, TWO_PDUS),
        ("unread", 1, TWO_PDUS),
        ("dead", 1, TWO_PDUS),
        ("unused", 1, TWO_PDUS),
        ("shelves", 1, "role: power-shelf, feed: [A, B]"),
    ]);
    let report = site.json(
        "accept all --playbook p.yaml --yes --fault small-p1:pdu-undersized \
         --fault uneven-p2:pdu-unbalanced --fault unread-p2:bmc-down \
         --fault dead-p2:pdu-phase-lost --fault unused-p2:pdu-feed-unused",
        1,
    );
    let result = |rack, check| fields(of_rack(&report, rack, check), &["status", "observed"]);
    // Three nodes draw 22,980 W at 240 V, and the first phase has 34 % of that.
    assert_eq!(
        result("small", "soak.feed_loss"),
        "fail 101.8 % (32.6 A of 32 A) on small-p1 inlet AC1 L1, without feed B"
    );
    assert_contains(&result("small", "soak.balance"), "pass 2.0 %");
    assert_contains(&result("uneven", "soak.balance"), "fail 26.0 %");
    assert_contains(&result("uneven", "soak.feed_loss"), "pass ");
    assert_eq!(result("unread", "soak.feed_loss"), "unknown unread-p2");
    assert_eq!(result("dead", "soak.feed_loss"), "fail feed B (dead-p2)");
    assert_eq!(result("unused", "soak.feed_loss"), "unknown feed B");
    assert_eq!(result("unread", "soak.balance"), "unknown unread-p2");
    assert_contains(
        &result("shelves", "soak.feed_loss"),
        "pass 40.5 % (13.4 kW of 33.0 kW)",
    );
}

#[test]
fn part_of_a_rack_passes_nothing_and_a_rerun_loads_it_all() {
    let site = site_of(&[("r", 2, TWO_PDUS)]);
    let status = |report: &Value| fields(of_rack(report, "r", "soak.feed_loss"), &["status"]);
    let accept = "accept --playbook p.yaml --yes";
    assert_eq!(status(&site.json(&format!("{accept} r-n1"), 0)), "skipped");

    let report = site.json(&format!("{accept} r --fault r-n2:ssh-down"), 3);
    assert_eq!(status(&report), "unknown");
    assert_problems(&report, ["r-n2 unknown reach.ssh"]);
    let report = site.json("runs rerun last --yes --fault r-n2:late-throttle", 1);
    assert_eq!(status(&report), "pass");

    // That soak measured the whole rack, so only the node that failed it is soaked again.
    let plan = site.json("runs rerun last --dry-run", 0);
    assert_eq!(named(&plan["stages"], "soak")["groups"][0]["nodes"], "r-n2");
    assert_eq!(status(&site.json("runs rerun last --yes", 0)), "pass");
}

#[test]
fn a_rack_with_a_dead_circuit_gets_no_load_and_a_later_plan_warns() {
    let site = site_of(&[("r", 2, TWO_PDUS)]);
    let plan = || {
        let ran = site.run("accept r-n1 --playbook p.yaml --dry-run");
        ran.expect(0).stdout
    };
    let warning = "the last reading of r-p2 showed";
    assert_contains(&plan(), "only part of r is soaked");
    assert!(!plan().contains(warning));

    let stages = "stages: [{name: preflight, test: preflight}, ";
    site.write("whole.yaml", SOAK.replace("stages: [", stages));
    let line = "accept r --playbook whole.yaml --yes --fault r-p2:pdu-breaker-tripped";
    let report = site.json(line, 1);
    let mut findings = items(&named(&report["devices"], "r-n1")["findings"]);
    let not_run = findings.find(|it| it["stage"] == "soak" && it["status"] == "unknown");
    assert_eq!(not_run.unwrap()["cause"], "power.breakers");
    assert_contains(&plan(), warning);

    site.run("preflight r-p2").expect(0);
    assert!(!plan().contains(warning));
}

#[test]
fn only_the_whole_rack_settles_an_unknown_loss_of_a_feed() {
    let site = site_of(&[("r", 2, TWO_PDUS)]);
    let accept = |rest: &str| site.run(&format!("accept --playbook p.yaml --yes {rest}"));
    let is_owed = || {
        let status = site.run("status r-n1 --format json");
        status.stdout.contains("soak.feed_loss")
    };
    accept("r --fault r-p2:pdu-feed-unused").expect(3);
    accept("r-n1").expect(0);
    assert!(is_owed());
    accept("r").expect(0);
    assert!(!is_owed());
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn captured_pdus_are_read_with_or_without_a_root() {
    for (file, code, status) in [
        ("dmtf-public-pdu", 0, "pass"),
        ("raritan-px3-pdu-fragment", 3, "unknown"),
        ("enlogic-en6850-pdu-fragment", 3, "unknown"),
    ] {
        let site = Site::new();
        let path = corpus_folder().join(format!("redfish-more/{file}.json"));
        site.write("pdu.json", fs::read(path).unwrap());
        let simulator = site.serve("--replay pdu.json");
        site.edit("served.yaml", "\"compute\"", "\"pdu\"");
        let report = site.json("-i served.yaml preflight all", code);
        assert_eq!(simulator.tally()["writes"], 0);
        assert_eq!(finding(&report, "pdu", "reach.bmc")["status"], "pass");
        assert!(named(&report["devices"], "pdu")["serial"].is_string());
        for check in ["health", "voltage", "breakers", "load"] {
            let found = finding(&report, "pdu", &format!("power.{check}"));
            assert_eq!(found["status"], status, "{file} {check}");
        }
    }
}
