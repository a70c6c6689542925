//! Power, the boot override, the BMC's own commands and BIOS settings, on the simulator.

use serde_json::json;

use crate::snapshot;
use crate::support::{
    SIMULATED, Site, all_problems, assert_lacks, file_mode, items, outcomes, text, wait_until,
};

/// Two compute trays and a switch tray of one rack.
const SMALL: &str = "a-n01 a-n02 a-sw1";

/// The kind of each device that was sent this request, in the order of sending: `n` for a compute
/// node such as a-n01, and `s` for a switch such as a-sw1.
fn kinds_in_order(site: &Site, request: &str) -> String {
    let journal = site.json("journal", 0);
    items(&journal["entries"])
        .filter(|entry| text(&entry["request"]).contains(request))
        .map(|entry| &text(&entry["device"])[2..3])
        .collect()
}

#[test]
fn a_rack_goes_down_and_up_in_order_without_its_shelves_and_only_once() {
    let site = Site::new();
    site.run("power off rack-a --yes").expect(0);
    snapshot!("status", site.run("power status rack-a").expect(0).stdout);
    site.run("power on rack-a --yes").expect(0);

    let nodes_first = "n".repeat(18) + &"s".repeat(9);
    let switches_first = "s".repeat(9) + &"n".repeat(18);
    assert_eq!(kinds_in_order(&site, "GracefulShutdown"), nodes_first);
    assert_eq!(kinds_in_order(&site, "\"On\""), switches_first);
    assert_eq!(site.json("power on rack-a --yes", 0)["waves"], json!([]));
    let writes = site.writes();
    assert_eq!(writes.as_object().unwrap().len(), 18 + 9);
    assert_eq!(writes["a-n18"], json!(["GracefulShutdown", "On"]));
    site.run("preflight rack-a").expect(0);
}

#[test]
fn what_is_refused_or_not_confirmed_writes_nothing() {
    let site = Site::new();
    site.run("sim plant a-n01:host-off a-n02:host-off")
        .expect(0);
    // Each command, and its exit code.
    let cases = [
        ("power off --yes", 2),
        ("power off a-n99 --yes", 2),
        ("power off a-n03", 2),
        ("power off a-n03 --force", 2),
        ("power off shelves --yes", 2),
        ("power off a-n03 --dry-run", 0),
        ("power off a-n03 --yes --fault a-n03:wrong-serial", 1),
        ("power cycle a-n03 --yes --force --fault a-n03:busy", 1),
        ("power restart a-sw1 --yes --fault a-n03:busy", 1),
        ("power on a-n01 --yes --fault a-n01:leak", 1),
        ("power on a-n02 --yes --fault a-n02:leak-unreadable", 1),
        (
            "power on a-n01 a-sw1 --yes --fault a-sw1:host-off --fault a-sw1:leak",
            1,
        ),
        ("power restart a-n01 --yes", 1),
        ("power cycle a-ps1 --yes --force", 1),
        ("power boot http a-n03 --yes", 1),
        ("power off a-n03 --yes --fault a-n03:bmc-password", 3),
    ];
    let said = cases.map(|(line, code)| {
        let ran = site.run(line).expect(code);
        format!("$ {line}\n{}{}\n", ran.stdout, ran.stderr).replace(SIMULATED, "")
    });
    snapshot!("refusals", said.concat());
    assert_eq!(site.writes(), json!({}));
}

#[test]
fn a_busy_tray_keeps_the_switches_up_until_told_otherwise() {
    let site = Site::new();
    site.run("sim plant a-n02:busy").expect(0);
    assert_eq!(
        outcomes(&site.json(&format!("power off {SMALL} --yes"), 1)),
        "a-n01 done, a-n02 refused, a-sw1 refused"
    );
    let report = site.json(&format!("power off {SMALL} --yes --even-if-busy"), 0);
    assert_eq!(outcomes(&report), "a-n01 unchanged, a-n02 done, a-sw1 done");
}

