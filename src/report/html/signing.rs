//! The values of the signing page, which `templates/summary.html` and its parts lay out.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde::Serialize;

use super::tables::device_status;
use crate::model::finding::{RackReport, Reference, Report, Status};
use crate::model::name::Name;
use crate::model::order::Order;
use crate::model::range::fold;
use crate::model::text::count;
use crate::report::checklist::{self, ChecklistRow};
use crate::report::signing::{
    Headline, LimitResult, SoakLength, TestResult, gaps_in_words, playbook_in_words, run_in_words,
    signature_in_words, tests_run,
};

/// A table of tests with more rows than this is set in two columns.
const MOST_ROWS_IN_ONE_COLUMN: usize = 8;

/// What the signing page shows besides the report's `Summary`.
#[derive(Serialize)]
pub struct SigningPage<'a> {
    verdict: String,
    scope: Option<String>,
    /// Whether the verdict is a pass of less than a full acceptance.
    is_lesser_pass: bool,
    order: &'a Order,
    playbooks: Vec<String>,
    soak: String,
    runs: Vec<String>,
    /// The table of tests, in one or two columns.
    columns: Vec<Vec<StageRows<'a>>>,
    footnotes: IndexSet<&'static str>,
    /// The tests that were skipped, or have no result.
    gaps: Vec<String>,
    checklist_heading: &'static str,
    checklist: Vec<ChecklistRow<'a>>,
    racks: Vec<RackSerials<'a>>,
    signatures: Vec<String>,
}

/// The rows of one stage.
#[derive(Serialize)]
struct StageRows<'a> {
    name: &'a str,
    status: Status,
    /// How many devices it tested, for a stage that has no figure.
    devices: String,
    rows: Vec<FigureRow>,
}

/// One figure: its limits, and its worst value against each.
#[derive(Serialize)]
struct FigureRow {
    figure: &'static str,
    limit: String,
    is_provisional: bool,
    worst: String,
    /// The worst share, and the relative limit with its footnote's sign.
    share: Option<String>,
    share_limit: Option<String>,
    place: String,
    status: Status,
}

/// The devices of one rack that the report covers.
#[derive(Serialize)]
struct RackSerials<'a> {
    #[serde(flatten)]
    rack: &'a RackReport,
    status: Status,
    devices: Vec<DeviceSerial<'a>>,
}

#[derive(Serialize)]
struct DeviceSerial<'a> {
    name: &'a Name,
    serial: &'a str,
    status: Status,
}

impl<'a> SigningPage<'a> {
    /// The values for any report. One that is no acceptance has no playbook and no tests.
    pub fn of(report: &'a Report) -> Self {
        let paperwork = &report.paperwork;
        let headline = Headline::of(report);
        let tests = tests_run(report);
        let all_racks =
            (report.racks.len() > 1).then(|| fold(report.racks.iter().map(|it| &it.name)));
        let listed = tests.iter().filter(|test| test.needs_a_row());
        let stages: Vec<StageRows<'_>> =
            listed.map(|test| StageRows::of(test, &all_racks)).collect();
        let limits = tests.iter().flat_map(|test| &test.limits);
        let signatures = paperwork.signatures.iter();
        Self {
            verdict: headline.verdict,
            scope: headline.scope,
            is_lesser_pass: headline.is_lesser_pass,
            order: &paperwork.order,
            playbooks: paperwork.playbooks.iter().map(playbook_in_words).collect(),
            soak: SoakLength::of(report).in_full(),
            runs: paperwork.runs.iter().map(run_in_words).collect(),
            columns: into_columns(stages),
            footnotes: limits.filter_map(footnote).collect(),
            gaps: gaps_in_words(&tests),
            checklist_heading: checklist::HEADING,
            checklist: checklist::rows(&paperwork.checklist),
            racks: serials_by_rack(report),
            signatures: signatures.map(signature_in_words).collect(),
        }
    }
}

