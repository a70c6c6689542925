//! One page that needs no network. The templates escape every value, and mark none as safe but our own script and style.

mod charts;
mod tables;

use data_encoding::BASE64;
use include_dir::{Dir, include_dir};
use serde_json::{Value, json};
use tera::{Context, Tera};

use super::data::{MOST_WITNESSES, ReportData};
use super::journal;
use super::summary::{Entry, Summary};
use crate::model::text::printable;
use crate::run::Purpose;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/report/html/templates");
const SCRIPT: &str = include_str!("filter.js");
const STYLE: &str = include_str!("style.css");

pub fn render(dossier: &ReportData<'_>) -> Result<String, tera::Error> {
    let ReportData {
        run,
        report,
        history,
        ..
    } = dossier;
    let summary = Summary::of(report);
    let entries: Vec<&Entry> = summary.punch_list.iter().chain(&summary.waived).collect();
    let mut page = json!({
        "summary": summary,
        "report": {"run": report.run, "tool_version": report.tool_version, "notes": report.notes, "stages": tables::stages(report), "inputs": report.inputs},
        "is_acceptance": run.acceptance.is_some(),
        "is_drift": run.purpose == Purpose::Drift,
        "is_cut": dossier.is_cut,
        "devices": report.devices.len(),
        "findings": entries.iter().map(|entry| with_evidence(entry, dossier)).collect::<Value>(),
        "racks": tables::racks(dossier, &entries),
        "matrices": tables::matrices(report, &entries),
        "firmware": tables::firmware(&dossier.firmware),
        "figures": charts::all(&dossier.figures, &summary.punch_list),
        "drift": history.drift.as_ref().map(|drift| json!({"run": drift.run, "summary": Summary::of(drift)})),
        "journal": journal::rows(&history.journal, false),
    });
    make_printable(&mut page);

    let mut context = Context::from_serialize(&page)?;
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, SCRIPT.as_bytes());
    context.insert(
        "own",
        &json!({"script": SCRIPT, "script_hash": BASE64.encode(digest.as_ref()), "style": STYLE}),
    );
    let mut tera = Tera::new();
    tera.add_raw_templates(
        TEMPLATES
            .files()
            .filter_map(|file| file.path().to_str().zip(file.contents_utf8())),
    )?;
    tera.render("page.html", &context)
}

fn with_evidence(entry: &Entry, dossier: &ReportData<'_>) -> Value {
    let own = dossier
        .excerpts
        .iter()
        .filter(|((place, stage, check), _)| {
            (*stage, *check) == (entry.stage.as_deref(), entry.check)
                && entry.names.contains(*place)
        });
    let excerpts = own.take(MOST_WITNESSES).flat_map(|((place, ..), excerpts)| {
        excerpts
            .iter()
            .map(move |it| json!({"place": place, "title": it.title, "command": it.command, "text": it.text}))
    });
    json!({"entry": entry, "evidence": excerpts.collect::<Value>()})
}

/// A page's text gets pasted into terminals, and a browser obeys marks that reorder it.
fn make_printable(value: &mut Value) {
    match value {
        Value::String(text) => {
            *text = text
                .split('\n')
                .map(printable)
                .collect::<Vec<_>>()
                .join("\n")
        }
        Value::Array(items) => items.iter_mut().for_each(make_printable),
        Value::Object(members) => members.values_mut().for_each(make_printable),
        _ => {}
    }
}
