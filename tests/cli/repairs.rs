//! Notes and waivers on many devices at once.

use crate::support::{Site, all_problems, assert_contains, column, fields, finding, items};

const TERMS: &str = "--reason Known --approver Lead --expires 2999-01-31";

/// Three GB200 trays in one rack.
pub fn three_trays() -> Site {
    let inventory = "\
schema: 1
simulator: {}
defaults: {baseline: gb200-compute}
racks:
  r1:
    devices:
      - name: n[1-3] # the trays
        serial: S[1-3] # from the vendor's sheet
        mac: '02:00:00:00:0a:0[1-3]'
        bmc: {address: '192.0.2.[1-3]'}
        ssh: {address: '198.51.100.[1-3]'}
";
    let site = Site::new();
    site.write("inventory.yaml", inventory);
    site
}

/// The listed notes, each as "PLACE STATE".
fn listed(site: &Site, arguments: &str) -> Vec<String> {
    let listing = site.json(&format!("notes {arguments}"), 0);
    let notes = items(&listing["notes"]);
    notes
        .map(|note| fields(note, &["place", "state"]))
        .collect()
}

#[test]
fn a_note_needs_no_finding_and_can_be_closed() {
    let site = three_trays();
    site.run("note r1 --owner Facilities --action 'asked for coolant'")
        .expect(0);
    site.run("note 'n[2-3]' 'waiting for rails'").expect(0);
    for mistake in ["n1", "n1 firmware", "r9 hello", "n1 hello --run last"] {
        site.run(&format!("note {mistake}")).expect(2);
    }
    site.run("note n1 gpu.cuont --owner X")
        .expect(2)
        .expect_stderr("did you mean `gpu.count`");
    assert_eq!(listed(&site, "n1"), ["r1 open"]);
    site.run("notes").expect(0).expect_stdout("n[2-3]");

    let faults = "--only firmware.bios --fault 'n[1-2]:old-bios'";
    let report = site.json(&format!("preflight r1 {faults}"), 1);
    let notes = report["notes"].to_string();
    assert_contains(&notes, "On r1: asked for coolant; the owner is Facilities");
    assert_contains(&notes, "On n[2-3]: waiting for rails");
    assert_eq!(
        finding(&report, "n1", "firmware.bios")["owner"],
        "Facilities"
    );

    // A note as release 1 wrote it.
    let old =
        r#"{"schema": 1, "place": "n1", "check": "firmware.bios", "owner": "Lab", "action": null}"#;
    site.write(".bringup/sim/notes/20260105-143000-000000000-7.json", old);
    let oldest = &site.json("notes n1", 0)["notes"][0];
    assert_eq!(fields(oldest, &["owner", "at"]), "Lab 2026-01-05T14:30:00Z");

    let noted = site.json("note r1 firmware.bios 'package ordered' --owner Vendor", 0);
    assert_eq!(column(&noted["notes"], "place"), ["n1", "n2"]);
    site.run("note r1 --close").expect(0);
    site.run("note r1 --close").expect(2);
    site.run("note n1 firmware.bios --close").expect(0);
    assert_eq!(listed(&site, "r1"), ["n2 open", "n3 open", "n2 open"]);
    assert_eq!(listed(&site, "--all").len(), 6);

    let report = site.json("report last", 1);
    assert!(finding(&report, "n1", "firmware.bios")["owner"].is_null());
    assert_eq!(finding(&report, "n2", "firmware.bios")["owner"], "Vendor");
    let notes = report["notes"].to_string();
    assert_contains(&notes, "On n2, about firmware.bios: package ordered");
    assert!(!notes.contains("coolant"), "{notes}");
}

#[test]
fn a_rack_or_a_range_is_waived_machine_by_machine() {
    let site = three_trays();
    let faults = "--fault 'n[1-2]:old-bios' --fault n3:leak";
    site.run(&format!("preflight r1 --via bmc {faults}"))
        .expect(1);

    site.run(&format!("waive r1 health.leaks {TERMS}"))
        .expect(1)
        .expect_stderr("n3: a leak");
    site.run(&format!("waive n1,n9 firmware.bios {TERMS}"))
        .expect(2);
    site.run(&format!("waive firmware.bios {TERMS}")).expect(2);
    assert_eq!(
        site.json("waivers", 0)["waivers"][0],
        serde_json::Value::Null
    );

    site.run(&format!("waive r1 firmware.bios {TERMS}"))
        .expect(0)
        .expect_stdout("Waived firmware.bios on n[1-2] until")
        .expect_stdout("Nothing to waive on n3: passed.");
    let waivers = &site.json("waivers", 0)["waivers"];
    assert_eq!(column(waivers, "serial"), ["S1", "S2"]);
    assert!(waivers[0]["operator"].is_string());
    let table = site.run("waivers").expect(0).stdout;
    assert_eq!(table.lines().count(), 2, "{table}");

    assert_eq!(
        site.json("waive 'n[2-3]' firmware.bios --revoke", 0)["revoked_count"],
        1
    );
    let problems = all_problems(&site.json("report last", 1));
    assert!(
        problems.contains(&"n1 waived firmware.bios".into()),
        "{problems:?}"
    );
    assert!(
        problems.contains(&"n2 fail firmware.bios".into()),
        "{problems:?}"
    );
}

/// In release 1, a rack's name meant only the rack's own finding.
#[test]
fn a_rack_that_has_its_own_finding_stands_for_itself() {
    let site = three_trays();
    let stages = "\
schema: 1
stages:
  - {name: node, test: nccl, scope: node, limits: {busbw: '>= 600 GB/s'}}
  - {name: rack, test: nccl, scope: rack, limits: {busbw: '>= 6000 GB/s'}}
";
    site.write("p.yaml", stages);
    site.run("accept r1 --playbook p.yaml --yes --fault n1:slow-gpu")
        .expect(1);

    let waived = site.json(&format!("waive r1 nccl.busbw {TERMS}"), 0);
    assert_eq!(column(&waived["waivers"], "place"), ["r1"]);
    assert_eq!(waived["left_out"][0], "n1");
    let waived = site.json(&format!("waive r1 nccl.busbw --devices {TERMS}"), 0);
    assert_eq!(waived["waivers"][0]["place"], "n1");

    let revoked = site.json("waive r1 nccl.busbw --revoke", 0);
    assert_eq!(column(&revoked["waivers"], "place"), ["r1"]);
    site.run("waive r1 nccl.busbw --revoke")
        .expect(2)
        .expect_stderr("add --devices");
}
