//! What BMCs show during a soak, by preflight's own checks.

use super::Node;
use super::figure::of;
use crate::acceptance::test_ids;
use crate::checks::{self, Observed};
use crate::config::device::Device;
use crate::facts::bmc::{Focus, Subject};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::evidence::BmcEvidence;
use crate::model::finding::{Finding, Status};
use crate::model::range::fold;
use crate::model::text::count;
use crate::model::trial::{BmcSample, BmcWatch};
use crate::platform::Fitted;
use crate::run::Run;

pub const LEAKS: CheckId = test_ids::SOAK_LEAKS;
const OTHERS: &[CheckId] = &[
    check_ids::HEALTH_FANS,
    check_ids::HEALTH_SUPPLIES,
    check_ids::FACILITY_INLET,
];

pub fn subject<'a>(run: &Run, device: &'a Device) -> Subject<'a> {
    Subject {
        focus: Focus::Environment,
        ..run.subject(device)
    }
}

pub(super) fn forbids_load(finding: &Finding) -> bool {
    matches!(
        (finding.check, finding.status),
        (check_ids::HEALTH_LEAKS, Status::Fail) | (LEAKS, Status::Fail | Status::Unknown)
    )
}

/// Only targets are contacted, so a leak elsewhere in a liquid-cooled rack does not stop the load on `nodes`.
pub fn blind_spot(run: &Run, nodes: &[&Node]) -> Option<String> {
    let is_wet = |node: &Node| {
        node.platform
            .is_none_or(|platform| !matches!(platform.leak_detectors, Fitted::Never(_)))
    };
    let beside = run.slots.iter().filter(|slot| {
        nodes
            .iter()
            .any(|node| node.rack == slot.rack && is_wet(node))
    });
    let unwatched = fold(
        beside
            .map(|slot| &slot.name)
            .filter(|name| run.devices.iter().all(|device| device.name != **name)),
    );
    (!unwatched.is_empty()).then(|| {
        format!("Not targeted, and so not watched for leaks during the soak: {unwatched}.")
    })
}

pub struct Look {
    pub leaks: Vec<Finding>,
    pub others: Vec<Finding>,
    pub glance: BmcSample,
}

impl Look {
    pub fn at(run: &Run, device: &Device, evidence: &BmcEvidence) -> Self {
        let observed = Observed::new(subject(run, device), Some(evidence), None);
        let (leaks, others) = (
            checks::judge_alone(run, device, &observed, &[check_ids::HEALTH_LEAKS]),
            checks::judge_alone(run, device, &observed, OTHERS),
        );
        let glance = BmcSample {
            at: evidence.started,
            inlet_celsius: checks::room_temperature(run, device, &observed)
                .map(|degrees| degrees.0),
            draw_watts: observed
                .bmc()
                .ok()
                .and_then(|bmc| Some(bmc.draw.clone().ok()??.0)),
        };
        Self {
            leaks,
            others,
            glance,
        }
    }

    pub fn leak_status(&self) -> Option<Status> {
        self.leaks.iter().map(|finding| finding.status).max()
    }

    /// Changes when there is news.
    pub fn gist(&self) -> Vec<(CheckId, Status, Option<String>)> {
        let problems = self
            .leaks
            .iter()
            .chain(&self.others)
            .filter(|finding| finding.status.is_problem());
        problems
            .map(|finding| (finding.check, finding.status, finding.subject.clone()))
            .collect()
    }
}

/// Trouble at any moment counts. A reading that failed counts only if none succeeded, or if it stopped the load.
pub(super) fn judge(run: &Run, device: &Device, watch: &BmcWatch) -> Vec<Finding> {
    let looks: Vec<Look> = watch
        .kept
        .iter()
        .map(|evidence| Look::at(run, device, evidence))
        .collect();
    let summed = |check: CheckId, pick: fn(&Look) -> &Vec<Finding>, must_be_unknown: bool| {
        let mut trouble: Vec<Finding> = Vec::new();
        for finding in looks
            .iter()
            .flat_map(pick)
            .filter(|finding| matches!(finding.status, Status::Warn | Status::Fail))
        {
            if !trouble
                .iter()
                .any(|seen| (&seen.message, &seen.subject) == (&finding.message, &finding.subject))
            {
                trouble.push(finding.clone());
            }
        }
        let was_read = |look: &&Look| {
            pick(look)
                .iter()
                .all(|finding| finding.status != Status::Unknown)
        };
        let unread = looks
            .iter()
            .rev()
            .flat_map(pick)
            .find(|finding| finding.status == Status::Unknown);
        let rest = match looks.iter().find(was_read).filter(|_| !must_be_unknown) {
            Some(look)
                if pick(look)
                    .iter()
                    .all(|finding| finding.status == Status::Skipped) =>
            {
                pick(look).first().cloned()
            }
            Some(_) => trouble.is_empty().then(|| {
                Finding::pass("nothing went wrong under load")
                    .observed(count(watch.glances.len(), "reading"))
            }),
            None => {
                let finding = Finding::unknown(
                    "the BMC could not be watched during the soak",
                    "mend that, and soak again",
                );
                Some(Finding {
                    observed: unread.map(|unread| unread.message.clone()),
                    ..finding
                })
            }
        };
        trouble
            .into_iter()
            .chain(rest)
            .map(|finding| {
                of(
                    check,
                    Finding {
                        cause: None,
                        evidence: Vec::new(),
                        ..finding
                    },
                )
            })
            .collect::<Vec<_>>()
    };
    [
        summed(LEAKS, |look| &look.leaks, watch.went_blind),
        summed(test_ids::SOAK_BMC, |look| &look.others, false),
    ]
    .concat()
}
