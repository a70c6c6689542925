//! The values for the page's grid of devices and checks.
//!
//! There is one grid for each role, and one for the findings of whole racks. To keep a large run
//! readable, devices with the same results share a column, and the checks of one family share a row
//! as long as none of them has a problem.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::tables::test_of_stage;
use crate::config::playbook::Test;
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Report, Status};
use crate::model::name::Name;
use crate::model::range::fold;
use crate::report::summary::ProblemEntry;
use crate::run::Run;

/// A grid with more columns than this is split into several tables.
const MAX_COLUMNS: usize = 10;
/// A column is headed by its number of devices if it has more devices than this, and their folded
/// names are longer than [`MAX_HEADING_LENGTH`]. The names then go in the table's caption.
const MAX_DEVICES_IN_HEADING: usize = 2;
const MAX_HEADING_LENGTH: usize = 12;

/// One table of the grid.
#[derive(Serialize)]
pub struct Matrix<'a> {
    /// The role of its devices, or `rack`.
    title: String,
    columns: Vec<ColumnHeading>,
    rows: Vec<MatrixRow<'a>>,
}

#[derive(Serialize)]
struct ColumnHeading {
    count: usize,
    /// The devices as a folded list.
    names: String,
    /// Whether `names` is too long for the heading.
    is_abbreviated: bool,
}

#[derive(Serialize)]
struct MatrixRow<'a> {
    stage: Option<&'a str>,
    /// The check's id, or the family's name with the number of its checks.
    label: String,
    cells: Vec<MatrixCell>,
    /// The page's filter searches these three: the row's checks, the statuses of its cells, and the
    /// devices that have a problem.
    checks: Vec<CheckId>,
    statuses: Vec<Status>,
    names: Vec<&'a Name>,
}

#[derive(Serialize)]
struct MatrixCell {
    status: Status,
    /// The number of the problem that the cell links to.
    finding: Option<usize>,
}

/// A check, with the stage of the acceptance test that made it. A check of a preflight has no stage
/// here, so that all the preflights of a run share its row.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct StagedCheck<'a> {
    stage: Option<&'a str>,
    check: CheckId,
}

/// The worst status of each check on one device.
type CheckResults<'a> = BTreeMap<StagedCheck<'a>, Status>;

/// The devices that have exactly the same results.
struct Column<'a> {
    results: CheckResults<'a>,
    devices: Vec<&'a Name>,
}

/// The results of all the devices of one role.
#[derive(Default)]
struct Grid<'a> {
    /// The checks that were not skipped on every device.
    checks: IndexSet<StagedCheck<'a>>,
    devices_by_results: IndexMap<CheckResults<'a>, Vec<&'a Name>>,
}

/// What checks must have in common to share a row.
#[derive(PartialEq, Eq, Hash)]
struct RowKey<'a> {
    stage: Option<&'a str>,
    /// The check's id if it has a problem, and otherwise its family.
    name: &'static str,
    /// The status in each column.
    statuses: Vec<Status>,
}

/// Every table of the grid. `entries` are the report's problems, which the cells link to.
pub fn matrices<'a>(run: &Run, report: &'a Report, entries: &[&ProblemEntry]) -> Vec<Matrix<'a>> {
    let mut tables = Vec::new();
    for (title, grid) in grids(run, report) {
        if grid.checks.is_empty() {
            continue;
        }
        let all_columns: Vec<Column<'_>> = grid
            .devices_by_results
            .into_iter()
            .map(|(results, devices)| Column { results, devices })
            .collect();
        for columns in all_columns.chunks(MAX_COLUMNS) {
            tables.push(Matrix {
                title: title.clone(),
                columns: columns.iter().map(Column::heading).collect(),
                rows: rows(&grid.checks, columns, entries),
            });
        }
    }
    tables
}

