//! Judges a whole run, one rack at a time.
//!
//! The facts of a large run do not fit in memory, so judging has three steps:
//!
//! 1. `judge_rack` runs every check that needs only one rack. The caller can then drop the facts.
//! 2. `add` keeps the findings, and the little that fleet checks need of each device.
//! 3. `report` runs the checks that compare devices across racks, and gives the verdicts.

use std::collections::HashMap;
use std::mem;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::fleet::{Fleet, FleetMember};
use super::locate::{locate_shared_findings, tray_slot};
use super::notes::{Caveat, caveat_notes};
use super::observed::Observed;
use super::runner::{complete_findings, run_device_checks, run_rack_checks};
use super::target::{RackTargets, Target};
use super::verdict::assemble_report;
use super::wiring::Wire;
use crate::config::device::Device;
use crate::model::check::CheckId;
use crate::model::check_ids::{REACH_BMC, REACH_SSH};
use crate::model::finding::{Report, SharedFinding, Status};
use crate::model::findings::{FindingPool, Findings};
use crate::model::name::{Name, Role};
use crate::run::Run;

/// Collects the preflight findings of a run's racks, and turns them into a report.
pub struct PreflightJudge<'a> {
    fleet: Fleet<'a>,
    /// One copy of each distinct finding. Most findings are the same on every device.
    pool: FindingPool,
    racks: Vec<JudgedRack<'a>>,
}

/// A rack on which every check has run, except those that need other racks.
pub struct JudgedRack<'a> {
    devices: Vec<JudgedDevice<'a>>,
    /// The findings of the checks that judge the rack as a whole.
    rack_findings: Vec<SharedFinding>,
}

/// What is kept of a device once its facts have been dropped.
struct JudgedDevice<'a> {
    member: FleetMember<'a>,
    /// The device's cabling, until the rack is added and it moves into the fleet.
    wires: Vec<Wire>,
    /// The role that the device was judged as, which may not be the inventory's.
    role: Role,
    serial: Option<String>,
    tray_slot: Option<u32>,
    is_simulated: bool,
    caveats: Vec<Caveat>,
    /// At first, only the findings of checks that need no other device, not yet folded.
    findings: Findings,
}

impl<'a> PreflightJudge<'a> {
    /// Prepares to judge a run. No rack has been added yet.
    pub fn new(run: &'a Run) -> Self {
        Self {
            fleet: Fleet::new(run),
            pool: FindingPool::default(),
            racks: Vec::new(),
        }
    }

    /// Runs the checks that need only the targeted devices of one rack.
    ///
    /// It changes nothing, so several racks can be judged at once. Give the result to
    /// [`Self::add`].
    pub fn judge_rack<'o>(
        &self,
        members: impl Iterator<Item = (&'a Device, &'o Observed)>,
    ) -> JudgedRack<'a> {
        let run = self.fleet.run;
        let members: Vec<(&'a Device, &Observed)> = members.collect();

        let mut wires_by_device = Vec::new();
        for (device, observed) in &members {
            wires_by_device.push(self.fleet.wiring.trace(run, device, observed));
        }
        let mut targets = Vec::new();
        for ((device, observed), wires) in members.iter().zip(&wires_by_device) {
            targets.push(Target {
                wires,
                slots: self.fleet.slots_in(&device.rack),
                ..Target::new(device, observed, run)
            });
        }

        let mut devices: Vec<JudgedDevice<'a>> = members
            .par_iter()
            .zip(&targets)
            .map(|((device, _), target)| judge_device(device, target))
            .collect();
        let rack_findings = run_rack_checks(run, &RackTargets { targets: &targets });

        // The targets borrowed the wires, which can be moved only now.
        for (device, wires) in devices.iter_mut().zip(wires_by_device) {
            device.wires = wires;
        }
        JudgedRack {
            devices,
            rack_findings,
        }
    }

    /// Keeps a judged rack for the report.
    pub fn add(&mut self, mut rack: JudgedRack<'a>) {
        for device in &mut rack.devices {
            self.fleet.add(&device.member, mem::take(&mut device.wires));
            device.findings = self.pool.share(mem::take(&mut device.findings));
        }
        self.racks.push(rack);
    }

    /// Runs the checks that compare devices across racks, and builds the report.
    pub fn report(mut self) -> Report {
        let mut devices: IndexMap<&Name, JudgedDevice<'_>> = IndexMap::new();
        let mut rack_findings = Vec::new();
        for mut rack in self.racks {
            for device in &mut rack.devices {
                let findings =
                    complete_findings(&device.member, device.role, &device.findings, &self.fleet);
                device.findings = self.pool.share(findings.into());
            }
            rack.clear_unconfirmed_causes();
            if !self.fleet.run.edition.is_first() {
                rack.fold_under_bmc();
            }
            rack_findings.extend(rack.rack_findings);
            for device in rack.devices {
                devices.insert(&device.member.device.name, device);
            }
        }

        let mut device_findings = HashMap::new();
        for (&name, device) in &mut devices {
            device_findings.insert(name.clone(), mem::take(&mut device.findings));
        }
        let mut report = assemble_report(self.fleet.run, device_findings, rack_findings);
        add_device_details(&mut report, &devices);
        locate_shared_findings(self.fleet.run, &mut report);
        report
    }
}

