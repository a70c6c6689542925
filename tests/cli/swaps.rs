//! Swapping a chassis: one finding, one guided step, and the smallest retest.

use serde_json::Value;

use crate::repairs::three_trays;
use crate::support::{
    Site, all_problems, assert_contains, column, fields, finding, items, named, reserve_port,
    run_folder, text,
};

const PLAYBOOK: &str = "\
schema: 1
stages:
  - {name: preflight, test: preflight}
  - {name: soak, test: thermal-soak, duration: 5m}
";

fn exported(site: &Site, device: &str) -> Value {
    named(&site.json("export slurm", 0)["devices"], device).clone()
}

/// The nodes that a run soaked by itself, and did not keep a result for.
fn soaked(site: &Site, report: &Value) -> Vec<String> {
    let folder = format!("{}/stages/soak", run_folder(report));
    let mut nodes = Vec::new();
    for entry in std::fs::read_dir(site.path(&folder)).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.starts_with("attempt-") && name.ends_with(".json") {
            let attempt = site.read_json(&format!("{folder}/{name}"));
            if attempt["from_run"].is_null() {
                nodes.push(text(&attempt["trial"]["nodes"][0]).to_owned());
            }
        }
    }
    nodes
}

#[test]
fn a_swap_is_one_finding_one_step_and_a_small_retest() {
    let site = three_trays();
    site.run("init").expect(0);
    site.edit(
        "inventory.yaml",
        "racks:",
        "catalogue: inventories/firmware/catalogue.yaml\nracks:",
    );
    site.write("p.yaml", PLAYBOOK);
    let accept = "accept 'n[1-2]' --playbook p.yaml --yes --fault n2:late-throttle";
    let first = site.json(accept, 1);
    let first = text(&first["run"]);
    site.run("swap n2 --reason early --yes")
        .expect(2)
        .expect_stderr("no other machine");

    site.run("sim plant n2:spare-machine n2:old-bios").expect(0);
    let drift = site.json("drift n2", 1);
    assert_eq!(all_problems(&drift), ["n2 fail drift.parts"]);
    assert_contains(
        text(&finding(&drift, "n2", "drift.parts")["remedy"]),
        "bringup swap",
    );
    assert_eq!(
        all_problems(&site.json("preflight n2", 1)),
        ["n2 fail identity.serial"]
    );
    let report = site.json(&format!("report {first}"), 3);
    assert_eq!(all_problems(&report), ["n2 unknown identity.replaced"]);

    let inventory = site.read("inventory.yaml");
    site.run("swap n2 --dry-run")
        .expect(0)
        .expect_stdout("SIMSPARE");
    site.run("swap n2 --reason 'RMA 7'").expect(2);
    site.run("swap n2 --reason 'RMA 7' --serial OTHER --yes")
        .expect(1);
    assert_eq!(site.read("inventory.yaml"), inventory);

    let swapped = site.json("swap n2 --reason 'RMA 7' --yes", 0);
    let edited = inventory.replace("S[1-3]", "[S1, SIMSPARE, S3]").replace(
        "'02:00:00:00:0a:0[1-3]'",
        r#"["02:00:00:00:0a:01", "02:00:5e:00:53:fe", "02:00:00:00:0a:03"]"#,
    );
    assert_eq!(site.read("inventory.yaml"), edited);
    assert_eq!(swapped["retest"], exported(&site, "n2")["retest"]);

    let mut last = Value::Null;
    let steps: Vec<&str> = items(&swapped["steps"]).map(text).collect();
    assert_eq!(steps[0], "bringup firmware update n2");
    for step in steps {
        assert_eq!(exported(&site, "n2")["ready"], false);
        if step.contains("rerun") {
            let status = site.run("status n2 --format json").json();
            assert_eq!(status["devices"][0]["next"], step);
            // Nobody is sent to the old machine's GPU.
            let findings = &status["devices"][0]["findings"];
            assert_eq!(column(findings, "check"), ["identity.replaced"]);
            assert_eq!(status["devices"][0]["stage"], "checked");
        }
        let yes = if step.contains("preflight") {
            ""
        } else {
            "--yes"
        };
        last = site.json(&format!("{} {yes}", step.trim_start_matches("bringup ")), 0);
    }
    assert_eq!(exported(&site, "n2")["is_accepted"], true);
    assert_eq!(soaked(&site, &last), ["n2"]);

    let swap = &last["swaps"][0];
    assert_eq!(
        fields(swap, &["old_serial", "new_serial", "reason"]),
        "S2 SIMSPARE RMA 7"
    );
    let failed_in: Vec<&str> = column(&swap["failures"], "run");
    assert!(
        !failed_in.is_empty() && failed_in.iter().all(|run| *run == first),
        "{swap}"
    );
    for shown in ["journal n2", "report last", "report last --format html"] {
        site.run(shown)
            .expect(0)
            .expect_stdout("S2")
            .expect_stdout("RMA 7");
    }
    let drift = site.json(&format!("drift n2 --since {first}"), 0);
    assert_eq!(all_problems(&drift), ["n2 warn drift.parts"]);
    // The old run cannot show what changes in the new machine, so a daily drift keeps saying so.
    site.run(&format!("drift n2 --since {first}"))
        .expect(0)
        .expect_stdout("has been swapped");
    assert!(site.json("swap n2 --reason again", 0)["recorded"].is_object());
}

