//! Every fault gives its own finding on its own device, and nothing else.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::Value;

use crate::snapshot;
use crate::support::{Site, all_problems, column, fields, finding, items, named, text};

/// The faults of parts that a GB200 compute tray does not have.
pub const GB200_LACKS: &[&str] = &[
    "tpm-off",
    "psu-failed",
    "cord-unplugged",
    "redundancy-lost",
    "hot-aisle",
    "damp",
    "poor-airflow",
    "old-fabric-manager",
    "ntp-from-dhcp",
    "fabric-manager-stopped",
    "nvlsm-stopped",
];
/// The faults of parts that a DGX H100 does not have, or whose number its platform pins.
pub const DGX_LACKS: &[&str] = &[
    "fan-missing",
    "ntp-from-dhcp",
    "wrong-syslog",
    "nvlsm-stopped",
    "redundancy-lost",
    "leak",
    "leak-unreadable",
    "leaks-when-off",
    "damp",
    "poor-airflow",
    "imex-stopped",
    "split-domain",
];
/// The faults that only an NVLink switch tray can have.
const SWITCH_ONLY: &[&str] = &["switch-unhealthy", "old-nvos", "nmx-down"];
/// The faults that only a CDU can have.
const CDU_ONLY: &[&str] = &[
    "cdu-leak",
    "no-flow",
    "low-flow",
    "pump-failed",
    "no-standby-pump",
    "warm-coolant",
    "high-coolant-rise",
    "low-coolant-pressure",
    "condensation",
    "reservoir-low",
    "filter-clogged",
];
/// A hang needs a short deadline, which a busy machine could miss unaided. It has its own test.
const HANG: &str = "nvidia-smi-hangs";

/// Where NTP servers are pinned, this also fails `bmc.ntp`. It has its own test.
const CLOCK: &str = "bmc-clock";

/// Whether a fault can be planted, among others, on a compute node that `lacks` these.
pub fn fits_compute_node(name: &str, lacks: &[&str]) -> bool {
    let is_of_equipment = name.starts_with("pdu-") || CDU_ONLY.contains(&name);
    let has_own_test = name == HANG || name == CLOCK;
    !has_own_test && !is_of_equipment && !lacks.contains(&name) && !SWITCH_ONLY.contains(&name)
}

/// A baseline that pins everything that can be pinned on a compute node of this platform.
pub fn compute_baseline(platform: &str) -> String {
    let pins = include_str!("../fixtures/every-pin.yaml");
    let baseline = format!("{pins}platform: {platform}\n");
    if platform == "gb200-nvl72" {
        // Its BMC cannot show a TPM, so that pin would be unknown.
        return baseline.replace(" tpm: true,", "");
    }
    // These BMCs have no place for syslog.
    let baseline = baseline.replace(" syslog: \"logs.example:601\",", "");
    baseline.replace("  cuda:", "  fabric_manager: 580.126.09\n  cuda:")
}

/// The simulator's faults, without those that show only under load.
pub fn preflight_faults(site: &Site) -> Vec<Value> {
    let checks = site.json("checks", 0);
    let load_checks = column(&checks["acceptance_checks"], "id");
    items(&site.json("sim faults", 0)["faults"])
        .filter(|fault| !load_checks.contains(&text(&fault["gives"]["check"])))
        .cloned()
        .collect()
}

/// Writes an inventory and a cabling plan with one device for each name, each in its own rack.
fn write_one_rack_each(site: &Site, role: &str, names: &[&str]) {
    let mut inventory = String::from(
        "\
schema: 1
simulator: {}
cabling: plan.csv
defaults:
  facility: {inlet: 18..27 C, humidity: 45..60 %, rise: 10..15 C, rack_power: '<= 45 kW',
    coolant_flow: 50..90 L/min, coolant_supply: 12..18 C, coolant_rise: 3..9 C,
    coolant_pressure: 2..3 bar, dew_point_margin: '>= 15 C'}
racks:
",
    );
    let mut plan = String::from("Host,Port,Switch,Switch Port\n");
    let mut addresses = String::from("baseline: ./pins.yaml, bmc: {address: 192.0.2.1}");
    if ["compute", "nvlink-switch"].contains(&role) {
        addresses += ", ssh: {address: 198.51.100.1}";
    }
    for (name, switch_port) in names.iter().zip(101..) {
        let device = format!("name: {name}, role: {role}, serial: S-{name}, {addresses}");
        writeln!(inventory, "  {name}.rack: {{devices: [{{{device}}}]}}").unwrap();
        writeln!(plan, "{name},eno1,tor,swp{switch_port}").unwrap();
    }
    site.write("inventory.yaml", inventory);
    site.write("plan.csv", plan);
}

/// Plants each fault that `fits` on a device named after it, and adds a clean device. One
/// preflight of them all must give each fault's own finding, and no other.
fn plant_each(role: &str, baseline: &str, fits: impl Fn(&str) -> bool) {
    let site = Site::new();
    let mut planted = preflight_faults(&site);
    planted.retain(|fault| fits(text(&fault["name"])));
    assert!(!planted.is_empty());

    let mut names = Vec::new();
    let mut line = String::from("preflight all --timeout 5m");
    let mut expected = BTreeSet::new();
    for fault in &planted {
        let name = text(&fault["name"]);
        names.push(name);
        line += &format!(" --fault {name}:{name}");
        if !fault["gives"].is_null() {
            expected.insert(format!(
                "{name} {}",
                fields(&fault["gives"], &["status", "check"])
            ));
        }
    }
    names.push("clean");
    write_one_rack_each(&site, role, &names);
    site.write("pins.yaml", baseline);
    let report = site.json(&line, 1);

    // A rack's finding counts as that of its only device.
    let found: BTreeSet<String> = all_problems(&report)
        .iter()
        .map(|problem| problem.replace(".rack ", " "))
        .collect();
    let missed: Vec<_> = expected.difference(&found).collect();
    let extra: Vec<_> = found.difference(&expected).collect();
    assert!(
        missed.is_empty() && extra.is_empty(),
        "missed: {missed:#?}\nextra: {extra:#?}"
    );

    for fault in &planted {
        assert_verdict_follows_from(fault, &report);
    }
}

