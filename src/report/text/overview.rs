//! Puts a report's text together: the racks, then each problem once, and then the verdict.

use std::collections::HashMap;

use super::listing::{coverage_table, every_finding};
use super::problem::describe_problem;
use crate::model::finding::{DeviceReport, RackReport, Report, Status, Verdict};
use crate::model::name::Name;
use crate::model::range::{fold, split_list};
use crate::model::text::{count, list, printable};
use crate::report::checklist;
use crate::report::groups::{IntendedChange, intended_changes, problems};
use crate::report::layout::{bold, coloured, hanging, simulated_banner, table, verdict_label};
use crate::report::signing::Headline;
use crate::report::summary::{MAX_RACKS_LISTED, racks_by_verdict};

/// Without `-v`, a longer list of items in the table of intended changes is cut to its first item.
const MAX_ITEMS_LENGTH: usize = 40;

/// The whole report. `verbose` shortens no list, and adds every finding that passed.
pub fn render(report: &Report, verbose: bool) -> String {
    let problems = problems(report);
    let intended = intended_changes(report);
    let has_nothing_to_show =
        problems.is_empty() && intended.is_empty() && report.stages.is_empty();

    // Each block ends with a newline, and blocks are separated by an empty line.
    let mut blocks = Vec::new();
    if report.simulated {
        blocks.push(simulated_banner());
    }
    if report.racks.len() > MAX_RACKS_LISTED && !verbose {
        blocks.push(grouped_racks(report));
    } else {
        blocks.push(each_rack(report));
    }
    for problem in &problems {
        blocks.push(describe_problem(problem, verbose));
    }
    if !intended.is_empty() {
        blocks.push(intended_table(intended, verbose));
    }
    if !report.stages.is_empty() {
        blocks.push(stage_table(report));
    }
    if verbose {
        blocks.push(every_finding(report));
    } else if has_nothing_to_show {
        blocks.push(coverage_table(report));
    }
    if !report.paperwork.checklist.is_empty() {
        blocks.push(checklist::text(&report.paperwork.checklist));
    }
    if !report.notes.is_empty() {
        let notes = report
            .notes
            .iter()
            .map(|note| hanging("Note: ", &note.text));
        blocks.push(notes.collect());
    }
    blocks.push(conclusion(report));
    blocks.join("\n")
}

/// Only the description of each problem, without the racks or the verdict.
pub fn problems_only(report: &Report) -> String {
    let blocks: Vec<String> = problems(report)
        .iter()
        .map(|problem| describe_problem(problem, false))
        .collect();
    blocks.join("\n")
}

/// The end of a report: its verdict and, above a pass of an acceptance run or a preflight, what was
/// passed.
pub fn conclusion(report: &Report) -> String {
    let headline = Headline::of(report);
    let mut text = String::new();
    if headline.is_accepted || headline.is_lesser_pass {
        text += &hanging("", &format!("{headline}."));
    }
    text + &verdict_line(report)
}

/// The last line of a report, such as `Verdict: FAIL (2 failures, partial). Run ID.`
pub fn verdict_line(report: &Report) -> String {
    let problems = problems(report);
    let nouns = [
        (Status::Fail, "failure"),
        (Status::Unknown, "unknown"),
        (Status::Warn, "warning"),
        (Status::Waived, "waiver"),
    ];

    let mut qualifiers = Vec::new();
    for (status, noun) in nouns {
        let number = problems
            .iter()
            .filter(|problem| problem.finding.status == status)
            .count();
        if number > 0 {
            qualifiers.push(count(number, noun));
        }
    }
    if report.partial {
        qualifiers.push("partial".to_owned());
    }
    if report.rejudged {
        qualifiers.push("judged again".to_owned());
    }
    if report.simulated {
        qualifiers.push("SIMULATED".to_owned());
    }

    let mut verdict = verdict_label(report.verdict);
    if !qualifiers.is_empty() {
        verdict += &format!(" ({})", list(qualifiers));
    }
    format!("Verdict: {verdict}. Run {}.\n", printable(&report.run))
}

