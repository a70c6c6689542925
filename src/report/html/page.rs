//! Gathers the values that the templates use, and renders the page.

use aws_lc_rs::digest;
use data_encoding::BASE64;
use include_dir::{Dir, include_dir};
use serde_json::{Value, json};
use tera::{Context, Tera};

use super::signing::SigningPage;
use super::timelines::TimelineFigure;
use super::{charts, matrix, rate_grids, swaps, tables};
use crate::model::finding::Report;
use crate::model::text::printable;
use crate::report::data::{MAX_DEVICES_WITH_EVIDENCE, ReportData};
use crate::report::journal;
use crate::report::summary::{ProblemEntry, Summary};
use crate::run::Purpose;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/report/html/templates");
const SCRIPT: &str = include_str!("filter.js");
const STYLE: &str = concat!(include_str!("style.css"), "\n", include_str!("signing.css"));

/// The whole page.
pub fn render(data: &ReportData<'_>) -> Result<String, tera::Error> {
    render_template("page.html", page_values(data))
}

/// The page of a record of several runs, whose combined report is `report`.
pub fn render_record(report: &Report) -> Result<String, tera::Error> {
    let summary = Summary::of(report);
    let entries: Vec<&ProblemEntry> = summary.punch_list.iter().chain(&summary.waived).collect();
    let values = json!({
        "summary": summary,
        "signing": SigningPage::of(report),
        "report": report_values(report),
        "is_acceptance": report.command == Purpose::Accept,
        "device_count": report.devices.len(),
        "entries": entries,
    });
    render_template("record.html", values)
}

fn report_values(report: &Report) -> Value {
    json!({
        "run": report.run,
        "tool_version": report.tool_version,
        "notes": report.notes,
        "inputs": report.inputs,
    })
}

fn render_template(name: &str, mut values: Value) -> Result<String, tera::Error> {
    make_printable(&mut values);

    let mut context = Context::from_serialize(&values)?;
    context.insert("assets", &assets());

    let templates = TEMPLATES
        .files()
        .filter_map(|file| Some((file.path().to_str()?, file.contents_utf8()?)));
    let mut tera = Tera::new();
    tera.add_raw_templates(templates)?;
    tera.render(name, &context)
}

/// The variables of the templates.
fn page_values(data: &ReportData<'_>) -> Value {
    let report = data.report;
    let summary = Summary::of(report);
    let entries: Vec<&ProblemEntry> = summary.punch_list.iter().chain(&summary.waived).collect();
    let findings: Vec<Value> = entries
        .iter()
        .map(|entry| json!({"entry": entry, "evidence": evidence(entry, data)}))
        .collect();
    let later_drift = data
        .history
        .drift
        .as_ref()
        .map(|drift| json!({"run": drift.run, "summary": Summary::of(drift)}));

    json!({
        "summary": summary,
        "signing": SigningPage::of(report),
        "report": report_values(report),
        "is_acceptance": data.run.acceptance.is_some(),
        "is_drift": data.run.purpose == Purpose::Drift,
        "is_evidence_truncated": data.is_evidence_truncated,
        "device_count": report.devices.len(),
        "findings": findings,
        "racks": tables::racks(data.run, report, &entries),
        "matrices": matrix::matrices(data.run, report, &entries),
        "firmware": tables::firmware(&data.firmware),
        "stages": tables::stages(data.run, report),
        "charts": charts::all_charts(&data.figures, &summary.punch_list),
        "timelines": Vec::from_iter(data.figures.timelines.iter().map(TimelineFigure::of)),
        "rate_grids": rate_grids::rate_grids(&data.figures.matrices),
        "swaps": swaps::rows(&report.swaps),
        "later_drift": later_drift,
        "journal": journal::rows(&data.history.journal, false),
    })
}

/// The excerpts to show under a problem, from the first few of its devices that have any.
fn evidence(entry: &ProblemEntry, data: &ReportData<'_>) -> Vec<Value> {
    let by_device = data.excerpts.iter().filter(|((place, stage, check), _)| {
        *check == entry.check && *stage == entry.stage.as_deref() && entry.names.contains(*place)
    });

    let mut shown = Vec::new();
    for ((place, _, _), excerpts) in by_device.take(MAX_DEVICES_WITH_EVIDENCE) {
        for excerpt in excerpts {
            shown.push(json!({
                "place": place,
                "title": excerpt.title,
                "command": excerpt.command,
                "text": excerpt.text,
            }));
        }
    }
    shown
}

/// The style sheet and the script. The page's content security policy allows only the script that
/// has this hash.
fn assets() -> Value {
    let script_hash = digest::digest(&digest::SHA256, SCRIPT.as_bytes());
    json!({
        "style": STYLE,
        "script": SCRIPT,
        "script_hash": BASE64.encode(script_hash.as_ref()),
    })
}

/// Makes every string printable, but keeps its line breaks.
///
/// HTML escaping is not enough. People paste a page's text into terminals, and a browser obeys the
/// characters that reorder text.
pub(in crate::report) fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => {
            let lines: Vec<String> = text.split('\n').map(printable).collect();
            *text = lines.join("\n");
        }
        Value::Array(items) => {
            for item in items {
                make_printable(item);
            }
        }
        Value::Object(members) => {
            for member in members.values_mut() {
                make_printable(member);
            }
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
