//! A report for the terminal: the verdict, and then each problem once.

use std::borrow::Cow;

use indexmap::{IndexMap, IndexSet};

use super::SIMULATED;
use super::fold::{Problem, Sighting, meant, problems};
use super::layout::{bold, coloured, hanging, remedy_line, table};
use super::summary::{MOST_RACKS, RackGroup, racks_by_verdict};
use crate::checks::CHECKS;
use crate::model::check::CheckId;
use crate::model::finding::{DeviceReport, Finding, RackReport, Report, Status, Verdict};
use crate::model::name::Role;
use crate::model::range::{fold, split_list};
use crate::model::reading::Cause;
use crate::model::text::{count, list, printable};

/// Past these, a list says how many more there are. `-v` lifts them.
const MOST_SIGHTINGS: usize = 6;
const MOST_CHECKS_NAMED: usize = 6;
const LONGEST_PARTS: usize = 40;

pub fn render(report: &Report, verbose: bool) -> String {
    let problems = problems(report);
    let mut blocks = Vec::from_iter(
        report
            .simulated
            .then(|| coloured(Status::Warn, SIMULATED) + "\n"),
    );
    blocks.push(racks(report, verbose));
    blocks.extend(problems.iter().map(|problem| describe(problem, verbose)));
    let meant = meant(report);
    blocks.extend((!meant.is_empty()).then(|| changes_meant(&meant, verbose)));
    blocks.extend((!report.stages.is_empty()).then(|| stages(report)));
    if verbose {
        blocks.push(every_finding(report));
    } else if problems.is_empty() && meant.is_empty() && report.stages.is_empty() {
        blocks.push(coverage(report));
    }
    blocks.extend((!report.notes.is_empty()).then(|| {
        report
            .notes
            .iter()
            .map(|note| hanging("Note: ", &note.text))
            .collect()
    }));
    blocks.push(verdict_line(report));
    blocks.join("\n")
}

pub fn problems_only(report: &Report) -> String {
    problems(report)
        .iter()
        .map(|problem| describe(problem, false))
        .collect::<Vec<_>>()
        .join("\n")
}

/// For `inspect`: every figure that was read, under its file.
pub fn by_file(report: &Report) -> String {
    let file = |file: &DeviceReport| {
        let mut text = format!("{}  {}\n", bold(file.name.as_str()), stamp(file.verdict));
        for finding in file
            .findings
            .iter()
            .filter(|finding| finding.status != Status::Skipped || finding.observed.is_some())
        {
            let status = coloured(finding.status, &format!("{:<7}", finding.status));
            let expected = finding
                .expected
                .iter()
                .map(|expected| format!("; expected {expected}"))
                .collect::<String>();
            text += &format!(
                "  {status} {:<16} {}\n",
                finding.check,
                printable(&(detail(finding) + &expected))
            );
            let remedy = finding.remedy.iter().filter(|_| finding.cause.is_none());
            text.extend(remedy.map(|remedy| format!("{:27}{}\n", "", printable(remedy))));
        }
        text + "\n"
    };
    report
        .devices
        .iter()
        .map(file)
        .chain([format!("Verdict: {}.\n", stamp(report.verdict))])
        .collect()
}

