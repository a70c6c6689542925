//! PDUs and CDUs in `import` and `lint`.

use serde_json::{Value, json};

use super::{devices, import};
use crate::support::{Site, assert_contains, column, fields, items, named};

/// Each problem as "CHECK STATUS DEVICES", sorted.
fn problems(report: &Value) -> Vec<String> {
    let describe = |problem: &Value| {
        let devices = items(&problem["devices"]).filter_map(Value::as_str);
        let devices = devices.collect::<Vec<_>>().join(",");
        format!("{} {devices}", fields(problem, &["check", "status"]))
    };
    let mut problems: Vec<String> = items(&report["problems"]).map(describe).collect();
    problems.sort();
    problems
}

#[test]
fn equipment_gets_its_role_only_if_it_can_be_read() {
    let sheet = "\
Rack,Name,Type,Model,U,Power feed,IP,MAC
r1,n1,Server,,1,A+B,198.51.100.1,
r1,PDU A,PDU,,0U,Feed A,192.0.2.1,02:00:00:00:00:01
r1,PDU B,Power,APC AP8886,side,b,,02:00:00:00:00:02
r1,strip1,PDU,,,A,unmanaged,
r1,strip2,Basic PDU,,,B,N/A,02:00:00:00:00:03
r1,ups1,UPS,,2,A,192.0.2.4,
r1,sw-cdu-001,,,3,,192.0.2.5,
r1,cdu1,CDU,,,,192.0.2.9,
r2,n2,Server,,1,,198.51.100.2,
r2,PDU A,PDU,,,A,192.0.2.6,
r2,cdu1,CDU,,,,192.0.2.9,
";
    let site = Site::new();
    site.write("leases", "0 02:00:00:00:00:02 192.0.2.2 * *\n");
    let report = import(site.write("s.csv", sheet), "s.csv --leases leases");
    let left_out = ["strip1", "strip2", "ups1", "sw-cdu-001"];
    assert_eq!(column(&report["left_out"], "name"), left_out);

    let listed = devices(&site);
    let names = ["n1", "r1-PDU-A", "PDU-B", "cdu1", "n2", "r2-PDU-A"];
    assert_eq!(column(&listed, "name"), names);
    for (name, feed, address) in [("r1-PDU-A", "A", "192.0.2.1"), ("PDU-B", "B", "192.0.2.2")] {
        let pdu = named(&listed, name);
        assert_eq!(fields(pdu, &["role", "feed"]), format!("pdu {feed}"));
        assert_eq!(pdu["bmc"]["address"], address);
        assert!(pdu["ssh"].is_null() && pdu["unit"].is_null() && pdu["mac"].is_null());
    }
    assert_eq!(named(&listed, "cdu1")["serves"], json!(["r1", "r2"]));
    let linted = problems(&site.json("inventory lint", 0));
    assert_eq!(linted, ["cooling warn cdu1", "feed warn r2-PDU-A"]);

    import(&site, "s.csv --role strip1=pdu");
    let listed = devices(&site);
    assert_eq!(named(&listed, "strip1")["role"], "pdu");
    assert_eq!(named(&listed, "PDU-B")["bmc"]["address"], "192.0.2.2");
}

#[test]
fn equipment_without_the_login_that_others_have_is_left_out() {
    let sheet = "\
Rack,Name,BMC IP,BMC user,BMC password
r1,n1,192.0.2.11,admin,first
r1,pdu1,192.0.2.1,monitor,second
r1,pdu2,192.0.2.2,,
r1,cdu1,192.0.2.9,monitor,
r1,cdu2,192.0.2.8,monitor,third
r2,n2,192.0.2.12,admin,fourth
r2,cdu2,192.0.2.8,,
";
    let site = Site::new();
    let report = import(site.write("s.csv", sheet), "s.csv");
    assert_eq!(column(&report["left_out"], "name"), ["pdu2", "cdu1"]);
    let listed = devices(&site);
    assert_eq!(column(&listed, "name"), ["n1", "pdu1", "cdu2", "n2"]);
    assert_eq!(named(&listed, "cdu2")["serves"], json!(["r1", "r2"]));
    assert_contains(&report.to_string(), "give it a login");
}

