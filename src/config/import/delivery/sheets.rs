//! Finds the tables of devices in the sheets of a file.

use super::headings::header_score;
use super::table::{has_mac_or_ip, read_table};
use crate::config::error::ConfigError;
use crate::config::import::options::ImportOptions;
use crate::config::import::result::Import;
use crate::config::lint_check::LintCheck;
use crate::config::sheet::{InputFile, Row, Sheet};
use crate::model::text::list;

/// A row must name this many fields to be taken for a header.
const FEWEST_KNOWN_HEADINGS: usize = 2;

/// Reads a record for each device in each table of the file.
pub fn read(file: &InputFile, options: &ImportOptions) -> Result<Import, ConfigError> {
    let sheets = wanted_sheets(file, options)?;
    let headers: Vec<Option<usize>> = sheets
        .iter()
        .map(|sheet| first_header(sheet, options))
        .collect();
    let sheets_with_devices = headers.iter().flatten().count();
    if sheets_with_devices == 0 {
        return Err(ConfigError::new(
            &file.label,
            "has no header that bringup knows; import it with its columns named, as in --column \
             name=Host --column bmc-address=C. If it is a cabling plan, give it a header such as \
             `Host,Port,Switch,Switch Port`",
        ));
    }
    // A workbook with devices on several sheets usually has one sheet for each rack.
    let sheets_are_racks = sheets_with_devices > 1 && options.rack.is_none();

    let mut import = Import::new("delivery sheet");
    for (sheet, header_index) in sheets.iter().zip(headers) {
        let Some(header_index) = header_index else {
            if !sheet.rows.is_empty() {
                let message = "this sheet has no table of devices, and was left out";
                import
                    .problems
                    .push(sheet.place.warn(LintCheck::Skipped, message));
            }
            continue;
        };
        warn_of_devices_above(sheet, header_index, &mut import);
        let rack = if sheets_are_racks {
            sheet.place.sheet.as_deref()
        } else {
            None
        };
        let mut start = header_index;
        while start < sheet.rows.len() {
            let end = end_of_table(sheet, start, options);
            read_table(sheet, start..end, rack, options, &mut import)?;
            start = end;
        }
    }
    Ok(import)
}

/// The file's sheets, or only the one that `--sheet` names.
fn wanted_sheets(file: &InputFile, options: &ImportOptions) -> Result<Vec<Sheet>, ConfigError> {
    let mut sheets = file.sheets(&|row| header_score(row, options))?;
    let names = list(sheets.iter().filter_map(|sheet| sheet.place.sheet.as_ref()));
    if options.sheet.is_some() {
        sheets.retain(|sheet| sheet.place.sheet == options.sheet);
    }
    if sheets.is_empty() {
        let message = format!("has no such sheet; leave out --sheet, or use one of: {names}");
        return Err(ConfigError::new(&file.label, message));
    }
    Ok(sheets)
}

/// The index of a sheet's header. A user who gives columns by letter needs no known heading.
fn first_header(sheet: &Sheet, options: &ImportOptions) -> Option<usize> {
    let minimum = if options.columns.is_empty() {
        FEWEST_KNOWN_HEADINGS
    } else {
        0
    };
    sheet.find_header(&|row| header_score(row, options), minimum)
}

/// A title above the header is normal, but a row with an address there may be a device.
fn warn_of_devices_above(sheet: &Sheet, header_index: usize, import: &mut Import) {
    for row in &sheet.rows[..header_index] {
        if has_mac_or_ip(row) {
            let message = "this row is above the header, and was left out";
            let place = sheet.place_of(row, None);
            import
                .problems
                .push(place.warn(LintCheck::Skipped, message));
        }
    }
}

/// The index of the next header after the one at `start`, or else the number of rows.
fn end_of_table(sheet: &Sheet, start: usize, options: &ImportOptions) -> usize {
    (start + 1..sheet.rows.len())
        .find(|index| is_later_header(&sheet.rows[*index], options))
        .unwrap_or(sheet.rows.len())
}

/// A row among the devices starts a new table only if it has no digits and mostly names fields.
fn is_later_header(row: &Row, options: &ImportOptions) -> bool {
    if !row.has_no_digits() {
        return false;
    }
    let known_headings = header_score(row, options);
    known_headings >= FEWEST_KNOWN_HEADINGS && known_headings * 2 > row.cells.len()
}
