//! Joins the racks' standings with the present, and sums them up.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::activity::{Activity, ActivityKind};
use super::next::{self, LiveRuns};
use super::present::Present;
use super::records::SignedRecords;
use super::site::{
    DayProgress, DeviceStatus, Fault, FindingStatus, RackStatus, SiteStatus, Tally, count_stages,
};
use super::standing::{DeviceStanding, MissingRun, OpenFinding, RackStanding};
use super::step::Step;
use crate::history::notes::{Note, open_notes};
use crate::history::progress::RolloutStage;
use crate::model::SCHEMA;
use crate::model::finding::Status;
use crate::model::name::{Name, Role};

/// The status of `targets`. `racks` are the standings of the racks that they are in.
pub fn site_status(
    racks: &[RackStanding],
    targets: &HashSet<&Name>,
    present: &Present<'_>,
) -> SiteStatus {
    let assembler = Assembler::new(targets, present);
    let mut rack_statuses = Vec::new();
    let mut devices = Vec::new();
    let mut unreadable = Vec::new();
    for rack in racks {
        let (status, own_devices) = assembler.rack(rack);
        rack_statuses.push(status);
        devices.extend(own_devices);
        for run in &rack.unreadable {
            if !unreadable.contains(run) {
                unreadable.push(run.clone());
            }
        }
    }
    let mut faults = faults_of(&devices);
    faults.sort_by_key(|fault| Reverse(fault.devices.len()));
    SiteStatus {
        schema: SCHEMA,
        at: present.now,
        inventory: present.inventory.clone(),
        simulated: present.simulated,
        requires: present.requires.clone(),
        tally: Tally::of(&devices),
        racks: rack_statuses,
        under_way: assembler.under_way(racks),
        progress: progress_by_day(&devices),
        faults,
        unreadable,
        devices,
    }
}

/// The present, indexed by device.
struct Assembler<'a> {
    targets: &'a HashSet<&'a Name>,
    present: &'a Present<'a>,
    live: LiveRuns<'a>,
    records: SignedRecords<'a>,
}

impl<'a> Assembler<'a> {
    fn new(targets: &'a HashSet<&'a Name>, present: &'a Present<'a>) -> Self {
        let mut live = LiveRuns::new();
        for run in present.runs.iter().filter(|run| run.running) {
            for name in &run.devices {
                // An acceptance run outlasts any other, and so is the one to wait for.
                if run.kind == ActivityKind::Acceptance || !live.contains_key(name) {
                    live.insert(name, run);
                }
            }
        }
        Self {
            targets,
            present,
            live,
            records: SignedRecords::new(&present.signings),
        }
    }

    fn rack(&self, rack: &RackStanding) -> (RackStatus, Vec<DeviceStatus>) {
        let all = rack.devices.iter();
        let all: Vec<DeviceStatus> = all.map(|device| self.device(device, &rack.name)).collect();
        let stages: Vec<RolloutStage> = all.iter().map(|device| device.stage).collect();
        let steps = next::steps(rack, &stages, &self.live, &self.records, self.present);
        let commands = next::commands(rack, &steps, self.present);

        let mut devices = Vec::new();
        let mut own_steps = Vec::new();
        for (mut device, step) in all.into_iter().zip(&steps) {
            if self.targets.contains(&device.name) {
                device.next = step.as_ref().map(|step| commands[step].clone());
                if !is_for_another_rack(&device, step.as_ref()) {
                    own_steps.extend(step.clone());
                }
                devices.push(device);
            }
        }

        let blockers = faults_of(&devices);
        let notes = self.notes_on(&[&rack.name], None);
        let all_notes = notes.iter().chain(devices.iter().flat_map(|it| &it.notes));
        let owners = blockers.iter().flat_map(|fault| &fault.owners);
        let mut owners = owners.chain(all_notes.clone().filter_map(|note| note.owner.as_ref()));
        let first_seen = blockers.iter().filter_map(|fault| fault.since).min();
        let first_noted = all_notes.filter_map(|note| Some(note.byline()?.at)).min();
        let status = RackStatus {
            name: rack.name.clone(),
            stage: stage_of_rack(&devices),
            ready: devices.iter().all(|device| device.ready),
            tally: Tally::of(&devices),
            owner: owners.next().cloned(),
            since: first_seen.or(first_noted),
            next: Step::most_urgent(own_steps).map(|step| commands[&step].clone()),
            blockers,
            notes,
        };
        (status, devices)
    }

