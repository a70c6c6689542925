//! Tables, wrapping and colour for the terminal. Colour is stripped wherever it cannot be shown.

use anstyle::{AnsiColor, Style};
use comfy_table::{Table, presets};

use crate::model::finding::Status;
use crate::model::text::printable;

const WIDTH: usize = 100;
const LONGEST_TARGET: usize = 40;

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

pub fn bold(text: &str) -> String {
    let style = Style::new().bold();
    format!("{style}{text}{style:#}")
}

/// Aligned columns, each line starting with `indent`.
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
    table
        .column_iter_mut()
        .for_each(|column| _ = column.set_padding((0, 2)));
    table
        .lines()
        .map(|line| format!("{indent}{}\n", line.trim_end()))
        .collect()
}

/// `text` after `lead`, wrapped to hang under itself.
pub fn hanging(lead: &str, text: &str) -> String {
    let margin = lead.chars().count();
    let (mut lines, mut column) = (lead.to_owned(), margin);
    for (index, word) in printable(text).split(' ').enumerate() {
        let length = word.chars().count();
        if index > 0 && column + 1 + length > WIDTH {
            lines += &format!("\n{:margin$}", "");
            column = margin;
        } else if index > 0 {
            lines.push(' ');
            column += 1;
        }
        lines += word;
        column += length;
    }
    lines + "\n"
}

/// It is never wrapped, since it may hold something to paste.
pub fn remedy_line(remedy: &str, devices: &str) -> String {
    format!(
        "    remedy    {}\n",
        printable(&with_devices(remedy, devices))
    )
}

/// With `devices` in the place of DEVICE.
pub fn with_devices(remedy: &str, devices: &str) -> String {
    let word = if devices.contains('[') {
        format!("'{devices}'")
    } else {
        devices.into()
    };
    if word.len() <= LONGEST_TARGET {
        remedy.replace("DEVICE", &word)
    } else {
        remedy.into()
    }
}
