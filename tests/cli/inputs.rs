//! Inventories, baselines and the command line, right and wrong.

use crate::snapshot;
use crate::support::{Ran, Site, column, fields, finding, items};

/// An inventory of one rack, `r`, with this one device.
fn with_device(device: &str) -> String {
    format!("schema: 1\nracks:\n  r:\n    devices:\n      - {device}\n")
}

#[test]
fn ranges_pair_up_and_the_nearest_default_wins() {
    let inventory = "\
schema: 1
defaults: {bmc: {user: far}, ssh: {user: ops, port: '2200'}}
racks:
  r:
    defaults: {bmc: {user: near}}
    devices:
      - name: n[09-10]
        serial: [007, 1e3]
        bmc: {address: '192.0.2.[20,10]'}
        ssh: {address: 'h[1-2].example', user: own}
";
    let listed = Site::new()
        .write("inventory.yaml", inventory)
        .json("inventory list", 0);
    assert_eq!(column(&listed["devices"], "serial"), ["007", "1e3"]);
    snapshot!("resolved", format!("{:#}", listed["devices"][1]));
}

#[test]
fn targets_are_racks_groups_ranges_and_exclusions() {
    snapshot!(
        "targets",
        Site::new()
            .run("inventory list a-n[17-18],b-sw1 shelves --exclude rack-b --exclude a-ps[2-8]")
            .expect(0)
            .stdout
    );
}

#[test]
fn mistakes_in_an_inventory_are_placed_and_explained() {
    let inventories = [
        "racks: {}\n".into(),
        "schema: 2\nracks: {}\n".into(),
        with_device("{name: n1, bcm: {address: 192.0.2.1}}"),
        with_device("{name: 'n[1-3]', bmc: {address: '192.0.2.[1-2]'}}"),
        with_device("name: n1\n        serial:"),
        with_device("{name: n1, facility: {inlet: }}"),
        with_device("{name: r}"),
        with_device("{name: all}"),
        with_device("{name: n1, bmc: {address: 192.0.2.011}}"),
        with_device("{name: n1, bmc: {address: 192.0.2.1, password: hunter2}}"),
        with_device("{name: n1, baseline: nowhere}"),
        with_device("{name: n1, facility: {inlet: 27}}"),
        with_device("{name: 'n[1-99999999]'}"),
        with_device("name: n1\n       role: compute"),
    ];
    let error = |inventory| {
        Site::new()
            .write("inventory.yaml", inventory)
            .run("inventory list")
            .expect(2)
            .stderr
    };
    snapshot!("bad_inventories", inventories.map(error).join("\n"));
}

#[test]
fn mistakes_in_a_baseline_are_placed_and_explained() {
    let baselines = [
        "software: {drivr: 580.105.08}",
        "software: {driver: }",
        "software: {driver: []}",
        "software:\n  driver: >= 580",
        "software: {driver: a}\nsoftware: {kernel: b}",
        "platform: dgx-h300",
        "gpu: {count: eight}",
        "software: {kernel: *-generic}",
        "network: {ports: {mlx5_0: rial 1}}",
    ];
    let error = |pins| {
        Site::new()
            .write("b.yaml", format!("schema: 1\n{pins}\n"))
            .run("preflight a-n01 --baseline b.yaml")
            .expect(2)
            .stderr
    };
    snapshot!("bad_baselines", baselines.map(error).join("\n"));
}

#[test]
fn mistakes_on_the_command_line_touch_nothing() {
    let site = Site::new();
    site.write(
        "real.yaml",
        with_device("{name: n1, bmc: {address: '127.0.0.1:1', user: u, password: {env: UNSET}}}"),
    );
    let lines = [
        "preflight rack-c",
        "preflight rack-a --exclude a-n1",
        "preflight rack-a --exclude rack-a",
        "preflight rack-a --only gpu.cuont",
        "preflight rack-a --via bmc --only gpu",
        "preflight rack-a -o no/such/folder",
        "preflight rack-a -i missing.yaml",
        "preflight n1 -i real.yaml",
        "preflight n1 -i real.yaml --fault n1:leak",
        "preflight rack-a -o real.yaml",
        "facts a-n01 --format junit",
        "baseline capture rack-a",
        "report last",
    ];
    let errors = lines.map(|line| format!("$ {line}\n{}", site.run(line).expect(2).stderr));
    snapshot!("bad_usage", errors.concat());
    site.run("preflight").expect(2);
    assert!(!site.path(".bringup").exists());
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let list = |bytes: &[u8]| {
        Site::new()
            .write("inventory.yaml", bytes)
            .json("inventory list", 0)
    };
    let plain = include_str!("../../inventories/dgx-h100-pilot.yaml");
    let expected = list(plain.as_bytes());

    let with_no_break_spaces = plain.replace(' ', "\u{a0}");
    assert_eq!(list(with_no_break_spaces.as_bytes()), expected);
    let from_windows = format!("\u{feff}{}", plain.replace('\n', "\r\n"));
    assert_eq!(list(from_windows.as_bytes()), expected);
    let with_document_markers = format!("---\n{plain}...\n");
    assert_eq!(list(with_document_markers.as_bytes()), expected);
    let utf16: Vec<u8> = format!("\u{feff}{plain}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    assert_eq!(list(&utf16), expected);
}

#[test]
fn pins_stay_as_typed_and_one_that_matches_nothing_fails() {
    let baseline = "\
schema: 1
firmware: {components: {HGX_FW_CPLD_0: 0.220, Nothing*: 1}}
bios: {BootMode: Off, Absent: 1}
";
    let site = Site::new();
    site.write("b.yaml", baseline);
    let report = site.json("preflight a-n01 --via bmc --baseline b.yaml", 1);
    let failed: Vec<String> = items(&report["devices"][0]["findings"])
        .filter(|finding| finding["status"] == "fail")
        .map(|finding| fields(finding, &["subject", "expected", "observed"]))
        .collect();
    let expected = [
        "HGX_FW_CPLD_0 0.220 0.22",
        "Nothing* 1 none",
        "BootMode Off UEFI",
        "Absent 1 none",
    ];
    assert_eq!(failed, expected);
}

#[test]
fn pins_that_no_address_can_reach_are_unknown() {
    let site = Site::new();
    site.write(
        "inventory.yaml",
        with_device("{name: n1, baseline: dgx-h100, bmc: {address: 192.0.2.1}}"),
    );
    assert_eq!(
        finding(&site.json("preflight n1 --sim", 3), "n1", "reach.ssh")["status"],
        "unknown"
    );
    site.run("preflight n1 --sim --via bmc").expect(0);
}

#[test]
fn a_password_may_come_from_the_environment_or_a_command() {
    let site = Site::new();
    let _simulator = site.serve("a-ps1");
    let password = site.read("served.files/password");
    let from_file = r#"{"file":"served.files/password"}"#;
    for source in ["{env: SECRET}", "{command: [cat, served.files/password]}"] {
        site.write("inventory.yaml", site.read("served.yaml"));
        site.edit("inventory.yaml", from_file, source);
        Ran::of(site.command("preflight all").env("SECRET", &password)).expect(0);
    }
}
