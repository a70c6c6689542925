//! CSV, for a spreadsheet: a row for each finding, passes included.

use indexmap::IndexSet;

use super::summary::marks;
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Report};
use crate::model::range::fold;
use crate::model::text::{list, printable};

const COLUMNS: &str = "run,marks,rack,device,serial,stage,check,status,subject,expected,was,observed,value,unit,\
                       message,remedy,cause,waiver,owner,actions";

pub fn render(report: &Report) -> Result<String, Box<dyn std::error::Error>> {
    let marks: IndexSet<String> = marks(report)
        .iter()
        .filter_map(|mark| Some(mark.split_once(':')?.0.into()))
        .collect();
    let marks = list(marks);
    // Without the byte-order mark, Excel reads it as Windows-1252.
    let mut sheet = csv::Writer::from_writer("\u{feff}".as_bytes().to_vec());
    sheet.write_record(COLUMNS.split(','))?;
    let mut write = |place: [&str; 3], finding: &Finding| {
        let (status, metric) = (finding.status.to_string(), finding.metrics.first());
        let (value, waiver) = (
            metric.map(|it| it.value.to_string()),
            finding.waiver.as_ref().map(ToString::to_string),
        );
        let actions = list(&finding.actions);
        let Finding {
            stage,
            subject,
            expected,
            was,
            observed,
            remedy,
            owner,
            ..
        } = finding;
        let cells = [
            stage.as_deref(),
            Some(finding.check.as_str()),
            Some(&status),
            subject.as_deref(),
            expected.as_deref(),
            was.as_deref(),
        ]
        .into_iter()
        .chain([
            observed.as_deref(),
            value.as_deref(),
            metric.map(|it| it.unit),
            Some(&finding.message),
        ])
        .chain([
            remedy.as_deref(),
            finding.cause.map(CheckId::as_str),
            waiver.as_deref(),
            owner.as_deref(),
            Some(&actions),
        ]);
        sheet.write_record(
            [&report.run[..], &marks]
                .into_iter()
                .chain(place)
                .chain(cells.map(Option::unwrap_or_default))
                .map(inert),
        )
    };
    for device in &report.devices {
        let place = [
            device.rack.as_str(),
            device.name.as_str(),
            device.serial.as_deref().unwrap_or(""),
        ];
        device
            .findings
            .iter()
            .chain(&device.unjudged())
            .try_for_each(|finding| write(place, finding))?;
    }
    report.findings.iter().try_for_each(|shared| {
        write(
            [&fold(&shared.racks), &fold(&shared.devices), ""],
            &shared.finding,
        )
    })?;
    Ok(String::from_utf8(sheet.into_inner()?)?)
}

/// A spreadsheet takes a cell for a formula by its first character, and may begin a cell at any semicolon.
fn inert(text: &str) -> String {
    let guarded = |part: &str| {
        let is_formula = part
            .trim_start_matches([' ', '"'])
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula && part.parse::<f64>().is_err() {
            format!("'{part}")
        } else {
            part.into()
        }
    };
    printable(text)
        .split(';')
        .map(guarded)
        .collect::<Vec<String>>()
        .join(";")
}
