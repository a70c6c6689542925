//! Inventories, baselines and the command line, right and wrong.

use crate::snapshot;
use crate::support::{Ran, Site, finding, items, text};

fn with_device(device: &str) -> String {
    format!("schema: 1\nracks:\n  r:\n    devices:\n      - {device}\n")
}

#[test]
fn ranges_pair_up_and_the_nearest_default_wins() {
    let site = Site::new();
    site.write(
        "inventory.yaml",
        "schema: 1\ndefaults: {bmc: {user: far}, ssh: {user: ops, port: '2200'}}\nracks:\n  r:\n    \
         defaults: {bmc: {user: near}}\n    devices:\n      - name: n[09-10]\n        serial: [007, 1e3]\n        \
         bmc: {address: '192.0.2.[20,10]'}\n        ssh: {address: 'h[1-2].example', user: own}\n",
    );
    let mut listed = site.json("inventory list", 0);
    assert_eq!(
        items(&listed["devices"])
            .map(|device| text(&device["serial"]))
            .collect::<Vec<_>>(),
        ["007", "1e3"]
    );
    snapshot!(
        "resolved",
        serde_json::to_string_pretty(&listed["devices"][1].take()).unwrap()
    );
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
    snapshot!(
        "bad_usage",
        lines
            .map(|line| format!("$ {line}\n{}", site.run(line).expect(2).stderr))
            .concat()
    );
    site.run("preflight").expect(2);
    assert!(!site.path(".bringup").exists());
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let plain = include_str!("../../inventories/dgx-h100-pilot.yaml");
    let utf16 = format!("\u{feff}{plain}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let saved: [Vec<u8>; 5] = [
        plain.replace(' ', "\u{a0}").into(),
        plain.into(),
        format!("\u{feff}{}", plain.replace('\n', "\r\n")).into(),
        format!("---\n{plain}...\n").into(),
        utf16,
    ];
    let listed = saved.map(|bytes| {
        Site::new()
            .write("inventory.yaml", bytes)
            .json("inventory list", 0)
    });
    assert!(listed.iter().all(|each| *each == listed[0]));
}

#[test]
fn pins_stay_as_typed_and_one_that_matches_nothing_fails() {
    let site = Site::new();
    site.write(
        "b.yaml",
        "schema: 1\nfirmware: {components: {HGX_FW_CPLD_0: 0.220, Nothing*: 1}}\nbios: {BootMode: Off, Absent: 1}\n",
    );
    let report = site.json("preflight a-n01 --via bmc --baseline b.yaml", 1);
    let failed =
        items(&report["devices"][0]["findings"]).filter(|finding| finding["status"] == "fail");
    let failed: Vec<String> = failed
        .map(|f| {
            ["subject", "expected", "observed"]
                .map(|key| text(&f[key]))
                .join(" ")
        })
        .collect();
    assert_eq!(
        failed,
        [
            "HGX_FW_CPLD_0 0.220 0.22",
            "Nothing* 1 none",
            "BootMode Off UEFI",
            "Absent 1 none"
        ]
    );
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
    let served = site.read("served.yaml");
    for kept in ["{env: SECRET}", "{command: [cat, served.files/password]}"] {
        site.write(
            "inventory.yaml",
            served.replace("{\"file\":\"served.files/password\"}", kept),
        );
        assert!(site.read("inventory.yaml").contains(kept));
        Ran::of(
            site.command("preflight all")
                .env("SECRET", site.read("served.files/password")),
        )
        .expect(0);
    }
}