/// The grid of each role and that of the racks, by title.
fn grids<'a>(run: &Run, report: &'a Report) -> IndexMap<String, Grid<'a>> {
    let mut grids: IndexMap<String, Grid<'_>> = IndexMap::new();
    for device in &report.devices {
        let findings: Vec<&Finding> = device.findings.iter().collect();
        if !findings.is_empty() {
            let grid = grids.entry(device.role.to_string()).or_default();
            grid.add(run, &device.name, &findings);
        }
    }
    for rack in &report.racks {
        let findings: Vec<&Finding> = report
            .findings
            .iter()
            .filter(|shared| shared.racks.contains(&rack.name))
            .map(|shared| &shared.finding)
            .collect();
        if !findings.is_empty() {
            let grid = grids.entry("rack".to_owned()).or_default();
            grid.add(run, &rack.name, &findings);
        }
    }
    grids
}

impl<'a> Grid<'a> {
    fn add(&mut self, run: &Run, device: &'a Name, findings: &[&'a Finding]) {
        let mut results = CheckResults::new();
        for finding in findings {
            let check = StagedCheck::of(run, finding);
            if finding.status != Status::Skipped {
                self.checks.insert(check);
            }
            let worst = results.entry(check).or_insert(finding.status);
            *worst = finding.status.max(*worst);
        }
        self.devices_by_results
            .entry(results)
            .or_default()
            .push(device);
    }
}

impl<'a> StagedCheck<'a> {
    fn of(run: &Run, finding: &'a Finding) -> Self {
        let stage = finding.stage.as_deref();
        let stage = match stage.and_then(|name| test_of_stage(run, name)) {
            None | Some(Test::Preflight) => None,
            Some(_) => stage,
        };
        Self {
            stage,
            check: finding.check,
        }
    }
}

impl<'a> Column<'a> {
    fn heading(&self) -> ColumnHeading {
        let count = self.devices.len();
        let names = fold(&self.devices);
        let is_long = names.chars().count() > MAX_HEADING_LENGTH;
        ColumnHeading {
            count,
            names,
            is_abbreviated: count > MAX_DEVICES_IN_HEADING && is_long,
        }
    }

    fn status(&self, check: &StagedCheck<'a>) -> Status {
        self.results.get(check).copied().unwrap_or(Status::Skipped)
    }
}

fn rows<'a>(
    checks: &IndexSet<StagedCheck<'a>>,
    columns: &[Column<'a>],
    entries: &[&ProblemEntry],
) -> Vec<MatrixRow<'a>> {
    let mut checks_by_row: IndexMap<RowKey<'_>, Vec<CheckId>> = IndexMap::new();
    for staged in checks {
        let statuses: Vec<Status> = columns.iter().map(|column| column.status(staged)).collect();
        let name = if statuses.iter().any(|status| status.is_problem()) {
            staged.check.as_str()
        } else {
            staged.check.family()
        };
        let key = RowKey {
            stage: staged.stage,
            name,
            statuses,
        };
        checks_by_row.entry(key).or_default().push(staged.check);
    }

    checks_by_row
        .into_iter()
        .map(|(key, checks)| row(key, checks, columns, entries))
        .collect()
}

fn row<'a>(
    key: RowKey<'a>,
    checks: Vec<CheckId>,
    columns: &[Column<'a>],
    entries: &[&ProblemEntry],
) -> MatrixRow<'a> {
    let mut cells = Vec::new();
    let mut devices_with_problems = Vec::new();
    for (column, &status) in columns.iter().zip(&key.statuses) {
        let finding = problem_number(&key, column.devices[0], entries);
        cells.push(MatrixCell { status, finding });
        if status.is_problem() {
            devices_with_problems.extend(&column.devices);
        }
    }

    let label = match checks.as_slice() {
        [only] => only.to_string(),
        several => format!("{}, {} checks", key.name, several.len()),
    };
    MatrixRow {
        stage: key.stage,
        label,
        cells,
        checks,
        statuses: key.statuses,
        names: devices_with_problems,
    }
}

/// The number of the first problem that the device has in this row. A family's row has none.
fn problem_number(row: &RowKey<'_>, device: &Name, entries: &[&ProblemEntry]) -> Option<usize> {
    let entry = entries.iter().find(|entry| {
        let is_same_stage = row.stage.is_none() || row.stage == entry.stage.as_deref();
        entry.check.as_str() == row.name && is_same_stage && entry.names.contains(device)
    })?;
    Some(entry.number)
}
