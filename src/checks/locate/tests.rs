//! Tests that parts are located rightly on real captures, and not at all where that is in doubt.

use std::path::PathBuf;

use serde_json::Value;

use super::{PartTable, tray_slot};
use crate::checks::bmc_tests::capture::{Capture, key_of, preflight};
use crate::checks::fake_host::{FakeHost, run_of_one_host};
use crate::checks::{Observed, Target, judge};
use crate::config::definitions;
use crate::facts::host::{lspci, network, nvidia_smi};
use crate::model::finding::Finding;
use crate::model::location::{Location, Part};
use crate::run::Run;

const H100: &str = "node/nvidia-smi-xml/h100-8gpu-580.xml";

fn capture(name: &str) -> String {
    let corpus = std::env::var_os("BRINGUP_CORPUS").expect("set BRINGUP_CORPUS");
    std::fs::read_to_string(PathBuf::from(corpus).join(name)).unwrap()
}

fn host_with_smi(xml: &str) -> FakeHost {
    let mut host = FakeHost::new();
    let path = host.write("smi.xml", xml);
    host.install_tool("nvidia-smi", &path);
    host.run(&nvidia_smi::PROBE);
    host
}

fn observe(run: &Run, host: &FakeHost) -> Observed {
    Observed::new(run.bmc_subject(&run.devices[0]), None, Some(&host.evidence))
}

/// The table after these readings of one host, in order.
fn table_of(pins: &str, readings: &[&FakeHost]) -> PartTable {
    let mut run = run_of_one_host("gpu", pins);
    run.use_definitions(definitions::built_in().clone());
    let mut table = PartTable::default();
    for host in readings {
        table.note_whole_reading(&Target::new(&run.devices[0], &observe(&run, host), &run));
    }
    table
}

fn find(table: &PartTable, part: Part) -> Vec<String> {
    table.find(&part).iter().map(Location::to_string).collect()
}

