//! One line of the work list, merged from all the findings that it clears.

use std::cmp::Reverse;

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use serde::Serialize;

use crate::history::blocker::preflight_command;
use crate::history::notes::Note;
use crate::history::status::{DeviceStatus, FindingStatus, RackStatus};
use crate::model::finding::Status;
use crate::model::location::Location;
use crate::model::name::Name;
use crate::model::range::fold;

/// Adds the options that name the site to a command line.
pub type WithOptions<'a> = &'a dyn Fn(&str) -> String;

/// One line of work.
#[derive(Serialize)]
pub struct Job {
    /// Its place in the list, from 1.
    pub number: usize,
    /// The worst status of its problems.
    pub status: Status,
    /// What to touch, in walking order.
    pub locations: Vec<Location>,
    /// What is wrong, the worst first.
    pub problems: Vec<JobProblem>,
    /// When the oldest of its problems was first seen.
    pub since: Option<Timestamp>,
    /// The devices that are not ready because of it.
    pub blocks: IndexSet<Name>,
    pub owners: IndexSet<String>,
    /// The open notes on its checks, its devices and their racks, each with who wrote it and when.
    pub notes: IndexSet<String>,
    /// The commands to run once it is done.
    pub retest: IndexSet<String>,
}

/// One thing that is wrong with what a job touches.
#[derive(Default, Serialize)]
pub struct JobProblem {
    /// `None` if what is wrong is that a run is missing.
    pub check: Option<String>,
    /// `None` also if the job covers several parts that have this problem.
    pub subject: Option<String>,
    pub message: String,
    pub expected: Option<String>,
    /// `None` also if the job's parts or devices show different values.
    pub observed: Option<String>,
    pub remedy: Option<String>,
    /// The latest run that found it.
    pub run: Option<String>,
}

/// An open finding, with the device that it blocks.
#[derive(Clone, Copy)]
pub(super) struct Blocked<'a> {
    pub device: &'a DeviceStatus,
    pub rack: &'a RackStatus,
    pub open: &'a FindingStatus,
}

impl<'a> Blocked<'a> {
    /// The device that has the fault.
    fn faulty(self) -> &'a Name {
        let neighbour = self.open.finding.neighbour.as_ref();
        neighbour.unwrap_or(&self.device.name)
    }
}

/// What tells one thing that can be touched from another.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Thing<'a> {
    rack: Option<&'a Name>,
    device: Option<&'a Name>,
    part: Option<&'a String>,
}

impl<'a> Thing<'a> {
    /// The BMC and the host have different names for one part, but the same serial. The ports of
    /// one adapter share a serial, and so go by their names.
    pub fn of(location: &'a Location) -> Self {
        let mut part = location.part.as_ref();
        if !location.is_a_port() {
            part = location.serial.as_ref().or(location.slot.as_ref()).or(part);
        }
        Self {
            rack: location.rack.as_ref(),
            device: location.device.as_ref(),
            part,
        }
    }
}

impl Job {
    /// The job that clears these findings, of which there is at least one.
    pub(super) fn of_findings(mut group: Vec<Blocked<'_>>, with_options: WithOptions<'_>) -> Self {
        let blocks = group.iter().map(|it| it.device.name.clone()).collect();
        group.sort_by_key(|it| Reverse((it.open.finding.status, &it.open.finding.run)));
        let mut job = Self {
            number: 0,
            status: group[0].open.finding.status,
            locations: locations(&group),
            problems: problems(&group),
            since: group.iter().filter_map(|it| it.open.finding.since).min(),
            blocks,
            owners: group
                .iter()
                .filter_map(|it| it.open.owner.clone())
                .collect(),
            notes: IndexSet::new(),
            retest: retests(&group, with_options),
        };
        for Blocked { device, rack, open } in group {
            job.add_notes(&open.notes);
            if open.finding.neighbour.is_none() {
                job.add_notes(&device.notes);
            }
            job.add_notes(&rack.notes);
        }
        job
    }

