//! Judges what dcgmi printed: every report, and in each one what failed and what did not run.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use crate::acceptance::measurement::{
    Measurement, cut_short, no_result, no_result_because, with_cause_line, without_colours,
};
use crate::acceptance::workloads::several::{join_runs, quote_lines};
use crate::facts::tools::dcgm::{self, DcgmResult, Diagnosis, Health};
use crate::model::check::CheckId;
use crate::model::edition::Edition;
use crate::model::finding::{Finding, Status};
use crate::model::location::Part;
use crate::model::range::fold;
use crate::model::text::{count, excerpt, list};
use crate::model::trial::{JobEnd, JobOutput};

pub const DIAG: CheckId = CheckId::acceptance("dcgm.diag");

/// The tests of hardware that every level from 2 on has.
const LEVEL_TWO_TESTS: &[&str] = &["memory", "pcie"];
/// If one of these is skipped, the hardware was not tested.
const ESSENTIAL_TESTS: &[&str] = &["memory", "pcie", "diagnostic"];
/// If one of these is skipped, the hardware was not put under the stress that the level is for.
const STRESS_TESTS: &[&str] = &["targeted_stress", "targeted_power", "memtest"];
/// These are skipped on healthy machines, since they need another package or suit only some GPUs.
const OPTIONAL_TESTS: &[&str] = &[
    "context_create",
    "cpu_eud",
    "cpu_eud_test",
    "eud",
    "eud_test",
    "memory_bandwidth",
    "nccl_tests",
    "nvbandwidth",
    "pulse_test",
    "sm_stress",
];

/// What a report should show.
pub struct ExpectedDiagnosis {
    /// How many GPUs must each have passed the tests of their hardware.
    pub gpus: Option<usize>,
    /// Whether it must have the tests of level 2.
    pub has_level_two: bool,
    pub edition: Edition,
}

/// Judges every report in one output of `dcgmi diag`.
pub fn measure(output: &JobOutput, expected: &ExpectedDiagnosis) -> Measurement {
    if let Some(finding) = cut_short(DIAG, output) {
        return Measurement::without_figure([finding]);
    }
    let edition = expected.edition;
    let output = &*without_colours(output, edition);
    let mut runs = Vec::new();
    let reports = dcgm::parse(&output.stdout);
    for diagnosis in reports.iter().flatten() {
        let findings = judge_diagnosis(diagnosis, output, expected).into_iter();
        let labelled = findings.map(|finding| finding.with_check(DIAG));
        runs.push(Measurement::without_figure(labelled));
    }
    if runs.is_empty() {
        let finding = with_cause_line(no_result(DIAG, "dcgmi", output), output, edition);
        return Measurement::without_figure([finding]);
    }
    if reports.iter().any(Option::is_none) {
        let finding = incomplete("one of DCGM's reports is cut short, or is not valid JSON");
        runs.push(Measurement::without_figure([finding.with_check(DIAG)]));
    }
    let measurement = join_runs(runs);
    match dcgm::first_error(&output.stdout) {
        Some(error) if measurement.passes() && !edition.is_first() => {
            let finding = incomplete("dcgmi reported an error").observed(error);
            let mut findings = measurement.findings;
            findings.retain(|finding| finding.status.is_problem());
            findings.push(finding.with_check(DIAG));
            Measurement::without_figure(findings)
        }
        _ => measurement,
    }
}

/// Judges one report of `dcgmi health`.
pub fn judge_health(health: &Health) -> Measurement {
    let finding = match health.overall.as_deref() {
        None => incomplete("DCGM's report on health is cut short, or is not valid JSON"),
        Some("Healthy") => Finding::pass("DCGM's health watch reports nothing").observed("Healthy"),
        Some(overall) => {
            let mut texts = IndexSet::from([overall]);
            texts.extend(health.details.iter().map(String::as_str));
            Finding::fail(
                "DCGM's health watch reports trouble",
                "read the file for what it names",
            )
            .observed(excerpt(&list(texts)))
        }
    };
    Measurement::without_figure([finding.with_check(DIAG)])
}

fn judge_diagnosis(
    diagnosis: &Diagnosis,
    output: &JobOutput,
    expected: &ExpectedDiagnosis,
) -> Vec<Finding> {
    let mut findings = judge_results(diagnosis, expected.edition);
    if let Some(error) = &diagnosis.error {
        findings.push(incomplete("DCGM's report is not complete").observed(excerpt(error)));
    }
    // A baseline may except what names its GPUs, so the others must still have been tested.
    let is_of_some_gpus = |it: &Finding| it.status <= Status::Warn || it.subject.is_some();
    let may_be_excepted = !expected.edition.is_first() && findings.iter().all(is_of_some_gpus);
    if has_only_warnings(&findings) || may_be_excepted {
        findings.extend(judge_coverage(diagnosis, expected));
    }
    if has_only_warnings(&findings) && output.end != Some(JobEnd::Exited(0)) {
        let finding = no_result_because(DIAG, "dcgmi", output, "it reported no failure");
        findings.push(finding);
    }
    if findings.is_empty() {
        findings.push(all_passed(diagnosis));
    }
    findings
}

/// The pass of a whole report, which says what it does not cover.
fn all_passed(diagnosis: &Diagnosis) -> Finding {
    let mut message = String::from("every test that ran passed");
    let skipped = diagnosis
        .results
        .iter()
        .filter(|result| result.was_skipped());
    let skipped: IndexSet<String> = skipped.map(|result| excerpt(&result.test)).collect();
    if !skipped.is_empty() {
        message += &format!("; DCGM skipped {}", list(skipped));
    }
    if passes(diagnosis).all(|result| result.is_deployment) {
        message += "; only the software was tested";
    }
    let tests: HashSet<&String> = passes(diagnosis).map(|result| &result.test).collect();
    Finding::pass(message).observed(count(tests.len(), "test"))
}

