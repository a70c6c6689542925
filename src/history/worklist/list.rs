//! Sorts the open findings and the missing runs into jobs, and the jobs into walking order.

use std::cmp::Reverse;
use std::collections::HashMap;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;

use super::job::{Blocked, Job, Thing, WithOptions};
use crate::history::status::{DeviceStatus, RackStatus, SiteStatus, UnreadableRun};
use crate::model::SCHEMA;
use crate::model::location::Location;
use crate::model::name::Name;
use crate::model::visit::needs_a_visit;

/// All the work that is left on some devices. It is also the JSON of `bringup worklist`.
#[derive(Serialize)]
pub struct WorkList {
    pub schema: u32,
    /// When it was worked out.
    pub at: Timestamp,
    pub simulated: bool,
    /// The racks of the targets.
    pub racks: Vec<Name>,
    /// Whose jobs these are, if the others have been left out.
    pub owner: Option<String>,
    /// Where a leak detector has failed its check. Whoever goes to that rack must know of it.
    pub leaks: Vec<Location>,
    /// The jobs at the racks, in walking order.
    pub visits: Vec<Job>,
    /// The jobs that are done at a keyboard. Each may cover many devices.
    pub remote: Vec<Job>,
    /// The runs that may hold more work.
    pub unreadable: Vec<UnreadableRun>,
}

/// What findings that need no visit must have in common to be one job.
#[derive(PartialEq, Eq, Hash)]
struct RemoteKey<'a> {
    check: &'a str,
    message: &'a str,
    expected: Option<&'a str>,
    owner: Option<&'a str>,
}

impl WorkList {
    /// The jobs that make every device of `status` ready.
    pub fn new(status: &SiteStatus, with_options: WithOptions<'_>) -> Self {
        let racks: HashMap<&Name, &RackStatus> =
            status.racks.iter().map(|rack| (&rack.name, rack)).collect();
        let mut at_things: IndexMap<Vec<Thing<'_>>, Vec<Blocked<'_>>> = IndexMap::new();
        let mut alike: IndexMap<RemoteKey<'_>, Vec<Blocked<'_>>> = IndexMap::new();
        for device in &status.devices {
            for open in &device.findings {
                let rack = racks[&device.rack];
                let blocked = Blocked { device, rack, open };
                let finding = &open.finding;
                if needs_a_visit(&finding.check, finding.status) {
                    let things = finding.locations.iter().map(Thing::of).collect();
                    at_things.entry(things).or_default().push(blocked);
                } else {
                    let key = RemoteKey {
                        check: &finding.check,
                        message: &finding.message,
                        expected: finding.expected.as_deref(),
                        owner: open.owner.as_deref(),
                    };
                    alike.entry(key).or_default().push(blocked);
                }
            }
        }

        let job = |group| Job::of_findings(group, with_options);
        let mut visits: Vec<Job> = at_things.into_values().map(job).collect();
        let mut remote: Vec<Job> = alike.into_values().map(job).collect();
        let first_place = |job: &Job| job.locations.first().map(Location::walking_order);
        visits.sort_by_cached_key(first_place);
        remote.sort_by_cached_key(|job| (Reverse(job.status), first_place(job)));
        remote.extend(missing_runs(&status.devices, &racks));
        for (number, job) in (1..).zip(visits.iter_mut().chain(&mut remote)) {
            job.number = number;
        }
        Self {
            schema: SCHEMA,
            at: status.at,
            simulated: status.simulated,
            racks: status.racks.iter().map(|rack| rack.name.clone()).collect(),
            owner: None,
            leaks: leaks(&status.devices),
            visits,
            remote,
            unreadable: status.unreadable.clone(),
        }
    }

    /// Leaves out the jobs of other owners. The rest keep their numbers, so that two lists agree.
    pub fn keep_jobs_of(&mut self, owner: &str) {
        let wanted = owner.trim().to_lowercase();
        let is_theirs = |job: &Job| job.owners.iter().any(|own| own.to_lowercase() == wanted);
        self.visits.retain(is_theirs);
        self.remote.retain(is_theirs);
        self.owner = Some(owner.into());
    }
}

fn leaks(devices: &[DeviceStatus]) -> Vec<Location> {
    let mut leaks = Vec::new();
    for open in devices.iter().flat_map(|device| &device.findings) {
        if open.finding.leak {
            leaks.extend(open.finding.locations.iter().cloned());
        }
    }
    leaks.sort_by_cached_key(Location::walking_order);
    leaks.dedup();
    leaks
}

/// A job for each run that some devices lack. A device with a fault gets its runs after the repair.
fn missing_runs(devices: &[DeviceStatus], racks: &HashMap<&Name, &RackStatus>) -> Vec<Job> {
    let mut groups: IndexMap<_, Vec<(&DeviceStatus, &RackStatus)>> = IndexMap::new();
    for device in devices.iter().filter(|device| device.findings.is_empty()) {
        let rack = racks[&device.rack];
        let mut notes = device.notes.iter().chain(&rack.notes);
        let owner = notes.find_map(|note| note.owner.as_deref());
        if let Some(missing) = device.missing.first() {
            let group = groups.entry((missing.text.as_str(), owner));
            group.or_default().push((device, rack));
        }
    }
    let groups = groups.into_iter();
    groups
        .map(|((why, owner), devices)| Job::of_missing_run(why, owner, &devices))
        .collect()
}
