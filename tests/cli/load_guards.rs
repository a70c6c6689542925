//! The guards round every load. Nodes in use are tested here, leaks in `leaks.rs`, CDUs in
//! `cooling.rs`, and the errors that a stage leaves behind in `errors.rs`.

mod cooling;
mod errors;
mod leaks;

use serde_json::Value;

use crate::accept::{PILOT, site};
use crate::support::{
    Site, all_problems, assert_contains, fields, finding, items, named, run_folder, text,
};

const PREFLIGHT: &str = "{name: look, test: preflight}";
const DCGM: &str = "{name: diag, test: dcgm}";
const NCCL: &str = "{name: alone, test: nccl, limits: {busbw: '>= 1 GB/s'}}";
const NCCL_ALL: &str = "{name: all, test: nccl, scope: all, limits: {busbw: '>= 1 GB/s'}}";
const STORAGE: &str = "{name: disk, test: storage-read, path: /raid, limits: {read: '>= 1 GB/s'}}";

/// A site whose default playbook has these stages, and no preflight unless they do.
fn site_with(inventory: &str, stages: &[&str]) -> Site {
    let site = site(inventory);
    site.write(
        PILOT,
        format!("schema: 1\nstages: [{}]\n", stages.join(", ")),
    );
    site
}

/// The stage and the status of each of a device's findings of one check.
fn results(report: &Value, device: &str, check: &str) -> Vec<String> {
    items(&named(&report["devices"], device)["findings"])
        .filter(|finding| finding["check"] == check)
        .map(|finding| fields(finding, &["stage", "status"]))
        .collect()
}

/// The saved attempts of a stage.
fn attempts(site: &Site, report: &Value, stage: &str) -> Vec<Value> {
    let folder = format!("{}/stages/{stage}", run_folder(report));
    let paths = (1..).map(|number| format!("{folder}/attempt-{number}.json"));
    let saved = paths.take_while(|path| site.path(path).exists());
    saved.map(|path| site.read_json(&path)).collect()
}

/// The first node of each of a stage's attempts.
fn loaded(site: &Site, report: &Value, stage: &str) -> Vec<String> {
    let attempts = attempts(site, report, stage);
    let nodes = attempts.iter().map(|attempt| &attempt["trial"]["nodes"][0]);
    nodes.map(|node| text(node).to_owned()).collect()
}

/// Makes every simulated host give `reply` to commands that hold `fragment`, while `condition`
/// holds.
fn reply_while(site: &Site, condition: &str, fragment: &str, reply: &str) {
    let path = "bmc-mocks/hosts/linux.txt.tera";
    let own = format!("{{% if {condition} %}}\n$ {fragment}\n{reply}\n{{% endif %}}\n");
    site.write(path, own + &site.read(path));
}

/// Makes a finished run look as if it had been stopped just before `stage`.
fn stop_before(site: &Site, report: &Value, stage: &str, edit: impl Fn(&mut Value)) {
    let folder = run_folder(report);
    std::fs::remove_dir_all(site.path(&format!("{folder}/stages/{stage}"))).unwrap();
    mark_unfinished(site, report, edit);
}

/// Makes a finished run one that can be resumed, and edits its `run.json`.
fn mark_unfinished(site: &Site, report: &Value, edit: impl Fn(&mut Value)) {
    let path = format!("{}/run.json", run_folder(report));
    let mut run = site.read_json(&path);
    run["finished"] = Value::Null;
    edit(&mut run);
    site.write(&path, run.to_string());
}

#[test]
fn a_node_that_is_not_seen_to_be_free_gets_no_load() {
    let site = site_with("dgx-h100", &[STORAGE]);
    reply_while(
        &site,
        "name == 'a-n03'",
        "nvidia-smi -q -x",
        "Segmentation fault",
    );
    let report = site.json(
        "accept rack-a --fault a-n01:slurm-job --fault a-n02:sinfo-fails",
        1,
    );
    let problems = [
        "a-n01 fail reach.free",
        "a-n02 unknown reach.free",
        "a-n03 unknown reach.free",
    ];
    assert_eq!(all_problems(&report), problems);
    let why = text(&finding(&report, "a-n02", "reach.free")["message"]);
    assert_contains(why, "Unable to contact slurm controller");
    assert_eq!(loaded(&site, &report, "disk"), ["a-n04"]);
}

