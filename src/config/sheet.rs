//! A CSV file or a workbook, as rows of text. A number comes as the spreadsheet shows it, with its leading zeros.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read};
use std::path::Path;

use calamine::{DataRef, Reader, Xlsx, XlsxError};
use zip::ZipArchive;

use super::ConfigError;
use super::problem::Place;
use super::source::{decode, read_input};

/// A workbook is compressed, so its size says little.
const MOST_CELLS: usize = 5_000_000;
const MOST_TEXT: usize = 256 << 20;
/// A header is looked for in this many rows.
const TOP: usize = 60;
/// A spreadsheet keeps fifteen digits of a number.
const EXACT_BELOW: f64 = 1e15;

pub struct Sheet {
    pub place: Place,
    /// Only those that are not empty.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub number: usize,
    /// By column, from 0. They are trimmed, and none is empty.
    pub cells: BTreeMap<usize, String>,
}

pub struct File {
    pub label: String,
    pub bytes: Vec<u8>,
}

impl Row {
    /// As a header is, and a row of devices or ports hardly ever.
    pub fn is_all_words(&self) -> bool {
        self.cells
            .values()
            .all(|text| !text.contains(|c: char| c.is_ascii_digit()))
    }
}

impl File {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        Ok(Self {
            label: path.display().to_string(),
            bytes: read_input(path)?,
        })
    }

    pub fn is_workbook(&self) -> bool {
        self.bytes.starts_with(b"PK\x03\x04") || self.bytes.starts_with(b"\xd0\xcf\x11\xe0")
    }

    /// `worth` says how much a row looks like the header. The separator that gives the best one is taken.
    pub fn sheets(&self, worth: &dyn Fn(&Row) -> usize) -> Result<Vec<Sheet>, ConfigError> {
        if self.is_workbook() {
            let unreadable = |error| {
                format!(
                    "cannot be read as a workbook: {error}; save it as xlsx or CSV, with no password"
                )
            };
            return self
                .workbook()
                .map_err(|error| ConfigError::new(&self.label, unreadable(error)));
        }
        let text = decode(&self.bytes);
        let best = |separator: &u8| {
            rows(&text, *separator)
                .take(TOP)
                .map(|row| worth(&row))
                .max()
        };
        let separator = b"|\t;,".iter().copied().max_by_key(best).unwrap_or(b',');
        // A quote that is never closed would swallow the rest of the file, and this last line with it.
        let mut rows: Vec<Row> = rows(&format!("{text}\nEND"), separator).collect();
        match rows.pop() {
            Some(last) if last.cells.values().ne(["END"]) => Err(ConfigError::new(
                Place::at_line(&self.label, last.number),
                "a quote opens in this row and never closes; close it, or remove it",
            )),
            _ => Ok(vec![Sheet {
                place: Place::in_file(&self.label),
                rows,
            }]),
        }
    }

    /// By unpacking it, since its own word for its size may be false, and calamine reads some members whole.
    fn check_unpacked_size(&self) -> Result<(), XlsxError> {
        let (Ok(mut zip), mut room) = (ZipArchive::new(Cursor::new(&self.bytes)), MOST_TEXT as u64)
        else {
            return Ok(());
        };
        for index in 0..zip.len() {
            room -= io::copy(&mut zip.by_index(index)?.take(room), &mut io::sink())?;
        }
        if room == 0 {
            Err(XlsxError::Unexpected("it unpacks to more than 256 MiB"))
        } else {
            Ok(())
        }
    }

    fn workbook(&self) -> Result<Vec<Sheet>, XlsxError> {
        self.check_unpacked_size()?;
        let (mut book, mut sheets) = (Xlsx::new(Cursor::new(&self.bytes))?, Vec::new());
        let (mut cells, mut bytes) = (0, 0);
        let mut count = |text: &str| {
            (cells, bytes) = (cells + 1, bytes + text.len());
            if cells > MOST_CELLS || bytes > MOST_TEXT {
                Err(XlsxError::Unexpected("it has too many cells"))
            } else {
                Ok(())
            }
        };
        for name in book.sheet_names() {
            let mut grid: BTreeMap<usize, BTreeMap<usize, String>> = BTreeMap::new();
            let mut reader = match book.worksheet_cells_reader(&name) {
                Err(XlsxError::NotAWorksheet(_)) => continue,
                reader => reader?,
            };
            while let Some((cell, style)) = reader.next_cell_with_style_id()? {
                let format = reader
                    .styles()
                    .get(style)
                    .and_then(|style| style.number_format.as_ref());
                let (text, (row, column)) = (
                    shown(cell.get_value(), format.map_or("", |it| &it.format_code)),
                    cell.get_position(),
                );
                count(&text)?;
                if !text.is_empty() {
                    grid.entry(row as usize + 1)
                        .or_default()
                        .insert(column as usize, text);
                }
            }
            drop(reader);
            // A cell that is merged downwards belongs to each of its rows.
            for merged in book
                .merge_cells_by_sheet_name(&name)?
                .into_iter()
                .filter(|it| it.start.0 < it.end.0)
            {
                let ([top, bottom], column) = (
                    [merged.start.0, merged.end.0].map(|row| row as usize + 1),
                    merged.start.1 as usize,
                );
                let Some(text) = grid.get(&top).and_then(|row| row.get(&column)).cloned() else {
                    continue;
                };
                for (_, row) in grid.range_mut(top..=bottom) {
                    count(&text)?;
                    row.insert(column, text.clone());
                }
            }
            let rows = grid
                .into_iter()
                .map(|(number, cells)| Row { number, cells })
                .collect();
            sheets.push(Sheet {
                place: Place {
                    sheet: Some(name),
                    ..Place::in_file(&self.label)
                },
                rows,
            });
        }
        Ok(sheets)
    }
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let mut reader = csv::ReaderBuilder::new();
    let records = reader
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes())
        .into_records();
    let rows = records.flatten().map(move |record| {
        // The reader's position is before any blank lines that it has passed over.
        let (line, byte) = record
            .position()
            .map_or((1, 0), |at| (at.line() as usize, at.byte() as usize));
        let blank = text
            .as_bytes()
            .iter()
            .skip(byte)
            .take_while(|byte| **byte == b'\n')
            .count();
        let cells = record
            .iter()
            .map(tidy)
            .enumerate()
            .filter(|(_, text)| !text.is_empty());
        Row {
            number: line + blank,
            cells: cells.collect(),
        }
    });
    rows.filter(|row| !row.cells.is_empty())
}

