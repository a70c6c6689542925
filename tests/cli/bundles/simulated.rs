//! Collecting from the simulator, from the plan to the archive.

use std::fs::File;

use serde_json::json;

use crate::snapshot;
use crate::support::{Bundle, Site, assert_contains, column, file_mode, text};

const JOURNAL: &str = ".bringup/sim/journal/a-n01.jsonl";

#[test]
fn a_dump_is_planned_asked_for_journalled_and_packed() {
    let site = Site::new();
    site.run("preflight a-n01").expect(0);
    let readiness = || site.run("export prometheus a-n01").stdout;
    let before = readiness();

    let plan = site.run("bundle a-n01 --collect --dry-run").expect(0);
    site.run("bundle a-n01 --collect -o asked.tgz")
        .expect(2)
        .expect_stderr("add --yes");
    site.write("taken.tgz", "");
    site.run("bundle a-n01 --collect --yes -o taken.tgz")
        .expect(2)
        .expect_stderr("exists");
    assert!(!site.path("asked.tgz").exists());
    assert_eq!(site.read(JOURNAL), "");

    let lock = File::open(site.path(JOURNAL)).unwrap();
    lock.lock().unwrap();
    let locked = site.json("bundle a-n01 --collect --yes -o locked.tgz", 1);
    assert_eq!(column(&locked["collected"], "status"), ["done", "refused"]);
    let bundle = Bundle::open(&site, "locked.tgz");
    assert_eq!(bundle.collected(), ["nvidia-bug-report.log"]);
    assert_contains(&bundle.text("README.md"), "MISSING: the BMC");
    drop(lock);

    let result = site
        .run("bundle a-n01 --collect --yes -o all.tgz")
        .expect(0);
    assert_eq!(file_mode(&site.path("all.tgz")), 0o600);
    let bundle = Bundle::open(&site, "all.tgz");
    assert_contains(&bundle.text("collected/bmc-dump.bin"), "dump 1 of the bmc");
    assert_contains(&bundle.text("collected/nvidia-bug-report.log"), "a-n01");
    let journal = site.run("journal a-n01").expect(0).stdout;
    assert_eq!(journal.matches("began bundle --bmc-dump").count(), 2);
    let is_ready = |metrics: &str| {
        let lines = metrics.lines().filter(|line| line.contains("a-n01"));
        lines.map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(is_ready(&readiness()), is_ready(&before));
    assert!(!is_ready(&before).is_empty());

    let readme = bundle.text("README.md");
    let (_, collected) = readme.split_once("UTC\n\n**Dumps").unwrap();
    let shown = format!("{}\n{}\n**Dumps{collected}", plan.stdout, result.stdout);
    snapshot!("collect", shown);
}

#[test]
fn only_what_is_asked_for_by_name_must_be_there() {
    let site = Site::new();
    site.run("preflight a-ps1").expect(0);
    let both = site.json("bundle a-ps1 --collect --yes -o both.tgz", 0);
    assert_eq!(both["collected"], json!([]));
    assert_contains(text(&both["not_offered"][1]), "offers none");
    let named = site.json("bundle a-ps1 --bmc-dump --bug-report -y -o named.tgz", 1);
    assert_eq!(column(&named["collected"], "status"), ["refused"; 2]);
}

#[test]
fn nothing_is_collected_from_the_machine_that_took_the_runs_place() {
    let site = Site::new();
    site.run("preflight a-n01").expect(0);
    let line = "bundle a-n01 --collect --yes --fault a-n01:wrong-serial -o old.tgz";
    let result = site.json(line, 1);
    assert_eq!(column(&result["collected"], "status"), ["refused"; 2]);
    for message in column(&result["collected"], "message") {
        assert_contains(message, "the run saw the machine with the serial SIMA-N01");
    }
    assert_eq!(site.read(JOURNAL), "");
    assert!(Bundle::open(&site, "old.tgz").collected().is_empty());
}
