//! Detaching, attaching, aborting, resuming and repeating.

use crate::accept::site;
use crate::support::{Site, all_problems, finding, run_folder, text, wait_until};

const STAGES: &str = "\
schema: 1
stages:
  - {name: dcgm, test: dcgm}
  - {name: soak, test: thermal-soak, duration: 20m}
";

/// The DGX site, with [`STAGES`] as its playbook.
fn short() -> Site {
    let site = site("dgx-h100");
    site.write("playbooks/pilot.yaml", STAGES);
    site
}

/// How many attempts at a stage a run has saved.
fn attempts(site: &Site, run: &serde_json::Value, stage: &str) -> usize {
    let folder = site.path(&format!("{}/stages/{stage}", run_folder(run)));
    let entries = folder.read_dir().unwrap().flatten();
    entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("attempt-"))
        .count()
}

#[test]
fn a_soak_is_not_started_unasked() {
    let site = short();
    site.run("accept rack-a")
        .expect(2)
        .expect_stderr("about 40 kW on rack-a; the site's limit is <= 45 kW");
    assert_eq!(site.json("runs list", 0)["runs"].to_string(), "[]");
}

#[test]
fn a_detached_run_can_be_attached_to() {
    let site = short();
    let detached = site.json(
        "accept a-n01 a-n02 --yes --detach --fault a-n02:miscomputes",
        0,
    );
    assert_eq!(detached["simulated"], true);
    let run = text(&detached["run"]);
    let attached = site
        .run(&format!("runs attach {run} --format json"))
        .expect(1);
    assert!(attached.stderr.contains("[2/2] soak"));
    assert_eq!(all_problems(&attached.json()), ["a-n02 fail soak.work"]);
    site.run("runs resume last").expect(1);
    assert_eq!(attempts(&site, &detached, "soak"), 2);
}

#[test]
fn an_aborted_run_frees_its_node_and_resumes_without_repeating_a_stage() {
    let site = short();
    let _simulator = site.serve("a-n01 --latency 100ms");
    let running = site.spawn("-i served.yaml accept all --yes");
    wait_until("the soak", || site.state().contains("temp_tlimit="));
    assert_eq!(
        all_problems(&site.json("-i served.yaml accept all --yes --state other", 1)),
        ["a-n01 fail reach.free"]
    );
    site.run("runs resume last").expect(2);
    let aborted = site.json("runs abort last", 0);
    assert_eq!(aborted["released"], true);
    assert_eq!(aborted["simulated"], true);
    running.wait().expect(130);
    site.run("-i served.yaml accept all --playbook smoke --state other")
        .expect(0);

    let report = site.json("runs resume last", 0);
    assert!(
        text(&finding(&report, "a-n01", "soak.duration")["observed"])
            .starts_with("20 min in 2 parts")
    );
    assert_eq!(attempts(&site, &report, "dcgm"), 1);
    assert_eq!(attempts(&site, &report, "soak"), 2);
}

#[test]
fn a_rerun_repeats_only_what_failed_and_keeps_the_failure_in_sight() {
    let site = short();
    site.run(
        "accept a-n01 a-n02 a-n03 --yes --fault a-n02:dcgm-memory --fault a-n03:late-throttle",
    )
    .expect(1);
    let report = site.json("runs rerun last --yes", 0);
    assert_eq!(
        all_problems(&report),
        ["a-n02 warn dcgm.diag", "a-n03 warn soak.temperature"]
    );
    // Two diagnostics and one soak were carried over.
    assert_eq!(site.state().matches("\"from_run\": \"").count(), 3);
    assert_eq!(attempts(&site, &report, "dcgm"), 3);
    assert_eq!(attempts(&site, &report, "soak"), 3);
}
