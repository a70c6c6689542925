//! The plan of a rerun, and rerunning in a site's folder that has been moved or copied.

use std::fs;
use std::process::Command;

use serde_json::json;

use crate::repairs::three_trays;
use crate::support::{Ran, Site, items, named, text};

const ONE_STAGE: &str = "schema: 1\nstages: [{name: dcgm, test: dcgm}]\n";

#[test]
fn the_plan_has_only_what_is_left_to_do() {
    let site = three_trays();
    let playbook = "\
schema: 1
stages:
  - {name: dcgm, test: dcgm}
  - {name: reboot, test: reboot, cycles: 1, limits: {ready: '<= 10m'}}
  - {name: soak, test: thermal-soak, duration: 5m}
";
    site.write("p.yaml", playbook);
    let accept = "accept 'n[1-2]' --playbook p.yaml --yes";
    let whole = site.json(&format!("{accept} --dry-run"), 0);
    let first = site.json(&format!("{accept} --fault n2:late-throttle"), 1);
    let writes = site.writes();

    let plan = site.json("runs rerun last --dry-run", 0);
    assert_eq!(items(&site.json("runs list", 0)["runs"]).count(), 1);
    assert_eq!(plan["repeats"], first["run"]);
    assert_eq!(named(&plan["stages"], "dcgm")["kept"], json!(["n1", "n2"]));
    let soak = named(&plan["stages"], "soak");
    assert_eq!(soak["groups"][0]["nodes"], "n2");
    assert_eq!(plan["seconds"], soak["seconds"]);
    assert_eq!(plan["rebooted"], json!([]));
    let watts = |plan: &serde_json::Value| plan["loads"][0]["watts"].as_f64().unwrap();
    assert_eq!(watts(&plan) * 2.0, watts(&whole));

    let shown = site.run("runs rerun last --yes").expect(0).stderr;
    assert!(
        shown.contains("kept    n1") && !shown.contains("off and on"),
        "{shown}"
    );
    assert_eq!(site.writes(), writes);
    // With nothing left to soak, there is nothing to ask.
    site.run("runs rerun last").expect(0);
}

/// Runs bringup in a folder of the site.
fn run_in(site: &Site, folder: &str, line: &str) -> Ran {
    Ran::of(site.command(line).current_dir(site.path(folder)))
}

/// The inventory with which the last run of a folder's state was made.
fn inventory_of_last_run(site: &Site, folder: &str) -> String {
    let shown = site.json(&format!("runs show last --state {folder}/.bringup"), 0);
    let run = site.read_json(&format!("{}/run.json", text(&shown["folder"])));
    text(&run["acceptance"]["inventory"]).to_owned()
}

#[test]
fn a_copy_of_a_site_uses_its_own_inventory() {
    let site = three_trays();
    site.write("first/racks/site.yaml", site.read("inventory.yaml"));
    fs::remove_file(site.path("inventory.yaml")).unwrap();
    site.write("first/p.yaml", ONE_STAGE);
    let inventory = site.path("first/racks/site.yaml");
    let accept = format!("accept n1 --playbook p.yaml -i {}", inventory.display());
    run_in(&site, "first", &accept).expect(0);
    for copy in ["copy", "bare"] {
        let mut cp = Command::new("cp");
        Ran::of(cp.arg("-a").args([site.path("first"), site.path(copy)])).expect(0);
    }

    run_in(&site, "copy", "runs rerun last").expect(0);
    assert!(inventory_of_last_run(&site, "copy").ends_with("copy/racks/site.yaml"));

    fs::remove_file(site.path("bare/racks/site.yaml")).unwrap();
    run_in(&site, "bare", "runs rerun last")
        .expect(2)
        .expect_stderr("copied from");

    fs::rename(site.path("first"), site.path("moved")).unwrap();
    site.run("runs rerun last --state moved/.bringup").expect(0);
    assert!(inventory_of_last_run(&site, "moved").ends_with("moved/racks/site.yaml"));
}

#[test]
fn the_inventory_of_another_site_is_not_taken_for_a_moved_one() {
    let site = three_trays();
    site.write("p.yaml", ONE_STAGE);
    let _simulator = site.serve("n1");
    site.run("accept n1 --playbook p.yaml -i served.yaml")
        .expect(0);
    fs::remove_file(site.path("served.yaml")).unwrap();
    site.write("other/served.yaml", site.read("inventory.yaml"));
    run_in(
        &site,
        "other",
        "runs rerun last --dry-run --state ../.bringup",
    )
    .expect(2)
    .expect_stderr("name the inventory with -i");
}

#[test]
fn nodes_that_have_traded_racks_keep_no_result() {
    let site = Site::new();
    let list = |racks: [(&str, u8); 2]| {
        let mut inventory =
            "schema: 1\nsimulator: {}\ndefaults: {baseline: dgx-h100}\nracks:\n".to_owned();
        for (rack, n) in racks {
            let access = format!("bmc: {{address: 192.0.2.{n}}}, ssh: {{address: 198.51.100.{n}}}");
            inventory +=
                &format!("  {rack}:\n    devices: [{{name: n{n}, serial: S{n}, {access}}}]\n");
        }
        site.write("inventory.yaml", inventory);
    };
    site.write("p.yaml", ONE_STAGE);
    list([("r1", 1), ("r2", 2)]);
    site.run("accept all --playbook p.yaml").expect(0);

    list([("r2", 2), ("r1", 1)]);
    site.run("runs rerun last --dry-run").expect(0);
    list([("r1", 2), ("r2", 1)]);
    site.run("runs rerun last --dry-run")
        .expect(2)
        .expect_stderr("start afresh");
}

/// The site was unpacked far from where release 1 made it.
#[test]
fn a_run_of_release_1_finds_its_inventory_after_a_move() {
    let plan = crate::released::schema_1().json("runs rerun pilot --dry-run", 0);
    assert!(
        items(&plan["stages"]).any(|stage| stage["kept"].is_array()),
        "{plan}"
    );
}
