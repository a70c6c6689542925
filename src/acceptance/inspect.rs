//! Output that someone sent, recognised and judged as if it were our own.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use regex::Regex;

use super::figure::{Measurement, of};
use super::{dcgm, nccl, rdma, soak, storage};
use crate::acceptance::test_ids;
use crate::checks::{self, Observed, fold_under_causes};
use crate::config::access::{Address, SshAccess, SshConfig};
use crate::config::baseline::BaselineFile;
use crate::config::device::Device;
use crate::config::playbook::{Playbook, Stage, Test};
use crate::config::stage::{Scope, Settings};
use crate::facts::host::{Probe, kernel_log, neighbours, nvidia_smi};
use crate::facts::tools;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::{CommandEnd, CommandOutput, HostEvidence};
use crate::model::finding::Finding;
use crate::model::name::Name;
use crate::model::trial::{JobEnd, JobOutput};
use crate::platform;
use crate::run::Run;

const GPU_CHECKS: &[CheckId] = &[
    check_ids::SOFTWARE_DRIVER,
    check_ids::GPU_RESPONDS,
    check_ids::GPU_COUNT,
    check_ids::GPU_MODEL,
    check_ids::GPU_VBIOS,
    check_ids::GPU_MODES,
    check_ids::GPU_POWER_LIMIT,
    check_ids::GPU_ECC,
    check_ids::GPU_REMAP,
    check_ids::GPU_RECOVERY,
    check_ids::GPU_SLOWDOWN,
    check_ids::NVLINK_FABRIC,
    check_ids::PCIE_GPU_LINK,
];

/// Where limits come from.
pub struct Limits<'a> {
    pub baseline: Option<Arc<BaselineFile>>,
    pub playbook: Option<&'a Playbook>,
    pub stage: Option<&'a Stage>,
}

/// `run` lends the checks its settings, and `name` the file a device's place.
pub fn judge(text: &str, name: &Name, run: &Run, limits: &Limits<'_>) -> Vec<Finding> {
    static KERNEL: LazyLock<Regex> = LazyLock::new(|| {
        let signs = r"(?m)NVRM: |SXid|nvidia-peermem|Linux version \d|^\[ *\d+\.\d{6}\] |^kern +:| kernel: |^\d+,\d+,\d+,-;";
        Regex::new(signs).expect("the pattern is fixed")
    });
    let output = JobOutput {
        end: Some(JobEnd::Exited(0)),
        stdout: text.into(),
        ..JobOutput::default()
    };
    let gpus = limits
        .baseline
        .as_ref()
        .and_then(|file| *file.baseline.gpu.count);
    let settings = |test| limits.settings(test, None, |_| true);
    let mut measurement = if text.contains("<nvidia_smi_log") {
        return on_a_host(
            &nvidia_smi::PROBE,
            text.into(),
            GPU_CHECKS,
            name,
            run,
            limits,
        );
    } else if let Some(log) = tools::nccl::parse(text) {
        all_reduce(&log, &output, limits)
    } else if text.contains("\"fio version\"") {
        storage::measure(&output, &settings(Test::StorageRead), None)
    } else if text.contains("Diagnostic\"") && text.contains("\"DCGM ") {
        dcgm::measure(&output, gpus)
    } else if let Some(health) = tools::dcgm::health(text) {
        let finding = match health.as_str() {
            "Healthy" => Finding::pass("DCGM's health watch reports nothing"),
            _ => Finding::fail(
                "DCGM's health watch reports trouble",
                "read the file for what it names",
            ),
        };
        Measurement::nothing(of(dcgm::CHECK, finding.observed(health)))
    } else if tools::perftest::parse(text).is_some() {
        rdma::measure(&output, &settings(Test::Rdma), false)
    } else if let Some(burn) = tools::gpu_burn::parse(text) {
        let settings = settings(Test::ThermalSoak);
        let mut measurement = soak::burnt(&burn, gpus, &settings);
        let figure = super::figure::Figure {
            check: test_ids::SOAK_TEMPERATURE,
            metric: "peak",
            what: "the peak temperature",
            remedy: "check the cooling",
        };
        measurement.findings.extend(burn.hottest.map(|peak| {
            match &settings.limits.temperature {
                Some(limit) => figure.against(peak, Some(limit), &settings),
                None => of(
                    figure.check,
                    Finding::skipped("gpu-burn's log says too little to judge cooling by")
                        .measured("peak", peak),
                ),
            }
        }));
        measurement
    } else if let links @ [_, ..] = &neighbours::parse_topology(text)[..] {
        return checks::judge_fabric(links);
    } else if KERNEL.is_match(text) {
        let lines = text.lines().filter(|line| kernel_log::is_of_interest(line));
        let printed = format!(
            "{}\nlines read: {}",
            lines.collect::<Vec<_>>().join("\n"),
            text.lines().count()
        );
        return on_a_host(
            &kernel_log::PROBE,
            printed,
            &[check_ids::GPU_XID],
            name,
            run,
            limits,
        );
    } else {
        let remedy = "send the whole output of `nvidia-smi -q -x`, nccl-tests, fio with JSON, `dcgmi diag -j`, gpu-burn, perftest, ibnetdiscover or dmesg";
        Measurement::nothing(of(
            check_ids::REACH_FILE,
            Finding::unknown("the file is not recognised", remedy),
        ))
    };
    fold_under_causes(&mut measurement.findings);
    measurement.findings
}

