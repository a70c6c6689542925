//! The state folder when bringup is killed, and when several work on it at once.

use std::path::Path;

use serde_json::Value;

use crate::support::{Site, finding, items, text};

const PREFLIGHT: &str = "-i served.yaml preflight all";

/// How many files there are under a folder. Files may come and go while they are counted.
fn count_files(folder: &Path) -> usize {
    let Ok(entries) = std::fs::read_dir(folder) else {
        return 0;
    };
    let mut count = 0;
    for entry in entries.flatten() {
        let path = entry.path();
        count += if path.is_dir() { count_files(&path) } else { 1 };
    }
    count
}

/// The saved runs, newest first. Every one must open without a complaint.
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
            let before = count_files(&state);
            let mut running = site.spawn(line);
            while count_files(&state) < before + written && !running.has_ended() {}
            // Dropping the process kills it.
            drop(running);
        }
    }
    let all = runs(&site);
    assert!(all.iter().any(|run| run["finished"].is_null()));
    for run in all {
        let id = text(&run["run"]);
        let folder = site.path(text(&run["folder"]));
        let judged = site.run(&format!("report {id}"));
        // A drift run's evidence is compressed.
        let is_whole = ["a-ps1", "a-ps2"].iter().all(|name| {
            let path = folder.join(format!("evidence/{name}.bmc.json"));
            path.exists() || path.with_extension("json.gz").exists()
        });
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
    // All of these runs meet the certificates for the first time.
    let readers: Vec<_> = (0..6).map(|_| site.spawn(PREFLIGHT)).collect();
    for reader in readers {
        reader.wait().expect(1);
    }

    let mut writers = Vec::new();
    for number in 0..4 {
        writers.push(site.spawn(&format!("note a-ps1 firmware.bmc --action step-{number}")));
        writers.push(site.spawn(&format!("runs tag last tag-{number}")));
    }
    for writer in writers {
        writer.wait().expect(0);
    }

    let all = runs(&site);
    let verdicts: Vec<&str> = all.iter().map(|run| text(&run["verdict"])).collect();
    assert_eq!(verdicts, ["fail"; 6]);
    assert_eq!(items(&all[0]["tags"]).count(), 4);
    let report = site.json("report last", 1);
    let actions = &finding(&report, "a-ps1", "firmware.bmc")["actions"];
    assert_eq!(items(actions).count(), 4);
    let trusted = site.json("-i served.yaml trust list", 0);
    assert_eq!(items(&trusted["keys"]).count(), 2);
}