#[test]
fn an_ignored_shutdown_is_reported_and_nothing_stops_a_forced_one() {
    let site = Site::new();
    site.run("sim plant a-n02:ignores-shutdown").expect(0);
    assert_eq!(
        outcomes(&site.json(&format!("power off {SMALL} --yes"), 1)),
        "a-n01 done, a-n02 failed, a-sw1 skipped"
    );
    assert_eq!(
        site.writes(),
        json!({"a-n01": ["GracefulShutdown"], "a-n02": ["GracefulShutdown"]})
    );

    site.run("sim plant a-n02:busy a-n02:leak a-n02:wrong-serial a-n02:baseboard-dark")
        .expect(0);
    let lock = std::fs::File::open(site.path(".bringup/sim/journal/a-n02.jsonl")).unwrap();
    lock.lock().unwrap();
    assert_eq!(
        site.json("power off a-n02 --yes", 1)["devices"][0]["message"],
        "another bringup is changing it"
    );
    site.run("power off a-n02 --yes --force").expect(0);
    assert_eq!(
        site.writes()["a-n02"],
        json!(["GracefulShutdown", "ForceOff"])
    );
}

#[test]
fn nothing_but_a_forced_power_off_is_done_without_a_journal() {
    let site = Site::new();
    site.write(".bringup/sim/journal", "in the way")
        .run("power off a-n01 --yes")
        .expect(4);
    assert_eq!(site.writes(), json!({}));
    site.run("power off a-n01 --yes --force").expect(4);
    assert_eq!(site.writes(), json!({"a-n01": ["ForceOff"]}));
}

#[test]
fn a_write_that_answers_500_is_settled_by_looking_even_with_the_baseboard_dark() {
    let site = Site::new();
    site.run("sim plant a-n01:writes-answer-500 a-n01:baseboard-dark")
        .expect(0);
    for line in [
        "power restart",
        "power cycle --ac",
        "bmc reset",
        "bmc locator on",
        "power boot pxe",
    ] {
        site.run(&format!("{line} a-n01 --yes")).expect(0);
    }
    let writes = site.writes();
    let resets = [
        "GracefulRestart",
        "GracefulShutdown",
        "AuxPowerCycle",
        "On",
        "BMC GracefulRestart",
    ];
    // The last two writes are the locator and the boot override.
    let sent: Vec<&str> = items(&writes["a-n01"]).map(text).collect();
    assert_eq!(sent.len(), resets.len() + 2);
    assert_eq!(sent[..resets.len()], resets);
    let status = site.json("power status a-n01", 0)["devices"][0].take();
    assert_eq!(status["power"], "On");
    assert_eq!(status["next_boot"], "Pxe");
    assert_eq!(status["locator"], true);
    assert_eq!(
        outcomes(&site.json("power boot pxe a-n01 --yes", 0)),
        "a-n01 unchanged"
    );
}

#[test]
fn a_shelf_is_cycled_when_named_and_its_trays_are_off() {
    let site = Site::new();
    site.run("sim plant a-n[01-18],a-sw[1-9]:host-off")
        .expect(0);
    site.run("power cycle a-ps1 --yes").expect(0);
    assert_eq!(site.writes(), json!({"a-ps1": ["PowerCycle"]}));
}

#[test]
fn a_leak_that_appears_after_the_plan_still_stops_the_power() {
    let site = Site::new();
    let _simulator = site.serve("a-n01 a-n02 --fault a-n02:leaks-when-off");
    assert_eq!(
        outcomes(&site.json("-i served.yaml power cycle all --yes", 1)),
        "a-n01 done, a-n02 refused"
    );
    assert_eq!(site.writes()["a-n02"], json!(["GracefulShutdown"]));
}

#[test]
fn an_interrupted_cycle_is_carried_on_and_not_begun_again() {
    let site = Site::new();
    let _simulator = site.serve("a-n01 a-sw1 --latency 50ms");
    let running = site.spawn("-i served.yaml power cycle all --yes");
    wait_until("the switch to be back", || {
        site.state().contains("\"ended\"")
    });
    running.stop("INT").expect(130);
    assert_eq!(
        outcomes(&site.json("-i served.yaml power cycle all --yes", 0)),
        "a-n01 done, a-sw1 unchanged"
    );
    assert_eq!(
        site.writes(),
        json!({"a-n01": ["GracefulShutdown", "On"], "a-sw1": ["GracefulShutdown", "On"]})
    );
}