    /// The job of making the run that these devices lack.
    pub(super) fn of_missing_run(
        why: &str,
        owner: Option<&str>,
        devices: &[(&DeviceStatus, &RackStatus)],
    ) -> Self {
        let mut job = Self {
            number: 0,
            status: Status::Unknown,
            locations: Vec::new(),
            problems: vec![JobProblem {
                message: why.into(),
                ..JobProblem::default()
            }],
            since: None,
            blocks: IndexSet::new(),
            owners: owner.map(String::from).into_iter().collect(),
            notes: IndexSet::new(),
            retest: IndexSet::new(),
        };
        for (device, rack) in devices {
            job.locations.push(Location {
                unit: device.unit,
                device: Some(device.name.clone()),
                ..Location::of_rack(&device.rack)
            });
            job.blocks.insert(device.name.clone());
            job.retest.extend(device.next.clone());
            job.add_notes(&device.notes);
            job.add_notes(&rack.notes);
        }
        job.locations.sort_by_cached_key(Location::walking_order);
        job
    }

    fn add_notes(&mut self, notes: &[Note]) {
        for note in notes {
            if let Some(words) = note.words() {
                self.notes.insert(match note.byline() {
                    Some(byline) => format!("{words} ({byline})"),
                    None => words,
                });
            }
        }
    }
}

/// Each thing once, as the worst and latest of its findings has it, with the others' details added.
fn locations(group: &[Blocked<'_>]) -> Vec<Location> {
    let mut by_thing: IndexMap<Thing<'_>, Vec<Location>> = IndexMap::new();
    for location in group.iter().flat_map(|it| &it.open.finding.locations) {
        let known = by_thing.entry(Thing::of(location)).or_default();
        // The two GPUs of a GB200's board have one serial, and a slot each.
        let fits = |other: &&mut Location| {
            other.slot.is_none() || location.slot.is_none() || other.slot == location.slot
        };
        match known.iter_mut().find(fits) {
            Some(same) => same.fill_from(location),
            None => known.push(location.clone()),
        }
    }
    let mut locations: Vec<Location> = by_thing.into_values().flatten().collect();
    locations.sort_by_cached_key(Location::walking_order);
    locations
}

/// Each problem once, however many stages and devices have it.
fn problems(group: &[Blocked<'_>]) -> Vec<JobProblem> {
    let mut problems: IndexMap<_, JobProblem> = IndexMap::new();
    let has_one_device = group.iter().all(|it| it.faulty() == group[0].faulty());
    for finding in group.iter().map(|it| &it.open.finding) {
        // On one device, two leak detectors or two settings are worth a line each.
        let subject = finding.subject.as_ref().filter(|_| has_one_device);
        let entry = problems.entry((&finding.check, &finding.message, subject));
        let problem = entry.or_insert_with(|| JobProblem {
            check: Some(finding.check.clone()),
            subject: finding.subject.clone(),
            message: finding.message.clone(),
            expected: finding.expected.clone(),
            observed: finding.observed.clone(),
            remedy: finding.remedy.clone(),
            run: Some(finding.run.clone()),
        });
        if problem.subject != finding.subject {
            problem.subject = None;
        }
        if !has_one_device && problem.observed != finding.observed {
            problem.observed = None;
        }
    }
    problems.into_values().collect()
}

/// The commands that retest the findings. The preflights of single devices become one.
fn retests(group: &[Blocked<'_>], with_options: WithOptions<'_>) -> IndexSet<String> {
    let preflight_of = |devices: &str| with_options(&preflight_command(devices));
    let mut to_check = IndexSet::new();
    let mut commands = IndexSet::new();
    for blocked in group {
        let command = &blocked.open.finding.retest;
        if *command == preflight_of(blocked.faulty().as_str()) {
            to_check.insert(blocked.faulty());
        } else {
            commands.insert(command.clone());
        }
    }
    if !to_check.is_empty() {
        commands.shift_insert(0, preflight_of(&fold(to_check)));
    }
    commands
}
