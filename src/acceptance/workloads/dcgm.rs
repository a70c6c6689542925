//! The `dcgm` test: NVIDIA's own diagnostic, `dcgmi diag`, on each node.

use std::collections::HashSet;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::acceptance::cohort::{Cohort, deadline};
use crate::acceptance::measurement::{Measurement, cut_short, no_result, no_result_because};
use crate::acceptance::program::{Program, Requirement};
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::sent_file::SentFile;
use crate::acceptance::settings::{Validity, check_time};
use crate::acceptance::workload::{Recogniser, TestDefinition, Workload};
use crate::facts::tools::dcgm::{self, DcgmResult, Diagnosis};
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::range::fold;
use crate::model::text::{count, excerpt};
use crate::model::trial::{Attempt, JobEnd, JobOutput, Trial};
use crate::model::units::Seconds;

const DIAG: CheckId = CheckId::acceptance("dcgm.diag");
const DCGMI: Program = Program::new(
    "dcgmi",
    "install datacenter-gpu-manager, and start nvidia-dcgm",
);

const DEFAULT_LEVEL: u8 = 2;
/// How many seconds each level takes, from level 1.
const SECONDS_BY_LEVEL: [f64; 4] = [30.0, 600.0, 2100.0, 8100.0];
/// If one of these is skipped, the hardware was not tested. Other tests, such as EUD, are skipped
/// on healthy machines.
const ESSENTIAL_TESTS: &[&str] = &["memory", "gpu memory", "pcie", "diagnostic"];
/// DCGM's status for a test that passed.
const PASSED: &str = "Pass";

