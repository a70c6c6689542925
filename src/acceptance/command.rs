//! A playbook's own test: a command, and perhaps a figure in what it prints.

use regex::Regex;

use super::figure::{Figure, Measurement, cut_short, no_result, of};
use super::{Cohort, Method};
use crate::acceptance::test_ids;
use crate::config::stage::Settings;
use crate::model::check::CheckId;
use crate::model::finding::Finding;
use crate::model::shell::{join, quote};
use crate::model::trial::{JobEnd, JobOutput};
use crate::model::units::{Number, Seconds, finite};

const CHECK: CheckId = test_ids::COMMAND_RESULT;
const TAKES: Seconds = Seconds(100.0);

pub static METHOD: Method = Method {
    check: CHECK,
    tools: |_| Vec::new(),
    next: |cohort, attempts| {
        cohort.each_node(attempts, |node| cohort.job(node, &command(cohort), TAKES))
    },
    judge: |cohort, attempts, _| {
        cohort.judge_each(attempts, |_, attempt| {
            measure(attempt.last(), &cohort.settings)
        })
    },
    takes: |_| TAKES,
};

fn command(cohort: &Cohort<'_>) -> String {
    format!(
        "{} sh -c {}",
        join(&cohort.playbook.container),
        quote(cohort.settings.run.as_deref().unwrap_or("false"))
    )
    .trim()
    .into()
}

fn measure(output: &JobOutput, settings: &Settings) -> Measurement {
    if let Some(finding) = cut_short(CHECK, output) {
        return Measurement::nothing(finding);
    }
    let unjudged = no_result(CHECK, "the command", output);
    let metric = match (&output.end, &settings.metric) {
        (Some(JobEnd::Exited(126 | 127)), _) => return Measurement::nothing(unjudged),
        (Some(JobEnd::Exited(0)), Some(metric)) => metric,
        (Some(JobEnd::Exited(0)), None) => {
            return Measurement::nothing(of(CHECK, Finding::pass("the command succeeded")));
        }
        _ => {
            let failed = Finding::fail("the command failed", "run it on the node to see why")
                .expected("exit 0");
            return Measurement::nothing(Finding {
                check: CHECK,
                observed: unjudged.observed,
                ..failed
            });
        }
    };
    let found = Regex::new(&metric.pattern).ok().and_then(|pattern| {
        finite(
            pattern
                .captures_iter(&output.stdout)
                .last()?
                .get(1)?
                .as_str(),
        )
    });
    let Some(value) = found else {
        return Measurement::nothing(unjudged);
    };
    let figure = Figure {
        check: CHECK,
        metric: "value",
        what: "the command's figure",
        remedy: "run it on the node to see why",
    };
    let finding = figure.against(Number(value), settings.limits.value.as_ref(), settings);
    // Only a floor says that more is better, which comparing nodes needs.
    let has_floor = settings
        .limits
        .value
        .as_ref()
        .is_some_and(|limit| limit.allows(Number(f64::MAX)));
    Measurement {
        findings: vec![finding.observed(format!("{value} {}", metric.unit).trim())],
        figure: has_floor.then_some(value),
    }
}
