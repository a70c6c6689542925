//! Turns what a job printed, and how it ended, into findings. Every workload uses this.

use std::borrow::Cow;

use crate::checks::fold_under_causes;
use crate::facts::tools::cause::first_cause;
use crate::facts::tools::escapes;
use crate::model::check::CheckId;
use crate::model::edition::Edition;
use crate::model::finding::{AppliedLimit, Finding, Status};
use crate::model::text::excerpt;
use crate::model::trial::{Attempt, JobEnd, JobOutput};
use crate::model::units::{Limit, Quantity};

/// What one attempt showed.
#[derive(Debug)]
pub struct Measurement {
    pub findings: Vec<Finding>,
    /// The main figure, of which more is better. It is None if none can be trusted.
    pub figure: Option<f64>,
}

impl Measurement {
    /// Makes every finding one about this rail.
    pub fn on_rail(mut self, rail: u16) -> Self {
        let findings = self.findings.into_iter();
        self.findings = findings.map(|finding| finding.on_rail(rail)).collect();
        self
    }

    /// A measurement with findings, but no figure to compare with other nodes'.
    pub fn without_figure(findings: impl IntoIterator<Item = Finding>) -> Self {
        Self {
            findings: findings.into_iter().collect(),
            figure: None,
        }
    }

    /// Points each finding at the attempt as its evidence, and folds effects under their causes.
    pub fn of_attempt(mut self, attempt: &Attempt) -> Self {
        fold_under_causes(&mut self.findings);
        for finding in &mut self.findings {
            finding.attempt = Some(attempt.number);
            finding.evidence = vec![attempt.evidence_name()];
        }
        self
    }

    /// Whether nothing failed and nothing is unknown.
    pub fn passes(&self) -> bool {
        self.findings
            .iter()
            .all(|finding| finding.status <= Status::Warn)
    }

    /// Whether the nodes gave a figure and failed nothing.
    ///
    /// Unlike [`Self::passes`], this is true of a figure that has no limit, since that is not the
    /// nodes' fault.
    pub fn is_sound(&self) -> bool {
        self.figure.is_some()
            && self
                .findings
                .iter()
                .all(|finding| finding.status != Status::Fail)
    }

    /// The first of the most serious findings that fold under no other.
    pub fn worst(&self) -> Option<&Finding> {
        // Of equal ones, `max_by_key` returns the last, so the order is reversed.
        let causes = self
            .findings
            .iter()
            .rev()
            .filter(|finding| finding.cause.is_none());
        causes.max_by_key(|finding| finding.status)
    }
}

/// Something that a test measures, and how findings speak of it.
pub struct Figure<'a> {
    pub check: CheckId,
    /// Its name in JSON.
    pub metric: &'static str,
    /// Its name in a sentence, such as "the read rate".
    pub what: &'a str,
    /// What to do if it misses its limit.
    pub remedy: &'a str,
}

impl Figure<'_> {
    /// Compares a value with its limit, which comes from `source`. With no limit it is unknown.
    pub fn judge<Q: Quantity>(
        &self,
        value: Q,
        limit: Option<&Limit<Q>>,
        source: Option<String>,
    ) -> Finding {
        let what = self.what;
        let Some(limit) = limit else {
            let message = format!("{what} was measured, and has no limit");
            let remedy = "give it one under the stage's `limits`, in a copy of the playbook, which \
                          `bringup init` writes; `report` and `sign` take that with --playbook";
            let finding = Finding::unknown(message, remedy);
            return finding.measured(self.metric, value).with_check(self.check);
        };
        let mut finding = if limit.allows(value) {
            Finding::pass(format!("{what} meets its limit"))
        } else {
            Finding::fail(format!("{what} misses its limit"), self.remedy)
        };
        let applied = AppliedLimit::absolute(limit, source.as_deref());
        finding.source = source;
        finding
            .expected(limit)
            .measured(self.metric, value)
            .held_to([applied])
            .with_check(self.check)
    }
}