#[test]
fn another_import_keeps_feeds_served_racks_and_commands() {
    let sheet = "\
Rack,Name,Serial,BMC IP
r1,n1,N1,192.0.2.11
r1,pdu1,P1,192.0.2.1
r1,pdu2,P2,192.0.2.2
r1,pdu3,P3,192.0.2.3
r1,cdu1,C1,192.0.2.9
r2,n2,N2,192.0.2.12
";
    let edited = "\
schema: 1
racks:
  r1:
    devices:
      - {name: n1, serial: N1, bmc: {address: 192.0.2.11}}
      - name: pdu[1-3]
        role: pdu
        serial: P[1-3]
        feed: [A, B, B]
        readings: {command: [./read], address: '192.0.2.[1-3]'}
      - name: cdu1
        role: cdu
        serial: C1
        serves: r[1-2]
        bmc: {address: 192.0.2.9}
        readings: {command: [./read, '{address}']}
  r2:
    devices:
      - {name: n2, serial: N2, bmc: {address: 192.0.2.12}}
";
    let site = Site::new();
    import(site.write("s.csv", sheet), "s.csv");
    site.write("inventory.yaml", edited);
    import(&site, "s.csv");
    assert_eq!(site.read("inventory.yaml"), edited);

    site.edit("s.csv", "r2,n2", "r3,n2")
        .edit("s.csv", "r1,pdu1", "r3,pdu1")
        .edit("s.csv", "192.0.2.9", "192.0.2.8");
    import(&site, "s.csv");
    assert_contains(&site.read("inventory.yaml"), "feed: B\n");
    let listed = devices(&site);
    let moved = named(&listed, "pdu1");
    assert_eq!(fields(moved, &["rack", "feed"]), "r3 A");
    assert_eq!(moved["readings"]["address"], "192.0.2.1");
    assert_eq!(named(&listed, "pdu3")["readings"]["address"], "192.0.2.3");
    let cdu = named(&listed, "cdu1");
    assert_eq!(cdu["serves"], json!(["r1", "r3"]));
    assert_eq!(cdu["readings"]["command"], json!(["./read", "192.0.2.8"]));
}

#[test]
fn lint_finds_what_would_leave_equipment_unchecked() {
    let inventory = "\
schema: 1
racks:
  r1:
    defaults: {facility: {coolant_flow: '>= 100 L/min'}}
    devices:
      - {name: n1, serial: S1, bmc: {address: 192.0.2.11}}
      - {name: 'p[1-2]', role: pdu, feed: A, unit: [0, 0], bmc: {address: '192.0.2.[1-2]'}}
  r2:
    devices:
      - {name: p3, role: pdu, serial: S1, bmc: {address: 192.0.2.1}}
      - {name: p4, role: pdu, feed: B}
      - {name: p5, role: pdu, feed: A, readings: {command: ./missing, address: 192.0.2.5}}
      - {name: p6, role: pdu, feed: B, readings: {command: ./missing, address: 192.0.2.5}}
      - {name: c1, role: cdu, readings: {command: [cat, cdu.json]}}
";
    let site = Site::new();
    site.write("inventory.yaml", inventory);
    let expected = [
        "cooling warn c1",
        "cooling warn c1",
        "duplicate.address fail p1,p3",
        "duplicate.address warn p5,p6",
        "duplicate.serial fail n1,p3",
        "feed warn p1,p2",
        "feed warn p3",
        "readings fail p4",
        "readings warn p5,p6",
        "unused.limit warn ",
    ];
    assert_eq!(problems(&site.json("inventory lint", 1)), expected);
}
