//! Splits a run's report into each device's share: its `problems` and its `results`.

mod problems;
mod results;

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::outline::{DeviceInputs, RunOutline};
use super::retest::{DevicesByName, Repetition};
use super::terms::StageTerms;
use crate::config::device::Device;
use crate::model::check_ids;
use crate::model::finding::{DeviceReport, Finding, Report, SharedFinding, Status};
use crate::model::name::{Name, Role};
use crate::run::Run;

/// A run's report, arranged so that each device's share can be taken out of it.
pub(super) struct SplitRun<'a> {
    run: &'a Run,
    outline: &'a Arc<RunOutline>,
    report: &'a Report,
    /// A device that has left the inventory cannot take part in a retest.
    inventory: &'a DevicesByName<'a>,
    repetition: Option<Repetition<'a>>,
    /// The shared findings of each rack, and those that blame each CDU.
    shared_by_place: HashMap<&'a Name, Vec<SplitShared<'a>>>,
    /// The devices that took part in each stage.
    participants: HashMap<&'a Option<String>, Arc<HashSet<Name>>>,
    /// For each rack and test, a pass of one of the rack's nodes, which shows that it had the load.
    loads: HashMap<(&'a Name, &'a Option<String>), &'a Finding>,
    /// The racks of the run's inventory and of today's. They are listed only if they are needed.
    racks_then_and_now: OnceCell<(HashSet<&'a Name>, HashSet<&'a Name>)>,
}

/// A finding that belongs to no one device.
#[derive(Clone)]
struct SplitShared<'a> {
    shared: &'a SharedFinding,
    /// Whether it blames no device that the run has.
    is_against_rack: bool,
    /// For a failure, the devices of its racks that took part.
    peers: Option<Arc<[Name]>>,
}

/// One device of a run.
pub(super) struct Member<'a> {
    /// Its index in the run and in the report.
    pub position: usize,
    /// The device as the inventory has it today.
    pub device: &'a Device,
    pub platform: Option<String>,
    pub inputs: Arc<DeviceInputs>,
    /// Whether a switch tray of its rack has had a part replaced since the run.
    pub has_new_switch: bool,
}

impl<'a> SplitRun<'a> {
    pub fn new(
        run: &'a Run,
        outline: &'a Arc<RunOutline>,
        report: &'a Report,
        inventory: &'a DevicesByName<'a>,
    ) -> Self {
        let mut split = Self {
            run,
            outline,
            report,
            inventory,
            repetition: Repetition::of(run, inventory),
            shared_by_place: HashMap::new(),
            participants: HashMap::new(),
            loads: HashMap::new(),
            racks_then_and_now: OnceCell::new(),
        };
        for stage in &outline.stages {
            let names = participants_of(stage, run, report);
            split.participants.insert(&stage.name, Arc::new(names));
        }
        if outline.is_acceptance() {
            split.note_loads();
        }
        for shared in &report.findings {
            let finding = &shared.finding;
            // No run settles an item of the checklist, which has rules of its own.
            if finding.check == check_ids::CHECKLIST_ITEM {
                continue;
            }
            let is_failure = finding.as_judged().status == Status::Fail;
            let entry = SplitShared {
                shared,
                is_against_rack: !shared.devices.iter().any(|name| run.has_target(name)),
                peers: is_failure.then(|| split.peers(finding, Some(&shared.racks))),
            };
            let is_cdu = |name: &&Name| inventory.get(name).is_some_and(|it| it.role == Role::Cdu);
            let blamed_cdus = shared.devices.iter().filter(is_cdu);
            for place in shared.racks.iter().chain(blamed_cdus) {
                let of_place = split.shared_by_place.entry(place).or_default();
                of_place.push(entry.clone());
            }
        }
        split
    }

    fn note_loads(&mut self) {
        for device in &self.report.devices {
            for finding in &device.findings {
                if !finding.check.is_preflight() && finding.as_judged().status == Status::Pass {
                    self.loads.insert((&device.rack, &finding.stage), finding);
                }
            }
        }
    }

    /// Whether the inventory now expects another machine in the member's slot.
    pub fn is_of_other_machine(&self, member: &Member<'_>) -> bool {
        is_other_machine(&self.run.devices[member.position], member.device)
    }