/// For each verdict, how many racks have it, and their names.
fn grouped_racks(report: &Report) -> String {
    let mut text = String::new();
    for group in racks_by_verdict(report) {
        text += &format!("{}  {}\n", verdict_label(group.verdict), group.tally);
        text += &hanging("  ", &group.names);
    }
    text
}

fn each_rack(report: &Report) -> String {
    let mut devices_by_rack: HashMap<&Name, Vec<&DeviceReport>> = HashMap::new();
    for device in &report.devices {
        devices_by_rack
            .entry(&device.rack)
            .or_default()
            .push(device);
    }

    let devices = report.devices.iter();
    let cdus: Vec<&DeviceReport> = devices.filter(|it| !it.serves.is_empty()).collect();

    let mut text = String::new();
    for rack in &report.racks {
        let devices = devices_by_rack.remove(&rack.name).unwrap_or_default();
        text += &rack_line(rack, &devices);
        text += &cdus_of_other_racks(&rack.name, &cdus);
        text.push('\n');
    }
    text
}

/// The end of a rack's line, for those of `cdus` that cool it and are not among its own devices.
fn cdus_of_other_racks(rack: &Name, cdus: &[&DeviceReport]) -> String {
    let mut text = String::new();
    for cdu in cdus {
        if cdu.rack != *rack && cdu.counts_for(rack) {
            let outcome = match cdu.verdict {
                Verdict::Pass => "passes",
                Verdict::Fail => "failed",
                Verdict::Incomplete => "is incomplete",
            };
            text += &format!("; its CDU {} {outcome}", cdu.name);
        }
    }
    text
}

/// For example, `rack-a  FAIL  7 of 8 devices pass; failed: a-n03`.
fn rack_line(rack: &RackReport, devices: &[&DeviceReport]) -> String {
    let passing = names_with_verdict(devices, Verdict::Pass);
    let failed = names_with_verdict(devices, Verdict::Fail);
    let incomplete = names_with_verdict(devices, Verdict::Incomplete);
    let unchecked = rack.devices_in_rack.saturating_sub(rack.devices_checked);

    let mut line = format!(
        "{}  {}  {} of {} pass",
        bold(rack.name.as_str()),
        verdict_label(rack.verdict),
        passing.len(),
        count(rack.devices_checked, "device")
    );
    if !failed.is_empty() {
        line += &format!("; failed: {}", fold(failed));
    }
    if !incomplete.is_empty() {
        line += &format!("; incomplete: {}", fold(incomplete));
    }
    if unchecked > 0 {
        line += &format!("; {unchecked} more not checked");
    }
    line
}

fn names_with_verdict<'a>(devices: &[&'a DeviceReport], verdict: Verdict) -> Vec<&'a Name> {
    devices
        .iter()
        .filter(|device| device.verdict == verdict)
        .map(|device| &device.name)
        .collect()
}

fn intended_table(changes: Vec<IntendedChange>, verbose: bool) -> String {
    let mut rows = Vec::new();
    for mut change in changes {
        if !verbose {
            change.what = abbreviate_items(&change.what);
        }
        rows.push(change.into_cells());
    }
    let heading = coloured(Status::Pass, "INTENDED");
    format!("{heading}\n{}", table("  ", &IntendedChange::COLUMNS, rows))
}

fn abbreviate_items(folded: &str) -> String {
    let items: Vec<&str> = split_list(folded).collect();
    if folded.len() > MAX_ITEMS_LENGTH && items.len() > 1 {
        format!("{}, and {} more", items[0], items.len() - 1)
    } else {
        folded.to_owned()
    }
}

fn stage_table(report: &Report) -> String {
    let rows = report.stages.iter().map(|stage| {
        [
            stage.name.clone(),
            stage.status.to_string(),
            stage.figures.clone(),
        ]
    });
    table("  ", &["stage", "result", "figures"], rows)
}
