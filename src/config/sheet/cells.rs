//! Recognises what people type into cells, and what spreadsheets make of it.

/// Stands for a cell that the spreadsheet has turned into a date. What was typed there is lost.
pub const DATE_MARKER: &str = "#DATE!";

/// What people type where they have no value, in lower case.
const PLACEHOLDERS: &[&str] = &[
    "-", "--", "—", "–", "?", "n/a", "na", "none", "null", "tbd", "tba", "unknown",
];

/// The zero-width space and the byte-order mark, which come along with pasted text.
const INVISIBLE: [char; 2] = ['\u{200b}', '\u{feff}'];

/// Removes a cell's padding, and unwraps the `="007"` with which an export keeps leading zeros.
pub(super) fn trim_cell(text: &str) -> String {
    let text = text.trim_matches(|c: char| c.is_whitespace() || INVISIBLE.contains(&c));
    let unwrapped = text
        .strip_prefix("=\"")
        .and_then(|rest| rest.strip_suffix('"'));
    unwrapped.unwrap_or(text).into()
}

/// Reduces a heading to its letters and digits in lower case, and drops a note in brackets after
/// it. `BMC IP (static)` and `bmc_ip` both become `bmcip`.
pub fn normalise_heading(heading: &str) -> String {
    let name = match heading.split_once('(') {
        Some((name, _note)) if !name.trim().is_empty() => name,
        _ => heading,
    };
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

/// Whether a cell says that it has no value, as `n/a` and `TBD` do.
pub fn is_placeholder(cell: &str) -> bool {
    PLACEHOLDERS.contains(&cell.to_lowercase().as_str())
}

/// Whether a cell shows a failed formula, such as `#REF!`, or is the [`DATE_MARKER`].
pub fn is_spreadsheet_error(cell: &str) -> bool {
    cell.starts_with('#') && (cell.ends_with(['!', '?']) || cell == "#N/A")
}

/// Turns `12.0` or `12.00`, which is how some exports write a whole number, into `12`.
pub fn without_zero_fraction(cell: &str) -> &str {
    let Some((number, "0" | "00")) = cell.split_once('.') else {
        return cell;
    };
    let is_number = !number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit());
    if is_number { number } else { cell }
}
