//! What a page and a ticket both say of a report, in words.

use indexmap::IndexSet;
use serde::Serialize;

use super::SIMULATED;
use super::fold::{Problem, meant, problems};
use super::layout::with_devices;
use crate::model::check::CheckId;
use crate::model::finding::{Report, Status, Verdict};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::{count, list, minute};

/// Past this, an entry says how many more there are.
const MOST_SIGHTINGS: usize = 40;
/// Past this, racks are summed up by verdict.
pub const MOST_RACKS: usize = 16;

#[derive(Serialize)]
pub struct Summary {
    pub title: String,
    /// Where there are too many for a line each.
    pub racks: Option<Vec<RackGroup>>,
    pub headline: &'static str,
    pub status: Status,
    pub started: String,
    pub tally: String,
    pub marks: Vec<String>,
    pub punch_list: Vec<Entry>,
    pub waived: Vec<Entry>,
    pub meant: Vec<[String; 5]>,
}

/// The racks that have one verdict.
#[derive(Serialize)]
pub struct RackGroup {
    pub verdict: Verdict,
    pub status: Status,
    pub names: String,
    pub tally: String,
}

/// The worst first.
pub fn racks_by_verdict(report: &Report) -> Vec<RackGroup> {
    let group = |verdict: Verdict| {
        let racks: Vec<_> = report
            .racks
            .iter()
            .filter(|rack| rack.verdict == verdict)
            .collect();
        let (checked, all) = racks.iter().fold((0, 0), |(a, b), it| {
            (a + it.devices_checked, b + it.devices_in_rack)
        });
        let tally = format!(
            "{}, with {checked} of {} checked",
            count(racks.len(), "rack"),
            count(all, "device")
        );
        let names = fold(racks.iter().map(|rack| &rack.name));
        (!racks.is_empty()).then_some(RackGroup {
            verdict,
            status: verdict.into(),
            names,
            tally,
        })
    };
    [Verdict::Fail, Verdict::Incomplete, Verdict::Pass]
        .into_iter()
        .filter_map(group)
        .collect()
}

