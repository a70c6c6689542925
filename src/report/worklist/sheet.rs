//! A work list put into words. None of its text is escaped yet.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::history::worklist::{Job, JobProblem, WorkList};
use crate::model::finding::Status;
use crate::model::location::Location;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::{count, format_time, list};
use crate::report::SIMULATED;
use crate::report::layout::with_devices;
use crate::report::places::describe_briefly;

/// The whole list.
#[derive(Serialize)]
pub struct Sheet {
    pub title: String,
    /// How much work there is, and as of when.
    pub tally: String,
    /// The warning that the devices are simulated.
    pub mark: Option<&'static str>,
    /// What to know before setting out.
    pub warnings: Vec<String>,
    /// One for each rack that needs a visit, and then one for the work that needs none.
    pub sections: Vec<Section>,
}

#[derive(Serialize)]
pub struct Section {
    pub title: String,
    pub lines: Vec<Line>,
}

/// One job.
#[derive(Serialize)]
pub struct Line {
    pub number: usize,
    pub status: Status,
    /// Where in the rack to go, such as `U12`. For work that needs no visit, it is empty.
    pub position: String,
    /// The devices as a folded list.
    pub devices: String,
    /// What to touch there, with its serial.
    pub things: Vec<String>,
    pub problems: Vec<String>,
    pub remedies: IndexSet<String>,
    /// The other devices that wait for it, as a folded list.
    pub blocks: String,
    /// The day on which it was first seen. It is empty for a missing run.
    pub since: String,
    pub owner: String,
    pub notes: IndexSet<String>,
    pub retest: IndexSet<String>,
}

impl Sheet {
    pub fn new(work: &WorkList) -> Self {
        let mut by_rack: IndexMap<Option<&Name>, Vec<Line>> = IndexMap::new();
        for job in &work.visits {
            let rack = job.locations.first().and_then(|at| at.rack.as_ref());
            by_rack.entry(rack).or_default().push(Line::of_visit(job));
        }
        let tally = tally(work, by_rack.len());

        let mut sections = Vec::new();
        for (rack, lines) in by_rack {
            let title = list(rack);
            sections.push(Section { title, lines });
        }
        if !work.remote.is_empty() {
            sections.push(Section {
                title: "No visit needed".into(),
                lines: work.remote.iter().map(Line::of_remote).collect(),
            });
        }

        let mut title = format!("Work list for {}", fold(&work.racks));
        if let Some(owner) = &work.owner {
            title += &format!(", owner {owner}");
        }
        Self {
            title,
            tally,
            mark: work.simulated.then_some(SIMULATED),
            warnings: warnings(work),
            sections,
        }
    }
}

fn warnings(work: &WorkList) -> Vec<String> {
    let mut warnings = Vec::new();
    if !work.leaks.is_empty() {
        let devices = fold(work.leaks.iter().filter_map(|at| at.device.as_ref()));
        warnings.push(format!(
            "{devices} ({}) may be leaking coolant. Deal with that before any other job there.",
            describe_briefly(&work.leaks)
        ));
    }
    warnings.extend(work.unreadable.iter().map(|run| run.error.clone()));
    warnings
}

fn tally(work: &WorkList, racks: usize) -> String {
    let visits = match work.visits.len() {
        0 => "No job at the racks".to_owned(),
        jobs => format!("{} at {}", count(jobs, "job"), count(racks, "rack")),
    };
    let jobs = match (work.visits.len(), work.remote.len(), &work.owner) {
        (0, 0, Some(_)) => "No job has this owner".to_owned(),
        (0, 0, None) => "Nothing is left to do".to_owned(),
        (_, 0, _) => visits,
        (_, 1, _) => format!("{visits}, and 1 that needs no visit"),
        (_, remote, _) => format!("{visits}, and {remote} that need no visit"),
    };
    format!("{jobs}, as of {}.", format_time(work.at))
}

impl Line {
    /// All but where the job is.
    pub(super) fn new(job: &Job) -> Self {
        let touched = job.locations.iter().filter_map(|at| at.device.as_ref());
        let touched: IndexSet<&Name> = touched.collect();
        let devices = if touched.is_empty() {
            fold(job.locations.iter().filter_map(|at| at.rack.as_ref()))
        } else {
            fold(&touched)
        };
        let remedies = job.problems.iter().filter_map(|it| it.remedy.as_ref());
        Self {
            number: job.number,
            status: job.status,
            position: String::new(),
            things: Vec::new(),
            problems: job.problems.iter().map(describe_problem).collect(),
            remedies: remedies.map(|it| with_devices(it, &devices)).collect(),
            devices,
            blocks: fold(job.blocks.iter().filter(|name| !touched.contains(name))),
            since: list(job.since.map(|time| time.strftime("%Y-%m-%d"))),
            owner: list(&job.owners),
            notes: job.notes.clone(),
            retest: job.retest.clone(),
        }
    }

    fn of_visit(job: &Job) -> Self {
        let mut line = Self::new(job);
        let Some(first) = job.locations.first() else {
            return line;
        };
        let mut position = Vec::from_iter(first.unit.map(|unit| format!("U{unit}")));
        position.extend(first.tray_slot.map(|slot| format!("tray slot {slot}")));
        line.position = list(position);
        let has_one_device = job.locations.iter().all(|at| at.device == first.device);
        let things = job
            .locations
            .iter()
            .map(|at| describe_thing(at, has_one_device));
        line.things = things.filter(|thing| !thing.is_empty()).collect();
        line
    }

    fn of_remote(job: &Job) -> Self {
        Self {
            things: vec![describe_briefly(&job.locations)],
            ..Self::new(job)
        }
    }
}

/// A part with its slot, its cable and its serial. In a job on several devices, it says which.
fn describe_thing(location: &Location, has_one_device: bool) -> String {
    let mut names = Vec::new();
    let mut phrases = Vec::new();
    if !has_one_device {
        names.extend(location.device.as_ref().map(Name::as_str));
        phrases.push(location.position());
    }
    names.extend(location.part.as_deref());
    phrases.extend([location.within_device(), location.serials()]);
    phrases.retain(|phrase| !phrase.is_empty());

    let mut halves = vec![names.join(" "), list(phrases)];
    halves.retain(|half| !half.is_empty());
    halves.join(": ")
}

/// Such as `network.ports, mlx5_0 (rail 0): a port is down (expected ACTIVE; observed DOWN)`.
fn describe_problem(problem: &JobProblem) -> String {
    let mut text = String::new();
    if let Some(check) = &problem.check {
        text += &match &problem.subject {
            Some(subject) => format!("{check}, {subject}: "),
            None => format!("{check}: "),
        };
    }
    text += &problem.message;
    let mut values = Vec::new();
    values.extend(problem.expected.as_ref().map(|it| format!("expected {it}")));
    values.extend(problem.observed.as_ref().map(|it| format!("observed {it}")));
    if !values.is_empty() {
        text += &format!(" ({})", values.join("; "));
    }
    text
}
