//! Reads an xlsx workbook, with limits on what it may unpack to.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};

use calamine::{DataRef, Reader, Xlsx, XlsxError};
use zip::ZipArchive;

use super::cells::{DATE_MARKER, trim_cell};
use super::table::{Row, Sheet};
use crate::config::problem::Place;

// A workbook is compressed, so the size of its file says little about the memory that it needs.
const MOST_CELLS: usize = 5_000_000;
const MOST_UNPACKED_BYTES: usize = 256 << 20;

/// A spreadsheet keeps fifteen digits of a number, so one of this size or more has been rounded.
const SMALLEST_ROUNDED_NUMBER: f64 = 1e15;

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// The cells of a worksheet that are not empty, by row number (from 1) and then column (from 0).
type Grid = BTreeMap<usize, BTreeMap<usize, String>>;

/// Counts the cells and the text of all worksheets so far.
#[derive(Default)]
struct CellBudget {
    cells: usize,
    bytes: usize,
}

impl CellBudget {
    /// Counts one cell, and fails if the workbook is over a limit.
    fn spend(&mut self, text: &str) -> Result<(), XlsxError> {
        self.cells += 1;
        self.bytes += text.len();
        if self.cells > MOST_CELLS || self.bytes > MOST_UNPACKED_BYTES {
            return Err(XlsxError::Unexpected("it has too many cells"));
        }
        Ok(())
    }
}

/// Reads every worksheet. Sheets of other kinds, such as charts, are left out.
pub(super) fn read(label: &str, bytes: &[u8]) -> Result<Vec<Sheet>, XlsxError> {
    check_unpacked_size(bytes)?;
    let mut workbook = Xlsx::new(Cursor::new(bytes))?;
    let mut budget = CellBudget::default();
    let mut sheets = Vec::new();
    for name in workbook.sheet_names() {
        let mut grid = match read_cells(&mut workbook, &name, &mut budget) {
            Ok(grid) => grid,
            Err(XlsxError::NotAWorksheet(_)) => continue,
            Err(error) => return Err(error),
        };
        fill_merged_cells(&mut workbook, &name, &mut grid, &mut budget)?;
        let rows = grid
            .into_iter()
            .map(|(number, cells)| Row { number, cells })
            .collect();
        let place = Place {
            sheet: Some(name),
            ..Place::in_file(label)
        };
        sheets.push(Sheet { place, rows });
    }
    Ok(sheets)
}

/// Refuses an archive that unpacks to too much. It is measured by unpacking it, because the sizes
/// that it declares may be false, and calamine reads some of its members whole.
fn check_unpacked_size(bytes: &[u8]) -> Result<(), XlsxError> {
    // calamine gives the better error for a file that is not a zip archive.
    let Ok(mut archive) = ZipArchive::new(Cursor::new(bytes)) else {
        return Ok(());
    };
    let mut bytes_allowed = MOST_UNPACKED_BYTES as u64;
    for index in 0..archive.len() {
        let mut member = archive.by_index(index)?.take(bytes_allowed);
        bytes_allowed -= io::copy(&mut member, &mut io::sink())?;
    }
    if bytes_allowed == 0 {
        return Err(XlsxError::Unexpected("it unpacks to more than 256 MiB"));
    }
    Ok(())
}

fn read_cells(
    workbook: &mut Workbook<'_>,
    sheet_name: &str,
    budget: &mut CellBudget,
) -> Result<Grid, XlsxError> {
    let mut grid = Grid::new();
    let mut reader = workbook.worksheet_cells_reader(sheet_name)?;
    while let Some((cell, style_id)) = reader.next_cell_with_style_id()? {
        let style = reader.styles().get(style_id);
        let format_code = style
            .and_then(|style| style.number_format.as_ref())
            .map_or("", |format| &format.format_code);
        let text = displayed_text(cell.get_value(), format_code);
        budget.spend(&text)?;
        if !text.is_empty() {
            let (row_index, column) = cell.get_position();
            let row = grid.entry(row_number(row_index)).or_default();
            row.insert(column as usize, text);
        }
    }
    Ok(grid)
}

/// Copies a cell that is merged downwards, such as a rack's name, into each of its rows.
fn fill_merged_cells(
    workbook: &mut Workbook<'_>,
    sheet_name: &str,
    grid: &mut Grid,
    budget: &mut CellBudget,
) -> Result<(), XlsxError> {
    for merged in workbook.merge_cells_by_sheet_name(sheet_name)? {
        let top = row_number(merged.start.0);
        let bottom = row_number(merged.end.0);
        let column = merged.start.1 as usize;
        if bottom <= top {
            continue;
        }
        let Some(text) = grid.get(&top).and_then(|row| row.get(&column)).cloned() else {
            continue;
        };
        for (_, row) in grid.range_mut(top..=bottom) {
            budget.spend(&text)?;
            row.insert(column, text.clone());
        }
    }
    Ok(())
}

/// calamine counts rows from 0, and users count them from 1.
fn row_number(index: u32) -> usize {
    index as usize + 1
}

/// A cell's value as the spreadsheet shows it.
fn displayed_text(value: &DataRef<'_>, format_code: &str) -> String {
    // A format such as `00000` pads a number with zeros.
    let is_padded = format_code.bytes().all(|byte| byte == b'0');
    let width = if is_padded { format_code.len() } else { 0 };
    match value {
        DataRef::Int(number) => format!("{number:0width$}"),
        // The exponent lets the importer see that digits of a serial number have been lost.
        DataRef::Float(number) if number.abs() >= SMALLEST_ROUNDED_NUMBER => {
            format!("{number:E}").replace('E', "E+")
        }
        DataRef::Float(number) => format!("{number:0width$}"),
        DataRef::String(text) => trim_cell(text),
        DataRef::SharedString(text) => trim_cell(text),
        DataRef::Bool(flag) => flag.to_string().to_uppercase(),
        DataRef::DateTime(_) | DataRef::DateTimeIso(_) | DataRef::DurationIso(_) => {
            DATE_MARKER.into()
        }
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}
