//! Judges an NVL72's fabric, which cannot be right until the whole rack is level.

use futures::future::join_all;

use super::line::ask_host;
use super::{Changer, Wait};
use crate::checks::{Observed, judge};
use crate::model::finding::Status;
use crate::model::name::Role;
use crate::model::range::fold;
use crate::plan::{ChangePlan, FabricFinding, Questions};
use crate::run::Run;

impl Changer<'_> {
    pub(super) async fn judge_fabrics(&self, plan: &mut ChangePlan) {
        for (names, was_changed) in plan.level_fabrics(self.order) {
            let mut run = self.order.run.narrowed(&["nvlink"]);
            run.devices
                .retain(|device| names.contains(&device.name) && device.role != Role::PowerShelf);
            let unseen = fold(
                run.devices
                    .iter()
                    .filter(|device| device.ssh.is_none())
                    .map(|device| &device.name),
            );
            let rack = run.devices.first().map(|device| device.rack.clone());
            run.devices.retain(|device| device.ssh.is_some());
            let mut wait = Wait::new(self.engine);
            // The GPUs join as their switches come up.
            let findings = loop {
                let findings = self.fabric_problems(&run).await;
                let is_over = !was_changed || wait.elapsed() > self.engine.patience.0 * 20;
                if findings.is_empty()
                    || is_over
                    || wait.pause_for(self.engine.patience.0 * 2).await.is_err()
                {
                    break findings;
                }
            };
            plan.notes.extend(rack.filter(|_| findings.is_empty()).map(|rack| match unseen.is_empty() {
                true => format!("{rack} is level, and its NVLink fabric passes."),
                false => {
                    format!("{rack} is level. Its NVLink fabric was not judged whole, for want of SSH to {unseen}.")
                }
            }));
            plan.findings.extend(findings);
        }
    }

    async fn fabric_problems(&self, run: &Run) -> Vec<FabricFinding> {
        let observed = run.devices.iter().map(async |device| {
            let questions = Questions {
                probes: run.selection.probes(device.role),
                commands: Vec::new(),
            };
            let host = ask_host(self.engine, device, &questions).await;
            Observed::new(
                run.subject(device),
                None,
                host.as_ref().map(|host| &host.evidence),
            )
        });
        let report = judge(run, &join_all(observed).await);
        let own = report.devices.into_iter().flat_map(|device| {
            device
                .findings
                .into_owned()
                .map(move |it| (device.name.clone(), it))
        });
        let shared = report
            .findings
            .into_iter()
            .filter_map(|shared| Some((shared.racks.first()?.clone(), shared.finding)));
        let problems = own
            .chain(shared)
            .filter(|(_, finding)| finding.status > Status::Warn && finding.cause.is_none());
        problems
            .map(|(place, finding)| FabricFinding { place, finding })
            .collect()
    }
}
