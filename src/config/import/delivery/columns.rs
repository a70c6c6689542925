//! Decides which column of a table gives which field.

use std::collections::BTreeMap;

use super::headings::{HeadingMatch, Rank, names_bmc_or_host, recognise, recognise_usual};
use crate::config::import::options::ImportOptions;
use crate::config::import::record::Field;
use crate::config::sheet::{Row, Sheet, column_letter};
use crate::model::text::list;

/// The text of a table's headings, by column.
pub(super) type Headings = BTreeMap<usize, String>;

/// The field that each used column gives, by column.
pub(super) type FieldColumns = BTreeMap<usize, Field>;

/// The headings in the row at `header_index`, completed from the row directly above.
///
/// A header can have two rows, with "BMC" or "Host" above a run of columns such as "IP" and "MAC".
/// The word above belongs to every column from its own up to the next cell in its row.
pub(super) fn read_headings(sheet: &Sheet, header_index: usize) -> Headings {
    let header = &sheet.rows[header_index];
    let mut headings = header.cells.clone();
    if let Some(row_above) = sheet.rows[..header_index].last()
        && row_above.number + 1 == header.number
    {
        for (column, heading) in &mut headings {
            if let Some(completed) = complete_heading(heading, *column, row_above) {
                *heading = completed;
            }
        }
    }
    headings
}

/// The heading with the "BMC" or "Host" that is above it, if the two together name a field.
fn complete_heading(heading: &str, column: usize, row_above: &Row) -> Option<String> {
    let (_, word_above) = row_above.cells.range(..=column).next_back()?;
    let completed = format!("{word_above} {heading}");
    if names_bmc_or_host(word_above) && recognise_usual(&completed).is_some() {
        Some(completed)
    } else {
        None
    }
}

/// Gives each field at most one column. Only `groups` may have several.
pub(super) fn choose_columns(
    headings: &Headings,
    options: &ImportOptions,
) -> Result<FieldColumns, String> {
    let mut candidates = recognised_columns(headings, options);
    add_columns_chosen_by_letter(&mut candidates, headings, options)?;
    keep_best_for_each_field(&candidates)
}

/// The columns whose headings name a field. A field that `--column` mentions is never guessed.
fn recognised_columns(
    headings: &Headings,
    options: &ImportOptions,
) -> BTreeMap<usize, HeadingMatch> {
    let mut candidates = BTreeMap::new();
    for (column, heading) in headings {
        let Some(found) = recognise(heading, options) else {
            continue;
        };
        let is_mentioned = options
            .columns
            .iter()
            .any(|(field, _)| *field == found.field);
        if found.rank == Rank::ChosenByUser || !is_mentioned {
            candidates.insert(*column, found);
        }
    }
    candidates
}

/// Takes each `--column` that matched no heading as a column's letter.
fn add_columns_chosen_by_letter(
    candidates: &mut BTreeMap<usize, HeadingMatch>,
    headings: &Headings,
    options: &ImportOptions,
) -> Result<(), String> {
    for (field, wanted) in &options.columns {
        let choice = HeadingMatch::chosen_by_user(*field);
        if wanted == "none" || candidates.values().any(|found| *found == choice) {
            continue;
        }
        let column = headings
            .keys()
            .find(|column| column_letter(**column).eq_ignore_ascii_case(wanted.trim()));
        let Some(column) = column else {
            return Err(format!(
                "there is no column `{wanted}`; use a letter, or one of: {}",
                list(headings.values())
            ));
        };
        candidates.insert(*column, choice);
    }
    Ok(())
}

/// Of the columns that name one field, keeps the best. A tie is an error, since a guess could give
/// a device another's address.
fn keep_best_for_each_field(
    candidates: &BTreeMap<usize, HeadingMatch>,
) -> Result<FieldColumns, String> {
    let mut columns = FieldColumns::new();
    for (&column, found) in candidates {
        let field = found.field;
        if field != Field::Groups {
            let has_better = candidates
                .values()
                .any(|other| other.field == field && other.rank < found.rank);
            if has_better {
                continue;
            }
            let tie = candidates
                .iter()
                .find(|(other_column, other)| **other_column != column && *other == found);
            if let Some((&other_column, _)) = tie {
                let letter = column_letter(column);
                let other_letter = column_letter(other_column);
                return Err(format!(
                    "columns {letter} and {other_letter} could both be the {field}; choose one, as \
                     in --column {field}={letter}"
                ));
            }
        }
        columns.insert(column, field);
    }
    Ok(columns)
}
