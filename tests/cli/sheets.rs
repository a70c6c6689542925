//! `inventory import` and `inventory lint`.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Site, items, text};

const SHEET: &str = "Delivery 4711\n\nRack;U;Host name;Type;Serial No.;BMC MAC;BMC IP;BMC password;Remarks\n\
    R1;U03;n1;Compute tray;00123;02-00-5E-00-53-01;192.0.2.1;\"pa;ss \"\"1\";\n;;;;;;;;\n\
    ;4;n2;compute;00124;0200.5e00.5302;192.0.2.2;007;spare\nR1;9;sw1;NVLink Switch;S9;02005E005303;192.0.2.3;x;\nTotal;;3;;;;;;\n";

fn imported(site: &Site, file: &str) -> Value {
    site.run(&format!(
        "inventory import {file} -o inventory.yaml --overwrite"
    ))
    .expect(0);
    site.json("inventory list", 0)["devices"].take()
}

#[test]
fn a_sheet_becomes_an_inventory_with_its_passwords_apart() {
    let site = Site::new();
    let said = site
        .write("sheet.csv", SHEET)
        .run("inventory import sheet.csv -o inventory.yaml")
        .expect(0)
        .stdout;
    crate::snapshot!("import", format!("{said}\n{}", site.read("inventory.yaml")));
    assert_eq!(
        site.read("inventory.bmc-passwords"),
        "n1\tpa;ss \"1\nn2\t007\nsw1\tx\n"
    );
    assert_eq!(
        site.path("inventory.bmc-passwords")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );

    let usual = site.json("inventory list", 0)["devices"].take();
    let utf16: Vec<u8> = format!(
        "\u{feff}{}",
        SHEET
            .replace("pa;ss", "pass")
            .replace(';', "\t")
            .replace('\n', "\r\n")
    )
    .encode_utf16()
    .flat_map(u16::to_le_bytes)
    .collect();
    assert_eq!(imported(site.write("saved.txt", utf16), "saved.txt"), usual);
}

#[test]
fn a_corrected_sheet_shows_its_changes_and_replaces_nothing_unasked() {
    let site = Site::new();
    imported(site.write("sheet.csv", SHEET), "sheet.csv");
    let edited = site.read("inventory.yaml") + "simulator: {}\n";
    site.write("inventory.yaml", &edited).write(
        "sheet.csv",
        SHEET.replace("00124", "00125").replace("sw1", "sw2"),
    );
    let refused = site
        .run("inventory import sheet.csv -o inventory.yaml")
        .expect(2);
    crate::snapshot!(
        "corrected",
        format!(
            "{}{}",
            &refused.stdout[refused.stdout.find("DEVICE").unwrap()..],
            refused.stderr
        )
    );
    assert_eq!(site.read("inventory.yaml"), edited);
    assert_eq!(imported(&site, "sheet.csv")[1]["serial"], "00125");
    assert!(
        site.read("inventory.yaml").ends_with("simulator: {}\n")
            && site.read("inventory.yaml.bak") == edited
    );
}

#[test]
fn what_cannot_be_trusted_is_refused_with_its_cell() {
    let site = Site::new();
    let edits = [
        ("00124", "1.66292E+12"),
        ("192.0.2.2", "192.0.2.022"),
        (";n2;", ";N1;"),
        ("Remarks", "S/N"),
        ("spare", "\"spare"),
        (SHEET, "a,b\n1,2\n"),
    ];
    let refusal = |(from, to)| {
        site.write("s.csv", SHEET.replace(from, to))
            .run("inventory import s.csv -o out.yaml")
            .expect(2)
            .stderr
    };
    crate::snapshot!("refused_sheets", edits.map(refusal).concat());
    assert!(!site.path("out.yaml").exists() && !site.path("out.bmc-passwords").exists());
    site.write("s.csv", "a,b\nn1,192.0.2.1\n");
    assert_eq!(
        imported(&site, "s.csv --column name=a --column bmc-address=B")[0]["bmc"]["address"],
        "192.0.2.1"
    );
}

