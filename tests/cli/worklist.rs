//! The work list: one job for each thing to touch, in walking order.

use serde_json::Value;

use crate::aisle::site;
use crate::snapshot;
use crate::support::{HOSTILE, assert_contains, assert_lacks, items, replace_pattern, text};

/// Each job as its device and the checks that it clears.
fn jobs(list: &Value) -> Vec<String> {
    let describe = |job: &Value| {
        let checks: Vec<&str> = items(&job["problems"])
            .map(|it| text(&it["check"]))
            .collect();
        format!(
            "{} {}",
            text(&job["locations"][0]["device"]),
            checks.join(" ")
        )
    };
    items(list).map(describe).collect()
}

#[test]
fn faults_become_jobs_in_walking_order_until_their_retests_pass() {
    let site = site();
    assert_contains(&site.run("worklist").expect(0).stdout, "no whole preflight");

    let faults = "--fault b1:psu-failed --fault a1:port-down --fault a2:dimm-failed \
                  --fault 'a[1-2]:old-driver'";
    site.run(&format!("preflight all {faults}")).expect(1);
    site.run("note a2 health.memory --owner Vendor --action 'ordered a DIMM'")
        .expect(0);

    let work = site.json("worklist", 0);
    assert_eq!(jobs(&work["remote"]), ["a2 software.driver"]);
    let listed = site.run("work-list").expect(0).stdout;
    snapshot!(
        "text",
        replace_pattern(&listed, r"\S+@\S+,|\d{4}-\d\d-\d\d( \S+ UTC)?", "…")
    );

    let owned = site.json("worklist --owner vendor", 0);
    assert_eq!(jobs(&owned["visits"]), ["a2 health.memory"]);
    assert_eq!(jobs(&site.json("worklist rack-10", 0)["visits"]).len(), 1);

    let sheet = site.run("worklist --format csv").expect(0).stdout;
    assert_eq!(sheet.lines().count(), 5, "{sheet}");
    assert_contains(
        &sheet,
        "2,SIMULATED,yes,rack-2,a1,SA1,3,,mlx5_0,,OSFP4P2,C-a1-0,,leaf0:2,",
    );
    site.run("worklist --format junit").expect(2);

    let hostile = shlex::try_quote(HOSTILE.lines().next().unwrap())
        .unwrap()
        .replace('\u{1b}', "");
    site.run(&format!("note b1 health.supplies --action {hostile}"))
        .expect(0);
    let page = site.run("worklist --format html").expect(0).stdout;
    assert_eq!(page.matches("type=\"checkbox\"").count(), 4);
    let ticket = site.run("worklist --format markdown").expect(0).stdout;
    assert_contains(&ticket, "- [ ] **1. U12 a2**");
    for shown in [page, ticket.replace("\\<", "")] {
        assert_contains(&shown, "alert(1)");
        assert_lacks(&shown, "<img");
        assert_lacks(&shown, "\u{202e}");
    }

    // A leak is on the list of every owner.
    site.edit("inventory.yaml", "{name: b1,", "{name: t1, unit: 20, baseline: gb200-compute, bmc: {address: 192.0.2.9}}\n      - {name: b1,");
    site.run("preflight t1 --only health.leaks --fault t1:leak")
        .expect(1);
    let listed = site.run("worklist --owner vendor").expect(0).stdout;
    assert_contains(&listed, "Warning: t1 (rack-10 U20) may be leaking coolant.");
    site.run("preflight t1 --only health.leaks").expect(0);

    // The faults were planted for one run, so the retests pass.
    for job in [&work["remote"][0], &work["visits"][2]] {
        let command = text(&job["retest"][0]);
        site.run(command.strip_prefix("bringup ").unwrap())
            .expect(0);
    }
    assert_contains(
        &site.run("worklist --exclude t1").expect(0).stdout,
        "Nothing is left to do",
    );
}
