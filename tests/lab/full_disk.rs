//! A state folder on a real file system that fills up, a few pages later each time.

use crate::support::{Daemon, Site, items, text, wait_until};
use crate::unshared_shell;

const DISK_BYTES: usize = 8 << 20;
const PAGE_BYTES: u64 = 4096;
/// Commands that each save something.
const SAVING_COMMANDS: [&str; 4] = [
    "preflight all",
    "drift all",
    "note a-ps1 firmware.bmc --owner lab",
    "bmc locator on all --yes",
];

/// Mounts a small file system in a new mount namespace.
///
/// Returns the process that holds the namespace, and a path to the mount through that process.
fn small_disk(site: &Site) -> (Daemon, String) {
    let script = format!(
        "mkdir small
        mount -t tmpfs -o size={DISK_BYTES} small small
        touch mounted
        exec sleep infinity"
    );
    let holder = Daemon::start(&mut unshared_shell(site, &["--mount"], &script));
    wait_until("the mount", || site.path("mounted").exists());
    let path = format!("/proc/{}/root{}", holder.id(), site.path("small").display());
    (holder, path)
}

/// Grows the file `filler` until its disk has only this many pages free.
fn fill(filler: &str, free_pages: u64) {
    std::fs::write(filler, vec![0; DISK_BYTES]).unwrap_err();
    let file = std::fs::File::options().write(true).open(filler).unwrap();
    let full_length = file.metadata().unwrap().len();
    file.set_len(full_length - free_pages * PAGE_BYTES).unwrap();
}

#[test]
#[ignore = "needs the lab"]
fn a_full_disk_is_our_own_trouble_and_spoils_nothing() {
    let site = Site::new();
    let _simulator = site.serve("a-ps1 --fault a-ps1:old-bmc");
    let (_holder, disk) = small_disk(&site);
    let run = |line: &str| site.run(&format!("-i served.yaml --state {disk}/state {line}"));
    let first = run("preflight all --format json").expect(1).json();

    let filler = format!("{disk}/filler");
    let mut refusals = 0;
    for free_pages in (0..24).step_by(3) {
        for line in SAVING_COMMANDS {
            fill(&filler, free_pages);
            let ran = run(line);
            let said = format!("{line}: {}{}", ran.stdout, ran.stderr);
            assert!([0, 1, 4].contains(&ran.code), "{said}");
            let is_refused = ran.code == 4;
            assert_eq!(is_refused, ran.stderr.contains("No space left"), "{said}");
            if is_refused {
                refusals += 1;
            }
            if free_pages == 0 {
                assert!(is_refused, "{said}");
                assert_eq!(site.writes(), serde_json::json!({}), "{line}");
            }
        }
    }
    assert!((5..30).contains(&refusals), "{refusals}");

    // With space again, everything that was saved opens, and no cut-off run passes.
    std::fs::remove_file(filler).unwrap();
    let listed = run("runs list --format json").expect(0);
    assert_eq!(listed.stderr, "");
    for saved in items(&listed.json()["runs"]) {
        if saved["command"] == "preflight" {
            let judged = run(&format!("report {}", text(&saved["run"])));
            assert!([1, 3].contains(&judged.code), "{}", judged.stderr);
        }
    }
    let first_again = run(&format!("report {} --format json", text(&first["run"])));
    assert_eq!(first_again.json()["verdict"], "fail");
    run("preflight all").expect(1);
    run("journal").expect(0);
}