impl JudgedRack<'_> {
    /// Unfolds each rack finding whose supposed cause is not a problem on any device of the rack.
    fn clear_unconfirmed_causes(&mut self) {
        for shared in &mut self.rack_findings {
            if let Some(cause) = shared.finding.cause
                && !self.devices.iter().any(|device| device.has_problem(cause))
            {
                shared.finding.cause = None;
            }
        }
    }

    /// A rack finding that follows from hosts out of reach follows from their BMCs, if those explain
    /// every such host. A new machine's two new keys are then one problem.
    fn fold_under_bmc(&mut self) {
        let findings = self.devices.iter().flat_map(|device| &device.findings);
        let mut of_hosts = findings.filter(|it| it.check == REACH_SSH && it.status.is_problem());
        if !of_hosts.all(|finding| finding.cause == Some(REACH_BMC)) {
            return;
        }
        for shared in &mut self.rack_findings {
            if shared.finding.cause == Some(REACH_SSH) {
                shared.finding.cause = Some(REACH_BMC);
            }
        }
    }
}

impl JudgedDevice<'_> {
    fn has_problem(&self, check: CheckId) -> bool {
        self.findings
            .iter()
            .any(|finding| finding.check == check && finding.status >= Status::Warn)
    }
}

/// Runs the checks that need only one device. `device` is the target's own, and is passed apart
/// because the result outlives the target's facts.
fn judge_device<'a>(device: &'a Device, target: &Target<'_>) -> JudgedDevice<'a> {
    JudgedDevice {
        member: FleetMember::new(device, target.observed),
        wires: Vec::new(),
        role: target.role,
        serial: target.observed.serial(),
        tray_slot: tray_slot(target.observed),
        is_simulated: target.observed.simulated,
        caveats: Caveat::of(target),
        findings: run_device_checks(target).into(),
    }
}

/// Adds what the devices said about themselves, and the notes that qualify their verdicts.
fn add_device_details(report: &mut Report, devices: &IndexMap<&Name, JudgedDevice<'_>>) {
    for entry in &mut report.devices {
        if let Some(device) = devices.get(&entry.name) {
            entry.role = device.role;
            entry.serial = device.serial.clone();
            entry.tray_slot = device.tray_slot;
        }
    }
    if devices.values().any(|device| device.is_simulated) {
        report.simulated = true;
    }
    let caveats: Vec<(&Name, &[Caveat])> = devices
        .iter()
        .map(|(&name, device)| (name, device.caveats.as_slice()))
        .collect();
    report.notes.extend(caveat_notes(&caveats));
}

/// Judges a run whose facts are all in memory. `observed` is in the order of `run.devices`.
pub fn judge(run: &Run, observed: &[Observed]) -> Report {
    let mut racks: IndexMap<&Name, Vec<(&Device, &Observed)>> = IndexMap::new();
    for (device, observed) in run.devices.iter().zip(observed) {
        let members = racks.entry(&device.rack).or_default();
        members.push((device, observed));
    }

    let mut judge = PreflightJudge::new(run);
    for members in racks.into_values() {
        let rack = judge.judge_rack(members.into_iter());
        judge.add(rack);
    }
    judge.report()
}
