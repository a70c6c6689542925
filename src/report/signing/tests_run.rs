//! The table of an acceptance's tests: each stage's limits and worst figures, and what it left out.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::limits::{LimitResult, WorstFigures};
use crate::config::playbook::Test;
use crate::model::finding::{Finding, Report, StageReport, Status};
use crate::model::name::{Name, Role};
use crate::model::range::fold;
use crate::model::text::list;

/// What one stage showed. Its JSON is a contract.
#[derive(Serialize)]
pub struct TestResult<'a> {
    pub stage: &'a str,
    /// None for the look at the nodes that comes before the first stage.
    pub test: Option<&'a str>,
    pub status: Status,
    pub limits: Vec<LimitResult<'a>>,
    /// The nodes that the stage does not apply to.
    pub skipped_on: Vec<&'a Name>,
    /// The devices and racks on which it was not run, or could not be judged. That may be waived.
    pub no_result_on: Vec<&'a Name>,
    /// How many devices it applied to.
    pub devices: usize,
}

/// What has been seen of one stage's findings.
#[derive(Default)]
struct StageTotals<'a> {
    figures: WorstFigures<'a>,
    /// The nodes that have any finding.
    nodes: IndexSet<&'a Name>,
    /// The devices that have a finding which was not skipped.
    tested: IndexSet<&'a Name>,
    without_result: IndexSet<&'a Name>,
}

/// The result of each of the report's stages. Only an acceptance run has any.
pub fn tests_run(report: &Report) -> Vec<TestResult<'_>> {
    let mut totals: IndexMap<&str, StageTotals<'_>> = IndexMap::new();
    for device in &report.devices {
        for finding in &device.findings {
            let Some(stage) = &finding.stage else {
                continue;
            };
            let totals = totals.entry(stage).or_default();
            totals.figures.add(device.name.as_str(), finding);
            if device.role == Role::Compute {
                totals.nodes.insert(&device.name);
            }
            if finding.status != Status::Skipped {
                totals.tested.insert(&device.name);
            }
            if has_no_result(finding) {
                totals.without_result.insert(&device.name);
            }
        }
    }
    for shared in &report.findings {
        let Some(stage) = &shared.finding.stage else {
            continue;
        };
        let totals = totals.entry(stage).or_default();
        totals.figures.add(&fold(&shared.racks), &shared.finding);
        if has_no_result(&shared.finding) {
            totals.without_result.extend(&shared.racks);
        }
    }

    let mut results = Vec::new();
    for stage in &report.stages {
        let totals = totals.swap_remove(stage.name.as_str()).unwrap_or_default();
        results.push(TestResult::new(stage, totals));
    }
    results
}

fn has_no_result(finding: &Finding) -> bool {
    // A failure shows as unknown while it is folded under another, but it does have a reading.
    let has_reading = finding.check.is_preflight() && finding.observed.is_some();
    let was_unknown = finding.as_judged().status == Status::Unknown && !has_reading;
    finding.status == Status::Unknown || was_unknown
}

impl<'a> TestResult<'a> {
    fn new(stage: &'a StageReport, totals: StageTotals<'a>) -> Self {
        let mut limits = totals.figures.into_results();
        // A preflight is judged by the baseline, and has no limits of its own.
        if stage.test.as_deref() == Some(Test::Preflight.name()) {
            limits.clear();
        }
        Self {
            stage: &stage.name,
            test: stage.test.as_deref(),
            status: stage.status,
            limits,
            skipped_on: totals.nodes.difference(&totals.tested).copied().collect(),
            no_result_on: totals.without_result.into_iter().collect(),
            devices: totals.tested.len(),
        }
    }

    /// Whether a table should give it a row. A stage that was skipped is among the gaps, and the
    /// first look is no test.
    pub fn needs_a_row(&self) -> bool {
        match self.test {
            Some(_) => self.status != Status::Skipped,
            None => self.status.is_problem(),
        }
    }
}

/// A sentence for each set of devices that some tests left out, with those tests.
pub fn gaps_in_words(tests: &[TestResult<'_>]) -> Vec<String> {
    let mut stages_by_gap: IndexMap<String, Vec<&str>> = IndexMap::new();
    for test in tests.iter().filter(|test| test.test.is_some()) {
        let mut add = |gap: String| stages_by_gap.entry(gap).or_default().push(test.stage);
        if test.status == Status::Skipped {
            add("Skipped".into());
        } else if !test.skipped_on.is_empty() {
            add(format!("Skipped on {}", fold(&test.skipped_on)));
        }
        if !test.no_result_on.is_empty() {
            let places = fold(&test.no_result_on);
            add(format!("Not run, or not judged, on {places}"));
        }
    }
    let gaps = stages_by_gap.into_iter();
    gaps.map(|(gap, stages)| format!("{gap}: {}.", list(stages)))
        .collect()
}