/// Less its padding, and the `="007"` with which an export keeps a number's zeros.
fn tidy(text: &str) -> String {
    let text = text.trim_matches(|c: char| c.is_whitespace() || "\u{200b}\u{feff}".contains(c));
    text.strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'))
        .unwrap_or(text)
        .into()
}

fn shown(value: &DataRef<'_>, format: &str) -> String {
    let width = if format.bytes().all(|byte| byte == b'0') {
        format.len()
    } else {
        0
    };
    match value {
        DataRef::Int(number) => format!("{number:0width$}"),
        DataRef::Float(number) if number.abs() >= EXACT_BELOW => {
            format!("{number:E}").replace('E', "E+")
        }
        DataRef::Float(number) => format!("{number:0width$}"),
        DataRef::String(text) => tidy(text),
        DataRef::SharedString(text) => tidy(text),
        DataRef::Bool(flag) => flag.to_string().to_uppercase(),
        DataRef::DateTime(_) | DataRef::DateTimeIso(_) | DataRef::DurationIso(_) => "#DATE!".into(),
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}

impl Sheet {
    /// The index of the row that is worth most, of the first few, if any is worth `least`.
    pub fn header(&self, worth: &dyn Fn(&Row) -> usize, least: usize) -> Option<usize> {
        let top = self.rows.iter().take(TOP).map(worth).enumerate().rev();
        top.max_by_key(|(_, worth)| *worth)
            .filter(|(_, worth)| *worth >= least)
            .map(|(index, _)| index)
    }

    pub fn at(&self, row: &Row, column: Option<usize>) -> Place {
        Place {
            line: Some(row.number),
            column: column.map(letter),
            ..self.place.clone()
        }
    }
}

/// A column's name, less all that varies in how it is typed.
pub fn squashed(header: &str) -> String {
    let plain = header
        .split('(')
        .next()
        .filter(|plain| !plain.trim().is_empty())
        .unwrap_or(header);
    plain
        .chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

pub fn letter(column: usize) -> String {
    let own = char::from(b'A' + (column % 26) as u8);
    if column < 26 {
        own.into()
    } else {
        format!("{}{own}", letter(column / 26 - 1))
    }
}

/// What people type where they have no value.
pub fn is_blank(cell: &str) -> bool {
    [
        "-", "--", "—", "–", "?", "n/a", "na", "none", "null", "tbd", "tba", "unknown",
    ]
    .contains(&cell.to_lowercase().as_str())
}

/// What a spreadsheet shows where a formula failed, or where it made a date of what was typed.
pub fn is_spoilt(cell: &str) -> bool {
    cell.starts_with('#') && (cell.ends_with(['!', '?']) || cell == "#N/A")
}

/// `12.0` is `12`, to a spreadsheet.
pub fn whole(cell: &str) -> &str {
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    let parts = cell
        .split_once('.')
        .filter(|(head, tail)| is_digits(head) && ["0", "00"].contains(tail));
    parts.map_or(cell, |(head, _)| head)
}
