//! The `command` test: a site's own command on each node, and perhaps a figure in what it prints.

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::acceptance::cohort::{Cohort, deadline};
use crate::acceptance::measurement::{Figure, Measurement, cut_short, no_result, output_summary};
use crate::acceptance::program::Requirement;
use crate::acceptance::record::{StageFindings, StageRecord};
use crate::acceptance::settings::{Validity, check_time};
use crate::acceptance::workload::{TestDefinition, Workload};
use crate::model::check::CheckId;
use crate::model::finding::Finding;
use crate::model::shell::{join, quote};
use crate::model::trial::{Attempt, JobEnd, JobOutput, Trial};
use crate::model::units::{Limit, Number, Seconds, finite};

const RESULT: CheckId = CheckId::acceptance("command.result");

/// A guess, since the command could be anything.
const ESTIMATE: Seconds = Seconds(100.0);
/// The shell's exit statuses for a program that cannot be run, and for one that is not found.
const COULD_NOT_START: [i32; 2] = [126, 127];
const REMEDY: &str = "run it on the node to see why";

pub static TEST: TestDefinition = TestDefinition {
    checks: &[(
        RESULT,
        "The playbook's own command succeeded, and its figure meets its limit",
    )],
    uses_gpus: false,
    ..TestDefinition::new::<Command>("command", RESULT)
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Command {
    /// The shell command to run on each node.
    run: Option<String>,
    /// Where the command prints its figure.
    metric: Option<PrintedFigure>,
    /// How long the command may take.
    timeout: Option<Seconds>,
    #[serde(default)]
    limits: Limits,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PrintedFigure {
    /// A regular expression. The figure is the first group of its last match.
    pattern: String,
    /// Shown after the figure.
    #[serde(default)]
    unit: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Limits {
    /// The figure that `metric` finds.
    value: Option<Limit<Number>>,
}

impl Workload for Command {
    fn validate(&self) -> Validity {
        check_time(self.timeout)?;
        if self.run.is_none() {
            return Err("give the command to `run`");
        }
        match &self.metric {
            Some(metric) if !metric.has_a_group() => {
                Err("`pattern` must be a regular expression, with a group round the figure")
            }
            None if self.limits.value.is_some() => {
                Err("say where the value is printed, with `metric: {pattern: ...}`")
            }
            _ => Ok(()),
        }
    }

    fn requirements(&self) -> Vec<Requirement> {
        Vec::new()
    }

    fn estimate(&self, _: &Cohort<'_>) -> Seconds {
        ESTIMATE
    }

    fn next_trials(&self, cohort: &Cohort<'_>, attempts: &[&Attempt]) -> Vec<Trial> {
        let container = join(&cohort.playbook.container);
        let script = quote(self.run.as_deref().unwrap_or("false"));
        let command = format!("{container} sh -c {script}");
        let deadline = deadline(self.timeout, ESTIMATE);
        cohort.trial_for_each_node(attempts, |node| cohort.job(node, command.trim(), deadline))
    }

    fn judge(&self, cohort: &Cohort<'_>, attempts: &[&Attempt], _: &StageRecord) -> StageFindings {
        cohort.judge_each_node(attempts, |_, attempt| {
            self.measure(attempt.judged_output(), cohort.settings.citation())
        })
    }
}

impl Command {
    fn measure(&self, output: &JobOutput, citation: Option<String>) -> Measurement {
        if let Some(finding) = judge_exit(output) {
            return Measurement::without_figure([finding]);
        }
        let Some(metric) = &self.metric else {
            let finding = Finding::pass("the command succeeded").with_check(RESULT);
            return Measurement::without_figure([finding]);
        };
        let Some(value) = metric.find_in(&output.stdout) else {
            return Measurement::without_figure([no_result(RESULT, "the command", output)]);
        };
        let figure = Figure {
            check: RESULT,
            metric: "value",
            what: "the command's figure",
            remedy: REMEDY,
        };
        let limit = self.limits.value.as_ref();
        let finding = figure
            .judge(Number(value), limit, citation)
            .observed(format!("{value} {}", metric.unit).trim());
        // Nodes can be compared only if more is better, which only a lower limit shows.
        let is_more_better = limit.is_some_and(|limit| limit.allows(Number(f64::MAX)));
        Measurement {
            findings: vec![finding],
            figure: is_more_better.then_some(value),
        }
    }
}

/// The finding for a command that did not exit with status 0.
fn judge_exit(output: &JobOutput) -> Option<Finding> {
    if let Some(finding) = cut_short(RESULT, output) {
        return Some(finding);
    }
    match output.end {
        Some(JobEnd::Exited(0)) => None,
        Some(JobEnd::Exited(status)) if COULD_NOT_START.contains(&status) => {
            Some(no_result(RESULT, "the command", output))
        }
        _ => {
            let finding = Finding::fail("the command failed", REMEDY).with_check(RESULT);
            Some(finding.expected("exit 0").observed(output_summary(output)))
        }
    }
}

impl PrintedFigure {
    fn has_a_group(&self) -> bool {
        // The whole match counts as a group too.
        Regex::new(&self.pattern).is_ok_and(|pattern| pattern.captures_len() > 1)
    }

    fn find_in(&self, stdout: &str) -> Option<f64> {
        let pattern = Regex::new(&self.pattern).ok()?;
        let last_match = pattern.captures_iter(stdout).last()?;
        finite(last_match.get(1)?.as_str())
    }
}
