//! Every fault gives its own finding on its own device, and nothing else.

use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::Value;

use crate::support::{Site, all_problems, items, text};

pub struct Machine {
    role: &'static str,
    pub baseline: String,
    /// The faults that it has no part for.
    lacks: &'static str,
}

pub fn compute(platform: &str, lacks: &'static str) -> Machine {
    let mut baseline = format!(
        "{}platform: {platform}\n",
        include_str!("../fixtures/every-pin.yaml")
    );
    if platform != "gb200-nvl72" {
        baseline = baseline.replace("  cuda:", "  fabric_manager: 580.126.09\n  cuda:");
    }
    Machine {
        role: "compute",
        baseline,
        lacks,
    }
}

/// Those that a preflight shows.
pub fn faults(site: &Site) -> Vec<Value> {
    let checks = site.json("checks", 0);
    let needs_load = |fault: &Value| {
        items(&checks["acceptance_checks"]).any(|check| check["id"] == fault["gives"]["check"])
    };
    items(&site.json("sim faults", 0)["faults"])
        .filter(|fault| !needs_load(fault))
        .cloned()
        .collect()
}

/// One rack for each fault, and a clean one, all in one run.
fn plant_each(machine: &Machine, fits: impl Fn(&str) -> bool) {
    let site = Site::new();
    let faults = faults(&site);
    let fits = |fault: &&Value| {
        fits(text(&fault["name"])) && !machine.lacks.split(' ').any(|name| fault["name"] == name)
    };
    // A hang needs a short deadline, which a busy machine could pass by itself. It has its own test.
    let planted: Vec<&Value> = faults
        .iter()
        .filter(fits)
        .filter(|fault| fault["name"] != "nvidia-smi-hangs")
        .collect();
    let mut inventory = String::from(
        "schema: 1\nsimulator: {}\ncabling: plan.csv\ndefaults:\n  baseline: ./pins.yaml\n  \
         facility: {inlet: 18..27 C, humidity: 45..60 %, rise: 10..15 C, rack_power: '<= 45 kW'}\nracks:\n",
    );
    let mut plan = String::from("Host,Port,Switch,Switch Port\n");
    let ssh = if machine.role == "power-shelf" {
        ""
    } else {
        ", ssh: {address: 198.51.100.1}"
    };
    for name in planted
        .iter()
        .map(|fault| text(&fault["name"]))
        .chain(["clean"])
    {
        let device = format!(
            "name: {name}, role: {}, serial: S-{name}, bmc: {{address: 192.0.2.1}}{ssh}",
            machine.role
        );
        plan += &format!("{name},eno1,tor,swp{}\n", 100 + plan.lines().count());
        writeln!(inventory, "  {name}.rack: {{devices: [{{{device}}}]}}").unwrap();
    }
    site.write("inventory.yaml", inventory)
        .write("plan.csv", plan)
        .write("pins.yaml", &machine.baseline);

    let flags: String = planted
        .iter()
        .map(|fault| format!(" --fault {0}:{0}", text(&fault["name"])))
        .collect();
    let report = site.json(&format!("preflight all --timeout 5m{flags}"), 1);
    let found: BTreeSet<String> = all_problems(&report)
        .iter()
        .map(|line| line.replace(".rack ", " "))
        .collect();
    let expected = planted
        .iter()
        .filter(|fault| !fault["gives"].is_null())
        .map(|fault| {
            format!(
                "{} {} {}",
                text(&fault["name"]),
                text(&fault["gives"]["status"]),
                text(&fault["gives"]["check"])
            )
        });
    let expected: BTreeSet<String> = expected.collect();
    let (missed, extra): (Vec<_>, Vec<_>) = (
        expected.difference(&found).collect(),
        found.difference(&expected).collect(),
    );
    assert!(
        missed.is_empty() && extra.is_empty(),
        "missed: {missed:#?}\nextra: {extra:#?}"
    );

    for (fault, (rack, device)) in planted
        .iter()
        .zip(items(&report["racks"]).zip(items(&report["devices"])))
    {
        let verdict = [("fail", "fail"), ("unknown", "incomplete")]
            .iter()
            .find(|(s, _)| fault["gives"]["status"] == *s);
        assert_eq!(
            rack["verdict"],
            verdict.map_or("pass", |(_, verdict)| verdict),
            "{fault}"
        );
        let failed = items(&device["findings"]).filter(|finding| finding["status"] == "fail");
        assert!(
            failed
                .into_iter()
                .all(|finding| finding["check"] == fault["gives"]["check"]),
            "{fault}"
        );
    }
}

pub const GB200_LACKS: &str = "tpm-off psu-failed redundancy-lost hot-aisle damp poor-airflow old-fabric-manager fabric-manager-stopped";
pub const DGX_LACKS: &str = "redundancy-lost leak leak-unreadable leaks-when-off damp poor-airflow imex-stopped split-domain";
pub const SWITCH_ONLY: &str = "switch-unhealthy old-nvos nmx-down";

pub fn is_among(names: &str) -> impl Fn(&str) -> bool {
    move |name| names.split_whitespace().any(|listed| listed == name)
}

#[test]
fn on_a_gb200_tray() {
    plant_each(&compute("gb200-nvl72", GB200_LACKS), |name| {
        !is_among(SWITCH_ONLY)(name)
    });
}

#[test]
fn on_a_dgx_h100() {
    plant_each(&compute("dgx-h100", DGX_LACKS), |name| {
        !is_among(SWITCH_ONLY)(name)
    });
}

/// Its host is a DGX's, so only what differs is planted.
#[test]
fn on_an_hgx_server() {
    let names = "host-off wrong-serial old-bios tpm-off drive-failing gpu-critical psu-failed redundancy-lost fan-stopped \
                 hot-aisle damp poor-airflow rack-overload gpu-missing nvlink-down fabric-manager-stopped";
    plant_each(&compute("hgx-b200", ""), is_among(names));
}

#[test]
fn on_a_switch_tray() {
    let baseline = include_str!("../../inventories/baselines/gb200-switch.yaml").into();
    let names = format!(
        "{SWITCH_ONLY} bmc-down ssh-down host-off wrong-serial old-bmc old-switch-firmware leak overheating"
    );
    plant_each(
        &Machine {
            role: "nvlink-switch",
            baseline,
            lacks: "",
        },
        is_among(&names),
    );
}

#[test]
fn on_a_power_shelf() {
    let baseline = include_str!("../../inventories/baselines/gb200-shelf.yaml").into();
    let names = "bmc-password wrong-serial old-bmc psu-failed fan-stopped hot-aisle rack-overload old-log-entry";
    plant_each(
        &Machine {
            role: "power-shelf",
            baseline,
            lacks: "",
        },
        is_among(names),
    );
}

#[test]
fn every_check_has_a_fault() {
    let site = Site::new();
    let (faults, checks) = (faults(&site), site.json("checks", 0));
    let without = items(&checks["checks"])
        .filter(|check| !faults.iter().any(|f| f["gives"]["check"] == check["id"]));
    assert_eq!(
        without.map(|check| text(&check["id"])).collect::<Vec<_>>(),
        [""; 0]
    );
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
        crate::support::finding(&report, "a-n01", "software.kernel")["status"],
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
    crate::snapshot!(
        "refused_faults",
        ["a-ps1:old-driver", "a-n01:laek", "a-n99:leak", "leak"]
            .map(refusal)
            .concat()
    );
}
