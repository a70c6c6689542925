//! A report as CSV, for a spreadsheet: one row for each finding, including those that pass.

use indexmap::IndexSet;

use super::checklist;
use super::marks::Mark;
use super::places::{self, Places};
use super::signing::Headline;
use crate::model::check::CheckId;
use crate::model::checklist::ItemState;
use crate::model::finding::{Finding, Report};
use crate::model::location::Location;
use crate::model::range::fold;
use crate::model::text::{list, printable};

/// The header row, less the columns of `places`. [`Sheet::add_row_as`] writes its cells in the same order.
const COLUMNS: [&str; 21] = [
    "run", "marks", "rack", "device", "serial", "stage", "check", "status", "subject", "expected",
    "was", "observed", "value", "unit", "message", "remedy", "cause", "waiver", "owner", "actions",
    "headline",
];

/// Without a byte-order mark, Excel reads the file as Windows-1252.
pub(super) const BYTE_ORDER_MARK: &str = "\u{feff}";
/// A spreadsheet takes a cell for a formula if it starts with one of these.
const FORMULA_STARTS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

/// The whole report as one CSV file.
pub fn render(report: &Report) -> Result<String, Box<dyn std::error::Error>> {
    let mut sheet = Sheet::new(report)?;
    let places = Places::new(report);
    for device in &report.devices {
        let holder = Holder {
            rack: device.rack.as_str(),
            device: device.name.as_str(),
            serial: device.serial.as_deref().unwrap_or_default(),
        };
        for finding in device.findings.iter().chain(&device.unjudged()) {
            sheet.add_row(&holder, finding, &places.locations(&device.name, finding))?;
        }
    }
    for shared in &report.findings {
        let locations = &shared.finding.locations;
        let serials = locations.iter().filter_map(|at| at.device_serial.as_ref());
        let holder = Holder {
            rack: &fold(&shared.racks),
            device: &fold(&shared.devices),
            serial: &list(serials.collect::<IndexSet<_>>()),
        };
        sheet.add_row(&holder, &shared.finding, locations)?;
    }
    for (rack, finding) in checklist::attested(report) {
        let holder = Holder {
            rack: rack.as_str(),
            device: "",
            serial: "",
        };
        sheet.add_row_as(&ItemState::Attested.to_string(), &holder, &finding, &[])?;
    }
    Ok(String::from_utf8(sheet.writer.into_inner()?)?)
}

/// Whose a finding is. For a finding that belongs to no single device, these are folded lists.
struct Holder<'a> {
    rack: &'a str,
    device: &'a str,
    serial: &'a str,
}

/// The file being written, with the cells that every row repeats.
struct Sheet<'a> {
    writer: csv::Writer<Vec<u8>>,
    run: &'a str,
    marks: String,
    headline: String,
}

impl<'a> Sheet<'a> {
    fn new(report: &'a Report) -> csv::Result<Self> {
        let mut writer = csv::Writer::from_writer(BYTE_ORDER_MARK.as_bytes().to_vec());
        writer.write_record(COLUMNS.iter().chain(&places::COLUMNS))?;
        let labels: IndexSet<&str> = Mark::all_of(report).iter().map(Mark::label).collect();
        Ok(Self {
            writer,
            run: &report.run,
            marks: list(labels),
            headline: Headline::of(report).to_string(),
        })
    }

    fn add_row(
        &mut self,
        holder: &Holder<'_>,
        finding: &Finding,
        locations: &[Location],
    ) -> csv::Result<()> {
        self.add_row_as(&finding.status.to_string(), holder, finding, locations)
    }

    /// Adds a row that has `status` in place of the finding's own.
    fn add_row_as(
        &mut self,
        status: &str,
        holder: &Holder<'_>,
        finding: &Finding,
        locations: &[Location],
    ) -> csv::Result<()> {
        let metric = finding.metrics.first();
        let value = metric.map(|metric| metric.value.to_string());
        let waiver = finding.waiver.as_ref().map(ToString::to_string);
        let cells: [&str; COLUMNS.len()] = [
            self.run,
            &self.marks,
            holder.rack,
            holder.device,
            holder.serial,
            or_empty(&finding.stage),
            finding.check.as_str(),
            status,
            or_empty(&finding.subject),
            or_empty(&finding.expected),
            or_empty(&finding.was),
            or_empty(&finding.observed),
            or_empty(&value),
            metric.map_or("", |metric| metric.unit),
            &finding.message,
            or_empty(&finding.remedy),
            finding.cause.map_or("", CheckId::as_str),
            or_empty(&waiver),
            or_empty(&finding.owner),
            &list(&finding.actions),
            &self.headline,
        ];
        let place = places::cells(locations);
        let all = cells.into_iter().chain(place.iter().map(String::as_str));
        self.writer.write_record(all.map(escape))
    }
}

fn or_empty(text: &Option<String>) -> &str {
    text.as_deref().unwrap_or_default()
}

/// Keeps a spreadsheet from running a cell as a formula, by putting an apostrophe before it.
///
/// Some spreadsheets start a new cell at every semicolon, so each such piece is guarded too.
pub(super) fn escape(cell: &str) -> String {
    let mut pieces = Vec::new();
    for piece in printable(cell).split(';') {
        let starts_like_formula = piece
            .trim_start_matches([' ', '"'])
            .starts_with(FORMULA_STARTS);
        let is_number = piece.parse::<f64>().is_ok();
        if starts_like_formula && !is_number {
            pieces.push(format!("'{piece}"));
        } else {
            pieces.push(piece.to_owned());
        }
    }
    pieces.join(";")
}
