//! NVIDIA's own diagnostic.

use indexmap::IndexMap;

use super::figure::{Measurement, cut_short, no_result, of};
use super::{Cohort, Method};
use crate::acceptance::test_ids;
use crate::facts::tools::dcgm::{self, Diagnosis, Outcome};
use crate::model::check::CheckId;
use crate::model::finding::{Finding, Status};
use crate::model::range::fold;
use crate::model::text::{count, excerpt};
use crate::model::trial::{JobEnd, JobOutput};
use crate::model::units::Seconds;

pub const CHECK: CheckId = test_ids::DCGM_DIAG;
/// Others, such as EUD, are skipped on healthy machines. Without these, the hardware was not tested.
const ESSENTIAL: &[&str] = &["memory", "gpu memory", "pcie", "diagnostic"];

pub static METHOD: Method = Method {
    check: CHECK,
    tools: |_| vec![&["dcgmi"]],
    next: |cohort, attempts| {
        let arguments = format!("diag -r {} -j", level(cohort));
        cohort.each_node(attempts, |node| {
            cohort.job(
                node,
                &cohort.words(node, "dcgmi", &arguments),
                takes(cohort),
            )
        })
    },
    judge: |cohort, attempts, _| {
        cohort.judge_each(attempts, |node, attempt| {
            measure(attempt.last(), node.gpus.filter(|_| level(cohort) > 1))
        })
    },
    takes,
};

fn level(cohort: &Cohort<'_>) -> u8 {
    cohort.settings.level.unwrap_or(2)
}

fn takes(cohort: &Cohort<'_>) -> Seconds {
    Seconds([30.0, 600.0, 2100.0, 8100.0][usize::from(level(cohort) - 1)])
}

/// Each of `gpus` must have passed a test of its hardware.
pub fn measure(output: &JobOutput, gpus: Option<usize>) -> Measurement {
    let findings = match (cut_short(CHECK, output), dcgm::parse(&output.stdout)) {
        (Some(finding), _) => vec![finding],
        (None, None) => vec![no_result(CHECK, "dcgmi", output)],
        (None, Some(diagnosis)) => {
            let mut findings = problems(&diagnosis, gpus);
            if findings
                .iter()
                .all(|finding| finding.status <= Status::Warn)
                && output.end != Some(JobEnd::Exited(0))
            {
                findings.push(no_result(
                    CHECK,
                    "dcgmi",
                    &JobOutput {
                        stdout: "it reported no failure".into(),
                        ..output.clone()
                    },
                ));
            }
            let passed: indexmap::IndexSet<&String> = diagnosis
                .results
                .iter()
                .filter(|r| r.status == "Pass")
                .map(|r| &r.test)
                .collect();
            if findings.is_empty() {
                findings.push(
                    Finding::pass("every test that ran passed")
                        .observed(count(passed.len(), "test")),
                );
            }
            findings
        }
    };
    Measurement {
        findings: findings
            .into_iter()
            .map(|finding| of(CHECK, finding))
            .collect(),
        figure: None,
    }
}

fn problems(diagnosis: &Diagnosis, gpus: Option<usize>) -> Vec<Finding> {
    let mut alike: IndexMap<(&str, &str), Vec<&Outcome>> = IndexMap::new();
    for result in diagnosis
        .results
        .iter()
        .filter(|result| result.status != "Pass")
    {
        alike
            .entry((&result.test, &result.status))
            .or_default()
            .push(result);
    }
    let judged = alike.into_iter().filter_map(|((test, status), results)| {
        let finding = match status {
            "Fail" => Finding::fail(
                format!("DCGM's {test} test failed"),
                "do what its warning says; if it names the hardware, return the GPU",
            ),
            "Warn" => Finding::warn(format!("DCGM's {test} test warns"), "read its warning"),
            "Skip" | "Not Run" if !ESSENTIAL.contains(&test.to_lowercase().as_str()) => {
                return None;
            }
            _ => Finding::unknown(
                format!("DCGM's {test} test did not run"),
                "turn MIG off, and allow its plugin on this GPU",
            ),
        };
        let parts = fold(
            results
                .iter()
                .flat_map(|result| &result.gpus)
                .map(|gpu| format!("GPU {gpu}")),
        );
        let said = results
            .iter()
            .flat_map(|result| &result.warnings)
            .next()
            .map_or(status.into(), |warning| excerpt(warning));
        Some(Finding {
            subject: Some(parts).filter(|parts| !parts.is_empty()),
            ..finding.observed(said)
        })
    });
    let mut problems: Vec<Finding> = judged.collect();
    let passed = || {
        diagnosis
            .results
            .iter()
            .filter(|result| result.status == "Pass")
    };
    let tested: std::collections::HashSet<&usize> = passed()
        .filter(|result| !result.is_deployment)
        .flat_map(|result| &result.gpus)
        .collect();
    let unknown = |why: &str| {
        Finding::unknown(
            why,
            "read its output, and check that nv-hostengine runs and sees every GPU",
        )
    };
    if let Some(error) = &diagnosis.error {
        problems.push(unknown("DCGM did not run to its end").observed(excerpt(error)));
    } else if problems
        .iter()
        .all(|problem| problem.status == Status::Warn)
    {
        if passed().next().is_none() {
            problems.push(unknown("no DCGM test passed"));
        } else if let Some(gpus) = gpus.filter(|gpus| tested.len() < *gpus) {
            problems.push(
                unknown("DCGM did not test every GPU")
                    .expected(gpus)
                    .observed(tested.len()),
            );
        }
    }
    problems
}
