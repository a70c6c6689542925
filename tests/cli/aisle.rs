//! Findings say where their parts are, in every format.

use serde_json::{Value, json};

use crate::support::{Site, assert_contains, finding, items, named};

const INVENTORY: &str = "schema: 1
simulator: {}
cabling: plan.csv
defaults: {baseline: dgx-h100}
racks:
  rack-10:
    devices:
      - {name: b1, serial: SB1, unit: 3, bmc: {address: 192.0.2.3}, ssh: {address: 198.51.100.3}}
  rack-2:
    devices:
      - name: a[1-2]
        serial: SA[1-2]
        unit: [3, 12]
        bmc: {address: '192.0.2.[1-2]'}
        ssh: {address: '198.51.100.[1-2]'}
";

/// Three DGX H100 in two racks, whose cables are called `C-HOST-RAIL`.
pub fn site() -> Site {
    let mut plan = String::from("Cable ID,Host,Port,Switch,Switch Port\n");
    for (port, host) in (1..).zip(["b1", "a1", "a2"]) {
        for rail in 0..8 {
            plan += &format!("C-{host}-{rail},{host},rail {rail},leaf{rail},{port}\n");
        }
    }
    let site = Site::new();
    site.write("inventory.yaml", INVENTORY)
        .write("plan.csv", plan);
    site
}

fn locations(report: &Value, device: &str, check: &str) -> Value {
    finding(report, device, check)["locations"].clone()
}

#[test]
fn a_preflight_and_a_drift_say_where_each_fault_is() {
    let site = site();
    let faults = "--fault a1:rails-swapped --fault a2:xid-79 --fault b1:nvme-media-errors";
    let report = site.json(&format!("preflight all {faults}"), 1);
    assert_eq!(named(&report["devices"], "a2")["unit"], 12);
    assert_eq!(
        locations(&report, "a1", "cabling.links"),
        json!([{
            "part": "mlx5_10", "port": "OSFP2P1", "cable": "C-a1-6",
            "far_end": "leaf7:2", "planned_far_end": "leaf6:2",
        }])
    );
    // The Xid gives only a PCI address.
    assert_eq!(
        locations(&report, "a2", "gpu.xid"),
        json!([{"part": "GPU 0", "slot": "module 2", "serial": "SA2-G0"}])
    );

    let cable = "rack-2 U3, port OSFP2P1, cable C-a1-6, to leaf7:2 (planned leaf6:2)";
    for format in ["text", "markdown", "html", "junit"] {
        let shown = site
            .run(&format!("report last --format {format}"))
            .expect(1)
            .stdout;
        assert_contains(&shown, cable);
        assert_contains(&shown, "rack-2 U12, module 2, part serial SA2-G0");
        assert_contains(&shown, "rack-10 U3, part serial SB1-D9");
    }
    let sheet = site.run("report last --format csv").expect(1).stdout;
    assert_contains(&sheet, ",3,,mlx5_10,,OSFP2P1,C-a1-6,leaf7:2,leaf6:2,,\n");

    // The punch list walks rack-2 from the top, and then rack-10.
    let ticket = site.run("report last --format markdown").expect(1).stdout;
    let order = ["### FAIL a2", "### FAIL a1", "### FAIL b1"].map(|it| ticket.find(it).unwrap());
    assert!(order.is_sorted(), "{ticket}");

    let export = site.json("export slurm", 0);
    let blocker = &named(&export["devices"], "a2")["blockers"][0];
    assert_eq!(blocker["locations"][0]["unit"], 12);
    assert_eq!(blocker["locations"][0]["serial"], "SA2-G0");

    let drift = site.json("drift a2 --fault a2:gpu-missing", 1);
    let findings = items(&named(&drift["devices"], "a2")["findings"]);
    let gone: Vec<&Value> = findings.flat_map(|it| items(&it["locations"])).collect();
    assert!(gone.iter().any(|at| at["serial"] == "SA2-G7"), "{gone:?}");
}

#[test]
fn each_test_says_where_its_culprit_is() {
    let site = site();
    let stages = [
        "{name: p, test: preflight}",
        "{name: d, test: dcgm}",
        "{name: l, test: link-quality}",
        "{name: b, test: reboot}",
    ];
    site.write(
        "p.yaml",
        format!("schema: 1\nstages: [{}]\n", stages.join(", ")),
    );
    let faults = "--fault a1:dim-optics --fault a2:boot-loses-gpu --fault b1:dcgm-memory";
    let report = site.json(&format!("accept all --playbook p.yaml --yes {faults}"), 1);
    assert_eq!(
        locations(&report, "a1", "link.optics"),
        json!([{
            "part": "mlx5_0", "port": "OSFP4P2", "cable": "C-a1-0",
            "far_end": "leaf0:2", "cable_serial": "SA1-C0",
        }])
    );
    assert_eq!(locations(&report, "b1", "dcgm.diag")[0]["serial"], "SB1-G7");
    // The GPU is gone, so its serial is that of the reading before the boot.
    let vanished = &locations(&report, "a2", "reboot.parts")[0];
    assert_eq!(vanished["slot"], "module 7");
    assert_eq!(vanished["serial"], "SA2-G7");
}