fn has_only_warnings(findings: &[Finding]) -> bool {
    findings
        .iter()
        .all(|finding| finding.status <= Status::Warn)
}

fn passes(diagnosis: &Diagnosis) -> impl Iterator<Item = &DcgmResult> {
    diagnosis
        .results
        .iter()
        .filter(|result| result.has_passed())
}

/// One finding for each test and status other than a clean pass, which names all its GPUs.
fn judge_results(diagnosis: &Diagnosis, edition: Edition) -> Vec<Finding> {
    // Runs of the first edition were signed with only a failure's first warning.
    let shows_every_warning = !edition.is_first();
    let remarks = diagnosis.remarks.iter().filter(|_| shows_every_warning);
    let mut by_test_and_status: IndexMap<(&str, &str), Vec<&DcgmResult>> = IndexMap::new();
    for result in diagnosis.results.iter().chain(remarks) {
        if !result.has_passed() || (shows_every_warning && !result.warnings.is_empty()) {
            let group = by_test_and_status.entry((&result.test, &result.status));
            group.or_default().push(result);
        }
    }
    let passed_tests: HashSet<&str> = passes(diagnosis).map(|result| &*result.test).collect();
    let mut findings = Vec::new();
    for ((test, status), results) in by_test_and_status {
        let has_passed_elsewhere = passed_tests.contains(test);
        let Some(mut finding) = judge_status(results[0], has_passed_elsewhere, edition) else {
            continue;
        };
        let numbers = || results.iter().flat_map(|result| &result.gpus);
        finding = finding.at_each(numbers().copied().map(Part::Gpu));
        let gpus = fold(numbers().map(|gpu| format!("GPU {gpu}")));
        if !gpus.is_empty() {
            finding.subject = Some(gpus);
        }
        let warnings = results.iter().flat_map(|result| &result.warnings);
        let warnings: Vec<String> = warnings.map(|warning| excerpt(warning)).collect();
        findings.push(match warnings.first() {
            None => finding.observed(status),
            Some(_) if shows_every_warning => finding.observed(quote_lines(&warnings)),
            Some(first) => finding.observed(first),
        });
    }
    findings
}

/// The finding for a result that is no clean pass, or None for a test that may be skipped.
fn judge_status(
    result: &DcgmResult,
    has_passed_elsewhere: bool,
    edition: Edition,
) -> Option<Finding> {
    let test = &result.test;
    let did_not_run = format!("DCGM's {test} test did not run");
    let remedy = "turn MIG off, and allow its plugin on this GPU";
    let is_among = |tests: &[&str]| tests.contains(&result.test_id().as_str());
    Some(match result.status.as_str() {
        "Fail" => Finding::fail(
            format!("DCGM's {test} test failed"),
            "do what its warning says; if it names the hardware, return the GPU",
        ),
        "Warn" => Finding::warn(format!("DCGM's {test} test warns"), "read its warning"),
        "Pass" => Finding::warn(
            format!("DCGM's {test} test passed, with a warning"),
            "read its warning, since a part of the test may not have run",
        ),
        _ if !result.was_skipped() || is_among(ESSENTIAL_TESTS) => {
            Finding::unknown(did_not_run, remedy)
        }
        _ if edition.is_first() => return None,
        _ if is_among(STRESS_TESTS) => Finding::unknown(did_not_run, remedy),
        _ if is_among(OPTIONAL_TESTS) && !has_passed_elsewhere => return None,
        _ => Finding::warn(did_not_run, "see in DCGM's log why it was skipped"),
    })
}

/// The finding for a diagnostic that passed no test, or left out a test or a GPU.
fn judge_coverage(diagnosis: &Diagnosis, expected: &ExpectedDiagnosis) -> Option<Finding> {
    let has_run = |result: &&DcgmResult| result.has_passed() || result.status == "Fail";
    let results_of_runs = || diagnosis.results.iter().filter(has_run);
    if results_of_runs().next().is_none() {
        return Some(incomplete("no DCGM test passed"));
    }
    let tested = gpus_in(results_of_runs().filter(|result| !result.is_deployment));
    if let Some(gpus) = expected.gpus
        && tested < gpus
    {
        let finding = incomplete("DCGM's report does not show that every GPU was tested");
        return Some(finding.expected(gpus).observed(tested));
    }
    if expected.edition.is_first() {
        return None;
    }
    // Any GPU that one test names must have had each essential test too.
    let gpus = gpus_in(passes(diagnosis)).max(expected.gpus.unwrap_or(0));
    for test in ESSENTIAL_TESTS {
        let mut results: Vec<&DcgmResult> = diagnosis.results.iter().collect();
        results.retain(|result| result.test_id() == *test);
        if results.is_empty() && expected.has_level_two && LEVEL_TWO_TESTS.contains(test) {
            return Some(incomplete(&format!("DCGM's report has no {test} test")));
        }
        // A result that names no GPU is for all of them.
        let tested = gpus_in(results.into_iter());
        if (1..gpus).contains(&tested) {
            let finding = incomplete(&format!("DCGM's {test} test did not run on every GPU"));
            return Some(finding.expected(gpus).observed(tested));
        }
    }
    None
}

/// How many distinct GPUs some results name.
fn gpus_in<'a>(results: impl Iterator<Item = &'a DcgmResult>) -> usize {
    let gpus: HashSet<&usize> = results.flat_map(|result| &result.gpus).collect();
    gpus.len()
}

fn incomplete(message: &str) -> Finding {
    Finding::unknown(
        message,
        "read its output, and check that nv-hostengine runs and sees every GPU",
    )
}
