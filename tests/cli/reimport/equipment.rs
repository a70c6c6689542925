//! PDUs, switches and the like do not become compute nodes, and real devices are not dropped.

use serde_json::json;

use super::{devices, import};
use crate::support::{Site, column, named};

/// The names of the devices that a file gives.
fn kept(text: &str, options: &str) -> String {
    let site = Site::new();
    import(site.write("list", text), &format!("list {options}"));
    column(&devices(&site), "name").join(" ")
}

#[test]
fn any_column_of_a_sheet_may_show_other_equipment() {
    let sheet = "\
Name,Type,Model,Description,Serial
x1,PDU,,,1.6E+12
x2,,MQM9700-NS2F,,S2
x3,,,In-rack coolant distribution unit,S3
r1-leaf-2,,,,S4
x5,Compute,SN5600,,S5
x6,Storage node,PowerEdge R760,,S6
tor-gpu01,,,next to the PDU,S7
sw08,,PowerEdge XE9680,,S8
x9,Switch,GB200 NVLink Switch Tray,,S9
x10,Power,Power Shelf 33kW,,S10
nvsw1,,GB200 NVL72,,S11
x12,Server,HGX H100 with NVSwitch,,S12
Patch panels
x13,,,,S13
";
    let site = Site::new();
    let report = import(site.write("s.csv", sheet), "s.csv");
    let left_out = ["x1", "x2", "x3", "r1-leaf-2", "x5", "x6", "x13"];
    assert_eq!(column(&report["left_out"], "name"), left_out);
    let roles = [
        "compute",
        "compute",
        "nvlink-switch",
        "power-shelf",
        "nvlink-switch",
        "compute",
    ];
    assert_eq!(column(&devices(&site), "role"), roles);

    import(
        &site,
        "s.csv --role 'storage node=compute' --role 'r1-*=nvlink-switch'",
    );
    assert_eq!(named(&devices(&site), "x6")["role"], "compute");
    assert_eq!(named(&devices(&site), "r1-leaf-2")["role"], "nvlink-switch");
}

#[test]
fn nine_switches_beside_eighteen_trays_are_nvlink_switches() {
    let mut sheet = "Name,Role\n".to_owned();
    for number in 1..=27 {
        sheet += &format!(
            "x{number},{}\n",
            if number > 18 { "Switch" } else { "Compute" }
        );
    }
    let site = Site::new();
    import(site.write("s.csv", sheet), "s.csv");
    assert_eq!(named(&devices(&site), "x27")["role"], "nvlink-switch");
}

#[test]
fn other_tools_files_lose_their_other_equipment_too() {
    let ansible = "\
[gpu]\na1\n[storage]\na1\nb1\n[leaf1]\nc1\n[pdus]\nd1\n[misc]\ne1 ansible_network_os=eos\ncdu1\n";
    assert_eq!(kept(ansible, ""), "a1 c1");
    assert_eq!(
        kept("NodeName=tor[1-2] CPUs=8\nNodeName=pdu1\n", ""),
        "tor1 tor2"
    );
    let netbox = json!([
        {"name": "a", "role": {"name": "Router"}},
        {"name": "b", "device_type": {"model": "X", "manufacturer": {"name": "Raritan"}}},
        {"name": "c", "role": {"name": "Server"}, "description": "PDU A"},
    ]);
    assert_eq!(kept(&netbox.to_string(), ""), "c");
    assert_eq!(kept(&netbox.to_string(), "--role router=compute"), "a c");
}

#[test]
fn a_server_is_not_left_out_for_a_word_that_could_mean_something_else() {
    let sheet = "\
Name,Type,Model,Description,BMC IP,Host IP
tor1-001,,,,192.0.2.1,198.51.100.1
tor2,,,,192.0.2.2,
x3,,SR680a V3,Leaf 3,192.0.2.3,
x4,RackPDU,,,192.0.2.4,
x5,Switch1,,,192.0.2.5,
x6,NVSwitch1,,,192.0.2.6,
";
    let site = Site::new();
    import(site.write("s.csv", sheet), "s.csv");
    let listed = devices(&site);
    assert_eq!(column(&listed, "name"), ["tor1-001", "x3", "x4", "x6"]);
    assert_eq!(named(&listed, "x4")["role"], "pdu");
    assert_eq!(named(&listed, "x6")["role"], "nvlink-switch");
    assert_eq!(kept("[storage]\na1\nb1\n[slurm-node]\na1\n", ""), "a1");
}

#[test]
fn lint_checks_other_equipment_too() {
    let site = Site::new();
    let sheet = "Name,Role,BMC IP\nx1,PDU,192.0.2.1\n";
    site.write("s.csv", sheet)
        .run("inventory lint s.csv")
        .expect(0);
    site.write("s.csv", format!("{sheet}x2,Server,192.0.2.1\n"))
        .run("inventory lint s.csv")
        .expect(1);
}
