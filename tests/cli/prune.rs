//! `runs prune`: what goes, what stays and why, and that no verdict changes.

use serde_json::Value;

use crate::snapshot;
use crate::support::{Site, column, items, text};

const PRUNE: &str = "runs prune --older-than 0s";

/// An inventory of one DGX H100 with this name.
fn inventory_of(node: &str) -> String {
    format!(
        "\
schema: 1
simulator: {{}}
defaults: {{baseline: dgx-h100}}
racks:
  rack-{node}:
    devices:
      - {{name: {node}, serial: S-{node}, bmc: {{address: 192.0.2.1}}, ssh: {{address: 192.0.2.2}}}}
"
    )
}

fn one_node() -> Site {
    let site = Site::new();
    site.write("inventory.yaml", inventory_of("n1"));
    site
}

/// Makes a run, and returns its id.
fn run(site: &Site, line: &str, code: i32) -> String {
    text(&site.json(line, code)["run"]).into()
}

fn reasons<'a>(plan: &'a Value, id: &str) -> Vec<&'a str> {
    let kept = items(&plan["kept"]).find(|run| run["run"] == id);
    column(&kept.unwrap()["reasons"], "reason")
}

fn saved_runs(site: &Site) -> usize {
    site.path(".bringup/sim/runs").read_dir().unwrap().count()
}

#[test]
fn superseded_runs_go_and_each_of_the_others_says_why_it_stays() {
    let site = one_node();
    let failed = run(&site, "preflight n1 --fault n1:bios-setting", 1);
    let tagged = run(&site, "preflight n1", 0);
    site.run("runs tag last good").expect(0);
    let daily = "drift n1 --since good";
    let mended = run(&site, &format!("{daily} --fault n1:port-down"), 1);
    let latest = run(&site, "preflight n1", 0);
    let quiet = run(&site, daily, 0);
    let last = run(&site, daily, 0);

    let plan = site.run(&format!("{PRUNE} --dry-run")).expect(0).stdout;
    let varying = regex::Regex::new(r"[\d.]+ [KM]iB|\S+ \S+ UTC").unwrap();
    snapshot!("plan", varying.replace_all(&plan, "..."));
    site.run(PRUNE).expect(2).expect_stderr("--yes");
    site.run("runs prune --older-than 3m --yes").expect(2);
    assert_eq!(
        site.json("runs prune --older-than 1d --yes", 0)["recent"],
        6
    );
    assert_eq!(saved_runs(&site), 6);

    // An earlier prune died while it deleted files, and someone is reading an old run.
    site.write(".bringup/sim/runs/.pruned-1/run.json", "{}");
    let reader = std::fs::File::open(site.path(&format!(".bringup/sim/runs/{quiet}"))).unwrap();
    reader.lock_shared().unwrap();
    let done = site.json(&format!("{PRUNE} --yes"), 0);
    assert_eq!(column(&done["removed"], "run"), [&failed, &mended]);
    assert_eq!(reasons(&done, &quiet), ["in_use"]);
    assert!(reasons(&done, &tagged).contains(&"tag"));
    assert!(reasons(&done, &latest).contains(&"readiness"));
    assert!(reasons(&done, &last).contains(&"drift_reference"));
    assert_eq!(saved_runs(&site), 4);
    assert_eq!(site.json("export slurm", 0)["devices"][0]["ready"], true);
}

#[test]
fn a_failure_stays_for_another_inventory_and_for_the_end_of_its_waiver() {
    let site = one_node();
    site.write("other.yaml", inventory_of("m1"));
    let other = "-i other.yaml";
    run(&site, &format!("{other} preflight m1"), 0);
    let lost = run(&site, &format!("{other} drift m1 --fault m1:port-down"), 1);
    run(&site, &format!("{other} drift m1 --fault m1:port-down"), 0);

    // The second failure is waived by the waiver of the first, and so no waiver names its run.
    let failing = "preflight n1 --fault n1:bios-setting";
    let granted = run(&site, failing, 1);
    site.run("waive n1 bios.settings --reason Known --approver Lead --expires 1d")
        .expect(0);
    let waived = run(&site, failing, 0);
    run(&site, "preflight n1 --only software", 0);

    let done = site.json(&format!("{PRUNE} --yes"), 0);
    assert!(reasons(&done, &lost).contains(&"readiness"));
    assert!(reasons(&done, &granted).contains(&"waiver"));
    assert!(reasons(&done, &waived).contains(&"readiness"));
    let export = site.json(&format!("{other} export slurm"), 0);
    assert_eq!(export["devices"][0]["ready"], false);
}

#[test]
fn a_machine_that_was_once_accepted_stays_guarded() {
    let site = one_node();
    site.write(
        "p.yaml",
        "schema: 1\nstages: [{name: diag, test: dcgm, level: 1}]\n",
    );
    let accept = "accept n1 --playbook p.yaml --yes";
    let superseded = run(&site, accept, 0);
    let passed = run(&site, accept, 0);
    let faulty = "--fault n1:dcgm-memory";
    let failed = run(&site, &format!("{accept} {faulty}"), 1);

    let plan = site.json(&format!("{PRUNE} --dry-run"), 0);
    assert_eq!(column(&plan["removed"], "run"), [&superseded]);
    assert!(reasons(&plan, &passed).contains(&"accepted"));
    assert!(reasons(&plan, &failed).contains(&"readiness"));
}