/// One problem, however many devices have it.
#[derive(Serialize)]
pub struct Entry {
    pub number: usize,
    pub status: Status,
    pub check: CheckId,
    pub stage: Option<String>,
    pub devices: String,
    pub names: IndexSet<Name>,
    pub message: String,
    /// The value, where all of its devices and parts show the same.
    pub observed: Option<String>,
    pub owner: Option<String>,
    pub waiver: Option<String>,
    pub fields: Vec<(&'static str, String)>,
}

impl Summary {
    pub fn of(report: &Report) -> Self {
        let entries = problems(report)
            .into_iter()
            .zip(1..)
            .map(|(problem, number)| Entry::new(&problem, number));
        let (waived, punch_list): (Vec<_>, Vec<_>) =
            entries.partition(|entry| entry.status == Status::Waived);
        let (kind, [passed, with_waivers, failed]) = match report.command.as_str() {
            "accept" => (
                "Acceptance",
                ["Accepted", "Accepted with waivers", "Rejected"],
            ),
            "drift" => (
                "Drift",
                [
                    "No unmeant change",
                    "No unmeant change, with waivers",
                    "Drifted",
                ],
            ),
            "inspect" => ("Inspection", ["Passed", "Passed with waivers", "Failed"]),
            _ => ("Preflight", ["Passed", "Passed with waivers", "Failed"]),
        };
        let (headline, status) = match report.verdict {
            Verdict::Pass if waived.is_empty() => (passed, Status::Pass),
            Verdict::Pass => (with_waivers, Status::Waived),
            Verdict::Incomplete => ("Incomplete", Status::Unknown),
            Verdict::Fail => (failed, Status::Fail),
        };
        let passes = report
            .devices
            .iter()
            .filter(|device| device.verdict == Verdict::Pass)
            .count();
        let some = |number, noun| {
            if number == 0 {
                format!("no {noun}")
            } else {
                count(number, noun)
            }
        };
        let (devices, open) = (
            count(report.devices.len(), "device"),
            some(punch_list.len(), "open finding"),
        );
        Self {
            title: match report.racks.len() {
                ..=MOST_RACKS => format!(
                    "{kind} of {}",
                    list(report.racks.iter().map(|rack| &rack.name))
                ),
                many => format!("{kind} of {}", count(many, "rack")),
            },
            racks: (report.racks.len() > MOST_RACKS).then(|| racks_by_verdict(report)),
            headline,
            status,
            started: minute(report.started),
            tally: format!(
                "{passes} of {devices} pass, with {open} and {}",
                some(waived.len(), "waiver")
            ),
            marks: marks(report),
            punch_list,
            waived,
            meant: meant(report).iter().flat_map(Problem::changes).collect(),
        }
    }
}

/// What makes a verdict worth less than it looks.
pub fn marks(report: &Report) -> Vec<String> {
    let short = fold(
        report
            .racks
            .iter()
            .filter(|rack| rack.devices_checked < rack.devices_in_rack)
            .map(|rack| &rack.name),
    );
    let marks = [
        (report.simulated, SIMULATED.into()),
        (
            report.partial,
            "PARTIAL: checks were left out on request.".into(),
        ),
        (
            !short.is_empty(),
            format!("PARTIAL: the run leaves out devices of {short}."),
        ),
        (
            report.finished.is_none(),
            "UNFINISHED: the run stopped before its end.".into(),
        ),
        (
            report.rejudged,
            "JUDGED AGAIN: the limits are not those that the run was made with.".into(),
        ),
    ];
    marks
        .into_iter()
        .filter_map(|(applies, mark)| applies.then_some(mark))
        .collect()
}

impl Entry {
    fn new(problem: &Problem<'_>, number: usize) -> Self {
        let (finding, devices, sightings) =
            (problem.finding, fold(&problem.devices), problem.sightings());
        let mut seen: Vec<String> =
            Vec::from_iter(sightings.iter().take(MOST_SIGHTINGS).map(|sighting| {
                let place = format!(
                    "{} {}",
                    if sightings.len() > 1 {
                        &sighting.devices
                    } else {
                        ""
                    },
                    sighting.parts
                );
                let words = [place.trim(), sighting.observed.unwrap_or("")]
                    .into_iter()
                    .filter(|word| !word.is_empty());
                words.collect::<Vec<_>>().join(": ")
            }));
        seen.extend(
            (sightings.len() > MOST_SIGHTINGS)
                .then(|| format!("and {} more", sightings.len() - MOST_SIGHTINGS)),
        );
        let waiver = finding.waiver.as_ref().map(ToString::to_string);
        let remedy = finding
            .remedy
            .as_ref()
            .filter(|_| waiver.is_none())
            .map(|remedy| with_devices(remedy, &devices));
        let before = [
            ("Expected", finding.expected.clone()),
            ("Source", finding.source.clone()),
            ("Was", finding.was.clone()),
        ];
        let after = [
            ("Hides", Some(list(&problem.hides))),
            ("Owes", Some(list(&problem.stops))),
            ("Remedy", remedy),
            ("Waiver", waiver.clone()),
            ("Owner", finding.owner.clone()),
        ];
        let done = finding
            .actions
            .iter()
            .map(|action| ("Done", Some(action.to_string())));
        let fields = before
            .into_iter()
            .chain(seen.into_iter().map(|line| ("Observed", Some(line))))
            .chain(after)
            .chain(done);
        Self {
            number,
            status: finding.status,
            check: finding.check,
            stage: finding.stage.clone(),
            names: problem.devices.iter().copied().cloned().collect(),
            message: finding.message.clone(),
            observed: finding.observed.clone().filter(|_| sightings.len() == 1),
            owner: finding.owner.clone(),
            fields: fields
                .filter_map(|(label, value)| {
                    Some((label, value.filter(|value| !value.is_empty())?))
                })
                .collect(),
            waiver,
            devices,
        }
    }
}
