//! Lays a work list out for a terminal, a ticket, a printer and a spreadsheet.

use std::error::Error;

use indexmap::IndexSet;
use tera::{Context, Tera};

use super::sheet::{Line, Sheet};
use crate::history::worklist::WorkList;
use crate::model::range::fold;
use crate::model::text::{list, printable};
use crate::report::html::make_printable;
use crate::report::layout::{bold, hanging, simulated_banner, status_label};
use crate::report::{csv as sheet_cells, markdown as ticket, places};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("style.css");

/// The columns of the CSV that come before those of `places`.
const FIRST_COLUMNS: [&str; 6] = ["job", "marks", "visit", "rack", "device", "serial"];
/// The columns that come after them.
const LAST_COLUMNS: [&str; 9] = [
    "status", "checks", "problem", "remedy", "since", "owner", "notes", "retest", "blocks",
];

/// The details of a job, each with its label. Those that are empty are left out.
fn details(line: &Line) -> Vec<(&'static str, &String)> {
    let mut details = Vec::new();
    details.extend(line.things.iter().map(|thing| ("where", thing)));
    details.extend(line.problems.iter().map(|problem| ("problem", problem)));
    details.extend(line.remedies.iter().map(|remedy| ("remedy", remedy)));
    details.push(("blocks", &line.blocks));
    details.push(("since", &line.since));
    details.push(("owner", &line.owner));
    details.extend(line.notes.iter().map(|note| ("note", note)));
    details.extend(line.retest.iter().map(|command| ("retest", command)));
    details.retain(|(_, value)| !value.is_empty());
    details
}

fn place_of(line: &Line) -> String {
    let place = format!("{} {}", line.position, line.devices);
    place.trim_start().to_owned()
}

/// The list for a terminal.
pub fn text(sheet: &Sheet) -> String {
    let mut blocks = Vec::new();
    if sheet.mark.is_some() {
        blocks.push(simulated_banner());
    }
    blocks.push(hanging("", &sheet.title) + &sheet.tally + "\n");
    blocks.extend(sheet.warnings.iter().map(|it| hanging("Warning: ", it)));
    for section in &sheet.sections {
        let mut block = bold(&section.title) + "\n";
        for line in &section.lines {
            let status = status_label(line.status);
            block += &format!("[ ] {}. {}  {status}\n", line.number, bold(&place_of(line)));
            for (label, value) in details(line) {
                let prefix = format!("      {label:<8} ");
                // A remedy or a retest may be pasted, and so is never wrapped.
                block += &match label {
                    "remedy" | "retest" => format!("{prefix}{}\n", printable(value)),
                    _ => hanging(&prefix, value),
                };
            }
        }
        blocks.push(block);
    }
    blocks.join("\n")
}

/// The list as a task list in Markdown.
pub fn markdown(sheet: &Sheet) -> String {
    let mut blocks = vec![format!("# {}\n", ticket::escape(&sheet.title))];
    blocks.extend(sheet.mark.map(|mark| format!("**{mark}**\n")));
    blocks.push(format!("{}\n", sheet.tally));
    for warning in &sheet.warnings {
        blocks.push(format!("**Warning:** {}\n", ticket::escape(warning)));
    }
    for section in &sheet.sections {
        let mut block = format!("## {}\n\n", ticket::escape(&section.title));
        for line in &section.lines {
            let place = ticket::escape(&place_of(line));
            block += &format!("- [ ] **{}. {place}** ({})\n", line.number, line.status);
            for (label, value) in details(line) {
                block += &format!("  {}", ticket::bullet(label, value));
            }
        }
        blocks.push(block);
    }
    blocks.join("\n")
}

/// The list as one page that needs no network, made to be printed.
pub fn html(sheet: &Sheet) -> Result<String, Box<dyn Error>> {
    let mut values = serde_json::to_value(sheet)?;
    make_printable(&mut values);
    let mut context = Context::from_serialize(&values)?;
    context.insert("style", STYLE);
    let mut tera = Tera::new();
    tera.add_raw_templates([("page.html", PAGE)])?;
    Ok(tera.render("page.html", &context)?)
}

/// The list with a row for each job. `sheet` must have been made from `work`.
pub fn csv(work: &WorkList, sheet: &Sheet) -> Result<String, Box<dyn Error>> {
    let mut writer = csv::Writer::from_writer(sheet_cells::BYTE_ORDER_MARK.as_bytes().to_vec());
    let titles = FIRST_COLUMNS.iter().chain(&places::COLUMNS);
    writer.write_record(titles.chain(&LAST_COLUMNS))?;

    let visits = work.visits.iter().map(|job| ("yes", job));
    let jobs = visits.chain(work.remote.iter().map(|job| ("no", job)));
    for (visit, job) in jobs {
        let line = Line::new(job);
        let serials = job
            .locations
            .iter()
            .filter_map(|at| at.device_serial.as_ref());
        let checks = job
            .problems
            .iter()
            .filter_map(|problem| problem.check.as_ref());
        let first: [String; FIRST_COLUMNS.len()] = [
            job.number.to_string(),
            list(sheet.mark.map(|_| "SIMULATED")),
            visit.into(),
            fold(job.locations.iter().filter_map(|at| at.rack.as_ref())),
            fold(job.locations.iter().filter_map(|at| at.device.as_ref())),
            list(serials.collect::<IndexSet<_>>()),
        ];
        let last: [String; LAST_COLUMNS.len()] = [
            job.status.to_string(),
            list(checks.collect::<IndexSet<_>>()),
            line.problems.join(" | "),
            Vec::from_iter(line.remedies).join(" | "),
            line.since,
            line.owner,
            Vec::from_iter(line.notes).join(" | "),
            Vec::from_iter(line.retest).join("; "),
            fold(&job.blocks),
        ];
        let cells = first.into_iter().chain(places::cells(&job.locations));
        writer.write_record(cells.chain(last).map(|cell| sheet_cells::escape(&cell)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