#[test]
fn a_new_machine_gets_no_password_until_the_swap_is_agreed() {
    let site = three_trays();
    let serve = format!("n1 --port {}", reserve_port());
    let simulator = site.serve(&format!("{serve} --fault n1:old-bios"));
    site.run("-i served.yaml preflight n1").expect(1);
    let terms = "--reason Known --approver Lead --expires 30d";
    site.run(&format!("waive n1 firmware.bios {terms}"))
        .expect(0);
    simulator.tally();

    let faults = [
        "spare-machine",
        "bmc-certificate",
        "ssh-host-key",
        "old-bios",
    ];
    let serve = format!("{serve} --fault n1:{}", faults.join(" --fault n1:"));
    let simulator = site.serve(&serve);
    let report = site.json("-i served.yaml preflight n1", 3);
    assert_eq!(all_problems(&report), ["n1 unknown reach.bmc"]);
    let plan = site.json("-i served.yaml swap n1 --dry-run", 0);
    assert_eq!(column(&plan["keys"], "via"), ["bmc", "ssh"]);
    site.run("-i served.yaml swap n1 --reason dead").expect(2);
    assert_eq!(simulator.tally()["requests"], 0);

    let _simulator = site.serve(&serve);
    let trusted = || site.json("-i served.yaml trust list", 0)["keys"].take();
    let before = trusted();
    site.run("-i served.yaml swap n1 --reason dead --serial OTHER --yes")
        .expect(1);
    assert_eq!(trusted(), before);

    let swapped = site.json("-i served.yaml replace n1 --reason dead --yes", 0);
    assert_eq!(
        fields(&swapped, &["old_serial", "new_serial", "verdict"]),
        "S1 SIMSPARE fail"
    );
    assert_eq!(swapped["retest"], "bringup preflight n1 -i served.yaml");
    assert_eq!(site.json("waivers", 0)["waivers"][0]["state"], "void");
}

#[test]
fn a_machine_from_another_slot_is_noticed() {
    let site = three_trays();
    site.run("preflight n3").expect(0);
    site.run("swap n1 --reason dead --serial S3 --yes")
        .expect(1)
        .expect_stderr("belongs in n3");
    let swapped = site.json("swap n1 --reason dead --serial S3 --moved --yes", 0);
    assert_eq!(swapped["came_from"], "n3");
    assert_eq!(exported(&site, "n3")["ready"], false);
}

#[test]
fn a_machine_that_comes_back_after_a_stand_in_is_a_new_swap() {
    let site = three_trays();
    site.run("swap n1 --reason dead --serial NEW --yes")
        .expect(0);
    for (from, to) in [("NEW", "LOAN"), ("LOAN", "NEW")] {
        site.edit("inventory.yaml", from, to);
        site.run("preflight n1 --only identity").expect(0);
        let plan = site.json("swap n1 --serial NEW --dry-run", 0);
        assert_eq!(plan["old_serial"], "LOAN");
        assert!(plan["recorded"].is_null(), "{plan}");
    }
}

#[test]
fn a_rehearsal_leaves_a_real_inventory_alone() {
    let site = three_trays();
    site.edit("inventory.yaml", "simulator: {}\n", "");
    let inventory = site.read("inventory.yaml");
    site.run("swap n1 --sim --reason dead --serial NEW --yes")
        .expect(3)
        .expect_stdout("`serial` from S1 to NEW");
    assert_eq!(site.read("inventory.yaml"), inventory);
}

#[test]
fn a_serial_that_was_edited_by_hand_takes_the_same_retest() {
    let site = three_trays();
    site.write("p.yaml", PLAYBOOK);
    let first = site.json("accept 'n[1-2]' --playbook p.yaml --yes", 0);
    let first = text(&first["run"]);
    site.edit("inventory.yaml", "S[1-3]", "[S1, NEW, S3]");

    let retest = format!("runs rerun {first}");
    assert_eq!(exported(&site, "n2")["retest"], format!("bringup {retest}"));
    let rerun = site.json(&format!("{retest} --yes"), 0);
    assert_eq!(soaked(&site, &rerun), ["n2"]);
    assert_eq!(exported(&site, "n2")["is_accepted"], true);
    assert_eq!(rerun["swaps"][0]["old_serial"], "S2");
    let report = site.json(&format!("report {first}"), 3);
    assert_eq!(all_problems(&report), ["n2 unknown identity.replaced"]);

    // Recording the reason afterwards voids nothing more.
    assert!(site.json("swap n2 --reason late --yes", 0)["retest"].is_null());
    assert_eq!(
        site.json(&format!("report {first}"), 3)["swaps"][0]["reason"],
        "late"
    );
}

#[test]
fn a_spare_with_its_factory_password_is_taken_on_its_label() {
    let site = three_trays();
    let simulator = site.serve("n1 --fault n1:bmc-password");
    let swapped = site.json("-i served.yaml swap n1 --reason dead --serial NEW --yes", 0);
    assert_eq!(swapped["was_read"], false);
    assert_eq!(swapped["retest"], "bringup preflight n1 -i served.yaml");
    assert_eq!(simulator.tally()["rejected_logins"], 1);
}