    /// Whether the inventory now has the member in another rack, with other cables and neighbours.
    /// If a rack's old name has gone and its new one was not in use, it has only been renamed.
    pub fn has_moved(&self, member: &Member<'_>) -> bool {
        let then = &self.run.devices[member.position].rack;
        let now = &member.device.rack;
        if then == now {
            return false;
        }
        let (racks_then, racks_now) = self.racks_then_and_now.get_or_init(|| {
            let racks_then = self.run.slots.iter().map(|slot| &slot.rack);
            let racks_now = self.inventory.values().map(|device| &device.rack);
            (racks_then.collect(), racks_now.collect())
        });
        racks_now.contains(then) || racks_then.contains(now)
    }

    pub fn own_report(&self, member: &Member<'_>) -> &'a DeviceReport {
        &self.report.devices[member.position]
    }

    /// The shared findings of the member's rack. Only its compute nodes take part in a test. A CDU
    /// has only those that blame it, or it would pass one rack's trouble on to the others.
    fn shared_findings(&self, member: &Member<'_>) -> impl Iterator<Item = &SplitShared<'a>> {
        let own = self.own_report(member);
        let place = match member.device.role {
            Role::Cdu => &own.name,
            _ => &own.rack,
        };
        let of_place = self.shared_by_place.get(place).into_iter().flatten();
        of_place.filter(move |entry| {
            own.role == Role::Compute
                || !self.is_of_test(&entry.shared.finding)
                || entry.shared.devices.contains(&own.name)
        })
    }

    /// Whether a finding comes from a stage other than a preflight.
    fn is_of_test(&self, finding: &Finding) -> bool {
        let stage = self.outline.stage(&finding.stage);
        stage.is_some_and(|stage| !stage.is_preflight())
    }

    /// The devices that took part in a finding's stage: those in `racks`, or else all of them.
    fn peers(&self, finding: &Finding, racks: Option<&[Name]>) -> Arc<[Name]> {
        let Some(participants) = self.participants.get(&finding.stage) else {
            return Arc::default();
        };
        let is_peer = |device: &&Device| {
            racks.is_none_or(|racks| racks.contains(&device.rack))
                && participants.contains(&device.name)
                && self.inventory.contains_key(&device.name)
        };
        let peers = self.run.devices.iter().filter(is_peer);
        peers.map(|device| device.name.clone()).collect()
    }

    /// The sound nodes beside which a node must be measured again, if its stage compares like
    /// parts. Slow nodes that were tested by themselves would pass each other.
    ///
    /// They must outnumber the rack's nodes that failed the stage, so that the median is a sound
    /// node's. Those of its own rack are tried first, and last those that failed only elsewhere.
    fn yardsticks(&self, finding: &Finding, rack: &Name) -> Vec<Name> {
        let peers = self.peers(finding, None);
        let peers: HashSet<&Name> = peers.iter().collect();
        let is_failure = |own: &Finding| own.as_judged().status == Status::Fail;
        let is_failure_in_stage = |own: &Finding| own.stage == finding.stage && is_failure(own);
        let devices = self.report.devices.iter();
        let (failed, passed): (Vec<&DeviceReport>, Vec<&DeviceReport>) = devices
            .filter(|device| peers.contains(&device.name))
            .partition(|device| device.findings.iter().any(is_failure_in_stage));

        let mut sound = passed.clone();
        sound.retain(|device| !device.findings.iter().any(is_failure));
        let mut sound_in_rack = sound.clone();
        sound_in_rack.retain(|device| device.rack == *rack);

        let failed_in_rack = failed.iter().filter(|device| device.rack == *rack).count();
        let chosen = [sound_in_rack, sound]
            .into_iter()
            .find(|devices| devices.len() > failed_in_rack)
            .unwrap_or(passed);
        chosen.iter().map(|device| device.name.clone()).collect()
    }
}

/// Whether a slot has another serial in today's inventory than it had in a run's.
pub(super) fn is_other_machine(then: &Device, now: &Device) -> bool {
    match (&then.serial, &now.serial) {
        (Some(then), Some(now)) => !then.eq_ignore_ascii_case(now),
        _ => false,
    }
}

/// A preflight reads every device. A test runs on the compute nodes that have not dropped out.
fn participants_of(stage: &StageTerms, run: &Run, report: &Report) -> HashSet<Name> {
    let mut names = HashSet::new();
    for device in &run.devices {
        if stage.is_preflight() || device.role == Role::Compute {
            names.insert(device.name.clone());
        }
    }
    for summary in &report.stages {
        if !stage.is_preflight() && stage.name.as_ref() == Some(&summary.name) {
            for name in &summary.tally.dropped_out {
                names.remove(name);
            }
        }
    }
    names
}
