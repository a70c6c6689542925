//! Saved runs: judging them again, and what is left of one that was killed or damaged.

use std::fs;

use crate::snapshot;
use crate::support::{Site, all_problems, finding, run_folder, text, wait_until};

#[test]
fn a_saved_run_is_judged_the_same_without_its_inputs() {
    let site = Site::new();
    site.run("init").expect(0);
    let live = site.json("preflight a-n01 a-sw1 a-ps1 --fault a-n01:xid-79", 1);
    fs::remove_dir_all(site.path("inventories")).unwrap();
    assert_eq!(site.json("report last", 1), live);
    assert_eq!(
        site.json(&format!("report {}", text(&live["run"])), 1),
        live
    );
    snapshot!(
        "listed",
        site.run("runs list").stdout + &site.run("runs show last").stdout
    );
}

#[test]
fn another_baseline_gives_another_verdict_and_says_so() {
    let site = Site::new();
    site.run("preflight a-n01").expect(0);
    site.write(
        "newer.yaml",
        "schema: 1\nsoftware: {driver: '>= 590'}\ncommands: {new: {run: 'true'}}\n",
    );
    let report = site.json("report last --baseline newer.yaml", 1);
    assert_eq!(
        all_problems(&report),
        [
            "a-n01 fail software.driver",
            "a-n01 unknown software.commands"
        ]
    );
    assert_eq!(report["rejudged"], true);
    assert_eq!(site.json("runs show last", 0)["verdict"], "pass");
}

#[test]
fn a_killed_run_keeps_what_it_had_and_passes_nothing_else() {
    let site = Site::new();
    let running =
        site.spawn("preflight a-n01 a-n02 --via ssh --timeout 5m --fault a-n02:nvidia-smi-hangs");
    let has_first_host = |run: fs::DirEntry| run.path().join("evidence/a-n01.ssh.json").exists();
    wait_until("one host", || {
        fs::read_dir(site.path(".bringup/sim/runs"))
            .is_ok_and(|runs| runs.flatten().any(has_first_host))
    });
    running.stop("KILL");
    snapshot!("killed", site.run("report last").expect(3).stdout);
}

#[test]
fn damaged_or_newer_files_are_named_and_never_pass() {
    let site = Site::new();
    let report = site.json("preflight a-ps1", 0);
    let file = format!("{}/evidence/a-ps1.bmc.json", run_folder(&report));
    let whole = site.read(&file);
    site.write(&file, &whole[..900])
        .run("report last")
        .expect(4)
        .expect_stderr("a-ps1.bmc.json");
    let newer = whole.replacen("\"schema\": 1", "\"schema\": 2", 1);
    site.write(&file, newer)
        .run("report last")
        .expect(4)
        .expect_stderr("upgrade bringup");
    site.run("report ../runs").expect(2);
}

#[test]
fn a_run_that_cannot_be_saved_is_our_own_trouble() {
    let site = Site::new();
    site.write("taken", "")
        .run("preflight a-ps1 --state taken")
        .expect(4)
        .expect_stderr("taken");
}

#[test]
fn acknowledged_entries_stop_warning_from_the_next_run() {
    let site = Site::new();
    let line = "preflight a-ps1 a-ps2 --fault shelves:old-log-entry";
    let before = site.json(line, 0);
    assert_eq!(
        site.run("acknowledge a-ps1").expect(0).stdout,
        "a-ps1: acknowledged 1 log entry\n"
    );
    assert_eq!(
        all_problems(&site.json(line, 0)),
        ["a-ps2 warn health.event_log"]
    );
    let again = site.json(&format!("report {}", text(&before["run"])), 0);
    assert_eq!(
        finding(&again, "a-ps1", "health.event_log")["status"],
        "warn"
    );
    site.run("acknowledge a-ps3").expect(2);
}

#[test]
fn a_run_whose_inventory_gives_a_device_power_is_read_back() {
    let site = Site::new();
    let inventory = "\
schema: 1
simulator: {}
defaults: {baseline: dgx-h100, facility: {device_power: 11 kW}}
racks:
  r1: {devices: [{name: n1, bmc: {address: 192.0.2.1}, ssh: {address: 198.51.100.1}}]}
";
    site.write("inventory.yaml", inventory);
    let live = site.json("preflight n1", 0);

    // Release 1 saved a bare number of watts, so this also shows that its runs open.
    let saved = site.read_json(&format!("{}/run.json", run_folder(&live)));
    assert_eq!(saved["devices"][0]["facility"]["device_power"], 11000.0);

    assert_eq!(site.json("report last", 0), live);
    site.run("export ansible").expect(0);
    site.run("drift n1").expect(0);
    assert_eq!(
        site.json("accept n1 --playbook smoke --yes", 0)["verdict"],
        "pass"
    );
}
