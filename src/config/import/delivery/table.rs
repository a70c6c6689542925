//! Reads the rows of one table, and tells the devices from the notes and totals between them.

use std::net::IpAddr;
use std::ops::Range;

use super::columns::{FieldColumns, choose_columns, read_headings};
use crate::config::error::ConfigError;
use crate::config::import::options::ImportOptions;
use crate::config::import::record::{DeviceRecord, Field};
use crate::config::import::result::{FieldMapping, Import};
use crate::config::lint_check::LintCheck;
use crate::config::problem::Problem;
use crate::config::sheet::{Row, Sheet, column_letter, normalise_heading};
use crate::model::mac::Mac;
use crate::model::name::Name;
use crate::model::text::excerpt;

/// The fields that show a row to be a device. A total, a note or a heading has none of them.
const IDENTIFIERS: &[Field] = &[
    Field::Serial,
    Field::Mac,
    Field::BmcMac,
    Field::BmcAddress,
    Field::SshAddress,
];

/// Whether any cell of a row is a MAC address or an IP address.
pub(super) fn has_mac_or_ip(row: &Row) -> bool {
    row.cells
        .values()
        .any(|text| text.parse::<Mac>().is_ok() || text.parse::<IpAddr>().is_ok())
}

/// Adds the devices of one table to `import`. `rows` are indices of the sheet's rows, of which the
/// first is the header. Devices go in `initial_rack` until a row names another rack.
pub(super) fn read_table(
    sheet: &Sheet,
    rows: Range<usize>,
    initial_rack: Option<&str>,
    options: &ImportOptions,
    import: &mut Import,
) -> Result<(), ConfigError> {
    let header = &sheet.rows[rows.start];
    let at_header = |message: String| ConfigError::new(sheet.place_of(header, None), message);
    if has_mac_or_ip(header) {
        return Err(at_header(
            "this row is a device, and has no header above it; add one".into(),
        ));
    }
    let headings = read_headings(sheet, rows.start);
    let columns = choose_columns(&headings, options).map_err(at_header)?;
    for (column, heading) in &headings {
        import.note_mapping(FieldMapping {
            field: columns.get(column).copied(),
            column: Some(column_letter(*column)),
            header: excerpt(heading),
        });
    }

    let mut reader = TableReader {
        sheet,
        columns,
        last_column: headings.keys().copied().max().unwrap_or(0),
        current_rack: initial_rack.map(String::from),
    };
    for row in &sheet.rows[rows.start + 1..rows.end] {
        // A long table may repeat its header on every page.
        if row.cells != header.cells {
            reader.read_row(row, import);
        }
    }
    Ok(())
}

/// Reads the rows below one header, from top to bottom.
struct TableReader<'a> {
    sheet: &'a Sheet,
    columns: FieldColumns,
    /// The last column that has a heading.
    last_column: usize,
    /// The rack that was named last. Sheets often name a rack only on its first row.
    current_rack: Option<String>,
}

impl TableReader<'_> {
    fn read_row(&mut self, row: &Row, import: &mut Import) {
        if let Some((column, _)) = row.cells.range(self.last_column + 1..).next() {
            let message = "this cell has no header, and was left out; if a separator has split a \
                           value, put that value in quotes";
            let place = self.sheet.place_of(row, Some(*column));
            import
                .problems
                .push(place.warn(LintCheck::Skipped, message));
        }

        let mut record = self.record_of(row);
        if is_total(row, &record) {
            import.problems.push(not_a_device(&record));
            return;
        }
        // A row that is not a device can still name the rack of the devices below it.
        if let Some(rack) = record.get(Field::Rack) {
            self.current_rack = Some(rack.into());
        }
        if !self.is_device(&record) {
            import.problems.push(not_a_device(&record));
            return;
        }
        self.fill_in_rack(&mut record, &mut import.problems);
        import.records.push(record);
    }

    fn record_of(&self, row: &Row) -> DeviceRecord {
        let mut record = DeviceRecord::at(self.sheet.place_of(row, None));
        for (&column, &field) in &self.columns {
            let Some(text) = row.cells.get(&column) else {
                continue;
            };
            if field == Field::Groups {
                for group in text.split([',', ';']) {
                    record.groups.push(group.trim().into());
                }
            } else {
                record.set_at(field, text, self.sheet.place_of(row, Some(column)));
            }
        }
        record
    }

    /// A row is a device if it has an identifier with a digit in it. A row with only a name is a
    /// device if the table has no columns for identifiers, or if the name is one word and has some
    /// other value beside it.
    fn is_device(&self, record: &DeviceRecord) -> bool {
        let has_identifier = IDENTIFIERS
            .iter()
            .filter_map(|field| record.get(*field))
            .any(|text| text.contains(|c: char| c.is_ascii_digit()));
        if has_identifier {
            return true;
        }
        let Some(name) = record.get(Field::Name) else {
            return false;
        };
        let table_has_identifiers = IDENTIFIERS.iter().any(|field| self.has_column(*field));
        let name_is_one_word = !name.contains([' ', '(', '[']);
        !table_has_identifiers || (name_is_one_word && record.values.len() > 1)
    }

    /// Puts a device that has no rack in the current one. That is worth a warning only in a table
    /// that has a column for racks.
    fn fill_in_rack(&self, record: &mut DeviceRecord, problems: &mut Vec<Problem>) {
        if record.has(Field::Rack) {
            return;
        }
        let Some(rack) = &self.current_rack else {
            return;
        };
        if self.has_column(Field::Rack) {
            let message = format!(
                "it has no rack, and was put in {} with the rows above",
                excerpt(rack)
            );
            let problem = record.place.warn(LintCheck::AssumedRack, message);
            problems.push(problem.for_devices(record.get(Field::Name)));
        }
        record.set(Field::Rack, rack);
    }

    fn has_column(&self, field: Field) -> bool {
        self.columns.values().any(|used| *used == field)
    }
}

fn is_total(row: &Row, record: &DeviceRecord) -> bool {
    let name = record.get(Field::Name).map(normalise_heading);
    let first_cell = row
        .cells
        .values()
        .next()
        .map(|cell| normalise_heading(cell));
    matches!(name.as_deref(), Some("total" | "totals" | "sum"))
        || first_cell.as_deref() == Some("total")
}

/// The warning for a row that is left out. It quotes the row's name only if that is a valid name,
/// because a note in that column may hold a password.
fn not_a_device(record: &DeviceRecord) -> Problem {
    let subject = match record.get(Field::Name) {
        Some(name) if name.parse::<Name>().is_ok() => format!("`{}`", excerpt(name)),
        _ => "this row".into(),
    };
    let message = format!("{subject} has no serial, MAC or address of a device, and was left out");
    record.place.warn(LintCheck::Skipped, message)
}