#[test]
fn each_table_is_read_by_its_own_header() {
    let site = Site::new();
    let sheet = "Hostname,Model,Serial,IP (BMC),IP (Host)\nn1,DGX,S1,192.0.2.1,198.51.100.1\nPassword: Hunter2\n\
                 Hostname,Model,Password,BMC IP\nps1,Power Shelf 33kW,Hunter2,192.0.2.2\n";
    let said = site
        .write("s.csv", sheet)
        .run("inventory import s.csv -o inventory.yaml")
        .expect(0)
        .stdout;
    assert!(!(said + &site.read("inventory.yaml")).contains("Hunter2"));
    let devices = site.json("inventory list", 0)["devices"].take();
    let found = Value::from_iter(
        items(&devices).map(|it| json!([it["role"], it["bmc"]["address"], it["ssh"]["address"]])),
    );
    assert_eq!(
        found,
        json!([
            ["compute", "192.0.2.1", "198.51.100.1"],
            ["power-shelf", "192.0.2.2", null]
        ])
    );
    let headless = site
        .write("s.csv", "n1,192.0.2.1,Hunter2\nn2,192.0.2.2,x\n")
        .run("inventory import s.csv --column name=A -o new.yaml")
        .expect(2);
    assert!(!(headless.stdout + &headless.stderr).contains("Hunter2"));
}

#[test]
fn the_latest_lease_gives_a_bmc_its_address() {
    let site = Site::new();
    site.write("s.csv", "name,bmc mac\nn1,02005e005301\nn2,02005e005302\n")
        .write("dnsmasq", "5 02:00:5e:00:53:01 192.0.2.9 * *\n0 02:00:5e:00:53:01 192.0.2.1 * *\n")
        .write(
            "kea",
            "address,hwaddr,valid_lifetime,expire,state\n192.0.2.2,02:00:5e:00:53:02,60,9999999999,0\n\
            192.0.2.1,02:00:5e:00:53:01,60,9999999999,0\n192.0.2.2,02:00:5e:00:53:02,0,9999999999,0\n",
        );
    for leases in ["dnsmasq", "kea"] {
        let devices = imported(&site, &format!("s.csv --leases {leases}"));
        assert_eq!(
            json!([devices[0]["bmc"]["address"], devices[1]["bmc"]]),
            json!(["192.0.2.1", null])
        );
    }
}

#[test]
fn an_imported_password_logs_in() {
    let site = Site::new();
    let _simulator = site.serve("a-n01");
    let address =
        site.json("-i served.yaml inventory list", 0)["devices"][0]["bmc"]["address"].take();
    site.write(
        "s.csv",
        format!(
            "name,bmc ip,user,password\nn0,127.0.0.1:1,admin,other\nn1,{},admin,simulated-login\n",
            text(&address)
        ),
    );
    imported(&site, "s.csv");
    site.run("power status n1").expect(0);
    assert!(
        site.write("inventory.bmc-passwords", "n0\tother\n")
            .run("power status n1")
            .expect(2)
            .stderr
            .contains("no line for n1")
    );
}

#[test]
fn lint_gives_each_fault_with_its_place() {
    let site = Site::new();
    let inventory = "schema: 1\ndefaults: {baseline: dgx-h100, facility: {rack_power: '<= 42 kW'}}\nracks:\n  a:\n    devices:\n\
        \x20     - name: n[1-4]\n        unit: [1, 9, 16, 25]\n        serial: [S1, S2, s1, Default string]\n\
        \x20       mac: [0200.5e00.5301, '02:00:5e:00:53:01', xx, 02-00-5e-00-53-04]\n        bmc: {address: '192.0.2.[1,2,3,3]'}\n\
        \x20       ssh: {address: '192.0.2.[11-14]'}\n  b:\n    defaults: {baseline: gb200-compute}\n    devices: [{name: 't[01-17]'}]\n";
    crate::snapshot!(
        "lint",
        site.write("inventory.yaml", inventory)
            .run("inventory lint")
            .expect(1)
            .stdout
    );
    site.write(
        "inventory.yaml",
        inventory
            .replace("t[01-17]", "n1")
            .replace("[11-14]", "[11-13,999]"),
    );
    let checks = Vec::from_iter(
        items(&site.json("inventory lint", 1)["problems"]).map(|it| text(&it["check"]).to_owned()),
    );
    assert!(
        ["duplicate.name", "malformed.ssh-address", "duplicate.mac"]
            .iter()
            .all(|check| checks.contains(&(*check).into())),
        "{checks:?}"
    );

    site.run("init").expect(0);
    for example in ["gb200-pilot", "dgx-h100-pilot"] {
        assert_eq!(
            site.json(&format!("inventory lint inventories/{example}.yaml"), 0)["problems"],
            json!([])
        );
    }
}

fn capture(name: &str) -> String {
    let corpus =
        std::env::var_os("BRINGUP_CORPUS").expect("set BRINGUP_CORPUS to the folder of captures");
    std::path::absolute(corpus)
        .unwrap()
        .join("inventory")
        .join(name)
        .display()
        .to_string()
}

