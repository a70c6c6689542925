//! Captures of real hosts' tools, from the folder that `BRINGUP_CORPUS` names.
//!
//! Each goes through the probe's own script, with a stand-in for the tool that prints the capture.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Observed, judge};
use crate::config::access::{SshAccess, SshConfig};
use crate::config::device::Device;
use crate::facts::host::lspci::{self, Kind};
use crate::facts::host::nvidia_smi::{self, Field, Gpu};
use crate::facts::host::{HostFacts, Probe, kernel_log, neighbours, network, nvlink, nvme};
use crate::model::evidence::{CommandEnd, CommandOutput, HostEvidence};
use crate::run::Run;

/// The captures in one folder, with their right answers.
pub fn captures(folder: &str) -> Vec<(PathBuf, Value)> {
    let corpus =
        std::env::var_os("BRINGUP_CORPUS").expect("set BRINGUP_CORPUS to the folder of captures");
    let node = std::path::absolute(corpus).unwrap().join("node");
    let answers: serde_json::Map<_, _> =
        serde_json::from_slice(&fs::read(node.join("expected.json")).unwrap()).unwrap();
    let wanted = answers
        .into_iter()
        .filter(|(name, _)| name.starts_with(&format!("{folder}/")));
    let captures: Vec<_> = wanted
        .map(|(name, answer)| (node.join(name), answer))
        .collect();
    assert!(!captures.is_empty(), "no capture in {folder}");
    captures
}

struct Host {
    root: tempfile::TempDir,
    evidence: HostEvidence,
}

