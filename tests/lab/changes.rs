//! Changes against other people's programs: sushy-emulator, OpenSSH, and DMTF's validator.

use serde_json::json;

use crate::redfish::{TOOLS, sushy};
use crate::sshd::{self, Sshd};
use crate::support::{Site, outcomes, text, wait_until};
use crate::{sh, write_one_device};

#[test]
#[ignore = "needs the lab"]
fn sushy_is_switched_and_told_where_to_boot() {
    let site = Site::new();
    let (_sushy, bmc) = sushy(&site);
    write_one_device(&site, &format!("name: n1, bmc: {bmc}"));
    let status = || site.json("power status n1", 0)["devices"][0].take();
    let report = site.json("power boot pxe n1 --yes", 0);
    assert!(text(&report["devices"][0]["remarks"][0]).contains("for every boot"));
    assert_eq!(status()["next_boot"], "Pxe, every time");

    // Each action, how it must end, and the power state afterwards.
    for (action, outcome, power) in [
        ("on", "done", "On"),
        ("on", "unchanged", "On"),
        ("restart", "done", "On"),
        ("off --force", "done", "Off"),
    ] {
        let report = site.json(&format!("power {action} n1 --yes --timeout 10s"), 0);
        assert_eq!(outcomes(&report), format!("n1 {outcome}"));
        assert_eq!(status()["power"], power);
    }
}

/// Stands in for flint. It logs its arguments in `~/burnt`, and takes an image that says NEW.
const FLINT: &str = r#"#!/bin/sh
echo "$*" >>"$HOME/burnt"
sleep 3
grep -q NEW "$4" || { echo 'Bad image'; exit 3; }
for port in /sys/class/infiniband/*; do echo 28.2 >"$port/fw_ver"; done
"#;

/// Gives the host [`FLINT`], and one card with two ports that runs firmware 28.1.
fn add_network_card(site: &Site) {
    for (port, function) in [("mlx5_0", "0000:03:00.0"), ("mlx5_1", "0000:03:00.1")] {
        let folder = format!("host/class/infiniband/{port}");
        site.write(&format!("{folder}/fw_ver"), "28.1\n");
        site.write(&format!("{folder}/board_id"), "MT_1\n");
        site.write(&format!("{folder}/ports/1/state"), "4: ACTIVE\n");
        sh(site, &format!("mkdir host/class/{function}"));
        sh(site, &format!("ln -s ../../{function} {folder}/device"));
    }
    site.write("host/bin/flint", FLINT);
    sh(site, "chmod 755 host/bin/flint");
    sh(site, "chown -R 4242 host/home host/class/infiniband");
}

/// Writes a catalogue that offers the card firmware 28.2, in a file with these contents.
fn offer_package(site: &Site, contents: &str) {
    let file = "nic's image.bin";
    site.write(file, contents);
    let package = json!({
        "name": "nic",
        "file": file,
        "sha256": site.sha256(file),
        "models": ["*"],
        "boards": ["MT_1"],
        "versions": {"mlx5_*": "28.2"},
        "via": "flint",
        "activation": "none",
    });
    let catalogue = json!({"schema": 1, "packages": [package]});
    site.write("catalogue.yaml", catalogue.to_string());
}

/// The host is a real sshd, and its BMC is the simulator's.
#[test]
#[ignore = "needs the lab"]
fn a_package_is_burnt_through_a_real_shell_once_for_each_card_and_outlives_bringup() {
    let site = sshd::site();
    add_network_card(&site);
    let pins = "schema: 1\nnetwork: {ports: {mlx5_0: rail 0}, rail: {firmware: '28.2'}}";
    site.write("pins.yaml", pins);
    let host = Sshd::start(&site, "");
    let _simulator = site.serve("a-n01");
    let device = json!({
        "name": "n1",
        "baseline": "./pins.yaml",
        "bmc": {
            "address": site.served_bmc_address(),
            "user": "admin",
            "password": {"file": "served.files/password"},
        },
        "ssh": {"address": format!("127.0.0.1:{}", host.port), "user": "ops", "identity": "key"},
    });
    let racks = json!({"r": {"devices": [device]}});
    let inventory = json!({"schema": 1, "catalogue": "catalogue.yaml", "racks": racks});
    site.write("inventory.yaml", inventory.to_string());
    let update = "firmware update n1 --yes";

    offer_package(&site, "OLD");
    let failed = site.json(update, 1);
    let message = text(&failed["devices"][0]["message"]);
    assert!(message.ends_with("exited 3: Bad image"), "{message}");

    // The second burn goes on with bringup and its connection gone, and is not begun again.
    offer_package(&site, &"NEW".repeat(3 << 20));
    let running = site.spawn(update);
    wait_until("flint to start", || {
        site.read("host/home/burnt").lines().count() == 2
    });
    running.stop("KILL");
    host.drop_connections(&site);
    assert_eq!(outcomes(&site.json(update, 0)), "n1 done");
    assert_eq!(
        site.read("host/home/burnt"),
        "-d 0000:03:00.0 -i ./nic_s_image.bin -y burn\n".repeat(2)
    );
    assert_eq!(sh(&site, "find host/home -name '*.bin'"), "");
}

/// The rule of each row that has this result in the validator's report.
fn rules_with<'a>(report: &'a str, result: &str) -> Vec<&'a str> {
    let cell = format!("\t{result}\t");
    report
        .lines()
        .filter(|row| row.contains(&cell))
        .filter_map(|row| row.split('\t').next())
        .collect()
}

#[test]
#[ignore = "needs the lab"]
fn the_simulator_departs_from_the_protocol_only_where_the_docs_say() {
    let site = Site::new();
    let _simulator = site.serve("a-n01");
    let address = site.served_bmc_address();
    let password = site.read("served.files/password");
    let validate = format!(
        "env -i {TOOLS}/rf_protocol_validator -r https://{address} -u admin -p {password} \
         --no-cert-check --report-type tsv >log 2>&1 || true"
    );
    sh(&site, &validate);

    let report = sh(&site, "cat reports/*.tsv");
    let passed = rules_with(&report, "PASS");
    let failed = rules_with(&report, "FAIL");
    println!("{} pass, and {} fail", passed.len(), failed.len());
    assert!(passed.len() > 50);

    let page = include_str!("../../docs/simulator.md");
    for rule in failed {
        assert!(page.contains(&format!("`{rule}`")), "{rule}:\n{report}");
    }
}