/// How many devices have each value of `key`.
fn sizes(devices: &Value, key: &str) -> BTreeMap<String, usize> {
    let mut sizes = BTreeMap::new();
    let values = items(devices)
        .flat_map(|device| items(&device[key]).chain([&device[key]]))
        .filter_map(Value::as_str);
    values.for_each(|value| *sizes.entry(value.to_owned()).or_default() += 1);
    sizes
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn other_peoples_inventories_give_their_right_answers() {
    let cases: [(_, _, _, &[(&str, usize)], _); 6] = [
        (
            "deepops-virtual-full.ini",
            6,
            12,
            &[
                ("kube_node", 5),
                ("k8s_cluster", 5),
                ("etcd", 3),
                ("slurm-cluster", 3),
                ("slurm-nfs-client", 2),
            ],
            None,
        ),
        (
            "nibbler-cluster.yml",
            15,
            14,
            &[
                ("regular", 5),
                ("gpu_a40", 2),
                ("compute_node", 7),
                ("cluster", 10),
                ("nibbler_cluster", 15),
            ],
            Some(16),
        ),
        (
            "omnia-pxe-mapping.csv",
            12,
            18,
            &[
                ("service_kube_control_plane_x86_64", 3),
                ("slurm_node_aarch64", 2),
                ("grp4", 2),
            ],
            None,
        ),
        (
            "netbox-api-devices.json",
            4,
            2,
            &[("router", 3), ("switch", 1)],
            None,
        ),
        (
            "shine-slurm.conf",
            5,
            2,
            &[("speedy", 5), ("normal", 5)],
            Some(38),
        ),
        ("topograph-block-topology.conf", 96, 0, &[], None),
    ];
    for (file, count, groups, some, gpus) in cases {
        let site = Site::new();
        assert_eq!(
            site.json(
                &format!("inventory import {} -o inventory.yaml", capture(file)),
                0
            )["gpu_count"]
                .as_u64(),
            gpus,
            "{file}"
        );
        let devices = site.json("inventory list", 0)["devices"].take();
        let (found, racks) = (sizes(&devices, "groups"), sizes(&devices, "rack"));
        assert_eq!(
            (items(&devices).count(), found.len()),
            (count, groups),
            "{file}: {found:?}"
        );
        assert!(
            some.iter().all(|(group, size)| found[*group] == *size),
            "{file}: {found:?}"
        );
        match file.split('-').next().unwrap() {
            "deepops" => {
                assert_eq!(
                    site.json("inventory list virtual-gpu01", 0)["devices"][0]["ssh"]["address"],
                    "10.0.0.6"
                )
            }
            "netbox" => assert_eq!(json!(racks), json!({"san-jose-ca": 1, "sunnyvale-ca": 3})),
            "topograph" => assert!(racks.len() == 12 && racks.values().all(|size| *size == 8)),
            "omnia" => {
                for linted in [String::new(), capture(file)] {
                    let problems =
                        site.json(&format!("inventory lint {linted}"), 1)["problems"].take();
                    let failures = Value::from_iter(
                        items(&problems)
                            .filter(|it| it["status"] == "fail")
                            .cloned(),
                    );
                    assert_eq!(
                        json!(sizes(&failures, "check")),
                        json!({"malformed.mac": 9, "malformed.bmc-mac": 10, "duplicate.mac": 2})
                    );
                }
            }
            _ => {}
        }
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn other_peoples_cabling_plans_give_their_right_answers() {
    let read = |file| {
        Site::new()
            .run(&format!("inventory lint {} --format json", capture(file)))
            .json()
    };
    let tally = |plan: &Value| {
        json!([
            plan["links"],
            items(&plan["devices"]).count(),
            items(&plan["racks"]).count()
        ])
    };
    let (sonic, canu) = (read("sonic-lab-links.csv"), read("canu-cabling.xlsx"));
    assert_eq!(
        (tally(&sonic["cabling"]), &sonic["problems"]),
        (json!([77, 12, 0]), &json!([]))
    );
    assert_eq!(
        sonic["cabling"]["links_by_speed"],
        json!({"40": 34, "10": 43})
    );
    assert_eq!(tally(&canu["cabling"]), json!([106, 39, 4]));
    let sheets = json!({"SWITCH_TO_SWITCH": 34, "NON_COMPUTE_NODES": 39, "HARDWARE_MANAGEMENT": 20, "COMPUTE_NODES": 13});
    assert_eq!(canu["cabling"]["links_by_sheet"], sheets);
    assert_eq!(sizes(&canu["problems"], "check")["duplicate.rack"], 3);
}
