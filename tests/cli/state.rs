//! The state folder when bringup is killed, and when several work on it at once.

use std::path::Path;

use serde_json::Value;

use crate::support::{Site, items, text};

const PREFLIGHT: &str = "-i served.yaml preflight all";

fn files(folder: &Path) -> usize {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten();
    entries
        .map(|entry| {
            if entry.path().is_dir() {
                files(&entry.path())
            } else {
                1
            }
        })
        .sum()
}

/// Every run opens without a complaint.
fn runs(site: &Site) -> Vec<Value> {
    let listed = site.run("runs list --format json").expect(0);
    assert_eq!(listed.stderr, "");
    items(&listed.json()["runs"]).cloned().collect()
}

#[test]
fn a_kill_after_any_file_loses_no_finished_run_and_spoils_no_later_one() {
    let site = Site::new();
    let _simulator = site.serve("a-ps1 a-ps2");
    let first = site.json(PREFLIGHT, 0);
    let state = site.path(".bringup");
    for line in [PREFLIGHT, "-i served.yaml drift all"] {
        // Half-written files count too, so the kill often falls inside a write.
        for written in 1..=7 {
            let (before, mut running) = (files(&state), site.spawn(line));
            while files(&state) < before + written && !running.has_ended() {}
        }
    }
    let all = runs(&site);
    assert!(all.iter().any(|run| run["finished"].is_null()));
    for run in all {
        let (id, folder) = (text(&run["run"]), site.path(text(&run["folder"])));
        let judged = site.run(&format!("report {id}"));
        let is_whole = ["a-ps1", "a-ps2"]
            .iter()
            .all(|name| folder.join(format!("evidence/{name}.bmc.json")).exists());
        assert!(
            judged.code == 3 || (judged.code == 0 && is_whole),
            "{id}: {}{}",
            judged.stdout,
            judged.stderr
        );
    }
    assert_eq!(
        site.json(&format!("report {}", text(&first["run"])), 0),
        first
    );
    site.run(PREFLIGHT).expect(0);
    site.run("-i served.yaml drift all").expect(0);
}

#[test]
fn several_at_once_each_keep_their_run_and_their_remarks() {
    let site = Site::new();
    let _simulator = site.serve("a-ps1 a-ps2 --fault a-ps1:old-bmc");
    // All of them meet the certificates for the first time.
    let readers: Vec<_> = (0..6).map(|_| site.spawn(PREFLIGHT)).collect();
    readers
        .into_iter()
        .for_each(|reader| _ = reader.wait().expect(1));
    let lines = (0..4).flat_map(|n| {
        [
            format!("note a-ps1 firmware.bmc --action step-{n}"),
            format!("runs tag last tag-{n}"),
        ]
    });
    let writers: Vec<_> = lines.map(|line| site.spawn(&line)).collect();
    writers
        .into_iter()
        .for_each(|writer| _ = writer.wait().expect(0));

    let all = runs(&site);
    assert_eq!(
        all.iter()
            .map(|run| text(&run["verdict"]))
            .collect::<Vec<_>>(),
        ["fail"; 6]
    );
    assert_eq!(items(&all[0]["tags"]).count(), 4);
    let report = site.json("report last", 1);
    assert_eq!(
        items(&crate::support::finding(&report, "a-ps1", "firmware.bmc")["actions"]).count(),
        4
    );
    assert_eq!(
        items(&site.json("-i served.yaml trust list", 0)["keys"]).count(),
        2
    );
}
