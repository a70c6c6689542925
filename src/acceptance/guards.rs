//! The guards round a stage: which nodes may be given its load, and what the report says of the
//! others.
//!
//! Before a stage the engine looks at each node, and saves the look if the node is not seen to be
//! free. It also watches the racks' leak detectors and CDUs. Both are judged here from the saved files, so a
//! report leaves out the very nodes that the run did.

use std::collections::HashSet;
use std::slice;
use std::sync::Arc;

use super::equipment_watch::{self, judge_guards};
use super::load_errors::LOAD_ERRORS;
use super::occupancy::{self, Occupant};
use super::ready::may_have_gpu_work;
use super::record::{Moment, StageFindings, StageRecord};
use super::registry;
use super::watch;
use super::workloads::soak;
use crate::checks::Observed;
use crate::config::device::Device;
use crate::config::stage::{Stage, Test};
use crate::model::check::CheckId;
use crate::model::check_ids;
use crate::model::finding::{Finding, Report, Status};
use crate::model::name::{Name, Role};
use crate::model::reading::Reading;
use crate::model::trial::{Attempt, JobEnd};
use crate::run::Run;

/// Who is using a node just before a stage, None if it is free, or why bringup cannot tell.
pub fn occupant_before(
    stage: &Stage,
    run: &Run,
    device: &Device,
    look: &Observed,
) -> Reading<Option<Occupant>> {
    // A power cycle that was interrupted leaves its host down, and has guards of its own.
    if stage.test == Test::Reboot && look.host().is_err() {
        return Ok(None);
    }
    let host = look.host()?;
    let uses_gpus = registry::definition(&stage.test).is_some_and(|test| test.uses_gpus);
    occupancy::workload(host, uses_gpus || may_have_gpu_work(run, device, host))
}

/// What the guards found in one stage.
#[derive(Default)]
pub(super) struct GuardResults {
    pub findings: StageFindings,
    /// The nodes that were left out of the stage, each with the check that says why.
    pub withheld: Vec<(Name, CheckId)>,
    /// The devices that are not targets, and whose leak detectors were read all the same.
    pub also_watched: Vec<Name>,
    /// The targets whose BMC could not be read, and whose racks were loaded all the same.
    pub unread: Vec<Name>,
}

impl GuardResults {
    pub fn new(run: &Run, stage: &Stage, record: &StageRecord) -> Self {
        let mut results = Self::default();
        results.judge_looks(run, stage, record);
        if stage.test.is_soak() {
            results.judge_soak_watches(run, record);
            results.judge_untargeted(run, stage, record);
        } else {
            results.judge_leak_watches(run, record);
            results.judge_untargeted(run, stage, record);
            results.withhold_leaking_racks(run, record);
        }
        results
    }

    /// A node of which bringup cannot tell drops out. A busy one stops the run, which can then be
    /// resumed, so it stays in.
    fn judge_looks(&mut self, run: &Run, stage: &Stage, record: &StageRecord) {
        for device in &run.devices {
            let Some(look) = record.host(Moment::NotFree, device) else {
                continue;
            };
            let finding = match occupant_before(stage, run, device, &look) {
                Ok(None) => continue,
                Ok(Some(occupant)) => stopped_for(&occupant),
                Err(unread) => {
                    self.withheld
                        .push((device.name.clone(), check_ids::REACH_FREE));
                    let message = "not run, because bringup cannot tell whether the node is in use";
                    let remedy = unread.remedy.as_deref().unwrap_or("see why with preflight");
                    Finding::unknown(message, format!("{remedy}; then use `bringup runs rerun`"))
                        .observed(&unread.why)
                }
            };
            self.findings
                .add(&device.name, [finding.with_check(check_ids::REACH_FREE)]);
        }
    }

    fn judge_soak_watches(&mut self, run: &Run, record: &StageRecord) {
        for device in &run.devices {
            if let Some(watch) = record.watch(&device.name) {
                let findings = soak::watch::judge(run, device, &watch);
                let is_of_leaks = |it: &Finding| it.check == soak::watch::GUARD_CHECKS.leaks;
                if !findings.iter().any(is_of_leaks) && !device.role.is_facility_equipment() {
                    self.unread.push(device.name.clone());
                }
                self.findings.add(&device.name, findings);
            }
        }
    }

    fn judge_leak_watches(&mut self, run: &Run, record: &StageRecord) {
        for device in &run.devices {
            let Some(watch) = record.watch(&device.name) else {
                continue;
            };
            let mut findings = judge_guards(equipment_watch::OF_LOAD, run, device, &watch);
            if findings.is_empty() {
                self.unread.push(device.name.clone());
            }
            // Dry detectors alone must not pass a device that the stage did not test.
            if record.attempts_on(&device.name).next().is_none() {
                findings.retain(|finding| finding.status.is_problem());
            }
            self.findings.add(&device.name, findings);
        }
    }