#[test]
fn a_node_that_cannot_be_asked_between_stages_is_left_out_and_the_others_go_on() {
    let site = site_with("dgx-h100", &[DCGM, NCCL]);
    reply_while(
        &site,
        "name == 'a-n01' and host.was_loaded",
        "sinfo",
        "sinfo=124",
    );
    let report = site.json("accept a-n01 a-n02", 3);
    assert_eq!(all_problems(&report), ["a-n01 unknown reach.free"]);
    assert_eq!(
        results(&report, "a-n01", "reach.free"),
        ["ready pass", "alone unknown"]
    );
    assert_eq!(loaded(&site, &report, "alone"), ["a-n02"]);
    assert_eq!(site.json("report last", 3)["devices"], report["devices"]);
}

#[test]
fn a_slurm_job_that_starts_between_stages_stops_the_run() {
    let site = site_with("dgx-h100", &[DCGM, NCCL]);
    site.run("accept a-n01 --fault a-n01:slurm-job-arrives")
        .expect(130)
        .expect_stderr("Slurm has a job on a-n01");
    let report = site.json("report last", 3);
    assert_eq!(
        results(&report, "a-n01", "reach.free"),
        ["ready pass", "alone unknown"]
    );
    assert!(loaded(&site, &report, "alone").is_empty());

    stop_before(&site, &report, "alone", |run| {
        run["acceptance"]["simulator"][0] = "a-n01:slurm-job".into();
    });
    site.run("runs resume last")
        .expect(1)
        .expect_stderr("Refused. Slurm has a job on a-n01");
}

#[test]
fn a_slurm_job_that_starts_between_the_rounds_of_a_stage_stops_the_run() {
    let rdma = "{name: rails, test: rdma, limits: {bandwidth: '>= 1 Gb/s', latency: '<= 9 us'}}";
    let site = site_with("dgx-h100", &[rdma]);
    site.run("accept a-n01 a-n02 --fault a-n02:slurm-job-arrives")
        .expect(130)
        .expect_stderr("Slurm has a job on a-n02");
    let report = site.json("report last", 3);
    assert_eq!(attempts(&site, &report, "rails").len(), 1);
    assert_eq!(
        results(&report, "a-n02", "reach.free"),
        ["ready pass", "rails unknown"]
    );
}

#[test]
fn the_plan_warns_when_only_part_of_a_rack_is_targeted() {
    let site = Site::new();
    let warning = "only 4 of the 18 nodes of rack-a";
    let plan = |arguments: &str| {
        site.run(&format!("accept {arguments} --dry-run"))
            .expect(0)
            .stdout
    };
    assert_contains(&plan("a-n[01-04] rack-b"), warning);
    assert!(!plan("a-n[01-04] rack-b").contains("nodes of rack-b"));
    assert!(!plan("a-n[01-04] --playbook smoke").contains(warning));
}

#[test]
fn a_tray_that_is_not_recognised_does_not_skip_the_stage_for_its_kind() {
    let stage = "{name: own, test: dcgm, skip: true, platforms: {gb200-nvl72: {skip: false}}}";
    let site = site_with("gb200", &[stage]);
    let folder = run_folder(&site.json("accept a-n01", 0));
    site.edit(&format!("{folder}/run.json"), "platform: gb200-nvl72", "");
    site.edit(
        &format!("{folder}/stages/ready/evidence/a-n01.ssh.json"),
        "GB200",
        "XY900",
    );
    let report = site.json("report last", 3);
    assert_eq!(results(&report, "a-n01", "dcgm.diag"), ["own unknown"]);
}