/// nvidia-smi's report as it would be if the GPU at `index` had vanished.
fn without_gpu(xml: &str, index: usize) -> String {
    let (start, _) = xml.match_indices("<gpu id=").nth(index).unwrap();
    let end = start + xml[start..].find("</gpu>").unwrap() + "</gpu>".len();
    format!("{}{}", &xml[..start], &xml[end..]).replace("<attached_gpus>8", "<attached_gpus>7")
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn a_gpus_slot_is_its_module_and_not_its_number() {
    let cases = [
        (H100, "module 7, part serial 1650000000001", None),
        (
            "node/nvidia-smi-xml/gb200-4gpu-580.xml",
            "module 2, part serial 1650000000001",
            Some(14),
        ),
        (
            "node-more/nvidia-smi-xml/gb300-4gpu-580.xml",
            "module 2, part serial 1650000000001",
            Some(25),
        ),
        // A card says that it is module 1 whatever its slot, and this one's serial is all zeros.
        (
            "node/nvidia-smi-xml/l40s-1gpu-595.xml",
            "part serial 1650000000001",
            None,
        ),
        ("node/nvidia-smi-xml/t4-515-schema-v11.xml", "", None),
    ];
    for (name, expected, slot) in cases {
        let host = host_with_smi(&capture(name));
        assert_eq!(
            find(&table_of("", &[&host]), Part::Gpu(0)),
            [expected],
            "{name}"
        );
        let run = run_of_one_host("gpu", "");
        assert_eq!(tray_slot(&observe(&run, &host)), slot, "{name}");
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn a_vanished_gpu_has_a_serial_only_from_an_earlier_reading() {
    let pins = "gpu: {count: 8}";
    let whole = host_with_smi(&capture(H100));
    let short = host_with_smi(&without_gpu(&capture(H100), 1));

    let run = run_of_one_host("gpu.count", pins);
    let report = judge(&run, &[observe(&run, &short)]);
    let mut findings = report.devices[0].findings.iter();
    let mut missing = findings.find(|it| it.status.is_problem()).unwrap().clone();
    assert_eq!(missing.locations.len(), 1);
    assert_eq!(missing.locations[0].to_string(), "module 5");

    let table = table_of(pins, &[&whole, &short]);
    table.locate(&mut missing);
    let vanished = "module 5, part serial 1650000000002";
    assert_eq!(missing.locations[0].to_string(), vanished);
    // An Xid gives the address without a function.
    assert_eq!(find(&table, Part::GpuAt("0000:64:00".into())), [vanished]);
    // Its number now belongs to its neighbour.
    assert!(find(&table, Part::Gpu(1))[0].ends_with("1650000000003"));

    // A boot has moved the last GPU to the vanished one's address. It is not the missing one.
    let last = capture(H100).match_indices("<gpu id=\"").last().unwrap().0 + "<gpu id=\"".len();
    let last_address = capture(H100)[last..].split('"').next().unwrap().to_owned();
    let moved = without_gpu(&capture(H100), 1).replace(&last_address, "00000000:64:00.0");
    let moved = host_with_smi(&moved);
    let report = judge(&run, &[observe(&run, &moved)]);
    let mut findings = report.devices[0].findings.iter();
    let mut missing = findings.find(|it| it.status.is_problem()).unwrap().clone();
    table_of(pins, &[&whole, &moved]).locate(&mut missing);
    assert_eq!(missing.locations[0].to_string(), "module 5");
    table_of(pins, &[&whole]).locate(&mut missing);
    assert_eq!(missing.locations[0].to_string(), vanished);

    let mut table = table_of(pins, &[&whole]);
    table.doubt_numbering(&observe(&run, &short));
    assert!(find(&table, Part::Gpu(1)).is_empty());
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn an_adapter_has_the_serial_of_its_product_data() {
    let text = capture("node/lspci/h100-8gpu-vvv.txt");
    let mut host = FakeHost::new();
    let path = host.write("lspci.txt", &text);
    host.install_tool("lspci", &path);
    host.run(&lspci::DETAILS);
    let table = table_of("", &[&host]);

    let mut checked = 0;
    for function in text.split("\n\n") {
        if let Some((_, rest)) = function.split_once("[SN] Serial number: ") {
            let address = function.split_whitespace().next().unwrap();
            let found = table.find(&Part::Named(address.into()));
            assert_eq!(found[0].serial.as_deref(), rest.split_whitespace().next());
            checked += 1;
        }
    }
    assert_eq!(checked, 12);
}

/// A host whose adapters are at these PCI addresses, and are numbered in this order.
fn host_with_adapters(addresses: &[&str]) -> FakeHost {
    let mut host = FakeHost::new();
    for (number, address) in addresses.iter().enumerate() {
        let folder = format!("sys/class/infiniband/mlx5_{number}");
        host.write(&format!("{folder}/ports/1/state"), "1: DOWN\n");
        let uevent = format!("PCI_SLOT_NAME={address}\n");
        host.write(&format!("{folder}/device/uevent"), &uevent);
    }
    host.run(&network::PROBE);
    host
}

#[test]
fn a_port_keeps_no_label_by_name_once_an_adapter_is_lost() {
    let labels =
        "network: {ports: {mlx5_0: rail 0, mlx5_1: rail 1}, labels: {A: mlx5_0, B: rail 1}}";
    let whole = host_with_adapters(&["0000:18:00.0", "0000:40:00.0"]);
    let table = table_of(labels, &[&whole]);
    assert_eq!(find(&table, Part::Rail(0)), ["port A"]);
    assert_eq!(find(&table, Part::Port("mlx5_1".into())), ["port B"]);

    // The second adapter has taken the name of the first.
    let short = host_with_adapters(&["0000:40:00.0"]);
    assert_eq!(find(&table_of(labels, &[&short]), Part::Rail(0)), [""]);
    let dgx = format!("platform: dgx-h100\n{labels}");
    assert_eq!(
        find(&table_of(&dgx, &[&short]), Part::Rail(0)),
        ["port OSFP3P2"]
    );
}

/// The problems of a captured machine once the resource at `path` is critical.
fn problems_with_critical(machine: &str, path: &str) -> Vec<Finding> {
    let mut capture = Capture::load(machine);
    let (path, pointer) = path.split_once('#').unwrap_or((path, ""));
    let body = capture
        .bodies
        .get_mut(&key_of(&format!("/redfish/v1/{path}")));
    let part = body.unwrap().pointer_mut(pointer).unwrap();
    part["Status"]["Health"] = Value::from("Critical");
    capture.findings(&preflight())
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn a_bmcs_part_has_its_label_and_its_serial() {
    let cases = [
        (
            "nvidia-dgx-h100",
            "Systems/HGX_Baseboard_0/Processors/GPU_SXM_5",
            "SXM5, part serial 1652923003447",
        ),
        (
            "nvidia-gb200-compute-tray",
            "Systems/HGX_Baseboard_0/Processors/GPU_2",
            "GPU_0 on ProcessorModule_1",
        ),
        (
            "nvidia-gb200-compute-tray",
            "Systems/System_0/Storage/1/Drives/200",
            "NVMe E1.S Slot 0, part serial S6RMNG0X506940",
        ),
        (
            "supermicro-sys-821ge-tnhr",
            "Systems/1/Memory/1",
            "P1-DIMMA1, part serial 80CE012314049467FF",
        ),
        (
            "gigabyte-h262-z63",
            "Systems/Self/Memory/1",
            "DIMM_P0_A0, part serial 12BBD2FD",
        ),
        (
            "dell-r750-idrac9-fw7",
            "Systems/System.Embedded.1/Memory/DIMM.Socket.A1",
            "DIMM A1, part serial 50D28751",
        ),
        (
            "lenovo-sr670-v2",
            "Chassis/1/Power#/PowerSupplies/1",
            "PSU2, part serial D1DG36M07BW",
        ),
        (
            "lenovo-sr670-v2",
            "Chassis/1/Thermal#/Fans/1",
            "Fan 1B Tach",
        ),
    ];
    for (machine, path, expected) in cases {
        let findings = problems_with_critical(&format!("redfish/{machine}"), path);
        let locations = findings.iter().flat_map(|finding| &finding.locations);
        let found: Vec<String> = locations.map(Location::to_string).collect();
        assert!(
            found.iter().any(|it| it == expected),
            "{machine} {path}: {found:?}"
        );
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn a_trays_slot_comes_from_its_cable_cartridges() {
    let cases = [
        ("redfish/nvidia-gb200-compute-tray", Some(1)),
        ("redfish-more/supermicro-gb300-compute-tray", Some(27)),
        ("redfish/nvidia-dgx-h100", None),
    ];
    for (machine, slot) in cases {
        let observed = Capture::load(machine).observe(&preflight());
        assert_eq!(tray_slot(&observed), slot, "{machine}");
    }
}