impl<'a> StageRows<'a> {
    /// `all_racks` is the report's racks as a folded list, if it has several.
    fn of(test: &TestResult<'a>, all_racks: &Option<String>) -> Self {
        let mut rows: Vec<FigureRow> = Vec::new();
        let mut previous: Option<&LimitResult<'_>> = None;
        for result in &test.limits {
            // A figure that is the worst against both of its limits takes one row.
            match (rows.last_mut(), previous) {
                (Some(row), Some(absolute)) if is_same_figure(absolute, result) => {
                    row.add_share(result);
                }
                _ => rows.push(FigureRow::of(result, all_racks)),
            }
            previous = Some(result);
        }
        Self {
            name: test.stage,
            status: test.status,
            devices: count(test.devices, "device"),
            rows,
        }
    }

    fn height(&self) -> usize {
        self.rows.len().max(1)
    }
}

fn is_same_figure(absolute: &LimitResult<'_>, relative: &LimitResult<'_>) -> bool {
    absolute.relative_to.is_none()
        && relative.relative_to.is_some()
        && (absolute.check, absolute.figure) == (relative.check, relative.figure)
        && (&absolute.at, absolute.part) == (&relative.at, relative.part)
        && absolute.worst == relative.worst
}

impl FigureRow {
    fn of(result: &LimitResult<'_>, all_racks: &Option<String>) -> Self {
        // The first words of a part name it, and the rest describe its cable.
        let part = result.part.and_then(|part| part.split(',').next());
        let place = match (all_racks.as_ref() == Some(&result.at), part) {
            (true, Some(part)) => part.to_owned(),
            (true, None) => "all racks".to_owned(),
            (false, Some(part)) => format!("{} {part}", result.at),
            (false, None) => result.at.clone(),
        };
        let mut row = Self {
            figure: result.figure,
            limit: String::new(),
            is_provisional: false,
            worst: result.figure_in_words(),
            share: None,
            share_limit: None,
            place,
            status: result.status,
        };
        if result.relative_to.is_some() {
            row.add_share(result);
        } else {
            row.limit = with_signs(&result.limit_in_words());
            row.is_provisional = result.provisional;
        }
        row
    }

    fn add_share(&mut self, result: &LimitResult<'_>) {
        self.share = result.share_in_words();
        let sign = match result.relative_to {
            Some(Reference::Pairs) => '‡',
            Some(Reference::Median) | None => '†',
        };
        let limit = result.limit.as_deref();
        self.share_limit = limit.map(|limit| format!("{}{sign}", with_signs(limit)));
        self.status = self.status.max(result.status);
    }
}

fn footnote(result: &LimitResult<'_>) -> Option<&'static str> {
    match result.relative_to {
        Some(Reference::Median) => Some("† Of the median of like parts, which is provisional."),
        Some(Reference::Pairs) => Some("‡ Of the median of the pairs, which is provisional."),
        None => result.provisional.then_some("* A provisional limit."),
    }
}

fn with_signs(limit: &str) -> String {
    limit.replace(">=", "≥").replace("<=", "≤")
}

/// Divides the stages between two columns of about the same height, unless they are few.
fn into_columns(mut stages: Vec<StageRows<'_>>) -> Vec<Vec<StageRows<'_>>> {
    let height: usize = stages.iter().map(StageRows::height).sum();
    let mut filled = 0;
    let first_of_second = stages.iter().position(|stage| {
        let is_past_middle = 2 * filled + stage.height() > height;
        filled += stage.height();
        is_past_middle
    });
    match first_of_second {
        _ if stages.is_empty() => Vec::new(),
        Some(index) if height > MOST_ROWS_IN_ONE_COLUMN && index > 0 => {
            let second = stages.split_off(index);
            vec![stages, second]
        }
        _ => vec![stages],
    }
}

fn serials_by_rack(report: &Report) -> Vec<RackSerials<'_>> {
    let mut devices: HashMap<&Name, Vec<DeviceSerial<'_>>> = HashMap::new();
    for device in &report.devices {
        let rack = report.rack_for_listing(device);
        devices.entry(rack).or_default().push(DeviceSerial {
            name: &device.name,
            serial: device.serial.as_deref().unwrap_or("no serial read"),
            status: device_status(device),
        });
    }
    let racks = report.racks.iter().map(|rack| RackSerials {
        rack,
        status: rack.verdict.into(),
        devices: devices.remove(&rack.name).unwrap_or_default(),
    });
    racks.collect()
}