fn changes_meant(meant: &[Problem<'_>], verbose: bool) -> String {
    let rows = meant.iter().flat_map(Problem::changes).map(|mut row| {
        let parts: Vec<&str> = split_list(&row[1]).collect();
        if row[1].len() > LONGEST_PARTS && parts.len() > 1 && !verbose {
            row[1] = format!("{}, and {} more", parts[0], parts.len() - 1);
        }
        row
    });
    format!(
        "{}\n{}",
        coloured(Status::Pass, "MEANT"),
        table("  ", &["devices", "what", "was", "now", "why"], rows)
    )
}

fn stages(report: &Report) -> String {
    let rows = report.stages.iter().map(|stage| {
        [
            stage.name.clone(),
            stage.status.to_string(),
            stage.figures.clone(),
        ]
    });
    table("  ", &["stage", "result", "figures"], rows)
}

fn detail(finding: &Finding) -> String {
    let subject = finding
        .subject
        .as_ref()
        .map_or_else(String::new, |subject| format!("{subject}: "));
    let observed = finding
        .observed
        .as_ref()
        .filter(|_| !finding.check.has_unique_value());
    format!(
        "{subject}{}{}",
        finding.message,
        observed.map_or_else(String::new, |observed| format!(" ({observed})"))
    )
}

fn stamp(verdict: Verdict) -> String {
    coloured(verdict.into(), &verdict.to_string().to_uppercase())
}

fn racks(report: &Report, verbose: bool) -> String {
    if report.racks.len() > MOST_RACKS && !verbose {
        let line = |it: &RackGroup| {
            format!(
                "{}  {}\n{}",
                stamp(it.verdict),
                it.tally,
                hanging("  ", &it.names)
            )
        };
        return racks_by_verdict(report).iter().map(line).collect();
    }
    let mut members: IndexMap<_, Vec<_>> = IndexMap::new();
    report
        .devices
        .iter()
        .for_each(|device| members.entry(&device.rack).or_default().push(device));
    report
        .racks
        .iter()
        .map(|rack| rack_line(rack, members.get(&rack.name).map_or(&[], Vec::as_slice)))
        .collect()
}

fn rack_line(rack: &RackReport, devices: &[&DeviceReport]) -> String {
    let members = |verdict| {
        devices
            .iter()
            .filter(move |device| device.verdict == verdict)
    };
    let mut parts = vec![format!(
        "{} of {} pass",
        members(Verdict::Pass).count(),
        count(rack.devices_checked, "device")
    )];
    for (verdict, word) in [
        (Verdict::Fail, "failed"),
        (Verdict::Incomplete, "incomplete"),
    ] {
        let names = fold(members(verdict).map(|device| &device.name));
        parts.extend((!names.is_empty()).then(|| format!("{word}: {names}")));
    }
    let unchecked = rack.devices_in_rack.saturating_sub(rack.devices_checked);
    parts.extend((unchecked > 0).then(|| format!("{unchecked} more not checked")));
    format!(
        "{}  {}  {}\n",
        bold(rack.name.as_str()),
        stamp(rack.verdict),
        parts.join("; ")
    )
}

fn describe(problem: &Problem<'_>, verbose: bool) -> String {
    let (finding, devices) = (problem.finding, fold(&problem.devices));
    let status = coloured(finding.status, &finding.status.to_string().to_uppercase());
    let stage = finding
        .stage
        .as_ref()
        .map_or_else(String::new, |stage| format!(", in stage {stage}"));
    let mut text = format!(
        "{status}  {}  {}{stage}\n{}",
        bold(&devices),
        finding.check,
        hanging("  ", &finding.message)
    );
    let mut field = |label: &str, value: &str| text += &hanging(&format!("    {label:<9} "), value);

    let sightings = problem.sightings();
    if let [Sighting { parts, .. }] = sightings.as_slice()
        && !parts.is_empty()
    {
        field("part", parts);
    }
    finding
        .expected
        .iter()
        .for_each(|expected| field("expected", expected));
    finding
        .source
        .iter()
        .for_each(|source| field("source", source));
    finding.was.iter().for_each(|was| field("was", was));
    if let [only] = sightings.as_slice() {
        only.observed
            .iter()
            .for_each(|observed| field("observed", observed));
    } else {
        let shown = if verbose {
            sightings.len()
        } else {
            sightings.len().min(MOST_SIGHTINGS)
        };
        for (index, sighting) in sightings[..shown].iter().enumerate() {
            let place = [
                Some(&sighting.devices).filter(|_| problem.devices.len() > 1),
                Some(&sighting.parts),
            ];
            let place = place
                .into_iter()
                .flatten()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join(" ");
            let line = [place.trim(), sighting.observed.unwrap_or("")]
                .into_iter()
                .filter(|part| !part.is_empty());
            field(
                if index == 0 { "observed" } else { "" },
                &line.collect::<Vec<_>>().join(": "),
            );
        }
        if shown < sightings.len() {
            field(
                "",
                &format!("and {} more; -v lists them", sightings.len() - shown),
            );
        }
    }
    if finding.check == Cause::HostOff.check() && !problem.hides.is_empty() {
        field("waiting", &by_family(problem));
    } else if problem.hides.len() > MOST_CHECKS_NAMED && !verbose {
        field(
            "hides",
            &format!(
                "{}, which stay unknown",
                count(problem.hides.len(), "check")
            ),
        );
    } else if !problem.hides.is_empty() {
        field("hides", &list(&problem.hides));
    }
    if !problem.stops.is_empty() {
        field("owes", &list(&problem.stops));
    }
    finding
        .waiver
        .iter()
        .for_each(|waiver| field("waiver", &waiver.to_string()));
    finding.owner.iter().for_each(|owner| field("owner", owner));
    finding
        .actions
        .iter()
        .for_each(|action| field("done", &action.to_string()));
    text.extend(
        finding
            .remedy
            .iter()
            .filter(|_| finding.waiver.is_none())
            .map(|remedy| remedy_line(remedy, &devices)),
    );
    text
}

/// The hidden checks, with a family's name in place of all that it has for these devices.
fn by_family(problem: &Problem<'_>) -> String {
    let is_whole = |name: &str| {
        let members = CHECKS
            .iter()
            .filter(|check| check.id.family() == name && !check.is_per_rack());
        members
            .filter(|check| check.roles.contains(&Role::Compute))
            .all(|check| problem.hides.contains(&check.id))
    };
    let names = problem.hides.iter().map(|id| {
        if is_whole(id.family()) {
            id.family()
        } else {
            id.as_str()
        }
    });
    list(names.collect::<IndexSet<_>>())
}

fn findings(report: &Report) -> impl Iterator<Item = (Cow<'_, str>, &Finding)> {
    let own = report.devices.iter().flat_map(|device| {
        device
            .findings
            .iter()
            .map(|f| (device.name.as_str().into(), f))
    });
    own.chain(
        report
            .findings
            .iter()
            .map(|shared| (fold(&shared.racks).into(), &shared.finding)),
    )
}

/// A pass is worth what it covered, so a clean report says which checks had something to judge.
fn coverage(report: &Report) -> String {
    let mut judged: IndexMap<CheckId, Option<bool>> =
        CHECKS.iter().map(|check| (check.id, None)).collect();
    for (_, finding) in findings(report) {
        let seen = judged.entry(finding.check).or_default();
        *seen = (*seen).max(Some(finding.status == Status::Pass));
    }
    let mut families: IndexMap<&str, (usize, Vec<&str>)> = IndexMap::new();
    for (id, passed) in judged
        .into_iter()
        .filter_map(|(id, passed)| Some((id.as_str().split_once('.')?, passed?)))
    {
        let (passes, skipped) = families.entry(id.0).or_default();
        if passed {
            *passes += 1
        } else {
            skipped.push(id.1)
        }
    }
    let row = |(family, (passes, skipped)): (&str, (usize, Vec<&str>))| {
        [
            family.into(),
            passes.to_string(),
            if passes == 0 {
                "all".into()
            } else {
                list(skipped)
            },
        ]
    };
    table(
        "  ",
        &["checks", "pass", "skipped"],
        families.into_iter().map(row),
    )
}

fn every_finding(report: &Report) -> String {
    let mut alike: IndexMap<(CheckId, Status, String), Vec<_>> = IndexMap::new();
    for (place, finding) in findings(report) {
        let stage = finding
            .stage
            .as_ref()
            .map_or_else(String::new, |stage| format!("[{stage}] "));
        let source = finding
            .source
            .as_ref()
            .map_or_else(String::new, |source| format!("; {source}"));
        let detail = printable(&format!("{stage}{}{source}", detail(finding)));
        alike
            .entry((finding.check, finding.status, detail))
            .or_default()
            .push(place);
    }
    alike.sort_by_cached_key(|(check, ..), _| CHECKS.iter().position(|listed| listed.id == *check));
    let lines = alike.into_iter().map(|((check, status, detail), places)| {
        format!(
            "{} {check:<26} {}  {detail}\n",
            coloured(status, &format!("{status:<7}")),
            fold(places)
        )
    });
    lines.collect()
}

pub fn verdict_line(report: &Report) -> String {
    let problems = problems(report);
    let tally = [
        (Status::Fail, "failure"),
        (Status::Unknown, "unknown"),
        (Status::Warn, "warning"),
        (Status::Waived, "waiver"),
    ]
    .map(|(status, noun)| {
        let number = problems
            .iter()
            .filter(|problem| problem.finding.status == status)
            .count();
        (number > 0).then(|| count(number, noun))
    });
    let marks = [
        (report.partial, "partial"),
        (report.rejudged, "judged again"),
        (report.simulated, "SIMULATED"),
    ];
    let remarks = list(
        tally.into_iter().flatten().chain(
            marks
                .into_iter()
                .filter(|(is, _)| *is)
                .map(|(_, mark)| mark.into()),
        ),
    );
    let remarks = if remarks.is_empty() {
        remarks
    } else {
        format!(" ({remarks})")
    };
    format!(
        "Verdict: {}{remarks}. Run {}.\n",
        stamp(report.verdict),
        printable(&report.run)
    )
}