    /// The report has no place for a device that is not a target, so its trouble is its racks'.
    fn judge_untargeted(&mut self, run: &Run, stage: &Stage, record: &StageRecord) {
        for device in &record.untargeted() {
            let Some(watch) = record.watch(&device.name) else {
                continue;
            };
            let is_equipment = device.role.is_facility_equipment();
            let findings = if !stage.test.is_soak() {
                judge_guards(equipment_watch::OF_LOAD, run, device, &watch)
            } else if is_equipment {
                soak::watch::judge(run, device, &watch)
            } else {
                judge_guards(soak::watch::GUARD_CHECKS, run, device, &watch)
            };
            if !findings.is_empty() {
                self.also_watched.push(device.name.clone());
            }
            let has_nodes = |rack: &&Name| {
                let mut in_rack = run.devices.iter().filter(|it| it.rack == **rack);
                in_rack.any(|it| it.role == Role::Compute)
            };
            let racks: Vec<&Name> = device.dependent_racks().iter().filter(has_nodes).collect();
            for mut finding in findings {
                // Nobody asked for it to be tested, so a gap counts only if it stopped the load.
                if finding.status == Status::Unknown && !watch::forbids_load(run, &finding) {
                    continue;
                }
                if finding.status == Status::Unknown && !is_equipment {
                    finding = untargeted_and_unread(finding);
                }
                if finding.status.is_problem() {
                    let subject = match &finding.subject {
                        Some(part) => format!("{} {part}", device.name),
                        None => device.name.to_string(),
                    };
                    let finding = finding.subject(subject).at_each_of(&[&device.name]);
                    self.findings.add_shared(racks.iter().copied(), finding);
                }
            }
        }
    }

    /// Leaves out the racks that were stopped before any of their load began. The other racks are
    /// then tested without them.
    fn withhold_leaking_racks(&mut self, run: &Run, record: &StageRecord) {
        let racks: HashSet<_> = watch::leaking_racks(run, &self.findings)
            .into_iter()
            .collect();
        for (rack, check) in racks {
            let devices = run.devices.iter().filter(|device| device.rack == rack);
            let names: Vec<&Name> = devices.map(|device| &device.name).collect();
            let mut attempts = names.iter().flat_map(|name| record.attempts_on(name));
            if attempts.all(|attempt| attempt.from_run.is_some()) {
                self.withheld
                    .extend(names.iter().map(|name| ((*name).clone(), check)));
            }
        }
    }

    /// Folds what a test left unknown under the leak detectors, if they stopped its load. That may
    /// be on another rack, whose nodes were in a trial with the leaking rack's.
    pub fn explain_stopped_load(
        &self,
        run: &Run,
        record: &StageRecord,
        of_test: &mut StageFindings,
    ) {
        for (rack, check) in watch::leaking_racks(run, &self.findings) {
            for (device, finding) in &mut of_test.own {
                let was_stopped = run.rack_of(device) == Some(&rack)
                    || record.attempts_on(device).any(was_stopped_by_the_watch);
                if finding.status == Status::Unknown && was_stopped {
                    Arc::make_mut(finding).cause = Some(check);
                }
            }
            for shared in &mut of_test.shared {
                if shared.finding.status == Status::Unknown && shared.racks.contains(&rack) {
                    shared.finding.cause = Some(check);
                }
            }
        }
    }
}

/// Words the finding for a device that stopped the load although nobody asked for it to be tested.
fn untargeted_and_unread(unread: Finding) -> Finding {
    let finding = Finding::unknown(
        "it leaked in an earlier run or has just gone silent, and its detectors cannot be read",
        "inspect it for coolant, and make its BMC answer; \
         if it has left the rack, take it out of the inventory",
    );
    Finding {
        observed: unread.observed,
        ..finding.with_check(unread.check)
    }
}

fn was_stopped_by_the_watch(attempt: &Attempt) -> bool {
    let mut ends = attempt.outputs.iter().map(|output| &output.end);
    ends.any(|end| matches!(end, Some(JobEnd::Leak(_) | JobEnd::NoFlow(_))))
}

fn stopped_for(occupant: &Occupant) -> Finding {
    let busy = occupant.finding();
    Finding {
        observed: busy.observed,
        ..Finding::unknown(
            format!("the run stopped here, because {}", busy.message),
            "drain the node, and use `bringup runs resume RUN`",
        )
    }
}

/// The nodes whose results in a stage a rerun must not keep, even where the test itself passed.
///
/// They logged errors under its load, their rack may be leaking, or its PDU or CDU had trouble that
/// only their load can show to be mended. `report` has waivers applied.
pub fn nodes_to_test_again<'a>(run: &'a Run, report: &Report, stage: &Stage) -> HashSet<&'a Name> {
    let mut nodes = HashSet::new();
    let racks = soak::feeds::racks_to_load_again(run, report, stage);
    let in_those_racks = run.devices.iter().filter(|it| racks.contains(&it.rack));
    nodes.extend(in_those_racks.map(|device| &device.name));
    for (place, finding) in report.placed() {
        if finding.stage.as_deref() != Some(stage.name.as_str()) {
            continue;
        }
        // A new part voids a node's dry reading, and that puts no other node's load in doubt. A
        // switch tray or a shelf can be tested again only under its rack's load.
        let is_node = || run.device(place).is_some_and(|it| it.role == Role::Compute);
        if finding.is_void() && finding.as_judged().status <= Status::Warn && is_node() {
            continue;
        }
        let is_of_equipment = soak::watch::EQUIPMENT_CHECKS.contains(&finding.check);
        if watch::forbids_load(run, finding) || (is_of_equipment && finding.status > Status::Warn) {
            let racks = match run.device(place) {
                Some(device) => device.dependent_racks(),
                None => slice::from_ref(place),
            };
            let devices = run.devices.iter().filter(|it| racks.contains(&it.rack));
            nodes.extend(devices.map(|device| &device.name));
        } else if finding.check == LOAD_ERRORS && finding.status > Status::Warn {
            nodes.extend(run.device(place).map(|device| &device.name));
        }
    }
    nodes
}