#[test]
fn bios_settings_are_pending_until_a_reboot_that_was_asked_for() {
    let site = Site::new();
    site.run("sim plant a-n01,a-n02:bios-setting a-n02:bios-ignores-change")
        .expect(0);
    let targets = "a-n[01-03]";
    for _ in 0..2 {
        assert_eq!(
            outcomes(&site.json(&format!("bios apply {targets} --yes"), 0)),
            "a-n01 pending, a-n02 pending, a-n03 unchanged"
        );
    }
    let patch = "PATCH /redfish/v1/Systems/System_0/Bios/Settings";
    assert_eq!(site.writes(), json!({"a-n01": [patch], "a-n02": [patch]}));
    snapshot!(
        "bios_pending",
        site.run(&format!("bios show {targets}")).expect(0).stdout
    );
    snapshot!(
        "bios_rebooted",
        site.run(&format!("bios apply {targets} --yes --reboot"))
            .expect(1)
            .stdout
    );
    assert_eq!(site.writes()["a-n01"], json!([patch, "GracefulRestart"]));
    site.run("preflight a-n01").expect(0);
}

#[test]
fn a_factory_password_is_replaced_by_one_that_is_stored_first() {
    let site = Site::new();
    let simulator = site.serve("a-n01 a-ps1 --fault a-n01:bmc-factory-password");
    let line = "-i served.yaml bmc password all --to folder:secrets";

    // Nothing is changed without a yes, or when the new password cannot be stored.
    site.run(line).expect(2);
    assert!(!site.path("secrets").exists());
    site.write("blocked", "");
    site.run("-i served.yaml bmc password all --to folder:blocked/secrets --yes")
        .expect(4);
    assert_eq!(site.writes(), json!({}));

    let ran = site.run(&format!("{line} --yes -vv")).expect(0);
    let passwords = [site.read("secrets/a-n01"), site.read("secrets/a-ps1")];
    assert_ne!(passwords[0], passwords[1]);
    assert_eq!(file_mode(&site.path("secrets/a-n01")), 0o600);
    let everything = site.state() + &ran.stdout + &ran.stderr;
    for password in &passwords {
        assert_lacks(&everything, password.trim());
    }
    let again = site.json(&format!("{line} --yes"), 0);
    assert_eq!(outcomes(&again), "a-n01 unchanged, a-ps1 unchanged");

    // The stored passwords log in.
    let factory_password = r#"{"file":"served.files/password"}"#;
    let served = site.read("served.yaml");
    site.write(
        "new.yaml",
        served.replacen(factory_password, "{folder: secrets}", 1),
    );
    site.run("-i new.yaml preflight all").expect(0);
    let tally = simulator.tally();
    assert_eq!(tally["writes"], 2);
    assert_eq!(tally["rejected_logins"], 0);
    assert_eq!(tally["open_sessions"], 0);

    let mistyped = site.run("bmc password a-n01 --to hunter2-typed-here");
    assert_lacks(&mistyped.expect(2).stderr, "hunter2");
}

#[test]
fn the_reboot_stage_cycles_each_node_and_recounts() {
    let site = crate::accept::site("dgx-h100");
    let stage = |limit| {
        format!(
            "\
schema: 1
stages: [{{name: boot, test: reboot, cycles: 2, timeout: 5m, limits: {{ready: '<= {limit}'}}}}]
"
        )
    };
    site.write("playbooks/pilot.yaml", stage("1 h"));
    site.run("accept a-n01")
        .expect(2)
        .expect_stderr("It switches a-n01 off and on.");
    assert_eq!(site.writes(), json!({}));

    let faults =
        "--fault a-n02:boot-loses-gpu --fault a-n03:never-boots --fault a-n04:ignores-shutdown";
    let report = site.json(&format!("accept rack-a --yes {faults}"), 1);
    let expected = [
        "a-n02 fail reboot.parts",
        "a-n03 fail reboot.ready",
        "a-n04 fail reboot.ready",
    ];
    assert_eq!(all_problems(&report), expected);
    // A cycle is two writes, and a node is not cycled again after a failure.
    let writes = site.writes();
    for (name, count) in [("a-n01", 4), ("a-n02", 2), ("a-n03", 2), ("a-n04", 1)] {
        assert_eq!(items(&writes[name]).count(), count, "{name}");
    }

    let report = site
        .write("playbooks/pilot.yaml", stage("0 s"))
        .json("accept b-n01 --yes", 1);
    assert_eq!(all_problems(&report), ["b-n01 fail reboot.ready"]);
}
