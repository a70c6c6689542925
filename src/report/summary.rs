//! A report put into words, ready to be laid out as an HTML page or as Markdown.

use indexmap::IndexSet;
use serde::Serialize;

use super::groups::{FindingGroup, IntendedChange, SharedValue, intended_changes, problems};
use super::layout::with_devices;
pub use super::marks::marks;
use super::places::{describe_briefly, describe_each};
use super::signing::Headline;
use crate::model::check::CheckId;
use crate::model::finding::{RackReport, Report, Status, Verdict};
use crate::model::location::Location;
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::{count, format_time, list};

/// An entry lists this many observations, and then says how many more there are.
const MAX_OBSERVATIONS: usize = 40;
/// The most parts that one row of the punch list names.
const MAX_PARTS: usize = 3;
/// A report of more racks than this groups them by verdict, instead of giving each a line.
pub const MAX_RACKS_LISTED: usize = 16;

/// What the HTML page and the Markdown both say about a report. None of its text is escaped yet.
#[derive(Serialize)]
pub struct Summary {
    /// What was done to which racks, such as "Acceptance of rack-a".
    pub title: String,
    /// The racks by verdict. It is set only if there are too many racks for a line each.
    pub rack_groups: Option<Vec<RackGroup>>,
    /// The verdict in words, such as "Accepted with waivers (built-in pilot, 4 h soak)".
    pub headline: String,
    /// The status whose colour the headline takes.
    pub status: Status,
    /// When the run started, to the minute.
    pub started: String,
    /// How many devices pass, and how many findings are open or waived.
    pub tally: String,
    /// The reasons why the verdict proves less than it seems to.
    pub marks: Vec<String>,
    /// The problems that are still open, in walking order. Those that need no visit come last.
    pub punch_list: Vec<ProblemEntry>,
    /// The problems that a waiver covers.
    pub waived: Vec<ProblemEntry>,
    /// In a drift report, the changes that pass.
    pub intended_changes: Vec<IntendedChange>,
}

/// All the racks that have the same verdict.
#[derive(Serialize)]
pub struct RackGroup {
    pub verdict: Verdict,
    /// The status whose colour the verdict takes.
    pub status: Status,
    /// The racks as a folded list.
    pub names: String,
    /// How many racks there are, and how many of their devices were checked.
    pub tally: String,
}

/// One problem, however many devices have it.
#[derive(Serialize)]
pub struct ProblemEntry {
    /// Its number in the report, starting at 1. Links within the HTML page use it.
    pub number: usize,
    /// Its place among the report's problems if the most serious is the first, starting at 1.
    pub rank: usize,
    pub status: Status,
    pub check: CheckId,
    pub stage: Option<String>,
    /// The devices as a folded list, such as `n[01-04]`.
    pub devices: String,
    /// The same devices, one by one.
    pub names: IndexSet<Name>,
    /// Where it is in a few words, such as `rack-a U12, SXM5`.
    pub place: String,
    /// The parts that it is about, such as `GPU 3`. It is empty if it is about whole devices.
    pub parts: String,
    pub message: String,
    /// The observed value, if all the devices show the same value on the same parts.
    pub observed: Option<String>,
    pub owner: Option<String>,
    pub waiver: Option<String>,
    /// Whether it is an exception in a baseline that waives it.
    pub is_excepted: bool,
    /// The lines to show under the message.
    pub details: Vec<Detail>,
}

/// One labelled line of a [`ProblemEntry`], such as "Expected: 8".
#[derive(Serialize)]
pub struct Detail {
    pub label: &'static str,
    pub value: String,
}

impl Summary {
    /// Puts a report into words.
    pub fn of(report: &Report) -> Self {
        let mut punch_list = Vec::new();
        let mut waived = Vec::new();
        for entry in entries_in_walking_order(report) {
            if entry.status == Status::Waived {
                waived.push(entry);
            } else {
                punch_list.push(entry);
            }
        }

        let headline = Headline::of(report);
        let (racks, rack_groups) = if report.racks.len() > MAX_RACKS_LISTED {
            (
                count(report.racks.len(), "rack"),
                Some(racks_by_verdict(report)),
            )
        } else {
            (list(report.racks.iter().map(|rack| &rack.name)), None)
        };

        Self {
            title: format!("{} of {racks}", headline.activity),
            rack_groups,
            headline: headline.to_string(),
            status: headline.status,
            started: format_time(report.started),
            tally: tally(report, punch_list.len(), waived.len()),
            marks: marks(report),
            punch_list,
            waived,
            intended_changes: intended_changes(report),
        }
    }
}

/// The report's problems, numbered in the order of `bringup worklist`, with the waived ones last.
fn entries_in_walking_order(report: &Report) -> Vec<ProblemEntry> {
    let mut entries = Vec::new();
    for (rank, group) in (1..).zip(problems(report)) {
        let locations = group.locations();
        let order = (
            group.finding.status == Status::Waived,
            !group.needs_a_visit(),
            locations.first().map(Location::walking_order),
        );
        entries.push((order, ProblemEntry::new(&group, &locations, rank)));
    }
    entries.sort_by(|(one, _), (other, _)| one.cmp(other));
    let numbered = (1..).zip(entries);
    numbered
        .map(|(number, (_, entry))| ProblemEntry { number, ..entry })
        .collect()
}

