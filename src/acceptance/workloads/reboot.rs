//! The `reboot` test: each node is power-cycled several times, and must come back in time with all
//! its GPUs and links.
//!
//! It runs no jobs. The engine cycles the nodes through their BMCs, and asks this module whether
//! each needs another boot.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::acceptance::cohort::Cohort;
use crate::acceptance::measurement::Figure;
use crate::acceptance::obstacle::Obstacle;
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::{Validity, check_time};
use crate::acceptance::workload::{TestDefinition, Workload};
use crate::checks::{Observed, judge_alone};
use crate::config::device::Device;
use crate::config::yaml::Switch;
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::HostEvidence;
use crate::model::finding::{Finding, Status};
use crate::model::text::count;
use crate::model::trial::{Attempt, Boot, BootEnd, Trial};
use crate::model::units::{Limit, Seconds};
use crate::run::Run;

const READY: CheckId = CheckId::acceptance("reboot.ready");
const PARTS: CheckId = CheckId::acceptance("reboot.parts");

/// The preflight checks that are made again after each boot.
pub const RECOUNTED: &[CheckId] = &[
    check_ids::GPU_RESPONDS,
    check_ids::GPU_COUNT,
    check_ids::PCIE_GPUS,
    check_ids::PCIE_GPU_LINK,
    check_ids::NVLINK_LINKS,
    check_ids::NETWORK_PORTS,
];

const DEFAULT_CYCLES: u8 = 3;
/// A large GPU server shuts down and boots in about this long.
const CYCLE_ESTIMATE: Seconds = Seconds(600.0);
/// With no `timeout`, a boot is waited for this long, or for twice its limit if that is longer.
const DEFAULT_BOOT_DEADLINE: Seconds = Seconds(1800.0);

pub(super) static TEST: TestDefinition = TestDefinition {
    checks: &[
        (
            READY,
            "The node came back from every power cycle, and its slowest boot meets the limit",
        ),
        (
            PARTS,
            "After every boot, all GPUs, NVLinks and mapped ports were there",
        ),
    ],
    ..TestDefinition::new::<Reboot>("reboot", READY)
};

/// The settings of a reboot stage.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reboot {
    /// How many times each node is cycled. The default is 3.
    #[schemars(extend("default" = DEFAULT_CYCLES))]
    cycles: Option<u8>,
    /// Cuts the power without asking the host to shut down.
    force: Option<Switch>,
    /// How long to wait for one boot. The default is 30m, or twice the limit.
    timeout: Option<Seconds>,
    #[serde(default)]
    limits: Limits,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Limits {
    /// The time from power-on to an SSH login, in the slowest boot.
    ready: Option<Limit<Seconds>>,
}

impl Workload for Reboot {
    fn validate(&self) -> Validity {
        check_time(self.timeout)?;
        if self.cycles() == 0 {
            return Err("give from 1 to 255 `cycles`");
        }
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        Vec::new()
    }

    fn obstacles(&self, cohort: &Cohort<'_>) -> Vec<Obstacle> {
        Obstacle::missing_limits(cohort, &["ready"])
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        Seconds(self.cycles() as f64 * CYCLE_ESTIMATE.0)
    }

    fn next_trials(&self, _: &Cohort<'_>, _: &[&Attempt], _: &StageRecord) -> Vec<Trial> {
        Vec::new()
    }

    fn judge(&self, cohort: &Cohort<'_>, _: &[&Attempt], record: &StageRecord) -> StageFindings {
        let mut findings = StageFindings::default();
        for device in cohort.devices() {
            let boots = record.boots(&device.name);
            if !self.needs_another_boot(cohort.run, device, &boots) {
                findings.add(&device.name, self.judge_node(cohort, device, &boots));
            }
        }
        findings
    }
}

impl Reboot {
    /// How many times each node is to be cycled.
    pub fn cycles(&self) -> usize {
        self.cycles.unwrap_or(DEFAULT_CYCLES).into()
    }

    /// Whether the power is cut without asking the host to shut down.
    pub fn is_forced(&self) -> bool {
        self.force == Some(Switch(true))
    }

    /// How long to wait for a login after power-on before giving the node up.
    pub fn boot_deadline(&self) -> Seconds {
        if let Some(timeout) = self.timeout {
            return timeout;
        }
        let bounds = self.limits.ready.iter().flat_map(Limit::bounds);
        let doubled = bounds.map(|(_, bound)| bound.0 * 2.0);
        Seconds(doubled.fold(DEFAULT_BOOT_DEADLINE.0, f64::max))
    }

    /// Whether a node is to be cycled again. After a bad boot it is not, since another cycle would
    /// destroy the evidence.
    pub fn needs_another_boot(&self, run: &Run, device: &Device, boots: &[Boot]) -> bool {
        let is_good = |boot: &Boot| match &boot.end {
            BootEnd::Ready { recount, .. } => missing_parts(run, device, recount).is_empty(),
            BootEnd::NeverReady { .. } | BootEnd::NotCycled { .. } => false,
        };
        boots.len() < self.cycles() && boots.iter().all(is_good)
    }

    fn judge_node(&self, cohort: &Cohort<'_>, device: &Device, boots: &[Boot]) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut slowest: Option<f64> = None;
        for (number, boot) in (1..).zip(boots) {
            if let BootEnd::Ready { seconds, .. } = boot.end {
                slowest = Some(seconds.max(slowest.unwrap_or(0.0)));
            }
            for mut problem in problems_of_boot(cohort.run, device, boot) {
                problem.attempt = Some(number);
                problem.evidence = vec![format!("boot-{number}")];
                findings.push(problem);
            }
        }
        if findings.is_empty() {
            let finding = Finding::pass("every GPU and link came back").with_check(PARTS);
            findings.push(finding.observed(count(boots.len(), "boot")));
        }
        if let Some(seconds) = slowest {
            let figure = Figure {
                check: READY,
                metric: "ready",
                what: "the slowest boot",
                remedy: "watch its console for where the boot stalls",
            };
            findings.push(figure.judge(
                Seconds(seconds),
                self.limits.ready.as_ref(),
                cohort.settings.citation(),
            ));
        }
        findings
    }
}

/// The findings of the [`RECOUNTED`] checks that fail or are unknown in a reading after a boot.
pub fn missing_parts(run: &Run, device: &Device, recount: &HostEvidence) -> Vec<Finding> {
    let observed = Observed::new(run.bmc_subject(device), None, Some(recount));
    let mut findings = judge_alone(run, device, &observed, RECOUNTED);
    findings.retain(|finding| finding.status > Status::Warn && finding.cause.is_none());
    findings
}

fn problems_of_boot(run: &Run, device: &Device, boot: &Boot) -> Vec<Finding> {
    match &boot.end {
        BootEnd::Ready { recount, .. } => {
            let mut findings = missing_parts(run, device, recount);
            for finding in &mut findings {
                finding.check = PARTS;
                finding.message.insert_str(0, "after a boot, ");
            }
            findings
        }
        BootEnd::NeverReady { seconds } => {
            let finding = Finding::fail(
                "the node did not come back from a boot",
                "look at its console, and at the BMC's log",
            );
            let waited = Seconds(*seconds).in_words();
            vec![
                finding
                    .observed(format!("no login after {waited}"))
                    .with_check(READY),
            ]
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
            let finding = Finding::problem(status, "the node could not be cycled", remedy);
            vec![finding.observed(why).with_check(READY)]
        }
    }
}
