//! Boot stability: each node is cycled several times, and must come back in time and whole.

use super::figure::{Figure, of};
use super::{Cohort, Method, Outcome};
use crate::acceptance::test_ids;
use crate::checks::{Observed, judge_alone};
use crate::config::device::Device;
use crate::config::stage::Settings;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::HostEvidence;
use crate::model::finding::{Finding, Status};
use crate::model::text::count;
use crate::model::trial::{Boot, BootEnd};
use crate::model::units::Seconds;
use crate::run::Run;

const READY: CheckId = test_ids::REBOOT_READY;
const PARTS: CheckId = test_ids::REBOOT_PARTS;
/// The checks that are run again after each boot.
pub const RECOUNTED: &[CheckId] = &[
    check_ids::GPU_RESPONDS,
    check_ids::GPU_COUNT,
    check_ids::PCIE_GPUS,
    check_ids::PCIE_GPU_LINK,
    check_ids::NVLINK_LINKS,
    check_ids::NETWORK_PORTS,
];
/// A large GPU server shuts down and boots in about this long.
const ONE_CYCLE: f64 = 600.0;

/// The engine cycles nodes through their BMCs, so there are no jobs.
pub(super) static METHOD: Method = Method {
    check: READY,
    tools: |_| Vec::new(),
    next: |_, _| Vec::new(),
    judge: |_, _, _| Outcome::default(),
    takes: |cohort| Seconds(cycles(&cohort.settings) as f64 * ONE_CYCLE),
};

pub fn cycles(settings: &Settings) -> usize {
    settings.cycles.map_or(3, usize::from)
}

/// How long to wait for a node before giving it up.
pub fn deadline(settings: &Settings) -> Seconds {
    let limit = settings
        .limits
        .ready
        .iter()
        .flat_map(|limit| limit.bounds())
        .map(|(_, bound)| bound.0 * 2.0);
    settings
        .timeout
        .unwrap_or(Seconds(limit.fold(ONE_CYCLE * 3.0, f64::max)))
}

/// What is missing after a boot.
pub fn shortfalls(run: &Run, device: &Device, recount: &HostEvidence) -> Vec<Finding> {
    let findings = judge_alone(
        run,
        device,
        &Observed::new(run.subject(device), None, Some(recount)),
        RECOUNTED,
    );
    findings
        .into_iter()
        .filter(|finding| finding.status > Status::Warn && finding.cause.is_none())
        .collect()
}

/// A node is not cycled again after a bad boot, which would destroy the evidence.
pub fn owes_a_boot(run: &Run, device: &Device, settings: &Settings, boots: &[Boot]) -> bool {
    let is_good = |boot: &Boot| matches!(&boot.end, BootEnd::Ready { recount, .. } if shortfalls(run, device, recount).is_empty());
    boots.len() < cycles(settings) && boots.iter().all(is_good)
}

pub(super) fn judge(
    run: &Run,
    device: &Device,
    cohort: &Cohort<'_>,
    boots: &[Boot],
) -> Vec<Finding> {
    let settings = &cohort.settings;
    if owes_a_boot(run, device, settings, boots) {
        return Vec::new();
    }
    let (mut findings, mut slowest) = (Vec::new(), None);
    for (number, boot) in (1..).zip(boots) {
        let numbered = |check, finding: Finding| Finding {
            check,
            attempt: Some(number),
            evidence: vec![format!("boot-{number}")],
            ..finding
        };
        match &boot.end {
            BootEnd::Ready { seconds, recount } => {
                slowest = Some(seconds.max(slowest.unwrap_or(0.0)));
                let after = |finding: Finding| Finding {
                    message: format!("after a boot, {}", finding.message),
                    ..finding
                };
                findings.extend(
                    shortfalls(run, device, recount)
                        .into_iter()
                        .map(|finding| numbered(PARTS, after(finding))),
                );
            }
            BootEnd::NeverReady { seconds } => {
                let finding = Finding::fail(
                    "the node did not come back from a boot",
                    "look at its console, and at the BMC's log",
                );
                findings.push(numbered(
                    READY,
                    finding.observed(format!("no login after {}", Seconds(*seconds).in_words())),
                ));
            }
            BootEnd::NotCycled {
                has_failed,
                why,
                remedy,
            } => {
                let status = if *has_failed {
                    Status::Fail
                } else {
                    Status::Unknown
                };
                findings.push(numbered(
                    READY,
                    Finding::problem(status, "the node could not be cycled", remedy).observed(why),
                ));
            }
        }
    }
    if findings.is_empty() {
        findings.push(of(
            PARTS,
            Finding::pass("every GPU and link came back").observed(count(boots.len(), "boot")),
        ));
    }
    let figure = Figure {
        check: READY,
        metric: "ready",
        what: "the slowest boot",
        remedy: "watch its console for where the boot stalls",
    };
    findings.extend(
        slowest.map(|seconds| {
            figure.against(Seconds(seconds), settings.limits.ready.as_ref(), settings)
        }),
    );
    findings
}
