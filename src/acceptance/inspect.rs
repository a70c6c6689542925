//! Recognises output that someone sent, and judges it as if bringup had collected it.
//!
//! Each test recognises its own output. The formats here belong to preflight checks instead.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use super::registry;
pub use super::sent_file::LimitSources;
use super::sent_file::SentFile;
use crate::checks::{self, Observed, fold_under_causes};
use crate::config::access::{Address, SshAccess, SshConfig};
use crate::config::device::Device;
use crate::facts::host::{Probe, kernel_log, neighbours, nvidia_smi};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::{CommandEnd, CommandOutput, HostEvidence};
use crate::model::finding::Finding;
use crate::model::name::Name;
use crate::model::text::list;
use crate::run::Run;

/// The checks that need nothing but the output of `nvidia-smi -q -x`.
const NVIDIA_SMI_CHECKS: &[CheckId] = &[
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

/// Matches a kernel log as dmesg, journalctl, syslog or `/dev/kmsg` gives it.
static KERNEL_LOG: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = concat!(
        r"(?m)NVRM: |SXid|nvidia-peermem|Linux version \d",
        r"|^\[ *\d+\.\d{6}\] |^kern +:| kernel: |^\d+,\d+,\d+,-;",
    );
    Regex::new(pattern).expect("the pattern is fixed")
});

/// Judges one file. `name` stands for it in the report, and `run` gives the checks their settings.
pub fn judge(text: &str, name: &Name, run: &Run, sources: &LimitSources<'_>) -> Vec<Finding> {
    let host = StandInHost { name, run, sources };
    if text.contains("<nvidia_smi_log") {
        return host.judge(&nvidia_smi::PROBE, text.into(), NVIDIA_SMI_CHECKS);
    }
    let file = SentFile::new(text, sources);
    for recogniser in registry::recognisers() {
        if let Some(mut measurement) = (recogniser.judge)(&file) {
            fold_under_causes(&mut measurement.findings);
            return measurement.findings;
        }
    }
    let links = neighbours::parse_topology(text);
    if !links.is_empty() {
        return checks::judge_fabric(&links);
    }
    if KERNEL_LOG.is_match(text) {
        return host.judge(
            &kernel_log::PROBE,
            as_kernel_log_probe(text),
            &[check_ids::GPU_XID],
        );
    }
    vec![not_recognised()]
}

/// What the kernel log probe would have printed on a host with this log.
fn as_kernel_log_probe(log: &str) -> String {
    let kept: Vec<&str> = log
        .lines()
        .filter(|line| kernel_log::is_of_interest(line))
        .collect();
    format!("{}\nlines read: {}", kept.join("\n"), log.lines().count())
}

fn not_recognised() -> Finding {
    let of_tests = list(
        registry::recognisers()
            .iter()
            .map(|recogniser| recogniser.output),
    );
    let remedy =
        format!("send the whole output of `nvidia-smi -q -x`, {of_tests}, ibnetdiscover or dmesg");
    Finding::unknown("the file is not recognised", remedy).with_check(check_ids::REACH_FILE)
}

/// A made-up host that takes a file's place, so that preflight checks can judge the file.
struct StandInHost<'a> {
    name: &'a Name,
    run: &'a Run,
    sources: &'a LimitSources<'a>,
}

impl StandInHost<'_> {
    /// Makes the checks `ids`, as if `probe` had printed `stdout` on this host.
    fn judge(&self, probe: &Probe, stdout: String, ids: &[CheckId]) -> Vec<Finding> {
        let at = Timestamp::UNIX_EPOCH;
        let output = CommandOutput {
            command: String::new(),
            at,
            millis: 0,
            end: CommandEnd::Exited(0),
            stdout,
            stderr: String::new(),
        };
        let mut evidence = HostEvidence::new(at);
        evidence.records.insert(probe.id.into(), output);

        let address = Address {
            host: self.name.to_string(),
            port: None,
        };
        let mut device = Device::bare(self.name.clone(), self.name.clone());
        device.ssh = Some(SshAccess::new(address, SshConfig::None));
        device.baseline = self
            .sources
            .baseline
            .as_ref()
            .map(|file| file.source.label.clone());

        let observed = Observed::new(self.run.bmc_subject(&device), None, Some(&evidence));
        checks::judge_alone(self.run, &device, &observed, ids)
    }
}
