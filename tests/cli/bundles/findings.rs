//! The findings in a bundle, which come from the run's list of problems.

use std::fs;
use std::path::Path;

use crate::support::{Bundle, Site, assert_contains, assert_lacks, run_folder, text};

const TWO_STAGES: &str = "schema: 1
stages:
  - {name: look, test: preflight}
  - {name: nccl, test: nccl, scope: node, size: 16GiB, limits: {busbw: '>= 600 GB/s'}}
";

/// Makes every file below `folder` that is named after `device` unreadable as evidence.
fn spoil_evidence(folder: &Path, device: &str) -> usize {
    let mut spoiled = 0;
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            spoiled += spoil_evidence(&path, device);
        } else if path.file_name().unwrap().to_str().unwrap().contains(device) {
            fs::write(path, "spoiled").unwrap();
            spoiled += 1;
        }
    }
    spoiled
}

#[test]
fn the_list_gives_what_judging_does_and_no_bystander_is_read() {
    let site = Site::new();
    site.write("two.yaml", TWO_STAGES);
    let faults = "--fault a-n02:slow-gpu --fault a-n02:old-bmc";
    let accept = format!("accept a-n01 a-n02 a-n03 --playbook ./two.yaml {faults}");
    let report = site.json(&accept, 1);
    site.run("waive a-n02 firmware.bmc --reason agreed --approver lead --expires 30d")
        .expect(0);
    let folder = site.path(&run_folder(&report));
    let bundle = |name: &str| {
        site.run(&format!("bundle a-n02 -o {name}")).expect(0);
        Bundle::open(&site, name)
    };

    let index = folder.join("problems.jsonl");
    let whole = fs::read_to_string(&index).unwrap();
    fs::write(&index, whole.rsplit_once('\n').unwrap().0).unwrap();
    let judged = bundle("judged.tgz");
    assert_contains(&judged.text("README.md"), "WAIVED: firmware.bmc");
    assert_contains(&judged.text("README.md"), "Healthy peer: a-n01");

    fs::write(&index, whole).unwrap();
    assert!(spoil_evidence(&folder, "a-n03") > 0);
    assert!(bundle("listed.tgz").0 == judged.0);
    site.run("report last").expect(4);
}

#[test]
fn an_old_run_still_gives_the_fault_of_a_part_that_has_been_replaced() {
    let site = Site::new();
    site.write("two.yaml", TWO_STAGES);
    let old = site.json(
        "accept a-n02 --playbook ./two.yaml --fault a-n02:slow-gpu",
        1,
    );
    let old = text(&old["run"]);
    site.run("preflight a-n02 --fault a-n02:wrong-serial")
        .expect(1);
    site.run(&format!("report {old}"))
        .expect_stdout("has been replaced since");

    site.run(&format!("bundle a-n02 --run {old} -o old.tgz"))
        .expect(0);
    let readme = Bundle::open(&site, "old.tgz").text("README.md");
    assert_contains(&readme, "# a-n02, serial SIMA-N02\n");
    assert_contains(&readme, "FAIL: nccl.busbw");
    assert_contains(&readme, "These parts have been replaced since");
    assert_lacks(&readme, "identity.replaced");
}
