//! Tables, wrapping and colour for the terminal.
//!
//! These functions always add colour codes. The command line strips them where they cannot be
//! shown.

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};
use indexmap::{IndexMap, IndexSet};

use super::marks::SIMULATED;
use crate::model::finding::{Status, Verdict};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::model::text::printable;

/// Text is wrapped at this many characters.
pub(super) const LINE_WIDTH: usize = 100;
/// The number of spaces between two columns of a table.
const COLUMN_GAP: u16 = 2;
/// A list of devices that is longer than this is not written into a remedy's command.
const MAX_DEVICES_LENGTH: usize = 40;

/// `text` in bold, in the colour of `status`. The caller must have made `text` printable.
pub fn coloured(status: Status, text: &str) -> String {
    let colour = match status {
        Status::Pass => AnsiColor::Green,
        Status::Waived => AnsiColor::Cyan,
        Status::Warn => AnsiColor::Yellow,
        Status::Unknown => AnsiColor::Magenta,
        Status::Fail => AnsiColor::Red,
        Status::Skipped => AnsiColor::BrightBlack,
    };
    let style = colour.on_default().bold();
    format!("{style}{text}{style:#}")
}

/// `text` in bold. The caller must have made `text` printable.
pub fn bold(text: &str) -> String {
    let style = Style::new().bold();
    format!("{style}{text}{style:#}")
}

/// A status in coloured capitals, such as `FAIL`.
pub(super) fn status_label(status: Status) -> String {
    coloured(status, &status.to_string().to_uppercase())
}

/// A verdict in coloured capitals, such as `INCOMPLETE`.
pub(super) fn verdict_label(verdict: Verdict) -> String {
    coloured(verdict.into(), &verdict.to_string().to_uppercase())
}

/// The line that opens any text about simulated devices.
pub(super) fn simulated_banner() -> String {
    coloured(Status::Warn, SIMULATED) + "\n"
}

/// A table with aligned columns and no borders, each line of which starts with `indent`.
///
/// The header is shown in capitals, and may be empty. Cells are made printable.
pub fn table<Row: IntoIterator<Item = String>>(
    indent: &str,
    header: &[&str],
    rows: impl IntoIterator<Item = Row>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING);
    if !header.is_empty() {
        table.add_row(header.iter().map(|title| title.to_uppercase()));
    }
    for row in rows {
        table.add_row(row.into_iter().map(|cell| printable(&cell)));
    }
    for column in table.column_iter_mut() {
        column.set_padding((0, COLUMN_GAP));
    }
    table
        .lines()
        .map(|line| format!("{indent}{}\n", line.trim_end()))
        .collect()
}

/// Merges the rows that differ only in their device. Each gets the folded names as its first cell.
pub fn fold_rows<'a, const CELLS: usize>(
    rows: impl IntoIterator<Item = (&'a Name, [String; CELLS])>,
) -> impl Iterator<Item = Vec<String>> {
    let mut alike: IndexMap<[String; CELLS], IndexSet<&Name>> = IndexMap::new();
    for (name, cells) in rows {
        alike.entry(cells).or_default().insert(name);
    }
    let with_names = |(cells, names)| [fold(names)].into_iter().chain(cells).collect();
    alike.into_iter().map(with_names)
}

/// `prefix` followed by `text`, which is made printable and wrapped with a hanging indent: every
/// further line starts in the column where `text` began.
pub fn hanging(prefix: &str, text: &str) -> String {
    hanging_within(LINE_WIDTH, prefix, text)
}

/// As [`hanging`], for lines of at most `width` characters.
pub(super) fn hanging_within(width: usize, prefix: &str, text: &str) -> String {
    let indent = prefix.chars().count();
    let mut output = prefix.to_owned();
    let mut column = indent;
    for (index, word) in printable(text).split(' ').enumerate() {
        let length = word.chars().count();
        if index > 0 {
            if column + 1 + length > width {
                output.push('\n');
                output += &" ".repeat(indent);
                column = indent;
            } else {
                output.push(' ');
                column += 1;
            }
        }
        output += word;
        column += length;
    }
    output + "\n"
}

/// The `remedy` line under a finding. It is never wrapped, because it may hold a command to paste.
pub fn remedy_line(remedy: &str, devices: &str) -> String {
    let remedy = printable(&with_devices(remedy, devices));
    format!("    remedy    {remedy}\n")
}

/// Replaces the placeholder `DEVICE` in a remedy with `devices`, unless that list is too long.
pub fn with_devices(remedy: &str, devices: &str) -> String {
    // A shell would take a range such as `n[01-04]` for a pattern of file names.
    let argument = if devices.contains('[') {
        format!("'{devices}'")
    } else {
        devices.to_owned()
    };
    if argument.len() <= MAX_DEVICES_LENGTH {
        remedy.replace("DEVICE", &argument)
    } else {
        remedy.to_owned()
    }
}