/// Asserts that a fault's rack has the right verdict, and that its device fails no other check.
fn assert_verdict_follows_from(fault: &Value, report: &Value) {
    let name = text(&fault["name"]);
    let verdict = match text(&fault["gives"]["status"]) {
        "fail" => "fail",
        "unknown" => "incomplete",
        _ => "pass",
    };
    let rack = named(&report["racks"], &format!("{name}.rack"));
    assert_eq!(rack["verdict"], verdict, "{fault}");

    for finding in items(&named(&report["devices"], name)["findings"]) {
        if finding["status"] == "fail" {
            assert_eq!(finding["check"], fault["gives"]["check"], "{fault}");
        }
    }
}

#[test]
fn on_a_gb200_tray() {
    let baseline = compute_baseline("gb200-nvl72");
    plant_each("compute", &baseline, |name| {
        fits_compute_node(name, GB200_LACKS)
    });
}

#[test]
fn on_a_dgx_h100() {
    let baseline = compute_baseline("dgx-h100");
    plant_each("compute", &baseline, |name| {
        fits_compute_node(name, DGX_LACKS)
    });
}

/// Its host is a DGX's, so only what differs is planted.
#[test]
fn on_an_hgx_server() {
    let names = [
        "host-off",
        "wrong-serial",
        "old-bios",
        "tpm-off",
        "drive-failing",
        "gpu-critical",
        "psu-failed",
        "redundancy-lost",
        "fan-stopped",
        "hot-aisle",
        "damp",
        "poor-airflow",
        "rack-overload",
        "gpu-missing",
        "nvlink-down",
        "fabric-manager-stopped",
        "nvlsm-stopped",
        "fan-missing",
    ];
    let baseline = compute_baseline("hgx-b200");
    plant_each("compute", &baseline, |name| names.contains(&name));
}

#[test]
fn on_a_switch_tray() {
    let names = [
        "bmc-down",
        "ssh-down",
        "host-off",
        "wrong-serial",
        "old-bmc",
        "old-switch-firmware",
        "leak",
        "overheating",
    ];
    let baseline = include_str!("../../inventories/baselines/gb200-switch.yaml");
    plant_each("nvlink-switch", baseline, |name| {
        SWITCH_ONLY.contains(&name) || names.contains(&name)
    });
}

#[test]
fn on_a_power_shelf() {
    let names = [
        "bmc-password",
        "wrong-serial",
        "old-bmc",
        "psu-failed",
        "cord-unplugged",
        "fan-stopped",
        "hot-aisle",
        "rack-overload",
        "old-log-entry",
    ];
    let baseline = include_str!("../../inventories/baselines/gb200-shelf.yaml");
    plant_each("power-shelf", baseline, |name| names.contains(&name));
}

#[test]
fn on_a_cdu() {
    let names = [
        "bmc-down",
        "bmc-password",
        "wrong-serial",
        "old-bmc",
        "wrong-ntp",
        "stray-account",
    ];
    let baseline = "schema: 1\nrole: cdu\nfirmware: {bmc: 1.4.2}\nhardware: {leak_detectors: 3}\n\
                    bmc: {ntp: time.example, accounts: admin}\n";
    plant_each("cdu", baseline, |name| {
        CDU_ONLY.contains(&name) || names.contains(&name)
    });
}

#[test]
fn every_check_has_a_fault() {
    let site = Site::new();
    let faults = preflight_faults(&site);
    let checks = site.json("checks", 0);
    let ids = column(&checks["checks"], "id");
    assert!(!ids.is_empty());
    for id in ids {
        let has_fault = faults.iter().any(|fault| fault["gives"]["check"] == id);
        assert!(has_fault, "no fault gives {id}");
    }
}

#[test]
fn a_hung_nvidia_smi_costs_one_deadline_on_one_host() {
    let site = Site::new();
    let report = site.json(
        "preflight a-n01 a-n02 --via ssh --timeout 10s --fault a-n01:nvidia-smi-hangs",
        3,
    );
    assert_eq!(all_problems(&report), ["a-n01 unknown gpu.responds"]);
    assert_eq!(
        finding(&report, "a-n01", "software.kernel")["status"],
        "pass"
    );
    assert_eq!(site.state().matches("\"timed_out\"").count(), 1);
}

#[test]
fn a_fault_that_cannot_be_planted_is_refused() {
    let site = Site::new();
    let refusal = |fault: &str| {
        site.run(&format!("preflight rack-a --fault {fault}"))
            .expect(2)
            .stderr
    };
    snapshot!(
        "refused_faults",
        ["a-ps1:old-driver", "a-n01:laek", "a-n99:leak", "leak"]
            .map(refusal)
            .concat()
    );
}

#[test]
fn faults_are_planted_all_or_none() {
    let site = Site::new();
    site.run("sim plant a-n01:old-driver a-ps1:slow-gpu")
        .expect(2);
    site.run("preflight a-n01 --only software").expect(0);
}