impl Host {
    fn new() -> Self {
        Self {
            root: tempfile::tempdir().unwrap(),
            evidence: HostEvidence::new(Timestamp::UNIX_EPOCH),
        }
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.root.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    fn with_tool(self, tool: &str, capture: &Path) -> Self {
        let path = self.write(
            &format!("bin/{tool}"),
            &format!("#!/bin/sh\ncat '{}'\n", capture.display()),
        );
        fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
        self
    }

    fn probed(mut self, probe: &Probe) -> Self {
        let root = self.root.path().display();
        let script = format!(
            "PATH={root}/bin:$PATH; {}",
            probe.script.replace("/sys/", &format!("{root}/sys/"))
        );
        // The folder may have a slash too many for `cut`.
        let script = script.replace("cut -d/ -f5", "awk -F/ '{print $(NF-1)}'");
        let ran = Command::new("sh").args(["-c", &script]).output().unwrap();
        let [stdout, stderr] =
            [ran.stdout, ran.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let end = CommandEnd::Exited(ran.status.code().unwrap());
        let output = CommandOutput {
            command: script,
            at: Timestamp::UNIX_EPOCH,
            millis: 0,
            end,
            stdout,
            stderr,
        };
        self.evidence.records.insert(probe.id.into(), output);
        self
    }

    fn facts(&self) -> HostFacts {
        crate::facts::host::read(&self.evidence).unwrap()
    }

    /// The worst status of these checks.
    fn verdict(self, checks: &str, pins: &str) -> String {
        let mut device = Device::bare("n1".parse().unwrap(), "r".parse().unwrap());
        device.ssh = Some(SshAccess::to("192.0.2.1".parse().unwrap(), SshConfig::None));
        device.baseline = Some("pins".into());
        let run = json!({
            "schema": 1, "id": "", "tool_version": "", "purpose": "preflight", "started": Timestamp::UNIX_EPOCH,
            "simulated": false, "inventory": "", "devices": [device], "slots": [], "acknowledged": {},
            "selection": {"only": checks.split(' ').collect::<Vec<_>>(), "skip": []},
            "baselines": {"pins": format!("schema: 1\n{pins}\n")},
        });
        let run: Run = serde_json::from_value(run).unwrap();
        let report = judge(
            &run,
            &[Observed::new(
                run.subject(&device),
                None,
                Some(&self.evidence),
            )],
        );
        report.devices[0]
            .findings
            .iter()
            .map(|finding| finding.status)
            .max()
            .unwrap()
            .to_string()
    }
}

/// One field of a GPU, spelt as nvidia-smi and the answers spell it.
fn spelt(gpu: &Gpu) -> Vec<(&'static str, Value)> {
    fn field<T>(field: &Field<T>, spell: impl Fn(&T) -> String) -> Value {
        field.as_ref().map_or("GPU is lost".into(), |value| {
            value.as_ref().map(spell).into()
        })
    }
    let text = |value| field(value, String::clone);
    let flag = |value, [off, on]: [&str; 2]| field(value, |is| if *is { on } else { off }.into());
    vec![
        ("product", text(&gpu.model)),
        ("vbios", text(&gpu.vbios)),
        (
            "persistence_mode",
            flag(&gpu.persistence, ["Disabled", "Enabled"]),
        ),
        ("mig_mode", flag(&gpu.mig, ["Disabled", "Enabled"])),
        ("ecc_mode", flag(&gpu.ecc, ["Disabled", "Enabled"])),
        ("remap_pending", flag(&gpu.remap_pending, ["No", "Yes"])),
        ("remap_failure", flag(&gpu.remap_failed, ["No", "Yes"])),
        (
            "dram_uncorrectable_volatile",
            field(&gpu.uncorrectable, u64::to_string),
        ),
        (
            "pcie_gen_current",
            field(&gpu.link_generation, u64::to_string),
        ),
        ("pcie_gen_max", field(&gpu.best_generation, u64::to_string)),
        (
            "pcie_width_current",
            field(&gpu.link_width, |lanes| format!("{lanes}x")),
        ),
        ("gpu_temp", field(&gpu.temperature, ToString::to_string)),
        (
            "power_limit",
            field(&gpu.power_limit, |watts| format!("{:.2} W", watts.0)),
        ),
        ("recovery_action", text(&gpu.recovery_action)),
        ("fabric_state", text(&gpu.fabric.state)),
        ("fabric_status", text(&gpu.fabric.status)),
        ("clique_id", text(&gpu.fabric.clique)),
        ("cluster_uuid", text(&gpu.fabric.cluster)),
    ]
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn nvidia_smi() {
    for (path, answer) in captures("nvidia-smi-xml") {
        let host = Host::new()
            .with_tool("nvidia-smi", &path)
            .probed(&nvidia_smi::PROBE);
        let smi = host.facts().smi.unwrap();
        let whole = json!([smi.driver, smi.cuda, smi.attached, smi.gpus.len()]);
        let keys = [
            "driver_version",
            "cuda_version",
            "attached_gpus",
            "gpu_elements",
        ];
        assert_eq!(whole, json!(keys.map(|key| &answer[key])), "{path:?}");
        for gpu in &smi.gpus {
            assert_eq!(
                gpu.address,
                answer["bus_ids"][gpu.index].as_str().unwrap().parse().ok()
            );
            for (key, found) in spelt(gpu) {
                let expected = answer[key].get(gpu.index).unwrap_or(&answer[key]);
                // Where a driver lacks these tags, older ones that mean the same stand in.
                let may_stand_in = key.starts_with("remap") || key == "recovery_action";
                match expected.as_str().filter(|text| *text != "N/A") {
                    None if may_stand_in => {
                        assert!(
                            !["Yes", "Reset"].iter().any(|bad| found == *bad),
                            "{path:?} {key}"
                        )
                    }
                    expected => assert_eq!(found.as_str(), expected, "{path:?} {key}"),
                }
            }
        }
        if answer["verdict"] != "parse-only" {
            let checks = "gpu.responds gpu.count gpu.model gpu.vbios gpu.modes gpu.ecc gpu.remap gpu.recovery gpu.slowdown \
                          nvlink.fabric pcie.gpu_link";
            let pins = format!("gpu: {{count: {}}}", smi.attached);
            assert_eq!(host.verdict(checks, &pins), answer["verdict"], "{path:?}");
        }
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn nvlinks() {
    for (path, answer) in captures("nvidia-smi-nvlink") {
        let host = Host::new()
            .with_tool("nvidia-smi", &path)
            .probed(&nvlink::PROBE);
        let gpus = host.facts().nvlinks.unwrap();
        assert_eq!(
            json!(gpus.iter().map(|gpu| gpu.index).collect::<Vec<_>>()),
            answer["gpu_indices"]
        );
        for gpu in &gpus {
            let mut rates: Vec<f64> = gpu.links.iter().filter_map(|(_, rate)| *rate).collect();
            assert_eq!(rates.len(), answer["active_links_per_gpu"], "{path:?}");
            rates.dedup();
            assert_eq!(json!(rates), answer["link_GBps"], "{path:?}");
        }
        let described = "<gpu><product_name>Some SXM module</product_name></gpu>"
            .repeat(gpus.last().unwrap().index + 1);
        let xml = format!(
            "<nvidia_smi_log><driver_version>1</driver_version><attached_gpus>1</attached_gpus>{described}</nvidia_smi_log>"
        );
        let xml = host.write("smi.xml", &xml);
        let host = host
            .with_tool("nvidia-smi", &xml)
            .probed(&nvidia_smi::PROBE);
        assert_eq!(
            host.verdict("nvlink.links", ""),
            answer["verdict"],
            "{path:?}"
        );
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn kernel_logs() {
    for (path, answer) in captures("dmesg") {
        let host = Host::new()
            .with_tool("journalctl", &path)
            .probed(&kernel_log::PROBE);
        let xids = host.facts().kernel_log.unwrap().xids;
        assert_eq!(
            Value::from_iter(xids.iter().map(|xid| (xid.code.to_string(), xid.times))),
            answer["xid_counts"]
        );
        assert!(
            xids.iter()
                .all(|xid| answer["devices"] == json!([xid.device])),
            "{path:?}"
        );
        assert_eq!(host.verdict("gpu.xid", ""), answer["verdict"], "{path:?}");
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn pci_buses() {
    for (path, answer) in captures("lspci") {
        let host = Host::new()
            .with_tool("lspci", &path)
            .probed(&lspci::LIST)
            .probed(&lspci::DETAILS);
        let bus = host.facts().pci_details.unwrap();
        let addresses = |key: &str| -> Vec<lspci::PciAddress> {
            answer[key]
                .as_array()
                .into_iter()
                .flatten()
                .map(|text| text.as_str().unwrap().parse().unwrap())
                .collect()
        };
        let those = |is: fn(&lspci::Function) -> bool| {
            bus.iter()
                .filter(|f| is(f))
                .map(|f| f.address)
                .collect::<Vec<_>>()
        };
        assert_eq!(bus.len(), answer["functions"], "{path:?}");
        assert_eq!(
            those(|function| function.kind == Kind::Gpu),
            addresses("gpus"),
            "{path:?}"
        );
        assert_eq!(
            those(|function| function.kind == Kind::NvSwitch).len(),
            answer["nvswitches"],
            "{path:?}"
        );
        assert_eq!(
            those(|function| function.redirects == Some(true)),
            addresses("acs_reqredir_on"),
            "{path:?}"
        );
        let pins = format!("gpu: {{count: {}}}", addresses("gpus").len());
        assert_eq!(
            host.verdict("pcie.gpus pcie.links pcie.acs", &pins),
            answer["verdict"],
            "{path:?}"
        );
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn smart_logs() {
    // The folder also has smartctl's output, which bringup does not run.
    for (path, answer) in captures("nvme")
        .into_iter()
        .filter(|(_, answer)| answer["temperature_K"].is_number())
    {
        let host = Host::new().with_tool("nvme", &path);
        host.write("sys/class/nvme/nvme0/transport", "pcie\n");
        host.write("sys/class/nvme/nvme0/state", "live\n");
        let host = host.probed(&nvme::CONTROLLERS).probed(&nvme::HEALTH);
        let log = &host.facts().nvme_health.items[0];
        let expected = ["temperature_K", "critical_warning", "media_errors"]
            .map(|key| answer[key].as_f64().unwrap());
        assert_eq!(
            [
                log.temperature.0 + 273.0,
                log.critical_warning,
                log.media_errors
            ],
            expected
        );
        assert_eq!(
            host.verdict("host.nvme_health", ""),
            answer["verdict"],
            "{path:?}"
        );
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn infiniband_ports() {
    for (path, answer) in captures("sysfs-infiniband") {
        let host = Host::new();
        symlink(
            path,
            host.write("sys/class/.keep", "")
                .with_file_name("infiniband"),
        )
        .unwrap();
        let ports = host.probed(&network::PROBE).facts().network.unwrap().ports;
        assert_eq!(ports.len(), 2);
        for port in ports {
            let right = |key: &str| answer[&port.name][key].as_str().unwrap().to_owned();
            assert_eq!(
                [port.firmware.unwrap(), port.board_id.unwrap()],
                ["fw_ver", "board_id"].map(right)
            );
            assert_eq!(
                [
                    port.link.unwrap().to_string(),
                    port.times_downed.unwrap().to_string()
                ],
                ["link_layer", "link_downed"].map(right)
            );
            assert!(
                right("state").ends_with(&port.state)
                    && right("phys_state").ends_with(&port.physical_state.unwrap())
            );
            assert!(right("rate").starts_with(&port.rate.unwrap().to_string()));
        }
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn every_link_of_a_fabric_is_read() {
    for (capture, answer) in captures("ibnetdiscover") {
        let links = neighbours::parse_topology(&fs::read_to_string(&capture).unwrap());
        let nodes = |switches| {
            HashSet::<u64>::from_iter(
                links
                    .iter()
                    .filter(|it| it.is_switch == switches)
                    .map(|it| it.guid),
            )
            .len()
        };
        match answer["connected_rows"].as_u64() {
            Some(rows) => assert_eq!(links.len() as u64, rows),
            None => {
                assert_eq!(
                    json!([nodes(true), nodes(false)]),
                    json!([answer["switches"], answer["cas"]])
                );
                assert_eq!(
                    links.iter().filter(|it| it.rate == "4xNDR").count(),
                    answer["port_lines_by_rate"]["4xNDR"]
                );
                // Through the probe, as one of the fabric's hosts.
                let (own, host) = (
                    links.iter().find(|it| !it.is_switch).unwrap(),
                    Host::new().with_tool("ibnetdiscover", &capture),
                );
                for (file, text) in [
                    ("node_guid", &*format!("{:016x}", own.guid)),
                    ("ports/1/link_layer", "InfiniBand"),
                    ("ports/1/phys_state", "5: LinkUp"),
                ] {
                    host.write(&format!("sys/class/infiniband/mlx5_0/{file}"), text);
                }
                let found = host
                    .probed(&neighbours::INFINIBAND)
                    .facts()
                    .ib_neighbours
                    .unwrap();
                assert_eq!(found["mlx5_0"][0].to_string(), own.far.to_string());
            }
        }
    }
}

#[test]
#[ignore = "needs BRINGUP_CORPUS"]
fn lldp_names_each_neighbour() {
    for (capture, answer) in captures("lldp") {
        let found = Host::new()
            .with_tool("lldpctl", &capture)
            .probed(&neighbours::LLDP)
            .facts()
            .lldp
            .unwrap();
        let found = found
            .iter()
            .map(|(port, all)| (port.clone(), json!([all[0].device[0], all[0].port[0]])));
        assert_eq!(Value::from_iter(found), answer["neighbours"]);
    }
}
