//! Against `sim serve`, where bringup uses its addresses, passwords and keys as it would real ones.

use crate::snapshot;
use crate::support::{Site, all_problems, column, finding, reserve_port, text};

#[test]
fn reading_writes_nothing_closes_every_session_and_saves_no_secret() {
    let site = Site::new();
    let simulator = site.serve("a-n01 a-sw1 a-ps1");
    let ran = site.run("-i served.yaml preflight all -vv").expect(0);
    let tally = simulator.tally();
    assert_eq!(tally["writes"], 0);
    assert_eq!(tally["open_sessions"], 0);
    assert_eq!(tally["rejected_logins"], 0);

    // The log and the evidence are both in this text, so a leak in either would show.
    let everything = site.state() + &ran.stdout + &ran.stderr;
    assert!(everything.contains("method=GET"));
    assert!(everything.contains("SetupPassword"));
    let password = site.read("served.files/password");
    for secret in [password.as_str(), "simulated-token", "5ca1ab1e"] {
        assert!(!everything.contains(secret), "{secret}");
    }
    assert!(!site.path(".bringup/trust").exists());
    assert!(!site.path(".bringup/runs").exists());
}

#[test]
fn a_wrong_password_is_tried_once() {
    let site = Site::new();
    let simulator = site.serve("a-ps1");
    let report = site
        .write("served.files/password", "not-the-one\n")
        .json("-i served.yaml preflight all", 3);
    assert_eq!(all_problems(&report), ["a-ps1 unknown reach.bmc"]);
    assert_eq!(simulator.tally()["rejected_logins"], 1);
}

/// Exchanges two strings throughout `served.yaml`.
fn swap_in_inventory(site: &Site, one: &str, other: &str) {
    site.edit("served.yaml", one, "@@");
    site.edit("served.yaml", other, one);
    site.edit("served.yaml", "@@", other);
}

#[test]
fn swapped_devices_are_said_to_be() {
    let site = Site::new();
    let _simulator = site.serve("a-n01 a-n02");
    swap_in_inventory(&site, "N01", "N02");
    let report = site.json("-i served.yaml preflight all --only identity", 1);
    assert_eq!(
        all_problems(&report),
        ["a-n01 fail identity.serial", "a-n02 fail identity.serial"]
    );
    let message = text(&finding(&report, "a-n01", "identity.serial")["message"]);
    assert!(message.starts_with("swapped with a-n02"), "{message}");
}

#[test]
fn a_swap_between_racks_is_seen_from_the_first_rack_too() {
    let site = Site::new();
    let _simulator = site.serve("a-n01 b-n02");
    let listed = site.json("-i served.yaml inventory list", 0);
    let serials = column(&listed["devices"], "serial");
    swap_in_inventory(&site, serials[0], serials[1]);
    let report = site.json("-i served.yaml preflight all --only identity", 1);
    for (device, other) in [("a-n01", "b-n02"), ("b-n02", "a-n01")] {
        let message = text(&finding(&report, device, "identity.serial")["message"]);
        assert!(
            message.starts_with(&format!("swapped with {other}")),
            "{message}"
        );
    }
}

#[test]
fn a_changed_certificate_gets_no_password_until_it_is_accepted() {
    let site = Site::new();
    let port = reserve_port();
    let simulator = site.serve(&format!("a-ps1 --port {port}"));
    site.run("-i served.yaml preflight all").expect(0);
    site.run("-i served.yaml trust accept a-ps1").expect(2);
    simulator.tally();

    let changed = format!("a-ps1 --port {port} --fault a-ps1:bmc-certificate");
    let simulator = site.serve(&changed);
    snapshot!(
        "changed_certificate",
        site.run("-i served.yaml preflight all").expect(3).stdout
    );
    assert_eq!(simulator.tally()["requests"], 0);

    let _simulator = site.serve(&changed);
    site.run("-i served.yaml trust accept a-ps1").expect(0);
    site.run("-i served.yaml preflight all").expect(0);
    assert_eq!(
        site.json("-i served.yaml trust list", 0)["keys"][0]["confirmed"],
        true
    );
}

#[test]
fn a_simulator_passed_off_as_real_still_marks_the_run() {
    for via in ["bmc", "ssh"] {
        let site = Site::new();
        let _simulator = site.serve("a-n01");
        site.edit("served.yaml", "simulator: {external: true}\n", "");
        let report = site.json(&format!("-i served.yaml preflight all --via {via}"), 0);
        assert_eq!(report["simulated"], true);
        assert_eq!(site.path(".bringup/runs").read_dir().unwrap().count(), 0);
        assert_eq!(site.json("report last", 0)["simulated"], true);
    }
}

#[test]
fn serve_overwrites_only_its_own_file() {
    let site = Site::new();
    site.write("mine.yaml", "schema: 1\n")
        .run("sim serve -o mine.yaml")
        .expect(2);
    assert_eq!(site.read("mine.yaml"), "schema: 1\n");
}

#[test]
fn a_served_inventory_keeps_the_unit_of_a_device_power() {
    let site = Site::new();
    let inventory = "\
schema: 1
defaults: {facility: {device_power: 11 kW}}
racks: {r1: {devices: [{name: n1, bmc: {address: 192.0.2.1}}]}}
";
    site.write("inventory.yaml", inventory);
    let _simulator = site.serve("n1");
    assert!(site.read("served.yaml").contains("11000 W"));
    site.run("-i served.yaml inventory list").expect(0);
}