/// For example, "7 of 8 devices pass, with 1 open finding and no waiver".
fn tally(report: &Report, open: usize, waived: usize) -> String {
    let passing = report
        .devices
        .iter()
        .filter(|device| device.verdict == Verdict::Pass)
        .count();
    let devices = count(report.devices.len(), "device");
    let open = count_or_no(open, "open finding");
    let waived = count_or_no(waived, "waiver");
    format!("{passing} of {devices} pass, with {open} and {waived}")
}

fn count_or_no(number: usize, noun: &str) -> String {
    if number == 0 {
        format!("no {noun}")
    } else {
        count(number, noun)
    }
}

/// The report's racks grouped by verdict, the worst first.
pub fn racks_by_verdict(report: &Report) -> Vec<RackGroup> {
    let mut groups = Vec::new();
    for verdict in [Verdict::Fail, Verdict::Incomplete, Verdict::Pass] {
        let racks: Vec<&RackReport> = report
            .racks
            .iter()
            .filter(|rack| rack.verdict == verdict)
            .collect();
        if racks.is_empty() {
            continue;
        }

        let checked: usize = racks.iter().map(|rack| rack.devices_checked).sum();
        let total: usize = racks.iter().map(|rack| rack.devices_in_rack).sum();
        groups.push(RackGroup {
            verdict,
            status: verdict.into(),
            names: fold(racks.iter().map(|rack| &rack.name)),
            tally: format!(
                "{}, with {checked} of {} checked",
                count(racks.len(), "rack"),
                count(total, "device")
            ),
        });
    }
    groups
}

impl ProblemEntry {
    fn new(group: &FindingGroup<'_>, locations: &[Location], rank: usize) -> Self {
        let finding = group.finding;
        let devices = fold(&group.devices);
        let observations = group.observations();
        let observed = if observations.len() == 1 {
            finding.observed.clone()
        } else {
            None
        };
        Self {
            number: rank,
            rank,
            place: describe_briefly(locations),
            status: finding.status,
            check: finding.check,
            stage: finding.stage.clone(),
            details: details(group, locations, &observations, &devices),
            parts: parts(&observations, group.devices.len() > 1),
            devices,
            names: group.devices.iter().map(|&name| name.clone()).collect(),
            message: finding.message.clone(),
            observed,
            owner: finding.owner.clone(),
            waiver: finding.waiver.as_ref().map(ToString::to_string),
            is_excepted: finding.exception().is_some(),
        }
    }
}

/// The parts in a few words. Each follows its devices, unless all of them have the same parts.
fn parts(observations: &[SharedValue<'_>], has_several_devices: bool) -> String {
    let distinct: IndexSet<&str> = observations.iter().map(|it| it.parts.as_str()).collect();
    let devices_differ = has_several_devices && distinct.len() > 1;
    let mut places = IndexSet::new();
    for SharedValue { devices, parts, .. } in observations {
        if parts.is_empty() {
            continue;
        }
        places.insert(if devices_differ {
            format!("{devices} {parts}")
        } else {
            parts.clone()
        });
    }
    let mut shown: Vec<String> = places.into_iter().collect();
    if shown.len() > MAX_PARTS {
        let omitted = shown.drain(MAX_PARTS..).count();
        shown.push(format!("and {omitted} more"));
    }
    shown.join("; ")
}

fn details(
    group: &FindingGroup<'_>,
    locations: &[Location],
    observations: &[SharedValue<'_>],
    devices: &str,
) -> Vec<Detail> {
    let finding = group.finding;
    let mut details = Vec::new();
    // A line with no value is left out.
    let mut add = |label: &'static str, value: &str| {
        if !value.is_empty() {
            let value = value.to_owned();
            details.push(Detail { label, value });
        }
    };

    let places = describe_each(locations, finding.subject.is_some());
    for place in places.iter().take(MAX_OBSERVATIONS) {
        add("Where", place);
    }
    if places.len() > MAX_OBSERVATIONS {
        let omitted = places.len() - MAX_OBSERVATIONS;
        add("Where", &format!("and {omitted} more"));
    }
    add("Expected", finding.expected.as_deref().unwrap_or_default());
    add("Source", finding.source.as_deref().unwrap_or_default());
    add("Was", finding.was.as_deref().unwrap_or_default());

    let devices_differ = observations.len() > 1;
    for observation in observations.iter().take(MAX_OBSERVATIONS) {
        add("Observed", &observation.describe(devices_differ));
    }
    if observations.len() > MAX_OBSERVATIONS {
        let omitted = observations.len() - MAX_OBSERVATIONS;
        add("Observed", &format!("and {omitted} more"));
    }

    add("Affects", &list(&group.affected_checks));
    add("Not run", &list(&group.stages_not_run));

    // A waived finding needs no remedy.
    if let Some(waiver) = &finding.waiver {
        add("Waiver", &waiver.to_string());
    } else if let Some(remedy) = &finding.remedy {
        add("Remedy", &with_devices(remedy, devices));
    }

    add("Owner", finding.owner.as_deref().unwrap_or_default());
    for action in &finding.actions {
        add("Done", &action.to_string());
    }
    details
}