    fn device(&self, device: &DeviceStanding, rack: &Name) -> DeviceStatus {
        let mut status = DeviceStatus {
            name: device.name.clone(),
            rack: rack.clone(),
            role: device.role,
            unit: device.unit,
            stage: device.stage,
            ready: device.is_ready,
            reached: device.reached.clone(),
            findings: Vec::new(),
            missing: device.missing.clone(),
            notes: self.notes_on(&[&device.name], None),
            record: None,
            next: None,
        };
        status.reached.retain(|stage, _| *stage <= device.stage);
        if let Some(signing) = self.records.signing_of(device, rack) {
            status.stage = RolloutStage::Signed;
            status.reached.insert(RolloutStage::Signed, signing.at);
            status.record = Some(signing.path.display().to_string());
        }
        let live_run = self.live.get(&device.name).map(|run| &run.id);
        for finding in &device.findings {
            // What a run has not read yet is unknown, but is no fault.
            if finding.status == Status::Unknown && live_run == Some(&finding.run) {
                let why = MissingRun::rest_of(&finding.run);
                if !status.missing.contains(&why) {
                    status.missing.push(why);
                }
            } else {
                status
                    .findings
                    .push(self.finding(finding, &device.name, rack));
            }
        }
        status
    }

    fn finding(&self, finding: &OpenFinding, device: &Name, rack: &Name) -> FindingStatus {
        let places = [finding.neighbour.as_ref().unwrap_or(device), rack];
        let mut notes = self.notes_on(&places, Some(&finding.check));
        let assignment = notes.iter().find(|note| note.owner.is_some()).cloned();
        notes.retain(|note| note.check.is_some());
        FindingStatus {
            finding: OpenFinding {
                retest: (self.present.with_options)(&finding.retest),
                ..finding.clone()
            },
            owner_since: assignment.as_ref().and_then(|note| Some(note.byline()?.at)),
            owner: assignment.and_then(|note| note.owner),
            notes,
        }
    }

    fn notes_on(&self, places: &[&Name], check: Option<&str>) -> Vec<Note> {
        let notes = open_notes(&self.present.notes, places, check);
        notes.into_iter().cloned().collect()
    }

    /// The runs and changes that concern any target, oldest first.
    fn under_way(&self, racks: &[RackStanding]) -> Vec<Activity> {
        let mut changes: IndexMap<(&str, bool), Activity> = IndexMap::new();
        for device in racks.iter().flat_map(|rack| &rack.devices) {
            let Some(change) = &device.open_change else {
                continue;
            };
            let running = self.present.changing.contains(&device.name);
            if !running && !change.can_be_continued(self.present.now) {
                continue;
            }
            let activity = changes.entry((&change.id, running)).or_insert(Activity {
                kind: ActivityKind::Change,
                id: change.id.clone(),
                command: change.command.to_string(),
                running,
                operator: change.operator.clone(),
                started: change.began,
                devices: Vec::new(),
            });
            activity.devices.push(device.name.clone());
        }
        let mut all = self.present.runs.clone();
        all.extend(changes.into_values());
        all.retain(|activity| activity.devices.iter().any(|it| self.targets.contains(it)));
        all.sort_by_key(|activity| activity.started);
        all
    }
}