pub static TEST: TestDefinition = TestDefinition {
    checks: &[(DIAG, "Every DCGM test that ran passed, on every GPU")],
    programs: &[DCGMI],
    recogniser: Some(Recogniser {
        output: "`dcgmi diag -j`",
        judge: inspect,
    }),
    ..TestDefinition::new::<Dcgm>("dcgm", DIAG)
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Dcgm {
    /// How thorough the diagnostic is, from 1 to 4. The default is 2.
    level: Option<u8>,
    /// Added to dcgmi's own arguments.
    arguments: Option<Vec<String>>,
    /// How long the diagnostic may take.
    timeout: Option<Seconds>,
}

impl Dcgm {
    fn level(&self) -> u8 {
        self.level.unwrap_or(DEFAULT_LEVEL)
    }
}

impl Workload for Dcgm {
    fn validate(&self) -> Validity {
        check_time(self.timeout)?;
        if !(1..=4).contains(&self.level()) {
            return Err("give a `level` from 1 to 4");
        }
        Ok(())
    }

    fn requirements(&self) -> Vec<Requirement> {
        vec![&[DCGMI]]
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        Seconds(SECONDS_BY_LEVEL[usize::from(self.level() - 1)])
    }

    fn next_trials(&self, cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Vec<Trial> {
        let arguments = format!("diag -r {} -j", self.level());
        let deadline = deadline(self.timeout, self.estimate(cohort));
        cohort.trial_for_each_node(attempts, |node| {
            let command = cohort.command_line(node, &DCGMI, &arguments, self.arguments.as_deref());
            cohort.job(node, &command, deadline)
        })
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        cohort.judge_each_node(attempts, |node, attempt| {
            // Level 1 checks only the software, so it cannot be held to test every GPU.
            let gpus = if self.level() > 1 { node.gpus } else { None };
            measure(attempt.judged_output(), gpus)
        })
    }
}

/// Recognises the output of `dcgmi diag -j`, and that of `dcgmi health`.
fn inspect(file: &SentFile<'_>) -> Option<Measurement> {
    let text = file.text();
    if text.contains("Diagnostic\"") && text.contains("\"DCGM ") {
        return Some(measure(&file.output, file.expected_gpus()));
    }
    let health = dcgm::health(text)?;
    let finding = if health == "Healthy" {
        Finding::pass("DCGM's health watch reports nothing")
    } else {
        Finding::fail(
            "DCGM's health watch reports trouble",
            "read the file for what it names",
        )
    };
    Some(Measurement::without_figure([finding
        .observed(health)
        .with_check(DIAG)]))
}

/// Judges one run of dcgmi, in which each of `gpus` must have passed a test of its hardware.
fn measure(output: &JobOutput, gpus: Option<usize>) -> Measurement {
    if let Some(finding) = cut_short(DIAG, output) {
        return Measurement::without_figure([finding]);
    }
    let Some(diagnosis) = dcgm::parse(&output.stdout) else {
        return Measurement::without_figure([no_result(DIAG, "dcgmi", output)]);
    };
    let mut findings = judge_results(&diagnosis);
    if let Some(error) = &diagnosis.error {
        findings.push(incomplete("DCGM did not run to its end").observed(excerpt(error)));
    }
    if has_only_warnings(&findings)
        && let Some(finding) = judge_coverage(&diagnosis, gpus)
    {
        findings.push(finding);
    }
    if has_only_warnings(&findings) && output.end != Some(JobEnd::Exited(0)) {
        findings.push(no_result_because(
            DIAG,
            "dcgmi",
            output,
            "it reported no failure",
        ));
    }
    if findings.is_empty() {
        let tests: HashSet<&String> = passes(&diagnosis).map(|result| &result.test).collect();
        findings
            .push(Finding::pass("every test that ran passed").observed(count(tests.len(), "test")));
    }
    Measurement::without_figure(findings.into_iter().map(|finding| finding.with_check(DIAG)))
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
        .filter(|result| result.status == PASSED)
}

/// One finding for each test and status other than a pass, which names all its GPUs.
fn judge_results(diagnosis: &Diagnosis) -> Vec<Finding> {
    let mut by_test_and_status: IndexMap<(&str, &str), Vec<&DcgmResult>> = IndexMap::new();
    for result in diagnosis
        .results
        .iter()
        .filter(|result| result.status != PASSED)
    {
        by_test_and_status
            .entry((&result.test, &result.status))
            .or_default()
            .push(result);
    }
    let mut findings = Vec::new();
    for ((test, status), results) in by_test_and_status {
        let Some(mut finding) = judge_status(test, status) else {
            continue;
        };
        let gpus = results.iter().flat_map(|result| &result.gpus);
        let gpus = fold(gpus.map(|gpu| format!("GPU {gpu}")));
        if !gpus.is_empty() {
            finding.subject = Some(gpus);
        }
        let first_warning = results.iter().find_map(|result| result.warnings.first());
        findings.push(match first_warning {
            Some(warning) => finding.observed(excerpt(warning)),
            None => finding.observed(status),
        });
    }
    findings
}

/// The finding for a test that did not pass, or None for one that may be skipped.
fn judge_status(test: &str, status: &str) -> Option<Finding> {
    let is_essential = ESSENTIAL_TESTS.contains(&test.to_lowercase().as_str());
    match status {
        "Fail" => Some(Finding::fail(
            format!("DCGM's {test} test failed"),
            "do what its warning says; if it names the hardware, return the GPU",
        )),
        "Warn" => Some(Finding::warn(
            format!("DCGM's {test} test warns"),
            "read its warning",
        )),
        "Skip" | "Not Run" if !is_essential => None,
        _ => Some(Finding::unknown(
            format!("DCGM's {test} test did not run"),
            "turn MIG off, and allow its plugin on this GPU",
        )),
    }
}

/// The finding for a diagnostic that passed no test, or tested the hardware of too few GPUs.
fn judge_coverage(diagnosis: &Diagnosis, gpus: Option<usize>) -> Option<Finding> {
    if passes(diagnosis).next().is_none() {
        return Some(incomplete("no DCGM test passed"));
    }
    let expected = gpus?;
    let hardware_passes = passes(diagnosis).filter(|result| !result.is_deployment);
    let tested: HashSet<&usize> = hardware_passes.flat_map(|result| &result.gpus).collect();
    if tested.len() >= expected {
        return None;
    }
    Some(
        incomplete("DCGM did not test every GPU")
            .expected(expected)
            .observed(tested.len()),
    )
}

fn incomplete(message: &str) -> Finding {
    Finding::unknown(
        message,
        "read its output, and check that nv-hostengine runs and sees every GPU",
    )
}
