//! `preflight`, `facts` and `baseline capture`, as their user sees them.

use crate::snapshot;
use crate::support::{
    Site, all_problems, assert_contains, assert_no_problems, column, finding, items, named, text,
};

const README: &str = include_str!("../../README.md");

#[test]
fn a_clean_rack_passes_on_one_screen() {
    let ran = Site::new().run("preflight rack-a").expect(0);
    assert!(ran.stdout.lines().count() <= 24);
    assert_contains(&ran.stderr, "[63/63] ");
    assert!(!ran.stderr.contains(['\x1b', '\r']), "{}", ran.stderr);
    snapshot!("clean", ran.stdout);
}

#[test]
fn the_readme_shows_what_is_printed() {
    let (_, example) = README.split_once("```console\n$ bringup ").unwrap();
    let (line, shown) = example.split_once("\nSIMULATED").unwrap();
    let printed = Site::new().run(&line.replace("\\\n", "")).expect(1).stdout;
    let before_the_id = |text: &str| text.split(". Run ").next().unwrap().to_owned();
    assert_eq!(
        before_the_id(&printed),
        before_the_id(&format!("SIMULATED{shown}"))
    );
}

#[test]
fn every_example_passes_without_a_warning_after_init() {
    let site = Site::new();
    site.run("init").expect(0);
    for line in [
        "rack-b",
        "all -i inventories/dgx-h100-pilot.yaml",
        "all -i inventories/site-template.yaml --sim",
    ] {
        let report = site.json(&format!("preflight {line}"), 0);
        assert_no_problems(&report);
        assert_eq!(report["simulated"], true);
        assert_eq!(report["partial"], false);
    }
    assert!(!site.path(".bringup/runs").exists());
}

#[test]
fn init_keeps_edits_and_preflight_uses_them() {
    let site = Site::new();
    site.run("init").expect(0);
    let shelf = "bmc-mocks/machines/power-shelf.yaml";
    site.edit(shelf, "supply: {count: 6", "supply: {count: 5");
    site.run("init").expect(0);
    assert_eq!(
        all_problems(&site.json("preflight a-ps1", 1)),
        ["a-ps1 fail health.supplies"]
    );
}

#[test]
fn any_platform_or_none_can_be_rehearsed() {
    let baselines = [
        "platform: hgx-a100",
        "platform: hgx-h100",
        "platform: hgx-h200",
        "platform: dgx-h200",
        "gpu: {model: NVIDIA B200}",
        "gpu: {count: 0}",
        "gpu: {count: 2, model: NVIDIA L40S, nvlinks: 0}\n\
         hardware: {supplies: 2, fans: 6, leak_detectors: 1}",
        "firmware: {components: {System ROM: 'U58 \"v2\"'}}\nsoftware: {fabric_manager: '< 570'}",
        "",
    ];
    let site = Site::new();
    let addresses = "bmc: {address: 192.0.2.1}, ssh: {address: 192.0.2.2}";
    let mut inventory = String::from("schema: 1\nracks:\n  r:\n    devices:\n");
    for (number, pins) in baselines.iter().enumerate() {
        site.write(
            &format!("baselines/{number}.yaml"),
            format!("schema: 1\n{pins}\n"),
        );
        inventory += &format!("      - {{name: n{number}, baseline: {number}, {addresses}}}\n");
    }
    site.write("inventory.yaml", inventory);
    assert_no_problems(&site.json("preflight all --sim", 0));
}

