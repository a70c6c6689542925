//! Drift as cron runs it: what it stores, and when it has something to say.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::support::{Site, all_problems, finding, run_folder, text};

/// The bytes that a file or a folder takes on the disk, or its length if that is more.
fn size_of(path: &Path) -> u64 {
    let metadata = path.metadata().unwrap();
    let entries = path.read_dir().into_iter().flatten();
    let inside: u64 = entries.map(|entry| size_of(&entry.unwrap().path())).sum();
    inside + metadata.len().max(metadata.blocks() * 512)
}

#[track_caller]
fn assert_quiet(site: &Site, line: &str) {
    let ran = site.run(line).expect(0);
    assert_eq!(ran.stdout, "");
    assert_eq!(ran.stderr, "");
}

#[test]
fn a_drift_run_is_small_and_can_be_waived_signed_and_unpacked() {
    let site = Site::new();
    site.run("facts 'a-n[01-04]'").expect(0);
    let report = site.json("drift 'a-n[01-04]' --fault a-n01:old-cuda", 1);
    let folder = run_folder(&report);
    let size = size_of(&site.path(&folder));
    assert!(size < 4 * (40 << 10), "{size}");

    site.run("waive a-n01 drift.software --reason Known --approver Lead --expires 1d")
        .expect(0);
    crate::records::write_key_pair(&site);
    site.run("sign last --key key -o record.tar").expect(0);
    site.run("verify record.tar --signers key.pub").expect(0);

    site.gunzip(&format!("{folder}/evidence/a-n01.ssh.json"));
    site.run("report last").expect(0);
    site.write(&format!("{folder}/evidence/a-n02.bmc.json.gz"), "damaged");
    site.run("report last")
        .expect(4)
        .expect_stderr("a-n02.bmc.json.gz");
}

#[test]
fn intended_changes_are_quiet_until_something_undoes_them() {
    let site = crate::accept::site("dgx-h100");
    let daily = "drift a-n01 --since good";
    site.run("sim plant a-n01:bios-setting a-n01:old-cuda")
        .expect(0);
    site.run("facts a-n01").expect(0);
    site.run("runs tag last good").expect(0);

    // The image has no CUDA toolkit, and the baseline pins none.
    site.run("bios apply a-n01 --reboot --yes").expect(0);
    site.run("provision a-n01 --yes --only identity").expect(0);
    assert_quiet(&site, daily);
    assert_quiet(&site, daily);
    let listed = site.json("report last", 0);
    let software = finding(&listed, "a-n01", "drift.software");
    assert!(text(&software["message"]).starts_with("intended by change"));

    // The kernel that the install put there is not the one that runs later.
    site.run(&format!("{daily} --fault a-n01:kernel-upgraded"))
        .expect_stdout("drift.software");
}

#[test]
fn an_update_and_its_rollback_are_quiet_and_a_side_effect_is_told_once() {
    let site = crate::accept::site("dgx-h100");
    let daily = "drift a-n01 --since good";
    site.run("sim plant 'a-n01:runs=dgx-gpus-1.2'").expect(0);
    site.run("facts a-n01").expect(0);
    site.run("runs tag last good").expect(0);
    site.run("firmware update a-n01 --yes").expect(0);
    assert_quiet(&site, daily);

    site.run("firmware rollback a-n01 --yes").expect(0);
    let flapped = format!("{daily} --fault a-n01:port-flapped");
    site.run(&flapped).expect(0).expect_stdout("link_downed");
    assert_quiet(&site, &flapped);
}

#[test]
fn a_value_that_reached_its_pin_may_not_go_back_to_the_tagged_one() {
    let site = Site::new();
    let faults = "--fault a-n01:old-driver";
    site.run(&format!("facts a-n01 {faults}")).expect(0);
    site.run("runs tag last good").expect(0);
    assert_quiet(&site, "drift a-n01 --since good");
    for _day in 0..2 {
        let report = site.json(&format!("drift a-n01 --since good {faults}"), 1);
        assert_eq!(all_problems(&report)[0], "a-n01 fail drift.software");
    }
}
