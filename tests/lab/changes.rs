//! Changes against programs by others: sushy-emulator, OpenSSH with a real shell, and DMTF's validator.

use serde_json::json;

use crate::redfish::{TOOLS, sushy};
use crate::sh;
use crate::sshd::{self, Sshd};
use crate::support::{Site, items, outcomes, text, wait_until};

#[test]
#[ignore = "needs the lab"]
fn sushy_is_switched_and_told_where_to_boot() {
    let site = Site::new();
    let (_sushy, bmc) = sushy(&site);
    site.write(
        "inventory.yaml",
        format!("schema: 1\nracks: {{r: {{devices: [{{name: n1, bmc: {bmc}}}]}}}}\n"),
    );
    let status = || site.json("power status n1", 0)["devices"][0].take();
    let report = site.json("power boot pxe n1 --yes", 0);
    assert!(text(&report["devices"][0]["remarks"][0]).contains("for every boot"));
    assert_eq!(status()["next_boot"], "Pxe, every time");
    for (line, outcome, power) in [
        ("on", "done", "On"),
        ("on", "unchanged", "On"),
        ("restart", "done", "On"),
        ("off --force", "done", "Off"),
    ] {
        assert_eq!(
            outcomes(&site.json(&format!("power {line} n1 --yes --timeout 10s"), 0)),
            format!("n1 {outcome}")
        );
        assert_eq!(status()["power"], power);
    }
}

/// The BMC is the simulator's. flint is a stand-in that writes the version into the host's sysfs.
#[test]
#[ignore = "needs the lab"]
fn a_package_is_burnt_through_a_real_shell_once_for_each_card_and_outlives_bringup() {
    let site = sshd::site();
    let flint = "#!/bin/sh\necho \"$*\" >>\"$HOME/burnt\"; sleep 3; grep -q NEW \"$4\" || { echo 'Bad image'; exit 3; }\n\
                 for port in /sys/class/infiniband/*; do echo 28.2 >\"$port/fw_ver\"; done\n";
    for (port, function) in [("mlx5_0", "0000:03:00.0"), ("mlx5_1", "0000:03:00.1")] {
        for (file, text) in [
            ("fw_ver", "28.1\n"),
            ("board_id", "MT_1\n"),
            ("ports/1/state", "4: ACTIVE\n"),
        ] {
            site.write(&format!("host/class/infiniband/{port}/{file}"), text);
        }
        sh(
            &site,
            &format!(
                "mkdir host/class/{function}; ln -s ../../{function} host/class/infiniband/{port}/device"
            ),
        );
    }
    site.write("host/bin/flint", flint).write(
        "pins.yaml",
        "schema: 1\nnetwork: {ports: {mlx5_0: rail 0}, rail: {firmware: '28.2'}}",
    );
    sh(
        &site,
        "chmod 755 host/bin/flint; chown -R 4242 host/home host/class/infiniband",
    );
    let (host, _simulator) = (Sshd::start(&site, ""), site.serve("a-n01"));
    let address =
        site.json("-i served.yaml inventory list", 0)["devices"][0]["bmc"]["address"].take();
    let device = json!({
        "name": "n1", "baseline": "./pins.yaml",
        "bmc": {"address": address, "user": "admin", "password": {"file": "served.files/password"}},
        "ssh": {"address": format!("127.0.0.1:{}", host.port), "user": "ops", "identity": "key"},
    });
    site.write(
        "inventory.yaml",
        json!({"schema": 1, "catalogue": "catalogue.yaml", "racks": {"r": {"devices": [device]}}})
            .to_string(),
    );
    let offer = |contents: String| {
        let package = json!({
            "name": "nic", "file": "nic's image.bin", "sha256": site.write("nic's image.bin", contents).sha256("nic's image.bin"),
            "models": ["*"], "boards": ["MT_1"], "versions": {"mlx5_*": "28.2"}, "via": "flint", "activation": "none",
        });
        site.write(
            "catalogue.yaml",
            json!({"schema": 1, "packages": [package]}).to_string(),
        );
    };

    offer("OLD".into());
    assert!(
        text(&site.json("firmware update n1 --yes", 1)["devices"][0]["message"])
            .ends_with("exited 3: Bad image")
    );
    offer("NEW".repeat(3 << 20));
    let running = site.spawn("firmware update n1 --yes");
    wait_until("flint to start", || {
        site.read("host/home/burnt").lines().count() == 2
    });
    running.stop("KILL");
    host.drop_connections(&site);
    assert_eq!(
        outcomes(&site.json("firmware update n1 --yes", 0)),
        "n1 done"
    );
    assert_eq!(
        site.read("host/home/burnt"),
        "-d 0000:03:00.0 -i ./nic_s_image.bin -y burn\n".repeat(2)
    );
    assert_eq!(sh(&site, "find host/home -name '*.bin'"), "");
}

#[test]
#[ignore = "needs the lab"]
fn the_simulator_departs_from_the_protocol_only_where_the_docs_say() {
    let site = Site::new();
    let _simulator = site.serve("a-n01");
    let served = site.json("-i served.yaml inventory list", 0);
    let address = text(&items(&served["devices"]).next().unwrap()["bmc"]["address"]);
    let login = format!(
        "-r https://{address} -u admin -p {}",
        site.read("served.files/password")
    );
    sh(
        &site,
        &format!(
            "env -i {TOOLS}/rf_protocol_validator {login} --no-cert-check --report-type tsv >log 2>&1 || true"
        ),
    );
    let results = sh(&site, "cat reports/*.tsv");
    let with = |result: &'static str| {
        results
            .lines()
            .filter(move |line| line.contains(result))
            .filter_map(|line| line.split('\t').next())
    };
    println!(
        "{} pass, and {} fail",
        with("\tPASS\t").count(),
        with("\tFAIL\t").count()
    );
    assert!(with("\tPASS\t").count() > 50);
    let page = include_str!("../../docs/simulator.md");
    assert_eq!(
        with("\tFAIL\t")
            .filter(|rule| !page.contains(&format!("`{rule}`")))
            .collect::<Vec<_>>(),
        [""; 0],
        "{results}"
    );
}
