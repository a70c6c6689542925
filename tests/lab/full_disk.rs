//! A state folder on a real file system that fills up, a page later each time.

use std::process::Command;

use crate::support::{Daemon, Site, items, text, wait_until};

#[test]
#[ignore = "needs the lab"]
fn a_full_disk_is_our_own_trouble_and_spoils_nothing() {
    let site = Site::new();
    let _simulator = site.serve("a-ps1 --fault a-ps1:old-bmc");
    // The small file system is in a mount namespace, which this process holds and we reach through.
    let script =
        "mkdir small; mount -t tmpfs -o size=8m small small; touch mounted; exec sleep infinity";
    let holder = Daemon::start(
        Command::new("unshare")
            .args(["-m", "sh", "-ec", script])
            .current_dir(site.path("")),
    );
    wait_until("the mount", || site.path("mounted").exists());
    let small = format!("/proc/{}/root{}", holder.id(), site.path("small").display());
    let run = |line: &str| site.run(&format!("-i served.yaml --state {small}/state {line}"));
    let first = run("preflight all --format json").expect(1).json();

    let (filler, mut refusals) = (format!("{small}/filler"), 0);
    for pages in (0..24).step_by(3) {
        for line in [
            "preflight all",
            "drift all",
            "note a-ps1 firmware.bmc --owner lab",
            "bmc locator on all --yes",
        ] {
            std::fs::write(&filler, vec![0; 8 << 20]).unwrap_err();
            let file = std::fs::File::options().write(true).open(&filler).unwrap();
            file.set_len(file.metadata().unwrap().len() - pages * 4096)
                .unwrap();
            let ran = run(line);
            assert!(
                [0, 1, 4].contains(&ran.code),
                "{line}: {}{}",
                ran.stdout,
                ran.stderr
            );
            assert_eq!(
                ran.code == 4,
                ran.stderr.contains("No space left"),
                "{line}: {}",
                ran.stderr
            );
            refusals += usize::from(ran.code == 4);
            if pages == 0 {
                assert_eq!(
                    (ran.code, site.writes().to_string()),
                    (4, "{}".into()),
                    "{line}"
                );
            }
        }
    }
    std::fs::remove_file(filler).unwrap();
    assert!((5..30).contains(&refusals), "{refusals}");
    let listed = run("runs list --format json").expect(0);
    assert_eq!(listed.stderr, "");
    for saved in items(&listed.json()["runs"]).filter(|saved| saved["command"] == "preflight") {
        assert!([1, 3].contains(&run(&format!("report {}", text(&saved["run"]))).code));
    }
    assert_eq!(
        run(&format!("report {} --format json", text(&first["run"]))).json()["verdict"],
        "fail"
    );
    run("preflight all").expect(1);
    run("journal").expect(0);
}