/// Whether a step may belong to the acceptance of another rack, with which this one shares a CDU.
/// If it is this rack's own acceptance, the nodes have the same step.
fn is_for_another_rack(device: &DeviceStatus, step: Option<&Step>) -> bool {
    let is_of_a_run = matches!(
        step,
        Some(Step::Attach(_) | Step::Resume(_) | Step::Rerun(_) | Step::Sign(_))
    );
    device.role == Role::Cdu && is_of_a_run
}

/// The least stage of the devices. A playbook loads only the nodes, so another device that is
/// checked does not hold back a rack whose nodes are further on.
fn stage_of_rack(devices: &[DeviceStatus]) -> RolloutStage {
    let least = |wanted: &dyn Fn(&&DeviceStatus) -> bool| {
        devices
            .iter()
            .filter(wanted)
            .map(|device| device.stage)
            .min()
    };
    let counts = |device: &&DeviceStatus| device.role == Role::Compute || !device.ready;
    least(&counts)
        .or_else(|| least(&|_| true))
        .unwrap_or_default()
}

/// The devices' findings by check. Leaks come first, then failures, and then what blocks the most.
fn faults_of(devices: &[DeviceStatus]) -> Vec<Fault> {
    let mut by_check: IndexMap<&str, Vec<(&DeviceStatus, &FindingStatus)>> = IndexMap::new();
    for device in devices {
        for open in &device.findings {
            let of_check = by_check.entry(&open.finding.check).or_default();
            of_check.push((device, open));
        }
    }
    let mut faults: Vec<Fault> = by_check.values().map(|found| fault_of(found)).collect();
    faults.sort_by_key(|fault| {
        let mut found = by_check[fault.check.as_str()].iter();
        let is_leak = found.any(|(_, open)| open.finding.leak);
        Reverse((fault.status, is_leak, fault.devices_blocked))
    });
    faults
}

/// Sums up findings of one check, of which there is at least one.
fn fault_of(found: &[(&DeviceStatus, &FindingStatus)]) -> Fault {
    let mut faulty = IndexSet::new();
    let mut racks = IndexSet::new();
    let mut blocked = HashSet::new();
    let mut owners = IndexSet::new();
    for (device, open) in found {
        faulty.insert(open.finding.neighbour.as_ref().unwrap_or(&device.name));
        racks.insert(&device.rack);
        blocked.insert(&device.name);
        owners.extend(&open.owner);
    }
    let findings = || found.iter().map(|(_, open)| &open.finding);
    let first = &found[0].1.finding;
    let worst = findings()
        .find(|it| it.status == Status::Fail)
        .unwrap_or(first);
    Fault {
        check: worst.check.clone(),
        status: worst.status,
        message: worst.message.clone(),
        devices: faulty.into_iter().cloned().collect(),
        racks: racks.into_iter().cloned().collect(),
        devices_blocked: blocked.len(),
        owners: owners.into_iter().cloned().collect(),
        since: findings().filter_map(|finding| finding.since).min(),
    }
}

fn progress_by_day(devices: &[DeviceStatus]) -> Vec<DayProgress> {
    let day_of = |time: &Timestamp| Offset::UTC.to_datetime(*time).date();
    let dated_stages = |device: &DeviceStatus| -> Vec<(RolloutStage, Date)> {
        let reached = device.reached.iter();
        reached
            .map(|(stage, time)| (*stage, day_of(time)))
            .collect()
    };
    let histories: Vec<_> = devices.iter().map(dated_stages).collect();
    let days: BTreeSet<Date> = histories.iter().flatten().map(|(_, day)| *day).collect();
    let mut progress = Vec::new();
    for day in days {
        let stages = histories.iter().map(|history| {
            let reached = history.iter().rfind(|(_, reached)| *reached <= day);
            reached.map_or(RolloutStage::Unseen, |(stage, _)| *stage)
        });
        progress.push(DayProgress {
            day,
            stages: count_stages(stages),
        });
    }
    progress
}
