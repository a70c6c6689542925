//! A report's JSON, with what its signing page says.

use serde::Serialize;

use super::headline::Headline;
use super::soak::SoakLength;
use super::tests_run::{TestResult, tests_run};
use crate::model::checklist::ChecklistEntry;
use crate::model::finding::{PlaybookUsed, Report, RunInRecord};
use crate::model::order::Order;

/// A report as commands print it and records hold it. Its JSON is a contract.
#[derive(Serialize)]
pub struct ReportJson<'a> {
    #[serde(flatten)]
    report: &'a Report,
    /// The verdict in words, with what was passed.
    headline: String,
    /// Whether the devices passed a full acceptance, and not only a preflight or a smoke run.
    accepted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    acceptance: Option<AcceptanceJson<'a>>,
    /// What people have attested, and what they have not. None of it was measured.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    checklist: &'a [ChecklistEntry],
    /// The runs of a record that has several.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    runs: &'a [RunInRecord],
}

/// What only an acceptance run has.
#[derive(Serialize)]
struct AcceptanceJson<'a> {
    order: &'a Order,
    playbooks: &'a [PlaybookUsed],
    soak: SoakLength<'a>,
    tests: Vec<TestResult<'a>>,
}

impl<'a> ReportJson<'a> {
    /// Works out the headline and the table of tests from the report's findings.
    pub fn of(report: &'a Report) -> Self {
        let headline = Headline::of(report);
        let paperwork = &report.paperwork;
        let acceptance = (!paperwork.playbooks.is_empty()).then(|| AcceptanceJson {
            order: &paperwork.order,
            playbooks: &paperwork.playbooks,
            soak: SoakLength::of(report),
            tests: tests_run(report),
        });
        Self {
            report,
            headline: headline.to_string(),
            accepted: headline.is_accepted,
            acceptance,
            checklist: &paperwork.checklist,
            runs: &paperwork.runs,
        }
    }
}