/// A job's output without colour codes, which could hide from a parser just the figure that a tool
/// has marked as bad. Runs of the first edition were signed with the codes in place.
pub fn without_colours(output: &JobOutput, edition: Edition) -> Cow<'_, JobOutput> {
    let has_escapes = output.stdout.contains('\x1b') || output.stderr.contains('\x1b');
    if edition.is_first() || !has_escapes {
        return Cow::Borrowed(output);
    }
    Cow::Owned(JobOutput {
        stdout: escapes::strip(&output.stdout),
        stderr: escapes::strip(&output.stderr),
        ..output.clone()
    })
}

/// The finding for a job that did not run to its own end. It is None for any exit status.
pub fn cut_short(check: CheckId, output: &JobOutput) -> Option<Finding> {
    let finding = match &output.end {
        Some(JobEnd::Exited(_) | JobEnd::Dismissed) => return None,
        Some(JobEnd::Deadline) => Finding::fail(
            "the test hung, and was ended at its deadline",
            "read the kernel log; if it is only slow, raise `timeout`",
        ),
        Some(JobEnd::Rebooted) => Finding::fail(
            "the node rebooted under load",
            "read the BMC's log and the last boot's kernel log",
        ),
        Some(JobEnd::Hot) => Finding::fail(
            "a GPU reached the cut-out, and the node ended the load",
            "check its cooling before any more load",
        ),
        Some(JobEnd::Blind) => Finding::fail(
            "nvidia-smi stopped answering under load",
            "read the kernel log for Xids",
        ),
        Some(JobEnd::TooLong) => Finding::unknown(
            "the test printed more than bringup will read",
            "make the test print less",
        ),
        Some(JobEnd::Leak(device)) => {
            let message = format!("the load was stopped for the leak detectors of {device}");
            Finding::unknown(
                message,
                "check that device for a leak, and then run the stage again",
            )
            .about_a_leak()
        }
        Some(JobEnd::NoFlow(cdu)) => Finding::unknown(
            format!("the load was stopped for the coolant flow of {cdu}"),
            "have that CDU checked, and then run the stage again",
        )
        .about_a_loss_of_flow(),
        Some(JobEnd::Lost(why)) => {
            Finding::unknown("the test could not be run to its end", "run it again").observed(why)
        }
        None | Some(JobEnd::Interrupted | JobEnd::Abandoned) => {
            Finding::unknown("the test was interrupted", "resume the run")
        }
    };
    Some(finding.with_check(check))
}

/// The finding for a tool that printed nothing that can be judged.
pub fn no_result(check: CheckId, tool: &str, output: &JobOutput) -> Finding {
    let message = format!("{tool} gave no result that can be judged");
    let remedy = "check the tool's output, fix the cause, and run the stage again";
    Finding::unknown(message, remedy)
        .observed(output_summary(output))
        .with_check(check)
}

/// As [`no_result`], with `explanation` in the place of a stdout that would say nothing useful.
pub fn no_result_because(
    check: CheckId,
    tool: &str,
    output: &JobOutput,
    explanation: &str,
) -> Finding {
    let explained = JobOutput {
        stdout: explanation.into(),
        ..output.clone()
    };
    no_result(check, tool, &explained)
}

/// Adds the first line of a job's output that names a cause to a finding that does not show it.
///
/// The start of an output is often a banner. Runs of the first edition were signed with only that.
pub fn with_cause_line(finding: Finding, output: &JobOutput, edition: Edition) -> Finding {
    if edition.is_first() {
        return finding;
    }
    let Some(line) = first_cause(&output.stderr).or_else(|| first_cause(&output.stdout)) else {
        return finding;
    };
    let observed = match &finding.observed {
        Some(shown) if shown.contains(&line) => return finding,
        Some(shown) => format!("{shown}; {line}"),
        None => line,
    };
    finding.observed(observed)
}

/// A job's exit status, and the start of its stderr or else of its stdout.
pub fn output_summary(output: &JobOutput) -> String {
    let printed = if output.stderr.trim().is_empty() {
        &output.stdout
    } else {
        &output.stderr
    };
    let printed = if printed.trim().is_empty() {
        "no output".into()
    } else {
        // Lines of dashes, such as those round mpirun's errors, would fill the excerpt.
        excerpt(&printed.replace("----", ""))
    };
    match output.end {
        Some(JobEnd::Exited(status)) => format!("exit {status}: {printed}"),
        _ => printed,
    }
}
