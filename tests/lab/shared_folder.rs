//! Real accounts on one state folder.

use super::accounts::{self, TEAM};
use super::sh;
use super::support::{Site, assert_contains};

const INVENTORY: &str = "\
schema: 1
simulator: {}
state: state
defaults: {baseline: dgx-h100}
racks:
  r1:
    devices:
      - {name: n1, serial: S1, bmc: {address: 192.0.2.1}, ssh: {address: 198.51.100.1}}
";

#[test]
#[ignore = "needs root, and sudo"]
fn a_private_folder_says_how_to_share_it_and_sudo_locks_nobody_out() {
    let site = Site::new();
    let [lead, fitter, customer] = accounts::create(&site);
    site.write("site/inventory.yaml", INVENTORY);
    sh(&site, "chmod -R a+rX site; chown -R 61001:61001 site");
    let at_site = |line: &str| format!("cd ../site && {line}");

    // What root writes is the lead's, and names the lead.
    let through_sudo = "sudo \"$(command -v bringup)\" preflight n1 --fault n1:gpu-missing";
    lead.run(&at_site(through_sudo)).expect(1);
    assert_eq!(sh(&site, "find site ! -uid 61001"), "");
    let shown = lead.run(&at_site("bringup runs show last")).expect(0);
    assert_contains(&shown.stdout, "lead@");

    for line in [
        "bringup status",
        "bringup preflight n1",
        "bringup power off n1 --yes",
    ] {
        let refused = fitter.run(&at_site(line)).expect(4);
        assert_contains(&refused.stderr, "chmod -R g+rwX");
        assert!(!refused.stderr.contains("--state") && !refused.stderr.contains("move"));
    }

    // The advice works, for what is there and for what comes later.
    lead.run(&at_site("chgrp -R deploy state && chmod -R g+rwX state"))
        .expect(0);
    fitter
        .run(&at_site("bringup bmc locator on n1 --yes"))
        .expect(0);
    lead.run(&at_site("bringup bmc locator off n1 --yes"))
        .expect(0);
    let journal = fitter.run(&at_site("bringup journal n1")).expect(0).stdout;
    assert!(
        journal.contains("fitter@") && journal.contains("lead@"),
        "{journal}"
    );
    assert_eq!(
        sh(
            &site,
            &format!("find site/state ! -gid {TEAM} -o -perm /o+rwx")
        ),
        ""
    );
    customer.run(&at_site("bringup runs list")).expect(4);

    // A failure in a run that the fitter may not read must not let an older pass count.
    fitter.run(&at_site("bringup preflight n1")).expect(0);
    lead.run(&at_site("bringup preflight n1 --fault n1:gpu-missing"))
        .expect(1);
    sh(
        &site,
        "chmod 700 \"$(ls -d site/state/sim/runs/* | tail -1)\"",
    );
    for line in ["bringup export slurm", "bringup status"] {
        fitter
            .run(&at_site(line))
            .expect(4)
            .expect_stderr("permission denied");
    }

    // Nor is an older run taken for it if only its inputs are private, and it is not the last.
    sh(
        &site,
        "cd \"$(ls -d site/state/sim/runs/* | tail -1)\"; chmod 770 .; chmod 600 run.json",
    );
    lead.run(&at_site("bringup facts n1")).expect(0);
    for line in [
        "bringup bundle n1",
        "bringup note n1 gpu.count --owner Lead",
    ] {
        fitter
            .run(&at_site(line))
            .expect(4)
            .expect_stderr("permission denied");
    }
}
