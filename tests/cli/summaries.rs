//! What `status` keeps between calls never changes its answer.

use std::fs;

use serde_json::Value;

use crate::support::{Site, items, run_folder};

const SUMMARIES: &str = ".bringup/sim/summaries";

/// Two racks of one DGX H100.
fn two_racks() -> Site {
    let inventory = "\
schema: 1
simulator: {}
defaults: {baseline: dgx-h100}
racks:
  r1: {devices: [{name: n1, serial: S1, bmc: {address: 192.0.2.1}, ssh: {address: 192.0.2.2}}]}
  r2: {devices: [{name: n2, serial: S2, bmc: {address: 192.0.2.3}, ssh: {address: 192.0.2.4}}]}
";
    let site = Site::new();
    site.write("inventory.yaml", inventory);
    site
}

fn devices(site: &Site) -> Value {
    site.run("status --format json").json()["devices"].take()
}

/// Asserts which devices are ready, and that starting from nothing gives the very same status.
#[track_caller]
fn assert_ready(site: &Site, expected: [bool; 2]) {
    let from_summaries = devices(site);
    let ready: Vec<_> = items(&from_summaries).map(|it| &it["ready"]).collect();
    assert_eq!(ready, expected.map(Value::from).each_ref());
    fs::remove_dir_all(site.path(SUMMARIES)).unwrap();
    assert_eq!(from_summaries, devices(site));
}

#[test]
fn status_follows_every_change_of_the_files_that_it_has_summarised() {
    let site = two_racks();
    let whole = run_folder(&site.json("preflight all --fault n1:bios-setting", 1));
    assert_ready(&site, [false, true]);

    // The waiver is applied to what was kept of the run.
    site.run("waive n1 bios.settings --reason Known --approver Lead --expires 1d")
        .expect(0);
    assert_ready(&site, [true, true]);

    let drift = run_folder(&site.json("drift n2 --fault n2:port-down", 1));
    assert_ready(&site, [true, false]);
    fs::rename(site.path(&drift), site.path("away")).unwrap();
    assert_ready(&site, [true, true]);

    // The edit leaves the file as long as it was.
    site.edit(
        &format!("{whole}/evidence/n2.bmc.json"),
        "24.09.17",
        "24.09.16",
    );
    assert_ready(&site, [true, false]);

    for entry in site.path(SUMMARIES).read_dir().unwrap() {
        let path = entry.unwrap().path();
        if let Ok(summary) = fs::read_to_string(&path) {
            let flattering = summary.replace("\"is_ready\":false", "\"is_ready\":true");
            fs::write(path, flattering).unwrap();
        }
    }
    assert_ready(&site, [true, false]);

    site.edit("inventory.yaml", "serial: S1", "serial: S9");
    assert_ready(&site, [false, false]);

    // No summary can be written where a file is in the way.
    let expected = devices(&site);
    fs::remove_dir_all(site.path(SUMMARIES)).unwrap();
    site.write(SUMMARIES, "");
    assert_eq!(devices(&site), expected);
    assert_eq!(site.run("status").stderr, "");
}

#[test]
fn a_summary_ends_with_the_waiver_that_it_rests_on() {
    let site = two_racks();
    site.run("preflight n1 --fault n1:bios-setting").expect(1);
    site.run("waive n1 bios.settings --reason Known --approver Lead --expires 3s")
        .expect(0);
    devices(&site);
    crate::support::wait_until("the waiver to expire", || {
        devices(&site)[0]["ready"] == false
    });
}

#[test]
fn two_ways_of_naming_the_site_keep_a_summary_each() {
    let site = two_racks();
    site.run("preflight n1").expect(0);
    let standings = || {
        let paths = site.path(SUMMARIES).read_dir().unwrap().flatten();
        let of_site = paths.filter(|it| it.file_name().to_string_lossy().starts_with("site-"));
        of_site.count()
    };
    site.run("status").expect(0);
    let full_path = site.path("inventory.yaml");
    site.run(&format!("status -i {}", full_path.display()))
        .expect(0);
    assert_eq!(standings(), 2);
}
