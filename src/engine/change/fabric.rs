//! Judges the NVLink fabric of an NVL72 rack after a firmware change.
//!
//! Such a fabric cannot be right until every tray runs the new firmware. So it is left out of each
//! device's own health check, and judged here at the end.

use futures::future::join_all;
use tracing::debug;

use super::changer::Changer;
use super::session::ask_host;
use super::wait::PollTimer;
use crate::checks::{Observed, judge};
use crate::config::device::Device;
use crate::model::finding::Status;
use crate::model::range::fold;
use crate::plan::{ChangePlan, FabricFinding, HostQuestions, UpdatedRack};
use crate::run::Run;

/// How long a fabric may take to come up, in multiples of `--timeout`.
const WAIT_TIMEOUTS: u32 = 20;
/// The pause between two looks at a fabric, in multiples of `--timeout`.
const PAUSE_TIMEOUTS: u32 = 2;

impl Changer<'_> {
    /// Judges the fabric of each rack that is wholly at its baseline, and adds the result to
    /// `plan`.
    pub(super) async fn judge_fabrics(&self, plan: &mut ChangePlan) {
        for rack in plan.updated_racks(self.request) {
            self.judge_fabric(plan, &rack).await;
        }
    }

    async fn judge_fabric(&self, plan: &mut ChangePlan, rack: &UpdatedRack) {
        let mut run = self.request.run.narrowed(&["nvlink"]);
        run.devices
            .retain(|device| rack.trays.contains(&device.name));
        let rack_name = run.devices.first().map(|device| device.rack.clone());
        let without_ssh = run.devices.iter().filter(|device| device.ssh.is_none());
        let without_ssh = fold(without_ssh.map(|device| &device.name));
        run.devices.retain(|device| device.ssh.is_some());

        let problems = self.lasting_fabric_problems(&run, rack.was_changed).await;
        if problems.is_empty()
            && let Some(name) = rack_name
        {
            plan.notes.push(if without_ssh.is_empty() {
                format!("{name} is at the baseline, and its NVLink fabric passes.")
            } else {
                format!(
                    "{name} is at the baseline. Its NVLink fabric was judged only in part, because \
                     the inventory gives no ssh address for {without_ssh}."
                )
            });
        }
        plan.findings.extend(problems);
    }

    /// The fabric's problems. If the rack `was_changed`, they are given time to clear, because GPUs
    /// join the fabric only as their switches come up.
    async fn lasting_fabric_problems(&self, run: &Run, was_changed: bool) -> Vec<FabricFinding> {
        let limit = self.timeouts().0 * WAIT_TIMEOUTS;
        let pause = self.timeouts().0 * PAUSE_TIMEOUTS;
        let mut timer = PollTimer::new(self.engine);
        loop {
            let problems = self.fabric_problems(run).await;
            let elapsed = timer.elapsed();
            if problems.is_empty() || !was_changed || elapsed > limit {
                return problems;
            }
            debug!(
                problems = problems.len(),
                ?elapsed,
                gives_up_in = ?(limit - elapsed),
                "waiting for the NVLink fabric to come up"
            );
            if timer.pause_for(pause).await.is_err() {
                return problems;
            }
        }
    }

    /// Reads the hosts of `run` once, and returns the failures and unknowns that have no other
    /// cause.
    async fn fabric_problems(&self, run: &Run) -> Vec<FabricFinding> {
        let looks = run
            .devices
            .iter()
            .map(|device| self.observe_host(run, device));
        let report = judge(run, &join_all(looks).await);

        let mut problems = Vec::new();
        for device in report.devices {
            for finding in device.findings.into_owned() {
                let place = device.name.clone();
                problems.push(FabricFinding { place, finding });
            }
        }
        for shared in report.findings {
            if let Some(rack) = shared.racks.first() {
                problems.push(FabricFinding {
                    place: rack.clone(),
                    finding: shared.finding,
                });
            }
        }
        problems.retain(|FabricFinding { finding, .. }| {
            finding.status > Status::Warn && finding.cause.is_none()
        });
        problems
    }

    async fn observe_host(&self, run: &Run, device: &Device) -> Observed {
        let questions = HostQuestions::from_probes(run.selection.probes(device.role));
        let answer = ask_host(self.engine, device, &questions).await;
        let evidence = answer.as_ref().map(|answer| &answer.evidence);
        Observed::new(run.bmc_subject(device), None, evidence)
    }
}