#[test]
fn before_power_on_what_must_wait_is_listed_once() {
    let site = Site::new();
    let line = "preflight rack-a --via bmc --fault trays:host-off --fault a-n02:leak";
    snapshot!("hosts_off", site.run(line).expect(1).stdout);

    // Each tray's GPU baseboard is asked for once, and its chassis is not read while it is off.
    let evidence = site.state();
    let baseboard = r#""/redfish/v1/Systems/HGX_Baseboard_0": {"#;
    assert_eq!(evidence.matches(baseboard).count(), 18);
    assert!(!evidence.contains(r#""/redfish/v1/Chassis/HGX_Chassis_0": {"#));
}

#[test]
fn each_hop_that_fails_is_named() {
    let line = "preflight a-n[01-04] --fault a-n01:bmc-down --fault a-n02:ssh-down \
                --fault a-n03:sudo-refused --fault a-n04:host-off";
    snapshot!("hops", Site::new().run(line).expect(3).stdout);
}

#[test]
fn each_check_alone_collects_what_it_needs() {
    let site = Site::new();
    let checks = site.json("checks", 0);
    let host_checks: Vec<&str> = items(&checks["checks"])
        .filter(|check| check["via"] == "ssh")
        .map(|check| text(&check["id"]))
        .collect();
    assert!(!host_checks.is_empty());
    for id in host_checks {
        let line = format!("preflight a-n01 a-sw1 --only {id} --format json");
        let report = site.run(&line).json();
        let problems = all_problems(&report);
        assert!(problems.is_empty(), "{id}: {problems:?}");
        assert_eq!(report["partial"], true);
    }
}

#[test]
fn a_device_with_nothing_judged_does_not_pass() {
    let report = Site::new().json("preflight a-n01 a-ps1 --only gpu", 3);
    assert_eq!(
        column(&report["devices"], "verdict"),
        ["pass", "incomplete"]
    );
    assert_eq!(
        finding(&report, "a-n01", "firmware.bmc")["status"],
        "skipped"
    );
}

#[test]
fn json_has_the_promised_shape() {
    let mut report = Site::new().json(
        "preflight a-n03 --only software.driver --fault a-n03:old-driver",
        1,
    );
    report["devices"][0]["findings"]
        .as_array_mut()
        .unwrap()
        .retain(|finding| finding["status"] != "skipped");
    report["started"] = "TIME".into();
    report["tool_version"] = (report["tool_version"] == env!("CARGO_PKG_VERSION")).into();
    snapshot!("json", serde_json::to_string_pretty(&report).unwrap());
}

#[test]
fn junit_tells_failed_from_unknown_and_is_marked() {
    let site = Site::new();
    let line = "preflight a-n01 a-n02 a-ps1 --only gpu.count \
                --fault a-n01:gpu-missing --fault a-n02:ssh-down";
    assert_eq!(
        site.run(&format!("{line} --format junit -o out.xml"))
            .expect(1)
            .stdout,
        ""
    );
    let xml = site.read("out.xml");
    let document = roxmltree::Document::parse(&xml).unwrap();
    let suites = document
        .descendants()
        .filter(|node| node.has_tag_name("testsuite"));
    let counts = suites.map(|suite| {
        ["name", "failures", "errors"]
            .map(|key| suite.attribute(key).unwrap())
            .join(" ")
    });
    let expected = [
        "a-n01 (SIMULATED) 1 0",
        "a-n02 (SIMULATED) 0 2",
        "a-ps1 (SIMULATED) 0 1",
        "rack-a (SIMULATED) 0 0",
    ];
    assert_eq!(counts.collect::<Vec<_>>(), expected);
}

#[test]
fn facts_tell_none_from_unread() {
    let site = Site::new();
    let facts = site.json(
        "facts a-n01 a-n02 a-n03 --fault a-n02:host-off --fault a-n03:bmc-down",
        3,
    );
    let on = named(&facts["devices"], "a-n01");
    let off = named(&facts["devices"], "a-n02");
    let down = named(&facts["devices"], "a-n03");

    // A tray has no supplies of its own, which is an empty list. What was not read is null.
    assert_eq!(on["bmc"]["psus"], serde_json::json!([]));
    assert_eq!(items(&on["bmc"]["gpus"]).count(), 4);
    assert!(off["bmc"]["gpus"].is_null());
    assert!(off["host"].is_null());
    assert_eq!(off["bmc"]["power"], "Off");
    assert!(down["bmc"].is_null());
    assert_eq!(down["host"]["driver"], "580.105.08");
    snapshot!("facts", site.run("facts a-n01").expect(0).stdout);
}

#[test]
fn a_captured_baseline_passes_its_like_and_fails_the_odd_one() {
    let site = Site::new();
    site.run("baseline capture a-n01 -o good.yaml").expect(0);
    snapshot!("captured", site.read("good.yaml"));
    let report = site.json(
        "preflight a-n02 a-n03 a-sw1 --baseline good.yaml --fault a-n03:old-ofed",
        1,
    );
    assert_eq!(all_problems(&report), ["a-n03 fail software.ofed"]);
    site.run("baseline capture a-n01 -o good.yaml").expect(2);
    assert_eq!(
        site.run("baseline capture a-n01 --fault a-n01:ssh-down")
            .expect(3)
            .stdout,
        ""
    );
    assert!(
        site.run("baseline capture a-n01 --fault a-n01:leak")
            .stderr
            .contains("fails health.leaks")
    );
}
