//! Turns findings into a report, with a verdict for each device, each rack and the run.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::table::CHECKS;
use crate::model::SCHEMA;
use crate::model::finding::{
    DeviceReport, Finding, RackReport, Report, ReportNote, SharedFinding, SkipReason, Status,
    Verdict,
};
use crate::model::findings::Findings;
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::list;
use crate::run::Run;

/// Builds a run's report from each device's findings, and those that belong to no single device.
///
/// The worst finding decides a device's verdict, the worst device or shared finding a rack's, and
/// the worst rack the run's. A CDU also counts for each of the run's racks that it cools.
pub fn assemble_report(
    run: &Run,
    device_findings: HashMap<Name, impl Into<Findings>>,
    shared_findings: Vec<SharedFinding>,
) -> Report {
    let devices = device_reports(run, device_findings, &shared_findings);
    let racks = rack_reports(run, &devices, &shared_findings);
    let partial = has_left_out_checks(&devices, &shared_findings);
    Report {
        schema: SCHEMA,
        run: run.id.clone(),
        tool_version: env!("CARGO_PKG_VERSION"),
        command: run.purpose,
        started: run.started,
        finished: run.finished,
        simulated: run.simulated,
        partial,
        rejudged: false,
        verdict: Verdict::of(racks.iter().map(|rack| rack.verdict.into())),
        notes: run_notes(run, &devices, partial),
        swaps: Vec::new(),
        inputs: run.inputs(),
        stages: Vec::new(),
        racks,
        findings: shared_findings,
        devices,
        paperwork: run.paperwork(),
    }
}

/// Gives each targeted device its verdict. A shared finding counts against the devices it blames.
fn device_reports(
    run: &Run,
    mut device_findings: HashMap<Name, impl Into<Findings>>,
    shared_findings: &[SharedFinding],
) -> Vec<DeviceReport> {
    let mut blame_by_device: HashMap<&Name, Vec<&Finding>> = HashMap::new();
    for shared in shared_findings {
        for name in &shared.devices {
            let blame = blame_by_device.entry(name).or_default();
            blame.push(&shared.finding);
        }
    }
    let only_reach_is_selected = CHECKS
        .iter()
        .filter(|check| run.selection.includes(check))
        .all(|check| check.id.is_reach());

    let mut reports = Vec::new();
    for device in &run.devices {
        let findings: Findings = match device_findings.remove(&device.name) {
            Some(findings) => findings.into(),
            None => Findings::default(),
        };
        let blame = blame_by_device.get(&device.name).into_iter().flatten();
        let all_findings = findings.iter().chain(blame.copied());
        let verdict = device_verdict(all_findings, only_reach_is_selected);
        reports.push(DeviceReport {
            name: device.name.clone(),
            rack: device.rack.clone(),
            unit: device.unit,
            tray_slot: None,
            role: device.role,
            serves: device.serves.clone(),
            serial: None,
            baseline: device.baseline.clone(),
            verdict,
            findings,
        });
    }
    reports
}

/// Gives the verdict for one device's findings.
///
/// That a device could be reached says nothing about its health. So a `reach` check that passed
/// cannot make the device pass, unless the user asked for nothing else.
fn device_verdict<'a>(
    findings: impl Iterator<Item = &'a Finding>,
    only_reach_is_selected: bool,
) -> Verdict {
    let counted = findings.filter(|finding| {
        only_reach_is_selected || !finding.check.is_reach() || finding.status.is_problem()
    });
    Verdict::of(counted.map(|finding| finding.status))
}

/// What a rack's verdict is made from.
#[derive(Default)]
struct RackTally {
    devices_checked: usize,
    /// One for each device's verdict, and one for each shared finding.
    statuses: Vec<Status>,
}

fn rack_reports(
    run: &Run,
    devices: &[DeviceReport],
    shared_findings: &[SharedFinding],
) -> Vec<RackReport> {
    let mut tallies: IndexMap<&Name, RackTally> = IndexMap::new();
    let bystanders = bystanding_racks(run);
    for device in devices.iter().filter(|it| !bystanders.contains(&it.rack)) {
        let tally = tallies.entry(&device.rack).or_default();
        tally.devices_checked += 1;
        tally.statuses.push(device.verdict.into());
    }
    for device in devices {
        for rack in &device.serves {
            if let Some(tally) = tallies.get_mut(rack) {
                tally.statuses.push(device.verdict.into());
            }
        }
    }
    for shared in shared_findings {
        for rack in &shared.racks {
            let tally = tallies.entry(rack).or_default();
            tally.statuses.push(shared.finding.status);
        }
    }

    let mut rack_sizes: HashMap<&Name, usize> = HashMap::new();
    for slot in &run.slots {
        *rack_sizes.entry(&slot.rack).or_default() += 1;
    }

    let mut reports = Vec::new();
    for (name, tally) in tallies {
        let size_in_inventory = rack_sizes.get(name).copied().unwrap_or(0);
        reports.push(RackReport {
            name: name.clone(),
            verdict: Verdict::of(tally.statuses),
            devices_checked: tally.devices_checked,
            devices_in_rack: size_in_inventory.max(tally.devices_checked),
        });
    }
    reports
}

/// The racks of machines from which the run has only CDUs, each of which cools another of the run's
/// racks. The run says nothing of such a rack, and so gives it no verdict.
fn bystanding_racks(run: &Run) -> HashSet<&Name> {
    let (cdus, others): (Vec<_>, Vec<_>) = run.devices.iter().partition(|it| it.role == Role::Cdu);
    let checked: HashSet<&Name> = others.iter().map(|device| &device.rack).collect();
    let machines = run.slots.iter().filter(|slot| slot.role != Role::Cdu);
    let mut racks: HashSet<&Name> = machines.map(|slot| &slot.rack).collect();
    racks.retain(|rack| !checked.contains(rack));
    for cdu in cdus {
        if !cdu.serves.iter().any(|rack| checked.contains(rack)) {
            racks.remove(&cdu.rack);
        }
    }
    racks
}

/// Whether the user left out a check that applies to some device or rack.
fn has_left_out_checks(devices: &[DeviceReport], shared_findings: &[SharedFinding]) -> bool {
    let of_devices = devices.iter().flat_map(|device| &device.findings);
    let of_racks = shared_findings.iter().map(|shared| &shared.finding);
    of_devices
        .chain(of_racks)
        .any(|finding| finding.skip_reason == Some(SkipReason::LeftOut))
}

/// The notes that say what the run as a whole did not cover.
fn run_notes(run: &Run, devices: &[DeviceReport], is_partial: bool) -> Vec<ReportNote> {
    let mut notes = Vec::new();

    let ids = CHECKS.iter().map(|check| check.id);
    let newer_checks = list(ids.filter(|id| !run.knows_check(*id)));
    if !newer_checks.is_empty() {
        notes.push(ReportNote::newer_checks(&newer_checks));
    }
    if run.finished.is_none() {
        let text = "The run did not finish. This is what it had collected.";
        notes.push(text.to_owned().into());
    }
    if is_partial {
        notes.push(ReportNote::left_out(&run.selection.flags()));
    }

    let unjudged = devices.iter().filter(|device| device.unjudged().is_some());
    let names = fold(unjudged.map(|device| &device.name));
    if !names.is_empty() {
        let text =
            format!("No check that was asked for applies, so these are incomplete: {names}.");
        notes.push(text.into());
    }
    notes
}