impl Limits<'_> {
    /// Those of the stage that was named, or else of the only one of this test, or else of the first that `fits`.
    /// With none, there are no limits, and so a figure is unknown.
    fn settings(
        &self,
        test: Test,
        seen: Option<&str>,
        fits: impl Fn(&Settings) -> bool,
    ) -> Settings {
        let platform = self
            .baseline
            .as_ref()
            .and_then(|file| file.baseline.platform())
            .or(seen);
        let stages = self.stage.map_or_else(
            || {
                self.playbook
                    .iter()
                    .flat_map(|playbook| &playbook.stages)
                    .collect()
            },
            |stage| vec![stage],
        );
        let all = stages
            .into_iter()
            .filter(|stage| stage.test == test)
            .map(|stage| stage.settings(platform));
        let all: Vec<Settings> = all.filter(|settings| !settings.is_skipped()).collect();
        let is_only = all.len() == 1;
        all.into_iter()
            .find(|settings| is_only || fits(settings))
            .unwrap_or_default()
    }
}

fn all_reduce(log: &tools::nccl::Log, output: &JobOutput, limits: &Limits<'_>) -> Measurement {
    let hosts: std::collections::HashSet<&String> =
        log.ranks.iter().map(|rank| &rank.host).collect();
    let seen = log
        .ranks
        .first()
        .and_then(|rank| platform::by_gpus(&rank.gpu, log.ranks.len() / hosts.len()));
    let fits = |settings: &Settings| match (settings.scope(), hosts.len()) {
        (Scope::Node, 1) | (Scope::Pairs, 2) | (Scope::Rack | Scope::All, 3..) => {
            settings.is_for_ranks(Some(log.ranks.len()))
        }
        _ => false,
    };
    let settings = &limits.settings(Test::Nccl, seen.map(|platform| platform.name), fits);
    let bytes = settings.size.map(nccl::bytes);
    nccl::measure(
        output,
        &nccl::Asked {
            nodes: &[],
            ranks: None,
            bytes,
            needs_rdma: hosts.len() != 1,
            settings,
        },
    )
}

fn on_a_host(
    probe: &Probe,
    stdout: String,
    ids: &[CheckId],
    name: &Name,
    run: &Run,
    limits: &Limits<'_>,
) -> Vec<Finding> {
    let at = Timestamp::UNIX_EPOCH;
    let mut evidence = HostEvidence::new(at);
    evidence.records.insert(
        probe.id.into(),
        CommandOutput {
            command: String::new(),
            at,
            millis: 0,
            end: CommandEnd::Exited(0),
            stdout,
            stderr: String::new(),
        },
    );
    let mut device = Device::bare(name.clone(), name.clone());
    device.ssh = Some(SshAccess::to(
        Address {
            host: name.to_string(),
            port: None,
        },
        SshConfig::None,
    ));
    device.baseline = limits
        .baseline
        .as_ref()
        .map(|file| file.source.label.clone());
    let observed = Observed::new(run.subject(&device), None, Some(&evidence));
    checks::judge_alone(run, &device, &observed, ids)
}
